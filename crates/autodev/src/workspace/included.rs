//! `.worktreeinclude`: the ignored files of the user's that each workspace gets a copy of.
//!
//! It has the syntax of `.gitignore`. A file is copied if it matches, and git ignores it.

use std::path::Path;

use codeauto_core::internal::TextFile;
use codeauto_core::internal::user_file::read_text;
use codeauto_sys::fs::if_exists;

use super::kinds;
use crate::disk;
use crate::error::{Result, refuse};
use crate::git::{Origin, file_name, names};
use crate::state::is_ours;

pub(crate) const INCLUDE_FILE: &str = ".worktreeinclude";
const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 4 << 30;
/// SQLite keeps a part of a database in this file beside it.
const JOURNAL_ENDING: &str = "-wal";

#[derive(Default)]
pub(crate) struct IncludeList {
    pub(crate) patterns: Vec<String>,
    /// The files to copy.
    pub(crate) files: Vec<String>,
    /// What matches and is not copied, a sentence each.
    pub(crate) warnings: Vec<String>,
    /// It names a virtual environment, which can only be borrowed.
    pub(crate) has_environment: bool,
}

impl IncludeList {
    pub(crate) fn read(origin: &Origin) -> Result<Self> {
        let text = read_text(&origin.file(INCLUDE_FILE))?.unwrap_or_default();
        let is_pattern = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
        let patterns = Vec::from_iter(text.lines().filter(is_pattern).map(str::to_owned));
        let mut list = Self { patterns, ..Self::default() };
        if list.patterns.is_empty() {
            return Ok(list);
        }
        let matches = list.matches(origin)?;
        let ignored = std::collections::BTreeSet::from_iter(origin.git.ignored(&matches)?);
        for path in matches {
            let mut folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
            if folders.any(|folder| kinds::is_environment(origin.root(), folder)) {
                list.has_environment = true;
            } else if !ignored.contains(&path) {
                list.warnings
                    .push(format!("{path} is not copied, because git does not ignore it."));
            } else if origin.file(&path).is_dir() && !kinds::is_dependencies(origin.root(), &path) {
                list.warnings.push(format!(
                    "{path} is not copied: it is a repository, or a link to a folder."
                ));
            } else {
                list.files.push(path);
            }
        }
        Ok(list)
    }

    /// A pattern such as `.env` is not meant for the packages that happen to have such a file.
    fn matches(&self, origin: &Origin) -> Result<Vec<String>> {
        let options = Vec::from_iter(
            self.patterns.iter().map(|line| format!("--exclude={}", line.trim_end())),
        );
        let mut arguments = vec!["ls-files", "-z", "--others", "--ignored"];
        arguments.extend(options.iter().map(String::as_str));
        let mut paths = origin.git.list(&arguments)?;
        let is_meant = |path: &String| {
            let mut folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
            let installed = folders.find(|folder| kinds::is_dependencies(origin.root(), folder));
            let is_named =
                |folder| self.patterns.iter().any(|line| line.contains(file_name(folder)));
            !is_ours(path) && installed.is_none_or(is_named)
        };
        paths.retain(is_meant);
        Ok(paths)
    }

    /// Adds a line for each of `paths` to the user's file, and keeps its line ends.
    pub(crate) fn extend(origin: &Origin, paths: &[String]) -> Result<()> {
        let path = origin.file(INCLUDE_FILE);
        let bytes = if_exists(fs_err::read(&path))?.unwrap_or_default();
        let file = TextFile::decode(&bytes).or_else(refuse)?;
        let mut text = file.text().to_vec();
        if !text.is_empty() && !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        for path in paths {
            text.extend(names::to_bytes(&Self::pattern_for(path)));
            text.push(b'\n');
        }
        disk::write(&path, &file.encode(&text).or_else(refuse)?)
    }

    /// One that matches nothing else.
    pub(crate) fn pattern_for(path: &str) -> String {
        let mut pattern = "/".to_owned();
        for character in path.chars() {
            if "\\*?[".contains(character) {
                pattern.push('\\');
            }
            pattern.push(character);
        }
        pattern
    }
}

/// Makes `folder` hold the user's `files`, and nothing else.
pub(super) fn copy(origin: &Origin, files: &[String], folder: &Path) -> Result<()> {
    let size_of = |path: &String| origin.file(path).metadata().map_or(0, |file| file.len());
    if files.len() > MAX_FILES || files.iter().map(size_of).sum::<u64>() > MAX_BYTES {
        return refuse(format!(
            "{INCLUDE_FILE} lists more than {MAX_FILES} files or {} GiB. List less, and have --setup make the rest.",
            MAX_BYTES >> 30
        ));
    }
    disk::remove(folder)?;
    for path in files {
        for path in [path.clone(), format!("{path}{JOURNAL_ENDING}")] {
            let mut source = origin.file(&path);
            // Through a link, a check could write to the user's own file. Those among packages lead to each other.
            if !kinds::is_dependencies(origin.root(), &path) {
                source = disk::resolve(&source)?;
            }
            // The user may remove a file at any moment.
            if source.is_file() || source.is_symlink() {
                let copied =
                    codeauto_sys::fs::copy_faithfully(&source, &names::below(folder, &path));
                disk::naming(&source, if_exists(copied))?;
            }
        }
    }
    Ok(())
}
