//! Works out the files that put a project's old tests beside its new code.

use super::doctests::with_old_examples;
use super::outline::only_adds_tests;
use super::tokens::{essence, tokenize};
use super::tree::{Node, parse};
use super::{Comparison, Language, RustFile, is_conftest, is_test_file, may_hold_tests};

#[derive(Default)]
pub(crate) struct OldTests {
    /// The files whose old tests may now do something else. If there are none, nothing needs running.
    pub(crate) rewritten: Vec<String>,
    /// The files to take from the old tree as they are. One that is not there is removed.
    pub(crate) restored: Vec<String>,
    /// The files that have to follow a rename, or that hold code too, each with its text.
    pub(crate) texts: Vec<(String, String)>,
    /// The new test files, which may lean on new helpers.
    pub(crate) added: Vec<String>,
}

impl OldTests {
    /// Lets a file stay as it is now.
    pub(crate) fn leave_out(&mut self, path: &str) {
        self.rewritten.retain(|other| other != path);
        self.restored.retain(|other| other != path);
        self.texts.retain(|(other, _)| other != path);
    }
}

pub(super) fn of(comparison: &Comparison<'_>) -> OldTests {
    let mut tests = OldTests::default();
    for change in comparison.changes {
        let new_path = change.new.as_deref();
        if let Some(path) = new_path.filter(|path| is_test_file(path) && change.old != change.new) {
            if is_conftest(path)
                && !is_same_or_more(path, "", &(comparison.read_new)(path).unwrap_or_default())
            {
                tests.rewritten.push(path.to_owned());
                tests.restored.push(path.to_owned());
            } else {
                tests.added.push(path.to_owned());
                let root = parse(path, &(comparison.read_new)(path).unwrap_or_default());
                if change.old.is_none() && root.is_some_and(|root| acts_when_loaded(path, &root)) {
                    tests.rewritten.push(path.to_owned());
                }
            }
        }
        let Some(path) = change.old.as_deref() else { continue };
        let is_python_source = Language::of(path) == Language::Python && !is_test_file(path);
        if !may_hold_tests(path) && !is_python_source {
            continue;
        }
        let Some(old) = comparison.old_test(path).or_else(|| (comparison.read_old)(path)) else {
            continue;
        };
        let new = new_path.and_then(comparison.read_new).unwrap_or_default();
        if is_test_file(path) {
            let old = comparison.renames().follow_moves(path, &old, &new);
            if new_path.is_none() || !is_same_or_more(path, &old, &new) {
                tests.rewritten.push(path.to_owned());
            }
            if (comparison.read_old)(path).as_ref() == Some(&old) {
                tests.restored.push(path.to_owned());
            } else {
                tests.texts.push((path.to_owned(), old));
            }
        } else if let Some(new_path) = new_path {
            let with_examples = with_old_examples(path, &old, &new);
            let mut is_rewritten = with_examples.is_some();
            let mut text = with_examples.clone();
            if !is_python_source {
                let old = RustFile::of(&old);
                let new = RustFile::of(&with_examples.unwrap_or(new));
                is_rewritten |=
                    !old.tests.is_empty() && !is_same_or_more(path, &old.tests, &new.tests);
                if old.tests != new.tests {
                    text = Some(format!("{}\n{}", new.code, old.tests));
                }
            }
            tests.rewritten.extend(is_rewritten.then(|| path.to_owned()));
            tests.texts.extend(text.map(|text| (new_path.to_owned(), text)));
        }
    }
    tests
}

/// A runner may load all test files into one process, where a new one can patch what the others test.
fn acts_when_loaded(path: &str, root: &Node) -> bool {
    root.parts().map(Node::expression).any(|statement| match statement.assignment() {
        Some((target, _)) => target.is(&["attribute", "member_expression", "subscript"]),
        None => {
            path.ends_with(".py")
                && statement.is_call()
                && !statement.callee().starts_with(&["sys", "path"])
        }
    })
}

fn is_same_or_more(path: &str, old: &str, new: &str) -> bool {
    match parse(path, old).zip(parse(path, new)) {
        // A shell script has no tests that could be told from the rest of it.
        Some((before, after)) if Language::of_file(path, new) != Language::Shell => {
            only_adds_tests(&before, &after)
        }
        _ => is_same_code(path, old, new),
    }
}

/// Whether two texts differ only in comments and layout. In data, everything counts.
pub(crate) fn is_same_code(path: &str, old: &str, new: &str) -> bool {
    let language = Language::of_file(path, new);
    match parse(path, old).zip(parse(path, new)) {
        Some((old, new)) => old.form() == new.form(),
        None if language.is_program() => {
            essence(&tokenize(old, language)) == essence(&tokenize(new, language))
        }
        None => old == new,
    }
}
