//! What to do next: a pure function of the state. The model has no say in it.

use super::{Decision, OnFailure, Outcome, RunProgress, State};
use crate::plan::{Item, ItemId, Kind, REPAIR_ID};

const MAX_PARKED_IN_A_ROW: u32 = 3;

#[derive(Debug)]
pub(crate) enum Next {
    /// Find out how the checks fare.
    Baseline,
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
    let progress = &state.progress;
    if progress.baseline.is_none() {
        return Next::Baseline;
    }
    for (id, decision) in &progress.decisions {
        if !decision.needs_model()
            && !progress.is_begun(id)
            && let Some(item) = progress.item(id)
        {
            return Next::Settle(item, decision.clone());
        }
    }
    let has_just_failed =
        progress.parked_in_a_row > 0 && progress.outcomes.last().is_some_and(Outcome::is_failure);
    if let Some(reason) = reason_to_give_up(state, has_just_failed) {
        return Next::Stop(reason);
    }
    if let Some(next) = from_queue(progress) {
        return next;
    }
    match new_work(state) {
        Next::Work(_) if state.config.no_redo => {
            Next::Stop("what is left needs a model. Go on with autodev run --mode reset".to_owned())
        }
        Next::Work(item) if is_for_worker(state, &item) => Next::Delegate,
        next => next,
    }
}

/// While verify is red, or tests wait for their code, each item changes what the next has to show.
pub(crate) fn is_for_worker(state: &State, item: &Item) -> bool {
    state.config.parallel > 1
        && !state.progress.is_red()
        && state.progress.waiting.is_empty()
        && item.kind.needs_model()
        && !may_wait_for_code(state, item)
}

/// Whether the item is tests whose code a later item of this run may bring.
pub(crate) fn may_wait_for_code(State { config, progress, .. }: &State, item: &Item) -> bool {
    let brings_code =
        |later: &Item| !later.done && later.kind == Kind::Work && config.wants(&later.id);
    item.kind == Kind::Tests
        && !progress.is_waiting(&item.id)
        && progress.checklist.following(&item.id).iter().any(brings_code)
}

pub(crate) fn reason_to_give_up(
    State { config, progress, .. }: &State,
    has_just_failed: bool,
) -> Option<String> {
    let reason = if has_just_failed && config.leaves_failure_in_tree() {
        "an item failed twice. Its changes are left in the tree"
    } else if has_just_failed && config.on_failure == OnFailure::Stop {
        "an item failed twice"
    } else if progress.is_parked(&Item::repair().id) {
        "verify is red, and could not be made green"
    } else if progress.parked_in_a_row >= MAX_PARKED_IN_A_ROW && config.sources.is_empty() {
        "three items in a row were parked"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

/// What can land goes first, so that what has to be redone gets the newest base.
pub(crate) fn from_queue(progress: &RunProgress) -> Option<Next> {
    let mut redo = None;
    for change in progress.queue.iter().filter(|change| is_in_focus(progress, &change.id)) {
        let item = match progress.checklist.open_items().find(|item| item.id == change.id) {
            _ if &*change.id == REPAIR_ID && progress.is_red() => Item::repair(),
            Some(item) if is_ready(progress, item) && can_show_it(progress, item) => item.clone(),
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
pub(crate) fn new_work(State { config, progress, .. }: &State) -> Next {
    let open: Vec<_> =
        progress.checklist.open_items().filter(|item| config.wants(&item.id)).collect();
    let is_code_to_come =
        open.iter().any(|item| item.kind == Kind::Work && !progress.needed_no_change(&item.id));
    // Tests that no item has turned green go back to the model in the end.
    let is_waiting = |item: &Item| progress.is_waiting(&item.id) && is_code_to_come;
    let mut ready = open
        .iter()
        .filter(|item| is_in_focus(progress, &item.id))
        .filter(|item| {
            !progress.is_parked(&item.id) && !is_waiting(item) && is_ready(progress, item)
        })
        .peekable();
    let is_any_ready = ready.peek().is_some();
    let item = match ready.find(|item| !progress.is_begun(&item.id) && can_show_it(progress, item))
    {
        Some(item) => Item::clone(item),
        None if !progress.focus.is_empty() && !open.is_empty() => {
            return Next::Stop(
                "that was all that you asked for, and other items are open".to_owned(),
            );
        }
        None if progress.is_red() && (is_any_ready || open.is_empty()) => Item::repair(),
        None if open.is_empty() => return Next::Finish,
        None if open.iter().any(|item| progress.is_held(&item.id)) => {
            return Next::Stop(
                "what is left is held for you or parked, or waits for such an item".to_owned(),
            );
        }
        None => return Next::Stop("what is left is parked, or waits for a parked item".to_owned()),
    };
    if progress.iteration >= config.max_iterations {
        return Next::Stop(format!(
            "the limit of {} iterations is reached. Raise --max-iterations",
            config.max_iterations
        ));
    }
    Next::Work(item)
}

fn is_in_focus(progress: &RunProgress, id: &ItemId) -> bool {
    progress.focus.is_empty() || progress.focus.contains(id)
}

/// Tests that wait for their code hold up no work, only the checks that need them to pass.
fn is_ready(progress: &RunProgress, item: &Item) -> bool {
    progress.checklist.awaited_by(item).all(|other| {
        progress.needed_no_change(&other.id)
            || (progress.is_waiting(&other.id) && item.kind != Kind::Check)
    })
}

/// While verify is red, only a check that goes from red to green can show that an item is done.
fn can_show_it(progress: &RunProgress, item: &Item) -> bool {
    let baseline = progress.baseline.as_ref();
    baseline.is_none_or(|baseline| !baseline.is_red || baseline.red_checks.contains(&item.id))
}
