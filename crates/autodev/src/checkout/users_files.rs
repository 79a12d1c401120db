//! The files in a checkout that git does not have as they are. They are the user's, so no attempt may
//! change them or commit them.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use codeauto_sys::process::files_open_for_writing;
use serde::{Deserialize, Serialize};

use super::attribution::Attribution;
use super::backup::{FileBackup, Move};
use super::kinds::{
    BUILD_ENDINGS, is_committable, is_installed, is_journal, is_submodule, is_volatile,
};
use crate::error::{At, Result, refuse};
use crate::git::Status;
use crate::state::store::is_ours;
use crate::syntax::is_code;

const MAX_UNTRACKED_FILES: usize = 20_000;
const MAX_IGNORED_FILES: usize = 2_000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct UsersFiles {
    /// The checklist is the controller's to write, whether git has it or not.
    pub(super) checklist: String,
    /// With the tracked files that have uncommitted changes.
    pub(super) untracked: BTreeSet<String>,
    ignored: BTreeSet<String>,
    /// The files of each untracked repository within this one.
    nested: BTreeMap<String, Vec<PathBuf>>,
    pub(super) changed_submodules: BTreeSet<String>,
    /// Those that have changed when no coder was acting, and may do so again at any time.
    pub(super) live: BTreeSet<String>,
}

impl UsersFiles {
    /// `flagged` are the entries of the index whose changes `status` does not show.
    pub(super) fn find(
        root: &Path,
        status: Status,
        flagged: &[String],
        checklist: String,
    ) -> Result<Self> {
        let hidden = flagged.iter().filter_map(|entry| entry.get(2..));
        let hidden = hidden.filter(|path| root.join(path).exists()).map(str::to_owned);
        let (changed_submodules, changed): (BTreeSet<_>, _) =
            status.tracked.into_iter().partition(|path| is_submodule(root, path));
        let is_users = |path: &String| {
            *path != checklist
                && !is_submodule(root, path)
                && !is_ours(path)
                && !is_installed(root, path, false)
        };
        let untracked: BTreeSet<_> =
            status.untracked.into_iter().chain(changed).chain(hidden).filter(is_users).collect();
        let repositories = untracked.iter().filter(|path| path.ends_with('/'));
        let nested: BTreeMap<_, _> = repositories
            .map(|folder| (folder.clone(), files_of_repository(&root.join(folder))))
            .collect();
        if untracked.len() + nested.values().map(Vec::len).sum::<usize>() > MAX_UNTRACKED_FILES {
            return refuse(format!(
                "there are over {MAX_UNTRACKED_FILES} untracked files to protect. Have git ignore them, or use --worktree."
            ));
        }
        let ignored = status.ignored.into_iter().collect();
        Ok(Self {
            checklist,
            untracked,
            ignored,
            nested,
            changed_submodules,
            live: BTreeSet::new(),
        })
    }

    pub(super) fn to_back_up<'a>(&'a self, root: &'a Path) -> impl Iterator<Item = PathBuf> {
        let own =
            self.untracked.iter().chain(self.valuable_ignored(root)).map(|path| root.join(path));
        own.chain(self.nested.values().flatten().cloned())
    }

    /// The ignored files that no build or install would make again, such as `.env`.
    fn valuable_ignored<'a>(&'a self, root: &'a Path) -> impl Iterator<Item = &'a String> {
        let is_valuable = |path: &&String| {
            let is_built =
                path.ends_with('/') || BUILD_ENDINGS.iter().any(|ending| path.ends_with(ending));
            !is_built
                && !is_ours(path)
                && !is_installed(root, path, true)
                && **path != self.checklist
        };
        self.ignored.iter().filter(is_valuable).take(MAX_IGNORED_FILES)
    }

    /// The folders that git ignores as a whole, and that no install would make again.
    pub(super) fn ignored_folders(&self, root: &Path) -> Vec<&String> {
        let folders = self.ignored.iter().filter(|path| path.ends_with('/'));
        folders.filter(|path| !is_ours(path) && !is_installed(root, path, true)).collect()
    }

    /// Those that no coder and no check should write.
    pub(super) fn protected<'a>(&'a self, root: &'a Path) -> impl Iterator<Item = &'a String> {
        let all = self.valuable_ignored(root).chain(&self.untracked);
        all.filter(|path| {
            !path.ends_with('/') && !self.live.contains(*path) && !is_volatile(root, path)
        })
    }

    pub(super) fn known(&self) -> impl Iterator<Item = &String> {
        self.untracked.iter().chain(&self.ignored)
    }

    /// The new files that are, byte for byte, one of `changed` that is gone: the user has renamed it.
    pub(super) fn new_names(
        &self,
        root: &Path,
        changed: &[String],
        status: &Status,
        backup: &FileBackup,
    ) -> Vec<String> {
        let gone = changed.iter().map(|path| root.join(path)).filter(|file| !file.exists());
        let contents: Vec<_> =
            gone.filter_map(|file| fs::read(backup.copy_of(&file)).ok()).collect();
        let is_renamed = |path: &&String| {
            let size = root.join(path).metadata().map_or(0, |file| file.len() as usize);
            let mut alike = contents.iter().filter(|bytes| size > 0 && bytes.len() == size);
            self.is_new(path)
                && alike.any(|bytes| fs::read(root.join(path)).is_ok_and(|new| new == *bytes))
        };
        status.untracked.iter().chain(&status.ignored).filter(is_renamed).cloned().collect()
    }

    /// Takes these files, as they are now, for the user's.
    pub(super) fn adopt(
        &mut self,
        root: &Path,
        paths: &[String],
        status: &Status,
        backup: &FileBackup,
    ) -> Result<()> {
        for path in paths {
            let is_ignored = self.ignored.contains(path) || status.ignored.contains(path);
            let list = if is_ignored { &mut self.ignored } else { &mut self.untracked };
            list.insert(path.clone());
            backup.update(&root.join(path))?;
        }
        Ok(())
    }

    /// Restores what the coder has done to these files, and leaves what anyone else has. Returns the
    /// coder's violations, and the paths that were left.
    pub(super) fn restore(
        &self,
        root: &Path,
        backup: &FileBackup,
        attribution: &Attribution,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let (mut violations, mut left) = (Vec::new(), Vec::new());
        let in_use = LazyCell::new(|| files_open_for_writing(root));
        for path in self.untracked.iter().chain(self.valuable_ignored(root)) {
            let file = root.join(path);
            if path.ends_with('/') || !backup.has_changed(&file) {
                continue;
            }
            let is_routine = match fs::symlink_metadata(&file) {
                // A database's journals come and go.
                Err(_) => is_journal(path),
                Ok(_) => {
                    is_volatile(root, path)
                        || in_use.contains(&file)
                        || (self.live.contains(path) && backup.has_only_grown(&file))
                }
            };
            if !is_routine && !self.live.contains(path) && attribution.may_be_coders(root, path) {
                backup.restore(&file)?;
                if self.untracked.contains(path) {
                    violations.push(format!(
                        "It changed or deleted {path}, which is the user's own uncommitted file."
                    ));
                }
                continue;
            }
            // It may have been a check that changed it, and then the backup is the only copy.
            let is_surely_users =
                attribution.read_only.contains(path) || attribution.is_users_doing(&file);
            if !is_routine
                && !is_surely_users
                && !backup.has_only_grown(&file)
                && let Some(place) = backup.keep_earlier(&file)?
                && !self.live.contains(path)
            {
                backup.tell(format!(
                    "{path} has changed, and stays so. Its earlier version is kept at {}",
                    place.display()
                ));
            }
            left.push(path.clone());
        }
        for (folder, files) in &self.nested {
            // The user may be at work in such a repository, so only its loss is undone.
            let git_folder = root.join(folder).join(".git");
            if git_folder.exists() {
                continue;
            }
            for file in files.iter().filter(|file| !file.exists()) {
                backup.restore(file)?;
            }
            // Only files are backed up, and git needs this folder even when it is empty.
            if git_folder.join("HEAD").exists() {
                fs::create_dir_all(git_folder.join("refs")).at(&git_folder)?;
            }
            violations.push(format!("It deleted {folder}, which is the user's own repository."));
        }
        Ok((violations, left))
    }

    pub(super) fn relocate(
        &mut self,
        root: &Path,
        moved: &Move,
        backup: &FileBackup,
    ) -> Result<()> {
        for path in self.untracked.iter().chain(&self.ignored) {
            backup.rename(&moved.old_place_of(&root.join(path)), &root.join(path))?;
        }
        for file in self.nested.values_mut().flatten() {
            moved.follow(file, backup)?;
        }
        Ok(())
    }

    /// Whether an untracked or ignored path has come since these files were found.
    pub(super) fn is_new(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(slash, _)| &path[..=slash]);
        let was_ignored =
            self.ignored.contains(path) || folders.any(|folder| self.ignored.contains(folder));
        !was_ignored && !self.untracked.contains(path) && !is_ours(path) && path != self.checklist
    }

    /// Adds the ignored files that a check has made, so that cleanup keeps build caches. They are live,
    /// because the next check has to be able to write them again.
    pub(super) fn add_ignored(&mut self, root: &Path, status: &Status) {
        let mut made = &BTreeSet::from_iter(status.ignored.iter().cloned()) - &self.ignored;
        made.retain(|path| path.ends_with('/') || !is_code(path));
        self.ignored.extend(made.iter().cloned());
        let live = self.valuable_ignored(root).filter(|path| made.contains(*path));
        self.live.extend(Vec::from_iter(live.cloned()));
    }

    /// The new files that a commit would not hold. No check may pass because of them.
    pub(super) fn uncommittable(
        &self,
        root: &Path,
        status: &Status,
        backup: &FileBackup,
        check_artifacts: &BTreeSet<String>,
    ) -> Vec<String> {
        // A new rule can ignore a folder that holds files of the user's.
        let holds_older = |folder: &str| {
            let mut older = self.untracked.iter().chain(&self.ignored);
            folder.ends_with('/') && older.any(|path| path.starts_with(folder))
        };
        // Under another name, the user's notes or secrets would still be theirs.
        let originals = LazyCell::new(|| self.backups_by_size(root, backup));
        let is_copy = |path: &str| {
            let file = root.join(path);
            let size = file.metadata().map_or(0, |file| file.len());
            let mut alike = originals.get(&size).into_iter().flatten();
            size > 0 && alike.any(|copy| fs::read(copy).ok() == fs::read(&file).ok())
        };
        let ignored = status.ignored.iter().filter(|path| {
            self.is_new(path) && !is_installed(root, path, true) && !holds_older(path)
        });
        let untracked = status.untracked.iter().filter(|path| {
            self.is_new(path)
                && (check_artifacts.contains(*path) || !is_committable(root, path) || is_copy(path))
        });
        ignored.chain(untracked).cloned().collect()
    }

    fn backups_by_size(&self, root: &Path, backup: &FileBackup) -> HashMap<u64, Vec<PathBuf>> {
        let mut copies = HashMap::<_, Vec<_>>::new();
        for path in self.untracked.iter().chain(self.valuable_ignored(root)) {
            let copy = backup.copy_of(&root.join(path));
            if let Some(file) = fs::symlink_metadata(&copy).ok().filter(fs::Metadata::is_file) {
                copies.entry(file.len()).or_default().push(copy);
            }
        }
        copies
    }
}

fn files_of_repository(root: &Path) -> Vec<PathBuf> {
    let entries = ignore::WalkBuilder::new(root).hidden(false).parents(false).build().flatten();
    let files = entries.filter(|entry| !entry.path().is_dir());
    files.map(ignore::DirEntry::into_path).take(MAX_UNTRACKED_FILES + 1).collect()
}
