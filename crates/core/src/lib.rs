//! The runtime of the codeauto coding agent, for embedding in other programs.
//!
//! Build an [`Agent`], give it a prompt with [`Agent::run`], and watch its [`Event`]s. Add your own
//! [`Tool`]s, or your own model with [`Provider`]. `examples/embed.rs` is a whole program.
//!
//! What this page lists is stable. Hidden items serve codeauto's own front ends, and may change.

mod agent;
mod base;
mod browser;
mod commands;
mod context;
mod editing;
mod env;
mod hooks;
#[doc(hidden)]
pub mod internal;
mod knowledge;
mod learning;
mod lsp;
mod mcp;
mod model;
mod permissions;
mod seal;
mod session;
mod settings;
mod shell;
mod tools;
mod undo;
mod web;

pub use agent::{Agent, AgentBuilder};
pub use async_trait::async_trait;
pub use base::{Approval, Choice, Ending, Error, Event, Question, Spend, Turn};
pub use codeauto_llm::{
    Block, Delta, ErrorKind, Image, Message, OnDelta, Provider, ProviderError, Reply, Request,
    Role, StopReason, ToolCall, ToolResult, ToolSpec, Usage,
};
pub use permissions::Effect;
pub use tokio_util::sync::CancellationToken;
pub use tools::{Tool, ToolContext, ToolError, ToolOutput};
