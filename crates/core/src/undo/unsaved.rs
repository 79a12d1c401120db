//! What is there when a turn begins, and is in no snapshot: what git ignores, and what is too large.
//!
//! Undo cannot bring such a file back. Nor may it take one for new when the turn brings it into view.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use codeauto_sys::fs::write_private;
use codeauto_sys::worktree::folders_of;
use serde::{Deserialize, Serialize};

use super::files::{EXCLUDED_NAMES, Files};
use crate::base::Host;

/// It waits in a file until the turn ends, because the process may die before that.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Unsaved(BTreeMap<String, Entry>);

#[derive(Serialize, Deserialize)]
struct Entry {
    /// `None` for a folder, which is not looked into.
    stamp: Option<(u64, SystemTime)>,
    is_ignored: bool,
}

impl Unsaved {
    /// `stored` are the files that the snapshot has.
    pub(super) fn find(host: &Host, files: &Files, stored: &BTreeSet<String>) -> Self {
        let mut all = BTreeMap::new();
        for folder in &files.folders {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let path = host.show(&entry.path());
                let is_excluded = EXCLUDED_NAMES.iter().any(|name| entry.file_name() == *name);
                if !stored.contains(&path) && !files.folders.contains(&entry.path()) && !is_excluded
                {
                    let is_ignored = !files.paths.contains(&path);
                    all.insert(path, Entry { stamp: stamp(&entry.path()), is_ignored });
                }
            }
        }
        Self(all)
    }

    pub(super) fn save(&self, host: &Host, session: &str) -> io::Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        write_private(&file(host, session), &serde_json::to_vec(self)?)
    }

    pub(super) fn take(host: &Host, session: &str) -> io::Result<Self> {
        let file = file(host, session);
        if !file.exists() {
            return Ok(Self::default());
        }
        let unsaved = serde_json::from_slice(&fs::read(&file)?)?;
        fs::remove_file(file)?;
        Ok(unsaved)
    }

    /// Whether something may have been at `path`.
    pub(super) fn covers(&self, path: &str) -> bool {
        self.0.contains_key(path) || folders_of(path).any(|folder| self.0.contains_key(folder))
    }

    /// Those that have changed or are gone. A test that only rewrites its own ignored files makes no turn
    /// worth undoing, so such a change counts only beside others.
    pub(super) fn lost(&self, host: &Host, has_other_changes: bool) -> Vec<String> {
        let mut lost = Vec::new();
        for (path, entry) in &self.0 {
            let file = host.workspace.join(path);
            let is_gone = file.symlink_metadata().is_err();
            let counts = has_other_changes || !entry.is_ignored;
            if is_gone || (counts && stamp(&file) != entry.stamp) {
                lost.push(path.clone());
            }
        }
        lost
    }
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let file = path.symlink_metadata().ok().filter(|file| !file.is_dir())?;
    // A time before 1970 cannot be stored.
    Some((file.len(), file.modified().ok()?.max(SystemTime::UNIX_EPOCH)))
}

fn file(host: &Host, session: &str) -> PathBuf {
    host.snapshots().join(format!("unsaved-{session}.json"))
}
