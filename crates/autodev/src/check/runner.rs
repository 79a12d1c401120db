//! What the gates need of the place where checks run.

use std::time::Duration;

use super::play::Played;
use super::result::CommandResult;
use crate::app::Walk;
use crate::error::Result;
use crate::git::TreeId;
use crate::state::Writes;

/// A workspace, or a test's fake.
pub(crate) trait CheckRunner {
    /// Runs `command` on exactly the files of `tree`. If the setup fails there, that is the result.
    async fn run(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun>;

    /// Runs `command` on a tree that will never be committed, so only its result matters.
    async fn experiment(
        &mut self,
        tree: &TreeId,
        command: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult>;

    /// Plays a walk on the application that `tree` has. Unless it `is_judged`, that is an experiment.
    async fn play(&mut self, tree: &TreeId, walk: &Walk, is_judged: bool) -> Result<Played>;

    /// Once more if a step fails.
    async fn play_with_retry(&mut self, tree: &TreeId, walk: &Walk) -> Result<Played> {
        let first = self.play(tree, walk, true).await?;
        if first.failure.is_none() || first.lacks_application {
            return Ok(first);
        }
        self.play(tree, walk, true).await
    }

    /// Like [`run`](Self::run), and once more if it fails.
    async fn run_with_retry(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun> {
        let first = self.run(tree, command).await?;
        if first.result.has_passed() {
            return Ok(first);
        }
        let mut second = self.run(tree, command).await?;
        second.is_flaky = second.result.has_passed() && first.result.command == command;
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

#[derive(Clone)]
pub(crate) struct CheckRun {
    pub(crate) result: CommandResult,
    /// The tree that was checked, with the tracked files as the check has written them.
    pub(crate) tree_after: TreeId,
    /// It failed, and then passed.
    pub(crate) is_flaky: bool,
    pub(crate) writes: Writes,
}

impl CheckRun {
    pub(crate) fn without_effects(result: CommandResult, tree: &TreeId) -> Self {
        Self { result, tree_after: tree.clone(), is_flaky: false, writes: Writes::default() }
    }
}
