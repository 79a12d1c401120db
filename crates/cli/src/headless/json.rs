//! The `json` and `stream-json` output, in the shapes that Claude Code's users have tools for.

use std::io;
use std::time::{Duration, Instant};

use codeauto_core::{Agent, Block, Ending, Event, Turn, Usage};
use serde_json::{Value, json};

use crate::args::OutputFormat;
use crate::console;

pub struct JsonReport {
    is_streaming: bool,
    session_id: String,
    model: String,
    started: Instant,
    /// When the current request began, and how long the earlier ones took.
    asked: Instant,
    api_time: Duration,
    denials: Vec<Value>,
}

impl JsonReport {
    pub fn start(agent: &Agent, format: OutputFormat) -> io::Result<Self> {
        let report = Self {
            is_streaming: format == OutputFormat::StreamJson,
            session_id: agent.session_id().to_owned(),
            model: agent.settings().model.clone(),
            started: Instant::now(),
            asked: Instant::now(),
            api_time: Duration::ZERO,
            denials: Vec::new(),
        };
        let mode = agent.settings().mode.json_name();
        let tools: Vec<_> = agent.tool_specs().iter().map(|tool| &tool.name).collect();
        let servers: Vec<_> = agent
            .server_statuses()
            .iter()
            .map(|server| json!({"name": server.name, "status": server.state.to_string()}))
            .collect();
        report.stream(|| json!({
            "type": "system", "subtype": "init", "cwd": agent.host().workspace.to_string_lossy(), "model": report.model,
            "tools": tools, "mcp_servers": servers, "permissionMode": mode,
        }))?;
        Ok(report)
    }

    pub fn add(&mut self, event: &Event) -> io::Result<()> {
        match event {
            Event::Reply { message, model, usage, .. } => {
                self.api_time += std::mem::replace(&mut self.asked, Instant::now()).elapsed();
                self.stream(|| {
                    let content: Vec<_> = message.blocks.iter().filter_map(block).collect();
                    let message = json!({"type": "message", "role": "assistant", "model": model, "content": content, "usage": tokens(usage)});
                    json!({"type": "assistant", "message": message, "parent_tool_use_id": null})
                })
            }
            Event::ToolFinished { call, result, denied, .. } => {
                self.asked = Instant::now();
                if *denied {
                    self.denials.push(json!({"tool_name": call.name, "tool_use_id": call.id, "tool_input": call.input}));
                }
                self.stream(|| {
                    let result = json!({"type": "tool_result", "tool_use_id": call.id, "content": result.text, "is_error": result.is_error});
                    json!({"type": "user", "message": {"role": "user", "content": [result]}, "parent_tool_use_id": null})
                })
            }
            Event::Retry { error, attempt, delay, .. } => self.stream(|| {
                json!({"type": "system", "subtype": "api_retry", "attempt": attempt, "retry_delay_ms": delay.as_millis(), "error": error.message})
            }),
            _ => Ok(()),
        }
    }

    pub fn finish(&self, turn: &Turn) -> io::Result<()> {
        let (subtype, stop_reason) = match turn.ending {
            Ending::Answered => ("success", Some("end_turn")),
            Ending::StepLimit => ("error_max_turns", Some("tool_use")),
            Ending::OutputLimit => ("error_during_execution", Some("max_tokens")),
            _ => ("error_during_execution", None),
        };
        let usage = turn.spend.usage;
        let mut line = json!({
            "type": "result", "subtype": subtype, "is_error": turn.ending != Ending::Answered, "num_turns": turn.steps,
            "duration_ms": self.started.elapsed().as_millis(), "duration_api_ms": self.api_time.as_millis(),
            "stop_reason": stop_reason, "total_cost_usd": turn.spend.cost, "usage": tokens(&usage),
            "modelUsage": {&self.model: {
                "inputTokens": usage.input, "outputTokens": usage.output, "cacheReadInputTokens": usage.cache_read,
                "cacheCreationInputTokens": usage.cache_write, "costUSD": turn.spend.cost,
            }},
            "permission_denials": self.denials,
        });
        match &turn.ending {
            Ending::Answered => line["result"] = json!(turn.answer),
            ending => line["errors"] = json!([ending.to_string()]),
        }
        self.print(line)
    }

    fn stream(&self, line: impl FnOnce() -> Value) -> io::Result<()> {
        if self.is_streaming { self.print(line()) } else { Ok(()) }
    }

    fn print(&self, mut line: Value) -> io::Result<()> {
        line["session_id"] = json!(self.session_id);
        line["uuid"] = json!(uuid::Uuid::new_v4().to_string());
        console::print_json(&line)
    }
}

fn block(block: &Block) -> Option<Value> {
    match block {
        Block::Text { text, .. } => Some(json!({"type": "text", "text": text})),
        Block::Thinking { text, echo, .. } => {
            let signature = echo["signature"].as_str().unwrap_or_default();
            Some(json!({"type": "thinking", "thinking": text, "signature": signature}))
        }
        Block::ToolCall(call) => {
            Some(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}))
        }
        _ => None,
    }
}

fn tokens(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.input, "output_tokens": usage.output, "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
    })
}
