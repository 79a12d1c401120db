//! One piece of work in a checkout. It runs checks there, because only there are the project's
//! dependencies and build caches, and it clears up after each.

use std::collections::BTreeSet;

use super::{Checkout, Snapshot};
use crate::check::{CheckRun, CheckRunner, Checker, CommandResult};
use crate::error::Result;
use crate::git::{Change, Status, TreeId};
use crate::plan::Checklist;
use crate::plan::lockfiles::is_lockfile_of;
use crate::state::{Phase, RunEvent};

/// One that is dropped without [`close`](Self::close) is rolled back by the run's recovery.
pub(crate) struct Transaction<'a> {
    pub(crate) checkout: &'a Checkout,
    pub(crate) snapshot: Snapshot,
    /// The tree that the files were when they were last staged or checked.
    tree: TreeId,
    /// What the run shows while a check runs on that tree.
    pub(crate) phase: Phase,
}

impl<'a> Transaction<'a> {
    pub(super) fn new(checkout: &'a Checkout, snapshot: Snapshot) -> Self {
        Self { checkout, tree: snapshot.base_tree().clone(), snapshot, phase: Phase::Verify }
    }

    pub(crate) fn base_tree(&self) -> &TreeId {
        self.snapshot.base_tree()
    }

    /// Ends work that has left the files as they should stay, and committed none.
    pub(crate) fn close(self) -> Result<()> {
        self.snapshot.unstage()?;
        self.snapshot.close()
    }

    /// Undoes all that an attempt must not do, and says what that was.
    pub(crate) fn restore_protected(&self) -> Result<Vec<String>> {
        let checkout = self.checkout;
        let mut violations = checkout.lock.with(|| self.snapshot.restore_protected())?;
        // The state's files are not in a worker's checkout, so no worker is to blame for them.
        if !checkout.is_worker() && checkout.journal.restore_files()? {
            violations.push(
                "It changed the run's state, in .git/codeauto or .codeauto/autodev.".to_owned(),
            );
        }
        let (state, file) = (checkout.state(), checkout.checklist_file());
        let text = &state.progress.checklist.text;
        let is_intact = text.is_empty()
            || (!file.is_symlink()
                && Checklist::read_text(&file).is_ok_and(|on_disk| on_disk == *text));
        if !is_intact {
            violations.push(format!(
                "It changed the checklist, {}, which only the controller may do.",
                state.config.prd_path
            ));
            self.snapshot.archive_checklist()?;
            checkout.write_checklist()?;
        }
        Ok(violations.into_iter().map(|violation| violation + " That was undone.").collect())
    }

    /// Takes out what a commit would not hold, so that no check can pass because of it. Returns the
    /// tree that is left, and the paths that were taken out.
    pub(crate) fn stage_committable(&mut self) -> Result<(TreeId, Vec<String>)> {
        let state = self.checkout.journal.state();
        let (tree, removed) = self.snapshot.stage_committable(&state.progress.check_artifacts)?;
        self.tree = tree.clone();
        Ok((tree, removed))
    }

    /// Makes the files `tree`.
    pub(crate) fn switch_to(&mut self, tree: &TreeId) -> Result<()> {
        self.checkout.git.switch_tree(&self.snapshot.stage()?, tree)?;
        self.tree = tree.clone();
        Ok(())
    }

    /// Makes `paths` what they are in `source`, keeps the tree from before on a ref, and returns the new one.
    pub(crate) fn revert(
        &mut self,
        paths: &[String],
        source: &TreeId,
        message: &str,
    ) -> Result<TreeId> {
        self.snapshot.archive(&self.snapshot.stage()?, message)?;
        self.checkout.git.restore(source, paths)?;
        self.tree = self.snapshot.stage()?;
        Ok(self.tree.clone())
    }

    /// Runs a check on the files as they are, and once more if it fails.
    pub(crate) async fn check(&mut self, command: &str) -> Result<CheckRun> {
        self.tree = self.snapshot.stage()?;
        self.run_with_retry(&self.tree.clone(), command).await
    }

    /// Installs dependencies, and keeps whatever else that changes out of the commits.
    pub(crate) async fn install(&mut self, command: &str) -> Result<CommandResult> {
        self.tree = self.snapshot.stage()?;
        let checker = self.checkout.checker.for_setup();
        Ok(self.run_in_place(&checker, command, Phase::Setup).await?.result)
    }

    async fn run_in_place(
        &mut self,
        checker: &Checker,
        command: &str,
        phase: Phase,
    ) -> Result<CheckRun> {
        let journal = &self.checkout.journal;
        journal.enter(phase)?;
        let result = checker.run(command).await?;
        journal.record(RunEvent::Checked { text: result.to_string() })?;
        let violations = self.restore_protected()?;
        let status = self.snapshot.status()?;
        let (before, after) = (self.tree.clone(), self.snapshot.stage_from(&status)?);
        let new_artifacts = self.remove_artifacts(&before, &after, &status)?;
        Ok(CheckRun { violations, new_artifacts, ..CheckRun::clean(result, &self.tree) })
    }

    /// Runs a command on any tree, such as the change without its code, and keeps nothing of that.
    pub(crate) async fn run_apart(
        &mut self,
        tree: &TreeId,
        command: &str,
    ) -> Result<CommandResult> {
        let (checkout, whole) = (self.checkout, self.tree.clone());
        self.snapshot.set_whole(Some(&whole))?;
        checkout.journal.enter(Phase::Prove)?;
        self.switch_to(tree)?;
        let result = checkout.checker.run(command).await?;
        let text = format!("With a part of the change left out, {result}");
        checkout.journal.record(RunEvent::Checked { text })?;
        self.restore_protected()?;
        self.switch_to(&whole)?;
        self.snapshot.accept_ignored_files(&checkout.git.status()?)?;
        self.snapshot.set_whole(None)?;
        Ok(result)
    }

    /// Removes what a check or a hook left behind, so that the files are `before` again. Only a lockfile
    /// that has caught up with its manifest stays. `after` is what has been staged from `status`.
    /// Returns the artifacts that the run had not met yet.
    pub(crate) fn remove_artifacts(
        &mut self,
        before: &TreeId,
        after: &TreeId,
        status: &Status,
    ) -> Result<BTreeSet<String>> {
        if after == before {
            self.snapshot.accept_ignored_files(status)?;
            return Ok(BTreeSet::new());
        }
        let Checkout { git, journal, .. } = self.checkout;
        let state = journal.state();
        let known = &state.progress.check_artifacts;
        let own_paths = git.changed_paths(self.base_tree(), before)?;
        let has_caught_up = |change: &Change| {
            change.old == change.new
                && change.paths().all(|path| own_paths.iter().any(|own| is_lockfile_of(path, own)))
        };
        let mut changes = git.changes(before, after)?;
        changes.retain(|change| !has_caught_up(change));
        let altered: Vec<_> = changes.iter().filter_map(|change| change.old.clone()).collect();
        if altered.iter().any(|path| !known.contains(path)) {
            self.snapshot.archive(after, "What a check changed")?;
        }
        git.restore(before, &altered)?;
        let written = changes.iter().flat_map(Change::paths);
        let paths: BTreeSet<_> = written
            .filter(|path| !own_paths.contains(path) && !known.contains(*path))
            .cloned()
            .collect();
        if !paths.is_empty() {
            journal.record(RunEvent::ArtifactsFound { paths: paths.clone() })?;
        }
        self.snapshot.accept_ignored_files(&git.status()?)?;
        self.stage_committable()?;
        Ok(paths)
    }
}

impl CheckRunner for Transaction<'_> {
    async fn run(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun> {
        if *tree == self.tree {
            self.run_in_place(&self.checkout.checker, command, self.phase).await
        } else {
            Ok(CheckRun::clean(self.run_apart(tree, command).await?, tree))
        }
    }
}
