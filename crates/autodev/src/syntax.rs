//! What can be read from the text of a change, without running it.
//!
//! The guard finds where a change weakens the existing tests, or whatever defines a check. The rest
//! prepares the experiments of the gates: the old tests beside the new code, and the code with a fault
//! put into it.

mod assertions;
mod config;
mod definition;
mod doctests;
mod documents;
mod expected_failures;
mod fallback;
mod files;
mod guards;
mod hooks;
mod likeness;
mod make;
mod mutants;
mod old_tests;
mod outline;
mod renames;
pub(crate) mod settings;
mod suite;
#[cfg(test)]
mod tests;
mod tokens;
mod tree;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

pub(crate) use self::definition::names_a_check;
pub(crate) use self::files::{
    Language, has_test_name, is_code, is_document, is_test_file, may_hold_tests,
};
use self::files::{is_conftest, is_in_test_folder};
pub(crate) use self::mutants::{CodeChange, Mutant};
pub(crate) use self::old_tests::{OldTests, is_same_code};
pub(crate) use self::outline::RustFile;
use self::renames::Renames;
pub(crate) use self::settings::is_setting;
use crate::app::is_page_source;
use crate::error::Result;
use crate::git::{Change, Git, TreeId, trees};

/// The commands that decide, which the guard protects.
#[derive(Clone, Copy, Default)]
pub(crate) struct Checks<'a> {
    /// From the repository's root to where they run.
    pub(crate) prefix: &'a str,
    pub(crate) verify: Option<&'a str>,
    /// The items' own.
    pub(crate) own: &'a [&'a str],
}

/// One way in which a change weakens the checks.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Weakening {
    pub(crate) path: String,
    /// It is about which tests run or what their result counts for, and not about one of them.
    pub(crate) defines_check: bool,
    sentence: String,
}

impl Weakening {
    pub(crate) fn of_test(path: &str, sentence: impl Into<String>) -> Self {
        Self { path: path.to_owned(), defines_check: false, sentence: sentence.into() }
    }

    pub(crate) fn of_check(path: &str, sentence: impl Into<String>) -> Self {
        Self { defines_check: true, ..Self::of_test(path, sentence) }
    }
}

impl Display for Weakening {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.sentence)
    }
}

/// Each item's coder reads these files anew, and obeys their rules and hooks.
fn is_agent_setting(path: &str) -> bool {
    const FILES: [&str; 4] = [
        "/.claude/settings.json",
        "/.claude/settings.local.json",
        "/.codeauto/settings.json",
        "/.mcp.json",
    ];
    let path = format!("/{}", path.to_lowercase());
    FILES.iter().any(|file| path.ends_with(file)) || path.contains("/.claude/hooks/")
}

fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Two versions of a project.
struct Comparison<'a> {
    changes: &'a [Change],
    read_old: &'a dyn Fn(&str) -> Option<String>,
    read_new: &'a dyn Fn(&str) -> Option<String>,
    checks: Checks<'a>,
    /// Whether the old version has any test. It takes a look at every file, so it is asked only if need be.
    had_tests: &'a dyn Fn() -> bool,
    renames: OnceCell<Renames>,
}

impl Comparison<'_> {
    fn renames(&self) -> &Renames {
        self.renames.get_or_init(|| Renames::of(self))
    }

    /// An old file that may hold tests, with the names that the change has given things, and without
    /// the expected failures that it has mended.
    fn old_test(&self, path: &str) -> Option<String> {
        let text = may_hold_tests(path).then(|| (self.read_old)(path))??;
        let text = self.renames().apply(path, &text);
        Some(expected_failures::without_lifted_marks(
            &text,
            &(self.read_new)(path).unwrap_or(text.clone()),
        ))
    }

    fn weakenings(&self) -> Vec<Weakening> {
        let mut found = suite::weakenings(self);
        let definition = definition::of(self);
        for weakening in &mut found {
            weakening.defines_check |= definition.drivers.contains(&weakening.path);
        }
        found.extend(definition.weakenings);
        for change in self.changes {
            found.extend(config::weakening(change, self));
            found.extend(hooks::weakening(change, self));
            for path in change.paths().filter(|path| is_agent_setting(path)) {
                found.push(Weakening::of_check(path, "it sets what later coders may do and run."));
            }
        }
        found
    }
}

pub(crate) fn has_tests(git: &Git, tree: &TreeId) -> Result<bool> {
    Ok(trees::files(git, tree)?.iter().any(|file| may_hold_tests(&file.path)))
}

/// Whether the tree has neither a program nor a page yet.
pub(crate) fn is_blank(git: &Git, tree: &TreeId) -> Result<bool> {
    let is_work = |path: &str| Language::of(path).is_program() || is_page_source(path);
    Ok(!trees::files(git, tree)?.iter().any(|file| is_work(&file.path)))
}

/// Each weakening from one tree to the other, and how to run the old tests on the new code.
pub(crate) fn compare(
    git: &Git,
    [old, new]: [&TreeId; 2],
    changes: &[Change],
    checks: Checks<'_>,
) -> Result<(Vec<Weakening>, OldTests)> {
    // A file that git fails to read must not pass for one that has no tests.
    let failure = OnceCell::new();
    let texts = RefCell::new(HashMap::new());
    let read = |tree, path: &str| {
        let read = || git.read(tree, path).map_err(|error| failure.set(error)).ok()?;
        texts.borrow_mut().entry((tree, path.to_owned())).or_insert_with(read).clone()
    };
    let comparison = Comparison {
        changes,
        read_old: &|path| read(old, path),
        read_new: &|path| read(new, path),
        checks,
        had_tests: &|| has_tests(git, old).map_err(|error| failure.set(error)).unwrap_or(true),
        renames: OnceCell::new(),
    };
    let found = (comparison.weakenings(), old_tests::of(&comparison));
    failure.into_inner().map_or(Ok(found), Err)
}
