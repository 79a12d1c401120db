//! Tells sources from the files that are installed or built.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::git::file_name;
use crate::syntax::is_code;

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
const VOLATILE_ENDINGS: &[&str] = &[
    ".coverage",
    ".db",
    ".ds_store",
    ".log",
    ".pid",
    ".sqlite",
    ".sqlite3",
    ".swp",
    ".tsbuildinfo",
    "nohup.out",
];
/// Ignored files that are not worth a copy.
pub(super) const BUILD_ENDINGS: &[&str] =
    &[".a", ".class", ".d", ".log", ".o", ".obj", ".pyc", ".so"];

/// Whether programs write this file as they run, so that it is neither made read-only nor reset.
pub(super) fn is_volatile(root: &Path, path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let is_by_product =
        name.contains("cache") || VOLATILE_ENDINGS.iter().any(|ending| name.ends_with(ending));
    (is_by_product && !is_code(path)) || is_database(root, path)
}

/// A database that is in use, or one of its journals, is ruined by being moved or replaced.
pub(super) fn is_database(root: &Path, path: &str) -> bool {
    let (file, mut header) = (root.join(path), [0; 15]);
    is_journal(path)
        || (file.is_file()
            && File::open(file).and_then(|mut file| file.read_exact(&mut header)).is_ok()
            && header == *b"SQLite format 3")
}

pub(super) fn is_journal(path: &str) -> bool {
    ["-journal", "-shm", "-wal", ".wal"].iter().any(|ending| path.ends_with(ending))
}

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
