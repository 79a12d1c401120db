//! Takes up an unfinished run, with whatever the user has done meanwhile.

use std::sync::Arc;

use crate::disk;
use crate::error::{Result, refuse};
use crate::git::{CommitId, Origin};
use crate::options::{Mode, Options};
use crate::plan::find::Finder;
use crate::plan::{Checklist, Item, ItemId, committed_plan};
use crate::reporter::Reporter;
use crate::state::{ItemState, NeedsUser, RunEvent, State, Status};

const START_ANEW: &str = "start a new run with --mode reset (after /goal clear in a chat)";

pub(super) async fn take_up(
    state: &mut State,
    options: &Options,
    origin: &Origin,
    reporter: &Reporter,
) -> Result<()> {
    if !is_same_request(state, options, origin) {
        return refuse(format!(
            "an unfinished run has another goal or checklist: {}\nResume it, or {START_ANEW}.",
            state.config.goal
        ));
    }
    state.apply(&RunEvent::Interrupted, None);
    // After a crash, what the user did during the run still keeps their checkout where it is.
    if state.progress.status != Status::Running {
        state.progress.users_checkout.clear();
    }
    state.progress.focus.clear();
    if state.plan.text.is_empty() {
        return Ok(());
    }
    let mut text = state.plan.text.clone();
    if let Some(tip) = users_new_commit(state, origin)? {
        let plan_in = |commit| committed_plan(&origin.git, commit, &state.plan_path());
        let is_on_branch = origin.tip_of(&state.location.branch).as_ref() == Some(&tip);
        if is_on_branch
            && let Some(theirs) =
                plan_in(&tip).filter(|it| Some(it) != plan_in(&state.progress.head).as_ref())
        {
            state.progress.users_plan_on_branch = Some(theirs.clone());
            text = theirs;
        }
        if is_on_branch {
            state.progress.published = Some(tip.clone());
        } else {
            state.location.start_commit = tip.clone();
        }
        // What the user commits may change any expectation.
        state.progress.old_tests = None;
        state.progress.head = tip;
    }
    read_plan_again(state, &text, origin)?;
    // After a crash or a pause, the run only goes on. After it has ended, parked items get a new chance.
    let gives_new_chance = state.progress.status == Status::Stopped
        || options.mode == Mode::Resume
        || !options.answers.is_empty();
    if gives_new_chance && options.decisions.is_empty() {
        reopen_parked(state, options, reporter).await;
    }
    Ok(())
}

/// The commit that the user wants the run to go on from, if that is not its head.
fn users_new_commit(state: &State, origin: &Origin) -> Result<Option<CommitId>> {
    let State { location, progress, .. } = state;
    let git = &origin.git;
    if let Some(published) = &progress.published {
        let Some(tip) = origin.tip_of(&location.branch) else {
            return refuse(format!("the branch {} is gone, so {START_ANEW}.", location.branch));
        };
        // While the run has commits that the branch lacks, only a branch with all of them will do.
        let loses_nothing = *published == progress.head || git.is_ancestor(&progress.head, &tip);
        if tip != progress.head && loses_nothing {
            return Ok(Some(tip));
        }
    }
    // A run that has done nothing yet also takes what the user has committed in order to mend its start.
    let has_done_nothing =
        progress.head == location.start_commit && origin.branch() == location.start_branch;
    let is_later =
        |head: &CommitId| *head != progress.head && git.is_ancestor(&progress.head, head);
    Ok(origin.head().filter(|head| has_done_nothing && is_later(head)))
}

/// A program that the plan names may have been installed.
fn read_plan_again(state: &mut State, text: &str, origin: &Origin) -> Result<()> {
    let finder = Finder {
        host: origin.git.host(),
        workspace: &origin.root().join(&state.location.folder),
        grouping: state.plan.reading.grouping,
    };
    let mut reading = finder.parse(text, state.plan.reading.clone())?.reading;
    // The user's checkout may be on a branch that lacks what the run has added.
    reading.remember(&state.plan.reading);
    let plan = Checklist::parse(text, &reading)?;
    if plan.items.is_empty() {
        let path = &state.config.prd_path;
        return refuse(format!("{path} has no items any more. Put them back, or {START_ANEW}."));
    }
    for item in plan.items.iter().filter(|item| item.done) {
        if matches!(state.state_of(&item.id), ItemState::Queued(_) | ItemState::AwaitingCode(_)) {
            state.set_state(&item.id, ItemState::default());
        }
    }
    state.set_plan(Arc::new(plan));
    Ok(())
}

/// Whether `prd`, from where the user is, names the run's plan or the prose that it was drafted from.
pub(super) fn is_about_plan(state: &State, prd: &str, origin: &Origin) -> bool {
    let real =
        |folder: &str, path: &str| disk::resolve(&origin.root().join(folder).join(path)).ok();
    let named = real(&origin.git.prefix, prd);
    let mut own = [&state.config.prd_path].into_iter().chain(&state.config.spec_path);
    own.any(|path| real(&state.location.folder, path) == named)
}

pub(super) fn is_same_request(state: &State, options: &Options, origin: &Origin) -> bool {
    options.goal.as_ref().is_none_or(|goal| *goal == state.config.goal)
        && options.prd.as_ref().is_none_or(|prd| is_about_plan(state, prd, origin))
        && options.items.is_none_or(|grouping| grouping == state.plan.reading.grouping)
        && options.item.as_ref().is_none_or(|id| state.config.only == [ItemId::new(id)])
        && (options.sources.is_empty() || options.sources == state.config.sources)
}

/// An item that asked a question stays parked until it has an answer, and one that the user has
/// reverted, or whose acceptance tests are disputed, until they decide.
async fn reopen_parked(state: &mut State, options: &Options, reporter: &Reporter) {
    // Answers are given in the order of the report.
    let mut items = vec![Item::repair()];
    items.extend(state.plan.items.iter().filter(|item| !item.done).cloned());
    items.extend([Item::definition_of_done(), Item::slow_checks()]);
    let mut given = options.answers.iter().cloned();
    for item in items {
        let Some(why) = state.state_of(&item.id).need().cloned() else { continue };
        match why {
            NeedsUser::Reverted | NeedsUser::DisputedAcceptance(_) => continue,
            NeedsUser::Question(ref question) => {
                let mut answer = given.next();
                if answer.is_none() && !options.yes {
                    let is_needed = options.mode == Mode::Resume;
                    answer = reporter
                        .ask(format!("\"{}\" asks: {question}", item.text), is_needed)
                        .await;
                }
                let Some(answer) = answer.filter(|answer| !answer.is_empty()) else { continue };
                state.record_mut(&item.id).answers.push((question.clone(), answer));
            }
            _ => {}
        }
        // A held change is judged again as it is, under rules that may now allow it.
        let is_held = matches!(why, NeedsUser::ChangedTests { .. } | NeedsUser::Unreviewed(_));
        state.record_mut(&item.id).reopen(is_held);
    }
    state.progress.failures = 0;
}
