//! The provider that the settings describe.

use std::sync::Arc;

use codeauto_llm::{HttpProvider, Mock, Provider};

use crate::Error;
use crate::settings::Settings;

#[derive(Clone)]
pub(super) struct Model(pub(super) Arc<dyn Provider>);

impl Model {
    pub(super) fn connect(settings: &Settings) -> Result<Self, Error> {
        if settings.is_mock() {
            return Ok(Self(Arc::new(Mock)));
        }
        let endpoint = settings.endpoint.clone().map_err(Error::Settings)?;
        Ok(Self(Arc::new(HttpProvider::new(endpoint, settings.deadlines))))
    }
}
