//! The built-in agent as a coder: a fresh context, under the run's limits.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use codeauto_core::internal::{Permit, Supervisor};
use codeauto_core::{
    Agent, CancellationToken, Ending, ErrorKind, Event, ProviderError, Request, Turn, Usage,
    async_trait,
};
use codeauto_llm::ModelFacts;
use codeauto_sys::lock;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::answers::Answers;
use super::{Agents, Coder, CoderReply, Observer, Role};
use crate::checkout::CoderActivity;
use crate::error::{Error, Result};
use crate::plan::scope::Scope;
use crate::state::Status;
use crate::state::allowance::Planned;
use crate::state::meter::{Meter, Wait};
use crate::state::reporter::Progress;
use crate::state::store::is_ours;

/// What the file tools may write. It only spares the model a rejection: its commands can write more.
pub(crate) struct WritePolicy {
    pub(crate) root: PathBuf,
    pub(crate) scope: Scope,
    pub(crate) checklist: String,
    pub(crate) users_files: BTreeSet<String>,
}

/// The supervisor goes on when the sender is dropped.
type Report = (CoderActivity, Option<oneshot::Sender<()>>);

pub(super) struct BuiltInCoder {
    reports: UnboundedReceiver<Report>,
    agent: Agent,
    meter: Meter,
    /// Is cancelled by a halt, and when a usage limit leaves the work to another rung.
    stopped: CancellationToken,
    /// Ends the turn: when it is stopped, and at a question.
    cancel: CancellationToken,
    question: Arc<Mutex<Option<String>>>,
    answers: Answers,
}

struct RunSupervisor {
    reports: UnboundedSender<Report>,
    meter: Meter,
    stopped: CancellationToken,
    policy: Option<WritePolicy>,
}

impl BuiltInCoder {
    pub(super) fn new(agents: Agents, role: Role, policy: Option<WritePolicy>) -> Result<Self> {
        let Agents { builder, meter, reporter, .. } = agents;
        let stopped = meter.halted().child_token();
        let (cancel, question) = (stopped.child_token(), Arc::new(Mutex::new(None)));
        let (sender, reports) = unbounded_channel();
        let (commands, end_turn, asked) = (sender.clone(), cancel.clone(), question.clone());
        let on_event = move |event| match event {
            Event::Question(question) => {
                *lock(&asked) = Some(question.text);
                end_turn.cancel();
            }
            Event::ToolStarted { call, .. } => {
                if let Some(command) = call.input["command"].as_str() {
                    drop(commands.send((CoderActivity::Command(command.to_owned()), None)));
                }
                reporter.send(Progress::Calling(call));
            }
            Event::Notice(notice) => reporter.note(format!("  {notice}")),
            Event::Warning(warning) => reporter.warn(warning),
            // An approval is denied by being dropped.
            _ => {}
        };
        let supervisor = RunSupervisor {
            reports: sender,
            meter: meter.clone(),
            stopped: stopped.clone(),
            policy,
        };
        let answers = Answers::default();
        let agent =
            answers.offer(builder, role).supervisor(supervisor).on_event(on_event).build()?;
        Ok(Self { reports, agent, meter, stopped, cancel, question, answers })
    }

    async fn run_turn(&mut self, text: &str, observer: &mut Observer<'_>) -> Result<Turn> {
        let tasks = self.agent.tasks();
        let mut turn = std::pin::pin!(self.agent.run(text, &self.cancel));
        loop {
            tokio::select! {
                biased;
                Some((activity, _go_on)) = self.reports.recv() => {
                    // A command in the background goes on acting.
                    if !(matches!(activity, CoderActivity::Waiting) && tasks.is_any_running()) {
                        observer(activity)?;
                    }
                }
                turn = &mut turn => return Ok(turn),
            }
        }
    }
}

#[async_trait(?Send)]
impl Coder for BuiltInCoder {
    /// A note is a block of its own, at whose end a provider can cache.
    fn brief(&mut self, text: String) {
        self.agent.inform("plan", &text);
    }

    async fn prompt(&mut self, text: &str, observer: &mut Observer<'_>) -> Result<CoderReply> {
        let turn = self.run_turn(text, observer).await;
        self.agent.end_tasks();
        // A turn may end while it waits for the model.
        observer(CoderActivity::Acting)?;
        let turn = turn?;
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
            (None | Some(CoderReply::AlreadyDone(_)), ending) => {
                CoderReply::Aborted(ending.to_string())
            }
            (Some(answer), _) => answer,
        })
    }

    /// This scores the lessons that the turn cited.
    fn hear_checks(&mut self, failure: Option<&str>) {
        self.agent.hear_verdict(failure);
    }

    /// If a check has failed on this item, later ones get a lesson from that.
    async fn close(mut self: Box<Self>) -> Result<()> {
        // Nobody follows the requests that are still to come.
        drop(self.reports);
        self.stopped.run_until_cancelled(self.agent.reflect_on_verdicts()).await;
        self.stopped.run_until_cancelled(self.agent.close()).await;
        if self.meter.halted().is_cancelled() { Err(Error::Halted) } else { Ok(()) }
    }
}

impl RunSupervisor {
    /// Returns once the activity has been observed, or at once if nobody follows.
    async fn report(&self, activity: CoderActivity) {
        let (go_on, observed) = oneshot::channel();
        drop(self.reports.send((activity, Some(go_on))));
        drop(observed.await);
    }
}

#[async_trait]
impl Supervisor for RunSupervisor {
    async fn before_request(&self, request: &Request<'_>, facts: &ModelFacts) -> Permit {
        self.report(CoderActivity::Waiting).await;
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

    async fn after_request(&self) {
        self.report(CoderActivity::Acting).await;
    }

    fn spent(&self, usage: Usage, cost: Option<f64>) {
        self.meter.add(usage, cost);
    }

    fn back_off(&self, error: &ProviderError, retries: u32) {
        self.meter.back_off(&error.to_string(), error.retry_after, retries);
    }

    fn check_write(&self, path: &Path) -> std::result::Result<(), String> {
        let Some(policy) = &self.policy else { return Ok(()) };
        let Ok(path) = path.strip_prefix(&policy.root) else { return Ok(()) };
        let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let reason = if path == policy.checklist || is_ours(&path) {
            "belongs to the controller, which ticks the box once your work has passed".to_owned()
        } else if policy.users_files.contains(&path) {
            "is the user's own uncommitted file".to_owned()
        } else if !policy.scope.allows(&path) {
            format!("is outside the scope of this item ({})", policy.scope)
        } else {
            drop(self.reports.send((CoderActivity::Write(path), None)));
            return Ok(());
        };
        Err(format!("Refused: {path} {reason}."))
    }
}
