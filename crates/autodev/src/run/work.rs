//! The loop over the items.

use super::context::RunContext;
use super::workspaces::Workspaces;
use super::{attempt, commit, finish, pool, queue, readiness, replan, settle};
use crate::error::{Error, Result};
use crate::git::both;
use crate::state::schedule::{self, Next};
use crate::state::{Decision, Status};

/// Returns what stands in the way of completion, if anything does.
pub(super) async fn work(cx: &RunContext, own: &mut Workspaces) -> Result<Option<String>> {
    let mut has_reverted = false;
    let obstacle = loop {
        readiness::try_canary(cx, &mut own.checks).await?;
        replan::take_up_edits(cx)?;
        cx.record_refusals(cx.refusals.take())?;
        let next = schedule::next(&cx.state());
        if cx.store.is_to_pause_after_item() && matches!(next, Next::Work(_) | Next::Delegate) {
            cx.meter.halt(Status::Paused, "as you asked");
            return Err(Error::Halted);
        }
        // The branch follows the last commit while the coder's files do.
        let base = cx.base(&mut own.checks)?;
        own.coder.head.clone_from(&own.checks.head);
        let prepare_coder = || match next {
            Next::Work(_) => own.coder.check_out_files(&base),
            _ => Ok(()),
        };
        both(|| commit::publish(cx), prepare_coder)?;
        match next {
            Next::Settle(item, decision) => {
                let is_revert = decision == Decision::Revert;
                let is_carried_out = settle::settle(cx, &mut own.checks, item, decision).await?;
                has_reverted |= is_revert && is_carried_out;
            }
            Next::Work(item) => attempt::attempt(cx, own, item).await?,
            Next::Land(item) => queue::land_queued(cx, &mut own.checks, item).await?,
            Next::Delegate => {
                if let Some(reason) = pool::delegate(cx, own).await? {
                    break reason;
                }
            }
            Next::Finish => return finish::finish(cx, own).await,
            Next::Stop(reason) => break reason,
        }
    };
    // The docs are written once a night, and not after each decision of the morning. But they must not
    // go on calling an item done.
    if cx.state().progress.focus.is_empty() || has_reverted {
        finish::write_docs(cx, &mut own.checks, Some(&obstacle)).await?;
    }
    Ok(Some(obstacle))
}
