//! Tells the files that may outlast a check from those that may not.

use std::path::Path;

use crate::git::names;

/// Where package managers install.
const DEPENDENCY_FOLDERS: [&str; 6] =
    [".bundle", ".yarn", "bower_components", "deps", "node_modules", "vendor"];
/// A build tool that leaves one of these in a folder knows which of its files there are out of date.
/// The first is the standard mark, which Cargo, uv, tox, mypy and others write.
const CACHE_MARKS: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", "build.ninja"];
/// Gradle's has no mark.
const CACHE_FOLDERS: [&str; 1] = [".gradle"];

/// Whether the untracked `path` holds installed packages.
pub(crate) fn is_dependencies(root: &Path, path: &str) -> bool {
    let is_named_so =
        |part: &str| DEPENDENCY_FOLDERS.contains(&part) || part.ends_with(".egg-info");
    path.split('/').any(is_named_so) || is_environment(root, path)
}

/// Whether `path` is a virtual environment of Python's.
pub(crate) fn is_environment(root: &Path, path: &str) -> bool {
    names::below(root, path).join("pyvenv.cfg").exists()
}

/// Whether the untracked `path` is a folder that makes a build quicker, and cannot change its result.
pub(crate) fn is_cache(root: &Path, path: &str) -> bool {
    let folder = names::below(root, path);
    let is_named_so = CACHE_FOLDERS.iter().any(|name| folder.ends_with(name));
    !folder.is_symlink()
        && (is_named_so || CACHE_MARKS.iter().any(|mark| folder.join(mark).exists()))
}

/// Python's compiled files, which are neither worth a word nor safe to keep.
pub(crate) fn is_bytecode(path: &str) -> bool {
    path.split('/').any(|part| part == "__pycache__")
}
