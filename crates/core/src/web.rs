//! Fetching from the web, within limits of size and time.

pub(crate) mod html;

use std::net::SocketAddr;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Response, StatusCode, Url};

use crate::base::Host;
use crate::base::address::host_of;

const MAX_BODY_BYTES: usize = 5 << 20;
/// A part of a PDF cannot be read at all.
const MAX_PDF_BYTES: usize = 32 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Page {
    /// Where the redirects ended.
    pub(crate) url: Url,
    pub(crate) status: StatusCode,
    pub(crate) content_type: String,
    pub(crate) bytes: Vec<u8>,
    pub(crate) is_cut: bool,
}

pub(crate) fn is_pdf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"%PDF-")
}

/// Without a scheme, it is `https`.
pub(crate) fn parse_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let url = if text.contains("://") {
        Url::parse(text)
    } else {
        Url::parse(&format!("https://{text}"))
    };
    url.ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or_else(|| format!("{text} is no http or https address."))
}

pub(crate) async fn look_up(url: &Url, host: &Host) -> Result<Vec<SocketAddr>, String> {
    let name = host_of(url);
    let lookup = tokio::net::lookup_host((name.as_str(), url.port_or_known_default().unwrap_or(0)));
    let found = tokio::time::timeout(TIMEOUT, lookup).await;
    let proxies = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
    let has_proxy = proxies.iter().any(|name| host.variable(name).is_some());
    match found.unwrap_or_else(|_| Err(std::io::ErrorKind::TimedOut.into())) {
        Ok(addresses) => Ok(addresses.collect()),
        // Behind a proxy, often only the proxy can look names up.
        Err(_) if has_proxy => Ok(Vec::new()),
        Err(error) => Err(format!("{name} cannot be found: {error}")),
    }
}

/// Goes to the addresses that were judged, whatever the name may stand for by now.
pub(crate) async fn send(url: &Url, addresses: &[SocketAddr]) -> reqwest::Result<Response> {
    let client = codeauto_llm::http_client(url)
        .timeout(TIMEOUT)
        .resolve_to_addrs(url.host_str().unwrap_or_default(), addresses)
        .build()?;
    client.get(url.clone()).header("accept", "text/markdown, text/html, */*;q=0.8").send().await
}

impl Page {
    pub(crate) async fn read(mut response: Response) -> reqwest::Result<Self> {
        let content_type =
            response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let content_type = content_type.unwrap_or_default().to_lowercase();
        let mut bytes = Vec::new();
        let limit = |bytes: &[u8]| if is_pdf(bytes) { MAX_PDF_BYTES } else { MAX_BODY_BYTES };
        while bytes.len() <= limit(&bytes)
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        let is_cut = bytes.len() > limit(&bytes);
        bytes.truncate(limit(&bytes));
        let (url, status) = (response.url().clone(), response.status());
        Ok(Self { url, status, content_type, bytes, is_cut })
    }

    /// By the charset that the header declares, or else the page itself.
    pub(crate) fn text(&self) -> String {
        let declared_in = |text: &str| {
            let rest = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
            let label = rest.split(['"', '\'', ';', ' ', '>', '/']).next()?;
            Encoding::for_label(label.as_bytes())
        };
        let head =
            String::from_utf8_lossy(&self.bytes[..self.bytes.len().min(2_048)]).to_lowercase();
        let encoding = declared_in(&self.content_type)
            .or_else(|| declared_in(&head).filter(|_| self.is_html()))
            .unwrap_or(UTF_8);
        encoding.decode(&self.bytes).0.into_owned()
    }

    pub(crate) fn is_html(&self) -> bool {
        self.content_type.contains("html")
            || (self.content_type.is_empty() && self.bytes.trim_ascii_start().starts_with(b"<"))
    }
}
