//! The typed answers of a model, so that nothing has to be read out of its words. The built-in agent
//! gives them through tools, and an outside coder through a file.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use codeauto_core::{AgentBuilder, Effect, Tool, ToolContext, ToolError, ToolOutput};
use codeauto_sys::lock;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{CoderReply, Judgement, Role};

/// The last answer that a tool was given.
#[derive(Clone, Default)]
pub(super) struct Answers(Arc<Mutex<Option<CoderReply>>>);

struct AnswerTool<T> {
    name: &'static str,
    description: &'static str,
    answers: Answers,
    arguments: PhantomData<T>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Decision {
    /// Whether every part of the condition holds.
    met: bool,
    /// The evidence, or what is missing.
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Declined {
    status: Why,
    /// For the user: what stands in the way, where it is done, or which test is wrong and why.
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Why {
    CannotDo,
    AlreadyDone,
    TestIsWrong,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Tests {
    files: Vec<TestFile>,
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

impl Answers {
    /// Gives the agent the tool for its role.
    pub(super) fn offer(&self, agent: AgentBuilder, role: Role) -> AgentBuilder {
        match role {
            Role::Coder => agent.tool(self.tool::<Declined>(
                "decline_item",
                "Say that you cannot do this item, that it is already done and needs no change, or that a test in its way is wrong. It is left for the user, with your reason.",
            )),
            Role::Drafter => agent,
            Role::Judge => agent.tool(self.tool::<Decision>("verdict", "Give your decision.")),
            Role::TestAuthor => {
                agent.tool(self.tool::<Tests>("submit_tests", "Hand in the acceptance tests."))
            }
        }
    }

    fn tool<T>(&self, name: &'static str, description: &'static str) -> AnswerTool<T> {
        AnswerTool { name, description, answers: self.clone(), arguments: PhantomData }
    }

    pub(super) fn take(&self) -> Option<CoderReply> {
        lock(&self.0).take()
    }
}

impl From<Declined> for CoderReply {
    fn from(Declined { status, reason }: Declined) -> Self {
        match status {
            Why::CannotDo => Self::CannotDo(reason),
            Why::AlreadyDone => Self::AlreadyDone(reason),
            Why::TestIsWrong => Self::Disputed(reason),
        }
    }
}

impl From<Decision> for CoderReply {
    fn from(Decision { met, reason }: Decision) -> Self {
        Self::Verdict(if met { Judgement::Met(reason) } else { Judgement::Unmet(reason) })
    }
}

impl From<Tests> for CoderReply {
    fn from(tests: Tests) -> Self {
        Self::Tests(tests.files)
    }
}

impl<T> Tool for AnswerTool<T>
where
    T: Into<CoderReply> + DeserializeOwned + JsonSchema + Send + Sync + 'static,
{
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
        *lock(&self.answers.0) = Some(answer.into());
        Ok("Noted. End your turn.".into())
    }
}
