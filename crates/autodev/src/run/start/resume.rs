//! Takes up an unfinished run, with whatever the user has done meanwhile.

use std::sync::Arc;

use super::check_is_clean;
use crate::error::{Result, refuse};
use crate::git::Git;
use crate::options::{Mode, Options};
use crate::plan::find::Finder;
use crate::plan::{Checklist, Item, ItemId, PlanEdit};
use crate::state::reporter::Reporter;
use crate::state::{Outcome, QueuedChange, RunProgress, State, Status};

const START_ANEW: &str = "start a new run with --mode reset (after /goal clear in a chat)";

pub(super) async fn take_up(
    mut state: State,
    options: &Options,
    origin: &Git,
    reporter: &Reporter,
) -> Result<State> {
    if !is_same_request(&state, options, origin) {
        return refuse(format!(
            "an unfinished run has another goal, checklist or checkout: {}\nResume it, or {START_ANEW}.",
            state.config.goal
        ));
    }
    if !state.progress.is_prepared || state.progress.checklist.text.is_empty() {
        return Ok(state);
    }
    let git = state.location.git(origin);
    let Some(head) = git.resolve(&format!("refs/heads/{}", state.location.branch)) else {
        return refuse(format!(
            "the branch {} or its checkout is gone, so {START_ANEW}.",
            state.location.branch
        ));
    };
    take_out_failed_attempt(&state, &git)?;
    let is_on_branch = git.branch().as_ref() == Some(&state.location.branch);
    // The user may work beside a run, and so also beside one that was only interrupted.
    let was_interrupted =
        is_on_branch && head == state.progress.head && state.progress.status != Status::Stopped;
    let mut allowed = state.users_documents();
    if was_interrupted {
        let mut edited = git.status()?.tracked;
        edited.retain(|path| !allowed.contains(path));
        if !edited.is_empty() {
            reporter.warn(format!("Your uncommitted changes stay out of the commits, and no item may change these files: {}", edited.join(", ")));
        }
        allowed.extend(edited);
    }
    check_is_clean(&git, &allowed, &format!("{START_ANEW} and --worktree"))?;
    if !is_on_branch {
        git.run(&["switch", &state.location.branch])
            .or_else(|error| refuse(format!("the run's branch cannot be checked out. {error}")))?;
    }
    let verify = options
        .verify
        .as_deref()
        .or(state.config.verify_command.as_deref())
        .filter(|verify| !verify.trim().is_empty());
    let finder = Finder {
        host: git.host(),
        workspace: &git.workspace(),
        grouping: state.progress.checklist.reading.grouping,
        verify,
    };
    let checklist = finder.parse(
        &Checklist::read_text(&git.root.join(state.checklist_path()))?,
        state.progress.checklist.reading.clone(),
    )?;
    if checklist.items.is_empty() {
        return refuse(format!(
            "{} has no items any more. Put them back, or {START_ANEW}.",
            state.config.prd_path
        ));
    }
    // What made verify red may have been mended outside git.
    let has_user_committed = head != state.progress.head;
    state.progress.baseline.take_if(|baseline| {
        baseline.is_red
            || baseline.has_results
            || baseline.tests_passed.is_some()
            || has_user_committed
    });
    // What the user commits may change any expectation.
    state.progress.yardstick.take_if(|_| has_user_committed);
    state.progress.queue.retain(|change| checklist.item(&change.id).is_none_or(|item| !item.done));
    state.progress.waiting.retain(|tests| checklist.item(&tests.id).is_some_and(|item| !item.done));
    state.progress.head = head;
    state.progress.checklist = Arc::new(checklist);
    state.progress.focus.clear();
    // After a crash or a pause, the run only goes on. After it has ended, parked items get a new chance.
    let gives_new_chance = state.progress.status == Status::Stopped
        || options.mode == Mode::Resume
        || !options.answers.is_empty();
    if gives_new_chance && options.decisions.is_empty() {
        reopen_parked(&mut state.progress, options, reporter).await;
    }
    Ok(state)
}

/// Whether a completed run is the answer to this request too.
pub(super) fn is_all_there_is(state: &State, options: &Options, origin: &Git) -> bool {
    let git = state.location.git(origin);
    let is_unchanged = git.resolve("HEAD").as_ref() == Some(&state.progress.head)
        && Checklist::read_text(&git.root.join(state.checklist_path()))
            .is_ok_and(|text| text == state.progress.checklist.text);
    let users_plan = Checklist::read_text(&origin.root.join(state.checklist_path())).ok();
    let has_new_plan = state.location.worktree.is_some()
        && users_plan.is_some_and(|text| {
            text != state.progress.checklist.text && Some(text) != plan_at_start(state, origin)
        });
    let is_same_test = [
        (&options.verify, &state.config.verify_command),
        (&options.done_when, &state.config.done_when),
    ]
    .iter()
    .all(|(given, had)| given.is_none() || given == had);
    state.progress.status == Status::Completed
        && is_same_request(state, options, origin)
        && (state.config.only.is_empty() || options.item.is_some())
        && options.sources.is_empty()
        && is_unchanged
        && !has_new_plan
        && is_same_test
}

/// The plan in the user's checkout, as a run in a worktree last read it.
fn plan_at_start(state: &State, origin: &Git) -> Option<String> {
    // The first release did not store it.
    let committed = || {
        let (blob, _) = origin
            .find_blob(&state.location.start_commit.tree(), &state.checklist_path())
            .ok()??;
        Checklist::decode(&origin.read_blob(&blob).ok()?).ok()
    };
    state.progress.users_plan.clone().or_else(committed)
}

/// Starts a new run in a worktree from the branch of the `earlier` one, if the user's plan is the same
/// file and has yet to get that branch's ticks. The branch is merged as a whole, so the new run answers
/// for the earlier items too: they keep their numbers and their evidence, and can be reverted.
pub(super) fn go_on_from(
    earlier: &State,
    state: &mut State,
    origin: &Git,
    reporter: &Reporter,
) -> Result<()> {
    let is_sequel = earlier.progress.status == Status::Completed
        && [earlier, state]
            .iter()
            .all(|run| run.location.worktree.is_some() && run.config.only.is_empty())
        && earlier.checklist_path() == state.checklist_path();
    let branch = &earlier.location.branch;
    let tip = origin
        .resolve(&format!("refs/heads/{branch}"))
        .filter(|tip| is_sequel && !origin.is_ancestor(tip, &state.progress.head));
    let (Some(tip), Some(from)) = (tip, plan_at_start(earlier, origin)) else { return Ok(()) };
    let (users, done) = (&state.progress.checklist, &earlier.progress.checklist);
    let is_left_open = |item: &Item| users.item(&item.id).is_some_and(|own| !own.done);
    if !done.items.iter().any(|item| item.done && is_left_open(item)) {
        return Ok(());
    }
    let plan = PlanEdit::Text { from, to: users.text.clone() }.apply(done, origin)?;
    reporter.note(format!("{branch} is not merged, so this run goes on from it."));
    let (progress, earlier) = (&mut state.progress, &earlier.progress);
    for (outcome, landed) in earlier.landed() {
        if plan.item(&outcome.id).is_some() && origin.is_ancestor(&landed.commit, &tip) {
            progress.outcomes.push(outcome.clone());
        }
    }
    (progress.numbered, progress.answers) = (earlier.numbering(), earlier.answers.clone());
    progress.yardstick = earlier.yardstick.clone().filter(|_| tip == earlier.head);
    (progress.checklist, progress.head) = (Arc::new(plan), tip.clone());
    state.location.start_commit = tip;
    Ok(())
}

fn is_same_request(state: &State, options: &Options, origin: &Git) -> bool {
    let real = |folder: &str, path: &str| {
        codeauto_sys::fs::resolve(&origin.root.join(folder).join(path)).ok()
    };
    let is_ours = |prd: &String| {
        [Some(&state.config.prd_path), state.config.spec_path.as_ref()]
            .into_iter()
            .flatten()
            .any(|ours| real(&state.location.folder, ours) == real(&origin.prefix, prd))
    };
    options.goal.as_ref().is_none_or(|goal| *goal == state.config.goal)
        && options.prd.as_ref().is_none_or(is_ours)
        && options
            .items
            .is_none_or(|grouping| grouping == state.progress.checklist.reading.grouping)
        && (!options.worktree || state.location.worktree.is_some())
        && options.item.as_ref().is_none_or(|id| state.config.only == [ItemId::new(id)])
        && (options.sources.is_empty() || options.sources == state.config.sources)
}

/// `--on-failure stop` leaves an attempt in the tree. Unless the user has worked on it, it goes now.
fn take_out_failed_attempt(state: &State, git: &Git) -> Result<()> {
    let head = &state.progress.head;
    let parked = state.progress.outcomes.last().and_then(Outcome::parked);
    let Some(kept_at) = parked.and_then(|parked| parked.kept_at.as_ref()) else { return Ok(()) };
    let is_at_head = git.resolve("HEAD").as_ref() == Some(head);
    if !state.config.leaves_failure_in_tree() || !is_at_head || git.resolve(kept_at).is_none() {
        return Ok(());
    }
    let (head, kept) = (head.tree(), kept_at.tree());
    let mut paths = git.changed_paths(&head, &kept)?;
    paths.retain(|path| *path != state.checklist_path());
    let on_disk = |path: &str| {
        std::fs::read(git.root.join(path))
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    if paths.iter().all(|path| git.read(&kept, path).is_ok_and(|text| text == on_disk(path))) {
        git.stage(&paths)?;
        git.restore(&head, &paths)?;
    }
    Ok(())
}

/// An item that asked a question stays parked until it has an answer, and one that the user has
/// reverted until they decide again.
async fn reopen_parked(progress: &mut RunProgress, options: &Options, reporter: &Reporter) {
    // Answers are given in the order of the report.
    let mut outcomes = Vec::from_iter(
        progress.outcomes.iter().filter(|outcome| outcome.parked().is_some()).cloned(),
    );
    outcomes.retain(|outcome| progress.item(&outcome.id).is_some_and(|item| !item.done));
    outcomes.sort_by_key(|outcome| progress.checklist.item(&outcome.id).map(Item::line));
    let mut given = options.answers.iter().cloned();
    for outcome in outcomes {
        let Some(parked) = outcome.parked().filter(|parked| !parked.is_reverted) else { continue };
        if let Some(question) = &parked.question {
            let mut answer = given.next();
            if answer.is_none() && !options.yes {
                let is_needed = options.mode == Mode::Resume;
                answer =
                    reporter.ask(format!("\"{}\" asks: {question}", outcome.text), is_needed).await;
            }
            let Some(answer) = answer.filter(|answer| !answer.is_empty()) else { continue };
            progress
                .answers
                .entry(outcome.id.clone())
                .or_default()
                .push((question.clone(), answer));
        }
        // A held change is judged again as it is, under rules that may now allow it.
        reopen(progress, &outcome, parked.held.as_ref().is_some_and(|held| !held.is_disputed));
    }
    progress.parked_in_a_row = 0;
}

/// Gives a parked item a new chance: a new attempt, or if it `keeps_attempt` a new judgement of the last.
pub(super) fn reopen(progress: &mut RunProgress, outcome: &Outcome, keeps_attempt: bool) {
    let (id, parked) = (outcome.id.clone(), outcome.parked().cloned().unwrap_or_default());
    progress.outcomes.retain(|other| other.id != id || other.parked().is_none());
    progress.earlier_costs.insert(id.clone(), outcome.used);
    if keeps_attempt {
        let (id, text, commit) = (id.clone(), outcome.text.clone(), parked.kept_at.clone());
        let rung = parked.rung.clone();
        progress.queue.push(QueuedChange { id, text, commit, rung, ..QueuedChange::default() });
    }
    progress.earlier_tries.insert(id, parked);
}
