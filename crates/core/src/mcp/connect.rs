//! Reaching a server over stdio or HTTP, in whichever framing and era of the protocol it speaks.

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::config::ServerConfig;
use super::server::Client;
use super::stdio::{self, Framing, Program};
use super::{oauth, sse};
use crate::base::Host;
use crate::base::text::digest;
use crate::shell::Shell;

/// A server in the other framing is silent, and so is one that starts slowly. After this long, both are tried.
const HEAD_START: Duration = Duration::from_secs(3);
const TIME_TO_CLOSE: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    pub(super) service: RunningService<RoleClient, Client>,
    pub(super) description: String,
    program: Option<Program>,
}

impl Connection {
    fn new(
        service: RunningService<RoleClient, Client>,
        transport: &str,
        program: Option<Program>,
    ) -> Self {
        let revision = service.peer_info().map(|server| server.protocol_version.to_string());
        let revision = revision.unwrap_or_default();
        Self { service, description: format!("{transport}, protocol {revision}"), program }
    }

    pub(super) fn cause_of_loss(&self) -> Option<String> {
        let stderr = || self.program.as_ref().map(Program::stderr_tail).unwrap_or_default();
        self.service.is_transport_closed().then(|| format!("It has ended.{}", stderr()))
    }

    pub(super) async fn close(mut self) {
        // Whatever does not close in time is killed with its process.
        let _ = self.service.close_with_timeout(TIME_TO_CLOSE).await;
        if let Some(program) = self.program {
            program.process.stop().await;
        }
    }
}

pub(super) async fn connect(
    config: &ServerConfig,
    client: &Client,
    host: &Host,
    shell: &Shell,
) -> Result<Connection, String> {
    if config.kind.eq_ignore_ascii_case("ws") {
        return Err("the type ws is not supported. Use its HTTP address, often ending in /mcp, with the type http.".to_owned());
    }
    if config.kind.eq_ignore_ascii_case("sse") {
        return over_sse(config, client).await.map_err(|error| codeauto_llm::root_cause(&*error));
    }
    if !config.url.is_empty() {
        let probing = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        return match over_http(config, client, host, probing).await {
            Ok(connection) => Ok(connection),
            // Some old servers answer the probe with nonsense instead of an error.
            Err(first) => match over_http(config, client, host, ClientLifecycleMode::Initialize)
                .await
            {
                Ok(connection) => Ok(connection),
                Err(_) => match tokio::time::timeout(HEAD_START, over_sse(config, client)).await {
                    Ok(Ok(connection)) => Ok(connection),
                    _ => Err(first.to_string()),
                },
            },
        };
    }
    if config.command.is_empty() {
        return Err("it has neither a command nor a url.".to_owned());
    }
    let attempt = |framing| over_stdio(config, client, shell, framing);
    if let Ok(framing) = config.protocol.parse() {
        return attempt(framing).await;
    }
    let hash = digest(format!("{:?}", (&config.command, &config.args)).as_bytes());
    let note = host.home.join("mcp-framing").join(hash);
    let mut remembered = fs::read_to_string(&note).ok().and_then(|name| name.parse().ok());
    // The note is removed first, so that a server which has changed its framing fails only once.
    if remembered.is_some() && fs::remove_file(&note).is_err() {
        remembered = None;
    }
    let (framing, connection) = match remembered {
        Some(framing) => (framing, attempt(framing).await?),
        None => first_to_answer(attempt).await?,
    };
    // Without the note, the next start only takes longer.
    let _ = codeauto_sys::fs::write_preserving(&note, framing.to_string().as_bytes());
    Ok(connection)
}

/// Tries the standard framing, and the other too once that has failed or used up its head start.
async fn first_to_answer<F: Future<Output = Result<Connection, String>>>(
    attempt: impl Fn(Framing) -> F,
) -> Result<(Framing, Connection), String> {
    let (standard, other) = (Framing::NewlineJson, Framing::ContentLength);
    let mut first = pin!(attempt(standard));
    let (cause, second) = match tokio::time::timeout(HEAD_START, &mut first).await {
        Ok(Ok(connection)) => return Ok((standard, connection)),
        Ok(Err(cause)) => (cause, attempt(other).await),
        Err(_) => match select(first, pin!(attempt(other))).await {
            Either::Left((Ok(connection), _)) => return Ok((standard, connection)),
            Either::Left((Err(cause), second)) => (cause, second.await),
            Either::Right((Ok(connection), _)) => return Ok((other, connection)),
            Either::Right((Err(_), first)) => return Ok((standard, first.await?)),
        },
    };
    second.map(|connection| (other, connection)).map_err(|_| cause)
}

/// The handshake comes first: some old servers crash on, or ignore, a method that they do not know,
/// while a server without the handshake refuses it at once.
async fn over_stdio(
    config: &ServerConfig,
    client: &Client,
    shell: &Shell,
    framing: Framing,
) -> Result<Connection, String> {
    let mut lifecycle = ClientLifecycleMode::Initialize;
    loop {
        let is_handshake = lifecycle == ClientLifecycleMode::Initialize;
        let (transport, program) = stdio::start(config, shell, framing)
            .map_err(|error| format!("{} cannot be started: {error}", config.command))?;
        match serve_client_with_lifecycle(client.clone(), transport, lifecycle).await {
            Ok(service) => {
                return Ok(Connection::new(service, &format!("stdio ({framing})"), Some(program)));
            }
            Err(ClientInitializeError::JsonRpcError(_)) if is_handshake => {
                lifecycle = ClientLifecycleMode::Discover {
                    preferred_versions: vec![ProtocolVersion::LATEST],
                }
            }
            Err(error) => return Err(format!("{error}.{}", program.final_stderr_tail().await)),
        }
    }
}

pub(super) fn http_client(url: &str) -> Result<reqwest::Client, Box<dyn Error + Send + Sync>> {
    let url = url.parse().map_err(|error| format!("its url is invalid: {error}"))?;
    Ok(codeauto_llm::http_client(&url).build()?)
}

async fn over_sse(
    config: &ServerConfig,
    client: &Client,
) -> Result<Connection, Box<dyn Error + Send + Sync>> {
    let bearer =
        config.token.as_ref().map(|token| ("authorization".to_owned(), format!("Bearer {token}")));
    let mut headers = HeaderMap::new();
    for (name, value) in bearer.into_iter().chain(config.headers.clone()) {
        headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
    }
    let transport = sse::open(http_client(&config.url)?, &config.url, headers).await?;
    let service =
        serve_client_with_lifecycle(client.clone(), transport, ClientLifecycleMode::Initialize)
            .await?;
    Ok(Connection::new(service, "sse", None))
}

async fn over_http(
    config: &ServerConfig,
    client: &Client,
    host: &Host,
    lifecycle: ClientLifecycleMode,
) -> Result<Connection, Box<dyn Error + Send + Sync>> {
    let mut settings = StreamableHttpClientTransportConfig::with_uri(config.url.as_str());
    let mut headers = HashMap::new();
    for (name, value) in &config.headers {
        headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
    }
    let has_own_authorization = headers.contains_key(&reqwest::header::AUTHORIZATION);
    (settings.auth_header, settings.custom_headers) =
        (config.token.clone().filter(|_| !has_own_authorization), headers);

    let http = http_client(&config.url)?;
    let log_in = format!("Log in with: codeauto mcp login {}", config.name);
    let authorization = if has_own_authorization || config.token.is_some() {
        Ok(None)
    } else {
        oauth::stored(host, &config.url).await
    };
    let service = match authorization.map_err(|error| format!("{error}. {log_in}"))? {
        Some(manager) => {
            let http = AuthClient::new(http, manager);
            let transport = StreamableHttpClientTransport::with_client(http, settings);
            serve_client_with_lifecycle(client.clone(), transport, lifecycle).await
        }
        None => {
            let transport = StreamableHttpClientTransport::with_client(http, settings);
            serve_client_with_lifecycle(client.clone(), transport, lifecycle).await
        }
    };
    match service {
        Ok(service) => Ok(Connection::new(service, "http", None)),
        Err(error) if error.is_authorization_required() || error.to_string().contains("401") => {
            Err(format!("it wants authorization. {log_in}").into())
        }
        Err(error) => Err(codeauto_llm::root_cause(&error).into()),
    }
}
