//! OpenAI Chat Completions, in the dialects of OpenAI, DeepSeek, OpenRouter and local servers.

use serde_json::{Value, json};

use super::{
    Decoder, Progress, Target, append, echo_of, inclusive_usage, parse_arguments, parse_event,
    reasoning_effort, replayed_arguments, text, three_level_effort, with_echo,
};
use crate::catalog::ThinkingStyle;
use crate::{
    Block, Delta, Effort, Image, Message, OnDelta, ProviderError, Reply, Request, Role, StopReason,
    ToolCall, Usage,
};

/// Servers differ in what they call the model's reasoning. Each gets back the name that it used.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

pub(super) fn encode(request: &Request<'_>, target: &Target<'_>) -> Value {
    let has_three_levels = target.quirks.thinking == ThinkingStyle::ThreeLevels;
    let mut messages = vec![json!({"role": "system", "content": request.system})];
    for message in request.messages {
        let replay = (target.replays)(message);
        match message.role {
            Role::User => messages.extend(encode_user(message)),
            Role::Assistant => messages.push(encode_assistant(message, replay, has_three_levels)),
        }
    }

    let mut body =
        json!({"model": target.model, "stream": true, "stream_options": {"include_usage": true}});
    body[target.quirks.output_limit_field] = request.max_output_tokens.into();
    match request.effort {
        Effort::Auto => {}
        Effort::Off if has_three_levels => body["thinking"] = json!({"type": "disabled"}),
        level if has_three_levels => body["reasoning_effort"] = three_level_effort(level).into(),
        level => body["reasoning_effort"] = reasoning_effort(level).into(),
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

fn encode_assistant(message: &Message, replay: bool, needs_reasoning: bool) -> Value {
    let mut encoded = json!({"role": "assistant", "content": message.text()});
    if needs_reasoning {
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
    calls: Vec<PartialCall>,
    usage: Option<Usage>,
    stop: Option<StopReason>,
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
        let said = [text(&delta["content"]), text(&delta["refusal"])].concat();
        self.text.push_str(&said);
        let reasoning = REASONING_FIELDS.into_iter().find(|field| !text(&delta[field]).is_empty());
        if let Some(field) = reasoning {
            append(&mut self.reasoning[field], text(&delta[field]));
            on_delta(Delta::Thinking(text(&delta[field])));
        }
        on_delta(Delta::Text(&said));
        let list = |name: &str| delta[name].as_array().map_or(&[][..], Vec::as_slice);
        for piece in list("reasoning_details") {
            self.add_reasoning_detail(piece);
        }
        for piece in list("tool_calls") {
            self.add_call_piece(piece);
        }
        !said.is_empty() || reasoning.is_some() || !list("tool_calls").is_empty()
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
    /// send neither, and then only a name shows that a call begins.
    fn add_call_piece(&mut self, piece: &Value) {
        let (index, id, function) =
            (piece["index"].as_u64(), text(&piece["id"]), &piece["function"]);
        let name = text(&function["name"]);
        let continued = self.calls.iter().rposition(|call| match (id, index) {
            ("", None) => name.is_empty(),
            ("", Some(_)) => call.index == index,
            _ => call.id == id && (index.is_none() || call.index == index),
        });
        let position = continued.unwrap_or_else(|| {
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
            return Ok(Progress::End);
        }
        let chunk = parse_event(data)?;
        let (usage, choice) = (&chunk["usage"], &chunk["choices"][0]);
        let details = &usage["prompt_tokens_details"];
        self.usage = inclusive_usage(&usage["prompt_tokens"], details, &usage["completion_tokens"])
            .or(self.usage);
        match text(&choice["finish_reason"]) {
            "" => {}
            "length" => self.stop = Some(StopReason::CutOff),
            "content_filter" => self.stop = Some(StopReason::Refused),
            _ => self.stop = Some(StopReason::Finished),
        }
        let had_content = self.add_delta(&choice["delta"], on_delta);
        Ok(if had_content { Progress::Content } else { Progress::KeepAlive })
    }

    fn finish(mut self: Box<Self>) -> Option<Reply> {
        let mut blocks = Vec::new();
        if !self.reasoning_details.is_empty() {
            self.reasoning["reasoning_details"] = self.reasoning_details.into();
        }
        if !self.reasoning.is_null() {
            let text = REASONING_FIELDS.map(|field| text(&self.reasoning[field])).concat();
            blocks.push(Block::Thinking { text, echo: self.reasoning });
        }
        blocks.push(Block::text(self.text));
        blocks.extend(self.calls.into_iter().map(|call| {
            let input = parse_arguments(&call.arguments);
            Block::ToolCall(ToolCall { id: call.id, name: call.name, input, echo: call.echo })
        }));
        Some(Reply { blocks, stop: self.stop?, usage: self.usage })
    }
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
    fn reasoning_details_are_merged_and_replayed() {
        let piece = |text: &str, signature: Option<&str>| json!({"reasoning": text, "reasoning_details": [{"index": 0, "type": "t", "text": text, "signature": signature}]});
        let blocks = decode(&[piece("a", None), piece("b", Some("s"))]);
        let replayed = encode_assistant(&Message::assistant(blocks, None), true, false);
        assert_eq!(replayed["reasoning"], "ab");
        assert_eq!(
            replayed["reasoning_details"],
            json!([{"index": 0, "type": "t", "text": "ab", "signature": "s"}])
        );
    }
}
