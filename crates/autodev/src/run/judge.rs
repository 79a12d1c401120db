//! Takes what is in a checkout to the [`gates`] and the reviewer, and undoes what they refuse.

use super::acceptance::{self, Acceptance};
use super::prompts::review_prompt;
use super::task::Task;
use super::{clean_copy, waiting};
use crate::checkout::Transaction;
use crate::coder::Judgement;
use crate::error::Result;
use crate::gates::{self, Accepted, Candidate, Rejection, Rules, Verdict};
use crate::git::{TreeId, file_name};
use crate::plan::{Evidence, Kind};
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
        tree = waiting::leave_out_failing(task, tree).await?;
    }
    let (base, start) = (task.transaction.base_tree().clone(), task.waiting.tree().clone());
    let candidate = Candidate { base, start, tree, violations };
    let mut rejections = match evaluate_with_acceptance(task, candidate).await? {
        Verdict::Accepted(mut accepted) => match review(task, &accepted).await? {
            Some(rejection) => vec![rejection],
            None => {
                accepted.landed.left_out = left_out;
                return Ok(Verdict::Accepted(accepted));
            }
        },
        Verdict::Held(mut held) => {
            waiting::bring_back(task)?;
            // Tests that wait for their code are in no commit, so the user could not compare them.
            let Some(violation) = waiting::restore(task)? else { return Ok(Verdict::Held(held)) };
            held.reasons.push(violation);
            held.reasons
        }
        Verdict::Rejected(rejections) => rejections,
    };
    waiting::bring_back(task)?;
    undo(task, &mut rejections)?;
    if !left_out.is_empty() {
        rejections.push(Rejection::Uncommittable(left_out));
    }
    Ok(Verdict::Rejected(rejections))
}

/// Acceptance tests join the change only once it has passed the other gates, and them, without them
/// in sight.
async fn evaluate_with_acceptance(
    task: &mut Task<'_>,
    mut candidate: Candidate,
) -> Result<Verdict> {
    if let Acceptance::Hidden { .. } = task.acceptance {
        let (require, minimum) = (Evidence::Unverified, Evidence::Unverified);
        let ungraded = Rules { proves: false, require, minimum, ..task.rules() };
        let change = match evaluate(task, &candidate, &ungraded).await? {
            Verdict::Accepted(change) => change,
            verdict => return Ok(verdict),
        };
        if let Some(rejection) = acceptance::try_change(task, &change).await? {
            return Ok(Verdict::Rejected(vec![rejection]));
        }
        candidate.tree = task.transaction.snapshot.stage()?;
    }
    acceptance::check_are_intact(task, &candidate.tree)?;
    evaluate(task, &candidate, &task.rules()).await
}

/// The checks run in a copy if the user has code of their own in the checkout.
async fn evaluate(task: &mut Task<'_>, candidate: &Candidate, rules: &Rules) -> Result<Verdict> {
    let baseline = task.checkout.state().progress.baseline.clone().unwrap_or_default();
    let users_code = task.transaction.users_code();
    if !users_code.is_empty() && candidate.violations.is_empty() {
        let evaluate = async |copy: &mut Transaction<'_>| {
            copy.switch_to(&candidate.tree)?;
            gates::evaluate(&task.cx.origin, candidate, rules, &baseline, copy).await
        };
        if let Some(verdict) = clean_copy::run(task.cx, task.checkout, evaluate).await? {
            return Ok(verdict);
        }
    }
    let git = &task.checkout.git;
    let mut verdict =
        gates::evaluate(git, candidate, rules, &baseline, &mut task.transaction).await?;
    if let Verdict::Accepted(accepted) = &mut verdict {
        accepted.landed.checked_beside = users_code;
    }
    Ok(verdict)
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
    let (rules, start) = (task.rules(), task.waiting.tree().clone());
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
    for path in git.changed_paths(task.waiting.tree(), tree)? {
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
    let Some(model) = cx.models.reviewer.as_ref().filter(|_| !has_nothing_new) else {
        return Ok(None);
    };
    cx.journal.enter(Phase::Review)?;
    let prompt = review_prompt(task, &accepted.tree)?;
    Ok(match cx.agents(task.checkout, model).judge(&prompt, &accepted.tree).await? {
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
                    task.waiting.tree(),
                    "An attempt that left its scope",
                )?;
            }
            Rejection::WeakenedTests(_) => more.extend(waiting::restore(task)?),
            Rejection::MoreThanCheck { paths, .. } => {
                task.cx.journal.record(RunEvent::ArtifactsForgotten { paths: paths.clone() })?;
            }
            _ => {}
        }
    }
    rejections.extend(more);
    Ok(())
}
