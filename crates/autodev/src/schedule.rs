//! What to do next: a pure function of the state and the checklist. The model has no say in it.

use crate::OnFailure;
use crate::checklist::{Checklist, Item};
use crate::state::{Fate, State};

const MOST_PARKED_IN_A_ROW: u32 = 3;
pub(crate) const REPAIR_ID: &str = "repair-verify";

#[derive(Debug, PartialEq)]
pub(crate) enum Next {
    /// Find out how the checks fare.
    Baseline,
    Work(Item),
    /// Every box is ticked.
    Finish,
    /// Work is left, for this reason.
    Stop(String),
}

pub(crate) fn next(state: &State, checklist: &Checklist) -> Next {
    let Some(baseline) = &state.baseline else { return Next::Baseline };
    let stop = |reason: &str| Next::Stop(reason.to_owned());
    let has_just_failed = state.parked_in_a_row > 0
        && matches!(state.outcomes.last().map(|outcome| &outcome.result), Some(Fate::Parked(parked)) if parked.question.is_none());
    if has_just_failed && state.on_failure == OnFailure::Stop {
        return stop("an item failed twice. Its changes are left in the tree");
    }
    if state.is_parked(REPAIR_ID) {
        return stop("verify is red, and could not be made green");
    }
    let is_done = |id: &String| checklist.item(id).is_some_and(|item| item.done);
    let mut ready = checklist
        .open_items()
        .filter(|item| !state.is_parked(&item.id) && item.after.iter().all(is_done))
        .peekable();
    let is_all_ticked = checklist.open_items().next().is_none();
    let item = match ready.peek().is_some() {
        _ if state.parked_in_a_row >= MOST_PARKED_IN_A_ROW => {
            return stop("three items in a row were parked");
        }
        false if !is_all_ticked => {
            return stop("what is left is parked, or waits for something that is");
        }
        false if !baseline.is_red => return Next::Finish,
        // While verify is red, only a check that goes from red to green can show that an item is done.
        _ => ready.find(|item| !baseline.is_red || baseline.red_checks.contains(&item.id)).cloned(),
    };
    if state.iteration >= state.max_iterations {
        return Next::Stop(format!(
            "the limit of {} iterations is reached. Raise --max-iterations",
            state.max_iterations
        ));
    }
    Next::Work(item.unwrap_or_else(|| Item::unlisted(REPAIR_ID, "Make verify pass", false)))
}
