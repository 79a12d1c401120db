//! The files that git obeys: its configuration and its hooks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files_in;
use super::vault::Vault;
use crate::error::Result;
use crate::git::Git;
use crate::store::Store;

/// Git's files that decide what it runs and sees, and those of a merge or rebase that is under way.
const GIT_CONTROLS: &[&str] = &[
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
pub(super) struct Controls {
    pub(super) hooks: PathBuf,
    git_controls: BTreeSet<PathBuf>,
}

impl Controls {
    pub(super) fn note(git: &Git) -> Result<Self> {
        let hooks = git.path_of("hooks")?;
        let git_controls =
            git.paths_of(GIT_CONTROLS)?.into_iter().chain(hooks_in(&hooks)).collect();
        Ok(Self { hooks, git_controls })
    }

    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.git_controls.iter().cloned()
    }

    /// Says what had been changed.
    pub(super) fn put_back(
        &self,
        vault: &Vault,
        git: &Git,
        is_users_doing: impl Fn(&Path) -> bool,
    ) -> Result<Vec<String>> {
        let mut offences = Vec::new();
        for path in self.files().chain(hooks_in(&self.hooks)).collect::<BTreeSet<_>>() {
            // Making or pushing a branch in another checkout writes to the shared configuration.
            let essence = |path: &Path| {
                fs::read_to_string(path).ok().map(|config| without_branch_sections(&config))
            };
            let is_as_good =
                path.ends_with("config") && essence(&path) == essence(&vault.copy_of(&path));
            if !is_as_good && !is_users_doing(&path) && vault.put_back(&path)? {
                offences.push(format!(
                    "It changed git's own {}.",
                    path.strip_prefix(&git.root).unwrap_or(&path).display()
                ));
            }
        }
        Ok(offences)
    }
}

/// Keeps the controls that all workers share. Without it, one worker's bench could take what
/// another's model has just done for the way things were.
pub(crate) struct Warden {
    controls: Controls,
    vault: Vault,
    git: Git,
}

impl Warden {
    pub(crate) fn post(git: &Git, store: &Store) -> Result<Self> {
        let (controls, vault) = (Controls::note(git)?, Vault::new(store, &git.root));
        vault.fill(controls.files())?;
        Ok(Self { controls, vault, git: git.clone() })
    }

    pub(crate) fn put_back(&self) -> Result<Vec<String>> {
        self.controls.put_back(&self.vault, &self.git, |_| false)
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
