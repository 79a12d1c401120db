//! The wire formats. Each module turns a request into JSON, and stream events into a reply.

mod chat;
mod messages;
mod responses;

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use crate::quirks::Quirks;
use crate::{
    Effort, ErrorKind, Message, OnDelta, ProviderError, Reply, Request, StopReason, ToolCall,
    Usage, WireFormat,
};

/// `serde_json` reads 128 levels, and the session log wraps what a model sends in a few of its own.
const MAX_JSON_DEPTH: usize = 64;
/// Parts of the reasons to stop that mean that the server has failed.
const SIGNS_OF_FAILURE: [&str; 6] =
    ["error", "fail", "insufficient", "abort", "malformed", "timeout"];

/// All that an encoder knows of where a request goes: no host, and no vendor.
pub(crate) struct Target<'a> {
    pub(crate) model: &'a str,
    pub(crate) quirks: Quirks,
    /// The request's effort is known to be one that the model takes.
    pub(crate) knows_levels: bool,
    /// Whether a message may carry its thinking and `echo` fields there.
    pub(crate) replays: &'a (dyn Fn(&Message) -> bool + Sync),
}

pub(crate) fn encode(
    wire: WireFormat,
    request: &Request<'_>,
    target: &Target<'_>,
) -> serde_json::Result<Vec<u8>> {
    match wire {
        WireFormat::Messages => messages::encode(request, target),
        WireFormat::Chat => serde_json::to_vec(&chat::encode(request, target)),
        WireFormat::Responses => serde_json::to_vec(&responses::encode(request, target)),
    }
}

pub(crate) fn decoder(wire: WireFormat) -> Box<dyn Decoder> {
    match wire {
        WireFormat::Messages => Box::<messages::Stream>::default(),
        WireFormat::Chat => Box::<chat::Stream>::default(),
        WireFormat::Responses => Box::<responses::Stream>::default(),
    }
}

/// Builds one reply from its stream. Unknown events and fields are passed over.
pub(crate) trait Decoder: Send {
    /// Takes the `data` of one server-sent event.
    fn accept(&mut self, data: &str, on_delta: &OnDelta<'_>) -> Result<Progress, ProviderError>;

    /// The reply, or `None` if the stream ended too early.
    fn finish(self: Box<Self>) -> Option<Reply>;
}

/// What an event meant for the stream's deadline.
pub(crate) enum Progress {
    KeepAlive,
    Content,
    End,
}

/// Parses an event. All formats report a failure in mid-stream in much the same way.
fn parse_event(data: &str) -> Result<Value, ProviderError> {
    let event = parse_json(data).map_err(|error| {
        ProviderError::new(ErrorKind::Network, format!("the stream holds broken JSON: {error}"))
    })?;
    if event["type"] == "error" || !event["error"].is_null() {
        return Err(ProviderError::from_event(&event));
    }
    Ok(event)
}

fn parse_json(text: &str) -> serde_json::Result<Value> {
    let value = serde_json::from_str(text)?;
    if depth(&value) > MAX_JSON_DEPTH {
        return Err(serde::de::Error::custom(format!("over {MAX_JSON_DEPTH} levels of nesting")));
    }
    Ok(value)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// A string field, or "" where it is missing or null.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Appends to a string field, which need not exist yet.
fn append(field: &mut Value, more: &str) {
    match field {
        Value::String(text) => text.push_str(more),
        _ => *field = more.into(),
    }
}

/// Parses a call's arguments. Broken JSON is kept as a string and never mended by guessing.
pub fn parse_arguments(json: &str) -> Value {
    match parse_json(json) {
        Ok(object @ Value::Object(_)) => object,
        _ if matches!(json.trim(), "" | "null") => json!({}),
        _ => json.into(),
    }
}

/// A call's arguments for replay. Servers refuse a history that holds broken ones.
fn replayed_arguments(call: &ToolCall) -> Cow<'_, Value> {
    if call.input.is_object() { Cow::Borrowed(&call.input) } else { Cow::Owned(json!({})) }
}

/// `object` with the fields of `echo` added.
fn with_echo(mut object: Value, echo: &Value) -> Value {
    if let (Some(fields), Some(echo)) = (object.as_object_mut(), echo.as_object()) {
        fields.extend(echo.clone());
    }
    object
}

/// Those of `names` that `object` has, as an `echo`.
fn echo_of(object: &Value, names: &[&str]) -> Value {
    let fields = names.iter().map(|name| (name.to_string(), object[name].clone()));
    let fields: Map<_, _> = fields.filter(|(_, value)| !value.is_null()).collect();
    if fields.is_empty() { Value::Null } else { fields.into() }
}

/// Usage in OpenAI's manner, where the prompt count includes what was cached. `names` are the words
/// for the input and the output.
fn inclusive_usage(usage: &Value, [input, output]: [&str; 2]) -> Option<Usage> {
    let count = |name: &str| usage[format!("{name}_tokens")].as_u64();
    let detail = |name: &str, part: &str| usage[format!("{name}_tokens_details")][part].as_u64();
    let (prompt, written) = (count(input)?, count(output)?);
    let cached = detail(input, "cached_tokens").or(count("prompt_cache_hit")).or(count("cached"));
    let cache_read = cached.or(count("num_cached")).unwrap_or(0);
    let cache_write = detail(input, "cache_write_tokens").unwrap_or(0);
    // xAI and Gemini count reasoning in the total, but not in the output.
    let apart = match count("total") {
        Some(total) => total.saturating_sub(prompt).saturating_sub(written),
        None => detail(output, "reasoning_tokens").filter(|count| *count > written).unwrap_or(0),
    };
    Some(Usage {
        input: prompt.saturating_sub(cache_read).saturating_sub(cache_write),
        cache_read,
        cache_write,
        output: written.saturating_add(apart),
        estimated: false,
    })
}

/// OpenRouter states what a reply has cost. With the user's own key at the vendor, that comes on top.
fn stated_cost(usage: &Value) -> Option<f64> {
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
    let upstream = upstream.filter(|_| usage["is_byok"] == true).unwrap_or(0.0);
    Some(usage["cost"].as_f64()? + upstream).filter(|cost| *cost >= 0.0)
}

/// Servers that speak one format may use another's words. An error means that there is no reply.
fn stop_reason(reason: &str) -> Result<StopReason, ProviderError> {
    let failure = format!("the reply ended with {reason}");
    match reason.to_lowercase().as_str() {
        "length" | "max_tokens" | "model_length" => Ok(StopReason::CutOff),
        "pause_turn" => Ok(StopReason::Paused),
        "refusal" | "content_filter" | "sensitive" | "safety" => Ok(StopReason::Refused),
        "model_context_window_exceeded" => Err(ProviderError::new(ErrorKind::Overflow, failure)),
        other if SIGNS_OF_FAILURE.iter().any(|sign| other.contains(sign)) => {
            Err(ProviderError::unexplained(failure))
        }
        _ => Ok(StopReason::Finished),
    }
}

fn reasoning_effort(effort: Effort, target: &Target<'_>) -> Option<String> {
    match effort {
        Effort::Auto => None,
        Effort::Off => Some("none".to_owned()),
        Effort::Max if !target.knows_levels => Some(Effort::XHigh.to_string()),
        level => Some(level.to_string()),
    }
}

fn three_level_effort(effort: Effort) -> &'static str {
    match effort {
        Effort::Low => "low",
        Effort::XHigh | Effort::Max => "max",
        _ => "high",
    }
}

#[cfg(test)]
mod tests {
    use codeauto_testkit::fuzz;

    use super::*;

    const MESSAGES: &str = r#"{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_read_input_tokens":2}}}
{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}
{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}
{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"b"}}
{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{}"}}
{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":1}}
{"type":"message_stop"}"#;
    const CHAT: &str = r#"{"choices":[{"delta":{"content":"中","reasoning_details":[{"index":0,"text":"a"}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"b","arguments":"{}"}}]}}]}
{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":1}}
[DONE]"#;
    const RESPONSES: &str = r#"{"type":"response.output_item.done","item":{"type":"function_call","call_id":"a","name":"b","arguments":"{}"}}
{"type":"response.completed","response":{"output":[],"usage":{"input_tokens":1,"output_tokens":1}}}"#;

    fn decode(wire: WireFormat, stream: &str) -> Option<Reply> {
        let mut decoder = decoder(wire);
        stream.lines().for_each(|data| drop(decoder.accept(data, &|_| {})));
        decoder.finish()
    }

    #[test]
    fn each_vendors_usage_is_read() {
        let counts = r#""prompt_tokens":100,"completion_tokens":10"#;
        for (chunk, expected) in [
            (r#"{"x_groq":{"usage":{COUNTS}}}"#, (100, 0, 10, None)),
            (r#"{"choices":[{"usage":{COUNTS,"cached_tokens":60}}]}"#, (40, 60, 10, None)),
            (r#"{"usage":{COUNTS,"prompt_cache_hit_tokens":60}}"#, (40, 60, 10, None)),
            (
                r#"{"usage":{COUNTS,"total_tokens":115,"completion_tokens_details":{"reasoning_tokens":5}}}"#,
                (100, 0, 15, None),
            ),
            (
                r#"{"usage":{COUNTS,"total_tokens":110,"completion_tokens_details":{"reasoning_tokens":5}}}"#,
                (100, 0, 10, None),
            ),
            (
                r#"{"usage":{COUNTS,"completion_tokens_details":{"reasoning_tokens":50}}}"#,
                (100, 0, 60, None),
            ),
            (
                r#"{"usage":{COUNTS,"cost":0.25,"cost_details":{"upstream_inference_cost":1}}}"#,
                (100, 0, 10, Some(0.25)),
            ),
            (
                r#"{"usage":{COUNTS,"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}}"#,
                (100, 0, 10, Some(1.25)),
            ),
        ] {
            let reply =
                decode(WireFormat::Chat, &(chunk.replace("COUNTS", counts) + "\n[DONE]")).unwrap();
            let usage = reply.usage.unwrap();
            assert_eq!(
                (usage.input, usage.cache_read, usage.output, reply.cost),
                expected,
                "{chunk}"
            );
        }
    }

    #[test]
    fn fuzz_streams() {
        for (wire, sample) in [
            (WireFormat::Messages, MESSAGES),
            (WireFormat::Chat, CHAT),
            (WireFormat::Responses, RESPONSES),
        ] {
            assert!(
                decode(wire, sample)
                    .unwrap()
                    .blocks
                    .iter()
                    .any(|block| block.as_tool_call().is_some())
            );
            fuzz(&[sample], |stream| {
                let mut usage =
                    decode(wire, stream).and_then(|reply| reply.usage).unwrap_or_default();
                usage += usage;
                assert!(usage.total() >= usage.prompt());
            });
        }
    }
}
