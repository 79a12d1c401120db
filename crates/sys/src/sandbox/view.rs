//! The files that a sealed command sees. To mount them takes `bwrap` ten times as long as a short command
//! runs, so commands with the same limits share one mount namespace.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::SystemTime;

use super::Limits;

/// It stays until we have opened its namespaces, which then last without it.
pub(super) const HOLDER: [&str; 3] = ["/bin/sh", "-c", "echo $$; read line"];

pub(super) struct View {
    pub(super) key: Key,
    /// The mounts, and a user namespace that has no power over them or over other views' processes.
    pub(super) namespaces: [Arc<File>; 2],
}

/// A mount belongs to a file and not to its name. So a view is out of date once a file is replaced.
#[derive(PartialEq)]
pub(super) struct Key {
    arguments: Vec<OsString>,
    files: Vec<Option<Identity>>,
}

#[derive(PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
    /// The number of an inode is used again, so its times tell the files apart.
    created: Option<SystemTime>,
    /// Not for a folder, where it changes with each entry.
    changed: Option<(i64, i64)>,
}

impl Key {
    pub(super) fn of(bwrap: &Command, limits: &Limits) -> Self {
        let identity = |path: &Path| {
            let file = path.metadata().ok()?;
            let changed = (!file.is_dir()).then(|| (file.ctime(), file.ctime_nsec()));
            let created = file.created().ok();
            Some(Identity { device: file.dev(), inode: file.ino(), created, changed })
        };
        Self {
            arguments: bwrap.get_args().map(OsString::from).collect(),
            files: limits.in_order().into_iter().map(|(path, _)| identity(path)).collect(),
        }
    }
}

impl View {
    /// `bwrap` runs [`HOLDER`], whose number `processes` has a folder for. The error is what `bwrap` has said.
    pub(super) fn open(mut bwrap: Command, key: Key, processes: &Path) -> io::Result<Self> {
        bwrap.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut holder = bwrap.spawn()?;
        let mut number = String::new();
        if let Some(output) = holder.stdout.take() {
            BufReader::new(output).read_line(&mut number)?;
        }
        let folder = processes.join(number.trim()).join("ns");
        let [mounts, user] = ["mnt", "user"].map(|name| File::open(folder.join(name)));
        if let Some(mut input) = holder.stdin.take() {
            // If it has ended, its status says so.
            let _ = input.write_all(b"\n");
        }
        // Had it ended sooner, the number could have been another process's.
        let ending = holder.wait_with_output()?;
        if !ending.status.success() {
            return Err(io::Error::other(
                String::from_utf8_lossy(&ending.stderr).trim().to_owned(),
            ));
        }
        Ok(Self { key, namespaces: [Arc::new(mounts?), Arc::new(user?)] })
    }
}
