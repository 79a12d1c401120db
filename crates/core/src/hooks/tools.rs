//! How a tool call is shown to hooks, and how their changes to it are taken back.

use codeauto_llm::ToolCall;
use serde_json::{Map, Value};

use crate::base::Host;
use crate::permissions::Effect;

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

/// The names by which a hook's matcher can select this tool.
pub(super) fn names(tool: &str) -> Vec<&str> {
    let aliases = ALIASES.iter().filter(|(name, _)| *name == tool);
    [tool].into_iter().chain(aliases.flat_map(|(_, aliases)| aliases.iter().copied())).collect()
}

/// The arguments, with `command` and `file_path` saying what would really happen, however the
/// model spelled it. A call that changes several files is shown once for each.
pub(super) fn inputs(call: &ToolCall, effects: Vec<Effect>, host: &Host) -> Vec<Value> {
    let mut inputs: Vec<Value> = Vec::new();
    for effect in effects {
        let (key, value) = match effect {
            Effect::Read(path) | Effect::Write(path) => {
                ("file_path", host.absolute(path).to_string_lossy().into_owned())
            }
            Effect::Run { script, .. } => ("command", script),
            _ => continue,
        };
        let mut input = Value::Object(call.input.as_object().cloned().unwrap_or_default());
        input[key] = value.into();
        if inputs.iter().all(|shown| shown["file_path"] != input["file_path"]) {
            inputs.push(input);
        }
    }
    if inputs.is_empty() { vec![call.input.clone()] } else { inputs }
}

/// `input` with the values that a hook has made different from those it was `shown`.
pub(super) fn with_changes(input: &Value, shown: &Value, updated: Map<String, Value>) -> Value {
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
