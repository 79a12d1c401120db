//! What a run is to do, and where. Neither changes while it runs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};

use super::ladder::Ladder;
use crate::git::{CommitId, run_name};
use crate::plan::{Evidence, Item, ItemId};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunConfig {
    #[serde(rename = "prompt")]
    pub(crate) goal: String,
    pub(crate) done_when: Option<String>,
    /// From the workspace, as are `spec_path` and `docs`.
    pub(crate) prd_path: String,
    /// Git ignores the checklist, so it stays out of the commits.
    pub(crate) is_checklist_ignored: bool,
    pub(crate) issue: Option<IssueLink>,
    /// The end of the chat that led to the goal. The models read it, and no commit has it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) conversation: String,
    /// The prose that the checklist was drafted from.
    pub(crate) spec_path: Option<String>,
    /// As it was given or found at the start. [`State::verify`](super::State::verify) is the one in force.
    pub(crate) verify_command: Option<String>,
    /// The user has not named it, so the project's other checks are added to it.
    pub(crate) adopts_checks: bool,
    /// The project had no program when the run began.
    pub(crate) is_new_project: bool,
    pub(crate) verify_timeout_seconds: f64,
    /// The user's own. Without one, it is detected from each tree.
    pub(crate) setup_command: Option<String>,
    /// `--worktree`: the user's checkout stays on its branch when the run ends.
    pub(crate) leaves_checkout: bool,
    pub(crate) scope: Vec<String>,
    pub(crate) tests_may_change: bool,
    pub(crate) allows_known_failures: bool,
    /// A glob for the JUnit XML files that the checks write.
    pub(crate) test_report: Option<String>,
    /// The model that writes acceptance tests. Empty for the run's own.
    pub(crate) acceptance: Option<String>,
    /// The weakest evidence that an item may land with.
    pub(crate) require: Evidence,
    pub(crate) skips_proof: bool,
    /// The model that reviews each item, if that is not the run's own.
    pub(crate) review: Option<String>,
    pub(crate) skips_review: bool,
    /// As `--coder` names it.
    pub(crate) coder: Option<String>,
    pub(crate) coder_timeout_seconds: Option<f64>,
    pub(crate) ladder: Ladder,
    /// `--model` on a decision such as `retry`. It takes the place of the ladder for that command alone.
    #[serde(skip)]
    pub(crate) model_for_now: Option<Ladder>,
    /// How many workers there are. Below 2, there are none.
    pub(crate) parallel: usize,
    /// The items that the run is about. Empty for all.
    pub(crate) only: Vec<ItemId>,
    /// The branches that it integrates.
    pub(crate) sources: Vec<String>,
    /// No model writes code.
    pub(crate) no_redo: bool,
    pub(crate) notify: Option<String>,
    pub(crate) on_failure: OnFailure,
    pub(crate) docs: Option<String>,
    pub(crate) max_iterations: u32,
    pub(crate) budget: Budget,
    /// The model and permission flags, which hold on resume too.
    pub(crate) flags: Vec<(String, Value)>,
}

/// The issue that a run's plan was made from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct IssueLink {
    pub(crate) number: u64,
    /// Its text, if a model is to draft the plan from that.
    pub(crate) to_plan: Option<String>,
    /// The files in the user's checkout that have its pictures, from the repository's root.
    pub(crate) pictures: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Display, EnumString, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum OnFailure {
    #[default]
    Skip,
    Stop,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Budget {
    pub(crate) tokens: Option<u64>,
    pub(crate) usd: Option<f64>,
    pub(crate) seconds: Option<f64>,
    /// The user has given neither tokens nor money, so the limit on those is ours.
    #[serde(default)]
    pub(crate) is_usual: bool,
}

impl Budget {
    const USUAL_USD: f64 = 50.0;
    const USUAL_TOKENS: u64 = 100_000_000;

    /// This, with our own limit on spend.
    pub(crate) fn usual(self, is_priced: bool) -> Self {
        let usd = is_priced.then_some(Self::USUAL_USD);
        let tokens = (!is_priced).then_some(Self::USUAL_TOKENS);
        Self { usd, tokens, is_usual: true, ..self }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunLocation {
    pub(crate) branch: String,
    pub(crate) start_branch: Option<String>,
    pub(crate) start_commit: CommitId,
    /// From the repository's root to the workspace: empty, or ending in `/`.
    pub(crate) folder: String,
    /// Which of the user's checkouts it was started in.
    pub(crate) checkout: String,
    /// The folder of the repository and the workspaces that it had last.
    pub(crate) slot: Option<PathBuf>,
    /// With `--worktree`, the workspace in which the user can look at the result.
    pub(crate) worktree: Option<PathBuf>,
}

impl RunConfig {
    /// The project's checks are to come with the code that the run writes.
    pub(crate) fn awaits_checks(&self) -> bool {
        self.is_new_project && self.adopts_checks
    }

    /// The evidence that this item needs.
    pub(crate) fn required_of(&self, item: &Item) -> Evidence {
        item.require.unwrap_or(self.require)
    }

    pub(crate) fn ladder_in_force(&self) -> &Ladder {
        self.model_for_now.as_ref().unwrap_or(&self.ladder)
    }

    /// Whether the report says who made each item, and what each model cost.
    pub(crate) fn names_rungs(&self) -> bool {
        self.coder.is_some() || !self.ladder.rungs().is_empty()
    }

    /// Whether the run is about this item.
    pub(crate) fn wants(&self, id: &ItemId) -> bool {
        self.only.is_empty() || self.only.contains(id)
    }
}

impl RunLocation {
    pub(crate) fn name(&self) -> &str {
        run_name(&self.branch)
    }
}
