//! Tools for a server or a model that has none: they are described in the prompt, and calls are read
//! from the reply's text.
//!
//! Only the request and the reply are translated. The session, the gate and the hooks see ordinary calls.

use codeauto_llm::{Block, Message, Request, ToolSpec};
use serde_json::{Value, json};

const OPENING: &str = "<tool_call>";
const INSTRUCTIONS: &str = r#"# Tools
You can act only by calling a tool. To call one, write this, and then stop:
<tool_call>{"name": "read_file", "arguments": {"path": "README.md"}}</tool_call>
The result comes back in <tool_response>. Never write that yourself. The tools are:"#;

/// The system prompt and the messages of `request`, with tools, calls and results as text.
pub(super) fn as_text(request: &Request<'_>) -> (String, Vec<Message>) {
    let tools = Vec::from_iter(request.tools.iter().map(describe));
    let system = format!("{}\n\n{INSTRUCTIONS}\n{}", request.system, tools.join("\n"));
    let mut messages = request.messages.to_vec();
    for message in &mut messages {
        let images =
            Vec::from_iter(message.tool_results().flat_map(|result| result.images.clone()));
        for block in &mut message.blocks {
            match block {
                Block::ToolCall(call) => {
                    let call = json!({"name": call.name, "arguments": call.input});
                    *block = Block::text(format!("{OPENING}{call}</tool_call>"));
                }
                Block::ToolResult(result) => {
                    let label = if result.is_error { "Error: " } else { "" };
                    *block = Block::text(format!(
                        "<tool_response>\n{label}{}\n</tool_response>",
                        result.text
                    ));
                }
                _ => {}
            }
        }
        message.blocks.extend(images.into_iter().map(Block::Image));
    }
    (system, messages)
}

/// One line: its required arguments, or all if none is, and the first sentence about it.
fn describe(tool: &ToolSpec) -> String {
    let required = tool.schema["required"].as_array();
    let mut arguments = Vec::new();
    for (name, schema) in tool.schema["properties"].as_object().into_iter().flatten() {
        if required.is_none_or(|required| required.contains(&json!(name))) {
            arguments.push(format!("{name}: {}", shape(schema)));
        }
    }
    let purpose = tool.description.split_inclusive(". ").next().unwrap_or_default().trim_end();
    format!("- {}({}): {purpose}", tool.name, arguments.join(", "))
}

fn shape(schema: &Value) -> String {
    match (schema["enum"].as_array(), schema["items"]["properties"].as_object()) {
        (Some(choices), _) => Vec::from_iter(choices.iter().map(Value::to_string)).join(" or "),
        (_, Some(fields)) => format!("[{{{}}}]", Vec::from_iter(fields.keys().cloned()).join(", ")),
        _ => schema["type"].as_str().unwrap_or("any").to_owned(),
    }
}

/// The blocks of a reply, with the calls that its text holds. What follows them is dropped, because a
/// weak model goes on to make up their results. A call that cannot be read stays text.
pub(super) fn read_calls(mut blocks: Vec<Block>) -> Vec<Block> {
    let text = Block::join_text(&blocks);
    // A call that the model only thinks about is none.
    let after_thought = match text.trim_start().starts_with("<think>") {
        true => text.find("</think>").map_or(text.len(), |end| end + "</think>".len()),
        false => 0,
    };
    let (words, mut rest) =
        text.split_at(after_thought + text[after_thought..].find(OPENING).unwrap_or(0));
    let mut calls = Vec::new();
    loop {
        rest = ["</tool_call>", OPENING, "```json", "```"]
            .iter()
            .fold(rest, |rest, tag| rest.trim_start().trim_start_matches(tag));
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let Some(Ok(value)) = values.next() else { break };
        let listed = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let Some(more) = listed.iter().map(as_call).collect::<Option<Vec<_>>>() else { break };
        calls.extend(more);
        rest = &rest[values.byte_offset()..];
    }
    if !calls.is_empty() {
        blocks.retain(|block| !matches!(block, Block::Text { .. }));
        blocks.push(Block::text(words.trim_end()));
        blocks.extend(calls);
    }
    blocks
}

fn as_call(value: &Value) -> Option<Block> {
    let arguments = ["arguments", "parameters", "input"].iter().find_map(|key| value.get(key))?;
    let arguments = codeauto_llm::parse_arguments(
        &arguments.as_str().map_or(arguments.to_string(), str::to_owned),
    );
    Some(Block::tool_call("", value["name"].as_str()?, arguments))
}

/// Lets a reply's text through up to its first call.
#[derive(Default)]
pub(super) struct WordsOnly {
    text: String,
    shown: usize,
}

impl WordsOnly {
    pub(super) fn push(&mut self, more: &str) -> &str {
        self.text.push_str(more);
        let rest = &self.text[self.shown..];
        let may_be_call = |(index, _): &(usize, &str)| {
            rest[*index..].starts_with(OPENING) || OPENING.starts_with(&rest[*index..])
        };
        let length =
            rest.match_indices('<').find(may_be_call).map_or(rest.len(), |(index, _)| index);
        self.shown += length;
        &rest[..length]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &str = r#"{"name": "t", "arguments": {"a": "</tool_call> 中"}}"#;

    #[test]
    fn calls_are_read_as_weak_models_write_them() {
        for (reply, words, calls) in [
            ("Looking.\n<tool_call>CALL</tool_call>", "Looking.", 1),
            ("<tool_call>\nCALL", "", 1),
            ("<tool_call>[CALL, CALL]</tool_call>", "", 2),
            ("<tool_call>CALL</tool_call>\n<tool_call>CALL</tool_call>", "", 2),
            ("```json\nCALL\n```", "", 1),
            ("<tool_call>CALL</tool_call><tool_response>ok</tool_response><tool_call>CALL", "", 1),
            ("<tool_call>{broken}</tool_call>", "<tool_call>{broken}</tool_call>", 0),
            (r#"{"name": "a package"}"#, r#"{"name": "a package"}"#, 0),
            ("[]", "[]", 0),
            (
                "<think><tool_call>CALL</think>No.",
                &format!("<think><tool_call>{CALL}</think>No."),
                0,
            ),
        ] {
            let blocks = read_calls(vec![Block::text(reply.replace("CALL", CALL))]);
            let call = Block::tool_call("", "t", json!({"a": "</tool_call> 中"}));
            assert_eq!(blocks, [vec![Block::text(words)], vec![call; calls]].concat(), "{reply}");
        }
    }

    #[test]
    fn fuzz_calls_in_text() {
        codeauto_testkit::fuzz(&[&format!("a < 中 <tool_call>[{CALL}]</tool_call>")], |reply| {
            let mut filter = WordsOnly::default();
            let shown: String =
                reply.chars().map(|c| filter.push(&c.to_string()).to_owned()).collect();
            assert!(reply.starts_with(&shown) && !shown.contains(OPENING));
            assert!(!read_calls(vec![Block::text(reply)]).is_empty());
        });
    }
}
