//! What each item waits for: what the plan states, and what its phases imply.

use std::collections::{HashMap, HashSet};

use super::contents::{Contents, Section};
use super::item::{Item, Kind, Reference};
use super::label::{LABEL, Label, is_among, names_phase};
use super::reading::{Grouping, Reading};
use super::remark::Remark;
use crate::error::{Result, refuse};
use crate::plan::scope::split_globs;

const STORY_PHASE_WORDS: [&str; 4] = ["user story", "(us", "用户故事", "스토리"];
/// What stands before an id that a title refers to, as in "(depends on T001)".
const DEPENDS_ON: [&str; 9] = [
    "depends on",
    "depend on",
    "blocked by",
    "(after ",
    "(requires ",
    "(needs ",
    "依赖",
    "의존",
    "선행",
];

/// Fills in `after`. The items have their ids.
pub(super) fn resolve(contents: &mut Contents, reading: &Reading) -> Result<()> {
    let Contents { items, sections, warnings, .. } = contents;
    let names = Names::new(items);
    let mut order =
        Order { given: Vec::new(), stated: Vec::new(), implied: vec![Vec::new(); items.len()] };
    let is_flat = reading.grouping == Grouping::Flat;
    for item in items.iter() {
        order.given.push(names.given_for(item, warnings)?);
        order.stated.push(if is_flat { Vec::new() } else { names.stated_for(item, warnings) });
    }
    if !is_flat {
        order.add_phases(items, sections);
        order.add_checks(items, reading);
    }
    order.break_cycles(items, warnings)?;
    for index in 0..items.len() {
        let mut seen = HashSet::new();
        let awaited = order.awaited_by(index).filter(|other| seen.insert(*other));
        items[index].after = awaited.map(|other| items[other].id.clone()).collect();
    }
    Ok(())
}

/// Finds items by what a plan calls them.
struct Names<'a> {
    items: &'a [Item],
    ids: HashMap<&'a str, usize>,
    labels: Vec<Option<Label>>,
}

impl<'a> Names<'a> {
    fn new(items: &'a [Item]) -> Self {
        let ids = items.iter().enumerate().map(|(index, item)| (&*item.id, index));
        let labels =
            items.iter().map(|item| Label::of(&item.text).or(Label::of_heading(&item.text)));
        Self { items, ids: ids.collect(), labels: labels.collect() }
    }

    /// The item with this label, or else the parts of it.
    fn labelled(&self, label: &Label) -> Vec<usize> {
        let indexes = 0..self.items.len();
        match self.labels.iter().position(|other| other.as_ref() == Some(label)) {
            Some(index) => vec![index],
            None => indexes
                .filter(|index| {
                    self.labels[*index].as_ref().is_some_and(|part| part.is_part_of(label))
                })
                .collect(),
        }
    }

    /// What its `after:` lines name.
    fn given_for(&self, item: &Item, warnings: &mut Vec<Remark>) -> Result<Vec<usize>> {
        let mut awaited = Vec::new();
        for reference in &item.references {
            let Reference::After { value, is_meant_as_order } = reference else { continue };
            let names = split_globs(value);
            let unknown: Vec<_> =
                names.iter().filter(|name| !self.ids.contains_key(name.as_str())).collect();
            let labelled = Label::of(value).map(|_| self.named_in(value).0).unwrap_or_default();
            let is_list = value.split(',').all(|name| !name.trim().contains(' '))
                || unknown.len() < names.len();
            if unknown.is_empty() {
                awaited.extend(names.iter().map(|name| self.ids[name.as_str()]));
            } else if !labelled.is_empty() {
                awaited.extend(labelled);
            } else if *is_meant_as_order
                && is_list
                && !item.details.to_lowercase().contains("before:")
            {
                let unknown = unknown[0];
                return refuse(format!(
                    "an item comes after {unknown}, but none has that id. Give one the line \"id: {unknown}\"."
                ));
            } else {
                let warning =
                    format!("\"after: {value}\" is text for the model, as it names no item's id.");
                warnings.push(Remark::new(item.line(), warning));
            }
        }
        Ok(awaited)
    }

    /// What it names in other words, such as "(depends on T001)".
    fn stated_for(&self, item: &Item, warnings: &mut Vec<Remark>) -> Vec<usize> {
        let in_title = dependency_in(&item.text).map(Reference::Labels);
        let mut awaited = Vec::new();
        let mut unknown = Vec::new();
        for reference in item.references.iter().chain(&in_title) {
            match reference {
                Reference::Labels(text) => {
                    let (found, missing) = self.named_in(text);
                    awaited.extend(found);
                    unknown.extend(missing);
                }
                Reference::Id(id) => {
                    let prefix = format!("{id}.");
                    let is_named = |index: &usize| {
                        *self.items[*index].id == **id || self.items[*index].id.starts_with(&prefix)
                    };
                    let found: Vec<_> = (0..self.items.len()).filter(is_named).collect();
                    if found.is_empty() {
                        unknown.push(id.clone());
                    }
                    awaited.extend(found);
                }
                Reference::AllWork => {
                    for (index, other) in self.items.iter().enumerate() {
                        if !other.references.contains(&Reference::AllWork) && !other.done {
                            awaited.push(index);
                        }
                    }
                }
                Reference::Previous => {
                    let earlier = &self.items[..self.ids[&*item.id]];
                    awaited.extend(earlier.iter().rposition(|other| other.kind == Kind::Work));
                }
                Reference::After { .. } => {}
            }
        }
        if !unknown.is_empty() && !item.done {
            let warning = format!(
                "\"{}\" depends on {}, which is no item, so it does not wait for that.",
                item.text,
                unknown.join(", ")
            );
            warnings.push(Remark::new(item.line(), warning));
        }
        awaited.retain(|index| self.items[*index].id != item.id);
        awaited
    }

    /// The items that a text names, also as a range, and the names that look like an item's but are none.
    fn named_in(&self, text: &str) -> (Vec<usize>, Vec<String>) {
        let mut found = Vec::<usize>::new();
        let mut unknown = Vec::new();
        let mut last_end = 0;
        for captures in LABEL.iter().flat_map(|label| label.captures_iter(text)) {
            let (whole, [word, _, number]) = captures.extract();
            let start = captures.get_match().start();
            let is_range =
                matches!(text[last_end..start].trim(), "-" | "–" | "~" | ".." | "to" | "through");
            last_end = start + whole.len();
            // "T1-3" and "Tasks 1-3" are ranges, unless an item has that very label.
            let word = if is_among(word, "and to through on") { "" } else { word };
            let mut labels = vec![Label::new(word, number)];
            if let Some((first, last)) =
                number.split_once('-').filter(|_| self.labelled(&labels[0]).is_empty())
            {
                labels = vec![Label::new(word, first), Label::new(word, last)];
            }
            for (position, label) in labels.iter().enumerate() {
                let indexes = self.labelled(label);
                match (found.last(), indexes.last()) {
                    (Some(&first), Some(&last)) if is_range || position > 0 => {
                        found.extend(first..=last)
                    }
                    (_, Some(_)) => found.extend(indexes),
                    (_, None) if Label::is_task_id(whole) => unknown.push(whole.to_owned()),
                    (_, None) => {}
                }
            }
        }
        (found, unknown)
    }
}

/// The part of a title that names what it depends on. Korean has the names before the verb.
fn dependency_in(title: &str) -> Option<String> {
    let lower = title.to_ascii_lowercase();
    let (phrase, start) =
        DEPENDS_ON.iter().find_map(|phrase| Some((phrase, lower.find(phrase)?)))?;
    let after = title[start + phrase.len()..].split([')', '）']).next().unwrap_or_default();
    let before = title[..start].rsplit_once(['(', '（']).map_or("", |(_, inside)| inside);
    let after = after.trim_start_matches(['于', '성', ':', '：', ' ']);
    // "It depends on 3 services" names none.
    let mut names = [after, if phrase.is_ascii() { "" } else { before }].into_iter();
    names.find(|names| Label::of(names).is_some()).map(str::to_owned)
}

/// For each item, the indexes of those that it waits for, from the surest reason to the least sure.
struct Order {
    /// By `after:` lines.
    given: Vec<Vec<usize>>,
    /// In the plan's other words.
    stated: Vec<Vec<usize>>,
    /// By its place in the plan.
    implied: Vec<Vec<usize>>,
}

impl Order {
    fn awaited_by(&self, index: usize) -> impl Iterator<Item = usize> {
        self.given[index].iter().chain(&self.stated[index]).chain(&self.implied[index]).copied()
    }

    /// Spec Kit's rules: phases follow each other, but those of stories only wait for what came before
    /// all of them. Within a phase, only neighbours marked `[P]` go side by side. In any plan, a
    /// phase that is an item waits for the one before it.
    fn add_phases(&mut self, items: &[Item], sections: &[Section]) {
        let has_task_ids =
            items.iter().filter(|item| Label::is_task_id(&item.text)).count() * 2 > items.len();
        let is_parallel = |item: &Item| item.text.contains("[P]");
        let is_sequential = items.iter().any(is_parallel);
        // Items that wait for a later one stay out, or the two would wait for each other.
        let work: Vec<_> = (0..items.len())
            .filter(|index| items[*index].kind == Kind::Work && !items[*index].done)
            .filter(|index| self.awaited_by(*index).all(|other| other < *index))
            .collect();
        let phase_of = |index: &usize| phase_of(items[*index].section, sections);
        let mut foundation = Vec::new();
        let mut stories = Vec::new();
        for members in work.chunk_by(|a, b| phase_of(a) == phase_of(b)) {
            let phase = &sections[phase_of(&members[0])];
            let title = phase.title.to_lowercase();
            let is_story = STORY_PHASE_WORDS.iter().any(|word| title.contains(word))
                || members.iter().all(|index| items[*index].text.contains("[US"));
            let blocks = has_task_ids && !is_story && (is_sequential || names_phase(&phase.title));

            let mut last = foundation.clone();
            if blocks {
                last.append(&mut stories);
            }
            let are_together = |a: &usize, b: &usize| {
                !is_sequential
                    || (is_parallel(&items[*a])
                        && is_parallel(&items[*b])
                        && items[*a].section == items[*b].section)
            };
            for group in members.chunk_by(are_together) {
                for index in group {
                    self.implied[*index].clone_from(&last);
                }
                last = group.to_vec();
            }
            if blocks {
                foundation = last;
            } else if has_task_ids {
                stories.extend(last);
            }
        }
        let is_phase = |index: &&usize| {
            items[**index].steps[0].is_heading && names_phase(&items[**index].text)
        };
        for pair in Vec::from_iter(work.iter().filter(is_phase)).windows(2) {
            self.implied[*pair[1]].push(*pair[0]);
        }
    }

    /// A check is about the work just before it under its heading, or else about all before it.
    fn add_checks(&mut self, items: &[Item], reading: &Reading) {
        let mut all = Vec::new();
        let mut latest = Vec::<usize>::new();
        let mut is_checked = false;
        for (index, item) in items.iter().enumerate() {
            if latest.last().is_some_and(|last| items[*last].section != item.section) {
                latest.clear();
            }
            if reading.checks.contains(&item.id) {
                let awaited = if latest.is_empty() { &all } else { &latest };
                self.implied[index].extend(awaited.iter().filter(|other| !items[**other].done));
                is_checked = true;
            } else if item.kind == Kind::Work {
                if std::mem::take(&mut is_checked) {
                    latest.clear();
                }
                all.push(index);
                latest.push(index);
            }
        }
    }

    /// Gives up the least sure reasons first. Only a circle of `after:` lines is refused.
    fn break_cycles(&mut self, items: &[Item], warnings: &mut Vec<Remark>) -> Result<()> {
        for index in self.stuck() {
            self.implied[index].clear();
        }
        let stuck = self.stuck();
        for &index in &stuck {
            let is_kept = |other: &usize| *other < index || stuck.binary_search(other).is_err();
            if !self.stated[index].iter().all(is_kept) {
                self.stated[index].retain(is_kept);
                let warning = format!(
                    "\"{}\" and a later item depend on each other, so it goes first.",
                    items[index].text
                );
                warnings.push(Remark::new(items[index].line(), warning));
            }
        }
        match self.stuck().first() {
            Some(index) => refuse(format!(
                "\"{}\" can never start: the after: lines form a circle",
                items[*index].text
            )),
            None => Ok(()),
        }
    }

    /// The items that could never start, in order.
    fn stuck(&self) -> Vec<usize> {
        let mut can_start = vec![false; self.given.len()];
        let mut waiting: Vec<_> = (0..can_start.len()).collect();
        loop {
            let before = waiting.len();
            waiting.retain(|index| {
                can_start[*index] = self.awaited_by(*index).all(|other| can_start[other]);
                !can_start[*index]
            });
            if waiting.len() == before {
                return waiting;
            }
        }
    }
}

/// The nearest section that names a phase, or else `section` itself.
fn phase_of(section: usize, sections: &[Section]) -> usize {
    let mut ancestors = std::iter::successors(Some(section), |index| sections[*index].parent);
    ancestors.find(|index| names_phase(&sections[*index].title)).unwrap_or(section)
}
