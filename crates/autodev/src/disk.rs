//! The operations on files that `fs_err` does not have. Each error names its file.

use std::io;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::{self as sys, Lock, if_exists};
use serde::Serialize;
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use crate::error::{Error, Result, refuse};

pub(crate) fn naming<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| Error::Failed(format!("{}: {error}", path.display())))
}

/// Where the absolute `path` really leads.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    naming(path, sys::resolve(path))
}

/// Replaces or creates a file, and keeps its mode and its owner.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    naming(path, sys::write_preserving(path, bytes))
}

/// Writes one of our own files so that it outlasts a loss of power.
pub(crate) fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    naming(path, sys::write_private(path, bytes))
}

/// Copies a file or a link, with its mode and its time.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    naming(from, sys::copy_faithfully(from, to))
}

/// Removes a file, a link or a whole folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    naming(path, sys::remove_all(path))
}

pub(crate) fn try_lock(path: &Path) -> Result<Option<Lock>> {
    naming(path, Lock::try_acquire(path))
}

/// Unlike `Path::exists`, this is also true of a link that leads nowhere.
pub(crate) fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether a folder between `root` and `path` is a link or a file. A write to `path` could then land
/// anywhere, or fail.
pub(crate) fn is_blocked(root: &Path, path: &Path) -> bool {
    let is_no_folder = |folder: &Path| folder.symlink_metadata().is_ok_and(|it| !it.is_dir());
    path.ancestors().skip(1).take_while(|folder| *folder != root).any(is_no_folder)
}

/// What is in a folder, sorted. One that does not exist is empty.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in if_exists(fs_err::read_dir(folder))?.into_iter().flatten() {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

/// The files and links at or below `path`, sorted. No link is followed.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if !is_taken(path) {
        return Ok(files);
    }
    for entry in WalkDir::new(path).follow_root_links(false).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() || entry.file_type().is_symlink() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Copies each file below `from` to the same place below `to`.
pub(crate) fn copy_all(from: &Path, to: &Path) -> Result<()> {
    for file in files(from)? {
        if let Ok(inside) = file.strip_prefix(from) {
            // Joining an empty path would add a slash to a file's name.
            copy(&file, &PathBuf::from_iter(to.join(inside).components()))?;
        }
    }
    Ok(())
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = if_exists(fs_err::read(path))? else { return Ok(None) };
    serde_json::from_slice(&bytes).or_else(|error| damaged(path, &error))
}

pub(crate) fn damaged<T>(path: &Path, problem: &dyn std::fmt::Display) -> Result<T> {
    refuse(format!(
        "{} is damaged: {problem}. Remove it to start anew; the branch keeps the work.",
        path.display()
    ))
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string_pretty(value)? + "\n").into_bytes())
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_durably(path, &to_json(value)?)
}
