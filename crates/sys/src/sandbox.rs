//! Has the operating system limit what a command can write, read and reach.

mod bubblewrap;
#[cfg(target_os = "linux")]
mod enter;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg_attr(not(target_os = "linux"), path = "sandbox/no_namespaces.rs")]
mod namespaces;
mod seatbelt;
#[cfg(target_os = "linux")]
mod socket;
#[cfg(target_os = "linux")]
mod view;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};

pub use self::namespaces::Namespaces;

/// All paths are resolved. Where they nest, the deeper one wins.
#[derive(Debug, Clone, Default)]
pub struct Limits {
    /// Everything else is read-only.
    pub writable: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    pub unreadable: Vec<PathBuf>,
    /// An empty file to show in the place of each unreadable one, where the back end can. Without it,
    /// opening such a file is an error, at which `git diff` gives up.
    pub stand_in: Option<PathBuf>,
    /// Files to show in the place of certain unreadable ones, where the back end can.
    pub substitutes: BTreeMap<PathBuf, PathBuf>,
    pub network: bool,
    /// With this, whatever is neither writable nor read-only is unreadable too.
    pub sealed: Option<Sealed>,
}

/// What a command needs to run without the rest of the machine.
#[derive(Debug, Clone, Default)]
pub struct Sealed {
    /// Where it starts.
    pub directory: PathBuf,
    /// bubblewrap shows this folder as `/tmp`.
    pub temporary: PathBuf,
    /// The links by which it knows what it may read, such as `/bin`, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Without them it shares the machine's network and processes.
    pub namespaces: Option<Arc<Namespaces>>,
}

/// Shows the files of `lower` at `place`. What is written there goes to a folder in `changes`.
#[derive(Debug, Clone)]
pub struct Overlay {
    pub lower: PathBuf,
    pub changes: PathBuf,
    pub place: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Backend {
    /// With the path of `bwrap`.
    Bubblewrap(PathBuf),
    /// It can only grant, so nothing within a writable folder can be protected.
    Landlock,
    Seatbelt,
}

impl Backend {
    /// Tries it, because many containers have `bwrap` but forbid what it needs.
    pub fn bubblewrap(program: PathBuf) -> Option<Self> {
        // The try takes 10 ms, and a run builds an agent for each item.
        static WORKING: OnceLock<PathBuf> = OnceLock::new();
        if WORKING.get() != Some(&program) {
            let mut probe = bubblewrap::command(&program, &Limits::default());
            probe.args(["--", "/bin/sh", "-c", ":"]);
            if !cfg!(target_os = "linux") || !probe.output().ok()?.status.success() {
                return None;
            }
            WORKING.get_or_init(|| program.clone());
        }
        Some(Self::Bubblewrap(program))
    }

    /// The one that needs nothing installed.
    pub fn built_in() -> Option<Self> {
        #[cfg(target_os = "linux")]
        if landlock::is_available() {
            return Some(Self::Landlock);
        }
        (cfg!(target_os = "macos") && std::path::Path::new(seatbelt::PROGRAM).exists())
            .then_some(Self::Seatbelt)
    }

    /// `command` within `limits`. Only its program and arguments count: set the rest afterwards.
    pub fn confine(&self, command: Command, limits: &Limits) -> io::Result<Command> {
        match self {
            Self::Bubblewrap(program) => bubblewrap::confine(program, limits, command),
            Self::Seatbelt => Ok(seatbelt::command(limits, &command)),
            #[cfg(target_os = "linux")]
            Self::Landlock => landlock::confine(command, limits),
            #[cfg(not(target_os = "linux"))]
            Self::Landlock => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Writable,
    ReadOnly,
    Unreadable,
}

impl Limits {
    /// The weakest first: outer before inner, and for one path the stricter last.
    fn in_order(&self) -> Vec<(&PathBuf, Access)> {
        let lists = [
            (&self.writable, Access::Writable),
            (&self.read_only, Access::ReadOnly),
            (&self.unreadable, Access::Unreadable),
        ];
        let mut rules: Vec<_> = lists
            .into_iter()
            .flat_map(|(paths, access)| paths.iter().map(move |path| (path, access)))
            .collect();
        rules.sort();
        rules.dedup();
        rules
    }
}
