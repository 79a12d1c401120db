//! An item in hand.

use codeauto_core::internal::text::one_line;
use jiff::Timestamp;

use super::RunContext;
use super::acceptance::Acceptance;
use super::waiting::WaitingTests;
use crate::checkout::{Checkout, Transaction};
use crate::error::Result;
use crate::gates::Rules;
use crate::git::{CommitId, Revision};
use crate::plan::scope::Scope;
use crate::plan::{Evidence, Item};
use crate::state::reporter::Tone;
use crate::state::{Decision, ItemResult, Landed, Outcome, Parked, QueuedChange, RunEvent, Used};

pub(super) struct Task<'a> {
    pub(super) cx: &'a RunContext,
    pub(super) checkout: &'a Checkout,
    pub(super) item: Item,
    pub(super) scope: Scope,
    pub(super) transaction: Transaction<'a>,
    /// What was done for it elsewhere, which may be nothing.
    pub(super) earlier: QueuedChange,
    pub(super) waiting: WaitingTests,
    pub(super) acceptance: Acceptance,
    /// Its coder will hear of a rejection, and get another turn.
    pub(super) has_turn_left: bool,
    /// A reviewer has passed the change that is in the checkout.
    pub(super) is_reviewed: bool,
    /// Who made that change, if the report is to say.
    pub(super) rung: Option<String>,
    started_at: Timestamp,
    /// The run's time when the item was taken.
    seconds_before: f64,
}

impl<'a> Task<'a> {
    pub(super) fn begin(cx: &'a RunContext, checkout: &'a Checkout, item: Item) -> Result<Self> {
        let globs = if item.scope.is_empty() { &cx.config.scope } else { &item.scope };
        let scope = Scope::new(globs, &cx.location.folder)?;
        let state = checkout.state();
        let earlier = state.progress.queue.iter().find(|change| change.id == item.id);
        let earlier = earlier.cloned().unwrap_or_default();
        let transaction = checkout.begin()?;
        cx.journal.record(RunEvent::ItemTaken { text: item.text.clone() })?;
        cx.meter.begin_item();
        Ok(Self {
            waiting: WaitingTests::none(transaction.base_tree()),
            acceptance: match &earlier.unconfirmed {
                Some(reason) => Acceptance::Lost(reason.clone()),
                None => Acceptance::Passed(earlier.acceptance.clone()),
            },
            has_turn_left: false,
            rung: earlier.rung.clone(),
            is_reviewed: earlier.is_reviewed || state.progress.is_accepted(&item.id),
            started_at: earlier.started_at.unwrap_or_else(Timestamp::now),
            seconds_before: cx.meter.used().seconds,
            cx,
            checkout,
            item,
            scope,
            transaction,
            earlier,
        })
    }

    /// The plan's rules for the item, with the run's.
    pub(super) fn rules(&self) -> Rules {
        let (config, state) = (&self.cx.config, self.checkout.state());
        let checklist = &state.progress.checklist;
        let (own, require) =
            (Rules::of_item(&self.item, checklist), config.required_of(&self.item));
        let waiting = self.waiting.present().filter_map(|tests| checklist.item(&tests.id));
        let mut rules = Rules {
            checklist_path: state.checklist_path(),
            folder: self.cx.location.folder.clone(),
            verify: config.verify_command.clone(),
            other_checks: waiting.flat_map(Item::commands).map(str::to_owned).collect(),
            scopes: vec![self.scope.clone()],
            may_change: state.may_change(&self.item),
            // Waiting tests that have turned green need nothing more.
            may_be_empty: own.may_be_empty || state.progress.is_waiting(&self.item.id),
            // A worker's proof would not hold on the combined tree. It is made only to send work back.
            proves: require >= Evidence::Proven
                || !(config.skips_proof || self.checkout.is_worker()),
            rejects_survivors: require >= Evidence::Proven && self.has_turn_left,
            yardstick: state.progress.yardstick.as_ref().map(CommitId::tree),
            acceptance: self.acceptance.files().iter().map(|(path, _)| path.clone()).collect(),
            unconfirmed: self.acceptance.loss(),
            require,
            ..own
        };
        if state.progress.is_accepted(&self.item.id) {
            rules.waive_all_but_checks();
        }
        rules
    }

    /// Whether it lands only because of what the user has decided.
    pub(super) fn rests_on_decision(&self, landed: &Landed) -> bool {
        let progress = &self.checkout.state().progress;
        let has_leave =
            progress.decisions.get(&self.item.id).is_some_and(Decision::allows_test_changes);
        progress.is_accepted(&self.item.id) || (has_leave && !landed.changed_tests.is_empty())
    }

    /// With what was spent on it elsewhere, and on its waiting tests.
    pub(super) fn used(&self) -> Used {
        let meter = &self.cx.meter;
        let (spend, seconds) = (meter.spent_on_item(), meter.used().seconds - self.seconds_before);
        let mut used = Used { spend, seconds }.plus(self.earlier.used);
        for tests in &self.checkout.state().progress.waiting {
            if tests.id == self.item.id {
                used = used.plus(tests.used);
            }
        }
        used
    }

    pub(super) fn outcome(&self, result: ItemResult) -> Outcome {
        let earlier_tries =
            self.checkout.state().progress.earlier_costs.get(&self.item.id).copied();
        Outcome {
            id: self.item.id.clone(),
            text: self.item.text.clone(),
            started_at: Some(self.started_at),
            ended_at: Some(Timestamp::now()),
            result,
            used: earlier_tries.map_or(self.used(), |earlier| self.used().plus(earlier)),
        }
    }

    /// `note` is what the coder said of the change.
    pub(super) fn queued_change(&self, commit: Option<Revision>, note: &str) -> QueuedChange {
        QueuedChange {
            id: self.item.id.clone(),
            text: self.item.text.clone(),
            commit,
            note: note.to_owned(),
            rung: self.rung.clone(),
            is_reviewed: self.is_reviewed,
            acceptance: self.acceptance.files().to_vec(),
            unconfirmed: self.acceptance.loss(),
            rejection: None,
            started_at: Some(self.started_at),
            used: self.used(),
        }
    }

    pub(super) fn note_rejection(&self, rejection: &str) -> Result<()> {
        let config = &self.cx.config;
        let gist = one_line(rejection.lines().next().unwrap_or_default(), 200);
        let is_one_of_many = config.parallel > 1 || !config.sources.is_empty();
        let item = if is_one_of_many {
            format!(" \"{}\"", one_line(&self.item.text, 40))
        } else {
            String::new()
        };
        let mut note = format!("  rejected{item}: {gist}");
        // The next lines name the tests, where the runner does.
        for line in rejection.lines().skip(1).take(2).filter(|line| !line.trim().is_empty()) {
            note.push_str(&format!("\n    {}", one_line(line, 200)));
        }
        self.cx.reporter.tell(Tone::Bad, note);
        self.cx.journal.record(RunEvent::Rejected { text: gist })
    }

    /// Keeps the attempt on a ref, and makes the checkout what it was, for a coder that hears `cause`.
    pub(super) fn start_over(&mut self, cause: String) -> Result<()> {
        self.transaction.restore_protected()?;
        let snapshot = &mut self.transaction.snapshot;
        let is_untouched = snapshot.stage()? == *self.waiting.tree();
        let kept_at = snapshot.archive_and_reset(&format!("An attempt at: {}", self.item.text))?;
        self.checkout.write_checklist()?;
        self.waiting = WaitingTests::none(self.transaction.base_tree());
        self.earlier.rejection = Some(cause);
        if !is_untouched {
            self.earlier.commit = kept_at;
        }
        Ok(())
    }

    /// Gives the item up for this run, and keeps the attempt on a ref.
    pub(super) fn park(mut self, mut parked: Parked) -> Result<()> {
        self.transaction.restore_protected()?;
        let (cx, snapshot) = (self.cx, &mut self.transaction.snapshot);
        let message = format!("Parked: {}", self.item.text);
        let kept_at = if cx.config.leaves_failure_in_tree() && parked.is_failure() {
            snapshot.archive(&snapshot.stage()?, &message)?
        } else {
            snapshot.archive_and_reset(&message)?
        };
        snapshot.unstage()?;
        self.checkout.write_checklist()?;
        (parked.kept_at, parked.rung) =
            (kept_at.or(self.earlier.commit.clone()), self.rung.clone());

        let diff = match &parked.kept_at {
            Some(kept_at) => self.checkout.git.patch(kept_at, &cx.state().checklist_path())?,
            None => String::new(),
        };
        let log = format!("{message}\n\n{}\n\n{diff}\n", parked.cause);
        let outcome = Box::new(self.outcome(ItemResult::Parked(parked)));
        cx.journal.record(RunEvent::Parked { outcome })?;
        self.transaction.close()?;
        let state = cx.state();
        let number = state.progress.outcomes.iter().rposition(|outcome| outcome.id == self.item.id);
        let name = format!("autodev/parked-{}-{}.log", cx.location.name(), number.unwrap_or(0) + 1);
        cx.store.publish(&state, &name, log.as_bytes())
    }
}
