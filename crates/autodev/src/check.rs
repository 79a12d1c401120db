//! Checks: the commands whose exit status decides whether a tree is good.

mod command;
mod environment;
mod reader;
mod reports;
mod sections;

use std::collections::BTreeSet;
use std::time::Duration;

pub(crate) use self::command::{
    Checker, CommandResult, Exit, MODELS_GIT_NAME, MODELS_VARIABLES, USUAL_TIMEOUT, baseline_of,
};
use crate::error::Result;
use crate::git::TreeId;

/// A place where checks can run: a run's checkout, an audit's clone, or a test's fake.
pub(crate) trait CheckRunner {
    /// Runs `command` on exactly the files of `tree`.
    async fn run(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun>;

    /// Runs `command` on a tree that will never be committed, so only its result matters.
    async fn experiment(
        &mut self,
        tree: &TreeId,
        command: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult>;

    /// Like [`run`](Self::run), and once more if it fails.
    async fn run_with_retry(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun> {
        let first = self.run(tree, command).await?;
        if first.result.has_passed() || !first.violations.is_empty() {
            return Ok(first);
        }
        let mut second = self.run(&first.tree_after, command).await?;
        second.is_flaky = second.result.has_passed();
        second.new_artifacts.extend(first.new_artifacts);
        Ok(second)
    }
}

#[derive(Default)]
pub(crate) struct Experiment<'a> {
    /// For the log, such as "Without the change".
    pub(crate) purpose: &'a str,
    /// The test files to run, from the workspace, where the runner can choose. Empty for all.
    pub(crate) only: &'a [String],
    /// A limit below the usual one.
    pub(crate) timeout: Option<Duration>,
}

pub(crate) struct CheckRun {
    pub(crate) result: CommandResult,
    /// It differs from the tree that was checked only where a lockfile has caught up with its manifest.
    pub(crate) tree_after: TreeId,
    /// It failed, and then passed.
    pub(crate) is_flaky: bool,
    /// What it touched that it must not, a sentence each. That has been undone.
    pub(crate) violations: Vec<String>,
    /// The files that it wrote, and that no check had written before. They have been removed.
    pub(crate) new_artifacts: BTreeSet<String>,
}

impl CheckRun {
    /// Whether it did nothing but judge `tree`.
    pub(crate) fn is_clean(&self, tree: &TreeId) -> bool {
        self.violations.is_empty()
            && self.new_artifacts.is_empty()
            && self.tree_after == *tree
            && !self.is_flaky
    }

    /// A run that had no side effects.
    pub(crate) fn clean(result: CommandResult, tree: &TreeId) -> Self {
        let (violations, new_artifacts) = Default::default();
        Self { result, tree_after: tree.clone(), is_flaky: false, violations, new_artifacts }
    }
}
