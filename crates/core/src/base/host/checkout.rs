//! How git lays out checkouts and their worktrees.

use std::fs;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::resolve;

/// The root of the checkout that holds `folder`.
pub(crate) fn checkout_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// The checkout that holds `folder`, or for a linked worktree the checkout that it was made from.
pub(crate) fn main_checkout(folder: &Path) -> Option<PathBuf> {
    let checkout = checkout_of(folder)?;
    Some(owner_of_worktree(checkout).unwrap_or_else(|| checkout.to_owned()))
}

/// The folders in which git keeps a checkout's data: its own, and for a worktree the shared one.
pub(crate) fn git_folders(checkout: &Path) -> Vec<PathBuf> {
    let plain =
        Some(checkout.join(".git")).filter(|folder| folder.is_dir() && !folder.is_symlink());
    worktree_folders(checkout).map_or_else(|| plain.into_iter().collect(), Vec::from)
}

fn owner_of_worktree(checkout: &Path) -> Option<PathBuf> {
    let [_, common] = worktree_folders(checkout)?;
    if common.ends_with(".git") { common.parent().map(Path::to_owned) } else { Some(common) }
}

/// Reads git's own files, because starting `git` would take longer than all the rest of our start.
fn worktree_folders(checkout: &Path) -> Option<[PathBuf; 2]> {
    let follow = |folder: &Path, file: &str| {
        let pointer = fs::read_to_string(folder.join(file)).ok()?;
        resolve(&folder.join(pointer.trim_start_matches("gitdir:").trim())).ok()
    };
    let own = follow(checkout, ".git")?;
    let common = follow(&own, "commondir")?;
    // Any folder can claim to be a worktree of a trusted repository. The repository must agree.
    let agrees = own.parent()? == common.join("worktrees")
        && follow(&own, "gitdir")? == checkout.join(".git");
    agrees.then_some([own, common])
}
