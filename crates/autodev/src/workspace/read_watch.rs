//! Finds out which files a command reads, by their times of access.

use std::collections::BTreeSet;
use std::fs::{File, FileTimes};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::git::names;

pub(crate) struct ReadWatch {
    root: PathBuf,
    paths: Vec<String>,
}

impl ReadWatch {
    /// `paths` are files below `root`.
    pub(crate) fn start(root: &Path, mut paths: Vec<String>) -> Self {
        paths.retain(|path| mark_as_unread(&names::below(root, path)).is_ok());
        Self { root: root.to_owned(), paths }
    }

    /// `None` if the file system does not tell.
    pub(crate) fn files_read(self) -> Option<BTreeSet<String>> {
        let mut read = BTreeSet::new();
        for path in self.paths {
            if was_read(&names::below(&self.root, &path)) {
                read.insert(path);
            }
        }
        // The probe lies beside the files, where no command sees it.
        shows_reads(&self.root.with_file_name(".read-probe")).unwrap_or(false).then_some(read)
    }
}

fn mark_as_unread(file: &Path) -> io::Result<()> {
    File::open(file)?.set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH))
}

fn was_read(file: &Path) -> bool {
    file.metadata().and_then(|it| it.accessed()).is_ok_and(|time| time > SystemTime::UNIX_EPOCH)
}

fn shows_reads(probe: &Path) -> io::Result<bool> {
    std::fs::write(probe, "\n")?;
    mark_as_unread(probe)?;
    File::open(probe)?.read_exact(&mut [0])?;
    Ok(was_read(probe))
}
