//! `autodev.json`: what has to be running for the checks and the pages.

use std::path::Path;
use std::time::Duration;

use codeauto_core::internal::config_file;
use codeauto_core::internal::user_file::find_in_any_case;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::error::Result;
use crate::git::{Git, TreeId};

pub(crate) const SERVICES_FILE: &str = "autodev.json";
const MAX_SERVICES: usize = 12;
const USUAL_TIMEOUT_SECONDS: u64 = 60;

/// They start in their order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Services {
    #[serde(skip_serializing)]
    version: Option<u32>,
    #[serde(rename = "services")]
    pub(crate) all: Vec<Service>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Service {
    pub(crate) name: String,
    pub(crate) command: String,
    /// It is ready once its port takes connections.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    /// A command that has to pass too, before it counts as ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ready: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) seed: Option<String>,
    /// In seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) timeout: Option<u64>,
}

/// The error is a sentence that names the file. A faulty file is a rejection of the change that has brought it.
pub(crate) type Read = std::result::Result<Services, String>;

impl Services {
    pub(super) fn of(all: Vec<Service>) -> Self {
        Self { version: None, all }
    }

    pub(crate) fn in_folder(folder: &Path) -> Read {
        // Through a link, a command could have us quote any file of the user's.
        let file = find_in_any_case(folder, SERVICES_FILE).filter(|file| !file.is_symlink());
        match file {
            Some(file) => Self::checked(config_file::read_in_any_case(&file, SERVICES_FILE)),
            None => Ok(Self::default()),
        }
    }

    /// `folder` is empty, or ends in `/`.
    pub(crate) fn in_tree(git: &Git, tree: &TreeId, folder: &str) -> Result<Read> {
        let place = if folder.is_empty() { "." } else { folder };
        let paths = git.list(&["ls-tree", "-z", "--name-only", tree, "--", place])?;
        let path = paths.iter().find(|path| Self::is_file(path, folder));
        let Some((id, _)) = path.map(|path| git.find_blob(tree, path)).transpose()?.flatten()
        else {
            return Ok(Ok(Self::default()));
        };
        Ok(Self::checked(config_file::parse_in_any_case(&git.read_blob(&id)?, SERVICES_FILE)))
    }

    pub(crate) fn is_file(path: &str, folder: &str) -> bool {
        path.strip_prefix(folder).is_some_and(|name| name.eq_ignore_ascii_case(SERVICES_FILE))
    }

    fn checked(read: Read) -> Read {
        let services = read?;
        services.check().map_err(|problem| format!("{SERVICES_FILE}: {problem}"))?;
        Ok(services)
    }

    fn check(&self) -> std::result::Result<(), String> {
        super::check_version(self.version)?;
        if self.all.len() > MAX_SERVICES {
            return Err(format!("it has more than {MAX_SERVICES} services."));
        }
        for (index, service) in self.all.iter().enumerate() {
            let name = &service.name;
            if self.all[..index].iter().any(|other| other.variable() == service.variable()) {
                return Err(format!("two services are called {name}. Rename one."));
            }
            if name.trim().is_empty() || service.command.trim().is_empty() {
                return Err("each service needs a name and a command.".to_owned());
            }
            if service.url.is_some() && service.port().is_none() {
                return Err(format!(
                    "the url of {name} needs localhost and a port, as in http://localhost:3000."
                ));
            }
            if service.url.is_none() && service.ready.is_none() {
                return Err(format!(
                    "nothing says when {name} is ready. Give it a url, or a command as ready."
                ));
            }
        }
        Ok(())
    }

    /// The address of the pages: that of the last service which speaks HTTP.
    pub(crate) fn application(&self) -> Option<Url> {
        self.all.iter().filter_map(Service::address).rfind(|url| url.scheme() == "http")
    }

    /// Such as `DATABASE_URL`, for a service that is called `database`.
    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        self.all.iter().filter_map(|it| Some((it.variable(), it.url.clone()?))).collect()
    }
}

impl Service {
    fn variable(&self) -> String {
        self.name.trim().to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_") + "_URL"
    }

    fn address(&self) -> Option<Url> {
        Url::parse(self.url.as_ref()?).ok()
    }

    pub(crate) fn port(&self) -> Option<u16> {
        let is_local =
            |host: &str| ["localhost", "127.0.0.1", "[::1]"].contains(&&*host.to_lowercase());
        self.address().filter(|url| url.host_str().is_some_and(is_local))?.port()
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.unwrap_or(USUAL_TIMEOUT_SECONDS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Read {
        Services::checked(config_file::parse_in_any_case(bytes, SERVICES_FILE))
    }

    #[test]
    fn version_1_opens_however_it_is_saved() {
        let text = r#"{"version": 1, "services": [
            {"name": "database", "command": "db", "url": "postgres://localhost:5432/a", "ready": "ok", "seed": "s", "timeout": 9},
            {"name": "my-web", "command": "web", "url": "http://127.0.0.1:3000"}, // the pages
        ]}"#;
        let windows =
            format!("\u{feff}{}", text.replace('\n', "\r\n\r\n").replace("\"url", "\"URL"));
        let utf_16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
        for bytes in [text.as_bytes(), windows.as_bytes(), &utf_16] {
            let services = read(bytes).unwrap();
            assert_eq!(services.application().unwrap().as_str(), "http://127.0.0.1:3000/");
            let names = Vec::from_iter(services.variables().into_iter().map(|(name, _)| name));
            assert_eq!(names, ["DATABASE_URL", "MY_WEB_URL"]);
            assert_eq!(services.all[0].timeout().as_secs(), 9);
        }
    }

    #[test]
    fn a_fault_is_named() {
        for (service, expected) in [
            (r#"{"name": "a", "command": "a"}"#, "nothing says when a is ready"),
            (
                r#"{"name": "a", "command": "a", "url": "http://example.com:80"}"#,
                "needs localhost and a port",
            ),
            (r#"{"name": "a", "command": "a", "port": 1}"#, "unknown field `port`"),
            (r#"{"name": "a", "command": " ", "ready": "a"}"#, "needs a name and a command"),
            (r#"{"name": "a""#, "autodev.json:1"),
        ] {
            let problem = read(format!("{{\"services\": [{service}]}}").as_bytes()).unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
        assert!(read(br#"{"version": 2, "services": []}"#).unwrap_err().contains("Upgrade"));
    }
}
