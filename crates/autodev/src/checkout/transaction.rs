//! One piece of work in a checkout. It runs checks there, because only there are the project's
//! dependencies and build caches, and it clears up after each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use codeauto_sys::fs::{copy_faithfully, write_preserving};
use codeauto_sys::worktree::has_file;

use super::passes::{Passes, Trial};
use super::{Checkout, CoderActivity, Snapshot};
use crate::check::{CheckRun, CheckRunner, Checker, CommandResult, Experiment};
use crate::error::{At, Result};
use crate::git::{Status, TreeId};
use crate::plan::lockfiles::is_lockfile_of;
use crate::plan::{Checklist, PlanEdit};
use crate::state::store::remove_file;
use crate::state::{Phase, RunEvent};
use crate::syntax::is_code;

/// One that is dropped without [`close`](Self::close) is rolled back by the run's recovery.
pub(crate) struct Transaction<'a> {
    pub(crate) checkout: &'a Checkout,
    pub(crate) snapshot: Snapshot,
    /// The tree that the files were when they were last staged or checked.
    tree: TreeId,
    /// What the run shows while a check runs on that tree.
    pub(crate) phase: Phase,
    passes: Passes,
}

/// The files that changed during a check and were taken out, each with the place where that version is
/// kept. `None` if the change was a deletion.
type TakenOut = BTreeMap<String, Option<PathBuf>>;

impl<'a> Transaction<'a> {
    pub(super) fn new(checkout: &'a Checkout, snapshot: Snapshot) -> Self {
        let tree = snapshot.base_tree().clone();
        Self { checkout, tree, snapshot, phase: Phase::Verify, passes: Passes::default() }
    }

    pub(crate) fn base_tree(&self) -> &TreeId {
        self.snapshot.base_tree()
    }

    /// Ends work that has left the files as they should stay, and committed none.
    pub(crate) fn close(self) -> Result<()> {
        self.snapshot.unstage()?;
        self.snapshot.close()
    }

    /// Follows a coder's turn, to tell its changes from the user's.
    pub(crate) fn observe(&mut self, activity: CoderActivity) -> Result<()> {
        let state = self.checkout.state();
        // A checkout of the run's own has no folders of the user's, and beside it they go on deleting
        // branches and stashes.
        if matches!(activity, CoderActivity::Outside { .. }) && state.location.worktree.is_some() {
            return Ok(());
        }
        let changed = self.snapshot.observe(activity)?;
        // The user's edit of the checklist has to wait until the item is settled, and is no violation.
        if changed.contains(&state.checklist_path()) {
            if !self.checkout.is_worker()
                && let Ok(to) = Checklist::read_text(&self.checkout.checklist_file())
            {
                let from = state.progress.checklist.text.clone();
                self.checkout.store.queue_plan_edit(&PlanEdit::Text { from, to })?;
                self.snapshot
                    .backup()
                    .tell("Your change to the plan is taken up after this item.".to_owned());
            }
            self.restore_checklist()?;
        }
        Ok(())
    }

    /// Whether the coder wrote this file by name, and not as the by-product of a build or a test.
    pub(crate) fn coder_has_written(&self, path: &str) -> bool {
        self.snapshot.attribution().has_written(path)
    }

    /// The files that the coder's file tools have written.
    pub(crate) fn files_written(&self) -> &BTreeSet<String> {
        &self.snapshot.attribution().written
    }

    /// The code that the user has changed or made during the run, and has not committed.
    pub(crate) fn users_code(&self) -> Vec<String> {
        let (git, state) = (&self.checkout.git, self.checkout.state());
        if self.checkout.is_worker() || state.location.worktree.is_some() {
            return Vec::new();
        }
        let is_recent = |path: &&String| {
            let modified = git.root.join(path).symlink_metadata().and_then(|file| file.modified());
            !modified.is_ok_and(|modified| modified < state.progress.started_at.into())
        };
        self.snapshot
            .users_files()
            .iter()
            .filter(|path| is_code(path))
            .filter(is_recent)
            .cloned()
            .collect()
    }

    /// Undoes all that an attempt must not do, and says what that was.
    pub(crate) fn restore_protected(&mut self) -> Result<Vec<String>> {
        let checkout = self.checkout;
        let mut violations = checkout.lock.with(|| self.snapshot.restore_protected())?;
        // The state's files are not in a worker's checkout, so no worker is to blame for them.
        if !checkout.is_worker() && checkout.journal.restore_files()? {
            violations.push(
                "It changed the run's state, in .git/codeauto or .codeauto/autodev.".to_owned(),
            );
        }
        if self.restore_checklist()? {
            let path = &checkout.state().config.prd_path;
            violations.push(format!(
                "It changed the checklist, {path}, which only the controller may do."
            ));
        }
        self.record_live_files()?;
        Ok(violations.into_iter().map(|violation| violation + " That was undone.").collect())
    }

    /// Returns whether it had changed.
    fn restore_checklist(&self) -> Result<bool> {
        let (state, file) = (self.checkout.state(), self.checkout.checklist_file());
        let text = &state.progress.checklist.text;
        let is_intact = text.is_empty()
            || (!file.is_symlink()
                && Checklist::read_text(&file).is_ok_and(|on_disk| on_disk == *text));
        if !is_intact {
            self.snapshot.archive_checklist()?;
            self.checkout.write_checklist()?;
        }
        Ok(!is_intact)
    }

    fn accept_ignored_files(&mut self, status: &Status) -> Result<()> {
        self.snapshot.accept_ignored_files(status)?;
        self.record_live_files()
    }

    fn record_live_files(&self) -> Result<()> {
        let journal = &self.checkout.journal;
        let paths = self.snapshot.live_files() - &journal.state().progress.live_files;
        if paths.is_empty() { Ok(()) } else { journal.record(RunEvent::LiveFilesFound { paths }) }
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
        if let Some(kept_at) = self.snapshot.archive(&self.snapshot.stage()?, message)? {
            self.snapshot.backup().tell(format!(
                "{} put back. The changed version is kept at {kept_at}",
                paths.join(", ")
            ));
        }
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
        self.checkout.journal.enter(Phase::Setup)?;
        let result = self.checkout.checker.run_setup(command).await?;
        let (run, taken_out) = self.clear_up(result)?;
        self.record_artifacts(taken_out.into_keys().collect())?;
        Ok(run.result)
    }

    /// A file that changes during a check may be the check's or the user's. So it is taken out, and the
    /// check is run again: what that writes again is the check's, and the rest goes back.
    async fn run_in_place(&mut self, command: &str) -> Result<CheckRun> {
        let (first, mut taken_out) = self.run_once(command).await?;
        if taken_out.is_empty() {
            return Ok(first);
        }
        let (mut run, again) = self.run_once(command).await?;
        for (path, place) in again {
            // Someone who saves a file twice saves two versions. But no failed run may prepare the next.
            let is_artifact = taken_out
                .get(&path)
                .is_some_and(|first| *first == place || !run.result.has_passed());
            if is_artifact {
                taken_out.remove(&path);
                run.new_artifacts.insert(path);
            } else if let Some(Some(earlier)) = taken_out.insert(path.clone(), place) {
                self.snapshot
                    .backup()
                    .tell(format!("{path} changed during both runs of a check, and was taken out between them. So it may lack what was saved first, which is kept at {}", earlier.display()));
            }
        }
        self.record_artifacts(run.new_artifacts.clone())?;
        self.give_back(taken_out)?;
        run.is_flaky =
            run.result.has_passed() != first.result.has_passed() && !run.new_artifacts.is_empty();
        run.violations.splice(0..0, first.violations);
        Ok(run)
    }

    async fn run_once(&mut self, command: &str) -> Result<(CheckRun, TakenOut)> {
        self.checkout.journal.enter(self.phase)?;
        let result = self.protecting_checker().run(command).await?;
        self.clear_up(self.checkout.excused(result))
    }

    fn clear_up(&mut self, result: CommandResult) -> Result<(CheckRun, TakenOut)> {
        self.checkout.journal.record(RunEvent::Checked { text: result.to_string() })?;
        let violations = self.restore_protected()?;
        let taken_out = self.take_out_changes()?;
        Ok((CheckRun { violations, ..CheckRun::clean(result, &self.tree) }, taken_out))
    }

    /// Runs a check with these new files in the checkout, and leaves no trace of them or of its output.
    pub(crate) async fn run_in_secret(
        &mut self,
        files: &[(&str, &str)],
        command: &str,
    ) -> Result<CheckRun> {
        let root = &self.checkout.git.root;
        self.checkout.journal.enter(Phase::Acceptance)?;
        for (path, text) in files {
            write_preserving(&root.join(path), text.as_bytes()).at(&root.join(path))?;
        }
        let result = self.protecting_checker().run_in_secret(command).await;
        for (path, _) in files {
            remove_file(&root.join(path))?;
        }
        let result = self.checkout.excused(result?);
        let violations = self.restore_protected()?;
        let taken_out = self.take_out_changes()?;
        let new_artifacts = taken_out.keys().cloned().collect();
        self.give_back(taken_out)?;
        Ok(CheckRun { violations, new_artifacts, ..CheckRun::clean(result, &self.tree) })
    }

    /// Makes the files `whole`, on which `run` was made in secret, so that it need not be made again.
    pub(crate) fn reveal(&mut self, whole: &TreeId, run: &CheckRun, was_clean: bool) -> Result<()> {
        let trial = Trial { tree: whole.clone(), command: run.result.command.clone(), only: None };
        self.passes.record(trial, &run.result, was_clean);
        self.switch_to(whole)
    }

    /// Runs a command on any tree, such as the change without its code, and then restores the files.
    async fn run_apart(
        &mut self,
        tree: &TreeId,
        command: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult> {
        let (checkout, whole) = (self.checkout, self.tree.clone());
        self.snapshot.set_whole(Some(&whole))?;
        checkout.journal.enter(Phase::Prove)?;
        self.switch_to(tree)?;
        let result =
            checkout.excused(self.protecting_checker().experiment(command, experiment).await?);
        let text = format!("{}, {result}", experiment.purpose);
        checkout.journal.record(RunEvent::Checked { text })?;
        self.restore_protected()?;
        let mut taken_out = self.take_out_changes()?;
        checkout.git.switch_tree(&self.tree, &whole)?;
        // The files of the change itself have to be what was checked.
        for path in
            checkout.git.changed_paths(&std::mem::replace(&mut self.tree, whole), &self.tree)?
        {
            if let Some(Some(place)) = taken_out.remove(&path) {
                self.tell_of_own_file(&path, &place);
            }
        }
        self.give_back(taken_out)?;
        self.snapshot.set_whole(None)?;
        Ok(result)
    }

    /// Clears up after git's hooks, which were to commit `tree`. Returns whether they changed its files.
    pub(crate) fn clear_up_after_commit(&mut self, tree: &TreeId) -> Result<bool> {
        let (git, state) = (&self.checkout.git, self.checkout.journal.state());
        let status = self.snapshot.status()?;
        let after = self.snapshot.stage_from(&status)?;
        self.accept_ignored_files(&status)?;
        if after == *tree {
            return Ok(false);
        }
        let own = git.changed_paths(self.base_tree(), tree)?;
        // What a hook has added to the commit is the hook's. Any other file may be the user's.
        let committed = git.changed_paths(&self.snapshot.head().tree(), &TreeId::new("HEAD"))?;
        let (altered, mut others): (Vec<_>, Vec<_>) =
            git.changed_paths(tree, &after)?.into_iter().partition(|path| {
                own.contains(path) || committed.contains(path) || *path == state.checklist_path()
            });
        others.retain(|path| !state.progress.check_artifacts.contains(path));
        self.snapshot.adopt_as_live(&others, &status)?;
        self.record_live_files()?;
        if altered.is_empty() {
            self.tree = tree.clone();
            self.take_out_changes()?;
        }
        Ok(!altered.is_empty())
    }

    /// Makes the files what they were before a command, but for a lockfile that has caught up with its
    /// manifest. Returns those that are neither the item's own nor known to be a check's.
    fn take_out_changes(&mut self) -> Result<TakenOut> {
        let (git, before) = (&self.checkout.git, self.tree.clone());
        let status = self.snapshot.status()?;
        let in_use = self.snapshot.new_files_in_use(&status);
        self.snapshot.adopt_as_live(&in_use, &status)?;
        self.accept_ignored_files(&status)?;
        let (after, mut taken_out) = (self.snapshot.stage_from(&status)?, TakenOut::new());
        if after == before {
            return Ok(taken_out);
        }
        let own = git.changed_paths(self.base_tree(), &before)?;
        let known = &self.checkout.journal.state().progress.check_artifacts;
        let mut paths = Vec::new();
        for change in git.changes(&before, &after)? {
            let is_lockfile =
                |path: &String| own.iter().any(|manifest| is_lockfile_of(path, manifest));
            if change.old != change.new || !change.paths().all(is_lockfile) {
                paths.extend(change.paths().cloned());
            }
        }
        for path in &paths {
            let mut place = None;
            if has_file(&git.root, path) {
                place = Some(self.snapshot.backup().set_aside_after_check(&git.root.join(path))?);
            }
            if !own.contains(path) && !known.contains(path) {
                taken_out.insert(path.clone(), place);
            } else if let Some(place) = place.filter(|_| own.contains(path)) {
                self.tell_of_own_file(path, &place);
            }
        }
        git.restore(&before, &paths)?;
        // Taking back a change to `.gitignore` can bring other files to light.
        self.accept_ignored_files(&git.status()?)?;
        self.stage_committable()?;
        Ok(taken_out)
    }

    /// Puts files back that have turned out to be the user's.
    fn give_back(&mut self, taken_out: TakenOut) -> Result<()> {
        for (path, place) in &taken_out {
            let file = self.checkout.git.root.join(path);
            match place {
                Some(place) => copy_faithfully(place, &file).at(&file)?,
                None => remove_file(&file)?,
            }
        }
        self.snapshot.adopt_as_live(&Vec::from_iter(taken_out.into_keys()), &Status::default())?;
        self.record_live_files()
    }

    fn record_artifacts(&self, paths: BTreeSet<String>) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let names = Vec::from_iter(paths.iter().take(5).map(String::as_str)).join(", ");
        let place = self.checkout.store.lasting_path("set-aside/by-verify");
        self.snapshot.backup().tell(format!(
            "A check writes {names}. That is moved to {} after each.",
            place.display()
        ));
        self.checkout.journal.record(RunEvent::ArtifactsFound { paths })
    }

    fn tell_of_own_file(&self, path: &str, place: &Path) {
        let note = format!(
            "{path} is a part of the item, and changed during a check. That version is kept at {}",
            place.display()
        );
        self.snapshot.backup().tell(note);
    }

    fn protecting_checker(&self) -> Checker {
        let checker = &self.checkout.checker;
        Checker {
            shell: checker.shell.protecting(self.snapshot.read_only_files()),
            ..checker.clone()
        }
    }
}

impl CheckRunner for Transaction<'_> {
    async fn run(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun> {
        if *tree != self.tree {
            let experiment = Experiment { purpose: "On other files", ..Experiment::default() };
            return Ok(CheckRun::clean(self.experiment(tree, command, &experiment).await?, tree));
        }
        let trial = Trial { tree: tree.clone(), command: command.to_owned(), only: None };
        if let Some(result) = self.passes.get(&trial) {
            let text = format!("Earlier, on the same files, {result}");
            self.checkout.journal.record(RunEvent::Checked { text })?;
            return Ok(CheckRun::clean(result, tree));
        }
        let run = self.run_in_place(command).await?;
        self.passes.record(trial, &run.result, run.is_clean(tree));
        Ok(run)
    }

    async fn experiment(
        &mut self,
        tree: &TreeId,
        command: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult> {
        let only = Some(experiment.only.to_vec());
        let trial = Trial { tree: tree.clone(), command: command.to_owned(), only };
        if let Some(result) = self.passes.get(&trial) {
            return Ok(result);
        }
        let result = self.run_apart(tree, command, experiment).await?;
        self.passes.record(trial, &result, true);
        Ok(result)
    }
}
