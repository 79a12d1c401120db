//! Finds the run that a command is about, or makes a new one.

use codeauto_sys::fs::Lock;

use super::{decide, fresh, resume, sequel};
use crate::disk;
use crate::error::{Result, refuse};
use crate::git::Origin;
use crate::options::{Mode, Options};
use crate::plan::find::Finder;
use crate::plan::{Grouping, detect};
use crate::reporter::Reporter;
use crate::state::{Claim, Run, Runs, State, migrate};

/// What the user's command comes to.
pub(in crate::run) enum Request {
    Work(Box<Chosen>),
    /// The last run is the answer to this command too.
    Completed(Box<State>),
}

pub(in crate::run) struct Chosen {
    pub(in crate::run) claim: Claim,
    pub(in crate::run) plan_lock: Lock,
    pub(in crate::run) state: State,
    pub(in crate::run) is_new: bool,
}

pub(in crate::run) async fn choose(
    runs: &Runs,
    options: &Options,
    reporter: &Reporter,
) -> Result<Request> {
    let origin = &runs.origin;
    let mut earlier = None;
    if let Some(run) = earlier_run(runs, options)? {
        let claim = runs.claim(&run.state.location.branch)?;
        // It may have gone on until a moment ago.
        let mut state = claim.store.load()?.unwrap_or(run.state);
        for note in migrate::take_over(origin, &claim.store, &state)? {
            reporter.note(note);
        }
        let is_unfinished = state.progress.status.is_active() && options.mode != Mode::Reset;
        if is_unfinished || !options.decisions.is_empty() {
            let plan_lock = runs.lock_plan(&state.plan_path())?;
            resume::take_up(&mut state, options, origin, reporter).await?;
            if !options.decisions.is_empty() {
                decide::record(&mut state, &options.decisions, &origin.git)?;
            }
            return Ok(Request::Work(Box::new(Chosen { claim, plan_lock, state, is_new: false })));
        }
        if options.mode != Mode::Reset && sequel::is_all_there_is(&state, options, origin) {
            return Ok(Request::Completed(Box::new(state)));
        }
        earlier = Some(state);
    }
    if options.mode == Mode::Resume {
        return refuse(
            "there is no unfinished run to resume. Start one with codeauto autodev run, or /goal.",
        );
    }
    let claim = runs.claim_new(options.item.as_deref())?;
    let state = new_run(&claim.branch, earlier.as_ref(), options, origin, reporter).await?;
    let plan_lock = runs.lock_plan(&state.plan_path())?;
    Ok(Request::Work(Box::new(Chosen { claim, plan_lock, state, is_new: true })))
}

/// The run that the command would go on with, or build on. Each plan has its own.
pub(in crate::run) fn earlier_run(runs: &Runs, options: &Options) -> Result<Option<Run>> {
    if options.branch.is_some() || !options.decisions.is_empty() {
        return runs.find(options.branch.as_deref());
    }
    let origin = &runs.origin;
    let mut current = runs.current()?;
    if let Some(prd) = &options.prd {
        current.retain(|run| resume::is_about_plan(&run.state, prd, origin));
    } else if options.mode == Mode::Resume {
        current.sort_by_key(|run| run.is_alive);
    } else if let Some(usual) = usual_plan(origin) {
        // A run of another plan is meant only if it waits for this very command.
        let may_wait = |run: &Run| !run.is_alive && run.state.location.folder == origin.git.prefix;
        current.retain(|run| resume::is_about_plan(&run.state, &usual, origin) || may_wait(run));
    }
    current.sort_by_key(|run| !run.state.progress.status.is_active());
    Ok(current.into_iter().next())
}

/// The plan that a new run would take if none is named. One that cannot be read is refused later.
fn usual_plan(origin: &Origin) -> Option<String> {
    let git = &origin.git;
    let workspace = git.workspace();
    let finder = Finder { host: git.host(), workspace: &workspace, grouping: Grouping::Auto };
    finder.best(None).ok().flatten().map(|(path, _)| path)
}

/// The state of a new run, which may build on an `earlier` one.
pub(in crate::run) async fn new_run(
    branch: &str,
    earlier: Option<&State>,
    options: &Options,
    origin: &Origin,
    reporter: &Reporter,
) -> Result<State> {
    let mut options = options.clone();
    if let Some(earlier) = earlier.filter(|_| options.prd.is_none() && options.goal.is_none()) {
        // `add` has put its item in the earlier run's plan, wherever that is.
        let file = origin.file(&earlier.plan_path());
        if usual_plan(origin).is_none() && disk::is_taken(&file) {
            options.prd = Some(file.display().to_string());
        }
    }
    // What the user has named once is better than no verify command, or than the same question again.
    if options.verify.is_none() && detect::verify(&origin.git.workspace()).is_none() {
        let here = earlier.filter(|earlier| earlier.location.folder == origin.git.prefix);
        options.verify = here.and_then(|earlier| earlier.config.verify_command.clone());
    }
    let mut state = fresh::new_state(branch, &options, origin, reporter).await?;
    if let Some(earlier) = earlier {
        if options.mode != Mode::Reset {
            sequel::go_on_from(earlier, &mut state, origin, reporter)?;
        }
        // A run that builds on the last one is to be merged where that one is.
        if state.location.start_branch.as_ref() == Some(&earlier.location.branch) {
            state.location.start_branch.clone_from(&earlier.location.start_branch);
        }
        state.location.slot.clone_from(&earlier.location.slot);
        state.progress.preparation.borrows_environment =
            earlier.progress.preparation.borrows_environment;
    }
    state.set_plan(state.plan.clone());
    Ok(state)
}
