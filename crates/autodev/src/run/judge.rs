//! Takes an attempt to the [`gates`] and the reviewer.

use super::checks::Checks;
use super::hidden_tests::HiddenTests;
use super::offer::Offer;
use super::review::{Subject, review};
use super::task::Task;
use super::{acceptance, adoption, merge, waiting};
use crate::error::Result;
use crate::gates::{self, Candidate, Held, Rejection, Rules, Verdict};
use crate::git::{TreeId, both, file_name, names, trees};
use crate::plan::Evidence;

/// Judges `task.attempt`.
pub(super) async fn judge(
    task: &mut Task<'_>,
    checks: &mut Checks<'_>,
    offer: &Offer,
) -> Result<Verdict> {
    merge::learn_baseline(task, checks).await?;
    // This is nearly always the tree that the first check runs on.
    let check_out = || checks.workspace.check_out_files(&task.attempt);
    ((), task.attempt) = both(check_out, || own_change(task, offer))?;
    adoption::find_brought(task, checks).await?;
    let tree = waiting::leave_out_failing(task, checks, &task.attempt.clone()).await?;
    judge_tree(task, checks, offer, tree).await
}

/// Judges a tree that has only those waiting tests that are to land with it.
pub(super) async fn judge_tree(
    task: &mut Task<'_>,
    checks: &mut Checks<'_>,
    offer: &Offer,
    tree: TreeId,
) -> Result<Verdict> {
    let candidate = Candidate { base: task.base.clone(), start: task.waiting.tree().clone(), tree };
    let verdict = evaluate_with_acceptance(task, checks, candidate).await?;
    // What the checks make too is build output, which nobody misses.
    let mut left_out = offer.left_out.clone();
    left_out.retain(|path| !checks.workspace.has_built(path));
    let mut rejections = match verdict {
        Verdict::Accepted(mut accepted) => {
            let mut objection = ignored_source(checks, offer);
            if objection.is_none() {
                objection = task.dispute.clone().map(Rejection::DisputedAcceptance);
            }
            if objection.is_none() && !task.is_merged_by_git(&accepted) {
                objection =
                    review(task, checks.workspace, offer, Subject::Change(&accepted)).await?;
            }
            accepted.landed.left_out = left_out;
            accepted.landed.unused_tests = task.hidden_tests.kept_at();
            return Ok(match objection {
                None => Verdict::Accepted(accepted),
                Some(reason @ (Rejection::NoReview(_) | Rejection::DisputedAcceptance(_))) => {
                    let held =
                        Held { reasons: vec![reason], edits: Vec::new(), accepted: *accepted };
                    Verdict::Held(Box::new(held))
                }
                Some(rejection) => Verdict::Rejected(vec![rejection]),
            });
        }
        Verdict::Held(held) if waiting::find_changes(task)?.is_none() => {
            return Ok(Verdict::Held(held));
        }
        Verdict::Held(held) => held.reasons,
        Verdict::Rejected(rejections) => rejections,
    };
    if rejections.iter().any(|it| !it.test_files().is_empty()) {
        rejections.extend(waiting::find_changes(task)?);
    }
    if !left_out.is_empty() {
        rejections.push(Rejection::LeftOut(left_out));
    }
    Ok(Verdict::Rejected(rejections))
}

/// The attempt with what was rejected for being none of its business put back.
pub(super) fn without_overreach(task: &Task<'_>, rejections: &[Rejection]) -> Result<TreeId> {
    let mut paths = Vec::new();
    for rejection in rejections {
        match rejection {
            Rejection::OutsideScope { paths: more, .. } | Rejection::ChangedWaitingTests(more) => {
                paths.extend_from_slice(more);
            }
            Rejection::ChangedPlan(path) => paths.push(path.clone()),
            _ => {}
        }
    }
    trees::take(task.git(), &task.attempt, task.waiting.tree_with_all(), &paths)
}

/// A coder that runs verify makes its reports and logs too, which is no change. Such a file is the item's
/// own if the item names it, or its coder wrote it by name.
pub(super) fn own_change(task: &Task<'_>, offer: &Offer) -> Result<TreeId> {
    let Task { item, attempt, .. } = task;
    let start = task.waiting.tree_with_all();
    let writes = &task.state.baseline().writes;
    let words = format!("{} {}", item.text, item.details);
    let is_its_own =
        |path: &String| offer.written.contains(path) || words.contains(file_name(path));
    let changed = task.git().changed_paths(start, attempt)?;
    let is_by_product = |path: &&String| {
        writes.by_products.contains(*path) && !is_its_own(path) && **path != task.cx.plan_file.path
    };
    let by_products = Vec::from_iter(changed.iter().filter(is_by_product).cloned());
    let tree = trees::take(task.git(), attempt, start, &by_products)?;
    // To have run a generator whose output was out of date already is no work either.
    let is_only_regenerated = writes.regenerated_tree.as_ref() == Some(&tree);
    Ok(if is_only_regenerated && !changed.iter().any(is_its_own) { start.clone() } else { tree })
}

/// Without a file that its coder wrote by name, the item is not whole, even where no check notices.
fn ignored_source(checks: &Checks<'_>, offer: &Offer) -> Option<Rejection> {
    let is_lost = |path: &&String| {
        offer.left_out.iter().any(|place| names::is_at_or_below(path, place))
            && !checks.workspace.has(path)
            && checks.workspace.git().is_ignored(path)
    };
    offer.written.iter().find(is_lost).cloned().map(Rejection::IgnoredSource)
}

/// Acceptance tests join the change only once it has passed the other gates, and them, without them
/// in sight.
async fn evaluate_with_acceptance(
    task: &mut Task<'_>,
    checks: &mut Checks<'_>,
    mut candidate: Candidate,
) -> Result<Verdict> {
    let git = task.git();
    let baseline = task.baseline();
    if matches!(task.hidden_tests, HiddenTests::Unseen { .. }) && !task.only_checks {
        let any = Evidence::Unverified;
        let ungraded = Rules { proves: false, require: any, minimum: any, ..task.rules() };
        let mut change =
            match gates::evaluate(git, &candidate, &ungraded, &baseline, checks).await? {
                Verdict::Accepted(change) => change,
                verdict => return Ok(verdict),
            };
        if let Some(rejection) = acceptance::try_change(task, checks, &mut change).await? {
            return Ok(Verdict::Rejected(vec![rejection]));
        }
        candidate.tree = change.tree;
    }
    acceptance::check_are_intact(task, &candidate.tree)?;
    gates::evaluate(git, &candidate, &task.rules(), &baseline, checks).await
}
