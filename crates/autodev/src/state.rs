//! All that a run knows, as it is stored in `state.json`. This is a released format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use codeauto_core::Spend;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;

use crate::OnFailure;
use crate::check::Checked;
use crate::error::Result;
use crate::plan::{Checklist, Reading};
use crate::proof::Evidence;

pub(crate) const VERSION: u32 = 1;
/// Stands between a run's branch and the number of a worker.
pub(crate) const WORKER_MARK: &str = ".worker-";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub(crate) version: u32,
    /// There is a goal: the run is neither completed nor cleared.
    pub(crate) active: bool,
    pub(crate) status: Status,
    /// Why it is not running, and what to do about that.
    pub(crate) reason: Option<String>,
    pub(crate) phase: Option<Phase>,
    pub(crate) current_item: Option<String>,
    pub(crate) iteration: u32,
    pub(crate) max_iterations: u32,
    pub(crate) started_at: Timestamp,

    /// The goal.
    pub(crate) prompt: String,
    pub(crate) done_when: Option<String>,
    /// From the workspace, as are `spec_path` and `docs`.
    pub(crate) prd_path: String,
    pub(crate) reading: Reading,
    /// Git ignores the checklist, so it stays out of the commits.
    pub(crate) is_checklist_ignored: bool,
    /// The prose that the checklist was drafted from.
    pub(crate) spec_path: Option<String>,
    pub(crate) verify_command: Option<String>,
    pub(crate) verify_timeout_seconds: f64,
    pub(crate) setup_command: Option<String>,
    pub(crate) scope: Vec<String>,
    pub(crate) tests_may_change: bool,
    /// The weakest evidence that an item may land with.
    pub(crate) require: Evidence,
    pub(crate) skips_proof: bool,
    /// The model that reviews each diff. Empty for the run's own.
    pub(crate) review: Option<String>,
    /// How many workers there are. Below 2, there are none.
    pub(crate) parallel: usize,
    /// The ids of the items that the run is about. Empty for all.
    pub(crate) only: Vec<String>,
    /// The branches that it integrates.
    pub(crate) sources: Vec<String>,
    /// No model writes code.
    pub(crate) no_redo: bool,
    pub(crate) notify: Option<String>,
    pub(crate) on_failure: OnFailure,
    pub(crate) docs: Option<String>,
    pub(crate) budget: Budget,
    /// The model and permission flags, which hold on resume too.
    pub(crate) flags: Vec<(String, Value)>,

    pub(crate) branch: String,
    pub(crate) start_branch: Option<String>,
    pub(crate) start_commit: String,
    /// From the repository's root to the workspace: empty, or ending in `/`.
    pub(crate) folder: String,
    /// The root of the run's own checkout, if it has one.
    pub(crate) worktree: Option<PathBuf>,
    /// Branch, checkout and checklist are in place.
    pub(crate) is_prepared: bool,
    /// The setup command has yet to pass.
    pub(crate) needs_setup: bool,
    /// Verify has been seen to test the sources of a copy.
    pub(crate) has_tried_copy: bool,
    /// The branch's last commit, as the controller left it.
    pub(crate) head: String,
    /// How the checks fare at `head`. `None` until that is known.
    pub(crate) baseline: Option<Baseline>,
    /// Files that verify writes by itself.
    pub(crate) leavings: BTreeSet<String>,
    /// A commit that is being made.
    pub(crate) pending: Option<Pending>,
    /// The ids of the items that workers have.
    pub(crate) in_hand: BTreeSet<String>,
    /// Work that was done elsewhere, and waits to land.
    pub(crate) queue: Vec<Offer>,
    /// Tests that wait for their code, the oldest first. Each was written on top of those before it.
    pub(crate) held: Vec<Offer>,
    /// Why each item that has been given a new chance was parked.
    pub(crate) earlier_tries: BTreeMap<String, Parked>,
    /// What became of each piece of work, in order.
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) parked_in_a_row: u32,
    /// Why the judge found `done_when` met.
    pub(crate) judgement: Option<String>,
    /// The user's answers to each item's questions.
    pub(crate) answers: BTreeMap<String, Vec<(String, String)>>,
    pub(crate) used: Used,
    /// The true text of the checklist. The file is only a copy while the model is at work.
    pub(crate) checklist: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Status {
    #[default]
    Running,
    Paused,
    /// By a limit, an error, or items that cannot be done without the user.
    Stopped,
    Completed,
    Cleared,
}

#[derive(Debug, Clone, Copy, PartialEq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Phase {
    Setup,
    Baseline,
    Implement,
    Fix,
    Merge,
    Verify,
    Prove,
    Review,
    Commit,
    Judge,
    Document,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Budget {
    pub(crate) tokens: Option<u64>,
    pub(crate) usd: Option<f64>,
    pub(crate) seconds: Option<f64>,
}

/// What a budget is measured against. Time counts only while the run is running.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Used {
    #[serde(flatten)]
    pub(crate) spend: Spend,
    pub(crate) seconds: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Baseline {
    pub(crate) is_red: bool,
    pub(crate) output: String,
    /// How many tests verify said had passed.
    pub(crate) tests_passed: Option<u64>,
    /// The items whose own checks failed while verify was red.
    pub(crate) red_checks: BTreeSet<String>,
}

/// If the branch has a new commit with exactly this tree, the work has landed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) tree: String,
    pub(crate) checklist: String,
    pub(crate) baseline: Option<Baseline>,
    /// `None` for the commit of the docs.
    pub(crate) outcome: Option<Outcome>,
    /// The held tests that land with it.
    #[serde(default)]
    pub(crate) with: Vec<Outcome>,
}

/// An item's change, made by a worker or on another machine.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Offer {
    pub(crate) id: String,
    pub(crate) text: String,
    /// A commit or a ref, whose difference from its parent is the change. `None` if there is none.
    pub(crate) commit: Option<String>,
    /// What the model said that it did.
    pub(crate) note: String,
    pub(crate) is_reviewed: bool,
    /// Why it could not land, so that the item is to be redone.
    pub(crate) setback: Option<String>,
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) used: Used,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) id: String,
    pub(crate) text: String,
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) ended_at: Option<Timestamp>,
    #[serde(flatten)]
    pub(crate) result: Fate,
    #[serde(flatten)]
    pub(crate) used: Used,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(crate) enum Fate {
    Done(Landed),
    Parked(Parked),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Landed {
    pub(crate) commit: String,
    pub(crate) files: Vec<String>,
    pub(crate) stat: String,
    /// The commands that exited 0 on what was committed.
    pub(crate) passed: Vec<String>,
    /// The one of them that fails without the change.
    pub(crate) proven_by: Option<String>,
    /// Why none of them proves it, if that was looked into.
    pub(crate) unproven: Option<String>,
    pub(crate) is_flaky: bool,
    /// Verify was red before, and still is.
    pub(crate) leaves_verify_red: bool,
    /// What the guard would have refused, had the tests not been allowed to change.
    pub(crate) changed_tests: Vec<String>,
    /// What the model said that it did.
    pub(crate) note: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Parked {
    pub(crate) cause: String,
    pub(crate) question: Option<String>,
    /// The ref that holds the attempt.
    pub(crate) kept_at: Option<String>,
    /// The model found nothing to change. That is no tick, but no failure either.
    pub(crate) needed_no_change: bool,
}

impl Parked {
    pub(crate) fn is_failure(&self) -> bool {
        self.question.is_none() && !self.needed_no_change
    }
}

impl State {
    pub(crate) fn parsed_checklist(&self) -> Result<Checklist> {
        Checklist::parse(&self.checklist, &self.reading)
    }

    pub(crate) fn set_checklist(&mut self, checklist: &Checklist) {
        (self.checklist, self.reading) = (checklist.text.clone(), checklist.reading.clone());
    }

    pub(crate) fn is_held(&self, id: &str) -> bool {
        self.held.iter().any(|tests| tests.id == id)
    }

    pub(crate) fn needed_no_change(&self, id: &str) -> bool {
        let result = self.outcome(id).map(|outcome| &outcome.result);
        matches!(result, Some(Fate::Parked(parked)) if parked.needed_no_change)
    }

    pub(crate) fn outcome(&self, id: &str) -> Option<&Outcome> {
        self.outcomes.iter().rfind(|outcome| outcome.id == id)
    }

    pub(crate) fn is_parked(&self, id: &str) -> bool {
        self.outcome(id).is_some_and(|outcome| matches!(outcome.result, Fate::Parked(_)))
    }

    /// Verify is known to fail on the head.
    pub(crate) fn is_red(&self) -> bool {
        self.baseline.as_ref().is_some_and(|baseline| baseline.is_red)
    }

    /// A worker has the item, or its change waits to land.
    pub(crate) fn is_begun(&self, id: &str) -> bool {
        self.in_hand.contains(id) || self.queue.iter().any(|offer| offer.id == id)
    }

    /// Whether the run is about this item.
    pub(crate) fn wants(&self, id: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|wanted| wanted == id)
    }

    pub(crate) fn landed(&self) -> impl DoubleEndedIterator<Item = (&Outcome, &Landed)> {
        self.outcomes.iter().filter_map(|outcome| {
            if let Fate::Done(landed) = &outcome.result { Some((outcome, landed)) } else { None }
        })
    }

    /// From the repository's root.
    pub(crate) fn checklist_path(&self) -> String {
        format!("{}{}", self.folder, self.prd_path)
    }

    /// The files that need not be committed, from the repository's root.
    pub(crate) fn users_documents(&self) -> Vec<String> {
        self.spec_path
            .iter()
            .map(|spec| format!("{}{spec}", self.folder))
            .chain([self.checklist_path()])
            .collect()
    }

    /// The part of the branch's name that tells runs apart.
    pub(crate) fn name(&self) -> &str {
        let name = self.branch.trim_start_matches("autodev").trim_start_matches(['/', '-']);
        name.split_once(WORKER_MARK).map_or(name, |(name, _)| name)
    }

    /// This is the state of one of a run's workers.
    pub(crate) fn is_worker(&self) -> bool {
        self.branch.contains(WORKER_MARK)
    }

    /// Whether an attempt that failed stays in the tree. It cannot where other work has to land.
    pub(crate) fn leaves_failure_in_tree(&self) -> bool {
        self.on_failure == OnFailure::Stop && self.parallel < 2 && self.sources.is_empty()
    }

    pub(crate) fn conclude(&mut self, outcome: Outcome) {
        self.parked_in_a_row = match &outcome.result {
            Fate::Done(_) => 0,
            Fate::Parked(parked) if parked.needed_no_change => self.parked_in_a_row,
            Fate::Parked(_) => self.parked_in_a_row + 1,
        };
        self.queue.retain(|offer| offer.id != outcome.id);
        self.held.retain(|tests| tests.id != outcome.id);
        self.earlier_tries.remove(&outcome.id);
        self.outcomes.push(outcome);
    }

    pub(crate) fn end(&mut self, status: Status, reason: Option<String>) {
        self.active = !matches!(status, Status::Completed | Status::Cleared);
        (self.status, self.reason, self.phase, self.current_item) = (status, reason, None, None);
    }

    /// Takes the pending work as landed in `commit`.
    pub(crate) fn land(&mut self, commit: &str) {
        let Some(Pending { checklist, baseline, outcome, with, .. }) = self.pending.take() else {
            return;
        };
        (self.head, self.checklist, self.baseline) = (commit.to_owned(), checklist, baseline);
        self.current_item = None;
        for mut outcome in with.into_iter().chain(outcome) {
            if let Fate::Done(landed) = &mut outcome.result {
                commit.clone_into(&mut landed.commit);
            }
            self.conclude(outcome);
        }
    }
}

impl Baseline {
    /// `None` if there is no verify command.
    pub(crate) fn of(verify: Option<&Checked>) -> Self {
        let Some(verify) = verify else {
            let output = "There is no verify command: the run is unverified.".to_owned();
            return Self { output, ..Self::default() };
        };
        let is_red = verify.failure.is_some();
        Self {
            is_red,
            output: verify.to_string(),
            tests_passed: verify.tests_passed.filter(|_| !is_red),
            red_checks: BTreeSet::new(),
        }
    }
}

impl Landed {
    pub(crate) fn evidence(&self) -> Evidence {
        match self.proven_by {
            Some(_) => Evidence::Proven,
            None if self.passed.is_empty() => Evidence::Unverified,
            None => Evidence::Checked,
        }
    }
}

impl Used {
    pub(crate) fn plus(mut self, more: Self) -> Self {
        self.spend.add(more.spend.usage, more.spend.cost);
        self.seconds += more.seconds;
        self
    }

    pub(crate) fn since(mut self, earlier: Self) -> Self {
        let (usage, before) = (&mut self.spend.usage, earlier.spend.usage);
        usage.input -= before.input;
        usage.cache_read -= before.cache_read;
        usage.cache_write -= before.cache_write;
        usage.output -= before.output;
        self.spend.cost = self.spend.cost.zip(earlier.spend.cost).map(|(now, before)| now - before);
        self.seconds -= earlier.seconds;
        self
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
