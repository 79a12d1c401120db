//! Carries out the decisions that need no attempt: to drop an item, to revert one, and to tick what
//! only a person can. Each is one commit.

use super::commit::{Committed, commit};
use super::message::Message;
use super::queue::{Applied, apply};
use super::{RunContext, baseline};
use crate::check::baseline_of;
use crate::checkout::{Checkout, Transaction};
use crate::error::{Error, Result, refuse};
use crate::gates::Rejection;
use crate::git::{CommitId, Merge, Revision};
use crate::plan::{Checklist, Item};
use crate::state::reporter::Tone;
use crate::state::{Decision, ItemResult, Outcome, Parked, Pending, RunEvent, RunView, State};

/// A decision that cannot be carried out is given up, with a warning, and leaves everything as it was.
pub(super) async fn settle(
    cx: &RunContext,
    checkout: &Checkout,
    item: Item,
    decision: Decision,
) -> Result<()> {
    let mut transaction = checkout.begin()?;
    match carry_out(cx, &mut transaction, &item, &decision).await {
        Ok(title) => {
            cx.reporter.tell(Tone::Good, format!("✓ {:.7} {title}", cx.state().progress.head))
        }
        Err(Error::Refused(reason)) => {
            transaction.restore_protected()?;
            transaction.snapshot.archive_and_reset("A decision that could not be carried out")?;
            checkout.write_checklist()?;
            cx.reporter.warn(format!("\"{}\" stays as it is. {reason}", item.text));
            cx.journal.record(RunEvent::DecisionFailed { id: item.id })?;
        }
        Err(error) => return Err(error),
    }
    transaction.snapshot.close()
}

/// Returns the title of the commit.
async fn carry_out(
    cx: &RunContext,
    transaction: &mut Transaction<'_>,
    item: &Item,
    decision: &Decision,
) -> Result<String> {
    let progress = &cx.state().progress;
    let mut pending = Pending {
        baseline: progress.baseline.clone(),
        settles: Some(item.id.clone()),
        ..Pending::default()
    };
    let (verb, body, checklist) = match (decision, progress.outcome(&item.id)) {
        (Decision::Revert, Some(outcome)) => {
            let commit = outcome.landed().map(|landed| landed.commit.clone()).unwrap_or_default();
            let checklist = take_back(cx, transaction, outcome, &commit, &mut pending).await?;
            ("Revert", format!("This reverts commit {commit}."), checklist)
        }
        (Decision::Drop, _) => (
            "Drop",
            "A person has struck this out.".to_owned(),
            progress.checklist.without(&item.id)?,
        ),
        _ => (
            "Tick",
            "A person has done this.".to_owned(),
            progress.checklist.with_persons_ticks(&item.id)?,
        ),
    };
    let checkout = transaction.checkout;
    checklist.write(&checkout.checklist_file())?;
    (pending.tree, pending.checklist) = (transaction.snapshot.stage()?, checklist.text);
    let title = format!("{verb}: {}", item.text);
    let files = checkout.git.changed_paths(transaction.base_tree(), &pending.tree)?;
    let message = Message {
        id: item.id.to_string(),
        title: title.clone(),
        files,
        body: vec![body],
        trailers: None,
    };
    match commit(cx, transaction, &message, pending).await? {
        Committed::Yes => Ok(title),
        Committed::FilesChanged => refuse(Rejection::KeepsChanging.to_string()),
        Committed::Refused(result) => refuse(result.to_string()),
    }
}

/// Takes the commit's change out of the checkout, and verifies what is left. Returns the plan without its ticks.
async fn take_back(
    cx: &RunContext,
    transaction: &mut Transaction<'_>,
    outcome: &Outcome,
    commit: &CommitId,
    pending: &mut Pending,
) -> Result<Checklist> {
    let (state, git, revision) = (cx.state(), &transaction.checkout.git, Revision::new(&**commit));
    let without =
        git.compose(&revision.parent_tree(), &commit.tree(), &[state.checklist_path()], &[])?;
    let applied = match git.merge(transaction.base_tree(), &commit.tree(), &without)? {
        Merge::Clean(tree) => apply(transaction, &tree)?,
        Merge::Conflict(paths) => Applied::No(Rejection::Conflict(paths)),
    };
    if let Applied::No(reason) | Applied::Never(reason) = applied {
        return refuse(format!("{reason} {}", revert_first(&state, commit)));
    }
    let verified = baseline::verify(cx, transaction).await?;
    if let Some(failure) = verified.as_ref().filter(|result| !result.has_passed()) {
        return refuse(format!("Without it, {}", failure.explanation()));
    }
    let parked = Parked {
        kept_at: Some(revision),
        is_reverted: true,
        ..Parked::because("You have reverted it.")
    };
    pending.baseline = Some(baseline_of(verified.as_ref()));
    pending.outcome = Some(Outcome { result: ItemResult::Parked(parked), ..outcome.clone() });
    let ticked = state.progress.landed().filter(|(_, landed)| landed.commit == *commit);
    state.progress.checklist.without_ticks(&Vec::from_iter(ticked.map(|(outcome, _)| &outcome.id)))
}

/// Names the later items that changed the same files as `commit`, in the order in which to revert them.
fn revert_first(state: &State, commit: &CommitId) -> String {
    let (view, plan) = (RunView::new(state), state.checklist_path());
    let own = state.progress.landed().filter(|(_, landed)| landed.commit == *commit);
    let files = Vec::from_iter(own.flat_map(|(_, landed)| &landed.files));
    let mut later = Vec::new();
    for (outcome, landed) in state.progress.landed().rev() {
        if landed.commit == *commit {
            break;
        }
        if landed.files.iter().any(|path| *path != plan && files.contains(&path))
            && let Some(row) = view.items.iter().find(|row| row.id == outcome.id)
        {
            later.push(format!("{} ({})", row.number, row.text));
        }
    }
    if later.is_empty() {
        return "Later commits build on it, so revert it with git.".to_owned();
    }
    format!("First revert the later items that changed its files: {}.", later.join(", "))
}
