//! One streamed HTTP request, with deadlines. What the bytes mean is up to [`crate::wire`].

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response, Url};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, timeout_at};

use crate::quirks::Quirks;
use crate::retry::requested_wait;
use crate::wire::{self, Progress, Target};
use crate::{
    Auth, Endpoint, ErrorKind, Message, OnDelta, Provider, ProviderError, Reply, Request, Secret,
    Usage, WireFormat,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_STREAM_BYTES: usize = 256 << 20;
const MAX_ERROR_BODY_BYTES: usize = 64 << 10;
const MAX_LISTING_BYTES: usize = 16 << 20;
const LISTING_TIMEOUT: Duration = Duration::from_secs(5);
const OLLAMA_PORT: u16 = 11434;

/// When a stream counts as stalled.
#[derive(Debug, Clone, Copy)]
pub struct Deadlines {
    /// No bytes at all for this long.
    pub silence: Duration,
    /// Nothing but keep-alives for this long.
    pub no_content: Duration,
}

/// What llama.cpp says of the model that it has loaded.
#[derive(Debug, Clone, Copy, Default)]
pub struct ServerFacts {
    /// The model's template has no place for tools, so the server leaves them out.
    pub drops_tools: bool,
    pub context_window: Option<u64>,
}

/// A model behind one of the [`WireFormat`]s.
pub struct HttpProvider {
    endpoint: Endpoint,
    url: Url,
    origin: String,
    quirks: Mutex<Quirks>,
    deadlines: Deadlines,
    /// Made when a turn begins, because loading TLS roots must not delay the prompt.
    client: OnceCell<Client>,
    server_facts: OnceCell<ServerFacts>,
}

impl HttpProvider {
    pub fn new(endpoint: Endpoint, deadlines: Deadlines) -> Self {
        Self {
            url: endpoint.url(),
            origin: endpoint.origin(),
            quirks: Mutex::new(Quirks::of(&endpoint)),
            client: OnceCell::new(),
            server_facts: OnceCell::new(),
            endpoint,
            deadlines,
        }
    }

    pub fn is_llama_cpp(&self) -> bool {
        self.endpoint.preset.name == "llama.cpp"
    }

    /// Loads the certificates, which the first request would otherwise wait for. It sends nothing.
    pub async fn prepare(&self) {
        // The request tries again, and reports the failure.
        drop(self.client().await);
    }

    /// The names of the models that the endpoint offers.
    pub async fn models(&self) -> Result<Vec<String>, ProviderError> {
        let mut url = self.endpoint.beside("/models");
        if self.endpoint.wire() == WireFormat::Messages {
            url.query_pairs_mut().append_pair("limit", "1000");
        }
        let listing = self.get(url).await?;
        let models = listing["data"].as_array().or(listing.as_array()).into_iter().flatten();
        let names = models.filter_map(|model| model["id"].as_str());
        // Gemini writes `models/NAME`, and takes the name alone.
        Ok(names.map(|name| name.trim_start_matches("models/").to_owned()).collect())
    }

    /// The server is asked once. Any but llama.cpp says nothing.
    pub async fn server_facts(&self) -> ServerFacts {
        let ask = async || {
            let props = self.get(self.endpoint.above("/props")).await.unwrap_or_default();
            ServerFacts {
                drops_tools: props["chat_template_caps"]["supports_tools"] == false,
                context_window: props["default_generation_settings"]["n_ctx"]
                    .as_u64()
                    .filter(|size| *size > 0),
            }
        };
        *self.server_facts.get_or_init(ask).await
    }

    async fn get(&self, url: Url) -> Result<Value, ProviderError> {
        let key = self.key(None).await?;
        let request = self.begin(Method::GET, url, key.as_ref()).await?.timeout(LISTING_TIMEOUT);
        let mut response = request.send().await.map_err(|error| self.unreachable(error))?;
        if !response.status().is_success() {
            return Err(redacted(refusal(response).await, key.as_ref()));
        }
        let body = read_up_to(&mut response, MAX_LISTING_BYTES).await;
        serde_json::from_slice(&body).map_err(|error| rejected(&error))
    }

    async fn key(&self, refused: Option<&Secret>) -> Result<Option<Secret>, ProviderError> {
        Ok(match &self.endpoint.auth {
            Auth::None => None,
            Auth::Key(key) | Auth::Token(key) => Some(key.clone()),
            Auth::Renewed(source) => Some(source.token(refused).await?),
        })
    }

    async fn client(&self) -> Result<&Client, ProviderError> {
        let make = async || http_client(&self.url).read_timeout(self.deadlines.silence).build();
        self.client.get_or_try_init(make).await.map_err(|error| rejected(&error))
    }

    /// A request with the headers that all have.
    async fn begin(
        &self,
        method: Method,
        url: Url,
        key: Option<&Secret>,
    ) -> Result<RequestBuilder, ProviderError> {
        let mut request = self.client().await?.request(method, url);
        if self.endpoint.wire() == WireFormat::Messages {
            request = request.header("anthropic-version", "2023-06-01");
        }
        let Some(key) = key else { return Ok(request) };
        let (name, value) = match (&self.endpoint.auth, self.endpoint.preset.key_header) {
            (Auth::Key(_), Some(header)) => (header, key.expose().to_owned()),
            _ => ("authorization", format!("Bearer {}", key.expose())),
        };
        let mut value = HeaderValue::try_from(value).map_err(|_| {
            ProviderError::new(ErrorKind::Auth, "the API key contains a control character")
        })?;
        value.set_sensitive(true);
        Ok(request.header(name, value))
    }

    fn unreachable(&self, error: reqwest::Error) -> ProviderError {
        let url = self.endpoint.display_url();
        network(format!("cannot reach {url}: {}", root_cause(&error.without_url())))
    }

    async fn send(
        &self,
        request: &Request<'_>,
        quirks: Quirks,
        key: Option<&Secret>,
    ) -> Result<Response, ProviderError> {
        let Endpoint { model, facts, .. } = &self.endpoint;
        let request = Request {
            effort: facts.nearest_level(request.effort),
            max_output_tokens: request.max_output_tokens.min(quirks.output_cap.unwrap_or(u32::MAX)),
            ..*request
        };
        let replays = |message: &Message| request.replays(message, &self.origin);
        let target =
            Target { model, quirks, knows_levels: facts.levels.is_some(), replays: &replays };
        let body = wire::encode(self.endpoint.wire(), &request, &target);
        let post = self.begin(Method::POST, self.url.clone(), key).await?;
        let post = post
            .header(CONTENT_TYPE, "application/json")
            .body(body.map_err(|error| rejected(&error))?);
        let response = post.send().await.map_err(|error| self.unreachable(error))?;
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
        quirks: Quirks,
        key: Option<&Secret>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Reply, ProviderError> {
        let timeout = self.deadlines.no_content;
        let stalled = |_| network(format!("the model sent no content for {timeout:?}"));
        let mut deadline = Instant::now() + timeout;
        let response =
            timeout_at(deadline, self.send(request, quirks, key)).await.map_err(stalled)??;

        let mut received = 0;
        let bytes = response.bytes_stream().map_err(io::Error::other).map(move |chunk| {
            let chunk = chunk?;
            received += chunk.len();
            let too_large = io::Error::from(io::ErrorKind::FileTooLarge);
            if received > MAX_STREAM_BYTES { Err(too_large) } else { Ok(chunk) }
        });
        // The blank line that ends an event may be missing from the last one.
        let bytes = bytes.chain(stream::iter([Ok("\n".into())]));
        let mut events = pin!(SseStream::from_bytes_stream(bytes));
        let mut decoder = wire::decoder(self.endpoint.wire());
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

    /// Ollama cuts a prompt that is too long for its window, and only its count of tokens shows that.
    /// The window is a power of two, and it takes out whole messages.
    fn check_is_whole(&self, request: &Request<'_>, reply: &Reply) -> Result<(), ProviderError> {
        let Some(counted) = reply.usage.map(|usage| usage.prompt()) else { return Ok(()) };
        let is_ollama =
            self.endpoint.preset.name == "ollama" || self.url.port() == Some(OLLAMA_PORT);
        let window = counted.checked_next_power_of_two().unwrap_or(counted).max(4_096);
        // Another server's count is suspect only if it fills a window exactly.
        if counted < 1_024 || !(is_ollama || (counted == window && is_local(&self.url))) {
            return Ok(());
        }
        // Our estimate of Chinese or of deep indentation can be far too high.
        let sent = Usage::estimate(request, &[]).input;
        if sent <= window || (counted < window && sent / 2 < counted) {
            return Ok(());
        }
        Err(ProviderError::new(
            ErrorKind::Overflow,
            format!(
                "the server has cut a prompt of about {sent} tokens to fit its context size ({window} tokens). For Ollama, start it with OLLAMA_CONTEXT_LENGTH=65536"
            ),
        ))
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
        let (mut key, mut is_renewed) = (self.key(None).await?, false);
        loop {
            let mut quirks = *self.quirks.lock().await;
            let error = match self.stream(request, quirks, key.as_ref(), on_delta).await {
                Ok(reply) => return self.check_is_whole(request, &reply).map(|()| reply),
                Err(error) => redacted(error, key.as_ref()),
            };
            let has_expired =
                error.kind == ErrorKind::Auth && matches!(self.endpoint.auth, Auth::Renewed(_));
            if has_expired && !is_renewed {
                (key, is_renewed) = (self.key(key.as_ref()).await?, true);
            } else if quirks.learn(&error, request.max_output_tokens) {
                *self.quirks.lock().await = quirks;
            } else {
                return Err(error);
            }
        }
    }
}

/// Some servers quote the key that they refuse.
fn redacted(mut error: ProviderError, key: Option<&Secret>) -> ProviderError {
    if let Some(key) = key {
        error.message = key.redact(error.message);
    }
    error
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
    if is_local(url) { builder.no_proxy() } else { builder }
}

fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// What has arrived counts, even if the rest does not come.
async fn read_up_to(response: &mut Response, max_bytes: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < max_bytes
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}

/// Turns a response that is not a stream into an error.
async fn refusal(mut response: Response) -> ProviderError {
    let body = read_up_to(&mut response, MAX_ERROR_BODY_BYTES).await;
    let status = response.status();
    let mut error = ProviderError::from_response(status.as_u16(), &String::from_utf8_lossy(&body));
    error.retry_after = requested_wait(response.headers()).or(error.retry_after);
    if status.is_success() && error.kind == ErrorKind::Rejected {
        error.kind = ErrorKind::NotFound;
        error.message =
            format!("the server did not answer with a model's stream. {}", error.message);
    }
    match response.headers().get("x-should-retry").map(HeaderValue::as_bytes) {
        Some(b"true") if error.kind == ErrorKind::Rejected => {
            (error.kind, error.is_unexplained) = (ErrorKind::Unavailable, true);
        }
        Some(b"false") if error.kind.is_transient() => error.kind = ErrorKind::Rejected,
        _ => {}
    }
    error
}

fn rejected(error: &dyn Error) -> ProviderError {
    ProviderError::new(ErrorKind::Rejected, root_cause(error))
}

fn network(message: impl Into<String>) -> ProviderError {
    ProviderError::new(ErrorKind::Network, message)
}

/// The innermost error says "connection refused"; those around it only say that a request failed.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
