use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::oneshot;

use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::{Effect, Event, Question};

pub(super) struct AskUser;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    #[serde(alias = "message")]
    question: String,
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
        let (responder, answer) = oneshot::channel();
        context.events.emit(Event::Question(Question { text: args.question, responder }));
        let unanswered = "Nobody is there to answer. Go on with a stated assumption if that is safe; otherwise end with your question.";
        Ok(answer.await.map_err(|_| unanswered)?.into())
    }
}
