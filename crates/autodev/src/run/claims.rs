//! A plan's sentences are not classified, so the coder says when a box is no work for it: it only checks, or
//! it takes a person. Neither counts until the reviewer has agreed.

use super::judge::own_change;
use super::offer::Offer;
use super::review::{Subject, review};
use super::task::Task;
use crate::error::Result;
use crate::gates::Rejection;
use crate::state::{NeedsUser, RunEvent, schedule};
use crate::workspace::Workspace;

/// What becomes of an attempt for which a coder has made such a claim.
pub(super) enum Outcome {
    /// It goes to the gates, like any other.
    Submit,
    /// The run has recorded what happens to the item.
    Settled,
    Rejected(Rejection),
    Parked(NeedsUser),
}

pub(super) fn only_checks(task: &mut Task<'_>, offer: &Offer) -> Result<Outcome> {
    if !is_unchanged(task, offer)? {
        return Ok(Outcome::Submit);
    }
    let cx = task.cx;
    let id = task.item.id.clone();
    // To check before the work is done would show nothing.
    let mut state = cx.state().as_ref().clone();
    state.read_plan_with(|reading| reading.checks.extend([id.clone()]));
    if state.plan.item(&id).is_some_and(|item| !schedule::is_ready(&state, item))
        && cx.config.only.is_empty()
    {
        cx.journal.record(RunEvent::Postponed { id, used: task.used() })?;
        return Ok(Outcome::Settled);
    }
    let obstacle = if task.item.verify.is_some() {
        None
    } else if cx.verify().is_none() {
        Some("there is no verify command")
    } else {
        cx.models.reviewer.is_none().then_some("no reviewer can agree")
    };
    if let Some(obstacle) = obstacle {
        return Ok(unconfirmed("it asks for no change", obstacle, offer));
    }
    task.only_checks = true;
    Ok(Outcome::Submit)
}

/// `boxes` name the steps that are left. Without any, the whole item is.
pub(super) async fn needs_person(
    task: &mut Task<'_>,
    workspace: &mut Workspace,
    offer: &Offer,
    boxes: &[String],
) -> Result<Outcome> {
    let has_steps = task.item.steps.len() > 1;
    let titles = match task.item.steps_named(boxes) {
        Ok(titles) => titles,
        Err(_) if !has_steps => Vec::new(),
        Err(name) => return Ok(Outcome::Rejected(Rejection::UnknownBox(name))),
    };
    let is_unchanged = is_unchanged(task, offer)?;
    let mut open = task.item.steps.iter().skip(1).filter(|step| step.is_open());
    let is_all = is_unchanged && open.all(|step| titles.contains(&step.text));
    if !titles.is_empty() && !titles.contains(&task.item.text) && !is_all {
        task.for_person.extend(titles.into_iter().map(|title| (title, offer.short_note())));
        // The rest may be boxes that only check.
        return if is_unchanged { only_checks(task, offer) } else { Ok(Outcome::Submit) };
    }
    let cx = task.cx;
    if task.state.plan.item(&task.item.id).is_none() {
        let cause = format!("The model says that it takes a person: {}", offer.note);
        return Ok(Outcome::Parked(NeedsUser::Failed(cause)));
    }
    if cx.models.reviewer.is_none() {
        return Ok(unconfirmed("it takes a person", "no reviewer can agree", offer));
    }
    match review(task, workspace, offer, Subject::NeedsPerson).await? {
        Some(Rejection::NoReview(reason)) => {
            return Ok(unconfirmed("it takes a person", &reason, offer));
        }
        Some(rejection) => return Ok(Outcome::Rejected(rejection)),
        None => {}
    }
    let mut reason = offer.short_note();
    let message = format!("Left for a person: {}", task.item.text);
    if !is_unchanged
        && let Some(kept_at) =
            cx.keep(&task.state, [task.waiting.tree_with_all(), &task.attempt], &message)?
    {
        reason.push_str(&format!(" What the model had done is kept at {kept_at}"));
    }
    cx.journal.record(RunEvent::LeftToPerson {
        id: task.item.id.clone(),
        reason,
        used: task.used(),
    })?;
    Ok(Outcome::Settled)
}

fn is_unchanged(task: &Task<'_>, offer: &Offer) -> Result<bool> {
    Ok(own_change(task, offer)? == *task.waiting.tree_with_all())
}

fn unconfirmed(claim: &str, obstacle: &str, offer: &Offer) -> Outcome {
    let finding = format!("The model says that {claim}, and {obstacle}.");
    Outcome::Parked(NeedsUser::already_done(&finding, &offer.note))
}
