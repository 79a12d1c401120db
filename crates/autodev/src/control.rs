//! The commands that need no model, and work from a second terminal.

use codeauto_core::internal::host::Host;
use codeauto_core::internal::text::clip;
use serde_json::Value;

use crate::error::{Result, refuse};
use crate::git::Git;
use crate::plan::find::Finder;
use crate::plan::{Grouping, PlanEdit, detect, listing};
use crate::report::{Report, html, text};
use crate::run::recover_from_crash;
use crate::state::reporter::Reporter;
use crate::state::store::Store;
use crate::state::{ItemRow, Journal, RunEvent, RunView, State, Status};

const MAX_DIFF_CHARS: usize = 200_000;

/// The items of the checklist, as text and as JSON.
pub fn plan(
    host: &Host,
    prd: Option<&str>,
    grouping: Option<Grouping>,
    verify: Option<&str>,
) -> Result<(String, Value)> {
    let verify = verify.map(str::to_owned).or_else(|| detect::verify(&host.workspace));
    let grouping = grouping.unwrap_or(Grouping::Auto);
    let finder = Finder { host, workspace: &host.workspace, grouping, verify: verify.as_deref() };
    let Some((path, checklist)) = finder.best(prd)? else {
        let none = "there is no PRD.md or tasks/todo.md. Name a checklist with --prd FILE.";
        return refuse(finder.name_others().unwrap_or(none.to_owned()));
    };
    if checklist.items.is_empty() {
        return refuse(format!(
            "{path} has no checklist items such as \"- [ ] Add login\". codeauto autodev run offers to draft them.{}",
            listing::text(&checklist).trim_end()
        ));
    }
    Ok((listing::text(&checklist), listing::json(&checklist)))
}

/// Of the checkout's last run, or of the earlier one on `branch`. `None` if there has been no run here.
pub fn report(host: &Host, branch: Option<&str>) -> Result<Option<Report>> {
    let git = Git::open(host)?;
    Ok(find_run(&Store::of(&git)?, branch)?.map(|state| Report::new(&state, &git)))
}

/// The report as a page of HTML.
pub fn page(host: &Host, branch: Option<&str>) -> Result<String> {
    let git = Git::open(host)?;
    let store = Store::of(&git)?;
    html::page(&find_run(&store, branch)?.map_or_else(no_run, Ok)?, &git, &store)
}

/// What the report says of one item, and its change.
pub fn show(host: &Host, name: &str) -> Result<String> {
    let git = Git::open(host)?;
    let state = glance(&Store::of(&git)?)?.map_or_else(no_run, Ok)?;
    let (view, plan) = (RunView::new(&state), state.checklist_path());
    let row = view.find(name)?;
    let diff = row.change().map(|commit| git.patch(commit, &plan)).transpose()?.unwrap_or_default();
    Ok(format!("{}\n{}", text::item(row), clip(&diff, MAX_DIFF_CHARS)))
}

pub fn needing_person(host: &Host) -> Result<Vec<ItemRow>> {
    let state = glance(&Store::of(&Git::open(host)?)?)?.map_or_else(no_run, Ok)?;
    Ok(RunView::new(&state).items.into_iter().filter(ItemRow::needs_person).collect())
}

pub(crate) fn no_run<T>() -> Result<T> {
    refuse("there has been no run in this checkout. Start one with codeauto autodev run.")
}

fn find_run(store: &Store, branch: Option<&str>) -> Result<Option<State>> {
    let last = glance(store)?;
    let Some(branch) =
        branch.filter(|branch| last.as_ref().is_none_or(|last| last.location.branch != *branch))
    else {
        return Ok(last);
    };
    match store.load_archived(branch)? {
        Some(state) => Ok(Some(state)),
        None => refuse(format!(
            "no run on {branch} is on record here. codeauto autodev audit judges any branch."
        )),
    }
}

/// The state, without waiting for a run that is going on.
pub(crate) fn glance(store: &Store) -> Result<Option<State>> {
    let is_alive = store.try_lock()?.is_none();
    let Some(mut state) = store.load()? else { return Ok(None) };
    if state.progress.status == Status::Running && !is_alive {
        (state.progress.status, state.progress.reason) =
            (Status::Stopped, Some("its process has died".to_owned()));
    }
    Ok(Some(state))
}

/// A run that is going on takes the item up after the one in hand. Otherwise it goes into the plan at once.
pub fn add(host: &Host, title: &str, is_next: bool) -> Result<String> {
    let git = Git::open(host)?;
    let (store, edit) = (Store::of(&git)?, PlanEdit::Add { title: title.to_owned(), is_next });
    let state = glance(&store)?;
    // A run in a worktree follows the user's own file. Any other may have its branch checked out here.
    if let Some(state) =
        state.as_ref().filter(|state| state.progress.active && state.progress.users_plan.is_none())
    {
        edit.apply(&state.progress.checklist, &git)?;
        store.queue_plan_edit(&edit)?;
        return Ok("The run takes it up before its next item.".to_owned());
    }
    let finder =
        Finder { host, workspace: &host.workspace, grouping: Grouping::Auto, verify: None };
    let known =
        state.map(|state| git.root.join(state.checklist_path()).to_string_lossy().into_owned());
    let Some((path, plan)) = finder.best(known.as_deref())? else {
        return refuse("there is no PRD.md or tasks/todo.md to add it to.");
    };
    edit.apply(&plan, &git)?.write(&host.workspace.join(&path))?;
    Ok(format!("It is added to {path}."))
}

/// Returns at once. A running run stops within a moment, or `after_item` once the items in hand are settled.
pub fn pause(host: &Host, after_item: bool) -> Result<String> {
    let store = Store::of(&Git::open(host)?)?;
    let Some(_lock) = store.try_lock()? else {
        if after_item {
            store.request_pause_after_item()?;
            return Ok(
                "The run pauses before its next item. codeauto autodev resume goes on.".to_owned()
            );
        }
        store.request(Status::Paused)?;
        return Ok("The run is pausing. codeauto autodev resume goes on.".to_owned());
    };
    if !store.load()?.is_some_and(|state| state.progress.active) {
        return refuse("there is no unfinished run in this checkout");
    }
    Ok("The run is not running. codeauto autodev resume goes on.".to_owned())
}

pub fn clear(host: &Host, reporter: &Reporter) -> Result<String> {
    let git = Git::open(host)?;
    let store = Store::of(&git)?;
    store.request(Status::Cleared)?;
    let _lock = store.lock()?;
    let Some(state) = store.load()? else { return Ok("There is no goal.".to_owned()) };
    let answer =
        format!("The goal is cleared. The branch {} keeps the work.", state.location.branch);
    if state.progress.active {
        let state = recover_from_crash(state, &store, &git, reporter)?;
        Journal::open(state, &store)?
            .record(RunEvent::Ended { status: Status::Cleared, reason: None })?;
    }
    Ok(answer)
}
