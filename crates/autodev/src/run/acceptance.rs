//! `--acceptance`: tests that the coder never sees.
//!
//! Another context writes them from the item's text. Until they pass they are only in memory, and in the
//! checks' workspace while they run, so that no file, git object or log gives them away.

use codeauto_core::internal::SessionChoice;

use super::checks::Checks;
use super::hidden_tests::HiddenTests;
use super::prompts::acceptance_prompt;
use super::task::Task;
use crate::check::{CheckRun, CommandResult};
use crate::coder::{CoderReply, TestFile};
use crate::error::Result;
use crate::gates::{Accepted, Rejection};
use crate::git::{TreeId, trees};
use crate::plan::{Evidence, REPAIR_ID};
use crate::state::Phase;
use crate::state::results::{TestOutcome, function_of};
use crate::syntax::{is_same_code, is_test_file};
use crate::workspace::Workspace;

const MAX_FILES: usize = 10;
const MAX_FILE_BYTES: usize = 200_000;

/// Has the tests ready for a fresh coder. Those of an earlier attempt serve if they are still unseen.
pub(super) async fn prepare(task: &mut Task<'_>, workspace: &mut Workspace) -> Result<()> {
    match &mut task.hidden_tests {
        HiddenTests::Unseen { have_failed, .. } => *have_failed = false,
        _ => task.hidden_tests = write(task, workspace).await?,
    }
    Ok(())
}

/// Has the tests written, if the item is to have any. Nothing that goes wrong here costs more than the grade.
async fn write(task: &Task<'_>, workspace: &mut Workspace) -> Result<HiddenTests> {
    let Task { cx, item, base, .. } = task;
    let is_required = cx.config.required_of(item) == Evidence::Confirmed;
    let is_asked = is_required || cx.config.acceptance.is_some();
    if !is_asked || &*item.id == REPAIR_ID || task.merging.is_some() {
        return Ok(HiddenTests::NotAsked);
    }
    let baseline = task.state.baseline();
    if baseline.is_red || task.waiting.present().next().is_some() {
        return Ok(HiddenTests::lost("other tests were failing, so none could be written"));
    }
    cx.journal.enter(Phase::Acceptance)?;
    workspace.show(base)?;
    let mut agents = cx.agents(workspace, &cx.models.author)?;
    // The conversation has the tests in it, so it is not kept.
    let sessions = tempfile::tempdir()?;
    agents.builder = agents.builder.session(SessionChoice::Unlisted(sessions.path().to_owned()));
    let mut author = agents.test_author(base)?;
    let mut prompt = acceptance_prompt(task);
    let mut tests = HiddenTests::NotAsked;
    for _ in 0..2 {
        let mut files = match author.prompt(&prompt).await? {
            CoderReply::Tests(files) => files,
            _ => Vec::new(),
        };
        for file in &mut files {
            file.path.insert_str(0, &cx.location.folder);
        }
        let fault = match misplaced(workspace, base, &files)? {
            Some(fault) => fault,
            None => {
                let result = run(task, workspace, base, &files).await?;
                if result.has_failed_by_itself() {
                    let skips = result.tests.skipped.saturating_sub(baseline.tests.skipped);
                    tests = HiddenTests::Unseen { files, skips, have_failed: false };
                    break;
                }
                "the tests do not fail before the item is done".to_owned()
            }
        };
        prompt = format!("That will not do: {fault}. Hand in all the tests again.");
        tests = HiddenTests::lost(fault);
    }
    author.close().await?;
    Ok(tests)
}

/// Why these files cannot be put beside `tree`, if they cannot.
fn misplaced(
    workspace: &mut Workspace,
    tree: &TreeId,
    files: &[TestFile],
) -> Result<Option<String>> {
    if files.is_empty() {
        return Ok(Some("no acceptance tests were handed in".to_owned()));
    }
    if files.len() > MAX_FILES || files.iter().any(|file| file.content.len() > MAX_FILE_BYTES) {
        return Ok(Some(format!(
            "there may be {MAX_FILES} files of {MAX_FILE_BYTES} bytes at most"
        )));
    }
    workspace.check_out_files(tree)?;
    for TestFile { path, .. } in files {
        let is_hidden = path.split('/').any(|part| part.starts_with('.'));
        if is_hidden || !is_test_file(path) || !workspace.is_free(path) {
            return Ok(Some(format!("{path} is not the place of a new test file")));
        }
    }
    Ok(None)
}

/// Tries the tests on a change that has passed the gates. If they pass, they become a part of it.
pub(super) async fn try_change(
    task: &mut Task<'_>,
    checks: &mut Checks<'_>,
    change: &mut Accepted,
) -> Result<Option<Rejection>> {
    let HiddenTests::Unseen { files, skips, have_failed } = std::mem::take(&mut task.hidden_tests)
    else {
        return Ok(None);
    };
    if let Some(fault) = misplaced(checks.workspace, &change.tree, &files)? {
        task.hidden_tests = HiddenTests::lost(fault);
        return Ok(None);
    }
    let result = run(task, checks.workspace, &change.tree, &files).await?;
    let before = &change.baseline.tests;
    let mut failing = Vec::new();
    for (name, outcome) in &result.tests.by_name {
        if *outcome == TestOutcome::Failed && !before.by_name.contains_key(name) {
            failing.push(function_of(name).to_owned());
        }
    }
    failing.dedup();
    let has_run_some = !result.tests.are_known()
        || result.tests.passed > before.passed
        || result.tests.unnamed > 0;
    let has_skipped_some = result.tests.skipped > before.skipped + skips;
    if result.has_passed() && has_run_some && !has_skipped_some {
        let texts = texts_of(&files);
        change.tree = trees::with_texts(task.git(), &change.tree, &texts)?;
        task.attempt = trees::with_texts(task.git(), &task.attempt, &texts)?;
        let writes = change.baseline.writes.clone();
        checks.remember(
            &change.tree,
            CheckRun { writes, ..CheckRun::without_effects(result, &change.tree) },
        );
        task.hidden_tests = HiddenTests::Passed(texts);
        return Ok(None);
    }
    let have_run = !failing.is_empty() || has_skipped_some || !before.are_named();
    if failing.is_empty() {
        failing.extend(files.iter().map(|file| file.behaviour.clone()));
    }
    task.hidden_tests = HiddenTests::Unseen { files, skips, have_failed: true };
    if !have_run && have_failed {
        return give_up(task, "they could not be run on the change").map(|()| None);
    }
    Ok(Some(Rejection::MissingBehaviour { behaviours: failing, have_run }))
}

/// Goes on without the tests, and keeps them for the user on top of the attempt.
pub(super) fn give_up(task: &mut Task<'_>, reason: &str) -> Result<()> {
    if let HiddenTests::Unseen { files, .. } = std::mem::take(&mut task.hidden_tests) {
        let with_tests = trees::with_texts(task.git(), &task.attempt, &texts_of(&files))?;
        let message = format!("Acceptance tests: {}", task.item.text);
        let kept_at = task.cx.keep(&task.state, [&task.attempt, &with_tests], &message)?;
        task.hidden_tests = HiddenTests::Lost { reason: reason.to_owned(), kept_at };
    }
    Ok(())
}

/// Tests that have passed confirm nothing once the coder has changed them.
pub(super) fn check_are_intact(task: &mut Task<'_>, tree: &TreeId) -> Result<()> {
    for (path, text) in task.hidden_tests.files() {
        if !task.git().read(tree, path)?.is_some_and(|now| is_same_code(path, text, &now)) {
            task.hidden_tests =
                HiddenTests::lost(format!("{path} was changed after it had passed"));
            break;
        }
    }
    Ok(())
}

async fn run(
    task: &Task<'_>,
    workspace: &mut Workspace,
    tree: &TreeId,
    files: &[TestFile],
) -> Result<CommandResult> {
    task.cx.journal.enter(Phase::Acceptance)?;
    let verify = task.state.verify().map_or("", String::as_str);
    workspace.run_in_secret(tree, &texts_of(files), verify).await
}

fn texts_of(files: &[TestFile]) -> Vec<(String, String)> {
    files.iter().map(|file| (file.path.clone(), file.content.clone())).collect()
}
