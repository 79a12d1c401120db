//! Runs verify on the commits of an audited branch, and on none of them twice.

use std::collections::HashMap;

use codeauto_core::internal::text::clip;

use super::finding::MAX_OUTPUT_CHARS;
use super::history::Branch;
use super::workspace::AuditWorkspace;
use crate::check::{CheckRunner, CommandResult, baseline_of};
use crate::error::Result;
use crate::git::CommitId;
use crate::report::NAMES_NO_TESTS;
use crate::state::Baseline;
use crate::state::results::KnownFailures;
use crate::workspace::Commands;

pub(super) struct Verifier<'a> {
    pub(super) workspace: AuditWorkspace,
    branch: Branch<'a>,
    baselines: HashMap<(CommitId, Commands), Baseline>,
}

impl<'a> Verifier<'a> {
    pub(super) fn new(branch: Branch<'a>, workspace: AuditWorkspace) -> Self {
        Self { workspace, branch, baselines: HashMap::new() }
    }

    /// Finds the failures that the reviewer allows. Returns what there is to say of verify.
    pub(super) async fn learn_baseline(
        &mut self,
        commands: &Commands,
        allows_known_failures: bool,
    ) -> Result<Vec<String>> {
        let base = self.branch.base;
        if commands.verify.is_none() {
            return Ok(vec!["There is no verify command. Give one with --verify.".to_owned()]);
        }
        let mut notes = Vec::new();
        let mut baseline = self.verify(base, commands).await?;
        let known = KnownFailures::of(&baseline.tests);
        if baseline.is_red && baseline.tests.failed > 0 && allows_known_failures {
            let names = Vec::from_iter(known.names.iter().map(String::as_str)).join(", ");
            notes.push(format!(
                "These tests fail at the base, and may go on failing: {}",
                clip(&names, MAX_OUTPUT_CHARS)
            ));
            self.workspace.inner.known_failures = Some(known);
            self.baselines.clear();
            baseline = self.verify(base, commands).await?;
        } else if baseline.is_red && !known.names.is_empty() {
            notes.push(
                "Tests fail at the base. To allow those, pass --allow-known-failures.".to_owned(),
            );
        }
        notes.extend((baseline.names_tests == Some(false)).then(|| NAMES_NO_TESTS.to_owned()));
        Ok(notes)
    }

    /// Takes what the gates have found of verify on a commit. The items' own checks are not a part of that.
    pub(super) fn remember(&mut self, commit: &CommitId, commands: &Commands, found: &Baseline) {
        let baseline = Baseline { red_checks: Default::default(), ..found.clone() };
        self.baselines.insert((commit.clone(), commands.clone()), baseline);
    }

    /// How verify fares on a commit. A red one has the count of the last green commit before it, so
    /// that tests cannot be lost while verify is red.
    pub(super) async fn baseline(
        &mut self,
        commit: &CommitId,
        commands: &Commands,
    ) -> Result<Baseline> {
        let mut baseline = self.verify(commit, commands).await?;
        let mut is_red = baseline.is_red;
        let mut commit = commit;
        while is_red
            && let Some(parent) = self
                .branch
                .commits
                .iter()
                .find(|other| other.id == *commit)
                .and_then(|known| known.parents.first())
        {
            let earlier = self.verify(parent, commands).await?;
            is_red = earlier.is_red;
            commit = parent;
            baseline.tests_passed = earlier.tests_passed;
            baseline.tests = earlier.tests;
        }
        Ok(baseline)
    }

    pub(super) async fn verify(
        &mut self,
        commit: &CommitId,
        commands: &Commands,
    ) -> Result<Baseline> {
        let key = (commit.clone(), commands.clone());
        if let Some(baseline) = self.baselines.get(&key) {
            return Ok(baseline.clone());
        }
        let mut result = self.failure_on(commit, commands, None).await?;
        if let (None, Some(verify)) = (&result, &commands.verify) {
            result = Some(
                self.workspace
                    .run_with_retry(&self.workspace.tree_of(commit)?, verify)
                    .await?
                    .result,
            );
        }
        let baseline = baseline_of(result.as_ref());
        self.baselines.insert(key, baseline.clone());
        Ok(baseline)
    }

    /// Checks a commit out, runs the setup and then `check`, and returns the one that failed.
    pub(super) async fn failure_on(
        &mut self,
        commit: &CommitId,
        commands: &Commands,
        check: Option<&str>,
    ) -> Result<Option<CommandResult>> {
        let failure = self.workspace.check_out(commit, commands).await?;
        let Some(check) = check.filter(|_| failure.is_none()) else { return Ok(failure) };
        let result =
            self.workspace.run_with_retry(&self.workspace.tree_of(commit)?, check).await?.result;
        Ok((!result.has_passed()).then_some(result))
    }
}
