//! Where an item's acceptance tests stand.

use crate::coder::TestFile;
use crate::git::Revision;
use crate::state::QueuedChange;

#[derive(Default)]
pub(super) enum HiddenTests {
    #[default]
    NotAsked,
    /// Their paths start at the repository's root.
    Unseen {
        files: Vec<TestFile>,
        /// How many of them are skipped whatever the code does.
        skips: u64,
        /// The coder has been told what they miss.
        have_failed: bool,
    },
    /// They are a part of the change, each with its text.
    Passed(Vec<(String, String)>),
    Lost {
        /// For the report.
        reason: String,
        kept_at: Option<Revision>,
    },
}

impl HiddenTests {
    /// As they stood when the change was queued.
    pub(super) fn of(change: &QueuedChange) -> Self {
        match &change.unconfirmed {
            Some(reason) => {
                Self::Lost { reason: reason.clone(), kept_at: change.unused_tests.clone() }
            }
            None => Self::Passed(change.acceptance.clone()),
        }
    }

    pub(super) fn lost(reason: impl Into<String>) -> Self {
        Self::Lost { reason: reason.into(), kept_at: None }
    }

    pub(super) fn have_failed(&self) -> bool {
        matches!(self, Self::Unseen { have_failed: true, .. })
    }

    pub(super) fn loss(&self) -> Option<String> {
        if let Self::Lost { reason, .. } = self { Some(reason.clone()) } else { None }
    }

    pub(super) fn kept_at(&self) -> Option<Revision> {
        if let Self::Lost { kept_at, .. } = self { kept_at.clone() } else { None }
    }

    /// The files that have passed.
    pub(super) fn files(&self) -> &[(String, String)] {
        if let Self::Passed(files) = self { files } else { &[] }
    }
}
