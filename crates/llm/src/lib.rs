//! Talking to language models: one message format, one [`Provider`] trait, three wire formats.
//!
//! This crate is internal to codeauto. Only what `codeauto-core` re-exports is stable.

mod catalog;
mod endpoint;
mod error;
mod http;
mod message;
mod mock;
mod presets;
mod provider;
mod quirks;
mod retry;
mod usage;
mod wire;

pub use catalog::{Effort, ModelFacts, models_like};
pub use endpoint::{Auth, Endpoint, Secret, TokenSource, WireFormat, parse_base_url};
pub use error::{ErrorKind, ProviderError};
pub use http::{Deadlines, HttpProvider, ServerFacts, http_client, prepare_tls, root_cause};
pub use message::{Block, Image, Message, Role, ToolCall, ToolResult};
pub use mock::{Mock, Scripted, ScriptedReply};
pub use presets::{PRESETS, Preset};
pub use provider::{Delta, OnDelta, Provider, Reply, Request, StopReason, ToolSpec};
pub use retry::{backoff, retry_delay};
pub use usage::{Price, Usage, estimate_tokens, quarter_tokens};
pub use wire::parse_arguments;
