//! Talking to language models: one message format, one [`Provider`] trait, three wire formats.
//!
//! This crate is internal to codeauto. Only what `codeauto-core` re-exports is stable.

mod catalog;
mod endpoint;
mod error;
mod http;
mod message;
mod mock;
mod provider;
mod retry;
mod usage;
mod wire;

pub use catalog::{Effort, ModelFacts, PRESETS, Preset, models_like};
pub use endpoint::{Endpoint, Secret, WireFormat, parse_base_url};
pub use error::{ErrorKind, ProviderError};
pub use http::{Deadlines, HttpProvider, http_client, prepare_tls, root_cause};
pub use message::{Block, Image, Message, Role, ToolCall, ToolResult};
pub use mock::{Mock, Scripted, ScriptedReply};
pub use provider::{Delta, OnDelta, Provider, Reply, Request, StopReason, ToolSpec};
pub use retry::{backoff, retry_delay};
pub use usage::{Price, Usage, estimate_tokens, quarter_tokens};
