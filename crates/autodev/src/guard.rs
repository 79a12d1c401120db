//! Finds where a change weakens the existing tests, or whatever defines the verify command.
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

pub(crate) use self::additions::{RustFile, adds_assertion};
pub(crate) use self::suite::is_test_file;
pub(crate) use self::tokens::is_code;
use crate::git::Change;

/// Two versions of a project.
pub(crate) struct Comparison<'a> {
    pub(crate) changes: &'a [Change],
    pub(crate) read_old: &'a dyn Fn(&str) -> Option<String>,
    pub(crate) read_new: &'a dyn Fn(&str) -> Option<String>,
    /// From the repository's root to where the commands run.
    pub(crate) prefix: &'a str,
    pub(crate) verify: Option<&'a str>,
    /// The items' own checks.
    pub(crate) checks: &'a [&'a str],
}

/// One sentence for each weakening, beginning with its file.
pub(crate) fn weakenings(comparison: &Comparison<'_>) -> Vec<String> {
    let mut found = suite::weakenings(comparison);
    found.extend(definition::weakenings(comparison));
    found.extend(
        comparison.changes.iter().filter_map(|change| config::weakening(change, comparison)),
    );
    found
}
