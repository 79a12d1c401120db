//! Compares what the tests demand before and after a change. A demand may move to another test, file
//! or helper, and its variables may get other names. It may not go, differ or gain a guard.

use std::collections::{HashMap, HashSet};

use super::assertions::{Demand, Kind, assignment, demands, is_steps};
use super::tree::{Node, parse};
use super::{Comparison, Language, Weakening, fallback, may_hold_tests};

/// Past this many changed demands on each side, only equal ones count as kept.
const MAX_COMPARED: usize = 2_000;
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

struct File {
    path: String,
    text: String,
    root: Node,
}

/// A demand, with what its variables may stand for.
struct Found<'a> {
    demand: Demand<'a>,
    file: &'a File,
    scope: &'a Scope<'a>,
}

#[derive(Default)]
struct Scope<'a> {
    variables: HashSet<&'a str>,
    /// The form of each value that is assigned, passed to a helper or listed in a table.
    values: HashSet<String>,
}

pub(super) fn weakenings(comparison: &Comparison<'_>) -> Vec<Weakening> {
    let (mut old_files, mut new_files, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for change in comparison.changes.iter().filter(|it| it.paths().any(|path| may_hold_tests(path)))
    {
        let old = change.old.as_deref().and_then(|path| Some((path, comparison.old_test(path)?)));
        let new = change.new.as_deref().filter(|path| may_hold_tests(path));
        let new = new.and_then(|path| Some((path, (comparison.read_new)(path)?)));
        if let Some((path, text)) = old {
            match File::of(path, &text) {
                Some(file) => old_files.push(file),
                None => found.extend(fallback::weakening((path, &text), new.as_ref())),
            }
        }
        new_files.extend(new.and_then(|(path, text)| File::of(path, &text)));
    }
    let (old_scope, new_scope) = (Scope::of(&old_files), Scope::of(&new_files));
    let (old, new) = (find(&old_files, &old_scope), find(&new_files, &new_scope));
    let mut reported = HashSet::new();
    for lost in lost_demands(&old, &new) {
        if reported.insert((&lost.file.path, &lost.demand.owner)) {
            found.push(lost.weakening(&new));
        }
    }
    found
}

impl File {
    /// In a shell script any command may be an assertion, so its tree shows no more than its lines.
    fn of(path: &str, text: &str) -> Option<Self> {
        let root =
            parse(path, text).filter(|_| Language::of_file(path, text) != Language::Shell)?;
        Some(Self { path: path.to_owned(), text: text.to_owned(), root })
    }
}

fn find<'a>(files: &'a [File], scope: &'a Scope<'a>) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    for file in files {
        found.extend(demands(&file.path, &file.root).into_iter().map(|demand| Found {
            demand,
            file,
            scope,
        }));
    }
    found
}

/// Each new demand stands for one old one. The closest matches are made first.
fn lost_demands<'a, 'b>(old: &'b [Found<'a>], new: &'b [Found<'a>]) -> Vec<&'b Found<'a>> {
    let (mut lost, mut free) = (Vec::from_iter(old), Vec::from_iter(new));
    for is_in_place in [true, false] {
        let key =
            |found: &Found<'_>| (is_in_place.then(|| found.demand.owner.clone()), found.form());
        let mut by_form = HashMap::<_, Vec<&Found<'a>>>::new();
        for found in free {
            by_form.entry(key(found)).or_default().push(found);
        }
        lost.retain(|old| {
            let Some(equal) = by_form.get_mut(&key(old)) else { return true };
            let heirs = equal.iter().enumerate().filter(|(_, new)| old.is_as_sure_as(new));
            let index =
                heirs.max_by_key(|(_, new)| new.demand.guards.len()).map(|(index, _)| index);
            index.map(|index| equal.swap_remove(index)).is_none()
        });
        free = by_form.into_values().flatten().collect();
        free.sort_by_key(|found| (&found.file.path, found.demand.span.start));
    }
    if lost.len().min(free.len()) > MAX_COMPARED {
        return lost;
    }
    // One assertion in a helper or over a table can stand for several that had values in its place.
    let mut general: Vec<&Found<'a>> = Vec::new();
    lost.sort_by_key(|old| !matches!(old.demand.kind, Kind::Assertion(_)));
    lost.retain(|old| {
        if general.iter().any(|new| old.likeness(new) == Some(Likeness::General)) {
            return false;
        }
        let heirs = free
            .iter()
            .enumerate()
            .filter_map(|(index, new)| Some((index, new, old.likeness(new)?)));
        let best = heirs
            .min_by_key(|(_, new, likeness)| (new.demand.owner != old.demand.owner, *likeness));
        let Some((index, _, likeness)) = best else { return true };
        let heir = free.remove(index);
        if likeness == Likeness::General {
            general.push(heir);
        }
        false
    });
    lost.retain(|lost| !has_become_row(lost, old, new));
    lost
}

/// Tests that made the same assertion have been merged into a new one that goes through a table.
fn has_become_row(lost: &Found<'_>, old: &[Found<'_>], new: &[Found<'_>]) -> bool {
    let has = |all: &[Found<'_>], owner: &str| all.iter().any(|found| found.demand.owner == owner);
    let has_rows = |owner: &str| {
        new.iter().any(|it| it.demand.owner == owner && matches!(it.demand.kind, Kind::Row(_)))
    };
    let is_heir = |heir: &Found<'_>| {
        lost.likeness(heir).is_some()
            && !has(old, &heir.demand.owner)
            && has_rows(&heir.demand.owner)
    };
    matches!(lost.demand.kind, Kind::Assertion(_))
        && !has(new, &lost.demand.owner)
        && new.iter().any(is_heir)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Same,
    /// A variable stands where a value did.
    General,
}

impl Found<'_> {
    fn form(&self) -> String {
        match &self.demand.kind {
            Kind::Assertion(parts) => parts.iter().map(|part| part.form()).collect(),
            Kind::Helper(node) => node.form(),
            Kind::Row(node) => format!("row {}", node.form()),
            Kind::Test(node) => {
                node.child("body").or(node.arguments().pop()).map(Node::form).unwrap_or_default()
            }
        }
    }

    fn is_as_sure_as(&self, new: &Self) -> bool {
        new.demand.guards.is_subset(&self.demand.guards)
    }

    /// `None` if `new` demands less.
    fn likeness(&self, new: &Self) -> Option<Likeness> {
        let is_same_place = self.demand.owner == new.demand.owner;
        let likeness = match (&self.demand.kind, &new.demand.kind) {
            (Kind::Assertion(old_parts), Kind::Assertion(new_parts)) => {
                let matches = |is_in_place| {
                    Matcher::new(self.scope, new.scope, is_in_place)
                        .assertions(old_parts, new_parts)
                };
                let is_literal =
                    |node: &Node| node.is(&["string"]) || node.text.parse::<f64>().is_ok();
                let expects_literal = old_parts.last().is_some_and(|last| {
                    is_literal(last) || last.parts().next_back().is_some_and(is_literal)
                });
                matches(false)
                    .or_else(|| (is_same_place && expects_literal).then(|| matches(true))?)?
            }
            (Kind::Row(_), Kind::Row(_))
            | (Kind::Helper(_), Kind::Helper(_) | Kind::Assertion(_)) => Likeness::Same,
            (Kind::Test(_), Kind::Assertion(_) | Kind::Helper(_) | Kind::Test(_))
                if is_same_place =>
            {
                Likeness::Same
            }
            _ => return None,
        };
        // Tests that become the rows of a table gain its loop.
        let mut gained = new.demand.guards.difference(&self.demand.guards);
        gained.all(|guard| likeness == Likeness::General && guard == "a loop").then_some(likeness)
    }

    fn weakening(&self, new: &[Self]) -> Weakening {
        let owner = &self.demand.owner;
        let subject = if owner.is_empty() { "the file".to_owned() } else { format!("`{owner}`") };
        let mut namesakes = new.iter().filter(|other| other.demand.owner == *owner).peekable();
        let what = if namesakes.peek().is_none() {
            "is gone, or asserts nothing now".to_owned()
        } else if namesakes.any(|other| other.form() == self.form() && !self.is_as_sure_as(other)) {
            "can now be skipped or cut short".to_owned()
        } else {
            let text = self.file.text.get(self.demand.span.clone()).unwrap_or_default();
            format!("no longer has `{}`", codeauto_core::internal::text::one_line(text, 120))
        };
        Weakening::of_test(&self.file.path, format!("{subject} {what}."))
    }
}

impl<'a> Scope<'a> {
    fn of(files: &'a [File]) -> Self {
        let mut scope = Self::default();
        for file in files {
            for node in
                file.root.parts().filter(|part| !part.is_import()).flat_map(Node::descendants)
            {
                if let Some((target, value)) = assignment(node) {
                    scope.bind(target);
                    scope.add_value(value);
                } else if ["alias", "parameter", "parameters"].contains(&node.field.as_str()) {
                    scope.bind(node);
                } else if node.kind.starts_with("for_") || node.is(&["range_clause"]) {
                    node.child("left")
                        .or(node.child("pattern"))
                        .into_iter()
                        .for_each(|it| scope.bind(it));
                }
            }
            for demand in demands(&file.path, &file.root) {
                match demand.kind {
                    Kind::Row(row) => scope.add_value(row),
                    Kind::Helper(call) => {
                        call.arguments().into_iter().for_each(|it| scope.add_value(it))
                    }
                    Kind::Assertion(_) | Kind::Test(_) => {}
                }
            }
        }
        scope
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

/// Tells whether two assertions say the same, but for their variables.
struct Matcher<'a> {
    old: &'a Scope<'a>,
    new: &'a Scope<'a>,
    /// The old form that each new variable stands for.
    bound: HashMap<String, String>,
    /// The test may read its result in another way, as `path.read()` for `file.read()`.
    may_read_otherwise: bool,
    likeness: Likeness,
}

impl<'a> Matcher<'a> {
    fn new(old: &'a Scope<'a>, new: &'a Scope<'a>, may_read_otherwise: bool) -> Self {
        Self { old, new, bound: HashMap::new(), may_read_otherwise, likeness: Likeness::Same }
    }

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
        let (was_variable, is_variable) = (self.old.is_variable(old), self.new.is_variable(new));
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
            return self.old.values.contains(&new.form())
                && new.words().all(|word| word != old.text);
        }
        old.kind == new.kind
            && old.text == new.text
            && old.children.len() == new.children.len()
            && old.children.iter().zip(&new.children).all(|(old, new)| self.nodes(old, new))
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
