//! The test guard: finds where a change weakens the existing tests, or whatever defines the verify command.
//!
//! It compares tokens, not meaning. That lets it work on any language and pass over formatting, and
//! it sets its limits, which `docs/autodev.md` lists.

mod additions;
mod cases;
mod config;
mod definition;
mod suite;
#[cfg(test)]
mod tests;
mod tokens;

use std::cell::OnceCell;

pub(crate) use self::additions::{RustFile, adds_assertion};
pub(crate) use self::suite::is_test_file;
pub(crate) use self::tokens::{Language, is_code};
use crate::error::Result;
use crate::git::{Change, Git, TreeId};

/// The commands that decide, which the guard protects.
#[derive(Clone, Copy)]
pub(crate) struct Checks<'a> {
    /// From the repository's root to where they run.
    pub(crate) prefix: &'a str,
    pub(crate) verify: Option<&'a str>,
    /// The items' own.
    pub(crate) own: &'a [&'a str],
}

/// Two versions of a project.
struct Comparison<'a> {
    changes: &'a [Change],
    read_old: &'a dyn Fn(&str) -> Option<String>,
    read_new: &'a dyn Fn(&str) -> Option<String>,
    checks: Checks<'a>,
}

/// One sentence for each weakening from one tree to the other, beginning with its file.
pub(crate) fn compare(
    git: &Git,
    [old, new]: [&TreeId; 2],
    changes: &[Change],
    checks: Checks<'_>,
) -> Result<Vec<String>> {
    // A file that git fails to read must not pass for one that has no tests.
    let failure = OnceCell::new();
    let read = |tree, path: &str| git.read(tree, path).map_err(|error| failure.set(error)).ok()?;
    let found = weakenings(&Comparison {
        changes,
        read_old: &|path| read(old, path),
        read_new: &|path| read(new, path),
        checks,
    });
    failure.into_inner().map_or(Ok(found), Err)
}

fn weakenings(comparison: &Comparison<'_>) -> Vec<String> {
    let mut found = suite::weakenings(comparison);
    found.extend(definition::weakenings(comparison));
    found.extend(
        comparison.changes.iter().filter_map(|change| config::weakening(change, comparison)),
    );
    found
}
