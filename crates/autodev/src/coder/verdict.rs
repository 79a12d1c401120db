//! Asks a fresh, read-only context for a yes or a no. Only a call to its tool counts as either.

use std::sync::{Arc, Mutex};

use codeauto_core::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use codeauto_sys::lock;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Agents, CoderReply};
use crate::error::Result;

/// Each has its reason.
pub(crate) enum Judgement {
    Met(String),
    Unmet(String),
    Unknown(String),
}

pub(crate) async fn ask_for_judgement(agents: Agents, prompt: &str) -> Result<Judgement> {
    let tool = VerdictTool::default();
    let mut judge = Agents { builder: agents.builder.tool(tool.clone()), ..agents }.reader()?;
    let mut reply = judge.prompt(prompt).await?;
    if lock(&tool.0).is_none() && !matches!(reply, CoderReply::Question(_)) {
        reply = judge.prompt("Give your decision with the verdict tool.").await?;
    }
    judge.close().await?;
    let decision = lock(&tool.0).take();
    Ok(match (decision, reply) {
        (Some(Decision { met: true, reason }), _) => Judgement::Met(reason),
        (Some(Decision { met: false, reason }), _) => Judgement::Unmet(reason),
        (None, CoderReply::Question(reason) | CoderReply::Aborted(reason)) => {
            Judgement::Unknown(reason)
        }
        (None, _) => Judgement::Unknown("the model gave no verdict".to_owned()),
    })
}

#[derive(Deserialize, JsonSchema)]
struct Decision {
    /// Whether every part of the condition holds.
    met: bool,
    /// The evidence, or what is missing.
    reason: String,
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
