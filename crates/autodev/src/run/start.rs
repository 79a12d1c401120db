//! From the user's request to a run that is ready to go. Whatever can be refused is refused here,
//! before any tokens are spent.

mod decide;
mod draft;
mod fresh;
mod models;
mod resume;
mod selection;

use codeauto_core::AgentBuilder;

pub(super) use self::draft::draft_checklist;
pub(super) use self::models::{check_models, needs_models};
use crate::error::{Result, refuse};
use crate::git::Git;
use crate::options::{Mode, Options};
use crate::plan::Evidence;
use crate::plan::detect;
use crate::plan::scope::Scope;
use crate::state::State;
use crate::state::reporter::Reporter;
use crate::state::store::is_ours;

/// What the user's command comes to.
pub(super) enum Request {
    New(State),
    Resumed(State),
    /// The last run is the answer to this command too.
    Completed(State),
}

pub(super) async fn choose(
    earlier: Option<State>,
    options: &Options,
    origin: &Git,
    reporter: &Reporter,
) -> Result<Request> {
    match earlier {
        Some(state) if !options.decisions.is_empty() => {
            let mut state = resume::take_up(state, options, origin, reporter).await?;
            decide::record(&mut state, &options.decisions)?;
            Ok(Request::Resumed(state))
        }
        Some(state) if options.mode != Mode::Reset && state.progress.active => {
            Ok(Request::Resumed(resume::take_up(state, options, origin, reporter).await?))
        }
        Some(state)
            if options.mode != Mode::Reset && resume::is_all_there_is(&state, options, origin) =>
        {
            Ok(Request::Completed(state))
        }
        _ if options.mode == Mode::Resume => refuse(
            "there is no unfinished run to resume. Start one with codeauto autodev run, or /goal.",
        ),
        earlier => {
            Ok(Request::New(state_after(earlier.as_ref(), options, origin, reporter).await?))
        }
    }
}

/// The state of a new run, which may build on the checkout's `earlier` one.
pub(super) async fn state_after(
    earlier: Option<&State>,
    options: &Options,
    origin: &Git,
    reporter: &Reporter,
) -> Result<State> {
    let mut state = fresh::new_state(options, origin, reporter).await?;
    let Some(earlier) = earlier else { return Ok(state) };
    if options.mode != Mode::Reset {
        resume::go_on_from(earlier, &mut state, origin, reporter)?;
    }
    // A run that builds on the last one is to be merged where that one is.
    if state.location.start_branch.as_ref() == Some(&earlier.location.branch) {
        state.location.start_branch.clone_from(&earlier.location.start_branch);
    }
    Ok(state)
}

/// Settles the run's configuration, and returns the builder of its agents.
pub(super) fn configure(
    state: &mut State,
    options: &Options,
    agents: AgentBuilder,
    origin: &Git,
) -> Result<AgentBuilder> {
    apply_limits(state, options)?;
    models::apply_options(&mut state.config, options)?;
    check_identity(origin)?;
    for scope in
        state.progress.checklist.items.iter().map(|item| &item.scope).chain([&state.config.scope])
    {
        Scope::new(scope, "")?;
    }
    check_evidence_is_possible(state)?;

    // The flags that the run had hold on, under those that are given now.
    let flags = &mut state.config.flags;
    let agents = agents
        .setting("commitFormat", options.commit_format.clone())
        .weaker_settings(flags.clone());
    // Those of a decision are for its own item.
    for flag in agents.given_settings().iter().filter(|_| options.decisions.is_empty()) {
        flags.retain(|other| other != flag);
        flags.extend(Some(flag.clone()).filter(|(_, value)| !value.is_null()));
    }
    let agents = agents
        .weaker_settings(vec![("permissionMode".to_owned(), "auto".into())])
        .workspace(origin.root.join(&state.location.folder));
    if agents.survey()?.0.mode == codeauto_core::internal::Mode::Plan {
        return refuse(
            "plan mode changes nothing, so no item could be done. Choose another permission mode.",
        );
    }
    Ok(agents)
}

/// The options that may be given again to a run that is taken up.
fn apply_limits(State { config, progress, .. }: &mut State, options: &Options) -> Result<()> {
    config.max_iterations = options.max_iterations.unwrap_or(config.max_iterations);
    config.on_failure = options.on_failure.unwrap_or(config.on_failure);
    config.tests_may_change |= options.tests_may_change;
    config.require = options.require.unwrap_or(config.require);
    config.acceptance = options.acceptance.clone().or(config.acceptance.take());
    let needs_proof = config.require >= Evidence::Proven || config.acceptance.is_some();
    config.skips_proof = (config.skips_proof || options.no_prove) && !needs_proof;
    if options.no_prove && needs_proof {
        return refuse(
            "--no-prove cannot go with --require proven or --acceptance. Leave one out, or pass --require checked.",
        );
    }
    if options.allow_known_failures && !config.allows_known_failures {
        (config.allows_known_failures, progress.baseline) = (true, None);
    }
    if options.test_report.is_some() && options.test_report != config.test_report {
        (config.test_report, progress.baseline) = (options.test_report.clone(), None);
    }
    config.review = options.review.clone().or(config.review.take());
    config.parallel = options.parallel.unwrap_or(config.parallel);
    config.no_redo |= options.no_redo;
    config.notify = options
        .notify
        .clone()
        .or(config.notify.take())
        .filter(|command| !command.trim().is_empty());
    config.done_when = options
        .done_when
        .clone()
        .or(config.done_when.take())
        .filter(|text| !text.trim().is_empty());
    config.verify_timeout_seconds = options
        .verify_timeout
        .map_or(config.verify_timeout_seconds, |timeout| timeout.as_secs_f64());
    config.budget.tokens = options.budget_tokens.or(config.budget.tokens);
    config.budget.usd = options.budget_usd.or(config.budget.usd);
    config.budget.seconds =
        options.budget_time.map(|time| time.as_secs_f64()).or(config.budget.seconds);
    if options.setup.is_some() && options.setup != config.setup_command {
        (config.setup_command, progress.needs_setup) =
            (options.setup.clone(), progress.is_prepared);
    }
    if !options.scope.is_empty() {
        config.scope.clone_from(&options.scope);
    }
    if options.verify.is_some() && options.verify != config.verify_command {
        config.verify_command = options.verify.clone().filter(|command| !command.trim().is_empty());
        (progress.baseline, progress.known_failures, progress.has_tried_copy) = (None, None, false);
    }
    if let Some(docs) = &options.docs {
        config.docs = Some(detect::docs_folder(docs)?);
    }
    config.docs.take_if(|_| options.no_docs);
    Ok(())
}

fn check_evidence_is_possible(State { config, progress, .. }: &State) -> Result<()> {
    if config.verify_command.is_some() {
        return Ok(());
    }
    if config.acceptance.is_some() || config.require == Evidence::Confirmed {
        return refuse("acceptance tests need a command that runs them. Pass --verify CMD.");
    }
    for item in progress.checklist.open_items() {
        let required = config.required_of(item);
        if required > Evidence::Unverified
            && item.kind.needs_model()
            && item.commands().is_empty()
            && config.wants(&item.id)
        {
            return refuse(format!(
                "\"{}\" cannot be {required}, because no command checks it. Pass --verify CMD.",
                item.text
            ));
        }
    }
    Ok(())
}

fn check_identity(git: &Git) -> Result<()> {
    if ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
        .iter()
        .any(|identity| git.try_run(&["var", identity]).is_none())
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
