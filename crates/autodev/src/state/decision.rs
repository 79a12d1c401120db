//! What the user has decided about an item. Nothing else lifts a gate.

use serde::{Deserialize, Serialize};

/// It is stored until it has been carried out, so that it survives a crash.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Decision {
    /// Land the attempt as it is, if its checks pass, or tick what only a person can.
    Accept,
    Retry {
        hint: Option<String>,
        allows_test_changes: bool,
    },
    Answer {
        text: String,
        allows_test_changes: bool,
    },
    /// Add an item with the title that is given as its name, and do it. It is stored as a retry.
    #[serde(skip)]
    FollowUp {
        details: String,
    },
    /// The same, for an item that merges this commit.
    #[serde(skip)]
    Merge {
        commit: String,
    },
    /// Strike the item out of the plan.
    Drop,
    /// Take back its commit.
    Revert,
}

impl Decision {
    pub(crate) fn needs_model(&self) -> bool {
        !matches!(self, Self::Accept | Self::Drop | Self::Revert)
    }

    pub(crate) fn allows_test_changes(&self) -> bool {
        matches!(
            self,
            Self::Retry { allows_test_changes: true, .. }
                | Self::Answer { allows_test_changes: true, .. }
        )
    }
}
