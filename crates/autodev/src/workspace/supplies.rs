//! The files that a workspace has beside its tree, each restored from a copy that no command can write.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use codeauto_core::internal::mask::{Mask, text_of};
use walkdir::WalkDir;

use crate::disk;
use crate::error::Result;
use crate::git::names;

/// The folder of a slot that holds the copies of the user's files.
pub(super) const INCLUDED: &str = "included";

/// Each field is a folder that is laid over the workspace.
#[derive(Clone)]
pub(super) struct Supplies {
    /// What the setup has made, but for dependencies. Where two folders have a file, this one wins.
    pub(super) generated: PathBuf,
    /// What the user lists in `.worktreeinclude`.
    pub(super) included: PathBuf,
    /// For a coder: the instructions and the plan that are in no commit.
    pub(super) briefing: PathBuf,
}

impl Supplies {
    /// `folder` is the workspace's own, in a slot.
    pub(super) fn of(folder: &Path) -> Self {
        Self {
            generated: folder.join("generated"),
            included: folder.with_file_name(INCLUDED),
            briefing: folder.join("briefing"),
        }
    }

    fn folders(&self) -> [&PathBuf; 3] {
        [&self.generated, &self.included, &self.briefing]
    }

    fn source_of(&self, path: &str) -> Option<Metadata> {
        self.folders().iter().find_map(|folder| names::below(folder, path).symlink_metadata().ok())
    }

    /// Whether a file or a folder is supplied at `path`.
    pub(super) fn has(&self, path: &str) -> bool {
        self.source_of(path).is_some()
    }

    /// Whether the file at `path` below `root` is as it was supplied.
    pub(super) fn is_intact(&self, root: &Path, path: &str) -> bool {
        let Some(source) = self.source_of(path) else { return false };
        let Ok(file) = names::below(root, path).symlink_metadata() else { return false };
        if source.is_symlink() {
            return file.is_symlink();
        }
        let facts = |file: &Metadata| (file.len(), file.modified().ok(), file.permissions());
        file.is_file() && source.is_file() && facts(&file) == facts(&source)
    }

    /// Removes the untracked `path`, but for the files there that are as they were supplied.
    pub(super) fn remove_all_else(&self, root: &Path, path: &str) -> Result<()> {
        let place = names::below(root, path);
        let is_folder = place.symlink_metadata().is_ok_and(|it| it.is_dir());
        if is_folder && self.source_of(path).is_some_and(|source| source.is_dir()) {
            for entry in disk::entries(&place)? {
                self.remove_all_else(root, &names::of_path(root, &entry).unwrap_or_default())?;
            }
        } else if place.is_symlink() || !self.is_intact(root, path) {
            disk::remove(&place)?;
        }
        Ok(())
    }

    /// Adds each file and folder that `root` lacks. A file of the tree is never replaced.
    pub(super) fn lay_over(&self, root: &Path) -> Result<()> {
        for folder in self.folders().into_iter().filter(|folder| folder.exists()) {
            for entry in WalkDir::new(folder).min_depth(1) {
                let entry = entry?;
                let Ok(inside) = entry.path().strip_prefix(folder) else { continue };
                let place = root.join(inside);
                if disk::is_taken(&place) || disk::is_blocked(root, &place) {
                    continue;
                }
                if entry.file_type().is_dir() {
                    fs_err::create_dir(&place)?;
                } else {
                    disk::copy(entry.path(), &place)?;
                }
            }
        }
        Ok(())
    }

    /// Takes the secrets out of the supplied files below `root`. The next checkout brings them back.
    pub(super) fn withhold_secrets(&self, root: &Path, mask: &Mask) -> Result<()> {
        for folder in self.folders() {
            for source in disk::files(folder)? {
                let file = root.join(source.strip_prefix(folder).unwrap_or(&source));
                let Some(text) = text_of(&file).and_then(|text| mask.withhold(&text)) else {
                    continue;
                };
                // Through a link, this would change some other file.
                if !disk::is_blocked(root, &file) {
                    disk::remove(&file)?;
                    disk::write(&file, text.as_bytes())?;
                }
            }
        }
        Ok(())
    }

    /// Takes a copy of what the setup has made at `path` below `root`.
    pub(super) fn add_generated(&self, root: &Path, path: &str) -> Result<()> {
        for entry in WalkDir::new(names::below(root, path)).follow_root_links(false) {
            let entry = entry?;
            let name = names::of_path(root, entry.path()).unwrap_or_default();
            let copy = names::below(&self.generated, &name);
            let kind = entry.file_type();
            if kind.is_dir() && !self.has(&name) {
                fs_err::create_dir_all(copy)?;
            } else if (kind.is_file() || kind.is_symlink()) && !self.is_intact(root, &name) {
                disk::copy(entry.path(), &copy)?;
            }
        }
        Ok(())
    }
}
