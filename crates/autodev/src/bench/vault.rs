//! Copies of the files that git cannot give back. They are plain files, so nothing can push them.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use codeauto_core::text::digest;
use codeauto_sys::fs::copy_faithfully;
use codeauto_sys::short_id;

use crate::error::{At, Result};
use crate::store::{Store, remove_file};

/// A larger file is compared by size and time alone.
const LARGEST_COMPARED: u64 = 1 << 20;
/// A larger file is kept as a hard link, which guards it against deletion only.
const LARGEST_COPIED: u64 = 256 << 20;

pub(super) struct Vault {
    copies: PathBuf,
    aside: PathBuf,
    root: PathBuf,
}

impl Vault {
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

    /// Makes the vault hold exactly those of `paths` that exist.
    pub(super) fn fill(&self, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        fs::create_dir_all(&self.copies).at(&self.copies)?;
        let mut stale: HashSet<_> = super::files_in(&self.copies).collect();
        for path in paths {
            let Some(metadata) =
                fs::symlink_metadata(&path).ok().filter(|file| file.is_file() || file.is_symlink())
            else {
                continue;
            };
            let copy = self.copy_of(&path);
            stale.remove(&copy);
            let link = || remove_file(&copy).is_ok() && fs::hard_link(&path, &copy).is_ok();
            if !(are_same(&path, &copy) || metadata.len() > LARGEST_COPIED && link()) {
                copy_faithfully(&path, &copy).at(&path)?;
            }
        }
        stale.iter().try_for_each(|copy| remove_file(copy))
    }

    /// Makes `path` what it was, which may be absent. Returns false if it is so already.
    pub(super) fn put_back(&self, path: &Path) -> Result<bool> {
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

    pub(super) fn overwrite(&self, path: &Path) -> Result<()> {
        copy_faithfully(&self.copy_of(path), path).at(path)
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
        place
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| relocate(&path, &place))
            .at(&path)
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
    match (first.file_type(), first.len(), first.permissions())
        == (second.file_type(), second.len(), second.permissions())
    {
        false => false,
        true if first.is_symlink() => fs::read_link(a).ok() == fs::read_link(b).ok(),
        true if first.len() > LARGEST_COMPARED => first.modified().ok() == second.modified().ok(),
        true => fs::read(a).ok() == fs::read(b).ok(),
    }
}
