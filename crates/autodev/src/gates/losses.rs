//! Finds the tests that passed before a change, and do not pass after it.

use super::{Accepted, Rejection, Rules};
use crate::error::Result;
use crate::git::{Change, Git, TreeId};
use crate::plan::MayChange;
use crate::plan::scope::Scope;
use crate::state::Baseline;
use crate::state::results::function_of;
use crate::syntax::may_hold_tests;

/// A test that is no longer collected is in no diff, but the runner misses its name, or counts fewer.
pub(super) fn lost_tests(
    git: &Git,
    changes: &[Change],
    old: &TreeId,
    accepted: &mut Accepted,
    rules: &Rules,
    baseline: &Baseline,
) -> Result<Option<Rejection>> {
    let Some(verify) = &rules.verify else { return Ok(None) };
    let now = &accepted.baseline;
    let mut refused = Vec::new();
    let mut allowed = Vec::new();
    let names = baseline.tests.lost_in(&now.tests, !now.is_red);
    let files = if names.is_empty() { Vec::new() } else { ChangedTests::of(git, changes, old)? };
    for name in names {
        let function = function_of(name);
        let is_home = |file: &&ChangedTests<'_>| {
            let path = file.path.strip_prefix(&rules.folder).unwrap_or(file.path);
            file.old_text.contains(function) || name.starts_with(&format!("{path}::"))
        };
        let homes = Vec::from_iter(files.iter().filter(is_home));
        // The guard and the old tests see to it that such a test is still there, under another name.
        let is_renamed = !now.tests.by_name.contains_key(name)
            && homes
                .iter()
                .any(|file| accepted.landed.rewritten_tests.iter().any(|path| path == file.path));
        let is_allowed = match &rules.may_change {
            MayChange::Nothing => false,
            MayChange::Tests(globs) if !globs.is_empty() => {
                let scope = Scope::new(globs, &rules.folder)?;
                // A runner may name the file, which need not be where an inherited test is written.
                let named =
                    name.split_once("::").map(|(file, _)| format!("{}{file}", rules.folder));
                named.is_some_and(|file| scope.holds(&file))
                    || homes.iter().any(|file| scope.holds(file.path))
            }
            MayChange::Tests(_) | MayChange::Anything => true,
        };
        if !is_renamed {
            if is_allowed { &mut allowed } else { &mut refused }.push(name.to_owned());
        }
    }
    if !refused.is_empty() {
        return Ok(Some(Rejection::NoLongerPassing(refused)));
    }
    let changed_tests = &mut accepted.landed.changed_tests;
    if !allowed.is_empty() {
        changed_tests.push(Rejection::NoLongerPassing(allowed).to_string());
    } else if let Some(loss) = fewer_tests(verify, baseline, now) {
        let is_allowed = match &rules.may_change {
            MayChange::Nothing => false,
            // A count names no file. So with globs, only a change to one of those files can explain it.
            MayChange::Tests(globs) => globs.is_empty() || !changed_tests.is_empty(),
            MayChange::Anything => true,
        };
        if !is_allowed {
            return Ok(Some(loss));
        }
        changed_tests.push(loss.to_string());
    }
    Ok(None)
}

/// A file that had tests, and that the change touches.
struct ChangedTests<'a> {
    path: &'a str,
    old_text: String,
}

impl<'a> ChangedTests<'a> {
    fn of(git: &Git, changes: &'a [Change], old: &TreeId) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for path in changes.iter().filter_map(|change| change.old.as_deref()) {
            if may_hold_tests(path) {
                files.push(Self { path, old_text: git.read(old, path)?.unwrap_or_default() });
            }
        }
        Ok(files)
    }
}

/// A red run has no count that could be compared.
pub(crate) fn fewer_tests(verify: &str, old: &Baseline, new: &Baseline) -> Option<Rejection> {
    let before = old.tests_passed.unwrap_or(0);
    let now = new.tests_passed.unwrap_or(0);
    (now < before && !new.is_red).then(|| Rejection::LostTests {
        command: verify.to_owned(),
        before,
        now,
    })
}
