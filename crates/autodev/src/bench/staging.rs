//! From the files in the checkout to a tree. In a large repository this is most of our own work,
//! so one look at the files serves several steps, and the same content is not staged twice.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use codeauto_core::text::digest;
use codeauto_sys::fs::write_preserving;
use codeauto_sys::lock;
use codeauto_sys::worktree::has_file;

use super::Bench;
use super::kinds::{is_committable, is_installed, is_ours};
use crate::error::{At, Result};
use crate::git::Status;

/// A larger file is left to git.
const LARGEST_HASHED: u64 = 1 << 20;

/// What was staged last. It is kept in memory, where no command of the model's reaches.
pub(super) struct Staged {
    contents: BTreeMap<String, Content>,
    tree: String,
    index: Vec<u8>,
}

#[derive(PartialEq)]
enum Content {
    Missing,
    File(fs::Permissions, String),
}

impl Bench {
    pub(crate) fn unstage(&self) -> Result<()> {
        self.vault.overwrite(&self.before.index)
    }

    /// Unstages all, and says how the files stand. That holds until something writes to the checkout.
    pub(crate) fn look(&self) -> Result<Status> {
        self.unstage()?;
        self.git.status()
    }

    /// Stages what the attempt changed, by name, and returns the tree that this makes.
    pub(crate) fn stage(&self) -> Result<String> {
        self.stage_seen(&self.look()?)
    }

    /// `status` is from the last [`look`](Self::look).
    pub(crate) fn stage_seen(&self, status: &Status) -> Result<String> {
        let root = &self.git.root;
        let new = status
            .untracked
            .iter()
            .filter(|path| self.is_new(path) && !is_installed(root, path, false));
        let paths = status.tracked.iter().chain(new).filter(|path| {
            is_committable(root, path)
                && !self.before.untracked.contains(*path)
                && !is_ours(path)
                && !self.is_users_doing(&root.join(path))
        });
        self.stage_paths(paths.cloned().collect())
    }

    /// Stages the files of an earlier `tree` of the attempt, as they are now.
    pub(crate) fn stage_again(&self, tree: &str) -> Result<String> {
        self.stage_paths(self.git.changed_paths(&self.before.tree, tree)?)
    }

    fn stage_paths(&self, mut paths: Vec<String>) -> Result<String> {
        paths.extend(self.tracked_checklist());
        let contents = contents_of(&self.git.root, &paths);
        let (index, mut staged) = (&self.before.index, lock(&self.staged));
        if let Some(last) = &*staged
            && contents.as_ref() == Some(&last.contents)
            // A command may have had git prune it.
            && self.git.resolve(&format!("{}^{{tree}}", last.tree)).is_some()
        {
            write_preserving(index, &last.index).at(index)?;
            return Ok(last.tree.clone());
        }
        self.unstage()?;
        let tree = self.git.stage(&paths)?;
        let index = fs::read(index).at(index)?;
        *staged = contents.map(|contents| Staged { contents, tree: tree.clone(), index });
        Ok(tree)
    }

    /// Whether git's index is, byte for byte, one that we have made.
    pub(super) fn is_index_ours(&self) -> bool {
        fs::read(&self.before.index).is_ok_and(|index| {
            lock(&self.staged).as_ref().is_some_and(|last| last.index == index)
                || fs::read(self.vault.copy_of(&self.before.index)).is_ok_and(|copy| copy == index)
        })
    }
}

/// `None` if one of them is a link, too large or unreadable.
fn contents_of(root: &Path, paths: &[String]) -> Option<BTreeMap<String, Content>> {
    let content = |path: &str| {
        if !has_file(root, path) {
            return Some(Content::Missing);
        }
        let file = fs::symlink_metadata(root.join(path))
            .ok()
            .filter(|file| file.is_file() && file.len() <= LARGEST_HASHED)?;
        Some(Content::File(file.permissions(), digest(&fs::read(root.join(path)).ok()?)))
    };
    paths.iter().map(|path| Some((path.clone(), content(path)?))).collect()
}
