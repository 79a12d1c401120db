//! The merge queue: a change that was made elsewhere lands only if the combined tree passes.

use super::checks::Checks;
use super::context::RunContext;
use super::judge::judge;
use super::land::{Landing, land, on_hold};
use super::offer::Offer;
use super::prompts::feedback;
use super::task::Task;
use crate::error::Result;
use crate::gates::{Rejection, Verdict};
use crate::git::{Merge, Revision, TreeId, trees};
use crate::plan::Item;
use crate::state::{NeedsUser, Phase, QueuedChange, RunEvent};
use crate::workspace::Workspace;

/// A worker's way to hand a change in. It is judged here too, while its coder can still mend it.
pub(super) async fn enqueue(
    task: &mut Task<'_>,
    checks: &mut Checks<'_>,
    offer: &Offer,
) -> Result<Landing> {
    let accepted = match judge(task, checks, offer).await? {
        Verdict::Accepted(accepted) => accepted,
        Verdict::Held(held) => return Ok(Landing::Held(held)),
        Verdict::Rejected(rejections) => return Ok(Landing::Rejected(rejections)),
    };
    let message = format!("Offered: {}", task.item.text);
    let kept_at = task.cx.keep(&task.state, [&task.base, &accepted.tree], &message)?;
    let change = task.queued_change(kept_at);
    task.cx.journal.record(RunEvent::Queued {
        id: task.item.id.clone(),
        change,
        used: task.used(),
    })?;
    Ok(Landing::Accepted)
}

/// If the item's change cannot land, it stays in the queue with the reason, to be redone.
pub(super) async fn land_queued(
    cx: &RunContext,
    workspace: &mut Workspace,
    item: Item,
) -> Result<()> {
    let mut task = Task::begin(cx, workspace, item)?;
    cx.journal.enter(Phase::Merge)?;
    if let Some(change) = &task.earlier.commit {
        match apply(cx, &task.base, change)? {
            Ok(tree) => task.attempt = tree,
            Err(rejection) => return send_back(task, rejection.to_string()),
        }
    }
    let offer = Offer { note: task.earlier.note.clone(), ..Offer::default() };
    match land(&mut task, &mut Checks::new(cx, workspace), &offer).await? {
        Landing::Accepted => task.earlier.commit.iter().try_for_each(|it| cx.repo().discard(it)),
        Landing::Held(held) => task.park(on_hold(*held)),
        Landing::Rejected(rejections) => {
            send_back(task, format!("On the combined tree: {}", feedback(&rejections)))
        }
    }
}

fn send_back(mut task: Task<'_>, cause: String) -> Result<()> {
    let cx = task.cx;
    task.note_rejection(&cause)?;
    // What a model would make of it is not what the user has accepted.
    if cx.config.no_redo || task.state.is_accepted(&task.item.id) {
        // The change is on a ref already.
        task.attempt = task.base.clone();
        return task.park(NeedsUser::Failed(cause));
    }
    let used = task.used();
    let change = QueuedChange { rejection: Some(cause), ..task.earlier };
    cx.journal.record(RunEvent::Queued { id: task.item.id, change, used })
}

/// `tree` with a kept change, or why there is no such tree.
pub(super) fn apply(
    cx: &RunContext,
    tree: &TreeId,
    change: &Revision,
) -> Result<std::result::Result<TreeId, Rejection>> {
    let Some((commit, [before, after])) = cx.repo().find(change) else {
        return Ok(Err(Rejection::ChangeIsGone));
    };
    let git = &cx.repo().git;
    let merge = match git.changed_paths(&before, &after)?.contains(&cx.plan_file.path) {
        true => merge_without_plan(cx, tree, [&before, &after])?,
        false => trees::cherry_pick(git, tree, &commit)?,
    };
    Ok(match merge {
        Merge::Clean(merged) => Ok(merged),
        Merge::Conflict(paths) => Err(Rejection::Conflict(paths)),
    })
}

/// `tree` with the changes `from` one tree `to` another. Only the controller ticks, so those to the plan
/// are left out.
pub(super) fn merge_without_plan(
    cx: &RunContext,
    tree: &TreeId,
    [from, to]: [&TreeId; 2],
) -> Result<Merge> {
    let git = &cx.repo().git;
    let to = trees::take(git, to, from, std::slice::from_ref(&cx.plan_file.path))?;
    trees::merge(git, tree, from, &to)
}
