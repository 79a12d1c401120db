//! The commit that a workspace's own git has for its files.

use crate::error::Result;
use crate::git::{CommitId, RunRepo, TreeId, trees};

/// Remembers the last one, so that it can be made while the files are being checked out.
#[derive(Default)]
pub(super) struct TreeCommit {
    tree: TreeId,
    head: CommitId,
    commit: CommitId,
}

impl TreeCommit {
    /// `head` if that has `tree`, and else a commit of `tree` on top of it.
    pub(super) fn of(
        &mut self,
        repo: &RunRepo,
        tree: &TreeId,
        head: &CommitId,
    ) -> Result<CommitId> {
        if repo.tree_of_commit(head)? == *tree {
            return Ok(head.clone());
        }
        if self.tree != *tree || self.head != *head {
            let commit = trees::scratch_commit(&repo.git, tree, Some(head), "The work so far")?;
            *self = Self { tree: tree.clone(), head: head.clone(), commit };
        }
        Ok(self.commit.clone())
    }
}
