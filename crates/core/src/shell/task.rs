//! One of the model's commands, from its start until it has ended.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::mpsc;

use codeauto_sys::process::ProcessTree;
use codeauto_sys::short_id;

use super::{Capture, Shell, describe};
use crate::base::text::one_line;

const MAX_SCRIPT_CHARS: usize = 100;

pub(crate) struct Task {
    pub(crate) id: String,
    pub(crate) script: String,
    /// The start of the script, without secrets.
    label: String,
    pub(crate) directory: PathBuf,
    pub(crate) tree: ProcessTree,
    pub(crate) output: Capture,
    /// `None` unless it has a terminal.
    pub(crate) keyboard: Option<mpsc::Sender<String>>,
    /// What is typed there may go to a shell.
    pub(crate) has_shell: bool,
    /// How many bytes of the output the model has been shown.
    shown: usize,
    was_cancelled: bool,
    /// The model knows that it has ended.
    pub(crate) is_reported: bool,
}

pub(crate) enum TaskState {
    Running,
    Cancelled,
    Ended(io::Result<ExitStatus>),
}

impl Task {
    pub(crate) fn start(
        shell: &Shell,
        script: String,
        directory: &Path,
        has_terminal: bool,
    ) -> io::Result<Self> {
        let id = short_id();
        let output = Capture::new(shell.host.tool_results().join(format!("{id}-run_command.txt")));
        let sink = output.clone();
        let mask = shell.mask.clone();
        let on_output = move |bytes: &[u8]| sink.push(&mask.apply_to_bytes(bytes));
        let command = shell.command(&script, directory)?;
        let (tree, keyboard) = if has_terminal {
            let (tree, keyboard) = ProcessTree::spawn_in_terminal(command, on_output)?;
            (tree, Some(keyboard))
        } else {
            (ProcessTree::spawn(command, on_output)?, None)
        };
        Ok(Self {
            id,
            label: one_line(&shell.redact(script.clone()), MAX_SCRIPT_CHARS),
            script,
            directory: directory.to_owned(),
            tree,
            output,
            keyboard,
            has_shell: false,
            shown: 0,
            was_cancelled: false,
            is_reported: false,
        })
    }

    /// It runs for as long as anything that it has started does.
    pub(crate) fn state(&mut self) -> TaskState {
        match self.tree.exit_status().transpose() {
            _ if self.was_cancelled => TaskState::Cancelled,
            Some(status) if !self.tree.has_survivors() => TaskState::Ended(status),
            _ => TaskState::Running,
        }
    }

    pub(crate) fn is_running(&mut self) -> bool {
        matches!(self.state(), TaskState::Running)
    }

    /// Whoever has cancelled it needs no news of that.
    pub(crate) fn has_ended_unseen(&mut self) -> bool {
        !self.is_reported && matches!(self.state(), TaskState::Ended(_))
    }

    pub(crate) fn cancel(&mut self) {
        if self.is_running() {
            self.tree.kill();
            self.was_cancelled = true;
        }
    }

    pub(crate) fn summary(&mut self) -> String {
        let state = match self.state() {
            TaskState::Running => "running".to_owned(),
            TaskState::Cancelled => "cancelled".to_owned(),
            TaskState::Ended(Ok(status)) if status.success() => {
                "completed (exit code 0)".to_owned()
            }
            TaskState::Ended(Ok(status)) => format!("failed ({})", describe(status)),
            TaskState::Ended(Err(error)) => format!("lost ({error})"),
        };
        format!("{} {state}: {}", self.id, self.label)
    }

    pub(crate) fn unshown_output(&self) -> String {
        self.output.text_after(self.shown).0
    }

    /// The same, which counts as shown from now on.
    pub(crate) fn take_output(&mut self) -> String {
        let (text, length) = self.output.text_after(self.shown);
        self.shown = length;
        text
    }

    /// Its state and its new output, for the model.
    pub(crate) fn report(&mut self) -> String {
        self.is_reported = !self.is_running();
        format!("{}\n{}", self.summary(), self.take_output())
    }
}
