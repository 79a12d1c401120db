//! What every step of a run needs, and none changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use codeauto_core::internal::mask::Mask;
use codeauto_core::internal::seal::{Refusal, Refusals};
use codeauto_core::internal::{SessionChoice, browser, is_secret};
use codeauto_core::{AgentBuilder, CancellationToken, ToolCall};

use super::plan_file::PlanFile;
use super::{hand_over, message, recover};
use crate::check::NO_BYTECODE;
use crate::coder::{Agents, Model, ModelKind, Models};
use crate::disk;
use crate::error::Result;
use crate::gates;
use crate::git::{Origin, Revision, RunRepo, Status, TreeId, trees};
use crate::meter::Meter;
use crate::reporter::{Progress, Reporter};
use crate::state::{Journal, RunConfig, RunEvent, RunLocation, Runs, State, Store};
use crate::workspace::{CHECKS, Hooks, Neighbours, Slot, Workspace};

/// The documents that Spec Kit, Kiro and OpenSpec keep beside their tasks.
const COMPANIONS: [&str; 5] = ["spec.md", "plan.md", "requirements.md", "proposal.md", "design.md"];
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
    pub(super) browser: Option<PathBuf>,
    pub(super) mask: Mask,
    /// Those that the state does not have yet.
    pub(super) refusals: Refusals,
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
        let mask = Mask::default();
        let meter = Meter::new(&state, &store, &reporter, interrupt, &slot.folder);
        Ok(Self {
            builder: builder.masking(mask.clone()),
            browser: browser::find(origin.git.host()),
            refusals: Refusals::default(),
            config: state.config.clone(),
            location: state.location.clone(),
            users_files: Arc::new(users_files),
            plan_file: Arc::new(PlanFile::new(&state, &origin)),
            hooks: Hooks::find(&slot)?,
            neighbours: Neighbours::find(&origin, &state.location.start_commit)?,
            slot: Arc::new(slot),
            journal: Journal::open(state, &store)?,
            models,
            commit_formats,
            store,
            mask,
            meter,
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

    /// An item may bring it, so it is not a part of the configuration.
    pub(super) fn verify(&self) -> Option<String> {
        self.state().verify().cloned()
    }

    pub(super) fn repo(&self) -> &RunRepo {
        &self.slot.repo
    }

    /// The user's checkout.
    pub(super) fn origin(&self) -> &Origin {
        &self.slot.repo.origin
    }

    /// The plan's requirements, and the documents that its tool keeps beside it. They are named from the run's folder.
    pub(super) fn documents(&self) -> Vec<String> {
        let mut paths = Vec::from_iter(self.config.spec_path.clone());
        if let Some(folder) = self.config.prd_path.strip_suffix("tasks.md") {
            paths.extend(COMPANIONS.map(|name| format!("{folder}{name}")));
        }
        // A project names its own plan, and must not get at another file of the user's that way.
        let origin = self.origin();
        let is_document = |file: PathBuf| {
            file.is_file()
                && file.starts_with(origin.root())
                && !is_secret(&file, origin.git.host())
        };
        paths.retain(|path| {
            disk::resolve(&origin.git.workspace().join(path)).is_ok_and(is_document)
        });
        paths
    }

    /// What the next change builds on: the head's tree, with the plan as it is now.
    pub(super) fn base(&self, workspace: &mut Workspace) -> Result<TreeId> {
        self.base_of(&self.state(), workspace)
    }

    /// The same for an earlier `state`. This also tells `workspace` what the run knew then.
    pub(super) fn base_of(&self, state: &State, workspace: &mut Workspace) -> Result<TreeId> {
        workspace.head.clone_from(&state.progress.head);
        workspace.commands.verify = state.verify().cloned();
        workspace.known_failures.clone_from(&state.progress.known_failures);
        let tree = self.repo().tree_of_commit(&state.progress.head)?;
        self.plan_file.put_in(workspace, &tree, &state.plan)
    }

    pub(super) fn record_refusals(&self, mut refusals: BTreeSet<Refusal>) -> Result<()> {
        refusals.retain(|refusal| !self.state().progress.refusals.contains(refusal));
        if refusals.is_empty() {
            Ok(())
        } else {
            self.journal.record(RunEvent::Refused { refusals })
        }
    }

    /// Keeps a change on a ref, but for its files that hold a secret. `None` if there is no change.
    pub(super) fn keep(
        &self,
        state: &State,
        [from, to]: [&TreeId; 2],
        message: &str,
    ) -> Result<Option<Revision>> {
        if from == to {
            return Ok(None);
        }
        let git = &self.repo().git;
        let mut leaks = gates::leaks(git, [from, to], &git.changes(from, to)?, &self.mask)?;
        leaks.retain(|leak| leak.is_users_secret());
        let to =
            &trees::take(git, to, from, &Vec::from_iter(leaks.into_iter().map(|leak| leak.path)))?;
        self.repo().keep(&self.location.branch, &state.progress.head, [from, to], message).map(Some)
    }

    /// Agents with this model that work in this workspace.
    pub(super) fn agents(&self, workspace: &mut Workspace, model: &Model) -> Result<Agents> {
        if matches!(model.kind, ModelKind::Outside(_)) {
            workspace.withhold_secrets(&self.mask)?;
        }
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
