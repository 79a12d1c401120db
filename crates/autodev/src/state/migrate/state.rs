//! `state.json` of version 1, and what it comes to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::disk;
use crate::error::Result;
use crate::git::{CommitId, KEPT_REFS, Origin, Revision, TreeId};
use crate::plan::{Checklist, ItemId, Reading, committed_plan};
use crate::state::config::{RunConfig, RunLocation};
use crate::state::decision::Decision;
use crate::state::file::written_later;
use crate::state::item::{Attempt, ItemState, NeedsUser};
use crate::state::outcome::{Landed, QueuedChange, TestEdit, Used};
use crate::state::progress::RunProgress;
use crate::state::run::State;

/// The keys that have kept their meaning are read by today's types.
pub(super) struct OldState {
    config: RunConfig,
    pub(super) location: RunLocation,
    progress: RunProgress,
    rest: OldKeys,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldKeys {
    checklist: String,
    reading: Reading,
    users_plan: Option<String>,
    is_prepared: bool,
    has_tried_copy: bool,
    baseline: Value,
    yardstick: Option<CommitId>,
    parked_in_a_row: u32,
    current_item: Option<String>,
    in_hand: BTreeSet<ItemId>,
    pending: Option<Pending>,
    numbered: Vec<ItemId>,
    outcomes: Vec<Outcome>,
    queue: Vec<Change>,
    waiting: Vec<Change>,
    earlier_tries: BTreeMap<ItemId, Parked>,
    earlier_costs: BTreeMap<ItemId, Used>,
    decisions: BTreeMap<ItemId, Decision>,
    answers: BTreeMap<ItemId, Vec<(String, String)>>,
    /// The title of the item that a pause cut short, and its attempt.
    unfinished: Option<(String, Revision)>,
}

#[derive(Deserialize)]
struct Outcome {
    id: ItemId,
    text: String,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    #[serde(default)]
    checked_beside: Vec<String>,
    #[serde(flatten)]
    result: ItemResult,
    #[serde(flatten)]
    used: Used,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum ItemResult {
    Done(Box<Landed>),
    Parked(Parked),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parked {
    cause: String,
    question: Option<String>,
    kept_at: Option<Revision>,
    rung: Option<String>,
    needed_no_change: bool,
    held: Option<Hold>,
    is_reverted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hold {
    is_disputed: bool,
    edits: Vec<TestEdit>,
}

#[derive(Deserialize)]
struct Change {
    id: ItemId,
    text: String,
    started_at: Option<Timestamp>,
    #[serde(default)]
    used: Used,
    #[serde(flatten)]
    change: QueuedChange,
}

/// A commit that was being made. If the branch has one with exactly this tree, the work has landed.
#[derive(Deserialize)]
struct Pending {
    tree: TreeId,
    checklist: String,
    outcome: Option<Outcome>,
    #[serde(default)]
    with: Vec<Outcome>,
    settles: Option<ItemId>,
}

impl OldState {
    pub(super) fn read(path: &Path) -> Result<Option<Self>> {
        let Some(json) = disk::read_json::<Value>(path)? else { return Ok(None) };
        if json["version"].as_u64() > Some(1) {
            return written_later(path);
        }
        let mut old = Self::parse(json).or_else(|error| disk::damaged(path, &error))?;
        // In release 0.1.0, a worker kept a finished change in a state of its own.
        for folder in disk::entries(&path.with_file_name("workers"))? {
            for change in
                Self::read(&folder.join("state.json"))?.into_iter().flat_map(|it| it.rest.queue)
            {
                if old.rest.in_hand.remove(&change.id) {
                    old.rest.queue.push(change);
                }
            }
        }
        Ok(Some(old))
    }

    fn parse(mut json: Value) -> serde_json::Result<Self> {
        let rest = OldKeys::deserialize(&json)?;
        if let Some(keys) = json.as_object_mut() {
            keys.remove("users_plan");
        }
        Ok(Self {
            config: RunConfig::deserialize(&json)?,
            location: RunLocation::deserialize(&json)?,
            progress: RunProgress::deserialize(&json)?,
            rest,
        })
    }

    pub(super) fn name(&self) -> &str {
        self.location.name()
    }

    pub(super) fn branch(&self) -> &str {
        &self.location.branch
    }

    pub(super) fn into_state(mut self, origin: &Origin) -> Result<State> {
        self.settle_pending(origin);
        let Self { config, location, progress, rest } = self;
        let mut state = State { config, location, progress, ..State::default() };
        state.config.leaves_checkout = state.location.worktree.is_some();
        state.progress.users_plan = users_plan(&state, &rest, origin)?;
        if !state.config.leaves_checkout {
            state.progress.users_plan_on_branch = Some(rest.checklist.clone());
        }
        let progress = &mut state.progress;
        progress.published = rest.is_prepared.then(|| progress.head.clone());
        progress.has_passed_canary = rest.has_tried_copy;
        progress.names_tests = rest.baseline["names_tests"].as_bool();
        progress.old_tests = rest.yardstick.clone();
        progress.failures = rest.parked_in_a_row;
        // The items in hand start again, so they are not to count twice. One from the queue did not count.
        let is_queued = |title: &&String| rest.queue.iter().any(|change| change.text == **title);
        let in_hand =
            rest.in_hand.len() + rest.current_item.iter().filter(|it| !is_queued(it)).count();
        progress.iteration = progress.iteration.saturating_sub(in_hand as u32);
        add_items(&mut state, rest)?;
        Ok(state)
    }

    fn settle_pending(&mut self, origin: &Origin) {
        let Some(pending) = self.rest.pending.take() else { return };
        let Some(tip) = origin.tip_of(self.branch()) else { return };
        let format = ["log", "-1", "--no-show-signature", "--format=%T %P", &tip, "--"];
        if origin.git.try_run(&format) != Some(format!("{} {}", pending.tree, self.progress.head)) {
            return;
        }
        self.progress.head = tip.clone();
        self.rest.checklist = pending.checklist;
        self.rest.current_item = None;
        self.rest.decisions.retain(|id, _| Some(id) != pending.settles.as_ref());
        for mut outcome in pending.with.into_iter().chain(pending.outcome) {
            if let ItemResult::Done(landed) = &mut outcome.result {
                landed.commit = tip.clone();
            }
            self.rest.decisions.remove(&outcome.id);
            self.rest.queue.retain(|change| change.id != outcome.id);
            self.rest.waiting.retain(|tests| tests.id != outcome.id);
            self.rest.outcomes.push(outcome);
        }
    }
}

/// Only a run of release 0.2.0 in a worktree stored the user's plan.
fn users_plan(state: &State, old: &OldKeys, origin: &Origin) -> Result<String> {
    if let Some(text) = &old.users_plan {
        return Ok(text.clone());
    }
    let committed = committed_plan(&origin.git, &state.location.start_commit, &state.plan_path());
    Ok(committed.unwrap_or(old.checklist.clone()))
}

fn add_items(state: &mut State, old: OldKeys) -> Result<()> {
    let plan = Checklist::parse(&old.checklist, &old.reading)?;
    for (index, id) in old.numbered.iter().enumerate() {
        let record = state.record_mut(id);
        record.number = index + 1;
        record.title = plan.item(id).map(|item| item.text.clone()).unwrap_or_default();
    }
    state.set_plan(Arc::new(plan));
    for outcome in old.outcomes {
        let item_state = match outcome.result {
            ItemResult::Done(landed) => landed_state(landed, &outcome.checked_beside),
            ItemResult::Parked(parked) => parked.into_state(),
        };
        let record = state.set_state(&outcome.id, item_state);
        record.title = outcome.text;
        record.used = outcome.used;
        record.started_at = outcome.started_at;
        record.ended_at = outcome.ended_at;
    }
    for change in old.queue {
        add_change(state, change, ItemState::Queued);
    }
    for tests in old.waiting {
        add_change(state, tests, ItemState::AwaitingCode);
    }
    for (id, Parked { cause, kept_at, .. }) in old.earlier_tries {
        state.record_mut(&id).history.push(Attempt { cause, kept_at });
    }
    for (id, used) in old.earlier_costs {
        state.record_mut(&id).used.add(used);
    }
    for (id, decision) in old.decisions {
        state.record_mut(&id).decision = Some(decision);
    }
    for (id, answers) in old.answers {
        state.record_mut(&id).answers = answers;
    }
    if let Some((title, kept_at)) = old.unfinished {
        let plan = state.plan.clone();
        if let Some(item) = plan.open_items().find(|item| item.text == title)
            && let ItemState::Open { resume_from } = &mut state.record_mut(&item.id).state
        {
            *resume_from = Some(kept_at);
        }
    }
    Ok(())
}

fn add_change(state: &mut State, mut old: Change, as_state: fn(QueuedChange) -> ItemState) {
    old.change.unused_tests = split_off_ref(&mut old.change.unconfirmed);
    let record = state.set_state(&old.id, as_state(old.change));
    record.title = old.text;
    record.started_at = old.started_at;
    record.used.add(old.used);
}

fn landed_state(mut landed: Box<Landed>, checked_beside: &[String]) -> ItemState {
    landed.unused_tests = split_off_ref(&mut landed.unconfirmed);
    if !checked_beside.is_empty() {
        let paths = checked_beside.join(", ");
        landed.inherited_remarks.push(format!("The checks also saw your uncommitted: {paths}"));
    }
    ItemState::Landed(landed)
}

/// Version 1 named the ref of unused acceptance tests at the end of a sentence.
fn split_off_ref(unconfirmed: &mut Option<String>) -> Option<Revision> {
    let (reason, name) = unconfirmed.as_ref()?.split_once(". The tests are kept: git show ")?;
    let kept_at = name.starts_with(KEPT_REFS).then(|| Revision::new(name))?;
    *unconfirmed = Some(reason.to_owned());
    Some(kept_at)
}

impl Parked {
    fn into_state(self) -> ItemState {
        let why = match (self.question, self.held) {
            (Some(question), _) => NeedsUser::Question(question),
            (_, Some(Hold { is_disputed: true, .. })) => NeedsUser::DisputedTest(self.cause),
            (_, Some(Hold { edits, .. })) => NeedsUser::ChangedTests { cause: self.cause, edits },
            _ if self.is_reverted => NeedsUser::Reverted,
            _ if self.needed_no_change => {
                // Version 1 had the model's words only at the end of this sentence.
                let words = self.cause.split_once("It says: ").map_or("", |(_, words)| words);
                NeedsUser::AlreadyDone { words: words.to_owned(), cause: self.cause }
            }
            _ => NeedsUser::Failed(self.cause),
        };
        ItemState::NeedsUser { why, attempt: self.kept_at, rung: self.rung }
    }
}
