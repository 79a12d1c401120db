//! autodev: works through a checklist so that every tick is true.
//!
//! The model only writes code. [`schedule`] picks the item, the [`bench`] notices and undoes what
//! an attempt must not do, the [`guard`] protects the tests, and [`run`] verifies, commits and ticks.
//!
//! This crate is internal to codeauto. Its command line and its files are what is stable.

mod audit;
mod bench;
mod canary;
mod check;
mod control;
mod copy;
mod detect;
mod error;
mod git;
mod goal;
mod guard;
mod lockfiles;
mod message;
mod meter;
mod options;
mod plan;
mod progress;
mod proof;
mod report;
mod run;
mod schedule;
mod scope;
mod start;
mod state;
mod store;
mod trailers;

pub use audit::{Audit, AuditOptions, audit};
pub use control::{clear, page, pause, plan, status};
pub use error::Error;
pub use goal::GoalCommand;
pub use options::{Mode, OnFailure, Options, parse_duration, parse_workers};
pub use plan::Grouping;
pub use progress::{Ask, ItemView, Position, Progress, Reporter};
pub use proof::Evidence;
pub use report::{Report, Standing};
pub use start::{Readiness, check, run};
