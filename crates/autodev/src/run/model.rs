//! The model's part: an agent with a fresh context, under the run's limits.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use codeauto_core::{
    Agent, AgentBuilder, CancellationToken, Ending, ErrorKind, Event, ProviderError, SessionChoice,
    Supervisor, Usage, async_trait,
};
use codeauto_sys::lock;

use super::Run;
use super::decline::{DeclineTool, Declined};
use crate::bench::{Bench, is_ours};
use crate::check::MODELS_VARIABLES;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::meter::Meter;
use crate::progress::Progress;
use crate::scope::Scope;
use crate::state::Status;

pub(crate) struct Model {
    agent: Agent,
    meter: Meter,
    cancel: CancellationToken,
    question: Arc<Mutex<Option<String>>>,
    decline: DeclineTool,
}

/// How the model's turn ended.
pub(crate) enum Said {
    Answer(String),
    Question(String),
    /// With the reason why the turn broke off.
    Nothing(String),
}

/// What the file tools may write.
struct Fence {
    root: PathBuf,
    scope: Scope,
    checklist: String,
    users_files: BTreeSet<String>,
}

struct Overseer {
    meter: Meter,
    fence: Option<Fence>,
}

impl Run {
    pub(super) fn coder(&self, scope: &Scope, bench: &Bench) -> Result<Model> {
        let (root, checklist) = (self.git.root.clone(), self.state.checklist_path());
        let users_files = bench.users_files().clone();
        let fence = Fence { root, scope: scope.clone(), checklist, users_files };
        let decline = DeclineTool::default();
        let agents = self.agents.clone().setting("sandboxWritable", writable_around(&self.git));
        Ok(Model { decline: decline.clone(), ..self.model(agents.tool(decline), Some(fence))? })
    }

    /// A model that can change nothing.
    pub(crate) fn reader(&self, agents: AgentBuilder) -> Result<Model> {
        self.model(agents.setting("permissionMode", "plan"), None)
    }

    fn model(&self, agents: AgentBuilder, fence: Option<Fence>) -> Result<Model> {
        let (cancel, question) = (self.meter.halted().child_token(), Arc::new(Mutex::new(None)));
        let (reporter, end_turn, asked) = (self.reporter.clone(), cancel.clone(), question.clone());
        let on_event = move |event| match event {
            Event::Question(question) => {
                *lock(&asked) = Some(question.text);
                end_turn.cancel();
            }
            Event::ToolStarted { call, .. } => reporter.send(Progress::Calling(call)),
            Event::Notice(notice) => reporter.note(format!("  {notice}")),
            Event::Warning(warning) => reporter.warn(warning),
            // An approval is denied by being dropped.
            _ => {}
        };
        let agents = agents.worktree(&self.checker.workspace);
        let agents = MODELS_VARIABLES
            .iter()
            .fold(agents, |agents, (name, value)| agents.variable(name, value));
        let agents = self
            .checker
            .variables
            .iter()
            .fold(agents, |agents, (name, value)| agents.variable(name, value));
        let sessions =
            SessionChoice::Unlisted(self.store.lasting_path("sessions").join(self.state.name()));
        let agent = agents
            .session(sessions)
            .supervisor(Overseer { meter: self.meter.clone(), fence })
            .on_event(on_event)
            .build()?;
        Ok(Model {
            agent,
            meter: self.meter.clone(),
            cancel,
            question,
            decline: DeclineTool::default(),
        })
    }
}

/// In a monorepo, installs and builds write to its root.
pub(crate) fn writable_around(git: &Git) -> Vec<String> {
    Vec::from_iter((!git.prefix.is_empty()).then(|| git.root.to_string_lossy().into_owned()))
}

impl Model {
    /// What it told `decline_item` in its last turn.
    pub(super) fn take_declined(&self) -> Option<Declined> {
        self.decline.take()
    }

    /// Scores the lessons that the attempt cited. `failure` is the output of the check that failed.
    pub(super) fn hear_verdict(&mut self, failure: Option<&str>) {
        self.agent.hear_verdict(failure);
    }

    /// Ends its session, with a lesson for later items if a check has failed on this one.
    pub(crate) async fn dismiss(mut self) -> Result<()> {
        self.meter.unless_halted(self.agent.reflect_on_verdicts()).await?;
        self.meter.unless_halted(self.agent.close()).await
    }

    pub(crate) async fn tell(&mut self, prompt: &str) -> Result<Said> {
        let turn = self.agent.run(prompt, &self.cancel).await;
        // Nothing of the model's may still be at work while its work is checked.
        self.agent.end_tasks();
        if let Ending::Failed(error) = &turn.ending
            && matches!(error.kind, ErrorKind::Auth | ErrorKind::Billing | ErrorKind::NotFound)
        {
            self.meter.halt(Status::Stopped, turn.ending.to_string());
        }
        match (lock(&self.question).take(), &turn.ending) {
            (Some(question), _) => Ok(Said::Question(question)),
            _ if self.meter.halted().is_cancelled() => Err(Error::Halted),
            (None, Ending::Answered) => Ok(Said::Answer(turn.answer)),
            (None, ending) => Ok(Said::Nothing(ending.to_string())),
        }
    }
}

#[async_trait]
impl Supervisor for Overseer {
    async fn before_request(&self) {
        self.meter.keep_quiet().await;
        if self.meter.check().is_err() {
            // The halt has cancelled the turn, which drops this future.
            tokio::time::sleep(Duration::MAX).await;
        }
    }

    fn spent(&self, usage: Usage, cost: Option<f64>) {
        self.meter.add(usage, cost);
    }

    async fn wait_out(&self, error: &ProviderError, retries: u32) {
        self.meter.wait_out(error, retries).await;
    }

    fn check_write(&self, path: &Path) -> std::result::Result<(), String> {
        let Some((fence, path)) = self
            .fence
            .as_ref()
            .and_then(|fence| Some((fence, path.strip_prefix(&fence.root).ok()?)))
        else {
            return Ok(());
        };
        let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let reason = if path == fence.checklist || is_ours(&path) {
            "belongs to the controller, which ticks the box once your work has passed".to_owned()
        } else if fence.users_files.contains(&path) {
            "is the user's own uncommitted file".to_owned()
        } else if !fence.scope.holds(&path) && !fence.scope.holds_manifest_of(&path) {
            format!("is outside the scope of this item ({})", fence.scope)
        } else {
            return Ok(());
        };
        Err(format!("Refused: {path} {reason}."))
    }
}
