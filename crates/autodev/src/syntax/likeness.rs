//! Tells whether a rewritten assertion says what the old one did.

use std::collections::{HashMap, HashSet};

use super::assertions::{Kind, demands, is_steps};
use super::tree::Node;

/// A tolerance is an argument that loosens an assertion.
const INEXACT: [&str; 4] = ["almost", "approx", "close", "delta"];

/// The kinds of node that reach into a value.
const PATHS: [&str; 8] = [
    "attribute",
    "call",
    "call_expression",
    "field_expression",
    "member_expression",
    "selector_expression",
    "subscript",
    "subscript_expression",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    Same,
    /// A variable stands where a value did.
    General,
}

/// Each assertion is given as its deciding parts, the old one first. `None` if the new one demands less.
pub(super) fn likeness(
    [old, new]: [&[&Node]; 2],
    [old_scope, new_scope]: [&Scope<'_>; 2],
    is_same_test: bool,
) -> Option<Likeness> {
    let compare = |may_read_otherwise| {
        let bound = HashMap::new();
        let likeness = Likeness::Same;
        Matcher { old: old_scope, new: new_scope, bound, may_read_otherwise, likeness }
            .assertions(old, new)
    };
    let is_literal = |node: &Node| node.is(&["string"]) || node.text.parse::<f64>().is_ok();
    let expects_literal = old
        .last()
        .is_some_and(|last| is_literal(last) || last.parts().next_back().is_some_and(is_literal));
    compare(false).or_else(|| if is_same_test && expects_literal { compare(true) } else { None })
}

/// What the names in one version of the tests may stand for.
#[derive(Default)]
pub(super) struct Scope<'a> {
    variables: HashSet<&'a str>,
    /// What is assigned to each variable, anywhere.
    definitions: HashMap<&'a str, Vec<&'a Node>>,
    /// The form of each value that is assigned, passed to a helper or listed in a table.
    values: HashSet<String>,
}

impl<'a> Scope<'a> {
    pub(super) fn add_file(&mut self, path: &str, root: &'a Node) {
        for node in root.parts().filter(|part| !part.is_import()).flat_map(Node::descendants) {
            let is_loop = node.kind.starts_with("for_") || node.is(&["range_clause"]);
            if let Some((target, value)) = node.assignment() {
                self.bind(target);
                self.add_value(value);
                self.definitions.entry(&target.text).or_default().push(value);
            } else if ["alias", "parameter", "parameters"].contains(&node.field.as_str()) {
                self.bind(node);
            } else if is_loop && let Some(target) = node.child("left").or(node.child("pattern")) {
                self.bind(target);
            }
        }
        for demand in demands(path, root) {
            let values = match demand.kind {
                Kind::Row(row) => vec![row],
                Kind::Helper(call) => call.arguments(),
                Kind::Assertion(_) | Kind::Test(_) => Vec::new(),
            };
            for value in values {
                self.add_value(value);
            }
        }
    }

    fn bind(&mut self, target: &'a Node) {
        if target.is_name() {
            self.variables.insert(&target.text);
        } else if !target.is(&[
            "attribute",
            "member_expression",
            "selector_expression",
            "subscript",
        ]) {
            for part in target.parts().filter(|part| !["type", "value"].contains(&&*part.field)) {
                self.bind(part);
            }
        }
    }

    fn add_value(&mut self, value: &Node) {
        self.values.insert(value.form());
        // `pytest.param(1, 2)` is a row, but the arguments of other calls are not at hand by any name.
        if !value.is_call() || value.callee().last() == Some(&"param") {
            let parts = value.parts().filter(|part| part.field != "object");
            parts.for_each(|part| self.add_value(part));
        }
    }

    /// Such as `want`, or `tt.want` in Go.
    fn is_variable(&self, node: &Node) -> bool {
        let is_field = node.is(&["selector_expression"]);
        let name = if is_field { node.child("operand").unwrap_or(node) } else { node };
        name.is(&["identifier"])
            && name.field != "attribute"
            && self.variables.contains(name.text.as_str())
    }
}

struct Matcher<'a> {
    old: &'a Scope<'a>,
    new: &'a Scope<'a>,
    /// The old form that each new variable stands for.
    bound: HashMap<String, String>,
    /// The test may read its result in another way, as `path.read()` for `file.read()`.
    may_read_otherwise: bool,
    likeness: Likeness,
}

impl Matcher<'_> {
    /// One more argument makes an assertion stricter, as in `raises(Error, match="x")`.
    fn assertions(mut self, old: &[&Node], new: &[&Node]) -> Option<Likeness> {
        let is_inexact = |word: &str| INEXACT.iter().any(|part| word.to_lowercase().contains(part));
        let may_grow = old.first().is_some_and(|callee| {
            callee.field == "function"
                && !callee.callee().into_iter().any(|word| word == "not" || is_inexact(word))
        });
        let fits = old.len() == new.len() || (may_grow && old.len() < new.len());
        (fits && old.iter().zip(new).all(|(old, new)| self.nodes(old, new)))
            .then_some(self.likeness)
    }

    fn nodes(&mut self, old: &Node, new: &Node) -> bool {
        if (is_steps(old) && is_steps(new))
            || (self.may_read_otherwise && self.reads_otherwise(old, new))
        {
            return true;
        }
        let was_variable = self.old.is_variable(old);
        let is_variable = self.new.is_variable(new);
        let is_renamed = was_variable && is_variable && old.is_name() && new.is_name();
        let stands_for_value = is_variable && old.kind != new.kind;
        if stands_for_value {
            if !self.new.values.contains(&old.form()) || old.words().any(|word| word == new.text) {
                return false;
            }
            self.likeness = Likeness::General;
        }
        if is_renamed || stands_for_value {
            return *self.bound.entry(new.form()).or_insert_with(|| old.form()) == old.form();
        }
        if was_variable && old.kind != new.kind {
            return self.is_inlined(old, new);
        }
        old.kind == new.kind
            && old.text == new.text
            && old.children.len() == new.children.len()
            && old.children.iter().zip(&new.children).all(|(old, new)| self.nodes(old, new))
    }

    /// Whether `new` is what the old variable was set to.
    fn is_inlined(&mut self, variable: &Node, new: &Node) -> bool {
        let definitions = self.old.definitions.get(variable.text.as_str()).into_iter().flatten();
        for definition in definitions.filter(|definition| definition.kind == new.kind) {
            let bound = self.bound.clone();
            if self.nodes(definition, new) {
                return true;
            }
            self.bound = bound;
        }
        false
    }

    /// Both only look into a variable. One that holds the other, as `out.strip()` holds `out`, is looser.
    fn reads_otherwise(&self, old: &Node, new: &Node) -> bool {
        let reads = |node: &Node, scope: &Scope<'_>| {
            let is_path =
                |inner: &Node| inner.is_name() || inner.children.is_empty() || inner.is(&PATHS);
            node.descendants().all(is_path)
                && node.words().next().is_some_and(|first| scope.variables.contains(first))
        };
        let holds = |outer: &Node, inner: &Node| {
            outer.descendants().any(|node| node.form() == inner.form())
        };
        reads(old, self.old) && reads(new, self.new) && !holds(new, old) && !holds(old, new)
    }
}
