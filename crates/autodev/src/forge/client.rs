//! Calls a forge's REST API through `gh api` or `glab api`, which have the user's login.

use std::path::PathBuf;
use std::process::{Command, Output};

use codeauto_core::internal::host::Host;
use codeauto_core::internal::text::one_line;
use codeauto_sys::process::{find_program, output_with_input};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result, refuse};

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 50;
const MAX_MESSAGE_CHARS: usize = 500;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Program {
    Gh,
    Glab,
}

pub(super) struct Client {
    pub(super) program: Program,
    file: PathBuf,
    server: String,
    host: Host,
}

impl Client {
    /// A server that is not one of the two public ones belongs to the program that is logged in there.
    pub(super) fn find(host: &Host, server: &str) -> Result<Self> {
        let programs: &[Program] = match server {
            "github.com" => &[Program::Gh],
            "gitlab.com" => &[Program::Glab],
            _ => &[Program::Gh, Program::Glab],
        };
        let path = host.variable("PATH").unwrap_or_default();
        let mut cures = Vec::new();
        for &program in programs {
            let login = format!("{program} auth login --hostname {server}");
            let Some(file) = find_program(&program.to_string(), path.as_ref()) else {
                cures.push(format!("install {program} and run {login}"));
                continue;
            };
            let client = Self { program, file, server: server.to_owned(), host: host.clone() };
            let status = client.execute(&["auth", "status"], b"")?;
            if status.status.success() {
                return Ok(client);
            }
            cures.push(format!("run {login}"));
        }
        refuse(format!(
            "{server} cannot be reached, or you are not logged in there. To log in, {}.",
            cures.join(", or ")
        ))
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.reply_to(path, self.execute(&["api", path], b"")?)
    }

    /// `None` if there is no such thing, or the user may not see it.
    pub(super) fn find_text(&self, path: &str) -> Result<Option<String>> {
        Ok(self.find_bytes(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub(super) fn find_bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        // Recent versions of gh print no log with colours unless they are told to. Older ones lack the flag.
        const FLAG: &str = "--allow-escape-sequences";
        let mut output = self.execute(&["api", path], b"")?;
        if String::from_utf8_lossy(&output.stderr).contains(FLAG) {
            output = self.execute(&["api", path, FLAG], b"")?;
        }
        if output.status.success() {
            return Ok(Some(output.stdout));
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        let is_absent =
            ["HTTP 403", "HTTP 404", "HTTP 410"].iter().any(|code| errors.contains(code));
        if is_absent && !is_rate_limit(&errors) {
            Ok(None)
        } else {
            Err(self.failure(path, &output))
        }
    }

    /// All pages of a list.
    pub(super) fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_within(path, |page| page)
    }

    /// The same, where each page is an object that has the list in it.
    pub(super) fn list_within<Page: DeserializeOwned, T>(
        &self,
        path: &str,
        entries_of: fn(Page) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let entries = entries_of(
                self.get(&format!("{path}{separator}per_page={PAGE_SIZE}&page={page}"))?,
            );
            let is_last = entries.len() < PAGE_SIZE;
            all.extend(entries);
            if is_last {
                return Ok(all);
            }
        }
        refuse(format!("{path} has over {} entries, which is more than autodev reads.", all.len()))
    }

    /// The body goes on stdin, so that no text is ever read as an option or a file's name.
    pub(super) fn send<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<T> {
        let arguments = [
            "api",
            path,
            "--method",
            method,
            "--header",
            "Content-Type: application/json",
            "--input",
            "-",
        ];
        self.reply_to(path, self.execute(&arguments, body.to_string().as_bytes())?)
    }

    fn execute(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let mut command = Command::new(&self.file);
        command.current_dir(&self.host.workspace).env_clear().envs(&self.host.variables);
        command.env("NO_COLOR", "1").env_remove("CLICOLOR_FORCE").env_remove("GH_FORCE_TTY");
        command.args(arguments).args(["--hostname", &self.server]);
        output_with_input(&mut command, input)
            .map_err(|error| Error::Failed(format!("{} cannot be started: {error}", self.program)))
    }

    fn reply_to<T: DeserializeOwned>(&self, path: &str, output: Output) -> Result<T> {
        if !output.status.success() {
            return Err(self.failure(path, &output));
        }
        serde_json::from_slice(&output.stdout).map_err(|error| {
            Error::Failed(format!("the reply of {} to {path} cannot be read: {error}", self.server))
        })
    }

    fn failure(&self, path: &str, output: &Output) -> Error {
        // The reply has the details, such as which field was wrong.
        let printed = [&output.stderr[..], &output.stdout].join(&b' ');
        let message = one_line(&String::from_utf8_lossy(&printed), MAX_MESSAGE_CHARS);
        let cure =
            if is_rate_limit(&message) { "Wait for its rate limit to end" } else { "Mend that" };
        Error::Failed(format!(
            "the request for {path} to {} has failed: {message}\n{cure}, and run the same command again.",
            self.server
        ))
    }
}

/// GitHub also sends that with status 403.
fn is_rate_limit(message: &str) -> bool {
    message.contains("HTTP 429") || message.to_lowercase().contains("rate limit")
}

/// For a part of a path, or a value in a query.
pub(super) fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
