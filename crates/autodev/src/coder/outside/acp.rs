//! The client's side of one turn in the Agent Client Protocol, version 1.
//!
//! It sends `initialize`, opens or loads a session, and sends the prompt, each when the answer to the
//! one before has come.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::events::{Signal, call, list, text};
use super::process::Process;
use super::trouble::{Trouble, TroubleKind};

const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;

pub(super) struct Client {
    folder: PathBuf,
    /// The session to go on with, and later the one that is open.
    session: Option<String>,
    /// For a session that is resumed, and for a new one. Without them it only opens a session.
    prompts: Option<(String, String)>,
    awaited: Step,
}

/// Its number is the id of the request.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Initialize = 1,
    Resume,
    New,
    Prompt,
}

impl Client {
    pub(super) fn start(
        process: &Process,
        folder: PathBuf,
        session: Option<&str>,
        prompts: Option<(&str, &str)>,
    ) -> Self {
        let mut client = Self {
            folder,
            session: session.map(str::to_owned),
            prompts: prompts.map(|(news, whole)| (news.to_owned(), whole.to_owned())),
            awaited: Step::Initialize,
        };
        let params = json!({"protocolVersion": 1, "clientCapabilities": {}});
        client.request(process, Step::Initialize, "initialize", &params);
        client
    }

    pub(super) fn read(&mut self, message: &Value, process: &mut Process) -> Vec<Signal> {
        let (id, params) = (&message["id"], &message["params"]);
        match message["method"].as_str() {
            // While a session is loaded, the updates replay its past.
            Some("session/update") if self.awaited == Step::Prompt => {
                return Vec::from_iter(read_update(&params["update"]));
            }
            Some("session/request_permission") => {
                send(process, json!({"id": id, "result": {"outcome": permit(&params["options"])}}));
            }
            Some(_) if !id.is_null() => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                send(process, json!({"id": id, "error": error}));
            }
            None if *id == self.awaited as u8 => return self.read_response(message, process),
            _ => {}
        }
        Vec::new()
    }

    fn read_response(&mut self, response: &Value, process: &mut Process) -> Vec<Signal> {
        let (result, error) = (&response["result"], &response["error"]);
        let mut params = json!({"cwd": self.folder.to_string_lossy(), "mcpServers": []});
        match self.awaited {
            Step::Resume if !error.is_null() => {
                self.request(process, Step::New, "session/new", &params)
            }
            _ if !error.is_null() => return vec![Signal::Failed(trouble_of(error))],
            Step::Initialize => match (&self.session, resuming(&result["agentCapabilities"])) {
                (Some(session), Some(method)) => {
                    params["sessionId"] = json!(session);
                    self.request(process, Step::Resume, method, &params);
                }
                _ => self.request(process, Step::New, "session/new", &params),
            },
            step @ (Step::Resume | Step::New) => {
                if step == Step::New {
                    self.session = result["sessionId"].as_str().map(str::to_owned);
                }
                let Some((news, whole)) = self.prompts.take() else { return vec![end(process)] };
                let prompt = if step == Step::New { whole } else { news };
                let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": prompt}]});
                self.request(process, Step::Prompt, "session/prompt", &params);
                return Vec::from_iter(self.session.clone().map(Signal::Session));
            }
            Step::Prompt => {
                return vec![match text(&result["stopReason"]) {
                    "end_turn" => end(process),
                    reason => Signal::Failed(Trouble::other(format!("it stopped with {reason}"))),
                }];
            }
        }
        Vec::new()
    }

    fn request(&mut self, process: &Process, step: Step, method: &str, params: &Value) {
        self.awaited = step;
        send(process, json!({"id": step as u8, "method": method, "params": params}));
    }
}

fn send(process: &Process, mut message: Value) {
    message["jsonrpc"] = json!("2.0");
    process.send(format!("{message}\n"));
}

fn end(process: &mut Process) -> Signal {
    process.close_input();
    Signal::Ended
}

/// The method by which the agent can go on with a session, if it can.
fn resuming(capabilities: &Value) -> Option<&'static str> {
    if capabilities["sessionCapabilities"]["resume"].is_object() {
        return Some("session/resume");
    }
    (capabilities["loadSession"] == true).then_some("session/load")
}

/// Nobody is there to ask, and the sandbox and the gates hold whatever the agent does. It gets no
/// lasting leave, because that would outlive the run.
fn permit(options: &Value) -> Value {
    let of_kind = |kind| list(options).find(|option| option["kind"] == kind);
    match of_kind("allow_once").or(of_kind("reject_once")) {
        Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
        None => json!({"outcome": "cancelled"}),
    }
}

fn read_update(update: &Value) -> Option<Signal> {
    match text(&update["sessionUpdate"]) {
        "agent_message_chunk" => Some(Signal::Words(text(&update["content"]["text"]).to_owned())),
        "usage_update" if update["cost"]["currency"] == "USD" => {
            update["cost"]["amount"].as_f64().map(Signal::TotalCost)
        }
        "tool_call" => {
            let mut input = update["rawInput"].as_object().cloned().unwrap_or_default();
            input.entry("path").or_insert(update["locations"][0]["path"].clone());
            input.entry("title").or_insert(update["title"].clone());
            Some(call(&json!(update["kind"].as_str().unwrap_or("tool")), &input.into()))
        }
        _ => None,
    }
}

fn trouble_of(error: &Value) -> Trouble {
    let data = Some(&error["data"]).filter(|data| !data.is_null());
    let data = data.map(|data| data.as_str().map_or(data.to_string(), str::to_owned));
    let trouble =
        Trouble::new(None, &format!("{} {}", text(&error["message"]), data.unwrap_or_default()));
    if error["code"] == AUTH_REQUIRED {
        Trouble { kind: TroubleKind::Login, ..trouble }
    } else {
        trouble
    }
}
