//! Finds what a change defines and no program uses.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::diff::Diff;
use crate::error::Result;
use crate::git::{Git, TreeId, trees};
use crate::syntax::{Language, RustFile, is_document, is_test_file};

const MAX_NAMES: usize = 60;

/// A line that defines a function or a type, in the common languages.
static DEFINITION: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let by_keyword =
        r"^\s*(?:[\w()]+ )*?(?:class|def|enum|fn|func|function|struct) (?:\([^)]*\) )?(\w{3,})";
    let by_assignment = r"^(?:export )?(?:const|let|var) (\w{3,}) = (?:async )?(?:\(|function)";
    Regex::new(&format!(r"{by_keyword}|{by_assignment}|^(\w{{3,}})\(\) *\{{")).ok()
});

pub(super) struct Unused {
    pub(super) name: String,
    pub(super) path: String,
    pub(super) has_tests: bool,
}

/// `tree` has the change.
pub(super) fn unused(git: &Git, diff: &Diff, tree: &TreeId) -> Result<Vec<Unused>> {
    let mut defined = BTreeMap::new();
    let mut inline_tests = BTreeMap::new();
    for file in &diff.files {
        if is_test_file(&file.path) || !Language::of(&file.path).is_program() {
            continue;
        }
        let mut tests = String::new();
        if Language::of(&file.path) == Language::Rust {
            tests = RustFile::of(&git.read(tree, &file.path)?.unwrap_or_default()).tests;
        }
        for line in file.added().filter(|line| !tests.contains(line.trim())) {
            defined.extend(name_defined_in(line).map(|name| (name, &file.path)));
        }
        inline_tests.insert(&file.path, tests);
    }
    for line in diff.files.iter().flat_map(|file| file.removed()) {
        defined.remove(name_defined_in(line).unwrap_or_default());
    }
    // The language itself calls such as `__eq__`.
    defined.retain(|name, _| !name.starts_with("__") && *name != "main");
    let names = Vec::from_iter(defined.keys().copied().take(MAX_NAMES));
    let hits = trees::lines_naming(git, tree, &names)?;
    let is_in_tests = |hit: &trees::Hit| {
        is_test_file(&hit.path)
            || inline_tests.get(&hit.path).is_some_and(|it| it.contains(hit.line.trim()))
    };
    let mut unused = Vec::new();
    for name in names {
        let uses = Vec::from_iter(
            hits.iter().filter(|hit| !is_document(&hit.path) && is_use(&hit.line, name)),
        );
        if uses.iter().all(|hit| is_in_tests(hit)) {
            let path = defined[name].clone();
            unused.push(Unused { name: name.to_owned(), path, has_tests: !uses.is_empty() });
        }
    }
    Ok(unused)
}

fn name_defined_in(line: &str) -> Option<&str> {
    let groups = DEFINITION.as_ref()?.captures(line)?;
    Some(groups.iter().skip(1).flatten().next()?.as_str())
}

/// To define, export or comment on a name is not to use it.
fn is_use(line: &str, name: &str) -> bool {
    let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    let only_mentions = ["#", "//", "* ", "export {", "exports.", "module.exports", "__all__"];
    words.any(|word| word == name)
        && name_defined_in(line) != Some(name)
        && !only_mentions.iter().any(|start| line.trim_start().starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_found_in_the_common_languages() {
        for (line, name) in [
            ("    async def _check(self):", Some("_check")),
            ("pub(crate) fn parse<T>(text: &str) {", Some("parse")),
            ("func (v *Version) Compare(o *Version) int {", Some("Compare")),
            ("export const toCents = (amount) => {", Some("toCents")),
            ("mul() { echo 1; }", Some("mul")),
            ("    # the function that is called", None),
            ("total = compute(price)", None),
        ] {
            assert_eq!(name_defined_in(line), name, "{line}");
        }
    }
}
