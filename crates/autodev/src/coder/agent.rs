//! The built-in agent as a coder: a fresh context, under the run's limits.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use codeauto_core::internal::{Steering, Supervisor};
use codeauto_core::{
    Agent, AgentBuilder, CancellationToken, Ending, ErrorKind, Event, ProviderError, Turn, Usage,
    async_trait,
};
use codeauto_sys::lock;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::answers::{
    AnswerTool, Decision, Declined, TestFile, Tests, Why, decline_tool, tests_tool, verdict_tool,
};
use super::{Coder, CoderReply, Observer};
use crate::checkout::CoderActivity;
use crate::error::{Error, Result};
use crate::plan::scope::Scope;
use crate::state::Status;
use crate::state::meter::Meter;
use crate::state::reporter::{Progress, Reporter};
use crate::state::store::is_ours;

/// Makes the agents of one checkout.
#[derive(Clone)]
pub(crate) struct Agents {
    pub(crate) builder: AgentBuilder,
    pub(crate) meter: Meter,
    pub(crate) reporter: Reporter,
}

/// What the file tools may write. It only spares the model a rejection: its commands can write more.
pub(crate) struct WritePolicy {
    pub(crate) root: PathBuf,
    pub(crate) scope: Scope,
    pub(crate) checklist: String,
    pub(crate) users_files: BTreeSet<String>,
}

/// A model's yes or no, with its reason. Only a call of its tool counts as either.
pub(crate) enum Judgement {
    Met(String),
    Unmet(String),
    Unknown(String),
}

/// A context that can change nothing, and hands in tests through a tool.
pub(crate) struct TestAuthor {
    reader: Box<dyn Coder>,
    tool: AnswerTool<Tests>,
}

/// The supervisor goes on when the sender is dropped.
type Report = (CoderActivity, Option<oneshot::Sender<()>>);

struct BuiltInCoder {
    reports: UnboundedReceiver<Report>,
    agent: Agent,
    meter: Meter,
    cancel: CancellationToken,
    question: Arc<Mutex<Option<String>>>,
    decline: AnswerTool<Declined>,
}

struct RunSupervisor {
    reports: UnboundedSender<Report>,
    meter: Meter,
    policy: Option<WritePolicy>,
}

impl Agents {
    pub(crate) fn coder(&self, policy: WritePolicy) -> Result<Box<dyn Coder>> {
        let decline = decline_tool();
        self.build(self.builder.clone().tool(decline.clone()), Some(policy), decline)
    }

    /// One that can change nothing.
    pub(crate) fn reader(&self) -> Result<Box<dyn Coder>> {
        // What the user types is for the coder.
        let builder = self.builder.clone().steering(Steering::default());
        self.build(builder.setting("permissionMode", "plan"), None, decline_tool())
    }

    /// Asks a fresh context that can change nothing.
    pub(crate) async fn judge(self, prompt: &str) -> Result<Judgement> {
        let tool = verdict_tool();
        let mut judge = Self { builder: self.builder.tool(tool.clone()), ..self }.reader()?;
        let mut reply = judge.prompt(prompt, &mut |_| Ok(())).await?;
        let mut decision = tool.take();
        if decision.is_none() && !matches!(reply, CoderReply::Question(_)) {
            reply =
                judge.prompt("Give your decision with the verdict tool.", &mut |_| Ok(())).await?;
            decision = tool.take();
        }
        judge.close().await?;
        Ok(match (decision, reply) {
            (Some(Decision { met: true, reason }), _) => Judgement::Met(reason),
            (Some(Decision { met: false, reason }), _) => Judgement::Unmet(reason),
            (None, CoderReply::Question(why) | CoderReply::Aborted(why)) => Judgement::Unknown(why),
            (None, _) => Judgement::Unknown("the model gave no verdict".to_owned()),
        })
    }

    pub(crate) fn test_author(self) -> Result<TestAuthor> {
        let tool = tests_tool();
        Ok(TestAuthor {
            reader: Self { builder: self.builder.tool(tool.clone()), ..self }.reader()?,
            tool,
        })
    }

    fn build(
        &self,
        builder: AgentBuilder,
        policy: Option<WritePolicy>,
        decline: AnswerTool<Declined>,
    ) -> Result<Box<dyn Coder>> {
        let (cancel, question) = (self.meter.halted().child_token(), Arc::new(Mutex::new(None)));
        let (reporter, end_turn, asked) = (self.reporter.clone(), cancel.clone(), question.clone());
        let (sender, reports) = unbounded_channel();
        let commands = sender.clone();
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
        let supervisor = RunSupervisor { reports: sender, meter: self.meter.clone(), policy };
        let agent = builder.supervisor(supervisor).on_event(on_event).build()?;
        Ok(Box::new(BuiltInCoder {
            reports,
            agent,
            meter: self.meter.clone(),
            cancel,
            question,
            decline,
        }))
    }
}

impl TestAuthor {
    pub(crate) async fn ask(&mut self, prompt: &str) -> Result<Vec<TestFile>> {
        self.reader.prompt(prompt, &mut |_| Ok(())).await?;
        Ok(self.tool.take().map(|tests| tests.files).unwrap_or_default())
    }

    pub(crate) async fn close(self) -> Result<()> {
        self.reader.close().await
    }
}

impl BuiltInCoder {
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
        Ok(match (self.decline.take(), turn.ending) {
            (Some(Declined { status: Why::CannotDo, reason }), _) => CoderReply::CannotDo(reason),
            (Some(Declined { status: Why::TestIsWrong, reason }), _) => {
                CoderReply::Disputed(reason)
            }
            (Some(Declined { reason, .. }), Ending::Answered) => CoderReply::AlreadyDone(reason),
            (None, Ending::Answered) => CoderReply::Done(turn.answer),
            (_, ending) => CoderReply::Aborted(ending.to_string()),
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
        self.meter.unless_halted(self.agent.reflect_on_verdicts()).await?;
        self.meter.unless_halted(self.agent.close()).await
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
    async fn before_request(&self) {
        self.report(CoderActivity::Waiting).await;
        self.meter.keep_quiet().await;
        if self.meter.check().is_err() {
            // The halt has cancelled the turn, which drops this future.
            std::future::pending::<()>().await;
        }
    }

    async fn after_request(&self) {
        self.report(CoderActivity::Acting).await;
    }

    fn spent(&self, usage: Usage, cost: Option<f64>) {
        self.meter.add(usage, cost);
    }

    async fn wait_out(&self, error: &ProviderError, retries: u32) {
        self.report(CoderActivity::Waiting).await;
        self.meter.wait_out(error, retries).await;
        self.report(CoderActivity::Acting).await;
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
