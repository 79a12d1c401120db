//! Code that a test runner calls by itself. It can turn any failure into a pass, so it is a part of
//! the check.

use super::tokens::{essence, tokenize};
use super::{Comparison, Language, Weakening, has_test_name, is_conftest, is_test_file};
use crate::git::{Change, file_name};

/// Python runs a module of this name at its start.
const STARTUP_MODULES: [&str; 2] = ["sitecustomize", "usercustomize"];
/// `python -m` takes one of this name, in the folder where it runs, for the real one.
const RUNNERS: [&str; 2] = ["pytest", "unittest"];
const HOOK_FAMILIES: [&str; 4] = ["_collect", "_pyfunc", "_runtest", "_session"];
/// The names of pytest's that only add options, cases, fixtures or output.
const HARMLESS: [&str; 8] = [
    "pytest_addoption",
    "pytest_assertrepr_compare",
    "pytest_configure",
    "pytest_generate_tests",
    "pytest_make_parametrize_id",
    "pytest_plugins",
    "pytest_report_header",
    "pytest_terminal_summary",
];

/// These end the runner with success, from any test file.
const QUIET_EXITS: [&[&str]; 3] = [&["_exit", "0"], &["Exit", "0"], &["process", ".", "exit", "0"]];

pub(super) fn weakening(change: &Change, comparison: &Comparison<'_>) -> Option<Weakening> {
    python_hook(change, comparison).or_else(|| quiet_exit(change, comparison))
}

fn quiet_exit(change: &Change, comparison: &Comparison<'_>) -> Option<Weakening> {
    let path = change.new.as_deref().filter(|path| has_test_name(path) || is_conftest(path))?;
    let count = |text: Option<String>| -> usize {
        let tokens = tokenize(&text.unwrap_or_default(), Language::of(path));
        let words = essence(&tokens);
        QUIET_EXITS
            .iter()
            .map(|exit| words.windows(exit.len()).filter(|run| run == exit).count())
            .sum()
    };
    let before = count(change.old.as_deref().and_then(comparison.read_old));
    (count((comparison.read_new)(path)) > before).then(|| {
        Weakening::of_check(path, "an exit with status 0 was added, which can turn tests off.")
    })
}

fn python_hook(change: &Change, comparison: &Comparison<'_>) -> Option<Weakening> {
    let path = change.new.as_deref()?;
    let module = path.strip_suffix(".py")?;
    let module = module.trim_end_matches("/__init__").trim_end_matches("/__main__");
    let hides_runner = change.old.as_deref() != Some(path)
        && module
            .strip_prefix(comparison.checks.prefix)
            .is_some_and(|name| RUNNERS.contains(&name));
    if hides_runner || STARTUP_MODULES.contains(&file_name(module)) {
        return Some(Weakening::of_check(
            path,
            "Python would run this before or in place of the test runner.",
        ));
    }
    if !is_test_file(path) {
        return None;
    }
    let old = change.old.as_deref().filter(|old| is_test_file(old)).and_then(comparison.read_old);
    let old = hooks(&old.unwrap_or_default());
    let new = hooks(&(comparison.read_new)(path)?);
    let count = |hooks: &[String], name: &String| hooks.iter().filter(|hook| *hook == name).count();
    let hook = new.iter().find(|hook| count(&new, hook) > count(&old, hook))?;
    Some(Weakening::of_check(path, format!("`{hook}` was added, which can turn tests off.")))
}

fn hooks(source: &str) -> Vec<String> {
    let tokens = tokenize(source, Language::Python);
    let words: Vec<_> = tokens.iter().map(|token| token.text.as_str()).collect();
    let mut hooks = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let is_defined =
            index > 0 && words[index - 1] == "def" || words.get(index + 1) == Some(&"=");
        // A hook can be imported too, but so can a plugin such as `pytest_asyncio`.
        let is_hook = word.starts_with("pytest_")
            && !HARMLESS.contains(word)
            && (is_defined || HOOK_FAMILIES.iter().any(|family| word.contains(family)));
        if is_hook || word.starts_with("collect_ignore") {
            hooks.push((*word).to_owned());
        }
    }
    hooks
}
