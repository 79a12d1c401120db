//! Models that need no server: the rule-based `--mock`, and `--mock-script`.

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Block, Delta, ErrorKind, Message, OnDelta, Provider, ProviderError, Reply, Request};

/// Turns `list`, `read FILE`, `grep TEXT`, `run COMMAND` and `background COMMAND` into tool calls
/// and repeats anything else.
pub struct Mock;

#[async_trait]
impl Provider for Mock {
    fn origin(&self) -> &str {
        "mock"
    }

    async fn reply(
        &self,
        request: &Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Reply, ProviderError> {
        Ok(request.messages.last().map(Self::answer).unwrap_or_default().play(on_delta))
    }
}

impl Mock {
    fn answer(message: &Message) -> ScriptedReply {
        let say = |text: String| ScriptedReply { text, calls: Vec::new() };
        let call = |text: &str, name: &str, input| ScriptedReply {
            text: text.to_owned(),
            calls: vec![ScriptedCall { name: name.to_owned(), input }],
        };
        let input = match message.blocks.last() {
            Some(Block::ToolResult(result)) => {
                let output = result.text.trim_end();
                return say(format!("Mock complete. Last tool result:\n{output}"));
            }
            Some(Block::Text { text, .. }) => text.trim(),
            _ => "",
        };
        if input.to_lowercase().contains("list") {
            return call("I will list the files.", "list_files", json!({"path": "."}));
        }
        let (verb, rest) =
            input.split_once(' ').map_or(("", ""), |(verb, rest)| (verb, rest.trim()));
        match verb {
            "read" => call(&format!("I will read {rest}."), "read_file", json!({"path": rest})),
            "grep" => call("I will search the files.", "grep_files", json!({"pattern": rest})),
            "run" => call("I will run the command.", "run_command", json!({"command": rest})),
            "background" => {
                let input = json!({"command": rest, "background": true});
                call("I will start the command.", "run_command", input)
            }
            _ => say(format!("Mock response: {input}")),
        }
    }
}

/// One reply of a script.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScriptedReply {
    text: String,
    calls: Vec<ScriptedCall>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedCall {
    name: String,
    #[serde(default = "no_arguments")]
    input: Value,
}

fn no_arguments() -> Value {
    json!({})
}

impl ScriptedReply {
    /// The calls have no ids, so the agent gives them some.
    fn play(self, on_delta: &OnDelta<'_>) -> Reply {
        on_delta(Delta::Text(&self.text));
        let calls = self.calls.into_iter().map(|call| Block::tool_call("", call.name, call.input));
        Reply::new([Block::text(self.text)].into_iter().chain(calls).collect())
    }
}

/// Plays replies in order, whatever it is asked.
pub struct Scripted {
    replies: Vec<ScriptedReply>,
    played: AtomicUsize,
}

impl Scripted {
    pub fn new(replies: Vec<ScriptedReply>) -> Self {
        Self { replies, played: AtomicUsize::new(0) }
    }
}

#[async_trait]
impl Provider for Scripted {
    fn origin(&self) -> &str {
        "scripted"
    }

    async fn reply(&self, _: &Request<'_>, on_delta: &OnDelta<'_>) -> Result<Reply, ProviderError> {
        let Some(reply) = self.replies.get(self.played.fetch_add(1, Ordering::Relaxed)) else {
            let played = self.replies.len();
            let problem = format!("the mock script has run out: all {played} replies were played");
            return Err(ProviderError::new(ErrorKind::Rejected, problem));
        };
        Ok(reply.clone().play(on_delta))
    }
}
