//! Clears up after work that was cut short. A pause, an error and a crash all take this way.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::RunContext;
use super::commit::{landed_commit, write_last_record};
use crate::checkout::{Checkout, Snapshot, remove_worktree};
use crate::error::Result;
use crate::git::{Git, Revision, TreeId};
use crate::options::MAX_WORKERS;
use crate::plan::Checklist;
use crate::state::reporter::Reporter;
use crate::state::store::{Store, remove_file, remove_folder};
use crate::state::{Journal, RunEvent, State};

/// How long after its last sign of life a run may still have written something.
const DYING_TIME: Duration = Duration::from_millis(1500);
/// How many files of an unfinished attempt are named. A save made as the run died may be among them.
const NAMED_FILES: usize = 10;

/// Does nothing for a run that ended in good order, or whose checkout is gone.
pub(crate) fn recover_from_crash(
    state: State,
    store: &Store,
    origin: &Git,
    reporter: &Reporter,
) -> Result<State> {
    let git = state.location.git(origin);
    if !git.root.exists() {
        return Ok(state);
    }
    // A worktree names its repository by the whole path, which is wrong once that has moved.
    if git.root != origin.root && git.resolve("HEAD").is_none() {
        origin.run(&["worktree", "repair", &git.root.to_string_lossy()])?;
    }
    let users_since = Some(store.last_sign_of_life() + DYING_TIME);
    let journal = Journal::open(state, store)?;
    Recovery { journal: &journal, store, git: &git, reporter, users_since }.recover()?;
    Ok(State::clone(&journal.state()))
}

pub(super) struct Recovery<'a> {
    journal: &'a Journal,
    store: &'a Store,
    /// The run's own checkout.
    git: &'a Git,
    reporter: &'a Reporter,
    /// After a crash, what changed later than this is the user's doing.
    users_since: Option<SystemTime>,
}

impl<'a> Recovery<'a> {
    /// For a run that is still alive.
    pub(super) fn of(cx: &'a RunContext, checkout: &'a Checkout) -> Self {
        let RunContext { journal, store, reporter, .. } = cx;
        Self { journal, store, git: &checkout.git, reporter, users_since: None }
    }

    pub(super) fn recover(&self) -> Result<()> {
        if let Some(mut snapshot) =
            Snapshot::load(self.git, self.store, self.users_since, self.reporter)?
        {
            self.recover_checkout(&mut snapshot)?;
            snapshot.close()?;
        }
        self.remove_workers()
    }

    /// Either the pending commit was made, or the attempt is taken out and the item is open again.
    fn recover_checkout(&self, snapshot: &mut Snapshot) -> Result<()> {
        let Self { journal, store, git, reporter, .. } = self;
        let has_user_moved_on = snapshot.is_users_doing(&git.path_of("logs/HEAD")?);
        if let Some(commit) = landed_commit(&journal.state(), git) {
            journal.record(RunEvent::Landed { commit })?;
        }
        let state = journal.state();
        let has_landed = *snapshot.head() != state.progress.head;
        if has_landed {
            write_last_record(&state, store)?;
        }
        if has_user_moved_on {
            reporter.warn("You have used git here since the run died, so its unfinished attempt is left as you have it.");
            snapshot.restore_metadata()?;
            snapshot.restore_users_files()?;
            clear_unearned_ticks_on_disk(&state, git)?;
        } else if has_landed {
            // Only the index may be behind.
            git.run(&["reset", "--quiet"])?;
        } else {
            let edited = users_edit_of_checklist(&state, git, snapshot);
            // After a crash, it is not sure that all of the attempt is the model's.
            if let Some(kept_at) = self.roll_back(snapshot)?.filter(|_| self.users_since.is_none())
            {
                journal.record(RunEvent::CutShort { kept_at })?;
            }
            let checklist = edited.map_or_else(|| state.progress.checklist.clone(), Arc::new);
            if !checklist.text.is_empty() {
                checklist.write(&git.root.join(state.checklist_path()))?;
            }
            journal.record(RunEvent::PlanChanged { checklist })?;
        }
        journal.record(RunEvent::Interrupted)
    }

    /// Returns where the attempt is kept.
    fn roll_back(&self, snapshot: &mut Snapshot) -> Result<Option<Revision>> {
        snapshot.restore_protected()?;
        let Some(kept_at) = snapshot.archive_and_reset("An attempt that was cut short")? else {
            return Ok(None);
        };
        let mut files = self.git.changed_paths(snapshot.base_tree(), &kept_at.tree())?;
        if files.len() > NAMED_FILES {
            files.splice(NAMED_FILES.., ["more".to_owned()]);
        }
        self.reporter.note(format!(
            "The unfinished attempt is kept at {kept_at}.\nIt changed {}.",
            files.join(", ")
        ));
        Ok(Some(kept_at))
    }

    /// Keeps what the workers had begun, and removes their checkouts and branches.
    pub(super) fn remove_workers(&self) -> Result<()> {
        let Self { journal, store, git, .. } = self;
        let workers = store.path("workers");
        if !workers.exists() {
            return Ok(());
        }
        for number in (1..=MAX_WORKERS).filter(|number| workers.join(number.to_string()).exists()) {
            let state = journal.state();
            let location = state.location.of_worker(number, git);
            let checkout = location.git(git);
            let own_store = store.of_worker(number, &checkout.root);
            if checkout.root.join(".git").exists()
                && let Some(mut snapshot) =
                    Snapshot::load(&checkout, &own_store, self.users_since, self.reporter)?
            {
                self.roll_back(&mut snapshot)?;
                snapshot.close()?;
            }
            // In the first release, a worker kept a finished change in a state of its own.
            for change in own_store.load()?.map(|own| own.progress.queue).unwrap_or_default() {
                if state.progress.assigned.contains(&change.id) {
                    journal.record(RunEvent::Queued { change })?;
                }
            }
            remove_worktree(git, &checkout.root)?;
            let branch = format!("refs/heads/{}", location.branch);
            remove_file(&git.path_of(&format!("{branch}.lock"))?)?;
            git.delete_ref(&branch)?;
        }
        journal.record(RunEvent::WorkersRemoved)?;
        remove_folder(&workers)
    }
}

/// The checklist on disk, if it may be the user who has edited it since a crash. Whoever it was, a new
/// tick may be the model's, or one whose commit never came.
fn users_edit_of_checklist(state: &State, git: &Git, snapshot: &Snapshot) -> Option<Checklist> {
    let (file, known) = (git.root.join(state.checklist_path()), &state.progress.checklist);
    let on_disk = Checklist::read(&file, &known.reading).ok()?.without_ticks_beyond(known).ok()?;
    let is_users =
        snapshot.follows_crash() && (known.is_kept_by(&on_disk) || snapshot.is_users_doing(&file));
    is_users.then_some(on_disk)
}

fn clear_unearned_ticks_on_disk(state: &State, git: &Git) -> Result<()> {
    let (path, known) = (state.checklist_path(), &state.progress.checklist);
    let is_another_branchs = git.branch().as_ref() != Some(&state.location.branch)
        && !git.status()?.tracked.contains(&path)
        && git.find_blob(&TreeId::new("HEAD"), &path)?.is_some();
    let file = git.root.join(path);
    match Checklist::read(&file, &known.reading) {
        Ok(on_disk) if !is_another_branchs => on_disk.without_ticks_beyond(known)?.write(&file),
        _ => Ok(()),
    }
}

/// Leaves nothing of a run that has done no work. `users_branch` is where the user was.
pub(super) fn dismantle(
    cx: &RunContext,
    checkout: &Checkout,
    users_branch: Option<&str>,
) -> Result<()> {
    let (git, location) = (&checkout.git, &cx.location);
    Recovery::of(cx, checkout).recover()?;
    if location.worktree.is_some() {
        remove_worktree(&cx.origin, &git.root)?;
    } else if git.branch().as_ref() == Some(&location.branch) {
        match users_branch {
            Some(branch) => git.run(&["switch", branch])?,
            None => git.run(&["switch", "--detach", &location.start_commit])?,
        };
    }
    cx.origin.delete_ref(&format!("refs/heads/{}", location.branch))
}
