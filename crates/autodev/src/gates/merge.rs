//! A merge is judged as a change to the other side's files. These gates find what that could not show.

use std::collections::BTreeSet;

use codeauto_core::internal::text::one_line;

use super::{Rejection, Rules, guard};
use crate::error::Result;
use crate::git::{Git, TreeId};
use crate::syntax::{Weakening, is_test_file};

const MAX_LINE_CHARS: usize = 200;

pub(super) fn unresolved(git: &Git, tree: &TreeId, rules: &Rules) -> Result<Option<Rejection>> {
    let Some(merging) = &rules.merging else { return Ok(None) };
    if !rules.may_be_empty && rules.changes(git, &merging.start, tree)?.is_empty() {
        return Ok(Some(Rejection::DropsOurSide(merging.conflicts.clone())));
    }
    let paths = merging.unresolved_in(git, tree)?;
    Ok((!paths.is_empty()).then_some(Rejection::Unresolved(paths)))
}

/// How `tree` weakens our side's checks, but for what the other side has done to them, and the cases that it loses.
pub(super) fn weakenings(git: &Git, tree: &TreeId, rules: &Rules) -> Result<Vec<Weakening>> {
    let Some(merging) = &rules.merging else { return Ok(Vec::new()) };
    let (theirs, _) = guard(git, [&merging.fork.tree(), &merging.theirs.tree()], rules)?;
    let (mut found, _) = guard(git, [&merging.ours.tree(), tree], rules)?;
    // Any other file is as git has merged it.
    let changed = git.changed_paths(&merging.start, tree)?;
    found.retain(|it| merging.conflicts.contains(&it.path) || changed.contains(&it.path));
    found.retain(|it| !theirs.contains(it));
    for path in merging.conflicts.iter().filter(|path| is_test_file(path)) {
        let read = |tree: &TreeId| git.read(tree, path).map(Option::unwrap_or_default);
        let before = read(&merging.fork.tree())?;
        let merged = read(tree)?;
        for side in [&merging.ours, &merging.theirs] {
            if let Some(line) = lost_line(&before, &read(&side.tree())?, &merged) {
                let problem = format!(
                    "the merge lacks this line of {side:.7}: {}",
                    one_line(line, MAX_LINE_CHARS)
                );
                found.push(Weakening::of_test(path, problem));
            }
        }
    }
    Ok(found)
}

/// A line that one `side` has added, such as a row in a table of cases, and whose words no line of the merge has.
/// Two imports may rightly become one line.
fn lost_line<'a>(before: &str, side: &'a str, merged: &str) -> Option<&'a str> {
    fn words(line: &str) -> BTreeSet<&str> {
        line.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .collect()
    }
    let old = BTreeSet::from_iter(before.lines().map(str::trim));
    let kept = Vec::from_iter(merged.lines().map(words));
    let mut added = side.lines().map(str::trim).filter(|line| !old.contains(line));
    added.find(|line| !kept.iter().any(|other| words(line).is_subset(other)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_may_not_be_lost_and_imports_may_be_joined() {
        let side = "from a import x, y\n    ([2], '0 and 1'),\n";
        let with_row = |row: &str| format!("from a import x, y, z\n    ([3], '0'),\n{row}");
        assert_eq!(lost_line("from a import x", side, &with_row("([2], '0 and 1'),")), None);
        assert_eq!(lost_line("from a import x", side, &with_row("")), Some("([2], '0 and 1'),"));
    }
}
