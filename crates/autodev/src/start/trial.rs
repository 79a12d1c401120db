//! `autodev check`: the start of a run, as far as it needs no model, and then its removal.

use std::fmt::{self, Display, Formatter};
use std::sync::{Arc, Mutex};

use codeauto_core::text::{count, table};
use codeauto_core::{AgentBuilder, CancellationToken};
use codeauto_sys::lock;
use serde::Serialize;

use super::{assemble, fresh};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::plan::{Checklist, Kind};
use crate::progress::{Progress, Reporter};
use crate::store::{Store, remove_folder};
use crate::{Mode, Options};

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
    let mut readiness = Readiness::default();
    match try_start(agents, options, reporter, interrupt, &mut readiness.findings).await {
        Ok(()) => readiness.ready = true,
        Err(Error::Halted) => return Err(Error::Failed("the check was interrupted".to_owned())),
        Err(problem) => readiness.problem = Some(problem.to_string()),
    }
    readiness.warnings = std::mem::take(&mut lock(&warnings));
    Ok(readiness)
}

async fn try_start(
    agents: AgentBuilder,
    mut options: Options,
    reporter: Reporter,
    interrupt: &CancellationToken,
    findings: &mut Vec<(String, String)>,
) -> Result<()> {
    let origin = Git::open(&agents.host()?)?;
    let real_store = Store::of(&origin)?;
    let _lock = real_store.lock()?;
    options.yes = true;
    let unfinished = real_store.load()?.filter(|state| state.active && options.mode != Mode::Reset);
    if let Some(state) = &unfinished {
        reporter.warn(format!(
            "run would go on with {}. This tries that run's settings on what you have checked out.",
            state.branch
        ));
        options.prd = options.prd.or(Some(state.prd_path.clone()));
        options.verify = options.verify.or(state.verify_command.clone());
        options.setup = options.setup.or(state.setup_command.clone());
        options.worktree |= state.worktree.is_some();
    }
    let mut state = fresh::new_state(&options, &origin, &reporter).await?;
    state.flags = unfinished.map(|state| state.flags).unwrap_or_default();
    // The last run's state stays as it is, because its report is made from that.
    let store = real_store.of_check();
    remove_folder(&store.path(""))?;
    let mut run = assemble(state, &options, agents, &origin, store.clone(), reporter, interrupt)?;
    if let Err(error) = run.agents.clone().build() {
        run.reporter.warn(format!("No model could work: {error}"));
    }
    findings.push(("Plan".to_owned(), describe(&run.state.prd_path, &run.checklist)));
    findings
        .push(("Setup".to_owned(), run.state.setup_command.clone().unwrap_or("none".to_owned())));
    let start = origin.branch();
    let ready = run.meter.clone().beside(run.get_ready()).await;
    run.dismantle(start.as_deref())?;
    remove_folder(&store.path(""))?;
    findings.extend(ready?);
    Ok(())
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
