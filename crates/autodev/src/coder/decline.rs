//! The model's way to say that it makes no change. It earns no tick, but its reason reaches the report.

use std::sync::{Arc, Mutex};

use codeauto_core::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use codeauto_sys::lock;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Declined {
    pub(super) status: Why,
    /// For the user: what stands in the way, or where it is done.
    pub(super) reason: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(super) enum Why {
    CannotDo,
    AlreadyDone,
}

#[derive(Clone, Default)]
pub(super) struct DeclineTool(Arc<Mutex<Option<Declined>>>);

impl DeclineTool {
    pub(super) fn take(&self) -> Option<Declined> {
        lock(&self.0).take()
    }
}

impl Tool for DeclineTool {
    type Args = Declined;

    fn name(&self) -> &str {
        "decline_item"
    }

    fn description(&self) -> &str {
        "Say that you cannot do this item, or that it is already done and needs no change. It is left for the user, with your reason."
    }

    fn effects(&self, _: &Declined) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, declined: Declined, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        *lock(&self.0) = Some(declined);
        Ok("Noted. End your turn.".into())
    }
}
