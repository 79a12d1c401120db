//! What an item needs whose work is to merge another commit. The gates know the rest.

use std::sync::Arc;

use codeauto_core::internal::text::{clip, fenced};

use super::baseline;
use super::checks::Checks;
use super::task::Task;
use crate::check::baseline_of;
use crate::error::{Result, refuse};
use crate::git::{TreeId, trees};
use crate::plan::{Checklist, committed_plan, with_merged_changes};

const MAX_DIFF_CHARS: usize = 12_000;

pub(super) const BEFORE_HOLD: &str = "\
Keep the tests of both sides: HEAD has the other side's, and the diff in your item has this branch's. \
If they contradict each other, leave everything as it is, and say how: the merge is then held for the user to decide.";

/// What the coder starts from, if files conflict.
pub(super) fn tree_with_markers(task: &Task<'_>) -> Result<Option<TreeId>> {
    let Some(merging) = task.merging.as_ref().filter(|it| !it.conflicts.is_empty()) else {
        return Ok(None);
    };
    trees::take(task.git(), &task.base, &merging.marked, &merging.conflicts).map(Some)
}

/// For the coder and the reviewer. It is empty for any other item.
pub(super) fn description(task: &Task<'_>) -> Result<String> {
    let Some(merging) = &task.merging else { return Ok(String::new()) };
    let range = format!("{}..{}", merging.ours, merging.theirs);
    let subjects = task.git().run(&["log", "--max-count=20", "--format=%s", &range, "--"])?;
    let aim = format!(
        "Keep what each side meant to do, and the tests of both. The other side's last commits:\n{}\n",
        fenced(&subjects)
    );
    if merging.conflicts.is_empty() {
        return Ok(format!(
            "Git has merged the two without a conflict. Make them work together. {aim}"
        ));
    }
    Ok(format!(
        "Git has merged all but these files: {}. Resolve them by editing, and leave no marker. {aim}\
         HEAD has them as the other side does, so the change has to bring back what this branch had done to them:\n{}",
        merging.conflicts.join(", "),
        fenced(&clip(&merging.our_change(task.git())?, MAX_DIFF_CHARS))
    ))
}

/// Finds out which tests pass on both sides. Either may rightly have removed others.
pub(super) async fn learn_baseline(task: &mut Task<'_>, checks: &mut Checks<'_>) -> Result<()> {
    let Some(merging) = task.merging.as_ref().filter(|_| task.common_baseline.is_none()) else {
        return Ok(());
    };
    let tree = task.cx.repo().tree_of_commit(&merging.theirs)?;
    let run = baseline::verify(task.cx, checks, &tree).await?;
    let theirs = baseline_of(run.as_ref().map(|run| &run.result));
    task.common_baseline = Some(Arc::new(task.state.baseline().shared_with(&theirs)));
    Ok(())
}

/// The run's plan, with what the other side of the merge has changed in it.
pub(super) fn plan(task: &Task<'_>) -> Result<Checklist> {
    let ours = &task.state.plan;
    let file = &task.cx.plan_file;
    let Some(merging) = task.merging.as_ref().filter(|_| !file.is_ignored) else {
        return Ok(Checklist::clone(ours));
    };
    let git = &task.cx.origin().git;
    let from = committed_plan(git, &merging.fork, &file.path).unwrap_or_default();
    let Some(to) = committed_plan(git, &merging.theirs, &file.path).filter(|to| *to != from) else {
        return Ok(Checklist::clone(ours));
    };
    with_merged_changes(git, ours, [&from, &to]).or_else(|error| {
        refuse(format!(
            "both sides have changed {}, and it cannot be merged: {error}\nMerge {:.7} yourself.",
            file.path, merging.theirs
        ))
    })
}
