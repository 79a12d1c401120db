//! One iteration: a coder's turn at an item, one more if that is rejected, and then a commit or none.

use codeauto_core::internal::text::one_line;

use super::land::{Landing, land};
use super::prompts::{feedback, fix_prompt, item_prompt};
use super::task::Task;
use super::{RunContext, held, queue};
use crate::checkout::{Checkout, CoderActivity};
use crate::coder::{Coder, CoderReply, WritePolicy};
use crate::error::Result;
use crate::gates::Rejection;
use crate::plan::{Item, Kind};
use crate::state::{Parked, Phase, RunEvent};

const MAX_NOTE_CHARS: usize = 300;

enum TurnResult {
    /// The change has landed, or waits to.
    Accepted,
    /// With what to tell the coder.
    Rejected(String),
    /// Another turn would not help.
    Parked(Parked),
}

/// Works on the item until it has landed, is queued or held, or is parked.
pub(super) async fn attempt(cx: &RunContext, checkout: &Checkout, item: Item) -> Result<()> {
    cx.meter.check()?;
    let mut task = Task::begin(cx, checkout, item)?;
    let mut failure = None;
    if task.item.kind == Kind::Check {
        // A box that only checks needs no coder while it holds.
        cx.journal.enter(Phase::Verify)?;
        match land(&mut task, "").await? {
            Landing::Accepted => return task.transaction.snapshot.close(),
            Landing::Rejected(rejections) => failure = Some(feedback(&rejections)),
        }
        task.transaction.restore_protected()?;
    }
    // A worker's item was counted when it was assigned, also if it is redone here.
    if !checkout.is_worker() && task.earlier.rejection.is_none() {
        cx.journal.record(RunEvent::Attempted)?;
    }
    held::bring_in(&mut task)?;

    let (mut agents, snapshot) = (cx.agents(checkout), &task.transaction.snapshot);
    agents.builder = agents.builder.protecting(snapshot.read_only_files());
    let mut coder = agents.coder(WritePolicy {
        root: checkout.git.root.clone(),
        scope: task.scope.clone(),
        checklist: checkout.state().checklist_path(),
        users_files: snapshot.protected_files(),
    })?;
    let prompt = item_prompt(&task, failure.as_deref())?;
    let mut turn = take_turn(&mut task, &mut *coder, Phase::Implement, &prompt).await?;
    if let TurnResult::Rejected(cause) = &turn {
        turn = take_turn(&mut task, &mut *coder, Phase::Fix, &fix_prompt(cause)).await?;
    }
    match turn {
        TurnResult::Accepted => task.transaction.snapshot.close()?,
        TurnResult::Rejected(cause) => task.park(Parked::because(cause))?,
        TurnResult::Parked(parked) => task.park(parked)?,
    }
    coder.close().await
}

async fn take_turn(
    task: &mut Task<'_>,
    coder: &mut dyn Coder,
    phase: Phase,
    prompt: &str,
) -> Result<TurnResult> {
    task.cx.journal.enter(phase)?;
    task.is_reviewed = false;
    task.transaction.observe(CoderActivity::Acting)?;
    let reply = coder.prompt(prompt, &mut |activity| task.transaction.observe(activity)).await?;
    let turn = match reply {
        CoderReply::Done(summary) => submit(task, coder, &summary, false).await?,
        CoderReply::AlreadyDone(reason) => submit(task, coder, &reason, true).await?,
        CoderReply::CannotDo(reason) => {
            TurnResult::Parked(Parked::because(format!("The model cannot do it: {reason}")))
        }
        CoderReply::Question(question) => TurnResult::Parked(Parked {
            question: Some(question),
            ..Parked::because("It needs an answer from you.")
        }),
        CoderReply::Aborted(reason) => {
            TurnResult::Rejected(format!("The turn broke off: {reason}"))
        }
    };
    if let TurnResult::Rejected(cause) = &turn {
        task.transaction.restore_protected()?;
        task.note_rejection(cause)?;
    }
    Ok(turn)
}

/// Hands in what is in the checkout. The coder's word that the item is done already earns nothing,
/// so that is judged like any change.
async fn submit(
    task: &mut Task<'_>,
    coder: &mut dyn Coder,
    words: &str,
    says_already_done: bool,
) -> Result<TurnResult> {
    let note = one_line(words, MAX_NOTE_CHARS);
    let landing = if task.checkout.is_worker() {
        queue::enqueue(task, &note).await?
    } else {
        land(task, &note).await?
    };
    let Landing::Rejected(rejections) = landing else {
        if !task.item.commands().is_empty() || task.cx.config.verify_command.is_some() {
            coder.hear_checks(None);
        }
        return Ok(TurnResult::Accepted);
    };
    let mut cause = feedback(&rejections);
    match rejections.first() {
        Some(Rejection::NoChange) if says_already_done || task.item.kind == Kind::Review => {
            let cause = format!(
                "The model found it done already, which no check shows. If you agree, strike it out, or tick it by hand, which an audit reports. It says: {note}"
            );
            return Ok(TurnResult::Parked(Parked {
                needed_no_change: true,
                ..Parked::because(cause)
            }));
        }
        Some(Rejection::FailedCheck(_)) if held::hold(task, &note)? => {
            return Ok(TurnResult::Accepted);
        }
        Some(Rejection::FailedCheck(_)) => coder.hear_checks(Some(&cause)),
        _ => {}
    }
    if says_already_done {
        cause.push_str(&format!("\nThe model found it done already: {note}"));
    }
    Ok(TurnResult::Rejected(cause))
}
