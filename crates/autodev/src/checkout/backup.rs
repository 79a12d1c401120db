//! Copies of the files that git cannot give back. They are plain files, so nothing can push them.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use codeauto_core::internal::text::digest;
use codeauto_sys::fs::copy_faithfully;
use codeauto_sys::short_id;

use crate::error::{At, Result};
use crate::state::store::{Store, remove_file};

/// A larger file is compared by size and time alone.
const MAX_COMPARED_BYTES: u64 = 1 << 20;
/// A larger file is kept as a hard link, which guards it against deletion only.
const MAX_COPIED_BYTES: u64 = 256 << 20;

pub(super) struct FileBackup {
    copies: PathBuf,
    aside: PathBuf,
    root: PathBuf,
}

impl FileBackup {
    pub(super) fn new(store: &Store, root: &Path) -> Self {
        Self {
            copies: store.path("copies"),
            aside: store.lasting_path("set-aside"),
            root: root.to_owned(),
        }
    }

    pub(super) fn copy_of(&self, path: &Path) -> PathBuf {
        self.copies.join(digest(path.as_os_str().as_encoded_bytes()))
    }

    /// Makes the backup hold exactly those of `paths` that exist.
    pub(super) fn fill(&self, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        fs::create_dir_all(&self.copies).at(&self.copies)?;
        let mut stale: HashSet<_> = files_in(&self.copies).collect();
        for path in paths {
            let Some(metadata) =
                fs::symlink_metadata(&path).ok().filter(|file| file.is_file() || file.is_symlink())
            else {
                continue;
            };
            let copy = self.copy_of(&path);
            stale.remove(&copy);
            if are_same(&path, &copy) {
                continue;
            }
            let is_linked = metadata.len() > MAX_COPIED_BYTES
                && remove_file(&copy).is_ok()
                && fs::hard_link(&path, &copy).is_ok();
            if !is_linked {
                copy_faithfully(&path, &copy).at(&path)?;
            }
        }
        for copy in stale {
            remove_file(&copy)?;
        }
        Ok(())
    }

    /// Takes over what `other` has of `path`, which may be nothing.
    pub(super) fn copy_from(&self, other: &Self, path: &Path) -> Result<()> {
        let (theirs, ours) = (other.copy_of(path), self.copy_of(path));
        if fs::symlink_metadata(&theirs).is_ok() {
            copy_faithfully(&theirs, &ours).at(path)
        } else {
            remove_file(&ours)
        }
    }

    /// Makes `path` what it was, which may be absent. Returns false if it is so already.
    pub(super) fn restore(&self, path: &Path) -> Result<bool> {
        let copy = self.copy_of(path);
        let [exists, existed] = [path, &copy].map(|path| fs::symlink_metadata(path).is_ok());
        if are_same(path, &copy) || (!existed && !exists) {
            return Ok(false);
        }
        if exists {
            self.set_aside(path, false)?;
        }
        if existed {
            copy_faithfully(&copy, path).at(path)?;
        }
        Ok(true)
    }

    /// Moves a file or folder out of the tree. Of what `is_routine`, only the latest version is kept.
    pub(super) fn set_aside(&self, path: &Path, is_routine: bool) -> Result<()> {
        let path: PathBuf = path.components().collect();
        let name =
            path.strip_prefix(&self.root).ok().or(path.file_name().map(Path::new)).unwrap_or(&path);
        let mut place =
            self.aside.join(if is_routine { "by-verify" } else { "by-attempts" }).join(name);
        if place.ancestors().skip(1).any(Path::is_file)
            || (!is_routine && fs::symlink_metadata(&place).is_ok())
        {
            place = self.aside.join(short_id()).join(name);
        }
        if let Some(folder) = place.parent() {
            fs::create_dir_all(folder).at(folder)?;
        }
        relocate(&path, &place).at(&path)
    }
}

/// A worktree may lie on another disk than its repository.
fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        done => return done,
    }
    if !fs::symlink_metadata(from)?.is_dir() {
        return copy_faithfully(from, to).and_then(|()| fs::remove_file(from));
    }
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        relocate(&from.join(&name), &to.join(&name))?;
    }
    fs::remove_dir(from)
}

fn are_same(a: &Path, b: &Path) -> bool {
    let (Ok(first), Ok(second)) = (fs::symlink_metadata(a), fs::symlink_metadata(b)) else {
        return false;
    };
    let facts = |file: &fs::Metadata| (file.file_type(), file.len(), file.permissions());
    if facts(&first) != facts(&second) {
        false
    } else if first.is_symlink() {
        fs::read_link(a).ok() == fs::read_link(b).ok()
    } else if first.len() > MAX_COMPARED_BYTES {
        first.modified().ok() == second.modified().ok()
    } else {
        fs::read(a).ok() == fs::read(b).ok()
    }
}

/// A folder that cannot be read has none.
pub(super) fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| !path.is_dir())
}
