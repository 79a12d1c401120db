//! How commands are started, for the model and for the checks on its work.

mod capture;

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use codeauto_llm::{PRESETS, Secret};

pub use self::capture::{Capture, plain};
use crate::host::Host;

/// Nobody is at the command's terminal, so nothing may wait for somebody.
const UNATTENDED: &[(&str, &str)] = &[
    ("EDITOR", "false"),
    ("GIT_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PAGER", "cat"),
    ("TERM", "dumb"),
    ("VISUAL", "false"),
];

#[derive(Clone)]
pub struct Shell {
    host: Arc<Host>,
    key: Option<Secret>,
}

impl Shell {
    pub(crate) fn new(host: Arc<Host>, key: Option<Secret>) -> Self {
        Self { host, key }
    }

    /// A shell command with the user's environment, less the keys to models.
    pub fn command(&self, script: &str, directory: &Path) -> Command {
        let mut command = codeauto_sys::process::shell(script);
        let holds_key = |value: &OsStr| {
            value.to_str().is_some_and(|value| self.redact(value.to_owned()) != value)
        };
        command.env_clear().envs(self.host.variables.iter().filter(|(_, value)| !holds_key(value)));
        for name in
            PRESETS.iter().flat_map(|preset| preset.key_variables).chain(&["CODEAUTO_AUTH_TOKEN"])
        {
            command.env_remove(name);
        }
        command.envs(UNATTENDED.iter().copied()).current_dir(directory);
        command
    }

    /// Hides the model's key wherever `text` quotes it.
    pub fn redact(&self, text: String) -> String {
        self.key.iter().fold(text, |text, key| key.redact(text))
    }
}

pub fn describe(status: ExitStatus) -> String {
    status.code().map_or_else(|| format!("ended by {status}"), |code| format!("exit code {code}"))
}
