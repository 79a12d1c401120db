//! Settles which models a run has, and refuses those that could not work or not be kept to its budget.

use codeauto_core::AgentBuilder;

use crate::coder::{Model, ModelKind, Models};
use crate::error::{Result, refuse};
use crate::options::Options;
use crate::reporter::Reporter;
use crate::state::{Ladder, RunConfig, State};

/// What is given now replaces what an unfinished run had.
pub(super) fn apply_options(config: &mut RunConfig, options: &Options) -> Result<()> {
    if let Some(coder) =
        options.coder.as_ref().filter(|coder| Some(*coder) != config.coder.as_ref())
    {
        // The old rungs may be models that only the old coder has.
        config.ladder = Ladder::default();
        config.coder = Some(coder.trim().to_owned());
    }
    match (&options.ladder, &options.model) {
        (Some(_), Some(_)) => {
            return refuse(
                "--ladder names the models, so --model would have no effect. Leave one out.",
            );
        }
        (Some(ladder), None) => config.ladder = ladder.clone(),
        (None, Some(model)) if config.names_rungs() && !options.decisions.is_empty() => {
            config.model_for_now = Some(Ladder::of(model));
        }
        (None, Some(model)) if config.names_rungs() => config.ladder = Ladder::of(model),
        (None, _) => {}
    }
    let timeout = options.coder_timeout.map(|timeout| timeout.as_secs_f64());
    config.coder_timeout_seconds = timeout.or(config.coder_timeout_seconds);
    Ok(())
}

/// Some decisions are carried out without a model, and so is an integration with `--no-redo`.
pub(in crate::run) fn needs_models(state: &State) -> bool {
    let config = &state.config;
    let needs_coder = state.decisions().any(|(_, decision)| decision.needs_model());
    let is_settling = !state.progress.focus.is_empty() && !needs_coder;
    !is_settling && (!config.no_redo || needs_reviewer(state))
}

/// The items of an integration may have been reviewed already, by the runs that made them.
fn needs_reviewer(state: &State) -> bool {
    !state.config.skips_review && state.queue().iter().any(|(_, change)| change.review.is_none())
}

/// An integration goes on without a model, but no other run can. Outside coders are tried later,
/// with all else that has to be run.
pub(in crate::run) fn check_models(
    state: &mut State,
    agents: &AgentBuilder,
    reporter: &Reporter,
) -> Result<()> {
    if !needs_models(state) {
        return Ok(());
    }
    let models = Models::of(&state.config, &agents.survey()?.0)?;
    for model in models.all() {
        if let ModelKind::Outside(_) = model.kind {
            continue;
        }
        match model.apply(agents.clone()).build() {
            Ok(_) if state.config.budget.usd.is_none() => {}
            Ok(_) => check_prices(state, model, agents)?,
            Err(error) if state.config.sources.is_empty() => return Err(error.into()),
            Err(error) if needs_reviewer(state) => {
                return refuse(format!(
                    "some items have not been reviewed, which takes a model. Set one up, or pass --no-review. {error}"
                ));
            }
            Err(_) => {
                reporter.note(
                    "No model is set up, so an item that cannot land needs you, and is not redone.",
                );
                state.config.no_redo = true;
                break;
            }
        }
    }
    set_usual_budget(state, &models, agents);
    Ok(())
}

/// A night without a budget could spend without end. A command that reports nothing cannot be held to one.
fn set_usual_budget(state: &mut State, models: &Models, agents: &AgentBuilder) {
    let budget = state.config.budget;
    let is_priced = |model: &&Model| match &model.kind {
        ModelKind::BuiltIn(_) => check_prices(state, model, agents).is_ok(),
        ModelKind::Outside(program) => {
            program.always_reports_cost() && state.progress.used.spend.cost.is_some()
        }
    };
    let reports_tokens = |model: &&Model| match &model.kind {
        ModelKind::BuiltIn(_) => true,
        ModelKind::Outside(program) => program.reports_tokens(),
    };
    if budget.tokens.is_some() || budget.usd.is_some() || !models.all().iter().any(reports_tokens) {
        return;
    }
    state.config.budget = budget.usual(models.all().iter().all(is_priced));
}

fn check_prices(state: &State, model: &Model, agents: &AgentBuilder) -> Result<()> {
    let settings = model.apply(agents.clone()).survey()?.0;
    let helpers = [&settings.task_model, &settings.fallback_model].into_iter().flatten();
    for name in [&settings.model_as_named].into_iter().chain(helpers) {
        let settings = agents.clone().setting("model", name.as_str()).survey()?.0;
        if settings.facts.price.is_none() || state.progress.used.spend.cost.is_none() {
            return refuse(format!(
                "--budget-usd needs a price for every token, and none is known for what {} uses or has used. Add it to the prices setting, or use --budget-tokens.",
                settings.model
            ));
        }
    }
    Ok(())
}
