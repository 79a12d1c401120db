//! The files that git obeys: its configuration and its hooks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use codeauto_sys::lock;
use serde::{Deserialize, Serialize};

use super::attribution::Attribution;
use super::backup::{FileBackup, Move, files_in};
use crate::error::Result;
use crate::git::Git;
use crate::state::reporter::Reporter;
use crate::state::store::Store;

/// Git's files that decide what it runs and sees, and those of a merge or rebase that is under way.
const GIT_FILES: &[&str] = &[
    "config",
    "config.worktree",
    "info/attributes",
    "info/exclude",
    "info/grafts",
    "info/sparse-checkout",
    "CHERRY_PICK_HEAD",
    "MERGE_HEAD",
    "REVERT_HEAD",
    "rebase-apply",
    "rebase-merge",
];

/// The sections of git's configuration that decide what it runs, sees or commits.
const GUARDED_SECTIONS: &str = "apply commit core diff extensions filter gpg hook include includeif index merge status trailer";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct GitMetadata {
    pub(super) hooks: PathBuf,
    #[serde(rename = "git_controls")]
    files: BTreeSet<PathBuf>,
}

impl GitMetadata {
    /// Also returns where the index is, which the same call to git tells.
    pub(super) fn read(git: &Git) -> Result<(Self, PathBuf)> {
        let mut paths = git.paths_of(&[&["hooks", "index"], GIT_FILES].concat())?.into_iter();
        let (hooks, index) = (paths.next().unwrap_or_default(), paths.next().unwrap_or_default());
        let files = paths.chain(hooks_in(&hooks)).collect();
        Ok((Self { hooks, files }, index))
    }

    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().cloned()
    }

    /// With the hooks that have come since.
    pub(super) fn files_now(&self) -> BTreeSet<PathBuf> {
        self.files().chain(hooks_in(&self.hooks)).collect()
    }

    /// Takes a file, as it is now, for the user's.
    pub(super) fn adopt(&mut self, file: PathBuf, backup: &FileBackup) -> Result<()> {
        backup.update(&file)?;
        self.files.insert(file);
        Ok(())
    }

    /// Restores what a coder or a check may have changed, and says what that was. Such a file could
    /// make git run anything, so it is restored in doubt too.
    pub(super) fn restore(
        &self,
        backup: &FileBackup,
        git: &Git,
        attribution: &Attribution,
    ) -> Result<Vec<String>> {
        let mut violations = Vec::new();
        for path in self.files_now() {
            if !backup.has_changed(&path) {
                continue;
            }
            let is_read_only = [".git/config", ".git/hooks", ".git/info"]
                .iter()
                .any(|name| path.ancestors().take(2).any(|path| path.ends_with(name)));
            let is_users = attribution.is_users_doing(&path)
                || (attribution.is_confined && is_read_only)
                || (path.ends_with("config")
                    && is_users_configuration(&path, &backup.copy_of(&path), attribution));
            if is_users {
                backup.update(&path)?;
            } else if backup.restore(&path)? {
                violations.push(format!(
                    "It changed git's own {}.",
                    path.strip_prefix(&git.root).unwrap_or(&path).display()
                ));
            }
        }
        Ok(violations)
    }

    pub(super) fn relocate(&mut self, moved: &Move, backup: &FileBackup) -> Result<()> {
        moved.follow(&mut self.hooks, backup)?;
        for mut file in std::mem::take(&mut self.files) {
            moved.follow(&mut file, backup)?;
            self.files.insert(file);
        }
        Ok(())
    }
}

/// The metadata as it was before there were workers. With models at work in other checkouts, what is
/// on disk may be their doing at any moment, so this is what a snapshot goes by.
pub(super) struct SharedMetadata {
    metadata: GitMetadata,
    backup: FileBackup,
}

impl SharedMetadata {
    /// Says what had been changed.
    pub(super) fn restore(&self, git: &Git, is_confined: bool) -> Result<Vec<String>> {
        self.metadata.restore(
            &self.backup,
            git,
            &Attribution { is_confined, ..Attribution::default() },
        )
    }

    /// Gives a checkout's own metadata and backup this version of the files that they have in common.
    pub(super) fn copy_to(&self, own: &mut GitMetadata, backup: &FileBackup) -> Result<()> {
        let shared = &self.metadata;
        own.files.extend(shared.files().filter(|path| path.starts_with(&own.hooks)));
        for path in &own.files {
            if shared.files.contains(path) || path.starts_with(&shared.hooks) {
                backup.copy_from(&self.backup, path)?;
            }
        }
        Ok(())
    }
}

/// The lock on what all checkouts of a run share: git's configuration, hooks, refs and list of worktrees.
#[derive(Clone, Default)]
pub(crate) struct RepositoryLock(Arc<Mutex<Option<SharedMetadata>>>);

impl RepositoryLock {
    /// Runs a step that reads or writes those, while no other checkout does. It cannot await.
    pub(crate) fn with<T>(&self, step: impl FnOnce() -> T) -> T {
        self.with_shared(|_| step())
    }

    pub(super) fn with_shared<T>(&self, step: impl FnOnce(Option<&SharedMetadata>) -> T) -> T {
        step(lock(&self.0).as_ref())
    }

    /// Backs the metadata up, for as long as there are workers.
    pub(crate) fn share_metadata(
        &self,
        git: &Git,
        store: &Store,
        reporter: &Reporter,
    ) -> Result<()> {
        let (metadata, backup) =
            (GitMetadata::read(git)?.0, FileBackup::new(store, &git.root, reporter));
        backup.fill(metadata.files())?;
        *lock(&self.0) = Some(SharedMetadata { metadata, backup });
        Ok(())
    }

    pub(crate) fn release_metadata(&self) {
        *lock(&self.0) = None;
    }
}

fn hooks_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    files_in(folder).filter(|path| !path.to_string_lossy().ends_with(".sample"))
}

/// All checkouts share one configuration. A new remote or address in it has no effect on the checks, so
/// that is the user's, unless the coder has run a command for it.
fn is_users_configuration(file: &Path, copy: &Path, attribution: &Attribution) -> bool {
    let is_coders =
        attribution.has_run(&["git", "config"]) || attribution.has_run(&["git", "remote"]);
    let is_guarded = |section: &&str| {
        let name = section.split([' ', ']']).next().unwrap_or_default().to_lowercase();
        GUARDED_SECTIONS.split(' ').any(|guarded| guarded == name)
            || (is_coders && name != "branch")
    };
    let guarded = |path: &Path| -> Option<String> {
        let text = fs::read_to_string(path).ok()?;
        Some(text.split('[').filter(is_guarded).map(str::trim_end).collect())
    };
    guarded(file) == guarded(copy)
}
