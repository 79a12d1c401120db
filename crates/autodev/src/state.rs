//! All that a run knows, and where it is stored.
//!
//! A [`State`] changes only by [`RunEvent`]s, which the [`Journal`] records. Each item has one
//! [`ItemState`]. Only [`migrate`] knows the formats of earlier releases.

pub(crate) mod checks;
mod config;
mod decision;
mod event;
mod file;
mod item;
mod journal;
mod ladder;
pub(crate) mod log;
pub(crate) mod migrate;
mod outcome;
mod progress;
pub(crate) mod results;
mod run;
mod runs;
pub(crate) mod schedule;
mod store;
#[cfg(test)]
mod tests;
pub(crate) mod trailers;

pub(crate) use self::config::{Budget, RunConfig, RunLocation};
pub use self::config::{IssueLink, OnFailure};
pub use self::decision::Decision;
pub(crate) use self::event::{Effect, RunEvent};
pub use self::item::Action;
pub(crate) use self::item::{ItemRecord, ItemState, NeedsUser};
pub(crate) use self::journal::Journal;
pub use self::ladder::Ladder;
pub(crate) use self::outcome::{
    Landed, QueuedChange, Requirement, Review, Survivor, TestEdit, Used, Walked,
};
pub(crate) use self::progress::{
    Baseline, Phase, Preparation, ProviderWait, RunProgress, Status, Writes,
};
pub(crate) use self::run::State;
pub(crate) use self::runs::{Claim, Run, Runs};
pub(crate) use self::store::{Store, is_ours};
