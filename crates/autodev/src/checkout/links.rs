//! Guards the folders that git ignores as a whole, such as `data/`, against deletion.
//!
//! They may be too large to copy, so each file gets a hard link for as long as an outside coder works.
//! The built-in agent needs none, because it may not run a command such as `git clean`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use codeauto_sys::short_id;

use super::backup::FileBackup;
use crate::error::{At, Result};
use crate::state::store::{Store, remove_folder};

const MAX_FILES: usize = 50_000;

/// A tree like the checkout's, with links for files. It is on disk, so it outlasts a crash.
pub(super) struct Links<'a> {
    root: &'a Path,
    links: PathBuf,
    aside: PathBuf,
    backup: &'a FileBackup,
}

impl<'a> Links<'a> {
    pub(super) fn new(root: &'a Path, store: &Store, backup: &'a FileBackup) -> Self {
        let (links, aside) = (store.path("links"), store.lasting_path("set-aside/deleted"));
        Self { root, links, aside, backup }
    }

    /// A folder that cannot be guarded is named, and the work goes on.
    pub(super) fn make(&self, folders: &[&String]) {
        let mut room = MAX_FILES;
        for folder in folders {
            let files = Vec::from_iter(files_below(&self.root.join(folder)).take(room + 1));
            let linked = match room.checked_sub(files.len()) {
                Some(left) => {
                    room = left;
                    files.iter().try_for_each(|file| self.link(file))
                }
                None => Err(io::Error::other(format!("there are over {MAX_FILES} ignored files"))),
            };
            if let Err(error) = linked {
                self.backup.tell(format!(
                    "{folder} is not guarded against deletion, which --worktree would mend: {error}"
                ));
            }
        }
    }

    fn link(&self, file: &Path) -> io::Result<()> {
        let link = self.links.join(file.strip_prefix(self.root).unwrap_or(file));
        link.parent().map_or(Ok(()), fs::create_dir_all)?;
        match fs::hard_link(file, link) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        }
    }

    /// Puts back each of `folders` that is gone. A file that is missing from one that is still there
    /// may be a build's old output, so that is only kept.
    pub(super) fn restore(&self, folders: &[&String]) -> Result<()> {
        if !self.links.exists() {
            return Ok(());
        }
        let aside = self.aside.join(short_id());
        for folder in folders {
            let (original, links) = (self.root.join(folder), self.links.join(folder));
            let is_gone = files_below(&original).next().is_none();
            let (target, mut has_lost) =
                (if is_gone { original.clone() } else { aside.join(folder) }, false);
            for link in Vec::from_iter(files_below(&links)) {
                let name = link.strip_prefix(&links).unwrap_or(&link);
                if original.join(name).symlink_metadata().is_err() {
                    let file = target.join(name);
                    file.parent().map_or(Ok(()), fs::create_dir_all).at(&file)?;
                    fs::rename(&link, &file).at(&file)?;
                    has_lost = true;
                }
            }
            match (has_lost, is_gone) {
                (true, true) => self.backup.tell(format!("{folder} was deleted, and is put back")),
                (true, false) => self.backup.tell(format!(
                    "Files were deleted from {folder}, and are kept at {}",
                    target.display()
                )),
                (false, _) => {}
            }
        }
        remove_folder(&self.links)
    }
}

fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    files.map(ignore::DirEntry::into_path)
}
