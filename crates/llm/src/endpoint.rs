//! Where requests go, and with which key.

use std::fmt;

use reqwest::header::HeaderValue;
use reqwest::{RequestBuilder, Url};

use crate::catalog::Quirks;
use crate::{ErrorKind, Preset, ProviderError};

/// The three HTTP APIs that model servers speak.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WireFormat {
    /// Anthropic Messages.
    Messages,
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses.
    Responses,
}

impl WireFormat {
    fn path(self) -> &'static str {
        match self {
            Self::Messages => "/messages",
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
        }
    }
}

/// A key that cannot be printed by accident.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    pub fn new(key: impl Into<String>) -> Self {
        Self(key.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Hides the key wherever `text` quotes it. Placeholders such as `ollama` or `none` are too
    /// short to be secrets, and hiding them would mangle ordinary text.
    pub fn redact(&self, text: String) -> String {
        const MIN_SECRET_BYTES: usize = 12;
        if self.0.len() >= MIN_SECRET_BYTES && text.contains(&self.0) {
            return text.replace(&self.0, "[redacted]");
        }
        text
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

/// A model on a server.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub preset: &'static Preset,
    pub base_url: Url,
    pub key: Option<Secret>,
    pub model: String,
}

/// Checks a base URL that a user typed.
pub fn parse_base_url(text: &str) -> Result<Url, String> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| "expected a URL that starts with http:// or https://".to_owned())
}

impl Endpoint {
    /// The URL to post to. The base may come with or without its version, or be the whole URL.
    fn url(&self) -> Url {
        let is_version = |segment: &str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
        let resource = self.preset.wire.path();
        let base = self.base_url.path().trim_end_matches('/');
        let base = base.strip_suffix(resource).unwrap_or(base);
        let versioned = match self.preset.wire {
            WireFormat::Messages => base.ends_with("/v1"),
            WireFormat::Chat | WireFormat::Responses => base.split('/').any(is_version),
        };
        let mut url = self.base_url.clone();
        url.set_path(&format!("{base}{}{resource}", if versioned { "" } else { "/v1" }));
        url
    }

    /// The base URL without the parts that may hold a password.
    pub fn display_url(&self) -> String {
        let origin = self.base_url.origin().ascii_serialization();
        format!("{origin}{}", self.base_url.path().trim_end_matches('/'))
    }

    fn host(&self) -> &str {
        self.base_url.host_str().unwrap_or_default()
    }

    /// See [`Provider::origin`](crate::Provider::origin).
    pub(crate) fn origin(&self) -> String {
        format!("{}{} {}", self.host(), self.preset.wire.path(), self.model)
    }
}

/// Everything about an endpoint that depends on its vendor, worked out once.
pub(crate) struct Route {
    pub(crate) wire: WireFormat,
    pub(crate) url: Url,
    pub(crate) auth: Auth,
    pub(crate) quirks: Quirks,
}

pub(crate) enum Auth {
    None,
    Bearer(Secret),
    Header(&'static str, Secret),
}

impl Route {
    pub(crate) fn new(endpoint: &Endpoint) -> Self {
        let auth = match endpoint.key.clone() {
            None => Auth::None,
            Some(key) if endpoint.preset.bearer => Auth::Bearer(key),
            Some(key) => Auth::Header("x-api-key", key),
        };
        let quirks = Quirks::of(endpoint.preset, endpoint.host(), &endpoint.model);
        Self { wire: endpoint.preset.wire, url: endpoint.url(), auth, quirks }
    }
}

impl Auth {
    /// Applied to each request, after it has been encoded.
    pub(crate) fn apply(&self, request: RequestBuilder) -> Result<RequestBuilder, ProviderError> {
        let (name, value) = match self {
            Self::None => return Ok(request),
            Self::Bearer(key) => ("authorization", format!("Bearer {}", key.expose())),
            Self::Header(name, key) => (*name, key.expose().to_owned()),
        };
        let mut value = HeaderValue::try_from(value).map_err(|_| {
            ProviderError::new(ErrorKind::Auth, "the API key contains a control character")
        })?;
        value.set_sensitive(true);
        Ok(request.header(name, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_works_with_or_without_its_version() {
        for (provider, base, expected) in [
            ("anthropic", "http://h", "http://h/v1/messages"),
            ("anthropic", "http://h/v1/", "http://h/v1/messages"),
            ("anthropic", "http://h/v1/messages", "http://h/v1/messages"),
            ("anthropic", "http://h/v2/team/anthropic", "http://h/v2/team/anthropic/v1/messages"),
            ("openai", "http://h//", "http://h/v1/chat/completions"),
            ("openai", "http://h/api/paas/v4", "http://h/api/paas/v4/chat/completions"),
            ("openai", "http://h/v1beta/openai", "http://h/v1beta/openai/chat/completions"),
            ("openai-responses", "http://h/v1?a=b", "http://h/v1/responses?a=b"),
        ] {
            let endpoint = Endpoint {
                preset: Preset::named(provider).unwrap(),
                base_url: parse_base_url(base).unwrap(),
                key: None,
                model: String::new(),
            };
            assert_eq!(endpoint.url().as_str(), expected);
        }
    }
}
