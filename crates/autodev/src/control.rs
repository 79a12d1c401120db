//! The commands that need no model, and work from a second terminal.

use codeauto_core::host::Host;
use serde_json::Value;

use crate::detect;
use crate::error::{Result, refuse};
use crate::git::Git;
use crate::plan::find::Finder;
use crate::plan::{Grouping, listing};
use crate::progress::Reporter;
use crate::report::Report;
use crate::run::recover_from_crash;
use crate::state::{State, Status};
use crate::store::Store;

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
    glance(&Store::of(&git)?)?.map(|state| Report::of(&state, &git)).transpose()
}

/// The report as a page of HTML.
pub fn page(host: &Host) -> Result<String> {
    let git = Git::open(host)?;
    let store = Store::of(&git)?;
    match glance(&store)? {
        Some(state) => Report::of(&state, &git)?.page(&state, &git, &store),
        None => {
            refuse("there has been no run in this checkout. Start one with codeauto autodev run.")
        }
    }
}

fn glance(store: &Store) -> Result<Option<State>> {
    let is_alive = store.try_lock()?.is_none();
    let Some(mut state) = store.load()? else { return Ok(None) };
    if state.status == Status::Running && !is_alive {
        (state.status, state.reason) = (Status::Stopped, Some("its process has died".to_owned()));
    }
    Ok(Some(state))
}

/// Returns at once. A running run stops within a moment.
pub fn pause(host: &Host) -> Result<String> {
    let store = Store::of(&Git::open(host)?)?;
    let Some(_lock) = store.try_lock()? else {
        return store
            .request(Status::Paused)
            .map(|()| "The run is pausing. codeauto autodev resume goes on.".to_owned());
    };
    unfinished(&store)
        .map(|_| "The run is not running. codeauto autodev resume goes on.".to_owned())
}

pub fn clear(host: &Host, reporter: &Reporter) -> Result<String> {
    let git = Git::open(host)?;
    let store = Store::of(&git)?;
    store.request(Status::Cleared)?;
    let _lock = store.lock()?;
    let Some(mut state) = store.load()? else { return Ok("There is no goal.".to_owned()) };
    if state.active {
        let checkout = git.of_run(&state);
        if checkout.root.exists() {
            recover_from_crash(&mut state, &store, &checkout, reporter)?;
        }
        state.end(Status::Cleared, None);
        store.save(&state)?;
    }
    Ok(format!("The goal is cleared. The branch {} keeps the work.", state.branch))
}

fn unfinished(store: &Store) -> Result<State> {
    store
        .load()?
        .filter(|state| state.active)
        .map_or_else(|| refuse("there is no unfinished run in this checkout"), Ok)
}
