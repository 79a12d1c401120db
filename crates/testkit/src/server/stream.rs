//! A scripted reply as server-sent events.

use serde_json::{Value, json};

use super::history::signature;
use super::vendors::is_gemini;
use super::{Reply, Request, Wire};

const OUTPUT_TOKENS: usize = 20;

/// The events up to the end of the content, and those that complete the stream.
/// `number` makes the ids of calls differ from reply to reply.
pub(super) fn events(request: &Request, reply: &Reply, number: usize) -> (String, String) {
    let stream = Stream {
        reply,
        number,
        signature: signature(request),
        signs_calls: is_gemini(request),
        input_tokens: reply.prompt_tokens.unwrap_or(request.tokens()),
    };
    let (opening, closing) = match request.wire {
        _ if reply.events.is_some() => (reply.events.clone().unwrap_or_default(), Vec::new()),
        Wire::Messages => stream.messages(),
        Wire::Chat => stream.chat(),
        Wire::Responses => stream.responses(),
    };
    let frame = |event: &Value| match (event["type"].as_str(), event.as_str()) {
        (Some(kind), _) => format!("event: {kind}\ndata: {event}\n\n"),
        (None, Some(word)) => format!("data: {word}\n\n"),
        (None, None) => format!("data: {event}\n\n"),
    };
    (opening.iter().map(frame).collect(), closing.iter().map(frame).collect())
}

struct Stream<'a> {
    reply: &'a Reply,
    number: usize,
    signature: String,
    signs_calls: bool,
    input_tokens: usize,
}

/// Up to three pieces, so that a client has to join them.
fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<_> = text.chars().collect();
    characters.chunks(characters.len().div_ceil(3).max(1)).map(String::from_iter).collect()
}

impl Stream<'_> {
    fn calls(&self) -> impl Iterator<Item = (String, &String, &String)> {
        self.reply.calls.iter().enumerate().map(|(index, (name, arguments))| {
            (format!("call_{}_{index}", self.number), name, arguments)
        })
    }

    fn stop_reason(&self, [finished, calling, cut_off]: [&'static str; 3]) -> &'static str {
        if self.reply.hits_output_limit {
            cut_off
        } else if self.reply.calls.is_empty() {
            finished
        } else {
            calling
        }
    }

    fn messages(&self) -> (Vec<Value>, Vec<Value>) {
        let deltas = |kind: &str, field: &str, text| {
            pieces(text)
                .into_iter()
                .map(|piece| json!({"type": kind, field: piece}))
                .collect::<Vec<_>>()
        };
        let mut blocks = Vec::new();
        if let Some(thinking) = &self.reply.thinking {
            let signed = json!({"type": "signature_delta", "signature": self.signature});
            blocks.push((
                json!({"type": "thinking", "thinking": ""}),
                [deltas("thinking_delta", "thinking", thinking), vec![signed]].concat(),
            ));
        }
        blocks.extend(
            self.reply.text.iter().map(|text| {
                (json!({"type": "text", "text": ""}), deltas("text_delta", "text", text))
            }),
        );
        for (id, name, arguments) in self.calls() {
            blocks.push((
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                deltas("input_json_delta", "partial_json", arguments),
            ));
        }
        let mut events = vec![
            json!({"type": "message_start", "message": {"usage": {"input_tokens": self.input_tokens, "output_tokens": 1}}}),
            json!({"type": "ping"}),
        ];
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            events.extend(deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let delta =
            json!({"stop_reason": self.stop_reason(["end_turn", "tool_use", "max_tokens"])});
        (
            events,
            vec![
                json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": OUTPUT_TOKENS}}),
                json!({"type": "message_stop"}),
            ],
        )
    }

    fn chat(&self) -> (Vec<Value>, Vec<Value>) {
        let mut deltas = vec![json!({"role": "assistant"})];
        deltas.extend(
            self.reply
                .thinking
                .iter()
                .flat_map(|text| pieces(text))
                .map(|piece| json!({"reasoning_content": piece})),
        );
        deltas.extend(
            self.reply
                .text
                .iter()
                .flat_map(|text| pieces(text))
                .map(|piece| json!({"content": piece})),
        );
        for (index, (id, name, arguments)) in self.calls().enumerate() {
            deltas.push(json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}}]}));
            if self.signs_calls && index == 0 {
                let signed = json!({"google": {"thought_signature": self.signature}});
                deltas.push(json!({"tool_calls": [{"index": 0, "extra_content": signed}]}));
            }
            deltas.extend(pieces(arguments).iter().map(
                |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
            ));
        }
        let closing = vec![
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": self.stop_reason(["stop", "tool_calls", "length"])}]}),
            json!({"choices": [], "usage": {"prompt_tokens": self.input_tokens, "completion_tokens": OUTPUT_TOKENS}}),
            json!("[DONE]"),
        ];
        (
            deltas.iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]})).collect(),
            closing,
        )
    }

    fn responses(&self) -> (Vec<Value>, Vec<Value>) {
        let mut events = vec![json!({"type": "response.created", "response": {}})];
        let mut add =
            |kind: &str, text: &str, item: Value| {
                events.extend(pieces(text).iter().map(
                    |piece| json!({"type": format!("response.{kind}.delta"), "delta": piece}),
                ));
                events.push(json!({"type": "response.output_item.done", "item": item}));
            };
        if let Some(text) = &self.reply.thinking {
            let summary = json!([{"type": "summary_text", "text": text}]);
            add(
                "reasoning_summary_text",
                text,
                json!({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": self.signature}),
            );
        }
        if let Some(text) = &self.reply.text {
            add(
                "output_text",
                text,
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
            );
        }
        for (id, name, arguments) in self.calls() {
            add(
                "function_call_arguments",
                arguments,
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
            );
        }
        let status = self.stop_reason(["completed", "completed", "incomplete"]);
        let details = self.reply.hits_output_limit.then(|| json!({"reason": "max_output_tokens"}));
        let response = json!({"status": status, "incomplete_details": details, "usage": {"input_tokens": self.input_tokens, "output_tokens": OUTPUT_TOKENS}});
        (events, vec![json!({"type": format!("response.{status}"), "response": response})])
    }
}
