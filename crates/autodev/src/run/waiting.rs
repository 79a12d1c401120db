//! Tests that come before their code. They cannot be committed while they fail, so they are kept on a
//! ref, merged into the tree of each later item, and land with the first one that turns them green.

use super::checks::Checks;
use super::task::Task;
use super::waiting_tests::{Tests, WaitingTests};
use crate::check::CheckRunner;
use crate::error::Result;
use crate::gates::{self, Rejection};
use crate::git::TreeId;
use crate::plan::lockfiles::is_manifest;
use crate::state::{RunEvent, schedule};
use crate::syntax::is_test_file;

/// Whether the attempt, whose checks have failed, is only tests that later code may turn green.
pub(super) fn may_wait(task: &Task<'_>) -> Result<bool> {
    let is_possible = !task.state.is_red() && schedule::may_wait_for_code(&task.state, &task.item);
    Ok(is_possible && is_only_tests(task, &task.attempt)?)
}

pub(super) fn keep_for_later(task: &Task<'_>) -> Result<()> {
    let message = format!("Tests that wait for their code: {}", task.item.text);
    let trees = [task.waiting.tree_with_all(), &task.attempt];
    let tests = task.queued_change(task.cx.keep(&task.state, trees, &message)?);
    task.cx.journal.record(RunEvent::Waiting { id: task.item.id.clone(), tests, used: task.used() })
}

/// Merges the waiting tests into what the coder starts from.
pub(super) fn bring_in(task: &mut Task<'_>) -> Result<()> {
    let cx = task.cx;
    let mut fitting = Vec::new();
    let mut tree = task.base.clone();
    let state = cx.state();
    // Another worker may have left some just now. The merge queue could not land them.
    let takes_none = cx.journal.is_workers() || task.merging.is_some();
    let waiting = if takes_none { Vec::new() } else { state.waiting_tests() };
    for (id, change) in waiting {
        let kept_at = change.commit.clone().unwrap_or_default();
        let tests = cx.repo().find(&kept_at).map(|(_, trees)| Tests {
            id: id.clone(),
            kept_at: kept_at.clone(),
            trees,
        });
        if let Some(tests) = tests
            && let Some(merged) = tests.added_to(task.git(), &tree)?
        {
            tree = merged;
            fitting.push(tests);
        } else {
            cx.reporter.warn(format!(
                "The tests of \"{}\" no longer fit the project, so they are written anew. They are kept at {kept_at}.",
                state.title_of(id)
            ));
            cx.journal.record(RunEvent::WaitingDropped { id: id.clone() })?;
        }
    }
    task.waiting = WaitingTests::new(fitting, tree);
    Ok(())
}

/// `whole` without the waiting tests that still fail. The item's own stay, and so do those that its change
/// is entangled with.
pub(super) async fn leave_out_failing(
    task: &mut Task<'_>,
    checks: &mut Checks<'_>,
    whole: &TreeId,
) -> Result<TreeId> {
    let git = &task.cx.repo().git;
    task.waiting.leave_out(git, &task.base, Vec::new())?;
    let all = Vec::from_iter(task.waiting.present().cloned());
    if all.is_empty() {
        return Ok(whole.clone());
    }
    let may_turn_green = whole != task.waiting.tree() && !is_only_tests(task, whole)?;
    if may_turn_green && are_green(task, checks, &all, whole).await? {
        return Ok(whole.clone());
    }
    // Later tests were written on top of earlier ones, so they come out first and go back in last.
    let mut tree = whole.clone();
    let mut removed = Vec::new();
    for tests in all.iter().rev().filter(|tests| tests.id != task.item.id) {
        if let Some(without) = tests.removed_from(git, &tree)? {
            tree = without;
            removed.insert(0, tests);
        }
    }
    let mut failing = Vec::new();
    for tests in removed {
        // `whole` is known to fail.
        let with = tests.added_to(git, &tree)?.filter(|with| may_turn_green && with != whole);
        match with {
            Some(with) if are_green(task, checks, std::slice::from_ref(tests), &with).await? => {
                tree = with;
            }
            _ => failing.push(tests.id.clone()),
        }
    }
    task.waiting.leave_out(git, &task.base, failing)?;
    Ok(tree)
}

/// Objects if the attempt has changed the files of waiting tests. They are in no commit, so the user
/// could not compare them.
pub(super) fn find_changes(task: &Task<'_>) -> Result<Option<Rejection>> {
    let start = task.waiting.tree_with_all();
    let theirs = task.git().changed_paths(&task.base, start)?;
    if theirs.is_empty() {
        return Ok(None);
    }
    let mut paths = task.git().changed_paths(start, &task.attempt)?;
    paths.retain(|path| theirs.contains(path) && is_test_file(path));
    Ok((!paths.is_empty()).then_some(Rejection::ChangedWaitingTests(paths)))
}

async fn are_green(
    task: &Task<'_>,
    checks: &mut Checks<'_>,
    waiting: &[Tests],
    tree: &TreeId,
) -> Result<bool> {
    let items = waiting.iter().filter_map(|tests| task.state.plan.item(&tests.id));
    let mut commands: Vec<_> = items.filter_map(|item| item.verify.as_deref()).collect();
    commands.extend(task.state.verify().map(String::as_str));
    commands.dedup();
    for command in commands {
        if !checks.run(tree, command).await?.result.has_passed() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Tests may bring a dependency with them.
fn is_only_tests(task: &Task<'_>, tree: &TreeId) -> Result<bool> {
    let start = task.waiting.tree_with_all();
    let mut changes = task.rules().changes(task.git(), start, tree)?;
    changes.retain(|change| !change.paths().all(|path| is_manifest(path)));
    gates::is_only_tests(task.git(), [start, tree], &changes)
}
