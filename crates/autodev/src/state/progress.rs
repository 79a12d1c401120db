//! How far a run has got as a whole.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use codeauto_core::Spend;
use codeauto_core::internal::seal::Refusal;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::checks::ProjectCheck;
use super::outcome::Used;
use super::results::{KnownFailures, TestResults};
use crate::git::{CommitId, TreeId};
use crate::plan::ItemId;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunProgress {
    pub(crate) status: Status,
    /// Why it is not running, and what to do about that.
    pub(crate) reason: Option<String>,
    /// What the run itself does. Each worker's phase is in its item.
    pub(crate) phase: Option<Phase>,
    pub(crate) iteration: u32,
    pub(crate) started_at: Timestamp,
    pub(crate) used: Used,
    /// Under the name that the user has for each.
    pub(crate) spend_by_model: BTreeMap<String, Spend>,

    /// The run's last commit.
    pub(crate) head: CommitId,
    /// Its first commit, if that has the changes which the user had not committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) users_commit: Option<CommitId>,
    /// Where the run last left its branch. `None` until that is made.
    pub(crate) published: Option<CommitId>,
    /// How the checks fare at `head`. Each start finds that out anew, because the machine may have changed.
    #[serde(skip)]
    pub(crate) baseline: Option<Arc<Baseline>>,
    /// Whether verify names its tests. `None` until it has passed with any.
    pub(crate) names_tests: Option<bool>,
    /// The verify command that an item has brought to a run without one.
    pub(crate) adopted_verify: Option<String>,
    /// `None` until they have been looked for.
    pub(crate) checks: Option<Vec<ProjectCheck>>,
    pub(crate) preparation: Preparation,
    /// Verify has been seen to test the sources of a workspace.
    pub(crate) has_passed_canary: bool,
    /// What verify may go on failing. `None` unless the user has allowed that.
    pub(crate) known_failures: Option<KnownFailures>,
    /// The last commit before an item rewrote tests. Its tests have to pass on all later code.
    pub(crate) old_tests: Option<CommitId>,

    /// If it has any, the run works only on these items, which the user has just decided on.
    pub(crate) focus: BTreeSet<ItemId>,
    /// The items that have failed since one landed. With `--on-failure stop`, since the run was started.
    pub(crate) failures: u32,
    /// What the seal has kept from the run.
    pub(crate) refusals: BTreeSet<Refusal>,
    /// Why the judge found `done_when` met.
    pub(crate) judgement: Option<String>,
    /// The plan in the user's checkout, as it was last read. Empty if there was no such file.
    pub(crate) users_plan: String,
    /// The same, for when that checkout is on the run's branch.
    pub(crate) users_plan_on_branch: Option<String>,
    /// A digest of the user's checkout from when the run was started or taken up.
    pub(crate) users_checkout: String,
}

/// A time in which the run does not ask a provider.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ProviderWait {
    pub(crate) until: Timestamp,
    pub(crate) cause: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Status {
    #[default]
    Running,
    Paused,
    /// By a limit, an error, or items that cannot be done without the user.
    Stopped,
    Completed,
    Cleared,
}

#[derive(Debug, Clone, Copy, PartialEq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Phase {
    Setup,
    Baseline,
    Acceptance,
    Implement,
    Fix,
    Merge,
    Verify,
    Walk,
    Prove,
    Review,
    Commit,
    Judge,
    Document,
}

/// What verify has turned out to need, where the setup alone does not make it pass.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Preparation {
    /// The workspaces see the packages of the user's virtual environment.
    pub(crate) borrows_environment: bool,
    /// The detected setup fails, and verify passes without it.
    pub(crate) skips_setup: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Baseline {
    pub(crate) is_red: bool,
    pub(crate) output: String,
    /// How many tests verify said had passed.
    pub(crate) tests_passed: Option<u64>,
    pub(crate) tests: Arc<TestResults>,
    /// `None` if verify is red or ran no test, so that this is not known.
    pub(crate) names_tests: Option<bool>,
    /// The items whose own checks failed while verify was red.
    pub(crate) red_checks: BTreeSet<ItemId>,
    pub(crate) writes: Writes,
}

impl Baseline {
    /// Ours, with only the tests that pass on the other side of a merge too.
    pub(crate) fn shared_with(&self, theirs: &Self) -> Self {
        let mut tests = TestResults::clone(&self.tests);
        tests.by_name.retain(|name, _| theirs.tests.has_passed(name));
        let tests_passed = self.tests_passed.min(theirs.tests_passed);
        Self { tests: Arc::new(tests), tests_passed, ..self.clone() }
    }
}

/// What a check writes besides ignored files.
#[derive(Debug, Clone, Default)]
pub(crate) struct Writes {
    /// The tracked files that it writes the same each time.
    pub(crate) generated: BTreeSet<String>,
    /// The tree with those, if any of them was out of date.
    pub(crate) regenerated_tree: Option<TreeId>,
    /// Its reports and logs: new files, and tracked ones that differ after each run.
    pub(crate) by_products: BTreeSet<String>,
}

impl Status {
    /// Whether there is still a goal.
    pub(crate) fn is_active(self) -> bool {
        !matches!(self, Self::Completed | Self::Cleared)
    }
}
