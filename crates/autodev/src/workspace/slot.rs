//! A folder with a repository and its workspaces, which one run has at a time.
//!
//! A slot outlasts its run, so the next one finds the dependencies installed and the caches warm.

use std::path::{Path, PathBuf};

use codeauto_sys::fs::{Lock, create_private_folder};

use super::supplies::INCLUDED;
use super::{files, included};
use crate::disk;
use crate::error::Result;
use crate::git::{Origin, RunRepo, names};

/// The name of the workspace in which changes land.
pub(crate) const CHECKS: &str = "checks";
const REPOSITORY: &str = "repository.git";

pub(crate) struct Slot {
    pub(crate) folder: PathBuf,
    pub(crate) repo: RunRepo,
    _lock: Lock,
}

impl Slot {
    /// The one that the run had last if that is free, or else the first that is.
    pub(crate) fn lease(origin: &Origin, last: Option<&Path>) -> Result<Self> {
        if let Some(folder) = last.filter(|folder| Self::is_one(folder))
            && let Some(slot) = Self::try_lease(origin, folder)?
        {
            return Ok(slot);
        }
        let mut number = 1;
        loop {
            let folder = origin.workspaces_folder().join(number.to_string());
            if let Some(slot) = Self::try_lease(origin, &folder)? {
                return Ok(slot);
            }
            number += 1;
        }
    }

    /// `None` if another process has it.
    pub(crate) fn try_lease(origin: &Origin, folder: &Path) -> Result<Option<Self>> {
        // Workspaces hold copies of the user's secrets.
        disk::naming(folder, create_private_folder(folder))?;
        let Some(lock) = disk::try_lock(&folder.join("slot"))? else { return Ok(None) };
        let repo = RunRepo::open(origin, &folder.join(REPOSITORY))?;
        Ok(Some(Self { folder: folder.to_owned(), repo, _lock: lock }))
    }

    pub(crate) fn is_one(folder: &Path) -> bool {
        folder.join(REPOSITORY).exists()
    }

    /// Where the files of the workspace with this name are.
    pub(crate) fn root_of(&self, name: &str) -> PathBuf {
        files::root_in(&self.folder.join(name), &self.repo.origin)
    }

    /// The changes in the workspace that `--worktree` shows to the user, who may have made them.
    pub(crate) fn files_of_others(&self) -> Result<Vec<String>> {
        let root = self.root_of(CHECKS);
        if !root.exists() {
            return Ok(Vec::new());
        }
        let work_tree = self.repo.work_tree(&root, &self.folder.join(CHECKS).join("index"));
        let scan = work_tree.scan()?;
        let mut paths = work_tree.unignored(&scan.others)?;
        paths.extend(scan.touched);
        Ok(paths.iter().map(|path| work_tree.file(path).display().to_string()).collect())
    }

    /// From now on each workspace gets these files of the user's, as they are at this moment.
    pub(crate) fn include(&self, files: &[String]) -> Result<()> {
        included::copy(&self.repo.origin, files, &self.folder.join(INCLUDED))
    }

    /// Until the next [`include`](Self::include), each workspace also gets a blank file at each of these paths.
    pub(crate) fn include_blanks(&self, files: &[String]) -> Result<()> {
        for path in files {
            disk::write(&names::below(&self.folder.join(INCLUDED), path), b"\n")?;
        }
        Ok(())
    }
}
