//! MCP servers, whose tools become the model's. All that knows `rmcp` is below this module.
//!
//! Servers start in the background and stay up. One that has crashed is started again by the next call.

pub mod config;
mod connect;
mod elicit;
mod naming;
pub mod oauth;
mod resources;
mod server;
mod stdio;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use tokio::task::JoinSet;

use self::server::{Server, State};
pub(crate) use self::tools::unwrap_call;
use crate::agent::Agent;
use crate::base::text::count;
use crate::base::{Error, Events, Host};
use crate::session::Record;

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

impl Servers {
    pub(crate) fn load(
        host: &Arc<Host>,
        trusted: bool,
        extra: &[(String, Value)],
        events: &Events,
    ) -> Result<Self, Error> {
        let all = config::load(host, trusted, extra, events)?
            .into_iter()
            .map(|config| Arc::new(Server::new(config, host.clone(), events.clone())));
        Ok(Self { all: all.collect(), ..Self::default() })
    }

    async fn wait(&mut self, patience: Duration) {
        let Some(starting) = &mut self.starting else { return };
        let _still_starting =
            tokio::time::timeout(patience, async { while starting.join_next().await.is_some() {} })
                .await;
    }
}

#[doc(hidden)]
impl Agent {
    /// Returns at once. The first turn does this if nobody has.
    pub fn start_servers(&mut self) {
        let shell = self.shell();
        let start = |server: &Arc<Server>| {
            let (server, shell) = (server.clone(), shell.clone());
            async move { server.start(&shell).await }
        };
        self.servers.starting.get_or_insert_with(|| self.servers.all.iter().map(start).collect());
    }

    /// Waits until each server is up or has failed.
    pub async fn wait_for_servers(&mut self) {
        self.start_servers();
        self.servers.wait(Duration::MAX).await;
    }

    /// Ends the servers politely. Dropping the agent kills them.
    pub(crate) async fn stop_servers(&mut self) {
        self.servers.starting = None;
        join_all(self.servers.all.iter().map(|server| server.stop())).await;
    }

    /// Each server's name, its state in a word, and what more there is to say.
    pub fn server_states(&self) -> Vec<(String, &'static str, String)> {
        let describe = |server: &Arc<Server>| {
            let (word, detail) = match server.state() {
                State::Starting => ("pending", "starting".to_owned()),
                State::Up(how) => {
                    ("connected", format!("{}, {how}", count(server.tools().len(), "tool")))
                }
                State::Failed(cause) => ("failed", cause),
            };
            (server.name().to_owned(), word, detail)
        };
        self.servers.all.iter().map(describe).collect()
    }

    /// Brings the model's tools up to date. Comes before every request.
    pub async fn offer_tools(&mut self) {
        self.start_servers();
        if !std::mem::replace(&mut self.servers.has_waited, true) {
            self.servers.wait(FIRST_WAIT).await;
        }
        let revision = Some(self.servers.all.iter().map(|server| server.revision()).sum());
        if std::mem::replace(&mut self.servers.offered_revision, revision) != revision {
            let offered = tools::offer(&self.servers.all, self.window());
            self.tools = self.own_tools.clone();
            self.tools.extend(offered);
        }
    }

    /// Signed thinking holds only for the tools that it was written with, so a change is recorded.
    pub(crate) fn record_tools(&mut self) {
        if self.session.conversation.tools.as_deref() != Some(self.tools.fingerprint()) {
            self.session.record(Record::Tools { fingerprint: self.tools.fingerprint().to_owned() });
        }
    }
}
