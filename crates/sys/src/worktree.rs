//! Paths as git takes them: from the root of a work tree, with `/` between their parts. Git trips
//! over a name that has changed between file, link and folder, so its callers sort those out first.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Whether git sees a file or a link at `path`. It does not look behind links.
pub fn has_file(root: &Path, path: &str) -> bool {
    fs::symlink_metadata(root.join(path)).is_ok_and(|file| file.is_file() || file.is_symlink())
        && !folders_of(path).any(|folder| root.join(folder).is_symlink())
}

/// `paths` without those that lie within another. As a pathspec, the outer one stands for both.
pub fn outermost(paths: &[String]) -> impl Iterator<Item = &String> {
    let all: BTreeSet<_> = paths.iter().map(String::as_str).collect();
    paths.iter().filter(move |path| !folders_of(path).any(|folder| all.contains(folder)))
}

/// `a` and `a/b` for `a/b/c`.
pub fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}
