//! Puts the user's checkout on the run's branch when the run ends, if that can take nothing from them.
//! Nothing else writes to their files without having asked.

use codeauto_core::internal::text::digest;

use super::plan_file::PlanFile;
use crate::disk;
use crate::error::Result;
use crate::git::{CommitId, Origin, Published, RunRepo, Status, names, trees};
use crate::plan::Checklist;
use crate::reporter::Reporter;
use crate::state::{Journal, RunEvent, State, Store};
use crate::workspace::INCLUDE_FILE;

pub(super) struct HandOver<'a> {
    pub(super) repo: &'a RunRepo,
    pub(super) plan_file: &'a PlanFile,
    pub(super) store: &'a Store,
    pub(super) journal: &'a Journal,
    pub(super) reporter: &'a Reporter,
}

/// Differs once the user has used git or has changed a file. The plan has rules of its own, and the
/// other files that are left out are those that the run itself writes.
pub(super) fn digest_of(origin: &Origin, status: &Status, state: &State) -> String {
    let stamp = |path: &std::path::Path| {
        let file = path.symlink_metadata().ok()?;
        Some((file.len(), file.modified().ok()))
    };
    let reflog = stamp(&origin.git_folder.join("logs/HEAD"));
    let mut facts = format!("{:?} {:?} {reflog:?}", origin.branch(), origin.head());
    let plan = state.plan_path();
    let lists = [&status.staged, &status.unstaged, &status.untracked, &status.ignored];
    for (kind, paths) in lists.into_iter().enumerate() {
        for path in paths {
            if *path != plan && path != INCLUDE_FILE && !path.contains(".codeauto/") {
                facts.push_str(&format!("\n{kind} {path} {:?}", stamp(&origin.file(path))));
            }
        }
    }
    digest(&names::to_bytes(&facts))
}

impl HandOver<'_> {
    pub(super) fn switch_if_safe(&self) -> Result<()> {
        let state = self.journal.state();
        let origin = &self.repo.origin;
        let branch = &state.location.branch;
        let status = origin.status()?;
        let taken = self.taken_files(&state, &status)?;
        if let Some(reason) = self.obstacle(&state, &status, &taken)? {
            self.reporter.note(format!("Your checkout is left as it is, because {reason}."));
            return Ok(());
        }
        let users_plan = self.make_way_for_plan(&state, &status)?;
        let head = &state.progress.head;
        self.set_files(&taken, head)?;
        let is_on_branch = origin.branch().as_ref() == Some(branch);
        // Git looks again, in case the user has saved a file since we did.
        let arguments = match is_on_branch {
            true => ["merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", head],
            false => ["switch", "--quiet", "--no-overwrite-ignore", "--no-guess", branch],
        };
        if let Err(error) = origin.git.run(&arguments) {
            self.put_plan_back(users_plan, &status)?;
            if let Some(commit) = &state.progress.users_commit {
                self.set_files(&taken, commit)?;
            }
            self.reporter.note(format!("Your checkout is left as it is: {error}"));
            return Ok(());
        }
        if !is_on_branch {
            self.reporter.note(format!("Your checkout is now on {branch}."));
        }
        self.repo.publish(branch, state.progress.published.as_ref(), head)?;
        self.journal.record(RunEvent::Published { commit: head.clone() })?;
        state.plan.write(&origin.file(&self.plan_file.path))?;
        let text = state.plan.text.clone();
        self.journal.record(RunEvent::UsersPlanRead { text, is_on_branch: true })
    }

    /// The uncommitted files that are just as the run's first commit has them, so that nothing is lost with them.
    fn taken_files(&self, state: &State, status: &Status) -> Result<Vec<String>> {
        let Some(commit) = &state.progress.users_commit else { return Ok(Vec::new()) };
        let git = &self.repo.git;
        let mut paths = git.changed_paths(&state.location.start_commit.tree(), &commit.tree())?;
        paths.retain(|path| {
            let has_two_versions = status.staged.contains(path) && status.unstaged.contains(path);
            *path != self.plan_file.path
                && !has_two_versions
                && status.paths().any(|own| own == path)
        });
        let now = self.repo.with_users_files(&commit.tree(), &paths)?;
        let changed_since = git.changed_paths(&commit.tree(), &now)?;
        paths.retain(|path| !changed_since.contains(path));
        Ok(paths)
    }

    /// Stages them too. Git then leaves them alone when it switches to that commit.
    fn set_files(&self, paths: &[String], commit: &CommitId) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let git = &self.repo.origin.git;
        let staged = trees::stage(git, paths)?;
        let wanted = trees::take(git, &staged, &commit.tree(), paths)?;
        git.run(&["read-tree", "-m", "-u", &staged, &wanted]).map(drop)
    }

    /// Why the checkout has to stay as it is.
    fn obstacle(&self, state: &State, status: &Status, taken: &[String]) -> Result<Option<String>> {
        let origin = &self.repo.origin;
        let State { location, progress, .. } = state;
        let is_on_branch = origin.branch().as_ref() == Some(&location.branch);
        let Some(users_head) = origin.head() else {
            return Ok(Some("it has no commit".to_owned()));
        };
        let published =
            self.repo.publish(&location.branch, progress.published.as_ref(), &progress.head)?;
        let is_there = is_on_branch && users_head == progress.head;
        let reason = if let Published::BranchWasMoved { .. } = published {
            format!("you have moved or deleted {}", location.branch)
        } else if published == Published::BranchIsCheckedOut && !is_on_branch {
            format!("another checkout is on {}", location.branch)
        } else if codeauto_sys::fs::is_nearly_full(origin.root()) {
            // Git would stop halfway.
            "its disk is nearly full".to_owned()
        } else if origin.is_in_operation() {
            "a merge or a rebase is under way there".to_owned()
        } else if !is_there && digest_of(origin, status, state) != progress.users_checkout {
            "you have worked in it during the run".to_owned()
        } else {
            let mut paths = origin.git.changed_paths(&users_head.tree(), &progress.head.tree())?;
            paths.retain(|path| *path != self.plan_file.path);
            let mut in_the_way = origin.in_the_way(status, &paths);
            in_the_way.retain(|path| !taken.contains(path));
            if !self.may_replace_plan(state, status) {
                in_the_way.push(self.plan_file.path.clone());
            }
            if in_the_way.is_empty() {
                return Ok(None);
            }
            format!("your uncommitted {} is in the way", in_the_way.join(", "))
        };
        Ok(Some(reason))
    }

    /// Whether the run has all that the user's plan says.
    fn may_replace_plan(&self, state: &State, status: &Status) -> bool {
        let path = &self.plan_file.path;
        let file = self.repo.origin.file(path);
        let is_uncommitted = status.paths().any(|own| names::is_at_or_below(path, own));
        if !is_uncommitted || !disk::is_taken(&file) {
            return !status.staged.contains(path) && !status.unstaged.contains(path);
        }
        let progress = &state.progress;
        let known = [&progress.users_plan, &state.plan.text];
        let mut known = known.into_iter().chain(&progress.users_plan_on_branch);
        let has_two_versions = status.staged.contains(path) && status.unstaged.contains(path);
        !has_two_versions
            && Checklist::read_text(&file).is_ok_and(|text| known.any(|it| *it == text))
    }

    /// Keeps a copy of a plan that is uncommitted, and returns its bytes. Git leaves a file alone that is
    /// staged as the target has it, so the plan is at no moment missing.
    fn make_way_for_plan(&self, state: &State, status: &Status) -> Result<Option<Vec<u8>>> {
        let origin = &self.repo.origin;
        let path = &self.plan_file.path;
        let file = origin.file(path);
        let is_uncommitted = status.paths().any(|own| names::is_at_or_below(path, own));
        if !is_uncommitted || !file.exists() {
            return Ok(None);
        }
        let bytes = fs_err::read(&file)?;
        if Checklist::decode(&bytes)? != state.plan.text {
            let place = self.store.set_aside(path, &bytes)?;
            self.reporter
                .note(format!("{path} gets its ticks. A copy of yours is at {}", place.display()));
        }
        let head = &state.progress.head;
        if !self.plan_file.is_ignored && origin.git.find_blob(&head.tree(), path)?.is_some() {
            origin.git.run(&["restore", "--source", head, "--staged", "--worktree", "--", path])?;
        }
        Ok(Some(bytes))
    }

    fn put_plan_back(&self, bytes: Option<Vec<u8>>, status: &Status) -> Result<()> {
        let Some(bytes) = bytes else { return Ok(()) };
        let origin = &self.repo.origin;
        let path = &self.plan_file.path;
        disk::write(&origin.file(path), &bytes)?;
        let arguments: &[&str] =
            if status.staged.contains(path) { &["add", "--"] } else { &["reset", "--quiet", "--"] };
        origin.git.run(&[arguments, &[path]].concat()).map(drop)
    }
}
