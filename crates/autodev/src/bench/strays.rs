//! Takes out what a commit would not hold, so that no check can pass because of it.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;

use super::Bench;
use super::kinds::{is_committable, is_installed, is_submodule};
use crate::error::Result;
use crate::git::Status;

impl Bench {
    /// `leavings` are the files that verify writes by itself. Returns the tree that is left, and
    /// the strays that are worth a mention.
    pub(crate) fn stage_without_strays(
        &self,
        leavings: &BTreeSet<String>,
    ) -> Result<(String, Vec<String>)> {
        let status = self.look()?;
        let mut strays = self.clear_strays(&status, leavings)?;
        let tree = if strays.is_empty() { self.stage_seen(&status)? } else { self.stage()? };
        strays.retain(|path| !leavings.contains(path));
        Ok((tree, strays))
    }

    fn clear_strays(&self, status: &Status, leavings: &BTreeSet<String>) -> Result<Vec<String>> {
        let root = &self.git.root;
        // A new rule can ignore a folder that holds files of the user's.
        let holds_older = |folder: &str| {
            let mut older = self.before.untracked.iter().chain(&self.before.ignored);
            folder.ends_with('/') && older.any(|path| path.starts_with(folder))
        };
        // Under another name, the user's notes or secrets would still be theirs.
        let originals = LazyCell::new(|| self.copies_by_size());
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
                && (leavings.contains(*path) || !is_committable(root, path) || is_copy(path))
        });
        let mut strays: Vec<_> = ignored
            .chain(untracked)
            .filter(|path| !self.is_users_doing(&root.join(path)))
            .cloned()
            .collect();
        for path in &strays {
            self.vault.set_aside(&root.join(path), leavings.contains(path))?;
        }
        for path in &status.tracked {
            if is_submodule(root, path) && !self.before.changed_submodules.contains(path) {
                self.put_back_submodule(path)?;
                strays.push(path.clone());
            }
        }
        Ok(strays)
    }

    fn copies_by_size(&self) -> HashMap<u64, Vec<PathBuf>> {
        let mut copies = HashMap::<_, Vec<_>>::new();
        for path in self.before.untracked.iter().chain(self.kept_ignored()) {
            let copy = self.vault.copy_of(&self.git.root.join(path));
            if let Some(file) = fs::symlink_metadata(&copy).ok().filter(fs::Metadata::is_file) {
                copies.entry(file.len()).or_default().push(copy);
            }
        }
        copies
    }

    /// Its changes go to its own stash, and its commits stay in its reflog.
    fn put_back_submodule(&self, path: &str) -> Result<()> {
        let submodule = self.git.at(&self.git.root.join(path));
        submodule.run(&["stash", "push", "--message", "Taken out by autodev"])?;
        let recorded = self.git.resolve(&format!("{}:{path}", self.before.head));
        if let Some(commit) =
            recorded.filter(|commit| submodule.resolve("HEAD").as_ref() != Some(commit))
        {
            submodule.run(&["checkout", "--quiet", "--detach", &commit])?;
        }
        Ok(())
    }
}
