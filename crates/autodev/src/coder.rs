//! The model's part. A [`Coder`] only edits a folder: whatever it says, trees and exit codes decide.
//!
//! It is our own agent ([`built_in`]) or another program ([`outside`]). [`Models`] says which does
//! each job of a run, and [`Agents`] makes them.

mod agents;
mod answers;
mod built_in;
mod models;
mod outside;
mod services;

use std::collections::BTreeSet;

use codeauto_core::async_trait;

pub(crate) use self::agents::Agents;
pub(crate) use self::answers::TestFile;
pub(crate) use self::built_in::WritePolicy;
pub(crate) use self::models::{Model, ModelKind, Models};
pub(crate) use self::outside::Program;
pub(crate) use self::services::LiveServices;
use crate::error::Result;
use crate::state::Review;

/// One context, for one item.
#[async_trait(?Send)]
pub(crate) trait Coder {
    /// Hears, before its first turn, what the coders of other items have heard too.
    fn brief(&mut self, text: String);

    /// Takes one turn.
    async fn prompt(&mut self, text: &str) -> Result<CoderReply>;

    /// The files that it has written by name, and not as the by-products of a build or a test.
    fn files_written(&self) -> BTreeSet<String>;

    /// The commands that it has run, each with whether it passed. Only our own agent tells.
    fn commands_run(&self) -> Vec<(String, bool)> {
        Vec::new()
    }

    /// Hears how the checks judged its last turn. `failure` is the output of the one that failed.
    fn hear_checks(&mut self, _failure: Option<&str>) {}

    async fn close(self: Box<Self>) -> Result<()>;
}

/// What a context is for, which decides the answers that it can give. Only a coder can change anything.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Role {
    Coder,
    Drafter,
    Judge,
    TestAuthor,
}

/// How a turn ended. Each text is the coder's own words, or the reason why there are none.
pub(crate) enum CoderReply {
    Done(String),
    AlreadyDone(String),
    CannotDo(String),
    /// The box asks for no change, only that checks pass.
    OnlyChecks(String),
    /// Only a person can do these of its boxes or, if it names none, the whole item.
    NeedsPerson {
        reason: String,
        boxes: Vec<String>,
    },
    /// A test stands in the way, and the coder thinks that it is wrong.
    Disputed(String),
    Question(String),
    Aborted(String),
    /// A program fails at this prompt again and again, though it answers others.
    KeepsFailing(String),
    /// A program has exited with this failure. It may have done the work all the same.
    Exited(String),
    /// It would have to wait long for its provider, and another rung of the ladder would not.
    AtLimit,
    /// A judge's answer.
    Verdict(Judgement),
    /// A test author's answer.
    Tests(Vec<TestFile>),
}

impl CoderReply {
    /// What the coder has said of its work.
    pub(crate) fn words(&self) -> &str {
        match self {
            Self::Done(words)
            | Self::AlreadyDone(words)
            | Self::OnlyChecks(words)
            | Self::NeedsPerson { reason: words, .. } => words,
            _ => "",
        }
    }
}

/// A model's yes or no, with its reason. Only a typed answer counts as either.
pub(crate) enum Judgement {
    Met {
        review: Review,
        /// The boxes that must stay open all the same.
        for_person: Vec<String>,
    },
    Unmet(String),
    Unknown(String),
}
