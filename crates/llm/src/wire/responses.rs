//! OpenAI Responses, used statelessly: nothing is stored, and every item is sent again.

use serde_json::{Value, json};

use super::{
    Decoder, Progress, Target, echo_of, inclusive_usage, parse_arguments, parse_event,
    reasoning_effort, replayed_arguments, stated_cost, text, with_echo,
};
use crate::{
    Block, Delta, Effort, Image, OnDelta, ProviderError, Reply, Request, Role, StopReason,
    ToolCall, ToolResult,
};

pub(super) fn encode(request: &Request<'_>, target: &Target<'_>) -> Value {
    let input = request.messages.iter().flat_map(|message| {
        let replay = (target.replays)(message);
        // Reasoning with no item after it is refused.
        let last =
            message.blocks.iter().rposition(|block| !matches!(block, Block::Thinking { .. }));
        let blocks = message.blocks.iter().take(last.map_or(0, |last| last + 1));
        blocks.filter_map(move |block| encode_item(message.role, block, replay))
    });
    let tools = request.tools.iter().map(|tool| {
        // Strict mode, the default here, would make every optional argument required.
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema, "strict": false})
    });
    let mut body = json!({
        "model": target.model,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "max_output_tokens": request.max_output_tokens,
        "prompt_cache_key": request.cache_key,
        "instructions": request.system,
    });
    if let Some(effort) = reasoning_effort(request.effort, target) {
        body["reasoning"] = json!({"effort": effort});
        if request.effort != Effort::Off {
            body["reasoning"]["summary"] = "auto".into();
        }
    }
    body["tools"] = tools.collect();
    body["input"] = input.collect();
    body
}

fn encode_item(role: Role, block: &Block, replay: bool) -> Option<Value> {
    // An item's id ties it to the reasoning before it, so both are replayed or neither.
    let echoed = |item, echo| if replay { with_echo(item, echo) } else { item };
    let message = |part: Value| json!({"type": "message", "role": role, "content": [part]});
    match block {
        Block::Text { text, echo } => {
            let kind = if role == Role::User { "input_text" } else { "output_text" };
            Some(echoed(message(json!({"type": kind, "text": text})), echo))
        }
        Block::Image(image) => Some(message(encode_image(image))),
        Block::Thinking { echo, .. } => replay.then(|| echo.clone()),
        Block::ToolCall(call) => {
            let arguments = replayed_arguments(call).to_string();
            let item = json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments});
            Some(echoed(item, &call.echo))
        }
        Block::ToolResult(result) => Some(encode_result(result)),
    }
}

fn encode_image(image: &Image) -> Value {
    json!({"type": "input_image", "image_url": image.data_url()})
}

fn encode_result(result: &ToolResult) -> Value {
    let text = format!("{}{}", if result.is_error { "Error: " } else { "" }, result.text);
    let mut output = json!(text);
    if !result.images.is_empty() {
        let text = json!({"type": "input_text", "text": text});
        output = [text].into_iter().chain(result.images.iter().map(encode_image)).collect();
    }
    json!({"type": "function_call_output", "call_id": result.call_id, "output": output})
}

#[derive(Default)]
pub(super) struct Stream {
    blocks: Vec<Block>,
    /// The final `response` object.
    response: Option<Value>,
}

impl Decoder for Stream {
    fn accept(&mut self, data: &str, on_delta: &OnDelta<'_>) -> Result<Progress, ProviderError> {
        let event = parse_event(data)?;
        let delta = text(&event["delta"]);
        match text(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => on_delta(Delta::Text(delta)),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                on_delta(Delta::Thinking(delta));
            }
            "response.function_call_arguments.delta" | "response.output_item.added" => {}
            "response.output_item.done" => self.blocks.extend(decode_item(&event["item"])),
            // Azure gives the cause in the next event.
            "response.failed" if event["response"]["error"].is_null() => {
                return Ok(Progress::KeepAlive);
            }
            "response.failed" => return Err(ProviderError::from_event(&event["response"])),
            "response.completed" | "response.incomplete" => {
                self.response = Some(event["response"].clone());
                return Ok(Progress::End);
            }
            _ => return Ok(Progress::KeepAlive),
        }
        Ok(Progress::Content)
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let response = self.response?;
        let stop = match text(&response["incomplete_details"]["reason"]) {
            "" => StopReason::Finished,
            "content_filter" => StopReason::Refused,
            _ => StopReason::CutOff,
        };
        let (usage, cost) = (
            inclusive_usage(&response["usage"], ["input", "output"]),
            stated_cost(&response["usage"]),
        );
        Some(Reply { blocks: self.blocks, stop, usage, cost })
    }
}

fn decode_item(item: &Value) -> Option<Block> {
    let joined = |list: &str| -> String {
        let parts = item[list].as_array().into_iter().flatten();
        parts.flat_map(|part| [text(&part["text"]), text(&part["refusal"])]).collect()
    };
    match text(&item["type"]) {
        "message" => Some(Block::Text {
            text: joined("content"),
            echo: echo_of(item, &["id", "status", "phase"]),
        }),
        "reasoning" => Some(Block::thinking(joined("summary") + &joined("content"), item.clone())),
        "function_call" => Some(Block::ToolCall(ToolCall {
            id: text(&item["call_id"]).to_owned(),
            name: text(&item["name"]).to_owned(),
            input: parse_arguments(text(&item["arguments"])),
            echo: echo_of(item, &["id"]),
        })),
        _ => None,
    }
}
