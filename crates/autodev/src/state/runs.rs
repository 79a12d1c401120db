//! All the runs of a repository, in whichever of its checkouts they were started.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;

use codeauto_core::internal::text::digest;
use codeauto_sys::fs::Lock;

use super::event::RunEvent;
use super::migrate;
use super::progress::Status;
use super::run::State;
use super::store::{Store, already_running};
use crate::disk;
use crate::error::{Result, refuse};
use crate::git::{Origin, run_name};

pub(crate) struct Runs {
    pub(crate) origin: Origin,
    shared: PathBuf,
}

/// A run as it stood when it was looked at.
pub(crate) struct Run {
    pub(crate) store: Store,
    pub(crate) state: State,
    pub(crate) is_alive: bool,
}

/// The sole right to work on a run.
pub(crate) struct Claim {
    pub(crate) branch: String,
    pub(crate) store: Store,
    _lock: Lock,
}

impl Drop for Claim {
    /// A name that was never used is free again.
    fn drop(&mut self) {
        if !self.store.has_state() {
            // A folder that stays holds only a lock, and harms nothing.
            drop(disk::remove(&self.store.folder()));
        }
    }
}

impl Runs {
    pub(crate) fn open(origin: Origin) -> Result<Self> {
        let shared = origin.common_folder.join("codeauto");
        migrate::move_old_runs(&origin, &shared)?;
        Ok(Self { origin, shared })
    }

    pub(crate) fn store_of(&self, branch: &str) -> Store {
        Store::new(&self.shared, run_name(branch), self.origin.root())
    }

    /// Where copies of the user's files are kept, by this release and by earlier ones.
    pub(crate) fn set_aside_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.shared.clone(), self.origin.git_folder.join("codeauto")];
        folders.dedup();
        folders.into_iter().map(|folder| folder.join("set-aside")).collect()
    }

    /// Remembers the last `.worktreeinclude` that the user has agreed to.
    pub(crate) fn approval_file(&self) -> PathBuf {
        self.shared.join("approved-worktreeinclude")
    }

    /// The newest first.
    pub(crate) fn all(&self) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        for folder in disk::entries(&self.shared.join("runs"))? {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            runs.extend(Run::look_at(Store::new(&self.shared, &name, self.origin.root()))?);
        }
        runs.sort_by_key(|run| Reverse(run.state.progress.started_at));
        Ok(runs)
    }

    /// For each plan, the run that a command in this checkout is about: one that is going on, else the one
    /// whose branch is checked out, else the last that was started here. They come in that order too.
    pub(crate) fn current(&self) -> Result<Vec<Run>> {
        let branch = self.origin.branch();
        let checkout = self.origin.checkout_name();
        let is_checked_out = |run: &Run| Some(&run.state.location.branch) == branch.as_ref();
        let mut runs = self.all()?;
        runs.retain(|run| run.state.location.checkout == checkout || is_checked_out(run));
        if let Some(place) = runs.iter().position(is_checked_out) {
            // A later run that was started from that branch has taken the place of its run.
            let tip = self.origin.head();
            let goes_on_from_it =
                |run: &Run| Some(&run.state.location.start_commit) == tip.as_ref();
            let place = runs[..place].iter().position(goes_on_from_it).unwrap_or(place);
            runs[..=place].rotate_right(1);
        }
        runs.sort_by_key(|run| !run.is_alive);
        let mut plans = HashSet::new();
        runs.retain(|run| plans.insert(run.state.plan_path()));
        Ok(runs)
    }

    /// The run on `branch`, or without one the first of the [`current`](Self::current) runs.
    pub(crate) fn find(&self, branch: Option<&str>) -> Result<Option<Run>> {
        let Some(branch) = branch else { return Ok(self.current()?.into_iter().next()) };
        match self.all()?.into_iter().find(|run| run.state.location.branch == branch) {
            Some(run) => Ok(Some(run)),
            None => refuse(format!(
                "no run on {branch} is on record here. codeauto autodev audit judges any branch."
            )),
        }
    }

    pub(crate) fn get(&self, branch: Option<&str>) -> Result<Run> {
        self.find(branch)?.map_or_else(no_run, Ok)
    }

    /// Waits for a run that has been asked to stop, and refuses one that is going on.
    pub(crate) fn claim(&self, branch: &str) -> Result<Claim> {
        let store = self.store_of(branch);
        Ok(Claim { branch: branch.to_owned(), _lock: store.lock()?, store })
    }

    /// The sole right to work through this plan in this checkout.
    pub(crate) fn lock_plan(&self, plan: &str) -> Result<Lock> {
        let name = digest(format!("{}\n{plan}", self.origin.checkout_name()).as_bytes());
        let lock = disk::try_lock(&self.shared.join("locks").join(&name[..16]))?;
        lock.map_or_else(already_running, Ok)
    }

    /// The sole right to a branch's name that no other run has. The item is in the name, because runs on
    /// other machines may start in the same minute.
    pub(crate) fn claim_new(&self, item: Option<&str>) -> Result<Claim> {
        // Git cannot have a branch `autodev` beside branches under `autodev/`.
        let separator = if self.origin.tip_of("autodev").is_some() { '-' } else { '/' };
        let mut base = format!("autodev{separator}{}", jiff::Zoned::now().strftime("%Y%m%d-%H%M"));
        if let Some(id) = item {
            base.push('-');
            base.extend(id.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '-' }));
        }
        let mut branch = base.clone();
        let mut number = 1;
        loop {
            let store = self.store_of(&branch);
            if self.origin.tip_of(&branch).is_none()
                && !store.has_state()
                && let Some(lock) = store.try_lock()?
                && !store.has_state()
            {
                return Ok(Claim { branch, store, _lock: lock });
            }
            number += 1;
            branch = format!("{base}-{number}");
        }
    }
}

impl Run {
    /// This does not wait for a run that is going on.
    pub(crate) fn look_at(store: Store) -> Result<Option<Self>> {
        if !store.has_state() {
            return Ok(None);
        }
        let is_alive = store.try_lock()?.is_none();
        let Some(mut state) = store.load()? else { return Ok(None) };
        if state.progress.status == Status::Running && !is_alive {
            let reason = Some("its process has died".to_owned());
            state.apply(&RunEvent::Interrupted, None);
            state.apply(&RunEvent::Ended { status: Status::Stopped, reason }, None);
        }
        Ok(Some(Self { store, state, is_alive }))
    }
}

fn no_run<T>() -> Result<T> {
    refuse("there has been no run in this checkout. Start one with codeauto autodev run.")
}
