//! Finds the files of a crate that import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::modules::{Modules, Target};

/// For each file, the files that it uses, each with a path that leads there.
type Graph = BTreeMap<String, BTreeMap<String, String>>;

/// Asserts that no files of the crate in the folder `src` use each other, directly or through others.
///
/// A name counts for the file that defines it, whichever modules pass it on. A file may use what the
/// modules above it define, although they use it too. Code under `#[cfg(test)]` and files named
/// `tests.rs` are left out. A module with a `path` attribute is not found, and fails the test.
#[track_caller]
pub fn assert_no_cycles(src: impl AsRef<Path>) {
    let graph = read_graph(src.as_ref());
    let mut report = String::new();
    for cycle in cycles(&graph) {
        report.push_str(&format!("\n{} form a cycle:\n", cycle.join(", ")));
        for file in &cycle {
            for (other, path) in &graph[*file] {
                if cycle.contains(&other.as_str()) {
                    report.push_str(&format!("  {file} uses {other}, as in {path}\n"));
                }
            }
        }
    }
    assert!(report.is_empty(), "files import each other:\n{report}");
}

fn read_graph(src: &Path) -> Graph {
    let modules = Modules::read(src);
    let mut graph = Graph::new();
    for (name, module) in &modules.0 {
        let own_and_above =
            Vec::from_iter((0..=name.len()).map(|depth| &modules.0[&name[..depth]].file));
        let edges = graph.entry(module.file.clone()).or_default();
        for path in &module.used {
            // The import of a module is no edge, because the paths through it say what is used.
            let Some(Target::Item(owner)) = modules.resolve(name, path) else { continue };
            let file = &modules.0[&owner].file;
            if !own_and_above.contains(&file) {
                edges.entry(file.clone()).or_insert(path.join("::"));
            }
        }
    }
    graph
}

/// Each group of files that all lead to each other.
fn cycles(graph: &Graph) -> BTreeSet<Vec<&str>> {
    let reached =
        BTreeMap::from_iter(graph.keys().map(|file| (file.as_str(), reached_from(graph, file))));
    let mut cycles = BTreeSet::new();
    for (file, others) in &reached {
        if others.contains(file) {
            let members = others.iter().filter(|other| reached[*other].contains(file));
            cycles.insert(members.copied().collect());
        }
    }
    cycles
}

fn reached_from<'a>(graph: &'a Graph, start: &'a str) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(file) = pending.pop() {
        for other in graph[file].keys() {
            if reached.insert(other.as_str()) {
                pending.push(other);
            }
        }
    }
    reached
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    /// `p/b.rs` uses `p/a.rs`, so any way back from there is a cycle.
    const FILES: &[(&str, &str)] = &[
        ("lib.rs", "mod p; mod q; pub use p::B as Far;"),
        (
            "p.rs",
            "mod a; mod b; mod c; pub use self::b::{B, b}; use b::Private; use std::io::Read;
             pub use c::*; pub struct Own(a::A);",
        ),
        ("p/a.rs", "pub struct A;"),
        ("p/b.rs", "use super::a::A; pub struct B; pub struct Private; pub const fn b() {}"),
        ("p/c.rs", "pub struct C(super::a::A); pub mod inline { pub struct Deep; }"),
        ("q.rs", "pub struct Q;"),
    ];

    /// A crate of `FILES`, with `additions` at the ends of its files.
    fn write(additions: &[(&str, &str)]) -> TempDir {
        let src = tempfile::tempdir().unwrap();
        let mut texts = BTreeMap::<&str, String>::new();
        for (file, code) in FILES.iter().chain(additions) {
            texts.entry(file).or_default().push_str(code);
        }
        for (file, code) in texts {
            fs::create_dir_all(src.path().join(file).parent().unwrap()).unwrap();
            fs::write(src.path().join(file), code).unwrap();
        }
        src
    }

    fn check(additions: &[(&str, &str)]) -> Vec<String> {
        let graph = read_graph(write(additions).path());
        cycles(&graph).iter().map(|cycle| cycle.join(" ")).collect()
    }

    #[test]
    fn a_cycle_is_found_however_its_imports_are_written() {
        for code in [
            "use super::b::B;",
            "use crate::p::b::B;",
            "use self::super::b::B as Other;",
            "use crate::{q::Q, p::{Own, b::{B},},};",
            "use super::b::*;",
            "use super::B;",
            "use super::Private;",
            "use super::b;",
            "use crate::Far;",
            "use super::*; struct S(B);",
            "use super::b::{self as other}; struct S(other::B);",
            "use crate::p; struct S { field: p::B }",
            "use super::b::MadeByMacro;",
            "fn f() { use super::b::B; }",
            "fn f() { assert!(super::b::B::new()); }",
            "fn f() -> impl Sized + use<> { super::b() }",
            "mod inner { use super::super::B; }",
            "#[cfg(test)] mod tests {} use super::B;",
            "#[cfg(not(test))] use super::B;",
        ] {
            assert_eq!(check(&[("p/a.rs", code)]), ["p/a.rs p/b.rs"], "{code}");
        }
        for code in ["use super::C;", "use super::c::inline::Deep;"] {
            assert_eq!(check(&[("p/a.rs", code)]), ["p/a.rs p/c.rs"], "{code}");
        }
    }

    #[test]
    fn what_is_no_cycle_passes() {
        for code in [
            "",
            "use super::Own;",
            "use super::*; struct S(Own);",
            "use super::Read;",
            "use crate::q::Q;",
            "use other::b::B; use regex::regex;",
            "/// [`super::B`]\nconst TEXT: &str = \"super::B\"; // super::B",
            "pub(super) fn f(b: u8) -> B { b }",
            "#[cfg(test)] mod checks { use super::super::B; }",
            "#[cfg(all(test, unix))] pub(crate) mod absent;",
            "#[cfg(test)] use super::B;",
        ] {
            assert_eq!(check(&[("p/a.rs", code)]), [""; 0], "{code}");
        }
        let tests = [("p/a.rs", "mod tests; use tests::T;"), ("p/a/tests.rs", "use crate::Far;")];
        assert_eq!(check(&tests), [""; 0]);
    }

    #[test]
    fn a_cycle_may_lead_through_children_and_other_folders() {
        let through_child =
            [("p/a.rs", "mod x; struct S(x::X);"), ("p/a/x/mod.rs", "use crate::Far;")];
        assert_eq!(check(&through_child), ["p/a.rs p/a/x/mod.rs p/b.rs"]);
        let through_uncle = [("p/b.rs", "use crate::q::Q;"), ("q.rs", "use crate::p::Own;")];
        assert_eq!(check(&through_uncle), ["p.rs p/b.rs q.rs"]);
    }

    #[test]
    fn each_cycle_is_reported_once() {
        let files = [
            ("p/a.rs", "use super::B;"),
            ("p/c.rs", "use crate::q::Q;"),
            ("q.rs", "use crate::p::C;"),
        ];
        assert_eq!(check(&files), ["p/a.rs p/b.rs", "p/c.rs q.rs"]);
    }

    #[test]
    #[should_panic(expected = "p/a.rs, p/b.rs form a cycle:\n  p/a.rs uses p/b.rs, as in super::B")]
    fn a_cycle_fails_the_test() {
        assert_no_cycles(write(&[("p/a.rs", "use super::B;")]));
    }
}
