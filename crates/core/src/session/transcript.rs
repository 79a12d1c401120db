//! Messages as plain text: for the archive, and for a model that is to read them, not continue them.

use codeauto_llm::{Block, Message, Role};

use crate::base::text::clip_middle;

/// One entry for each block, cut to `max_tokens`. Thinking is left out.
pub(crate) fn entries(messages: &[Message], max_tokens: u64) -> Vec<String> {
    let mut entries = Vec::new();
    for Message { role, blocks, .. } in messages {
        entries.extend(blocks.iter().filter_map(|block| entry(*role, block, max_tokens)));
    }
    entries
}

pub(crate) fn entry(role: Role, block: &Block, max_tokens: u64) -> Option<String> {
    let (label, text) = match block {
        Block::Text { text, .. } if role == Role::User => return Some(format!("[user] {text}")),
        Block::Text { text, .. } => ("assistant".to_owned(), text),
        Block::ToolCall(call) => (format!("call {}", call.name), &call.input.to_string()),
        Block::ToolResult(result) => {
            (if result.is_error { "error" } else { "result" }.to_owned(), &result.text)
        }
        _ => return None,
    };
    Some(format!("[{label}] {}", clip_middle(text, max_tokens)))
}
