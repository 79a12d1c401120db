//! Results that are too big to show go to disk, where `read_file` can page through them.

use codeauto_llm::{Message, ToolCall, estimate_tokens};
use codeauto_sys::fs::write_private;

use crate::agent::Agent;
use crate::base::text::{clip_middle, digest};

const LARGEST_RESULT: usize = 50_000;
const LARGEST_BATCH: usize = 200_000;
const PREVIEW_TOKENS: u64 = 500;

impl Agent {
    /// How many bytes a tool that can page should show at once. Three bytes may be a token.
    pub(crate) fn page_size(&self) -> usize {
        usize::try_from(self.window() / 8 * 3)
            .unwrap_or(usize::MAX)
            .clamp(1_000, LARGEST_RESULT - 6_000)
    }

    /// `text`, or a preview of it if it would crowd the window, alone or with its reply's other results.
    pub(crate) fn offload(&self, call: &ToolCall, text: String) -> String {
        let batch: Vec<_> = self
            .messages()
            .last()
            .into_iter()
            .flat_map(Message::tool_results)
            .map(|result| &result.text)
            .chain([&text])
            .collect();
        let (tokens, preview_tokens) =
            (estimate_tokens(&text), PREVIEW_TOKENS.min(self.window() / 32));
        let is_too_big = text.chars().count() > LARGEST_RESULT
            || tokens > self.window() / 6
            || batch.iter().map(|text| text.len()).sum::<usize>() > LARGEST_BATCH
            || batch.iter().map(|text| estimate_tokens(text)).sum::<u64>() > self.window() / 3;
        if !is_too_big
            || tokens <= 2 * preview_tokens
            || super::LASTING_TOOLS.contains(&call.name.as_str())
        {
            return text;
        }
        let tool =
            call.name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
        let hash = digest(format!("{}\n{text}", call.id).as_bytes());
        let path = self.host.tool_results().join(format!(
            "{}-{tool}-{}.txt",
            jiff::Timestamp::now().as_millisecond(),
            &hash[..16]
        ));
        let whereabouts = match write_private(&path, text.as_bytes()) {
            Ok(()) => format!(
                "Large tool result stored outside the prompt context. read_file pages through it.\ntool: {tool}\npath: {}",
                path.display()
            ),
            Err(error) => {
                format!("Large tool result, which could not be stored: {error}\ntool: {tool}")
            }
        };
        format!(
            "{whereabouts}\noriginal_chars: {}\npreview:\n{}",
            text.chars().count(),
            clip_middle(&text, preview_tokens)
        )
    }
}
