//! The merge queue: a change that was made elsewhere lands only if the combined tree passes.

use super::RunContext;
use super::judge::judge;
use super::land::{Landing, land, on_hold};
use super::prompts::feedback;
use super::task::Task;
use crate::checkout::{Checkout, KEPT_REFS, Transaction};
use crate::error::Result;
use crate::gates::{Rejection, Verdict};
use crate::git::{Merge, Revision, TreeId};
use crate::plan::Item;
use crate::plan::lockfiles::is_lockfile;
use crate::state::{Parked, Phase, QueuedChange, RunEvent};

pub(super) enum Applied {
    /// With the paths that it changes.
    Changing(Vec<String>),
    No(Rejection),
    /// To redo it here would harm a file that nothing could bring back.
    Never(Rejection),
}

/// A worker's way to hand a change in. It is judged here too, while its coder can still mend it.
pub(super) async fn enqueue(task: &mut Task<'_>, note: &str) -> Result<Landing> {
    match judge(task).await? {
        Verdict::Accepted(_) => {}
        Verdict::Held(held) => return Ok(Landing::Held(held)),
        Verdict::Rejected(rejections) => return Ok(Landing::Rejected(rejections)),
    }
    let commit =
        task.transaction.snapshot.archive_and_reset(&format!("Offered: {}", task.item.text))?;
    task.cx.journal.record(RunEvent::Queued { change: task.queued_change(commit, note) })?;
    Ok(Landing::Accepted)
}

/// If the item's change cannot land, it stays in the queue with the reason, to be redone.
pub(super) async fn land_queued(cx: &RunContext, checkout: &Checkout, item: Item) -> Result<()> {
    let mut task = Task::begin(cx, checkout, item)?;
    cx.journal.enter(Phase::Merge)?;
    let changed = match apply_change(&task, task.earlier.commit.as_ref())? {
        Applied::Changing(paths) => paths,
        Applied::No(rejection) => return send_back(task, rejection.to_string(), false).await,
        Applied::Never(rejection) => return task.park(Parked::because(rejection.to_string())),
    };
    let has_new_dependencies = changed.iter().any(|path| is_lockfile(path));
    if has_new_dependencies && let Some(failure) = reinstall(&mut task).await? {
        return send_back(task, failure.to_string(), true).await;
    }
    let note = task.earlier.note.clone();
    match land(&mut task, &note).await? {
        Landing::Accepted => {}
        Landing::Held(held) => return task.park(on_hold(*held)),
        Landing::Rejected(rejections) => {
            let cause = format!("On the combined tree: {}", feedback(&rejections));
            return send_back(task, cause, has_new_dependencies).await;
        }
    }
    if let Some(kept_at) = task.earlier.commit.filter(|name| name.starts_with(KEPT_REFS)) {
        checkout.git.delete_ref(&kept_at)?;
    }
    task.transaction.snapshot.close()
}

async fn send_back(mut task: Task<'_>, cause: String, has_new_dependencies: bool) -> Result<()> {
    let cx = task.cx;
    task.transaction.restore_protected()?;
    task.note_rejection(&cause)?;
    task.transaction.snapshot.archive_and_reset(&format!("Could not land: {}", task.item.text))?;
    if has_new_dependencies && let Some(failure) = reinstall(&mut task).await? {
        cx.reporter.warn(failure.to_string());
    }
    // What a model would make of it is not what the user has accepted.
    if cx.config.no_redo || cx.state().progress.is_accepted(&task.item.id) {
        return task.park(Parked::because(cause));
    }
    let change = QueuedChange { rejection: Some(cause), used: task.used(), ..task.earlier };
    cx.journal.record(RunEvent::Queued { change })?;
    task.transaction.close()
}

/// Puts the change that `commit` makes into the checkout, which is at its base.
pub(super) fn apply_change(task: &Task<'_>, commit: Option<&Revision>) -> Result<Applied> {
    let Some(commit) = commit else { return Ok(Applied::Changing(Vec::new())) };
    let (git, parent) = (&task.checkout.git, commit.parent_tree());
    // Only the controller ticks, whatever the change did to the checklist.
    let offered =
        git.compose(&commit.tree(), &parent, &[task.checkout.state().checklist_path()], &[])?;
    match git.merge(task.transaction.base_tree(), &parent, &offered)? {
        Merge::Clean(merged) => apply(&task.transaction, &merged),
        Merge::Conflict(paths) => Ok(Applied::No(Rejection::Conflict(paths))),
    }
}

/// Makes the checkout, which is at its base, the tree `merged`, unless a file of the user's is in the way.
pub(super) fn apply(transaction: &Transaction<'_>, merged: &TreeId) -> Result<Applied> {
    let (git, snapshot) = (&transaction.checkout.git, &transaction.snapshot);
    let mut paths = Vec::new();
    for change in git.changes(snapshot.base_tree(), merged)? {
        for path in change.paths() {
            let is_added = change.old.as_ref() != Some(path);
            if snapshot.users_files().contains(path) {
                return Ok(Applied::No(Rejection::WouldOverwrite(path.clone())));
            }
            // It is in an ignored folder, say, of which there is no backup.
            if is_added && git.root.join(path).symlink_metadata().is_ok() {
                return Ok(Applied::Never(Rejection::WouldOverwrite(path.clone())));
            }
            paths.push(path.clone());
        }
    }
    git.restore(merged, &paths)?;
    snapshot.unstage()?;
    Ok(Applied::Changing(paths))
}

/// Installs what the lockfiles now say, as the coder did where it made the change.
async fn reinstall(task: &mut Task<'_>) -> Result<Option<Rejection>> {
    let Some(setup) = task.cx.setup_for_copies() else { return Ok(None) };
    let result = task.transaction.install(&setup).await?;
    Ok((!result.has_passed()).then_some(Rejection::FailedCommand(result)))
}
