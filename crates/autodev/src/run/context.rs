//! What every step of a run needs, and none changes.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use codeauto_core::internal::SessionChoice;
use codeauto_core::{AgentBuilder, CancellationToken, ToolCall};

use super::plan_file::PlanFile;
use super::{hand_over, message, recover};
use crate::check::NO_BYTECODE;
use crate::coder::{Agents, Model, Models};
use crate::error::Result;
use crate::git::{Origin, Revision, RunRepo, Status, TreeId};
use crate::meter::Meter;
use crate::reporter::{Progress, Reporter};
use crate::state::{Journal, RunConfig, RunLocation, Runs, State, Store};
use crate::workspace::{CHECKS, Hooks, Neighbours, Slot, Workspace};

const MAX_ARGUMENT_BYTES: usize = 2_000;
const USUAL_CODER_TIMEOUT_SECONDS: f64 = 3600.0;

#[derive(Clone)]
pub(super) struct RunContext {
    pub(super) config: RunConfig,
    pub(super) location: RunLocation,
    pub(super) slot: Arc<Slot>,
    /// The user's uncommitted files, as they were when the command was given.
    pub(super) users_files: Arc<Status>,
    pub(super) plan_file: Arc<PlanFile>,
    pub(super) hooks: Option<Hooks>,
    pub(super) neighbours: Neighbours,
    pub(super) store: Store,
    pub(super) builder: AgentBuilder,
    pub(super) models: Models,
    /// For commit messages, the preferred first.
    pub(super) commit_formats: Vec<String>,
    pub(super) journal: Journal,
    pub(super) meter: Meter,
    pub(super) reporter: Reporter,
}

impl RunContext {
    /// Leases a slot, and keeps whatever a run that died has left there.
    pub(super) fn new(
        mut state: State,
        builder: AgentBuilder,
        runs: &Runs,
        store: Store,
        reporter: Reporter,
        interrupt: &CancellationToken,
    ) -> Result<Self> {
        let settings = builder.survey()?.0;
        let models = Models::of(&state.config, &settings)?;
        let commit_formats = message::formats(settings.commit_format.as_deref())?;
        let mut origin = runs.origin.clone();
        origin.git.prefix.clone_from(&state.location.folder);
        let slot = Slot::lease(&origin, state.location.slot.as_deref())?;
        recover::rescue_attempts(&slot, &reporter)?;
        state.location.slot = Some(slot.folder.clone());
        state.location.worktree = state.config.leaves_checkout.then(|| slot.root_of(CHECKS));
        let users_files = origin.status()?;
        if state.progress.users_checkout.is_empty() {
            state.progress.users_checkout = hand_over::digest_of(&origin, &users_files, &state);
        }
        Ok(Self {
            config: state.config.clone(),
            location: state.location.clone(),
            users_files: Arc::new(users_files),
            plan_file: Arc::new(PlanFile::new(&state, &origin)),
            hooks: Hooks::find(&slot)?,
            neighbours: Neighbours::find(&origin, &state.location.start_commit)?,
            slot: Arc::new(slot),
            meter: Meter::new(&state, &store, &reporter, interrupt),
            journal: Journal::open(state, &store)?,
            models,
            commit_formats,
            store,
            builder,
            reporter,
        })
    }

    /// The same run, with events, notes and spending that are known to be this worker's.
    pub(super) fn for_worker(&self, number: usize) -> Self {
        Self {
            journal: self.journal.for_worker(number),
            meter: self.meter.for_worker(),
            reporter: self.reporter.for_worker(number),
            ..self.clone()
        }
    }

    pub(super) fn state(&self) -> Arc<State> {
        self.journal.state()
    }

    pub(super) fn repo(&self) -> &RunRepo {
        &self.slot.repo
    }

    /// The user's checkout.
    pub(super) fn origin(&self) -> &Origin {
        &self.slot.repo.origin
    }

    /// What the next change builds on: the head's tree, with the plan as it is now.
    pub(super) fn base(&self, workspace: &mut Workspace) -> Result<TreeId> {
        self.base_of(&self.state(), workspace)
    }

    /// The same for an earlier `state`. This also tells `workspace` what the run knew then.
    pub(super) fn base_of(&self, state: &State, workspace: &mut Workspace) -> Result<TreeId> {
        workspace.head.clone_from(&state.progress.head);
        workspace.known_failures.clone_from(&state.progress.known_failures);
        let tree = self.repo().tree_of_commit(&state.progress.head)?;
        self.plan_file.put_in(workspace, &tree, &state.plan)
    }

    /// Keeps a change on a ref. `None` if there is no change.
    pub(super) fn keep(
        &self,
        state: &State,
        [from, to]: [&TreeId; 2],
        message: &str,
    ) -> Result<Option<Revision>> {
        if from == to {
            return Ok(None);
        }
        self.repo().keep(&self.location.branch, &state.progress.head, [from, to], message).map(Some)
    }

    /// Agents with this model that work in this workspace.
    pub(super) fn agents(&self, workspace: &mut Workspace, model: &Model) -> Result<Agents> {
        let builder = model
            .apply(workspace.builder()?)
            .session(SessionChoice::Unlisted(self.store.sessions()))
            .variable(NO_BYTECODE.0, NO_BYTECODE.1);
        let front_end = self.reporter.clone();
        let file = self.store.call_file();
        let reporter = Reporter::new(move |progress| {
            if let Progress::Calling(call) = &progress {
                // Only `watch` reads this, so no failure here is worth the work's while.
                drop(write_unsynced(&file, call));
            }
            front_end.send(progress);
        });
        let timeout = self.config.coder_timeout_seconds.unwrap_or(USUAL_CODER_TIMEOUT_SECONDS);
        Ok(Agents {
            kind: model.kind.clone(),
            repo: self.repo().clone(),
            root: workspace.root().to_owned(),
            head: workspace.head.clone(),
            meter: self.meter.for_model(&model.name),
            timeout: Duration::try_from_secs_f64(timeout).unwrap_or(Duration::MAX),
            builder,
            reporter,
        })
    }
}

/// Keeps only the short arguments, which name what the call is about.
fn write_unsynced(file: &Path, call: &ToolCall) -> std::io::Result<()> {
    let mut call = call.clone();
    if let Some(arguments) = call.input.as_object_mut() {
        arguments
            .retain(|_, value| value.as_str().is_some_and(|text| text.len() <= MAX_ARGUMENT_BYTES));
    }
    std::fs::write(file, serde_json::to_vec(&call)?)
}
