//! One conversation: a task that owns an agent, and takes the editor's prompts one at a time.

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandsUpdate, ContentBlock, Cost, CurrentModeUpdate, ErrorCode,
    PromptResponse, SessionId, SessionMode, SessionModeState, SessionUpdate, StopReason,
    UsageUpdate,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Client, Error};
use codeauto_core::internal::commands::COMMANDS;
use codeauto_core::internal::overview::Overview;
use codeauto_core::internal::{Mode, Steering};
use codeauto_core::{Agent, AgentBuilder, CancellationToken, Ending, Event};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use super::invalid;
use super::prompt::Prompt;
use super::updates::Updates;
use crate::chat::{self, FrontEnd, Response};
use crate::drive::{drive, listen};

const MODES: [(Mode, &str, &str); 5] = [
    (Mode::Default, "Ask", "Asks before edits and commands"),
    (Mode::AcceptEdits, "Accept edits", "Edits the workspace without asking"),
    (Mode::Plan, "Plan", "Changes nothing"),
    (Mode::Auto, "Auto", "Also runs commands, in the sandbox, unless they are dangerous"),
    (Mode::Bypass, "Bypass", "Does all that no rule denies"),
];
/// The editor decides which session is open, and a goal needs a terminal.
const TERMINAL_COMMANDS: [&str; 7] =
    ["/clear", "/exit", "/fork", "/goal", "/new", "/quit", "/resume"];

pub(super) struct Session {
    agent: Agent,
    relay: Relay,
}

/// Passes the agent's events on to the editor.
struct Relay {
    events: UnboundedReceiver<Event>,
    updates: Updates,
}

/// The way to a session that has been started.
pub(super) struct Handle {
    jobs: UnboundedSender<Job>,
    /// For all prompts since the last cancel.
    cancel: CancellationToken,
    steering: Steering,
    task: JoinHandle<()>,
}

struct Job {
    prompt: Vec<ContentBlock>,
    cancel: CancellationToken,
    responder: Responder<PromptResponse>,
}

impl Session {
    pub(super) fn open(agents: AgentBuilder, editor: &ConnectionTo<Client>) -> Result<Self, Error> {
        let (agent, events) = listen(agents).map_err(super::refusal)?;
        Ok(Self { relay: Relay { events, updates: Updates::new(editor, &agent) }, agent })
    }

    pub(super) fn id(&self) -> SessionId {
        SessionId::new(self.agent.session_id())
    }

    pub(super) fn modes(&self) -> SessionModeState {
        let modes = MODES
            .map(|(mode, name, about)| SessionMode::new(mode.to_string(), name).description(about));
        SessionModeState::new(self.agent.settings().mode.to_string(), modes.into())
    }

    pub(super) fn replay(mut self) -> Self {
        self.relay.updates.replay(self.agent.messages());
        self
    }

    pub(super) fn start(self) -> Handle {
        let ((jobs, queue), steering) = (unbounded_channel(), self.agent.steering());
        let task = tokio::task::spawn_local(self.serve(queue));
        Handle { jobs, cancel: CancellationToken::new(), steering, task }
    }

    async fn serve(mut self, mut jobs: UnboundedReceiver<Job>) {
        self.agent.start_servers();
        let commands = COMMANDS.iter().filter(|command| !TERMINAL_COMMANDS.contains(&command.name));
        let commands =
            commands.map(|command| AvailableCommand::new(&command.name[1..], command.summary));
        let commands = AvailableCommandsUpdate::new(commands.collect());
        self.relay.updates.send(SessionUpdate::AvailableCommandsUpdate(commands));
        while let Some(Job { prompt, cancel, responder }) = jobs.recv().await {
            let stop = self.answer(prompt, &cancel).await;
            self.relay.updates.end_turn();
            let stop = if cancel.is_cancelled() { Ok(StopReason::Cancelled) } else { stop };
            if responder.respond_with_result(stop.map(PromptResponse::new)).is_err() {
                break;
            }
        }
        chat::close(&mut self.agent).await;
    }

    async fn answer(
        &mut self,
        blocks: Vec<ContentBlock>,
        cancel: &CancellationToken,
    ) -> Result<StopReason, Error> {
        let Self { agent, relay } = self;
        let Prompt { words, context } = Prompt::of(blocks)?;
        agent.apply_mode_switch();
        let mode = agent.settings().mode;
        let name = words.split_whitespace().next().unwrap_or_default().to_lowercase();
        let response = if TERMINAL_COMMANDS.contains(&name.as_str()) {
            Response::Exit
        } else {
            chat::submit(relay, agent, &words, &context, cancel).await?
        };
        if agent.settings().mode != mode {
            let mode = CurrentModeUpdate::new(agent.settings().mode.to_string());
            relay.updates.send(SessionUpdate::CurrentModeUpdate(mode));
        }
        let remark = match response {
            Response::Output(text) | Response::Failed(text) => text,
            Response::Exit | Response::Goal(_) => format!("{name} works only in a terminal."),
            Response::Turn(turn) => {
                chat::after_turn(relay, agent, &turn, false).await?;
                return self.report(turn.ending);
            }
        };
        relay.updates.remark(&remark);
        Ok(StopReason::EndTurn)
    }

    fn report(&self, ending: Ending) -> Result<StopReason, Error> {
        let Self { agent, relay: Relay { updates, .. } } = self;
        let Overview { context_tokens, window, spend, .. } = Overview::of(agent);
        let cost = spend.cost.map(|cost| Cost::new(cost, "USD"));
        updates
            .send(SessionUpdate::UsageUpdate(UsageUpdate::new(context_tokens, window).cost(cost)));
        Ok(match ending {
            Ending::Answered => StopReason::EndTurn,
            Ending::StepLimit => StopReason::MaxTurnRequests,
            Ending::OutputLimit => StopReason::MaxTokens,
            Ending::Interrupted => StopReason::Cancelled,
            Ending::Blocked(_) => {
                updates.remark(&ending.to_string());
                StopReason::Refusal
            }
            failure => return Err(Error::new(ErrorCode::InternalError, failure.to_string())),
        })
    }
}

impl FrontEnd for Relay {
    type Error = Error;

    async fn watch<T>(
        &mut self,
        work: impl Future<Output = T>,
        cancel: &CancellationToken,
    ) -> Result<T, Error> {
        let on_event = async |event| {
            // Nobody answers a question about a turn that is over.
            if !(cancel.is_cancelled() && matches!(event, Event::Approval(_))) {
                self.updates.pass_on(event).await;
            }
            Ok(())
        };
        drive(work, cancel, &mut self.events, on_event).await.map_err(Error::into_internal_error)
    }
}

impl Handle {
    pub(super) fn prompt(&self, prompt: Vec<ContentBlock>, responder: Responder<PromptResponse>) {
        // The task is gone only if the editor is.
        let _ = self.jobs.send(Job { prompt, cancel: self.cancel.child_token(), responder });
    }

    pub(super) fn set_mode(&self, name: &str) -> Result<(), Error> {
        let unknown = |_| invalid(format!("there is no mode {name}"));
        name.parse().map(|mode| self.steering.switch_mode(mode)).map_err(unknown)
    }

    pub(super) fn cancel(&mut self) {
        std::mem::take(&mut self.cancel).cancel();
    }

    pub(super) async fn close(self) {
        self.cancel.cancel();
        drop(self.jobs);
        // An error is a panic, which has been printed already.
        let _ = self.task.await;
    }
}
