//! How commands are started, for the model and for the checks on its work.

mod agent;
mod capture;
mod limits;
mod sandbox;
mod task;
mod tasks;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use codeauto_llm::{PRESETS, Secret};
use codeauto_sys::process::{Mark, find_program};

pub use self::agent::AgentNeeds;
pub use self::capture::{Capture, plain};
pub use self::sandbox::Sandbox;
pub(crate) use self::task::Task;
pub use self::tasks::Tasks;
pub(crate) use self::tasks::Until;
use crate::base::Host;
use crate::base::mask::Mask;
use crate::seal::{Grant, Seal, is_among};
use crate::settings::Settings;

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

/// What an unattended run adds to the settings. In a chat it is empty.
#[derive(Clone, Default)]
pub(crate) struct RunGuards {
    /// Files and folders that no command may write.
    pub(crate) protected: Vec<PathBuf>,
    /// Files that look secret, and that the user has given to builds and tests all the same.
    pub(crate) shared: Vec<PathBuf>,
    pub(crate) mark: Option<Mark>,
    pub(crate) seal: Option<Arc<Seal>>,
    pub(crate) mask: Mask,
    /// What commands get beside the variables that the seal lets through.
    pub(crate) variables: Vec<(String, String)>,
}

#[derive(Clone)]
pub struct Shell {
    host: Arc<Host>,
    keys: Vec<Secret>,
    /// Each command and each other agent gets these two.
    given: Vec<(String, String)>,
    mark: Option<Mark>,
    pub mask: Mask,
    pub sandbox: Sandbox,
}

impl Shell {
    pub(crate) fn new(host: &Arc<Host>, settings: &Settings, guards: &RunGuards) -> Self {
        let mut sandbox = Sandbox::new(host, settings);
        sandbox.protected.clone_from(&guards.protected);
        sandbox.seal.clone_from(&guards.seal);
        let mask = guards.mask.clone();
        Self {
            host: host.clone(),
            keys: settings.keys(host),
            given: guards.variables.clone(),
            mark: guards.mark,
            mask,
            sandbox,
        }
    }

    #[must_use]
    pub fn in_workspace(&self, workspace: &Path) -> Self {
        let mut shell = self.clone();
        workspace.clone_into(&mut shell.sandbox.workspace);
        shell
    }

    #[must_use]
    pub fn without_sandbox(&self) -> Self {
        Self { sandbox: self.sandbox.turned_off(), ..self.clone() }
    }

    /// Lets commands write to one more folder.
    #[must_use]
    pub fn writing(&self, folder: &Path) -> Self {
        let mut shell = self.clone();
        shell.sandbox.more_writable.push(folder.to_string_lossy().into_owned());
        shell
    }

    #[must_use]
    pub fn marking(&self, mark: Option<Mark>) -> Self {
        Self { mark, ..self.clone() }
    }

    /// For one of the model's commands. `hidden` is only called if there is a use for it.
    pub(crate) fn for_call(
        &self,
        is_read_only: bool,
        hidden: impl FnOnce() -> Vec<PathBuf>,
    ) -> Self {
        let mut shell = self.clone();
        if is_read_only || self.sandbox.confines_writes() {
            shell.sandbox.hidden = hidden();
        }
        shell.sandbox.is_read_only = is_read_only;
        shell
    }

    /// What a command finds in this variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.host.variable(name)
    }

    /// A shell command, in the sandbox if the settings call for one.
    pub fn command(&self, script: &str, directory: &Path) -> io::Result<Command> {
        self.prepare(codeauto_sys::process::shell(script), directory)
    }

    /// The same for a program with its arguments.
    pub(crate) fn prepare(&self, program: Command, directory: &Path) -> io::Result<Command> {
        let sandbox = &self.sandbox;
        let mut command = sandbox.confine(program, || sandbox.limits(directory))?;
        self.set_environment(&mut command).current_dir(directory);
        if sandbox.limits_files && sandbox.seal.is_none() {
            command.envs(limits::pnpm_store(&self.host));
        }
        if sandbox.is_read_only {
            command.envs(limits::variables_for_reading(&self.host, &sandbox.hidden)?);
        }
        Ok(self.marked(command))
    }

    /// Another coding agent, in the sandbox as a command would be. It talks to its own model, so it gets its
    /// own login and variables, and none of a run's secrets.
    pub fn agent(&self, agent: Command, needs: &AgentNeeds) -> io::Result<Command> {
        let workspace = &self.sandbox.workspace;
        let mut command = self.sandbox.confine(agent, || {
            let mut limits = self.sandbox.limits(workspace)?;
            agent::admit(&mut limits, needs, self.sandbox.seal(), &self.mask)?;
            Ok(limits)
        })?;
        command.env_clear();
        for (name, value) in self.variables(&needs.variables) {
            let is_its_own =
                is_among(&name.to_string_lossy(), needs.variables.iter().map(String::as_str));
            let withheld = self.mask.withhold(&value.to_string_lossy()).filter(|_| !is_its_own);
            command.env(name, withheld.map_or(value, OsString::from));
        }
        command.envs(UNATTENDED.iter().copied()).current_dir(workspace);
        Ok(self.marked(command))
    }

    /// Lets the workspace reach the agent's provider, for as long as the grant lives.
    pub fn admit(&self, needs: &AgentNeeds) -> io::Result<Option<Grant>> {
        let Some(seal) = self.sandbox.seal() else { return Ok(None) };
        let mut own = self.variables(&needs.variables);
        let others = self.variables(&[]);
        own.retain(|name, _| !others.contains_key(name));
        seal.grant(agent::hosts(needs, &own)).map(Some)
    }

    /// `more` names variables beyond those that any command gets.
    pub(crate) fn variables(&self, more: &[String]) -> BTreeMap<OsString, OsString> {
        let all = &self.host.variables;
        let mut variables =
            self.sandbox.seal().map_or_else(|| all.clone(), |seal| seal.variables(all, more));
        variables.extend(self.given.iter().map(|(name, value)| (name.into(), value.into())));
        variables
    }

    fn marked(&self, mut command: Command) -> Command {
        if let Some(mark) = self.mark {
            mark.put_on(&mut command);
        }
        command
    }

    /// A program that the user has configured. It runs outside the sandbox.
    pub(crate) fn program(&self, name: &str) -> Command {
        let variable = |name| self.host.variable(name).unwrap_or_default();
        let mut path = None;
        if !name.contains(['/', '\\']) {
            path = find_program(name, variable("PATH").as_ref());
        }
        let as_named =
            || if name.starts_with(['~', '.']) { self.host.absolute(name) } else { name.into() };
        let mut command = Command::new(path.unwrap_or_else(as_named));
        self.without_sandbox().set_environment(&mut command).current_dir(&self.sandbox.workspace);
        command
    }

    /// The user's environment, less the keys to models.
    fn set_environment<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let holds_key = |value: &OsStr| {
            value.to_str().is_some_and(|value| self.without_keys(value.to_owned()) != value)
        };
        command.env_clear().envs(self.variables(&[]).iter().filter(|(_, value)| !holds_key(value)));
        for name in
            PRESETS.iter().flat_map(|preset| preset.key_variables).chain(&["CODEAUTO_AUTH_TOKEN"])
        {
            command.env_remove(name);
        }
        command.envs(UNATTENDED.iter().copied())
    }

    /// Hides the models' keys and a run's secrets wherever `text` quotes one.
    pub fn redact(&self, text: String) -> String {
        self.mask.apply(self.without_keys(text))
    }

    fn without_keys(&self, text: String) -> String {
        self.keys.iter().fold(text, |text, key| key.redact(text))
    }
}

pub fn describe(status: ExitStatus) -> String {
    status.code().map_or_else(|| format!("ended by {status}"), |code| format!("exit code {code}"))
}
