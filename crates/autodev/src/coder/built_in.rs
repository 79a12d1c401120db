//! The built-in agent as a coder: a fresh context, under the run's limits.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use codeauto_core::internal::{Permit, Supervisor};
use codeauto_core::{
    Agent, AgentBuilder, CancellationToken, Ending, ErrorKind, Event, ProviderError, Request,
    Usage, async_trait,
};
use codeauto_llm::ModelFacts;
use codeauto_sys::lock;

use super::answers::Answers;
use super::{Coder, CoderReply, Role};
use crate::app::is_walk;
use crate::error::{Error, Result};
use crate::git::names;
use crate::meter::allowance::Planned;
use crate::meter::{Meter, Wait};
use crate::plan::scope::Scope;
use crate::reporter::{Progress, Reporter};
use crate::state::{Status, is_ours};

/// What the file tools may write.
pub(crate) struct WritePolicy {
    /// The workspace. Within it, the policy only spares the model a rejection.
    pub(crate) root: PathBuf,
    pub(crate) scope: Scope,
    pub(crate) checklist: String,
    /// The user's checkout and repository, and the run's other workspaces.
    pub(crate) closed: Vec<PathBuf>,
}

pub(super) struct BuiltInCoder {
    agent: Agent,
    meter: Meter,
    /// Is cancelled by a halt, and when a usage limit leaves the work to another rung.
    stopped: CancellationToken,
    /// Ends the turn: when it is stopped, at a question, and at a verdict.
    cancel: CancellationToken,
    question: Arc<Mutex<Option<String>>>,
    answers: Answers,
    written: Arc<Mutex<BTreeSet<String>>>,
    commands: Arc<Mutex<Vec<(String, bool)>>>,
}

struct RunSupervisor {
    answers: Answers,
    end_turn: CancellationToken,
    written: Arc<Mutex<BTreeSet<String>>>,
    meter: Meter,
    stopped: CancellationToken,
    policy: Option<WritePolicy>,
}

impl BuiltInCoder {
    pub(super) fn new(
        builder: AgentBuilder,
        meter: Meter,
        reporter: Reporter,
        role: Role,
        policy: Option<WritePolicy>,
    ) -> Result<Self> {
        let stopped = meter.halted().child_token();
        let cancel = stopped.child_token();
        let question = Arc::new(Mutex::new(None));
        let written = Arc::new(Mutex::default());
        let end_turn = cancel.clone();
        let asked = question.clone();
        let commands = Arc::new(Mutex::new(Vec::new()));
        let finished = commands.clone();
        let on_event = move |event| match event {
            Event::Question(question) => {
                *lock(&asked) = Some(question.text);
                end_turn.cancel();
            }
            Event::ToolStarted { call, .. } => reporter.send(Progress::Calling(call)),
            Event::ToolFinished { call, result, .. } if call.name == "run_command" => {
                let command =
                    call.input["command"].as_str().map_or(call.input.to_string(), str::to_owned);
                lock(&finished).push((command, !result.is_error));
            }
            Event::Notice(notice) => reporter.note(format!("  {notice}")),
            Event::Warning(warning) => reporter.warn(warning),
            // An approval is denied by being dropped.
            _ => {}
        };
        let answers = Answers::default();
        let supervisor = RunSupervisor {
            answers: answers.clone(),
            end_turn: cancel.clone(),
            written: Arc::clone(&written),
            meter: meter.clone(),
            stopped: stopped.clone(),
            policy,
        };
        let agent =
            answers.offer(builder, role).supervisor(supervisor).on_event(on_event).build()?;
        Ok(Self { agent, meter, stopped, cancel, question, answers, written, commands })
    }
}

#[async_trait(?Send)]
impl Coder for BuiltInCoder {
    /// A note is a block of its own, at whose end a provider can cache.
    fn brief(&mut self, text: String) {
        self.agent.inform("plan", &text);
    }

    async fn prompt(&mut self, text: &str) -> Result<CoderReply> {
        let turn = self.agent.run(text, &self.cancel).await;
        self.agent.end_tasks();
        // No later item would fare better.
        if let Ending::Failed(error) = &turn.ending
            && matches!(error.kind, ErrorKind::Auth | ErrorKind::Billing | ErrorKind::NotFound)
        {
            self.meter.halt(Status::Stopped, turn.ending.to_string());
        }
        if let Some(question) = lock(&self.question).take() {
            return Ok(CoderReply::Question(question));
        }
        if self.meter.halted().is_cancelled() {
            return Err(Error::Halted);
        }
        Ok(match (self.answers.take(), turn.ending) {
            (_, Ending::Interrupted) if self.stopped.is_cancelled() => CoderReply::AtLimit,
            (Some(answer), Ending::Answered) => answer,
            (None, Ending::Answered) => CoderReply::Done(turn.answer),
            (None | Some(CoderReply::AlreadyDone(_) | CoderReply::OnlyChecks(_)), ending) => {
                CoderReply::Aborted(ending.to_string())
            }
            (Some(answer), _) => answer,
        })
    }

    fn files_written(&self) -> BTreeSet<String> {
        lock(&self.written).clone()
    }

    fn commands_run(&self) -> Vec<(String, bool)> {
        lock(&self.commands).clone()
    }

    /// This scores the lessons that the turn cited.
    fn hear_checks(&mut self, failure: Option<&str>) {
        self.agent.hear_verdict(failure);
    }

    /// If a check has failed on this item, later ones get a lesson from that.
    async fn close(mut self: Box<Self>) -> Result<()> {
        self.stopped.run_until_cancelled(self.agent.reflect_on_verdicts()).await;
        self.stopped.run_until_cancelled(self.agent.close()).await;
        if self.meter.halted().is_cancelled() { Err(Error::Halted) } else { Ok(()) }
    }
}

#[async_trait]
impl Supervisor for RunSupervisor {
    async fn before_request(&self, request: &Request<'_>, facts: &ModelFacts) -> Permit {
        // Whatever a judge would say after its verdict is not worth a request.
        if self.answers.has_verdict() {
            self.end_turn.cancel();
            return std::future::pending().await;
        }
        if self.meter.wait_for_provider().await == Wait::LeftToAnother {
            self.stopped.cancel();
        }
        let planned = Planned::new(Usage::estimate(request, &[]), request.max_output_tokens, facts);
        if self.meter.check().is_ok()
            && !self.stopped.is_cancelled()
            && let Ok((max_output_tokens, claim)) = self.meter.reserve(&planned).await
        {
            return Permit { max_output_tokens, reservation: Box::new(claim) };
        }
        // The turn is cancelled, which drops this future.
        std::future::pending().await
    }

    fn spent(&self, usage: Usage, cost: Option<f64>) {
        self.meter.add(usage, cost);
    }

    fn back_off(&self, error: &ProviderError, retries: u32) {
        self.meter.back_off(&error.to_string(), error.retry_after, retries);
    }

    fn check_write(&self, path: &Path) -> std::result::Result<(), String> {
        let Some(policy) = &self.policy else { return Ok(()) };
        let Some(path) = names::of_path(&policy.root, path) else {
            if policy.closed.iter().any(|folder| path.starts_with(folder)) {
                let root = policy.root.display();
                return Err(format!(
                    "Refused: that is not your copy of the project, which is in {root}."
                ));
            }
            return Ok(());
        };
        let reason = if path == policy.checklist || is_ours(&path) {
            "belongs to the controller, which ticks the box once your work has passed".to_owned()
        } else if !policy.scope.allows(&path) && !is_walk(&path) {
            format!("is outside the scope of this item ({})", policy.scope)
        } else {
            lock(&self.written).insert(path);
            return Ok(());
        };
        Err(format!("Refused: {path} {reason}."))
    }
}
