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
use crate::state::{Requirement, Review};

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
    /// Whether every part holds.
    met: bool,
    /// The evidence, or what is missing.
    reason: String,
    requirements: Option<Vec<Requirement>>,
    /// The titles of boxes that only a person can do.
    for_person: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Declined {
    status: Why,
    /// For the user: what stands in the way, where it is done, or which test is wrong and why.
    reason: String,
    /// With needs_person, if you have done the rest: the titles of the boxes that are left.
    boxes: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Why {
    CannotDo,
    AlreadyDone,
    TestIsWrong,
    NeedsPerson,
    OnlyChecks,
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
                "Say why this item gets no change, or not a whole one. needs_person: it takes a person, as a look at a screen or a deployment does. only_checks: it asks for no change, only that something passes, and you have seen that it does.",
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

    pub(super) fn has_verdict(&self) -> bool {
        matches!(*lock(&self.0), Some(CoderReply::Verdict(_)))
    }

    pub(super) fn take(&self) -> Option<CoderReply> {
        lock(&self.0).take()
    }
}

impl From<Declined> for CoderReply {
    fn from(Declined { status, reason, boxes }: Declined) -> Self {
        match status {
            Why::CannotDo => Self::CannotDo(reason),
            Why::AlreadyDone => Self::AlreadyDone(reason),
            Why::TestIsWrong => Self::Disputed(reason),
            Why::NeedsPerson => Self::NeedsPerson { reason, boxes: boxes.unwrap_or_default() },
            Why::OnlyChecks => Self::OnlyChecks(reason),
        }
    }
}

impl From<Decision> for CoderReply {
    fn from(Decision { met, reason, requirements, for_person }: Decision) -> Self {
        if !met {
            return Self::Verdict(Judgement::Unmet(reason));
        }
        let review = Review { reason, requirements: requirements.unwrap_or_default() };
        Self::Verdict(Judgement::Met { review, for_person: for_person.unwrap_or_default() })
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
