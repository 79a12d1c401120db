//! Notices a tool call that a model has written as text, which would otherwise pass for its answer.

use std::ops::Range;

use codeauto_llm::ToolSpec;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use serde_json::Value;

use crate::editing::BEGIN_PATCH;

/// How the families of models begin a call. A server that does not know the family passes it on as text.
const MARKERS: [&str; 12] = [
    "<tool_call>",
    "<tool_calls>",
    "<tool_use>",
    "<function_call",
    "<function=",
    "<invoke name=",
    "<minimax:tool_call>",
    "[TOOL_CALLS]",
    "<|tool_call",
    "<|python_tag|>",
    "<｜tool▁call",
    "<｜DSML｜",
];

/// An answer may well be about such calls, so what it quotes as code does not count.
pub(super) fn is_written_call(text: &str, tools: &[ToolSpec]) -> bool {
    let is_tool = |name: &str| tools.iter().any(|tool| tool.name == name);
    let text = text.split_once("</think>").map_or(text, |(_, answer)| answer);
    if text.trim_start().starts_with(BEGIN_PATCH) {
        return true;
    }
    let bare = text.trim().trim_start_matches("```json").trim_matches('`');
    if let Ok(call) = serde_json::from_str::<Value>(bare) {
        let call = call.get(0).unwrap_or(&call);
        return call["name"].as_str().is_some_and(is_tool)
            && (call["arguments"].is_object() || call["parameters"].is_object());
    }
    let code = code_ranges(text);
    for marker in MARKERS {
        for (start, _) in text.match_indices(marker) {
            let after = &text[start + marker.len()..];
            let line = text[..start].rsplit('\n').next().unwrap_or_default();
            let is_quoted = code.iter().any(|range| range.contains(&start));
            // No prose has the special tokens, which are those with a bar.
            let opens_call = line.trim().is_empty()
                || marker.contains(['|', '｜'])
                || after.trim_start().starts_with(['{', '[', '<'])
                || tools.iter().any(|tool| after.trim_start_matches('"').starts_with(&tool.name));
            if !is_quoted && opens_call {
                return true;
            }
        }
    }
    false
}

/// Indented text does not count as code here, because some models indent their calls.
fn code_ranges(markdown: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
        {
            ranges.push(range);
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_told_from_an_answer_about_calls() {
        let tools = [ToolSpec::new("read_file", "", Value::Null)];
        for (text, is_call) in [
            ("I will look.\n<tool_call>\n{\"name\": \"ls\"}\n</tool_call>", true),
            ("Looking: <function=read_file>{}</function>", true),
            ("好的。<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read_file", true),
            ("[TOOL_CALLS]read_file[ARGS]{}", true),
            ("```json\n{\"name\": \"read_file\", \"arguments\": {}}\n```", true),
            ("*** Begin Patch\n*** Delete File: a\n*** End Patch", true),
            ("<think>\n<tool_call>{}</think>No.", false),
            ("Qwen writes a <tool_call> tag.", false),
            ("It looks like `<tool_call>{}`, or:\n```\n<tool_call>{}\n```", false),
            ("Write ``<tool_call>{}``, or:\n~~~\n<tool_call>{}\n~~~", false),
            ("````md\n```\n<tool_call>{}\n```\n````", false),
            ("A fence is ``` in Markdown.\n\n<tool_call>{}", true),
            ("I will look.\n\n    <tool_call>{}", true),
            ("{\"name\": \"other\", \"arguments\": {}}", false),
        ] {
            assert_eq!(is_written_call(text, &tools), is_call, "{text}");
        }
    }
}
