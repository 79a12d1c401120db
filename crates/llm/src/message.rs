//! The conversation in a form that belongs to no provider.
//!
//! Session logs store these types, so their serialised form is a released format.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Who a message is from. Tool results count as the user's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    User,
    Assistant,
}

/// One turn of the conversation.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Message {
    pub role: Role,
    pub blocks: Vec<Block>,
    /// The [`Provider::origin`](crate::Provider::origin) that wrote an assistant message.
    /// Thinking and `echo` fields are replayed to that provider only.
    pub origin: Option<String>,
}

impl Message {
    #[doc(hidden)]
    pub fn user(blocks: Vec<Block>) -> Self {
        Self { role: Role::User, blocks, origin: None }
    }

    #[doc(hidden)]
    pub fn assistant(blocks: Vec<Block>, origin: Option<String>) -> Self {
        Self { role: Role::Assistant, blocks, origin }
    }

    /// The text blocks, as paragraphs.
    pub fn text(&self) -> String {
        Block::join_text(&self.blocks)
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(Block::as_tool_call)
    }

    #[doc(hidden)]
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.blocks.iter().flat_map(|block| match block {
            Block::Image(image) => std::slice::from_ref(image),
            Block::ToolResult(result) => &result.images,
            _ => &[],
        })
    }

    pub fn tool_results(&self) -> impl Iterator<Item = &ToolResult> {
        self.blocks.iter().filter_map(|block| match block {
            Block::ToolResult(result) => Some(result),
            _ => None,
        })
    }
}

/// A piece of a message. `echo` holds what the provider wants back with it, such as a signature.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Block {
    #[non_exhaustive]
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Value::is_null")]
        echo: Value,
    },
    #[non_exhaustive]
    Thinking {
        text: String,
        #[serde(default, skip_serializing_if = "Value::is_null")]
        echo: Value,
    },
    ToolCall(ToolCall),
    ToolResult(ToolResult),
    /// One that the user attached.
    Image(Image),
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), echo: Value::Null }
    }

    pub fn thinking(text: impl Into<String>, echo: Value) -> Self {
        Self::Thinking { text: text.into(), echo }
    }

    pub fn tool_call(id: impl Into<String>, name: impl Into<String>, input: Value) -> Self {
        Self::ToolCall(ToolCall::new(id, name, input))
    }

    #[doc(hidden)]
    pub fn as_tool_call(&self) -> Option<&ToolCall> {
        match self {
            Self::ToolCall(call) => Some(call),
            _ => None,
        }
    }

    #[doc(hidden)]
    pub fn join_text(blocks: &[Self]) -> String {
        let texts = blocks.iter().filter_map(|block| match block {
            Self::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }
}

/// The model's request to run a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// An object, or the raw text as a string when the model sent something that is not one.
    pub input: Value,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub echo: Value,
}

impl ToolCall {
    #[doc(hidden)]
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: Value) -> Self {
        Self { id: id.into(), name: name.into(), input, echo: Value::Null }
    }
}

/// The answer to a [`ToolCall`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    pub is_error: bool,
}

#[doc(hidden)]
impl ToolResult {
    pub fn success(call_id: &str, text: impl Into<String>, images: Vec<Image>) -> Self {
        Self { call_id: call_id.to_owned(), text: text.into(), images, is_error: false }
    }

    pub fn failure(call_id: &str, text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::success(call_id, text, Vec::new()) }
    }
}

/// A picture for the model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

impl Image {
    #[doc(hidden)]
    pub fn new(media_type: &str, base64: String) -> Self {
        Self { media_type: media_type.to_owned(), base64 }
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}
