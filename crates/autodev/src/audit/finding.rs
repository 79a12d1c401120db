//! What an audit has found of one tick, in a reviewer's terms.

use codeauto_core::internal::text::clip;
use serde::Serialize;

use super::ticks::Tick;
use crate::check::CommandResult;
use crate::gates::Rejection;
use crate::git::CommitId;
use crate::plan::{Evidence, ItemId};
use crate::state::{Landed, Survivor};

pub(super) const MAX_OUTPUT_CHARS: usize = 2_000;
pub(super) const IF_MEANT: &str = "If you agree to that, pass --tests-may-change.";

#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Finding {
    pub(super) id: ItemId,
    pub(super) text: String,
    pub(super) commit: CommitId,
    pub(super) status: Standing,
    /// What the replay has shown, whatever the commit says.
    pub(super) evidence: Option<Evidence>,
    pub(super) proving_test: Option<String>,
    pub(super) survivors: Vec<Survivor>,
    /// The commands that exited 0.
    pub(super) checks: Vec<String>,
    /// Why it is false, or what a reviewer should know.
    pub(super) remarks: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(super) enum Standing {
    #[default]
    Holds,
    False,
    /// It was ticked already when the checklist came into git, or nothing ties it to a change.
    Unaudited,
}

impl Finding {
    pub(super) fn of(tick: &Tick<'_>) -> Self {
        let id = tick.item.id.clone();
        let text = tick.item.text.clone();
        Self { id, text, commit: tick.commit.id.clone(), ..Self::default() }
    }

    pub(super) fn confirm(&mut self, landed: &Landed) {
        self.evidence = Some(landed.evidence());
        self.checks = landed.passed.clone();
        self.proving_test = landed.proving_test.clone();
        self.survivors = landed.survivors.clone();
        if let Some(change) = landed.changed_tests.first() {
            self.remarks.push(format!("It changes tests, as it may. {change}"));
        }
        if landed.leaves_verify_red {
            self.remarks.push("Verify was red before this item, and after it.".to_owned());
        }
    }

    pub(super) fn refute(&mut self, reason: String) {
        self.status = Standing::False;
        self.evidence = None;
        self.remarks.push(reason);
    }
}

pub(super) fn explained(rejection: &Rejection) -> String {
    let text = match rejection {
        Rejection::NoChange => "Its commit changes nothing but the box.".to_owned(),
        Rejection::WeakenedTests(_)
        | Rejection::NoLongerPassing(_)
        | Rejection::LostTests { .. } => {
            format!("It weakens the checks. {rejection}")
        }
        Rejection::WeakEvidence { required, reason, .. } => {
            format!("It is not {required}, as is required: {reason}.")
        }
        _ => rejection.to_string(),
    };
    clip(text.trim_end(), MAX_OUTPUT_CHARS)
}

pub(super) fn shown(failure: &CommandResult) -> String {
    clip(failure.explanation().trim_end(), MAX_OUTPUT_CHARS)
}
