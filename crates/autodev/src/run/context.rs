//! What every step of a run needs, and none changes.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use codeauto_core::internal::SessionChoice;
use codeauto_core::{AgentBuilder, CancellationToken, ToolCall};

use super::message;
use crate::check::{Checker, MODELS_VARIABLES};
use crate::checkout::{Checkout, RepositoryLock, copy, writable_around};
use crate::coder::{Agents, Model, Models};
use crate::error::Result;
use crate::git::Git;
use crate::plan::detect;
use crate::state::meter::Meter;
use crate::state::reporter::{Progress, Reporter};
use crate::state::store::{CALL_FILE, Store};
use crate::state::{Journal, RunConfig, RunLocation, State};

const MAX_ARGUMENT_BYTES: usize = 2_000;
const USUAL_CODER_TIMEOUT_SECONDS: f64 = 3600.0;

#[derive(Clone)]
pub(super) struct RunContext {
    pub(super) config: RunConfig,
    pub(super) location: RunLocation,
    /// The user's own checkout, which is not the run's if that has a worktree.
    pub(super) origin: Git,
    pub(super) store: Store,
    pub(super) builder: AgentBuilder,
    pub(super) models: Models,
    /// For commit messages, the preferred first.
    pub(super) commit_formats: Vec<String>,
    pub(super) journal: Journal,
    pub(super) meter: Meter,
    pub(super) reporter: Reporter,
    lock: RepositoryLock,
}

impl RunContext {
    pub(super) fn new(
        state: State,
        builder: AgentBuilder,
        origin: &Git,
        store: Store,
        reporter: Reporter,
        interrupt: &CancellationToken,
    ) -> Result<Self> {
        let settings = builder.survey()?.0;
        Ok(Self {
            models: Models::of(&state.config, &settings)?,
            config: state.config.clone(),
            location: state.location.clone(),
            origin: state.location.git(origin).at(&origin.root),
            commit_formats: message::formats(settings.commit_format.as_deref())?,
            meter: Meter::new(&state, &store, &reporter, interrupt),
            journal: Journal::open(state, &store)?,
            lock: RepositoryLock::default(),
            store,
            builder,
            reporter,
        })
    }

    /// The same run, with events, notes and spending that are known to be this worker's.
    pub(super) fn for_worker(&self, number: usize) -> Self {
        // A run without workers only borrows a worker's checkout, as a clean copy.
        if self.config.parallel <= 1 {
            return self.clone();
        }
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

    /// The checkout in which items land.
    pub(super) fn own_checkout(&self) -> Result<Checkout> {
        self.checkout(&self.location, self.store.clone())
    }

    /// This makes no files: [`Checkout::create`] does.
    pub(super) fn checkout(&self, location: &RunLocation, store: Store) -> Result<Checkout> {
        let git = location.git(&self.origin);
        let (_, shell) =
            self.builder.clone().setting("sandboxWritable", writable_around(&git)).survey()?;
        let variables = match location.worktree {
            Some(_) => {
                copy::variables(&self.origin, &git.root, &self.state().progress.head.tree())?
            }
            None => Vec::new(),
        };
        let checker = Checker {
            shell: shell.in_workspace(&git.workspace()),
            workspace: git.workspace(),
            variables,
            home: git.host().home.clone(),
            test_report: self.config.test_report.clone(),
            spill_folder: self.store.path("output"),
            timeout: Duration::try_from_secs_f64(self.config.verify_timeout_seconds)
                .unwrap_or(Duration::MAX),
            reporter: self.reporter.clone(),
            halted: self.meter.halted().clone(),
        };
        let (branch, journal, lock) =
            (location.branch.clone(), self.journal.clone(), self.lock.clone());
        Ok(Checkout { git, branch, store, checker, journal, lock, pinned: None })
    }

    /// Agents with this model that work in this checkout.
    pub(super) fn agents(&self, checkout: &Checkout, model: &Model) -> Agents {
        let sessions = self.store.lasting_path("sessions").join(self.location.name());
        let mut builder = model
            .apply(self.builder.clone())
            .worktree(checkout.git.workspace())
            .setting("sandboxWritable", writable_around(&checkout.git))
            .session(SessionChoice::Unlisted(sessions));
        for (name, value) in MODELS_VARIABLES {
            builder = builder.variable(name, value);
        }
        for (name, value) in &checkout.checker.variables {
            builder = builder.variable(name, value);
        }
        let (front_end, file) = (self.reporter.clone(), self.store.path(CALL_FILE));
        let reporter = Reporter::new(move |progress| {
            if let Progress::Calling(call) = &progress {
                // Only `watch` reads this, so no failure here is worth the work's while.
                drop(write_unsynced(&file, call));
            }
            front_end.send(progress);
        });
        let timeout = self.config.coder_timeout_seconds.unwrap_or(USUAL_CODER_TIMEOUT_SECONDS);
        Agents {
            kind: model.kind.clone(),
            git: checkout.git.clone(),
            meter: self.meter.for_model(&model.name),
            timeout: Duration::try_from_secs_f64(timeout).unwrap_or(Duration::MAX),
            builder,
            reporter,
        }
    }

    /// What installs the dependencies, also where the run needed nothing for its own checkout.
    pub(super) fn setup_for_copies(&self) -> Option<String> {
        let detected = || detect::setup(&self.location.git(&self.origin).workspace());
        self.config.setup_command.clone().or_else(detected)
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
