//! The folder that an outside program works in.

use std::path::{Path, PathBuf};

use codeauto_core::internal::shell::Shell;
use tempfile::TempDir;

use crate::disk;
use crate::error::Result;
use crate::git::{CommitId, RunRepo, TreeId, names};

pub(in crate::coder) struct Place {
    root: PathBuf,
    /// Where the program is started.
    folder: PathBuf,
    /// `None` for a workspace of the run's.
    temporary: Option<TempDir>,
}

impl Place {
    pub(in crate::coder) fn workspace(root: &Path, prefix: &str) -> Self {
        Self { root: root.to_owned(), folder: root.join(prefix), temporary: None }
    }

    /// For a trial that is to read nothing of the project.
    pub(in crate::coder) fn empty() -> Result<Self> {
        let temporary = tempfile::tempdir()?;
        let root = disk::resolve(temporary.path())?.join("files");
        fs_err::create_dir(&root)?;
        Ok(Self { folder: root.clone(), root, temporary: Some(temporary) })
    }

    /// The files of `tree`, staged on top of `head`. We cannot keep another program from writing, so one
    /// that is only to read gets this, and what it changes is thrown away.
    pub(in crate::coder) fn copy(repo: &RunRepo, tree: &TreeId, head: &CommitId) -> Result<Self> {
        let mut place = Self::empty()?;
        let git_folder = place.root.join(".git");
        repo.template.write_disposable(&place.root, "autodev", head, &git_folder.join("hooks"))?;
        repo.work_tree(&place.root, &git_folder.join("index")).reset(tree)?;
        place.folder = place.root.join(&repo.git.prefix);
        fs_err::create_dir_all(&place.folder)?;
        Ok(place)
    }

    pub(super) fn shell(&self, shell: &Shell) -> Shell {
        shell.in_workspace(&self.folder).writing(&self.root)
    }

    /// The name in the repository of a path that the program has used.
    pub(super) fn name_of(&self, path: &Path) -> Option<String> {
        names::of_path(&self.root, &self.folder.join(path))
    }

    pub(super) fn remove(self) -> Result<()> {
        self.temporary.map_or(Ok(()), |folder| disk::remove(folder.path()))
    }
}
