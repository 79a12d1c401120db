//! Provider failures, sorted by what the caller can do about them.

use std::time::Duration;

use serde_json::Value;

const MAX_MESSAGE_CHARS: usize = 600;
const DAILY_CAP_WAIT: Duration = Duration::from_secs(3600);

/// A failed attempt at a reply.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ProviderError {
    pub kind: ErrorKind,
    pub message: String,
    /// How long the server asked us to wait.
    pub retry_after: Option<Duration>,
    /// It may pass, but we do not know that it does, so waiting for it needs an end.
    #[doc(hidden)]
    pub is_unexplained: bool,
    /// What the provider has counted for the attempt all the same.
    #[doc(hidden)]
    pub usage: Option<Box<crate::Usage>>,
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

    /// The kind that a vendor's words name, when another program has passed on only those.
    #[doc(hidden)]
    pub fn named_in(message: &str) -> Option<Self> {
        let lowercase = message.to_lowercase();
        for rule in RULES {
            // A code that is a number could be part of any other number.
            let names = rule.codes.iter().filter(|code| code.starts_with(char::is_alphabetic));
            if names.chain(rule.phrases).any(|sign| lowercase.contains(&sign.to_lowercase())) {
                return Some(rule.kind);
            }
        }
        None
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
        Self {
            kind,
            message: message.into(),
            retry_after: None,
            is_unexplained: false,
            usage: None,
        }
    }

    /// A failure that another try may or may not cure.
    pub(crate) fn unexplained(message: String) -> Self {
        Self { is_unexplained: true, ..Self::new(ErrorKind::Unavailable, message) }
    }

    /// The most tokens that a request may have, if an overflow error says.
    #[doc(hidden)]
    pub fn stated_window(&self) -> Option<u64> {
        let message = self.message.to_lowercase();
        let mut rests = BEFORE_WINDOW.iter().filter_map(|lead| Some(message.split_once(lead)?.1));
        let number = |rest: &str| {
            rest.split(|c: char| !c.is_ascii_digit() && c != ',')
                .next()?
                .replace(',', "")
                .parse()
                .ok()
        };
        rests.find_map(number).filter(|window| *window >= 2_048)
    }

    /// Reads the body of an HTTP error.
    pub(crate) fn from_response(status: u16, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body.trim()));
        let error = classify(Some(status), &json);
        Self { message: format!("HTTP {status}: {}", error.message), ..error }
    }

    /// Reads an error that arrived inside a stream.
    pub(crate) fn from_event(event: &Value) -> Self {
        classify(None, event)
    }
}

/// A kind of error, as vendors report it.
struct Rule {
    kind: ErrorKind,
    /// Error types and codes. The numbers are GLM's and MiniMax's.
    codes: &'static [&'static str],
    /// Parts of the message, in lower case.
    phrases: &'static [&'static str],
}

/// These say more than the status does, since vendors send lasting errors as 429 and 500. The first
/// that matches decides.
const RULES: &[Rule] = &[
    // Qwen links to the same page for this as for its limit for a minute.
    Rule { kind: ErrorKind::Billing, codes: &[], phrases: &["free allocated quota exceeded"] },
    // That limit has the code of OpenAI's empty balance, and may have its words too.
    Rule {
        kind: ErrorKind::RateLimit,
        codes: &[],
        phrases: &["please increase your quota limit", "error-code#token-limit"],
    },
    Rule {
        kind: ErrorKind::Billing,
        codes: &[
            "billing_error",
            "billing_not_active",
            "billing_hard_limit_reached",
            "insufficient_quota",
            "enforced_spend_limit_reached",
            "contract_spend_limit_reached",
            "exceeded_current_quota_error",
            "Arrearage",
            "1008",
            "1113",
        ],
        phrases: &[
            "credit balance",
            "insufficient balance",
            "insufficient credits",
            "余额不足",
            "specified api usage limits",
            "spend limit",
            "spending limit",
            "spending cap",
        ],
    },
    Rule {
        kind: ErrorKind::Overflow,
        codes: &[
            "context_length_exceeded",
            "exceed_context_size_error",
            "request_too_large",
            "1261",
        ],
        phrases: &[
            "prompt is too long",
            "input is too long",
            "context length",
            "context window",
            "context size",
            "input token count",
            "maximum prompt length",
            "model token limit",
            "range of input length",
            // It is larger than a minute's quota, so no wait makes room for it.
            "request too large",
        ],
    },
    Rule {
        kind: ErrorKind::ThinkingRejected,
        codes: &["invalid_encrypted_content"],
        phrases: &["bound to a different conversation", "encrypted content", "must be passed back"],
    },
    Rule {
        kind: ErrorKind::ImageRejected,
        codes: &[],
        phrases: &["image input", "support image", "support vision", "not a multimodal model"],
    },
    Rule {
        kind: ErrorKind::Rejected,
        codes: &["invalid_prompt", "content_filter", "data_inspection_failed", "1301"],
        phrases: &["--jinja"],
    },
    Rule {
        kind: ErrorKind::Auth,
        codes: &["authentication_error", "permission_error", "invalid_api_key"],
        phrases: &["incorrect api key", "api key not valid", "pass a valid api key"],
    },
    Rule {
        kind: ErrorKind::NotFound,
        codes: &[
            "not_found_error",
            "model_not_found",
            "invalid_model",
            "DeploymentNotFound",
            "1211",
        ],
        phrases: &["model not found", "not a valid model", "supported api model names"],
    },
    Rule {
        kind: ErrorKind::RateLimit,
        codes: &["rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED", "1302"],
        phrases: &["rate limit", "too many requests"],
    },
    Rule {
        kind: ErrorKind::Unavailable,
        codes: &["overloaded_error", "server_is_overloaded"],
        phrases: &["overloaded"],
    },
];

/// What comes before the size of the window in an overflow error.
const BEFORE_WINDOW: [&str; 9] = [
    "tokens > ",
    "context size (",
    "maximum context length is ",
    "maximum prompt length is ",
    "tokens allowed (",
    "token limit: ",
    "context length of only ",
    "n_ctx: ",
    "): limit ",
];

fn classify(status: Option<u16>, body: &Value) -> ProviderError {
    // Gemini wraps its error in an array, and vLLM has no `error` object around it.
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
    let message = error["message"].as_str().or(error.as_str()).or(error["detail"].as_str());
    let mut message = message.map_or_else(|| error.to_string(), str::to_owned);
    // OpenRouter says only that the vendor behind it has failed, and passes on that one's error.
    if let Some(raw) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {raw}");
    }
    let codes = [&error["details"]["error_code"], &error["code"], &error["type"], &error["status"]];
    let codes = codes.map(|code| code.as_str().map_or(code.to_string(), str::to_owned));
    let has_code = |is_it: &dyn Fn(&str) -> bool| codes.iter().any(|code| is_it(code));
    let lowercase = message.to_lowercase();
    let by_rule = RULES.iter().find(|rule| {
        has_code(&|code| rule.codes.contains(&code))
            || rule.phrases.iter().any(|phrase| lowercase.contains(phrase))
    });
    let status = status.map(u64::from).or(error["code"].as_u64().filter(|code| *code < 600));
    let is_refusal = match status {
        Some(status) => status < 500,
        None => has_code(&|code| code.starts_with("invalid_") || code.ends_with("_policy")),
    };

    let mut is_unexplained = false;
    let kind = match (by_rule, status) {
        (Some(rule), _) => rule.kind,
        (_, Some(401 | 403)) => ErrorKind::Auth,
        (_, Some(402)) => ErrorKind::Billing,
        (_, Some(404)) => ErrorKind::NotFound,
        (_, Some(413)) => ErrorKind::Overflow,
        (_, Some(502..=504 | 529)) => ErrorKind::Unavailable,
        _ if has_code(&|code| code.contains("image")) => ErrorKind::ImageRejected,
        // Groq refuses its own model's malformed call, and the next may be sound.
        _ if !is_refusal
            || matches!(status, Some(408 | 409 | 429))
            || has_code(&|code| code == "tool_use_failed") =>
        {
            is_unexplained = true;
            if status == Some(429) { ErrorKind::RateLimit } else { ErrorKind::Unavailable }
        }
        _ if lowercase.contains("signature") => ErrorKind::ThinkingRejected,
        _ if lowercase.contains("image") => ErrorKind::ImageRejected,
        _ => ErrorKind::Rejected,
    };
    let message = message.chars().take(MAX_MESSAGE_CHARS).collect();
    ProviderError {
        kind,
        message,
        retry_after: wait_in_details(&error["details"]),
        is_unexplained,
        usage: None,
    }
}

/// Gemini states its wait in the body. It states a short one for a daily cap too, which would be hammered.
fn wait_in_details(details: &Value) -> Option<Duration> {
    let details = details.as_array()?;
    if details.iter().any(|detail| detail["violations"].to_string().contains("PerDay")) {
        return Some(DAILY_CAP_WAIT);
    }
    let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.trim_end_matches('s').parse().ok()?).ok()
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
            (
                500,
                r#"{"error":{"type":"api_error","message":"insufficient balance (1008)"}}"#,
                Billing,
            ),
            (
                429,
                r#"{"error":{"type":"rate_limit_error","details":{"error_code":"contract_spend_limit_reached"}}}"#,
                Billing,
            ),
            (
                400,
                r#"{"error":{"message":"You have reached your specified API usage limits."}}"#,
                Billing,
            ),
            (
                500,
                r#"{"error":{"code":500,"message":"image input is not supported - hint"}}"#,
                ImageRejected,
            ),
            (
                500,
                r#"{"error":{"code":500,"message":"tools param requires --jinja flag"}}"#,
                Rejected,
            ),
            (
                400,
                r#"{"error":{"code":"tool_use_failed","type":"invalid_request_error"}}"#,
                Unavailable,
            ),
            (400, r#"{"code":"invalid-argument","error":"Incorrect API key provided."}"#, Auth),
            (
                400,
                r#"{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}"#,
                Overflow,
            ),
        ] {
            assert_eq!(ProviderError::from_response(status, body).kind, kind, "{body}");
        }
    }

    #[test]
    fn a_failed_response_is_retried_only_if_another_could_pass() {
        for (code, kind) in [
            ("invalid_prompt", Rejected),
            ("bio_policy", Rejected),
            ("invalid_base64_image", ImageRejected),
            ("image_too_large", ImageRejected),
            ("server_error", Unavailable),
        ] {
            let event = serde_json::json!({"error": {"code": code, "message": "no"}});
            assert_eq!(ProviderError::from_event(&event).kind, kind, "{code}");
        }
    }

    #[test]
    fn each_vendors_overflow_is_known_with_its_window() {
        for (status, message, window) in [
            (
                400,
                "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
                Some(1_048_575),
            ),
            (
                400,
                "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
                Some(131_072),
            ),
            (400, "Input is too long for requested model.", None),
            (
                400,
                "Your request exceeded model token limit: 262144 (requested: 291351)",
                Some(262_144),
            ),
            (
                500,
                "The number of tokens to keep is greater than the context length (n_keep: 9000 >= n_ctx: 4096)",
                Some(4_096),
            ),
            (
                429,
                "Request too large for gpt-5.5 on tokens per min (TPM): Limit 30000, Requested 45000.",
                Some(30_000),
            ),
        ] {
            let body =
                serde_json::json!({"error": {"message": message, "code": "rate_limit_exceeded"}});
            let error = ProviderError::from_response(status, &body.to_string());
            assert_eq!((error.kind, error.stated_window()), (Overflow, window), "{message}");
        }
    }

    #[test]
    fn only_an_error_that_is_known_to_pass_is_explained() {
        let is_unexplained =
            |status, body| ProviderError::from_response(status, body).is_unexplained;
        assert!(is_unexplained(500, "something new") && is_unexplained(429, "something new"));
        assert!(!is_unexplained(503, "") && !is_unexplained(429, "Rate limit reached"));
    }

    #[test]
    fn geminis_wait_is_read_from_the_body() {
        for (quota, seconds) in [("PerMinute", 37), ("RequestsPerDayPerProject", 3600)] {
            let details =
                serde_json::json!([{"violations": [{"quotaId": quota}]}, {"retryDelay": "37s"}]);
            let body = serde_json::json!([{"error": {"status": "RESOURCE_EXHAUSTED", "details": details}}]);
            let error = ProviderError::from_response(429, &body.to_string());
            assert_eq!(
                (error.kind, error.retry_after),
                (RateLimit, Some(Duration::from_secs(seconds)))
            );
        }
    }
}
