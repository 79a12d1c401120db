//! Holds a crate's imports to its layers.

mod cycles;
mod modules;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::iter::Peekable;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree, token_stream};

pub use self::cycles::assert_no_cycles;

/// For each top-level module, the other top-level names that it uses, with a file that does so.
type Imports = BTreeMap<String, BTreeMap<String, PathBuf>>;

/// Asserts that the top-level modules in the folder `src` keep to `layers`, lowest first.
///
/// A module may use lower layers, and its own as long as that makes no cycle. The table must list
/// exactly the modules that exist. An item that the crate's root defines or re-exports, such as
/// `crate::Error`, is in no layer and is refused, because it would hide where it comes from.
#[track_caller]
pub fn assert_layers(src: impl AsRef<Path>, layers: &[&[&str]]) {
    let violations = violations(src.as_ref(), layers);
    assert!(violations.is_empty(), "the layers do not hold:\n{}", violations.join("\n"));
}

fn violations(src: &Path, layers: &[&[&str]]) -> Vec<String> {
    let imports = read_imports(src);
    let layer_of = |name: &str| layers.iter().position(|layer| layer.contains(&name));
    let mut violations = Vec::new();
    for module in layers.concat() {
        if !imports.contains_key(module) {
            violations.push(format!("{module} is in the table, but does not exist"));
        }
    }
    for (module, used) in &imports {
        let Some(own_layer) = layer_of(module) else {
            violations.push(format!("{module} is missing from the table"));
            continue;
        };
        for (name, file) in used {
            let problem = match layer_of(name) {
                None => "is in no layer",
                Some(layer) if layer > own_layer => "is in a higher layer",
                Some(layer) if layer == own_layer && reaches(&imports, name, module) => {
                    "leads back to it"
                }
                Some(_) => continue,
            };
            violations.push(format!("{} uses crate::{name}, which {problem}", file.display()));
        }
    }
    violations
}

fn reaches(imports: &Imports, from: &str, to: &str) -> bool {
    let mut visited = BTreeSet::new();
    let mut pending = vec![from];
    while let Some(module) = pending.pop() {
        if visited.insert(module)
            && let Some(used) = imports.get(module)
        {
            pending.extend(used.keys().map(String::as_str));
        }
    }
    visited.contains(to)
}

fn read_imports(src: &Path) -> Imports {
    let mut imports = Imports::new();
    for file in rust_files(src) {
        let relative = file.strip_prefix(src).unwrap().to_owned();
        let path = relative.with_extension("");
        let parts: Vec<_> = path.iter().map(|part| part.to_str().unwrap()).collect();
        if parts == ["lib"] || parts == ["main"] {
            continue;
        }
        let depth = parts.len() - usize::from(path.ends_with("mod"));
        let mut names = BTreeSet::new();
        scan(fs::read_to_string(&file).unwrap().parse().unwrap(), depth, &mut names);
        names.remove(parts[0]);
        let used = imports.entry(parts[0].to_owned()).or_default();
        used.extend(names.into_iter().map(|name| (name, relative.clone())));
    }
    imports
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files.sort();
    files
}

type Tokens = Peekable<token_stream::IntoIter>;

/// Collects the top-level names that `code` uses. It lies `depth` modules below the crate's root.
/// Working on tokens leaves out comments and strings, and takes in the arguments of macros.
fn scan(code: TokenStream, depth: usize, names: &mut BTreeSet<String>) {
    let mut tokens = code.into_iter().peekable();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Ident(word) if word == "crate" => follow_path(&mut tokens, 0, names),
            TokenTree::Ident(word) if word == "super" => follow_path(&mut tokens, depth - 1, names),
            TokenTree::Ident(word) if word == "mod" => {
                if let Some(TokenTree::Group(body)) = tokens.nth(1) {
                    scan(body.stream(), depth + 1, names);
                }
            }
            TokenTree::Group(group) => scan(group.stream(), depth, names),
            _ => {}
        }
    }
}

/// Reads the rest of a path that has got to `depth` modules below the root. In `pub(crate)` and
/// `pub(super)` there is no rest.
fn follow_path(tokens: &mut Tokens, depth: usize, names: &mut BTreeSet<String>) {
    let is_colon = |token: &TokenTree| token.to_string() == ":";
    if tokens.next_if(is_colon).is_some() && tokens.next_if(is_colon).is_some() {
        read_segment(tokens, depth, names);
    }
}

fn read_segment(tokens: &mut Tokens, depth: usize, names: &mut BTreeSet<String>) {
    match tokens.next() {
        Some(TokenTree::Ident(word)) if word == "super" => follow_path(tokens, depth - 1, names),
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
            let mut members = group.stream().into_iter().peekable();
            while members.peek().is_some() {
                read_segment(&mut members, depth, names);
                members.find(|token| token.to_string() == ",");
            }
        }
        Some(name) if depth == 0 => {
            names.insert(name.to_string());
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAYERS: &[&[&str]] = &[&["low"], &["a", "b", "c"], &["high"]];

    /// The violations in a crate that has the modules of `LAYERS`, with `files` written over them.
    fn check(files: &[(&str, &str)]) -> Vec<String> {
        let src = tempfile::tempdir().unwrap();
        let empty = ["lib.rs", "low.rs", "a.rs", "b.rs", "c.rs", "high.rs"].map(|file| (file, ""));
        for (file, code) in empty.iter().chain(files) {
            fs::create_dir_all(src.path().join(file).parent().unwrap()).unwrap();
            fs::write(src.path().join(file), code).unwrap();
        }
        violations(src.path(), LAYERS)
    }

    #[test]
    fn an_upward_import_is_found_however_it_is_written() {
        for (file, code) in [
            ("a.rs", "use crate::high::Thing;"),
            ("a.rs", "use crate::{low::{self, x}, high};"),
            ("a.rs", "use crate::{\n    {b, high as other},\n};"),
            ("a.rs", "use super::high;"),
            ("a.rs", "fn f() { assert!(crate::high::is_so()); }"),
            ("a.rs", "mod inner { use super::super::high; }"),
            ("a/x.rs", "use super::super::high;"),
            ("a/x.rs", "use super::{super::high, sibling};"),
            ("a/x/mod.rs", "mod y; use super::super::high;"),
        ] {
            let expected = format!("{file} uses crate::high, which is in a higher layer");
            assert_eq!(check(&[(file, code)]).concat().replace('\\', "/"), expected, "{code}");
        }
    }

    #[test]
    fn what_is_no_upward_import_passes() {
        for (file, code) in [
            ("a.rs", "use crate::{a::x, b, low::high};"),
            ("a.rs", "/// [`crate::high`]\nconst TEXT: &str = \"crate::high\"; // crate::high"),
            ("a.rs", "pub(crate) struct S(pub(super) high::T); mod tests { use super::*; }"),
            ("a/x.rs", "use super::{high, other::high};"),
            ("lib.rs", "pub use crate::high::Thing;"),
        ] {
            assert_eq!(check(&[(file, code)]), [""; 0], "{code}");
        }
    }

    #[test]
    fn a_cycle_within_a_layer_is_found() {
        let files =
            [("a.rs", "use crate::b;"), ("b.rs", "use crate::c;"), ("c.rs", "use crate::a;")];
        assert_eq!(check(&files[..2]), [""; 0]);
        assert_eq!(check(&files).len(), 3);
        assert_eq!(check(&files)[0], "a.rs uses crate::b, which leads back to it");
    }

    #[test]
    fn nothing_escapes_the_table() {
        assert_eq!(check(&[("new.rs", "")]), ["new is missing from the table"]);
        assert_eq!(
            check(&[("a.rs", "use crate::*;")]),
            ["a.rs uses crate::*, which is in no layer"]
        );
        assert_eq!(
            check(&[("a.rs", "use crate::Reexported;")]),
            ["a.rs uses crate::Reexported, which is in no layer"]
        );
    }

    #[test]
    #[should_panic(expected = "gone is in the table, but does not exist")]
    fn a_violation_fails_the_test() {
        assert_layers(tempfile::tempdir().unwrap(), &[&["gone"]]);
    }
}
