//! Language servers: the errors that an edit brings, and where a name is defined and used.
//!
//! A server starts with the first edit of a file of its language, or the first question about one. It works
//! in a task of its own, so a turn never waits for it to start, and only briefly for its verdict.

mod connection;
mod documents;
mod errors;
mod languages;
mod server;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use codeauto_sys::lock;
use futures_util::future::join_all;
use serde_json::Value;

pub(crate) use self::documents::{path_of, read, uri_of};
use self::languages::{LANGUAGES, Language};
use self::server::Server;
use crate::env::Env;
use crate::permissions::{Gate, Policy, Secrets, hidden_paths};

const TOOL: &str = "lsp";
const MAX_ERRORS: usize = 20;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub(crate) struct LanguageServers {
    /// By the name of the language. One that has died stays, so that it is not started again and again.
    started: Arc<Mutex<BTreeMap<&'static str, Arc<Server>>>>,
    is_any_installed: Arc<OnceLock<bool>>,
}

impl LanguageServers {
    /// Whether the project is trusted, and has a manifest of a language whose server is there.
    pub(crate) fn is_any_installed(&self, env: &Env) -> bool {
        let can_serve =
            |it: &Language| it.has_manifest(&env.host) && it.find_server(&env.host).is_some();
        env.settings.is_trusted
            && *self.is_any_installed.get_or_init(|| LANGUAGES.iter().any(can_serve))
    }

    /// A later edit or question starts its server again.
    pub(crate) fn end_all(&self) {
        lock(&self.started).clear();
    }

    /// The file was `before` this, and is now as on the disk.
    pub(crate) fn note_edit(&self, env: &Env, policy: &Policy, path: &Path, before: &str) {
        // Most files have no server, and a server that has died has said so.
        if let Ok(server) = self.server_for(env, policy, path) {
            server.check(path, before);
        }
    }

    /// A note for the model. What a slow server finds later comes with a later step.
    pub(crate) async fn new_errors(&self, env: &Env, gate: &Gate) -> Option<String> {
        let servers = Vec::from_iter(lock(&self.started).values().cloned());
        // This is called at every step, and to make the policy costs a look at its file.
        if servers.is_empty() {
            return None;
        }
        let policy = gate.policy(env.settings.mode);
        let mut lines = Vec::new();
        for error in
            join_all(servers.iter().map(|server| server.new_errors())).await.into_iter().flatten()
        {
            if error.path.starts_with(&env.host.workspace) && policy.may_show(&error.path) {
                lines.push(format!(
                    "{}:{}: {}",
                    env.host.show(&error.path),
                    error.line,
                    error.message
                ));
            }
        }
        let more = lines.split_off(lines.len().min(MAX_ERRORS)).len();
        lines.extend((more > 0).then(|| format!("and {more} more")));
        (!lines.is_empty()).then(|| {
            format!(
                "Since your edits, the language server reports these new errors:\n{}",
                lines.join("\n")
            )
        })
    }

    /// Sends a request about the file at `path`.
    pub(crate) async fn ask(
        &self,
        env: &Env,
        policy: &Policy,
        path: &Path,
        method: &'static str,
        params: Value,
    ) -> Result<Value, String> {
        let server = self.server_for(env, policy, path)?;
        let answer = tokio::time::timeout(ANSWER_TIMEOUT, server.ask(path, method, params)).await;
        answer.unwrap_or_else(|_| {
            Err("The language server is still busy. Ask again later.".to_owned())
        })
    }

    fn server_for(&self, env: &Env, policy: &Policy, path: &Path) -> Result<Arc<Server>, String> {
        // A server runs the project's build scripts and plugins.
        if !env.settings.is_trusted || policy.denies_tool(TOOL) {
            return Err(
                "Language servers run only after `codeauto trust`, and unless a rule denies lsp."
                    .to_owned(),
            );
        }
        let language = Language::of(path).ok_or("No language server knows that kind of file.")?;
        let mut started = lock(&self.started);
        if let Some(server) = started.get(language.name) {
            return Ok(server.clone());
        }
        if !path.starts_with(&env.host.workspace) {
            return Err("That file is outside the workspace.".to_owned());
        }
        let missing = || format!("{} is not installed.", language.servers[0][0]);
        let program = language.find_server(&env.host).ok_or_else(missing)?;
        let shell = env
            .shell
            .for_call(false, || hidden_paths(policy, Secrets::Personal, &env.guards.shared));
        let command = shell.prepare(program, &env.host.workspace);
        let server = Arc::new(Server::start(language, command, env));
        started.insert(language.name, server.clone());
        Ok(server)
    }
}
