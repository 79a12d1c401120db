//! The older HTTP+SSE transport: one stream brings the server's messages, and first says where to post ours.

use std::error::Error;
use std::io;
use std::pin::Pin;

use futures_util::{Stream, StreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use sse_stream::{Sse, SseStream};

pub(super) struct SseTransport {
    http: Client,
    headers: HeaderMap,
    endpoint: Url,
    events: Pin<Box<dyn Stream<Item = Result<Sse, sse_stream::Error>> + Send>>,
}

pub(super) async fn open(
    http: Client,
    url: &str,
    headers: HeaderMap,
) -> Result<SseTransport, Box<dyn Error + Send + Sync>> {
    let url: Url = url.parse()?;
    let request =
        http.get(url.clone()).headers(headers.clone()).header(ACCEPT, "text/event-stream");
    let response = request
        .send()
        .await
        .and_then(reqwest::Response::error_for_status)
        .map_err(reqwest::Error::without_url)?;
    let mut events = SseStream::from_bytes_stream(response.bytes_stream()).boxed();
    while let Some(event) = events.next().await.transpose()? {
        if event.event.as_deref() == Some("endpoint") {
            let endpoint = url.join(event.data.unwrap_or_default().trim())?;
            // Our requests carry the user's token.
            if endpoint.origin() != url.origin() {
                return Err("it wants its messages sent to another server".into());
            }
            return Ok(SseTransport { http, headers, endpoint, events });
        }
    }
    Err("its stream ended before it said where to send messages".into())
}

impl Transport<RoleClient> for SseTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let request = self.http.post(self.endpoint.clone()).headers(self.headers.clone());
        async move {
            let sent = request
                .header(CONTENT_TYPE, "application/json")
                .body(serde_json::to_vec(&message)?)
                .send()
                .await;
            sent.and_then(reqwest::Response::error_for_status)
                .map(drop)
                .map_err(|error| io::Error::other(error.without_url()))
        }
    }

    /// Other events keep the connection alive.
    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?.ok()?;
            if let Ok(message) = serde_json::from_str(&event.data.unwrap_or_default()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
