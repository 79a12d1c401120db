//! The test guard: finds where a change weakens the existing tests, or whatever defines the verify command.
//!
//! It compares tokens, not meaning. That lets it work on any language and pass over formatting, and
//! it sets its limits, which `docs/autodev.md` lists.

mod additions;
mod cases;
mod config;
mod definition;
mod hooks;
mod suite;
#[cfg(test)]
mod tests;
mod tokens;

use std::cell::OnceCell;
use std::fmt::{self, Display, Formatter};

pub(crate) use self::additions::{RustFile, adds_assertion};
pub(crate) use self::suite::is_test_file;
pub(crate) use self::tokens::{Language, is_code, is_document};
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

/// One way in which a change weakens the checks.
#[derive(Debug, PartialEq)]
pub(crate) struct Weakening {
    pub(crate) path: String,
    /// It is about which tests run or what their result counts for, and not about one of them.
    pub(crate) defines_check: bool,
    sentence: String,
}

impl Weakening {
    fn of_test(path: &str, sentence: impl Into<String>) -> Self {
        Self { path: path.to_owned(), defines_check: false, sentence: sentence.into() }
    }

    fn of_check(path: &str, sentence: impl Into<String>) -> Self {
        Self { defines_check: true, ..Self::of_test(path, sentence) }
    }
}

impl Display for Weakening {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.sentence)
    }
}

/// Two versions of a project.
struct Comparison<'a> {
    changes: &'a [Change],
    read_old: &'a dyn Fn(&str) -> Option<String>,
    read_new: &'a dyn Fn(&str) -> Option<String>,
    checks: Checks<'a>,
}

/// Each weakening from one tree to the other.
pub(crate) fn compare(
    git: &Git,
    [old, new]: [&TreeId; 2],
    changes: &[Change],
    checks: Checks<'_>,
) -> Result<Vec<Weakening>> {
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

fn weakenings(comparison: &Comparison<'_>) -> Vec<Weakening> {
    let (mut found, definition) = (suite::weakenings(comparison), definition::of(comparison));
    for weakening in &mut found {
        weakening.defines_check |= definition.drivers.contains(&weakening.path);
    }
    found.extend(definition.weakenings);
    for change in comparison.changes {
        found.extend(config::weakening(change, comparison));
        found.extend(hooks::weakening(change, comparison));
    }
    found
}
