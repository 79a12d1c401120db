//! Writes the user's decisions into a run's state. The run then carries them out, and does nothing else.

use std::sync::Arc;

use codeauto_core::internal::text::one_line;

use crate::error::{Result, refuse};
use crate::git::{CommitId, Git, Merging};
use crate::plan::{Item, ItemId, Kind, PlanEdit};
use crate::report::RunView;
use crate::state::{Action, Decision, ItemState, NeedsUser, QueuedChange, State};

const MAX_QUOTED_CHARS: usize = 60;
/// For the title. The coder also gets the whole hint, with its lines.
const MAX_HINT_CHARS: usize = 500;

/// `decisions` name their items as the user did.
pub(super) fn record(state: &mut State, decisions: &[(String, Decision)], git: &Git) -> Result<()> {
    let view = RunView::new(state);
    for (name, decision) in decisions {
        if let Decision::FollowUp { details } = decision {
            let id = add_item(state, name, git)?;
            state.record_mut(&id).is_for_request = true;
            take(
                state,
                &id,
                &Decision::Retry { hint: Some(details.clone()), allows_test_changes: false },
            );
            continue;
        }
        if let Decision::Merge { commit } = decision {
            add_merge(state, name, CommitId::new(commit), git)?;
            continue;
        }
        let id = view.find(name)?.id.clone();
        let item = state.item(&id).unwrap_or_default();
        if let Decision::Retry { hint: Some(hint), .. } = decision
            && item.done
        {
            let follow_up = add_item(state, &follow_up_title(&item, hint)?, git)?;
            take(state, &follow_up, decision);
            continue;
        }
        if let Some(reason) = obstacle(state, &item, decision) {
            return refuse(format!("\"{}\" {reason}", item.text));
        }
        if *decision == Decision::Drop {
            state.plan.without(&id)?;
        }
        take(state, &id, decision);
    }
    state.progress.focus = state.decisions().map(|(id, _)| id.clone()).collect();
    // One more try must not be refused for the iterations that the night has used.
    let tries = decisions.iter().filter(|(_, decision)| decision.needs_model()).count() as u32;
    state.config.max_iterations = state.config.max_iterations.max(state.progress.iteration + tries);
    state.progress.failures = 0;
    Ok(())
}

fn follow_up_title(item: &Item, hint: &str) -> Result<String> {
    if hint.trim().is_empty() {
        return refuse("the hint is empty. Say what is to change.");
    }
    Ok(format!(
        "Follow up on \"{}\": {}",
        one_line(&item.text, MAX_QUOTED_CHARS),
        one_line(hint, MAX_HINT_CHARS)
    ))
}

/// More work on what is done is an item of its own, so that its commit passes the same gates.
fn add_item(state: &mut State, title: &str, git: &Git) -> Result<ItemId> {
    let find = |state: &State| {
        state.plan.open_items().find(|it| it.text.ends_with(title)).map(|it| it.id.clone())
    };
    // A crash may have cut the same command short.
    if find(state).is_none() {
        let plan =
            PlanEdit::Add { title: title.to_owned(), is_next: false }.apply(&state.plan, git)?;
        state.set_plan(Arc::new(plan));
    }
    find(state).map_or_else(
        || refuse(format!("the plan cannot have \"{title}\" as an item. Put it in other words.")),
        Ok,
    )
}

/// What git can merge by itself goes straight to the gates, and needs a coder only if it fails there.
fn add_merge(state: &mut State, title: &str, theirs: CommitId, git: &Git) -> Result<()> {
    let merging = Merging::of(git, [&state.progress.head, &theirs], &state.plan_path())?;
    let id = add_item(state, title, git)?;
    take(state, &id, &Decision::Retry { hint: None, allows_test_changes: false });
    let record = state.record_mut(&id);
    record.merges = Some(theirs);
    record.is_for_request = true;
    if merging.conflicts.is_empty() {
        record.state = ItemState::Queued(QueuedChange::default());
    }
    Ok(())
}

/// Why the decision does not fit the item.
fn obstacle(state: &State, item: &Item, decision: &Decision) -> Option<&'static str> {
    let own = state.state_of(&item.id);
    let need = own.need().filter(|_| !item.done);
    let is_models_word = state.plan.reading.for_person.contains_key(&item.id);
    // A crash has cut the same command short.
    if state.decision_on(&item.id) == Some(decision) {
        return None;
    }
    match decision {
        Decision::Revert if state.merged_by(&item.id).is_some() => {
            Some("is a merge. To revert it would take back other people's work.")
        }
        Decision::Revert if item.done && own.landed().is_some() => None,
        Decision::Revert => Some("has no commit of this run to revert."),
        Decision::Accept if need.is_some() && own.kept_change().is_some() => None,
        Decision::Accept if need.is_some_and(|why| why.actions().contains(&Action::Accept)) => None,
        Decision::Accept if item.is_left_to_person() => None,
        _ if item.done => Some(
            "is done. To have more done, use codeauto autodev retry --hint TEXT. To take it back, use codeauto autodev revert.",
        ),
        Decision::Accept => {
            Some("has no attempt to accept. To have one made, use codeauto autodev retry.")
        }
        Decision::Answer { .. } if need.and_then(NeedsUser::question).is_none() => Some(
            "has asked nothing. To tell the model something, use codeauto autodev retry --hint TEXT.",
        ),
        Decision::Retry { .. } if item.kind == Kind::Manual && !is_models_word => {
            Some("is for a person. Accept it once you have done it.")
        }
        Decision::Retry { .. }
        | Decision::Answer { .. }
        | Decision::FollowUp { .. }
        | Decision::Merge { .. }
        | Decision::Drop => None,
    }
}

fn take(state: &mut State, id: &ItemId, decision: &Decision) {
    if decision.needs_model() {
        state.read_plan_with(|reading| drop(reading.for_person.remove(id)));
    }
    let record = state.record_mut(id);
    let question = record.state.need().and_then(NeedsUser::question);
    if let (Some(question), Decision::Answer { text, .. }) = (question, decision) {
        record.answers.push((question.clone(), text.clone()));
    }
    if *decision != Decision::Drop {
        record.reopen(*decision == Decision::Accept);
    }
    if decision.needs_model() && record.state.queued().is_some() {
        record.state = ItemState::default();
    }
    record.decision = Some(decision.clone());
}
