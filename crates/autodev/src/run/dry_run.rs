//! `autodev check`: the start of a run, as far as it needs no model. It leaves only the workspace,
//! which the run then finds ready.

use std::fmt::{self, Display, Formatter};
use std::sync::{Arc, Mutex};

use codeauto_core::internal::text::{count, table};
use codeauto_core::{AgentBuilder, CancellationToken};
use codeauto_sys::lock;
use serde::Serialize;

use super::consent::Consent;
use super::context::RunContext;
use super::uncommitted;
use super::workspaces::Workspaces;
use super::{announce, readiness, start};
use crate::error::{Error, Result};
use crate::git::Origin;
use crate::options::{Mode, Options};
use crate::plan::Checklist;
use crate::reporter::{Progress, Reporter};
use crate::state::{Runs, State, Store};
use crate::thread::on_own_thread;

/// What `check` found. The JSON is a released interface.
#[derive(Debug, Default, Serialize)]
pub struct Readiness {
    pub ready: bool,
    /// What was tried, and how it fared.
    findings: Vec<(String, String)>,
    warnings: Vec<String>,
    /// What has to change.
    problem: Option<String>,
}

pub async fn check(
    agents: AgentBuilder,
    options: Options,
    front_end: Reporter,
    interrupt: &CancellationToken,
) -> Result<Readiness> {
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let collected = warnings.clone();
    let reporter = Reporter::new(move |progress| match progress {
        Progress::Warning(warning) => lock(&collected).push(warning),
        progress => front_end.send(progress),
    });
    let work =
        async move |reporter, interrupt| try_start(agents, options, reporter, &interrupt).await;
    let mut readiness = match on_own_thread(reporter, interrupt, work).await {
        Ok(readiness) => readiness,
        Err(Error::Halted) => return Err(Error::Failed("the check was interrupted".to_owned())),
        Err(problem) => Readiness { problem: Some(problem.to_string()), ..Readiness::default() },
    };
    readiness.warnings = std::mem::take(&mut lock(&warnings));
    Ok(readiness)
}

async fn try_start(
    agents: AgentBuilder,
    mut options: Options,
    reporter: Reporter,
    interrupt: &CancellationToken,
) -> Result<Readiness> {
    let runs = Runs::open(Origin::open(&agents.host()?)?)?;
    let consent = Consent::new(&runs, &options);
    options.yes = true;
    let earlier = start::earlier_run(&runs, &options)?.map(|run| run.state);
    let is_unfinished =
        |state: &&State| state.progress.status.is_active() && options.mode != Mode::Reset;
    let unfinished = earlier.as_ref().filter(is_unfinished);
    if let Some(state) = unfinished {
        reporter.warn(format!(
            "run would go on with {}. This tries that run's settings on what you have checked out.",
            state.location.branch
        ));
        options.prd = options.prd.or(Some(state.config.prd_path.clone()));
        options.verify = options.verify.or(state
            .config
            .verify_command
            .clone()
            .filter(|_| !state.config.adopts_checks));
        options.setup = options.setup.or(state.config.setup_command.clone());
    }
    options.no_review |=
        unfinished.is_some_and(|it| it.config.skips_review) && options.review.is_none();
    let claim = runs.claim_new(None)?;
    let mut state =
        start::new_run(&claim.branch, earlier.as_ref(), &options, &runs.origin, &reporter).await?;
    state.config.flags = unfinished.map(|state| state.config.flags.clone()).unwrap_or_default();
    // Nobody is to take this for a run.
    let folder = tempfile::tempdir()?;
    let store = Store::new(folder.path(), "check", folder.path());
    let agents = start::configure(&mut state, &options, agents, &runs.origin)?;
    if let Err(error) = start::check_models(&mut state, &agents, &reporter) {
        reporter.warn(format!("No model could work: {error}"));
    }
    state.config.notify = None;
    let mut findings = vec![("Plan".to_owned(), describe(&state.config.prd_path, &state.plan))];
    let cx = RunContext::new(state, agents, &runs, store, reporter, interrupt)?;
    let mut own = Workspaces::of_run(&cx)?;
    announce::listen(&cx)?;
    uncommitted::name_all(&cx);
    let tried =
        cx.meter.with_heartbeat(readiness::get_ready(&cx, &mut own.checks, &consent, &[])).await;
    own.give_back(&runs)?;
    let problem = match tried {
        Ok(more) => {
            findings.extend(more);
            None
        }
        Err(Error::Halted) => return Err(Error::Halted),
        Err(problem) => Some(problem.to_string()),
    };
    Ok(Readiness { ready: problem.is_none(), findings, problem, warnings: Vec::new() })
}

fn describe(path: &str, checklist: &Checklist) -> String {
    if checklist.items.is_empty() {
        return format!("the model would draft {path}");
    }
    let mut text = format!(
        "{path}: {} for the model, {} for a person, {} passed over",
        count(checklist.open_items().count(), "item"),
        checklist.for_person().len(),
        checklist.passed_over.len(),
    );
    if !checklist.background.is_empty() {
        let headings = count(checklist.background.len(), "heading");
        text.push_str(&format!(", {headings} with no box, which autodev plan names"));
    }
    text
}

impl Display for Readiness {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.findings.is_empty() {
            writeln!(f, "{}\n", table(self.findings.iter().cloned()))?;
        }
        for warning in &self.warnings {
            writeln!(f, "Warning: {warning}")?;
        }
        match &self.problem {
            Some(problem) => write!(f, "Not ready: {problem}"),
            None => write!(f, "Ready. codeauto autodev run, with the same flags, starts the work."),
        }
    }
}
