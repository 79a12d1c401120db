//! The files that git obeys: its configuration and its hooks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use codeauto_sys::lock;
use serde::{Deserialize, Serialize};

use super::backup::{FileBackup, files_in};
use crate::error::Result;
use crate::git::Git;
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

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct GitMetadata {
    pub(super) hooks: PathBuf,
    #[serde(rename = "git_controls")]
    files: BTreeSet<PathBuf>,
}

impl GitMetadata {
    pub(super) fn read(git: &Git) -> Result<Self> {
        let hooks = git.path_of("hooks")?;
        let files = git.paths_of(GIT_FILES)?.into_iter().chain(hooks_in(&hooks)).collect();
        Ok(Self { hooks, files })
    }

    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().cloned()
    }

    /// Says what had been changed.
    pub(super) fn restore(
        &self,
        backup: &FileBackup,
        git: &Git,
        is_users_doing: impl Fn(&Path) -> bool,
    ) -> Result<Vec<String>> {
        let mut violations = Vec::new();
        for path in self.files().chain(hooks_in(&self.hooks)).collect::<BTreeSet<_>>() {
            // Making or pushing a branch in another checkout writes to the shared configuration.
            let settings = |path: &Path| {
                fs::read_to_string(path).ok().map(|config| without_branch_sections(&config))
            };
            let is_equivalent =
                path.ends_with("config") && settings(&path) == settings(&backup.copy_of(&path));
            if !is_equivalent && !is_users_doing(&path) && backup.restore(&path)? {
                violations.push(format!(
                    "It changed git's own {}.",
                    path.strip_prefix(&git.root).unwrap_or(&path).display()
                ));
            }
        }
        Ok(violations)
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
    pub(super) fn restore(&self, git: &Git) -> Result<Vec<String>> {
        self.metadata.restore(&self.backup, git, |_| false)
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
    pub(crate) fn share_metadata(&self, git: &Git, store: &Store) -> Result<()> {
        let (metadata, backup) = (GitMetadata::read(git)?, FileBackup::new(store, &git.root));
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

fn without_branch_sections(config: &str) -> String {
    config
        .split("\n[")
        .filter(|section| !section.starts_with("branch "))
        .map(str::trim_end)
        .collect()
}
