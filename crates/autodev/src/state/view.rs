//! How a run stands. Status, the report, the live views and `--notify` all show this one value, and its
//! JSON is a released interface.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use codeauto_core::Spend;
use codeauto_core::internal::text::{clip, count, one_line};
use jiff::Timestamp;
use serde::Serialize;

use super::{
    Hold, ItemResult, Landed, Parked, Phase, RunConfig, RunProgress, State, Status, Survivor,
};
use crate::error::{Result, refuse};
use crate::git::{CommitId, Revision};
use crate::plan::{Evidence, Item, ItemId, Remark};

const MAX_AWAITED_SHOWN: usize = 5;
const MAX_NAME_CHARS: usize = 40;
const MAX_CAUSE_CHARS: usize = 600;
/// Of a long cause, the lines that are shown from its start and from its end.
const CAUSE_LINES: (usize, usize) = (8, 14);

#[derive(Debug, Clone, Default, Serialize)]
pub struct RunView {
    pub(crate) status: Status,
    pub(crate) reason: Option<String>,
    /// False where there is no verify command.
    pub(crate) verified: bool,
    pub(crate) verify_command: Option<String>,
    /// Whether verify names its tests. `None` until it has run.
    pub(crate) names_tests: Option<bool>,
    /// The tests that failed before the run, and may go on failing.
    pub(crate) known_failures: Vec<String>,
    pub(crate) goal: String,
    /// Why the judge found `done_when` met.
    pub(crate) judgement: Option<String>,
    pub(crate) branch: String,
    pub(crate) start_branch: Option<String>,
    pub(crate) worktree: Option<PathBuf>,
    pub(crate) phase: Option<Phase>,
    pub(crate) current_item: Option<String>,
    /// The items that workers have, or that wait to land.
    pub(crate) in_progress: Vec<String>,
    /// The items that the run is about. Empty for all.
    pub(crate) only: Vec<ItemId>,
    pub(crate) iteration: u32,
    pub(crate) max_iterations: u32,
    pub done: usize,
    pub total: usize,
    tokens: u64,
    cost_usd: Option<f64>,
    pub(crate) seconds: f64,
    /// With a ladder or an outside coder: each rung, and then any other model that has been used.
    pub(crate) rungs: Vec<RungRow>,
    pub items: Vec<ItemRow>,
    /// The open boxes that no run ticks.
    pub(crate) for_person: Vec<Remark>,
    /// The open boxes that are not work.
    pub(crate) passed_over: Vec<Remark>,
    #[serde(skip)]
    pub spend: Spend,
    /// For a live view: the phase in the run's own checkout, or else that of the worker that moved last.
    #[serde(skip)]
    pub live_phase: String,
    /// The item that `live_phase` is about.
    #[serde(skip)]
    pub live_item: String,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct RungRow {
    name: String,
    /// How many items it has landed.
    landed: usize,
    tokens: u64,
    cost_usd: Option<f64>,
    #[serde(skip)]
    spend: Spend,
}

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
    /// A held item is a parked one that has this.
    pub(crate) held: Option<Hold>,
    /// The commands that exited 0 on the commit.
    checks: Vec<String>,
    /// What a reviewer should know, and for an item that is left, why.
    pub(crate) remarks: Vec<String>,
    /// What the model said that it did.
    note: Option<String>,
    question: Option<String>,
    /// Its earlier questions, each with the user's answer.
    answers: Vec<(String, String)>,
    /// How much its commit changes.
    pub(crate) stat: Option<String>,
    /// What the user can decide about it, if it needs them.
    #[serde(skip)]
    verbs: Vec<&'static str>,
    pub(crate) kept_at: Option<Revision>,
    tokens: u64,
    cost_usd: Option<f64>,
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) ended_at: Option<Timestamp>,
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
    Parked,
    Done,
}

impl RunView {
    pub(crate) fn new(State { config, location, progress, .. }: &State) -> Self {
        let checklist = &progress.checklist;
        // The work that has no box shows once something has become of it.
        let [repair, definition] = [Item::repair(), Item::definition_of_done()].map(|item| {
            let outcome = progress.outcome(&item.id)?;
            Some(Item { done: outcome.landed().is_some(), ..item })
        });
        let items = repair.iter().chain(&checklist.items).chain(&definition);
        let numbering = progress.numbering();
        let number = |item: &Item| {
            numbering.iter().position(|id| *id == item.id).map_or(0, |index| index + 1)
        };
        let begun = checklist.open_items().filter(|item| progress.is_begun(&item.id));
        let shown_worker = progress.workers.last().filter(|_| progress.current_item.is_none());
        let (live_item, live_phase) = progress.activity_of(shown_worker.map(|last| last.worker));
        Self {
            status: progress.status,
            reason: progress.reason.clone(),
            verified: config.verify_command.is_some(),
            verify_command: config.verify_command.clone(),
            names_tests: progress.baseline.as_ref().and_then(|baseline| baseline.names_tests),
            known_failures: progress
                .known_failures
                .iter()
                .flat_map(|known| known.names.clone())
                .collect(),
            goal: config.goal.clone(),
            judgement: progress.judgement.clone(),
            branch: location.branch.clone(),
            start_branch: location.start_branch.clone(),
            worktree: location.worktree.clone(),
            phase: progress.phase,
            current_item: progress.current_item.clone(),
            in_progress: begun.map(|item| item.text.clone()).collect(),
            only: config.only.clone(),
            iteration: progress.iteration,
            max_iterations: config.max_iterations,
            done: checklist.items.iter().filter(|item| item.done).count(),
            total: checklist.items.len(),
            tokens: progress.used.spend.usage.total(),
            cost_usd: progress.used.spend.cost,
            seconds: progress.used.seconds,
            rungs: RungRow::all(config, progress),
            items: items
                .map(|item| ItemRow { number: number(item), ..ItemRow::new(item, progress) })
                .collect(),
            for_person: checklist.for_person(),
            passed_over: checklist.passed_over.clone(),
            spend: progress.used.spend,
            live_phase: live_phase.map(|phase| phase.to_string()).unwrap_or_default(),
            live_item: live_item.unwrap_or_default().to_owned(),
        }
    }

    /// The item with this number or id, or else the only one with this in its title.
    pub(crate) fn find(&self, name: &str) -> Result<&ItemRow> {
        let (name, rows) = (name.trim(), || self.items.iter());
        let by_number = rows().find(|row| row.number.to_string() == name);
        let is_title = |row: &&ItemRow| row.text.to_lowercase() == name.to_lowercase();
        if let Some(row) =
            by_number.or(rows().find(|row| &*row.id == name)).or(rows().find(is_title))
        {
            return Ok(row);
        }
        // A number is never taken for a part of a title: its item may have been dropped.
        let is_part = |row: &&ItemRow| {
            name.contains(|c: char| !c.is_ascii_digit())
                && row.text.to_lowercase().contains(&name.to_lowercase())
        };
        match Vec::from_iter(rows().filter(is_part))[..] {
            [row] => Ok(row),
            [] => refuse(format!(
                "no item is called \"{name}\". codeauto autodev report lists their numbers."
            )),
            ref several => {
                let numbers = Vec::from_iter(several.iter().map(|row| row.number.to_string()));
                refuse(format!(
                    "\"{name}\" is in the titles of the items {}. Give one's number.",
                    numbers.join(", ")
                ))
            }
        }
    }
}

impl RungRow {
    fn all(config: &RunConfig, progress: &RunProgress) -> Vec<Self> {
        let mut rows: Vec<Self> = Vec::new();
        let rungs = config.ladder.rungs().iter().map(|rung| &rung.name);
        for name in rungs.chain(progress.spend_by_model.keys()) {
            if !config.names_rungs() || rows.iter().any(|row| row.name.eq_ignore_ascii_case(name)) {
                continue;
            }
            let is_it = |other: &String| other.eq_ignore_ascii_case(name);
            let spend = progress.spend_by_model.iter().find(|(other, _)| is_it(other));
            let spend = spend.map(|(_, spend)| *spend).unwrap_or_default();
            let landed = progress.landed().filter(|(_, landed)| landed.rung.iter().any(is_it));
            rows.push(Self {
                name: name.clone(),
                landed: landed.count(),
                tokens: spend.usage.total(),
                cost_usd: spend.cost,
                spend,
            });
        }
        rows
    }
}

impl Display for RungRow {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = one_line(&self.name, MAX_NAME_CHARS);
        write!(f, "{name}: {} landed, {}", count(self.landed, "item"), self.spend)
    }
}

impl ItemRow {
    fn new(item: &Item, progress: &RunProgress) -> Self {
        let mut row = Self { id: item.id.clone(), text: item.text.clone(), ..Self::default() };
        // The user may have ticked or cleared the box since.
        let outcome =
            progress.outcome(&item.id).filter(|outcome| outcome.landed().is_some() == item.done);
        if let Some(outcome) = outcome {
            let spend = outcome.used.spend;
            (row.started_at, row.ended_at) = (outcome.started_at, outcome.ended_at);
            (row.tokens, row.cost_usd, row.spend) = (spend.usage.total(), spend.cost, Some(spend));
            row.brief = spend.to_string();
        }
        match outcome.map(|outcome| &outcome.result) {
            Some(ItemResult::Done(landed)) => row.show_landed(landed),
            Some(ItemResult::Parked(parked)) => row.show_parked(parked),
            None if item.done => {
                row.status = Standing::Done;
                row.remarks.push("Ticked outside this run.".to_owned());
            }
            None => row.show_open(item, progress),
        }
        for (step, reason) in item.steps_for_person() {
            let what =
                if step.text == item.text { String::new() } else { format!("{}: ", step.text) };
            row.remarks.push(format!("For a person: {what}{reason}."));
        }
        if item.is_left_to_person() && !item.expects_failure() {
            row.verbs = if item.done { vec!["accept"] } else { vec!["accept", "drop"] };
        }
        row.answers = progress.answers.get(&item.id).cloned().unwrap_or_default();
        row
    }

    fn show_landed(&mut self, landed: &Landed) {
        let commit = &landed.commit;
        (self.status, self.commit, self.evidence) =
            (Standing::Done, Some(commit.clone()), Some(landed.evidence()));
        (self.checks, self.note) = (landed.passed.clone(), Some(landed.note.clone()));
        (self.proven_by, self.unproven) = (landed.proven_by.clone(), landed.unproven.clone());
        (self.proving_test, self.survivors) =
            (landed.proving_test.clone(), landed.survivors.clone());
        self.remarks.extend(landed.survivors.iter().map(Survivor::to_string));
        self.remarks
            .extend(landed.unconfirmed.iter().map(|reason| format!("Not confirmed: {reason}.")));
        if !landed.rewritten_tests.is_empty() && landed.changed_tests.is_empty() {
            let paths = one_line(&landed.rewritten_tests.join(", "), MAX_CAUSE_CHARS);
            self.remarks.push(format!("It rewrote tests in {paths}. The old ones pass too."));
        }
        (self.stat, self.rung) = (Some(landed.stat.clone()), landed.rung.clone());
        self.remarks.extend(landed.is_accepted.then(|| "A person has accepted it.".to_owned()));
        self.brief = format!("{commit:.7} · {} · {}", landed.evidence(), self.brief);
        if landed.is_flaky {
            self.remarks.push("Flaky: a check failed, and passed when run again.".to_owned());
        }
        if landed.leaves_verify_red {
            self.remarks.push("Verify was red before this item, and after it.".to_owned());
        }
        for (paths, remark) in [
            (&landed.left_out, "Left out of the commit, and set aside"),
            (&landed.checked_beside, "The checks also saw your uncommitted"),
        ] {
            if !paths.is_empty() {
                self.remarks
                    .push(format!("{remark}: {}", one_line(&paths.join(", "), MAX_CAUSE_CHARS)));
            }
        }
        if let Some(change) = landed.changed_tests.first() {
            self.remarks.push(format!(
                "It changed tests, as allowed. Review git show {commit:.7}. {change}"
            ));
        }
    }

    fn show_parked(&mut self, parked: &Parked) {
        (self.status, self.question, self.kept_at) =
            (Standing::Parked, parked.question.clone(), parked.kept_at.clone());
        self.remarks.push(match &parked.question {
            Some(question) => format!("It asks: {question}"),
            None => abridged(&parked.cause),
        });
        if let Some(kept_at) = &parked.kept_at {
            self.remarks.push(format!("The attempt is kept: git show {kept_at}"));
        }
        self.held.clone_from(&parked.held);
        // An attempt whose checks have failed could not land.
        let may_land = parked.needed_no_change
            || parked.is_reverted
            || parked.held.as_ref().is_some_and(|held| !held.is_disputed);
        self.verbs.extend(may_land.then_some("accept"));
        self.verbs.extend([if parked.question.is_some() { "answer" } else { "retry" }, "drop"]);
    }

    /// Its commit, or else its kept attempt.
    pub(crate) fn change(&self) -> Option<&str> {
        self.commit.as_deref().or(self.kept_at.as_deref())
    }

    pub fn verbs(&self) -> Vec<&'static str> {
        self.verbs.clone()
    }

    pub(crate) fn needs_person(&self) -> bool {
        !self.verbs.is_empty()
    }

    pub(crate) fn commands(&self) -> Vec<String> {
        let command = |verb: &&str| {
            let arguments = match *verb {
                "answer" => " TEXT [--allow-test-changes]",
                "retry" => " [--hint TEXT] [--allow-test-changes]",
                _ => "",
            };
            let name = if self.number == 0 { self.id.to_string() } else { self.number.to_string() };
            format!("→ codeauto autodev {verb} {name}{arguments}")
        };
        self.verbs.iter().map(command).collect()
    }

    /// Its evidence, or else its standing.
    pub(crate) fn grade(&self) -> String {
        self.evidence.map_or(self.standing(), |evidence| evidence.to_string())
    }

    /// As people read it.
    pub(crate) fn standing(&self) -> String {
        if self.held.is_some() { "held".to_owned() } else { self.status.to_string() }
    }

    fn show_open(&mut self, item: &Item, progress: &RunProgress) {
        self.is_current = progress.current_item.as_ref() == Some(&item.text);
        if let Some(activity) = progress.workers.iter().find(|activity| activity.item == item.text)
        {
            self.is_current = true;
            self.brief = format!("worker {}: {}", activity.worker, activity.phase);
        }
        let waiting = progress.waiting.iter().find(|tests| tests.id == item.id);
        if let Some(kept_at) = waiting.and_then(|tests| tests.commit.as_ref()) {
            self.kept_at = Some(kept_at.clone());
            self.remarks.push(format!("Its tests wait for their code: git show {kept_at}"));
        }
        for other in progress.checklist.awaited_by(item).take(MAX_AWAITED_SHOWN) {
            self.remarks.push(format!("It waits for: {}", other.text));
        }
    }

    /// All that there is to say of it, a sentence or two each.
    pub(crate) fn comments(&self) -> Vec<String> {
        let unproven = self.unproven.iter().map(|reason| format!("Not proven: {reason}."));
        let note = self.note.iter().filter(|note| !note.is_empty());
        let note = note.map(|note| format!("The model says: {note}"));
        let answers = self
            .answers
            .iter()
            .map(|(question, answer)| format!("It asked: {question}\nYou said: {answer}"));
        unproven.chain(answers).chain(self.remarks.iter().cloned()).chain(note).collect()
    }

    /// Such as "abc1234", "checked by `make test`" and "900 tokens, $0.0020".
    pub(crate) fn facts(&self) -> Vec<String> {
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

/// A check names what failed at its start, and says why at its end.
fn abridged(cause: &str) -> String {
    let (head, tail) = CAUSE_LINES;
    let mut lines = Vec::from_iter(
        cause
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| clip(line, MAX_CAUSE_CHARS)),
    );
    if lines.len() > head + tail {
        lines.splice(head..lines.len() - tail, ["…".to_owned()]);
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::plan::{Checklist, Reading};
    use crate::state::{QueuedChange, RunEvent};

    #[test]
    fn each_busy_worker_shows_on_its_item() {
        let mut state = State::default();
        let checklist = Checklist::parse("- [ ] a\n- [ ] b\n- [ ] c\n", &Reading::default());
        state.progress.checklist = Arc::new(checklist.unwrap());
        let mut briefs_after = |worker, event| -> Vec<String> {
            state.progress.apply(&event, Some(worker)).unwrap();
            RunView::new(&state).items.into_iter().map(|row| row.brief).collect()
        };
        briefs_after(1, RunEvent::ItemTaken { text: "a".into() });
        briefs_after(2, RunEvent::ItemTaken { text: "c".into() });
        briefs_after(2, RunEvent::Entered { phase: Phase::Implement });
        assert_eq!(
            briefs_after(1, RunEvent::Entered { phase: Phase::Verify }),
            ["worker 1: verify", "", "worker 2: implement"]
        );
        let change = QueuedChange::default();
        assert_eq!(briefs_after(1, RunEvent::Queued { change }), ["", "", "worker 2: implement"]);
    }
}
