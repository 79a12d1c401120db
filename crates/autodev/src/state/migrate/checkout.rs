//! Clears up the checkouts of a run of version 1, which worked in the user's own or in linked worktrees.
//!
//! Its unfinished attempt is kept on a ref, and its backups become files with names. Nothing is removed
//! that is not on that ref.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use codeauto_core::internal::text::digest;
use serde::Deserialize;

use super::OLD_FOLDER;
use super::state::OldState;
use crate::disk;
use crate::error::Result;
use crate::git::{CommitId, Origin, TreeId, WorkTree, kept_refs_of, names, trees};
use crate::state::run::State;
use crate::state::store::{Store, is_ours};

/// How long after its last sign of life a run may still have written something.
const DYING_TIME: Duration = Duration::from_millis(1500);

/// `attempt.json`: how a checkout stood before the piece of work in hand.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OldAttempt {
    head: CommitId,
    tree: TreeId,
    /// The attempt's tree, if the files were a mutant or another experiment.
    whole: Option<TreeId>,
    index: PathBuf,
    /// The user's files, of which there are backups.
    untracked: BTreeSet<String>,
    ignored: BTreeSet<String>,
    nested: BTreeMap<String, Vec<PathBuf>>,
    git_controls: BTreeSet<PathBuf>,
}

struct Takeover<'a> {
    origin: &'a Origin,
    store: &'a Store,
    state: &'a State,
    /// What changed later than this is the user's doing.
    died: SystemTime,
    notes: Vec<String>,
}

/// Does nothing for any other run. Returns what there is to tell the user.
pub(crate) fn take_over(origin: &Origin, store: &Store, state: &State) -> Result<Vec<String>> {
    let folder = store.path(OLD_FOLDER);
    let Some(old) = OldState::read(&folder.join("state.json"))? else { return Ok(Vec::new()) };
    let modified = |name: &str| folder.join(name).metadata().and_then(|file| file.modified()).ok();
    let last_sign = modified("used.json").max(modified("state.json"));
    let died = last_sign.unwrap_or(SystemTime::UNIX_EPOCH) + DYING_TIME;
    let mut takeover = Takeover { origin, store, state, died, notes: Vec::new() };

    let worktree = old.location.worktree.as_ref();
    for workers_folder in disk::entries(&folder.join("workers"))? {
        takeover.remove_worker(&workers_folder)?;
    }
    if let Some(attempt) = disk::read_json::<OldAttempt>(&folder.join("attempt.json"))? {
        let root = worktree.map_or(origin.root(), PathBuf::as_path);
        let is_on_branch = origin.branch().as_ref() == Some(&state.location.branch);
        if attempt.head == state.progress.head && (worktree.is_some() || is_on_branch) {
            takeover.take_out(&attempt, root)?;
        }
        takeover.take_off_commits(is_on_branch)?;
        takeover.name_backups(&attempt, root, &folder.join("copies"))?;
    }
    if worktree.is_some() {
        takeover.detach_worktree()?;
    }
    disk::remove(&folder)?;
    Ok(takeover.notes)
}

impl Takeover<'_> {
    /// Keeps the attempt on a ref, and makes its files in `root` what they were before.
    fn take_out(&mut self, attempt: &OldAttempt, root: &Path) -> Result<()> {
        if let Some(whole) = &attempt.whole {
            self.keep_tree(whole, attempt)?;
        }
        if !root.exists() {
            return Ok(());
        }
        let index = self.store.path(OLD_FOLDER).join("index");
        let files = WorkTree::new(&self.origin.git, &self.origin.common_folder, root, &index);
        files.unlock()?;
        files.git.run(&["read-tree", &attempt.tree])?;
        files.git.run(&["update-index", "-q", "--refresh"])?;
        let scan = files.scan()?;
        let mut paths = files.unignored(&scan.others)?;
        paths.extend(scan.touched);
        paths.retain(|path| {
            let was_users = attempt.untracked.contains(path) || attempt.ignored.contains(path);
            !was_users
                && !is_ours(path)
                && !path.ends_with('/')
                && !self.is_later(&files.file(path))
        });
        let tree = files.stage(&paths)?;
        if tree != attempt.tree {
            self.keep_tree(&tree, attempt)?;
            files.git.run(&["read-tree", "-m", "-u", &tree, &attempt.tree])?;
        }
        Ok(())
    }

    fn is_later(&self, file: &Path) -> bool {
        file.symlink_metadata().and_then(|it| it.modified()).is_ok_and(|time| time > self.died)
    }

    fn keep_tree(&mut self, tree: &TreeId, attempt: &OldAttempt) -> Result<()> {
        let message = "An attempt that was cut short";
        let commit = trees::scratch_commit(&self.origin.git, tree, Some(&attempt.head), message)?;
        self.keep(&commit)
    }

    fn keep(&mut self, commit: &CommitId) -> Result<()> {
        let name = format!("{}{commit:.10}", kept_refs_of(&self.state.location.branch));
        self.origin.git.run(&["update-ref", &name, commit])?;
        self.notes.push(format!("The unfinished attempt is kept at {name}."));
        Ok(())
    }

    /// The model may have committed and staged what no check has seen.
    fn take_off_commits(&mut self, is_on_branch: bool) -> Result<()> {
        let git = &self.origin.git;
        let branch = &self.state.location.branch;
        let head = &self.state.progress.head;
        let Some(tip) = self.origin.tip_of(branch) else { return Ok(()) };
        if tip != *head {
            let time =
                git.run(&["log", "-1", "--no-show-signature", "--format=%ct", &tip, "--"])?;
            let seconds = Duration::from_secs(time.parse().unwrap_or_default());
            if SystemTime::UNIX_EPOCH + seconds > self.died {
                return Ok(());
            }
            self.keep(&tip)?;
            git.run(&["update-ref", &format!("refs/heads/{branch}"), head, &tip])?;
        }
        let index = self.origin.git_folder.join("index");
        if is_on_branch && (tip != *head || !self.is_later(&index)) {
            git.run(&["reset", "--quiet"])?;
        }
        Ok(())
    }

    /// A backup is named after the whole path that its file had.
    fn name_backups(&mut self, attempt: &OldAttempt, root: &Path, copies: &Path) -> Result<()> {
        let old_root = attempt.index.ancestors().nth(2).unwrap_or(root);
        let copy_of = |path: &Path| copies.join(digest(path.as_os_str().as_encoded_bytes()));
        let named = attempt.untracked.iter().chain(&attempt.ignored).map(PathBuf::from);
        let nested = attempt.nested.values().flatten().chain(&attempt.git_controls).cloned();
        for path in named.chain(nested) {
            let inside = path.strip_prefix(old_root).unwrap_or(&path);
            let file = root.join(inside);
            let name = names::of_path(root, &file).unwrap_or_else(|| "git-file".to_owned());
            let places = [copy_of(&file), copy_of(&old_root.join(inside))];
            let Some(copy) = places.iter().find(|copy| copy.is_file()) else { continue };
            let bytes = fs_err::read(copy)?;
            if is_ours(&name) || fs_err::read(&file).is_ok_and(|now| now == bytes) {
                continue;
            }
            let place = self.store.set_aside(&name, &bytes)?;
            if disk::is_taken(&file) || !file.starts_with(root) {
                self.notes.push(format!(
                    "{name} has changed since the run was cut short, or just before. What it was is kept at {}",
                    place.display()
                ));
            } else {
                disk::copy(copy, &file)?;
                self.notes.push(format!("{name} was missing, and is put back."));
            }
        }
        Ok(())
    }

    /// The git folder of the linked worktree that has this name. It is there also if the files are not.
    fn git_folder_of(&self, name: &str) -> PathBuf {
        self.origin.common_folder.join("worktrees").join(name)
    }

    fn remove_worker(&mut self, folder: &Path) -> Result<()> {
        let suffix = format!(".worker-{}", folder.file_name().unwrap_or_default().display());
        let git_folder = self.git_folder_of(&format!("{}{suffix}", self.state.location.name()));
        if let Ok(pointer) = fs_err::read_to_string(git_folder.join("gitdir")) {
            let root = Path::new(pointer.trim_end()).with_file_name("");
            if let Some(attempt) = disk::read_json::<OldAttempt>(&folder.join("attempt.json"))? {
                self.take_out(&attempt, &root)?;
            }
            disk::remove(&root)?;
            disk::remove(&git_folder)?;
        }
        let branch = format!("refs/heads/{}{suffix}", self.state.location.branch);
        self.origin.git.run(&["update-ref", "-d", &branch]).map(drop)
    }

    /// The branch could not move for as long as the old worktree had it.
    fn detach_worktree(&self) -> Result<()> {
        let location = &self.state.location;
        let git_folder = self.git_folder_of(location.name());
        let git = self.origin.git.clone().with("GIT_DIR", &git_folder);
        let full_name = format!("refs/heads/{}", location.branch);
        if git_folder != self.origin.git_folder
            && git.try_run(&["symbolic-ref", "--quiet", "HEAD"]) == Some(full_name.clone())
        {
            git.run(&["update-ref", "--no-deref", "HEAD", &full_name])?;
        }
        Ok(())
    }
}
