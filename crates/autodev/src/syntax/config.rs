//! The keys of configuration files that decide which tests run, and whether their failure counts.

use std::error::Error;

use serde_json::Value;

use super::tokens::{Token, after_closing, essence, tokenize};
use super::{Comparison, Language, Weakening, documents};
use crate::git::{Change, file_name};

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
/// These options of pytest's only shape its output, or make it stricter.
const COSMETIC: &[&str] =
    &["--color", "--cov-report", "--cov=", "--durations", "--strict", "--tb", "-q", "-r", "-v"];

/// A kind of file, and what matters in it.
struct Config {
    /// How its name begins. One with a `/` may stand anywhere in the path.
    names: &'static [&'static str],
    /// The keys below which to look. Without any, that is the whole file.
    sections: &'static [&'static str],
    /// Without any, every word matters.
    keys: &'static [&'static str],
    /// Nothing below these keys matters.
    ignored: &'static [&'static str],
}

const WHOLE: Config = Config { names: &[], sections: &[], keys: &[], ignored: &[] };
const CONFIGS: &[Config] = &[
    Config {
        names: &[
            "pyproject.toml",
            "pytest.ini",
            ".pytest.ini",
            "pytest.toml",
            "setup.cfg",
            "tox.ini",
        ],
        keys: PYTEST,
        ..WHOLE
    },
    Config {
        names: &["jest.config.", "vitest.config.", "vitest.workspace.", ".mocharc", "ava.config."],
        keys: NODE,
        ..WHOLE
    },
    Config { names: &["vite.config."], sections: &["test"], keys: NODE, ..WHOLE },
    Config {
        names: &["package.json"],
        sections: &["ava", "jest", "mocha", "vitest"],
        keys: NODE,
        ..WHOLE
    },
    Config { names: &[".npmrc"], keys: &["shell", "options"], ..WHOLE },
    Config {
        names: &["Cargo.toml"],
        keys: &["autotests", "doctest", "exclude", "harness", "test"],
        // No check runs the benchmarks and examples, which have the same keys as the tests.
        ignored: &["[bench]", "[example]"],
        ..WHOLE
    },
    Config { names: &[".cargo/config"], keys: &["runner", "rustc"], ..WHOLE },
    Config { names: &["pom.xml", "build.gradle"], keys: JVM, ..WHOLE },
    // The version of a hook does not decide what runs.
    Config { names: &[".pre-commit-config.yaml"], ignored: &["rev"], ..WHOLE },
    Config { names: &[".rspec", "phpunit.xml", "lefthook.yml", ".husky/"], ..WHOLE },
];

#[derive(PartialEq)]
struct Setting {
    /// The keys above it. They are only known in a file that has a parser.
    parents: Vec<String>,
    key: String,
    value: Value,
}

pub(super) fn weakening(change: &Change, comparison: &Comparison<'_>) -> Option<Weakening> {
    let old = settings(change.old.as_deref(), comparison.read_old);
    let new = settings(change.new.as_deref(), comparison.read_new);
    let sentence = match (old, new) {
        // The first tests of a project come with their settings.
        (Ok(old), Ok(new)) if old.is_empty() && !new.is_empty() && !(comparison.had_tests)() => {
            return None;
        }
        (Ok(old), Ok(new)) => {
            let lost = old.iter().find(|setting| !new.contains(setting));
            let gained = new.iter().find(|setting| !old.contains(setting));
            format!("`{}` decides what the checks run, and it was changed.", lost.or(gained)?.key)
        }
        (_, Err(error)) => unreadable("does not parse", &*error),
        (Err(error), _) => unreadable("did not parse before", &*error),
    };
    Some(Weakening::of_check(change.paths().next()?, sentence))
}

fn unreadable(fault: &str, error: &dyn Error) -> String {
    // The lines after the first quote the file.
    let error = error.to_string();
    let cause = error.lines().next().unwrap_or_default();
    format!("it may decide what the checks run, and {fault} ({cause}).")
}

/// Each setting that matters. A file that is missing, or is no configuration, has none.
fn settings(
    path: Option<&str>,
    read: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<Setting>, Box<dyn Error>> {
    let Some(path) = path else { return Ok(Vec::new()) };
    let Some(config) = Config::of(path) else { return Ok(Vec::new()) };
    let Some(text) = read(path) else { return Ok(Vec::new()) };
    let settings = match documents::parse(path, &text) {
        Some(document) => config.in_document(path, document?),
        None => config.in_tokens(path, &tokenize(&text, Language::of(path))),
    };
    Ok(settings.into_iter().filter_map(Setting::without_cosmetics).collect())
}

impl Config {
    fn of(path: &str) -> Option<&'static Self> {
        let is_named = |name: &&str| {
            if name.contains('/') { path.contains(name) } else { file_name(path).starts_with(name) }
        };
        CONFIGS.iter().find(|config| config.names.iter().any(is_named))
    }

    fn in_document(&self, path: &str, mut document: Value) -> Vec<Setting> {
        self.remove_ignored(&mut document);
        let mut settings = Vec::new();
        if !self.keys.is_empty() {
            self.collect(&document, &mut Vec::new(), &mut settings);
        } else if !document.is_null() {
            settings.push(Setting::new(file_name(path), document));
        }
        settings
    }

    fn remove_ignored(&self, value: &mut Value) {
        if let Value::Object(object) = value {
            object.retain(|key, _| !self.ignored.contains(&key.as_str()));
            object.values_mut().for_each(|inner| self.remove_ignored(inner));
        } else if let Value::Array(elements) = value {
            elements.iter_mut().for_each(|inner| self.remove_ignored(inner));
        }
    }

    fn collect(&self, value: &Value, parents: &mut Vec<String>, settings: &mut Vec<Setting>) {
        for element in value.as_array().into_iter().flatten() {
            self.collect(element, parents, settings);
        }
        let is_in_section = self.sections.is_empty()
            || parents.iter().any(|parent| self.sections.contains(&parent.as_str()));
        for (key, inner) in value.as_object().into_iter().flatten() {
            if is_in_section && self.keys.contains(&key.as_str()) {
                settings
                    .push(Setting { parents: parents.clone(), ..Setting::new(key, inner.clone()) });
            } else {
                parents.push(key.clone());
                self.collect(inner, parents, settings);
                parents.pop();
            }
        }
    }

    /// For programs, such as `jest.config.js` and `build.gradle`, and for the dialects of INI.
    fn in_tokens(&self, path: &str, tokens: &[Token]) -> Vec<Setting> {
        let mut settings = Vec::new();
        if !self.keys.is_empty() {
            let sections = if self.sections.is_empty() {
                vec![tokens]
            } else {
                entries(tokens, self.sections)
            };
            for entry in sections.into_iter().flat_map(|section| entries(section, self.keys)) {
                let key = entry[0].text.trim_start_matches('"');
                settings.push(Setting::new(key, words_of(&entry[1..])));
            }
        } else if !tokens.is_empty() {
            settings.push(Setting::new(file_name(path), words_of(tokens)));
        }
        settings
    }
}

impl Setting {
    fn new(key: &str, value: Value) -> Self {
        Self { parents: Vec::new(), key: key.to_owned(), value }
    }

    /// `None` for an `addopts` that has only cosmetic options.
    fn without_cosmetics(self) -> Option<Self> {
        if self.key != "addopts" {
            return Some(self);
        }
        let parts = match &self.value {
            Value::Array(parts) => parts,
            other => std::slice::from_ref(other),
        };
        let mut options = Vec::new();
        for part in parts {
            let Some(text) = part.as_str() else { return Some(self) };
            for word in text.split_whitespace() {
                // The tokens of an INI file include the sign after the key.
                if word != "=" && !COSMETIC.iter().any(|option| word.starts_with(option)) {
                    options.push(Value::from(word));
                }
            }
        }
        if options.is_empty() { None } else { Some(Self { value: options.into(), ..self }) }
    }
}

fn words_of(tokens: &[Token]) -> Value {
    essence(tokens).into_iter().map(|text| text.trim_start_matches('"')).collect()
}

/// Each `key = value`, `key: value` or `key(value)` in `tokens`.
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
