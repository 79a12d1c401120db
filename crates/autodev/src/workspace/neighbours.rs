//! The folders beside the user's checkout that the project builds with, such as `path = "../shared"`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::error::Result;
use crate::git::{CommitId, Origin, names, trees};
use crate::plan::lockfiles::{is_lockfile, is_manifest};

#[derive(Clone, Default)]
pub(crate) struct Neighbours {
    /// Each workspace gets a link to these.
    pub(crate) beside: Vec<PathBuf>,
    /// These lie further up, where a workspace has no room for a link.
    pub(crate) too_far: Vec<PathBuf>,
}

impl Neighbours {
    /// Those that exist, and that a manifest of `commit` names. That is the user's commit, so a coder
    /// cannot add any.
    pub(crate) fn find(origin: &Origin, commit: &CommitId) -> Result<Self> {
        let tree = origin.git.tree_of(commit)?;
        let mut manifests =
            Vec::from_iter(trees::files(&origin.git, &tree)?.into_iter().map(|it| it.path));
        manifests.retain(|path| is_manifest(path) && !is_lockfile(path));
        let mut found = BTreeSet::new();
        for (manifest, line) in trees::lines_with(&origin.git, &tree, "../", &manifests)? {
            for path in paths_upwards(&line) {
                found.extend(leaves_root(&manifest, path));
            }
        }
        let mut neighbours = Self::default();
        for (levels, name) in found {
            let Some(parent) = origin.root().ancestors().nth(levels) else { continue };
            let folder = names::below(parent, &name);
            if !folder.exists() || origin.root().starts_with(&folder) {
                continue;
            }
            match levels {
                1 => neighbours.beside.push(folder),
                _ => neighbours.too_far.push(folder),
            }
        }
        Ok(neighbours)
    }
}

/// Leaves nothing beside the workspace at `root` but a link to each of `neighbours`.
pub(super) fn link(root: &Path, neighbours: &[PathBuf]) -> Result<()> {
    for entry in disk::entries(root.parent().unwrap_or(root))? {
        if entry.is_symlink() {
            disk::remove(&entry)?;
        }
    }
    for folder in neighbours {
        let link = root.with_file_name(folder.file_name().unwrap_or_default());
        if !disk::is_taken(&link) {
            disk::naming(&link, codeauto_sys::fs::link(folder, &link))?;
        }
    }
    Ok(())
}

/// Each word of `text` that begins with `../`, whatever the manifest's format.
fn paths_upwards(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'=:,;()[]{}".contains(c));
    words.filter(|word| word.starts_with("../"))
}

/// How many levels above the repository's root `path` leads from `manifest`, and the name that follows.
fn leaves_root(manifest: &str, path: &str) -> Option<(usize, String)> {
    let depth = manifest.matches('/').count();
    let levels = path.split('/').take_while(|part| *part == "..").count();
    let name = path.split('/').nth(levels).filter(|name| names::is_within(name))?;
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
            ("web/package.json", "\"ui\": \"file:../../libs/ui\",", vec![(1, "libs")]),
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
