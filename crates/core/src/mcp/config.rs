//! `mcp.json`, a project's `.mcp.json`, and the stored tokens.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::base::config_file::{self, Entry};
use crate::base::{Error, Events, Host};

const WRAPPER: &str = "mcpServers";

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ServerConfig {
    #[serde(skip)]
    pub(super) name: String,
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) command: String,
    pub(super) args: Vec<String>,
    /// People write `"PORT": 8080` too.
    env: BTreeMap<String, Value>,
    pub(super) protocol: String,
    /// It beats `command`.
    pub(super) url: String,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) startup_timeout_seconds: Option<u32>,
    pub(super) timeout_seconds: Option<u32>,
    disabled: bool,
    #[serde(skip)]
    pub(super) variables: BTreeMap<String, String>,
    #[serde(skip)]
    pub(super) token: Option<String>,
}

/// The `extra` servers, the user's, and a trusted project's. The first entry for a name wins.
pub(super) fn load(
    host: &Host,
    trusted: bool,
    extra: &[(String, Value)],
    events: &Events,
) -> Result<Vec<ServerConfig>, Error> {
    let as_entry =
        |(key, value): (String, Value)| Entry { key, value, path: "the editor".into(), line: 1 };
    let mut entries: Vec<_> = extra.iter().cloned().map(as_entry).collect();
    entries.extend(entries_of(&user_file(host))?);
    let project_files = [&host.workspace, host.checkout()].map(|folder| folder.join(".mcp.json"));
    match project_files.into_iter().find(|file| file.exists()) {
        Some(file) if trusted => entries.extend(entries_of(&file)?),
        Some(file) => events.warn_once(format!(
            "The servers in {} start only after `codeauto trust`.",
            host.show(&file)
        )),
        None => {}
    }
    let tokens =
        if entries.is_empty() { Vec::new() } else { config_file::entries(&tokens_file(host))? };
    let mut servers: Vec<ServerConfig> = Vec::new();
    for entry in &entries {
        if servers.iter().all(|server| server.name != entry.key) {
            let token =
                tokens.iter().find(|token| token.key == entry.key).map(Entry::parse).transpose()?;
            let server = parse(entry, events)?.expanded(host, events);
            servers.push(ServerConfig { name: entry.key.clone(), token, ..server });
        }
    }
    servers.retain(|server| !server.disabled);
    Ok(servers)
}

fn parse(entry: &Entry, events: &Events) -> Result<ServerConfig, Error> {
    const KEYS: [&str; 10] = [
        "type",
        "command",
        "args",
        "env",
        "protocol",
        "url",
        "headers",
        "startupTimeoutSeconds",
        "timeoutSeconds",
        "disabled",
    ];
    let mut known = serde_json::Map::new();
    for (key, value) in entry.parse::<BTreeMap<String, Value>>()? {
        let Some(name) = KEYS.iter().find(|name| name.eq_ignore_ascii_case(&key)) else {
            let problem = format!("the key {key} means nothing here, and is passed over.");
            events.warn_once(entry.error(problem).to_string());
            continue;
        };
        if !value.is_null() {
            known.insert(name.to_string(), value);
        }
    }
    Entry { value: known.into(), ..entry.clone() }.parse()
}

impl ServerConfig {
    fn expanded(mut self, host: &Host, events: &Events) -> Self {
        let on_unset = |variable: &str| {
            events.warn_once(format!(
                "An MCP server's configuration uses ${{{variable}}}, which is not set."
            ))
        };
        let texts = [&mut self.command, &mut self.url].into_iter().chain(&mut self.args);
        for text in texts.chain(self.headers.values_mut()) {
            *text = expand(text, host, &on_unset);
        }
        for (name, value) in &self.env {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            // The Java CodeAuto looked up a value that is exactly `$NAME`.
            let whole = text.strip_prefix('$').and_then(|variable| host.variable(variable));
            let value = whole.map_or_else(|| expand(&text, host, &on_unset), str::to_owned);
            self.variables.insert(name.clone(), value);
        }
        self
    }
}

/// Fills in `${NAME}` and `${NAME:-default}`. What is not set stays as it is.
fn expand(mut text: &str, host: &Host, on_unset: &dyn Fn(&str)) -> String {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = host.variable(name).or(default).map(str::to_owned).unwrap_or_else(|| {
            on_unset(name);
            format!("${{{inside}}}")
        });
        expanded.extend([before, &value]);
        text = after;
    }
    expanded + text
}

fn user_file(host: &Host) -> PathBuf {
    host.home.join("mcp.json")
}

fn tokens_file(host: &Host) -> PathBuf {
    host.home.join("mcp-tokens.json")
}

/// The servers of a file, with or without `mcpServers` around them.
fn entries_of(path: &Path) -> Result<Vec<Entry>, Error> {
    let mut servers = Vec::new();
    for entry in config_file::entries(path)? {
        if entry.is(WRAPPER) {
            for (key, value) in entry.parse::<serde_json::Map<_, _>>()? {
                servers.push(Entry { key, value, ..entry.clone() });
            }
        } else if !entry.key.starts_with('$') {
            servers.push(entry);
        }
    }
    Ok(servers)
}

/// The user's servers as they are written, but for values that may be secrets.
pub fn list(host: &Host) -> Result<Vec<(String, Value)>, Error> {
    let mut servers = Vec::new();
    for mut entry in entries_of(&user_file(host))? {
        for (key, list) in entry.value.as_object_mut().into_iter().flatten() {
            if ["env", "headers"].contains(&key.to_lowercase().as_str()) {
                mask_secrets(list);
            }
        }
        servers.push((entry.key, entry.value));
    }
    Ok(servers)
}

/// A value with a `$` only names a variable, and is shown.
fn mask_secrets(list: &mut Value) {
    const SECRET_WORDS: [&str; 5] = ["auth", "key", "pass", "secret", "token"];
    for (name, value) in list.as_object_mut().into_iter().flatten() {
        let is_secret = SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word));
        if is_secret && !value.as_str().is_some_and(|text| text.contains('$')) {
            *value = "[redacted]".into();
        }
    }
}

fn set_server(host: &Host, name: &str, entry: Option<Value>) -> Result<(), Error> {
    config_file::update(&user_file(host), |root| {
        let servers = root.object_value(WRAPPER).unwrap_or(root.clone());
        config_file::replace(root, name, None);
        config_file::replace(&servers, name, entry);
    })
}

/// Replaces a server of the same name.
pub fn add(host: &Host, name: &str, entry: &Value) -> Result<(), Error> {
    set_server(host, name, Some(entry.clone()))
}

pub fn remove(host: &Host, name: &str) -> Result<(), Error> {
    if !list(host)?.iter().any(|(known, _)| known == name) {
        return Err(Error::in_file(&user_file(host), format!("there is no server called {name}")));
    }
    set_server(host, name, None)
}

/// With `None`, forgets the token.
pub fn set_token(host: &Host, name: &str, token: Option<&str>) -> Result<(), Error> {
    if token.is_some_and(|token| token.trim().is_empty()) {
        return Err(Error::Command("the token is blank".to_owned()));
    }
    let token = token.map(|token| token.trim().into());
    config_file::update(&tokens_file(host), |root| config_file::replace(root, name, token))
}
