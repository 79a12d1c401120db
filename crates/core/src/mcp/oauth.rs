//! Logging in to an HTTP server with OAuth, and keeping its tokens.

#[cfg(test)]
mod tests;

use std::error::Error as StdError;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore,
    StoredCredentials,
};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::config;
use super::connect::http_client;
use crate::base::{Error, Events, Host, config_file};
use crate::permissions::PermissionFile;

const VERSION: u32 = 1;
const TIME_TO_LOG_IN: Duration = Duration::from_secs(300);

type Failure = Box<dyn StdError + Send + Sync>;

/// The part of `mcp-oauth.json` for one server. It goes by the URL, so that no other gets its tokens.
struct Credentials {
    file: PathBuf,
    url: String,
}

impl Credentials {
    fn of(host: &Host, url: &str) -> Self {
        Self { file: host.home.join("mcp-oauth.json"), url: url.to_owned() }
    }

    fn read(&self) -> Result<Option<StoredCredentials>, Error> {
        let entries = config_file::entries(&self.file)?;
        entries.iter().find(|entry| entry.key == self.url).map(|entry| entry.parse()).transpose()
    }

    fn write(&self, credentials: Option<StoredCredentials>) -> Result<(), Error> {
        config_file::update(&self.file, |root| {
            config_file::set(root, "version", VERSION);
            config_file::replace(root, &self.url, credentials.map(|stored| json!(stored)));
        })
    }

    async fn into_manager(self) -> Result<AuthorizationManager, AuthError> {
        codeauto_llm::prepare_tls();
        let mut manager = AuthorizationManager::new(&self.url).await?;
        manager.set_credential_store(self);
        Ok(manager)
    }
}

#[async_trait]
impl CredentialStore for Credentials {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        self.read().map_err(internal)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(Some(credentials)).map_err(internal)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.write(None).map_err(internal)
    }
}

fn internal(error: Error) -> AuthError {
    AuthError::InternalError(error.to_string())
}

/// What keeps the stored tokens for `url` fresh, if there are any.
pub(super) async fn stored(
    host: &Host,
    url: &str,
) -> Result<Option<AuthorizationManager>, Failure> {
    let credentials = Credentials::of(host, url);
    if credentials.read()?.is_none() {
        return Ok(None);
    }
    let mut manager = credentials.into_manager().await?;
    Ok(manager.initialize_from_store().await?.then_some(manager))
}

fn url_of(host: &Host, name: &str) -> Result<Option<String>, Error> {
    let servers = config::load(host, PermissionFile::load(host)?.trusted, &[], &Events::new(drop))?;
    let server = servers.into_iter().find(|server| server.name == name);
    Ok(server.map(|server| server.url).filter(|url| !url.is_empty()))
}

/// `open` gets the page that the user has to visit. `client_id` is for servers that register no clients.
pub async fn log_in(
    host: &Host,
    name: &str,
    client_id: Option<&str>,
    open: impl FnOnce(&str),
) -> Result<(), Error> {
    let Some(url) = url_of(host, name)? else {
        let problem =
            format!("there is no HTTP server called {name}. For a program, give a --token.");
        return Err(Error::Command(problem));
    };
    authorize(Credentials::of(host, &url), client_id, open)
        .await
        .map_err(|error| Error::Command(format!("the login failed: {error}")))
}

pub fn log_out(host: &Host, name: &str) -> Result<(), Error> {
    config::set_token(host, name, None)?;
    url_of(host, name)?.map_or(Ok(()), |url| Credentials::of(host, &url).write(None))
}

async fn authorize(
    credentials: Credentials,
    client_id: Option<&str>,
    open: impl FnOnce(&str),
) -> Result<(), Failure> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let origin = format!("http://{}", listener.local_addr()?);
    let challenge = challenge_of(&credentials.url).await?;
    let mut manager = credentials.into_manager().await?;
    let metadata = manager.resolve_metadata_from_challenge(challenge.as_deref()).await?.metadata;
    manager.set_metadata(metadata);
    let mut request =
        AuthorizationRequest::new(format!("{origin}/callback")).with_client_name("codeauto");
    if let Some(id) = client_id {
        request = request.with_preregistered_client(id);
    }
    let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;

    let page = reqwest::Url::parse(session.get_authorization_url())
        .ok()
        .filter(|page| ["http", "https"].contains(&page.scheme()));
    open(page.ok_or("the server's login page is no web address")?.as_str());
    let target = timeout(TIME_TO_LOG_IN, callback(&listener))
        .await
        .map_err(|_| "the browser did not come back in five minutes")??;
    session.handle_callback_url(&format!("{origin}{target}")).await?;
    Ok(())
}

/// The server's refusal of a request says where to log in, and for what.
async fn challenge_of(url: &str) -> Result<Option<String>, Failure> {
    let request = http_client(url)?
        .post(url)
        .header("accept", "application/json, text/event-stream")
        .header("content-type", "application/json");
    let response = request
        .timeout(Duration::from_secs(30))
        .body(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string())
        .send()
        .await?;
    let challenge = response.headers().get("www-authenticate");
    Ok(challenge.and_then(|value| value.to_str().ok()).map(str::to_owned))
}

/// The path and query with which the browser comes back.
async fn callback(listener: &TcpListener) -> std::io::Result<String> {
    loop {
        let (mut browser, _) = listener.accept().await?;
        let mut line = String::new();
        let mut reader = BufReader::new((&mut browser).take(16 << 10));
        // Browsers open spare connections that never say anything.
        let _silent = timeout(Duration::from_secs(2), reader.read_line(&mut line)).await;
        if let Some(target) =
            line.split(' ').nth(1).filter(|target| target.starts_with("/callback?"))
        {
            browser.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\nYou can go back to the terminal.\n").await?;
            return Ok(target.to_owned());
        }
    }
}
