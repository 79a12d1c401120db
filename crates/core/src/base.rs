//! Types and helpers that every other module may use.

pub(crate) mod address;
pub mod config_file;
mod error;
mod event;
pub(crate) mod front_matter;
pub mod host;
mod host_rule;
pub(crate) mod java;
pub(crate) mod json_lines;
pub mod mask;
pub(crate) mod readable;
pub mod text;
mod turn;
pub mod user_file;

pub use self::error::Error;
pub(crate) use self::event::Events;
pub use self::event::{Approval, Choice, Event, FileChange, Question};
pub(crate) use self::host::Host;
pub use self::host_rule::HostRule;
pub(crate) use self::host_rule::is_loopback;
pub use self::turn::{Ending, Spend, Turn};
