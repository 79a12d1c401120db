//! The parts of a test file: its tests, its imports and what else stands around them.

use std::collections::{HashMap, HashSet};

use super::tree::{Node, parse};

const TEST_MARKS: [&str; 6] =
    ["ParameterizedTest", "RepeatedTest", "Test", "rstest", "test", "test_case"];
const TEST_CALLS: [&str; 6] = ["fit", "it", "specify", "test", "xit", "xtest"];
const GROUP_CALLS: [&str; 5] = ["context", "describe", "fdescribe", "suite", "xdescribe"];
/// How the names begin that a runner uses by itself, in lower case.
const HOOKS: [&str; 9] =
    ["__", "after", "autouse", "before", "init", "load_tests", "pytest_", "setup", "teardown"];

/// The test's name, if the node is one.
pub(super) fn test_name(node: &Node) -> Option<&str> {
    if node.is_call() {
        return title(node, &TEST_CALLS);
    }
    let name = node.name().filter(|_| node.is_function())?;
    let is_test = match node.kind.as_str() {
        "function_definition" => name.starts_with("test"),
        _ if node.marks().any(is_test_mark) => true,
        _ => ["Example", "Fuzz", "Test"].iter().any(|start| name.starts_with(start)),
    };
    (is_test && name != "TestMain").then_some(name)
}

/// The name and the body of a class, a module or a `describe`.
pub(super) fn group(node: &Node) -> Option<(&str, &Node)> {
    if node.is(&["class_declaration", "class_definition", "mod_item"]) {
        return node.name().zip(node.child("body"));
    }
    let name = node.is_call().then(|| title(node, &GROUP_CALLS))??;
    Some((name, node.arguments().iter().rfind(|last| last.is_function())?.child("body")?))
}

/// The title of a call such as `it.skip("adds", …)`.
fn title<'a>(call: &'a Node, names: &[&str]) -> Option<&'a str> {
    let callee = call.callee();
    let arguments = call.arguments();
    let is_named = names.contains(callee.first()?)
        && callee.get(1).is_none_or(|next| names == GROUP_CALLS || !GROUP_CALLS.contains(next));
    (is_named && arguments.iter().any(|argument| argument.is_function()))
        .then(|| arguments[0].text.trim_start_matches('"'))
}

/// Such as `#[tokio::test]`, and not `#[cfg(test)]`.
fn is_test_mark(mark: &Node) -> bool {
    mark.callee().last().is_some_and(|name| TEST_MARKS.contains(name))
}

/// Whether Rust compiles this item only for tests.
pub(super) fn is_for_tests(item: &Node) -> bool {
    item.marks().any(|mark| {
        let words = Vec::from_iter(mark.words());
        is_test_mark(mark)
            || (words.starts_with(&["cfg"]) && words.contains(&"test") && !words.contains(&"not"))
    })
}

/// A Rust source file, taken apart.
#[derive(Default)]
pub(crate) struct RustFile {
    pub(crate) code: String,
    /// The outermost items that stand under `#[cfg(test)]` or `#[test]`.
    pub(crate) tests: String,
    /// The names in its `mod NAME;` lines.
    pub(crate) modules: Vec<String>,
}

impl RustFile {
    pub(crate) fn of(source: &str) -> Self {
        let mut file = Self::default();
        let mut taken = 0;
        for item in parse("lib.rs", source).unwrap_or_default().children {
            if is_for_tests(&item) {
                file.code.push_str(source.get(taken..item.span.start).unwrap_or_default());
                file.tests.extend([source.get(item.span.clone()).unwrap_or_default(), "\n"]);
                taken = item.span.end;
            } else if item.is(&["mod_item"]) && item.child("body").is_none() {
                file.modules.extend(item.name().map(str::to_owned));
            }
        }
        file.code.push_str(source.get(taken..).unwrap_or_default());
        file
    }
}

/// Whether `new` is `old` with more tests, and with nothing else that the old tests could notice.
pub(super) fn only_adds_tests(old: &Node, new: &Node) -> bool {
    let words = old.parts().filter(|part| !part.is_import()).flat_map(Node::words).collect();
    extends(old, new, &words)
}

/// `used` are the words of the old file.
fn extends(old: &Node, new: &Node, used: &HashSet<&str>) -> bool {
    let mut unmatched = HashMap::<String, usize>::new();
    for part in old.parts() {
        *unmatched.entry(part.form()).or_default() += 1;
    }
    let mut claim = |part: &Node| match unmatched.get_mut(&part.form()) {
        Some(count) if *count > 0 => {
            *count -= 1;
            true
        }
        _ => false,
    };
    let mut added = Vec::from_iter(new.parts().filter(|part| !claim(part)));
    for gone in old.parts().filter(|part| claim(part)) {
        match added.iter().position(|part| has_grown_from(gone, part, used)) {
            Some(index) => _ = added.remove(index),
            None => return false,
        }
    }
    let imported: HashSet<_> =
        old.parts().filter(|part| part.is_import()).flat_map(Node::words).collect();
    added.iter().all(|part| is_harmless(part.expression(), used, &imported))
}

fn has_grown_from(old: &Node, new: &Node, used: &HashSet<&str>) -> bool {
    if old.is_import() && new.is_import() {
        let [before, after] = [old, new].map(|import| {
            HashSet::<_>::from_iter(import.descendants().map(|node| node.text.as_str()))
        });
        return before.is_subset(&after)
            && after.difference(&before).all(|word| !used.contains(word));
    }
    let old = old.expression();
    let new = new.expression();
    let Some(((_, old_body), (_, new_body))) = group(old).zip(group(new)) else { return false };
    let head = |group: &Node, body: &Node| -> Vec<String> {
        let leaves = group.descendants().filter(|node| node.span.end <= body.span.start);
        leaves.map(|node| node.text.clone()).collect()
    };
    head(old, old_body) == head(new, new_body) && extends(old_body, new_body, used)
}

fn is_harmless(added: &Node, used: &HashSet<&str>, imported: &HashSet<&str>) -> bool {
    if added.is_import() {
        // Python's `from calc import mul` names a module that is in use, and binds only the last word.
        let bound = added.parts().filter(|part| part.field != "module_name").flat_map(Node::words);
        let is_new = |word| !used.contains(word) || (word == "require" && imported.contains(word));
        return bound.into_iter().all(is_new)
            && !added.descendants().any(|node| node.is(&["wildcard_import"]));
    }
    if added.is_call() {
        return test_name(added).is_some() || group(added).is_some();
    }
    let Some(name) = added.name().filter(|name| !used.contains(name) && *name != "TestMain") else {
        return false;
    };
    let is_hook = |word: &str| HOOKS.iter().any(|hook| word.to_lowercase().starts_with(hook));
    test_name(added).is_some() || !added.marks().flat_map(Node::words).chain([name]).any(is_hook)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rust_file_comes_apart_into_code_and_tests() {
        let tests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn 가() {}\n}";
        let file = RustFile::of(&format!("\u{feff}pub mod a;\n{tests}\nfn f() {{}}\n"));
        assert_eq!(file.code, "\u{feff}pub mod a;\n\nfn f() {}\n");
        assert_eq!((file.tests.trim_end(), file.modules), (tests, vec!["a".to_owned()]));
    }
}
