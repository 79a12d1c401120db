//! How far a run has got. Once it has started, [`RunProgress::apply`] is the only way to change that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use codeauto_core::Spend;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::results::{KnownFailures, TestResults};
use super::{Decision, ItemResult, Landed, Outcome, Parked, QueuedChange, RunEvent, Used};
use crate::error::Result;
use crate::git::{CommitId, Revision, TreeId};
use crate::plan::{Checklist, Item, ItemId};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunProgress {
    /// There is a goal: the run is neither completed nor cleared.
    pub(crate) active: bool,
    pub(crate) status: Status,
    /// Why it is not running, and what to do about that.
    pub(crate) reason: Option<String>,
    pub(crate) phase: Option<Phase>,
    /// The title of the item in the run's own checkout.
    pub(crate) current_item: Option<String>,
    /// What each busy worker is doing, the latest to move last.
    pub(crate) workers: Vec<Activity>,
    pub(crate) iteration: u32,
    pub(crate) started_at: Timestamp,
    pub(crate) used: Used,
    /// Under the name that the user has for each.
    pub(crate) spend_by_model: BTreeMap<String, Spend>,

    /// Branch, checkout and checklist are in place.
    pub(crate) is_prepared: bool,
    /// The setup command has yet to pass.
    pub(crate) needs_setup: bool,
    /// Verify has been seen to test the sources of a copy.
    pub(crate) has_tried_copy: bool,
    /// The branch's last commit, as the controller left it.
    pub(crate) head: CommitId,
    /// How the checks fare at `head`. `None` until that is known.
    pub(crate) baseline: Option<Baseline>,
    /// What verify may go on failing. `None` unless the user has allowed that.
    pub(crate) known_failures: Option<KnownFailures>,
    /// The last commit before an item rewrote tests. Its tests have to pass on all later code.
    pub(crate) yardstick: Option<CommitId>,
    /// Files that checks write by themselves.
    #[serde(rename = "leavings")]
    pub(crate) check_artifacts: BTreeSet<String>,
    /// Files of the user's that have changed when no coder was acting.
    pub(crate) live_files: BTreeSet<String>,
    /// A commit that is being made.
    pub(crate) pending: Option<Pending>,

    /// The items that workers have.
    #[serde(rename = "in_hand")]
    pub(crate) assigned: BTreeSet<ItemId>,
    /// Work that was done elsewhere, and waits to land.
    pub(crate) queue: Vec<QueuedChange>,
    /// Tests that wait for their code, the oldest first. Each was written on top of those before it.
    pub(crate) waiting: Vec<QueuedChange>,
    /// Why each item that has been given a new chance was parked.
    pub(crate) earlier_tries: BTreeMap<ItemId, Parked>,
    /// What those tries have used.
    pub(crate) earlier_costs: BTreeMap<ItemId, Used>,
    /// Those that have yet to be carried out.
    pub(crate) decisions: BTreeMap<ItemId, Decision>,
    /// If it has any, the run works only on these items, which the user has just decided on.
    pub(crate) focus: BTreeSet<ItemId>,
    /// Each item that the run has seen. Its place is its number, which no edit of the plan changes.
    pub(crate) numbered: Vec<ItemId>,
    /// What became of each piece of work, in order.
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) parked_in_a_row: u32,
    /// Why the judge found `done_when` met.
    pub(crate) judgement: Option<String>,
    /// The user's answers to each item's questions.
    pub(crate) answers: BTreeMap<ItemId, Vec<(String, String)>>,
    /// For a run in a worktree: the plan in the user's own checkout, as it was last read.
    pub(crate) users_plan: Option<String>,
    /// The title of the item that a pause has cut short, and its attempt.
    pub(crate) unfinished: Option<(String, Revision)>,
    /// The true checklist. The file is only a copy while the model is at work.
    #[serde(flatten, with = "stored_checklist")]
    pub(crate) checklist: Arc<Checklist>,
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
    Acceptance,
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Activity {
    pub(crate) worker: usize,
    pub(crate) item: String,
    #[serde(rename = "step")]
    pub(crate) phase: Phase,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Baseline {
    pub(crate) is_red: bool,
    pub(crate) output: String,
    /// How many tests verify said had passed.
    pub(crate) tests_passed: Option<u64>,
    /// They are too many to store at every step. So a run that is resumed takes a baseline that had them again.
    #[serde(skip)]
    pub(crate) tests: Arc<TestResults>,
    #[serde(default)]
    pub(crate) has_results: bool,
    /// `None` if verify is red or ran no test, so that this is not known.
    #[serde(default)]
    pub(crate) names_tests: Option<bool>,
    /// The items whose own checks failed while verify was red.
    pub(crate) red_checks: BTreeSet<ItemId>,
}

/// If the branch has a new commit with exactly this tree, the work has landed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) tree: TreeId,
    /// The text of the checklist, with the new ticks.
    pub(crate) checklist: String,
    pub(crate) baseline: Option<Baseline>,
    /// `None` for the commit of the docs.
    pub(crate) outcome: Option<Outcome>,
    /// The waiting tests that land with it.
    #[serde(default)]
    pub(crate) with: Vec<Outcome>,
    /// The item whose decision it carries out, if it is no attempt.
    #[serde(default)]
    pub(crate) settles: Option<ItemId>,
}

impl RunProgress {
    /// `worker` is the number of the worker that the event comes from, if any.
    pub(super) fn apply(&mut self, event: &RunEvent, worker: Option<usize>) -> Result<()> {
        match event {
            RunEvent::Started => {
                (self.active, self.status, self.reason) = (true, Status::Running, None);
                self.numbered = self.numbering();
            }
            RunEvent::CheckedOut => (self.is_prepared, self.needs_setup) = (true, true),
            RunEvent::SetupPassed => self.needs_setup = false,
            RunEvent::CopyTried => self.has_tried_copy = true,
            RunEvent::Entered { phase } => self.enter(*phase, worker),
            RunEvent::PlanChanged { checklist } => {
                self.checklist = Arc::clone(checklist);
                self.numbered = self.numbering();
            }
            RunEvent::UsersPlanRead { text } => self.users_plan = Some(text.clone()),
            RunEvent::CutShort { kept_at } => {
                self.unfinished = self.current_item.clone().zip(Some(kept_at.clone()))
            }
            RunEvent::DecisionFailed { id } => drop(self.decisions.remove(id)),
            RunEvent::BaselineTaken { baseline } => self.baseline = Some(baseline.clone()),
            RunEvent::FailuresKnown { failures } => self.known_failures = Some(failures.clone()),
            RunEvent::ArtifactsFound { paths } => self.check_artifacts.extend(paths.clone()),
            RunEvent::LiveFilesFound { paths } => self.live_files.extend(paths.clone()),
            RunEvent::ArtifactsForgotten { paths } => {
                self.check_artifacts.retain(|path| !paths.contains(path))
            }
            RunEvent::Assigned { id } => {
                self.iteration += 1;
                self.assigned.insert(id.clone());
            }
            RunEvent::ItemTaken { text } => self.set_item(Some(text), worker),
            RunEvent::Attempted => self.iteration += 1,
            RunEvent::Checked { .. } | RunEvent::Reviewed { .. } | RunEvent::Rejected { .. } => {}
            RunEvent::Queued { change } => {
                self.assigned.remove(&change.id);
                match self.queue.iter_mut().find(|earlier| earlier.id == change.id) {
                    Some(earlier) => *earlier = change.clone(),
                    None => self.queue.push(change.clone()),
                }
                self.set_item(None, worker);
            }
            RunEvent::Waiting { tests } => {
                self.waiting.push(tests.clone());
                (self.current_item, self.parked_in_a_row) = (None, 0);
            }
            RunEvent::WaitingDropped { id } => self.waiting.retain(|tests| tests.id != *id),
            RunEvent::Committing { pending } => self.pending = Some(Pending::clone(pending)),
            RunEvent::CommitFailed => self.pending = None,
            RunEvent::Landed { commit } => self.land(commit)?,
            RunEvent::Parked { outcome } => {
                self.conclude(Outcome::clone(outcome));
                self.set_item(None, worker);
            }
            RunEvent::Interrupted => {
                // The item starts again, so it is not to count twice. One from the queue did not count.
                if let Some(item) = self.current_item.take()
                    && !self.queue.iter().any(|change| change.text == item)
                {
                    self.iteration = self.iteration.saturating_sub(1);
                }
                self.pending = None;
            }
            RunEvent::WorkersRemoved => {
                self.iteration = self.iteration.saturating_sub(self.assigned.len() as u32);
                self.assigned.clear();
                self.workers.clear();
            }
            RunEvent::Judged { reason } => self.judgement.clone_from(reason),
            RunEvent::Ended { status, reason } => {
                self.active = !matches!(status, Status::Completed | Status::Cleared);
                (self.status, self.reason) = (*status, reason.clone());
                (self.phase, self.current_item) = (None, None);
            }
        }
        Ok(())
    }

    fn enter(&mut self, phase: Phase, worker: Option<usize>) {
        if worker.is_none() {
            self.phase = Some(phase);
        } else if let Some(index) =
            self.workers.iter().position(|other| Some(other.worker) == worker)
        {
            let activity = self.workers.remove(index);
            self.workers.push(Activity { phase, ..activity });
        }
    }

    fn set_item(&mut self, item: Option<&String>, worker: Option<usize>) {
        let Some(worker) = worker else {
            self.current_item = item.cloned();
            return;
        };
        self.workers.retain(|activity| activity.worker != worker);
        if let Some(item) = item {
            self.workers.push(Activity { worker, item: item.clone(), phase: Phase::Setup });
        }
    }

    fn land(&mut self, commit: &CommitId) -> Result<()> {
        let Some(Pending { checklist, baseline, outcome, with, settles, .. }) = self.pending.take()
        else {
            return Ok(());
        };
        self.checklist = Arc::new(Checklist::parse(&checklist, &self.checklist.reading)?);
        if let Some(id) = &settles {
            self.settle(id, outcome.is_some());
        }
        match outcome.as_ref().and_then(Outcome::landed) {
            Some(landed) if landed.is_accepted || !landed.changed_tests.is_empty() => {
                self.yardstick = None
            }
            Some(landed) if !landed.rewritten_tests.is_empty() => {
                self.yardstick.get_or_insert_with(|| self.head.clone());
            }
            _ => {}
        }
        (self.head, self.baseline, self.current_item) = (commit.clone(), baseline, None);
        for mut outcome in with.into_iter().chain(outcome) {
            if let ItemResult::Done(landed) = &mut outcome.result {
                landed.commit = commit.clone();
            }
            self.conclude(outcome);
        }
        Ok(())
    }

    /// A revert takes back all that the item's commit had ticked, and its tests with it.
    fn settle(&mut self, id: &ItemId, is_revert: bool) {
        self.decisions.remove(id);
        let commit_of = |outcome: &Outcome| outcome.landed().map(|landed| landed.commit.clone());
        if is_revert && let Some(commit) = self.outcome(id).and_then(commit_of) {
            self.outcomes.retain(|outcome| commit_of(outcome).as_ref() != Some(&commit));
            self.yardstick = None;
        }
    }

    fn conclude(&mut self, outcome: Outcome) {
        if outcome.is_failure() {
            self.parked_in_a_row += 1;
        } else if outcome.landed().is_some() {
            self.parked_in_a_row = 0;
        }
        self.decisions.remove(&outcome.id);
        self.earlier_costs.remove(&outcome.id);
        self.unfinished.take_if(|(title, _)| *title == outcome.text);
        self.assigned.remove(&outcome.id);
        self.queue.retain(|change| change.id != outcome.id);
        self.waiting.retain(|tests| tests.id != outcome.id);
        self.earlier_tries.remove(&outcome.id);
        self.outcomes.push(outcome);
    }

    /// The item and the phase of a worker, or of the run's own checkout.
    pub(crate) fn activity_of(&self, worker: Option<usize>) -> (Option<&str>, Option<Phase>) {
        if worker.is_none() {
            return (self.current_item.as_deref(), self.phase);
        }
        let activity = self.workers.iter().find(|activity| Some(activity.worker) == worker);
        activity.map(|activity| (activity.item.as_str(), activity.phase)).unzip()
    }

    /// [`numbered`](Self::numbered), with the items that have come since.
    pub(crate) fn numbering(&self) -> Vec<ItemId> {
        let known: BTreeSet<_> = self.numbered.iter().collect();
        let ids = self.checklist.items.iter().map(|item| &item.id).filter(|id| !known.contains(id));
        self.numbered.iter().chain(ids).cloned().collect()
    }

    /// Also finds the work that has no box.
    pub(crate) fn item(&self, id: &ItemId) -> Option<Item> {
        let unlisted =
            || [Item::repair(), Item::definition_of_done()].into_iter().find(|item| item.id == *id);
        self.checklist.item(id).cloned().or_else(unlisted)
    }

    pub(crate) fn is_accepted(&self, id: &ItemId) -> bool {
        self.decisions.get(id) == Some(&Decision::Accept)
    }

    pub(crate) fn outcome(&self, id: &ItemId) -> Option<&Outcome> {
        self.outcomes.iter().rfind(|outcome| outcome.id == *id)
    }

    pub(crate) fn landed(&self) -> impl DoubleEndedIterator<Item = (&Outcome, &Landed)> {
        self.outcomes.iter().filter_map(|outcome| Some((outcome, outcome.landed()?)))
    }

    pub(crate) fn is_parked(&self, id: &ItemId) -> bool {
        self.outcome(id).and_then(Outcome::parked).is_some()
    }

    pub(crate) fn is_held(&self, id: &ItemId) -> bool {
        self.outcome(id).and_then(Outcome::parked).is_some_and(|parked| parked.held.is_some())
    }

    pub(crate) fn needed_no_change(&self, id: &ItemId) -> bool {
        self.outcome(id).and_then(Outcome::parked).is_some_and(|parked| parked.needed_no_change)
    }

    pub(crate) fn is_waiting(&self, id: &ItemId) -> bool {
        self.waiting.iter().any(|tests| tests.id == *id)
    }

    /// A worker has the item, or its change waits to land.
    pub(crate) fn is_begun(&self, id: &ItemId) -> bool {
        self.assigned.contains(id) || self.queue.iter().any(|change| change.id == *id)
    }

    /// Verify is known to fail on the head.
    pub(crate) fn is_red(&self) -> bool {
        self.baseline.as_ref().is_some_and(|baseline| baseline.is_red)
    }
}

/// A checklist is stored as its text and its reading, and is parsed again when it is loaded.
mod stored_checklist {
    use std::sync::Arc;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use crate::plan::{Checklist, Reading};

    #[derive(Default, Serialize, Deserialize)]
    #[serde(default)]
    struct Stored {
        reading: Reading,
        checklist: String,
    }

    pub(super) fn serialize<S: Serializer>(
        list: &Checklist,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        Stored { reading: list.reading.clone(), checklist: list.text.clone() }.serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Arc<Checklist>, D::Error> {
        let Stored { reading, checklist } = Stored::deserialize(deserializer)?;
        Checklist::parse(&checklist, &reading).map(Arc::new).map_err(de::Error::custom)
    }
}
