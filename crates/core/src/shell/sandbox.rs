//! Decides which sandbox a command gets, and says what that enforces.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use codeauto_sys::process::find_program;
use codeauto_sys::sandbox::{Backend, Limits};

use super::limits;
use crate::base::Host;
use crate::permissions::Mode;
use crate::seal::{Needs, Refusals, Seal};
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

#[derive(Clone)]
pub struct Sandbox {
    host: Arc<Host>,
    /// What it leaves writable, with `more_writable`.
    pub(super) workspace: PathBuf,
    pub(super) more_writable: Vec<String>,
    /// Files and folders that no command may write. Landlock cannot keep to that.
    pub(super) protected: Vec<PathBuf>,
    pub(super) hidden: Vec<PathBuf>,
    /// What an unattended run may reach.
    pub(super) seal: Option<Arc<Seal>>,
    pub(super) limits_files: bool,
    /// The command was judged to change nothing, and is held to that.
    pub(super) is_read_only: bool,
    network: bool,
    choice: SandboxChoice,
    /// Found at the first command that needs it, because that means starting a program.
    backend: Arc<OnceLock<Option<Backend>>>,
}

impl Sandbox {
    pub(super) fn new(host: &Arc<Host>, settings: &Settings) -> Self {
        Self {
            host: host.clone(),
            workspace: host.workspace.clone(),
            more_writable: settings.sandbox_writable.clone(),
            protected: Vec::new(),
            hidden: Vec::new(),
            seal: None,
            limits_files: settings.mode == Mode::Auto,
            is_read_only: false,
            network: settings.network,
            choice: settings.sandbox,
            backend: Arc::default(),
        }
    }

    pub(super) fn turned_off(&self) -> Self {
        Self { limits_files: false, is_read_only: false, network: true, seal: None, ..self.clone() }
    }

    /// A seal for one workspace of a run, which keeps its files in `folder`. `None` if the user wants none.
    pub fn open_seal(
        &self,
        settings: &Settings,
        folder: &Path,
        needs: &Needs,
        refusals: &Refusals,
    ) -> io::Result<Option<Arc<Seal>>> {
        if self.is_turned_off() || settings.mode == Mode::Bypass {
            return Ok(None);
        }
        let backend = find_backend(self.choice, &self.host);
        let seal = Seal::open(&self.host, settings, backend.as_ref(), folder, needs, refusals)?;
        Ok(Some(Arc::new(seal)))
    }

    pub fn seal(&self) -> Option<&Seal> {
        self.seal.as_deref()
    }

    /// Connects to a port of the loopback that commands have. A server may listen on only one of its addresses.
    pub fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let connect = |address: IpAddr| match self.seal().and_then(Seal::namespaces) {
            Some(namespaces) => namespaces.connect(SocketAddr::new(address, port)),
            None => TcpStream::connect((address, port)),
        };
        connect(Ipv4Addr::LOCALHOST.into()).or_else(|_| connect(Ipv6Addr::LOCALHOST.into()))
    }

    pub(super) fn confine(
        &self,
        command: Command,
        limits: impl FnOnce() -> io::Result<Limits>,
    ) -> io::Result<Command> {
        let is_demanded = !self.network || (self.is_named() && !self.is_turned_off());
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

    fn is_wanted(&self) -> bool {
        self.limits_writes() || self.is_read_only || !self.network
    }

    fn limits_writes(&self) -> bool {
        self.limits_files || self.seal.is_some()
    }

    fn backend(&self) -> Option<&Backend> {
        if !self.is_wanted() {
            return None;
        }
        self.backend.get_or_init(|| find_backend(self.choice, &self.host)).as_ref()
    }

    pub(super) fn limits(&self, directory: &Path) -> io::Result<Limits> {
        let mut limits = if self.is_read_only {
            limits::for_reading(&self.host)?
        } else if let Some(seal) = self.seal() {
            limits::in_seal(&self.host, [&self.workspace, &seal.root], self.own_folders())
        } else if self.limits_files {
            limits::in_mode_auto(&self.host, &self.workspace, &self.more_writable)
        } else {
            Limits { writable: vec!["/".into()], ..Limits::default() }
        };
        limits.read_only.extend(self.protected.iter().filter(|_| self.limits_writes()).cloned());
        limits.unreadable.extend(self.hidden.iter().filter(|path| !path.is_symlink()).cloned());
        if let Some(seal) = self.seal() {
            let own = self.own_folders();
            limits = limits::within_seal(limits, seal.limits(directory), own, self.is_read_only);
        }
        Ok(Limits { network: self.network, ..limits })
    }

    /// What a sealed command may write, unless it only reads.
    fn own_folders(&self) -> Vec<PathBuf> {
        let more = self.more_writable.iter().map(|path| self.host.absolute(path));
        limits::resolved(self.seal().map(|seal| seal.root.clone()).into_iter().chain(more))
    }

    pub fn is_enforced(&self) -> bool {
        self.backend().is_some()
    }

    pub(crate) fn confines_writes(&self) -> bool {
        self.limits_writes() && self.is_enforced()
    }

    pub fn is_turned_off(&self) -> bool {
        self.choice == SandboxChoice::Off
    }

    /// Whether the user has chosen one, and so knows what it leaves open.
    pub fn is_named(&self) -> bool {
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
    pub fn describe(&self) -> String {
        if let Some(seal) = self.seal() {
            return describe_seal(seal, self.backend(), self.network);
        }
        let protected = "git's hooks and config and codeauto's files are read-only, and its secrets and ~/.ssh unreadable";
        let (name, protection) = match self.backend() {
            None if !self.is_wanted() => return "none: commands are sandboxed in mode auto only, but for those that only read".to_owned(),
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
        (self.is_enforced() && signs.any(|sign| output.contains(sign))).then(|| {
            let mut explanation =
                format!("[The sandbox may have blocked this ({}).", self.describe());
            if !self.protected.is_empty() {
                explanation.push_str(" The user's own checkout is read-only.");
            }
            if !self.hidden.is_empty() {
                explanation.push_str(" Secret files, and those that a rule denies, are hidden.");
            }
            explanation + match self.seal {
                Some(_) => " The user can add paths to the settings sandboxReadable and sandboxWritable.]",
                None => " The user can add paths to the sandboxWritable setting.]",
            }
        })
    }
}

fn find_backend(choice: SandboxChoice, host: &Host) -> Option<Backend> {
    let bubblewrap = || {
        let program = find_program("bwrap", host.variable("PATH")?.as_ref())?;
        // A project could bring a `bwrap` of its own, which confines nothing.
        if program.starts_with(host.checkout()) { None } else { Backend::bubblewrap(program) }
    };
    match choice {
        SandboxChoice::Auto => bubblewrap().or_else(Backend::built_in),
        SandboxChoice::Bubblewrap => bubblewrap(),
        SandboxChoice::Landlock => {
            Backend::built_in().filter(|backend| *backend == Backend::Landlock)
        }
        SandboxChoice::Seatbelt => {
            Backend::built_in().filter(|backend| *backend == Backend::Seatbelt)
        }
        SandboxChoice::Off => None,
    }
}

fn describe_seal(seal: &Seal, backend: Option<&Backend>, has_network: bool) -> String {
    let files = "commands read only the system, the toolchains, the workspace and what the user has listed, and have a home and a temporary folder of their own";
    let network = match (has_network, backend) {
        (false, _) => "network off",
        _ if seal.is_whole() => {
            "they have a loopback of their own, and reach only package registries, documentation and listed hosts"
        }
        (_, Some(Backend::Seatbelt)) => "services on this machine's loopback are open to them",
        (_, Some(Backend::Landlock)) => {
            "the network and this machine's services are open to them, and before Linux 6.12 the user's processes too"
        }
        _ => "the network, this machine's services and the user's processes are open to them",
    };
    match backend {
        Some(Backend::Bubblewrap(_)) => format!("bubblewrap: {files}; {network}"),
        Some(Backend::Landlock) => format!("Landlock: {files}; {network}"),
        Some(Backend::Seatbelt) => format!("Seatbelt: {files}; {network}"),
        None => "none works here, so commands can read, write and reach all that the user can"
            .to_owned(),
    }
}
