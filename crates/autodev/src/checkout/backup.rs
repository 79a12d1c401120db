//! Copies of the files that git cannot give back. They are plain files, so nothing can push them.
//!
//! Whatever is moved or replaced is set aside, in every version, and the user is told where.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use codeauto_core::internal::text::digest;
use codeauto_sys::fs::{copy_faithfully, if_exists};
use codeauto_sys::short_id;

use crate::error::{At, Result};
use crate::state::reporter::Reporter;
use crate::state::store::{Store, remove_file};

/// A larger file is compared by size and time alone.
const MAX_COMPARED_BYTES: u64 = 1 << 20;
/// A larger file is kept as a hard link, which guards it against deletion only.
const MAX_COPIED_BYTES: u64 = 256 << 20;

pub(super) struct FileBackup {
    copies: PathBuf,
    aside: PathBuf,
    root: PathBuf,
    reporter: Reporter,
    told: RefCell<HashSet<String>>,
}

impl FileBackup {
    pub(super) fn new(store: &Store, root: &Path, reporter: &Reporter) -> Self {
        Self {
            copies: store.path("copies"),
            aside: store.lasting_path("set-aside"),
            root: root.to_owned(),
            reporter: reporter.clone(),
            told: RefCell::default(),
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
            stale.remove(&self.copy_of(&path));
            self.update(&path)?;
        }
        for copy in stale {
            remove_file(&copy)?;
        }
        Ok(())
    }

    /// Makes the backup hold `path` as it is now, which may be absent.
    pub(super) fn update(&self, path: &Path) -> Result<()> {
        let copy = self.copy_of(path);
        let Some(file) =
            fs::symlink_metadata(path).ok().filter(|file| file.is_file() || file.is_symlink())
        else {
            return remove_file(&copy);
        };
        if are_same(path, &copy) {
            return Ok(());
        }
        let is_linked = file.len() > MAX_COPIED_BYTES
            && remove_file(&copy).is_ok()
            && fs::hard_link(path, &copy).is_ok();
        // Its owner may remove it at any moment.
        if is_linked { Ok(()) } else { if_exists(copy_faithfully(path, &copy)).map(drop).at(path) }
    }

    pub(super) fn has_changed(&self, path: &Path) -> bool {
        let copy = self.copy_of(path);
        [path, &copy].iter().any(|path| fs::symlink_metadata(path).is_ok())
            && !are_same(path, &copy)
    }

    /// Whether the file is what it was, and more. Nothing of it is lost then.
    pub(super) fn has_only_grown(&self, path: &Path) -> bool {
        let starts_with_copy = || -> io::Result<bool> {
            let old = fs::read(self.copy_of(path))?;
            let mut start = Vec::new();
            fs::File::open(path)?.take(old.len() as u64).read_to_end(&mut start)?;
            Ok(start == old)
        };
        path.is_file() && starts_with_copy().unwrap_or(false)
    }

    /// After the repository has moved, finds the copy of `old` under `new`.
    pub(super) fn rename(&self, old: &Path, new: &Path) -> Result<()> {
        if_exists(fs::rename(self.copy_of(old), self.copy_of(new))).map(drop).at(new)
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
        if !self.has_changed(path) {
            return Ok(false);
        }
        if fs::symlink_metadata(path).is_ok() {
            self.set_aside(path)?;
        }
        if_exists(copy_faithfully(&self.copy_of(path), path)).at(path)?;
        Ok(true)
    }

    /// Moves a file or folder out of the tree, and says where to.
    pub(super) fn set_aside(&self, path: &Path) -> Result<()> {
        let place = self.store_as(path, "by-attempts", path)?;
        self.tell(format!(
            "{} was taken out, and is kept at {}",
            self.name_of(path).display(),
            place.display()
        ));
        Ok(())
    }

    /// Moves a file that changed during a check out of the tree. That is routine, so it is not told.
    pub(super) fn set_aside_after_check(&self, path: &Path) -> Result<PathBuf> {
        self.store_as(path, "by-verify", path)
    }

    /// Keeps the backup's version of a file that has changed and stays so. `None` if it had none.
    pub(super) fn keep_earlier(&self, path: &Path) -> Result<Option<PathBuf>> {
        let copy = self.copy_of(path);
        fs::symlink_metadata(&copy)
            .is_ok()
            .then(|| self.store_as(&copy, "earlier", path))
            .transpose()
    }

    /// Says each thing once.
    pub(super) fn tell(&self, note: String) {
        if self.told.borrow_mut().insert(note.clone()) {
            self.reporter.note(format!("  {note}"));
        }
    }

    /// Moves `source` to a place named after `path`. The same content always gets the same place, and
    /// other content never does.
    fn store_as(&self, source: &Path, folder: &str, path: &Path) -> Result<PathBuf> {
        let source: PathBuf = source.components().collect();
        let is_free = |place: &PathBuf| {
            !place.ancestors().skip(1).any(Path::is_file)
                && (fs::symlink_metadata(place).is_err() || are_same(&source, place))
        };
        let (folder, name) = (self.aside.join(folder), self.name_of(path));
        let by_content = || {
            let is_small = source
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= MAX_COMPARED_BYTES);
            let bytes = is_small.then(|| fs::read(&source).ok())??;
            Some(folder.join(&digest(&bytes)[..12]).join(&name)).filter(is_free)
        };
        let place = Some(folder.join(&name)).filter(is_free).or_else(by_content);
        let place = place.unwrap_or_else(|| folder.join(short_id()).join(&name));
        if let Some(folder) = place.parent() {
            fs::create_dir_all(folder).at(folder)?;
        }
        relocate(&source, &place).at(&source)?;
        Ok(place)
    }

    fn name_of(&self, path: &Path) -> PathBuf {
        let name = path.strip_prefix(&self.root).ok().or(path.file_name().map(Path::new));
        name.unwrap_or(path).components().collect()
    }
}

/// How a repository has moved since its backup was made, which goes by whole paths.
pub(super) struct Move {
    old: PathBuf,
    new: PathBuf,
}

impl Move {
    /// From the two paths of a file in git's folder.
    pub(super) fn between(old: &Path, new: &Path) -> Self {
        let repository = |file: &Path| {
            let git_folder = file.ancestors().find(|folder| folder.ends_with(".git"));
            git_folder.unwrap_or(file).with_file_name("")
        };
        Self { old: repository(old), new: repository(new) }
    }

    pub(super) fn old_place_of(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.new).map_or(path.to_owned(), |inside| self.old.join(inside))
    }

    /// Gives a stored path its new place.
    pub(super) fn follow(&self, path: &mut PathBuf, backup: &FileBackup) -> Result<()> {
        if let Ok(inside) = path.strip_prefix(&self.old) {
            let new = self.new.join(inside);
            backup.rename(path, &new)?;
            *path = new;
        }
        Ok(())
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
    if facts(&first) != facts(&second) || first.is_dir() {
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
