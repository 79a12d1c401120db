//! Takes what is in a checkout to the [`gates`] and the reviewer, and undoes what they refuse.

use super::prompts::review_prompt;
use super::task::Task;
use super::{clean_copy, held};
use crate::checkout::Transaction;
use crate::coder::Judgement;
use crate::error::Result;
use crate::gates::{self, Accepted, Candidate, Rejection, Verdict};
use crate::git::{TreeId, file_name};
use crate::plan::Kind;
use crate::state::{Phase, RunEvent};
use crate::syntax::is_code;

pub(super) async fn judge(task: &mut Task<'_>) -> Result<Verdict> {
    let mut violations = task.transaction.restore_protected()?;
    release_artifacts(task)?;
    let (tree, left_out) = task.transaction.stage_committable()?;
    violations.extend(left_out.iter().filter_map(|path| lost_source(task, path)));
    let mut tree = revert_artifacts_outside_scope(task, tree)?;
    mark_as_changed(task, &tree)?;
    if violations.is_empty() {
        tree = held::leave_out_failing(task, tree).await?;
    }
    let (base, start) = (task.transaction.base_tree().clone(), task.held.tree().clone());
    let candidate = Candidate { base, start, tree, violations };
    let baseline = task.checkout.state().progress.baseline.clone().unwrap_or_default();
    let rules = task.rules();

    let users_code = task.transaction.users_code();
    let mut verdict = None;
    if !users_code.is_empty() && candidate.violations.is_empty() {
        let evaluate = async |copy: &mut Transaction<'_>| {
            copy.switch_to(&candidate.tree)?;
            gates::evaluate(&task.cx.origin, &candidate, &rules, &baseline, copy).await
        };
        verdict = clean_copy::run(task.cx, task.checkout, evaluate).await?;
    }
    let checked_beside = if verdict.is_none() { users_code } else { Vec::new() };
    let verdict = match verdict {
        Some(verdict) => verdict,
        None => {
            gates::evaluate(
                &task.checkout.git,
                &candidate,
                &rules,
                &baseline,
                &mut task.transaction,
            )
            .await?
        }
    };
    let mut rejections = match verdict {
        Verdict::Accepted(mut accepted) => match review(task, &accepted).await? {
            Some(rejection) => vec![rejection],
            None => {
                (accepted.landed.left_out, accepted.landed.checked_beside) =
                    (left_out, checked_beside);
                return Ok(Verdict::Accepted(accepted));
            }
        },
        Verdict::Rejected(rejections) => rejections,
    };
    held::bring_back(task)?;
    undo(task, &mut rejections)?;
    if !left_out.is_empty() {
        rejections.push(Rejection::Uncommittable(left_out));
    }
    Ok(Verdict::Rejected(rejections))
}

/// A file that a check once wrote is an item's own if the item names it, or its coder wrote it by name.
fn release_artifacts(task: &Task<'_>) -> Result<()> {
    let mut paths = task.cx.state().progress.check_artifacts.clone();
    let words = format!("{} {}", task.item.text, task.item.details);
    let is_named = |path: &str| task.item.kind != Kind::Check && words.contains(file_name(path));
    paths.retain(|path| task.transaction.coder_has_written(path) || is_named(path));
    if paths.is_empty() {
        Ok(())
    } else {
        task.cx.journal.record(RunEvent::ArtifactsForgotten { paths })
    }
}

/// Says so if `path`, which git ignores, is or holds a source that the coder wrote. Without it the
/// item is not whole, even where no check notices.
fn lost_source(task: &Task<'_>, path: &str) -> Option<String> {
    let transaction = &task.transaction;
    let source = match path.ends_with('/') {
        true => transaction.files_written().iter().find(|file| file.starts_with(path))?,
        false => path,
    };
    let is_lost = (is_code(source) || transaction.files_written().contains(source))
        && transaction.coder_has_written(source)
        && task.checkout.git.is_ignored(source);
    is_lost.then(|| format!(
        "Git ignores {source}, so no commit could hold it. If it belongs to the item, write it again elsewhere, or change .gitignore."
    ))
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
