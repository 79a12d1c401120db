//! The checkout during one piece of work.
//!
//! The bench notes how things stood before the model came, on disk, so that this outlasts a crash.
//! It can then put back what must not change, say what did, and take an attempt out again. It
//! destroys nothing: sources go on a ref, and other files are set aside.

mod controls;
mod kinds;
mod refs;
mod staging;
mod strays;
mod vault;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use codeauto_sys::process::split_nul_ended;
use serde::{Deserialize, Serialize};

use self::controls::Controls;
pub(crate) use self::controls::Warden;
pub(crate) use self::kinds::is_ours;
use self::kinds::{BUILD_ENDINGS, is_installed, is_submodule};
pub(crate) use self::refs::MODELS_GIT_NAME;
use self::refs::Refs;
use self::staging::Staged;
use self::vault::Vault;
use crate::error::{At, Result, refuse};
use crate::git::{Git, Status};
use crate::guard::is_code;
use crate::state::State;
use crate::store::{Store, remove_file};

const BEFORE_FILE: &str = "attempt.json";
const MOST_UNTRACKED_FILES: usize = 20_000;
const MOST_IGNORED_FILES: usize = 2_000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Before {
    branch: String,
    head: String,
    /// `head` with the checklist as it was on disk.
    tree: String,
    checklist: String,
    /// It is in no tree then.
    is_checklist_ignored: bool,
    refs: Refs,
    /// The entries of the index that git is told not to look at.
    index_flags: Vec<String>,
    index: PathBuf,
    #[serde(flatten)]
    controls: Controls,
    /// The user's own files, which git does not have as they are.
    untracked: BTreeSet<String>,
    ignored: BTreeSet<String>,
    /// The files of each untracked repository within this one.
    nested: BTreeMap<String, Vec<PathBuf>>,
    changed_submodules: BTreeSet<String>,
    /// The attempt's tree, while the checkout holds only a part of it.
    whole: Option<String>,
}

pub(crate) struct Bench {
    git: Git,
    store: Store,
    vault: Vault,
    before: Before,
    staged: Mutex<Option<Staged>>,
    /// After a crash, what changed later than this is the user's doing, and is left alone.
    users_since: Option<SystemTime>,
}

impl Bench {
    /// The checklist is the one path that may differ from the head.
    pub(crate) fn set_up(git: &Git, store: &Store, state: &State) -> Result<Self> {
        let (branch, head, checklist) = (&state.branch, &state.head, &state.checklist_path());
        let status = git.status()?;
        let index_flags = index_flags(git)?;
        let flagged = index_flags
            .iter()
            .filter_map(|entry| entry.get(2..).map(str::to_owned))
            .filter(|path| git.root.join(path).exists());
        let (changed_submodules, tracked): (BTreeSet<_>, _) =
            status.tracked.into_iter().partition(|path| is_submodule(&git.root, path));
        let is_users = |path: &String| {
            path != checklist
                && !is_submodule(&git.root, path)
                && !is_ours(path)
                && !is_installed(&git.root, path, false)
        };
        let untracked: BTreeSet<_> =
            status.untracked.into_iter().chain(tracked).chain(flagged).filter(is_users).collect();
        let repositories = untracked.iter().filter(|path| path.ends_with('/'));
        let nested: BTreeMap<_, _> = repositories
            .map(|folder| (folder.clone(), files_of_repository(&git.root.join(folder))))
            .collect();
        if untracked.len() + nested.values().map(Vec::len).sum::<usize>() > MOST_UNTRACKED_FILES {
            return refuse(format!(
                "there are over {MOST_UNTRACKED_FILES} untracked files to protect. Have git ignore them, or use --worktree."
            ));
        }
        let before = Before {
            branch: branch.to_owned(),
            head: head.to_owned(),
            checklist: checklist.to_owned(),
            is_checklist_ignored: state.is_checklist_ignored,
            refs: Refs::note(git)?,
            index: git.path_of("index")?,
            ignored: status.ignored.into_iter().collect(),
            tree: String::new(),
            index_flags,
            controls: Controls::note(git)?,
            whole: None,
            changed_submodules,
            nested,
            untracked,
        };
        let mut bench = Self::with(git, store, before, None);
        let files = bench
            .before
            .untracked
            .iter()
            .chain(bench.kept_ignored())
            .map(|path| git.root.join(path));
        let files = files.chain(bench.before.nested.values().flatten().cloned());
        bench
            .vault
            .fill(files.chain(bench.before.controls.files()).chain([bench.before.index.clone()]))?;
        bench.before.tree = git.stage(bench.tracked_checklist().as_slice())?;
        bench.unstage()?;
        store.write(BEFORE_FILE, &bench.before)?;
        Ok(bench)
    }

    /// The bench of work that was cut short.
    pub(crate) fn abandoned(
        git: &Git,
        store: &Store,
        users_since: Option<SystemTime>,
    ) -> Result<Option<Self>> {
        let Some(before) = store.read::<Before>(BEFORE_FILE)? else { return Ok(None) };
        let branch_lock = format!("refs/heads/{}.lock", before.branch);
        git.paths_of(&["index.lock", "HEAD.lock", &branch_lock])?
            .iter()
            .try_for_each(|lock| remove_file(lock))?;
        Ok(Some(Self::with(git, store, before, users_since)))
    }

    fn with(git: &Git, store: &Store, before: Before, users_since: Option<SystemTime>) -> Self {
        Self {
            git: git.clone(),
            store: store.clone(),
            vault: Vault::new(store, &git.root),
            before,
            staged: Mutex::default(),
            users_since,
        }
    }

    fn tracked_checklist(&self) -> Option<String> {
        (!self.before.is_checklist_ignored).then(|| self.before.checklist.clone())
    }

    /// Takes the attempt's version of the checklist out of the way, and keeps it.
    pub(crate) fn take_out_checklist(&self) -> Result<()> {
        let file = self.git.root.join(&self.before.checklist);
        let Some(path) = self.tracked_checklist() else {
            if file.symlink_metadata().is_ok() {
                // A copy stays, so that the file keeps its BOM and line ends when it is written again.
                let bytes = fs::read(&file).ok().filter(|_| !file.is_symlink());
                self.vault.set_aside(&file, false)?;
                bytes.map_or(Ok(()), |bytes| fs::write(&file, bytes)).at(&file)?;
            }
            return Ok(());
        };
        self.shelve(&self.stage()?, "An attempt that changed the checklist")?;
        remove_file(&file)?;
        if self.git.find_blob(&self.before.tree, &path)?.is_some() {
            self.git.restore(&self.before.tree, &[path])?;
        }
        self.unstage()
    }

    pub(crate) fn put_away(self) -> Result<()> {
        self.store.remove(BEFORE_FILE)
    }

    pub(crate) fn head(&self) -> &str {
        &self.before.head
    }

    pub(crate) fn follows_crash(&self) -> bool {
        self.users_since.is_some()
    }

    pub(crate) fn base_tree(&self) -> &str {
        &self.before.tree
    }

    pub(crate) fn hooks(&self) -> &Path {
        &self.before.controls.hooks
    }

    pub(crate) fn users_files(&self) -> &BTreeSet<String> {
        &self.before.untracked
    }

    pub(crate) fn is_users_doing(&self, path: &Path) -> bool {
        self.users_since.is_some_and(|since| {
            fs::symlink_metadata(path)
                .and_then(|file| file.modified())
                .is_ok_and(|modified| modified > since)
        })
    }

    fn kept_ignored(&self) -> impl Iterator<Item = &String> {
        let is_worth_a_copy = |path: &&String| {
            let is_made =
                path.ends_with('/') || BUILD_ENDINGS.iter().any(|ending| path.ends_with(ending));
            !is_made
                && !is_ours(path)
                && !is_installed(&self.git.root, path, true)
                && **path != self.before.checklist
        };
        self.before.ignored.iter().filter(is_worth_a_copy).take(MOST_IGNORED_FILES)
    }

    /// Puts back all that an attempt must leave alone, and says what it had touched. Commits that
    /// it made on the run's branch are undone without a word: their changes stay in the tree.
    pub(crate) fn put_back(&self) -> Result<Vec<String>> {
        // Git's configuration comes first, because git obeys it.
        let mut offences = self.put_back_controls()?;
        if !self.is_index_ours()
            && index_flags(&self.git).is_ok_and(|flags| flags != self.before.index_flags)
        {
            offences.push("It changed flags in git's index.".to_owned());
        }
        remove_file(&self.before.index.with_extension("lock"))?;
        offences.extend(self.before.refs.put_back(self)?);
        self.unstage()?;
        offences.extend(self.put_back_users_files()?);
        Ok(offences)
    }

    pub(crate) fn put_back_controls(&self) -> Result<Vec<String>> {
        self.before.controls.put_back(&self.vault, &self.git, |path| self.is_users_doing(path))
    }

    pub(crate) fn put_back_users_files(&self) -> Result<Vec<String>> {
        let mut offences = Vec::new();
        for path in self.before.untracked.iter().filter(|path| !path.ends_with('/')) {
            if self.put_back_file(&self.git.root.join(path))? {
                offences.push(format!(
                    "It changed or deleted {path}, which is the user's own uncommitted file."
                ));
            }
        }
        // The user may be at work in such a repository, so only its loss is undone.
        for (folder, files) in self
            .before
            .nested
            .iter()
            .filter(|(folder, _)| !self.git.root.join(folder).join(".git").exists())
        {
            files
                .iter()
                .filter(|file| !file.exists())
                .try_for_each(|file| self.vault.put_back(file).map(drop))?;
            let refs = self.git.root.join(folder).join(".git/refs");
            refs.with_file_name("HEAD")
                .exists()
                .then(|| fs::create_dir_all(&refs))
                .transpose()
                .at(&refs)?;
            offences.push(format!("It deleted {folder}, which is the user's own repository."));
        }
        // An ignored file may be a database that is in use, so only one that holds code is reset.
        for path in
            self.kept_ignored().filter(|path| is_code(path) || !self.git.root.join(path).exists())
        {
            self.put_back_file(&self.git.root.join(path))?;
        }
        Ok(offences)
    }

    fn put_back_file(&self, path: &Path) -> Result<bool> {
        if self.is_users_doing(path) { Ok(false) } else { self.vault.put_back(path) }
    }

    fn is_new(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(slash, _)| &path[..=slash]);
        let was_ignored = self.before.ignored.contains(path)
            || folders.any(|folder| self.before.ignored.contains(folder));
        !was_ignored
            && !self.before.untracked.contains(path)
            && !is_ours(path)
            && path != self.before.checklist
    }

    /// Takes the ignored files that a check has just made, such as build caches, for part of the place.
    pub(crate) fn accept_ignored_files(&mut self, status: &Status) -> Result<()> {
        let made = status.ignored.iter().filter(|path| path.ends_with('/') || !is_code(path));
        self.before.ignored.extend(made.cloned());
        self.store.write(BEFORE_FILE, &self.before)
    }

    /// Notes the attempt's tree before parts of it are taken away, so that a crash loses none.
    pub(crate) fn note_whole(&mut self, tree: Option<&str>) -> Result<()> {
        self.before.whole = tree.map(str::to_owned);
        self.store.write(BEFORE_FILE, &self.before)
    }

    /// Keeps `tree` on a ref, and returns that ref's name; `None` if there is nothing to keep.
    pub(crate) fn shelve(&self, tree: &str, message: &str) -> Result<Option<String>> {
        if tree == self.before.tree {
            return Ok(None);
        }
        self.keep(&self.commit(&self.before.head, tree, message)?).map(Some)
    }

    /// Keeps a commit that changes one tree to another, and returns the name of its ref.
    pub(crate) fn keep_change(&self, from: &str, to: &str, message: &str) -> Result<String> {
        let parent = self.commit(&self.before.head, from, "What the next commit was made on")?;
        self.keep(&self.commit(&parent, to, message)?)
    }

    fn commit(&self, parent: &str, tree: &str, message: &str) -> Result<String> {
        let commit = self
            .git
            .feed(&["commit-tree", "--no-gpg-sign", "-p", parent, tree], message.as_bytes())?;
        Ok(String::from_utf8_lossy(&commit).trim().to_owned())
    }

    fn keep(&self, commit: &str) -> Result<String> {
        let name = format!(
            "refs/autodev-kept/{}/{}",
            self.before.branch.trim_start_matches("autodev").trim_start_matches(['/', '-']),
            commit.get(..10).unwrap_or(commit)
        );
        self.git.run(&["update-ref", &name, commit]).map(|_| name)
    }

    /// Takes the attempt out of the tree, and returns the ref that has it.
    pub(crate) fn take_out(&self, message: &str) -> Result<Option<String>> {
        let whole = self.before.whole.as_ref().map(|whole| self.shelve(whole, message));
        let mut kept_at = whole.transpose()?.flatten();
        // Taking back a change to `.gitignore` can bring other files of the attempt to light.
        for _ in 0..2 {
            let (tree, _) = self.stage_without_strays(&BTreeSet::new())?;
            let shelved = self.shelve(&tree, message)?;
            kept_at = kept_at.or(shelved);
            self.git.turn(&tree, &self.before.tree)?;
        }
        self.unstage().map(|()| kept_at)
    }
}

fn index_flags(git: &Git) -> Result<Vec<String>> {
    let mut entries = split_nul_ended(&git.feed(&["ls-files", "-v", "-z"], b"")?);
    entries.retain(|entry| entry.starts_with(|tag: char| tag == 'S' || tag.is_lowercase()));
    Ok(entries)
}

fn files_of_repository(root: &Path) -> Vec<PathBuf> {
    let files = ignore::WalkBuilder::new(root)
        .hidden(false)
        .parents(false)
        .build()
        .flatten()
        .filter(|entry| !entry.path().is_dir());
    files.map(ignore::DirEntry::into_path).take(MOST_UNTRACKED_FILES + 1).collect()
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| !path.is_dir())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_key_of_a_released_snapshot_is_read_and_written() {
        let stored = include_str!("../../cli/tests/fixtures/autodev-v1-crashed/attempt.json");
        let snapshot: super::Before = serde_json::from_str(stored).unwrap();
        codeauto_testkit::assert_keeps(&stored.parse().unwrap(), &serde_json::json!(snapshot));
    }
}
