//! How a checkout stood before a piece of work. It is kept on disk, so that it outlasts a crash.
//!
//! A snapshot can restore what must not change, turn the rest into a tree, and take an attempt out
//! again. It destroys nothing: sources go on a ref, and other files are set aside.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use codeauto_sys::process::files_open_for_writing;
use serde::{Deserialize, Serialize};

use super::Checkout;
use super::attribution::{Attribution, CoderActivity, stamp};
use super::backup::{FileBackup, Move};
use super::index::{Index, flagged_entries};
use super::kinds::{is_committable, is_database, is_installed, is_journal, is_submodule};
use super::links::Links;
use super::metadata::{GitMetadata, SharedMetadata};
use super::refs::Refs;
use super::users_files::UsersFiles;
use crate::error::{At, Result};
use crate::git::{CommitId, Git, Revision, Status, TreeId};
use crate::state::reporter::Reporter;
use crate::state::run_name;
use crate::state::store::{Store, is_ours, remove_file};

/// Each is a mount in the sandbox, and many of those make every command slow.
const MAX_READ_ONLY_FILES: usize = 200;
const FILE: &str = "attempt.json";
pub(crate) const KEPT_REFS: &str = "refs/autodev-kept/";

pub(crate) struct Snapshot {
    git: Git,
    store: Store,
    backup: FileBackup,
    index: Index,
    stored: Stored,
    follows_crash: bool,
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
    attribution: Attribution,
    /// The attempt's tree, while the checkout holds only a part of it.
    whole: Option<TreeId>,
}

impl Snapshot {
    /// The checkout is at the head that its state has.
    pub(super) fn take(checkout: &Checkout, shared: Option<&SharedMetadata>) -> Result<Self> {
        let (Checkout { git, store, checker, .. }, state) = (checkout, checkout.state());
        let (status, index_flags) = (git.status()?, flagged_entries(git)?);
        let is_as_committed = status.tracked.is_empty()
            && index_flags.is_empty()
            && !status.paths().any(|path| *path == state.checklist_path());
        let (metadata, index) = GitMetadata::read(git)?;
        let mut files = UsersFiles::find(&git.root, status, &index_flags, state.checklist_path())?;
        files.live.clone_from(&checkout.journal.state().progress.live_files);
        let is_confined = checker.shell.can_protect_files();
        // The first verify runs no code of a model's, and shows which files it has to be able to write.
        let protects = is_confined && state.progress.baseline.is_some();
        let read_only =
            files.protected(&git.root).take(if protects { MAX_READ_ONLY_FILES } else { 0 });
        let stored = Stored {
            attribution: Attribution {
                is_coder_idle: true,
                is_confined,
                read_only: read_only
                    .filter(|path| {
                        git.root.join(path).symlink_metadata().is_ok_and(|file| file.is_file())
                    })
                    .cloned()
                    .collect(),
                ..Attribution::default()
            },
            branch: checkout.branch.clone(),
            head: state.progress.head.clone(),
            is_checklist_ignored: state.config.is_checklist_ignored,
            refs: Refs::read(git)?,
            index,
            metadata,
            files,
            index_flags,
            ..Stored::default()
        };
        let mut snapshot = Self::new(git, store, stored, &checker.reporter);
        let Stored { files, metadata, index, .. } = &snapshot.stored;
        snapshot
            .backup
            .fill(files.to_back_up(&git.root).chain(metadata.files()).chain([index.clone()]))?;
        if let Some(shared) = shared {
            shared.copy_to(&mut snapshot.stored.metadata, &snapshot.backup)?;
        }
        if is_as_committed {
            snapshot.stored.tree = TreeId::new(git.run(&["rev-parse", "HEAD^{tree}"])?);
        } else {
            snapshot.stored.tree = git.stage(snapshot.tracked_checklist().as_slice())?;
            snapshot.unstage()?;
        }
        snapshot.save()?;
        Ok(snapshot)
    }

    /// The snapshot of work that was cut short, if there is one. What changed after `died` is the user's.
    pub(crate) fn load(
        git: &Git,
        store: &Store,
        died: Option<SystemTime>,
        reporter: &Reporter,
    ) -> Result<Option<Self>> {
        let Some(mut stored) = store.read::<Stored>(FILE)? else { return Ok(None) };
        // A git that was killed leaves its locks behind.
        let branch_lock = format!("refs/heads/{}.lock", stored.branch);
        for lock in git.paths_of(&["index.lock", "HEAD.lock", &branch_lock])? {
            remove_file(&lock)?;
        }
        let index = git.path_of("index")?;
        if index != stored.index {
            let (moved, backup) =
                (Move::between(&stored.index, &index), FileBackup::new(store, &git.root, reporter));
            stored.files.relocate(&git.root, &moved, &backup)?;
            stored.metadata.relocate(&moved, &backup)?;
            backup.rename(&stored.index, &index)?;
            stored.index = index;
        }
        let attribution = &mut stored.attribution;
        attribution.users_since = attribution.users_since.into_iter().chain(died).min();
        Ok(Some(Self { follows_crash: died.is_some(), ..Self::new(git, store, stored, reporter) }))
    }

    fn new(git: &Git, store: &Store, stored: Stored, reporter: &Reporter) -> Self {
        let backup = FileBackup::new(store, &git.root, reporter);
        let index = Index::new(stored.index.clone(), backup.copy_of(&stored.index));
        Self { git: git.clone(), store: store.clone(), backup, index, stored, follows_crash: false }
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

    /// The user's files that no tool may write.
    pub(crate) fn protected_files(&self) -> BTreeSet<String> {
        self.stored.files.protected(&self.git.root).chain(self.users_files()).cloned().collect()
    }

    /// Those of them that the sandbox is to make read-only.
    pub(crate) fn read_only_files(&self) -> Vec<PathBuf> {
        self.stored.attribution.read_only.iter().map(|path| self.git.root.join(path)).collect()
    }

    pub(super) fn attribution(&self) -> &Attribution {
        &self.stored.attribution
    }

    pub(super) fn backup(&self) -> &FileBackup {
        &self.backup
    }

    pub(super) fn live_files(&self) -> &BTreeSet<String> {
        &self.stored.files.live
    }

    pub(crate) fn follows_crash(&self) -> bool {
        self.follows_crash
    }

    pub(crate) fn is_users_doing(&self, path: &Path) -> bool {
        self.stored.attribution.is_users_doing(path)
    }

    /// Follows a coder's turn. Returns the files that the user changed while it waited.
    pub(super) fn observe(&mut self, activity: CoderActivity) -> Result<Vec<String>> {
        let Stored { attribution, metadata, files, .. } = &mut self.stored;
        let mut changed = Vec::new();
        match activity {
            CoderActivity::Command(command) => attribution.commands.push(command),
            CoderActivity::Outside { tells_commands } => {
                attribution.has_unseen_commands |= !tells_commands;
                let root = &self.git.root;
                Links::new(root, &self.store, &self.backup).make(&files.ignored_folders(root));
            }
            CoderActivity::Write(path) => drop(attribution.written.insert(path)),
            // Subagents wait side by side.
            CoderActivity::Waiting if attribution.users_since.is_some() => {}
            CoderActivity::Waiting => {
                let status = self.git.status()?;
                let paths =
                    status.paths().chain(&files.untracked).map(|path| self.git.root.join(path));
                attribution.stamps = paths
                    .chain(metadata.files_now())
                    .map(|file| (file.clone(), stamp(&file)))
                    .collect();
                attribution.users_since = Some(SystemTime::now());
                self.save()?;
            }
            CoderActivity::Acting => {
                attribution.is_coder_idle = false;
                if attribution.users_since.take().is_some() {
                    changed = self.adopt_changes_since_waiting()?;
                }
                self.save()?;
            }
        }
        Ok(changed)
    }

    fn adopt_changes_since_waiting(&mut self) -> Result<Vec<String>> {
        let (root, status) = (self.git.root.clone(), self.git.status()?);
        let Stored { attribution, metadata, files, .. } = &mut self.stored;
        let stamps = std::mem::take(&mut attribution.stamps);
        let has_changed = |file: &PathBuf| stamps.get(file) != Some(&stamp(file));
        for file in metadata.files_now().into_iter().filter(has_changed) {
            metadata.adopt(file, &self.backup)?;
        }
        let (mut changed, mut adopted) = (Vec::new(), Vec::new());
        for path in status.paths().chain(files.known()).collect::<BTreeSet<_>>() {
            let file = root.join(path);
            // A known file without a stamp was missing then, and is missing now.
            let is_absent =
                !stamps.contains_key(&file) && !status.paths().any(|other| other == path);
            if is_ours(path) || is_absent || !has_changed(&file) {
                continue;
            }
            changed.push(path.clone());
            let was_coders =
                stamps.contains_key(&file) && !files.known().any(|known| known == path);
            if was_coders && *path != files.checklist {
                self.backup.tell(format!(
                    "{path} was changed by you too, and counts as a part of the item."
                ));
            } else if *path != files.checklist {
                adopted.push(path.clone());
            }
        }
        // A file that has only grown, such as a log, will go on doing so.
        files.live.extend(
            adopted.iter().filter(|path| self.backup.has_only_grown(&root.join(path))).cloned(),
        );
        files.adopt(&root, &adopted, &status, &self.backup)?;
        Ok(changed)
    }

    /// Takes these files, as they are now, for the user's. As a check may be what writes them, they are
    /// not protected.
    pub(super) fn adopt_as_live(&mut self, paths: &[String], status: &Status) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.stored.files.adopt(&self.git.root, paths, status, &self.backup)?;
        self.stored.files.live.extend(paths.iter().cloned());
        self.save()
    }

    fn tracked_checklist(&self) -> Option<String> {
        (!self.stored.is_checklist_ignored).then(|| self.stored.files.checklist.clone())
    }

    /// Restores all that an attempt must leave alone, and says what it had touched.
    pub(crate) fn restore_protected(&mut self) -> Result<Vec<String>> {
        // Git's configuration comes first, because git obeys it.
        let mut violations = self.restore_metadata()?;
        if !self.index.is_ours()
            && flagged_entries(&self.git).is_ok_and(|flags| flags != self.stored.index_flags)
        {
            violations.push("It changed flags in git's index.".to_owned());
        }
        remove_file(&self.stored.index.with_extension("lock"))?;
        violations.extend(self.stored.refs.clone().restore(self)?);
        self.unstage()?;
        violations.extend(self.restore_users_files()?);
        Ok(violations)
    }

    pub(crate) fn restore_metadata(&self) -> Result<Vec<String>> {
        self.stored.metadata.restore(&self.backup, &self.git, &self.stored.attribution)
    }

    pub(crate) fn restore_users_files(&mut self) -> Result<Vec<String>> {
        let (root, Stored { files, attribution, .. }) = (&self.git.root, &mut self.stored);
        Links::new(root, &self.store, &self.backup).restore(&files.ignored_folders(root))?;
        let (violations, mut left) = files.restore(root, &self.backup, attribution)?;
        let mut status = Status::default();
        if left.iter().any(|path| !root.join(path).exists()) {
            status = self.git.status()?;
            left.extend(files.new_names(root, &left, &status, &self.backup));
        }
        if attribution.is_coder_idle {
            files
                .live
                .extend(left.iter().filter(|path| !attribution.read_only.contains(*path)).cloned());
        }
        files.adopt(root, &left, &status, &self.backup)?;
        if !std::mem::replace(&mut attribution.is_coder_idle, true) || !left.is_empty() {
            self.save()?;
        }
        Ok(violations)
    }

    /// Takes the attempt's version of the checklist out of the way, and keeps it.
    pub(super) fn archive_checklist(&self) -> Result<()> {
        let file = self.git.root.join(&self.stored.files.checklist);
        if let Some(path) = self.tracked_checklist() {
            if let Some(kept_at) =
                self.archive(&self.stage()?, "An attempt that changed the checklist")?
            {
                self.backup
                    .tell(format!("{path} was put back. The changed one is kept at {kept_at}"));
            }
            remove_file(&file)?;
            if self.git.find_blob(&self.stored.tree, &path)?.is_some() {
                self.git.restore(&self.stored.tree, &[path])?;
            }
            self.unstage()?;
        } else if file.symlink_metadata().is_ok() {
            // A copy stays, so that the file keeps its BOM and line ends when it is written again.
            let bytes = fs::read(&file).ok().filter(|_| !file.is_symlink());
            self.backup.set_aside(&file)?;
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
    /// that were taken out.
    pub(super) fn stage_committable(
        &mut self,
        check_artifacts: &BTreeSet<String>,
    ) -> Result<(TreeId, Vec<String>)> {
        let (root, status) = (self.git.root.clone(), self.status()?);
        let in_use = self.new_files_in_use(&status);
        self.adopt_as_live(&in_use, &status)?;
        let files = &self.stored.files;
        let mut removed = files.uncommittable(&root, &status, &self.backup, check_artifacts);
        removed.retain(|path| !self.is_users_doing(&root.join(path)));
        for path in &removed {
            if check_artifacts.contains(path) {
                self.backup.set_aside_after_check(&root.join(path))?;
            } else {
                self.backup.set_aside(&root.join(path))?;
            }
        }
        for path in &status.tracked {
            if is_submodule(&root, path) && !files.changed_submodules.contains(path) {
                self.reset_submodule(path)?;
                removed.push(path.clone());
            }
        }
        let tree = if removed.is_empty() { self.stage_from(&status)? } else { self.stage()? };
        Ok((tree, removed))
    }

    /// The new files that belong to a program that is running, such as a server's log or database.
    pub(super) fn new_files_in_use(&self, status: &Status) -> Vec<String> {
        let (root, files) = (&self.git.root, &self.stored.files);
        let open = LazyCell::new(|| files_open_for_writing(root));
        let is_in_use = |path: &&String| {
            let file = root.join(path);
            let is_database =
                is_journal(path) || (status.ignored.contains(path) && is_database(root, path));
            files.is_new(path)
                && !is_installed(root, path, true)
                && (is_database || open.iter().any(|open| open.starts_with(&file)))
        };
        status.untracked.iter().chain(&status.ignored).filter(is_in_use).cloned().collect()
    }

    /// Its changes go to its own stash, and its commits stay in its reflog.
    fn reset_submodule(&self, path: &str) -> Result<()> {
        let submodule = self.git.at(&self.git.root.join(path));
        submodule.run(&["stash", "push", "--message", "Taken out by autodev"])?;
        self.backup.tell(format!(
            "The changes in {path} were taken out, and are in its stash and its reflog"
        ));
        if let Some(commit) = self.git.resolve(&format!("{}:{path}", self.stored.head))
            && submodule.resolve("HEAD").as_ref() != Some(&commit)
        {
            submodule.run(&["checkout", "--quiet", "--detach", &commit])?;
        }
        Ok(())
    }

    /// Adds the ignored files that a check or a hook has made, so that cleanup keeps build caches.
    pub(crate) fn accept_ignored_files(&mut self, status: &Status) -> Result<()> {
        self.stored.files.add_ignored(&self.git.root, status);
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
    pub(crate) fn archive_and_reset(&mut self, message: &str) -> Result<Option<Revision>> {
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

    pub(super) fn keep_and_tell(&self, commit: &CommitId, what: &str) -> Result<()> {
        self.backup.tell(format!("{what}. Its commit is kept at {}", self.keep(commit)?));
        Ok(())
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
