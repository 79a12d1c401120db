//! Keeps the work that was cut short. There is nothing to undo, because a run changes nothing of the
//! user's, and a workspace is checked out anew before it is used.

use codeauto_core::internal::text::one_line;

use crate::error::Result;
use crate::reporter::Reporter;
use crate::state::{Journal, RunEvent};
use crate::workspace::{Rescued, Slot, rescue};

const MAX_NAMES_CHARS: usize = 400;

/// For a run that is still alive, as after a pause. Each coder gets its attempt back when it goes on.
pub(super) fn after_halt(slot: &Slot, journal: &Journal, reporter: &Reporter) -> Result<()> {
    let rescued = rescue_attempts(slot, reporter);
    journal.record(RunEvent::Interrupted)?;
    for Rescued { attempt, kept_at, .. } in rescued? {
        if let Some(id) = attempt.item {
            journal.record(RunEvent::CutShort { id, kept_at })?;
        }
    }
    Ok(())
}

/// Puts all that is only in the slot's workspaces on refs, and says so.
pub(crate) fn rescue_attempts(slot: &Slot, reporter: &Reporter) -> Result<Vec<Rescued>> {
    let rescued = rescue(slot)?;
    for Rescued { attempt, kept_at, changed } in &rescued {
        let what = match attempt.item {
            Some(_) => "The unfinished attempt",
            None => "What you have done in the last run's checkout",
        };
        let names = one_line(&changed.join(", "), MAX_NAMES_CHARS);
        reporter.note(format!("{what} is kept at {kept_at}.\nIt changed {names}."));
    }
    Ok(rescued)
}
