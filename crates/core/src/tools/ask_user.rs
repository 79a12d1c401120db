use schemars::JsonSchema;
use serde::Deserialize;

use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::permissions::Effect;

pub(super) struct AskUser;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    #[serde(alias = "message")]
    question: String,
    /// Answers to choose from. The user may give another.
    #[serde(default, alias = "choices")]
    options: Vec<String>,
}

impl Tool for AskUser {
    type Args = Args;

    fn name(&self) -> &str {
        "ask_user"
    }

    fn description(&self) -> &str {
        "Ask the user and wait for the answer. Only for what you cannot find out or sensibly decide yourself."
    }

    fn effects(&self, _: &Args) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let unanswered = "Nobody is there to answer. Go on with a stated assumption if that is safe; otherwise end with your question.";
        Ok(context.env.events.offer(args.question, args.options).await.ok_or(unanswered)?.into())
    }
}
