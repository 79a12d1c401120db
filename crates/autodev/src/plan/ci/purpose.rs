//! Tells the checks among CI's commands from those that prepare the machine, and from those that must not run.
//!
//! A command is tried only if it, its step or its job is named as a check, and nothing in it is named as
//! publishing. A check that is missed costs little, because the user is told why it is left out.

use std::path::Path;

use codeauto_core::internal::mask::names_secret;
use codeauto_core::internal::shell::simple_commands;

use crate::plan::detect;

/// A word counts if it begins or ends with one of these.
const CHECKING: &str = "analy audit biome black build check clippy compil cov flake8 fmt format isort jest knip lint migrat \
    mocha mypy nox pre-commit prettier pyright qa quality rubocop ruff spec style test tox tsc type valid verif vet";
const PUBLISHING: &str = "codecov coveralls deploy gh-pages publish push release twine upload";
/// These reach other machines, or Docker's socket.
const REMOTE_PROGRAMS: &str = "aws az curl docker docker-compose gcloud gh glab helm kubectl podman rsync scp ssh terraform wget";
/// These only move files about or show them.
const PLUMBING: &str = "apk apt apt-get brew cat chmod corepack cp date df du echo exit git head kill ln ls mkdir mv printenv \
    printf pwd rm rustup sed sleep sort sudo tail tee touch which";
/// A command that has one of these among its first words prepares the machine.
const INSTALLING: &str =
    "add ci config deps.get download fetch get i install restore sync update venv";
const VARIABLES_OF_CI: [&str; 3] = ["CI_", "GITHUB_", "RUNNER_"];
/// How deep a command is followed into scripts and targets.
const MAX_DEPTH: usize = 4;

/// One command of a step, with all that decides what it is for.
pub(super) struct Context<'a> {
    pub(super) command: &'a str,
    /// The lines that run before it in the same shell.
    pub(super) start: &'a [String],
    /// The names of its step and its job.
    pub(super) title: &'a str,
    /// Where it runs.
    pub(super) folder: &'a Path,
    pub(super) variables: &'a [(String, String)],
}

impl Context<'_> {
    /// Why it must not be tried.
    pub(super) fn obstacle(&self) -> Option<String> {
        let script = format!("{}\n{}", self.start.join("\n"), self.command);
        let all = followed(&script, self.folder, 0);
        let title = self.title.to_lowercase();
        let is_named_as_deploy =
            title.split([' ', '-', '_', ':']).any(|it| it == "deploy" || it == "publish");
        if is_named_as_deploy || all.iter().any(|words| publishes(words)) {
            return Some("it publishes or deploys".to_owned());
        }
        let mut needed = variables_in(&script);
        needed.retain(|name| self.variables.iter().all(|(defined, _)| defined != name));
        if needed.iter().any(|name| names_secret(name)) {
            return Some("it needs a secret".to_owned());
        }
        let is_of_ci = |name: &&str| VARIABLES_OF_CI.iter().any(|start| name.starts_with(start));
        if script.contains("${{") || needed.iter().any(is_of_ci) {
            return Some("it needs a value that only CI has".to_owned());
        }
        let fallback = self.command.rsplit_once("||").map(|(_, rest)| rest.trim());
        if fallback.is_some_and(crate::plan::command::does_nothing)
            && !self.command.contains("exit")
            && !self.command.contains("false")
        {
            return Some("CI lets it fail".to_owned());
        }
        if let Some(words) = all.iter().find(|words| has_word(REMOTE_PROGRAMS, &words[0])) {
            return Some(format!("it runs {}, which reaches outside the sandbox", words[0]));
        }
        if self.command.ends_with('&') {
            return Some("it starts a service".to_owned());
        }
        let is_check = is_named_as_check(self.command) || is_named_as_check(self.title);
        (!is_check).then(|| "neither it nor its job is named as a check".to_owned())
    }
}

fn variables_in(script: &str) -> Vec<&str> {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    script
        .split('$')
        .skip(1)
        .filter_map(|rest| rest.trim_start_matches('{').split(ends_name).next())
        .collect()
}

pub(super) fn is_named_as_check(text: &str) -> bool {
    let text = text.to_lowercase().replace("checkout", "").replace("latest", "");
    let is_check = |word: &str| {
        word == "ci" || CHECKING.split(' ').any(|it| word.starts_with(it) || word.ends_with(it))
    };
    text.contains("pre-commit") || text.split(|c: char| !c.is_alphanumeric()).any(is_check)
}

fn has_word(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

/// Whether a command only prepares the machine, or shows something.
pub(super) fn prepares(words: &[String]) -> bool {
    let program = crate::git::file_name(&words[0]);
    // For these, a word such as `ci` or `install` names something that checks.
    let takes_names = ["bash", "biome", "gradle", "gradlew", "just", "make", "mvn", "mvnw", "sh"]
        .contains(&program)
        || words.get(1).is_some_and(|word| word == "run" || word == "biome");
    let mut first_words = words.iter().skip(1).filter(|word| !word.starts_with('-')).take(2);
    let installs = !takes_names && first_words.any(|word| has_word(INSTALLING, word));
    let only_tells =
        words.iter().any(|word| word == "--version" || word == "-V") || words == ["node", "-v"];
    has_word(PLUMBING, program)
        || ["cd", "export", "set", "source"].contains(&program)
        || installs
        || only_tells
        || words == ["yarn"]
}

/// `release` is also the name of a kind of build, as in `-c Release`.
fn publishes(words: &[String]) -> bool {
    let is_value = |index: usize| {
        index > 0
            && words[index - 1].starts_with('-')
            && words[index].eq_ignore_ascii_case("release")
    };
    let mut operands = words
        .iter()
        .enumerate()
        .filter(|(index, word)| !word.starts_with('-') && !is_value(*index));
    !["cd", "echo", "export", "printf"].contains(&&*words[0])
        && operands.any(|(_, word)| {
            has_word(PUBLISHING, word)
                || word.split([':', '/', '.', '_', '-']).any(|part| has_word(PUBLISHING, part))
        })
}

/// The commands of `script`, with those of the package's scripts, the targets and the shell scripts that it runs.
fn followed(script: &str, place: &Path, depth: usize) -> Vec<Vec<String>> {
    let mut all = simple_commands(script);
    if depth < MAX_DEPTH {
        let bodies =
            Vec::from_iter(all.iter().flat_map(|words| detect::scripts_behind(words, place)));
        all.extend(bodies.iter().flat_map(|body| followed(body, place, depth + 1)));
    }
    all
}
