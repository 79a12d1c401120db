//! Reads the Java CodeAuto's sessions as records of ours. Its files are never changed.

use std::io;
use std::path::Path;

use codeauto_llm::{Block, ToolResult, Usage};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{Conversation, Record};
use crate::base::json_lines;

/// Java's compaction kept this many messages, but did not write them again after the summary.
const KEPT_BY_COMPACTION: usize = 8;

#[derive(Default)]
pub(super) struct JavaSession {
    pub(super) records: Vec<Record>,
    pub(super) title: Option<String>,
    pub(super) updated: Timestamp,
    pub(super) damaged: usize,
}

#[derive(Deserialize)]
struct Line {
    #[serde(default)]
    message: Value,
    timestamp: Option<Timestamp>,
    title: Option<String>,
}

pub(super) fn read(path: &Path) -> io::Result<JavaSession> {
    let mut session = JavaSession::default();
    // Where in `records` the messages begin that Java still had in its context.
    let mut context_start = 0;
    for line in json_lines::read::<Line>(path)? {
        let Some(line) = line? else {
            session.damaged += 1;
            continue;
        };
        session.updated = line.timestamp.unwrap_or(session.updated);
        session.title = line.title.or(session.title);
        if line.message["role"] == "context_summary" {
            let compressed = line.message["compressedCount"].as_u64().unwrap_or(0) as usize;
            let context = &session.records[context_start..];
            let kept = context.len().saturating_sub(compressed).min(KEPT_BY_COMPACTION);
            context_start = session.records.len() - kept;
            let kept = messages_in(&session.records[context_start..]);
            session
                .records
                .push(Record::Compaction { summary: text(&line.message["content"]), kept });
        } else {
            session.records.extend(record(&line.message, session.updated));
        }
    }
    Ok(session)
}

fn record(message: &Value, time: Timestamp) -> Option<Record> {
    let content = &message["content"];
    let tokens = |name: &str| message["providerUsage"][name].as_u64().unwrap_or(0);
    let mut usage = Usage::default();
    usage.input = tokens("inputTokens");
    usage.output = tokens("outputTokens");
    let reply = |blocks| Record::Assistant { blocks, origin: None, usage, cost: None };
    let id = text(&message["toolUseId"]);
    Some(match message["role"].as_str()? {
        "user" => Record::User { text: text(content), time },
        "assistant" | "assistant_progress" => reply(vec![reply_text(content)]),
        "assistant_raw" => reply(content.as_array()?.iter().filter_map(block).collect()),
        "assistant_tool_call" => {
            reply(vec![Block::tool_call(id, text(&message["toolName"]), message["input"].clone())])
        }
        "tool_result" if message["isError"] == true => {
            Record::ToolResult(ToolResult::failure(&id, text(content)))
        }
        "tool_result" => Record::ToolResult(ToolResult::success(&id, text(content), Vec::new())),
        _ => return None,
    })
}

/// Thinking is left out: it was signed under another system prompt.
fn block(block: &Value) -> Option<Block> {
    match block["type"].as_str()? {
        "text" => Some(reply_text(&block["text"])),
        "tool_use" => {
            Some(Block::tool_call(text(&block["id"]), text(&block["name"]), block["input"].clone()))
        }
        _ => None,
    }
}

/// A model that saw the tags in its earlier replies would go on writing them.
fn reply_text(value: &Value) -> Block {
    Block::text(without_tags(&text(value)))
}

/// Removes the `<progress>` or `<final>` that Java had the model put around a reply. Sessions in our
/// own format can hold these too, because some releases copied Java's replies as they were.
pub(crate) fn without_tags(reply: &str) -> &str {
    for (opening, closing) in [("<progress>", "</progress>"), ("<final>", "</final>")] {
        if let Some(rest) = reply.trim_start().strip_prefix(opening) {
            return rest.trim_end().strip_suffix(closing).unwrap_or(rest);
        }
    }
    reply
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// How many of our messages these records make.
fn messages_in(records: &[Record]) -> usize {
    let mut conversation = Conversation::default();
    conversation.apply(Record::note("what came before"));
    let records = records.iter().filter(|record| !matches!(record, Record::Compaction { .. }));
    for record in records.clone() {
        conversation.apply(record.clone());
    }
    let opens_with_reply = matches!(records.clone().next(), Some(Record::Assistant { .. }) | None);
    conversation.messages.len() - usize::from(opens_with_reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tags_around_a_reply_go() {
        for (reply, shown) in [
            ("<final>a < b</final>\n", "a < b"),
            ("\n<progress>读取中", "读取中"),
            ("<fin", "<fin"),
            ("<b>use <final> tags</final>", "<b>use <final> tags</final>"),
        ] {
            assert_eq!(without_tags(reply), shown);
        }
    }
}
