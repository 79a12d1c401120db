//! Reads the JSON lines of the programs that we have presets for.

use std::time::{Duration, SystemTime};

use codeauto_core::{ToolCall, Usage};
use codeauto_llm::ModelFacts;
use serde_json::{Value, json};

use super::trouble::{Trouble, TroubleKind};

/// What a program tells of its turn.
#[derive(Debug)]
pub(super) enum Signal {
    /// The id by which the conversation can be resumed.
    Session(String),
    Call(ToolCall),
    /// A piece of what its model says.
    Words(String),
    /// What one request, or one turn, has used.
    Request {
        id: Option<String>,
        usage: Usage,
        cost: Option<f64>,
    },
    /// What the whole conversation has used.
    Total {
        usage: Usage,
        cost: Option<f64>,
    },
    /// What the whole conversation has cost, in US dollars.
    TotalCost(f64),
    /// The turn is over, whether or not the program exits.
    Ended,
    Failed(Trouble),
    Exited(Option<Trouble>),
}

pub(super) fn claude(event: &Value) -> Vec<Signal> {
    let mut signals = Vec::new();
    match (text(&event["type"]), text(&event["subtype"])) {
        ("system", "init") => signals.extend(session(&event["session_id"])),
        // It would wait by itself, while another rung could work. A login is renewed at the first retry.
        ("system", "api_retry") => {
            let trouble = Trouble::new(event["error_status"].as_u64(), text(&event["error"]));
            let is_login = trouble.kind == TroubleKind::Login && number(&event["attempt"]) > 1;
            if is_login || event["usage_limit"].is_object() {
                signals.push(Signal::Failed(trouble));
            }
        }
        ("assistant", _) => {
            let message = &event["message"];
            for block in list(&message["content"]) {
                match text(&block["type"]) {
                    "tool_use" => signals.push(call(&block["name"], &block["input"])),
                    "text" if event["parent_tool_use_id"].is_null() => {
                        signals.push(paragraph(&block["text"]));
                    }
                    _ => {}
                }
            }
            // The result corrects this estimate, unless the turn is cut short.
            let usage = claude_usage(&message["usage"]);
            let cost = ModelFacts::of(text(&message["model"])).cost(usage).or(Some(0.0));
            signals.push(Signal::Request {
                id: message["id"].as_str().map(Into::into),
                usage,
                cost,
            });
        }
        ("result", subtype) => {
            let by_model = event["modelUsage"].as_object().filter(|models| !models.is_empty());
            let mut usage = by_model.map_or(claude_usage(&event["usage"]), |_| Usage::default());
            for model in by_model.into_iter().flat_map(|models| models.values()) {
                usage += tokens([
                    &model["inputTokens"],
                    &model["cacheReadInputTokens"],
                    &model["cacheCreationInputTokens"],
                    &model["outputTokens"],
                ]);
            }
            signals.push(Signal::Total { usage, cost: event["total_cost_usd"].as_f64() });
            let error = event["result"].as_str().or(event["errors"][0].as_str()).unwrap_or(subtype);
            signals.push(match event["is_error"] == true {
                true => Signal::Failed(Trouble::new(event["api_error_status"].as_u64(), error)),
                false => Signal::Ended,
            });
        }
        _ => {}
    }
    signals
}

fn claude_usage(usage: &Value) -> Usage {
    tokens([
        &usage["input_tokens"],
        &usage["cache_read_input_tokens"],
        &usage["cache_creation_input_tokens"],
        &usage["output_tokens"],
    ])
}

/// Claude Code states the end of a limit in an event of its own. That is no failure yet: the turn may
/// go on with paid extra usage.
pub(super) fn stated_wait(event: &Value) -> Option<Duration> {
    let limit = Some(&event["rate_limit_info"]).filter(|limit| limit["status"] == "rejected");
    let end = limit.map_or(&event["usage_limit"]["resets_at"], |limit| &limit["resetsAt"]);
    let end =
        SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(end.as_f64()?).ok()?)?;
    end.duration_since(SystemTime::now()).ok()
}

pub(super) fn codex(event: &Value) -> Vec<Signal> {
    let item = &event["item"];
    match (text(&event["type"]), text(&item["type"])) {
        ("thread.started", _) => Vec::from_iter(session(&event["thread_id"])),
        ("item.started", "command_execution") => {
            vec![call(&json!("shell"), &json!({"command": item["command"]}))]
        }
        ("item.started", "mcp_tool_call") => vec![call(&item["tool"], &item["arguments"])],
        ("item.completed", "file_change") => list(&item["changes"])
            .map(|change| call(&json!("edit"), &json!({"path": change["path"]})))
            .collect(),
        ("item.completed", "agent_message") => vec![paragraph(&item["text"])],
        ("turn.completed", _) => {
            let usage = &event["usage"];
            let usage = with_cached_apart(tokens([
                &usage["input_tokens"],
                &usage["cached_input_tokens"],
                &usage["cache_write_input_tokens"],
                &usage["output_tokens"],
            ]));
            vec![Signal::Total { usage, cost: None }, Signal::Ended]
        }
        ("turn.failed", _) => {
            vec![Signal::Failed(Trouble::new(None, text(&event["error"]["message"])))]
        }
        _ => Vec::new(),
    }
}

pub(super) fn gemini(event: &Value) -> Vec<Signal> {
    match text(&event["type"]) {
        "init" => Vec::from_iter(session(&event["session_id"])),
        "tool_use" => vec![call(&event["tool_name"], &event["parameters"])],
        "message" if event["role"] == "assistant" => {
            vec![Signal::Words(text(&event["content"]).to_owned())]
        }
        "result" => {
            let stats = &event["stats"];
            let counts =
                [&stats["input_tokens"], &stats["cached"], &Value::Null, &stats["output_tokens"]];
            let usage = with_cached_apart(tokens(counts));
            let error =
                format!("{} {}", text(&event["error"]["type"]), text(&event["error"]["message"]));
            let ending = match text(&event["status"]) {
                "error" => Signal::Failed(Trouble::new(None, &error)),
                _ => Signal::Ended,
            };
            vec![Signal::Request { id: None, usage, cost: None }, ending]
        }
        _ => Vec::new(),
    }
}

/// It has no event for the end of a turn.
pub(super) fn opencode(event: &Value) -> Vec<Signal> {
    let part = &event["part"];
    let mut signals = Vec::from_iter(session(&event["sessionID"]));
    match text(&event["type"]) {
        "tool_use" => signals.push(call(&part["tool"], &part["state"]["input"])),
        "text" => signals.push(paragraph(&part["text"])),
        "step_finish" => {
            let counts = &part["tokens"];
            let cache = &part["tokens"]["cache"];
            let mut usage =
                tokens([&counts["input"], &cache["read"], &cache["write"], &counts["output"]]);
            usage.output = usage.output.saturating_add(number(&counts["reasoning"]));
            // It says 0 for a model whose price it does not know.
            let cost = part["cost"].as_f64().filter(|cost| *cost > 0.0 || usage.total() == 0);
            signals.push(Signal::Request { id: None, usage, cost });
        }
        "error" => {
            let name = text(&event["error"]["name"]);
            let data = &event["error"]["data"];
            let error = format!("{name} {}", text(&data["message"]));
            signals.push(Signal::Failed(Trouble::new(data["statusCode"].as_u64(), &error)));
        }
        _ => {}
    }
    signals
}

/// At a usage limit opencode waits without an event, and only its log says why.
pub(super) fn opencode_log(line: &str) -> Option<Trouble> {
    // Its small model only writes titles.
    if !line.contains("ERROR") || line.contains("small=true") {
        return None;
    }
    let error = line.split_once("error.error=").map_or(line, |(_, error)| error);
    Some(Trouble::new(None, error))
        .filter(|trouble| matches!(trouble.kind, TroubleKind::Passing(_)))
}

/// The file that a call writes, if it is one of a file tool.
pub(super) fn file_written(call: &ToolCall) -> Option<&str> {
    let name = call.name.to_lowercase();
    let writes = ["write", "edit", "replace"].iter().any(|verb| name.contains(verb));
    ["file_path", "filePath", "path"]
        .iter()
        .find_map(|key| call.input[key].as_str())
        .filter(|_| writes)
}

pub(super) fn call(name: &Value, input: &Value) -> Signal {
    Signal::Call(ToolCall::new("", text(name), input.clone()))
}

fn session(id: &Value) -> Option<Signal> {
    Some(Signal::Session(id.as_str()?.to_owned()))
}

fn paragraph(words: &Value) -> Signal {
    Signal::Words(format!("{}\n", text(words)))
}

fn tokens([input, cache_read, cache_write, output]: [&Value; 4]) -> Usage {
    let mut usage = Usage::default();
    usage.input = number(input);
    usage.output = number(output);
    usage.cache_read = number(cache_read);
    usage.cache_write = number(cache_write);
    usage
}

/// For a program whose count of input tokens includes the cached ones.
fn with_cached_apart(mut usage: Usage) -> Usage {
    usage.input = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
    usage
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_events() {
        let samples = [
            r#"{"type":"assistant","message":{"model":"claude-opus-5","content":[{"type":"text","text":"a"}],"usage":{"input_tokens":1,"output_tokens":2}}}"#,
            r#"{"type":"result","is_error":true,"modelUsage":{"a":{"inputTokens":1},"b":{"inputTokens":2}},"api_error_status":429}"#,
            r#"{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1800000000}}"#,
            r#"{"type":"turn.completed","usage":{"input_tokens":5,"cached_input_tokens":3}}"#,
            r#"{"type":"step_finish","part":{"cost":1,"tokens":{"input":1,"output":2,"reasoning":3}}}"#,
        ];
        codeauto_testkit::fuzz(&samples, |line| {
            opencode_log(line);
            let Ok(event) = serde_json::from_str(line) else { return };
            stated_wait(&event);
            for read in [claude, codex, gemini, opencode] {
                assert!(read(&event).len() <= line.len());
            }
        });
    }
}
