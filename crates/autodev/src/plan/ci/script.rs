//! Takes a step of CI apart into commands that can each be run by themselves.

use std::path::Path;

use codeauto_core::internal::shell::simple_commands;
use codeauto_core::internal::text::shell_word;

use super::purpose::{Context, prepares};

/// They hold for the lines after them.
const OF_THE_SHELL: [&str; 4] = ["cd", "export", "set", "source"];
/// A script with a line that begins so cannot be taken line by line.
const COMPOUND: [&str; 9] = ["case", "for", "function", "if", "pushd", "until", "while", "{", "("];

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
        let mut start = Vec::from_iter(
            way_to(folder, run_folder).map(|way| format!("cd {}", shell_word(&way))),
        );
        let mut commands = Vec::new();
        let mut place = root.join(folder);
        for piece in pieces(&self.text) {
            let words = simple_commands(&piece);
            let has_program =
                |names: &[&str]| words.iter().all(|it| names.contains(&it[0].as_str()));
            let is_assignment =
                shlex::split(&piece).is_some_and(|it| it.len() == 1 && it[0].contains('='));
            if has_program(&OF_THE_SHELL) || is_assignment {
                place.extend(words.iter().filter(|it| it[0] == "cd").filter_map(|it| it.get(1)));
                // The workspace's own environment is active already.
                start.extend(
                    (!piece.contains("activate") && !piece.starts_with("set ")).then_some(piece),
                );
            } else if !words.iter().all(|it| prepares(it)) {
                let context = Context {
                    command: &piece,
                    start: &start,
                    title: &self.title,
                    folder: &place,
                    variables: &self.variables,
                };
                let obstacle = self.obstacle.clone().or_else(|| context.obstacle());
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
            true => format!("{name}=${{{name}:-{}}}", shell_word(value)),
            false => format!("{name}={}", shell_word(value)),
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
    if !lines.iter().all(stands_alone) {
        return vec![text.trim().to_owned()];
    }
    let mut pieces = Vec::new();
    for line in lines {
        if line.contains(['"', '\'', '(', ';', '|', '[', '#']) {
            pieces.push(line.to_owned());
        } else {
            pieces.extend(line.split("&&").map(|part| part.trim().to_owned()));
        }
    }
    pieces
}

/// From the folder in which the run's commands start to `folder`, unless that is the same.
fn way_to(folder: &str, run_folder: &str) -> Option<String> {
    let way = match format!("{folder}/").strip_prefix(run_folder) {
        Some(below) => below.to_owned(),
        None => "../".repeat(run_folder.matches('/').count()) + folder,
    };
    Some(way.trim_end_matches('/').to_owned()).filter(|way| !way.is_empty())
}
