//! What a completed run means for the next command.

use std::collections::HashSet;
use std::sync::Arc;

use super::resume::is_same_request;
use crate::error::Result;
use crate::git::{CommitId, Origin, waiting_head};
use crate::options::Options;
use crate::plan::{Checklist, Item, PlanEdit, committed_plan};
use crate::reporter::Reporter;
use crate::state::{ItemRecord, ItemState, State, Status};

/// Whether a completed run is the answer to this request too.
pub(super) fn is_all_there_is(state: &State, options: &Options, origin: &Origin) -> bool {
    let State { config, progress, .. } = state;
    let users_plan = Checklist::read_text(&origin.file(&state.plan_path())).ok();
    let has_new_plan = users_plan.is_some_and(|text| {
        let at_start =
            committed_plan(&origin.git, &state.location.start_commit, &state.plan_path());
        text != state.plan.text && text != progress.users_plan && Some(text) != at_start
    });
    let is_same = |given: &Option<String>, had: &Option<String>| given.is_none() || given == had;
    progress.status == Status::Completed
        && is_same_request(state, options, origin)
        && (config.only.is_empty() || options.item.is_some())
        && options.sources.is_empty()
        && !options.draft
        && last_commit(state, origin).as_ref() == Some(&progress.head)
        && !has_new_plan
        && is_same(&options.verify, &state.verify().cloned())
        && is_same(&options.done_when, &config.done_when)
}

/// `None` if the user has deleted the run's branch.
fn last_commit(state: &State, origin: &Origin) -> Option<CommitId> {
    let tip = origin.tip_of(&state.location.branch)?;
    let waiting = origin.git.resolve(&waiting_head(&state.location.branch));
    Some(waiting.filter(|head| origin.git.is_ancestor(&tip, head)).unwrap_or(tip))
}

/// Has a new run build on the `earlier` one, if that has completed the same plan.
pub(super) fn go_on_from(
    earlier: &State,
    state: &mut State,
    origin: &Origin,
    reporter: &Reporter,
) -> Result<()> {
    let is_sequel = earlier.progress.status == Status::Completed
        && earlier.config.only.is_empty()
        && state.config.only.is_empty()
        && earlier.plan_path() == state.plan_path();
    if !is_sequel {
        return Ok(());
    }
    state.plan = Arc::new(state.plan.read_with(|reading| reading.remember(&earlier.plan.reading))?);
    let branch = &earlier.location.branch;
    let mut is_unmerged = origin.branch().as_ref() == Some(branch);
    if let Some(tip) = last_commit(earlier, origin)
        && !origin.git.is_ancestor(&tip, &state.progress.head)
        && would_repeat_items(earlier, &state.plan)
    {
        let from = earlier.progress.users_plan.clone();
        let edit = PlanEdit::Text { from, to: state.plan.text.clone() };
        state.plan = Arc::new(edit.apply(&earlier.plan, &origin.git)?);
        state.progress.head = tip.clone();
        state.location.start_commit = tip;
        is_unmerged = true;
        reporter.note(format!("{branch} is not merged, so this run goes on from it."));
    }
    if is_unmerged && state.progress.head == earlier.progress.head {
        if state.config.adopts_checks {
            state.progress.adopted_verify.clone_from(&earlier.progress.adopted_verify);
            state.progress.checks.clone_from(&earlier.progress.checks);
        }
        state.progress.old_tests.clone_from(&earlier.progress.old_tests);
    }
    inherit_items(earlier, state, origin, is_unmerged)
}

fn would_repeat_items(earlier: &State, plan: &Checklist) -> bool {
    let is_open = |item: &Item| plan.item(&item.id).is_some_and(|own| !own.done);
    earlier.plan.items.iter().any(|item| item.done && is_open(item))
}

/// The items that have landed keep their numbers and their evidence, and can be reverted. A branch is
/// merged as a whole, so while it `is_unmerged` the new run answers for all the others too.
fn inherit_items(
    earlier: &State,
    state: &mut State,
    origin: &Origin,
    is_unmerged: bool,
) -> Result<()> {
    // One look at the history serves all items.
    let listing = ["rev-list", "--grep=^Autodev-Item: ", &state.progress.head, "--"];
    let history = origin.git.run(&listing)?;
    let commits = HashSet::<&str>::from_iter(history.lines());
    for (id, record) in earlier.items.iter().filter(|(_, record)| record.number > 0) {
        let has_landed = record.state.landed().is_some_and(|it| commits.contains(&*it.commit));
        let is_ticked = state.plan.item(id).is_some_and(|item| item.done);
        if has_landed && (is_ticked || is_unmerged) {
            state.items.insert(id.clone(), record.clone());
        } else if is_unmerged {
            let record = ItemRecord { state: ItemState::default(), ..ItemRecord::clone(record) };
            state.items.insert(id.clone(), Arc::new(record));
        }
    }
    Ok(())
}
