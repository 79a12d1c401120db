//! One item of a report. Its JSON is a released interface.

use codeauto_core::Spend;
use codeauto_core::internal::text::one_line;
use jiff::Timestamp;
use serde::Serialize;

use super::remark::ItemRemark;
use crate::git::{CommitId, Revision};
use crate::plan::{Evidence, Item, ItemId};
use crate::state::checks::When;
use crate::state::{
    Action, ItemRecord, ItemState, Landed, NeedsUser, Review, State, Survivor, TestEdit, Walked,
};

const MAX_AWAITED_SHOWN: usize = 5;
pub(super) const MAX_NAME_CHARS: usize = 40;

#[derive(Debug, Clone, Default, Serialize)]
pub struct ItemRow {
    /// It stays the same for the whole run. Work that has no box has 0.
    pub number: usize,
    pub(crate) id: ItemId,
    pub text: String,
    pub status: Standing,
    pub(crate) commit: Option<CommitId>,
    pub(crate) evidence: Option<Evidence>,
    /// Who made it, in a run with a ladder or an outside coder.
    rung: Option<String>,
    /// The command that fails without the change.
    proven_by: Option<String>,
    /// The test that does.
    proving_test: Option<String>,
    /// Why no command proves it.
    unproven: Option<String>,
    survivors: Vec<Survivor>,
    pub(super) walks: Vec<Walked>,
    /// Why the reviewer has passed it. A commit without this was not reviewed.
    review: Option<Review>,
    /// A held item is a parked one that has this.
    pub(crate) held: Option<Hold>,
    /// The commands that exited 0 on the commit.
    checks: Vec<String>,
    /// What a reviewer should know, and for an item that is left, why.
    pub(crate) remarks: Vec<ItemRemark>,
    /// What the model said that it did.
    note: Option<String>,
    question: Option<String>,
    /// Its earlier questions, each with the user's answer.
    answers: Vec<(String, String)>,
    /// How much its commit changes.
    pub(crate) stat: Option<String>,
    pub(crate) kept_at: Option<Revision>,
    /// The model's words, if it has found nothing to do.
    #[serde(skip)]
    pub(crate) why_already_done: Option<String>,
    /// It was added for a pull request.
    #[serde(skip)]
    pub(crate) is_for_request: bool,
    tokens: u64,
    cost_usd: Option<f64>,
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) ended_at: Option<Timestamp>,
    /// What the user can decide about it, if it needs them.
    #[serde(skip)]
    pub actions: Vec<Action>,
    #[serde(skip)]
    spend: Option<Spend>,
    /// It is being worked on.
    #[serde(skip)]
    pub is_current: bool,
    /// For a live view: its commit, evidence and cost, or what its worker is doing.
    #[serde(skip)]
    pub brief: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    #[default]
    Open,
    #[strum(to_string = "needs you")]
    Parked,
    Done,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Hold {
    /// The coder says that a test is wrong. Otherwise it has changed tests, and its checks pass.
    is_disputed: bool,
    pub(super) edits: Vec<TestEdit>,
}

impl Hold {
    pub(crate) fn of(why: &NeedsUser) -> Option<Self> {
        match why {
            NeedsUser::DisputedTest(_) | NeedsUser::DisputedAcceptance(_) => {
                Some(Self { is_disputed: true, edits: Vec::new() })
            }
            NeedsUser::ChangedTests { edits, .. } => {
                Some(Self { is_disputed: false, edits: edits.clone() })
            }
            _ => None,
        }
    }
}

impl ItemRow {
    pub(super) fn new(item: &Item, state: &State) -> Self {
        let record = state.items.get(&item.id).cloned().unwrap_or_default();
        let mut row = Self {
            number: record.number,
            id: item.id.clone(),
            text: item.text.clone(),
            answers: record.answers.clone(),
            is_for_request: record.is_for_request,
            ..Self::default()
        };
        // The user may have ticked or cleared the box since.
        match &record.state {
            ItemState::Landed(landed) if item.done => {
                row.show_cost(&record);
                row.show_landed(landed);
            }
            _ if item.done => {
                row.status = Standing::Done;
                row.remarks.push(ItemRemark::TickedOutside);
            }
            ItemState::NeedsUser { why, attempt, .. } => {
                row.show_cost(&record);
                row.show_need(why, attempt.as_ref());
            }
            open => row.show_open(item, open, state),
        }
        for (step, reason) in item.steps_for_person() {
            let step = (step.text != item.text).then(|| step.text.clone());
            row.remarks.push(ItemRemark::ForPerson { step, reason: reason.to_owned() });
        }
        if item.is_left_to_person() {
            row.actions = vec![Action::Accept];
            if !item.done {
                row.actions.push(Action::Drop);
            }
        }
        row
    }

    fn show_cost(&mut self, record: &ItemRecord) {
        let spend = record.used.spend;
        self.started_at = record.started_at;
        self.ended_at = record.ended_at;
        self.tokens = spend.usage.total();
        self.cost_usd = spend.cost;
        self.spend = Some(spend);
        self.brief = spend.to_string();
    }

    fn show_landed(&mut self, landed: &Landed) {
        let commit = &landed.commit;
        self.status = Standing::Done;
        self.commit = Some(commit.clone());
        self.evidence = Some(landed.evidence());
        self.checks = landed.passed.clone();
        self.note = Some(landed.note.clone());
        self.proven_by = landed.proven_by.clone();
        self.proving_test = landed.proving_test.clone();
        self.unproven = landed.unproven.clone();
        self.survivors = landed.survivors.clone();
        self.walks = landed.walks.clone();
        self.review = landed.review.clone();
        self.stat = Some(landed.stat.clone());
        self.rung = landed.rung.clone();
        self.brief = format!("{commit:.7} · {} · {}", landed.evidence(), self.brief);

        let remarks = &mut self.remarks;
        remarks.extend(landed.survivors.iter().cloned().map(ItemRemark::Survivor));
        remarks.extend(landed.unconfirmed.clone().map(ItemRemark::Unconfirmed));
        remarks.extend(landed.unused_tests.clone().map(ItemRemark::AcceptanceTestsKept));
        if !landed.rewritten_tests.is_empty() && landed.changed_tests.is_empty() {
            remarks.push(ItemRemark::RewroteTests(landed.rewritten_tests.clone()));
        }
        if landed.is_accepted {
            remarks.push(ItemRemark::Accepted);
        } else if landed.review.is_none() && !landed.is_merged_by_git {
            remarks.push(ItemRemark::NotReviewed);
        }
        if landed.only_checks {
            remarks.push(ItemRemark::OnlyChecks);
        }
        if landed.is_unseen {
            remarks.push(ItemRemark::Unseen);
        }
        if !landed.already_failing.is_empty() {
            remarks.push(ItemRemark::AlreadyFailing(landed.already_failing.clone()));
        }
        let mut brought = Vec::from_iter(landed.brought_verify.clone());
        brought.extend(
            landed
                .brought_checks
                .iter()
                .filter(|it| !matches!(it.when, When::Never(_)))
                .map(|it| it.command.clone()),
        );
        if !brought.is_empty() {
            remarks.push(ItemRemark::Brought(brought));
        }
        if landed.is_flaky {
            remarks.push(ItemRemark::Flaky);
        }
        if landed.leaves_verify_red {
            remarks.push(ItemRemark::LeavesVerifyRed);
        }
        if !landed.left_out.is_empty() {
            remarks.push(ItemRemark::LeftOut(landed.left_out.clone()));
        }
        remarks.extend(landed.inherited_remarks.iter().cloned().map(ItemRemark::Inherited));
        if let Some(first) = landed.changed_tests.first() {
            remarks.push(ItemRemark::ChangedTests { commit: commit.clone(), first: first.clone() });
        }
    }

    fn show_need(&mut self, why: &NeedsUser, attempt: Option<&Revision>) {
        self.status = Standing::Parked;
        self.question = why.question().cloned();
        self.why_already_done = why.why_already_done().map(str::to_owned);
        self.kept_at = attempt.cloned();
        self.held = Hold::of(why);
        self.actions = why.actions().to_vec();
        self.remarks.push(match why.question() {
            Some(question) => ItemRemark::Asks(question.clone()),
            None => ItemRemark::Cause(why.cause().to_owned()),
        });
        self.remarks.extend(attempt.cloned().map(ItemRemark::AttemptKept));
    }

    fn show_open(&mut self, item: &Item, own: &ItemState, state: &State) {
        if let ItemState::Working { worker, phase, .. } = own {
            self.is_current = true;
            self.brief =
                worker.map(|number| format!("worker {number}: {phase}")).unwrap_or_default();
        }
        if let Some(kept_at) = own.waiting_tests().and_then(|tests| tests.commit.as_ref()) {
            self.kept_at = Some(kept_at.clone());
            self.remarks.push(ItemRemark::TestsWait(kept_at.clone()));
        }
        for other in state.plan.awaited_by(item).take(MAX_AWAITED_SHOWN) {
            self.remarks.push(ItemRemark::WaitsFor(other.text.clone()));
        }
    }

    /// Its commit, or else its kept attempt.
    pub(crate) fn change(&self) -> Option<&str> {
        self.commit.as_deref().or(self.kept_at.as_deref())
    }

    pub(crate) fn needs_person(&self) -> bool {
        !self.actions.is_empty()
    }

    /// `selector` is what a command needs in order to be about this run.
    pub(super) fn commands(&self, selector: &str) -> Vec<String> {
        let name = if self.number == 0 { self.id.to_string() } else { self.number.to_string() };
        let mut commands = Vec::new();
        for action in &self.actions {
            let arguments = match action {
                Action::Answer => " TEXT [--allow-test-changes]",
                Action::Retry => " [--hint TEXT] [--allow-test-changes]",
                Action::Accept | Action::Drop => "",
            };
            commands.push(format!("→ codeauto autodev {action} {name}{selector}{arguments}"));
        }
        commands
    }

    /// Its evidence, or else its standing.
    pub(super) fn grade(&self) -> String {
        self.evidence.map_or(self.status.to_string(), |evidence| evidence.to_string())
    }

    /// All that there is to say of it.
    pub(super) fn comments(&self) -> Vec<ItemRemark> {
        let mut comments = Vec::from_iter(self.review.clone().map(ItemRemark::Reviewed));
        comments.extend(self.walks.iter().cloned().map(ItemRemark::Walked));
        comments.extend(self.unproven.clone().map(ItemRemark::Unproven));
        for (question, answer) in self.answers.iter().cloned() {
            comments.push(ItemRemark::Answered { question, answer });
        }
        comments.extend(self.remarks.iter().cloned());
        comments
            .extend(self.note.clone().filter(|note| !note.is_empty()).map(ItemRemark::ModelSays));
        comments
    }

    /// Such as "abc1234", "checked by `make test`" and "900 tokens, $0.0020".
    pub(super) fn facts(&self) -> Vec<String> {
        let mut facts = Vec::from_iter(self.commit.as_ref().map(|commit| format!("{commit:.7}")));
        if let Some(evidence) = self.evidence {
            let checks = self.proven_by.as_ref().map_or(&self.checks[..], std::slice::from_ref);
            facts.push(match checks {
                [] => evidence.to_string(),
                [check] if let Some(test) = &self.proving_test => {
                    format!("{evidence} by `{check}` ({test})")
                }
                _ => format!("{evidence} by `{}`", checks.join("` and `")),
            });
        }
        facts.extend(self.rung.iter().map(|rung| format!("by {}", one_line(rung, MAX_NAME_CHARS))));
        facts.extend(self.spend.map(|spend| spend.to_string()));
        facts
    }
}
