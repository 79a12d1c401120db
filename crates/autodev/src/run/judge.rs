//! Takes what is in a checkout to the [`gates`] and the reviewer, and undoes what they refuse.

use super::held;
use super::prompts::review_prompt;
use super::task::Task;
use crate::coder::Judgement;
use crate::error::Result;
use crate::gates::{self, Accepted, Candidate, Rejection, Verdict};
use crate::git::TreeId;
use crate::plan::Kind;
use crate::state::{Phase, RunEvent};

pub(super) async fn judge(task: &mut Task<'_>) -> Result<Verdict> {
    let violations = task.transaction.restore_protected()?;
    let (tree, uncommittable) = task.transaction.stage_committable()?;
    let mut tree = revert_artifacts_outside_scope(task, tree)?;
    mark_as_changed(task, &tree)?;
    if violations.is_empty() {
        tree = held::leave_out_failing(task, tree).await?;
    }
    let (base, start) = (task.transaction.base_tree().clone(), task.held.tree().clone());
    let candidate = Candidate { base, start, tree, violations };
    let baseline = task.checkout.state().progress.baseline.clone().unwrap_or_default();
    let rules = task.rules();

    let verdict =
        gates::evaluate(&task.checkout.git, &candidate, &rules, &baseline, &mut task.transaction);
    let mut rejections = match verdict.await? {
        Verdict::Accepted(accepted) => match review(task, &accepted).await? {
            Some(rejection) => vec![rejection],
            None => return Ok(Verdict::Accepted(accepted)),
        },
        Verdict::Rejected(rejections) => rejections,
    };
    held::bring_back(task)?;
    undo(task, &mut rejections)?;
    if !uncommittable.is_empty() {
        rejections.push(Rejection::Uncommittable(uncommittable));
    }
    Ok(Verdict::Rejected(rejections))
}

/// A coder that runs the checks makes their artifacts too, which is no breach of its scope.
fn revert_artifacts_outside_scope(task: &mut Task<'_>, tree: TreeId) -> Result<TreeId> {
    let artifacts = &task.cx.state().progress.check_artifacts;
    if artifacts.is_empty() {
        return Ok(tree);
    }
    let (rules, start) = (task.rules(), task.held.tree().clone());
    let changes = rules.changes(&task.checkout.git, &start, &tree)?;
    let Some(Rejection::OutsideScope { mut paths, .. }) = gates::outside_scope(&changes, &rules)
    else {
        return Ok(tree);
    };
    paths.retain(|path| artifacts.contains(path));
    if paths.is_empty() {
        return Ok(tree);
    }
    task.transaction.revert(&paths, &start, "An attempt that left its scope")
}

/// Makes each changed source newer than whatever was built from it, so that the checks build it again.
fn mark_as_changed(task: &Task<'_>, tree: &TreeId) -> Result<()> {
    let git = &task.checkout.git;
    for path in git.changed_paths(task.held.tree(), tree)? {
        let file = git.root.join(path);
        if !file.is_symlink() {
            // The checks still run if this fails, as they would for the user.
            drop(
                std::fs::File::open(file)
                    .and_then(|file| file.set_modified(std::time::SystemTime::now())),
            );
        }
    }
    Ok(())
}

/// A review can only reject.
async fn review(task: &mut Task<'_>, accepted: &Accepted) -> Result<Option<Rejection>> {
    let cx = task.cx;
    let has_nothing_new = task.is_reviewed || (task.item.kind == Kind::Check && accepted.is_empty);
    let Some(model) = cx.config.review.as_deref().filter(|_| !has_nothing_new) else {
        return Ok(None);
    };
    cx.journal.enter(Phase::Review)?;
    let mut agents = cx.agents(task.checkout);
    if !model.is_empty() {
        agents.builder = agents.builder.setting("model", model);
    }
    Ok(match agents.judge(&review_prompt(task, &accepted.tree)?).await? {
        Judgement::Met(reason) => {
            task.is_reviewed = true;
            cx.journal.record(RunEvent::Reviewed {
                text: format!("The reviewer has no objection: {reason}"),
            })?;
            None
        }
        Judgement::Unmet(reason) => Some(Rejection::Review(reason)),
        Judgement::Unknown(reason) => Some(Rejection::NoReview(reason)),
    })
}

/// Takes back what the coder could not take back with its own tools.
fn undo(task: &mut Task<'_>, rejections: &mut Vec<Rejection>) -> Result<()> {
    let mut more = Vec::new();
    for rejection in rejections.iter() {
        match rejection {
            Rejection::OutsideScope { paths, .. } => {
                task.transaction.revert(
                    paths,
                    task.held.tree(),
                    "An attempt that left its scope",
                )?;
            }
            Rejection::WeakenedTests(_) => more.extend(held::restore(task)?),
            Rejection::MoreThanCheck { paths, .. } => {
                task.cx.journal.record(RunEvent::ArtifactsForgotten { paths: paths.clone() })?;
            }
            _ => {}
        }
    }
    rejections.extend(more);
    Ok(())
}
