//! The hooks before and after a tool call.

use codeauto_llm::ToolCall;
use serde_json::{Map, Value, json};

use super::answer::{Answer, Leave};
use crate::agent::Agent;
use crate::permissions::Effect;
use crate::settings::HookPoint;
use crate::tools::ToolOutput;

/// The names that hooks written for other agents have for our tools.
const ALIASES: &[(&str, &[&str])] = &[
    ("run_command", &["Bash"]),
    ("read_file", &["Read"]),
    ("edit_file", &["Edit"]),
    ("write_file", &["Write"]),
    ("modify_file", &["Write"]),
    ("patch_file", &["Edit", "Write"]),
    ("grep_files", &["Grep"]),
    ("list_files", &["Glob"]),
    ("web_fetch", &["WebFetch"]),
    ("web_search", &["WebSearch"]),
    ("task", &["Task"]),
];

/// What the hooks make of a call that is about to be judged.
#[derive(Default)]
pub(crate) struct Ruling {
    pub(crate) denial: Option<String>,
    pub(crate) leave: Leave,
    /// What to go with the result.
    pub(crate) context: Vec<String>,
}

impl Agent {
    /// A hook may change the call's arguments.
    pub(crate) async fn hook_call(&mut self, call: &mut ToolCall) -> Ruling {
        let mut ruling = Ruling::default();
        for (shown, answer) in self.ask_tool_hooks(HookPoint::PreToolUse, call, None).await {
            ruling.denial = ruling.denial.or(answer.refusal());
            ruling.leave = ruling.leave.max(answer.leave);
            ruling.context.extend(answer.context);
            if let Some(updated) = answer.input {
                call.input = with_changes(&call.input, &shown, updated);
            }
        }
        ruling
    }

    /// Returns what the model is to be told with the result.
    pub(crate) async fn hook_result(
        &mut self,
        call: &ToolCall,
        output: &ToolOutput,
    ) -> Vec<String> {
        let answers = self.ask_tool_hooks(HookPoint::PostToolUse, call, Some(output)).await;
        let remarks = |(_, answer): (_, Answer)| [answer.objections, answer.context].concat();
        answers.into_iter().flat_map(remarks).collect()
    }

    /// Each answer comes with the arguments that the hooks were shown.
    async fn ask_tool_hooks(
        &mut self,
        point: HookPoint,
        call: &ToolCall,
        output: Option<&ToolOutput>,
    ) -> Vec<(Value, Answer)> {
        let aliases = ALIASES.iter().filter(|(name, _)| *name == call.name);
        let names: Vec<_> = [call.name.as_str()]
            .into_iter()
            .chain(aliases.flat_map(|(_, aliases)| aliases.iter().copied()))
            .collect();
        let mut answers = Vec::new();
        if self.settings.hooks.matching(point, &names).next().is_none() {
            return answers;
        }
        for input in self.inputs_for_hooks(call) {
            let fields = |name: &str| {
                let mut fields =
                    json!({"tool_name": name, "tool_input": input, "tool_use_id": call.id});
                if let Some(output) = output {
                    fields["tool_response"] = json!(self.shell().redact(output.text.clone()));
                }
                fields
            };
            let answer = self.ask_hooks(point, &names, fields).await;
            self.hooks.halt = self.hooks.halt.take().or(answer.halt.clone());
            answers.push((input, answer));
        }
        answers
    }

    /// The arguments, with `command` and `file_path` saying what would really happen, however the
    /// model spelled it. A call that changes several files is shown once for each.
    fn inputs_for_hooks(&self, call: &ToolCall) -> Vec<Value> {
        let Ok(prepared) = self.tools.prepare(call) else { return Vec::new() };
        let with = |key: &str, value: &str| {
            let mut input = call.input.as_object().cloned().unwrap_or_default();
            input.insert(key.to_owned(), value.into());
            Some(Value::Object(input))
        };
        let inputs = prepared.effects().into_iter().filter_map(|effect| match effect {
            Effect::Read(path) | Effect::Write(path) => {
                with("file_path", &self.host.absolute(path).to_string_lossy())
            }
            Effect::Run { script, .. } => with("command", &script),
            _ => None,
        });
        let mut shown = std::collections::HashSet::new();
        let inputs: Vec<_> =
            inputs.filter(|input| shown.insert(input["file_path"].to_string())).collect();
        if inputs.is_empty() { vec![call.input.clone()] } else { inputs }
    }
}

/// `input` with the values that a hook has made different from those it was `shown`.
fn with_changes(input: &Value, shown: &Value, updated: Map<String, Value>) -> Value {
    let mut input = input.as_object().cloned().unwrap_or_default();
    for (key, value) in updated.into_iter().filter(|(key, value)| shown[key] != *value) {
        let replaces: &[_] = match key.as_str() {
            "file_path" | "path" => &["file_path", "path"],
            "command" => &["args"],
            _ => &[],
        };
        input.retain(|other, _| !replaces.contains(&other.as_str()));
        input.insert(key, value);
    }
    Value::Object(input)
}
