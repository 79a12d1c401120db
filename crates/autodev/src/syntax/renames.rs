//! Finds what a change has renamed or moved alike in the code and in the tests, so that the old tests
//! can follow it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::outline::is_for_tests;
use super::tokens::tokenize;
use super::tree::{Node, parse};
use super::{Comparison, Language, RustFile, is_test_file, may_hold_tests};
use crate::git::Change;

#[derive(Default)]
pub(super) struct Renames {
    /// From the old name to the new.
    names: BTreeMap<String, String>,
    /// What is now defined in another file, and the parts of the paths of files that have moved.
    moved: BTreeSet<String>,
}

impl Renames {
    pub(super) fn of(comparison: &Comparison<'_>) -> Self {
        let versions = |change: &Change| {
            let old = change.old.as_deref().and_then(comparison.read_old);
            [old, change.new.as_deref().and_then(comparison.read_new)]
                .map(Option::unwrap_or_default)
        };
        let mut tests = [Vec::new(), Vec::new()];
        for change in comparison.changes {
            if let Some(path) = change.old.as_deref().filter(|path| may_hold_tests(path)) {
                for (words, text) in tests.iter_mut().zip(versions(change)) {
                    let text = if is_test_file(path) { text } else { RustFile::of(&text).tests };
                    words.extend(
                        names_in(path, &text).into_iter().map(|span| text[span].to_owned()),
                    );
                }
            }
        }
        let [old_tests, new_tests] = tests;
        let mut renames = Self::default();
        let mut gone = BTreeSet::new();
        let mut fresh = BTreeSet::new();
        for change in comparison.changes.iter().filter(|_| old_tests != new_tests) {
            let Some(path) =
                change.paths().find(|path| !is_test_file(path) && Language::of(path).is_program())
            else {
                continue;
            };
            let [mut old, mut new] = versions(change).map(|text| defined_names(path, &text));
            for (names, path) in [(&mut old, &change.old), (&mut new, &change.new)] {
                names
                    .extend(path.iter().flat_map(|path| path.split(['/', '.'])).map(str::to_owned));
            }
            gone.extend(&old - &new);
            fresh.extend(&new - &old);
        }
        for old_name in gone.iter().filter(|name| old_tests.contains(name)) {
            let before = neighbours(&old_tests, old_name);
            let candidates = fresh
                .difference(&gone)
                .map(|name| (neighbours(&new_tests, name).intersection(&before).count(), name));
            match candidates.max().filter(|(shared, _)| *shared > 0) {
                Some((_, name)) if !fresh.contains(old_name) && !new_tests.contains(old_name) => {
                    renames.names.insert(old_name.clone(), name.clone());
                }
                _ => _ = renames.moved.insert(old_name.clone()),
            }
        }
        renames
    }

    /// An old test file, with the new names.
    pub(super) fn apply(&self, path: &str, old: &str) -> String {
        let mut text = old.to_owned();
        if !self.names.is_empty() && Language::of_file(path, old).is_program() {
            for span in names_in(path, old).into_iter().rev() {
                if let Some(name) = self.names.get(&old[span.clone()]) {
                    text.replace_range(span, name);
                }
            }
        }
        text
    }

    /// An old test file, with the new file's imports in place of those that name what has moved.
    pub(super) fn follow_moves(&self, path: &str, old: &str, new: &str) -> String {
        if self.moved.is_empty() {
            return old.to_owned();
        }
        let imports = |text| -> Vec<(String, Range<usize>)> {
            let root = parse(path, text).unwrap_or_default();
            root.parts()
                .filter(|part| part.is_import())
                .map(|it| (it.form(), it.span.clone()))
                .collect()
        };
        let before = imports(old);
        let after = imports(new);
        let lacks = |all: &[(String, _)], form: &String| all.iter().all(|(other, _)| other != form);
        let added = after.iter().filter(|(form, _)| lacks(&before, form));
        let mut added = Vec::from_iter(added.map(|(_, span)| &new[span.clone()])).join("\n");
        let mut text = old.to_owned();
        for (form, span) in before.iter().rev() {
            let import = &old[span.clone()];
            let names_moved =
                names_in(path, import).into_iter().any(|name| self.moved.contains(&import[name]));
            if names_moved && lacks(&after, form) {
                text.replace_range(span.clone(), &std::mem::take(&mut added));
            }
        }
        text
    }
}

/// The words of the code, and of strings that look like paths. Any other string may be an expectation.
fn names_in(path: &str, text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    for token in tokenize(text, Language::of_file(path, text)) {
        if token.is_word() {
            spans.push(token.span);
        } else if token.text.starts_with('"')
            && token.text.contains(['.', '/'])
            && !token.text.contains(' ')
        {
            let mut start = token.span.start;
            for piece in text[token.span].split_inclusive(['"', '\'', '`', '.', '/']) {
                spans.push(start..start + piece.trim_end_matches(['"', '\'', '`', '.', '/']).len());
                start += piece.len();
            }
        }
    }
    spans.retain(|span| !span.is_empty());
    spans
}

/// The words before and after each use of `name`.
fn neighbours<'a>(words: &'a [String], name: &str) -> BTreeSet<(bool, &'a str)> {
    let mut found = BTreeSet::new();
    for pair in words.windows(2) {
        if pair[1] == name {
            found.insert((false, pair[0].as_str()));
        } else if pair[0] == name {
            found.insert((true, pair[1].as_str()));
        }
    }
    found
}

/// The names that a test could use: no local variables, and nothing that the file only imports.
fn defined_names(path: &str, text: &str) -> BTreeSet<String> {
    fn collect(node: &Node, is_local: bool, names: &mut BTreeSet<String>) {
        if node.is_import() || is_for_tests(node) {
            return;
        }
        let name = match node.assignment() {
            Some((target, _)) if !is_local || !target.is_name() => target.callee().pop(),
            None if !is_local
                && !node.is_call()
                && !node.is(&["keyword_argument", "scoped_identifier"]) =>
            {
                node.name()
            }
            _ => None,
        };
        names.extend(name.map(str::to_owned));
        if node.field == "parameters" {
            let first_words = node.parts().chain([node]).filter_map(|part| part.words().next());
            names.extend(first_words.map(str::to_owned));
        }
        for part in node.parts() {
            collect(part, is_local || (node.is_function() && part.field == "body"), names);
        }
    }
    let mut names = BTreeSet::new();
    collect(&parse(path, text).unwrap_or_default(), false, &mut names);
    names
}
