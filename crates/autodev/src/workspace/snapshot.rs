//! Turns a coder's files into a tree.

use std::collections::BTreeSet;
use std::path::Path;

use super::files::Files;
use super::kinds;
use super::supplies::Supplies;
use crate::disk;
use crate::error::Result;
use crate::git::{TreeId, names};
use crate::state::is_ours;

pub(crate) struct Snapshot {
    pub(crate) tree: TreeId,
    /// What the coder has made that no commit could hold: ignored files, copies of the user's, other
    /// repositories, and changes in submodules. A whole folder ends in `/`.
    pub(crate) left_out: Vec<String>,
}

pub(super) fn take(files: &mut Files, supplies: &Supplies) -> Result<Snapshot> {
    let root = files.root().to_owned();
    let mut new = Vec::new();
    for path in files.unignored()? {
        let is_repository = path.ends_with('/');
        let is_supplied = supplies.is_intact(&root, &path);
        if !is_repository && !is_supplied && !is_ours(&path) {
            new.push(path);
        }
    }
    leave_out_included(&mut new, &root, &supplies.included)?;
    files.add(&new)?;

    let mut left_out = files.scan()?.others;
    left_out.retain(|path| {
        let is_installed = kinds::is_dependencies(&root, path) || kinds::is_cache(&root, path);
        let is_expected = supplies.has(path) || kinds::is_bytecode(path);
        let is_empty = || disk::files(&names::below(&root, path)).is_ok_and(|it| it.is_empty());
        !is_installed
            && !is_expected
            && !is_ours(path)
            && !path.ends_with(".codeauto/")
            && !is_empty()
    });
    left_out.extend(files.touched_submodules().cloned());
    Ok(Snapshot { tree: files.tree().clone(), left_out })
}

/// A file that the user has listed may hold secrets. So it stays out whatever `.gitignore` says by now,
/// and so does a copy of it under another name.
fn leave_out_included(new: &mut Vec<String>, root: &Path, included: &Path) -> Result<()> {
    new.retain(|path| !disk::is_taken(&names::below(included, path)));
    if new.is_empty() {
        return Ok(());
    }
    let size_of = |file: &Path| file.symlink_metadata().map_or(0, |it| it.len());
    let sizes = BTreeSet::from_iter(new.iter().map(|path| size_of(&names::below(root, path))));
    for original in disk::files(included)? {
        let size = size_of(&original);
        if size > 0 && sizes.contains(&size) && !original.is_symlink() {
            let bytes = fs_err::read(original)?;
            new.retain(|path| {
                let file = names::below(root, path);
                size_of(&file) != size || !fs_err::read(file).is_ok_and(|own| own == bytes)
            });
        }
    }
    Ok(())
}
