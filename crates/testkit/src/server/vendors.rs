//! The rules that single vendors add. The model's name, or the path, says whose they are.

use serde_json::Value;

use super::history::signature;
use super::{Request, Wire};

pub(super) fn is_deepseek(request: &Request) -> bool {
    request.model().is_some_and(|model| model.starts_with("deepseek"))
}

pub(super) fn is_gemini(request: &Request) -> bool {
    request.model().is_some_and(|model| model.starts_with("gemini"))
}

pub(super) fn check(request: &Request) -> Result<(), String> {
    let (body, history) = (&request.body, request.history());
    let is_vertex = request.path.ends_with(":streamRawPredict");
    let broken_rule = if is_vertex
        && (body["model"].is_string() || body["anthropic_version"].is_null())
    {
        "Vertex takes anthropic_version, and no model"
    } else if is_deepseek(request) && history.iter().any(calls_without_thinking) {
        "the thinking must be passed back to the API"
    } else if is_gemini(request) && history.iter().any(|message| is_unsigned(message, request)) {
        "Function call is missing a thought_signature"
    } else if request.wire == Wire::Responses && history.windows(2).any(is_trailing_reasoning) {
        "an item of type reasoning was provided without its required following item"
    } else {
        return Ok(());
    };
    Err(broken_rule.to_owned())
}

fn calls_without_thinking(message: &Value) -> bool {
    let blocks = message["content"].as_array().map_or(&[][..], Vec::as_slice);
    let has = |kind: &str| blocks.iter().any(|block| block["type"] == kind);
    (has("tool_use") && !has("thinking"))
        || (message["tool_calls"].is_array() && !message["reasoning_content"].is_string())
}

fn is_unsigned(message: &Value, request: &Request) -> bool {
    let given = &message["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
    message["tool_calls"].is_array()
        && *given != signature(request)
        && given != "skip_thought_signature_validator"
}

fn is_trailing_reasoning(pair: &[Value]) -> bool {
    pair[0]["type"] == "reasoning" && pair[1]["role"] == "user"
}
