//! Takes up the user's changes to the plan, between items.

use std::sync::Arc;

use super::RunContext;
use crate::checkout::Checkout;
use crate::error::{Error, Result};
use crate::plan::{Checklist, PlanEdit};
use crate::state::RunEvent;
use crate::state::store::remove_file;

/// No piece of work may be open in `checkout`, which is the run's own.
pub(super) fn take_up_edits(cx: &RunContext, checkout: &Checkout) -> Result<()> {
    // The file of a run in a worktree is the one in the user's checkout. An editor may have removed it for a moment.
    let state = cx.state();
    let known = state.progress.users_plan.as_ref().unwrap_or(&state.progress.checklist.text);
    let is_followed = cx.location.worktree.is_none() || state.progress.users_plan.is_some();
    if is_followed
        && let Ok(to) = Checklist::read_text(&cx.origin.root.join(state.checklist_path()))
        && to != *known
    {
        cx.store.queue_plan_edit(&PlanEdit::Text { from: known.clone(), to: to.clone() })?;
        if cx.location.worktree.is_some() {
            cx.journal.record(RunEvent::UsersPlanRead { text: to })?;
        }
    }
    for (file, edit) in cx.store.plan_edits()? {
        let plan = &cx.state().progress.checklist;
        match edit.apply(plan, &checkout.git) {
            Ok(edited) => {
                cx.reporter.note(format!(
                    "Your change to the plan is taken up. It has {} open items.",
                    edited.open_items().count()
                ));
                cx.journal.record(RunEvent::PlanChanged { checklist: Arc::new(edited) })?;
                remove_file(&file)?;
            }
            Err(Error::Refused(reason)) => {
                let place = cx.store.set_plan_edit_aside(&file, &edit)?;
                cx.reporter.warn(format!(
                    "Your change to the plan is not taken up: {reason}\nIt is kept at {}",
                    place.display()
                ));
            }
            Err(error) => return Err(error),
        }
        checkout.write_checklist()?;
    }
    Ok(())
}
