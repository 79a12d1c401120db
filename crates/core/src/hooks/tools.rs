//! How a tool call is shown to hooks, and how their changes to it are taken back.

use codeauto_llm::ToolCall;
use serde_json::{Map, Value, json};

use crate::base::Host;
use crate::editing::parse_patch;
use crate::permissions::Effect;

/// The fields that hooks written for Claude Code read, each with the arguments that it stands for.
const FIELDS: &[(&str, &str, &[&str])] = &[
    ("edit_file", "old_string", &["oldText", "old_text"]),
    ("edit_file", "new_string", &["newText", "new_text"]),
    ("edit_file", "replace_all", &["replaceAll"]),
    ("list_files", "pattern", &["glob"]),
    ("load_skill", "skill", &["name"]),
    ("run_command", "run_in_background", &["background"]),
    ("task", "subagent_type", &["agent"]),
];

/// A call, or for one that changes several files, its part for one of them.
pub(super) struct Part {
    /// The arguments, with `command` and `file_path` saying what would really happen, however the
    /// model spelled it.
    pub(super) input: Value,
    pub(super) effects: Vec<Effect>,
}

pub(super) fn parts(call: &ToolCall, effects: Vec<Effect>, host: &Host) -> Vec<Part> {
    let mut arguments = Value::Object(call.input.as_object().cloned().unwrap_or_default());
    for (_, theirs, ours) in FIELDS.iter().filter(|(tool, ..)| *tool == call.name) {
        if let Some(value) = ours.iter().find_map(|key| call.input.get(key)) {
            arguments[theirs] = value.clone();
        }
    }
    if call.name == "edit_file" && arguments["new_string"].is_null() {
        arguments["new_string"] = "".into();
    }
    let mut parts: Vec<Part> = Vec::new();
    for effect in &effects {
        let mut input = arguments.clone();
        match effect {
            Effect::Read(path) | Effect::Write(path) => {
                input["file_path"] = host.absolute(path).to_string_lossy().into();
            }
            Effect::Run { script, .. } => input["command"] = json!(script),
            _ => continue,
        }
        match parts.iter_mut().find(|part| part.input["file_path"] == input["file_path"]) {
            Some(part) => part.effects.push(effect.clone()),
            None => parts.push(Part { input, effects: vec![effect.clone()] }),
        }
    }
    if call.name == "patch_file" {
        for part in &mut parts {
            add_patched_text(&mut part.input);
        }
    }
    if parts.is_empty() { vec![Part { input: arguments, effects }] } else { parts }
}

/// Shows what a patch does to one file as an edit would, and as a write would.
fn add_patched_text(input: &mut Value) {
    let patch = input["patch"].as_str().or(input["input"].as_str()).unwrap_or_default();
    let path = std::path::Path::new(input["file_path"].as_str().unwrap_or_default());
    let (mut old, mut new) = (String::new(), String::new());
    for file in parse_patch(patch).unwrap_or_default() {
        // Files of one name in several folders are shown together, which hides nothing.
        let name = file.new_path.as_ref().or(file.old_path.as_ref());
        if name.is_none_or(|name| std::path::Path::new(name).file_name() == path.file_name()) {
            for hunk in &file.hunks {
                old.push_str(&hunk.text_without('+'));
                new.push_str(&hunk.text_without('-'));
            }
        }
    }
    (input["old_string"], input["content"]) = (old.into(), json!(new));
    input["new_string"] = new.into();
}

/// The call's arguments with the values that a hook has made different from those it was `shown`.
/// The error says why the call must not run as it is.
pub(super) fn with_changes(
    call: &ToolCall,
    shown: &Value,
    updated: Map<String, Value>,
) -> Result<Value, String> {
    let mut input = call.input.as_object().cloned().unwrap_or_default();
    for (key, value) in updated.into_iter().filter(|(key, value)| shown[key] != *value) {
        let field = FIELDS.iter().find(|(tool, theirs, _)| *tool == call.name && *theirs == key);
        let (name, replaces): (&str, &[&str]) = match (key.as_str(), field) {
            ("old_string" | "new_string" | "content", _) if call.name == "patch_file" => {
                return Err("it changes the text, which cannot be done to a patch. Use edit_file"
                    .to_owned());
            }
            (_, Some((_, _, ours))) => (ours[0], ours),
            ("file_path" | "path", _) => (&key, &["file_path", "path"]),
            ("command", _) => (&key, &["args"]),
            _ => (&key, &[]),
        };
        input.retain(|other, _| *other != key && !replaces.contains(&other.as_str()));
        input.insert(name.to_owned(), value);
    }
    Ok(Value::Object(input))
}
