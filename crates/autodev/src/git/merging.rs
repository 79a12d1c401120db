//! A merge of two commits, as far as git can take it.

use super::ids::{CommitId, TreeId};
use super::repository::Git;
use super::trees;
use crate::error::{Result, refuse};

#[derive(Clone)]
pub(crate) struct Merging {
    pub(crate) ours: CommitId,
    pub(crate) theirs: CommitId,
    /// The last commit that both have.
    pub(crate) fork: CommitId,
    /// The files that git could not merge.
    pub(crate) conflicts: Vec<String>,
    /// What git has made, with its markers.
    pub(crate) marked: TreeId,
    /// The same, with those files as the other side has them. A resolution is judged as a change to this,
    /// because no check could make sense of the markers.
    pub(crate) start: TreeId,
}

impl Merging {
    /// The plan stays as we have it. Only the controller merges that.
    pub(crate) fn of(git: &Git, [ours, theirs]: [&CommitId; 2], plan_path: &str) -> Result<Self> {
        let Some(fork) = git.merge_base(ours, theirs) else {
            return refuse(format!(
                "{theirs:.7} shares no history with {ours:.7}, so it cannot be merged. In a shallow clone, run git fetch --unshallow."
            ));
        };
        let (merged, conflicts) = trees::merge_with_markers(git, ours, theirs)?;
        let mut conflicts = conflicts.unwrap_or_default();
        conflicts.retain(|path| path != plan_path);
        let marked = trees::take(git, &merged, &ours.tree(), &[plan_path.to_owned()])?;
        let start = trees::take(git, &marked, &theirs.tree(), &conflicts)?;
        Ok(Self { ours: ours.clone(), theirs: theirs.clone(), fork, conflicts, marked, start })
    }

    /// The files of `tree` that still have git's markers, which name the two commits.
    pub(crate) fn unresolved_in(&self, git: &Git, tree: &TreeId) -> Result<Vec<String>> {
        let markers = [format!("<<< {}", self.ours), format!(">>> {}", self.theirs)];
        trees::files_with(git, tree, &markers, &self.conflicts)
    }

    /// What our side has changed in the files that conflict, as a diff.
    pub(crate) fn our_change(&self, git: &Git) -> Result<String> {
        let tree = trees::take(git, &self.fork.tree(), &self.ours.tree(), &self.conflicts)?;
        git.run(&["diff-tree", "-p", &self.fork.tree(), &tree])
    }
}
