//! A run's [`RunView`] for people: as text, as a page, and as the docs that are committed with it.

pub(crate) mod docs;
pub(crate) mod html;
pub(crate) mod text;

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use codeauto_core::internal::text::{count, one_line, table};
use serde::Serialize;

use crate::checkout::KEPT_REFS;
use crate::git::Git;
use crate::plan::Evidence;
use crate::plan::listing;
use crate::state::{ItemRow, RunView, State, Status};

const MAX_ITEMS_PREVIEWED: usize = 30;
pub(crate) const NAMES_NO_TESTS: &str = "Verify does not name its tests, so it is judged by its exit status and any count that it prints. If it can write JUnit XML, pass --test-report GLOB.";

/// The view, with advice that depends on the files as they are now.
#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    view: RunView,
    /// The run's worktree, unless it has been removed.
    #[serde(skip)]
    checkout: Option<PathBuf>,
    #[serde(skip)]
    set_aside: Option<PathBuf>,
    /// What the names of the run's refs begin with, if it has any.
    #[serde(skip)]
    kept: Option<String>,
    /// The checklist, if the user's checkout has it uncommitted while the run has a worktree.
    #[serde(skip)]
    in_the_way: Option<String>,
    /// The checklist, if only the run's worktree has its ticks.
    #[serde(skip)]
    ticked_copy: Option<PathBuf>,
    /// The command had decisions, and whether all were carried out.
    #[serde(skip)]
    pub(crate) has_settled: Option<bool>,
}

impl Report {
    /// `origin` is the user's checkout.
    pub(crate) fn new(state: &State, origin: &Git) -> Self {
        let set_aside = origin.path_of("codeauto/set-aside").ok();
        let mut report = Self {
            view: RunView::new(state),
            checkout: state.location.worktree.clone().filter(|worktree| worktree.exists()),
            set_aside: set_aside.filter(|folder| folder.exists()),
            kept: Some(format!("{KEPT_REFS}{}", state.location.name())).filter(|prefix| {
                origin
                    .try_run(&["for-each-ref", "--count=1", prefix])
                    .is_some_and(|refs| !refs.is_empty())
            }),
            in_the_way: None,
            ticked_copy: None,
            has_settled: None,
        };
        if let Some(worktree) = &state.location.worktree {
            let path = state.checklist_path();
            let status =
                origin.try_run(&["status", "--porcelain", "--", &path]).unwrap_or_default();
            if state.config.is_checklist_ignored {
                report.ticked_copy = Some(worktree.join(path));
            } else if !status.is_empty() {
                report.in_the_way = Some(path);
            }
        }
        report
    }

    pub fn is_completed(&self) -> bool {
        self.view.status == Status::Completed
    }

    /// Whether the command did all that it was asked to.
    pub fn is_success(&self) -> bool {
        self.has_settled.unwrap_or(self.is_completed())
    }

    /// The part of the report that goes through the items.
    pub fn items(&self) -> String {
        text::items(&self.view)
    }

    pub fn is_running(&self) -> bool {
        self.view.status == Status::Running
    }

    pub fn markdown(&self) -> String {
        text::markdown(&self.view)
    }

    /// A few lines on where the run stands.
    pub fn summary(&self) -> String {
        let view @ RunView { status, done, branch, iteration, max_iterations, spend, .. } =
            &self.view;
        let unverified = if view.verified { "" } else { " (unverified)" };
        let mut lines = vec![
            format!(
                "autodev {status}{unverified}: {done} of {} done on {branch}",
                count(view.total, "item")
            ),
            format!("Goal: {}", view.goal),
            format!(
                "Used: {iteration} of {max_iterations} iterations, {spend}, {}",
                time(view.seconds)
            ),
        ];
        lines.extend(view.rungs.iter().map(|rung| format!("  {rung}")));
        if let Some(phase) = view.phase {
            lines
                .push(format!("Now: {phase} {}", view.current_item.as_deref().unwrap_or_default()));
        }
        if !view.only.is_empty() {
            lines.push(format!(
                "Only: {}",
                Vec::from_iter(view.only.iter().map(|id| &**id)).join("; ")
            ));
        }
        if !view.in_progress.is_empty() {
            lines.push(format!("In progress: {}", view.in_progress.join("; ")));
        }
        if let Some(reason) = &view.judgement {
            lines.push(format!("Judged done: {}", one_line(reason, 400)));
        }
        let (for_person, passed_over) = (view.for_person.len(), view.passed_over.len());
        if for_person + passed_over > 0 {
            lines.push(format!("Open boxes: {for_person} for a person, {passed_over} passed over"));
        }
        if let Some(reason) = &view.reason {
            lines.push(format!("Why: {reason}"));
        }
        lines.join("\n")
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let view = &self.view;
        write!(f, "{}\n{}", self.summary(), text::items(view))?;
        if !view.known_failures.is_empty() {
            writeln!(f, "\nThese tests failed before the run, and were allowed to:")?;
            view.known_failures.iter().try_for_each(|name| writeln!(f, "  {name}"))?;
        }
        if view.names_tests == Some(false) {
            writeln!(f, "\n{NAMES_NO_TESTS}")?;
        }
        write!(f, "{}", listing::list("For a person", &view.for_person))?;
        writeln!(f, "{}", listing::list("Passed over", &view.passed_over))?;
        if let Some(copy) = &self.ticked_copy {
            writeln!(f, "Git ignores the checklist, so its ticks are only in {}", copy.display())?;
        }
        if let Some(checkout) = &self.checkout {
            writeln!(f, "The checkout is {}", checkout.display())?;
        }
        if let Some(folder) = &self.set_aside {
            writeln!(f, "Files that were taken out of the tree are in {}", folder.display())?;
        }
        if let Some(prefix) = &self.kept {
            writeln!(f, "Versions that were not committed are on refs: git for-each-ref {prefix}")?;
        }
        if view.items.iter().any(ItemRow::needs_person) {
            writeln!(f, "To go through what needs you: codeauto autodev review")?;
        }
        if matches!(view.status, Status::Paused | Status::Stopped) {
            writeln!(f, "To go on: codeauto autodev resume")?;
        }
        if self.has_settled == Some(false) {
            writeln!(f, "Not all of your decisions were carried out. The lines above say why.")?;
        }
        if view.items.iter().all(|row| row.commit.is_none()) {
            return write!(f, "No item has landed, so there is nothing to merge.");
        }
        if let Some(path) = &self.in_the_way {
            let quoted = shlex::try_quote(path).unwrap_or_default();
            writeln!(
                f,
                "Your uncommitted {path} would block the merge. Put it aside first: git stash push --include-untracked -- :/{quoted}"
            )?;
        }
        let start = shlex::try_quote(view.start_branch.as_deref().unwrap_or("YOUR-BRANCH"));
        write!(f, "To merge: git switch {} && git merge {}", start.unwrap_or_default(), view.branch)
    }
}

/// The effective plan and limits, for the start of a run.
pub(crate) fn plan_summary(State { config, location, progress, .. }: &State) -> String {
    let (budget, checklist) = (config.budget, &progress.checklist);
    let mut limits = vec![
        count(config.max_iterations as usize, "iteration"),
        budget.tokens.map_or("no token budget".to_owned(), |tokens| format!("{tokens} tokens")),
    ];
    limits.extend(budget.usd.map(|usd| format!("${usd}")));
    limits.extend(budget.seconds.map(time));
    limits.push(format!("{} a check", time(config.verify_timeout_seconds)));
    let criteria = checklist.criteria.iter().map(|criterion| criterion.text.as_str());
    let done_when: Vec<_> = config.done_when.as_deref().into_iter().chain(criteria).collect();
    let by_model =
        |model: &str| format!("by {}", if model.is_empty() { "the run's model" } else { model });
    let rows = [
        ("Goal", Some(one_line(&config.goal, 200))),
        ("Branch", Some(location.branch.clone())),
        ("Checkout", location.worktree.as_ref().map(|worktree| worktree.display().to_string())),
        ("Setup", config.setup_command.clone()),
        (
            "Verify",
            config.verify_command.clone().or(Some("none: the run is unverified".to_owned())),
        ),
        ("Done when", Some(done_when.join("; "))),
        ("Scope", Some(config.scope.join(", "))),
        ("Tests", config.tests_may_change.then(|| "may change".to_owned())),
        ("Requires", (config.require > Evidence::Unverified).then(|| config.require.to_string())),
        ("Coder", config.coder.as_deref().map(|coder| one_line(coder, 200))),
        ("Ladder", Some(config.ladder_in_force().to_string())),
        ("Review", config.review.as_deref().map(by_model)),
        ("Acceptance", config.acceptance.as_deref().map(by_model)),
        ("Workers", (config.parallel > 1).then(|| config.parallel.to_string())),
        ("Integrates", Some(config.sources.join(", "))),
        ("Limits", Some(limits.join(", "))),
        ("On failure", Some(config.on_failure.to_string())),
        (
            "Checklist",
            Some(format!("{}, {} open", config.prd_path, checklist.open_items().count())),
        ),
    ];
    let rows = rows.into_iter().filter_map(|(name, value)| {
        Some((name.to_owned(), value.filter(|value| !value.is_empty())?))
    });
    let mut summary = table(rows);
    for item in
        checklist.open_items().filter(|item| config.wants(&item.id)).take(MAX_ITEMS_PREVIEWED)
    {
        summary.push_str(&format!("\n{item}"));
    }
    summary + "\n"
}

fn time(seconds: f64) -> String {
    format!("{:#}", jiff::SignedDuration::from_secs(seconds.ceil() as i64))
}
