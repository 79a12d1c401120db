//! Tells the files that the product uses from those that only a check does.
//!
//! A tool finds its settings and its snapshots by convention, so no source names them. The product's own
//! data is named by its code: by its name, or as a path by its stem or its folder.

use crate::error::Result;
use crate::git::trees::{self, Hit};
use crate::git::{Git, TreeId, file_name};
use crate::syntax::{Language, RustFile, is_document, is_setting, is_test_file, names_a_check};

/// Those of `paths` that the product in `tree` names. `commands` are the checks.
pub(super) fn files_used<'a>(
    git: &Git,
    tree: &TreeId,
    paths: &[&'a String],
    commands: &[&str],
) -> Result<Vec<&'a String>> {
    let words = Vec::from_iter(paths.iter().flat_map(|path| names_of(path)));
    let mut hits = trees::lines_naming(git, tree, &words)?;
    hits.retain(|hit| is_products(hit, commands));
    let mut used = Vec::new();
    for path in paths {
        for hit in hits.iter().filter(|hit| hit.path != **path && names(&hit.line, path)) {
            if !is_in_inline_tests(git, tree, hit)? {
                used.push(*path);
                break;
            }
        }
    }
    Ok(used)
}

/// Its name and then, unless it is a setting or lies at the root, its stem and its folders.
fn names_of(path: &str) -> Vec<&str> {
    let name = file_name(path);
    let mut names = vec![name];
    if path.contains('/') && !is_setting(path) {
        names.extend(name.split('.').next());
        // The folder at the root is often the package, which any source names.
        let folders = Vec::from_iter(path.split('/').rev().skip(1));
        names.extend(&folders[..(folders.len() - 1).max(1)]);
    }
    names.retain(|name| !name.is_empty());
    names
}

fn names(line: &str, path: &str) -> bool {
    let is_in_path = |name: &str| {
        line.match_indices(name).any(|(start, _)| {
            line[..start].ends_with(['"', '\'', '/'])
                && line[start + name.len()..].starts_with(['"', '\'', '/'])
        })
    };
    line.contains(file_name(path)) || names_of(path).into_iter().any(is_in_path)
}

fn is_products(hit: &Hit, commands: &[&str]) -> bool {
    let path = hit.path.as_str();
    let is_check = is_test_file(path)
        || names_a_check(path)
        || commands.iter().any(|it| it.contains(file_name(path)));
    let is_comment =
        ["# ", "//", "* "].iter().any(|start| hit.line.trim_start().starts_with(start));
    let is_source = Language::of(path).is_program() || (path.contains('/') && !is_document(path));
    is_source && !is_check && !is_comment && !is_setting(path)
}

fn is_in_inline_tests(git: &Git, tree: &TreeId, hit: &Hit) -> Result<bool> {
    if Language::of(&hit.path) != Language::Rust {
        return Ok(false);
    }
    let file = RustFile::of(&git.read(tree, &hit.path)?.unwrap_or_default());
    Ok(!file.code.contains(hit.line.trim()))
}
