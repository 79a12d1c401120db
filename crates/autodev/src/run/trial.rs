//! Runs a check on exactly one tree, and clears up after it.

use super::Run;
use crate::bench::Bench;
use crate::check::Checked;
use crate::error::Result;
use crate::git::{Change, Status};
use crate::lockfiles::is_lockfile_of;
use crate::state::Phase;

/// A check's last run.
pub(super) struct Tried {
    pub(super) checked: Checked,
    /// It failed, and then passed.
    pub(super) is_flaky: bool,
    /// What it touched that it must not.
    pub(super) offences: Vec<String>,
}

impl Run {
    /// Runs a check on exactly `tree`, and once more if it fails.
    pub(super) async fn try_check(
        &mut self,
        command: &str,
        phase: Phase,
        bench: &mut Bench,
        tree: &mut String,
    ) -> Result<Tried> {
        let mut is_rerun = false;
        loop {
            self.enter(phase)?;
            let checked = self.meter.unless_halted(self.checker.run(command)).await?;
            self.log(&checked.to_string())?;
            let offences = self.put_back(bench)?;
            let status = bench.look()?;
            *tree = self.tidy(bench, tree, bench.stage_seen(&status)?, &status)?;
            if checked.failure.is_none() || is_rerun || !offences.is_empty() {
                return Ok(Tried {
                    is_flaky: is_rerun && checked.failure.is_none(),
                    checked,
                    offences,
                });
            }
            is_rerun = true;
        }
    }

    /// Removes what a check or a hook left behind, so that the files are `tree` again. Only a
    /// lockfile that caught up with its manifest stays, and is in the tree that this returns.
    /// `after` is what has been staged from `status`.
    pub(super) fn tidy(
        &mut self,
        bench: &mut Bench,
        tree: &str,
        after: String,
        status: &Status,
    ) -> Result<String> {
        if after == tree {
            return bench.accept_ignored_files(status).map(|()| after);
        }
        let own_paths = self.git.changed_paths(bench.base_tree(), tree)?;
        let is_caught_up = |change: &Change| {
            change.old == change.new
                && change.paths().all(|path| own_paths.iter().any(|own| is_lockfile_of(path, own)))
        };
        let changes: Vec<_> = self
            .git
            .changes(tree, &after)?
            .into_iter()
            .filter(|change| !is_caught_up(change))
            .collect();
        let altered: Vec<_> = changes.iter().filter_map(|change| change.old.clone()).collect();
        if altered.iter().any(|path| !self.state.leavings.contains(path)) {
            bench.shelve(&after, "What a check changed")?;
        }
        self.git.restore(tree, &altered)?;
        self.state.leavings.extend(
            changes
                .iter()
                .flat_map(Change::paths)
                .filter(|path| !own_paths.contains(path))
                .cloned(),
        );
        bench.accept_ignored_files(&self.git.status()?)?;
        Ok(bench.stage_without_strays(&self.state.leavings)?.0)
    }
}
