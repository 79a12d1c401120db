//! What a change is held to.

use codeauto_core::internal::mask::Mask;

use crate::error::Result;
use crate::git::{Change, Git, Merging, TreeId};
use crate::plan::scope::Scope;
use crate::plan::{Checklist, Evidence, Item, ItemId, MayChange, REPAIR_ID};
use crate::syntax::Weakening;

#[derive(Clone, Default)]
pub(crate) struct Rules {
    pub(crate) item: ItemId,
    /// From the repository's root. A tick is no part of a change.
    pub(crate) checklist_path: String,
    /// The candidate is a commit that has its ticks already. Any other must leave the plan alone.
    pub(crate) has_ticks: bool,
    /// Where the commands run: empty, or ending in `/`.
    pub(crate) folder: String,
    pub(crate) verify: Option<String>,
    /// From the item's `verify:` line. Unlike the other checks, it shows that the work is done.
    pub(crate) own_check: Option<String>,
    /// The checks of the other items that the same commit ticks.
    pub(crate) other_checks: Vec<String>,
    /// The project's own, such as a linter. One that fails without the change too does not count.
    pub(crate) project_checks: Vec<String>,
    /// A change to a page's source needs a walk, if the project has an application or is new.
    pub(crate) needs_walks: bool,
    pub(crate) is_new_project: bool,
    /// The commands, besides verify, whose scripts and settings must stay as they are.
    pub(crate) guarded: Vec<String>,
    /// The files that have to stay as they are, such as the project's commit hooks.
    pub(crate) guarded_files: Vec<String>,
    /// The change has to keep to each of these.
    pub(crate) scopes: Vec<Scope>,
    /// The files that no scope applies to, such as tests that waited for this code and what hooks write.
    pub(crate) exempt_paths: Vec<String>,
    pub(crate) may_change: MayChange,
    /// The secrets that it must not hold. `None` for a commit that is made already, or that a person has accepted.
    pub(crate) mask: Option<Mask>,
    /// An earlier tree whose tests the code has to pass too, though items have rewritten them since.
    pub(crate) old_tests: Option<TreeId>,
    /// The files of the acceptance tests that the change has passed unseen.
    pub(crate) acceptance: Vec<String>,
    /// Why there are none, though some were asked for.
    pub(crate) unconfirmed: Option<String>,
    /// A mutant that survives is a rejection, even of a change that is proven.
    pub(crate) rejects_survivors: bool,
    /// The item asks only that its checks pass.
    pub(crate) only_checks: bool,
    /// It may be done with no change, though it has no check of its own.
    pub(crate) may_be_empty: bool,
    /// Whether to run the checks without the change, and with faults in it.
    pub(crate) proves: bool,
    /// A change to documents alone need not be more than checked.
    pub(crate) require: Evidence,
    /// What even such a change needs: what the item's own line asks.
    pub(crate) minimum: Evidence,
    /// The change is what is left to do of this merge.
    pub(crate) merging: Option<Merging>,
}

impl Rules {
    /// The rules that the plan itself gives an item. Its scope and the run's rules are the caller's to add.
    pub(crate) fn of_item(item: &Item, checklist: &Checklist) -> Self {
        let mut guarded = Vec::from_iter(checklist.items.iter().filter_map(|it| it.verify.clone()));
        guarded.sort_unstable();
        guarded.dedup();
        Self {
            item: item.id.clone(),
            own_check: item.verify.clone(),
            guarded,
            may_change: item.may_change.clone(),
            minimum: item.require.unwrap_or_default(),
            may_be_empty: &*item.id == REPAIR_ID,
            ..Self::default()
        }
    }

    /// A merge brings no behaviour that could be proven, and its conflicts may lie anywhere.
    pub(crate) fn adapt_to_merge(&mut self, merging: Merging) {
        self.proves = false;
        self.require = self.require.min(Evidence::Checked);
        self.scopes.clear();
        self.needs_walks = false;
        self.old_tests = None;
        self.may_be_empty |= merging.conflicts.is_empty();
        self.merging = Some(merging);
    }

    /// For a change that a person has seen and accepted.
    pub(crate) fn waive_all_but_checks(&mut self) {
        self.require = Evidence::Unverified;
        self.minimum = Evidence::Unverified;
        self.scopes.clear();
        self.mask = None;
        self.needs_walks = false;
        self.old_tests = None;
        self.may_change = MayChange::Anything;
        self.may_be_empty = true;
    }

    /// All that must pass, each once, with verify last.
    pub(crate) fn commands(&self) -> Vec<&str> {
        let mut commands = Vec::new();
        for command in self
            .own_check
            .iter()
            .chain(&self.other_checks)
            .chain(&self.project_checks)
            .map(String::as_str)
        {
            if Some(command) != self.verify.as_deref() && !commands.contains(&command) {
                commands.push(command);
            }
        }
        commands.extend(self.verify.as_deref());
        commands
    }

    pub(super) fn allows(&self, weakening: &Weakening) -> Result<bool> {
        Ok(match &self.may_change {
            MayChange::Nothing => false,
            MayChange::Tests(globs) => {
                !weakening.defines_check && Scope::new(globs, &self.folder)?.holds(&weakening.path)
            }
            MayChange::Anything => true,
        })
    }

    /// How two trees differ, but for the checklist.
    pub(crate) fn changes(&self, git: &Git, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        let mut changes = git.changes(from, to)?;
        changes.retain(|change| change.paths().any(|path| *path != self.checklist_path));
        Ok(changes)
    }
}
