//! MCP servers, whose tools become the model's. All that knows `rmcp` is below this module.
//!
//! Servers start in the background and stay up. One that has crashed is started again by the next call.

pub mod config;
mod connect;
mod elicit;
mod naming;
pub mod oauth;
mod pages;
mod resources;
mod server;
mod sse;
mod stdio;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use tokio::task::JoinSet;

use self::server::{Server, State};
pub(crate) use self::tools::unwrap_call;
use crate::base::Error;
use crate::base::text::count;
use crate::env::Env;
use crate::shell::Shell;
use crate::tools::Toolbox;

/// How long the first request waits for servers that are still starting.
const FIRST_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Servers {
    all: Vec<Arc<Server>>,
    /// `None` until they are started.
    starting: Option<JoinSet<()>>,
    has_waited: bool,
    /// The sum of the servers' revisions when the model's tools were last made from them.
    offered_revision: Option<u64>,
}

/// How a server is, for the user.
pub struct ServerStatus {
    pub name: String,
    pub state: ServerState,
    pub detail: String,
}

#[derive(PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ServerState {
    Pending,
    Connected,
    Failed,
}

impl Servers {
    pub(crate) fn load(env: &Env, trusted: bool, extra: &[(String, Value)]) -> Result<Self, Error> {
        let all = config::load(&env.host, trusted, extra, &env.events)?
            .into_iter()
            .map(|config| Arc::new(Server::new(config, env.host.clone(), env.events.clone())));
        Ok(Self { all: all.collect(), ..Self::default() })
    }

    /// Starts them in the background, unless that has been done.
    pub(crate) fn start(&mut self, shell: &Shell) -> &mut JoinSet<()> {
        let start = |server: &Arc<Server>| {
            let (server, shell) = (server.clone(), shell.clone());
            async move { server.start(&shell).await }
        };
        self.starting.get_or_insert_with(|| self.all.iter().map(start).collect())
    }

    /// Starts them, and waits until each is up or has failed.
    pub(crate) async fn wait(&mut self, shell: &Shell) {
        let starting = self.start(shell);
        while starting.join_next().await.is_some() {}
    }

    /// Asks them to exit. Dropping them kills them.
    pub(crate) async fn stop(&mut self) {
        self.starting = None;
        join_all(self.all.iter().map(|server| server.stop())).await;
    }

    pub(crate) fn statuses(&self) -> Vec<ServerStatus> {
        let status = |server: &Arc<Server>| {
            let (state, detail) = match server.state() {
                State::Starting => (ServerState::Pending, "starting".to_owned()),
                State::Up(transport) => {
                    let tools = count(server.tools().len(), "tool");
                    (ServerState::Connected, format!("{tools}, {transport}"))
                }
                State::Failed(cause) => (ServerState::Failed, cause),
            };
            ServerStatus { name: server.name().to_owned(), state, detail }
        };
        self.all.iter().map(status).collect()
    }

    /// The servers' tools, if they have changed since the last call.
    pub(crate) async fn changed_tools(&mut self, shell: &Shell, window: u64) -> Option<Toolbox> {
        self.start(shell);
        if !self.has_waited {
            self.has_waited = true;
            // A server that takes longer has its tools added to a later request.
            let _still_starting = tokio::time::timeout(FIRST_WAIT, self.wait(shell)).await;
        }
        let revision = Some(self.all.iter().map(|server| server.revision()).sum());
        if revision == self.offered_revision {
            return None;
        }
        self.offered_revision = revision;
        Some(tools::offer(&self.all, window))
    }
}
