//! Carries out the decisions that need no attempt: to drop an item, to revert one, and to tick what
//! only a person can. Each is one commit.

use super::checks::Checks;
use super::commit::commit_own;
use super::context::RunContext;
use super::message::Message;
use super::{baseline, queue};
use crate::error::{Error, Result, refuse};
use crate::gates::Rejection;
use crate::git::{CommitId, Merge, TreeId};
use crate::plan::{Checklist, Item};
use crate::reporter::Tone;
use crate::state::trailers::PERSONS_TICK;
use crate::state::{Baseline, Decision, Effect, RunEvent, State};
use crate::workspace::Workspace;

/// The commit that carries out a decision.
struct Settlement {
    verb: &'static str,
    body: String,
    work: TreeId,
    plan: Checklist,
    effect: Effect,
    baseline: Option<Baseline>,
}

/// Returns whether the decision is carried out. One that cannot be is given up,
/// with a warning, and leaves everything as it was.
pub(super) async fn settle(
    cx: &RunContext,
    workspace: &mut Workspace,
    item: Item,
    decision: Decision,
) -> Result<bool> {
    match carry_out(cx, workspace, &item, &decision).await {
        Ok(title) => {
            cx.reporter.tell(Tone::Good, format!("✓ {:.7} {title}", cx.state().progress.head));
            Ok(true)
        }
        Err(Error::Refused(reason)) => {
            cx.reporter.warn(format!("\"{}\" stays as it is. {reason}", item.text));
            cx.journal.record(RunEvent::DecisionFailed { id: item.id })?;
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// Returns the title of the commit.
async fn carry_out(
    cx: &RunContext,
    workspace: &mut Workspace,
    item: &Item,
    decision: &Decision,
) -> Result<String> {
    let state = cx.state();
    let base = cx.base(workspace)?;
    let mut checks = Checks::new(cx, workspace);
    let of_plan = |verb, body: &str, plan| Settlement {
        verb,
        body: body.to_owned(),
        work: base.clone(),
        plan,
        effect: Effect::Settles(item.id.clone()),
        baseline: None,
    };
    let settlement = match (decision, state.state_of(&item.id).landed()) {
        (Decision::Revert, Some(landed)) => {
            take_back(cx, &mut checks, item, &base, &landed.commit).await?
        }
        (Decision::Drop, _) => {
            of_plan("Drop", "A person has struck this out.", state.plan.without(&item.id)?)
        }
        _ => of_plan("Tick", PERSONS_TICK, state.plan.with_persons_ticks(&item.id)?),
    };
    let Settlement { verb, body, work, plan, effect, baseline } = settlement;
    let mut files = cx.repo().git.changed_paths(&base, &work)?;
    files.push(cx.plan_file.path.clone());
    let title = format!("{verb}: {}", item.text);
    let message = Message {
        id: item.id.to_string(),
        title: title.clone(),
        files,
        body: vec![body],
        trailers: None,
    };
    match commit_own(cx, &mut checks, work, plan, &message, effect, baseline).await? {
        None => Ok(title),
        Some(rejection) => refuse(rejection.to_string()),
    }
}

/// Takes the commit's change out of `base`, and verifies what is left.
async fn take_back(
    cx: &RunContext,
    checks: &mut Checks<'_>,
    item: &Item,
    base: &TreeId,
    commit: &CommitId,
) -> Result<Settlement> {
    let state = cx.state();
    let parent = TreeId::new(format!("{commit}^"));
    let work = match queue::merge_without_plan(cx, base, [&commit.tree(), &parent])? {
        Merge::Clean(tree) => tree,
        Merge::Conflict(paths) => {
            let conflict = Rejection::Conflict(paths);
            return refuse(format!("{conflict} {}", revert_first(&state, commit)));
        }
    };
    let verified = baseline::verify(cx, checks, &work).await?;
    if let Some(failure) = verified.as_ref().filter(|run| !run.result.has_passed()) {
        return refuse(format!("Without it, {}", failure.result.explanation()));
    }
    Ok(Settlement {
        verb: "Revert",
        body: format!("This reverts commit {commit}."),
        plan: state.plan.without_ticks(&Vec::from_iter(&state.ticked_by(commit)))?,
        effect: Effect::Reverts(item.id.clone()),
        baseline: Some(baseline::of(cx, &work, verified.as_ref())?),
        work,
    })
}

/// Names the later items that changed the same files as `commit`, in the order in which to revert them.
fn revert_first(state: &State, commit: &CommitId) -> String {
    let plan = state.plan_path();
    let all = state.landed();
    let own = all.iter().filter(|(_, landed)| landed.commit == *commit);
    let files = Vec::from_iter(own.flat_map(|(_, landed)| &landed.files));
    let mut later = Vec::new();
    for (id, landed) in all.iter().rev().take_while(|(_, landed)| landed.commit != *commit) {
        if landed.files.iter().any(|path| *path != plan && files.contains(&path))
            && let Some(record) = state.items.get(id)
        {
            later.push(format!("{} ({})", record.number, record.title));
        }
    }
    if later.is_empty() {
        return "Later commits build on it, so revert it with git.".to_owned();
    }
    format!("First revert the later items that changed its files: {}.", later.join(", "))
}
