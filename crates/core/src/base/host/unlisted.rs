//! The files that codeauto keeps inside a project, out of git's sight.

use std::path::Path;
use std::{fs, io};

use codeauto_sys::fs::write_preserving;

/// Writes `.codeauto/FOLDER/FILE` in a project so that it never shows in `git status`.
pub fn write_unlisted(path: &Path, bytes: &[u8]) -> io::Result<()> {
    refuse_links(path)?;
    path.parent().map_or(Ok(()), hide_from_git)?;
    write_preserving(path, bytes)
}

pub fn hide_from_git(folder: &Path) -> io::Result<()> {
    let rules = folder.join(".gitignore");
    if fs::symlink_metadata(&rules).is_ok() {
        return Ok(());
    }
    match write_preserving(&rules, b"*\n") {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        written => written,
    }
}

/// A clone could bring a link into its `.codeauto`, to have us read or overwrite some other file.
pub(crate) fn refuse_links(path: &Path) -> io::Result<()> {
    let Some(link) = path.ancestors().take(3).find(|path| path.is_symlink()) else { return Ok(()) };
    let link = link.display();
    Err(io::Error::other(format!("{link} is a link, where codeauto keeps its own files")))
}
