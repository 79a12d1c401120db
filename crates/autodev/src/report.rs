//! How a run stands, for people and as JSON. The JSON is a released interface.

pub(crate) mod docs;
mod html;

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use codeauto_core::Spend;
use codeauto_core::text::{count, one_line, table};
use jiff::Timestamp;
use serde::Serialize;

use crate::error::Result;
use crate::git::Git;
use crate::plan::{Checklist, Item, Remark, listing};
use crate::progress::ItemView;
use crate::proof::Evidence;
use crate::schedule::unlisted_items;
use crate::state::{Fate, Phase, State, Status};

const MOST_ITEMS_PREVIEWED: usize = 30;
const MAX_AWAITED_SHOWN: usize = 5;

#[derive(Debug, Serialize)]
pub struct Report {
    status: Status,
    reason: Option<String>,
    /// False where there is no verify command.
    verified: bool,
    verify_command: Option<String>,
    goal: String,
    /// Why the judge found `done_when` met.
    judgement: Option<String>,
    branch: String,
    start_branch: Option<String>,
    worktree: Option<PathBuf>,
    phase: Option<Phase>,
    current_item: Option<String>,
    /// The items that workers have, or that wait to land.
    in_progress: Vec<String>,
    /// The ids of the items that the run is about. Empty for all.
    only: Vec<String>,
    iteration: u32,
    max_iterations: u32,
    done: usize,
    total: usize,
    tokens: u64,
    cost_usd: Option<f64>,
    seconds: f64,
    items: Vec<Row>,
    /// The open boxes that no run ticks.
    for_person: Vec<Remark>,
    /// The open boxes that are not work.
    passed_over: Vec<Remark>,
    #[serde(skip)]
    spend: Spend,
    #[serde(skip)]
    set_aside: Option<PathBuf>,
    /// The checklist, if the user's checkout has it uncommitted while the run has a worktree.
    #[serde(skip)]
    in_the_way: Option<String>,
    /// The checklist, if only the run's worktree has its ticks.
    #[serde(skip)]
    ticked_copy: Option<PathBuf>,
}

#[derive(Debug, Default, Serialize)]
struct Row {
    id: String,
    text: String,
    status: Standing,
    commit: Option<String>,
    evidence: Option<Evidence>,
    /// The command that fails without the change.
    proven_by: Option<String>,
    /// Why no command proves it.
    unproven: Option<String>,
    /// The commands that exited 0 on the commit.
    checks: Vec<String>,
    /// What a reviewer should know, and for an item that is left, why.
    remarks: Vec<String>,
    /// What the model said that it did.
    note: Option<String>,
    question: Option<String>,
    kept_at: Option<String>,
    tokens: u64,
    cost_usd: Option<f64>,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    #[serde(skip)]
    spend: Option<Spend>,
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

impl Report {
    pub(crate) fn of(state: &State, git: &Git) -> Result<Self> {
        let checklist = state.parsed_checklist()?;
        let [repair, definition] = unlisted_items().map(|item| {
            state.outcome(&item.id).map(|_| Item { done: !state.is_parked(&item.id), ..item })
        });
        let total = checklist.items.len();
        Ok(Self {
            status: state.status,
            reason: state.reason.clone(),
            verified: state.verify_command.is_some(),
            verify_command: state.verify_command.clone(),
            goal: state.prompt.clone(),
            judgement: state.judgement.clone(),
            branch: state.branch.clone(),
            start_branch: state.start_branch.clone(),
            worktree: state.worktree.clone(),
            phase: state.phase,
            current_item: state.current_item.clone(),
            in_progress: checklist
                .open_items()
                .filter(|item| state.is_begun(&item.id))
                .map(|item| item.text.clone())
                .collect(),
            only: state.only.clone(),
            iteration: state.iteration,
            max_iterations: state.max_iterations,
            done: checklist.items.iter().filter(|item| item.done).count(),
            total,
            tokens: state.used.spend.usage.total(),
            cost_usd: state.used.spend.cost,
            seconds: state.used.seconds,
            items: repair
                .iter()
                .chain(&checklist.items)
                .chain(&definition)
                .map(|item| Row::of(item, state, &checklist))
                .collect(),
            for_person: checklist.for_person(),
            passed_over: checklist.passed_over.clone(),
            ticked_copy: state
                .worktree
                .as_ref()
                .filter(|_| state.is_checklist_ignored)
                .map(|worktree| worktree.join(state.checklist_path())),
            spend: state.used.spend,
            set_aside: git
                .path_of("codeauto/set-aside")
                .ok()
                .filter(|folder| folder.join("by-attempts").exists()),
            in_the_way: state.worktree.as_ref().map(|_| state.checklist_path()).filter(|path| {
                git.ask(&["status", "--porcelain", "--", path])
                    .is_some_and(|status| !status.is_empty())
            }),
        })
    }

    pub fn is_completed(&self) -> bool {
        self.status == Status::Completed
    }

    /// A few lines on where the run stands.
    pub fn summary(&self) -> String {
        let unverified = if self.verified { "" } else { " (unverified)" };
        let mut lines = vec![
            format!(
                "autodev {}{unverified}: {} of {} done on {}",
                self.status,
                self.done,
                count(self.total, "item"),
                self.branch
            ),
            format!("Goal: {}", self.goal),
            format!(
                "Used: {} of {} iterations, {}, {}",
                self.iteration,
                self.max_iterations,
                self.spend,
                time(self.seconds)
            ),
        ];
        lines.extend(self.phase.map(|phase| {
            format!("Now: {phase} {}", self.current_item.as_deref().unwrap_or_default())
        }));
        let mut joined = |label: &str, list: &[String]| {
            lines.extend((!list.is_empty()).then(|| format!("{label}: {}", list.join("; "))));
        };
        joined("Only", &self.only);
        joined("In progress", &self.in_progress);
        lines.extend(
            self.judgement.iter().map(|reason| format!("Judged done: {}", one_line(reason, 400))),
        );
        if !self.for_person.is_empty() || !self.passed_over.is_empty() {
            lines.push(format!(
                "Open boxes: {} for a person, {} passed over",
                self.for_person.len(),
                self.passed_over.len()
            ));
        }
        lines.extend(self.reason.iter().map(|reason| format!("Why: {reason}")));
        lines.join("\n")
    }
}

impl Row {
    fn of(item: &Item, state: &State, checklist: &Checklist) -> Self {
        let mut row = Self { id: item.id.clone(), text: item.text.clone(), ..Self::default() };
        let outcome = state
            .outcome(&item.id)
            .filter(|outcome| matches!(outcome.result, Fate::Done(_)) == item.done);
        if let Some(outcome) = outcome {
            let spend = outcome.used.spend;
            (row.started_at, row.ended_at) = (outcome.started_at, outcome.ended_at);
            (row.tokens, row.cost_usd, row.spend) = (spend.usage.total(), spend.cost, Some(spend));
        }
        match outcome.map(|outcome| &outcome.result) {
            Some(Fate::Done(landed)) => {
                (row.status, row.commit, row.evidence) =
                    (Standing::Done, Some(landed.commit.clone()), Some(landed.evidence()));
                (row.checks, row.note) = (landed.passed.clone(), Some(landed.note.clone()));
                (row.proven_by, row.unproven) = (landed.proven_by.clone(), landed.unproven.clone());
                row.remarks.extend(
                    landed
                        .is_flaky
                        .then(|| "Flaky: a check failed, and passed when run again.".to_owned()),
                );
                row.remarks.extend(
                    landed
                        .leaves_verify_red
                        .then(|| "Verify was red before this item, and after it.".to_owned()),
                );
                let first_change = landed.changed_tests.first();
                row.remarks.extend(first_change.map(|change| {
                    format!(
                        "It changed tests, as allowed. Review git show {}. {change}",
                        short(&landed.commit)
                    )
                }));
            }
            Some(Fate::Parked(parked)) => {
                (row.status, row.question, row.kept_at) =
                    (Standing::Parked, parked.question.clone(), parked.kept_at.clone());
                row.remarks.push(parked.question.as_ref().map_or_else(
                    || one_line(&parked.cause, 600),
                    |question| format!("It asks: {question}"),
                ));
                row.remarks.extend(
                    parked
                        .kept_at
                        .iter()
                        .map(|kept| format!("The attempt is kept: git show {kept}")),
                );
            }
            None if item.done => {
                (row.status, row.remarks) =
                    (Standing::Done, vec!["Ticked outside this run.".to_owned()])
            }
            None => {
                for tests in state.held.iter().filter(|tests| tests.id == item.id) {
                    row.kept_at.clone_from(&tests.commit);
                    row.remarks.push(format!(
                        "Its tests wait for their code: git show {}",
                        tests.commit.as_deref().unwrap_or_default()
                    ));
                }
                let awaited = checklist.awaited_by(item).take(MAX_AWAITED_SHOWN);
                row.remarks.extend(awaited.map(|other| format!("It waits for: {}", other.text)));
            }
        }
        for (step, reason) in item.steps_for_person() {
            let what =
                if step.text == item.text { String::new() } else { format!("{}: ", step.text) };
            row.remarks.push(format!("For a person: {what}{reason}."));
        }
        row
    }

    fn comments(&self) -> Vec<String> {
        let unproven = self.unproven.iter().map(|reason| format!("Not proven: {reason}."));
        let note = self.note.iter().filter(|note| !note.is_empty());
        let note = note.map(|note| format!("The model says: {note}"));
        unproven.chain(self.remarks.iter().cloned()).chain(note).collect()
    }

    /// "abc1234 · checked by `make test` · 900 tokens, $0.0020"
    fn facts(&self) -> Vec<String> {
        let checks = self.proven_by.as_ref().map_or(&self.checks[..], std::slice::from_ref);
        let checks: Vec<_> = checks.iter().map(|check| format!("`{check}`")).collect();
        let evidence = self.evidence.map(|evidence| {
            if checks.is_empty() {
                evidence.to_string()
            } else {
                format!("{evidence} by {}", checks.join(" and "))
            }
        });
        let commit = self.commit.as_deref().map(|commit| short(commit).to_owned());
        [commit, evidence, self.spend.map(|spend| spend.to_string())]
            .into_iter()
            .flatten()
            .collect()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.summary())?;
        for row in &self.items {
            writeln!(f, "{:6}  {}", row.status, row.text)?;
            let facts = Some(row.facts().join(" · ")).filter(|facts| !facts.is_empty());
            facts
                .iter()
                .chain(&row.comments())
                .try_for_each(|line| writeln!(f, "        {line}"))?;
        }
        write!(f, "{}", listing::list("For a person", &self.for_person))?;
        writeln!(f, "{}", listing::list("Passed over", &self.passed_over))?;
        if let Some(copy) = &self.ticked_copy {
            writeln!(f, "Git ignores the checklist, so its ticks are only in {}", copy.display())?;
        }
        self.worktree
            .iter()
            .try_for_each(|worktree| writeln!(f, "The checkout is {}", worktree.display()))?;
        self.set_aside.iter().try_for_each(|folder| {
            writeln!(f, "Files that were taken out of the tree are in {}", folder.display())
        })?;
        if matches!(self.status, Status::Paused | Status::Stopped) {
            writeln!(f, "To go on: codeauto autodev resume")?;
        }
        if self.items.iter().all(|row| row.commit.is_none()) {
            return write!(f, "No item has landed, so there is nothing to merge.");
        }
        if let Some(path) = &self.in_the_way {
            writeln!(
                f,
                "Your uncommitted {path} would block the merge. The branch has it, so move yours away first."
            )?;
        }
        let start = self
            .start_branch
            .as_deref()
            .map_or("YOUR-BRANCH".into(), |branch| shlex::try_quote(branch).unwrap_or_default());
        write!(f, "To merge: git switch {start} && git merge {}", self.branch)
    }
}

pub(crate) fn item_views(state: &State, checklist: &Checklist) -> Vec<ItemView> {
    let view = |item: &Item| {
        let row = Row::of(item, state, checklist);
        let facts: Vec<_> = row
            .commit
            .iter()
            .map(|commit| short(commit).to_owned())
            .chain(row.evidence.map(|evidence| evidence.to_string()))
            .chain(row.spend.map(|spend| spend.to_string()))
            .collect();
        let is_current =
            row.status == Standing::Open && state.current_item.as_ref() == Some(&item.text);
        ItemView { text: row.text, status: row.status, is_current, facts: facts.join(" · ") }
    };
    checklist.items.iter().map(view).collect()
}

/// The effective plan and limits, for the start of a run.
pub(crate) fn plan_summary(state: &State, checklist: &Checklist) -> String {
    let budget = state.budget;
    let limits = [
        Some(count(state.max_iterations as usize, "iteration")),
        Some(
            budget.tokens.map_or("no token budget".to_owned(), |tokens| format!("{tokens} tokens")),
        ),
        budget.usd.map(|usd| format!("${usd}")),
        budget.seconds.map(time),
        Some(format!("{} a check", time(state.verify_timeout_seconds))),
    ];
    let rows = [
        ("Goal", Some(one_line(&state.prompt, 200))),
        ("Branch", Some(state.branch.clone())),
        ("Checkout", state.worktree.as_ref().map(|worktree| worktree.display().to_string())),
        ("Setup", state.setup_command.clone()),
        (
            "Verify",
            Some(state.verify_command.clone().unwrap_or("none: the run is unverified".to_owned())),
        ),
        (
            "Done when",
            Some(
                state
                    .done_when
                    .iter()
                    .chain(checklist.criteria.iter().map(|criterion| &criterion.text))
                    .cloned()
                    .collect::<Vec<_>>()
                    .join("; "),
            ),
        ),
        ("Scope", Some(state.scope.join(", "))),
        ("Tests", state.tests_may_change.then(|| "may change".to_owned())),
        ("Requires", (state.require > Evidence::Unverified).then(|| state.require.to_string())),
        (
            "Review",
            state.review.as_ref().map(|model| {
                if model.is_empty() {
                    "by the run's model".to_owned()
                } else {
                    format!("by {model}")
                }
            }),
        ),
        ("Workers", (state.parallel > 1).then(|| state.parallel.to_string())),
        ("Integrates", Some(state.sources.join(", "))),
        ("Limits", Some(limits.into_iter().flatten().collect::<Vec<_>>().join(", "))),
        ("On failure", Some(state.on_failure.to_string())),
        ("Checklist", Some(format!("{}, {} open", state.prd_path, checklist.open_items().count()))),
    ];
    let rows = rows.into_iter().filter_map(|(name, value)| {
        Some((name.to_owned(), value.filter(|value| !value.is_empty())?))
    });
    let items: String = checklist
        .open_items()
        .filter(|item| state.wants(&item.id))
        .take(MOST_ITEMS_PREVIEWED)
        .map(|item| format!("\n{item}"))
        .collect();
    format!("{}{items}\n", table(rows))
}

fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

fn time(seconds: f64) -> String {
    format!("{:#}", jiff::SignedDuration::from_secs(seconds.ceil() as i64))
}
