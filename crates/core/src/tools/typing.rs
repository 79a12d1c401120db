//! Typing into a command's terminal. It is a call of `run_command`, so the user's rules and hooks for
//! commands see each line.

use std::time::Duration;

use super::{ToolError, ToolOutput};
use crate::base::text::one_line;
use crate::permissions::{Effect, starts_shell};
use crate::shell::{Task, Tasks, Until};

/// A terminal cuts a longer line.
const MAX_LINE_BYTES: usize = 1_000;

pub(super) fn effects(tasks: &Tasks, id: &str, text: &str) -> Vec<Effect> {
    let of_task = |task: &mut Task| {
        let directory = task.directory.clone();
        // A shell that a program was told to start is one from then on.
        task.has_shell |= starts_shell(&task.script) || starts_shell(text);
        let mut effects = Vec::from_iter(task.has_shell.then(|| Effect::run(text, &directory)));
        effects.push(Effect::Type { text: text.to_owned(), directory });
        effects
    };
    // The call fails if there is no such task.
    tasks.with(id, of_task).unwrap_or_default()
}

pub(super) fn preview(tasks: &Tasks, id: &str, text: &str) -> Result<String, ToolError> {
    keys_of(text)?;
    let script = tasks.with(id, |task| one_line(&task.script, 60))?;
    Ok(format!("# typed into {script}\n{text}"))
}

/// Returns what the program prints until it is quiet.
pub(super) async fn type_line(
    tasks: &Tasks,
    id: &str,
    text: &str,
    limit: Duration,
) -> Result<ToolOutput, ToolError> {
    let keys = keys_of(text)?;
    tasks.with(id, |task| {
        if !task.is_running() {
            return Err(format!("Nothing was typed. Task {}", task.report()));
        }
        let keyboard = task
            .keyboard
            .as_ref()
            .ok_or("That task has no terminal. Start it again with terminal: true.")?;
        keyboard.send(keys).map_err(|_| "That task has closed its terminal.".to_owned())
    })??;
    tasks.wait(id, Until::Quiet { typed: text.trim() }, limit).await;
    Ok(format!("Task {}", tasks.with(id, Task::report)?).into())
}

/// Only whole lines can be judged. With keys that edit or recall a line, something else would run.
fn keys_of(text: &str) -> Result<String, ToolError> {
    match text.strip_suffix('\n').unwrap_or(text) {
        "^C" | "\x03" => Ok("\x03".to_owned()),
        "^D" | "\x04" => Ok("\x04".to_owned()),
        lines if lines.contains(|c: char| c.is_control() && c != '\n') => {
            Err("Only lines of text, ^C and ^D can be typed. Indent with spaces.".into())
        }
        lines if lines.lines().any(|line| line.len() > MAX_LINE_BYTES) => {
            Err(format!("A line may have {MAX_LINE_BYTES} bytes. Put more in a file.").into())
        }
        lines => Ok(format!("{}\r", lines.replace('\n', "\r"))),
    }
}
