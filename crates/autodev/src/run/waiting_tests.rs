//! The tests that wait for their code, as one item meets them.

use crate::error::Result;
use crate::git::{Git, Merge, Revision, TreeId, trees};
use crate::plan::ItemId;

/// The tests of one item.
#[derive(Clone)]
pub(super) struct Tests {
    pub(super) id: ItemId,
    pub(super) kept_at: Revision,
    /// Without them, and with them.
    pub(super) trees: [TreeId; 2],
}

pub(super) struct WaitingTests {
    /// All that the coder has got, the oldest first.
    all: Vec<Tests>,
    /// The base with all of them.
    tree_with_all: TreeId,
    /// Those that the checks do not get, because they still fail.
    left_out: Vec<ItemId>,
    /// The base with the others.
    tree: TreeId,
}

impl Tests {
    /// `None` after a conflict.
    pub(super) fn added_to(&self, git: &Git, tree: &TreeId) -> Result<Option<TreeId>> {
        let [without, with] = &self.trees;
        Ok(clean(trees::merge(git, tree, without, with)?))
    }

    pub(super) fn removed_from(&self, git: &Git, tree: &TreeId) -> Result<Option<TreeId>> {
        let [without, with] = &self.trees;
        Ok(clean(trees::merge(git, tree, with, without)?))
    }
}

impl WaitingTests {
    pub(super) fn none(base: &TreeId) -> Self {
        Self::new(Vec::new(), base.clone())
    }

    pub(super) fn new(all: Vec<Tests>, tree: TreeId) -> Self {
        Self { all, tree_with_all: tree.clone(), left_out: Vec::new(), tree }
    }

    /// Those that the checks get.
    pub(super) fn present(&self) -> impl Iterator<Item = &Tests> {
        self.all.iter().filter(|tests| !self.left_out.contains(&tests.id))
    }

    /// The items whose tests still fail.
    pub(super) fn left_out(&self) -> &[ItemId] {
        &self.left_out
    }

    /// What the checks get differs from this by the item's own change.
    pub(super) fn tree(&self) -> &TreeId {
        &self.tree
    }

    /// What the coder starts from.
    pub(super) fn tree_with_all(&self) -> &TreeId {
        &self.tree_with_all
    }

    /// Keeps these from the checks, and gives them all the others.
    pub(super) fn leave_out(&mut self, git: &Git, base: &TreeId, ids: Vec<ItemId>) -> Result<()> {
        self.left_out = ids;
        if self.left_out.is_empty() {
            self.tree = self.tree_with_all.clone();
            return Ok(());
        }
        let mut tree = base.clone();
        for tests in self.present() {
            tree = tests.added_to(git, &tree)?.unwrap_or(tree);
        }
        self.tree = tree;
        Ok(())
    }
}

fn clean(merge: Merge) -> Option<TreeId> {
    if let Merge::Clean(tree) = merge { Some(tree) } else { None }
}
