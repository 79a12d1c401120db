//! `autodev gc`: what old runs have left behind.

use std::io;
use std::path::{Path, PathBuf};

use codeauto_core::internal::host::Host;
use codeauto_sys::fs::if_exists;

use crate::checkout::{KEPT_REFS, remove_worktree};
use crate::error::{At, Error, Result};
use crate::git::Git;
use crate::state::store::{Store, remove_file, remove_folder};

/// What one line of the list is about.
enum Leftover {
    Worktree(PathBuf),
    Attempt(String),
    SetAside(PathBuf),
    Snapshots(PathBuf),
}

/// Has `show` list it, and only then, if it `removes`, removes it. Whatever may be the only copy of the
/// user's work is named, file by file. What the unfinished run needs is left alone. Returns the last word.
pub fn gc(host: &Host, removes: bool, show: fn(&str) -> io::Result<()>) -> Result<&'static str> {
    let git = Git::open(host)?;
    let store = Store::of(&git)?;
    let _lock = store.lock()?;
    let unfinished =
        store.load()?.filter(|state| state.progress.active).map(|state| state.location);
    let mut leftovers = Vec::new();
    for root in entries(git.place_for_worktree("any").parent().unwrap_or(&git.root))? {
        let is_in_use = unfinished.as_ref().is_some_and(|run| run.worktree.as_ref() == Some(&root));
        leftovers.extend((!is_in_use).then_some(Leftover::Worktree(root)));
    }
    let in_use = unfinished.as_ref().map(|run| format!("{KEPT_REFS}{}/", run.name()));
    for name in git.run(&["for-each-ref", "--format=%(refname)", KEPT_REFS])?.lines() {
        let is_in_use = in_use.as_ref().is_some_and(|prefix| name.starts_with(prefix));
        leftovers.extend((!is_in_use).then(|| Leftover::Attempt(name.to_owned())));
    }
    let set_aside =
        ignore::WalkBuilder::new(store.path("set-aside")).standard_filters(false).build();
    let files =
        set_aside.flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    leftovers.extend(files.map(|entry| Leftover::SetAside(entry.into_path())));
    leftovers
        .extend(Some(host.snapshots()).filter(|folder| folder.exists()).map(Leftover::Snapshots));

    for leftover in &leftovers {
        show(&leftover.describe(&git)?).map_err(|error| {
            Error::Failed(format!("nothing is removed, as the list cannot be shown: {error}"))
        })?;
    }
    if removes {
        leftovers.iter().try_for_each(|leftover| leftover.remove(&git))?;
    }
    Ok(match (leftovers.is_empty(), removes) {
        (true, _) => "Nothing is left over.",
        (false, true) => "All of that is removed. The branches stay.",
        (false, false) => {
            "A file that is named here may be the only copy of your work. To remove all of it: codeauto autodev gc --remove"
        }
    })
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = if_exists(std::fs::read_dir(folder)).at(folder)?.into_iter().flatten();
    entries.map(|entry| entry.map(|entry| entry.path()).at(folder)).collect()
}

impl Leftover {
    fn describe(&self, git: &Git) -> Result<String> {
        let (title, files) = match self {
            Self::Worktree(root) => {
                let files = match git.at(root).status() {
                    Ok(status) => status.paths().cloned().collect(),
                    Err(_) => vec!["(git cannot tell which of its files are committed)".to_owned()],
                };
                (format!("checkout   {}", root.display()), files)
            }
            Self::Attempt(name) => {
                let subject =
                    git.run(&["log", "-1", "--no-show-signature", "--format=%s", name, "--"])?;
                let files =
                    git.run(&["diff-tree", "-r", "--root", "--name-only", "--no-commit-id", name])?;
                (
                    format!("attempt    {name}  {subject}"),
                    files.lines().map(str::to_owned).collect(),
                )
            }
            Self::SetAside(file) => (format!("set aside  {}", file.display()), Vec::new()),
            Self::Snapshots(folder) => (
                format!(
                    "undo       {}  The earlier versions of your files that /undo restores",
                    folder.display()
                ),
                Vec::new(),
            ),
        };
        Ok(files.iter().fold(title, |text, file| format!("{text}\n             {file}")))
    }

    fn remove(&self, git: &Git) -> Result<()> {
        match self {
            Self::Worktree(root) => remove_worktree(git, root),
            Self::Attempt(name) => git.delete_ref(name),
            Self::SetAside(file) => remove_file(file),
            Self::Snapshots(folder) => remove_folder(folder),
        }
    }
}
