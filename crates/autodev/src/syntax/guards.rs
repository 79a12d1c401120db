//! A guard is whatever could keep an assertion from being made, or its failure from counting: a skip,
//! a condition, a loop, a handler or an early exit. Each is a string that is equal for the same guard.

use std::collections::{BTreeSet, HashSet};

use super::outline::{group, test_name};
use super::tree::Node;

pub(super) const LOOP: &str = "a loop";
/// In a decorator, an attribute or a call, in lower case.
const SKIPS: [&str; 17] = [
    "disabled",
    "expectedfailure",
    "failing",
    "fails",
    "ignore",
    "importorskip",
    "runif",
    "should_panic",
    "skip",
    "skipf",
    "skipif",
    "skipnow",
    "skiptest",
    "skipunless",
    "todo",
    "xfail",
    "assumetrue",
];
const EXITS: [&str; 4] = ["Exit", "_exit", "exit", "xfail"];
const BRANCHES: [&str; 9] = [
    "case_clause",
    "communication_case",
    "default_case",
    "expression_case",
    "match_arm",
    "switch_block_statement_group",
    "switch_case",
    "switch_default",
    "type_case",
];
const LOOPS: [&str; 6] = [
    "enhanced_for_statement",
    "for_expression",
    "for_in_statement",
    "for_statement",
    "while_expression",
    "while_statement",
];
pub(super) const SEQUENCES: [&str; 7] = [
    "array",
    "array_expression",
    "array_initializer",
    "dictionary",
    "list",
    "literal_value",
    "tuple",
];

/// What has to hold for `child` to run, or for its failure to count.
pub(super) fn guard_on(parent: &Node, child: &Node) -> Option<String> {
    let is_body = child.field == "body";
    if let Some(condition) = parent.child("condition").filter(|_| !parent.is(&["for_statement"])) {
        let is_branch = is_body || ["alternative", "consequence"].contains(&&*child.field);
        return is_branch.then(|| format!("{} of {}", child.field, gist(condition)));
    }
    let has_rows = |table: &&Node| table.is(&SEQUENCES) && table.parts().next().is_some();
    let catches = |part: &Node| part.is(&["catch_clause", "except_clause"]);
    let guard = match parent.kind.as_str() {
        _ if parent.is(&LOOPS) && is_body && !iterated(parent).iter().any(has_rows) => LOOP,
        _ if parent.is(&BRANCHES) => "a case",
        "try_statement" if catches(child) || (is_body && parent.parts().any(catches)) => {
            "a handler"
        }
        "with_statement"
            if is_body
                && parent
                    .parts()
                    .take(1)
                    .flat_map(Node::words)
                    .any(|word| ["raises", "suppress"].contains(&word)) =>
        {
            "a handler"
        }
        "binary_expression" | "boolean_operator" if child.field == "right" => "an operator",
        "call_expression" if parent.callee().first() == Some(&"setTimeout") => "a timer",
        "conditional_expression" => "a condition",
        _ => return None,
    };
    Some(guard.to_owned())
}

pub(super) fn is_skip(word: &str) -> bool {
    SKIPS.contains(&word.to_lowercase().as_str())
}

/// The marks that turn off what the node holds.
pub(super) fn skips(node: &Node) -> Vec<String> {
    let turns_off = |mark: &&Node| {
        let words = Vec::from_iter(mark.words());
        let is_conditional = words.starts_with(&["cfg"]) && words != ["cfg", "test"];
        let named = if words.starts_with(&["cfg_attr"]) { words } else { mark.callee() };
        is_conditional || named.into_iter().any(is_skip)
    };
    // Whether the condition of a `skipif` holds shows when the tests are run.
    let name_of = |mark: &Node| {
        if mark.is(&["decorator"]) {
            mark.callee().pop().unwrap_or_default().to_owned()
        } else {
            gist(mark)
        }
    };
    let mut skips = Vec::from_iter(node.marks().filter(turns_off).map(name_of));
    if node.is_call() && (test_name(node).is_some() || group(node).is_some()) {
        let options = node.arguments().into_iter().filter(|argument| argument.is(&["object"]));
        let words = node.callee().into_iter().chain(options.flat_map(Node::words));
        skips.extend(
            words
                .filter(|word| is_skip(word) || ["xdescribe", "xit", "xtest"].contains(word))
                .map(str::to_owned),
        );
    }
    skips
}

pub(super) fn is_exit(node: &Node) -> bool {
    let exits = |callee: &[&str]| match callee {
        [name]
        | ["os" | "process" | "pytest" | "self" | "sys" | "t" | "this" | "unittest", name] => {
            EXITS.contains(name) || name.to_lowercase().contains("skip") && is_skip(name)
        }
        _ => false,
    };
    let jumps = ["break", "continue", "return"].iter().any(|word| node.kind.starts_with(word));
    (jumps && !node.is_symbol) || (node.is_call() && exits(&node.callee()))
}

pub(super) fn imported(root: &Node) -> HashSet<&str> {
    root.parts().filter(|part| part.is_import()).flat_map(Node::words).collect()
}

/// A guard if the statement replaces a result that nothing has looked at, or a function that the file
/// imports. `unread` carries such results from one statement of a block to the next.
pub(super) fn overwrite<'a>(
    statement: &'a Node,
    unread: &mut HashSet<&'a str>,
    imported: &HashSet<&str>,
) -> Option<String> {
    let assignment = statement.expression().assignment().filter(|(target, _)| target.is_name());
    for word in assignment.map_or(statement, |(_, value)| value).words() {
        unread.remove(word);
    }
    let (target, value) = assignment?;
    let name = target.text.as_str();
    // Steps that are run for their effect may share a variable.
    let is_overwritten = !unread.insert(name) && !value.expression().is_call();
    (is_overwritten || (value.is_function() && imported.contains(name)))
        .then(|| format!("another {name}"))
}

/// What turns off, or changes the meaning of, the tests of a whole file.
pub(super) fn file_guards(root: &Node) -> BTreeSet<String> {
    let imported = imported(root);
    let mut guards = BTreeSet::new();
    for part in root.parts().filter(|part| !part.is_import()).map(Node::expression) {
        let target = part.assignment().map(|(target, _)| target.callee());
        let is_redefinition = match (part.name(), target.as_deref()) {
            (_, Some([first, _, ..])) => ["assert", "expect"].contains(first),
            (Some(name), _) | (None, Some(&[name])) => {
                (imported.contains(name) && !part.kind.ends_with("_item"))
                    || (part.is(&["macro_definition"]) && name.starts_with("assert"))
            }
            _ => false,
        };
        let is_switch = part.text.starts_with("//go:build")
            || (part.is(&["inner_attribute_item"]) && part.words().next() == Some("cfg"))
            || (target.as_deref() == Some(&["pytestmark"]) && part.words().any(is_skip))
            || target.as_deref() == Some(&["__test__"]);
        if is_switch {
            guards.insert(gist(part));
        } else if is_redefinition {
            guards.insert(format!("another {:?}", part.name().map(|name| vec![name]).or(target)));
        }
    }
    let is_chosen = |node: &Node| {
        node.is_call()
            && (test_name(node).is_some() || group(node).is_some())
            && node.callee().iter().any(|word| ["fdescribe", "fit", "only"].contains(word))
    };
    if root.descendants().any(is_chosen) {
        guards.insert("only".to_owned());
    }
    guards
}

/// A guard's words, without its reason.
fn gist(node: &Node) -> String {
    let leaves = node.descendants().filter(|leaf| !leaf.is(&["string"]) && !leaf.text.is_empty());
    Vec::from_iter(leaves.map(|leaf| leaf.text.as_str())).join(" ")
}

/// What a loop, or a call that repeats a test, goes through.
pub(super) fn iterated(node: &Node) -> Vec<&Node> {
    if node.is(&LOOPS) || node.is(&["range_clause"]) {
        return Vec::from_iter(node.child("right").or(node.child("value")));
    }
    let callee = node.child("function").filter(|callee| node.is_call() && !callee.is_call());
    match callee.and_then(|callee| callee.parts().next_back()).map(|last| last.text.as_str()) {
        Some("each") => node.arguments(),
        Some("parametrize") => Vec::from_iter(node.arguments().get(1).copied()),
        Some("forEach") => Vec::from_iter(callee.and_then(|callee| callee.child("object"))),
        _ => Vec::new(),
    }
}
