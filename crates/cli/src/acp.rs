//! `codeauto acp`: the Agent Client Protocol, version 1, for editors.
//!
//! This file answers the editor's requests. Each [`session`] is a task that owns one agent, and
//! [`updates`] puts that agent's events into the protocol's words.

mod prompt;
mod session;
mod updates;

use std::collections::HashMap;
use std::io;
use std::path::Path;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    self, AgentCapabilities, AuthMethod, AuthMethodAgent, AuthenticateRequest,
    AuthenticateResponse, CancelNotification, ErrorCode, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, LoadSessionResponse, McpCapabilities, McpServer,
    NewSessionRequest, NewSessionResponse, PromptCapabilities, PromptRequest, PromptResponse,
    SessionId, SetSessionModeRequest, SetSessionModeResponse,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Client, Error, Stdio, on_receive_notification, on_receive_request};
use codeauto_core::AgentBuilder;
use serde_json::{Map, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::LocalSet;

use self::session::{Handle, Session};
use crate::failure::{Exit, Failure};

const HOW_TO_LOG_IN: &str = "Set your vendor's key variable, such as ANTHROPIC_API_KEY, or run codeauto --tui once in a terminal.";

/// What the editor wants. Requests are carried out in the order of their arrival.
enum Request {
    New(NewSessionRequest, Responder<NewSessionResponse>),
    Load(LoadSessionRequest, Responder<LoadSessionResponse>),
    Prompt(PromptRequest, Responder<PromptResponse>),
    SetMode(SetSessionModeRequest, Responder<SetSessionModeResponse>),
    Authenticate(Responder<AuthenticateResponse>),
    Cancel(CancelNotification),
}

struct Server {
    agents: AgentBuilder,
    editor: ConnectionTo<Client>,
    sessions: HashMap<SessionId, Handle>,
}

pub async fn run(agents: AgentBuilder) -> Result<Exit, Failure> {
    let (sender, requests) = unbounded_channel();
    let pass_on = |request| sender.send(request).map_err(Error::into_internal_error);
    let serving = agent_client_protocol::Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(introduction()),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request, responder, _| pass_on(Request::New(request, responder)),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request, responder, _| pass_on(Request::Load(request, responder)),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request, responder, _| pass_on(Request::Prompt(request, responder)),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request, responder, _| pass_on(Request::SetMode(request, responder)),
            on_receive_request!(),
        )
        .on_receive_request(
            async |_: AuthenticateRequest, responder, _| pass_on(Request::Authenticate(responder)),
            on_receive_request!(),
        )
        .on_receive_notification(
            async |notification, _| pass_on(Request::Cancel(notification)),
            on_receive_notification!(),
        )
        .connect_with(Stdio::new(), async |editor| {
            Server { agents, editor, sessions: HashMap::new() }.serve(requests).await
        });
    LocalSet::new().run_until(serving).await.map_err(io::Error::other)?;
    Ok(Exit::Done)
}

fn introduction() -> InitializeResponse {
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true).sse(true));
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .auth_methods(vec![AuthMethod::Agent(
            AuthMethodAgent::new("api-key", "API key").description(HOW_TO_LOG_IN),
        )])
        .agent_info(Implementation::new("codeauto", env!("CARGO_PKG_VERSION")))
}

impl Server {
    async fn serve(mut self, mut requests: UnboundedReceiver<Request>) -> Result<(), Error> {
        loop {
            tokio::select! {
                biased;
                Some(request) = requests.recv() => self.handle(request).await?,
                () = self.editor.incoming_closed() => break,
            }
        }
        futures_util::future::join_all(self.sessions.into_values().map(Handle::close)).await;
        Ok(())
    }

    async fn handle(&mut self, request: Request) -> Result<(), Error> {
        match request {
            Request::New(request, responder) => {
                let agents = self.agents_in(&request.cwd, request.mcp_servers);
                let session = match agents.and_then(|agents| Session::open(agents, &self.editor)) {
                    Ok(session) => session,
                    Err(error) => return responder.respond_with_error(error),
                };
                responder.respond(NewSessionResponse::new(session.id()).modes(session.modes()))?;
                self.sessions.insert(session.id(), session.start());
            }
            Request::Load(request, responder) => {
                // A session's log can be open only once.
                if let Some(open) = self.sessions.remove(&request.session_id) {
                    open.close().await;
                }
                let agents = self.agents_in(&request.cwd, request.mcp_servers);
                let agents = agents.map(|agents| agents.resume(&request.session_id.0));
                let session = match agents.and_then(|agents| Session::open(agents, &self.editor)) {
                    Ok(session) => session,
                    Err(error) => return responder.respond_with_error(error),
                };
                let session = session.replay();
                responder.respond(LoadSessionResponse::new().modes(session.modes()))?;
                self.sessions.insert(session.id(), session.start());
            }
            Request::Prompt(request, responder) => match self.session(&request.session_id) {
                Ok(session) => session.prompt(request.prompt, responder),
                Err(error) => responder.respond_with_error(error)?,
            },
            Request::SetMode(SetSessionModeRequest { session_id, mode_id, .. }, responder) => {
                let set =
                    self.session(&session_id).and_then(|session| session.set_mode(&mode_id.0));
                responder.respond_with_result(set.map(|()| SetSessionModeResponse::new()))?;
            }
            // The user sets the key outside the editor, so this can only look whether it is there now.
            Request::Authenticate(responder) => {
                let agent = self.agents.clone().build().map_err(|error| refusal(error.into()));
                responder.respond_with_result(agent.map(|_| AuthenticateResponse::new()))?;
            }
            Request::Cancel(notification) => {
                if let Some(session) = self.sessions.get_mut(&notification.session_id) {
                    session.cancel();
                }
            }
        }
        Ok(())
    }

    fn session(&mut self, id: &SessionId) -> Result<&mut Handle, Error> {
        self.sessions.get_mut(id).ok_or_else(|| schema::Error::session_not_found(id.clone()).into())
    }

    fn agents_in(&self, folder: &Path, servers: Vec<McpServer>) -> Result<AgentBuilder, Error> {
        servers.into_iter().try_fold(self.agents.clone().workspace(folder), |agents, server| {
            Ok(match server {
                McpServer::Stdio(server) => {
                    let env = server.env.into_iter().map(|pair| (pair.name, pair.value.into()));
                    let config = json!({"command": server.command, "args": server.args, "env": Map::from_iter(env)});
                    agents.server(&server.name, config)
                }
                McpServer::Http(server) => {
                    let headers = server.headers.into_iter().map(|pair| (pair.name, pair.value.into()));
                    agents.server(&server.name, json!({"url": server.url, "headers": Map::from_iter(headers)}))
                }
                McpServer::Sse(server) => {
                    let headers = server.headers.into_iter().map(|pair| (pair.name, pair.value.into()));
                    agents.server(&server.name, json!({"type": "sse", "url": server.url, "headers": Map::from_iter(headers)}))
                }
                _ => return Err(invalid("an MCP server must use stdio, HTTP or SSE")),
            })
        })
    }
}

/// Editors show an error's message, and seldom its data.
fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorCode::InvalidParams, message.to_string())
}

/// An editor offers its ways to log in only after this one code.
fn refusal(failure: Failure) -> Error {
    match failure {
        Failure::Setup(error @ codeauto_core::Error::NoModel { .. }) => {
            Error::new(ErrorCode::AuthRequired, error.to_string())
        }
        failure => invalid(failure),
    }
}
