//! A fix takes the mark off the test that was expected to fail. The old test would now fail by passing, so
//! it has to lose the mark too.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use similar::{DiffTag, TextDiff};

/// Those of unittest and pytest, and those of jest, vitest and AVA.
static MARK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let python = r"(?m)^[ \t]*@[\w.]*(?:expectedFailure|xfail)(?:\((?s:.*?)\))?[ \t\r]*(?:#.*)?\n";
    Regex::new(&format!(r"{python}|\b(?<call>it|test)\.(?:failing|fails)\b")).ok()
});

/// `old` without the marks that stand on lines which `new` does not have.
pub(super) fn without_lifted_marks(old: &str, new: &str) -> String {
    let Some(mark) = MARK.as_ref().filter(|mark| mark.is_match(old)) else { return old.to_owned() };
    let mut gone = BTreeSet::new();
    for step in TextDiff::from_lines(old, new).ops().iter().filter(|it| it.tag() != DiffTag::Equal)
    {
        gone.extend(step.old_range());
    }
    let lift = |found: &Captures<'_>| {
        let line = old[..found.get_match().start()].matches('\n').count();
        let rest = found.name("call").map_or("", |call| call.as_str());
        if gone.contains(&line) { rest.to_owned() } else { found[0].to_owned() }
    };
    if mark.find_iter(new).count() >= mark.find_iter(old).count() {
        return old.to_owned();
    }
    mark.replace_all(old, lift).into_owned()
}
