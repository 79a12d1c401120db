//! `autodev gc`: what old runs have left behind.

use std::io;
use std::path::{Path, PathBuf};

use codeauto_core::internal::host::Host;

use crate::disk;
use crate::error::{Error, Result};
use crate::git::{KEPT_REFS, Origin, kept_refs_of, waiting_head};
use crate::reporter::Reporter;
use crate::run::rescue_attempts;
use crate::state::{Run, Runs};
use crate::workspace::Slot;

/// What one line of the list is about.
enum Leftover {
    /// It stays leased, so that no run starts in it meanwhile.
    Workspaces(Box<Slot>),
    /// Earlier releases worked in linked worktrees, in which the user may have worked too.
    Worktree(PathBuf),
    Attempt(String),
    SetAside(PathBuf),
    Snapshots(PathBuf),
}

/// Has `show` list it, and only then, if it `removes`, removes it. Whatever may be the only copy of the
/// user's work is named, file by file. What a run in any checkout still needs is left alone. Returns the
/// last word.
pub fn gc(host: &Host, removes: bool, show: fn(&str) -> io::Result<()>) -> Result<&'static str> {
    let runs = Runs::open(Origin::open(host)?)?;
    let origin = &runs.origin;
    let all = runs.all()?;
    let mut leftovers = unused_folders(origin, &all)?;
    for name in origin.git.run(&["for-each-ref", "--format=%(refname)", KEPT_REFS])?.lines() {
        if !all.iter().any(|run| needs_ref(origin, run, name)) {
            leftovers.push(Leftover::Attempt(name.to_owned()));
        }
    }
    for folder in runs.set_aside_folders() {
        leftovers.extend(disk::files(&folder)?.into_iter().map(Leftover::SetAside));
    }
    if host.snapshots().exists() {
        leftovers.push(Leftover::Snapshots(host.snapshots()));
    }

    for leftover in &leftovers {
        show(&leftover.describe(origin)?).map_err(|error| {
            Error::Failed(format!("nothing is removed, as the list cannot be shown: {error}"))
        })?;
    }
    if leftovers.is_empty() {
        return Ok("Nothing is left over.");
    }
    if !removes {
        return Ok(
            "A file that is named here may be the only copy of your work. To remove all of it: codeauto autodev gc --remove",
        );
    }
    for leftover in &leftovers {
        leftover.remove(origin)?;
    }
    for folder in runs.set_aside_folders() {
        if disk::files(&folder)?.is_empty() {
            disk::remove(&folder)?;
        }
    }
    Ok("All of that is removed. The branches stay.")
}

fn unused_folders(origin: &Origin, runs: &[Run]) -> Result<Vec<Leftover>> {
    let mut leftovers = Vec::new();
    for folder in disk::entries(&origin.workspaces_folder())? {
        let is_its_own = |run: &&Run| {
            let location = &run.state.location;
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            location.slot.as_ref() == Some(&folder)
                || name.split('.').next() == Some(location.name())
        };
        if runs.iter().filter(is_its_own).any(|run| may_go_on(origin, run)) {
            continue;
        }
        if folder.join(".git").exists() {
            leftovers.push(Leftover::Worktree(folder));
        } else if let Some(slot) = Slot::try_lease(origin, &folder)? {
            // An attempt that a crash has left there is then listed with the others.
            rescue_attempts(&slot, &Reporter::new(drop))?;
            leftovers.push(Leftover::Workspaces(Box::new(slot)));
        }
    }
    Ok(leftovers)
}

fn may_go_on(origin: &Origin, run: &Run) -> bool {
    run.is_alive || (run.state.progress.status.is_active() && is_undecided(origin, run))
}

/// Whether the user has yet to delete the run's branch, or to merge what it has done.
fn is_undecided(origin: &Origin, run: &Run) -> bool {
    let location = &run.state.location;
    let Some(tip) = origin.tip_of(&location.branch) else { return false };
    let start = location.start_branch.as_ref().and_then(|branch| origin.tip_of(branch));
    let is_merged = start.is_some_and(|start| origin.git.is_ancestor(&tip, &start));
    run.state.progress.status.is_active() || tip == location.start_commit || !is_merged
}

fn needs_ref(origin: &Origin, run: &Run, name: &str) -> bool {
    let branch = &run.state.location.branch;
    if name == waiting_head(branch) {
        // Until a branch has them, it is the only ref to the run's last commits.
        let branches = origin.git.try_run(&["branch", "--format=%(refname)", "--contains", name]);
        return run.is_alive || branches.is_none_or(|branches| branches.is_empty());
    }
    let is_an_items = run
        .state
        .items
        .values()
        .any(|record| record.state.kept_change().is_some_and(|change| &**change == name));
    if is_an_items {
        run.is_alive || is_undecided(origin, run)
    } else {
        name.starts_with(&kept_refs_of(branch)) && may_go_on(origin, run)
    }
}

impl Leftover {
    fn describe(&self, origin: &Origin) -> Result<String> {
        let git = &origin.git;
        let mut files = Vec::new();
        let title = match self {
            Self::Workspaces(slot) => {
                files = slot.files_of_others()?;
                format!("workspaces {}", slot.folder.display())
            }
            Self::Worktree(root) => {
                files = uncommitted_in(origin, root);
                format!("checkout   {}", root.display())
            }
            Self::Attempt(name) => {
                let subject =
                    git.run(&["log", "-1", "--no-show-signature", "--format=%s", name, "--"])?;
                files = git.list(&[
                    "diff-tree",
                    "-r",
                    "-z",
                    "--root",
                    "--name-only",
                    "--no-commit-id",
                    name,
                ])?;
                format!("attempt    {name}  {subject}")
            }
            Self::SetAside(file) => format!("set aside  {}", file.display()),
            Self::Snapshots(folder) => format!(
                "undo       {}  The earlier versions of your files that /undo restores",
                folder.display()
            ),
        };
        Ok(files.iter().fold(title, |text, file| format!("{text}\n             {file}")))
    }

    fn remove(&self, origin: &Origin) -> Result<()> {
        match self {
            Self::Workspaces(slot) => disk::remove(&slot.folder),
            Self::Worktree(root) => {
                disk::remove(root)?;
                // This fails only for a worktree that git has forgotten already.
                origin.git.try_run(&[
                    "worktree",
                    "remove",
                    "--force",
                    "--force",
                    &root.to_string_lossy(),
                ]);
                Ok(())
            }
            Self::Attempt(name) => origin.git.run(&["update-ref", "-d", name]).map(drop),
            Self::SetAside(path) | Self::Snapshots(path) => disk::remove(path),
        }
    }
}

fn uncommitted_in(origin: &Origin, root: &Path) -> Vec<String> {
    let worktree = Origin { git: origin.git.at(root), ..origin.clone() };
    match worktree.status() {
        Ok(status) => status.paths().cloned().collect(),
        Err(_) => vec!["(git cannot tell which of its files are committed)".to_owned()],
    }
}
