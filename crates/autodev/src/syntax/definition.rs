//! Follows a check's command to what defines it: scripts, `package.json` entries and make targets.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::tokens::{essence, tokenize};
use super::{Comparison, Language, Weakening, is_in_test_folder, is_test_file};
use crate::git::file_name;

const INTERPRETERS: &[&str] = &[
    ".", "bash", "bun", "dash", "node", "perl", "php", "python", "python3", "ruby", "sh", "source",
    "tsx", "zsh",
];
/// Words that may stand before the program.
const PRELUDES: &[&str] =
    &["!", "do", "else", "env", "exec", "if", "poetry", "run", "then", "time", "timeout", "uv"];
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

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
        let parts: Vec<_> = command
            .split([';', '&', '|', '\n', '(', ')'])
            .filter(|part| !part.trim().is_empty())
            .collect();
        for part in &parts {
            let words =
                shlex::split(part.trim_start_matches(['\t', ' ', '@', '-'])).unwrap_or_default();
            let is_prelude = |word: &&String| {
                PRELUDES.contains(&word.as_str())
                    || word.contains('=')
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
                (Some("make" | "MAKE"), []) => self.make_target(&folder, ""),
                (Some("make"), targets) => {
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
        let script = |text: &str| {
            serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok()?["scripts"]
                [name]
                .as_str()
                .map(str::to_owned)
        };
        // A plan may name a script that one of its items is to add.
        let is_added = script(&old).is_none()
            && !name.starts_with("pre")
            && !name.starts_with("post")
            && name != "test";
        if script(&old) != script(&new) && !is_added {
            let sentence = format!("the check runs the script \"{name}\", and it was changed.");
            self.found.weakenings.push(Weakening::of_check(&path, sentence));
        }
        script(&old).iter().for_each(|command| self.follow(command, folder, name == "test"));
    }

    /// An empty `target` is the first.
    fn make_target(&mut self, folder: &str, target: &str) {
        let first_of = |read: &dyn Fn(&str) -> Option<String>| {
            MAKEFILES.iter().find_map(|name| read(&join(folder, name)))
        };
        let Some(old) = self
            .visited
            .insert(format!("{folder} make {target}"))
            .then(|| first_of(self.comparison.read_old))
            .flatten()
        else {
            return;
        };
        let makefiles = [old, first_of(self.comparison.read_new).unwrap_or_default()];
        let versions = |target| makefiles.each_ref().map(|makefile| Rule::of(makefile, target));
        let [old, new] = versions(target);
        // What builds a test program may gain sources and flags, but must lose none.
        let is_built_otherwise = |needed| {
            let [old, new] =
                versions(needed).map(|rule| [rule.prerequisites, rule.recipe].concat().join(" "));
            old.split(' ').any(is_test_file)
                && old
                    .split(' ')
                    .any(|word| !word.contains('.') && !new.split(' ').any(|other| other == word))
        };
        let is_lost =
            |needed: &String| names_a_check(needed) && !new.prerequisites.contains(needed);
        if !new.recipe.starts_with(&old.recipe)
            || old.switches != new.switches
            || old.prerequisites.iter().any(|needed| is_lost(needed) || is_built_otherwise(needed))
        {
            let sentence = format!("the check runs the target \"{target}\", and it was changed.");
            self.found.weakenings.push(Weakening::of_check(&join(folder, "Makefile"), sentence));
        }
        old.recipe.iter().for_each(|line| self.follow(line, folder, old.recipe.len() == 1));
        old.prerequisites
            .iter()
            .filter(|name| names_a_check(name) && !name.contains('.'))
            .for_each(|name| self.make_target(folder, name));
    }
}

#[derive(Default)]
struct Rule {
    prerequisites: Vec<String>,
    recipe: Vec<String>,
    /// The lines that change how the recipe runs, or which program it starts.
    switches: Vec<String>,
}

impl Rule {
    fn of(makefile: &str, target: &str) -> Self {
        let makefile = makefile.replace("\r\n", "\n").replace("\\\n", " ");
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let (mut rule, mut target, mut is_inside) = (Self::default(), target.to_owned(), false);
        for line in makefile
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
        {
            if line.starts_with('\t') {
                rule.recipe.extend(is_inside.then(|| words(line).join(" ")));
                continue;
            }
            let (names, rest) = line
                .split_once(':')
                .filter(|(names, rest)| !names.contains('=') && !rest.starts_with('='))
                .unwrap_or_default();
            if target.is_empty() && !names.starts_with('.') {
                target = words(names).into_iter().next().unwrap_or_default();
            }
            is_inside = words(names).contains(&target);
            if is_inside {
                let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
                rule.prerequisites.extend(words(prerequisites));
                rule.recipe
                    .extend(Some(words(command).join(" ")).filter(|command| !command.is_empty()));
            }
        }
        let is_switch = |line: &&str| {
            let name = line
                .trim_start_matches("override ")
                .trim_start_matches("export ")
                .split([' ', ':', '=', '?', '+'])
                .next()
                .unwrap_or_default();
            let starts_recipe = |command: &String| {
                [format!("$({name})"), format!("${{{name}}}")]
                    .iter()
                    .any(|variable| command.trim_start_matches('@').starts_with(variable))
            };
            [".IGNORE", ".ONESHELL", ".SHELLFLAGS", "MAKEFLAGS", "SHELL"].contains(&name)
                || line.contains("NDEBUG")
                || rule.recipe.iter().any(starts_recipe)
        };
        Self {
            switches: makefile.lines().filter(is_switch).map(|line| words(line).concat()).collect(),
            ..rule
        }
    }
}

fn names_a_check(path: &str) -> bool {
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
