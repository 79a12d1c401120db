//! One iteration: attempts at an item, and then a commit or none. An attempt is a fresh coder's turn, and
//! one more if that is rejected. Without a ladder there is one attempt.

use codeauto_core::internal::text::one_line;

use super::climb::Climb;
use super::land::{Landing, land, on_hold};
use super::prompts::{BEFORE_HOLD, UNFINISHED, feedback, fix_prompt, item_prompt, shared_prompt};
use super::task::Task;
use super::{RunContext, acceptance, queue, waiting};
use crate::checkout::{Checkout, CoderActivity};
use crate::coder::{Coder, CoderReply, Model, WritePolicy};
use crate::error::Result;
use crate::gates::Rejection;
use crate::git::TreeId;
use crate::plan::{Item, Kind};
use crate::state::{Hold, Parked, Phase, RunEvent};

const MAX_NOTE_CHARS: usize = 300;

enum TurnResult {
    /// The change has landed, or waits to.
    Accepted,
    Rejected {
        cause: String,
        /// The cause with its cure, for the coder.
        feedback: String,
    },
    /// The change could be held or land as it is, but its coder is asked to do better first.
    Queried { feedback: String, tree: TreeId, note: String },
    /// Another turn would not help.
    Parked(Parked),
    /// The coder is at its usage limit, and another rung can work.
    AtLimit,
}

/// Works on the item until it has landed, waits to, or is parked.
pub(super) async fn attempt(cx: &RunContext, checkout: &Checkout, item: Item) -> Result<()> {
    cx.meter.check()?;
    let mut task = Task::begin(cx, checkout, item)?;
    let mut failure = None;
    if task.item.kind == Kind::Check {
        // A box that only checks needs no coder while it holds.
        cx.journal.enter(Phase::Verify)?;
        match land(&mut task, "").await? {
            Landing::Accepted => return task.transaction.snapshot.close(),
            Landing::Held(held) => failure = Some(feedback(&held.reasons)),
            Landing::Rejected(rejections) => failure = Some(feedback(&rejections)),
        }
        task.transaction.restore_protected()?;
    }
    // A worker's item was counted when it was assigned, also if it is redone here.
    if !checkout.is_worker() && task.earlier.rejection.is_none() {
        cx.journal.record(RunEvent::Attempted)?;
    }

    let mut climb = Climb::new(&cx.models.ladder);
    let (mut next, mut is_first) = (climb.next(&cx.meter), true);
    while let Some(model) = next {
        waiting::bring_in(&mut task)?;
        acceptance::prepare(&mut task).await?;
        let mut prompt = item_prompt(&task, failure.as_deref())?;
        if std::mem::take(&mut is_first) && take_up_unfinished(&task)? {
            prompt.push_str(UNFINISHED);
        }
        let mut coder = fresh_coder(&mut task, &model, &climb)?;
        let parked = match take_turns(&mut task, &mut *coder, &prompt).await? {
            TurnResult::Accepted => {
                task.transaction.snapshot.close()?;
                return coder.close().await;
            }
            TurnResult::Rejected { cause, .. } | TurnResult::Queried { feedback: cause, .. } => {
                climb.fail(&model);
                Parked::because(cause)
            }
            TurnResult::Parked(parked) => {
                climb.fail(&model);
                parked
            }
            TurnResult::AtLimit => {
                Parked::because(format!("{} is at its usage limit.", model.name))
            }
        };
        // A question, a dispute or a changed test is for the user, whoever is on the next rung.
        next = climb.next(&cx.meter).filter(|_| parked.is_failure());
        let Some(successor) = &next else {
            task.park(parked)?;
            return coder.close().await;
        };
        let gist = one_line(parked.cause.lines().next().unwrap_or_default(), MAX_NOTE_CHARS);
        cx.reporter.note(format!("  {} starts afresh. {gist}", successor.name));
        task.start_over(parked.cause)?;
        // Closing may take a request, and what changes meanwhile is the user's.
        task.transaction.observe(CoderActivity::Waiting)?;
        coder.close().await?;
        task.transaction.observe(CoderActivity::Acting)?;
    }
    Ok(())
}

fn fresh_coder(task: &mut Task<'_>, model: &Model, climb: &Climb) -> Result<Box<dyn Coder>> {
    task.rung = task.cx.config.names_rungs().then(|| model.name.clone());
    let (checkout, snapshot) = (task.checkout, &task.transaction.snapshot);
    let policy = WritePolicy {
        root: checkout.git.root.clone(),
        scope: task.scope.clone(),
        checklist: checkout.state().checklist_path(),
        users_files: snapshot.protected_files(),
    };
    let mut agents = task.cx.agents(checkout, model);
    agents.meter = agents.meter.with_others(climb.others(model));
    let mut coder = agents.coder(policy, snapshot.read_only_files())?;
    coder.brief(shared_prompt(task));
    Ok(coder)
}

/// Puts back what the coder had done for the item before a pause. Returns whether there is any.
fn take_up_unfinished(task: &Task<'_>) -> Result<bool> {
    let (state, git) = (task.checkout.state(), &task.checkout.git);
    let unfinished = state
        .progress
        .unfinished
        .as_ref()
        .filter(|(title, kept_at)| *title == task.item.text && git.resolve(kept_at).is_some());
    match unfinished {
        // With tests that wait for their code, the checkout is not at its base.
        Some((_, kept_at)) if task.waiting.present().next().is_none() => {
            Ok(matches!(queue::apply_change(task, Some(kept_at))?, queue::Applied::Changing(_)))
        }
        _ => Ok(false),
    }
}

async fn take_turns(
    task: &mut Task<'_>,
    coder: &mut dyn Coder,
    prompt: &str,
) -> Result<TurnResult> {
    task.has_turn_left = true;
    let first = take_turn(task, coder, Phase::Implement, prompt).await?;
    task.has_turn_left = false;
    let (TurnResult::Rejected { feedback, .. } | TurnResult::Queried { feedback, .. }) = &first
    else {
        return Ok(first);
    };
    let had_heard_of_acceptance = task.acceptance.have_failed();
    let mut last = take_turn(task, coder, Phase::Fix, &fix_prompt(feedback)).await?;
    // Tests that it cannot see give the coder no chance to mend or dispute anything until they fail.
    if let TurnResult::Rejected { feedback, .. } = &last
        && task.acceptance.have_failed()
        && !had_heard_of_acceptance
    {
        last = take_turn(task, coder, Phase::Fix, &fix_prompt(feedback)).await?;
    }
    let has_failed = match &last {
        TurnResult::Parked(parked) => parked.is_failure(),
        other => matches!(other, TurnResult::Rejected { .. } | TurnResult::AtLimit),
    };
    if let TurnResult::Queried { tree, note, .. } = first
        && has_failed
    {
        let paths =
            task.checkout.git.changed_paths(&task.transaction.stage_committable()?.0, &tree)?;
        if !paths.is_empty() {
            task.transaction.revert(
                &paths,
                &tree,
                "A second attempt that was worse than the first",
            )?;
        }
        return submit(task, coder, &note, false).await;
    }
    Ok(last)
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
        CoderReply::Disputed(reason) if task.acceptance.have_failed() => {
            let (tree, _) = task.transaction.stage_committable()?;
            let dispute = format!(
                "the model disputes the acceptance tests ({})",
                one_line(&reason, MAX_NOTE_CHARS)
            );
            acceptance::give_up(task, &tree, &dispute)?;
            submit(task, coder, "", false).await?
        }
        CoderReply::Disputed(reason) => TurnResult::Parked(Parked {
            held: Some(Hold { is_disputed: true, ..Hold::default() }),
            ..Parked::because(format!("The model disputes a test: {reason}"))
        }),
        CoderReply::Question(question) => TurnResult::Parked(Parked {
            question: Some(question),
            ..Parked::because("It needs an answer from you.")
        }),
        CoderReply::Aborted(reason) => {
            let cause = format!("The turn broke off: {reason}");
            TurnResult::Rejected { feedback: cause.clone(), cause }
        }
        CoderReply::Exited(failure) => {
            let mut turn = submit(task, coder, "", false).await?;
            if let TurnResult::Rejected { cause, .. } = &mut turn {
                cause.push_str(&format!("\n{failure}"));
            }
            turn
        }
        CoderReply::AtLimit => TurnResult::AtLimit,
        // A coder is offered no way to give these answers.
        CoderReply::Verdict(_) | CoderReply::Tests(_) => submit(task, coder, "", false).await?,
    };
    if let TurnResult::Rejected { feedback, .. } | TurnResult::Queried { feedback, .. } = &turn {
        task.transaction.restore_protected()?;
        task.note_rejection(feedback)?;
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
    let rejections = match landing {
        Landing::Accepted => {
            if !task.item.commands().is_empty() || task.cx.config.verify_command.is_some() {
                coder.hear_checks(None);
            }
            return Ok(TurnResult::Accepted);
        }
        Landing::Held(held) if task.has_turn_left => {
            let feedback = format!("{}\n{BEFORE_HOLD}", feedback(&held.reasons));
            return Ok(TurnResult::Queried {
                feedback,
                tree: task.transaction.snapshot.stage()?,
                note,
            });
        }
        Landing::Held(held) => return Ok(TurnResult::Parked(on_hold(*held))),
        Landing::Rejected(rejections) => rejections,
    };
    let (mut cause, feedback) = (Rejection::all(&rejections), feedback(&rejections));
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
        Some(Rejection::Survivors(_)) => {
            return Ok(TurnResult::Queried {
                feedback,
                tree: task.transaction.snapshot.stage()?,
                note,
            });
        }
        Some(Rejection::FailedCheck(_)) if waiting::set_aside(task, &note)? => {
            return Ok(TurnResult::Accepted);
        }
        Some(Rejection::FailedCheck(_)) => coder.hear_checks(Some(&cause)),
        _ => {}
    }
    if says_already_done {
        cause.push_str(&format!("\nThe model found it done already: {note}"));
    }
    Ok(TurnResult::Rejected { cause, feedback })
}
