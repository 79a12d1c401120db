//! Snapshots of a workspace, as trees in a git repository of our own. The user's repository, if
//! there is one, is never changed. Its ignore rules count, and its objects spare us storing them again.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, SystemTime};

use codeauto_sys::fs::{Lock, changed_at, write_preserving};
use codeauto_sys::process::{nul_ended, output_with_input, split_nul_ended};
use codeauto_sys::worktree::{self, folders_of, has_file};
use jiff::Timestamp;

use super::files::Files;
use super::unsaved::Unsaved;
use crate::base::host::git_folders;
use crate::base::{Error, Host};
use crate::session::Checkpoint;

const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_GROWTH_BYTES: u64 = 1 << 30;
/// File times come from a coarser clock than ours, which lags.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

pub(super) struct Snapshots<'a> {
    host: &'a Host,
    repository: PathBuf,
    _lock: Lock,
}

pub(super) struct Closed {
    /// It has the files that undo is to leave alone as they were before the turn.
    pub(super) tree: String,
    /// What has changed outside all calls.
    pub(super) others: Vec<String>,
    pub(super) unsaved: Vec<String>,
}

pub(super) struct Reverted {
    pub(super) restored: Vec<String>,
    /// Where later changes are in the way.
    pub(super) kept: Vec<String>,
    /// What a turn only brought into view, and what may be the only copy.
    pub(super) older: Vec<String>,
    /// Of the reverting itself.
    pub(super) checkpoint: Checkpoint,
}

impl<'a> Snapshots<'a> {
    pub(super) fn of(host: &'a Host) -> Result<Self, Error> {
        let repository = host.snapshots();
        let _lock = Lock::acquire(&repository).map_err(|error| failure(&repository, error))?;
        let snapshots = Self { host, repository, _lock };
        let attributes = snapshots.repository.join("info/attributes");
        if !attributes.exists() {
            snapshots.git(&["init", "--quiet", "--template=", "--shared=0600"], b"")?;
            link_objects(host, &snapshots.repository);
            write_preserving(&attributes, b"* -text -filter -ident -working-tree-encoding\n")
                .map_err(|error| failure(&attributes, error))?;
        }
        // We hold the lock, so this one was left by a crash.
        let _ = fs::remove_file(snapshots.repository.join("index.lock"));
        Ok(snapshots)
    }

    /// A tree of all files that are not ignored, of those that were in the last one, and of `also`.
    pub(super) fn take(&self, also: &[PathBuf]) -> Result<String, Error> {
        self.store(&Files::of(self.host)?, also)
    }

    /// The same at the start of a turn of this session, for which it notes what the tree lacks.
    pub(super) fn take_first(&self, also: &[PathBuf], session: &str) -> Result<String, Error> {
        let files = Files::of(self.host)?;
        let tree = self.store(&files, also)?;
        let stored = BTreeSet::from_iter(self.paths(&["ls-files", "-z"])?);
        let unsaved = Unsaved::find(self.host, &files, &stored);
        unsaved.save(self.host, session).map_err(|error| failure(&self.repository, error))?;
        Ok(tree)
    }

    fn store(&self, files: &Files, also: &[PathBuf]) -> Result<String, Error> {
        let known: BTreeSet<_> = self.paths(&["ls-files", "-z"])?.into_iter().collect();
        let mut paths: BTreeSet<_> = files
            .paths
            .iter()
            .cloned()
            .chain(also.iter().map(|path| self.host.show(path)))
            .collect();
        let mut growth = 0;
        paths.retain(|path| {
            if known.contains(path) {
                return false;
            }
            let size = self.file_at(path).map_or(0, |file| file.len());
            growth += if size <= MAX_FILE_BYTES { size } else { 0 };
            size <= MAX_FILE_BYTES
        });
        if growth > MAX_GROWTH_BYTES {
            return Err(failure(&self.host.workspace, "over 1 GiB of its files are not ignored"));
        }
        // The first snapshot has every file to stage. Git objects to one that it cannot store, so they
        // are looked at one by one only then.
        if known.is_empty()
            && let Ok(tree) =
                worktree::stage(&paths, |_| true, |arguments, input| self.git(arguments, input))
        {
            return Ok(tree);
        }
        let touched = self.paths(&["diff-files", "-z", "--name-only"])?;
        self.stage(touched.iter().chain(&paths))
    }

    /// `tree` with those of `paths` that it lacks only because they are ignored.
    pub(super) fn add_ignored(&self, tree: &str, paths: &[PathBuf]) -> Result<String, Error> {
        let existing: Vec<_> = paths
            .iter()
            .filter(|path| path.is_file())
            .map(|path| self.host.show(path))
            .filter(|path| self.mode_and_blob(tree, path).is_none())
            .collect();
        if existing.is_empty() {
            return Ok(tree.to_owned());
        }
        let visible = Files::of(self.host)?.paths;
        self.git(&["read-tree", "--reset", tree], b"")?;
        self.stage(existing.iter().filter(|path| !visible.contains(*path)))
    }

    /// Takes the snapshot that ends a turn. `written` are the files that its tools have written, in `calls`.
    pub(super) fn take_last(
        &self,
        turn: &Checkpoint,
        written: &[PathBuf],
        calls: &[Range<SystemTime>],
        session: &str,
    ) -> Result<Closed, Error> {
        let after = self.take(written)?;
        let earlier =
            Unsaved::take(self.host, session).map_err(|error| failure(&self.repository, error))?;
        let is_others = |path: &String| {
            // A deletion has no time. To undo one loses nothing.
            let Some(file) = self.file_at(path) else {
                return false;
            };
            let time = changed_at(&file);
            // A file in a folder that was moved keeps an older time.
            time > SystemTime::from(turn.time)
                && !calls.iter().any(|call| call.start <= time + CLOCK_SLACK && time <= call.end)
        };
        let (others, own): (Vec<_>, Vec<_>) =
            self.changed(&turn.before, &after)?.into_iter().partition(is_others);
        let mut unsaved = earlier.lost(self.host, !own.is_empty());
        unsaved.retain(|path| !is_others(path));
        // A tool has seen whether its file was there, and the first tree has it if it could be stored.
        let is_written = |path: &String| written.contains(&self.host.workspace.join(path));
        let in_view = own.into_iter().filter(|path| earlier.covers(path) && !is_written(path));
        unsaved.extend(in_view);
        unsaved.sort();
        unsaved.dedup();
        if !unsaved.is_empty() {
            let stored = BTreeSet::from_iter(self.paths(&[
                "ls-tree",
                "-r",
                "-z",
                "--name-only",
                &turn.before,
            ])?);
            unsaved.retain(|path| !stored.contains(path));
        }
        let is_file = |path: &&String| self.file_at(path).is_some();
        let left_alone = nul_ended(others.iter().chain(unsaved.iter().filter(is_file)));
        if left_alone.is_empty() {
            return Ok(Closed { tree: after, others, unsaved });
        }
        let reset =
            ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", &turn.before];
        self.git(&reset, &left_alone)?;
        let tree = String::from_utf8_lossy(&self.git(&["write-tree"], b"")?).trim().to_owned();
        Ok(Closed { tree, others, unsaved })
    }

    /// Packs the `kept` trees, and removes all others but those that a turn may be about to record.
    pub(super) fn collect_garbage(&self, kept: &BTreeSet<String>) -> Result<(), Error> {
        let names = String::from_iter(kept.iter().map(|id| format!("{id}\n")));
        let found =
            self.git(&["cat-file", "--batch-check=%(objecttype) %(objectname)"], names.as_bytes())?;
        let mut updates = String::new();
        for name in String::from_utf8_lossy(
            &self.git(&["for-each-ref", "--format=%(refname:lstrip=2)"], b"")?,
        )
        .lines()
        {
            if !kept.contains(name) {
                updates.push_str(&format!("delete refs/kept/{name}\n"));
            }
        }
        for id in
            String::from_utf8_lossy(&found).lines().filter_map(|line| line.strip_prefix("tree "))
        {
            updates.push_str(&format!("update refs/kept/{id} {id}\n"));
        }
        self.git(&["update-ref", "--stdin"], updates.as_bytes())?;
        self.git(&["gc", "--quiet", "--prune=10.minutes.ago"], b"").map(drop)
    }

    pub(super) fn diff(&self, checkpoint: &Checkpoint) -> Result<String, Error> {
        let diff =
            self.git(&["diff-tree", "-p", "-M", &checkpoint.before, &checkpoint.after], b"")?;
        Ok(String::from_utf8_lossy(&diff).into_owned())
    }

    /// Reverts the checkpoints, the last first.
    pub(super) fn revert(&self, checkpoints: &[Checkpoint]) -> Result<Reverted, Error> {
        let is_kept = |tree: &String| self.git(&["cat-file", "-e", tree], b"").is_ok();
        if !checkpoints.iter().all(|it| is_kept(&it.before) && is_kept(&it.after)) {
            let problem = "the snapshots of that turn have been removed, so no file was changed";
            return Err(Error::Session(problem.to_owned()));
        }
        let changed: Vec<_> = checkpoints
            .iter()
            .map(|checkpoint| self.changed(&checkpoint.before, &checkpoint.after))
            .collect::<Result<_, _>>()?;
        let all: Vec<_> =
            changed.iter().flatten().map(|path| self.host.workspace.join(path)).collect();
        let (start, time) = (self.take(&all)?, Timestamp::now());
        let (mut now, mut kept, mut older) = (start.clone(), BTreeSet::new(), Vec::new());
        for (checkpoint, paths) in checkpoints.iter().zip(changed).rev() {
            let since = self.changed(&checkpoint.after, &now)?;
            // Has the path changed again since, or anything below it, or a file in place of its folder?
            let is_touched = |path: &String| {
                let as_folder = format!("{path}/");
                let next = since.range(as_folder.clone()..).next();
                since.contains(path)
                    || next.is_some_and(|next| next.starts_with(&as_folder))
                    || folders_of(path).any(|folder| {
                        since.contains(folder) && self.mode_and_blob(&now, folder).is_some()
                    })
            };
            let (touched, mut plain): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_touched);
            older.extend(self.take_out_older_files(checkpoint, &mut plain)?);
            worktree::restore(&checkpoint.before, &plain, |arguments, input| {
                self.git(arguments, input)
            })?;
            for path in touched {
                if self.merge(checkpoint, &now, &path).is_none() {
                    kept.insert(path);
                }
            }
            now = self.take(&all)?;
        }
        Ok(Reverted {
            restored: self.changed(&start, &now)?.into_iter().collect(),
            kept: kept.into_iter().collect(),
            older,
            checkpoint: Checkpoint { before: start, after: now, time, unsaved: Vec::new() },
        })
    }

    /// A file looks new to a checkpoint if the turn stopped ignoring it, or moved it in from a place that
    /// is ignored. The earlier tree could not give it back, so it is taken out of `paths` and returned.
    fn take_out_older_files(
        &self,
        checkpoint: &Checkpoint,
        paths: &mut Vec<String>,
    ) -> Result<Vec<String>, Error> {
        let is_older = |path: &String| {
            let modified = self.file_at(path).and_then(|file| file.modified().ok());
            modified
                .is_some_and(|modified| modified + CLOCK_SLACK < SystemTime::from(checkpoint.time))
        };
        let mut older: Vec<_> = paths.iter().filter(|path| is_older(path)).cloned().collect();
        if !older.is_empty() {
            let earlier =
                self.paths(&["ls-tree", "-r", "-z", "--object-only", &checkpoint.before])?;
            older.retain(|path| {
                self.mode_and_blob(&checkpoint.after, path)
                    .is_some_and(|(_, blob)| !earlier.contains(&blob))
            });
        }
        paths.retain(|path| !older.contains(path));
        Ok(older)
    }

    /// Reverts the checkpoint's change to a file that has changed again. `None` if the two collide.
    fn merge(&self, checkpoint: &Checkpoint, now: &str, path: &str) -> Option<()> {
        let versions =
            [now, &checkpoint.after, &checkpoint.before].map(|tree| self.mode_and_blob(tree, path));
        if versions[0] == versions[2] {
            return Some(());
        }
        let mut files = Vec::new();
        for (index, version) in versions.into_iter().enumerate() {
            let (_, blob) = version.filter(|(mode, _)| mode.starts_with("100"))?;
            files.push(
                self.repository.join(format!("merge-{index}")).to_string_lossy().into_owned(),
            );
            fs::write(&files[index], self.git(&["cat-file", "blob", &blob], b"").ok()?).ok()?;
        }
        let merged =
            self.git(&["merge-file", "--stdout", &files[0], &files[1], &files[2]], b"").ok()?;
        write_preserving(&self.host.workspace.join(path), &merged).ok()
    }

    fn stage<'p>(&self, paths: impl Iterator<Item = &'p String>) -> Result<String, Error> {
        // What is now a folder, lies behind a link or cannot be read counts as gone.
        let is_storable = |path: &str| {
            let file = self.host.workspace.join(path);
            has_file(&self.host.workspace, path)
                && (file.is_symlink() || fs::File::open(&file).is_ok())
        };
        worktree::stage(paths, is_storable, |arguments, input| self.git(arguments, input))
    }

    /// `None` for a folder too.
    fn file_at(&self, path: &str) -> Option<fs::Metadata> {
        fs::symlink_metadata(self.host.workspace.join(path)).ok().filter(|file| !file.is_dir())
    }

    fn changed(&self, from: &str, to: &str) -> Result<BTreeSet<String>, Error> {
        Ok(self.paths(&["diff-tree", "-r", "-z", "--name-only", from, to])?.into_iter().collect())
    }

    fn mode_and_blob(&self, tree: &str, path: &str) -> Option<(String, String)> {
        let entry = self.paths(&["ls-tree", "-z", tree, "--", path]).ok()?.pop()?;
        let mut fields = entry.split([' ', '\t']).map(str::to_owned);
        Some((fields.next()?, fields.nth(1)?))
    }

    fn paths(&self, arguments: &[&str]) -> Result<Vec<String>, Error> {
        Ok(split_nul_ended(&self.git(arguments, b"")?))
    }

    /// Runs without any of the user's configuration, so that no hook or filter of theirs takes part.
    fn git(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, Error> {
        let mut command = Command::new("git");
        command.env_clear().envs(self.host.variables.iter().filter(|(name, _)| {
            name.eq_ignore_ascii_case("PATH") || name.eq_ignore_ascii_case("SystemRoot")
        }));
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_DIR", &self.repository)
            .env("GIT_WORK_TREE", &self.host.workspace)
            .current_dir(&self.host.workspace);
        command
            .args([
                "-c",
                "core.quotePath=false",
                "-c",
                "core.fsync=none",
                "-c",
                "core.longpaths=true",
                "--literal-pathspecs",
            ])
            .args(arguments);
        let Output { status, stdout, stderr } = output_with_input(&mut command, input)
            .map_err(|error| failure(Path::new("git"), error))?;
        if status.success() {
            Ok(stdout)
        } else {
            Err(failure(Path::new("git"), String::from_utf8_lossy(&stderr).trim()))
        }
    }
}

/// Gives our repository hard links to the objects of the user's, as `git clone --local` does. Unlike
/// borrowed objects they outlast the user's `git gc`. What cannot be linked, as from another disk, is
/// stored by the first snapshot, so a failure only costs time.
fn link_objects(host: &Host, repository: &Path) {
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
    for git_folder in git_folders(host.checkout()) {
        for folder in entries(&git_folder.join("objects")) {
            let ours = repository.join("objects").join(folder.file_name());
            let _ = fs::create_dir(&ours);
            for file in entries(&folder.path()).filter(|file| holds_objects(&file.path())) {
                if fs::hard_link(file.path(), ours.join(file.file_name())).is_err() {
                    return;
                }
            }
        }
    }
}

/// Whether it is a loose object, a pack or its index. The lengths are those of SHA-1, which ours uses.
fn holds_objects(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let is_hex =
        |text: &str, length| text.len() == length && text.chars().all(|c| c.is_ascii_hexdigit());
    match file.extension() {
        None => is_hex(&stem, 38),
        Some(ending) => {
            (ending == "pack" || ending == "idx")
                && stem.strip_prefix("pack-").is_some_and(|hash| is_hex(hash, 40))
        }
    }
}

fn failure(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::Session(format!("{}: {problem}", path.display()))
}
