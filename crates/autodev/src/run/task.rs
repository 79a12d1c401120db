//! An item in hand.

use std::collections::BTreeMap;
use std::sync::Arc;

use codeauto_core::internal::text::one_line;

use super::context::RunContext;
use super::hidden_tests::HiddenTests;
use super::waiting_tests::WaitingTests;
use crate::error::Result;
use crate::gates::{Accepted, Rules};
use crate::git::{CommitId, Git, Merging, Revision, TreeId};
use crate::plan::scope::Scope;
use crate::plan::{CHECKS_ID, Evidence, Item};
use crate::reporter::Tone;
use crate::state::checks::{self, Brought, When};
use crate::state::{
    Baseline, Decision, Landed, NeedsUser, QueuedChange, Review, RunEvent, State, Used,
};
use crate::workspace::{INCLUDE_FILE, Workspace};

pub(super) struct Task<'a> {
    pub(super) cx: &'a RunContext,
    /// The run as it stood when the item was taken. Under a worker, it moves on.
    pub(super) state: Arc<State>,
    pub(super) item: Item,
    pub(super) scope: Scope,
    /// What its commit would follow. For a merge, it is as far as git has got.
    pub(super) base: TreeId,
    pub(super) merging: Option<Merging>,
    /// What holds on both sides of the merge, once that is known.
    pub(super) common_baseline: Option<Arc<Baseline>>,
    /// The files as its coder has left them.
    pub(super) attempt: TreeId,
    /// What was done for it elsewhere, which may be nothing.
    pub(super) earlier: QueuedChange,
    pub(super) waiting: WaitingTests,
    pub(super) hidden_tests: HiddenTests,
    /// The checks that the attempt adds.
    pub(super) brought: Brought,
    /// The files that commit hooks have changed.
    pub(super) changed_by_hooks: Vec<String>,
    /// Its coder will hear of a rejection, and get another turn.
    pub(super) has_turn_left: bool,
    /// `None` until a reviewer has passed the attempt.
    pub(super) review: Option<Review>,
    /// Why a reviewer has last rejected it, and the tree that this was about.
    pub(super) objection: Option<(String, TreeId)>,
    /// Its coder has changed nothing, and says that the item asks for no change.
    pub(super) only_checks: bool,
    /// The titles of the steps that its commit is to leave open, each with the reason.
    pub(super) for_person: BTreeMap<String, String>,
    /// Why its coder finds the acceptance tests wrong.
    pub(super) dispute: Option<String>,
    /// What its coder said of the attempt.
    pub(super) note: String,
    /// Who made the attempt, if the report is to say.
    pub(super) rung: Option<String>,
    /// The run's time when the item was taken.
    seconds_before: f64,
}

impl<'a> Task<'a> {
    /// A worker's item was recorded as taken when it was assigned.
    pub(super) fn begin(cx: &'a RunContext, checks: &mut Workspace, item: Item) -> Result<Self> {
        let globs = if item.scope.is_empty() { &cx.config.scope } else { &item.scope };
        let scope = Scope::new(globs, &cx.location.folder)?;
        if !cx.journal.is_workers() {
            cx.journal
                .record(RunEvent::ItemTaken { id: item.id.clone(), text: item.text.clone() })?;
        }
        let state = cx.state();
        let mut base = cx.base_of(&state, checks)?;
        let mut merging = None;
        if let Some(theirs) = state.merged_by(&item.id) {
            let parents = [&state.progress.head, theirs];
            let merging = merging.insert(Merging::of(&cx.repo().git, parents, &cx.plan_file.path)?);
            base = cx.plan_file.put_in(checks, &merging.start, &state.plan)?;
        }
        let earlier = state.state_of(&item.id).queued().cloned().unwrap_or_default();
        cx.meter.begin_item();
        Ok(Self {
            attempt: base.clone(),
            waiting: WaitingTests::none(&base),
            hidden_tests: HiddenTests::of(&earlier),
            brought: Brought::default(),
            changed_by_hooks: Vec::new(),
            has_turn_left: false,
            review: earlier.review.clone(),
            only_checks: earlier.only_checks,
            for_person: earlier.for_person.clone(),
            objection: earlier.objection.clone(),
            dispute: None,
            note: earlier.note.clone(),
            rung: earlier.rung.clone(),
            seconds_before: cx.meter.used().seconds,
            cx,
            state,
            item,
            scope,
            base,
            merging,
            common_baseline: None,
            earlier,
        })
    }

    pub(super) fn git(&self) -> &'a Git {
        &self.cx.repo().git
    }

    pub(super) fn verify(&self) -> Option<String> {
        self.state.verify().or(self.brought.verify.as_ref()).cloned()
    }

    /// How the checks fare on its base. A verify command that it brings does not pass there.
    pub(super) fn baseline(&self) -> Arc<Baseline> {
        match self.brought.verify {
            Some(_) => Arc::new(Baseline { is_red: true, ..Baseline::default() }),
            None => self.common_baseline.clone().unwrap_or_else(|| self.state.baseline()),
        }
    }

    /// The plan's rules for the item, with the run's.
    pub(super) fn rules(&self) -> Rules {
        let Self { cx, state, item, .. } = self;
        let mut own = Rules::of_item(item, &state.plan);
        let require = cx.config.required_of(item);
        let waiting = self.waiting.present().filter_map(|tests| state.plan.item(&tests.id));
        let mut other_checks = Vec::from_iter(waiting.filter_map(|item| item.verify.clone()));
        other_checks.extend(checks::commands(&self.brought.checks, &When::EachItem));
        let slow_checks = checks::commands(state.project_checks(), &When::AtEnd);
        if &*item.id == CHECKS_ID {
            other_checks.extend(slow_checks.clone());
        }
        own.guarded.extend(slow_checks);
        let mut guarded_files = vec![INCLUDE_FILE.to_owned()];
        guarded_files.extend(cx.hooks.iter().flat_map(|hooks| hooks.in_project.clone()));
        // A worker's proof would not hold on the combined tree. It only serves to send work back.
        let is_of_use = !cx.journal.is_workers() || cx.models.reviewer.is_some();
        let is_proof_wanted = !cx.config.skips_proof && is_of_use;
        let mut rules = Rules {
            checklist_path: state.plan_path(),
            folder: cx.location.folder.clone(),
            verify: self.verify(),
            other_checks,
            project_checks: checks::commands(state.project_checks(), &When::EachItem),
            needs_walks: cx.browser.is_some(),
            is_new_project: cx.config.is_new_project,
            only_checks: self.only_checks,
            scopes: vec![self.scope.clone()],
            exempt_paths: self.changed_by_hooks.clone(),
            may_change: state.may_change(item),
            // Waiting tests that have turned green need nothing more.
            may_be_empty: own.may_be_empty || state.state_of(&item.id).waiting_tests().is_some(),
            proves: require >= Evidence::Proven || is_proof_wanted,
            rejects_survivors: require >= Evidence::Proven && self.has_turn_left,
            old_tests: state.progress.old_tests.as_ref().map(CommitId::tree),
            acceptance: self.hidden_tests.files().iter().map(|(path, _)| path.clone()).collect(),
            unconfirmed: self.hidden_tests.loss(),
            mask: Some(cx.mask.clone()),
            guarded_files,
            require,
            ..own
        };
        if let Some(merging) = &self.merging {
            rules.adapt_to_merge(merging.clone());
            // The ticks that the branch has earned have to hold afterwards.
            let earned =
                state.plan.items.iter().filter(|it| state.state_of(&it.id).landed().is_some());
            rules.other_checks.extend(earned.filter_map(|it| it.verify.clone()));
        }
        if state.is_accepted(&item.id) {
            rules.waive_all_but_checks();
        }
        rules
    }

    /// Then no model has written anything that could be reviewed.
    pub(super) fn is_merged_by_git(&self, accepted: &Accepted) -> bool {
        accepted.is_empty && self.merging.as_ref().is_some_and(|it| it.conflicts.is_empty())
    }

    /// What was said of one attempt does not hold for the next.
    pub(super) fn forget_claims(&mut self) {
        self.review = None;
        self.only_checks = false;
        self.for_person.clear();
    }

    /// Whether it lands only because of what the user has decided.
    pub(super) fn rests_on_decision(&self, landed: &Landed) -> bool {
        let decision = self.state.decision_on(&self.item.id);
        let has_leave = decision.is_some_and(Decision::allows_test_changes);
        self.state.is_accepted(&self.item.id) || (has_leave && !landed.changed_tests.is_empty())
    }

    /// Since it was taken.
    pub(super) fn used(&self) -> Used {
        let meter = &self.cx.meter;
        Used { spend: meter.spent_on_item(), seconds: meter.used().seconds - self.seconds_before }
    }

    pub(super) fn queued_change(&self, commit: Option<Revision>) -> QueuedChange {
        QueuedChange {
            commit,
            note: self.note.clone(),
            rung: self.rung.clone(),
            review: self.review.clone(),
            objection: self.objection.clone(),
            only_checks: self.only_checks,
            for_person: self.for_person.clone(),
            acceptance: self.hidden_tests.files().to_vec(),
            unconfirmed: self.hidden_tests.loss(),
            unused_tests: self.hidden_tests.kept_at(),
            rejection: None,
        }
    }

    pub(super) fn note_rejection(&self, rejection: &str) -> Result<()> {
        self.cx.meter.check_disk()?;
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

    /// Keeps the attempt on a ref, for a fresh coder that hears `cause`.
    pub(super) fn start_over(&mut self, cause: String) -> Result<()> {
        let message = format!("An attempt at: {}", self.item.text);
        let trees = [self.waiting.tree_with_all(), &self.attempt];
        if let Some(kept_at) = self.cx.keep(&self.state, trees, &message)? {
            self.earlier.commit = Some(kept_at);
        }
        self.earlier.rejection = Some(cause);
        self.dispute = None;
        Ok(())
    }

    /// Gives the item up for this run, and keeps the attempt on a ref.
    pub(super) fn park(&self, why: NeedsUser) -> Result<()> {
        let Self { cx, item, .. } = self;
        let title = format!("Needs you: {}", item.text);
        let kept_at = cx.keep(&self.state, [&self.base, &self.attempt], &title)?;
        let attempt = kept_at.or(self.earlier.commit.clone());
        let diff = match attempt.as_ref().and_then(|kept_at| cx.repo().find(kept_at)) {
            Some((commit, _)) => self.git().patch(&commit, &cx.plan_file.path)?,
            None => String::new(),
        };
        let log = format!("{title}\n\n{}\n\n{diff}\n", why.cause());
        let rung = self.rung.clone();
        cx.journal.record(RunEvent::Parked {
            id: item.id.clone(),
            why,
            attempt,
            rung,
            used: self.used(),
            change: self.queued_change(None),
        })?;
        let state = cx.state();
        let number = state.items.get(&item.id).map_or(0, |record| record.number);
        let name = format!("autodev/parked-{}-{number}.log", cx.location.name());
        cx.store.publish(&state, &name, log.as_bytes())
    }
}
