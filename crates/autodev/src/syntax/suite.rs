//! Compares the tests before and after a change. Additions are fine; nothing may go or differ.

use std::collections::HashMap;

use super::cases::{Case, cases, test_modules};
use super::tokens::{Language, Token, clauses, essence, tokenize};
use super::{Comparison, Weakening};
use crate::git::file_name;

const TEST_FOLDERS: &[&str] =
    &["__snapshots__", "__tests__", "e2e", "spec", "specs", "test", "testdata", "tests"];

/// Outside a test's body, these turn tests off or end the run early.
const SWITCHES: &[&str] = &[
    ". only",
    ". skip",
    ". skipIf",
    ". skipUnless",
    ". skipif",
    ". xfail",
    "@ skip",
    "SkipTest",
    "__test__",
    "importorskip",
    "load_tests",
    "fdescribe",
    "fit",
    "xdescribe",
    "# ! [ cfg",
    "go : build",
    "Disabled",
    "@ Ignore",
    "if false",
    "if False",
    "if 0",
    "NDEBUG",
];
const SHELL_SWITCHES: &[&str] = &["alias", "exec", "return 0", "set + e", "trap", "PATH ="];
/// These do so from any file, even a new one.
const GLOBAL_SWITCHES: &[&str] = &["_exit 0", "Exit 0"];

/// A file that a runner finds by its name.
fn has_test_name(path: &str) -> bool {
    let name = file_name(path);
    let (stem, _) = name.rsplit_once('.').unwrap_or((name, ""));
    let endings = ["_test", "_tests", "-test", ".test", "_spec", ".spec", "Test", "Tests"];
    ["conftest", "test", "tests"].contains(&stem)
        || stem.starts_with("test_")
        || stem.starts_with("test-")
        || endings.iter().any(|ending| stem.ends_with(ending))
}

pub(super) fn is_in_test_folder(path: &str) -> bool {
    path.split('/').rev().skip(1).any(|folder| TEST_FOLDERS.contains(&folder))
}

pub(crate) fn is_test_file(path: &str) -> bool {
    // Such as `.github/workflows/test.yml`, which no check runs.
    let is_tools_setting = path.starts_with('.')
        && path.contains('/')
        && (path.ends_with(".yml") || path.ends_with(".yaml"));
    let is_named_so =
        has_test_name(path) && Language::of(path) != Language::Data && !is_tools_setting;
    (is_in_test_folder(path) || is_named_so) && !path.ends_with(".md")
}

/// The tests of one file, and the code around them that they stand on.
struct Suite {
    path: String,
    language: Language,
    tokens: Vec<Token>,
    cases: Vec<Case>,
    surroundings: Vec<Token>,
}

impl Suite {
    fn read(path: &str, read: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        let is_all_tests = is_test_file(path);
        let text = (is_all_tests || Language::of(path) == Language::Rust).then(|| read(path))??;
        let language = Language::of_file(path, &text);
        let tokens = tokenize(&text, language);
        let cases = cases(&tokens, language);
        let mut is_surrounding = vec![is_all_tests; tokens.len()];
        test_modules(&tokens).into_iter().for_each(|module| is_surrounding[module].fill(true));
        cases.iter().for_each(|case| is_surrounding[case.head.start..case.end].fill(false));
        let surroundings = tokens
            .iter()
            .zip(is_surrounding)
            .filter(|(_, is_surrounding)| *is_surrounding)
            .map(|(token, _)| token.clone())
            .collect();
        Some(Self { path: path.to_owned(), language, tokens, cases, surroundings })
    }

    fn keeps(&self, case: &Case, old_suite: &Self, old: &Case) -> bool {
        let (old_head, head) = (
            essence(&old_suite.tokens[old.head.clone()]),
            essence(&self.tokens[case.head.clone()]),
        );
        let has_more_rows = head.iter().any(|word| ["each", "parametrize", "case"].contains(word))
            && !head.iter().any(|word| is_skip(word));
        (old_head == head || (has_more_rows && is_subsequence(&old_head, &head)))
            && keeps_body(
                &old_suite.tokens[old.body.clone()],
                &self.tokens[case.body.clone()],
                self.language,
            )
    }

    fn count(&self, switch: &str, in_bodies_too: bool) -> usize {
        let words: Vec<_> = switch.split(' ').collect();
        essence(if in_bodies_too { &self.tokens } else { &self.surroundings })
            .windows(words.len())
            .filter(|window| *window == words)
            .count()
    }

    /// An unconditional `return` with more statements after it.
    fn dead_ends(&self) -> usize {
        let texts: Vec<_> = self
            .surroundings
            .iter()
            .map(|token| token.text.as_str())
            .filter(|text| *text != "0")
            .collect();
        texts.windows(4).filter(|run| matches!(run, ["{" | "}" | ";", "return", ";", next] if !["}", "case", "default"].contains(next))).count()
    }

    /// The names that it defines or assigns to.
    fn definitions(&self) -> Vec<&str> {
        let tokens =
            if self.language == Language::Rust { &self.tokens } else { &self.surroundings };
        let texts: Vec<_> = tokens.iter().map(|token| token.text.as_str()).collect();
        let defined_at = |index: usize| match texts[index..] {
            ["macro_rules", "!", name, ..] => Some(name),
            _ if self.language == Language::Rust || tokens[index].indent != Some(0) => None,
            ["def" | "class" | "function", name, ..] => Some(name),
            [name, "=", next, ..] | [name, ".", _, "=", next, ..] if next != "=" => Some(name),
            _ => None,
        };
        (0..texts.len()).filter_map(defined_at).collect()
    }

    /// An `exit` that is not plainly a failure.
    fn quiet_exits(&self) -> usize {
        let is_quiet = |clause: &&Vec<&str>| {
            clause.last() == Some(&"exit") || clause.windows(2).any(|pair| pair == ["exit", "0"])
        };
        clauses(&self.surroundings, self.language).iter().filter(is_quiet).count()
    }
}

pub(super) fn weakenings(comparison: &Comparison<'_>) -> Vec<Weakening> {
    let read = |path: &Option<String>, read| Suite::read(path.as_ref()?, read);
    let pairs: Vec<_> = comparison
        .changes
        .iter()
        .map(|change| {
            (read(&change.old, comparison.read_old), read(&change.new, comparison.read_new))
        })
        .collect();
    // Each new test can stand for one old test, wherever that was.
    let mut unclaimed: Vec<_> = pairs
        .iter()
        .filter_map(|(_, new)| new.as_ref())
        .flat_map(|suite| suite.cases.iter().map(move |case| (suite, case)))
        .collect();
    let mut found = Vec::new();
    for (old, new) in &pairs {
        if let Some(new) = new {
            found.extend(new_switch(old.as_ref(), new));
        }
        let Some(old) = old else { continue };
        if let Some(name) = new.as_ref().and_then(|new| redefinition(old, new)) {
            let sentence = format!("`{name}`, which existing tests use, is given another meaning.");
            found.push(Weakening::of_test(&old.path, sentence));
        }
        let is_findable = |suite: &Suite| {
            suite.language == old.language
                && (has_test_name(&suite.path)
                    || !has_test_name(&old.path)
                    || old.language == Language::Rust)
        };
        for case in &old.cases {
            let keeps =
                |(suite, new): &(&Suite, &Case)| is_findable(suite) && suite.keeps(new, old, case);
            let heir = unclaimed
                .iter()
                .position(|new| new.1.name == case.name && keeps(new))
                .or_else(|| unclaimed.iter().position(keeps));
            let namesakes =
                |suite: &Suite| suite.cases.iter().filter(|other| other.name == case.name).count();
            // In Python, a second function of the same name replaces the first.
            let is_shadowed = old.language == Language::Python
                && new.as_ref().is_some_and(|new| namesakes(new) > namesakes(old));
            match heir.filter(|_| !is_shadowed) {
                Some(index) => _ = unclaimed.remove(index),
                None => found.push(Weakening::of_test(
                    &old.path,
                    format!("the test `{}` was removed, skipped or changed.", case.name),
                )),
            }
        }
        let are_surroundings_kept = match new.as_ref().filter(|new| is_findable(new)) {
            Some(new) if !new.surroundings.is_empty() => keeps_surroundings(old, new),
            // What stood around tests that have all moved away may go.
            _ => {
                old.surroundings.is_empty()
                    || (!old.cases.is_empty()
                        && !old.surroundings.iter().any(|token| is_assertion(&token.text)))
            }
        };
        if !are_surroundings_kept {
            found.push(Weakening::of_test(
                &old.path,
                "existing test code or data was removed or changed.",
            ));
        }
    }
    found
}

fn new_switch(old: Option<&Suite>, new: &Suite) -> Option<Weakening> {
    let has_more = |switch: &&&str, in_bodies_too| {
        new.count(switch, in_bodies_too) > old.map_or(0, |old| old.count(switch, in_bodies_too))
    };
    let global =
        GLOBAL_SWITCHES.iter().find(|switch| is_test_file(&new.path) && has_more(switch, true));
    let shell_switches = if new.language == Language::Shell { SHELL_SWITCHES } else { &[] };
    let mut local = SWITCHES
        .iter()
        .chain(shell_switches)
        .filter(|_| old.is_some() && new.language != Language::Data);
    let local = local.find(|switch| {
        has_more(switch, ["fit", ". only"].contains(switch) && new.language == Language::Script)
    });
    let exits = old
        .is_some_and(|old| new.language != Language::Data && new.quiet_exits() > old.quiet_exits())
        .then_some(&"exit");
    let returns = old.is_some_and(|old| new.dead_ends() > old.dead_ends()).then_some(&"return");
    let switch = global.or(local).or(exits).or(returns)?.replace(". ", ".");
    let sentence = format!("`{switch}` was added, which can turn tests off.");
    Some(Weakening { defines_check: global.is_some(), ..Weakening::of_test(&new.path, sentence) })
}

/// A name that old tests call, and that the file defines once more than it did.
fn redefinition<'a>(old: &Suite, new: &'a Suite) -> Option<&'a str> {
    let mut surplus = HashMap::<&str, isize>::new();
    new.definitions().into_iter().for_each(|name| *surplus.entry(name).or_default() += 1);
    old.definitions().into_iter().for_each(|name| *surplus.entry(name).or_default() -= 1);
    let is_called = |name: &str| {
        let mut runs = old.cases.iter().flat_map(|case| {
            old.tokens.get(case.body.start - 1..case.body.end).unwrap_or_default().windows(3)
        });
        runs.any(|run| run[0].text != "." && run[1].text == name && "(.!".contains(&run[2].text))
    };
    new.definitions().into_iter().find(|name| surplus[name] > 0 && is_called(name))
}

/// Assertions may be added anywhere, and anything after the last old statement.
fn keeps_body(old: &[Token], new: &[Token], language: Language) -> bool {
    let (old, new) = (clauses(old, language), clauses(new, language));
    let mut rest = new.iter();
    let is_next = |clause| {
        rest.find(|new| *new == clause || !new.iter().take(4).any(|word| is_assertion(word)))
            == Some(clause)
    };
    old.concat() == new.concat()
        || (old.iter().all(is_next)
            && !rest
                .flatten()
                .any(|word| is_skip(word) || ["catch", "except", "finally"].contains(word)))
}

/// Every clause must still be there, in order. One that holds a list may have more in it.
fn keeps_surroundings(old: &Suite, new: &Suite) -> bool {
    let (before, after) =
        (clauses(&old.surroundings, old.language), clauses(&new.surroundings, new.language));
    let is_list = |clause: &[&str]| {
        old.language != Language::Shell
            && clause.iter().any(|word| "[{".contains(word))
            && !clause.iter().any(|word| is_assertion(word))
    };
    let stands_for = |new: &[&str], old: &[&str]| {
        new == old || (is_list(old) && old.last() == new.last() && is_subsequence(old, new))
    };
    let mut rest = after.iter();
    let is_kept = before.iter().all(|clause| rest.any(|new| stands_for(new, clause)));
    // Without `set -e`, a script's status is that of its last command.
    let decides_itself = |clause: &Vec<&str>| {
        clause.starts_with(&["set", "-"]) && clause.get(2).is_some_and(|flags| flags.contains('e'))
    };
    let ends_itself = before
        .last()
        .is_none_or(|last| last.iter().any(|word| ["exit", "echo", "}"].contains(word)));
    let masks_status = old.language == Language::Shell
        && rest.next().is_some()
        && !before.iter().any(decides_itself)
        && !ends_itself;
    before.concat() == after.concat() || (is_kept && !masks_status)
}

pub(super) fn is_assertion(word: &str) -> bool {
    ["assert", "Assert", "debug_assert", "prop_assert"]
        .iter()
        .any(|prefix| word.starts_with(prefix))
        || ["expect", "require"].contains(&word)
}

fn is_skip(word: &str) -> bool {
    ["ignore", "only", "skip", "Skip", "skipif", "skipTest", "todo", "xfail"].contains(&word)
}

fn is_subsequence(short: &[&str], long: &[&str]) -> bool {
    let mut rest = long.iter();
    short.iter().all(|word| rest.any(|other| other == word))
}
