//! What hooks say, with their exit codes and their output.

use std::process::Output;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::text::clip_middle;
use crate::permissions::Rule;
use crate::settings::HookPoint;
use crate::shell::describe;

const EXIT_CODE_THAT_BLOCKS: i32 = 2;
/// Of each text that goes to the model.
const MAX_TEXT_TOKENS: u64 = 5_000;

/// The answers of all hooks of one event.
#[derive(Default)]
pub(super) struct Answer {
    /// Why what was about to happen must not.
    pub(super) objections: Vec<String>,
    /// Why the whole turn is to end.
    pub(super) halt: Option<String>,
    pub(super) decision: HookDecision,
    /// The conditions of the hooks that have one, and allow the call.
    pub(super) allowed: Vec<Rule>,
    /// New arguments for the call.
    pub(super) input: Option<Map<String, Value>>,
    /// For the model.
    pub(super) context: Vec<String>,
    /// For the user.
    pub(super) messages: Vec<String>,
}

/// What hooks decide about a call that they do not deny. A later variant beats an earlier one.
#[derive(Default, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HookDecision {
    #[default]
    Defer,
    Allow,
    /// With the reason.
    Ask(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Json {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<String>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    permission_decision: Option<String>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Map<String, Value>>,
    additional_context: Option<String>,
}

impl Answer {
    /// Takes in one hook's answer. An error says what is wrong with the hook, and blocks nothing.
    pub(super) fn add(
        &mut self,
        point: HookPoint,
        conditions: &[Rule],
        output: &Output,
    ) -> Result<(), String> {
        let stdout = text_of(&output.stdout);
        let stderr = text_of(&output.stderr);
        let blocks = output.status.code() == Some(EXIT_CODE_THAT_BLOCKS);
        if blocks {
            self.object(Some(&stderr));
        }
        if stdout.starts_with('{') {
            let json = serde_json::from_str(&stdout);
            self.add_json(
                json.map_err(|error| format!("its JSON is invalid: {error}"))?,
                conditions,
            )
        } else if !output.status.success() && !blocks {
            Err(format!("{}. {stderr}", describe(output.status)))
        } else {
            if !blocks && matches!(point, HookPoint::SessionStart | HookPoint::UserPromptSubmit) {
                self.add_context(&stdout);
            }
            Ok(())
        }
    }

    fn add_json(&mut self, json: Json, conditions: &[Rule]) -> Result<(), String> {
        let specific = json.hook_specific_output.unwrap_or_default();
        if json.r#continue == Some(false) {
            self.halt = Some(reason_or_default(json.stop_reason.as_deref()));
        }
        self.messages.extend(json.system_message);
        self.add_context(&specific.additional_context.unwrap_or_default());
        self.input = specific.updated_input.or(self.input.take());
        let reason = specific.permission_decision_reason.or(json.reason);
        let word = specific.permission_decision.or(json.decision).unwrap_or_default();
        let decision = match word.to_lowercase().as_str() {
            "" | "defer" => HookDecision::Defer,
            "allow" | "approve" if conditions.is_empty() => HookDecision::Allow,
            "allow" | "approve" => {
                self.allowed.extend_from_slice(conditions);
                HookDecision::Defer
            }
            "ask" => HookDecision::Ask(reason_or_default(reason.as_deref())),
            "deny" | "block" => {
                self.object(reason.as_deref());
                HookDecision::Defer
            }
            _ => return Err(format!("its decision is {word}, not allow, ask, deny or block")),
        };
        self.decision = decision.max(self.decision.clone());
        Ok(())
    }

    fn object(&mut self, reason: Option<&str>) {
        self.objections.push(reason_or_default(reason));
    }

    fn add_context(&mut self, text: &str) {
        if !text.is_empty() {
            self.context.push(clip_middle(text, MAX_TEXT_TOKENS));
        }
    }

    /// Why it must not go on, if a hook has objected or has halted the turn.
    pub(super) fn refusal(&self) -> Option<String> {
        let reasons: Vec<_> = self.objections.iter().chain(&self.halt).cloned().collect();
        (!reasons.is_empty()).then(|| reasons.join("\n"))
    }
}

fn reason_or_default(reason: Option<&str>) -> String {
    let reason = reason.filter(|reason| !reason.is_empty());
    clip_middle(reason.unwrap_or("(it gave no reason)"), MAX_TEXT_TOKENS)
}

/// PowerShell can begin its output with a BOM.
fn text_of(output: &[u8]) -> String {
    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(output);
    text.trim().to_owned()
}
