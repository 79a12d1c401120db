//! The folder that an outside program works in.

use std::path::PathBuf;

use codeauto_core::internal::shell::Shell;
use codeauto_sys::fs::resolve;
use tempfile::TempDir;

use crate::error::{At, Result};
use crate::git::{Git, TreeId};
use crate::state::store::remove_folder;

pub(in crate::coder) struct Place {
    workspace: PathBuf,
    read_only: Vec<PathBuf>,
    /// `None` for the run's checkout.
    temporary: Option<TempDir>,
}

impl Place {
    pub(in crate::coder) fn checkout(git: &Git, read_only: Vec<PathBuf>) -> Self {
        Self { workspace: git.workspace(), read_only, temporary: None }
    }

    /// For a trial that is to read nothing of the project.
    pub(in crate::coder) fn empty() -> Result<Self> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let workspace = resolve(folder.path()).at(folder.path())?;
        Ok(Self { workspace, read_only: Vec::new(), temporary: Some(folder) })
    }

    /// A clone with the files of `tree`. We cannot keep another program from writing, so one that is
    /// only to read gets this, and what it changes is thrown away.
    pub(in crate::coder) fn copy(git: &Git, tree: &TreeId) -> Result<Self> {
        let place = Self::empty()?;
        let root = &place.workspace;
        git.run(&["clone", "--quiet", "--shared", "--no-checkout", ".", &root.to_string_lossy()])?;
        let clone = git.at(root);
        clone.run(&["read-tree", "--reset", "-u", tree])?;
        let workspace = root.join(&git.prefix);
        std::fs::create_dir_all(&workspace).at(&workspace)?;
        Ok(Self { workspace, read_only: vec![git.root.clone()], ..place })
    }

    pub(super) fn shell(&self, shell: &Shell) -> Shell {
        shell.in_workspace(&self.workspace).protecting(self.read_only.clone())
    }

    pub(super) fn remove(self) -> Result<()> {
        self.temporary.map_or(Ok(()), |folder| remove_folder(folder.path()))
    }
}
