//! The packages beside the user's checkout that the project builds with, such as `path = "../shared"`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use codeauto_core::internal::is_secret;

use super::kinds;
use crate::disk;
use crate::error::{Result, refuse};
use crate::git::{CommitId, Origin, names, trees};
use crate::plan::lockfiles::{is_lockfile, is_manifest};

const MAX_FILES: usize = 50_000;

#[derive(Clone, Default)]
pub(crate) struct Neighbours {
    /// From the folder above the checkout. Each workspace gets a copy of these.
    pub(crate) beside: Vec<String>,
    /// These lie further up, where a workspace has no room for them.
    pub(crate) too_far: Vec<PathBuf>,
}

impl Neighbours {
    /// Those that have a manifest, and that one of `commit` names. That is the user's commit, so a coder
    /// cannot add any.
    pub(crate) fn find(origin: &Origin, commit: &CommitId) -> Result<Self> {
        let tree = origin.git.tree_of(commit)?;
        let mut manifests =
            Vec::from_iter(trees::files(&origin.git, &tree)?.into_iter().map(|it| it.path));
        manifests.retain(|path| is_manifest(path) && !is_lockfile(path));
        let mut found = BTreeSet::new();
        for hit in trees::lines_with(&origin.git, &tree, "../", &manifests)? {
            for path in paths_upwards(&hit.line) {
                found.extend(leaves_root(&hit.path, path));
            }
        }
        let mut neighbours = Self::default();
        for (levels, name) in found {
            let Some(parent) = origin.root().ancestors().nth(levels) else { continue };
            let folder = names::below(parent, &name);
            // A folder that cannot be read is no package.
            let entries = disk::entries(&folder).unwrap_or_default();
            let is_package = entries
                .iter()
                .any(|file| names::of_path(&folder, file).is_some_and(|it| is_manifest(&it)));
            if !is_package
                || origin.root().starts_with(&folder)
                || folder.starts_with(origin.root())
            {
                continue;
            }
            match levels {
                1 => neighbours.beside.push(name),
                _ => neighbours.too_far.push(folder),
            }
        }
        Ok(neighbours)
    }
}

/// Where the workspace at `root` has its copy of a neighbour.
pub(super) fn copy_of(root: &Path, neighbour: &str) -> PathBuf {
    names::below(root.parent().unwrap_or(root), neighbour)
}

/// Leaves nothing beside the workspace at `root` but a new copy of each of `neighbours`.
pub(super) fn copy(origin: &Origin, neighbours: &[String], root: &Path) -> Result<()> {
    for entry in disk::entries(root.parent().unwrap_or(root))?.iter().filter(|it| *it != root) {
        disk::remove(entry)?;
    }
    for neighbour in neighbours {
        copy_package(origin, &copy_of(origin.root(), neighbour), &copy_of(root, neighbour))?;
    }
    Ok(())
}

/// Secret files and caches are left out. Installed packages are only linked, because they are many.
fn copy_package(origin: &Origin, from: &Path, to: &Path) -> Result<()> {
    let mut walk = walkdir::WalkDir::new(from).min_depth(1).into_iter();
    let mut count = 0;
    while let Some(entry) = walk.next() {
        let entry = entry?;
        let name = names::of_path(from, entry.path()).unwrap_or_default();
        let place = names::below(to, &name);
        if !entry.file_type().is_dir() {
            count += 1;
            if count > MAX_FILES {
                return refuse(format!(
                    "{} has over {MAX_FILES} files, and each workspace needs a copy. Name it by its full path in the manifest.",
                    from.display()
                ));
            }
            let is_plain = entry.file_type().is_file() || entry.file_type().is_symlink();
            if is_plain && !is_secret(entry.path(), origin.git.host()) {
                disk::copy(entry.path(), &place)?;
            }
        } else if entry.file_name() == "node_modules" {
            fs_err::create_dir_all(place.parent().unwrap_or(to))?;
            disk::naming(&place, codeauto_sys::fs::link(entry.path(), &place))?;
            walk.skip_current_dir();
        } else if entry.file_name() == ".git"
            || kinds::is_cache(from, &name)
            || kinds::is_environment(from, &name)
        {
            walk.skip_current_dir();
        }
    }
    Ok(())
}

/// Each word of `text` that begins with `../`, whatever the manifest's format.
fn paths_upwards(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'=:,;()[]{}".contains(c));
    words.filter(|word| word.starts_with("../"))
}

/// How many levels above the repository's root `path` leads from `manifest`, and the path from there.
fn leaves_root(manifest: &str, path: &str) -> Option<(usize, String)> {
    let depth = manifest.matches('/').count();
    let levels = path.split('/').take_while(|part| *part == "..").count();
    let name = path.splitn(levels + 1, '/').nth(levels)?.trim_end_matches('/');
    let name = Some(name).filter(|name| names::is_within(name))?;
    (levels > depth && !name.is_empty()).then(|| (levels - depth, name.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_leaves_the_repository_counts() {
        for (manifest, text, expected) in [
            ("Cargo.toml", "shared = { path = \"../shared\" }", vec![(1, "shared")]),
            ("crates/a/Cargo.toml", "b = { path = '../b' }", vec![]),
            ("web/package.json", "\"ui\": \"file:../../libs/ui\",", vec![(1, "libs/ui")]),
            ("go.mod", "replace a => ../../a\r\nreplace b => ../b", vec![(2, "a"), (1, "b")]),
            ("requirements.txt", "-e ../工具[test]\n-e ../\n-e .././x", vec![(1, "工具")]),
        ] {
            let found =
                Vec::from_iter(paths_upwards(text).filter_map(|it| leaves_root(manifest, it)));
            let found = Vec::from_iter(found.iter().map(|(levels, name)| (*levels, name.as_str())));
            assert_eq!(found, expected, "{text}");
        }
    }
}
