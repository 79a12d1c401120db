//! `--acceptance`: tests that the coder never sees.
//!
//! Another context writes them from the item's text. Until they pass they are only in memory, and on
//! disk while they run, so that no file, git object or log gives them away.

use codeauto_core::internal::SessionChoice;
use codeauto_sys::fs::resolve;

use super::prompts::acceptance_prompt;
use super::task::Task;
use crate::check::CheckRun;
use crate::checkout::CoderActivity;
use crate::coder::{CoderReply, TestFile};
use crate::error::{At, Result};
use crate::gates::{Accepted, Rejection};
use crate::git::{TreeId, is_within};
use crate::plan::{Evidence, Kind, REPAIR_ID};
use crate::state::Phase;
use crate::state::results::{TestOutcome, function_of};
use crate::syntax::{is_same_code, is_test_file};

const MAX_FILES: usize = 10;
const MAX_FILE_BYTES: usize = 200_000;

#[derive(Default)]
pub(super) enum Acceptance {
    #[default]
    NotAsked,
    /// Their paths start at the repository's root.
    Hidden {
        files: Vec<TestFile>,
        /// How many of them are skipped whatever the code does.
        skips: u64,
        /// The coder has been told what they miss.
        have_failed: bool,
    },
    /// They are in the checkout, each with its text.
    Passed(Vec<(String, String)>),
    /// With the reason, for the report.
    Lost(String),
}

impl Acceptance {
    pub(super) fn have_failed(&self) -> bool {
        matches!(self, Self::Hidden { have_failed: true, .. })
    }

    pub(super) fn loss(&self) -> Option<String> {
        if let Self::Lost(reason) = self { Some(reason.clone()) } else { None }
    }

    /// The files that have passed.
    pub(super) fn files(&self) -> &[(String, String)] {
        if let Self::Passed(files) = self { files } else { &[] }
    }
}

/// Has the tests ready for a fresh coder. Those of an earlier attempt serve if they are still hidden.
pub(super) async fn prepare(task: &mut Task<'_>) -> Result<()> {
    match &mut task.acceptance {
        Acceptance::Hidden { have_failed, .. } => *have_failed = false,
        _ => task.acceptance = write(task).await?,
    }
    Ok(())
}

/// Has the tests written, if the item is to have any. Nothing that goes wrong here costs more than the grade.
async fn write(task: &mut Task<'_>) -> Result<Acceptance> {
    let (cx, item) = (task.cx, &task.item);
    let is_required = cx.config.required_of(item) == Evidence::Confirmed;
    let is_asked = is_required || cx.config.acceptance.is_some();
    if !is_asked || item.kind != Kind::Work || &*item.id == REPAIR_ID {
        return Ok(Acceptance::NotAsked);
    }
    let baseline = task.checkout.state().progress.baseline.clone().unwrap_or_default();
    if baseline.is_red || task.waiting.present().next().is_some() {
        return Ok(Acceptance::Lost("other tests were failing, so none could be written".into()));
    }
    cx.journal.enter(Phase::Acceptance)?;
    let mut agents = cx.agents(task.checkout, &cx.models.author);
    // The conversation has the tests in it, so it is not kept.
    let sessions = tempfile::tempdir().at(&std::env::temp_dir())?;
    agents.builder = agents.builder.session(SessionChoice::Unlisted(sessions.path().to_owned()));
    let mut author = agents.test_author(task.transaction.base_tree())?;
    let mut prompt = acceptance_prompt(task);
    let mut acceptance = Acceptance::NotAsked;
    for _ in 0..2 {
        // The author can change nothing, so whatever changes meanwhile is the user's.
        task.transaction.observe(CoderActivity::Waiting)?;
        let mut files = match author.prompt(&prompt, &mut |_| Ok(())).await? {
            CoderReply::Tests(files) => files,
            _ => Vec::new(),
        };
        task.transaction.observe(CoderActivity::Acting)?;
        task.transaction.restore_protected()?;
        files.iter_mut().for_each(|file| file.path.insert_str(0, &cx.location.folder));
        let fault = match misplaced(task, &files)? {
            Some(fault) => fault,
            None => {
                let result = run(task, &files).await?.result;
                if result.has_failed_by_itself() {
                    let skips = result.tests.skipped.saturating_sub(baseline.tests.skipped);
                    acceptance = Acceptance::Hidden { files, skips, have_failed: false };
                    break;
                }
                "the tests do not fail before the item is done".to_owned()
            }
        };
        prompt = format!("That will not do: {fault}. Hand in all the tests again.");
        acceptance = Acceptance::Lost(fault);
    }
    author.close().await?;
    Ok(acceptance)
}

/// Why these files cannot be put in the checkout, if they cannot.
fn misplaced(task: &Task<'_>, files: &[TestFile]) -> Result<Option<String>> {
    if files.is_empty() {
        return Ok(Some("no acceptance tests were handed in".to_owned()));
    }
    if files.len() > MAX_FILES || files.iter().any(|file| file.content.len() > MAX_FILE_BYTES) {
        return Ok(Some(format!(
            "there may be {MAX_FILES} files of {MAX_FILE_BYTES} bytes at most"
        )));
    }
    let git = &task.checkout.git;
    for TestFile { path, .. } in files {
        let file = git.root.join(path);
        let is_free = is_within(path)
            && !path.split('/').any(|part| part.starts_with('.'))
            && file.symlink_metadata().is_err()
            && resolve(&file).is_ok_and(|real| real == file);
        if !is_free || !is_test_file(path) || git.is_ignored(path) {
            return Ok(Some(format!("{path} is not the place of a new test file")));
        }
    }
    Ok(None)
}

/// Tries the tests on a change that has passed the gates, and puts them in the checkout if they pass.
pub(super) async fn try_change(
    task: &mut Task<'_>,
    change: &Accepted,
) -> Result<Option<Rejection>> {
    let Acceptance::Hidden { files, skips, have_failed } = std::mem::take(&mut task.acceptance)
    else {
        return Ok(None);
    };
    if let Some(fault) = misplaced(task, &files)? {
        task.acceptance = Acceptance::Lost(fault);
        return Ok(None);
    }
    let run = run(task, &files).await?;
    let result = &run.result;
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
        let texts = Vec::from_iter(files.into_iter().map(|file| (file.path, file.content)));
        let whole = task.checkout.git.compose(&change.tree, &change.tree, &[], &texts)?;
        task.transaction.reveal(&whole, &run, run.is_clean(&change.tree))?;
        task.acceptance = Acceptance::Passed(texts);
        return Ok(None);
    }
    let have_run = !failing.is_empty() || has_skipped_some || !before.are_named();
    if failing.is_empty() {
        failing.extend(files.iter().map(|file| file.behaviour.clone()));
    }
    task.acceptance = Acceptance::Hidden { files, skips, have_failed: true };
    if !have_run && have_failed {
        return give_up(task, &change.tree, "they could not be run on the change").map(|()| None);
    }
    Ok(Some(Rejection::MissingBehaviour { behaviours: failing, have_run }))
}

/// Goes on without the tests, and keeps them for the user on top of `tree`.
pub(super) fn give_up(task: &mut Task<'_>, tree: &TreeId, reason: &str) -> Result<()> {
    if let Acceptance::Hidden { files, .. } = std::mem::take(&mut task.acceptance) {
        let texts = Vec::from_iter(files.into_iter().map(|file| (file.path, file.content)));
        let with_tests = task.checkout.git.compose(tree, tree, &[], &texts)?;
        let message = format!("Acceptance tests: {}", task.item.text);
        let kept_at = task.transaction.snapshot.archive_change(tree, &with_tests, &message)?;
        task.acceptance =
            Acceptance::Lost(format!("{reason}. The tests are kept: git show {kept_at}"));
    }
    Ok(())
}

/// Tests that have passed confirm nothing once the coder has changed them.
pub(super) fn check_are_intact(task: &mut Task<'_>, tree: &TreeId) -> Result<()> {
    for (path, text) in task.acceptance.files() {
        if !task.checkout.git.read(tree, path)?.is_some_and(|now| is_same_code(path, text, &now)) {
            task.acceptance = Acceptance::Lost(format!("{path} was changed after it had passed"));
            break;
        }
    }
    Ok(())
}

async fn run(task: &mut Task<'_>, files: &[TestFile]) -> Result<CheckRun> {
    let verify = task.cx.config.verify_command.as_deref().unwrap_or_default();
    let texts = Vec::from_iter(files.iter().map(|file| (&*file.path, &*file.content)));
    task.transaction.run_in_secret(&texts, verify).await
}
