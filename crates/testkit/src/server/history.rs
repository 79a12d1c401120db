//! The rules that real APIs have for a history.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{Request, Wire, vendors};

/// A piece of a history, in any wire format.
#[derive(Debug)]
pub(super) enum Item {
    User(String),
    Assistant(String),
    Thinking { signature: String },
    Call { id: String, arguments: Value },
    Result { id: String, text: String },
}

impl Item {
    pub(super) fn into_result_text(self) -> Option<String> {
        if let Self::Result { text, .. } = self { Some(text) } else { None }
    }
}

/// Thinking is signed for one model, system prompt and list of tools.
pub(super) fn signature(request: &Request) -> String {
    let mut hasher = DefaultHasher::new();
    ["model", "system", "instructions", "tools"]
        .map(|field| strings(&request.body[field]))
        .hash(&mut hasher);
    format!("signed-{:x}", hasher.finish())
}

pub(super) fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(values) => values.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}

fn text(content: &Value) -> String {
    match content {
        Value::Array(parts) => {
            parts.iter().map(|part| part["text"].as_str().unwrap_or("[image]")).collect()
        }
        _ => content.as_str().unwrap_or_default().to_owned(),
    }
}

pub(super) fn items(request: &Request) -> Vec<Item> {
    let mut items = Vec::new();
    let parsed = |arguments: &Value| serde_json::from_str(&text(arguments)).unwrap_or(Value::Null);
    for message in request.history() {
        let words = |content: &Value| {
            if message["role"] == "assistant" {
                Item::Assistant(text(content))
            } else {
                Item::User(text(content))
            }
        };
        match (
            request.wire,
            message["type"].as_str().or(message["role"].as_str()).unwrap_or_default(),
        ) {
            (Wire::Messages, _) if message["content"].is_array() => {
                items.extend(message["content"].as_array().unwrap().iter().map(|block| {
                    match block["type"].as_str().unwrap() {
                        "tool_use" => {
                            Item::Call { id: text(&block["id"]), arguments: block["input"].clone() }
                        }
                        "tool_result" => Item::Result {
                            id: text(&block["tool_use_id"]),
                            text: text(&block["content"]),
                        },
                        "thinking" => Item::Thinking { signature: text(&block["signature"]) },
                        "image" => Item::User("[image]".to_owned()),
                        _ => words(&block["text"]),
                    }
                }));
            }
            (_, "system" | "developer") => {}
            (_, "tool") => items.push(Item::Result {
                id: text(&message["tool_call_id"]),
                text: text(&message["content"]),
            }),
            (_, "function_call") => items.push(Item::Call {
                id: text(&message["call_id"]),
                arguments: parsed(&message["arguments"]),
            }),
            (_, "function_call_output") => items.push(Item::Result {
                id: text(&message["call_id"]),
                text: text(&message["output"]),
            }),
            (_, "reasoning") => {
                items.push(Item::Thinking { signature: text(&message["encrypted_content"]) })
            }
            _ => match message["tool_calls"].as_array() {
                Some(calls) => items.extend(calls.iter().map(|call| Item::Call {
                    id: text(&call["id"]),
                    arguments: parsed(&call["function"]["arguments"]),
                })),
                None => items.push(words(&message["content"])),
            },
        }
    }
    items
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

pub(super) fn check(request: &Request) -> Result<(), String> {
    let require = |is_so: bool, rule: &str| if is_so { Ok(()) } else { Err(rule.to_owned()) };
    require(
        request.model().is_some() && request.body["stream"] == true,
        "model and stream are required",
    )?;
    require(
        request.wire != Wire::Messages || request.body["max_tokens"].is_u64(),
        "max_tokens is required",
    )?;
    require(
        request.body.to_string().matches("\"cache_control\":").count() <= 4,
        "at most 4 blocks may have cache_control",
    )?;
    require(
        request.history().iter().all(|message| message["content"] != serde_json::json!([])),
        "a message has no content",
    )?;

    let mut names = HashSet::new();
    for tool in request.body["tools"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|tool| tool.get("function").unwrap_or(tool))
    {
        let (name, schema) =
            (text(&tool["name"]), tool.get("input_schema").unwrap_or(&tool["parameters"]));
        require(
            name.len() <= 64 && is_identifier(&name) && names.insert(name),
            "a tool's name is invalid or taken",
        )?;
        require(
            schema["type"] == "object"
                && ["anyOf", "oneOf", "allOf"].iter().all(|key| schema.get(key).is_none()),
            "a tool's schema is no plain object",
        )?;
    }
    let items = items(request);
    require(matches!(items.first(), Some(Item::User(_))), "the first message must be the user's")?;
    require(
        matches!(items.last(), Some(Item::User(_) | Item::Result { .. })),
        "the last message must be the user's",
    )?;
    let (mut ids, mut open, mut is_answering) = (HashSet::new(), HashSet::new(), false);
    for item in &items {
        is_answering = !open.is_empty() && (is_answering || matches!(item, Item::Result { .. }));
        match item {
            Item::Result { id, .. } => {
                require(open.remove(id), "a tool result has no matching call")?
            }
            _ if is_answering => return Err("a tool call has no result".to_owned()),
            Item::User(_) if !open.is_empty() => {
                return Err("tool results must come first after their calls".to_owned());
            }
            Item::User(text) | Item::Assistant(text) => {
                require(!text.trim().is_empty(), "text must not be empty")?
            }
            Item::Thinking { signature }
                if signature.is_empty() && vendors::is_deepseek(request) => {}
            Item::Thinking { signature: given } => {
                require(*given == signature(request), "Invalid `signature` in `thinking` block")?
            }
            Item::Call { id, arguments } => {
                require(is_identifier(id), "a call's id is invalid")?;
                require(ids.insert(id) && open.insert(id), "the ids of calls must be unique")?;
                require(arguments.is_object(), "a call's arguments must be an object")?;
            }
        }
    }
    require(open.is_empty(), "a tool call has no result")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn invalid_histories_are_refused() {
        let user = |content| json!({"role": "user", "content": content});
        let calling = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "t", "input": {}}]});
        let (result, words) = (
            json!({"type": "tool_result", "tool_use_id": "a", "content": "x"}),
            json!({"type": "text", "text": "x"}),
        );
        let forged =
            json!({"role": "assistant", "content": [{"type": "thinking", "signature": "forged"}]});
        for (messages, is_valid) in [
            (json!([user(json!("x")), calling, user(json!([result, words]))]), true),
            (json!([user(json!("x")), calling, user(json!([words, result]))]), false),
            (json!([user(json!("x")), calling, user(json!("x"))]), false),
            (json!([user(json!([words, result]))]), false),
            (json!([user(json!("x")), forged, user(json!("x"))]), false),
            (json!([user(json!(" "))]), false),
        ] {
            let body = json!({"model": "m", "stream": true, "max_tokens": 1, "messages": messages});
            let request =
                Request { wire: Wire::Messages, path: String::new(), headers: String::new(), body };
            assert_eq!(check(&request).is_ok(), is_valid, "{messages}");
        }
    }
}
