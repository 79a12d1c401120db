//! Anthropic Messages, which DeepSeek, GLM, MiniMax and local servers also speak.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Decoder, Progress, Target, append, parse_arguments, parse_event, replayed_arguments,
    stated_cost, stop_reason, text, three_level_effort,
};
use crate::catalog::ThinkingStyle::{Adaptive, Budget, ThreeLevels};
use crate::{
    Block, Delta, Effort, Message, OnDelta, ProviderError, Reply, Request, Role, StopReason,
    ToolResult, Usage,
};

const MIN_THINKING_TOKENS: u32 = 1024;

/// The history is sent again at every step, so it is serialised from borrowed text.
#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    options: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<WireTool<'a>>,
    system: [Marked<'a>; 1],
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
struct WireTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct WireMessage<'a> {
    role: Role,
    content: Vec<Marked<'a>>,
}

/// A block, and perhaps the mark that caches everything up to it.
#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: WireBlock<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMark>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CacheMark {
    Ephemeral,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum WireBlock<'a> {
    Text {
        text: &'a str,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: Cow<'a, Value>,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: ResultContent<'a>,
        is_error: bool,
    },
    Image {
        source: Value,
    },
    /// Stands in for thinking that was dropped.
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    #[serde(untagged)]
    AsReceived(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum ResultContent<'a> {
    Text(&'a str),
    Blocks(Vec<Value>),
}

pub(super) fn encode(request: &Request<'_>, target: &Target<'_>) -> serde_json::Result<Vec<u8>> {
    let encode = |message| encode_message(message, target);
    let mut messages: Vec<_> = request.messages.iter().map(encode).collect();
    // A cache read looks back only 20 blocks from a mark, so the previous step keeps its mark too.
    for message in messages.iter_mut().rev().filter(|message| message.role == Role::User).take(2) {
        if let Some(last) = message.content.last_mut() {
            last.cache_control = Some(CacheMark::Ephemeral);
        }
    }
    // Conversations that open with the same note, as the items of one plan do, share the cache up to there.
    if let Some(first) = messages.first_mut().and_then(|message| message.content.first_mut()) {
        first.cache_control = Some(CacheMark::Ephemeral);
    }
    let tools = request.tools.iter().map(|tool| WireTool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.schema,
    });
    let system = WireBlock::Text { text: request.system };
    serde_json::to_vec(&Body {
        options: options(request, target),
        tools: tools.collect(),
        system: [Marked { block: system, cache_control: Some(CacheMark::Ephemeral) }],
        messages,
    })
}

fn options(request: &Request<'_>, target: &Target<'_>) -> Value {
    let mut options = match target.quirks.is_vertex {
        true => json!({"anthropic_version": "vertex-2023-10-16"}),
        false => json!({"model": target.model}),
    };
    (options["max_tokens"], options["stream"]) = (request.max_output_tokens.into(), true.into());
    // Without `display`, newer models send their thinking as a signature alone.
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    let (thinking, effort) = match (target.quirks.thinking, request.effort) {
        (Adaptive { .. }, Effort::Auto) => (adaptive, None),
        (Adaptive { off: Some(mode) }, Effort::Off) => (json!({"type": mode}), None),
        (Adaptive { off: None }, Effort::Off) => (adaptive, Some(json!("low"))),
        (Adaptive { .. }, level) => (adaptive, Some(json!(level.to_string()))),
        (_, Effort::Auto) => return options,
        (_, Effort::Off) => (json!({"type": "disabled"}), None),
        (ThreeLevels, level) => {
            (json!({"type": "enabled"}), Some(json!(three_level_effort(level))))
        }
        // In this mode a turn has to open with thinking, so one that has lost it goes on without.
        (Budget, _) if has_lost_thinking(request, target) => return options,
        (Budget, level) => match thinking_budget(level, request.max_output_tokens) {
            Some(budget) => (json!({"type": "enabled", "budget_tokens": budget}), None),
            None => return options,
        },
    };
    options["thinking"] = thinking;
    if let Some(effort) = effort {
        options["output_config"] = json!({"effort": effort});
    }
    options
}

/// Whether the model is in the middle of its calls, and began them without thinking that we can send.
fn has_lost_thinking(request: &Request<'_>, target: &Target<'_>) -> bool {
    let is_prompt =
        |message: &&Message| message.role == Role::User && message.tool_results().next().is_none();
    let opening = request.messages.iter().rev().take_while(|message| !is_prompt(message)).last();
    opening.is_some_and(|opening| !has_thinking(opening, target))
}

fn has_thinking(message: &Message, target: &Target<'_>) -> bool {
    (target.replays)(message)
        && message.blocks.iter().any(|block| matches!(block, Block::Thinking { .. }))
}

/// A share of the output limit, or `None` when the limit leaves no room to think.
fn thinking_budget(effort: Effort, max_output_tokens: u32) -> Option<u32> {
    let eighths = match effort {
        Effort::Low => 1,
        Effort::Medium => 2,
        Effort::High => 4,
        _ => 6,
    };
    let budget = (max_output_tokens / 8 * eighths).max(MIN_THINKING_TOKENS);
    (budget < max_output_tokens).then_some(budget)
}

fn encode_message<'a>(message: &'a Message, target: &Target<'_>) -> WireMessage<'a> {
    let replay = (target.replays)(message);
    let lacks_thinking = target.quirks.needs_thinking
        && message.role == Role::Assistant
        && !has_thinking(message, target);
    let stand_in = lacks_thinking.then_some(WireBlock::Thinking { thinking: "", signature: "" });
    let blocks = message.blocks.iter().filter_map(|block| match block {
        Block::Text { text, .. } => Some(WireBlock::Text { text }),
        Block::Thinking { echo, .. } => replay.then_some(WireBlock::AsReceived(echo)),
        Block::Image(image) => Some(WireBlock::Image { source: source(image) }),
        Block::ToolCall(call) => Some(WireBlock::ToolUse {
            id: acceptable_id(&call.id),
            name: &call.name,
            input: replayed_arguments(call),
        }),
        Block::ToolResult(result) => Some(WireBlock::ToolResult {
            tool_use_id: acceptable_id(&result.call_id),
            content: result_content(result),
            is_error: result.is_error,
        }),
    });
    let content = stand_in
        .into_iter()
        .chain(blocks)
        .map(|block| Marked { block, cache_control: None })
        .collect();
    WireMessage { role: message.role, content }
}

fn result_content(result: &ToolResult) -> ResultContent<'_> {
    if result.images.is_empty() {
        return ResultContent::Text(&result.text);
    }
    let images =
        result.images.iter().map(|image| json!({"type": "image", "source": source(image)}));
    let text = json!({"type": "text", "text": result.text});
    ResultContent::Blocks([text].into_iter().chain(images).collect())
}

fn source(image: &crate::Image) -> Value {
    json!({"type": "base64", "media_type": image.media_type, "data": image.base64})
}

/// Other providers write ids such as `functions.read:0`, which this API refuses.
fn acceptable_id(id: &str) -> Cow<'_, str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if id.bytes().all(|byte| is_allowed(byte.into())) {
        return id.into();
    }
    id.replace(|c| !is_allowed(c), "_").into()
}

#[derive(Default)]
pub(super) struct Stream {
    /// By index: the block so far, and the JSON of a call's arguments so far.
    blocks: BTreeMap<u64, (Value, String)>,
    usage: Usage,
    cost: Option<f64>,
    stop: StopReason,
    ended: bool,
}

impl Stream {
    fn add_delta(&mut self, index: u64, delta: &Value, on_delta: &OnDelta<'_>) {
        let Some((block, arguments)) = self.blocks.get_mut(&index) else { return };
        match text(&delta["type"]) {
            "text_delta" => {
                append(&mut block["text"], text(&delta["text"]));
                on_delta(Delta::Text(text(&delta["text"])));
            }
            "thinking_delta" => {
                append(&mut block["thinking"], text(&delta["thinking"]));
                on_delta(Delta::Thinking(text(&delta["thinking"])));
            }
            "signature_delta" => block["signature"] = delta["signature"].clone(),
            "input_json_delta" => arguments.push_str(text(&delta["partial_json"])),
            _ => {}
        }
    }

    /// Counts are running totals, so a later one replaces an earlier one.
    fn update_usage(&mut self, usage: &Value) {
        for (name, count) in [
            ("input_tokens", &mut self.usage.input),
            ("cache_read_input_tokens", &mut self.usage.cache_read),
            ("cache_creation_input_tokens", &mut self.usage.cache_write),
            ("output_tokens", &mut self.usage.output),
        ] {
            *count = usage[name].as_u64().unwrap_or(*count);
        }
        self.cost = stated_cost(usage).or(self.cost);
    }
}

impl Decoder for Stream {
    fn accept(&mut self, data: &str, on_delta: &OnDelta<'_>) -> Result<Progress, ProviderError> {
        let event = parse_event(data)?;
        let index = event["index"].as_u64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => self.update_usage(&event["message"]["usage"]),
            "content_block_start" if event["content_block"].is_object() => {
                on_delta(Delta::Text(text(&event["content_block"]["text"])));
                self.blocks.insert(index, (event["content_block"].clone(), String::new()));
            }
            "content_block_delta" => self.add_delta(index, &event["delta"], on_delta),
            "message_delta" => {
                self.update_usage(&event["usage"]);
                self.stop = stop_reason(text(&event["delta"]["stop_reason"]))?;
            }
            "message_stop" => {
                self.ended = true;
                return Ok(Progress::End);
            }
            _ => return Ok(Progress::KeepAlive),
        }
        Ok(Progress::Content)
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let blocks = self.blocks.into_values().filter_map(decode_block);
        let usage = (self.usage.prompt() > 0).then_some(self.usage);
        self.ended.then(|| Reply {
            blocks: blocks.collect(),
            stop: self.stop,
            usage,
            cost: self.cost,
        })
    }
}

fn decode_block((block, arguments): (Value, String)) -> Option<Block> {
    let field = |name: &str| text(&block[name]).to_owned();
    let call = |input| Some(Block::tool_call(field("id"), field("name"), input));
    match text(&block["type"]) {
        "text" => Some(Block::text(field("text"))),
        "thinking" | "redacted_thinking" => Some(Block::thinking(field("thinking"), block)),
        // Some servers send the arguments whole, with the start of the block.
        "tool_use" if arguments.is_empty() && block["input"].is_object() => {
            call(block["input"].clone())
        }
        "tool_use" => call(parse_arguments(&arguments)),
        _ => None,
    }
}
