//! The entries of a JSON plan as text.

use jsonc_parser::ast::{Object, Value};

/// The keys that say where a task stands, and not what it is.
const BOOKKEEPING: &[&str] = &[
    "id",
    "title",
    "passes",
    "status",
    "priority",
    "subtasks",
    "dependencies",
    "dependsOn",
    "parentId",
    "parentTaskId",
    "updatedAt",
    "branchName",
];

/// All that an entry says, for the model.
pub(super) fn describe(entry: &Object<'_>, left_out: &[&str]) -> String {
    let mut lines = Vec::new();
    for property in &entry.properties {
        let key = property.name.as_str();
        let text = text_of(&property.value);
        if !text.is_empty() && !BOOKKEEPING.contains(&key) && !left_out.contains(&key) {
            lines.push(format!("{key}: {text}"));
        }
    }
    lines.join("\n")
}

pub(super) fn text_at(entry: &Object<'_>, key: &str) -> String {
    value_at(entry, key).map(text_of).unwrap_or_default()
}

/// Of a key that is repeated, the last counts, as it does for `jq` and JavaScript.
pub(super) fn value_at<'a>(entry: &'a Object<'_>, key: &str) -> Option<&'a Value<'a>> {
    let property = entry.properties.iter().rfind(|property| property.name.as_str() == key);
    property.map(|property| &property.value)
}

pub(super) fn text_of(value: &Value<'_>) -> String {
    match value {
        Value::StringLit(text) => text.value.to_string(),
        Value::NumberLit(number) => number.value.to_owned(),
        Value::BooleanLit(flag) => flag.value.to_string(),
        Value::Array(list) => {
            list.elements.iter().map(|element| format!("\n- {}", text_of(element))).collect()
        }
        Value::Object(object) => describe(object, &[]),
        Value::NullKeyword(_) => String::new(),
    }
}
