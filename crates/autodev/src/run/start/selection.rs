//! Runs that are about a part of the checklist: `run --item` and `integrate`.

use std::collections::BTreeMap;

use codeauto_core::internal::text::count;

use crate::error::{Result, refuse};
use crate::git::{CommitId, Git, Revision};
use crate::plan::{CHECKS_ID, Checklist, DEFINITION_ID, Item, ItemId, committed_plan};
use crate::reporter::Reporter;
use crate::state::trailers::{Reviewer, Trailers};
use crate::state::{ItemState, QueuedChange, Review, State};

pub(super) fn choose_item(state: &mut State, id: ItemId) -> Result<()> {
    let checklist = &state.plan;
    let Some(item) = checklist.item(&id) else {
        return refuse(format!(
            "{} has no item with the id {id}. codeauto autodev plan lists them.",
            state.config.prd_path
        ));
    };
    let awaited = checklist.awaited_by(item).next();
    if let Some(other) = awaited.filter(|_| !item.done) {
        return refuse(format!(
            "{id} comes after {}, which is open. Do and merge that first.",
            other.id
        ));
    }
    state.config.only = vec![id];
    state.config.docs = None;
    Ok(())
}

/// The rules come from the checklist that is here. A branch only fills in commands that we lack.
pub(super) fn queue_branches(
    state: &mut State,
    branches: &[String],
    reviews_anew: bool,
    git: &Git,
    reporter: &Reporter,
) -> Result<()> {
    let checklist = state.plan.clone();
    let repair = Item::repair();
    for branch in branches {
        let commits = git.commits(&state.progress.head, &git.commit_named(branch)?)?;
        let mut others = 0;
        for commit in commits {
            let Some(trailers) = Trailers::parse(&commit.message)
                .filter(|trailers| ![DEFINITION_ID, CHECKS_ID].contains(&&*trailers.item))
            else {
                others += 1;
                continue;
            };
            let known =
                checklist.item(&trailers.item).or((trailers.item == repair.id).then_some(&repair));
            let Some(item) = known else {
                return refuse(format!(
                    "{branch} has the item {}, which {} has not. Name its checklist with --prd FILE.",
                    trailers.item, state.config.prd_path
                ));
            };
            if item.done || state.config.only.contains(&item.id) {
                reporter.note(format!(
                    "{:.7} is left out: \"{}\" is ticked or offered already.",
                    commit.id, item.text
                ));
                continue;
            }
            state.config.verify_command = state.config.verify_command.take().or(trailers.verify);
            state.config.setup_command = state.config.setup_command.take().or(trailers.setup);
            state.config.only.push(item.id.clone());
            let id = commit.id;
            let commit = Some(Revision::new(&*id));
            let reason = format!("It was reviewed on {branch}.");
            // With `--review`, the user asks for a review of their own.
            let is_reviewed = trailers.review == Some(Reviewer::Model) && !reviews_anew;
            let review = is_reviewed.then(|| Review { reason, ..Review::default() });
            let for_person = steps_left_open(git, &id, &state.plan_path(), &checklist, item);
            let only_checks = trailers.only_checks;
            let change =
                QueuedChange { commit, review, only_checks, for_person, ..QueuedChange::default() };
            state.set_state(&item.id, ItemState::Queued(change));
        }
        if others > 0 {
            reporter
                .warn(format!("Left out of {branch}: {} for no item.", count(others, "commit")));
        }
    }
    if state.queue().is_empty() {
        return refuse(
            "there is nothing to integrate: the branches have no commit for an open item.",
        );
    }
    let offered = checklist.open_items().filter(|item| state.config.only.contains(&item.id));
    let mut awaited = offered.flat_map(|item| checklist.awaited_by(item)).map(|other| &other.id);
    if let Some(id) = awaited.find(|id| !state.config.only.contains(id)) {
        return refuse(format!("an item comes after {id}, which is open. Name its branch too."));
    }
    state.config.sources = branches.to_vec();
    state.config.docs = None;
    Ok(())
}

/// A box that the item's own commit has not ticked is not ticked here either.
fn steps_left_open(
    git: &Git,
    commit: &CommitId,
    path: &str,
    plan: &Checklist,
    item: &Item,
) -> BTreeMap<String, String> {
    let text = committed_plan(git, commit, path).unwrap_or_default();
    plan.steps_left_open_in(&text, &item.id)
}
