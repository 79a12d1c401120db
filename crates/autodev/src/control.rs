//! The commands that need no model, and work from a second terminal.

use codeauto_core::internal::host::Host;
use serde_json::Value;

use crate::error::{Result, refuse};
use crate::git::Git;
use crate::plan::find::Finder;
use crate::plan::{Grouping, detect, listing};
use crate::report::{Report, html};
use crate::run::recover_from_crash;
use crate::state::reporter::Reporter;
use crate::state::store::Store;
use crate::state::{Journal, RunEvent, State, Status};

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

/// `None` if there has been no run in this checkout.
pub fn status(host: &Host) -> Result<Option<Report>> {
    let git = Git::open(host)?;
    Ok(glance(&Store::of(&git)?)?.map(|state| Report::new(&state, &git)))
}

/// The report as a page of HTML.
pub fn page(host: &Host) -> Result<String> {
    let git = Git::open(host)?;
    let store = Store::of(&git)?;
    match glance(&store)? {
        Some(state) => html::page(&state, &git, &store),
        None => {
            refuse("there has been no run in this checkout. Start one with codeauto autodev run.")
        }
    }
}

fn glance(store: &Store) -> Result<Option<State>> {
    let is_alive = store.try_lock()?.is_none();
    let Some(mut state) = store.load()? else { return Ok(None) };
    if state.progress.status == Status::Running && !is_alive {
        (state.progress.status, state.progress.reason) =
            (Status::Stopped, Some("its process has died".to_owned()));
    }
    Ok(Some(state))
}

/// Returns at once. A running run stops within a moment.
pub fn pause(host: &Host) -> Result<String> {
    let store = Store::of(&Git::open(host)?)?;
    let Some(_lock) = store.try_lock()? else {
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
