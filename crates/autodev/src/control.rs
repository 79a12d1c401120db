//! The commands that need no model, and work from a second terminal. `branch` names the run that is
//! meant, and without it that is the checkout's current one.

use codeauto_core::internal::host::Host;
use codeauto_core::internal::text::{clip, shell_word};
use serde_json::Value;

use crate::error::{Result, refuse};
use crate::git::Origin;
use crate::plan::find::Finder;
use crate::plan::{Grouping, PlanEdit, listing};
use crate::report::{ItemRow, Report, RunView, html, text, view_of};
use crate::reporter::Reporter;
use crate::run::rescue_attempts;
use crate::state::{Journal, Run, RunEvent, Runs, Status, migrate};
use crate::workspace::Slot;

const MAX_DIFF_CHARS: usize = 200_000;

/// The items of the checklist, as text and as JSON.
pub fn plan(host: &Host, prd: Option<&str>, grouping: Option<Grouping>) -> Result<(String, Value)> {
    let grouping = grouping.unwrap_or(Grouping::Auto);
    let finder = Finder { host, workspace: &host.workspace, grouping };
    let Some((path, checklist)) = finder.best(prd)? else {
        let none = "there is no PRD.md or tasks/todo.md. Name a checklist with --prd FILE.";
        return refuse(finder.name_others().unwrap_or(none.to_owned()));
    };
    if checklist.items.is_empty() {
        return refuse(format!(
            "{path} has no checklist items such as \"- [ ] Add login\". To have a checklist drafted from it, run: codeauto autodev run --prd {}{}",
            shell_word(&path),
            listing::text(&checklist).trim_end()
        ));
    }
    Ok((listing::text(&checklist), listing::json(&checklist)))
}

/// `None` if there has been no run here.
pub fn report(host: &Host, branch: Option<&str>) -> Result<Option<Report>> {
    let runs = Runs::open(Origin::open(host)?)?;
    runs.find(branch)?.map(|run| Report::new(&run.state, &runs)).transpose()
}

/// A few lines on each run of the checkout that is going on or unfinished, or else on the last.
pub fn status(host: &Host, branch: Option<&str>) -> Result<Vec<Report>> {
    let runs = Runs::open(Origin::open(host)?)?;
    let mut reports = Vec::new();
    for (index, run) in meant(&runs, branch)?.iter().enumerate() {
        if index == 0 || run.state.progress.status.is_active() {
            reports.push(Report::new(&run.state, &runs)?);
        }
    }
    Ok(reports)
}

fn meant(runs: &Runs, branch: Option<&str>) -> Result<Vec<Run>> {
    if branch.is_some() { Ok(Vec::from_iter(runs.find(branch)?)) } else { runs.current() }
}

/// The report as a page of HTML.
pub fn page(host: &Host, branch: Option<&str>) -> Result<String> {
    let runs = Runs::open(Origin::open(host)?)?;
    let run = runs.get(branch)?;
    html::page(&run, &view_of(&run.state, &runs)?, &runs.origin.git)
}

/// What the report says of one item, and its change.
pub fn show(host: &Host, branch: Option<&str>, name: &str) -> Result<String> {
    let runs = Runs::open(Origin::open(host)?)?;
    let state = runs.get(branch)?.state;
    let view = view_of(&state, &runs)?;
    let row = view.find(name)?;
    let diff = match row.change() {
        Some(commit) => runs.origin.git.patch(commit, &state.plan_path())?,
        None => String::new(),
    };
    Ok(format!("{}\n{}", text::item(&view, row), clip(&diff, MAX_DIFF_CHARS)))
}

pub fn needing_person(host: &Host, branch: Option<&str>) -> Result<Vec<ItemRow>> {
    let state = Runs::open(Origin::open(host)?)?.get(branch)?.state;
    Ok(RunView::new(&state).items.into_iter().filter(ItemRow::needs_person).collect())
}

/// An unfinished run takes the item up after the one in hand. Otherwise it goes into the plan at once.
pub fn add(host: &Host, branch: Option<&str>, title: &str, is_next: bool) -> Result<String> {
    let runs = Runs::open(Origin::open(host)?)?;
    let git = &runs.origin.git;
    let edit = PlanEdit::Add { title: title.to_owned(), is_next };
    let run = runs.find(branch)?;
    if let Some(run) = run.as_ref().filter(|run| run.state.progress.status.is_active()) {
        edit.apply(&run.state.plan, git)?;
        run.store.queue_plan_edit(&edit)?;
        return Ok("The run takes it up before its next item.".to_owned());
    }
    let finder = Finder { host, workspace: &host.workspace, grouping: Grouping::Auto };
    let known = run.map(|run| runs.origin.file(&run.state.plan_path()).display().to_string());
    let Some((path, plan)) = finder.best(known.as_deref())? else {
        return refuse("there is no PRD.md or tasks/todo.md to add it to.");
    };
    edit.apply(&plan, git)?.write(&host.workspace.join(&path))?;
    Ok(format!("It is added to {path}."))
}

/// Returns at once. Each run that is going on stops within a moment, or `after_item` once the items in
/// hand are settled.
pub fn pause(host: &Host, branch: Option<&str>, after_item: bool) -> Result<String> {
    let runs = meant(&Runs::open(Origin::open(host)?)?, branch)?;
    let mut answer = "The run is not running.";
    for run in runs.iter().filter(|run| run.is_alive) {
        if after_item {
            run.store.request_pause_after_item()?;
            answer = "The run pauses before its next item.";
        } else {
            run.store.request(Status::Paused)?;
            answer = "The run is pausing.";
        }
    }
    if !runs.iter().any(|run| run.is_alive || run.state.progress.status.is_active()) {
        return refuse("there is no unfinished run in this checkout");
    }
    Ok(format!("{answer} codeauto autodev resume goes on."))
}

pub fn clear(host: &Host, branch: Option<&str>, reporter: &Reporter) -> Result<String> {
    let runs = Runs::open(Origin::open(host)?)?;
    let Some(run) = runs.find(branch)? else { return Ok("There is no goal.".to_owned()) };
    run.store.request(Status::Cleared)?;
    let claim = runs.claim(&run.state.location.branch)?;
    if let Some(state) = claim.store.load()?.filter(|state| state.progress.status.is_active()) {
        for note in migrate::take_over(&runs.origin, &claim.store, &state)? {
            reporter.note(note);
        }
        if let Some(folder) = state.location.slot.as_ref().filter(|folder| Slot::is_one(folder))
            && let Some(slot) = Slot::try_lease(&runs.origin, folder)?
        {
            rescue_attempts(&slot, reporter)?;
        }
        let journal = Journal::open(state, &claim.store)?;
        journal.record(RunEvent::Interrupted)?;
        journal.record(RunEvent::Ended { status: Status::Cleared, reason: None })?;
    }
    Ok(format!("The goal is cleared. The branch {} keeps the work.", claim.branch))
}
