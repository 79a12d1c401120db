//! Staging and restoring files with git, which trips over a name that has changed between file,
//! link and folder. Paths start at the root of the work tree, and have `/` between their parts.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::process::nul_ended;

/// Whether git sees a file or a link at `path`. It does not look behind links.
pub fn has_file(root: &Path, path: &str) -> bool {
    fs::symlink_metadata(root.join(path)).is_ok_and(|file| file.is_file() || file.is_symlink())
        && !folders_of(path).any(|folder| root.join(folder).is_symlink())
}

/// Stages `paths`, those that are not `is_present` as gone, and returns the index as a tree.
/// `git` runs git with arguments and an input.
pub fn stage<'a, E>(
    paths: impl IntoIterator<Item = &'a String>,
    is_present: impl Fn(&str) -> bool,
    git: impl Fn(&[&str], &[u8]) -> Result<Vec<u8>, E>,
) -> Result<String, E> {
    let (present, gone): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| is_present(path));
    if !gone.is_empty() {
        git(&["update-index", "--force-remove", "-z", "--stdin"], &nul_ended(gone))?;
    }
    git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &nul_ended(present))?;
    Ok(String::from_utf8_lossy(&git(&["write-tree"], b"")?).trim().to_owned())
}

/// Makes the staged `paths` what they are in `tree`, in the index and on disk.
pub fn restore<E>(
    tree: &str,
    paths: &[String],
    git: impl Fn(&[&str], &[u8]) -> Result<Vec<u8>, E>,
) -> Result<(), E> {
    if paths.is_empty() {
        return Ok(());
    }
    // As a pathspec, a folder stands for all in it too.
    let all: BTreeSet<_> = paths.iter().map(String::as_str).collect();
    let outermost =
        paths.iter().filter(|path| !folders_of(path).any(|folder| all.contains(folder)));
    let arguments = [
        "restore",
        "--source",
        tree,
        "--staged",
        "--worktree",
        "--pathspec-from-file=-",
        "--pathspec-file-nul",
    ];
    git(&arguments, &nul_ended(outermost)).map(drop)
}

/// `a` and `a/b` for `a/b/c`.
pub fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}
