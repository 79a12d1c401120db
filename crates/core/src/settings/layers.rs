//! Where settings come from, and which source wins: defaults < Claude Code < environment < project < user < flags.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use strum::VariantNames;

use super::claude::{self, Translation};
use crate::base::{Error, Host, config_file};

/// A setting.
#[derive(Debug)]
pub struct Key {
    pub name: &'static str,
    pub variable: Option<&'static str>,
    /// It could send data elsewhere, widen rights, raise or hide costs, or end undo, so a project must be trusted.
    needs_trust: bool,
}

const fn open(name: &'static str, variable: Option<&'static str>) -> Key {
    Key { name, variable, needs_trust: false }
}

const fn guarded(name: &'static str, variable: Option<&'static str>) -> Key {
    Key { name, variable, needs_trust: true }
}

pub static KEYS: &[Key] = &[
    guarded("provider", Some("CODEAUTO_PROVIDER")),
    guarded("model", Some("CODEAUTO_MODEL")),
    guarded("models", None),
    guarded("taskModel", Some("CODEAUTO_TASK_MODEL")),
    guarded("fallbackModel", Some("CODEAUTO_FALLBACK_MODEL")),
    guarded("baseUrl", Some("CODEAUTO_BASE_URL")),
    guarded("authToken", Some("CODEAUTO_AUTH_TOKEN")),
    guarded("keys", None),
    guarded("keyCommand", Some("CODEAUTO_KEY_COMMAND")),
    open("toolCalls", Some("CODEAUTO_TOOL_CALLS")),
    guarded("catalog", None),
    open("contextWindow", Some("CODEAUTO_CONTEXT_WINDOW")),
    guarded("prices", None),
    open("modelTimeoutSeconds", Some("CODEAUTO_MODEL_TIMEOUT_SECONDS")),
    open("streamIdleSeconds", None),
    open("maxOutputTokens", None),
    open("maxRetries", None),
    open("maxSteps", None),
    open("reflection", Some("CODEAUTO_REFLECTION")),
    guarded("checkpoints", None),
    open("commitFormat", None),
    guarded("autodev", None),
    open("ui", None),
    open("thinking", Some("CODEAUTO_THINKING")),
    open("stripThinking", Some("CODEAUTO_STRIP_THINKING")),
    guarded("permissionMode", None),
    guarded("permissions", None),
    guarded("additionalDirectories", None),
    open("appendSystemPrompt", None),
    guarded("sandbox", Some("CODEAUTO_SANDBOX")),
    guarded("sandboxHosts", Some("CODEAUTO_SANDBOX_HOSTS")),
    guarded("sandboxReadable", Some("CODEAUTO_SANDBOX_READABLE")),
    guarded("sandboxVariables", Some("CODEAUTO_SANDBOX_VARIABLES")),
    guarded("sandboxWritable", Some("CODEAUTO_SANDBOX_WRITABLE")),
    guarded("network", None),
    guarded("hooks", None),
];

/// The flags of autodev that run no command of the project's choosing, and lift no guard.
const HARMLESS_FLAGS: [&str; 14] = [
    "budget-time",
    "budget-tokens",
    "budget-usd",
    "commit-format",
    "docs",
    "items",
    "max-iterations",
    "no-docs",
    "on-failure",
    "prd",
    "require",
    "scope",
    "verify-timeout",
    "worktree",
];

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Source {
    Default,
    /// `root` is the folder that a project's file is about.
    Claude {
        path: PathBuf,
        line: usize,
        root: Option<PathBuf>,
    },
    Variable(&'static str),
    Project {
        path: PathBuf,
        line: usize,
    },
    User {
        path: PathBuf,
        line: usize,
    },
    Flag,
    Chat,
}

impl Source {
    pub(super) fn is_same_layer(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Claude { path, line, .. } => write!(f, "{}:{line}", path.display()),
            Self::Variable(name) => write!(f, "environment {name}"),
            Self::Project { path, line } => write!(f, "project {}:{line}", path.display()),
            Self::User { path, line } => write!(f, "user {}:{line}", path.display()),
            Self::Flag => f.write_str("flag"),
            Self::Chat => f.write_str("this session"),
        }
    }
}

/// A value that some source gives for a key.
#[derive(Clone)]
pub(super) struct Given {
    key: &'static str,
    value: Value,
    pub(super) source: Source,
}

impl Given {
    pub(super) fn new(key: &'static str, text: &str, source: Source) -> Self {
        Self { key, value: text.into(), source }
    }

    /// A variable can only hold text, so `"8"` and `8` mean the same everywhere.
    pub(super) fn text(&self) -> String {
        self.value.as_str().map_or_else(|| self.value.to_string(), |text| text.trim().to_owned())
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(&self.value).map_err(|error| self.error(error))
    }

    pub(super) fn error(&self, problem: impl Display) -> Error {
        Error::Settings(format!("{}: {problem} (from {})", self.key, self.source))
    }
}

impl fmt::Debug for Given {
    /// Leaves out the value, which may be a secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.key, self.source)
    }
}

/// A file that has been read, and what of it has no effect.
#[derive(Debug, Clone, Default)]
pub struct FileReport {
    pub path: PathBuf,
    /// The keys that count only once the project is trusted.
    pub held_back: Vec<String>,
    /// What it sets for Claude Code, and means nothing here.
    pub unused: Vec<String>,
    /// Those of them that may be meant to forbid something.
    pub unenforced: Vec<String>,
}

/// All given values, the weakest first.
#[derive(Debug, Clone, Default)]
pub(super) struct Layers {
    given: Vec<Given>,
    pub(super) files: Vec<FileReport>,
    /// Whether the project is.
    pub(super) is_trusted: bool,
}

impl Layers {
    pub(super) fn load(
        host: &Host,
        flags: &[(String, Value)],
        trusted: bool,
    ) -> Result<Self, Error> {
        let mut layers = Self { is_trusted: trusted, ..Self::default() };
        layers.add_claudes_files(host, trusted)?;
        for key in KEYS {
            if let Some(name) = key.variable
                && let Some(value) = host.variable(name)
            {
                layers.push(key.name, value.into(), Source::Variable(name))?;
            }
        }
        // In the home folder, the project's file is the user's own.
        if host.project_settings() != host.user_settings() {
            let source = |path, line| Source::Project { path, line };
            layers.add_our_file(host.project_settings(), trusted, source)?;
        }
        layers
            .add_our_file(host.user_settings(), true, |path, line| Source::User { path, line })?;
        for (key, value) in flags {
            layers.push(key, value.clone(), Source::Flag)?;
        }
        Ok(layers)
    }

    /// Unknown keys are passed over: they may belong to a later release.
    fn add_our_file(
        &mut self,
        path: PathBuf,
        trusted: bool,
        source: fn(PathBuf, usize) -> Source,
    ) -> Result<(), Error> {
        let mut report = FileReport { path, ..FileReport::default() };
        for entry in config_file::entries(&report.path)? {
            if let Some(key) = key_of(&entry) {
                let translation = Translation::of_ours(key.name, entry.value);
                self.add(translation, &source(entry.path, entry.line), trusted, &mut report)?;
            }
        }
        if report.path.exists() {
            self.files.push(report);
        }
        Ok(())
    }

    fn add_claudes_files(&mut self, host: &Host, trusted: bool) -> Result<(), Error> {
        for claude::File { path, root } in claude::files(host) {
            let (trusted, entries) = (trusted || root.is_none(), config_file::entries(&path)?);
            let mut report = FileReport { path: path.clone(), ..FileReport::default() };
            let folder = root.as_deref().or(path.parent()).unwrap_or(&path);
            for entry in &entries {
                let source =
                    Source::Claude { path: path.clone(), line: entry.line, root: root.clone() };
                self.add(Translation::of(entry, folder)?, &source, trusted, &mut report)?;
            }
            if trusted
                && entries.iter().any(|entry| entry.is("disableAllHooks") && entry.value == true)
            {
                self.remove("hooks");
            }
            self.files.push(report);
        }
        Ok(())
    }

    fn add(
        &mut self,
        translation: Translation,
        source: &Source,
        trusted: bool,
        report: &mut FileReport,
    ) -> Result<(), Error> {
        report.unused.extend(translation.unused);
        report.unused.extend(translation.unenforced.iter().cloned());
        report.unenforced.extend(translation.unenforced);
        for (name, value) in translation.values {
            let needs_trust = KEYS.iter().any(|key| key.name == name && key.needs_trust);
            let in_force =
                if needs_trust && !trusted { narrowing_part(name, &value) } else { value.clone() };
            if in_force != value && !is_unset(&value) && value != json!([]) {
                report.held_back.push(name.to_owned());
            }
            self.push(name, in_force, source.clone())?;
        }
        Ok(())
    }

    pub(super) fn push(&mut self, name: &str, value: Value, source: Source) -> Result<(), Error> {
        let key = KEYS.iter().find(|key| key.name == name);
        let key =
            key.ok_or_else(|| Error::Settings(format!("there is no setting called {name}")))?;
        if !is_unset(&value) {
            self.given.push(Given { key: key.name, value, source });
        }
        Ok(())
    }

    pub(super) fn extend(&mut self, given: impl IntoIterator<Item = Given>) {
        self.given.extend(given);
    }

    pub(super) fn remove(&mut self, key: &str) {
        self.given.retain(|given| given.key != key);
    }

    pub(super) fn strongest(&self, key: &str) -> Option<&Given> {
        self.given.iter().rfind(|given| given.key == key)
    }

    /// Whether `key` has a value in a stronger layer than any in which `other` has one.
    pub(super) fn is_stronger(&self, key: &str, other: &str) -> bool {
        let Some(last) = self.given.iter().rfind(|given| [key, other].contains(&given.key)) else {
            return false;
        };
        self.strongest(other).is_none_or(|other| !other.source.is_same_layer(&last.source))
    }
}

fn key_of(entry: &config_file::Entry) -> Option<&'static Key> {
    KEYS.iter().find(|key| entry.is(key.name))
}

/// Where the files have keys that mean nothing here, and so may be typos.
pub fn unknown_keys(host: &Host) -> Result<Vec<String>, Error> {
    let mut files = vec![host.project_settings(), host.user_settings()];
    files.dedup();
    let mut unknown = Vec::new();
    for file in files {
        for entry in config_file::entries(&file)?.iter().filter(|entry| key_of(entry).is_none()) {
            unknown.push(format!("{} ({}:{})", entry.key, file.display(), entry.line));
        }
    }
    Ok(unknown)
}

/// Both `budgetTime` and `--budget-time` are `budget-time`.
pub(super) fn flag_name(key: &str) -> String {
    let mut name = String::new();
    for character in key.trim_start_matches('-').chars() {
        if character.is_uppercase()
            && name.ends_with(|last: char| last != '-')
            && key.contains(char::is_lowercase)
        {
            name.push('-');
        }
        name.push(if character == '_' { '-' } else { character.to_ascii_lowercase() });
    }
    name
}

fn is_unset(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// What is left of a guarded value in a project that is not trusted: whatever takes rights away.
fn narrowing_part(key: &str, value: &Value) -> Value {
    match (key, value.as_object()) {
        ("permissionMode", _) if value == "plan" => value.clone(),
        ("network", _) if *value == false => value.clone(),
        ("autodev", Some(flags)) => {
            let harmless =
                flags.iter().filter(|(name, _)| HARMLESS_FLAGS.contains(&flag_name(name).as_str()));
            harmless.map(|(name, value)| (name.clone(), value.clone())).collect()
        }
        ("permissions", Some(lists)) => {
            let narrowing = lists.iter().filter(|(name, rules)| {
                !name.eq_ignore_ascii_case("allow") || **rules == json!([])
            });
            narrowing.map(|(name, rules)| (name.clone(), rules.clone())).collect()
        }
        _ => Value::Null,
    }
}

/// Takes typed values from [`Layers`], and notes where each came from.
pub(super) struct Picker<'a> {
    layers: &'a Layers,
    report: Vec<(String, String)>,
}

impl<'a> Picker<'a> {
    pub(super) fn new(layers: &'a Layers) -> Self {
        Self { layers, report: Vec::new() }
    }

    /// The values given for `key`, the strongest first.
    pub(super) fn given(&self, key: &str) -> Vec<&'a Given> {
        let mut given: Vec<_> =
            self.layers.given.iter().rev().filter(|given| given.key == key).collect();
        // An override for emergencies must work from the environment, whatever the files say.
        if key == "stripThinking" {
            given.sort_by_key(|given| {
                matches!(given.source, Source::Project { .. } | Source::User { .. })
            });
        }
        given
    }

    pub(super) fn is_stronger(&self, key: &str, other: &str) -> bool {
        self.layers.is_stronger(key, other)
    }

    pub(super) fn note(&mut self, key: &str, value: impl Display, source: &Source) {
        self.report.push((key.to_owned(), format!("{value}  ({source})")));
    }

    pub(super) fn into_report(self) -> Vec<(String, String)> {
        self.report
    }

    /// The strongest value that `parse` does not call unset.
    fn pick<T: Display>(
        &mut self,
        key: &str,
        default: T,
        parse: impl Fn(&str) -> Result<Option<T>, String>,
    ) -> Result<T, Error> {
        for given in self.given(key) {
            let text = given.text();
            let wrong = |expected| given.error(format!("expected {expected}, not {text}"));
            if let Some(value) = parse(&text).map_err(wrong)? {
                self.note(key, &value, &given.source);
                return Ok(value);
            }
        }
        self.note(key, &default, &Source::Default);
        Ok(default)
    }

    /// A number below `least` counts as unset, because settings that were written for the Java CodeAuto rely on that.
    pub(super) fn number<T: Display + TryFrom<i64>>(
        &mut self,
        key: &str,
        least: i64,
        default: T,
    ) -> Result<T, Error> {
        self.pick(key, default, |text| {
            let number: i64 = text.parse().map_err(|_| "a whole number")?;
            (number >= least)
                .then(|| T::try_from(number).map_err(|_| "a smaller number".to_owned()))
                .transpose()
        })
    }

    pub(super) fn positive<T: Display + TryFrom<i64>>(
        &mut self,
        key: &str,
        default: T,
    ) -> Result<T, Error> {
        self.number(key, 1, default)
    }

    pub(super) fn text(&mut self, key: &str) -> Option<String> {
        let given = *self.given(key).first()?;
        self.note(key, given.text(), &given.source);
        Some(given.text())
    }

    pub(super) fn switch(&mut self, key: &str, default: bool) -> Result<bool, Error> {
        self.pick(key, default, |text| match text.to_lowercase().as_str() {
            "true" | "1" | "yes" | "on" => Ok(Some(true)),
            "false" | "0" | "no" | "off" => Ok(Some(false)),
            _ => Err("true or false".to_owned()),
        })
    }

    pub(super) fn choice<T: Display + Default + FromStr + VariantNames>(
        &mut self,
        key: &str,
    ) -> Result<T, Error> {
        let expected = || format!("one of {}", T::VARIANTS.join(", "));
        self.pick(key, T::default(), |text| text.parse().map(Some).map_err(|_| expected()))
    }

    /// Every layer's value, the weakest first, for settings that add up.
    pub(super) fn all<T: DeserializeOwned>(&self, key: &str) -> Result<Vec<T>, Error> {
        self.given(key).into_iter().rev().map(Given::parse).collect()
    }

    /// The entries of every layer's list. A variable has commas between them.
    pub(super) fn list<T: DeserializeOwned>(&self, key: &str) -> Result<Vec<T>, Error> {
        let mut entries = Vec::new();
        for given in self.given(key).into_iter().rev() {
            let mut given = given.clone();
            if let Source::Variable(_) = given.source {
                let text = given.text();
                given.value = text.split(',').map(str::trim).filter(|it| !it.is_empty()).collect();
            }
            entries.extend(given.parse::<Vec<T>>()?);
        }
        Ok(entries)
    }

    /// All layers' values, joined with `extend`.
    pub(super) fn merged<T: DeserializeOwned + Default>(
        &self,
        key: &str,
        extend: fn(&mut T, T),
    ) -> Result<T, Error> {
        let mut merged = T::default();
        for value in self.all(key)? {
            extend(&mut merged, value);
        }
        Ok(merged)
    }
}
