//! Clears up after work that was cut short, by a halt or by a crash.

use std::time::{Duration, SystemTime};

use super::commit::{landed_commit, write_last_record};
use super::worker::dismiss_workers;
use crate::bench::Bench;
use crate::error::Result;
use crate::git::Git;
use crate::plan::Checklist;
use crate::progress::Reporter;
use crate::state::State;
use crate::store::Store;

/// How long after its last sign of life a run may still have written something.
const DYING_TIME: Duration = Duration::from_millis(1500);

pub(crate) fn recover_from_crash(
    state: &mut State,
    store: &Store,
    git: &Git,
    reporter: &Reporter,
) -> Result<()> {
    recover(state, store, git, reporter, Some(store.last_sign_of_life() + DYING_TIME))
}

/// What changed after `users_since` is the user's doing.
pub(super) fn recover(
    state: &mut State,
    store: &Store,
    git: &Git,
    reporter: &Reporter,
    users_since: Option<SystemTime>,
) -> Result<()> {
    recover_checkout(state, store, git, reporter, users_since)?;
    dismiss_workers(state, store, git, reporter, users_since)
}

/// Either the pending commit was made, or the attempt is taken out and the item is open again.
pub(super) fn recover_checkout(
    state: &mut State,
    store: &Store,
    git: &Git,
    reporter: &Reporter,
    users_since: Option<SystemTime>,
) -> Result<()> {
    let Some(bench) = Bench::abandoned(git, store, users_since)? else { return Ok(()) };
    let has_user_moved_on = bench.is_users_doing(&git.path_of("logs/HEAD")?);
    if let Some(commit) = landed_commit(state, git) {
        state.land(&commit);
        write_last_record(state, store)?;
    }
    if has_user_moved_on {
        reporter.warn("You have used git here since the run died, so its unfinished attempt is left as you have it.");
        bench.put_back_controls()?;
        bench.put_back_users_files()?;
        clear_unearned_ticks_on_disk(state, git)?;
    } else if bench.head() == state.head {
        take_out_attempt(state, &bench, git, reporter)?;
    } else {
        // The commit is made. Only the index may be behind.
        git.run(&["reset", "--quiet"])?;
    }
    let is_queued = |item: &String| state.queue.iter().any(|offer| offer.text == *item);
    if state.current_item.take().is_some_and(|item| !is_queued(&item)) {
        state.iteration = state.iteration.saturating_sub(1);
    }
    state.pending = None;
    store.save(state)?;
    bench.put_away()
}

fn take_out_attempt(
    state: &mut State,
    bench: &Bench,
    git: &Git,
    reporter: &Reporter,
) -> Result<()> {
    let file = git.root.join(state.checklist_path());
    let known = state.parsed_checklist()?;
    // Whoever has edited it since, a tick may be the model's, or one whose commit never came.
    let on_disk = Checklist::read(&file, &state.reading)
        .and_then(|on_disk| on_disk.without_ticks_beyond(&known))
        .ok();
    let checklist = on_disk
        .filter(|on_disk| {
            bench.follows_crash() && (known.is_kept_by(on_disk) || bench.is_users_doing(&file))
        })
        .unwrap_or(known);

    bench.put_back()?;
    if let Some(kept_at) = bench.take_out("An attempt that was cut short")? {
        reporter.note(format!("The unfinished attempt is kept at {kept_at}."));
    }
    if !checklist.text.is_empty() {
        checklist.write(&file)?;
    }
    state.checklist = checklist.text;
    Ok(())
}

fn clear_unearned_ticks_on_disk(state: &State, git: &Git) -> Result<()> {
    let path = state.checklist_path();
    let is_another_branchs = git.branch().as_ref() != Some(&state.branch)
        && !git.status()?.tracked.contains(&path)
        && git.find_blob("HEAD", &path)?.is_some();
    let file = git.root.join(path);
    match Checklist::read(&file, &state.reading).ok().filter(|_| !is_another_branchs) {
        Some(on_disk) => on_disk.without_ticks_beyond(&state.parsed_checklist()?)?.write(&file),
        None => Ok(()),
    }
}
