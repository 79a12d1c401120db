//! All that a run knows, as it is stored in `state.json`. This is a released format.
//!
//! [`RunConfig`] and [`RunLocation`] are settled before the work starts. [`RunProgress`] changes only
//! by [`RunEvent`]s, which the [`Journal`] records, and front ends show a [`RunView`] of it all.

pub(crate) mod allowance;
mod config;
mod decision;
mod event;
mod journal;
mod ladder;
pub(crate) mod meter;
mod outcome;
mod progress;
pub(crate) mod reporter;
pub(crate) mod results;
pub(crate) mod schedule;
pub(crate) mod store;
pub(crate) mod trailers;
mod view;

use serde::{Deserialize, Serialize};

pub use self::config::OnFailure;
pub(crate) use self::config::{Budget, RunConfig, RunLocation, WORKER_MARK, run_name};
pub use self::decision::Decision;
pub(crate) use self::event::RunEvent;
pub(crate) use self::journal::{Journal, LogReader, logs_by_item};
pub use self::ladder::Ladder;
pub(crate) use self::outcome::{
    Hold, ItemResult, Landed, Outcome, Parked, QueuedChange, Survivor, TestEdit, Used,
};
pub(crate) use self::progress::{Baseline, Pending, Phase, RunProgress, Status};
pub use self::view::{ItemRow, RunView, Standing};
use crate::plan::{Item, MayChange};

pub(crate) const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    #[serde(default)]
    pub(crate) version: u32,
    #[serde(flatten)]
    pub(crate) config: RunConfig,
    #[serde(flatten)]
    pub(crate) location: RunLocation,
    #[serde(flatten)]
    pub(crate) progress: RunProgress,
}

impl State {
    /// What the plan, the run's flags and the user's decision let an item change.
    pub(crate) fn may_change(&self, item: &Item) -> MayChange {
        match self.progress.decisions.get(&item.id) {
            Some(decision) if decision.allows_test_changes() => MayChange::Tests(Vec::new()),
            _ if self.config.tests_may_change => MayChange::Tests(Vec::new()),
            _ => item.may_change.clone(),
        }
    }

    /// From the repository's root.
    pub(crate) fn checklist_path(&self) -> String {
        format!("{}{}", self.location.folder, self.config.prd_path)
    }

    /// The files that need not be committed, from the repository's root.
    pub(crate) fn users_documents(&self) -> Vec<String> {
        let mut documents = vec![self.checklist_path()];
        if let Some(spec) = &self.config.spec_path {
            documents.push(format!("{}{spec}", self.location.folder));
        }
        documents
    }
}

#[cfg(test)]
mod tests {
    use codeauto_testkit::assert_keeps;

    use super::*;

    #[test]
    fn every_key_of_a_released_state_is_read_and_written() {
        let stored = include_str!("../../cli/tests/fixtures/autodev-v1-crashed/state.json");
        let state: State = serde_json::from_str(stored).unwrap();
        assert_keeps(&stored.parse().unwrap(), &serde_json::json!(state));
    }
}
