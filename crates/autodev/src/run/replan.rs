//! Takes up the user's changes to the plan, between items.

use std::sync::Arc;

use super::context::RunContext;
use crate::disk;
use crate::error::{Error, Result};
use crate::git::file_name;
use crate::plan::{Checklist, Item, PlanEdit, committed_plan};
use crate::state::{RunEvent, State};

pub(super) fn take_up_edits(cx: &RunContext) -> Result<()> {
    queue_users_edit(cx)?;
    for (file, edit) in cx.store.plan_edits()? {
        let plan = &cx.state().plan;
        match edit.apply(plan, &cx.origin().git) {
            Ok(edited) if edited.text == plan.text => {}
            Ok(edited) => {
                let open = edited.open_items().count();
                cx.reporter.note(format!(
                    "Your change to the plan is taken up. It has {open} open items."
                ));
                cx.journal.record(RunEvent::PlanChanged { plan: Arc::new(edited) })?;
            }
            Err(Error::Refused(reason)) => {
                let (PlanEdit::Text { to: text, .. } | PlanEdit::Add { title: text, .. }) = &edit;
                let place = cx.store.set_aside(file_name(&cx.plan_file.path), text.as_bytes())?;
                cx.reporter.warn(format!(
                    "Your change to the plan is not taken up: {reason}\nIt is kept at {}",
                    place.display()
                ));
            }
            Err(error) => return Err(error),
        }
        disk::remove(&file)?;
    }
    Ok(())
}

/// The file also changes when the user switches, stashes or merges, and none of that is an edit.
fn queue_users_edit(cx: &RunContext) -> Result<()> {
    let state = cx.state();
    let origin = cx.origin();
    let path = &cx.plan_file.path;
    let progress = &state.progress;
    // An editor may have removed the file for a moment.
    let Ok(text) = Checklist::read_text(&origin.file(path)) else { return Ok(()) };
    let is_known =
        text == progress.users_plan || progress.users_plan_on_branch.as_ref() == Some(&text);
    // What the user writes there while the model drafts a plan is no edit of that draft.
    let is_theirs = !progress.users_plan.is_empty() || progress.users_plan_on_branch.is_some();
    if is_known || !is_theirs || origin.is_in_operation() || !cx.plan_file.is_new_to_us(&text) {
        return Ok(());
    }
    let branch = origin.branch();
    let committed = origin.head().and_then(|head| committed_plan(&origin.git, &head, path));
    let at_start = committed_plan(&origin.git, &cx.location.start_commit, path);
    let is_on_branch = branch.as_ref() == Some(&cx.location.branch);
    let from = if is_on_branch {
        progress.users_plan_on_branch.clone().or(committed).unwrap_or(progress.users_plan.clone())
    } else if committed.as_ref() == Some(&text) && committed == at_start {
        cx.reporter
            .note(format!("{path} is back at its committed version. The run keeps its own."));
        return Ok(());
    } else if (branch.is_some() && branch == cx.location.start_branch) || committed == at_start {
        progress.users_plan.clone()
    } else {
        cx.reporter
            .note(format!("You are on a branch that has another {path}. The run keeps its own."));
        return Ok(());
    };
    warn_of_ticks(cx, &state, &text);
    cx.store.queue_plan_edit(&PlanEdit::Text { from, to: text.clone() })?;
    cx.journal.record(RunEvent::UsersPlanRead { text, is_on_branch })
}

fn warn_of_ticks(cx: &RunContext, state: &State, text: &str) {
    // A plan that cannot be read is refused when the edit is applied.
    let Ok(theirs) = Checklist::parse(text, &state.plan.reading) else { return };
    let is_ticked = |item: &&Item| theirs.item(&item.id).is_some_and(|own| own.done);
    for item in state.plan.open_items().filter(is_ticked) {
        cx.reporter.warn(format!(
            "\"{}\" stays open, though you have ticked it. Use codeauto autodev accept or drop.",
            item.text
        ));
    }
}
