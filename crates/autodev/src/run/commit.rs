//! Takes a tree past the user's hooks, commits it, and moves the branch there.

use std::sync::Arc;

use serde_json::json;

use super::checks::Checks;
use super::context::RunContext;
use super::message::Message;
use crate::check::{CheckRunner, CommandResult, baseline_of};
use crate::disk;
use crate::error::Result;
use crate::gates::Rejection;
use crate::git::{Published, TreeId, both, names, trees, waiting_head};
use crate::plan::Checklist;
use crate::state::{Baseline, Effect, Phase, RunEvent, State};
use crate::workspace::Workspace;

/// How often hooks may change the files of one commit.
pub(super) const MAX_HOOK_ROUNDS: usize = 3;
const RECORD_VERSION: u32 = 1;

/// A commit as the hooks have left it.
pub(super) struct PendingCommit {
    /// Its tree with the plan that it had before. It has to be what the checks have seen.
    pub(super) work: TreeId,
    /// Its tree, with `plan`.
    pub(super) tree: TreeId,
    pub(super) plan: Checklist,
    /// The hooks have changed something, so after a refusal they may yet be content.
    pub(super) is_changed: bool,
    /// The message, or the result of the hook that has refused.
    pub(super) message: std::result::Result<Vec<u8>, Box<CommandResult>>,
}

/// Runs the hooks on `work` with `plan`.
pub(super) async fn draft(
    cx: &RunContext,
    workspace: &mut Workspace,
    work: &TreeId,
    plan: Checklist,
    message: &Message,
) -> Result<PendingCommit> {
    cx.journal.enter(Phase::Commit)?;
    let tree = cx.plan_file.put_in(workspace, work, &plan)?;
    let mut texts = Vec::from_iter(cx.commit_formats.iter().map(|format| message.text(format)));
    let Some(hooks) = &cx.hooks else {
        let message = Ok(texts.swap_remove(0).into_bytes());
        return Ok(PendingCommit { work: work.clone(), tree, plan, is_changed: false, message });
    };
    let head = cx.state().progress.head.clone();
    let run = hooks.before_commit(workspace, &tree, &head, &texts).await?;
    if run.tree == tree {
        return Ok(PendingCommit {
            work: work.clone(),
            tree,
            plan,
            is_changed: false,
            message: run.message,
        });
    }
    // What a hook makes of the plan's layout stays, as long as it says the same.
    let file = names::below(workspace.root(), &cx.plan_file.path);
    let is_same = |other: &Checklist| plan.is_kept_by(other) && other.is_kept_by(&plan);
    let plan = Checklist::read(&file, &plan.reading).ok().filter(is_same).unwrap_or(plan);
    let work =
        trees::take(&cx.repo().git, &run.tree, work, std::slice::from_ref(&cx.plan_file.path))?;
    let tree = cx.plan_file.put_in(workspace, &work, &plan)?;
    Ok(PendingCommit { work, tree, plan, is_changed: true, message: run.message })
}

/// Makes the draft the run's head, for [`publish`] to put on the branch. `message` is the one that the
/// hooks have accepted.
pub(super) async fn commit(
    cx: &RunContext,
    workspace: &mut Workspace,
    draft: &PendingCommit,
    message: &[u8],
    mut effect: Effect,
    baseline: Option<Baseline>,
) -> Result<()> {
    let state = cx.state();
    let head = state.progress.head.clone();
    let mut parents = vec![&head];
    if let Effect::Ticks { id, .. } = &effect {
        parents.extend(state.merged_by(id));
    }
    let commit = cx.repo().commit(&draft.tree, &parents, message).await?;
    let repo = cx.repo();
    let summarise = || repo.git.summary(&repo.tree_of_commit(&head)?, &draft.tree);
    let ((files, stat), ()) = both(summarise, || repo.send(&commit, &head))?;
    if let Effect::Ticks { landed, .. } = &mut effect {
        landed.files = files;
        landed.stat = stat;
    }
    let plan = Arc::new(draft.plan.clone());
    let baseline = baseline.map(Arc::new);
    cx.journal.record(RunEvent::Landed { commit: commit.clone(), effect, plan, baseline })?;
    write_record(cx, &cx.state())?;
    if let Some(hooks) = &cx.hooks
        && let Some(failure) = hooks.after_commit(workspace, &draft.tree, &commit).await?
    {
        cx.reporter
            .warn(format!("The post-commit hook has failed.\n{}", failure.output.trim_end()));
    }
    Ok(())
}

/// Commits what is no item's work. If hooks change other files than the plan, verify has to pass on
/// those. Returns why there is no commit, if there is none.
pub(super) async fn commit_own(
    cx: &RunContext,
    checks: &mut Checks<'_>,
    mut work: TreeId,
    mut plan: Checklist,
    message: &Message,
    effect: Effect,
    mut baseline: Option<Baseline>,
) -> Result<Option<Rejection>> {
    for _ in 0..MAX_HOOK_ROUNDS {
        let draft = draft(cx, checks.workspace, &work, plan, message).await?;
        if draft.work != work
            && let Some(verify) = &cx.verify().filter(|_| !cx.state().is_red())
        {
            let run = checks.run_with_retry(&draft.work, verify).await?;
            if !run.result.has_passed() {
                return Ok(Some(Rejection::FailedCheck(run.result)));
            }
            baseline = Some(Baseline { writes: run.writes, ..baseline_of(Some(&run.result)) });
        }
        match &draft.message {
            Ok(text) => {
                return commit(cx, checks.workspace, &draft, text, effect, baseline)
                    .await
                    .map(|()| None);
            }
            Err(refusal) if !draft.is_changed => {
                return Ok(Some(Rejection::FailedCommand(CommandResult::clone(refusal))));
            }
            Err(_) => {}
        }
        work = draft.work;
        plan = draft.plan;
    }
    Ok(Some(Rejection::KeepsChanging))
}

/// Makes the branch, or does what a crash has left undone after the last commit.
pub(super) fn catch_up(cx: &RunContext) -> Result<()> {
    publish(cx)?;
    write_record(cx, &cx.state())
}

/// Moves the branch to the run's head, if that is new.
pub(super) fn publish(cx: &RunContext) -> Result<()> {
    let state = cx.state();
    let progress = &state.progress;
    if progress.published.as_ref() == Some(&progress.head) {
        return Ok(());
    }
    let branch = &cx.location.branch;
    match cx.repo().publish(branch, progress.published.as_ref(), &progress.head)? {
        Published::OnBranch => {
            cx.journal.record(RunEvent::Published { commit: progress.head.clone() })?;
        }
        Published::BranchWasMoved { is_news: true } => cx.reporter.warn(format!(
            "You have moved or deleted {branch}, so it is left alone. The run goes on at {}.",
            waiting_head(branch)
        )),
        Published::BranchWasMoved { .. } | Published::BranchIsCheckedOut => {}
    }
    Ok(())
}

/// Writes the record of the commit at the head, if that is an item's. This is a released format.
fn write_record(cx: &RunContext, state: &State) -> Result<()> {
    let head = &state.progress.head;
    let name = format!("commits/{head}.json");
    let Some(id) = state.ticked_by(head).pop() else { return Ok(()) };
    let (Some(record), Some(landed)) = (state.items.get(&id), state.state_of(&id).landed()) else {
        return Ok(());
    };
    if cx.store.public_path(state, &name).exists() {
        return Ok(());
    }
    let json = json!({
        "version": RECORD_VERSION, "commit": landed.commit, "item": record.title, "item_id": id,
        "files": landed.files, "stat": landed.stat, "verify_command": state.verify(),
        "evidence": landed.evidence(), "proven_by": landed.proven_by,
        "flaky": landed.is_flaky, "changed_tests": landed.changed_tests,
        "time": jiff::Timestamp::now(), "seconds": record.used.seconds,
        "tokens": record.used.spend.usage.total(), "cost_usd": record.used.spend.cost,
    });
    cx.store.publish(state, &name, &disk::to_json(&json)?)
}
