//! Asks a fresh, read-only context for a yes or a no. Only a call to its tool counts as either.

use std::sync::{Arc, Mutex};

use codeauto_core::{AgentBuilder, Effect, Tool, ToolContext, ToolError, ToolOutput};
use codeauto_sys::lock;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Run, Said};
use crate::error::{Result, Verdict};

impl Run {
    /// Returns the decision, or why there is none.
    pub(super) async fn ask_for_verdict(
        &self,
        agents: AgentBuilder,
        prompt: &str,
    ) -> Result<Verdict<Decision>> {
        let tool = VerdictTool::default();
        let mut judge = self.reader(agents.tool(tool.clone()))?;
        let mut said = judge.tell(prompt).await?;
        if lock(&tool.0).is_none() && !matches!(said, Said::Question(_)) {
            said = judge.tell("Give your decision with the verdict tool.").await?;
        }
        judge.dismiss().await?;
        Ok(lock(&tool.0).take().ok_or(match said {
            Said::Question(reason) | Said::Nothing(reason) => reason,
            Said::Answer(_) => "the model gave no verdict".to_owned(),
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Decision {
    /// Whether every part of the condition holds.
    pub(super) met: bool,
    /// The evidence, or what is missing.
    pub(super) reason: String,
}

#[derive(Clone, Default)]
struct VerdictTool(Arc<Mutex<Option<Decision>>>);

impl Tool for VerdictTool {
    type Args = Decision;

    fn name(&self) -> &str {
        "verdict"
    }

    fn description(&self) -> &str {
        "Give your decision."
    }

    fn effects(&self, _: &Decision) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(
        &self,
        decision: Decision,
        _: &ToolContext,
    ) -> std::result::Result<ToolOutput, ToolError> {
        *lock(&self.0) = Some(decision);
        Ok("Noted. End your turn.".into())
    }
}
