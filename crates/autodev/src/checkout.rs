//! A checkout that a run works in: the user's own, the run's worktree, or a worker's.
//!
//! Each piece of work in it is a [`Transaction`], which begins with a [`Snapshot`]. So whatever a
//! coder or a check does there can be noticed, kept on a ref and undone.

mod attribution;
mod backup;
pub(crate) mod copy;
mod index;
mod kinds;
mod links;
mod metadata;
mod passes;
mod refs;
mod snapshot;
mod transaction;
mod users_files;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use codeauto_sys::fs::{copy_faithfully, if_exists};

pub(crate) use self::attribution::CoderActivity;
pub(crate) use self::metadata::RepositoryLock;
pub(crate) use self::snapshot::{KEPT_REFS, Snapshot};
pub(crate) use self::transaction::Transaction;
use crate::check::{Checker, CommandResult};
use crate::error::{At, Error, Result};
use crate::git::Git;
use crate::state::store::{Store, remove_folder};
use crate::state::{Journal, State};

pub(crate) struct Checkout {
    pub(crate) git: Git,
    pub(crate) branch: String,
    /// Holds its snapshot.
    pub(crate) store: Store,
    pub(crate) checker: Checker,
    pub(crate) journal: Journal,
    pub(crate) lock: RepositoryLock,
    /// In a worker's checkout: the run as it stood when the worker got its item.
    pub(crate) pinned: Option<Arc<State>>,
}

impl Checkout {
    /// The run as this checkout has it. That is what its head, checklist and baseline are.
    pub(crate) fn state(&self) -> Arc<State> {
        self.pinned.clone().unwrap_or_else(|| self.journal.state())
    }

    pub(crate) fn is_worker(&self) -> bool {
        self.pinned.is_some()
    }

    /// Verify may fail as it did before the run, if the user has allowed that.
    pub(crate) fn excused(&self, mut result: CommandResult) -> CommandResult {
        let state = self.journal.state();
        if let Some(known) = &state.progress.known_failures
            && state.config.verify_command.as_ref() == Some(&result.command)
        {
            result.excuse(known);
        }
        result
    }

    pub(crate) fn checklist_file(&self) -> PathBuf {
        self.git.root.join(self.state().checklist_path())
    }

    pub(crate) fn write_checklist(&self) -> Result<()> {
        let checklist = &self.state().progress.checklist;
        // Until it is drafted, there is no checklist.
        if checklist.text.is_empty() { Ok(()) } else { checklist.write(&self.checklist_file()) }
    }

    /// Puts the branch and the checklist in place, in a new worktree unless this is the user's
    /// checkout, `origin`. It can be repeated after a crash.
    pub(crate) fn create(&self, origin: &Git) -> Result<()> {
        let (state, root) = (self.state(), &self.git.root);
        let head = &state.progress.head;
        if *root != origin.root {
            remove_folder(root)?;
            let add = [
                "worktree",
                "add",
                "--force",
                "--force",
                "--detach",
                &root.to_string_lossy(),
                head,
            ];
            self.lock.with(|| origin.run(&add))?;
            copy::equip(origin, root, &head.tree())?;
            // The text is written below, and this gives the file the user's BOM and line ends.
            let original = origin.root.join(state.checklist_path());
            if_exists(copy_faithfully(&original, &self.checklist_file())).at(&original)?;
        }
        self.lock.with(|| self.git.run(&["switch", "--no-track", "-C", &self.branch, head]))?;
        self.write_checklist()
    }

    /// Moves a worker's checkout to the head that is pinned now.
    pub(crate) fn catch_up(&self) -> Result<()> {
        let head = &self.state().progress.head;
        self.lock
            .with(|| self.git.run(&["checkout", "--quiet", "--force", "-B", &self.branch, head]))?;
        self.write_checklist()
    }

    pub(crate) async fn run_setup(&self, command: &str) -> Result<()> {
        let result = self.checker.run_setup(command).await?;
        if !result.has_passed() {
            return Err(Error::Failed(format!(
                "the setup failed. Give another with --setup.\n{result}"
            )));
        }
        Ok(())
    }

    pub(crate) fn begin(&self) -> Result<Transaction<'_>> {
        self.lock.with_shared(|shared| {
            if let Some(shared) = shared {
                for violation in
                    shared.restore(&self.git, self.checker.shell.can_protect_files())?
                {
                    self.checker
                        .reporter
                        .warn(format!("A worker went too far. {violation} That was undone."));
                }
            }
            let snapshot = Snapshot::take(self, shared)?;
            Ok(Transaction::new(self, snapshot))
        })
    }
}

/// In a monorepo, installs and builds write to its root, which is outside the workspace.
pub(crate) fn writable_around(git: &Git) -> Vec<String> {
    if git.prefix.is_empty() { Vec::new() } else { vec![git.root.to_string_lossy().into_owned()] }
}

pub(crate) fn remove_worktree(git: &Git, root: &Path) -> Result<()> {
    remove_folder(root)?;
    if let Some(folder) = root.parent() {
        // This fails while the project has other checkouts there.
        drop(std::fs::remove_dir(folder));
    }
    // This fails only for a checkout that git has not heard of yet.
    git.try_run(&["worktree", "remove", "--force", "--force", &root.to_string_lossy()]);
    Ok(())
}
