//! The runtime of the codeauto coding agent, for embedding in other programs.
//!
//! Build an [`Agent`], give it a prompt with [`Agent::run`], and watch its [`Event`]s. Add your own
//! [`Tool`]s, or your own model with [`Provider`]. `examples/embed.rs` is a whole program.
//!
//! What this page lists is stable. Hidden items serve codeauto's own front ends, and may change.

mod agent;
mod context;
mod editing;
mod error;
mod event;
mod front_matter;
mod hooks;
mod instructions;
mod learning;
mod memory;
mod permissions;
mod session;
mod tools;
mod undo;
mod web;

#[doc(hidden)]
pub mod commands;
#[doc(hidden)]
pub mod config_file;
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod mcp;
#[doc(hidden)]
pub mod overview;
#[doc(hidden)]
pub mod settings;
#[doc(hidden)]
pub mod shell;
#[doc(hidden)]
pub mod skills;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod todos;
#[doc(hidden)]
pub mod user_file;

pub use agent::{Agent, AgentBuilder, Ending, Spend, Turn};
#[doc(hidden)]
pub use agent::{Steering, Supervisor};
pub use async_trait::async_trait;
pub use codeauto_llm::{
    Block, Delta, ErrorKind, Image, Message, OnDelta, Provider, ProviderError, Reply, Request,
    Role, StopReason, ToolCall, ToolResult, ToolSpec, Usage,
};
#[doc(hidden)]
pub use editing::TextFile;
pub use error::Error;
#[doc(hidden)]
pub use event::FileChange;
pub use event::{Approval, Choice, Event, Question};
pub use permissions::Effect;
#[doc(hidden)]
pub use permissions::{Mode, PermissionFile};
#[doc(hidden)]
pub use session::SessionChoice;
pub use tokio_util::sync::CancellationToken;
pub use tools::{Tool, ToolContext, ToolError, ToolOutput};
#[doc(hidden)]
pub use undo::Restores;
