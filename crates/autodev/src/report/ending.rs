//! What a run says at its end, and what `report` says later.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use codeauto_core::internal::text::{count, one_line};
use serde::Serialize;

use super::row::ItemRow;
use super::view::RunView;
use super::{NAMES_NO_TESTS, advice, markdown, text, time};
use crate::error::Result;
use crate::git::{CommitId, kept_refs_of};
use crate::plan::listing;
use crate::state::checks::When;
use crate::state::{ProviderWait, Runs, State, Status};

/// More would push what needs the user off the screen.
const MAX_IDLE_CHECKS_SHOWN: usize = 3;

/// The view, with advice that depends on the files as they are now.
#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    view: RunView,
    /// The workspace that has the result, unless it has been removed.
    #[serde(skip)]
    checkout: Option<PathBuf>,
    /// The commit that the user's uncommitted changes became.
    #[serde(skip)]
    users_commit: Option<CommitId>,
    #[serde(skip)]
    set_aside: Vec<PathBuf>,
    /// What the names of the run's refs begin with, if it has any.
    #[serde(skip)]
    kept: Option<String>,
    /// The plan with its ticks, if git ignores it and the user's own file lacks them.
    #[serde(skip)]
    ticked_copy: Option<PathBuf>,
    #[serde(skip)]
    how_to_merge: Option<String>,
    /// The command had decisions, and whether all were carried out.
    #[serde(skip)]
    pub(crate) has_settled: Option<bool>,
}

/// A view whose commands name the run, unless they are about it anyway.
pub(crate) fn view_of(state: &State, runs: &Runs) -> Result<RunView> {
    let mut view = RunView::new(state);
    let branch = &state.location.branch;
    if runs.find(None)?.is_none_or(|first| first.state.location.branch != *branch) {
        view.selector = format!(" --branch {branch}");
    }
    let wait = crate::disk::read_json::<ProviderWait>(&runs.store_of(branch).wait_file())?;
    view.waiting =
        wait.filter(|wait| view.status == Status::Running && wait.until > jiff::Timestamp::now());
    Ok(view)
}

impl Report {
    pub(crate) fn new(state: &State, runs: &Runs) -> Result<Self> {
        let origin = &runs.origin;
        let branch = &state.location.branch;
        let prefix = kept_refs_of(branch);
        let has_refs = !origin.git.run(&["for-each-ref", "--count=1", &prefix])?.is_empty();
        let users_plan = crate::plan::Checklist::read_text(&origin.file(&state.plan_path())).ok();
        let ticked_copy = runs.store_of(branch).ticked_plan(state);
        let lacks_ticks = ticked_copy.exists() && users_plan.as_ref() != Some(&state.plan.text);
        let mut set_aside = runs.set_aside_folders();
        set_aside.retain(|folder| folder.exists());
        Ok(Self {
            view: view_of(state, runs)?,
            checkout: state.location.worktree.clone().filter(|worktree| worktree.exists()),
            users_commit: state.progress.users_commit.clone(),
            set_aside,
            kept: has_refs.then_some(prefix),
            ticked_copy: lacks_ticks.then_some(ticked_copy),
            how_to_merge: advice::how_to_merge(state, origin)?,
            has_settled: None,
        })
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

    pub fn branch(&self) -> &str {
        &self.view.branch
    }

    pub fn needs_person(&self) -> bool {
        self.view.items.iter().any(|row| row.needs_person())
    }

    pub fn has_landed_any(&self) -> bool {
        self.view.items.iter().any(|row| row.commit.is_some())
    }

    pub fn is_running(&self) -> bool {
        self.view.status == Status::Running
    }

    pub fn markdown(&self) -> String {
        markdown::request_body(&self.view)
    }

    /// A few lines on where the run stands.
    pub fn summary(&self) -> String {
        let view @ RunView { status, done, branch, iteration, max_iterations, spend, .. } =
            &self.view;
        let unverified = if view.verify_command.is_some() { "" } else { " (unverified)" };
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
        lines.splice(1..1, view.unchecked());
        lines.extend(view.rungs.iter().map(|rung| format!("  {rung}")));
        if !view.reviews {
            lines.push("Review: none (--no-review)".to_owned());
        }
        if view.phase.is_some() {
            lines.push(format!("Now: {} {}", view.live_phase, view.live_item));
        }
        if let Some(ProviderWait { until, cause }) = &view.waiting {
            let until = until.to_zoned(jiff::tz::TimeZone::system());
            lines.push(format!("Waiting until {}: {cause}", until.strftime("%F %T")));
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
        let for_person = view.for_person.len();
        let passed_over = view.passed_over.len();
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
        if !view.checks.is_empty() {
            writeln!(f, "\nThe project's other checks:")?;
            let (idle, running): (Vec<_>, Vec<_>) =
                view.checks.iter().partition(|check| matches!(check.when, When::Never(_)));
            running.iter().try_for_each(|check| writeln!(f, "  {check}"))?;
            if idle.len() <= MAX_IDLE_CHECKS_SHOWN {
                idle.iter().try_for_each(|check| writeln!(f, "  {check}"))?;
            } else {
                let command = format!("codeauto autodev report{} --json", view.selector);
                writeln!(f, "  {} do not run. To see which and why: {command}", idle.len())?;
            }
        }
        if view.items.iter().any(|row| !row.walks.is_empty()) {
            writeln!(
                f,
                "\nTo see the pages before and after: codeauto autodev report{} --html report.html",
                view.selector
            )?;
        }
        if view.names_tests == Some(false) {
            writeln!(f, "\n{NAMES_NO_TESTS}")?;
        }
        if !view.refused.is_empty() {
            writeln!(
                f,
                "\nThe sandbox has refused these. Each has the line of your settings that would allow it:"
            )?;
            view.refused.iter().try_for_each(|it| writeln!(f, "  {it}: {}", it.line()))?;
        }
        for (title, remarks) in view.rest_of_plan() {
            write!(f, "{}", listing::list(title, remarks))?;
        }
        writeln!(f)?;
        if let Some(copy) = &self.ticked_copy {
            writeln!(f, "Git ignores the checklist, so its ticks are only in {}", copy.display())?;
        }
        if let Some(commit) = &self.users_commit {
            writeln!(f, "Your uncommitted changes became the branch's first commit, {commit:.7}.")?;
        }
        if let Some(checkout) = &self.checkout {
            writeln!(f, "The checkout is {}", checkout.display())?;
        }
        for folder in &self.set_aside {
            writeln!(f, "Earlier versions of your files are in {}", folder.display())?;
        }
        if let Some(prefix) = &self.kept {
            writeln!(f, "Versions that were not committed are on refs: git for-each-ref {prefix}")?;
        }
        if view.items.iter().any(ItemRow::needs_person) {
            writeln!(f, "To go through what needs you: codeauto autodev review{}", view.selector)?;
        }
        if matches!(view.status, Status::Paused | Status::Stopped) {
            writeln!(f, "To go on: codeauto autodev resume{}", view.selector)?;
        }
        if self.has_settled == Some(false) {
            writeln!(f, "Not all of your decisions were carried out. The lines above say why.")?;
        }
        if view.items.iter().all(|row| row.commit.is_none()) {
            return write!(f, "No item has landed, so there is nothing to merge.");
        }
        let merged = "The branch is merged or deleted, so there is nothing to merge.";
        write!(f, "{}", self.how_to_merge.as_deref().unwrap_or(merged))
    }
}
