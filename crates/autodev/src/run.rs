//! The controller: starts a run, and does what the [`schedule`](crate::state::schedule) says until
//! nothing more may be done.
//!
//! `lifecycle` has the whole of one command, and `work` the loop over the items.

mod acceptance;
mod adoption;
mod announce;
mod application;
mod attempt;
mod baseline;
mod checks;
mod claims;
mod climb;
mod commit;
mod consent;
mod context;
mod dry_run;
mod finish;
mod hand_over;
mod hidden_tests;
mod judge;
mod land;
mod lifecycle;
mod merge;
mod message;
mod missing_files;
mod offer;
mod plan_file;
mod pool;
mod preparation;
mod prompts;
mod queue;
mod readiness;
mod recover;
mod replan;
mod review;
mod secrets;
mod settle;
mod start;
mod task;
mod uncommitted;
mod waiting;
mod waiting_tests;
mod work;
mod workspaces;

pub use self::dry_run::{Readiness, check};
pub use self::lifecycle::run;
pub(crate) use self::recover::rescue_attempts;
pub(crate) use self::workspaces::is_instruction;
