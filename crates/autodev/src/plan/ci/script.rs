//! Takes a step of CI apart into commands, and tells the checks among them from the rest.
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
const PUBLISHING: &str = "codecov coveralls deploy gh-deploy gh-pages publish push release semantic-release twine upload";
/// These reach other machines, or Docker's socket.
const REMOTE_PROGRAMS: &str = "aws az curl docker docker-compose gcloud gh glab helm kubectl podman rsync scp ssh terraform wget";
/// With one of these as its program or its first word, a command prepares the machine.
const PREPARING: &str = "add apk apt apt-get brew cat chmod ci conda config corepack cp download echo enable env fetch \
    i install ln ls mkdir mv printf pwd rm rustup sleep sudo sync touch update venv which";
/// They hold for the lines after them.
const OF_THE_SHELL: [&str; 4] = ["cd", "export", "set", "source"];
/// A script with a line that begins so cannot be taken line by line.
const COMPOUND: [&str; 9] = ["case", "for", "function", "if", "pushd", "until", "while", "{", "("];
/// How deep a command is followed into scripts and targets.
const MAX_DEPTH: usize = 4;

/// A step of GitHub's, or a job of GitLab's.
#[derive(Clone, Default)]
pub(super) struct Script {
    /// Where the user finds it.
    pub(super) source: String,
    /// The names of its step and its job.
    pub(super) title: String,
    pub(super) text: String,
    /// From the repository's root.
    pub(super) folder: String,
    pub(super) variables: Vec<(String, String)>,
    pub(super) obstacle: Option<String>,
    /// `text` is no script, but the name of something that could not be read.
    pub(super) is_unread: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Command {
    /// With the folder and the variables that it needs.
    pub(crate) text: String,
    pub(crate) source: String,
    /// Why it must not be tried.
    pub(crate) obstacle: Option<String>,
}

impl Script {
    pub(super) fn unread(name: &str, reason: impl Into<String>) -> Self {
        Self {
            text: name.to_owned(),
            obstacle: Some(reason.into()),
            is_unread: true,
            ..Self::default()
        }
    }

    /// Those that only prepare the machine are left out, because the setup takes their place.
    pub(super) fn commands(&self, root: &Path, run_folder: &str) -> Vec<Command> {
        if self.is_unread {
            return vec![Command {
                text: self.text.clone(),
                source: self.source.clone(),
                obstacle: self.obstacle.clone(),
            }];
        }
        let folder =
            self.folder.trim_start_matches("./").trim_end_matches('/').trim_end_matches('.');
        let mut start =
            Vec::from_iter(way_to(folder, run_folder).map(|way| format!("cd {}", quoted(&way))));
        let mut commands = Vec::new();
        let mut place = root.join(folder);
        for piece in pieces(&self.text) {
            let words = simple_commands(&piece);
            let has_program =
                |names: &[&str]| words.iter().all(|it| names.contains(&it[0].as_str()));
            if has_program(&OF_THE_SHELL) {
                place.extend(words.iter().filter(|it| it[0] == "cd").filter_map(|it| it.get(1)));
                // The workspace's own environment is active already.
                start.extend(
                    (!piece.contains("activate") && !piece.starts_with("set ")).then_some(piece),
                );
            } else if !words.iter().all(|it| prepares(it)) {
                let obstacle = self.obstacle.clone().or_else(|| self.obstacle_in(&piece, &place));
                commands.push(Command {
                    text: self.whole(&start, &piece),
                    source: self.source.clone(),
                    obstacle,
                });
            }
        }
        commands
    }

    fn whole(&self, start: &[String], piece: &str) -> String {
        // These only shape the output, or name a version that CI installs.
        let matters =
            |name: &str| name != "CI" && !name.contains("COLOR") && !name.ends_with("VERSION");
        let variables =
            self.variables.iter().filter(|(name, _)| matters(name) || piece.contains(name));
        let variables = variables
            .filter(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
        // CI's own services are at other addresses than a workspace's.
        let variables = variables.map(|(name, value)| match name.ends_with("_URL") {
            true => format!("{name}=${{{name}:-{}}}", quoted(value)),
            false => format!("{name}={}", quoted(value)),
        });
        let variables = Vec::from_iter(variables).join(" ");
        let mut parts =
            Vec::from_iter((!variables.is_empty()).then(|| format!("export {variables}")));
        parts.extend_from_slice(start);
        parts.push(piece.to_owned());
        if piece.contains(['\n', ';']) {
            format!("set -e\n{}", parts.join("\n"))
        } else {
            parts.join(" && ")
        }
    }

    fn obstacle_in(&self, piece: &str, place: &Path) -> Option<String> {
        let all = followed(piece, place, 0);
        let is_publishing =
            |word: &String| word.split([':', '/', '.', '_']).any(|part| has_word(PUBLISHING, part));
        let operands = || all.iter().flatten().filter(|word| !word.starts_with('-'));
        let is_defined = |name: &str| self.variables.iter().any(|(other, _)| other == name);
        let variables = piece.split('$').skip(1).filter_map(|rest| {
            rest.trim_start_matches('{')
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .next()
        });
        let variables = Vec::from_iter(variables.filter(|name| !is_defined(name)));
        let remote = all.iter().find(|words| has_word(REMOTE_PROGRAMS, &words[0]));
        if operands().any(is_publishing)
            || self
                .title
                .to_lowercase()
                .split([' ', '-', '_', ':'])
                .any(|it| it == "deploy" || it == "publish")
        {
            Some("it publishes or deploys".to_owned())
        } else if variables.iter().any(|name| names_secret(name)) {
            Some("it needs a secret".to_owned())
        } else if piece.contains("${{")
            || variables
                .iter()
                .any(|name| ["CI_", "GITHUB_", "RUNNER_"].iter().any(|it| name.starts_with(it)))
        {
            Some("it needs a value that only CI has".to_owned())
        } else if let Some(words) = remote {
            Some(format!("it runs {}, which reaches outside the sandbox", words[0]))
        } else if piece.trim_end().ends_with('&')
            || !(is_named_as_check(piece) || is_named_as_check(&self.title))
        {
            Some("neither it nor its job is named as a check".to_owned())
        } else {
            None
        }
    }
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

fn prepares(words: &[String]) -> bool {
    let is_launcher = |word: &&String| {
        word.starts_with('-')
            || word.starts_with("python")
            || ["pip", "tool", "mod"].contains(&word.as_str())
    };
    let verb = words.iter().skip(1).find(|word| !is_launcher(word));
    let is_script =
        ["make", "just", "sh", "bash"].contains(&words[0].as_str()) || words[0].contains('/');
    let only_installs = |verb: &String| has_word(PREPARING, verb) && !(is_script && verb == "ci");
    let builds = words[0].ends_with("mvn")
        || words[0].ends_with("mvnw")
        || (words[0] == "biome" || words[0] == "env" && words.len() > 1);
    let only_tells = words.iter().any(|word| word == "--version") || words == ["yarn"];
    !builds
        && (has_word(PREPARING, &words[0])
            || verb.is_some_and(only_installs)
            || only_tells
            || OF_THE_SHELL.contains(&words[0].as_str()))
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

/// Each line by itself, so that an install or a red check does not take the others with it.
fn pieces(text: &str) -> Vec<String> {
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    let lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let lines = Vec::from_iter(lines);
    let stands_alone = |line: &&str| {
        let first = line.split(' ').next().unwrap_or_default();
        !COMPOUND.contains(&first)
            && !line.contains("<<")
            && !line.ends_with(['|', '{', '('])
            && !line.ends_with("&&")
            && shlex::split(line).is_some()
    };
    if lines.iter().all(stands_alone) {
        lines.into_iter().map(str::to_owned).collect()
    } else {
        vec![text.trim().to_owned()]
    }
}

/// From the folder in which the run's commands start to `folder`, unless that is the same.
fn way_to(folder: &str, run_folder: &str) -> Option<String> {
    let way = match format!("{folder}/").strip_prefix(run_folder) {
        Some(below) => below.to_owned(),
        None => "../".repeat(run_folder.matches('/').count()) + folder,
    };
    Some(way.trim_end_matches('/').to_owned()).filter(|way| !way.is_empty())
}

fn quoted(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
