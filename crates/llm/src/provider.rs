//! The contract between the agent and a model.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::{Block, Effort, Message, ProviderError, Usage};

/// A model that the agent can ask for the next step.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Names the server and model. Thinking is replayed only to the origin that wrote it.
    fn origin(&self) -> &str;

    /// Makes one attempt at a reply, passing text to `on_delta` as it arrives.
    ///
    /// The caller retries, and cancels by dropping the future.
    async fn reply(
        &self,
        request: &Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Reply, ProviderError>;
}

/// So that several agents can share one, or a program can choose one as it runs.
#[async_trait]
impl<P: Provider + ?Sized> Provider for Arc<P> {
    fn origin(&self) -> &str {
        P::origin(self)
    }

    async fn reply(
        &self,
        request: &Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Reply, ProviderError> {
        P::reply(self, request, on_delta).await
    }
}

/// Receives the pieces of a reply while it streams.
pub type OnDelta<'a> = dyn Fn(Delta<'_>) + Send + Sync + 'a;

/// A piece of a reply that is still streaming.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delta<'a> {
    Text(&'a str),
    Thinking(&'a str),
}

/// Everything that the model sees for one step.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// Roles alternate, the last message is the user's, and every tool call has its result.
    pub messages: &'a [Message],
    pub max_output_tokens: u32,
    #[doc(hidden)]
    pub effort: Effort,
    /// Leaves thinking out even for the provider that wrote it.
    #[doc(hidden)]
    pub strip_thinking: bool,
    /// The same for all requests that share a prefix.
    #[doc(hidden)]
    pub cache_key: &'a str,
}

#[doc(hidden)]
impl<'a> Request<'a> {
    pub fn new(
        system: &'a str,
        tools: &'a [ToolSpec],
        messages: &'a [Message],
        max_output_tokens: u32,
    ) -> Self {
        let (effort, strip_thinking, cache_key) = (Effort::Auto, false, "");
        Self { system, tools, messages, max_output_tokens, effort, strip_thinking, cache_key }
    }

    /// Whether `message` may carry its thinking and `echo` fields to `origin`.
    pub(crate) fn replays(&self, message: &Message, origin: &str) -> bool {
        !self.strip_thinking && message.origin.as_deref() == Some(origin)
    }
}

/// A tool as it is described to the model.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub schema: Value,
}

impl ToolSpec {
    #[doc(hidden)]
    pub fn new(name: &str, description: &str, schema: Value) -> Self {
        Self { name: name.to_owned(), description: description.to_owned(), schema }
    }
}

/// A whole reply.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    pub blocks: Vec<Block>,
    pub stop: StopReason,
    /// `None` when the provider reports none; the agent then estimates it.
    pub usage: Option<Usage>,
    /// In US dollars, if the provider states it.
    #[doc(hidden)]
    pub cost: Option<f64>,
}

impl Reply {
    /// A reply that the model finished.
    pub fn new(blocks: Vec<Block>) -> Self {
        Self { blocks, stop: StopReason::Finished, usage: None, cost: None }
    }
}

/// Why the model stopped writing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum StopReason {
    /// It said what it had to say, or called tools.
    #[default]
    Finished,
    /// It ran into the output limit, so its last block may be incomplete.
    CutOff,
    /// The provider paused a long turn and wants to be asked again.
    Paused,
    Refused,
}
