//! What every part of an agent works in.

use std::sync::Arc;

use crate::base::{Events, Host};
use crate::settings::Settings;
use crate::shell::{RunGuards, Shell};

/// A clone is cheap, and keeps the settings that were in force when it was made.
#[derive(Clone)]
pub(crate) struct Env {
    pub(crate) host: Arc<Host>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) guards: Arc<RunGuards>,
    pub(crate) shell: Shell,
    pub(crate) events: Events,
}

impl Env {
    pub(crate) fn new(
        host: Arc<Host>,
        settings: Settings,
        guards: Arc<RunGuards>,
        events: Events,
    ) -> Self {
        let shell = Shell::new(&host, &settings, &guards);
        Self { host, settings: Arc::new(settings), guards, shell, events }
    }
}
