//! What the setup has made in a workspace, and whether that still fits a tree.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::SystemTime;

use codeauto_core::internal::text::digest;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::python::Environment;
use crate::error::Result;
use crate::git::{Git, TreeId, file_name, names};
use crate::plan::lockfiles::is_manifest;

/// How a workspace is prepared.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Recipe {
    pub(super) command: Option<String>,
    pub(super) borrowed: Option<Environment>,
}

/// It is stored beside the workspace as a cache: if it is lost, the setup runs again.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Installation {
    pub(super) recipe: Recipe,
    /// A tree for which the setup would do what it has done.
    pub(super) tree: TreeId,
    /// The tracked files that the setup has read, where the file system tells.
    pub(super) inputs: BTreeSet<String>,
    /// The folders that it has installed into.
    pub(super) dependencies: Vec<String>,
    pub(super) fingerprint: String,
}

#[derive(PartialEq)]
pub(super) enum Fit {
    Good,
    /// The setup has to run again for this reason, and may build on the dependencies that are there.
    Stale(String),
    /// Those have to go first: an install removes nothing that a manifest no longer names. It has a reason
    /// if the same setup has run before.
    Wrong(Option<String>),
}

impl Installation {
    /// `root` holds `tree`.
    pub(super) fn fit(
        &self,
        recipe: &Recipe,
        git: &Git,
        tree: &TreeId,
        root: &Path,
    ) -> Result<Fit> {
        if self.recipe != *recipe {
            return Ok(Fit::Wrong(None));
        }
        if self.fingerprint != fingerprint(root, &self.dependencies)? {
            let folders = self.dependencies.join(" or ");
            return Ok(Fit::Wrong(Some(format!("a command has changed the files in {folders}"))));
        }
        let Some(command) = &recipe.command else { return Ok(Fit::Good) };
        // The earlier tree is gone if the repository was made anew.
        let Ok(changed) = git.changed_paths(&self.tree, tree) else { return Ok(Fit::Wrong(None)) };
        let words = BTreeSet::from_iter(command.split([' ', '/', '\'', '"', ';', '&', '=']));
        let is_input =
            |path: &String| self.inputs.contains(path) || words.contains(file_name(path));
        Ok(if let Some(path) = changed.iter().find(|path| is_manifest(path)) {
            Fit::Wrong(Some(format!("{path} has changed")))
        } else if let Some(path) = changed.iter().find(|path| is_input(path)) {
            Fit::Stale(format!("it reads {path}"))
        } else {
            Fit::Good
        })
    }
}

/// Changes when a file in one of `folders` does. Tools keep their own caches in hidden folders there,
/// which do not count.
pub(super) fn fingerprint(root: &Path, folders: &[String]) -> Result<String> {
    let is_cache = |entry: &DirEntry| {
        let name = entry.file_name().as_encoded_bytes();
        entry.depth() > 0 && (name.starts_with(b".") || name == b"__pycache__")
    };
    let mut facts = Vec::new();
    for folder in folders {
        let place = names::below(root, folder);
        if !crate::disk::is_taken(&place) {
            return Ok(String::new());
        }
        let walk = WalkDir::new(place).follow_root_links(false).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(|entry| !is_cache(entry)) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let file = entry.metadata()?;
                let age =
                    file.modified()?.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
                facts.extend(entry.file_name().as_encoded_bytes());
                facts.extend(file.len().to_le_bytes());
                facts.extend(age.as_nanos().to_le_bytes());
            }
        }
    }
    Ok(digest(&facts))
}
