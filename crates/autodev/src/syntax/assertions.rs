//! Finds what a test file demands of the code: its assertions, and the rows that they are made for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::guards::{
    SEQUENCES, file_guards, guard_on, imported, is_exit, is_skip, iterated, overwrite, skips,
};
use super::outline::{group, is_for_tests, test_name};
use super::tree::Node;
use super::{Language, has_test_name, is_test_file};

/// A passing test never reaches these, so the condition above them is the assertion.
const FAILURES: [&str; 10] = [
    "Error",
    "Errorf",
    "Fail",
    "FailNow",
    "Fatal",
    "Fatalf",
    "fail",
    "panic",
    "unreachable",
    "fatal",
];
/// The methods of AVA's, tap's and node's `t` that assert nothing.
const NO_ASSERTIONS: [&str; 12] = [
    "after",
    "afterEach",
    "before",
    "beforeEach",
    "comment",
    "context",
    "diagnostic",
    "end",
    "log",
    "mock",
    "teardown",
    "test",
];
/// One thing that the tests demand.
pub(super) struct Demand<'a> {
    pub(super) kind: Kind<'a>,
    /// The test or helper that it stands in.
    pub(super) owner: String,
    /// Each skip, condition or early exit that could keep it from being made.
    pub(super) guards: BTreeSet<String>,
    pub(super) span: Range<usize>,
}

pub(super) enum Kind<'a> {
    /// With the parts that decide, and without its message.
    Assertion(Vec<&'a Node>),
    /// A call of something that asserts.
    Helper(&'a Node),
    /// A row of a table that a test goes through.
    Row(&'a Node),
    /// A test that asserts nothing that we know, and so demands only to run.
    Test(&'a Node),
}

/// `root` is the file at `path`.
pub(super) fn demands<'a>(path: &str, root: &'a Node) -> Vec<Demand<'a>> {
    let mut finder = Finder::new(path, root);
    let place =
        Place { is_test_code: is_test_file(path), guards: file_guards(root), ..Place::default() };
    finder.visit_children(root, place);
    finder.found
}

/// Where a node stands.
#[derive(Clone, Default)]
struct Place<'a> {
    is_test_code: bool,
    owner: String,
    guards: BTreeSet<String>,
    /// The condition of the innermost `if`, and the guard that it gave.
    condition: Option<(Vec<&'a Node>, String)>,
}

struct Finder<'a> {
    language: Language,
    has_test_name: bool,
    /// How often each name occurs in the file.
    uses: HashMap<&'a str, usize>,
    imported: HashSet<&'a str>,
    /// The file's own functions that assert.
    helpers: HashSet<&'a str>,
    /// The variables that a loop or a parametrized test goes through.
    tables: HashSet<&'a str>,
    found: Vec<Demand<'a>>,
}

impl<'a> Finder<'a> {
    fn new(path: &str, root: &'a Node) -> Self {
        let (uses, helpers, tables, found) = Default::default();
        let language = Language::of(path);
        let has_test_name = has_test_name(path) || language == Language::Rust;
        let mut finder = Self {
            language,
            has_test_name,
            imported: imported(root),
            uses,
            helpers,
            tables,
            found,
        };
        for node in root.descendants() {
            if node.is_name() {
                *finder.uses.entry(&node.text).or_default() += 1;
            }
            finder.tables.extend(iterated(node).into_iter().flat_map(Node::words));
            let asserts = |inner: &Node| {
                inner.is(&["assert_statement"])
                    || finder.is_assertion(inner)
                    || finder.is_failure(inner)
            };
            if node.is_function() && test_name(node).is_none() && node.descendants().any(asserts) {
                finder.helpers.extend(node.name());
            }
        }
        finder
    }

    /// Returns the guards that the node's exits put on whatever comes after it.
    fn visit(&mut self, node: &'a Node, mut place: Place<'a>) -> Vec<String> {
        place.is_test_code |= is_for_tests(node);
        if !place.is_test_code {
            return self.visit_children(node, place);
        }
        place.guards.extend(skips(node));
        self.note_rows(node, &place);
        if node.is_function() || test_name(node).is_some() || group(node).is_some() {
            self.visit_definition(node, place);
            return Vec::new();
        }
        if node.is(&["assert_statement"]) {
            for condition in node.parts().take(1).flat_map(conjuncts) {
                self.note(Kind::Assertion(vec![condition]), node, &place);
            }
        } else if self.is_failure(node) {
            let (head, guard) = place.condition.take().unwrap_or_default();
            place.guards.remove(&guard);
            self.note(Kind::Assertion(head.clone()), head.last().unwrap_or(&node), &place);
        } else if self.is_helper(node) {
            self.note(Kind::Helper(node), node, &place);
            return self.visit_children(node, place);
        } else if self.is_assertion(node.expression()) {
            self.note(Kind::Assertion(self.deciding_parts(node.expression())), node, &place);
            for steps in node.descendants().filter(|inner| is_steps(inner)) {
                self.visit(steps, place.clone());
            }
        } else {
            let exit = is_exit(node).then(|| format!("an exit {:?}", place.guards));
            return self.visit_children(node, place).into_iter().chain(exit).collect();
        }
        Vec::new()
    }

    fn visit_children(&mut self, node: &'a Node, mut place: Place<'a>) -> Vec<String> {
        let mut exits = Vec::new();
        let mut has_failed = false;
        let mut unread = HashSet::new();
        for (index, child) in node.children.iter().enumerate().filter(|(_, it)| !it.is_symbol) {
            let mut inner = place.clone();
            if let Some(guard) = guard_on(node, child) {
                let is_new = inner.guards.insert(guard.clone());
                inner.condition = Some((
                    Vec::from_iter(node.child("condition")),
                    if is_new { guard } else { String::new() },
                ));
            }
            // In Python, a second function of the same name replaces the first.
            let is_namesake =
                |later: &Node| later.kind == child.kind && later.name() == child.name();
            if child.is(&["class_definition", "function_definition"])
                && node.children[index + 1..].iter().any(is_namesake)
            {
                inner.guards.insert("a second definition".to_owned());
            }
            let new_exits = self.visit(child, inner);
            if node.field == "body" {
                place.guards.extend(overwrite(child, &mut unread, &self.imported));
            }
            // To leave a test that has failed hides nothing.
            has_failed |= self.is_failure(child.expression());
            if !has_failed {
                place.guards.extend(new_exits.clone());
                exits.extend(new_exits);
            }
        }
        exits
    }

    fn visit_definition(&mut self, node: &'a Node, mut place: Place<'a>) {
        let test = test_name(node);
        if let Some(name) = test.or(group(node).map(|(name, _)| name)).or(node.name()) {
            place.owner = if place.owner.is_empty() {
                name.to_owned()
            } else {
                format!("{}.{name}", place.owner)
            };
            let is_used = self.uses.get(name) > Some(&1) || node.marks().next().is_some();
            let is_found = match node.kind.as_str() {
                _ if test.is_some() => self.has_test_name,
                "class_definition" => {
                    name.starts_with("Test") || node.child("superclasses").is_some() || is_used
                }
                _ => !node.is_function() || is_used || !self.has_test_name,
            };
            if !is_found {
                place.guards.insert("a name that no runner finds".to_owned());
            }
        }
        place.condition = None;
        let count = self.found.len();
        for mark in node.marks().filter(|mark| mark.words().any(|word| word == "should_panic")) {
            self.note(Kind::Assertion(vec![mark]), mark, &place);
        }
        self.visit_children(node, place.clone());
        let asserts = self.found[count..].iter().any(|demand| !matches!(demand.kind, Kind::Row(_)));
        if test.is_some() && !asserts {
            self.note(Kind::Test(node), node, &place);
        }
    }

    fn note_rows(&mut self, node: &'a Node, place: &Place<'a>) {
        let mut tables = iterated(node);
        if let Some((target, value)) = node.assignment()
            && target.words().any(|name| self.tables.contains(name))
        {
            tables.push(value);
        }
        for table in tables {
            let rows = table.descendants().find(|inner| inner.is(&SEQUENCES));
            for row in rows.into_iter().flat_map(Node::parts) {
                self.note(Kind::Row(row), row, &Place { guards: BTreeSet::new(), ..place.clone() });
            }
        }
    }

    fn note(&mut self, kind: Kind<'a>, node: &Node, place: &Place<'a>) {
        let owner = place.owner.clone();
        let guards = place.guards.clone();
        self.found.push(Demand { kind, owner, guards, span: node.span.clone() });
    }

    fn is_assertion(&self, node: &Node) -> bool {
        // chai's `expect(a).to.be.true` ends in no call.
        let callee = if node.is_call() || node.is(&["member_expression"]) {
            node.callee()
        } else {
            Vec::new()
        };
        let asserts = |word: &&str| {
            ["assert", "Assert", "debug_assert", "prop_assert"]
                .iter()
                .any(|start| word.starts_with(start))
                || ["deprecated_call", "raises", "should", "warns"].contains(word)
        };
        match (self.language, &callee[..]) {
            (Language::Script, ["t", method, ..]) => {
                node.is_call() && !NO_ASSERTIONS.contains(method) && !is_skip(method)
            }
            (Language::Script | Language::Python, [first, ..]) if first.starts_with("expect") => {
                !first.starts_with("expected")
            }
            (Language::Go, ["require" | "Expect", _, ..]) => true,
            _ => callee.iter().any(asserts),
        }
    }

    fn is_failure(&self, node: &Node) -> bool {
        let is_error = || node.words().any(|word| word == "AssertionError");
        match node.is_call().then(|| node.callee()).as_deref() {
            Some(
                ["t" | "b" | "tb" | "pytest" | "self", name]
                | [name @ ("fail" | "panic" | "unreachable")],
            ) => FAILURES.contains(name),
            _ => node.is(&["raise_statement", "throw_statement"]) && is_error(),
        }
    }

    fn is_helper(&self, node: &Node) -> bool {
        if !node.is_call() {
            return false;
        }
        let name = node.callee().pop().unwrap_or_default();
        let takes_test = node.arguments().first().is_some_and(|first| first.text == "t");
        let is_named_so = ["check", "verify"].iter().any(|start| name.starts_with(start));
        self.helpers.contains(name) || ((takes_test || is_named_so) && !self.is_assertion(node))
    }

    fn deciding_parts(&self, call: &'a Node) -> Vec<&'a Node> {
        let mut arguments = call.arguments();
        if call.child("arguments").is_none() {
            return vec![call];
        }
        let name = call.callee().pop().unwrap_or_default();
        let compared = match name {
            "assert" | "assertFalse" | "assertTrue" | "ok" => 1,
            _ if name.to_lowercase().contains("eq") || name == "assert_ne" => 2,
            _ => arguments.len(),
        };
        // JUnit 4 has its message first, and Go's libraries have `t` there.
        let has_message_last = !matches!(self.language, Language::Java | Language::Go);
        if has_message_last && arguments.get(compared).is_some_and(|next| next.is(&["string"])) {
            arguments.truncate(compared);
        }
        call.parts().filter(|part| part.field != "arguments").chain(arguments).collect()
    }
}

/// Such as the function in `expect(() => { … }).toThrow()`. It prepares an assertion, and is no part of it.
pub(super) fn is_steps(node: &Node) -> bool {
    node.is_function()
        && node
            .child("parameters")
            .is_some_and(|list| list.is(&["formal_parameters"]) && list.children.is_empty())
}

/// `assert a and b` is two assertions.
fn conjuncts(condition: &Node) -> Vec<&Node> {
    match condition.child("operator") {
        Some(operator) if operator.is(&["and"]) => condition.parts().flat_map(conjuncts).collect(),
        _ => vec![condition],
    }
}
