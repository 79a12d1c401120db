//! Results that are too big to show go to disk, where `read_file` can page through them.

use codeauto_llm::{Message, ToolCall, estimate_tokens};
use codeauto_sys::fs::write_private;

use super::LASTING_TOOLS;
use crate::base::Host;
use crate::base::text::{clip_middle, digest};

const MAX_RESULT_CHARS: usize = 50_000;
const MAX_BATCH_BYTES: usize = 200_000;
const PREVIEW_TOKENS: u64 = 500;

/// How many bytes a tool that can page should show at once. Three bytes may be a token.
pub(crate) fn page_size(window: u64) -> usize {
    usize::try_from(window / 8 * 3).unwrap_or(usize::MAX).clamp(1_000, MAX_RESULT_CHARS - 6_000)
}

/// `text`, or a preview of it if it would crowd the window, alone or with its reply's other results.
pub(crate) fn offload(
    host: &Host,
    messages: &[Message],
    window: u64,
    call: &ToolCall,
    text: String,
) -> String {
    let other_results = messages.last().into_iter().flat_map(Message::tool_results);
    let batch: Vec<_> = other_results.map(|result| &result.text).chain([&text]).collect();
    let (chars, tokens) = (text.chars().count(), estimate_tokens(&text));
    let is_too_big = chars > MAX_RESULT_CHARS
        || tokens > window / 6
        || batch.iter().map(|text| text.len()).sum::<usize>() > MAX_BATCH_BYTES
        || batch.iter().map(|text| estimate_tokens(text)).sum::<u64>() > window / 3;
    let preview_tokens = PREVIEW_TOKENS.min(window / 32);
    if !is_too_big || tokens <= 2 * preview_tokens || LASTING_TOOLS.contains(&call.name.as_str()) {
        return text;
    }
    let tool = call.name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    let hash = digest(format!("{}\n{text}", call.id).as_bytes());
    let now = jiff::Timestamp::now().as_millisecond();
    let path = host.tool_results().join(format!("{now}-{tool}-{hash:.16}.txt"));
    let location = match write_private(&path, text.as_bytes()) {
        Ok(()) => format!(
            "Large tool result stored outside the prompt context. read_file pages through it.\ntool: {tool}\npath: {}",
            path.display()
        ),
        Err(error) => {
            format!("Large tool result, which could not be stored: {error}\ntool: {tool}")
        }
    };
    format!("{location}\noriginal_chars: {chars}\npreview:\n{}", clip_middle(&text, preview_tokens))
}
