//! Lays the flags that are given now over those that the run has.

use codeauto_core::AgentBuilder;

use super::models;
use crate::error::{Result, refuse};
use crate::git::{Git, Origin};
use crate::options::Options;
use crate::plan::scope::Scope;
use crate::plan::{Evidence, detect};
use crate::state::{Preparation, State};

/// Settles the run's configuration, and returns the builder of its agents.
pub(in crate::run) fn configure(
    state: &mut State,
    options: &Options,
    agents: AgentBuilder,
    origin: &Origin,
) -> Result<AgentBuilder> {
    apply_limits(state, options)?;
    models::apply_options(&mut state.config, options)?;
    check_identity(&origin.git)?;
    for scope in state.plan.items.iter().map(|item| &item.scope).chain([&state.config.scope]) {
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
        .workspace(origin.root().join(&state.location.folder));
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
    config.allows_known_failures |= options.allow_known_failures;
    config.test_report = options.test_report.clone().or(config.test_report.take());
    config.leaves_checkout |= options.worktree;
    config.review = options.review.clone().or(config.review.take());
    config.skips_review = (config.skips_review || options.no_review) && options.review.is_none();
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
    if std::mem::take(&mut config.budget.is_usual) {
        config.budget.tokens = None;
        config.budget.usd = None;
    }
    config.budget.tokens = options.budget_tokens.or(config.budget.tokens);
    config.budget.usd = options.budget_usd.or(config.budget.usd);
    config.budget.seconds =
        options.budget_time.map(|time| time.as_secs_f64()).or(config.budget.seconds);
    if options.setup.is_some() && options.setup != config.setup_command {
        config.setup_command.clone_from(&options.setup);
        progress.preparation = Preparation::default();
    }
    if !options.scope.is_empty() {
        config.scope.clone_from(&options.scope);
    }
    if options.verify.is_some() && config.adopts_checks {
        config.adopts_checks = false;
        progress.adopted_verify = None;
        progress.checks = None;
    }
    if options.verify.is_some() && options.verify != config.verify_command {
        config.verify_command = options.verify.clone().filter(|command| !command.trim().is_empty());
        progress.known_failures = None;
        progress.has_passed_canary = false;
    }
    if let Some(docs) = &options.docs {
        config.docs = Some(detect::docs_folder(docs)?);
    }
    config.docs.take_if(|_| options.no_docs);
    Ok(())
}

fn check_evidence_is_possible(State { config, plan, .. }: &State) -> Result<()> {
    let is_to_come = config.awaits_checks();
    if config.verify_command.is_some() || is_to_come {
        return Ok(());
    }
    if config.acceptance.is_some() || config.require == Evidence::Confirmed {
        return refuse("acceptance tests need a command that runs them. Pass --verify CMD.");
    }
    for item in plan.open_items() {
        let required = config.required_of(item);
        if required > Evidence::Unverified && item.verify.is_none() && config.wants(&item.id) {
            return refuse(format!(
                "\"{}\" cannot be {required}, because no command checks it. Pass --verify CMD.",
                item.text
            ));
        }
    }
    Ok(())
}

pub(super) fn check_identity(git: &Git) -> Result<()> {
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
