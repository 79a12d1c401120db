//! Walking a folder as git sees it: with hidden files, but without ignored ones or `.git` itself.

use std::path::Path;

use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;

use super::ToolError;

/// `glob` is as in `.gitignore`: `*.rs` matches at any depth, and `!` excludes.
pub(super) fn walk(root: &Path, glob: Option<&str>) -> Result<WalkBuilder, ToolError> {
    let mut globs = OverrideBuilder::new(root);
    let bad_glob = |error| format!("Invalid glob: {error}");
    if let Some(glob) = glob.map(str::trim).filter(|glob| !glob.is_empty()) {
        globs.add(glob.trim_start_matches("./")).map_err(bad_glob)?;
    }
    // As an override, a glob would bring ignored files back. As a filter, it only narrows.
    let globs = globs.build().map_err(bad_glob)?;
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false).require_git(false).filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.file_name() != ".git" && !globs.matched(entry.path(), is_folder).is_ignore()
    });
    Ok(walk)
}
