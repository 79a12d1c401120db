//! Git's index, as the way from files to a tree. In a large repository staging is most of our own
//! work, so the same content is not staged twice.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use codeauto_core::internal::text::digest;
use codeauto_sys::fs::{copy_faithfully, write_preserving};
use codeauto_sys::process::split_nul_ended;
use codeauto_sys::worktree::has_file;

use crate::error::{At, Result};
use crate::git::{Git, TreeId};

/// A larger file is left to git.
const MAX_HASHED_BYTES: u64 = 1 << 20;

pub(super) struct Index {
    file: PathBuf,
    /// A copy of the file as the snapshot found it.
    original: PathBuf,
    /// This is kept in memory, where no command of the model's reaches.
    last: RefCell<Option<Staged>>,
}

struct Staged {
    contents: BTreeMap<String, Content>,
    tree: TreeId,
    index: Vec<u8>,
}

#[derive(PartialEq)]
enum Content {
    Missing,
    File(fs::Permissions, String),
}

impl Index {
    pub(super) fn new(file: PathBuf, original: PathBuf) -> Self {
        Self { file, original, last: RefCell::default() }
    }

    pub(super) fn reset(&self) -> Result<()> {
        copy_faithfully(&self.original, &self.file).at(&self.file)
    }

    /// Stages `paths` and nothing else, and returns the tree that this makes.
    pub(super) fn stage(&self, git: &Git, paths: &[String]) -> Result<TreeId> {
        let contents = contents_of(&git.root, paths);
        let mut last = self.last.borrow_mut();
        if let Some(last) = &*last
            && contents.as_ref() == Some(&last.contents)
            // A command may have had git prune it.
            && git.resolve(&format!("{}^{{tree}}", last.tree)).is_some()
        {
            write_preserving(&self.file, &last.index).at(&self.file)?;
            return Ok(last.tree.clone());
        }
        self.reset()?;
        let tree = git.stage(paths)?;
        let index = fs::read(&self.file).at(&self.file)?;
        *last = contents.map(|contents| Staged { contents, tree: tree.clone(), index });
        Ok(tree)
    }

    /// Whether the file is, byte for byte, one that we have made.
    pub(super) fn is_ours(&self) -> bool {
        fs::read(&self.file).is_ok_and(|index| {
            self.last.borrow().as_ref().is_some_and(|last| last.index == index)
                || fs::read(&self.original).is_ok_and(|original| original == index)
        })
    }
}

/// The entries that git is told not to look at: assume-unchanged and skip-worktree.
pub(super) fn flagged_entries(git: &Git) -> Result<Vec<String>> {
    let mut entries = split_nul_ended(&git.run_with_input(&["ls-files", "-v", "-z"], b"")?);
    entries.retain(|entry| entry.starts_with(|tag: char| tag == 'S' || tag.is_lowercase()));
    Ok(entries)
}

/// `None` if one of them is a link, too large or unreadable.
fn contents_of(root: &Path, paths: &[String]) -> Option<BTreeMap<String, Content>> {
    let content = |path: &str| {
        if !has_file(root, path) {
            return Some(Content::Missing);
        }
        let file = fs::symlink_metadata(root.join(path))
            .ok()
            .filter(|file| file.is_file() && file.len() <= MAX_HASHED_BYTES)?;
        Some(Content::File(file.permissions(), digest(&fs::read(root.join(path)).ok()?)))
    };
    paths.iter().map(|path| Some((path.clone(), content(path)?))).collect()
}
