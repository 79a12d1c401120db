//! Takes up an unfinished run, with whatever the user has done meanwhile.

use super::check_is_clean;
use crate::error::{Result, refuse};
use crate::git::Git;
use crate::plan::Checklist;
use crate::plan::find::Finder;
use crate::progress::Reporter;
use crate::state::{Fate, State, Status};
use crate::{Mode, Options};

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
            state.prompt
        ));
    }
    if !state.is_prepared || state.checklist.is_empty() {
        return Ok(state);
    }
    let git = origin.of_run(&state);
    let Some(head) = git.resolve(&format!("refs/heads/{}", state.branch)) else {
        return refuse(format!(
            "the branch {} or its checkout is gone, so {START_ANEW}.",
            state.branch
        ));
    };
    take_out_failed_attempt(&state, &git)?;
    check_is_clean(&git, &state.users_documents(), &format!("{START_ANEW} and --worktree"))?;
    if git.branch().as_ref() != Some(&state.branch) {
        git.run(&["switch", &state.branch])
            .or_else(|error| refuse(format!("the run's branch cannot be checked out. {error}")))?;
    }
    let verify = options
        .verify
        .as_deref()
        .or(state.verify_command.as_deref())
        .filter(|verify| !verify.trim().is_empty());
    let finder = Finder {
        host: git.host(),
        workspace: &git.workspace(),
        grouping: state.reading.grouping,
        verify,
    };
    let checklist = finder.parse(
        &Checklist::read_text(&git.root.join(state.checklist_path()))?,
        state.reading.clone(),
    )?;
    if checklist.items.is_empty() {
        return refuse(format!(
            "{} has no items any more. Put them back, or {START_ANEW}.",
            state.prd_path
        ));
    }
    // What made verify red may have been mended outside git.
    state.baseline.take_if(|baseline| baseline.is_red || head != state.head);
    state.queue.retain(|offer| checklist.item(&offer.id).is_none_or(|item| !item.done));
    state.held.retain(|tests| checklist.item(&tests.id).is_some_and(|item| !item.done));
    state.head = head;
    state.set_checklist(&checklist);
    // After a crash or a pause, the run only goes on. After it has ended, parked items get a new chance.
    if state.status == Status::Stopped
        || options.mode == Mode::Resume
        || !options.answers.is_empty()
    {
        reopen_parked(&mut state, options, reporter).await;
    }
    Ok(state)
}

/// Whether a completed run is the answer to this request too.
pub(super) fn is_all_there_is(state: &State, options: &Options, origin: &Git) -> bool {
    let git = origin.of_run(state);
    let is_unchanged = git.resolve("HEAD").as_ref() == Some(&state.head)
        && Checklist::read_text(&git.root.join(state.checklist_path()))
            .is_ok_and(|text| text == state.checklist);
    let is_same_test =
        [(&options.verify, &state.verify_command), (&options.done_when, &state.done_when)]
            .iter()
            .all(|(given, had)| given.is_none() || given == had);
    state.status == Status::Completed
        && is_same_request(state, options, origin)
        && (state.only.is_empty() || options.item.is_some())
        && options.sources.is_empty()
        && is_unchanged
        && is_same_test
}

fn is_same_request(state: &State, options: &Options, origin: &Git) -> bool {
    let real = |folder: &str, path: &str| {
        codeauto_sys::fs::resolve(&origin.root.join(folder).join(path)).ok()
    };
    let is_ours = |prd: &String| {
        [Some(&state.prd_path), state.spec_path.as_ref()]
            .into_iter()
            .flatten()
            .any(|ours| real(&state.folder, ours) == real(&origin.prefix, prd))
    };
    options.goal.as_ref().is_none_or(|goal| *goal == state.prompt)
        && options.prd.as_ref().is_none_or(is_ours)
        && options.items.is_none_or(|grouping| grouping == state.reading.grouping)
        && (!options.worktree || state.worktree.is_some())
        && options.item.as_ref().is_none_or(|id| state.only == [id.as_str()])
        && (options.sources.is_empty() || options.sources == state.sources)
}

/// `--on-failure stop` leaves an attempt in the tree. Unless the user has worked on it, it goes now.
fn take_out_failed_attempt(state: &State, git: &Git) -> Result<()> {
    let Some(Fate::Parked(parked)) = state.outcomes.last().map(|outcome| &outcome.result) else {
        return Ok(());
    };
    let is_at_head = git.resolve("HEAD").as_ref() == Some(&state.head);
    let Some(kept) = parked
        .kept_at
        .as_ref()
        .filter(|kept| state.leaves_failure_in_tree() && is_at_head && git.resolve(kept).is_some())
    else {
        return Ok(());
    };
    let mut paths = git.changed_paths(&state.head, kept)?;
    paths.retain(|path| *path != state.checklist_path());
    let on_disk = |path: &str| {
        std::fs::read(git.root.join(path))
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    if paths.iter().all(|path| git.read(kept, path).is_ok_and(|text| text == on_disk(path))) {
        git.stage(&paths)?;
        git.restore(&state.head, &paths)?;
    }
    Ok(())
}

/// An item that asked a question stays parked until it has an answer.
async fn reopen_parked(state: &mut State, options: &Options, reporter: &Reporter) {
    let mut given = options.answers.iter().cloned();
    for outcome in std::mem::take(&mut state.outcomes) {
        match &outcome.result {
            Fate::Done(_) => state.outcomes.push(outcome),
            Fate::Parked(parked) => {
                state.earlier_tries.insert(outcome.id.clone(), parked.clone());
                let Some(question) = &parked.question else { continue };
                let answer = match given.next() {
                    None if !options.yes => {
                        reporter
                            .ask(
                                format!("\"{}\" asks: {question}", outcome.text),
                                options.mode == Mode::Resume,
                            )
                            .await
                    }
                    answer => answer,
                };
                match answer.filter(|answer| !answer.is_empty()) {
                    Some(answer) => state
                        .answers
                        .entry(outcome.id.clone())
                        .or_default()
                        .push((question.clone(), answer)),
                    None => state.outcomes.push(outcome),
                }
            }
        }
    }
    state.parked_in_a_row = 0;
}
