//! The one gate for effects.
//!
//! A tool declares its [`Effect`]s. [`need`] breaks them down into single needs on resolved paths,
//! with [`shell`] reading commands. The pure [`policy`] judges each need, and the [`gate`] asks the
//! user about whatever is left open.

mod file;
mod gate;
mod hidden;
mod names;
mod need;
mod policy;
mod rule;
mod sensitive;
mod shell;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use strum::{Display, EnumString, VariantNames};

pub use self::file::PermissionFile;
pub(crate) use self::gate::Gate;
pub(crate) use self::hidden::{Secrets, hidden_paths};
pub(crate) use self::names::ToolNames;
pub(crate) use self::policy::{Bounds, Judgement, Policy, Verdict};
pub(crate) use self::rule::{Rule, Rules};
pub use self::sensitive::is_secret;
pub(crate) use self::sensitive::{CLAUDE_CONTROLS, OUR_SECRETS};
pub use self::shell::simple_commands;
pub(crate) use self::shell::starts_shell;
use crate::base::address;

/// What a tool call would do. Relative paths start at the workspace.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    Read(PathBuf),
    /// Creates, changes or deletes a file.
    Write(PathBuf),
    /// Made with [`Effect::run`].
    #[non_exhaustive]
    Run {
        script: String,
        directory: PathBuf,
    },
    /// Types into a program that runs in this folder.
    #[doc(hidden)]
    Type {
        text: String,
        directory: PathBuf,
    },
    /// Sends a request to a host. `is_private` means this machine or its own network.
    #[doc(hidden)]
    Fetch {
        host: String,
        is_private: bool,
    },
    /// Runs a command again, without the sandbox.
    #[doc(hidden)]
    LeaveSandbox,
    /// Loads the skill with this name.
    #[doc(hidden)]
    Skill(String),
    /// Starts the subagent with this name.
    #[doc(hidden)]
    Agent(String),
    /// Anything else. It is judged by the tool's name, and asks unless a rule or the mode allows it.
    Other,
}

impl Effect {
    /// Runs a shell script in a folder.
    pub fn run(script: impl Into<String>, directory: impl Into<PathBuf>) -> Self {
        Self::Run { script: script.into(), directory: directory.into() }
    }

    pub(crate) fn fetch(url: &reqwest::Url) -> Self {
        let host = address::host_of(url);
        Self::Fetch { is_private: address::is_private_host(&host), host }
    }
}

/// How much runs without asking.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Mode {
    /// Reads and read-only commands in the workspace.
    #[default]
    Default,
    /// Also edits in the workspace.
    #[strum(to_string = "accept-edits", serialize = "acceptEdits")]
    AcceptEdits,
    /// As `Default`, but whatever would change something is denied.
    Plan,
    /// Also commands, unless they are dangerous, and reads elsewhere.
    Auto,
    /// Everything that no rule denies.
    #[strum(to_string = "bypass", serialize = "bypassPermissions")]
    Bypass,
}

impl Mode {
    /// The one that Shift+Tab leads to. `bypass` is not among them: that has to be typed.
    #[must_use]
    pub fn next(self) -> Self {
        match self {
            Self::Default => Self::AcceptEdits,
            Self::AcceptEdits => Self::Plan,
            Self::Plan => Self::Auto,
            Self::Auto | Self::Bypass => Self::Default,
        }
    }

    /// Its name in the JSON for hooks and scripts, which is the one that Claude Code uses.
    pub fn json_name(self) -> String {
        match self {
            Self::AcceptEdits => "acceptEdits".to_owned(),
            Self::Bypass => "bypassPermissions".to_owned(),
            mode => mode.to_string(),
        }
    }
}
