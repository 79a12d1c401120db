//! Compares what the tests demand before and after a change. A demand may move to another test, file
//! or helper, and its variables may get other names. It may not go, differ or gain a guard.

use std::collections::{HashMap, HashSet};

use codeauto_core::internal::text::one_line;

use super::assertions::{Demand, Kind, demands};
use super::guards::LOOP;
use super::likeness::{Likeness, Scope, likeness};
use super::tree::{Node, parse};
use super::{Comparison, Language, Weakening, fallback, may_hold_tests};

/// Past this many changed demands on each side, only equal ones count as kept.
const MAX_COMPARED: usize = 2_000;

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

pub(super) fn weakenings(comparison: &Comparison<'_>) -> Vec<Weakening> {
    let mut old_files = Vec::new();
    let mut new_files = Vec::new();
    let mut found = Vec::new();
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
    let old_scope = scope_of(&old_files);
    let new_scope = scope_of(&new_files);
    let old = find(&old_files, &old_scope);
    let new = find(&new_files, &new_scope);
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

fn scope_of(files: &[File]) -> Scope<'_> {
    let mut scope = Scope::default();
    for file in files {
        scope.add_file(&file.path, &file.root);
    }
    scope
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
    let mut lost = Vec::from_iter(old);
    let mut free = Vec::from_iter(new);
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
                likeness([old_parts, new_parts], [self.scope, new.scope], is_same_place)?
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
        gained.all(|guard| likeness == Likeness::General && guard == LOOP).then_some(likeness)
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
            format!("no longer has `{}`", one_line(text, 120))
        };
        Weakening::of_test(&self.file.path, format!("{subject} {what}."))
    }
}
