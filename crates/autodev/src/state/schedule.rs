//! What to do next: a pure function of the state. The model has no say in it.

use super::config::OnFailure;
use super::decision::Decision;
use super::item::{ItemState, NeedsUser};
use super::run::State;
use crate::plan::{Item, ItemId, Kind, REPAIR_ID};

const MAX_FAILURES_IN_A_ROW: u32 = 3;

#[derive(Debug)]
pub(crate) enum Next {
    /// Carry out a decision that needs no attempt.
    Settle(Item, Decision),
    /// Land the change that waits in the queue.
    Land(Item),
    Work(Item),
    /// Have workers do the items that are ready.
    Delegate,
    /// Every box is ticked, or is for a person.
    Finish,
    /// Work is left, for this reason.
    Stop(String),
}

pub(crate) fn next(state: &State) -> Next {
    for (id, decision) in state.decisions() {
        let lands_a_change = *decision == Decision::Accept && is_begun(state, id);
        if !decision.needs_model()
            && !lands_a_change
            && let Some(item) = state.item(id)
        {
            return Next::Settle(item, decision.clone());
        }
    }
    if let Some(reason) = reason_to_give_up(state) {
        return Next::Stop(reason);
    }
    if let Some(next) = from_queue(state) {
        return next;
    }
    match new_work(state) {
        Next::Work(_) if state.config.no_redo => {
            Next::Stop("what is left needs a model. Go on with autodev run --mode reset".to_owned())
        }
        Next::Work(_) if has_workers(state) => Next::Delegate,
        next => next,
    }
}

/// While verify is red, or tests wait for their code, each item changes what the next has to show.
/// In a new project each worker would build its own skeleton.
pub(crate) fn has_workers(state: &State) -> bool {
    let lacks_skeleton = state.config.is_new_project
        && state.verify().is_none()
        && state.config.adopts_checks
        && state.landed().is_empty();
    state.config.parallel > 1
        && !lacks_skeleton
        && !state.is_red()
        && state.waiting_tests().is_empty()
}

/// Whether a later item of this run could bring the code, should the item turn out to be only tests.
pub(crate) fn may_wait_for_code(state: &State, item: &Item) -> bool {
    let brings_code =
        |later: &Item| !later.done && later.kind == Kind::Work && state.config.wants(&later.id);
    !is_waiting(state, &item.id) && state.plan.following(&item.id).iter().any(brings_code)
}

pub(crate) fn reason_to_give_up(state: &State) -> Option<String> {
    let failures = state.progress.failures;
    let reason = if failures > 0 && state.config.on_failure == OnFailure::Stop {
        "an item failed twice"
    } else if state.is_red() && state.state_of(&Item::repair().id).need().is_some() {
        "verify is red, and could not be made green"
    } else if failures >= MAX_FAILURES_IN_A_ROW && state.config.sources.is_empty() {
        "three items in a row have failed"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

/// What can land goes first, so that what has to be redone gets the newest base.
pub(crate) fn from_queue(state: &State) -> Option<Next> {
    let mut redo = None;
    for (id, change) in state.queue() {
        let item = match state.plan.open_items().find(|item| item.id == *id) {
            _ if !is_in_focus(state, id) => continue,
            _ if &**id == REPAIR_ID && state.is_red() => Item::repair(),
            Some(item) if is_ready(state, item) && can_show_it(state, item) => item.clone(),
            _ => continue,
        };
        if change.rejection.is_none() {
            return Some(Next::Land(item));
        }
        redo.get_or_insert(Next::Work(item));
    }
    redo
}

/// The next of the items that nobody has begun.
pub(crate) fn new_work(state: &State) -> Next {
    let open = Vec::from_iter(state.plan.open_items().filter(|item| state.config.wants(&item.id)));
    let is_code_to_come = open.iter().any(|item| {
        let is_check = state.plan.reading.checks.contains(&item.id);
        !is_check && !is_waiting(state, &item.id) && !is_already_done(state, &item.id)
    });
    let mut is_any_ready = false;
    for item in &open {
        // Tests that no item has turned green go back to the model in the end.
        let waits_for_code = is_code_to_come && is_waiting(state, &item.id);
        let needs_user = state.state_of(&item.id).need().is_some();
        if !is_in_focus(state, &item.id) || needs_user || waits_for_code || !is_ready(state, item) {
            continue;
        }
        is_any_ready = true;
        if !is_begun(state, &item.id) && can_show_it(state, item) {
            return within_limit(state, Item::clone(item));
        }
    }
    let reason = if state.is_red() && (is_any_ready || open.is_empty()) {
        return within_limit(state, Item::repair());
    } else if !state.progress.focus.is_empty() && !open.is_empty() {
        "that was all that you asked for, and other items are open"
    } else if open.is_empty() {
        return Next::Finish;
    } else {
        "what is left needs you, or waits for an item that does"
    };
    Next::Stop(reason.to_owned())
}

fn within_limit(state: &State, item: Item) -> Next {
    let limit = state.config.max_iterations;
    if state.progress.iteration < limit {
        return Next::Work(item);
    }
    Next::Stop(format!("the limit of {limit} iterations is reached. Raise --max-iterations"))
}

/// Somebody has the item, or its change waits to land.
fn is_begun(state: &State, id: &ItemId) -> bool {
    matches!(state.state_of(id), ItemState::Working { .. } | ItemState::Queued(_))
}

fn is_waiting(state: &State, id: &ItemId) -> bool {
    state.state_of(id).waiting_tests().is_some()
}

fn is_already_done(state: &State, id: &ItemId) -> bool {
    matches!(state.state_of(id).need(), Some(NeedsUser::AlreadyDone { .. }))
}

fn is_in_focus(state: &State, id: &ItemId) -> bool {
    state.progress.focus.is_empty() || state.progress.focus.contains(id)
}

/// Tests that wait for their code hold nothing up.
pub(crate) fn is_ready(state: &State, item: &Item) -> bool {
    let mut awaited = state.plan.awaited_by(item);
    awaited.all(|other| is_already_done(state, &other.id) || is_waiting(state, &other.id))
}

/// While verify is red, only a check that goes from red to green can show that an item is done.
fn can_show_it(state: &State, item: &Item) -> bool {
    !state.is_red() || state.baseline().red_checks.contains(&item.id)
}
