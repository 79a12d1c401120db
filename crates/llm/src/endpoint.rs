//! Where requests go, and with which key.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Url;

use crate::{ModelFacts, Preset, ProviderError};

const VERTEX_METHOD: &str = ":streamRawPredict";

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

/// How a request proves who sends it.
#[derive(Debug, Clone)]
pub enum Auth {
    None,
    /// Goes in the header that the preset has for keys.
    Key(Secret),
    /// Goes as a bearer token, whatever the preset.
    Token(Secret),
    /// A bearer token that expires.
    Renewed(Arc<dyn TokenSource>),
}

#[async_trait]
pub trait TokenSource: fmt::Debug + Send + Sync {
    /// A token other than the `refused` one, if it can get another.
    async fn token(&self, refused: Option<&Secret>) -> Result<Secret, ProviderError>;
}

/// A model on a server.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub preset: &'static Preset,
    pub base_url: Url,
    pub auth: Auth,
    pub model: String,
    pub facts: ModelFacts,
}

/// Checks a base URL that a user typed.
pub fn parse_base_url(text: &str) -> Result<Url, String> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| "expected a URL that starts with http:// or https://".to_owned())
}

impl Endpoint {
    /// A whole URL says itself which API it serves.
    pub(crate) fn wire(&self) -> WireFormat {
        let formats = [WireFormat::Messages, WireFormat::Chat, WireFormat::Responses];
        let named = formats.into_iter().find(|wire| self.path().ends_with(wire.path()));
        named.unwrap_or(self.preset.wire)
    }

    /// The URL to post to. The base may come with or without its version, and a whole URL is used as it is.
    pub(crate) fn url(&self) -> Url {
        let (base, resource) = (self.path(), self.wire().path());
        if base.ends_with(resource) || base.ends_with(VERTEX_METHOD) {
            return self.base_url.clone();
        }
        let is_version = |segment: &str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
        let is_versioned = match self.wire() {
            WireFormat::Messages => base.ends_with("/v1"),
            WireFormat::Chat | WireFormat::Responses => base.split('/').any(is_version),
        };
        self.at(&match self.preset.name {
            "vertex" => format!("{base}/publishers/anthropic/models/{}{VERTEX_METHOD}", self.model),
            "azure" if base.is_empty() => format!("/openai/v1{resource}"),
            _ if is_versioned => format!("{base}{resource}"),
            _ => format!("{base}/v1{resource}"),
        })
    }

    /// The URL of another resource of the same API, such as `/models`.
    pub(crate) fn beside(&self, resource: &str) -> Url {
        let url = self.url();
        let base = url.path().trim_end_matches('/').trim_end_matches(self.wire().path());
        self.at(&format!("{base}{resource}"))
    }

    /// The URL of something that the server has outside its versioned API.
    pub(crate) fn above(&self, resource: &str) -> Url {
        self.at(&format!(
            "{}{resource}",
            self.beside("").path().trim_end_matches('/').trim_end_matches("/v1")
        ))
    }

    fn at(&self, path: &str) -> Url {
        let mut url = self.base_url.clone();
        url.set_path(path);
        url
    }

    fn path(&self) -> &str {
        self.base_url.path().trim_end_matches('/')
    }

    /// The base URL without the parts that may hold a password.
    pub fn display_url(&self) -> String {
        format!("{}{}", self.base_url.origin().ascii_serialization(), self.path())
    }

    pub(crate) fn host(&self) -> &str {
        self.base_url.host_str().unwrap_or_default()
    }

    pub(crate) fn is_vertex(&self) -> bool {
        self.url().path().ends_with(VERTEX_METHOD)
    }

    /// See [`Provider::origin`](crate::Provider::origin).
    pub(crate) fn origin(&self) -> String {
        format!("{}{} {}", self.host(), self.wire().path(), self.model)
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
            ("openai", "http://h/chat/completions", "http://h/chat/completions"),
            ("azure", "http://h/", "http://h/openai/v1/responses"),
            (
                "azure",
                "http://h/d/n/chat/completions?api-version=1",
                "http://h/d/n/chat/completions?api-version=1",
            ),
            (
                "vertex",
                "http://h/v1/p",
                "http://h/v1/p/publishers/anthropic/models/m:streamRawPredict",
            ),
            (
                "anthropic",
                "http://h/models/x:streamRawPredict",
                "http://h/models/x:streamRawPredict",
            ),
        ] {
            let endpoint = Endpoint {
                preset: Preset::named(provider).unwrap(),
                base_url: parse_base_url(base).unwrap(),
                auth: Auth::None,
                model: "m".to_owned(),
                facts: ModelFacts::of("m"),
            };
            assert_eq!(endpoint.url().as_str(), expected);
        }
    }
}
