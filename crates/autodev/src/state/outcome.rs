//! What becomes of the work on an item.

use codeauto_core::Spend;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::git::{CommitId, Revision};
use crate::plan::{Evidence, ItemId};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) id: ItemId,
    pub(crate) text: String,
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) ended_at: Option<Timestamp>,
    #[serde(flatten)]
    pub(crate) result: ItemResult,
    #[serde(flatten)]
    pub(crate) used: Used,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(crate) enum ItemResult {
    Done(Landed),
    Parked(Parked),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Landed {
    pub(crate) commit: CommitId,
    pub(crate) files: Vec<String>,
    pub(crate) stat: String,
    /// The commands that exited 0 on what was committed.
    pub(crate) passed: Vec<String>,
    /// The one of them that fails without the change.
    pub(crate) proven_by: Option<String>,
    /// Why none of them proves it, if that was looked into.
    pub(crate) unproven: Option<String>,
    pub(crate) is_flaky: bool,
    /// Verify was red before, and still is.
    pub(crate) leaves_verify_red: bool,
    /// What the guard would have refused, had the tests not been allowed to change.
    pub(crate) changed_tests: Vec<String>,
    /// The new files that were set aside, because git ignores them or a check writes them.
    pub(crate) left_out: Vec<String>,
    /// The user's uncommitted code that was in the checkout during the checks.
    pub(crate) checked_beside: Vec<String>,
    /// What the model said that it did.
    pub(crate) note: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Parked {
    pub(crate) cause: String,
    pub(crate) question: Option<String>,
    /// Where the attempt is.
    pub(crate) kept_at: Option<Revision>,
    /// The model found nothing to change. That is no tick, but no failure either.
    pub(crate) needed_no_change: bool,
}

/// An item's change that waits to land: a worker's, another machine's, or tests before their code.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct QueuedChange {
    pub(crate) id: ItemId,
    pub(crate) text: String,
    /// `None` if the item needed no change.
    pub(crate) commit: Option<Revision>,
    /// What the model said that it did.
    pub(crate) note: String,
    pub(crate) is_reviewed: bool,
    /// Why it could not land, so that the item is to be redone.
    #[serde(rename = "setback")]
    pub(crate) rejection: Option<String>,
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) used: Used,
}

/// What a budget is measured against. Time counts only while the run is running.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Used {
    #[serde(flatten)]
    pub(crate) spend: Spend,
    pub(crate) seconds: f64,
}

impl Outcome {
    pub(crate) fn landed(&self) -> Option<&Landed> {
        if let ItemResult::Done(landed) = &self.result { Some(landed) } else { None }
    }

    pub(crate) fn parked(&self) -> Option<&Parked> {
        if let ItemResult::Parked(parked) = &self.result { Some(parked) } else { None }
    }

    pub(crate) fn is_failure(&self) -> bool {
        self.parked().is_some_and(Parked::is_failure)
    }
}

impl Landed {
    pub(crate) fn evidence(&self) -> Evidence {
        match self.proven_by {
            Some(_) => Evidence::Proven,
            None if self.passed.is_empty() => Evidence::Unverified,
            None => Evidence::Checked,
        }
    }
}

impl Parked {
    pub(crate) fn because(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..Self::default() }
    }

    pub(crate) fn is_failure(&self) -> bool {
        self.question.is_none() && !self.needed_no_change
    }
}

impl Used {
    pub(crate) fn plus(mut self, more: Self) -> Self {
        self.spend.add(more.spend.usage, more.spend.cost);
        self.seconds += more.seconds;
        self
    }

    pub(crate) fn since(mut self, earlier: Self) -> Self {
        let (usage, before) = (&mut self.spend.usage, earlier.spend.usage);
        usage.input -= before.input;
        usage.cache_read -= before.cache_read;
        usage.cache_write -= before.cache_write;
        usage.output -= before.output;
        self.spend.cost = self.spend.cost.zip(earlier.spend.cost).map(|(now, before)| now - before);
        self.seconds -= earlier.seconds;
        self
    }
}
