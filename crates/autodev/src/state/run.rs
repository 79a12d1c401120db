//! The state of one run. Once it has started, [`State::apply`] is the only way to change that.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use codeauto_core::internal::seal::Refusals;

use super::checks::ProjectCheck;
use super::config::{OnFailure, RunConfig, RunLocation};
use super::decision::Decision;
use super::event::{Effect, RunEvent};
use super::item::{ItemRecord, ItemState, NeedsUser};
use super::outcome::{Landed, QueuedChange, Used};
use super::progress::{Baseline, Phase, RunProgress, Status};
use crate::git::{CommitId, Revision};
use crate::plan::{Checklist, Item, ItemId, MayChange, Reading};

#[derive(Debug, Clone, Default)]
pub(crate) struct State {
    pub(crate) config: RunConfig,
    pub(crate) location: RunLocation,
    pub(crate) progress: RunProgress,
    /// The true plan. The file in a workspace is only a copy.
    pub(crate) plan: Arc<Checklist>,
    /// Each item that the run has seen. Copies of the state share the records that have not changed.
    pub(crate) items: BTreeMap<ItemId, Arc<ItemRecord>>,
}

impl State {
    /// `worker` is the number of the worker that the event comes from, if any.
    pub(crate) fn apply(&mut self, event: &RunEvent, worker: Option<usize>) {
        match event {
            RunEvent::Started => {
                self.progress.status = Status::Running;
                self.progress.reason = None;
            }
            RunEvent::Entered { phase } => self.enter(*phase, worker),
            RunEvent::Prepared { preparation } => self.progress.preparation = *preparation,
            RunEvent::BaselineTaken { baseline } => self.set_baseline(baseline),
            RunEvent::FailuresKnown { failures } => {
                self.progress.known_failures = Some(failures.clone());
            }
            RunEvent::Refused { refusals } => {
                let room = Refusals::LIMIT.saturating_sub(self.progress.refusals.len());
                self.progress.refusals.extend(refusals.iter().take(room).cloned());
            }
            RunEvent::CanaryPassed => self.progress.has_passed_canary = true,
            RunEvent::ChecksFound { checks } => self.progress.checks = Some(checks.clone()),
            RunEvent::PlanChanged { plan } => self.update_plan(plan),
            RunEvent::UsersPlanRead { text, is_on_branch: true } => {
                self.progress.users_plan_on_branch = Some(text.clone());
            }
            RunEvent::UsersPlanRead { text, .. } => self.progress.users_plan.clone_from(text),
            RunEvent::ItemTaken { id, text } => self.take(id, text, worker),
            RunEvent::Attempted { id } => {
                if let ItemState::Working { is_counted, .. } = &mut self.record_mut(id).state {
                    *is_counted = true;
                }
                self.progress.iteration += 1;
            }
            RunEvent::Checked { .. } | RunEvent::Reviewed { .. } | RunEvent::Rejected { .. } => {}
            RunEvent::Queued { id, change, used } => {
                if change.only_checks {
                    self.refund_iteration(id);
                }
                self.set_state(id, ItemState::Queued(change.clone())).used.add(*used);
            }
            RunEvent::Waiting { id, tests, used } => {
                self.set_state(id, ItemState::AwaitingCode(tests.clone())).used.add(*used);
                self.note_success();
            }
            RunEvent::WaitingDropped { id } => match &mut self.record_mut(id).state {
                ItemState::Working { before, .. } => **before = ItemState::default(),
                state => *state = ItemState::default(),
            },
            RunEvent::Parked { id, why, attempt, rung, used, change } => {
                self.record_mut(id).held_change = Some(change.clone());
                if let NeedsUser::Failed(_) = why {
                    self.progress.failures += 1;
                }
                let why = why.clone();
                let state =
                    ItemState::NeedsUser { why, attempt: attempt.clone(), rung: rung.clone() };
                self.conclude(id, state, *used);
            }
            RunEvent::LeftToPerson { id, reason, used } => {
                let steps = self.plan.item(id).into_iter().flat_map(|item| &item.steps);
                let open = steps.filter(|step| step.is_open());
                let left = Vec::from_iter(open.map(|step| (step.text.clone(), reason.clone())));
                self.read_plan_with(|reading| {
                    reading.for_person.entry(id.clone()).or_default().extend(left)
                });
                self.refund_iteration(id);
                self.conclude(id, ItemState::default(), *used);
            }
            RunEvent::Postponed { id, used } => {
                self.read_plan_with(|reading| reading.checks.extend([id.clone()]));
                self.refund_iteration(id);
                self.set_state(id, ItemState::default()).used.add(*used);
            }
            RunEvent::Landed { commit, effect, plan, baseline } => {
                self.take_effect(commit, effect);
                self.progress.head = commit.clone();
                self.update_plan(plan);
                if let Some(baseline) = baseline {
                    self.set_baseline(baseline);
                }
            }
            RunEvent::Published { commit } => self.progress.published = Some(commit.clone()),
            RunEvent::DecisionFailed { id } => self.record_mut(id).decision = None,
            RunEvent::Interrupted => self.interrupt(),
            RunEvent::CutShort { id, kept_at } => {
                if let ItemState::Open { resume_from } = &mut self.record_mut(id).state {
                    *resume_from = Some(kept_at.clone());
                }
            }
            RunEvent::Judged { reason } => self.progress.judgement.clone_from(reason),
            RunEvent::Ended { status, reason } => {
                self.progress.status = *status;
                self.progress.reason.clone_from(reason);
                self.progress.phase = None;
            }
        }
    }

    pub(crate) fn merged_by(&self, id: &ItemId) -> Option<&CommitId> {
        self.items.get(id)?.merges.as_ref()
    }

    /// Gives each new item the next number.
    pub(crate) fn set_plan(&mut self, plan: Arc<Checklist>) {
        let mut number = self.items.values().map(|record| record.number).max().unwrap_or(0);
        for item in &plan.items {
            if !self.items.contains_key(&item.id) {
                number += 1;
                let record = ItemRecord { number, title: item.text.clone(), ..Default::default() };
                self.items.insert(item.id.clone(), Arc::new(record));
            }
        }
        self.plan = plan;
    }

    /// A worker may have learned more of the plan since this version of it was made.
    fn update_plan(&mut self, plan: &Arc<Checklist>) {
        let earlier = self.plan.reading.clone();
        self.set_plan(plan.clone());
        self.read_plan_with(|reading| reading.remember(&earlier));
    }

    pub(crate) fn read_plan_with(&mut self, change: impl FnOnce(&mut Reading)) {
        let mut reading = self.plan.reading.clone();
        change(&mut reading);
        // The text was read before, and what a run learns of it makes it no harder to read.
        if reading != self.plan.reading
            && let Ok(plan) = Checklist::parse(&self.plan.text, &reading)
        {
            self.set_plan(Arc::new(plan));
        }
    }

    /// A box that asks for no work of the model's uses up no iteration.
    fn refund_iteration(&mut self, id: &ItemId) {
        if let ItemState::Working { is_counted: true, .. } = self.state_of(id) {
            self.progress.iteration = self.progress.iteration.saturating_sub(1);
        }
    }

    pub(crate) fn record_mut(&mut self, id: &ItemId) -> &mut ItemRecord {
        Arc::make_mut(self.items.entry(id.clone()).or_default())
    }

    /// This also puts the item last in the order.
    pub(crate) fn set_state(&mut self, id: &ItemId, state: ItemState) -> &mut ItemRecord {
        let last = self.items.values().map(|record| record.order).max().unwrap_or(0);
        let record = self.record_mut(id);
        record.state = state;
        record.order = last + 1;
        record
    }

    fn set_baseline(&mut self, baseline: &Arc<Baseline>) {
        self.progress.names_tests = baseline.names_tests;
        self.progress.baseline = Some(baseline.clone());
    }

    fn enter(&mut self, new_phase: Phase, worker: Option<usize>) {
        if worker.is_none() {
            self.progress.phase = Some(new_phase);
        }
        if let Some(id) = self.item_of(worker).cloned()
            && let ItemState::Working { phase, .. } = &mut self.record_mut(&id).state
        {
            *phase = new_phase;
        }
    }

    fn take(&mut self, id: &ItemId, title: &str, worker: Option<usize>) {
        let record = self.record_mut(id);
        let before = Box::new(record.state.at_rest().clone());
        record.state =
            ItemState::Working { worker, phase: Phase::Setup, is_counted: false, before };
        record.title = title.to_owned();
        record.started_at.get_or_insert_with(Timestamp::now);
    }

    fn conclude(&mut self, id: &ItemId, state: ItemState, used: Used) {
        let record = self.set_state(id, state);
        record.used.add(used);
        record.ended_at = Some(Timestamp::now());
        record.decision = None;
    }

    /// With `--on-failure stop` a failure counts even if a worker's item lands after it.
    fn note_success(&mut self) {
        if self.config.on_failure == OnFailure::Skip {
            self.progress.failures = 0;
        }
    }

    fn take_effect(&mut self, commit: &CommitId, effect: &Effect) {
        match effect {
            Effect::Ticks { id, landed, used, with } => {
                let is_merge = self.merged_by(id).is_some();
                if is_merge || landed.is_accepted || !landed.changed_tests.is_empty() {
                    self.progress.old_tests = None;
                } else if !landed.rewritten_tests.is_empty() && self.progress.old_tests.is_none() {
                    self.progress.old_tests = Some(self.progress.head.clone());
                }
                if landed.brought_verify.is_some() {
                    self.progress.adopted_verify.clone_from(&landed.brought_verify);
                }
                if !landed.brought_checks.is_empty() {
                    self.progress
                        .checks
                        .get_or_insert_default()
                        .extend(landed.brought_checks.clone());
                }
                let landed = Landed { commit: commit.clone(), ..Landed::clone(landed) };
                for other in with {
                    let tests = self.state_of(other).waiting_tests().cloned().unwrap_or_default();
                    let QueuedChange { note, rung, review, .. } = tests;
                    let theirs = Landed { note, rung, review, ..landed.clone() };
                    self.conclude(other, ItemState::Landed(Box::new(theirs)), Used::default());
                }
                if landed.only_checks {
                    self.refund_iteration(id);
                }
                self.conclude(id, ItemState::Landed(Box::new(landed)), *used);
                self.note_success();
            }
            Effect::Reverts(id) => self.revert(id),
            Effect::Settles(id) => self.record_mut(id).decision = None,
            Effect::Documents => {}
            Effect::UsersChanges => self.progress.users_commit = Some(commit.clone()),
        }
    }

    /// A revert takes back all that the item's commit had ticked.
    fn revert(&mut self, id: &ItemId) {
        let Some(commit) = self.state_of(id).landed().map(|landed| landed.commit.clone()) else {
            return;
        };
        for other in self.ticked_by(&commit) {
            self.set_state(&other, ItemState::default());
        }
        let attempt = Some(Revision::new(&*commit));
        let state = ItemState::NeedsUser { why: NeedsUser::Reverted, attempt, rung: None };
        self.set_state(id, state).decision = None;
        self.progress.old_tests = None;
    }

    /// Each item in hand starts again, so it is not to count twice.
    fn interrupt(&mut self) {
        for record in self.items.values_mut() {
            if let ItemState::Working { is_counted, before, .. } = &record.state {
                let before = ItemState::clone(before);
                if *is_counted {
                    self.progress.iteration = self.progress.iteration.saturating_sub(1);
                }
                Arc::make_mut(record).state = before;
            }
        }
    }

    pub(crate) fn state_of(&self, id: &ItemId) -> &ItemState {
        const OPEN: &ItemState = &ItemState::Open { resume_from: None };
        self.items.get(id).map_or(OPEN, |record| &record.state)
    }

    pub(crate) fn decision_on(&self, id: &ItemId) -> Option<&Decision> {
        self.items.get(id)?.decision.as_ref()
    }

    pub(crate) fn decisions(&self) -> impl Iterator<Item = (&ItemId, &Decision)> {
        self.items.iter().filter_map(|(id, record)| Some((id, record.decision.as_ref()?)))
    }

    pub(crate) fn is_accepted(&self, id: &ItemId) -> bool {
        self.decision_on(id) == Some(&Decision::Accept)
    }

    /// The item that a worker has, or with `None` the run itself.
    pub(crate) fn item_of(&self, wanted: Option<usize>) -> Option<&ItemId> {
        for (id, record) in &self.items {
            if matches!(record.state, ItemState::Working { worker, .. } if worker == wanted) {
                return Some(id);
            }
        }
        None
    }

    /// What `select` finds in each item's state, in the order in which the items came to it.
    fn in_order<'a, T>(
        &'a self,
        select: impl Fn(&'a ItemState) -> Option<T>,
    ) -> Vec<(&'a ItemId, T)> {
        let mut found = Vec::new();
        for (id, record) in &self.items {
            if let Some(value) = select(&record.state) {
                found.push((record.order, id, value));
            }
        }
        found.sort_by_key(|(order, ..)| *order);
        found.into_iter().map(|(_, id, value)| (id, value)).collect()
    }

    pub(crate) fn landed(&self) -> Vec<(&ItemId, &Landed)> {
        self.in_order(ItemState::landed)
    }

    pub(crate) fn queue(&self) -> Vec<(&ItemId, &QueuedChange)> {
        self.in_order(ItemState::queued)
    }

    /// Each was written on top of those before it.
    pub(crate) fn waiting_tests(&self) -> Vec<(&ItemId, &QueuedChange)> {
        self.in_order(ItemState::waiting_tests)
    }

    pub(crate) fn ticked_by(&self, commit: &CommitId) -> Vec<ItemId> {
        let mut landed = self.landed();
        landed.retain(|(_, landed)| landed.commit == *commit);
        landed.into_iter().map(|(id, _)| id.clone()).collect()
    }

    pub(crate) fn title_of(&self, id: &ItemId) -> &str {
        self.items.get(id).map_or("", |record| &record.title)
    }

    /// Also finds the work that has no box.
    pub(crate) fn item(&self, id: &ItemId) -> Option<Item> {
        let mut unlisted = Item::all_unlisted().into_iter();
        self.plan.item(id).cloned().or_else(|| unlisted.find(|item| item.id == *id))
    }

    pub(crate) fn verify(&self) -> Option<&String> {
        self.config.verify_command.as_ref().or(self.progress.adopted_verify.as_ref())
    }

    pub(crate) fn project_checks(&self) -> &[ProjectCheck] {
        self.progress.checks.as_deref().unwrap_or_default()
    }

    pub(crate) fn baseline(&self) -> Arc<Baseline> {
        self.progress.baseline.clone().unwrap_or_default()
    }

    /// Verify is known to fail on the head.
    pub(crate) fn is_red(&self) -> bool {
        self.progress.baseline.as_ref().is_some_and(|baseline| baseline.is_red)
    }

    /// What the plan, the run's flags and the user's decision let an item change.
    pub(crate) fn may_change(&self, item: &Item) -> MayChange {
        let has_leave = self.decision_on(&item.id).is_some_and(Decision::allows_test_changes);
        if has_leave || self.config.tests_may_change {
            MayChange::Tests(Vec::new())
        } else {
            item.may_change.clone()
        }
    }

    /// From the repository's root.
    pub(crate) fn plan_path(&self) -> String {
        format!("{}{}", self.location.folder, self.config.prd_path)
    }
}
