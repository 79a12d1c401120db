//! The client's side of one turn in the Agent Client Protocol, version 1.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, ContentBlock, ContentChunk, InitializeRequest, LoadSessionRequest,
    NewSessionRequest, PermissionOption, PermissionOptionKind, PromptRequest,
    RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    ResumeSessionRequest, SelectedPermissionOutcome, SessionId, SessionNotification, SessionUpdate,
    StopReason, ToolCall,
};
use agent_client_protocol::{
    Agent, Channel, Error, ErrorCode, TransportFrame, is_incoming_transport_closed,
    on_receive_notification, on_receive_request,
};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::events::{Signal, call, text};
use super::process::{Output, Process};
use super::trouble::{Trouble, TroubleKind};

/// Carries the messages between an agent's process and the task that talks to it. That task ends
/// when this is dropped.
pub(super) struct Client {
    channel: Channel,
    signals: UnboundedReceiver<Signal>,
}

pub(super) enum Next {
    Signal(Signal),
    /// What the process does outside the protocol.
    Output(Output),
}

struct Conversation {
    folder: PathBuf,
    /// The session to go on with.
    earlier: Option<SessionId>,
    /// For a session that is resumed, and for a new one. Without them it only opens a session.
    prompts: Option<(String, String)>,
    signals: UnboundedSender<Signal>,
    /// While a session is loaded, the updates replay its past.
    is_prompted: AtomicBool,
}

impl Client {
    pub(super) fn start(
        folder: PathBuf,
        session: Option<&str>,
        prompts: Option<(&str, &str)>,
    ) -> Self {
        let (channel, transport) = Channel::duplex();
        let (sender, signals) = unbounded_channel();
        let conversation = Conversation {
            folder,
            earlier: session.map(SessionId::new),
            prompts: prompts.map(|(news, whole)| (news.to_owned(), whole.to_owned())),
            signals: sender,
            is_prompted: AtomicBool::new(false),
        };
        tokio::spawn(conversation.run(transport));
        Self { channel, signals }
    }

    /// Nothing is lost if this is cancelled. [`Output::Exit`] is the last.
    pub(super) async fn next(&mut self, process: &mut Process) -> Next {
        loop {
            tokio::select! {
                biased;
                Some(frame) = self.channel.rx.next() => match frame.to_json() {
                    Ok(line) => process.send(line + "\n"),
                    Err(error) => return Next::Signal(Signal::Failed(trouble_of(&error))),
                },
                Some(signal) = self.signals.recv() => {
                    if matches!(signal, Signal::Ended) {
                        process.close_input();
                    }
                    return Next::Signal(signal);
                }
                output = process.next() => match output {
                    Output::Line(line) => self.receive(&line),
                    Output::Log(_) => return Next::Output(output),
                    // The conversation may not have read the last lines yet.
                    Output::Exit(_) => {
                        self.channel.tx.close_channel();
                        return self.signals.recv().await.map_or(Next::Output(output), Next::Signal);
                    }
                },
            }
        }
    }

    /// Agents print banners and logs too, which call for no answer.
    fn receive(&self, line: &[u8]) {
        let frame = TransportFrame::parse_json(&String::from_utf8_lossy(line));
        if matches!(frame, TransportFrame::Single(_)) {
            // If the conversation is over, it has sent a signal that says why.
            drop(self.channel.tx.unbounded_send(frame));
        }
    }
}

impl Conversation {
    async fn run(self, transport: Channel) {
        let connection = agent_client_protocol::Client
            .v1()
            .on_receive_request(
                async |request: RequestPermissionRequest, responder, _| {
                    responder.respond(RequestPermissionResponse::new(permit(&request.options)))
                },
                on_receive_request!(),
            )
            .on_receive_notification(
                async |notification: SessionNotification, _| {
                    self.take_update(notification.update);
                    Ok(())
                },
                on_receive_notification!(),
            )
            .connect_with(transport, async |agent| {
                self.send(self.take_turn(&agent).await?);
                // An agent may state its cost after the turn.
                agent.incoming_closed().await;
                Ok(())
            });
        // If the agent has gone, its exit says why.
        if let Err(error) = connection.await
            && !is_incoming_transport_closed(&error)
        {
            self.send(Signal::Failed(trouble_of(&error)));
        }
    }

    /// Returns the signal that ends the turn.
    async fn take_turn(&self, agent: &ConnectionTo<Agent>) -> Result<Signal, Error> {
        let request = InitializeRequest::new(ProtocolVersion::V1);
        let capabilities = agent.send_request(request).block_task().await?.agent_capabilities;
        let resumed = self.resume(agent, &capabilities).await;
        let session = match &resumed {
            Some(session) => session.clone(),
            None => {
                let request = NewSessionRequest::new(&self.folder);
                agent.send_request(request).block_task().await?.session_id
            }
        };
        let Some((news, whole)) = &self.prompts else { return Ok(Signal::Ended) };
        let prompt = if resumed.is_some() { news } else { whole };
        self.send(Signal::Session(session.to_string()));
        self.is_prompted.store(true, Ordering::Relaxed);
        let request = PromptRequest::new(session, vec![prompt.as_str().into()]);
        let reason = agent.send_request(request).block_task().await?.stop_reason;
        if reason == StopReason::EndTurn {
            return Ok(Signal::Ended);
        }
        Ok(Signal::Failed(Trouble::other(format!("it stopped with {}", text(&json!(reason))))))
    }

    /// The earlier session, if the agent can go on with it. Otherwise a new one is told everything.
    async fn resume(
        &self,
        agent: &ConnectionTo<Agent>,
        capabilities: &AgentCapabilities,
    ) -> Option<SessionId> {
        let session = self.earlier.clone()?;
        let is_open = if capabilities.session_capabilities.resume.is_some() {
            let request = ResumeSessionRequest::new(session.clone(), &self.folder);
            agent.send_request(request).block_task().await.is_ok()
        } else if capabilities.load_session {
            let request = LoadSessionRequest::new(session.clone(), &self.folder);
            agent.send_request(request).block_task().await.is_ok()
        } else {
            false
        };
        is_open.then_some(session)
    }

    fn take_update(&self, update: SessionUpdate) {
        if !self.is_prompted.load(Ordering::Relaxed) {
            return;
        }
        match update {
            SessionUpdate::AgentMessageChunk(ContentChunk {
                content: ContentBlock::Text(words),
                ..
            }) => self.send(Signal::Words(words.text)),
            SessionUpdate::UsageUpdate(usage) => {
                if let Some(cost) = usage.cost.filter(|cost| cost.currency == "USD") {
                    self.send(Signal::TotalCost(cost.amount));
                }
            }
            SessionUpdate::ToolCall(tool_call) => self.send(signal_of(tool_call)),
            _ => {}
        }
    }

    fn send(&self, signal: Signal) {
        // Nobody listens once the turn has been stopped.
        drop(self.signals.send(signal));
    }
}

/// Nobody is there to ask, and the sandbox and the gates hold whatever the agent does. It gets no
/// lasting leave, because that would outlive the run.
fn permit(options: &[PermissionOption]) -> RequestPermissionOutcome {
    for kind in [PermissionOptionKind::AllowOnce, PermissionOptionKind::RejectOnce] {
        if let Some(option) = options.iter().find(|option| option.kind == kind) {
            let selected = SelectedPermissionOutcome::new(option.option_id.clone());
            return RequestPermissionOutcome::Selected(selected);
        }
    }
    RequestPermissionOutcome::Cancelled
}

fn signal_of(tool_call: ToolCall) -> Signal {
    let mut input = match tool_call.raw_input {
        Some(Value::Object(input)) => input,
        _ => serde_json::Map::new(),
    };
    let path = tool_call.locations.first().map(|location| location.path.to_string_lossy());
    input.entry("path").or_insert(json!(path));
    input.entry("title").or_insert(tool_call.title.into());
    call(&json!(tool_call.kind), &input.into())
}

fn trouble_of(error: &Error) -> Trouble {
    let details = match &error.data {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(details)) => details.clone(),
        Some(details) => details.to_string(),
    };
    let mut trouble = Trouble::new(None, &format!("{} {details}", error.message));
    if error.code == ErrorCode::AUTH_REQUIRED {
        trouble.kind = TroubleKind::Login;
    }
    trouble
}

// The agent in these is a script for `sh`.
#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::process::Command;

    use super::*;

    /// `take TEXT` reads a line, which has to hold that text, and `answer` responds to it.
    const PRELUDE: &str = r#"
        take() { read -r line; case $line in *"$1"*) ;; *) exit 9 ;; esac; }
        say() { echo "{\"jsonrpc\":\"2.0\",$1}"; }
        request() { take "$1"; id=${line#*'"id":'}; id=${id%%,*}; }
        answer() { say "\"id\":$id,$1"; }
        update() { say '"method":"session/update","params":{"sessionId":"s","update":'"$1}"; }
        words() { update '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'$1'"}}'; }
        start() { request initialize; answer '"result":{"protocolVersion":1,"agentCapabilities":'"$1}"; }
        new() { request session/new; answer '"result":{"sessionId":"s"}'; }
        end() { answer '"result":{"stopReason":"end_turn"}'; }
    "#;

    /// The signals of a turn that tries to go on with the session `old`, and then its exit code.
    async fn turn(script: &str) -> String {
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!("{PRELUDE}{script}"));
        let mut process = Process::spawn(command).unwrap();
        let mut client = Client::start("/work".into(), Some("old"), Some(("news", "whole")));
        let mut seen = String::new();
        loop {
            match client.next(&mut process).await {
                Next::Signal(Signal::Failed(trouble)) => {
                    return format!("{seen}{:?}: {}", trouble.kind, trouble.text);
                }
                Next::Signal(Signal::Call(call)) => {
                    seen += &format!("{} {} ", call.name, call.input)
                }
                Next::Signal(signal) => seen += &format!("{signal:?} "),
                Next::Output(Output::Exit(status)) => {
                    return format!("{seen}{}", status.unwrap().code().unwrap());
                }
                Next::Output(_) => {}
            }
        }
    }

    #[tokio::test]
    async fn a_session_is_resumed_if_the_agent_can_and_its_past_is_not_heard_again() {
        for (script, expected) in [
            ("start {}; new; request whole; words hi; end", r#"Session("s") Words("hi") Ended 0"#),
            (
                r#"start '{"loadSession":true}'; request session/load; words past; answer '"result":{}'
                request news; end"#,
                r#"Session("old") Ended 0"#,
            ),
            (
                r#"start '{"loadSession":true}'; request session/load; answer '"result":null'
                request news; end"#,
                r#"Session("old") Ended 0"#,
            ),
            (
                r#"start '{"sessionCapabilities":{"resume":{}}}'; request session/resume
                answer '"error":{"code":1,"message":"Gone."}'; new; request whole; end"#,
                r#"Session("s") Ended 0"#,
            ),
        ] {
            assert_eq!(turn(script).await, expected, "{script}");
        }
    }

    #[tokio::test]
    async fn requests_are_answered_and_what_is_unknown_is_passed_over() {
        let script = r#"echo Welcome; start {}; new; request whole
            update '{"sessionUpdate":"from_the_future"}'
            say '"id":7,"method":"fs/read_text_file","params":{"sessionId":"s","path":"/a"}'; take -32601
            say '"id":8,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"1"},"options":[{"optionId":"ever","name":"","kind":"allow_always"},{"optionId":"once","name":"","kind":"allow_once"}]}'; take once
            update '{"sessionUpdate":"tool_call","toolCallId":"1","title":"T","kind":"edit","locations":[{"path":"/a"}]}'
            end; cat >/dev/null
            update '{"sessionUpdate":"usage_update","used":1,"size":2,"cost":{"amount":0.5,"currency":"USD"}}'"#;
        let expected = r#"Session("s") edit {"path":"/a","title":"T"} Ended TotalCost(0.5) 0"#;
        assert_eq!(turn(script).await, expected);
    }

    #[tokio::test]
    async fn a_failure_has_its_cause() {
        for (script, expected) in [
            ("exit 3", "3"),
            ("start {}; new; request whole; exit 3", r#"Session("s") 3"#),
            (
                r#"start {}; request session/new; answer '"error":{"code":-32000,"message":"No."}'"#,
                "Login: No.",
            ),
            (
                r#"request initialize; answer '"error":{"code":1,"message":"No.","data":"Overloaded"}'"#,
                "Passing(None): No. Overloaded",
            ),
            (
                r#"start {}; new; request whole; answer '"result":{"stopReason":"max_tokens"}'"#,
                r#"Session("s") Other: it stopped with max_tokens"#,
            ),
        ] {
            assert_eq!(turn(script).await, expected, "{script}");
        }
    }
}
