//! All that can happen in a run. Each event is a line of `events.jsonl`, without its bulky parts.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use super::results::KnownFailures;
use super::{Baseline, Outcome, Pending, Phase, QueuedChange, Status};
use crate::git::{CommitId, Revision};
use crate::plan::{Checklist, ItemId};

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum RunEvent {
    Started,
    /// The branch, the checkout and the checklist are in place.
    CheckedOut,
    SetupPassed,
    /// Verify has been seen to test the sources of a copy.
    CopyTried,
    Entered {
        phase: Phase,
    },
    /// The plan was drafted, edited or reformatted, or is read with new commands.
    PlanChanged {
        #[serde(skip)]
        checklist: Arc<Checklist>,
    },
    UsersPlanRead {
        #[serde(skip)]
        text: String,
    },
    BaselineTaken {
        #[serde(skip)]
        baseline: Baseline,
    },
    FailuresKnown {
        failures: KnownFailures,
    },
    /// A check has written these files by itself.
    ArtifactsFound {
        paths: BTreeSet<String>,
    },
    /// These files of the user's change by themselves, or when a check runs.
    LiveFilesFound {
        paths: BTreeSet<String>,
    },
    /// Files that were taken for a check's are what an item is meant to write.
    ArtifactsForgotten {
        paths: BTreeSet<String>,
    },

    /// A worker is given an item, which counts as an iteration.
    Assigned {
        id: ItemId,
    },
    ItemTaken {
        text: String,
    },
    /// The run's own coder starts on an item, which counts as an iteration.
    Attempted,
    Checked {
        text: String,
    },
    Reviewed {
        text: String,
    },
    Rejected {
        text: String,
    },
    /// The change waits in the merge queue, in the place of any earlier one for its item.
    Queued {
        change: QueuedChange,
    },
    /// The tests wait for their code.
    Waiting {
        tests: QueuedChange,
    },
    /// Waiting tests no longer fit the project.
    WaitingDropped {
        id: ItemId,
    },
    Committing {
        #[serde(skip)]
        pending: Box<Pending>,
    },
    CommitFailed,
    /// The pending work is in this commit.
    Landed {
        commit: CommitId,
    },
    Parked {
        outcome: Box<Outcome>,
    },
    /// What the user decided about the item could not be done.
    DecisionFailed {
        id: ItemId,
    },
    /// The item in hand is to go on from this attempt.
    CutShort {
        kept_at: Revision,
    },
    /// A halt or a crash has cut the item in hand short.
    Interrupted,
    WorkersRemoved,

    /// With the reason why the definition of done is met, if it is.
    Judged {
        reason: Option<String>,
    },
    Ended {
        status: Status,
        reason: Option<String>,
    },
}

impl RunEvent {
    /// The others are only for the log and the screen.
    pub(super) fn changes_state(&self) -> bool {
        !matches!(self, Self::Checked { .. } | Self::Reviewed { .. } | Self::Rejected { .. })
    }
}
