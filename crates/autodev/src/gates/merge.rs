//! A merge is judged as a change to the other side's files, so these gates look after our side.

use super::{Rejection, Rules, guard};
use crate::error::Result;
use crate::git::{Git, TreeId};
use crate::syntax::Weakening;

pub(super) fn unresolved(git: &Git, tree: &TreeId, rules: &Rules) -> Result<Option<Rejection>> {
    let Some(merging) = &rules.merging else { return Ok(None) };
    let paths = merging.unresolved_in(git, tree)?;
    Ok((!paths.is_empty()).then_some(Rejection::Unresolved(paths)))
}

/// How `tree` weakens our side's checks, but for what the other side has done to them.
pub(super) fn weakenings(git: &Git, tree: &TreeId, rules: &Rules) -> Result<Vec<Weakening>> {
    let Some(merging) = &rules.merging else { return Ok(Vec::new()) };
    let (theirs, _) = guard(git, [&merging.fork.tree(), &merging.theirs.tree()], rules)?;
    let (mut found, _) = guard(git, [&merging.ours.tree(), tree], rules)?;
    // Any other file is as git has merged it.
    let changed = git.changed_paths(&merging.start, tree)?;
    found.retain(|it| merging.conflicts.contains(&it.path) || changed.contains(&it.path));
    found.retain(|it| !theirs.contains(it));
    Ok(found)
}
