//! The one way to a tick, whoever made the change: judge, tick, commit.

use super::checks::Checks;
use super::commit::{MAX_HOOK_ROUNDS, PendingCommit, commit, draft};
use super::judge::{judge, judge_tree};
use super::merge;
use super::message::Message;
use super::offer::Offer;
use super::task::Task;
use crate::check::{CommandResult, Pictures};
use crate::error::Result;
use crate::gates::{Accepted, Held, Rejection, Verdict};
use crate::plan::forge_text::without_orders;
use crate::plan::{Checklist, ItemId, MayChange};
use crate::state::checks::{When, commands};
use crate::state::trailers::{Reviewer, Trailers};
use crate::state::{Effect, Landed, NeedsUser, Store, Walked};

pub(super) enum Landing {
    /// It is committed or, if it is a worker's, queued.
    Accepted,
    Held(Box<Held>),
    Rejected(Vec<Rejection>),
}

/// Commits `task.attempt`, or says why not.
pub(super) async fn land(
    task: &mut Task<'_>,
    checks: &mut Checks<'_>,
    offer: &Offer,
) -> Result<Landing> {
    let mut verdict = judge(task, checks, offer).await?;
    let mut last: Option<(Message, PendingCommit)> = None;
    // A hook that changes the files makes another change of it, which is judged again.
    for _ in 0..=MAX_HOOK_ROUNDS {
        let accepted = match verdict {
            Verdict::Accepted(accepted) => accepted,
            Verdict::Held(held) => return Ok(Landing::Held(held)),
            Verdict::Rejected(rejections) => return Ok(Landing::Rejected(rejections)),
        };
        let message = commit_message(task, checks, &accepted, &offer.short_note())?;
        let draft = match last.take() {
            // The hooks have made and accepted just this. One that stamps a number would change it again.
            Some((same, draft))
                if same == message && draft.work == accepted.tree && draft.message.is_ok() =>
            {
                draft
            }
            Some((_, earlier)) => {
                draft(task.cx, checks.workspace, &accepted.tree, earlier.plan, &message).await?
            }
            None => {
                let plan = ticked_plan(task)?;
                draft(task.cx, checks.workspace, &accepted.tree, plan, &message).await?
            }
        };
        match &draft.message {
            Ok(text) if draft.work == accepted.tree => {
                tick(task, checks, *accepted, &draft, text, &offer.note).await?;
                return Ok(Landing::Accepted);
            }
            Err(refusal) if !draft.is_changed => {
                let rejection = Rejection::FailedCommand(CommandResult::clone(refusal));
                return Ok(Landing::Rejected(vec![rejection]));
            }
            _ => {}
        }
        task.changed_by_hooks.extend(task.git().changed_paths(&accepted.tree, &draft.work)?);
        verdict = judge_tree(task, checks, offer, draft.work.clone()).await?;
        last = Some((message, draft));
    }
    Ok(Landing::Rejected(vec![Rejection::KeepsChanging]))
}

pub(super) fn on_hold(held: Held) -> NeedsUser {
    let reasons = Rejection::all(&held.reasons);
    let cause = format!("Its checks pass, but only you can accept this. {reasons}");
    match held.reasons.first() {
        Some(Rejection::NoReview(_)) => NeedsUser::Unreviewed(unreviewed(&reasons)),
        Some(Rejection::DisputedAcceptance(_)) => NeedsUser::DisputedAcceptance(cause),
        _ => NeedsUser::ChangedTests { cause, edits: held.edits },
    }
}

pub(super) fn unreviewed(reason: &str) -> String {
    format!(
        "{reason}\nThe attempt is not lost: resume has it reviewed again, and accept lands it on your word."
    )
}

fn ticked_plan(task: &Task<'_>) -> Result<Checklist> {
    let id = &task.item.id;
    let with = companions(task);
    let ids = Vec::from_iter(with.iter().chain([id]));
    let mut plan = merge::plan(task)?;
    if !task.for_person.is_empty() {
        let left = task.for_person.clone();
        plan = plan.read_with(|it| it.for_person.entry(id.clone()).or_default().extend(left))?;
    }
    plan.with_ticks(&ids)
}

async fn tick(
    task: &Task<'_>,
    checks: &mut Checks<'_>,
    accepted: Accepted,
    draft: &PendingCommit,
    message: &[u8],
    note: &str,
) -> Result<()> {
    let cx = task.cx;
    let mut walks = Vec::new();
    for walk in &accepted.seen.walks {
        let [before, after] = walk.pictures().map(|pictures| save_pictures(&cx.store, pictures));
        walks.push(Walked {
            path: walk.path.clone(),
            fails_before: walk.needs_change(),
            before: before?,
            after: after?,
        });
    }
    let landed = Landed {
        walks,
        brought_verify: task.brought.verify.clone(),
        brought_checks: task.brought.checks.clone(),
        note: note.to_owned(),
        rung: task.rung.clone(),
        review: task.review.clone(),
        is_merged_by_git: task.is_merged_by_git(&accepted),
        only_checks: task.only_checks,
        is_accepted: task.rests_on_decision(&accepted.landed),
        ..accepted.landed
    };
    let effect = Effect::Ticks {
        id: task.item.id.clone(),
        landed: Box::new(landed),
        used: task.used(),
        with: companions(task),
    };
    commit(cx, checks.workspace, draft, message, effect, Some(accepted.baseline)).await?;
    for tests in task.waiting.present() {
        cx.repo().discard(&tests.kept_at)?;
    }
    Ok(())
}

/// Returns their names.
fn save_pictures(store: &Store, pictures: Option<&Pictures>) -> Result<Option<[String; 2]>> {
    let Some([phone, desktop]) = pictures else { return Ok(None) };
    Ok(Some([store.save_picture(phone)?, store.save_picture(desktop)?]))
}

/// The other items that the commit ticks, whose tests have waited for this code.
fn companions(task: &Task<'_>) -> Vec<ItemId> {
    let ids = task.waiting.present().map(|tests| tests.id.clone());
    ids.filter(|id| *id != task.item.id).collect()
}

fn commit_message(
    task: &Task<'_>,
    checks: &Checks<'_>,
    accepted: &Accepted,
    note: &str,
) -> Result<Message> {
    let item = &task.item;
    let with = companions(task);
    let mut body = Vec::new();
    if !note.is_empty() {
        body.push(format!("The model says: {}", without_orders(note)));
    }
    for id in &with {
        body.push(format!("This also ticks: {}", task.state.title_of(id)));
    }
    body.push(match &accepted.landed.passed[..] {
        [] => "No command has checked this.".to_owned(),
        commands => format!("Checked by `{}`.", commands.join("` and `")),
    });
    let review = match &task.review {
        Some(_) => Reviewer::Model,
        None if task.state.is_accepted(&item.id) => Reviewer::Person,
        None if task.is_merged_by_git(accepted) => Reviewer::NoneNeeded,
        None => Reviewer::Nobody,
    };
    let mut generated = task.git().changed_paths(&task.base, &accepted.tree)?;
    let by_checks = &accepted.baseline.writes.generated;
    generated.retain(|path| by_checks.contains(path) || task.changed_by_hooks.contains(path));
    generated.retain(|path| !task.scope.allows(path));
    let project_checks = || task.state.project_checks().iter().chain(&task.brought.checks);
    let trailers = Trailers {
        verify: task.verify(),
        checks: commands(project_checks(), &When::EachItem),
        final_checks: commands(project_checks(), &When::AtEnd),
        with,
        generated,
        evidence: Some(accepted.landed.evidence()),
        acceptance: accepted.landed.acceptance.clone(),
        check: item.verify.clone(),
        review: Some(review),
        only_checks: task.only_checks,
        setup: checks.workspace.setup_that_ran(),
        is_accepted: task.rests_on_decision(&accepted.landed),
        tests_may_change: task.state.is_accepted(&item.id)
            || task.state.may_change(item) != MayChange::Nothing,
        ..Trailers::of_run(&task.state, item.id.clone())
    };
    // The subject goes by the item's own files, whatever a hook adds.
    let files = task.git().changed_paths(&task.base, &task.attempt)?;
    Ok(Message {
        id: item.id.to_string(),
        title: item.text.clone(),
        files,
        body,
        trailers: Some(trailers),
    })
}
