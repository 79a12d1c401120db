//! Tokens and what they cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Block, Message, Request, ToolCall, ToolResult, ToolSpec};

/// What providers charge for a screenshot-sized picture, give or take.
const TOKENS_PER_IMAGE: u64 = 1_500;
const TOKENS_PER_BLOCK: u64 = 4;
/// For the id and the markup.
const TOKENS_AROUND_CALL: u64 = 16;

/// Token counts. The three kinds of input do not overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// Some of the counts are our estimate, because the provider reported none.
    pub estimated: bool,
}

impl Usage {
    /// All input, cached or not.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }

    #[doc(hidden)]
    pub fn estimate(request: &Request<'_>, reply: &[Block]) -> Self {
        let tools = request.tools.iter().map(ToolSpec::tokens);
        let history = request.messages.iter().map(Message::tokens);
        Self {
            input: estimate_tokens(request.system) + tools.chain(history).sum::<u64>(),
            output: reply.iter().map(Block::tokens).sum(),
            estimated: true,
            ..Self::default()
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
        self.estimated = self.estimated || other.estimated;
    }
}

/// Guesses a token count: four ASCII characters, two letters of another alphabet, or one Chinese,
/// Japanese or Korean character make a token.
pub fn estimate_tokens(text: &str) -> u64 {
    let quarters =
        if text.is_ascii() { text.len() as u64 } else { text.chars().map(quarter_tokens).sum() };
    quarters.div_ceil(4)
}

pub fn quarter_tokens(c: char) -> u64 {
    match c.len_utf8() {
        1 => 1,
        2 => 2,
        _ => 4,
    }
}

#[doc(hidden)]
impl Block {
    pub fn tokens(&self) -> u64 {
        let content = match self {
            Self::Text { text, .. } | Self::Thinking { text, .. } => estimate_tokens(text),
            Self::ToolCall(ToolCall { name, input, .. }) => {
                estimate_tokens(name) + estimate_tokens(&input.to_string()) + TOKENS_AROUND_CALL
            }
            Self::ToolResult(result) => result.tokens() + TOKENS_AROUND_CALL,
            Self::Image(_) => TOKENS_PER_IMAGE,
        };
        TOKENS_PER_BLOCK + content
    }
}

#[doc(hidden)]
impl ToolResult {
    pub fn tokens(&self) -> u64 {
        estimate_tokens(&self.text) + TOKENS_PER_IMAGE * self.images.len() as u64
    }
}

#[doc(hidden)]
impl Message {
    pub fn tokens(&self) -> u64 {
        self.blocks.iter().map(Block::tokens).sum()
    }
}

#[doc(hidden)]
impl ToolSpec {
    pub fn tokens(&self) -> u64 {
        let schema = self.schema.to_string();
        estimate_tokens(&self.description) + estimate_tokens(&schema) + TOKENS_AROUND_CALL
    }
}

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// A tenth of `input` when not given.
    pub cache_read: Option<f64>,
    /// 1.25 times `input` when not given.
    pub cache_write: Option<f64>,
}

impl Price {
    pub fn cost(&self, usage: Usage) -> f64 {
        let per_million = usage.input as f64 * self.input
            + usage.output as f64 * self.output
            + usage.cache_read as f64 * self.cache_read.unwrap_or(self.input * 0.1)
            + usage.cache_write as f64 * self.cache_write.unwrap_or(self.input * 1.25);
        per_million / 1e6
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cjk_counts_a_token_a_character() {
        assert_eq!(estimate_tokens("abcdefgh"), 2);
        assert_eq!(estimate_tokens("你好世界"), 4);
        assert_eq!(estimate_tokens("안녕하세요"), 5);
    }

    #[test]
    fn cached_input_has_its_own_prices() {
        let price = Price { input: 2.0, output: 10.0, cache_read: None, cache_write: None };
        let million = 1_000_000;
        let usage = Usage {
            input: million,
            cache_read: million,
            cache_write: million,
            output: million,
            estimated: false,
        };
        assert!((price.cost(usage) - 14.7).abs() < 1e-9);
    }
}
