//! Running tool calls: ask the hooks, check the arguments, pass the gate, run, record.

use std::sync::Arc;

use codeauto_llm::{ToolCall, ToolResult};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::Agent;
use crate::base::{Event, Events};
use crate::hooks::Leave;
use crate::knowledge::skills::Skills;
use crate::model::Supervisor;
use crate::permissions::{Denial, Effect, Gate, Judgement, Mode, Policy, Verdict};
use crate::session::{Record, Session};
use crate::tools::{Outbox, Prepared, Seen, Tasks, ToolContext, ToolError, ToolOutput};

const MOST_AT_ONCE: usize = 16;

/// What tool calls share from one to the next.
pub(crate) struct Caller {
    pub(crate) gate: Arc<Gate>,
    supervisor: Option<Arc<dyn Supervisor>>,
    events: Events,
    pub(super) skills: Arc<Skills>,
    outbox: Outbox,
    seen: Seen,
    tasks: Tasks,
}

/// A call that has no result yet.
struct Pending {
    context: ToolContext,
    /// What hooks have for the model.
    remarks: Vec<String>,
}

type Judged = Result<(Judgement, Box<dyn Prepared>), ToolError>;

/// Why a call has no output.
pub(crate) enum Failure {
    Tool(ToolError),
    Denied(Denial),
}

impl Caller {
    pub(super) fn new(
        gate: Arc<Gate>,
        events: Events,
        supervisor: Option<Arc<dyn Supervisor>>,
    ) -> Self {
        Self {
            gate,
            supervisor,
            events,
            skills: Arc::default(),
            outbox: Outbox::default(),
            seen: Seen::default(),
            tasks: Tasks::default(),
        }
    }

    pub(crate) fn take_up(&mut self, session: &Session) {
        self.seen = Seen::new(session.conversation.seen.clone(), self.outbox.clone());
    }

    pub(super) fn end_tasks(&mut self) {
        self.tasks = Tasks::default();
    }

    /// Runs a call that has been judged, asking the user first if the verdict says so.
    async fn pass_gate(
        &mut self,
        call: &ToolCall,
        prepared: Box<dyn Prepared>,
        verdict: Verdict,
        context: &ToolContext,
    ) -> Result<ToolOutput, Failure> {
        for effect in prepared.effects() {
            if let (Effect::Write(path), Some(supervisor)) = (effect, &self.supervisor) {
                let path = context.resolve(&path.to_string_lossy()).map_err(Failure::Tool)?;
                supervisor.check_write(&path).map_err(|reason| Failure::Denied(Denial(reason)))?;
            }
        }
        match verdict {
            Verdict::Allow => {}
            Verdict::Deny(reason) => {
                return Err(Failure::Denied(Denial(format!("Permission denied: {reason}."))));
            }
            Verdict::Ask(doubts) => {
                let preview = match prepared.preview(context) {
                    Ok(preview) => preview,
                    // The error may quote the file, so it is held back unless the file may be read.
                    Err(error) if may_read_all(&*prepared, &context.policy) => {
                        return Err(Failure::Tool(error));
                    }
                    Err(_) => None,
                };
                self.gate.ask(call, doubts, preview).await.map_err(Failure::Denied)?;
            }
        }
        prepared.run(context).await.map_err(Failure::Tool)
    }
}

fn may_read_all(prepared: &dyn Prepared, policy: &Policy) -> bool {
    let as_read =
        |effect| if let Effect::Write(path) = effect { Some(Effect::Read(path)) } else { None };
    let reads: Vec<_> = prepared.effects().into_iter().filter_map(as_read).collect();
    policy.judge("read_file", &reads).verdict == Verdict::Allow
}

impl Agent {
    /// Calls take effect in their order. Neighbours that only read, and need no approval, overlap.
    pub(super) async fn run_calls(&mut self, calls: &[ToolCall]) {
        let mut reads = Vec::new();
        for call in calls {
            self.heed_mode();
            let mut call = crate::mcp::unwrap_call(call).into_owned();
            let ruling = self.hook_call(&mut call).await;
            let context = self.tool_context(&call, self.settings.mode);
            let judged = self.judge(&context, ruling.denial, ruling.leave);
            let pending = Pending { context, remarks: ruling.context };
            match judged {
                Ok((Judgement { verdict: Verdict::Allow, only_reads: true }, prepared)) => {
                    reads.push((pending, prepared))
                }
                _ => {
                    self.run_together(std::mem::take(&mut reads)).await;
                    self.run_alone(pending, judged).await;
                }
            }
            if reads.len() == MOST_AT_ONCE {
                self.run_together(std::mem::take(&mut reads)).await;
            }
        }
        self.run_together(reads).await;
    }

    /// The policy's judgement, with what the hooks have said.
    fn judge(&self, context: &ToolContext, denial: Option<String>, leave: Leave) -> Judged {
        let prepared = self.tools.prepare(&context.call)?;
        let Judgement { verdict, only_reads } =
            context.policy.judge(&context.call.name, &prepared.effects());
        let verdict = match (denial, leave) {
            (Some(reason), _) => Verdict::Deny(format!("the user's hook says: {reason}")),
            _ if self.is_subagent && !only_reads => Verdict::Deny(
                "a subagent changes nothing: only known read-only commands run".to_owned(),
            ),
            (None, Leave::AsUsual) => verdict,
            (None, Leave::Allow) => verdict.with_leave(),
            (None, Leave::Ask(reason)) => verdict.with_doubt(format!("a hook asks: {reason}")),
        };
        Ok((Judgement { verdict, only_reads }, prepared))
    }

    async fn run_alone(&mut self, pending: Pending, judged: Judged) {
        let call = &pending.context.call;
        self.events.emit(Event::ToolStarted { call: call.clone() });
        let outcome = match judged {
            Ok((Judgement { verdict, only_reads }, prepared)) => {
                if !only_reads && !matches!(verdict, Verdict::Deny(_)) {
                    self.checkpoint(&prepared.effects());
                }
                self.caller.pass_gate(call, prepared, verdict, &pending.context).await
            }
            Err(error) => Err(Failure::Tool(error)),
        };
        self.record_outcome(pending, outcome).await;
    }

    async fn run_together(&mut self, calls: Vec<(Pending, Box<dyn Prepared>)>) {
        let mut running = FuturesUnordered::new();
        for (pending, prepared) in calls {
            self.events.emit(Event::ToolStarted { call: pending.context.call.clone() });
            running.push(async move { (prepared.run(&pending.context).await, pending) });
        }
        while let Some((outcome, pending)) = running.next().await {
            self.record_outcome(pending, outcome.map_err(Failure::Tool)).await;
        }
    }

    /// Runs a call that the user typed. The model learns nothing of it.
    pub(crate) async fn run_for_user(
        &mut self,
        call: &ToolCall,
        prepared: Box<dyn Prepared>,
    ) -> Result<String, String> {
        let context =
            ToolContext { seen: Seen::default(), ..self.tool_context(call, self.users_mode()) };
        let outcome = self.judge_and_run(prepared, &context).await;
        self.caller.gate.end_turn();
        outcome.map(|output| output.text)
    }

    /// Runs a call whose result the user wants the model to have.
    pub(super) async fn run_as_user(&mut self, call: &ToolCall) -> Result<ToolOutput, String> {
        let prepared = self.tools.prepare(call).map_err(|error| error.to_string())?;
        self.judge_and_run(prepared, &self.tool_context(call, self.users_mode())).await
    }

    /// That the user typed it is leave enough for all but the dangerous.
    fn users_mode(&self) -> Mode {
        if matches!(self.settings.mode, Mode::Plan | Mode::Bypass) {
            self.settings.mode
        } else {
            Mode::Auto
        }
    }

    async fn judge_and_run(
        &mut self,
        prepared: Box<dyn Prepared>,
        context: &ToolContext,
    ) -> Result<ToolOutput, String> {
        let verdict = context.policy.judge(&context.call.name, &prepared.effects()).verdict;
        self.caller
            .pass_gate(&context.call, prepared, verdict, context)
            .await
            .map_err(Failure::into_text)
    }

    fn tool_context(&self, call: &ToolCall, mode: Mode) -> ToolContext {
        let (shell, page_size) = (self.shell(), self.page_size());
        let Caller { gate, events, seen, tasks, skills, outbox, .. } = &self.caller;
        ToolContext {
            host: Arc::clone(&self.host),
            call: call.clone(),
            gate: gate.clone(),
            policy: gate.policy(mode),
            events: events.clone(),
            seen: seen.clone(),
            tasks: tasks.clone(),
            shell,
            page_size,
            skills: skills.clone(),
            outbox: outbox.clone(),
            settings: self.settings.clone(),
            model: self.model.clone(),
        }
    }

    async fn record_outcome(&mut self, pending: Pending, outcome: Result<ToolOutput, Failure>) {
        let Pending { context: ToolContext { call, .. }, mut remarks } = pending;
        let denied = matches!(outcome, Err(Failure::Denied(_)));
        let mut result = match outcome {
            Ok(output) => {
                remarks.extend(self.hook_result(&call, &output).await);
                ToolResult::success(&call.id, output.text, output.images)
            }
            Err(failure) => ToolResult::failure(&call.id, failure.into_text()),
        };
        result.text.extend(remarks.iter().map(|text| format!("\n[The user's hook says: {text}]")));
        self.finish_call(&call, result, denied);
    }

    pub(super) fn finish_call(&mut self, call: &ToolCall, mut result: ToolResult, denied: bool) {
        if result.text.trim().is_empty() {
            result.text = format!("({} completed with no output)", call.name);
        }
        result.text = self.offload(call, self.shell.redact(result.text));
        self.learning.journal.note_result(call, &result, denied);
        self.session.record(Record::ToolResult(result.clone()));
        self.empty_outbox();
        self.events.emit(Event::ToolFinished { call: call.clone(), result, denied });
    }

    pub(super) fn empty_outbox(&mut self) {
        for record in self.caller.outbox.take() {
            if let Record::Aside { usage, cost } = record {
                self.recent_spend.add(usage, cost);
            }
            self.session.record(record);
        }
    }
}

impl Failure {
    fn into_text(self) -> String {
        match self {
            Self::Tool(error) => error.to_string(),
            Self::Denied(Denial(reason)) => reason,
        }
    }
}
