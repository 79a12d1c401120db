//! One server: its connection, which is made again when it breaks, and its tools.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use codeauto_sys::lock;
use rmcp::model::{ClientConfig, ElicitRequestParams, ElicitResult, Implementation, Tool};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, Peer, RoleClient, ServiceError};
use serde_json::json;
use tokio::time::timeout;

use super::config::ServerConfig;
use super::connect::{Connection, connect};
use super::{elicit, pages};
use crate::base::{Events, Host};
use crate::shell::Shell;

const DEFAULT_STARTUP_TIMEOUT: u32 = 30;
const DEFAULT_CALL_TIMEOUT: u32 = 120;

pub(super) struct Server {
    config: ServerConfig,
    host: Arc<Host>,
    client: Client,
    state: Mutex<State>,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
}

#[derive(Clone)]
pub(super) enum State {
    Starting,
    /// With the transport and the protocol's revision.
    Up(String),
    Failed(String),
}

/// Our side of the protocol.
#[derive(Clone)]
pub(super) struct Client {
    name: String,
    events: Events,
    /// With a number that grows when they change. They stay listed while the server is down.
    tools: Arc<Mutex<(u64, Vec<Tool>)>>,
}

impl Server {
    pub(super) fn new(config: ServerConfig, host: Arc<Host>, events: Events) -> Self {
        let client = Client { name: config.name.clone(), events, tools: Arc::default() };
        Self {
            config,
            host,
            client,
            state: Mutex::new(State::Starting),
            connection: tokio::sync::Mutex::default(),
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.config.name
    }

    pub(super) fn state(&self) -> State {
        // While the connection is locked, it is being made, and `state` says so.
        if let Ok(current) = self.connection.try_lock()
            && let Some(cause) = current.as_ref().and_then(|connection| connection.cause_of_loss())
        {
            return State::Failed(format!("{cause} The next call starts it again."));
        }
        lock(&self.state).clone()
    }

    pub(super) fn tools(&self) -> Vec<Tool> {
        lock(&self.client.tools).1.clone()
    }

    pub(super) fn revision(&self) -> u64 {
        lock(&self.client.tools).0
    }

    pub(super) async fn start(&self, shell: &Shell) {
        if let Err(cause) = self.connected(shell).await {
            self.client.events.warn(format!("The MCP server {} failed: {cause}", self.name()));
        }
    }

    pub(super) async fn stop(&self) {
        let connection =
            self.connection.try_lock().ok().and_then(|mut connection| connection.take());
        if let Some(connection) = connection.and_then(Arc::into_inner) {
            connection.close().await;
        }
    }

    async fn connected(&self, shell: &Shell) -> Result<Arc<Connection>, String> {
        let mut current = self.connection.lock().await;
        current.take_if(|connection| connection.cause_of_loss().is_some());
        if let Some(connection) = &*current {
            return Ok(connection.clone());
        }
        let connecting = async {
            let connection = connect(&self.config, &self.client, &self.host, shell).await?;
            let fetched = self.client.fetch_tools(connection.service.peer()).await;
            fetched.map_err(|error| format!("it did not list its tools: {error}"))?;
            Ok(connection)
        };
        let seconds = self.config.startup_timeout_seconds.unwrap_or(DEFAULT_STARTUP_TIMEOUT);
        let connection = match timeout(Duration::from_secs(seconds.into()), connecting).await {
            Ok(connection) => connection.map_err(|cause| self.redact(cause)),
            Err(_) => Err(format!(
                "no answer in {seconds} s. If it is only slow, raise its startupTimeoutSeconds."
            )),
        };
        *lock(&self.state) = match &connection {
            Ok(connection) => State::Up(connection.description.clone()),
            Err(cause) => State::Failed(cause.clone()),
        };
        Ok(current.insert(Arc::new(connection?)).clone())
    }

    /// A request that fails is never sent again, since it may have had effects. Dropping the future cancels it.
    pub(super) async fn request<T, F>(
        &self,
        shell: &Shell,
        send: impl FnOnce(Arc<Connection>) -> F,
    ) -> Result<T, String>
    where
        F: Future<Output = Result<T, ServiceError>>,
    {
        let failed = |cause| self.redact(format!("The MCP server {} failed: {cause}", self.name()));
        let connection = self.connected(shell).await.map_err(failed)?;
        let seconds = self.config.timeout_seconds.unwrap_or(DEFAULT_CALL_TIMEOUT);
        match timeout(Duration::from_secs(seconds.into()), send(connection.clone())).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(ServiceError::McpError(error))) => Err(failed(error.message.into_owned())),
            Ok(Err(error)) => {
                if matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_)) {
                    // Another call may have made a new connection already.
                    let mut current = self.connection.lock().await;
                    current.take_if(|current| Arc::ptr_eq(current, &connection));
                }
                Err(failed(connection.cause_of_loss().unwrap_or_else(|| error.to_string())))
            }
            Err(_) => Err(failed(format!("no answer in {seconds} s, so the call was cancelled."))),
        }
    }

    fn redact(&self, text: String) -> String {
        let Some(token) = &self.config.token else { return text };
        codeauto_llm::Secret::new(token).redact(text)
    }
}

impl Client {
    async fn fetch_tools(&self, peer: &Peer<RoleClient>) -> Result<(), ServiceError> {
        let page = |cursor| async {
            peer.list_tools(cursor).await.map(|page| (page.tools, page.next_cursor))
        };
        let tools = match pages::all(page).await {
            Err(ServiceError::McpError(_))
                if peer.peer_info().is_some_and(|server| server.capabilities.tools.is_none()) =>
            {
                Vec::new()
            }
            tools => tools?,
        };
        let mut known = lock(&self.tools);
        *known = (known.0 + u64::from(known.1 != tools), tools);
        Ok(())
    }
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let capabilities =
            serde_json::from_value(json!({"elicitation": {"form": {}}})).unwrap_or_default();
        ClientConfig::new(capabilities, Implementation::new("codeauto", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(rmcp::model::ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, context: NotificationContext<RoleClient>) {
        if let Err(error) = self.fetch_tools(&context.peer).await {
            self.events
                .warn(format!("The MCP server {} did not list its new tools: {error}", self.name));
        }
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = elicit::fill_in(&self.name, &json!(request), &self.events).await;
        let result = answer.map_or(
            json!({"action": "decline"}),
            |content| json!({"action": "accept", "content": content}),
        );
        serde_json::from_value(result)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}
