use schemars::JsonSchema;
use serde::Deserialize;

use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::permissions::Effect;

pub(super) struct AskSubagent;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The whole question: the subagent sees nothing else.
    #[serde(alias = "question", alias = "task")]
    prompt: String,
}

impl Tool for AskSubagent {
    type Args = Args;

    fn name(&self) -> &str {
        "task"
    }

    fn description(&self) -> &str {
        "Have a read-only subagent answer a question that takes much searching, so that only its answer fills your context. Calls in one reply run together."
    }

    /// Each of the subagent's own calls passes the gate.
    fn effects(&self, _: &Args) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        if args.prompt.trim().is_empty() {
            return Err("The prompt is empty.".into());
        }
        context.ask_subagent(&args.prompt).await.map(ToolOutput::from)
    }
}
