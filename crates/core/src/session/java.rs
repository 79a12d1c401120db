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
    (usage.input, usage.output) = (tokens("inputTokens"), tokens("outputTokens"));
    let reply = |blocks| Record::Assistant { blocks, origin: None, usage, cost: None };
    let id = text(&message["toolUseId"]);
    Some(match message["role"].as_str()? {
        "user" => Record::User { text: text(content), time },
        "assistant" | "assistant_progress" => reply(vec![Block::text(text(content))]),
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
        "text" => Some(Block::text(text(&block["text"]))),
        "tool_use" => {
            Some(Block::tool_call(text(&block["id"]), text(&block["name"]), block["input"].clone()))
        }
        _ => None,
    }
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
