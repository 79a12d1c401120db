//! Reads a project's CI for the commands that gate a pull request.
//!
//! [`github`] and [`gitlab`] turn their files into [`Script`]s, [`script`] takes those apart into
//! commands, and [`purpose`] says which may be tried. Nothing here runs one.

mod github;
mod gitlab;
mod purpose;
mod script;
#[cfg(test)]
mod tests;

use std::path::Path;

use codeauto_core::internal::user_file::read_text;
use serde_json::Value;

pub(crate) use self::script::Command;
use self::script::Script;

const MAX_COMMANDS: usize = 200;

/// Whether a change to this file could bring a command.
pub(crate) fn is_definition(path: &str) -> bool {
    path.starts_with(github::FOLDER) || path.contains("gitlab")
}

/// `root` is the repository's. The commands are to be run from `folder`, which is empty or ends in `/`.
pub(crate) fn commands(root: &Path, folder: &str) -> Vec<Command> {
    let mut commands: Vec<Command> = Vec::new();
    for script in github::scripts(root).into_iter().chain(gitlab::scripts(root)) {
        for command in script.commands(root, folder) {
            // Several jobs may run one command, and it is enough that one of them can be followed.
            match commands.iter_mut().find(|other| other.text == command.text) {
                Some(other) if command.obstacle.is_none() && other.obstacle.is_some() => {
                    *other = command
                }
                Some(_) => {}
                None => commands.push(command),
            }
        }
    }
    for command in commands.iter_mut().skip(MAX_COMMANDS) {
        let reason = format!("only CI's first {MAX_COMMANDS} commands are tried");
        command.obstacle.get_or_insert(reason);
    }
    commands
}

/// The error is a [`Script`] that tells the user. A link could lead to any file of theirs.
fn read_yaml(root: &Path, path: &str) -> Result<Value, Box<Script>> {
    let file = root.join(path);
    let read = || -> Result<Value, String> {
        if !crate::git::is_within(path) || file.is_symlink() || crate::disk::is_blocked(root, &file)
        {
            return Err("it is outside the project".to_owned());
        }
        let text = read_text(&file).map_err(|_| "it is no text")?.ok_or("it does not exist")?;
        serde_saphyr::from_str(&text)
            .map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned())
    };
    read()
        .map_err(|problem| Box::new(Script::unread(path, format!("it cannot be read ({problem})"))))
}

/// A scalar as the shell would get it.
fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The names that a key has, whether as one word, as a list or as the keys of a map.
fn names_in(value: &Value) -> Vec<String> {
    match value {
        Value::Array(values) => values.iter().flat_map(names_in).collect(),
        Value::Object(map) => map.keys().cloned().collect(),
        other => Vec::from_iter(text_of(other)),
    }
}
