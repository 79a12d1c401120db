//! `autodev check`: the start of a run, as far as it needs no model, and then its removal.

use std::fmt::{self, Display, Formatter};
use std::sync::{Arc, Mutex};

use codeauto_core::internal::text::{count, table};
use codeauto_core::{AgentBuilder, CancellationToken};
use codeauto_sys::lock;
use serde::Serialize;

use super::recover::dismantle;
use super::{RunContext, announce, readiness, start};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::options::{Mode, Options};
use crate::plan::{Checklist, Kind};
use crate::state::reporter::{Progress, Reporter};
use crate::state::store::{Store, remove_folder};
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
    let origin = Git::open(&agents.host()?)?;
    let real_store = Store::of(&origin)?;
    let _lock = real_store.lock()?;
    options.yes = true;
    let earlier = real_store.load()?;
    let unfinished =
        earlier.as_ref().filter(|state| state.progress.active && options.mode != Mode::Reset);
    if let Some(state) = unfinished {
        reporter.warn(format!(
            "run would go on with {}. This tries that run's settings on what you have checked out.",
            state.location.branch
        ));
        options.prd = options.prd.or(Some(state.config.prd_path.clone()));
        options.verify = options.verify.or(state.config.verify_command.clone());
        options.setup = options.setup.or(state.config.setup_command.clone());
        options.worktree |= state.location.worktree.is_some();
    }
    let mut state = start::state_after(earlier.as_ref(), &options, &origin, &reporter).await?;
    state.config.flags = unfinished.map(|state| state.config.flags.clone()).unwrap_or_default();
    // The last run's state stays as it is, because its report is made from that.
    let store = real_store.of_check();
    remove_folder(&store.path(""))?;
    let agents = start::configure(&mut state, &options, agents, &origin)?;
    if let Err(error) = start::check_models(&mut state, &agents, &reporter) {
        reporter.warn(format!("No model could work: {error}"));
    }
    state.config.notify = None;
    let mut findings = vec![
        ("Plan".to_owned(), describe(&state.config.prd_path, &state.progress.checklist)),
        ("Setup".to_owned(), state.config.setup_command.clone().unwrap_or("none".to_owned())),
    ];
    let users_branch = origin.branch();
    let cx = RunContext::new(state, agents, &origin, store, reporter, interrupt)?;
    let checkout = cx.own_checkout()?;
    announce::listen(&cx, &checkout);
    let tried = cx.meter.with_heartbeat(readiness::get_ready(&cx, &checkout)).await;
    dismantle(&cx, &checkout, users_branch.as_deref())?;
    remove_folder(&cx.store.path(""))?;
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
    let checks = checklist.open_items().filter(|item| item.kind == Kind::Check).count();
    format!(
        "{path}: {} for the model, {checks} that only check, {} for a person, {} passed over",
        count(checklist.open_items().count() - checks, "item"),
        checklist.for_person().len(),
        checklist.passed_over.len(),
    )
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
