//! The files of a workspace that are not ignored.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::base::{Error, Host};

const MAX_FILES: usize = 100_000;
/// Left out even where no rule ignores them.
pub(super) const EXCLUDED_NAMES: [&str; 4] = [".git", ".venv", "__pycache__", "node_modules"];
/// What we write in a project's `.codeauto` is no change of the turn's.
const OUR_FOLDERS: [&str; 3] = ["compacted", "reflections", "bullets"];

#[derive(Default)]
pub(super) struct Files {
    /// From the workspace.
    pub(super) paths: BTreeSet<String>,
    /// Those that were looked into.
    pub(super) folders: BTreeSet<PathBuf>,
}

impl Files {
    /// Git's own walk would stop at repositories within the workspace, and miss the rules above it.
    pub(super) fn of(host: &Host) -> Result<Self, Error> {
        let home = host.home.clone();
        let is_wanted = move |entry: &ignore::DirEntry| {
            let is_ours = entry.path().parent().is_some_and(|folder| folder.ends_with(".codeauto"));
            let is_among = |names: &[&str]| names.iter().any(|name| entry.file_name() == *name);
            !(entry.path() == home
                || is_among(&EXCLUDED_NAMES)
                || is_ours && is_among(&OUR_FOLDERS))
        };
        let walk = ignore::WalkBuilder::new(&host.workspace)
            .hidden(false)
            .ignore(false)
            .require_git(host.checkout().join(".git").exists())
            .filter_entry(is_wanted)
            .build();
        let mut files = Self::default();
        for entry in walk.flatten() {
            match entry.file_type() {
                Some(kind) if kind.is_dir() => files.folders.insert(entry.into_path()),
                Some(kind) if kind.is_file() || kind.is_symlink() => {
                    files.paths.insert(host.show(entry.path()))
                }
                _ => continue,
            };
            if files.paths.len() > MAX_FILES {
                let workspace = host.workspace.display();
                return Err(Error::Session(format!(
                    "{workspace}: over {MAX_FILES} of its files are not ignored"
                )));
            }
        }
        Ok(files)
    }
}
