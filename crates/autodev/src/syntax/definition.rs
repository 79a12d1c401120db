//! Follows a check's command to what defines it: scripts, `package.json` entries and make targets.

use std::collections::HashSet;
use std::path::Path;

use codeauto_core::internal::shell::simple_commands;

use super::documents::parse_json;
use super::make::{Makefile, Target};
use super::tokens::{essence, tokenize};
use super::{Comparison, Language, Weakening, is_in_test_folder, is_test_file};
use crate::git::file_name;
use crate::plan::{does_nothing, makefile};

const INTERPRETERS: &[&str] = &[
    ".", "bash", "bun", "dash", "node", "perl", "php", "python", "python3", "ruby", "sh", "source",
    "tsx", "zsh",
];
/// Words that may stand before the program.
const PRELUDES: &[&str] =
    &["!", "do", "else", "env", "exec", "if", "poetry", "run", "then", "time", "timeout", "uv"];

#[derive(Default)]
pub(super) struct Definition {
    pub(super) weakenings: Vec<Weakening>,
    /// The scripts that are named like tests, and whose job is to start the others.
    pub(super) drivers: HashSet<String>,
}

pub(super) fn of(comparison: &Comparison<'_>) -> Definition {
    let mut trail = Trail { comparison, visited: HashSet::new(), found: Definition::default() };
    if !comparison.changes.is_empty() {
        comparison
            .checks
            .verify
            .iter()
            .for_each(|verify| trail.follow(verify, comparison.checks.prefix, true));
        comparison
            .checks
            .own
            .iter()
            .for_each(|check| trail.follow(check, comparison.checks.prefix, false));
    }
    trail.found
}

struct Trail<'a> {
    comparison: &'a Comparison<'a>,
    visited: HashSet<String>,
    found: Definition,
}

impl Trail<'_> {
    /// A check may also run the product itself, which has to stay free to change. So a script counts
    /// as a definition if its name says so, or if it `is_verify` and does nothing but run that script.
    fn follow(&mut self, command: &str, folder: &str, is_verify: bool) {
        let mut folder = folder.to_owned();
        // A recipe's line may begin with make's own signs.
        let lines = command.lines().map(|line| line.trim_start_matches(['\t', '@', '-']));
        let parts = simple_commands(&Vec::from_iter(lines).join("\n"));
        for words in &parts {
            let is_prelude = |word: &&String| {
                PRELUDES.contains(&word.as_str())
                    || word.contains('=')
                    || (word.starts_with('$') && !word.contains("MAKE"))
                    || word.parse::<f64>().is_ok()
            };
            let words: Vec<_> = words.iter().skip_while(is_prelude).map(String::as_str).collect();
            let operands: Vec<_> = words
                .iter()
                .skip(1)
                .copied()
                .filter(|word| !word.starts_with('-') && !word.contains('='))
                .collect();
            let is_alone = is_verify && parts.len() == 1;
            match (words.first().map(|program| file_name(program)), &operands[..]) {
                (Some("cd"), [target, ..]) => folder = join(&folder, target) + "/",
                (
                    Some("npm" | "pnpm" | "yarn" | "bun"),
                    ["run" | "run-script", script, ..] | [script, ..],
                ) => {
                    let script = if *script == "t" { "test" } else { script };
                    ["pre", "", "post"]
                        .iter()
                        .for_each(|when| self.package_script(&folder, &format!("{when}{script}")));
                }
                (Some("make" | "$(MAKE)" | "${MAKE}"), []) => self.make_target(&folder, ""),
                (Some("make" | "$(MAKE)" | "${MAKE}"), targets) => {
                    targets.iter().for_each(|target| self.make_target(&folder, target))
                }
                (Some("bash" | "sh"), [script, ..]) if words.contains(&"-c") => {
                    self.follow(script, &folder, is_verify)
                }
                (Some(program), [script, more @ ..]) if INTERPRETERS.contains(&program) => {
                    self.script(&folder, script, is_alone && more.is_empty())
                }
                (Some(_), _) if words[0].contains('/') => {
                    self.script(&folder, words[0], is_alone && operands.is_empty())
                }
                _ => {}
            }
        }
    }

    /// The old text of a file and its new text, which is empty if it is gone.
    fn versions(&self, path: &str) -> Option<(String, String)> {
        let old = (self.comparison.read_old)(path)?;
        let is_changed = self
            .comparison
            .changes
            .iter()
            .any(|change| change.paths().any(|changed| changed == path));
        Some((
            old.clone(),
            if is_changed { (self.comparison.read_new)(path).unwrap_or_default() } else { old },
        ))
    }

    fn script(&mut self, folder: &str, name: &str, is_whole_check: bool) {
        let path = join(folder, name);
        let is_wrapper = ["gradlew", "mvnw"].contains(&file_name(&path));
        if !(is_whole_check || is_wrapper || names_a_check(&path))
            || !self.visited.insert(path.clone())
        {
            return;
        }
        let Some((old, new)) = self.versions(&path) else { return };
        let language = Some(Language::of_file(&path, &old))
            .filter(|language| *language != Language::Data)
            .unwrap_or(Language::Shell);
        // A script among the tests may grow, and is guarded with them. One that only starts the others
        // has no assertions that the guard could miss.
        let starts_others = file_name(&path).starts_with("run");
        if (!is_test_file(&path) || (starts_others && language != Language::Shell))
            && essence(&tokenize(&old, language)) != essence(&tokenize(&new, language))
            && !(language == Language::Shell && replaces_placeholder(Some(&old), Some(&new)))
        {
            self.found.weakenings.push(Weakening::of_check(
                &path,
                "the check runs this script, and it was changed.",
            ));
        }
        if language == Language::Shell && (starts_others || !is_in_test_folder(&path)) {
            self.found.drivers.insert(path);
        }
        if language == Language::Shell {
            self.follow(&old, folder, false);
        }
    }

    fn package_script(&mut self, folder: &str, name: &str) {
        let path = join(folder, "package.json");
        let Some((old, new)) =
            self.visited.insert(format!("{path} {name}")).then(|| self.versions(&path)).flatten()
        else {
            return;
        };
        // A file that does not parse has no scripts, and `config` reports any change to it.
        let script =
            |text: &str| Some(parse_json(text).ok()?["scripts"][name].as_str()?.to_owned());
        let old = script(&old);
        // A plan may name a script that one of its items is to add.
        let is_added = old.is_none()
            && !name.starts_with("pre")
            && !name.starts_with("post")
            && name != "test";
        let is_first =
            name == "test" && replaces_placeholder(old.as_deref(), script(&new).as_deref());
        if old != script(&new) && !is_added && !is_first {
            let sentence = format!("the check runs the script \"{name}\", and it was changed.");
            self.found.weakenings.push(Weakening::of_check(&path, sentence));
        }
        if let Some(command) = old {
            self.follow(&command, folder, name == "test");
        }
    }

    /// An empty `name` stands for the default target.
    fn make_target(&mut self, folder: &str, name: &str) {
        if !self.visited.insert(format!("{folder} make {name}")) {
            return;
        }
        let first_of = |read: &dyn Fn(&str) -> Option<String>| {
            makefile::FILE_NAMES.iter().find_map(|file| read(&join(folder, file)))
        };
        let Some(old) = first_of(self.comparison.read_old) else { return };
        let old = Makefile::parse(old);
        let new = Makefile::parse(first_of(self.comparison.read_new).unwrap_or_default());
        let weakening = make_weakening(&join(folder, "Makefile"), &old, &new, name);
        // Each target would report the same syntax error.
        if let Some(weakening) = weakening
            && !self.found.weakenings.contains(&weakening)
        {
            self.found.weakenings.push(weakening);
        }
        let target = old.target(name);
        for command in &target.recipe {
            self.follow(&command.text, folder, target.recipe.len() == 1);
        }
        for needed in &target.prerequisites {
            if names_a_check(needed) && !needed.contains('.') {
                self.make_target(folder, needed);
            }
        }
    }
}

/// A script that is missing or does nothing checks nothing, so one that does something cannot be weaker.
fn replaces_placeholder(old: Option<&str>, new: Option<&str>) -> bool {
    old.is_none_or(does_nothing) && !new.is_none_or(does_nothing)
}

fn make_weakening(path: &str, old: &Makefile, new: &Makefile, name: &str) -> Option<Weakening> {
    if old.text == new.text {
        return None;
    }
    let sentence = if let Some(line) = new.error_line {
        format!("the check runs make, and line {line} does not parse.")
    } else if let Some(line) = old.error_line {
        format!("the check runs make, and line {line} did not parse before.")
    } else if is_weakened(old, new, name) {
        format!("the check runs the target \"{name}\", and it was changed.")
    } else {
        return None;
    };
    Some(Weakening::of_check(path, sentence))
}

fn is_weakened(old: &Makefile, new: &Makefile, name: &str) -> bool {
    let before = old.target(name);
    let after = new.target(name);
    for needed in &before.prerequisites {
        let is_lost = names_a_check(needed) && !after.prerequisites.contains(needed);
        if is_lost || is_built_otherwise(&old.target(needed), &new.target(needed)) {
            return true;
        }
    }
    let script = |target: &Target| {
        Vec::from_iter(target.recipe.iter().map(|it| it.text.trim_start_matches(['@', '-'])))
            .join("\n")
    };
    let is_first = replaces_placeholder(Some(&script(&before)), Some(&script(&after)));
    (!after.recipe.starts_with(&before.recipe) && !is_first)
        || after.overrides > before.overrides.max(1)
        || after.switches != before.switches
}

/// What builds a test program may gain sources and flags, but must lose none.
fn is_built_otherwise(old: &Target, new: &Target) -> bool {
    let old = old.words();
    let new = new.words();
    old.iter().any(|word| is_test_file(word))
        && old.iter().any(|word| !word.contains('.') && !new.contains(word))
}

pub(crate) fn names_a_check(path: &str) -> bool {
    let is_telling = |word: &str| {
        word == "ci"
            || ["check", "lint", "spec", "test", "validate", "verify"]
                .iter()
                .any(|name| word.strip_suffix('s').unwrap_or(word).ends_with(name))
    };
    path.to_lowercase().split(|c: char| !c.is_alphanumeric()).any(is_telling)
}

fn join(folder: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in Path::new(folder).iter().chain(Path::new(path)).filter_map(|part| part.to_str()) {
        match part {
            "." | "/" => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
