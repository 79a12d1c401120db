//! How a checkout stood before a piece of work. It is kept on disk, so that it outlasts a crash.
//!
//! A snapshot can restore what must not change, turn the rest into a tree, and take an attempt out
//! again. It destroys nothing: sources go on a ref, and other files are set aside.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::backup::FileBackup;
use super::index::{Index, flagged_entries};
use super::kinds::{is_committable, is_installed, is_submodule};
use super::metadata::{GitMetadata, SharedMetadata};
use super::refs::Refs;
use super::users_files::UsersFiles;
use crate::error::{At, Result};
use crate::git::{CommitId, Git, Revision, Status, TreeId};
use crate::state::store::{Store, is_ours, remove_file};
use crate::state::{State, run_name};

const FILE: &str = "attempt.json";
pub(crate) const KEPT_REFS: &str = "refs/autodev-kept/";

pub(crate) struct Snapshot {
    git: Git,
    store: Store,
    backup: FileBackup,
    index: Index,
    stored: Stored,
    /// After a crash, what changed later than this is the user's doing, and is left alone.
    users_since: Option<SystemTime>,
}

/// This is a released format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    branch: String,
    head: CommitId,
    /// `head` with the checklist as it was on disk.
    tree: TreeId,
    /// The checklist is in no tree then.
    is_checklist_ignored: bool,
    refs: Refs,
    index_flags: Vec<String>,
    index: PathBuf,
    #[serde(flatten)]
    metadata: GitMetadata,
    #[serde(flatten)]
    files: UsersFiles,
    /// The attempt's tree, while the checkout holds only a part of it.
    whole: Option<TreeId>,
}

impl Snapshot {
    /// The checkout is on `branch`, at the head that `state` has.
    pub(super) fn take(
        git: &Git,
        store: &Store,
        branch: &str,
        state: &State,
        shared: Option<&SharedMetadata>,
    ) -> Result<Self> {
        let (status, index_flags) = (git.status()?, flagged_entries(git)?);
        let stored = Stored {
            branch: branch.to_owned(),
            head: state.progress.head.clone(),
            is_checklist_ignored: state.config.is_checklist_ignored,
            files: UsersFiles::find(&git.root, status, &index_flags, state.checklist_path())?,
            refs: Refs::read(git)?,
            index: git.path_of("index")?,
            metadata: GitMetadata::read(git)?,
            index_flags,
            ..Stored::default()
        };
        let mut snapshot = Self::new(git, store, stored, None);
        let Stored { files, metadata, index, .. } = &snapshot.stored;
        snapshot
            .backup
            .fill(files.to_back_up(&git.root).chain(metadata.files()).chain([index.clone()]))?;
        if let Some(shared) = shared {
            shared.copy_to(&mut snapshot.stored.metadata, &snapshot.backup)?;
        }
        snapshot.stored.tree = git.stage(snapshot.tracked_checklist().as_slice())?;
        snapshot.unstage()?;
        snapshot.save()?;
        Ok(snapshot)
    }

    /// The snapshot of work that was cut short, if there is one.
    pub(crate) fn load(
        git: &Git,
        store: &Store,
        users_since: Option<SystemTime>,
    ) -> Result<Option<Self>> {
        let Some(stored) = store.read::<Stored>(FILE)? else { return Ok(None) };
        // A git that was killed leaves its locks behind.
        let branch_lock = format!("refs/heads/{}.lock", stored.branch);
        for lock in git.paths_of(&["index.lock", "HEAD.lock", &branch_lock])? {
            remove_file(&lock)?;
        }
        Ok(Some(Self::new(git, store, stored, users_since)))
    }

    fn new(git: &Git, store: &Store, stored: Stored, users_since: Option<SystemTime>) -> Self {
        let backup = FileBackup::new(store, &git.root);
        let index = Index::new(stored.index.clone(), backup.copy_of(&stored.index));
        Self { git: git.clone(), store: store.clone(), backup, index, stored, users_since }
    }

    fn save(&self) -> Result<()> {
        self.store.write(FILE, &self.stored)
    }

    /// Ends the piece of work. There is nothing to recover after this.
    pub(crate) fn close(self) -> Result<()> {
        self.store.remove(FILE)
    }

    pub(super) fn git(&self) -> &Git {
        &self.git
    }

    pub(super) fn branch(&self) -> &str {
        &self.stored.branch
    }

    pub(crate) fn head(&self) -> &CommitId {
        &self.stored.head
    }

    pub(crate) fn base_tree(&self) -> &TreeId {
        &self.stored.tree
    }

    /// The folder of the hooks, whatever git's configuration says by now.
    pub(crate) fn hooks(&self) -> &Path {
        &self.stored.metadata.hooks
    }

    pub(crate) fn users_files(&self) -> &BTreeSet<String> {
        &self.stored.files.untracked
    }

    pub(crate) fn follows_crash(&self) -> bool {
        self.users_since.is_some()
    }

    pub(crate) fn is_users_doing(&self, path: &Path) -> bool {
        let Some(since) = self.users_since else { return false };
        let modified = fs::symlink_metadata(path).and_then(|file| file.modified());
        modified.is_ok_and(|modified| modified > since)
    }

    fn tracked_checklist(&self) -> Option<String> {
        (!self.stored.is_checklist_ignored).then(|| self.stored.files.checklist.clone())
    }

    /// Restores all that an attempt must leave alone, and says what it had touched.
    pub(crate) fn restore_protected(&self) -> Result<Vec<String>> {
        // Git's configuration comes first, because git obeys it.
        let mut violations = self.restore_metadata()?;
        if !self.index.is_ours()
            && flagged_entries(&self.git).is_ok_and(|flags| flags != self.stored.index_flags)
        {
            violations.push("It changed flags in git's index.".to_owned());
        }
        remove_file(&self.stored.index.with_extension("lock"))?;
        violations.extend(self.stored.refs.restore(self)?);
        self.unstage()?;
        violations.extend(self.restore_users_files()?);
        Ok(violations)
    }

    pub(crate) fn restore_metadata(&self) -> Result<Vec<String>> {
        self.stored.metadata.restore(&self.backup, &self.git, |path| self.is_users_doing(path))
    }

    pub(crate) fn restore_users_files(&self) -> Result<Vec<String>> {
        self.stored.files.restore(&self.git.root, &self.backup, |path| self.is_users_doing(path))
    }

    /// Takes the attempt's version of the checklist out of the way, and keeps it.
    pub(super) fn archive_checklist(&self) -> Result<()> {
        let file = self.git.root.join(&self.stored.files.checklist);
        if let Some(path) = self.tracked_checklist() {
            self.archive(&self.stage()?, "An attempt that changed the checklist")?;
            remove_file(&file)?;
            if self.git.find_blob(&self.stored.tree, &path)?.is_some() {
                self.git.restore(&self.stored.tree, &[path])?;
            }
            self.unstage()?;
        } else if file.symlink_metadata().is_ok() {
            // A copy stays, so that the file keeps its BOM and line ends when it is written again.
            let bytes = fs::read(&file).ok().filter(|_| !file.is_symlink());
            self.backup.set_aside(&file, false)?;
            if let Some(bytes) = bytes {
                fs::write(&file, bytes).at(&file)?;
            }
        }
        Ok(())
    }

    pub(crate) fn unstage(&self) -> Result<()> {
        self.index.reset()
    }

    /// Unstages all, and says how the files stand. That holds until something writes to the checkout,
    /// so one call can serve several steps.
    pub(crate) fn status(&self) -> Result<Status> {
        self.unstage()?;
        self.git.status()
    }

    /// Stages what the attempt changed, by name, and returns the tree that this makes.
    pub(crate) fn stage(&self) -> Result<TreeId> {
        self.stage_from(&self.status()?)
    }

    /// `status` is from the last call of [`status`](Self::status).
    pub(crate) fn stage_from(&self, status: &Status) -> Result<TreeId> {
        let (root, files) = (&self.git.root, &self.stored.files);
        let new = status
            .untracked
            .iter()
            .filter(|path| files.is_new(path) && !is_installed(root, path, false));
        let paths = status.tracked.iter().chain(new).filter(|path| {
            is_committable(root, path)
                && !files.untracked.contains(*path)
                && !is_ours(path)
                && !self.is_users_doing(&root.join(path))
        });
        self.index.stage(&self.git, &Vec::from_iter(paths.cloned().chain(self.tracked_checklist())))
    }

    /// Stages the files of an earlier `tree` of the attempt, as they are now.
    pub(crate) fn stage_again(&self, tree: &TreeId) -> Result<TreeId> {
        let mut paths = self.git.changed_paths(&self.stored.tree, tree)?;
        paths.extend(self.tracked_checklist());
        self.index.stage(&self.git, &paths)
    }

    /// Takes out what a commit would not hold, and stages the rest. Returns the tree, and the paths
    /// that were taken out, but for `check_artifacts`.
    pub(super) fn stage_committable(
        &self,
        check_artifacts: &BTreeSet<String>,
    ) -> Result<(TreeId, Vec<String>)> {
        let (root, files, status) = (&self.git.root, &self.stored.files, self.status()?);
        let mut removed = files.uncommittable(root, &status, &self.backup, check_artifacts);
        removed.retain(|path| !self.is_users_doing(&root.join(path)));
        for path in &removed {
            self.backup.set_aside(&root.join(path), check_artifacts.contains(path))?;
        }
        for path in &status.tracked {
            if is_submodule(root, path) && !files.changed_submodules.contains(path) {
                self.reset_submodule(path)?;
                removed.push(path.clone());
            }
        }
        let tree = if removed.is_empty() { self.stage_from(&status)? } else { self.stage()? };
        removed.retain(|path| !check_artifacts.contains(path));
        Ok((tree, removed))
    }

    /// Its changes go to its own stash, and its commits stay in its reflog.
    fn reset_submodule(&self, path: &str) -> Result<()> {
        let submodule = self.git.at(&self.git.root.join(path));
        submodule.run(&["stash", "push", "--message", "Taken out by autodev"])?;
        if let Some(commit) = self.git.resolve(&format!("{}:{path}", self.stored.head))
            && submodule.resolve("HEAD").as_ref() != Some(&commit)
        {
            submodule.run(&["checkout", "--quiet", "--detach", &commit])?;
        }
        Ok(())
    }

    /// Adds the ignored files that a check or a hook has made, so that cleanup keeps build caches.
    pub(crate) fn accept_ignored_files(&mut self, status: &Status) -> Result<()> {
        self.stored.files.add_ignored(status);
        self.save()
    }

    /// Notes the attempt's tree before parts of it are taken away, so that a crash loses none.
    pub(super) fn set_whole(&mut self, tree: Option<&TreeId>) -> Result<()> {
        self.stored.whole = tree.cloned();
        self.save()
    }

    /// Keeps `tree` on a ref, and returns that ref. `None` if there is nothing to keep.
    pub(crate) fn archive(&self, tree: &TreeId, message: &str) -> Result<Option<Revision>> {
        if *tree == self.stored.tree {
            return Ok(None);
        }
        self.keep(&self.commit(&self.stored.head, tree, message)?).map(Some)
    }

    /// Keeps a commit that changes one tree to another, and returns its ref.
    pub(crate) fn archive_change(
        &self,
        from: &TreeId,
        to: &TreeId,
        message: &str,
    ) -> Result<Revision> {
        let parent = self.commit(&self.stored.head, from, "What the next commit was made on")?;
        self.keep(&self.commit(&parent, to, message)?)
    }

    /// Takes the attempt out of the checkout, and returns the ref that has it.
    pub(crate) fn archive_and_reset(&self, message: &str) -> Result<Option<Revision>> {
        let mut kept_at = match &self.stored.whole {
            Some(whole) => self.archive(whole, message)?,
            None => None,
        };
        // Taking back a change to `.gitignore` can bring other files of the attempt to light.
        for _ in 0..2 {
            let (tree, _) = self.stage_committable(&BTreeSet::new())?;
            kept_at = kept_at.or(self.archive(&tree, message)?);
            self.git.switch_tree(&tree, &self.stored.tree)?;
        }
        self.unstage()?;
        Ok(kept_at)
    }

    fn commit(&self, parent: &CommitId, tree: &TreeId, message: &str) -> Result<CommitId> {
        let arguments = ["commit-tree", "--no-gpg-sign", "-p", parent, tree];
        let commit = self.git.run_with_input(&arguments, message.as_bytes())?;
        Ok(CommitId::new(String::from_utf8_lossy(&commit).trim()))
    }

    /// Gives a commit a ref, so that git never prunes it.
    pub(super) fn keep(&self, commit: &CommitId) -> Result<Revision> {
        let name = format!("{KEPT_REFS}{}/{commit:.10}", run_name(&self.stored.branch));
        self.git.run(&["update-ref", &name, commit])?;
        Ok(Revision::new(name))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_key_of_a_released_snapshot_is_read_and_written() {
        let stored = include_str!("../../../cli/tests/fixtures/autodev-v1-crashed/attempt.json");
        let snapshot: super::Stored = serde_json::from_str(stored).unwrap();
        codeauto_testkit::assert_keeps(&stored.parse().unwrap(), &serde_json::json!(snapshot));
    }
}
