//! How commands are started, for the model and for the checks on its work.

mod capture;
mod sandbox;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, OnceLock};

use codeauto_llm::{PRESETS, Secret};
use codeauto_sys::process::{Mark, find_program};
use codeauto_sys::sandbox::{Backend, Limits};

pub use self::capture::{Capture, plain};
pub use self::sandbox::AgentNeeds;
use crate::base::Host;
use crate::base::mask::Mask;
use crate::permissions::Mode;
use crate::seal::{Grant, Needs, Refusals, Seal};
use crate::settings::{SandboxChoice, Settings};

/// What programs print when the sandbox stops them. They can have other causes too.
const SIGNS_OF_BLOCKING: [&str; 8] = [
    // These two are git's, at a hidden file.
    "unsupported file type",
    "can only add regular files",
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "resource busy",
    "erofs",
    "eacces",
];
const SIGNS_OF_NO_NETWORK: [&str; 6] = [
    "network is unreachable",
    "could not resolve",
    "name resolution",
    "connection refused",
    "couldn't connect",
    "eai_again",
];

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
    keys: Vec<Secret>,
    /// What the sandbox leaves writable, with `more_writable`.
    workspace: PathBuf,
    more_writable: Vec<String>,
    /// Files and folders that no command may write.
    protected: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// Files that look secret, and that the user has given to builds and tests all the same.
    pub(crate) shared: Vec<PathBuf>,
    /// What each command and each other agent gets.
    mark: Option<Mark>,
    /// What an unattended run may reach.
    pub(crate) seal: Option<Arc<Seal>>,
    pub mask: Mask,
    limits_files: bool,
    /// The command was judged to change nothing, and is held to that.
    is_read_only: bool,
    network: bool,
    choice: SandboxChoice,
    /// Found at the first command that needs it, because that means starting a program.
    backend: Arc<OnceLock<Option<Backend>>>,
}

impl Shell {
    pub(crate) fn new(host: &Arc<Host>, settings: &Settings) -> Self {
        Self {
            host: host.clone(),
            keys: settings.keys(host),
            workspace: host.workspace.clone(),
            more_writable: settings.sandbox_writable.clone(),
            protected: Vec::new(),
            hidden: Vec::new(),
            shared: Vec::new(),
            mark: None,
            seal: None,
            mask: Mask::default(),
            limits_files: settings.mode == Mode::Auto,
            is_read_only: false,
            network: settings.network,
            choice: settings.sandbox,
            backend: Arc::default(),
        }
    }

    #[must_use]
    pub fn in_workspace(&self, workspace: &Path) -> Self {
        Self { workspace: workspace.to_owned(), ..self.clone() }
    }

    #[must_use]
    pub fn without_sandbox(&self) -> Self {
        Self { limits_files: false, is_read_only: false, network: true, seal: None, ..self.clone() }
    }

    /// Lets commands write to one more folder.
    #[must_use]
    pub fn writing(&self, folder: &Path) -> Self {
        let mut shell = self.clone();
        shell.more_writable.push(folder.to_string_lossy().into_owned());
        shell
    }

    /// A seal for one workspace of a run, which keeps its files in `folder`. `None` if the user wants none.
    pub fn open_seal(
        &self,
        settings: &Settings,
        folder: &Path,
        needs: &Needs,
        refusals: &Refusals,
    ) -> io::Result<Option<Arc<Seal>>> {
        if self.is_sandbox_turned_off() || settings.mode == Mode::Bypass {
            return Ok(None);
        }
        let backend = sandbox::find_backend(self.choice, &self.host);
        let seal = Seal::open(&self.host, settings, backend.as_ref(), folder, needs, refusals)?;
        Ok(Some(Arc::new(seal)))
    }

    pub fn seal(&self) -> Option<&Seal> {
        self.seal.as_deref()
    }

    /// Makes these read-only, also where they lie in a folder that is writable. Landlock cannot.
    #[must_use]
    pub fn protecting(&self, files: Vec<PathBuf>) -> Self {
        Self { protected: files, ..self.clone() }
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
        let hidden = if is_read_only || self.confines_writes() { hidden() } else { Vec::new() };
        Self { is_read_only, hidden, ..self.clone() }
    }

    /// What a command finds in this variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.host.variable(name)
    }

    /// A shell command, in the sandbox if the settings call for one.
    pub fn command(&self, script: &str, directory: &Path) -> io::Result<Command> {
        let mut command =
            self.confine(codeauto_sys::process::shell(script), || self.limits(directory))?;
        self.set_environment(&mut command).current_dir(directory);
        if self.limits_files && self.seal.is_none() {
            command.envs(sandbox::pnpm_store(&self.host));
        }
        if self.is_read_only {
            command.envs(sandbox::variables_for_reading(&self.host, &self.hidden)?);
        }
        Ok(self.marked(command))
    }

    /// Another coding agent, in the sandbox as a command would be. It talks to its own model, so it
    /// also gets its own login and variables.
    pub fn agent(&self, agent: Command, needs: &AgentNeeds) -> io::Result<Command> {
        let mut command = self.confine(agent, || {
            let mut limits = self.limits(&self.workspace)?;
            sandbox::admit_agent(&mut limits, needs, self.seal())?;
            Ok(limits)
        })?;
        command.env_clear().envs(self.variables(&needs.variables)).envs(UNATTENDED.iter().copied());
        command.current_dir(&self.workspace);
        Ok(self.marked(command))
    }

    /// Lets the workspace reach the agent's provider, for as long as the grant lives.
    pub fn admit(&self, needs: &AgentNeeds) -> io::Result<Option<Grant>> {
        let Some(seal) = self.seal() else { return Ok(None) };
        let mut own = self.variables(&needs.variables);
        let others = self.variables(&[]);
        own.retain(|name, _| !others.contains_key(name));
        seal.grant(sandbox::hosts_of_agent(needs, &own)).map(Some)
    }

    /// `more` names variables beyond those that any command gets.
    fn variables(&self, more: &[String]) -> BTreeMap<OsString, OsString> {
        let all = &self.host.variables;
        self.seal().map_or_else(|| all.clone(), |seal| seal.variables(all, more))
    }

    fn marked(&self, mut command: Command) -> Command {
        if let Some(mark) = self.mark {
            mark.put_on(&mut command);
        }
        command
    }

    fn confine(
        &self,
        command: Command,
        limits: impl FnOnce() -> io::Result<Limits>,
    ) -> io::Result<Command> {
        let is_demanded =
            !self.network || (self.is_sandbox_named() && !self.is_sandbox_turned_off());
        match self.backend() {
            Some(backend) => backend.confine(command, &limits()?),
            None if (self.limits_writes() || !self.network) && is_demanded => {
                Err(io::Error::other(
                    "the settings call for a sandbox, and that does not work here. See codeauto doctor",
                ))
            }
            None => Ok(command),
        }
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
        self.without_sandbox().set_environment(&mut command).current_dir(&self.workspace);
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

    fn is_sandbox_wanted(&self) -> bool {
        self.limits_writes() || self.is_read_only || !self.network
    }

    fn limits_writes(&self) -> bool {
        self.limits_files || self.seal.is_some()
    }

    fn backend(&self) -> Option<&Backend> {
        if !self.is_sandbox_wanted() {
            return None;
        }
        self.backend.get_or_init(|| sandbox::find_backend(self.choice, &self.host)).as_ref()
    }

    fn limits(&self, directory: &Path) -> io::Result<Limits> {
        let mut limits = if self.is_read_only {
            sandbox::limits_for_reading(&self.host)?
        } else if let Some(seal) = self.seal() {
            sandbox::limits_in_seal(&self.host, [&self.workspace, &seal.root], self.own_folders())
        } else if self.limits_files {
            sandbox::limits(&self.host, &self.workspace, &self.more_writable)
        } else {
            Limits { writable: vec!["/".into()], ..Limits::default() }
        };
        limits.read_only.extend(self.protected.iter().filter(|_| self.limits_writes()).cloned());
        limits.unreadable.extend(self.hidden.iter().filter(|path| !path.is_symlink()).cloned());
        if let Some(seal) = self.seal() {
            let own = self.own_folders();
            limits = sandbox::within_seal(limits, seal.limits(directory), own, self.is_read_only);
        }
        Ok(Limits { network: self.network, ..limits })
    }

    /// What a sealed command may write, unless it only reads.
    fn own_folders(&self) -> Vec<PathBuf> {
        let more = self.more_writable.iter().map(|path| self.host.absolute(path));
        sandbox::resolved(self.seal().map(|seal| seal.root.clone()).into_iter().chain(more))
    }

    pub fn is_sandboxed(&self) -> bool {
        self.backend().is_some()
    }

    pub(crate) fn confines_writes(&self) -> bool {
        self.limits_writes() && self.is_sandboxed()
    }

    pub fn is_sandbox_turned_off(&self) -> bool {
        self.choice == SandboxChoice::Off
    }

    /// Whether the user has chosen one, and so knows what it leaves open.
    pub fn is_sandbox_named(&self) -> bool {
        self.choice != SandboxChoice::Auto
    }

    /// As the setting `sandbox` names it.
    pub fn backend_name(&self) -> &'static str {
        match self.backend() {
            Some(Backend::Bubblewrap(_)) => "bubblewrap",
            Some(Backend::Landlock) => "landlock",
            Some(Backend::Seatbelt) => "seatbelt",
            None => "off",
        }
    }

    pub fn has_network(&self) -> bool {
        self.network
    }

    /// What is really enforced.
    pub fn describe_sandbox(&self) -> String {
        if let Some(seal) = self.seal() {
            return sandbox::describe_seal(seal, self.backend(), self.network);
        }
        let protected = "git's hooks and config and codeauto's files are read-only, and its secrets and ~/.ssh unreadable";
        let (name, protection) = match self.backend() {
            None if !self.is_sandbox_wanted() => return "none: commands are sandboxed in mode auto only, but for those that only read".to_owned(),
            None if self.choice == SandboxChoice::Off => return "none: it is turned off, so commands can write anywhere".to_owned(),
            None => return "none works here, so commands can write anywhere. On Linux, install bubblewrap.".to_owned(),
            Some(Backend::Bubblewrap(_)) => ("bubblewrap", protected),
            Some(Backend::Seatbelt) => ("Seatbelt", protected),
            Some(Backend::Landlock) => ("Landlock", "nothing within those is protected, not even git's hooks (bubblewrap would); secrets elsewhere are unreadable"),
        };
        let files = if self.is_read_only {
            "this command may write nothing; ".to_owned()
        } else if self.limits_files {
            format!(
                "writes only to the workspace, temporary folders and build caches; {protection}; "
            )
        } else {
            String::new()
        };
        format!("{name}: {files}network {}", if self.network { "on" } else { "off" })
    }

    /// An explanation, if the output of a failed command looks like the sandbox's doing.
    pub fn explain_blocking(&self, output: &str) -> Option<String> {
        let refused = self.seal().map(|seal| seal.refusals_behind(output, &self.own_folders()));
        if let Some(refused) = refused.filter(|refused| !refused.is_empty()) {
            let names = Vec::from_iter(refused.iter().map(ToString::to_string)).join(", ");
            return Some(format!(
                "[The sandbox keeps this from the run: {names}. Only the user can allow it, and the report will tell them. Do without it, or say that you cannot.]"
            ));
        }
        let output = output.to_lowercase();
        let mut signs =
            SIGNS_OF_BLOCKING.iter().chain(SIGNS_OF_NO_NETWORK.iter().filter(|_| !self.network));
        (self.is_sandboxed() && signs.any(|sign| output.contains(sign))).then(|| {
            let mut explanation =
                format!("[The sandbox may have blocked this ({}).", self.describe_sandbox());
            if !self.protected.is_empty() {
                explanation.push_str(" The user's own checkout is read-only.");
            }
            if !self.hidden.is_empty() {
                explanation.push_str(" Secret files, and those that a rule denies, are hidden.");
            }
            explanation + " The user can add paths to the sandboxWritable setting.]"
        })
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
