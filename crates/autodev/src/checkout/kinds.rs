//! Tells sources from the files that are installed or built.

use std::path::Path;

use crate::git::file_name;

/// Installed dependencies and caches. They stay in place, and are never committed, ignored or not.
const INSTALLED: &[&str] = &[
    ".gradle",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".venv",
    "__pycache__",
    "node_modules",
];
const CARGO_OUTPUT: &[&str] =
    &["target/.rustc_info.json", "target/CACHEDIR.TAG", "target/debug/", "target/release/"];
/// The same, where git ignores them.
const INSTALLED_IF_IGNORED: &[&str] = &[".bundle", ".yarn", "deps", "target", "vendor", "venv"];
/// Ignored files that are not worth a copy.
pub(super) const BUILD_ENDINGS: &[&str] =
    &[".a", ".class", ".d", ".log", ".o", ".obj", ".pyc", ".so"];

pub(super) fn is_installed(root: &Path, path: &str, is_ignored: bool) -> bool {
    let is_installed = |folder: &str| {
        INSTALLED.contains(&folder)
            || folder.ends_with(".egg-info")
            || (is_ignored && INSTALLED_IF_IGNORED.contains(&folder))
    };
    path[..path.len() - file_name(path).len()].split('/').any(is_installed)
        || file_name(path) == "node_modules"
        || CARGO_OUTPUT
            .iter()
            .filter_map(|output| path.split_once(output))
            .any(|(folder, _)| root.join(format!("{folder}Cargo.toml")).exists())
}

/// A repository within ours cannot be staged as files, nor a name that is not UTF-8 by that name.
pub(super) fn is_committable(root: &Path, path: &str) -> bool {
    !path.ends_with('/') && !path.contains('\u{fffd}') && !is_submodule(root, path)
}

pub(super) fn is_submodule(root: &Path, path: &str) -> bool {
    !path.ends_with('/') && root.join(path).join(".git").exists()
}
