//! From the user's request to a run that is ready to go. Whatever can be refused is refused here,
//! before any tokens are spent.

mod draft;
mod fresh;
mod prepare;
mod readiness;
mod resume;
mod selection;
mod trial;

use std::time::Duration;

use codeauto_core::{AgentBuilder, CancellationToken};

pub(crate) use self::readiness::hook_in;
pub use self::trial::{Readiness, check};
use crate::bench::is_ours;
use crate::check::Checker;
use crate::error::{Error, Result, refuse};
use crate::git::Git;
use crate::meter::Meter;
use crate::plan::Checklist;
use crate::progress::Reporter;
use crate::report::{Report, plan_summary};
use crate::run::{Run, recover_from_crash, writable_around};
use crate::scope::Scope;
use crate::state::{State, Status};
use crate::store::Store;
use crate::{Evidence, Mode, Options, copy, detect, message};

/// Starts or takes up a run, and works until it ends. `interrupt` pauses it.
pub async fn run(
    agents: AgentBuilder,
    options: Options,
    reporter: Reporter,
    interrupt: &CancellationToken,
) -> Result<Report> {
    let origin = Git::open(&agents.host()?)?;
    let store = Store::of(&origin)?;
    let _lock = store.lock()?;
    let mut earlier = store.load()?;
    if let Some(state) = earlier
        .as_mut()
        .filter(|state| state.worktree.as_ref().is_none_or(|worktree| worktree.exists()))
    {
        recover_from_crash(state, &store, &origin.of_run(state), &reporter)?;
    }
    let (last_run, start) = (earlier.clone(), origin.branch());
    let state = match earlier {
        Some(state) if state.active && options.mode != Mode::Reset => {
            resume::take_up(state, &options, &origin, &reporter).await?
        }
        Some(state)
            if options.mode != Mode::Reset
                && resume::is_all_there_is(&state, &options, &origin) =>
        {
            return Report::of(&state, &origin);
        }
        _ if options.mode == Mode::Resume => {
            return refuse(
                "there is no unfinished run to resume. Start one with codeauto autodev run, or /goal.",
            );
        }
        earlier => {
            let mut state = fresh::new_state(&options, &origin, &reporter).await?;
            // A run that builds on the last one is to be merged where that one is.
            if let Some(earlier) =
                earlier.filter(|earlier| state.start_branch.as_ref() == Some(&earlier.branch))
            {
                state.start_branch = earlier.start_branch;
            }
            state
        }
    };
    let mut run = assemble(state, &options, agents, &origin, store, reporter, interrupt)?;
    check_models(&mut run.state, &run.agents, &run.reporter)?;
    let is_new = last_run.as_ref().is_none_or(|last| last.branch != run.state.branch);
    // A run in a worktree has that checkout to itself too.
    let worktree_store = run
        .state
        .worktree
        .as_ref()
        .filter(|_| run.state.is_prepared)
        .map(|_| Store::of(&run.git))
        .transpose()?;
    let _worktree_lock = worktree_store.map(|store| store.lock()).transpose()?;
    let start_up = run.meter.clone().beside(begin(&mut run, options.yes)).await;
    match start_up {
        Err(error)
            if run.checklist.items.is_empty() || (is_new && matches!(error, Error::Refused(_))) =>
        {
            run.dismantle(start.as_deref())?;
            run.store.forget(&run.state, last_run.as_ref().filter(|_| is_new))?;
            return Err(match (error, run.meter.why_halted()) {
                (Error::Halted, why) => {
                    Error::Failed(why.map_or("interrupted".to_owned(), |(_, reason)| reason))
                }
                (error, _) => error,
            });
        }
        Err(Error::Refused(problem)) => {
            run.go(refuse(&problem)).await?;
            return refuse(problem);
        }
        start_up => run.go(start_up).await?,
    }
    Report::of(&run.state, &origin)
}

/// A checklist is drafted only once it is known that the run can work.
async fn begin(run: &mut Run, is_draft_approved: bool) -> Result<()> {
    let needs_draft = run.checklist.items.is_empty();
    if !needs_draft {
        run.reporter.note(plan_summary(&run.state, &run.checklist));
    }
    run.get_ready().await?;
    if needs_draft {
        run.draft_checklist(is_draft_approved).await?;
        run.reporter.note(plan_summary(&run.state, &run.checklist));
    }
    Ok(())
}

fn assemble(
    mut state: State,
    options: &Options,
    agents: AgentBuilder,
    origin: &Git,
    store: Store,
    reporter: Reporter,
    interrupt: &CancellationToken,
) -> Result<Run> {
    apply_limits(&mut state, options)?;
    check_identity(origin)?;
    let (git, checklist) = (origin.of_run(&state), state.parsed_checklist()?);
    for scope in checklist.items.iter().map(|item| &item.scope).chain([&state.scope]) {
        Scope::new(scope, "")?;
    }
    let agents = agents.setting("commitFormat", options.commit_format.clone());
    let agents = agents.weaker_settings(std::mem::take(&mut state.flags));
    for flag in agents.given_settings().iter().filter(|(_, value)| !value.is_null()) {
        state.flags.retain(|other| other != flag);
        state.flags.push(flag.clone());
    }
    let agents = agents.weaker_settings(vec![("permissionMode".to_owned(), "auto".into())]);
    let origin = git.at(&origin.root);
    let agents = agents.workspace(origin.workspace());
    check_evidence_is_possible(&state, &checklist)?;
    let settings = agents.survey()?.0;
    if settings.mode == codeauto_core::Mode::Plan {
        return refuse(
            "plan mode changes nothing, so no item could be done. Choose another permission mode.",
        );
    }
    let formats = message::formats(settings.commit_format.as_deref())?;
    let timeout =
        Duration::try_from_secs_f64(state.verify_timeout_seconds).unwrap_or(Duration::MAX);
    let checker = checker_for(&git, &origin, &state.head, &agents, &store, timeout, &reporter)?;
    let meter = Meter::new(&state, &store, &reporter, interrupt);
    (state.active, state.status, state.reason) = (true, Status::Running, None);
    Ok(Run {
        state,
        checklist,
        store,
        agents,
        git,
        checker,
        meter,
        reporter,
        origin,
        formats,
        warden: None,
    })
}

/// Runs commands in the checkout `git`, which may be a copy of `origin` at `commit`.
pub(crate) fn checker_for(
    git: &Git,
    origin: &Git,
    commit: &str,
    agents: &AgentBuilder,
    store: &Store,
    timeout: Duration,
    reporter: &Reporter,
) -> Result<Checker> {
    let shell = agents.clone().setting("sandboxWritable", writable_around(git)).survey()?.1;
    Ok(Checker {
        shell: shell.in_workspace(&git.workspace()),
        workspace: git.workspace(),
        variables: if git.root == origin.root {
            Vec::new()
        } else {
            copy::variables(origin, &git.root, commit)?
        },
        spill_folder: store.path("output"),
        timeout,
        reporter: reporter.clone(),
    })
}

/// The options that may be given again to a run that is taken up.
fn apply_limits(state: &mut State, options: &Options) -> Result<()> {
    state.max_iterations = options.max_iterations.unwrap_or(state.max_iterations);
    state.on_failure = options.on_failure.unwrap_or(state.on_failure);
    state.tests_may_change |= options.tests_may_change;
    state.require = options.require.unwrap_or(state.require);
    state.skips_proof =
        (state.skips_proof || options.no_prove) && state.require != Evidence::Proven;
    if options.no_prove && !state.skips_proof {
        return refuse(
            "--no-prove cannot go with --require proven. Leave one out, or pass --require checked.",
        );
    }
    state.review = options.review.clone().or(state.review.take());
    state.parallel = options.parallel.unwrap_or(state.parallel);
    state.no_redo |= options.no_redo;
    state.notify =
        options.notify.clone().or(state.notify.take()).filter(|command| !command.trim().is_empty());
    state.done_when =
        options.done_when.clone().or(state.done_when.take()).filter(|text| !text.trim().is_empty());
    state.verify_timeout_seconds = options
        .verify_timeout
        .map_or(state.verify_timeout_seconds, |timeout| timeout.as_secs_f64());
    state.budget.tokens = options.budget_tokens.or(state.budget.tokens);
    state.budget.usd = options.budget_usd.or(state.budget.usd);
    state.budget.seconds =
        options.budget_time.map(|time| time.as_secs_f64()).or(state.budget.seconds);
    if options.setup.is_some() && options.setup != state.setup_command {
        (state.setup_command, state.needs_setup) = (options.setup.clone(), state.is_prepared);
    }
    if !options.scope.is_empty() {
        state.scope.clone_from(&options.scope);
    }
    if options.verify.is_some() && options.verify != state.verify_command {
        state.verify_command = options.verify.clone().filter(|command| !command.trim().is_empty());
        (state.baseline, state.has_tried_copy) = (None, false);
    }
    if let Some(docs) = &options.docs {
        state.docs = Some(detect::docs_folder(docs)?);
    }
    state.docs.take_if(|_| options.no_docs);
    Ok(())
}

fn check_evidence_is_possible(state: &State, checklist: &Checklist) -> Result<()> {
    let unchecked = checklist.open_items().find(|item| {
        item.kind.needs_model() && item.commands().is_empty() && state.wants(&item.id)
    });
    match unchecked
        .filter(|_| state.verify_command.is_none() && state.require > Evidence::Unverified)
    {
        Some(item) => refuse(format!(
            "\"{}\" cannot be {}, because no command checks it. Pass --verify CMD.",
            item.text, state.require
        )),
        None => Ok(()),
    }
}

fn check_models(state: &mut State, agents: &AgentBuilder, reporter: &Reporter) -> Result<()> {
    let settings = agents.survey()?.0;
    if !state.no_redo || state.review.is_some() {
        match agents.clone().build() {
            Ok(_) => {}
            Err(error) if state.sources.is_empty() || state.review.is_some() => {
                return Err(error.into());
            }
            Err(_) => {
                reporter
                    .note("No model is set up, so an item that cannot land is parked, not redone.");
                state.no_redo = true;
            }
        }
    }
    let others = [&settings.task_model, &settings.fallback_model, &state.review];
    let models = others.into_iter().flatten().filter(|model| !model.is_empty());
    for model in [&settings.model].into_iter().chain(models).filter(|_| state.budget.usd.is_some())
    {
        let price = agents.clone().setting("model", model.as_str()).survey()?.0.facts.price;
        if price.is_none() || state.used.spend.cost.is_none() {
            return refuse(format!(
                "--budget-usd needs a price for every token, and {model} has or had none. Add it to the prices setting, or use --budget-tokens."
            ));
        }
    }
    Ok(())
}

fn check_identity(git: &Git) -> Result<()> {
    if ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
        .iter()
        .any(|identity| git.ask(&["var", identity]).is_none())
    {
        return refuse(
            "git has no identity to commit with. Set one: git config --global user.name NAME; git config --global user.email ADDRESS",
        );
    }
    Ok(())
}

/// Refuses a tree with changes that a commit would mix up with the model's.
fn check_is_clean(git: &Git, allowed: &[String], cure: &str) -> Result<()> {
    let mut changed = git.status()?.tracked;
    changed.retain(|path| !allowed.contains(path) && !is_ours(path));
    if !changed.is_empty() {
        changed.truncate(10);
        return refuse(format!(
            "there are uncommitted changes in {}. Commit or stash them, or {cure}.",
            changed.join(", ")
        ));
    }
    if git
        .paths_of(&["MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"])?
        .iter()
        .any(|path| path.exists())
    {
        return refuse(format!("a merge or rebase is under way. Finish it, or {cure}."));
    }
    Ok(())
}
