//! One streamed HTTP request, with deadlines. What the bytes mean is up to [`crate::wire`].

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, ClientBuilder, Response, Url};
use sse_stream::SseStream;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};

use crate::endpoint::Route;
use crate::retry::requested_wait;
use crate::wire::{self, Progress, Target};
use crate::{
    Endpoint, ErrorKind, Message, OnDelta, Provider, ProviderError, Reply, Request, WireFormat,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_STREAM_BYTES: usize = 256 << 20;
const MAX_ERROR_BODY_BYTES: usize = 64 << 10;

/// When a stream counts as stalled.
#[derive(Debug, Clone, Copy)]
pub struct Deadlines {
    /// No bytes at all for this long.
    pub silence: Duration,
    /// Nothing but keep-alives for this long.
    pub no_content: Duration,
}

/// A model behind one of the [`WireFormat`]s.
pub struct HttpProvider {
    endpoint: Endpoint,
    route: Route,
    origin: String,
    deadlines: Deadlines,
    /// Made at the first request, because loading TLS roots must not delay the prompt.
    client: OnceCell<Client>,
}

impl HttpProvider {
    pub fn new(endpoint: Endpoint, deadlines: Deadlines) -> Self {
        let (route, origin) = (Route::new(&endpoint), endpoint.origin());
        Self { endpoint, route, origin, deadlines, client: OnceCell::new() }
    }

    async fn send(&self, request: &Request<'_>) -> Result<Response, ProviderError> {
        let rejected =
            |error: &dyn Error| ProviderError::new(ErrorKind::Rejected, root_cause(error));
        let Route { wire, url, auth, quirks } = &self.route;
        let replays = |message: &Message| request.replays(message, &self.origin);
        let target = Target { model: &self.endpoint.model, quirks: *quirks, replays: &replays };
        let body = wire::encode(*wire, request, &target).map_err(|error| rejected(&error))?;
        let connect = async || http_client(url).read_timeout(self.deadlines.silence).build();
        let client =
            self.client.get_or_try_init(connect).await.map_err(|error| rejected(&error))?;
        let mut post = client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(body);
        if *wire == WireFormat::Messages {
            post = post.header("anthropic-version", "2023-06-01");
        }
        let response = auth.apply(post)?.send().await.map_err(|error| {
            let url = self.endpoint.display_url();
            network(format!("cannot reach {url}: {}", root_cause(&error.without_url())))
        })?;
        let kind = response.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let is_no_stream = kind.starts_with(b"application/json") || kind.starts_with(b"text/html");
        if !response.status().is_success() || is_no_stream {
            return Err(refusal(response).await);
        }
        Ok(response)
    }

    async fn stream(
        &self,
        request: &Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Reply, ProviderError> {
        let timeout = self.deadlines.no_content;
        let stalled = |_| network(format!("the model sent no content for {timeout:?}"));
        let mut deadline = Instant::now() + timeout;
        let response = timeout_at(deadline, self.send(request)).await.map_err(stalled)??;

        let mut received = 0;
        let bytes = response.bytes_stream().map_err(io::Error::other).map(move |chunk| {
            let chunk = chunk?;
            received += chunk.len();
            let too_large = io::Error::from(io::ErrorKind::FileTooLarge);
            if received > MAX_STREAM_BYTES { Err(too_large) } else { Ok(chunk) }
        });
        let mut events = pin!(SseStream::from_bytes_stream(bytes));
        let mut decoder = wire::decoder(self.route.wire);
        while let Some(event) = timeout_at(deadline, events.next()).await.map_err(stalled)? {
            let broken = |error| network(format!("the stream broke off: {}", root_cause(&error)));
            let event = event.map_err(broken)?;
            let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else { continue };
            match decoder.accept(&data, on_delta)? {
                Progress::KeepAlive => {}
                Progress::Content => deadline = Instant::now() + timeout,
                Progress::End => break,
            }
        }
        decoder.finish().ok_or_else(|| network("the stream ended before the reply was complete"))
    }
}

#[async_trait]
impl Provider for HttpProvider {
    fn origin(&self) -> &str {
        &self.origin
    }

    async fn reply(
        &self,
        request: &Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Reply, ProviderError> {
        self.stream(request, on_delta).await.map_err(|mut error| {
            // Some servers quote the key that they refuse.
            if let Some(key) = &self.endpoint.key {
                error.message = key.redact(error.message);
            }
            error
        })
    }
}

pub fn prepare_tls() {
    // This fails only if there is a provider already, which serves as well.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds with only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client for `url`. It follows no redirect, which would carry a key to a host that nobody named.
pub fn http_client(url: &Url) -> ClientBuilder {
    prepare_tls();
    let mut builder = Client::builder()
        .user_agent(concat!("codeauto/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    // Loading the system's certificates is slow, and plain HTTP needs none.
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if is_local { builder.no_proxy() } else { builder }
}

/// Turns a response that is not a stream into an error.
async fn refusal(mut response: Response) -> ProviderError {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BODY_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    let status = response.status();
    let mut error = ProviderError::from_response(status.as_u16(), &String::from_utf8_lossy(&body));
    error.retry_after = requested_wait(response.headers());
    if status.is_success() && error.kind == ErrorKind::Rejected {
        error.kind = ErrorKind::NotFound;
        error.message =
            format!("the server did not answer with a model's stream. {}", error.message);
    }
    match response.headers().get("x-should-retry").map(HeaderValue::as_bytes) {
        Some(b"true") if !error.kind.is_transient() => error.kind = ErrorKind::Unavailable,
        Some(b"false") if error.kind.is_transient() => error.kind = ErrorKind::Rejected,
        _ => {}
    }
    error
}

fn network(message: impl Into<String>) -> ProviderError {
    ProviderError::new(ErrorKind::Network, message)
}

/// The innermost error says "connection refused"; those around it only say that a request failed.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
