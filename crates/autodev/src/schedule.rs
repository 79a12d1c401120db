//! What to do next: a pure function of the state and the checklist. The model has no say in it.

use crate::OnFailure;
use crate::plan::{Checklist, Item, Kind};
use crate::state::{Fate, State};

const MOST_PARKED_IN_A_ROW: u32 = 3;
pub(crate) const REPAIR_ID: &str = "repair-verify";
pub(crate) const DEFINITION_ID: &str = "meet-done-when";

#[derive(Debug)]
pub(crate) enum Next {
    /// Find out how the checks fare.
    Baseline,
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

pub(crate) fn next(state: &State, checklist: &Checklist) -> Next {
    if state.baseline.is_none() {
        return Next::Baseline;
    }
    if let Some(reason) = reason_to_give_up(state) {
        return Next::Stop(reason);
    }
    from_queue(state, checklist).unwrap_or_else(|| match new_work(state, checklist) {
        Next::Work(_) if state.no_redo => {
            Next::Stop("what is left needs a model. Go on with autodev run --mode reset".to_owned())
        }
        Next::Work(item) if is_for_worker(state, checklist, &item) => Next::Delegate,
        next => next,
    })
}

/// While verify is red, or tests wait for their code, each item changes what the next has to show.
pub(crate) fn is_for_worker(state: &State, checklist: &Checklist, item: &Item) -> bool {
    state.parallel > 1
        && !state.is_red()
        && state.held.is_empty()
        && item.kind.needs_model()
        && !may_wait_for_code(state, checklist, item)
}

/// Whether the item is tests whose code a later item of this run may bring.
pub(crate) fn may_wait_for_code(state: &State, checklist: &Checklist, item: &Item) -> bool {
    let brings_code =
        |later: &Item| !later.done && later.kind == Kind::Work && state.wants(&later.id);
    item.kind == Kind::Tests
        && !state.is_held(&item.id)
        && checklist.following(&item.id).iter().any(brings_code)
}

pub(crate) fn reason_to_give_up(state: &State) -> Option<String> {
    let has_just_failed = state.parked_in_a_row > 0
        && matches!(state.outcomes.last().map(|outcome| &outcome.result), Some(Fate::Parked(parked)) if parked.is_failure());
    let reason = if has_just_failed && state.leaves_failure_in_tree() {
        "an item failed twice. Its changes are left in the tree"
    } else if has_just_failed && state.on_failure == OnFailure::Stop {
        "an item failed twice"
    } else if state.is_parked(REPAIR_ID) {
        "verify is red, and could not be made green"
    } else if state.parked_in_a_row >= MOST_PARKED_IN_A_ROW && state.sources.is_empty() {
        "three items in a row were parked"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

/// What can land goes first, so that what has to be redone gets the newest base.
pub(crate) fn from_queue(state: &State, checklist: &Checklist) -> Option<Next> {
    let item_of = |id: &str| match id {
        REPAIR_ID => state.is_red().then(repair),
        _ => {
            let item = checklist.open_items().find(|item| item.id == id)?;
            (is_ready(state, checklist, item) && can_show_it(state, item)).then(|| item.clone())
        }
    };
    let offers = state.queue.iter().filter_map(|offer| Some((offer, item_of(&offer.id)?)));
    let (offer, item) = offers.min_by_key(|(offer, _)| offer.setback.is_some())?;
    Some(if offer.setback.is_some() { Next::Work(item) } else { Next::Land(item) })
}

/// The next of the items that nobody has begun.
pub(crate) fn new_work(state: &State, checklist: &Checklist) -> Next {
    let open = || checklist.open_items().filter(|item| state.wants(&item.id));
    let is_code_to_come =
        open().any(|item| item.kind == Kind::Work && !state.needed_no_change(&item.id));
    // Tests that no item has turned green go back to the model in the end.
    let mut ready = open()
        .filter(|item| !(state.is_parked(&item.id) || (state.is_held(&item.id) && is_code_to_come)))
        .filter(|item| is_ready(state, checklist, item))
        .peekable();
    let is_all_ticked = open().next().is_none();
    let is_any_ready = ready.peek().is_some();
    let item = match ready.find(|item| !state.is_begun(&item.id) && can_show_it(state, item)) {
        Some(item) => item.clone(),
        None if state.is_red() && (is_any_ready || is_all_ticked) => repair(),
        None if is_all_ticked => return Next::Finish,
        None => {
            return Next::Stop("what is left is parked, or waits for a parked item".to_owned());
        }
    };
    if state.iteration >= state.max_iterations {
        return Next::Stop(format!(
            "the limit of {} iterations is reached. Raise --max-iterations",
            state.max_iterations
        ));
    }
    Next::Work(item)
}

/// Tests that wait for their code hold up no work, only the checks that need them to pass.
fn is_ready(state: &State, checklist: &Checklist, item: &Item) -> bool {
    checklist.awaited_by(item).all(|other| {
        state.needed_no_change(&other.id) || (state.is_held(&other.id) && item.kind != Kind::Check)
    })
}

/// While verify is red, only a check that goes from red to green can show that an item is done.
fn can_show_it(state: &State, item: &Item) -> bool {
    let baseline = state.baseline.as_ref();
    baseline.is_none_or(|baseline| !baseline.is_red || baseline.red_checks.contains(&item.id))
}

fn repair() -> Item {
    Item::unlisted(REPAIR_ID, "Make verify pass")
}

/// The work that a run may do besides the plan's.
pub(crate) fn unlisted_items() -> [Item; 2] {
    [repair(), Item::unlisted(DEFINITION_ID, "Meet the definition of done")]
}
