//! Where one item stands, and what has happened to it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use super::outcome::{Landed, QueuedChange, TestEdit, Used};
use super::progress::Phase;
use crate::git::{CommitId, Revision};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ItemRecord {
    /// No edit of the plan changes it. Work that has no box has 0.
    pub(crate) number: usize,
    pub(crate) title: String,
    pub(crate) state: ItemState,
    /// Of two items, the one that came to its state later has the higher.
    pub(crate) order: u64,
    /// By all its attempts.
    pub(crate) used: Used,
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) ended_at: Option<Timestamp>,
    /// The attempts after which it was given a new chance, the oldest first.
    pub(crate) history: Vec<Attempt>,
    /// Its questions, each with the user's answer.
    pub(crate) answers: Vec<(String, String)>,
    /// What its coder said of the attempt that waits for the user, for when that is judged again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) held_change: Option<QueuedChange>,
    /// One that has yet to be carried out.
    pub(crate) decision: Option<Decision>,
    /// The second parent of its commit, if its work is to merge that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) merges: Option<CommitId>,
    /// It was added for a pull request: for a comment, a failed job or a merge.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_for_request: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ItemState {
    Open {
        /// What its coder had done when the run was paused.
        resume_from: Option<Revision>,
    },
    Working {
        /// `None` if the run does it itself.
        worker: Option<usize>,
        phase: Phase,
        /// It has used up one of the run's iterations.
        is_counted: bool,
        /// What it goes back to if it is interrupted.
        before: Box<ItemState>,
    },
    /// Its change was made elsewhere, and waits to land.
    Queued(QueuedChange),
    /// Its tests fail until a later item brings their code.
    AwaitingCode(QueuedChange),
    NeedsUser {
        why: NeedsUser,
        attempt: Option<Revision>,
        /// Who made that attempt.
        rung: Option<String>,
    },
    Landed(Box<Landed>),
}

/// Each text says it in whole sentences.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NeedsUser {
    Failed(String),
    Question(String),
    /// Its checks pass, but only the user can tell whether the tests were right to change.
    ChangedTests {
        cause: String,
        edits: Vec<TestEdit>,
    },
    /// Its coder says that a test is wrong.
    DisputedTest(String),
    /// Its checks pass, but not the acceptance tests, which its coder says are wrong.
    DisputedAcceptance(String),
    /// Its checks pass, and the reviewer has given no verdict.
    Unreviewed(String),
    /// Its coder found nothing to change, which no check shows.
    AlreadyDone {
        cause: String,
        /// The part of the cause that the model wrote.
        words: String,
    },
    Reverted,
}

/// What the user can do about an item. Each is a command of that name.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Accept,
    Retry,
    Answer,
    Drop,
}

/// An attempt that did not land.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) cause: String,
    pub(crate) kept_at: Option<Revision>,
}

impl Default for ItemState {
    fn default() -> Self {
        Self::Open { resume_from: None }
    }
}

impl ItemState {
    /// The state itself or, while the item is being worked on, the one from before.
    pub(crate) fn at_rest(&self) -> &Self {
        match self {
            Self::Working { before, .. } => before,
            other => other,
        }
    }

    pub(crate) fn landed(&self) -> Option<&Landed> {
        if let Self::Landed(landed) = self { Some(landed) } else { None }
    }

    pub(crate) fn need(&self) -> Option<&NeedsUser> {
        if let Self::NeedsUser { why, .. } = self { Some(why) } else { None }
    }

    pub(crate) fn queued(&self) -> Option<&QueuedChange> {
        if let Self::Queued(change) = self.at_rest() { Some(change) } else { None }
    }

    pub(crate) fn waiting_tests(&self) -> Option<&QueuedChange> {
        if let Self::AwaitingCode(tests) = self.at_rest() { Some(tests) } else { None }
    }

    /// The change that the item still needs, or that the user can still decide on.
    pub(crate) fn kept_change(&self) -> Option<&Revision> {
        match self {
            Self::Open { resume_from } => resume_from.as_ref(),
            Self::Working { before, .. } => before.kept_change(),
            Self::Queued(change) | Self::AwaitingCode(change) => change.commit.as_ref(),
            Self::NeedsUser { attempt, .. } => attempt.as_ref(),
            Self::Landed(_) => None,
        }
    }
}

impl ItemRecord {
    /// Gives an item that needs the user a new chance. That is a new attempt or, if it `keeps_attempt`,
    /// a new judgement of the last.
    pub(crate) fn reopen(&mut self, keeps_attempt: bool) {
        let ItemState::NeedsUser { why, attempt, rung } = self.state.clone() else { return };
        self.history.push(Attempt { cause: why.cause().to_owned(), kept_at: attempt.clone() });
        self.started_at = None;
        self.state = if keeps_attempt {
            ItemState::Queued(QueuedChange {
                commit: attempt,
                rung,
                ..self.held_change.take().unwrap_or_default()
            })
        } else {
            ItemState::default()
        };
    }
}

impl NeedsUser {
    pub(crate) fn cause(&self) -> &str {
        match self {
            Self::Failed(cause)
            | Self::ChangedTests { cause, .. }
            | Self::DisputedTest(cause)
            | Self::DisputedAcceptance(cause)
            | Self::Unreviewed(cause)
            | Self::AlreadyDone { cause, .. } => cause,
            Self::Question(_) => "It needs an answer from you.",
            Self::Reverted => "You have reverted it.",
        }
    }

    /// An attempt whose checks have failed could not land, so there is no use in accepting it.
    pub(crate) fn actions(&self) -> &'static [Action] {
        match self {
            Self::Failed(_) | Self::DisputedTest(_) => &[Action::Retry, Action::Drop],
            Self::Question(_) => &[Action::Answer, Action::Drop],
            Self::ChangedTests { .. }
            | Self::DisputedAcceptance(_)
            | Self::Unreviewed(_)
            | Self::AlreadyDone { .. }
            | Self::Reverted => &[Action::Accept, Action::Retry, Action::Drop],
        }
    }

    /// `finding` is our sentence about the claim, and `words` are the model's.
    pub(crate) fn already_done(finding: &str, words: &str) -> Self {
        let cause = format!("{finding} If you agree, accept it or drop it. It says: {words}");
        Self::AlreadyDone { cause, words: words.to_owned() }
    }

    /// The model's words, if it has found nothing to do.
    pub(crate) fn why_already_done(&self) -> Option<&str> {
        if let Self::AlreadyDone { words, .. } = self { Some(words) } else { None }
    }

    pub(crate) fn question(&self) -> Option<&String> {
        if let Self::Question(question) = self { Some(question) } else { None }
    }

    /// Whether the user has to judge a test.
    pub(crate) fn is_held(&self) -> bool {
        matches!(
            self,
            Self::ChangedTests { .. } | Self::DisputedTest(_) | Self::DisputedAcceptance(_)
        )
    }
}
