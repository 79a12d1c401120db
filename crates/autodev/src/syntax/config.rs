//! The keys of configuration files that decide which tests run, and whether their failure counts.

use super::Language;
use super::tokens::{Token, after_closing, essence, tokenize};
use super::{Comparison, Weakening};
use crate::git::Change;
use crate::git::file_name;

const PYTEST: &[&str] = &[
    "addopts",
    "norecursedirs",
    "python_classes",
    "python_files",
    "python_functions",
    "testpaths",
];
const NODE: &[&str] = &[
    "coverageThreshold",
    "dangerouslyIgnoreUnhandledErrors",
    "exclude",
    "fgrep",
    "globalSetup",
    "globalTeardown",
    "grep",
    "ignore",
    "include",
    "modulePathIgnorePatterns",
    "passWithNoTests",
    "projects",
    "rootDir",
    "roots",
    "runner",
    "setupFiles",
    "setupFilesAfterEnv",
    "spec",
    "testMatch",
    "testNamePattern",
    "testPathIgnorePatterns",
    "testRegex",
    "testResultsProcessor",
    "testRunner",
    "thresholds",
];
const JVM: &[&str] = &[
    "enabled",
    "excludeTestsMatching",
    "excludes",
    "ignoreFailures",
    "includes",
    "onlyIf",
    "skip",
    "skipTests",
    "testFailureIgnore",
];
/// Of these, every word matters.
const ALL: &[&str] = &[];

/// The beginning of a path's ending, the sections to look in (none: all), and the keys.
const FILES: &[(&[&str], &[&str], &[&str])] = &[
    (
        &["pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", "setup.cfg", "tox.ini"],
        &[],
        PYTEST,
    ),
    (
        &["jest.config.", "vitest.config.", "vitest.workspace.", ".mocharc", "ava.config."],
        &[],
        NODE,
    ),
    (&["vite.config."], &["test"], NODE),
    (&["package.json"], &["ava", "jest", "mocha", "vitest"], NODE),
    (&[".npmrc"], &[], &["shell", "options"]),
    (&["Cargo.toml"], &[], &["autotests", "doctest", "exclude", "harness", "test"]),
    (&[".cargo/config"], &[], &["runner", "rustc"]),
    (&["pom.xml", "build.gradle"], &[], JVM),
    (&[".rspec", "phpunit.xml", ".pre-commit-config.yaml", "lefthook.yml", ".husky/"], &[], ALL),
];

pub(super) fn weakening(change: &Change, comparison: &Comparison<'_>) -> Option<Weakening> {
    let settings = |path: &Option<String>, read: &dyn Fn(&str) -> Option<String>| {
        path.as_ref().and_then(|path| settings(path, read)).unwrap_or_default()
    };
    let (old, new) =
        (settings(&change.old, comparison.read_old), settings(&change.new, comparison.read_new));
    let differing = old
        .iter()
        .find(|setting| !new.contains(setting))
        .or(new.iter().find(|setting| !old.contains(setting)))?;
    let key = differing.first()?.trim_start_matches('"');
    let sentence = format!("`{key}` decides what the checks run, and it was changed.");
    Some(Weakening::of_check(change.paths().next()?, sentence))
}

/// Each setting that matters, as its key and then its value.
fn settings(path: &str, read: &dyn Fn(&str) -> Option<String>) -> Option<Vec<Vec<String>>> {
    let names = |name: &&str| {
        if name.contains('/') { path.contains(name) } else { file_name(path).starts_with(name) }
    };
    let (_, sections, keys) = FILES.iter().find(|(files, ..)| files.iter().any(names))?;
    let text = read(path)?;
    // No check runs Cargo's benchmarks and examples, which have the same keys as its tests.
    let is_run = |table: &&str| !table.starts_with("[bench]]") && !table.starts_with("[example]]");
    let text = Vec::from_iter(text.split("\n[").filter(is_run)).join("\n[");
    // Nor does the version of one of pre-commit's hooks decide what runs.
    let text = String::from_iter(
        text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("rev:")),
    );
    let tokens = tokenize(&text, Language::of(path));
    let owned = |tokens: &[Token]| {
        essence(tokens)
            .into_iter()
            .map(|text| text.trim_start_matches('"').to_owned())
            .collect::<Vec<_>>()
    };
    if keys.is_empty() {
        return Some(vec![owned(&tokens)]);
    }
    let regions = if sections.is_empty() { vec![&tokens[..]] } else { entries(&tokens, sections) };
    Some(
        regions
            .into_iter()
            .flat_map(|region| entries(region, keys))
            .map(owned)
            .filter_map(without_cosmetics)
            .collect(),
    )
}

/// Leaves out those of pytest's `addopts` that only shape its output or make it stricter.
fn without_cosmetics(setting: Vec<String>) -> Option<Vec<String>> {
    const COSMETIC: &[&str] =
        &["--color", "--cov-report", "--cov=", "--durations", "--strict", "--tb", "-q", "-r", "-v"];
    if setting.first()? != "addopts" {
        return Some(setting);
    }
    let words = setting.iter().flat_map(|text| text.split_whitespace());
    let words: Vec<_> = words
        .filter(|word| {
            !"=[],".contains(word) && !COSMETIC.iter().any(|option| word.starts_with(option))
        })
        .map(str::to_owned)
        .collect();
    (words.len() > 1).then_some(words)
}

/// Each `key = value`, `key: value` or `<key>value` in `tokens`.
fn entries<'a>(tokens: &'a [Token], keys: &[&str]) -> Vec<&'a [Token]> {
    let is_key = |index: &usize| {
        keys.contains(&tokens[*index].text.trim_start_matches('"'))
            && tokens
                .get(index + 1)
                .is_some_and(|next| "=:>({".contains(&next.text) || next.text.starts_with('"'))
    };
    let entry = |start: usize| {
        let indent = tokens[..=start].iter().rev().find_map(|token| token.indent).unwrap_or(0);
        let mut end = start + 1;
        // A value goes on over lines that are indented more.
        while let Some(token) = tokens.get(end).filter(|token| {
            token.text != ","
                && token.nesting() >= 0
                && token.indent.is_none_or(|other| other > indent)
        }) {
            end = if token.nesting() > 0 { after_closing(tokens, end) } else { end + 1 };
        }
        &tokens[start..end]
    };
    (0..tokens.len()).filter(is_key).map(entry).collect()
}
