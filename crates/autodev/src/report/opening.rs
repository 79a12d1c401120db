//! What a run says before its work starts.

use codeauto_core::internal::text::{count, one_line, table};

use super::time;
use crate::plan::Evidence;
use crate::state::State;

const MAX_ITEMS_PREVIEWED: usize = 30;

/// The effective plan and limits, for the start of a run.
pub(crate) fn plan_summary(state: &State) -> String {
    let State { config, location, plan: checklist, .. } = state;
    let without_verify = match config.awaits_checks() {
        true => "none until an item brings tests",
        false => "none: the run is unverified",
    };
    let budget = config.budget;
    let mut limits = vec![count(config.max_iterations as usize, "iteration")];
    let raise = |flag| {
        if budget.is_usual { format!(" (--budget-{flag} changes that)") } else { String::new() }
    };
    limits.extend(budget.tokens.map(|tokens| format!("{tokens} tokens{}", raise("tokens"))));
    limits.extend(budget.usd.map(|usd| format!("${usd}{}", raise("usd"))));
    if limits.len() == 1 {
        limits.push("no limit on spend".to_owned());
    }
    limits.extend(budget.seconds.map(time));
    limits.push(format!("{} a check", time(config.verify_timeout_seconds)));
    let criteria = checklist.criteria.iter().map(|criterion| criterion.text.as_str());
    let done_when: Vec<_> = config.done_when.as_deref().into_iter().chain(criteria).collect();
    let by_model =
        |model: &str| format!("by {}", if model.is_empty() { "the run's model" } else { model });
    let review = match config.skips_review {
        true => "none (--no-review)".to_owned(),
        false => by_model(config.review.as_deref().unwrap_or_default()),
    };
    let rows = [
        ("Goal", Some(one_line(&config.goal, 200))),
        ("Branch", Some(location.branch.clone())),
        ("Checkout", location.worktree.as_ref().map(|worktree| worktree.display().to_string())),
        ("Setup", config.setup_command.clone()),
        ("Verify", state.verify().cloned().or(Some(without_verify.to_owned()))),
        ("Done when", Some(done_when.join("; "))),
        ("Scope", Some(config.scope.join(", "))),
        ("Tests", config.tests_may_change.then(|| "may change".to_owned())),
        ("Requires", (config.require > Evidence::Unverified).then(|| config.require.to_string())),
        ("Coder", config.coder.as_deref().map(|coder| one_line(coder, 200))),
        ("Ladder", Some(config.ladder_in_force().to_string())),
        ("Review", Some(review)),
        ("Acceptance", config.acceptance.as_deref().map(by_model)),
        ("Workers", (config.parallel > 1).then(|| config.parallel.to_string())),
        ("Integrates", Some(config.sources.join(", "))),
        ("Limits", Some(limits.join(", "))),
        ("On failure", Some(config.on_failure.to_string())),
        (
            "Checklist",
            Some(format!("{}, {} open", config.prd_path, checklist.open_items().count())),
        ),
    ];
    let rows = rows.into_iter().filter_map(|(name, value)| {
        Some((name.to_owned(), value.filter(|value| !value.is_empty())?))
    });
    let mut summary = table(rows);
    for item in
        checklist.open_items().filter(|item| config.wants(&item.id)).take(MAX_ITEMS_PREVIEWED)
    {
        summary.push_str(&format!("\n{item}"));
    }
    summary + "\n"
}
