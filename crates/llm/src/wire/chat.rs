//! OpenAI Chat Completions, in the dialects of OpenAI, DeepSeek, OpenRouter and local servers.

use serde_json::{Value, json};

use super::{
    Decoder, Progress, Target, append, echo_of, inclusive_usage, parse_arguments, parse_event,
    reasoning_effort, replayed_arguments, stated_cost, stop_reason, text, three_level_effort,
    with_echo,
};
use crate::catalog::ThinkingStyle;
use crate::{
    Block, Delta, Effort, Image, Message, OnDelta, ProviderError, Reply, Request, Role, StopReason,
    ToolCall, Usage,
};

/// Servers differ in what they call the model's reasoning. Each gets back the name that it used.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// What Gemini takes in the place of a signature that is lost.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn encode(request: &Request<'_>, target: &Target<'_>) -> Value {
    let has_three_levels = target.quirks.thinking == ThinkingStyle::ThreeLevels;
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    for message in request.messages {
        match message.role {
            Role::User => messages.extend(encode_user(message)),
            Role::Assistant => messages.push(encode_assistant(message, target)),
        }
    }
    if target.quirks.needs_cache_marks {
        add_cache_marks(&mut messages);
    }

    let mut body =
        json!({"model": target.model, "stream": true, "stream_options": {"include_usage": true}});
    body[target.quirks.output_limit_field] = request.max_output_tokens.into();
    match request.effort {
        Effort::Auto => {}
        Effort::Off if has_three_levels => body["thinking"] = json!({"type": "disabled"}),
        level if has_three_levels => body["reasoning_effort"] = three_level_effort(level).into(),
        level => body["reasoning_effort"] = reasoning_effort(level, target).into(),
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
            json!({"type": "function", "function": function})
        });
        body["tools"] = tools.collect();
    }
    body["messages"] = messages.into();
    body
}

/// Marks the system prompt, this step and the one before, as on Messages.
fn add_cache_marks(messages: &mut [Value]) {
    let last_reply = messages.iter().rposition(|message| message["role"] == "assistant");
    let previous_step = last_reply.and_then(|index| index.checked_sub(1));
    for index in [Some(0), previous_step, messages.len().checked_sub(1)].into_iter().flatten() {
        let content = &mut messages[index]["content"];
        if content.is_string() {
            *content = json!([{"type": "text", "text": content.take()}]);
        }
        if let Some(last) = content.as_array_mut().and_then(|parts| parts.last_mut()) {
            last["cache_control"] = json!({"type": "ephemeral"});
        }
    }
}

/// Tool messages hold text only, so their images follow in a user message.
fn encode_user(message: &Message) -> Vec<Value> {
    let mut encoded = Vec::new();
    for result in message.tool_results() {
        let label = if result.is_error { "Error: " } else { "" };
        let content = format!("{label}{}", result.text);
        encoded.push(json!({"role": "tool", "tool_call_id": result.call_id, "content": content}));
    }
    let image =
        |image: &Image| json!({"type": "image_url", "image_url": {"url": image.data_url()}});
    let images: Vec<_> = message.images().map(image).collect();
    if !images.is_empty() {
        encoded.push(json!({"role": "user", "content": images}));
    }
    let text = message.text();
    if !text.is_empty() {
        encoded.push(json!({"role": "user", "content": text}));
    }
    encoded
}

fn encode_assistant(message: &Message, target: &Target<'_>) -> Value {
    let replay = (target.replays)(message);
    let mut encoded = json!({"role": "assistant", "content": message.text()});
    if target.quirks.needs_thinking {
        encoded["reasoning_content"] = "".into();
    }
    let encode_call = |call: &ToolCall| {
        let function =
            json!({"name": call.name, "arguments": replayed_arguments(call).to_string()});
        let encoded = json!({"id": call.id, "type": "function", "function": function});
        if replay { with_echo(encoded, &call.echo) } else { encoded }
    };
    if message.tool_calls().next().is_some() {
        encoded["tool_calls"] = message.tool_calls().map(encode_call).collect();
        // Of calls in one reply, only the first has a signature.
        let first = &mut encoded["tool_calls"][0];
        if target.quirks.needs_signatures && first["extra_content"].is_null() {
            first["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
        }
    }
    for block in &message.blocks {
        if let (Block::Thinking { echo, .. }, true) = (block, replay) {
            encoded = with_echo(encoded, echo);
        }
    }
    encoded
}

#[derive(Default)]
pub(super) struct Stream {
    text: String,
    /// The reasoning fields so far, under the server's own names.
    reasoning: Value,
    reasoning_details: Vec<Value>,
    /// Reasoning that came as a part of the content, and is not sent back.
    thinking: String,
    calls: Vec<PartialCall>,
    usage: Option<Usage>,
    cost: Option<f64>,
    stop: Option<StopReason>,
    /// The reply has ended in this, and its usage may yet follow.
    failure: Option<ProviderError>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    echo: Value,
}

impl Stream {
    /// Returns whether `delta` held anything.
    fn add_delta(&mut self, delta: &Value, on_delta: &OnDelta<'_>) -> bool {
        let mut said = [text(&delta["content"]), text(&delta["refusal"])].concat();
        let list = |name: &str| delta[name].as_array().map_or(&[][..], Vec::as_slice);
        for part in list("content") {
            let thought = joined(&part["thinking"]);
            on_delta(Delta::Thinking(&thought));
            self.thinking.push_str(&thought);
            said.push_str(part.as_str().unwrap_or(text(&part["text"])));
        }
        self.text.push_str(&said);
        let reasoning = REASONING_FIELDS.into_iter().find(|field| !text(&delta[field]).is_empty());
        if let Some(field) = reasoning {
            append(&mut self.reasoning[field], text(&delta[field]));
            on_delta(Delta::Thinking(text(&delta[field])));
        }
        on_delta(Delta::Text(&said));
        for piece in list("reasoning_details") {
            self.add_reasoning_detail(piece);
        }
        for piece in list("tool_calls") {
            self.add_call_piece(piece);
        }
        !said.is_empty()
            || reasoning.is_some()
            || ["content", "tool_calls"].iter().any(|name| !list(name).is_empty())
    }

    /// OpenRouter streams each detail in pieces that share an index and a type.
    fn add_reasoning_detail(&mut self, piece: &Value) {
        let Some(fields) = piece.as_object() else { return };
        let continues =
            |last: &&mut Value| last["index"] == piece["index"] && last["type"] == piece["type"];
        let Some(detail) = self.reasoning_details.last_mut().filter(continues) else {
            return self.reasoning_details.push(piece.clone());
        };
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match name.as_str() {
                "text" | "summary" | "data" => append(&mut detail[name], text(value)),
                _ => detail[name] = value.clone(),
            }
        }
    }

    /// A piece continues the latest call with its index, unless it brings a new id. Some servers
    /// send neither, or the arguments under another index, so only a name shows that a call begins.
    fn add_call_piece(&mut self, piece: &Value) {
        let (index, id, function) =
            (piece["index"].as_u64(), text(&piece["id"]), &piece["function"]);
        let name = text(&function["name"]);
        let continued = self.calls.iter().rposition(|call| match (id, index) {
            ("", None) => name.is_empty(),
            ("", Some(_)) => call.index == index,
            _ => call.id == id && (index.is_none() || call.index == index),
        });
        let is_nameless = name.is_empty() && id.is_empty();
        let by_id = self
            .calls
            .iter()
            .rposition(|call| call.id == id)
            .filter(|_| name.is_empty() && !id.is_empty());
        let latest = self.calls.len().checked_sub(1).filter(|_| is_nameless);
        let position = continued.or(by_id).or(latest).unwrap_or_else(|| {
            self.calls.push(PartialCall { index, id: id.to_owned(), ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        if call.name.is_empty() {
            name.clone_into(&mut call.name);
        }
        match &function["arguments"] {
            whole @ Value::Object(_) => call.arguments = whole.to_string(),
            part => call.arguments.push_str(text(part)),
        }
        if call.echo.is_null() {
            call.echo = echo_of(piece, &["extra_content"]);
        }
    }
}

impl Decoder for Stream {
    fn accept(&mut self, data: &str, on_delta: &OnDelta<'_>) -> Result<Progress, ProviderError> {
        if data.trim() == "[DONE]" {
            self.stop.get_or_insert_default();
            return self.failure.take().map_or(Ok(Progress::End), Err);
        }
        let chunk = parse_event(data)?;
        let choice = &chunk["choices"][0];
        // Groq and Kimi have places of their own for it.
        for usage in [&chunk["x_groq"]["usage"], &choice["usage"], &chunk["usage"]] {
            if usage.is_object() {
                self.usage = inclusive_usage(usage, ["prompt", "completion"]).or(self.usage);
                self.cost = stated_cost(usage).or(self.cost);
            }
        }
        if !choice["error"].is_null() {
            return Err(ProviderError::from_event(choice));
        }
        match text(&choice["finish_reason"]) {
            "" => {}
            reason => match stop_reason(reason) {
                Ok(stop) => self.stop = Some(stop),
                Err(failure) => self.failure = Some(failure),
            },
        }
        if let Some(failure) = self.failure.take_if(|_| self.usage.is_some()) {
            return Err(ProviderError { usage: self.usage.map(Box::new), ..failure });
        }
        let had_content = self.add_delta(&choice["delta"], on_delta);
        Ok(if had_content { Progress::Content } else { Progress::KeepAlive })
    }

    fn finish(mut self: Box<Self>) -> Option<Reply> {
        let mut blocks = Vec::new();
        if !self.reasoning_details.is_empty() {
            self.reasoning["reasoning_details"] = self.reasoning_details.into();
        }
        if !self.reasoning.is_null() || !self.thinking.is_empty() {
            let text = self.thinking
                + &REASONING_FIELDS.map(|field| text(&self.reasoning[field])).concat();
            blocks.push(Block::Thinking { text, echo: self.reasoning });
        }
        blocks.push(Block::text(self.text));
        blocks.extend(self.calls.into_iter().map(|call| {
            let input = parse_arguments(&call.arguments);
            Block::ToolCall(ToolCall { id: call.id, name: call.name, input, echo: call.echo })
        }));
        Some(Reply {
            blocks,
            stop: self.stop.filter(|_| self.failure.is_none())?,
            usage: self.usage,
            cost: self.cost,
        })
    }
}

/// A string, or the texts of a list of parts.
fn joined(value: &Value) -> String {
    let parts = value.as_array().into_iter().flatten().map(|part| text(&part["text"]));
    parts.chain([text(value)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(deltas: &[Value]) -> Vec<Block> {
        let mut stream = Box::<Stream>::default();
        for delta in deltas {
            stream.accept(&json!({"choices": [{"delta": delta}]}).to_string(), &|_| {}).unwrap();
        }
        stream.accept("[DONE]", &|_| {}).unwrap();
        stream.finish().unwrap().blocks
    }

    #[test]
    fn calls_without_index_or_id_stay_apart_and_keep_their_signature() {
        let call = |name| json!({"tool_calls": [{"id": "", "function": {"name": name, "arguments": "{}"}}]});
        let signature = json!({"extra_content": {"google": {"thought_signature": "s"}}});
        let blocks = decode(&[call("a"), json!({"tool_calls": [signature]}), call("b")]);
        let message = Message::assistant(blocks, None);
        let calls: Vec<_> =
            message.tool_calls().map(|call| (call.name.as_str(), &call.echo)).collect();
        assert_eq!(calls, [("a", &signature), ("b", &Value::Null)]);
    }

    #[test]
    fn content_may_be_a_list_and_arguments_null_or_under_another_index() {
        let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]});
        let piece =
            |index: u8, function| json!({"tool_calls": [{"index": index, "function": function}]});
        let blocks = decode(&[
            json!({"content": [thinking, {"type": "text", "text": "a"}]}),
            json!({"content": "b"}),
            piece(0, json!({"name": "first", "arguments": "null"})),
            piece(1, json!({"name": "second", "arguments": null})),
            piece(2, json!({"arguments": "{\"n\":"})),
            piece(3, json!({"arguments": "1}"})),
        ]);
        let calls = [
            Block::tool_call("", "first", json!({})),
            Block::tool_call("", "second", json!({"n": 1})),
        ];
        assert_eq!(
            blocks,
            [&[Block::thinking("hm", Value::Null), Block::text("ab")], &calls[..]].concat()
        );
    }

    #[test]
    fn reasoning_details_are_merged_and_replayed() {
        let piece = |text: &str, signature: Option<&str>| json!({"reasoning": text, "reasoning_details": [{"index": 0, "type": "t", "text": text, "signature": signature}]});
        let blocks = decode(&[piece("a", None), piece("b", Some("s"))]);
        let endpoint = crate::Endpoint {
            preset: &crate::PRESETS[0],
            base_url: crate::parse_base_url("http://h").unwrap(),
            auth: crate::Auth::None,
            model: String::new(),
            facts: crate::ModelFacts::of(""),
        };
        let quirks = crate::quirks::Quirks::of(&endpoint);
        let target = Target { model: "", quirks, knows_levels: false, replays: &|_| true };
        let replayed = encode_assistant(&Message::assistant(blocks, None), &target);
        assert_eq!(replayed["reasoning"], "ab");
        assert_eq!(
            replayed["reasoning_details"],
            json!([{"index": 0, "type": "t", "text": "ab", "signature": "s"}])
        );
    }
}
