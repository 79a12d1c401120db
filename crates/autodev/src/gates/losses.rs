//! Finds the tests that passed before a change, and do not pass after it.

use std::collections::BTreeSet;

use super::{Accepted, Rejection, Rules};
use crate::error::Result;
use crate::git::{Change, Git, TreeId};
use crate::plan::MayChange;
use crate::state::Baseline;
use crate::state::results::function_of;
use crate::syntax::is_test_file;

/// A test that is no longer collected is in no diff, but the runner misses its name, or counts fewer.
pub(super) fn lost_tests(
    git: &Git,
    changes: &[Change],
    trees: [&TreeId; 2],
    accepted: &mut Accepted,
    rules: &Rules,
    baseline: &Baseline,
) -> Result<Option<Rejection>> {
    let Some(verify) = &rules.verify else { return Ok(None) };
    let (mut lost, now) = (Vec::new(), &accepted.baseline);
    let names = baseline.tests.lost_in(&now.tests, !now.is_red);
    let renamed =
        if names.is_empty() { BTreeSet::new() } else { words_removed(git, changes, trees)? };
    for name in names {
        // The test guard has made sure that such a test is still there, under another name.
        if now.tests.by_name.contains_key(name) || !renamed.contains(function_of(name)) {
            lost.push(name.to_owned());
        }
    }
    let named = (!lost.is_empty()).then_some(Rejection::NoLongerPassing(lost));
    let Some(loss) = named.or_else(|| fewer_tests(verify, baseline, now)) else { return Ok(None) };
    let is_allowed = match &rules.may_change {
        MayChange::Nothing => false,
        // A count names no file. So with globs, only a change to one of those files can explain it.
        MayChange::Tests(globs) => globs.is_empty() || !accepted.landed.changed_tests.is_empty(),
        MayChange::Anything => true,
    };
    if !is_allowed {
        return Ok(Some(loss));
    }
    accepted.landed.changed_tests.push(loss.to_string());
    Ok(None)
}

/// The words that a file with tests has lost.
fn words_removed(
    git: &Git,
    changes: &[Change],
    [old, new]: [&TreeId; 2],
) -> Result<BTreeSet<String>> {
    let words = |tree, path: &str| -> Result<BTreeSet<String>> {
        let text = git.read(tree, path)?.unwrap_or_default();
        Ok(text.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned).collect())
    };
    let mut removed = BTreeSet::new();
    for change in changes {
        if let Some(path) =
            change.old.as_deref().filter(|path| is_test_file(path) || path.ends_with(".rs"))
        {
            removed
                .extend(&words(old, path)? - &words(new, change.new.as_deref().unwrap_or(path))?);
        }
    }
    Ok(removed)
}

/// A red run has no count that could be compared.
pub(crate) fn fewer_tests(verify: &str, old: &Baseline, new: &Baseline) -> Option<Rejection> {
    let (before, now) = (old.tests_passed.unwrap_or(0), new.tests_passed.unwrap_or(0));
    (now < before && !new.is_red).then(|| Rejection::LostTests {
        command: verify.to_owned(),
        before,
        now,
    })
}
