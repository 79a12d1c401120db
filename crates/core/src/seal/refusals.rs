//! What the seal has kept from a run, and the setting that would allow it.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use codeauto_sys::lock;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::{Error, Host, config_file};

/// Of each kind, in the output of one command.
const MAX_CANDIDATES: usize = 200;
/// Each command has its own of these.
const OWN_PLACES: [&str; 2] = ["/dev", "/proc"];
const OWN_VARIABLES: [&str; 6] = ["EDITOR", "OLDPWD", "PAGER", "SHLVL", "TERM", "VISUAL"];

static PATH: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?m)(?:^|[\s"'`‘(=])(/[^\s"'`’():,;]+)"#).ok());
static VARIABLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\b[A-Z][A-Z0-9_]{3,}\b").ok());
static PORT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:(?:localhost|127\.0\.0\.1|::1\]?)(?::|', )|port[ =]|PGSQL\.)(\d{2,5})\b")
        .ok()
});

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", content = "name", rename_all = "snake_case")]
pub enum Refusal {
    Host(String),
    Path(String),
    Variable(String),
}

impl Refusal {
    fn setting(&self) -> (&'static str, &str) {
        match self {
            Self::Host(name) => ("sandboxHosts", name),
            Self::Path(name) => ("sandboxReadable", name),
            Self::Variable(name) => ("sandboxVariables", name),
        }
    }

    /// The line of a settings file that allows it.
    pub fn line(&self) -> String {
        let (key, name) = self.setting();
        format!("\"{key}\": [{}]", serde_json::Value::from(name))
    }

    /// Adds it to the user's own settings.
    pub fn allow(&self, host: &Host) -> Result<(), Error> {
        let (key, name) = self.setting();
        config_file::update(&host.user_settings(), |root| {
            root.array_value_or_set(key).append(name.into());
        })
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(name) | Self::Path(name) => f.write_str(name),
            Self::Variable(name) => write!(f, "the variable {name}"),
        }
    }
}

/// Those of all the workspaces of a run. Clones share them.
#[derive(Clone, Default)]
pub struct Refusals(Arc<Mutex<BTreeSet<Refusal>>>);

impl Refusals {
    pub const LIMIT: usize = 100;

    pub(super) fn add(&self, refusal: Refusal) {
        let mut all = lock(&self.0);
        if all.len() < Self::LIMIT {
            all.insert(refusal);
        }
    }

    /// Those since the last call.
    pub fn take(&self) -> BTreeSet<Refusal> {
        std::mem::take(&mut lock(&self.0))
    }
}

fn matches<'a>(
    pattern: &Option<Regex>,
    output: &'a str,
    group: usize,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let found = pattern.iter().flat_map(|pattern| pattern.captures_iter(output));
    let distinct = BTreeSet::from_iter(found.filter_map(|found| Some(found.get(group)?.as_str())));
    distinct.into_iter().take(MAX_CANDIDATES)
}

pub(super) fn paths_in(output: &str) -> impl Iterator<Item = PathBuf> {
    matches(&PATH, output, 1).map(|path| path.trim_end_matches('.').into())
}

pub(super) fn variables_in(output: &str) -> impl Iterator<Item = &str> {
    matches(&VARIABLE, output, 0).filter(|name| !OWN_VARIABLES.contains(name))
}

pub(super) fn unreachable_ports_in(output: &str) -> impl Iterator<Item = u16> {
    let lower = output.to_lowercase();
    let is_about_connecting = lower.contains("refused") || lower.contains("connect");
    matches(&PORT, if is_about_connecting { output } else { "" }, 1)
        .filter_map(|port| port.parse().ok())
}

/// Whether the user has a service at this port.
pub(super) fn is_served(port: u16) -> bool {
    TcpStream::connect(("localhost", port)).is_ok()
}

/// Whether it exists, and is no folder that holds all that the user or we have.
pub(super) fn is_worth_listing(path: &Path, host: &Host) -> bool {
    let mut whole = host.temporary_folders().into_iter().chain(host.user_home.clone());
    path.exists()
        && !OWN_PLACES.iter().any(|place| path.starts_with(place))
        && !path.starts_with(&host.home)
        && !whole.any(|folder| folder.starts_with(path))
}
