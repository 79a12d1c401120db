//! Provider failures, sorted by what the caller can do about them.

use std::time::Duration;

use serde_json::Value;

const MAX_MESSAGE_CHARS: usize = 600;

/// A failed attempt at a reply.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ProviderError {
    pub kind: ErrorKind,
    pub message: String,
    /// How long the server asked us to wait.
    pub retry_after: Option<Duration>,
}

/// The cause of a [`ProviderError`]. It comes from the status and the error body, never from
/// anything that a model wrote.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    Auth,
    /// No credit, or a spending cap. Waiting does not help.
    Billing,
    RateLimit,
    /// The server is overloaded or broken.
    Unavailable,
    /// No connection, or a stream that was cut or went silent.
    Network,
    /// The request does not fit the model's context window.
    Overflow,
    /// The provider does not accept the thinking that we replayed.
    ThinkingRejected,
    ImageRejected,
    /// The model or the URL is unknown.
    NotFound,
    /// Anything else that would fail again in the same way.
    Rejected,
}

impl ErrorKind {
    /// Whether the same request may succeed later.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::RateLimit | Self::Unavailable | Self::Network)
    }

    #[doc(hidden)]
    pub fn hint(self) -> Option<&'static str> {
        match self {
            Self::Auth => {
                Some("Check the API key: the authToken setting or the provider's key variable.")
            }
            Self::Billing => Some("Check the account's balance and spending limit."),
            Self::Network => Some("Check the network and the baseUrl setting."),
            Self::NotFound => Some("Check the model, provider and baseUrl settings."),
            Self::Overflow => Some(
                "Even compacted, the conversation does not fit the model. Shorten the instructions, or start anew with /new.",
            ),
            _ => None,
        }
    }
}

impl ProviderError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }

    /// The size of the context window, if an overflow error names it.
    #[doc(hidden)]
    pub fn stated_window(&self) -> Option<u64> {
        let leads = ["tokens > ", "context size (", "maximum context length is "];
        let rest = leads.iter().find_map(|lead| self.message.split_once(lead))?.1;
        rest.split(' ').next()?.replace(',', "").parse().ok().filter(|window| *window >= 2_048)
    }

    /// Reads the body of an HTTP error.
    pub(crate) fn from_response(status: u16, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body.trim()));
        let (kind, message) = classify(Some(status), &json);
        Self::new(kind, format!("HTTP {status}: {message}"))
    }

    /// Reads an error that arrived inside a stream.
    pub(crate) fn from_event(event: &Value) -> Self {
        let (kind, message) = classify(None, event);
        Self::new(kind, message)
    }
}

/// Error types and codes that say more than the status does. The numbers are GLM's.
const CODES: &[(ErrorKind, &[&str])] = &[
    (
        ErrorKind::Billing,
        &["billing_error", "insufficient_quota", "enforced_spend_limit_reached", "1113"],
    ),
    (
        ErrorKind::Overflow,
        &["context_length_exceeded", "exceed_context_size_error", "request_too_large", "1261"],
    ),
    (ErrorKind::ThinkingRejected, &["invalid_encrypted_content"]),
    (ErrorKind::Auth, &["authentication_error", "permission_error", "invalid_api_key"]),
    (ErrorKind::NotFound, &["not_found_error", "model_not_found", "1211"]),
    (ErrorKind::RateLimit, &["rate_limit_error", "rate_limit_exceeded", "1302"]),
];

/// For refusals that have no code, only a message.
const PHRASES: &[(ErrorKind, &[&str])] = &[
    (
        ErrorKind::Overflow,
        &["prompt is too long", "maximum context length", "context window", "context size"],
    ),
    (ErrorKind::Billing, &["credit balance"]),
    (
        ErrorKind::ThinkingRejected,
        &["signature", "bound to a different conversation", "encrypted content"],
    ),
    (ErrorKind::ImageRejected, &["image"]),
];

fn classify(status: Option<u16>, body: &Value) -> (ErrorKind, String) {
    // Gemini wraps its error in an array, and vLLM has no `error` object around it.
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").unwrap_or(body);
    let message = error["message"].as_str().or(error.as_str());
    let message = message.map_or_else(|| error.to_string(), str::to_owned);

    let codes = [&error["details"]["error_code"], &error["code"], &error["type"]];
    let has_code = |code: &str| codes.iter().any(|candidate| *candidate == code);
    let lowercase = message.to_lowercase();
    let status = status.map(u64::from).or(error["code"].as_u64());
    let by_status = match status {
        Some(401 | 403) => ErrorKind::Auth,
        Some(402) => ErrorKind::Billing,
        Some(404) => ErrorKind::NotFound,
        Some(413) => ErrorKind::Overflow,
        Some(429) => ErrorKind::RateLimit,
        Some(408 | 409 | 500..) => ErrorKind::Unavailable,
        None if !has_code("invalid_request_error") => ErrorKind::Unavailable,
        _ => look_up(PHRASES, |phrase| lowercase.contains(phrase)).unwrap_or(ErrorKind::Rejected),
    };
    (
        look_up(CODES, has_code).unwrap_or(by_status),
        message.chars().take(MAX_MESSAGE_CHARS).collect(),
    )
}

fn look_up(table: &[(ErrorKind, &[&str])], found: impl Fn(&str) -> bool) -> Option<ErrorKind> {
    table.iter().find(|(_, signs)| signs.iter().any(|sign| found(sign))).map(|(kind, _)| *kind)
}

#[cfg(test)]
mod tests {
    use super::ErrorKind::*;
    use super::*;

    #[test]
    fn vendors_errors_get_their_kind() {
        for (status, body, kind) in [
            (529, r#"{"error":{"type":"overloaded_error","message":"Overloaded"}}"#, Unavailable),
            (502, "<html>Bad gateway: no image</html>", Unavailable),
            (429, r#"{"error":{"message":"slow down"}}"#, RateLimit),
            (429, r#"{"error":{"code":"1113","message":"余额不足"}}"#, Billing),
            (
                429,
                r#"{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}"#,
                Billing,
            ),
            (400, r#"{"error":{"message":"prompt is too long: 9 tokens > 8 maximum"}}"#, Overflow),
            (400, r#"{"error":{"code":400,"type":"exceed_context_size_error"}}"#, Overflow),
            (
                400,
                r#"{"object":"error","message":"This model's maximum context length is 8"}"#,
                Overflow,
            ),
            (
                400,
                r#"[{"error":{"message":"Invalid `signature` in `thinking` block"}}]"#,
                ThinkingRejected,
            ),
            (400, r#"{"error":{"message":"Could not process image"}}"#, ImageRejected),
            (400, r#"{"error":"no"}"#, Rejected),
            (401, "", Auth),
        ] {
            assert_eq!(ProviderError::from_response(status, body).kind, kind, "{body}");
        }
    }
}
