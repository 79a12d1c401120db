//! All that can happen in a run. Each event is a line of `events.jsonl`, without its bulky parts.

use std::collections::BTreeSet;
use std::sync::Arc;

use codeauto_core::internal::seal::Refusal;
use serde::Serialize;

use super::checks::ProjectCheck;
use super::item::NeedsUser;
use super::outcome::{Landed, QueuedChange, Used};
use super::progress::{Baseline, Phase, Preparation, Status};
use super::results::KnownFailures;
use crate::git::{CommitId, Revision};
use crate::plan::{Checklist, ItemId};

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum RunEvent {
    Started,
    Entered {
        phase: Phase,
    },
    Prepared {
        preparation: Preparation,
    },
    BaselineTaken {
        #[serde(skip)]
        baseline: Arc<Baseline>,
    },
    FailuresKnown {
        failures: KnownFailures,
    },
    CanaryPassed,
    ChecksFound {
        checks: Vec<ProjectCheck>,
    },
    /// The seal has kept these from the run.
    Refused {
        refusals: BTreeSet<Refusal>,
    },
    /// The plan was drafted or edited.
    PlanChanged {
        #[serde(skip)]
        plan: Arc<Checklist>,
    },
    UsersPlanRead {
        #[serde(skip)]
        text: String,
        is_on_branch: bool,
    },

    ItemTaken {
        id: ItemId,
        text: String,
    },
    /// A coder starts on the item, which counts as an iteration.
    Attempted {
        id: ItemId,
    },
    Checked {
        text: String,
    },
    Reviewed {
        text: String,
    },
    Rejected {
        text: String,
    },
    /// The change waits in the merge queue. `used` is what has been used since the item was taken.
    Queued {
        id: ItemId,
        change: QueuedChange,
        used: Used,
    },
    /// The tests wait for their code.
    Waiting {
        id: ItemId,
        tests: QueuedChange,
        used: Used,
    },
    /// Waiting tests no longer fit the project.
    WaitingDropped {
        id: ItemId,
    },
    Parked {
        id: ItemId,
        why: NeedsUser,
        attempt: Option<Revision>,
        rung: Option<String>,
        used: Used,
        /// What its coder said of the attempt.
        #[serde(skip)]
        change: QueuedChange,
    },
    /// Only a person can do it, for this reason.
    LeftToPerson {
        id: ItemId,
        reason: String,
        used: Used,
    },
    /// It only checks, so it waits for the work before it.
    Postponed {
        id: ItemId,
        used: Used,
    },
    /// This commit is the run's new head.
    Landed {
        commit: CommitId,
        effect: Effect,
        #[serde(skip)]
        plan: Arc<Checklist>,
        #[serde(skip)]
        baseline: Option<Arc<Baseline>>,
    },
    /// The branch has been moved to this commit.
    Published {
        commit: CommitId,
    },
    /// What the user decided about the item could not be done.
    DecisionFailed {
        id: ItemId,
    },
    /// A halt or a crash has cut short all the items in hand.
    Interrupted,
    /// The item is to go on from this attempt.
    CutShort {
        id: ItemId,
        kept_at: Revision,
    },

    /// With the reason why the definition of done is met, if it is.
    Judged {
        reason: Option<String>,
    },
    Ended {
        status: Status,
        reason: Option<String>,
    },
}

/// What a commit does to the items.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Effect {
    Ticks {
        id: ItemId,
        landed: Box<Landed>,
        used: Used,
        /// The tests that waited for this code.
        with: Vec<ItemId>,
    },
    /// It takes back the item's commit.
    Reverts(ItemId),
    /// It strikes the item out, or ticks it for a person.
    Settles(ItemId),
    Documents,
    /// It has what the user had not committed when the run began.
    UsersChanges,
}

impl RunEvent {
    /// Whether work would be lost with this event, so that it has to outlast a loss of power.
    pub(super) fn is_lasting(&self) -> bool {
        !matches!(
            self,
            Self::Entered { .. }
                | Self::ItemTaken { .. }
                | Self::Attempted { .. }
                | Self::Checked { .. }
                | Self::Reviewed { .. }
                | Self::Rejected { .. }
                | Self::Published { .. }
        )
    }
}
