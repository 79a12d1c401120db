//! Tools by which a model gives a typed answer, so that nothing has to be read out of its words.

use std::sync::{Arc, Mutex};

use codeauto_core::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use codeauto_sys::lock;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Keeps the arguments of its last call.
#[derive(Clone)]
pub(super) struct AnswerTool<T> {
    name: &'static str,
    description: &'static str,
    answer: Arc<Mutex<Option<T>>>,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub(super) struct Decision {
    /// Whether every part of the condition holds.
    pub(super) met: bool,
    /// The evidence, or what is missing.
    pub(super) reason: String,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub(super) struct Declined {
    pub(super) status: Why,
    /// For the user: what stands in the way, where it is done, or which test is wrong and why.
    pub(super) reason: String,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(super) enum Why {
    CannotDo,
    AlreadyDone,
    TestIsWrong,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub(super) struct Tests {
    pub(super) files: Vec<TestFile>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct TestFile {
    /// A new file, from the workspace.
    pub(crate) path: String,
    pub(crate) content: String,
    /// What its tests are about, in one sentence without their inputs or results.
    pub(crate) behaviour: String,
}

pub(super) fn tests_tool() -> AnswerTool<Tests> {
    AnswerTool {
        name: "submit_tests",
        description: "Hand in the acceptance tests.",
        answer: Arc::default(),
    }
}

pub(super) fn verdict_tool() -> AnswerTool<Decision> {
    AnswerTool { name: "verdict", description: "Give your decision.", answer: Arc::default() }
}

pub(super) fn decline_tool() -> AnswerTool<Declined> {
    let description = "Say that you cannot do this item, that it is already done and needs no change, or that a test in its way is wrong. It is left for the user, with your reason.";
    AnswerTool { name: "decline_item", description, answer: Arc::default() }
}

impl<T> AnswerTool<T> {
    pub(super) fn take(&self) -> Option<T> {
        lock(&self.answer).take()
    }
}

impl<T: DeserializeOwned + JsonSchema + Send + Sync + 'static> Tool for AnswerTool<T> {
    type Args = T;

    fn name(&self) -> &str {
        self.name
    }

    fn description(&self) -> &str {
        self.description
    }

    fn effects(&self, _: &T) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, answer: T, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        *lock(&self.answer) = Some(answer);
        Ok("Noted. End your turn.".into())
    }
}
