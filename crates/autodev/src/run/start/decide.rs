//! Writes the user's decisions into a run's state. The run then carries them out, and does nothing else.

use super::resume::reopen;
use crate::error::{Result, refuse};
use crate::plan::{Item, ItemId, Kind};
use crate::state::{Decision, Outcome, RunProgress, RunView, State};

/// `decisions` name their items as the user did.
pub(super) fn record(state: &mut State, decisions: &[(String, Decision)]) -> Result<()> {
    let view = RunView::new(state);
    for (name, decision) in decisions {
        let id = view.find(name)?.id.clone();
        let item = state.progress.item(&id).unwrap_or_default();
        if let Some(reason) = obstacle(&state.progress, &item, decision) {
            return refuse(format!("\"{}\" {reason}", item.text));
        }
        if *decision == Decision::Drop {
            state.progress.checklist.without(&id)?;
        }
        take(&mut state.progress, id, decision.clone());
    }
    state.progress.focus = state.progress.decisions.keys().cloned().collect();
    // One more try must not be refused for the iterations that the night has used.
    let tries = decisions.iter().filter(|(_, decision)| decision.needs_model()).count() as u32;
    state.config.max_iterations = state.config.max_iterations.max(state.progress.iteration + tries);
    state.progress.parked_in_a_row = 0;
    Ok(())
}

/// Why the decision does not fit the item.
fn obstacle(progress: &RunProgress, item: &Item, decision: &Decision) -> Option<&'static str> {
    let outcome = progress.outcome(&item.id);
    let parked = outcome.and_then(Outcome::parked).filter(|_| !item.done);
    // A crash has cut the same command short.
    if progress.decisions.get(&item.id) == Some(decision) {
        return None;
    }
    match decision {
        Decision::Revert if item.done && outcome.and_then(Outcome::landed).is_some() => None,
        Decision::Revert => Some("has no commit of this run to revert."),
        Decision::Accept
            if parked.is_some_and(|parked| parked.kept_at.is_some() || parked.needed_no_change) =>
        {
            None
        }
        Decision::Accept if item.is_left_to_person() => None,
        _ if item.done => Some("is done. To take it back, use codeauto autodev revert."),
        Decision::Accept => {
            Some("has no attempt to accept. To have one made, use codeauto autodev retry.")
        }
        Decision::Answer { .. } if parked.is_none_or(|parked| parked.question.is_none()) => Some(
            "has asked nothing. To tell the model something, use codeauto autodev retry --hint TEXT.",
        ),
        Decision::Retry { .. } if item.kind == Kind::Manual => {
            Some("is for a person. Accept it once you have done it.")
        }
        Decision::Retry { .. } | Decision::Answer { .. } | Decision::Drop => None,
    }
}

fn take(progress: &mut RunProgress, id: ItemId, decision: Decision) {
    let outcome = progress.outcome(&id).filter(|outcome| outcome.parked().is_some()).cloned();
    if let Some(outcome) = outcome.filter(|_| decision != Decision::Drop) {
        let question = outcome.parked().and_then(|parked| parked.question.clone());
        if let (Some(question), Decision::Answer { text, .. }) = (question, &decision) {
            progress.answers.entry(id.clone()).or_default().push((question, text.clone()));
        }
        reopen(progress, &outcome, decision == Decision::Accept);
    }
    if decision.needs_model() {
        progress.queue.retain(|change| change.id != id);
    }
    progress.decisions.insert(id, decision);
}
