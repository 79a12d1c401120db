//! How a server and a model differ from others that speak the same wire format.

use crate::catalog::{SAFE_OUTPUT_TOKENS, ThinkingStyle, plain_name};
use crate::{Endpoint, ErrorKind, ProviderError};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Quirks {
    pub(crate) thinking: ThinkingStyle,
    /// What Chat Completions calls the output limit.
    pub(crate) output_limit_field: &'static str,
    /// The server has refused a higher output limit.
    pub(crate) output_cap: Option<u32>,
    /// Each of the model's earlier replies needs thinking, even if that is empty.
    pub(crate) needs_thinking: bool,
    /// Each of its earlier calls needs a signature, or a word that says that this is lost.
    pub(crate) needs_signatures: bool,
    /// On Chat Completions, it caches only up to a mark.
    pub(crate) needs_cache_marks: bool,
    /// The model is named in the URL, and the version of the API in the body.
    pub(crate) is_vertex: bool,
}

impl Quirks {
    pub(crate) fn of(endpoint: &Endpoint) -> Self {
        let (vendor, model) = (endpoint.preset.name, plain_name(&endpoint.model));
        // OpenAI refuses the old name for its reasoning models; other servers know only the old name.
        let is_openai = vendor == "azure"
            || (vendor == "openai"
                && (endpoint.host() == "api.openai.com" || endpoint.model.starts_with("gpt-")));
        // DeepSeek also answers to the names of Claude's models.
        let thinking =
            if vendor == "deepseek" { ThinkingStyle::ThreeLevels } else { endpoint.facts.thinking };
        // Hosts that write `maker/model` have rules of their own.
        let is_at_maker =
            |maker| vendor == maker || (model.starts_with(maker) && !endpoint.model.contains('/'));
        Self {
            thinking,
            output_limit_field: if is_openai { "max_completion_tokens" } else { "max_tokens" },
            output_cap: None,
            needs_thinking: is_at_maker("deepseek") || is_at_maker("kimi"),
            needs_signatures: is_at_maker("gemini"),
            needs_cache_marks: model.starts_with("claude")
                && (vendor == "openrouter" || endpoint.model.starts_with("anthropic/")),
            is_vertex: endpoint.is_vertex(),
        }
    }

    /// Behind a proxy, or under another name, a server shows its quirks only by refusing a request.
    /// Returns whether `error` has shown a new one, so that the request is worth sending again.
    pub(crate) fn learn(&mut self, error: &ProviderError, output_tokens: u32) -> bool {
        if !matches!(error.kind, ErrorKind::Rejected | ErrorKind::ThinkingRejected) {
            return false;
        }
        let (before, message) = (*self, error.message.to_lowercase());
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        self.needs_thinking |= says(&["must be passed back", "reasoning_content is missing"]);
        self.needs_signatures |= says(&["thought_signature"]);
        if says(&["use 'max_completion_tokens'"]) {
            self.output_limit_field = "max_completion_tokens";
        } else if says(&["max_tokens", "max_completion_tokens", "max_output_tokens"])
            && output_tokens > SAFE_OUTPUT_TOKENS
        {
            self.output_cap = Some(SAFE_OUTPUT_TOKENS);
        }
        *self != before
    }
}
