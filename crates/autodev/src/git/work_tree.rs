//! A folder of files, with an index that lies outside it. Git is never run from its own `.git`.

use std::path::{Path, PathBuf};

use super::ids::TreeId;
use super::names;
use super::overlap::both;
use super::repository::{Git, MAX_PATHS_AS_ARGUMENTS};
use crate::disk;
use crate::error::Result;

pub(crate) struct WorkTree {
    pub(crate) git: Git,
    pub(crate) index: PathBuf,
}

/// How the files differ from the index.
#[derive(Clone, Default)]
pub(crate) struct Scan {
    /// The tracked files that were written or removed. Their content may be the same.
    pub(crate) touched: Vec<String>,
    /// All that is not tracked, ignored or not. A whole folder ends in `/`.
    pub(crate) others: Vec<String>,
}

impl WorkTree {
    pub(crate) fn new(git: &Git, git_folder: &Path, root: &Path, index: &Path) -> Self {
        let git = git.at(root).with("GIT_DIR", git_folder).with("GIT_WORK_TREE", root);
        Self { git: git.with("GIT_INDEX_FILE", index), index: index.to_owned() }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.git.root
    }

    pub(crate) fn file(&self, path: &str) -> PathBuf {
        names::below(self.root(), path)
    }

    /// Removes the lock that a git which was killed has left behind.
    pub(crate) fn unlock(&self) -> Result<()> {
        disk::remove(&self.index.with_added_extension("lock"))
    }

    /// One half looks at each file and the other at each folder, so they run side by side.
    pub(crate) fn scan(&self) -> Result<Scan> {
        let (others, touched) = both(|| self.others(), || self.touched())?;
        Ok(Scan { touched, others })
    }

    pub(crate) fn touched(&self) -> Result<Vec<String>> {
        self.git.list(&["diff-files", "-z", "--name-only", "--ignore-submodules=all"])
    }

    pub(crate) fn others(&self) -> Result<Vec<String>> {
        self.git.list(&["ls-files", "-z", "--others", "--directory"])
    }

    /// The untracked files at or below `places` that git does not ignore. A repository there is named as
    /// a folder.
    pub(crate) fn unignored(&self, places: &[String]) -> Result<Vec<String>> {
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let mut arguments = vec!["ls-files", "-z", "--others", "--exclude-standard", "--"];
        if places.len() <= MAX_PATHS_AS_ARGUMENTS {
            arguments.extend(places.iter().map(|place| place.trim_end_matches('/')));
        }
        self.git.list(&arguments)
    }

    /// Stages `paths` as they are on disk, and returns the index as a tree.
    pub(crate) fn stage(&self, paths: &[String]) -> Result<TreeId> {
        // Git trips over a name that has changed between file, link and folder, unless it is told.
        let (present, gone): (Vec<_>, Vec<_>) = paths.iter().partition(|path| self.has_file(path));
        if !gone.is_empty() {
            let removal = ["update-index", "--force-remove", "-z", "--stdin"];
            self.git.bytes(&removal, &names::join(gone))?;
        }
        if !present.is_empty() {
            let addition = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            self.git.bytes(&addition, &names::join(present))?;
        }
        self.git.run(&["write-tree"]).map(TreeId::new)
    }

    /// Makes the tracked files `tree`. They are `current`, as the index says, so git need not look at each.
    pub(crate) fn switch(&self, current: &TreeId, tree: &TreeId) -> Result<()> {
        // The current tree is gone if the repository was made anew.
        let Ok(changes) = self.git.changes(current, tree) else { return self.reset(tree) };
        let removes_none =
            changes.iter().all(|change| change.paths().count() == 1 && change.new.is_some());
        // To write a few files by name takes half the time of a walk through both trees.
        let arguments = if removes_none && changes.len() <= MAX_PATHS_AS_ARGUMENTS {
            // Git would start threads to look at the files, which are too few for that to pay.
            let mut arguments = vec![
                "-c",
                "core.preloadIndex=false",
                "restore",
                "--source",
                tree,
                "--staged",
                "--worktree",
                "--",
            ];
            arguments.extend(changes.iter().filter_map(|change| change.new.as_deref()));
            arguments
        } else {
            vec!["read-tree", "-m", "-u", tree]
        };
        // `read-tree -m` refuses to replace an untracked file.
        self.git.run(&arguments).map(drop).or_else(|_| self.reset(tree))
    }

    /// Makes the tracked files `tree`, whatever they are.
    pub(crate) fn reset(&self, tree: &TreeId) -> Result<()> {
        self.git.run(&["read-tree", "--reset", "-u", tree]).map(drop)
    }

    /// Whether git sees a file or a link at `path`. It does not look behind links.
    fn has_file(&self, path: &str) -> bool {
        let file = self.file(path);
        let is_file = file.symlink_metadata().is_ok_and(|it| it.is_file() || it.is_symlink());
        is_file && !disk::is_blocked(self.root(), &file)
    }
}
