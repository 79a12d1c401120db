//! A plan's text and what it means, kept together so that a tick changes both.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use codeauto_core::internal::TextFile;

use super::contents::{Contents, Parent, Section};
use super::item::{Item, ItemId, Kind, Mark, NOW, Step};
use super::layout::Layout;
use super::order;
use super::reading::Reading;
use super::remark::Remark;
use crate::error::{Error, Result, refuse};

const MAX_FILE_BYTES: u64 = 4 << 20;
/// An item is never cut, because no box is ticked that its coder and its reviewer have not seen.
const MAX_ITEM_CHARS: usize = 100_000;

#[derive(Debug, Clone, Default)]
pub(crate) struct Checklist {
    /// With LF line ends and no BOM.
    pub(crate) text: String,
    /// Reading `text`, or any later state of it, with this gives the same items.
    pub(crate) reading: Reading,
    pub(crate) items: Vec<Item>,
    /// The definition of done, without those of its boxes that have a `verify:` line: they are items.
    pub(crate) criteria: Vec<Step>,
    pub(crate) warnings: Vec<Remark>,
    /// The open boxes that are not work.
    pub(crate) passed_over: Vec<Remark>,
    /// The headings that have text and no item.
    pub(crate) background: Vec<Remark>,
    parents: Vec<Parent>,
    sections: Vec<Section>,
    indexes: HashMap<ItemId, usize>,
}

impl Checklist {
    pub(crate) fn read(path: &Path, reading: &Reading) -> Result<Self> {
        Self::parse(&Self::read_text(path)?, reading).map_err(|error| in_file(path, &error))
    }

    pub(crate) fn read_text(path: &Path) -> Result<String> {
        let file = fs::metadata(path).map_err(|error| in_file(path, &error))?;
        if !file.is_file() {
            return Err(in_file(path, &"not a regular file"));
        }
        Self::check_size(file.len()).map_err(|error| in_file(path, &error))?;
        let bytes = fs::read(path).map_err(|error| in_file(path, &error))?;
        Self::decode(&bytes).map_err(|error| in_file(path, &error))
    }

    pub(crate) fn check_size(bytes: u64) -> Result<()> {
        if bytes > MAX_FILE_BYTES {
            return refuse(format!(
                "larger than the limit of {} MiB. Split it.",
                MAX_FILE_BYTES >> 20
            ));
        }
        Ok(())
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<String> {
        let file = TextFile::decode(bytes).or_else(refuse)?;
        let Ok(text) = str::from_utf8(file.text()) else {
            return refuse("not UTF-8 text. Save the file as UTF-8.");
        };
        if text.contains('\r') && !text.contains('\n') {
            return refuse("its lines end in CR alone. Save it with LF or CRLF.");
        }
        Ok(text.to_owned())
    }

    pub(crate) fn parse(text: &str, reading: &Reading) -> Result<Self> {
        let mut reading = reading.clone();
        let layout = Layout::of(text, reading.grouping);
        let mut contents = layout.read(text, &mut reading)?;
        let indexes = assign_ids(&mut contents.items, layout != Layout::Markdown)?;
        for item in &mut contents.items {
            let left = reading.for_person.get(&item.id);
            for step in &mut item.steps {
                if let Some(reason) = left.and_then(|left| left.get(&step.text)) {
                    step.for_person = Some(reason.clone());
                }
            }
            item.settle();
            if !item.done && item.details.chars().count() > MAX_ITEM_CHARS {
                return refuse(format!(
                    "the item on line {} has more than {MAX_ITEM_CHARS} characters. Split it, or move its details to a file that it names.",
                    item.line()
                ));
            }
        }
        order::resolve(&mut contents, &reading)?;
        let Contents {
            items,
            criteria,
            mut warnings,
            mut passed_over,
            background,
            parents,
            sections,
        } = contents;
        warnings.sort_by_key(|remark| remark.line);
        passed_over.sort_by_key(|remark| remark.line);
        let text = text.to_owned();
        Ok(Self {
            text,
            reading,
            items,
            criteria,
            warnings,
            passed_over,
            background,
            parents,
            sections,
            indexes,
        })
    }

    /// The same text, read with what `add` puts into the reading.
    pub(crate) fn read_with(&self, add: impl FnOnce(&mut Reading)) -> Result<Self> {
        let mut reading = self.reading.clone();
        add(&mut reading);
        Self::parse(&self.text, &reading)
    }

    /// Only then can items be added and struck out.
    pub(super) fn is_markdown(&self) -> bool {
        Layout::of(&self.text, self.reading.grouping) == Layout::Markdown
    }

    /// The steps of an item that `later`, a text in which the item is ticked, leaves for a person.
    pub(crate) fn steps_left_open_in(&self, later: &str, id: &ItemId) -> BTreeMap<String, String> {
        let reason = "its item's commit has left it open";
        let steps = self.item(id).into_iter().flat_map(|item| item.steps.iter().skip(1));
        let mut left = BTreeMap::from_iter(steps.map(|it| (it.text.clone(), reason.to_owned())));
        // Otherwise open boxes under a ticked one would be items of their own.
        let mut reading = self.reading.clone();
        reading.for_person.insert(id.clone(), left.clone());
        let later = Self::parse(later, &reading).unwrap_or_default();
        let steps = later.item(id).map_or(&[][..], |item| &item.steps);
        let has_ticks = steps.iter().any(|step| step.is_ticked);
        left.retain(|title, _| {
            has_ticks && steps.iter().any(|it| it.text == *title && !it.is_ticked)
        });
        left
    }

    /// By its id.
    pub(crate) fn item(&self, id: &ItemId) -> Option<&Item> {
        self.indexes.get(id).map(|index| &self.items[*index])
    }

    /// The items that a run has yet to do, which those for a person are not.
    pub(crate) fn open_items(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| !item.done && item.kind != Kind::Manual)
    }

    /// The open items that `item` waits for.
    pub(crate) fn awaited_by<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = &'a Item> {
        let awaited = item.after.iter().filter_map(|id| self.item(id));
        awaited.filter(|other| !other.done && other.kind != Kind::Manual)
    }

    /// The items after this one.
    pub(crate) fn following(&self, id: &ItemId) -> &[Item] {
        self.indexes.get(id).map_or(&[], |index| &self.items[index + 1..])
    }

    /// Whether the first item stands before the second.
    pub(crate) fn is_before(&self, one: &ItemId, other: &ItemId) -> bool {
        self.indexes.get(one) < self.indexes.get(other)
    }

    /// The titles of the headings above an item.
    pub(crate) fn headings_above(&self, item: &Item) -> impl Iterator<Item = &str> {
        self.ancestors(item.section).map(|index| self.sections[index].title.as_str())
    }

    /// The open boxes that no run ticks, with the reasons, in the order of the file.
    pub(crate) fn for_person(&self) -> Vec<Remark> {
        let about = |step: &Step, reason: &str| Remark::about(step.line, &step.text, reason);
        let mut remarks = Vec::new();
        for (step, reason) in self.items.iter().flat_map(Item::steps_for_person) {
            remarks.push(about(step, reason));
        }
        for Parent { step, items } in self.parents.iter().filter(|parent| !parent.step.is_ticked) {
            let items = &self.items[items.clone()];
            if items.iter().any(Item::is_left_to_person) {
                remarks.push(about(step, "a part of it is for a person"));
            } else if items.iter().all(|item| item.done) {
                remarks.push(about(step, "its subtasks were ticked without it"));
            }
        }
        for step in self.criteria.iter().filter(|step| !step.is_ticked) {
            let judged = step
                .has_box()
                .then_some("a model judges the definition of done, and that earns no tick");
            remarks.extend(step.for_person.as_deref().or(judged).map(|reason| about(step, reason)));
        }
        remarks.sort_by_key(|remark| remark.line);
        remarks
    }

    /// The headings and text that all items share, such as conventions and what is out of scope.
    pub(crate) fn shared_prose(&self) -> Vec<String> {
        let counts = self.items_by_section();
        let is_shared = |index: &usize| counts[*index] == 0 || counts[*index] == self.items.len();
        (0..self.sections.len())
            .filter(is_shared)
            .filter_map(|index| self.prose_of(index, false))
            .collect()
    }

    /// The headings above an item, with their text, but for those that all items share.
    pub(crate) fn prose_above(&self, item: &Item) -> Vec<String> {
        if self.item(&item.id).is_none() {
            return Vec::new();
        }
        let counts = self.items_by_section();
        let mut prose = Vec::new();
        for index in self.ancestors(item.section) {
            if counts[index] < self.items.len() {
                prose.extend(self.prose_of(index, true));
            } else if index == item.section && index > 0 {
                prose.push(format!("## {}", self.sections[index].title));
            }
        }
        prose.reverse();
        prose
    }

    fn prose_of(&self, index: usize, is_title_enough: bool) -> Option<String> {
        let Section { title, text, .. } = &self.sections[index];
        match (title.is_empty(), text.is_empty()) {
            (true, true) => None,
            (true, false) => Some(text.clone()),
            (false, true) => is_title_enough.then(|| format!("## {title}")),
            (false, false) => Some(format!("## {title}\n{text}")),
        }
    }

    fn ancestors(&self, section: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(section), |index| self.sections[*index].parent)
    }

    fn items_by_section(&self) -> Vec<usize> {
        let mut counts = vec![0; self.sections.len()];
        for index in self.items.iter().flat_map(|item| self.ancestors(item.section)) {
            counts[index] += 1;
        }
        counts
    }

    /// This checklist with these items ticked, but for their steps that are for a person.
    pub(crate) fn with_ticks(&self, ids: &[&ItemId]) -> Result<Self> {
        self.ticking(ids, Step::is_open)
    }

    /// This checklist with the item's boxes ticked that are for a person.
    pub(crate) fn with_persons_ticks(&self, id: &ItemId) -> Result<Self> {
        self.ticking(&[id], |step| !step.is_ticked && step.for_person.is_some())
    }

    /// Ticks the items' wanted steps, and each parent that this completes.
    fn ticking(&self, ids: &[&ItemId], is_wanted: impl Fn(&Step) -> bool) -> Result<Self> {
        let is_chosen = |item: &Item| ids.contains(&&item.id);
        let mut steps = Vec::new();
        for item in self.items.iter().filter(|item| is_chosen(item)) {
            steps.extend(item.steps.iter().filter(|step| is_wanted(step)));
        }
        let is_complete = |item: &Item| {
            let mut open = item.steps.iter().filter(|step| step.has_box() && !step.is_ticked);
            open.all(|step| is_chosen(item) && is_wanted(step))
        };
        for parent in self.parents.iter().filter(|parent| !parent.step.is_ticked) {
            let items = &self.items[parent.items.clone()];
            if items.iter().any(is_chosen) && items.iter().all(is_complete) {
                steps.push(&parent.step);
            }
        }
        let marks = steps.iter().filter_map(|step| step.mark.as_ref());
        Self::parse(&self.replaced(marks.collect(), |mark| &mark.ticked), &self.reading)
    }

    /// This checklist with the items' boxes cleared, and those of their parents.
    pub(crate) fn without_ticks(&self, ids: &[&ItemId]) -> Result<Self> {
        let is_chosen = |item: &Item| ids.contains(&&item.id);
        let own = self.items.iter().filter(|item| is_chosen(item)).flat_map(|item| &item.steps);
        let parents = self
            .parents
            .iter()
            .filter(|parent| self.items[parent.items.clone()].iter().any(is_chosen));
        let steps = own.chain(parents.map(|parent| &parent.step)).filter(|step| step.is_ticked);
        let marks = steps.filter_map(|step| step.mark.as_ref());
        Self::parse(&self.replaced(marks.collect(), |mark| &mark.open), &self.reading)
    }

    /// This checklist with the item struck out.
    pub(crate) fn without(&self, id: &ItemId) -> Result<Self> {
        let mut lines = Vec::from_iter(self.text.split('\n').map(str::to_owned));
        if let Some(item) = self.item(id).filter(|_| self.is_markdown())
            && let Some(line) = lines.get_mut(item.line().saturating_sub(1))
        {
            let (before_box, after_box) = line.split_once("[ ]").unwrap_or(("", line));
            let is_box = before_box.len() < line.len() - after_box.len()
                && !before_box.contains(char::is_alphabetic);
            let title =
                if is_box { after_box } else { line.trim_start_matches(['#', ' ']) }.trim_start();
            *line = format!("{}~~{}~~", &line[..line.len() - title.len()], title.trim_end());
        }
        match Self::parse(&lines.join("\n"), &self.reading) {
            Ok(struck) if struck.items.len() + 1 == self.items.len() => Ok(struck),
            Ok(_) => refuse(
                "this item cannot be struck out. Remove it from the plan yourself, and resume.",
            ),
            Err(error) => refuse(format!("without this item, {error}")),
        }
    }

    fn replaced(&self, mut marks: Vec<&Mark>, value: impl Fn(&Mark) -> &str) -> String {
        marks.sort_by_key(|mark| mark.range.start);
        marks.dedup();
        let mut text = self.text.clone();
        let now = jiff::Timestamp::now().to_string();
        // From the end, so that the earlier places stay where they are.
        for mark in marks.into_iter().rev() {
            text.replace_range(mark.range.clone(), &value(mark).replace(NOW, &now));
        }
        text
    }

    /// Whether `later` says all that this does, and adds nothing but open items.
    pub(crate) fn is_kept_by(&self, later: &Self) -> bool {
        let meaning = |item: &Item| {
            let Item { id, text, done, verify, scope, may_change, require, references, .. } =
                item.clone();
            let details: String = item.details.split_whitespace().collect();
            (id, text, done, verify, scope, may_change, require, references, details)
        };
        let criteria =
            |list: &Self| list.criteria.iter().map(|step| step.text.clone()).collect::<Vec<_>>();
        let kept = later.items.iter().filter(|item| item.done || self.item(&item.id).is_some());
        self.items.iter().map(meaning).eq(kept.map(meaning)) && criteria(self) == criteria(later)
    }

    /// Gives the file this text, and keeps its BOM and line ends.
    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let old = fs::read(path).unwrap_or_default();
        let new = TextFile::decode(&old)
            .and_then(|file| file.encode(self.text.as_bytes()))
            .unwrap_or_else(|_| self.text.clone().into_bytes());
        if new == old { Ok(()) } else { crate::disk::write(path, &new) }
    }
}

/// An item without an id gets one from its title. Returns the index of each id.
fn assign_ids(items: &mut [Item], may_repeat: bool) -> Result<HashMap<ItemId, usize>> {
    let mut indexes = HashMap::new();
    let mut last_numbers = HashMap::new();
    for (index, item) in items.iter_mut().enumerate() {
        if item.id.is_empty() {
            item.id = ItemId::of_title(&item.text);
        } else if indexes.contains_key(&item.id) && !may_repeat {
            return refuse(format!("two items have the id {}", item.id));
        }
        let first = item.id.clone();
        let number = last_numbers.entry(first.clone()).or_insert(1);
        while indexes.contains_key(&item.id) {
            *number += 1;
            item.id = ItemId::new(format!("{first}-{number}"));
        }
        indexes.insert(item.id.clone(), index);
    }
    Ok(indexes)
}

pub(super) fn in_file(path: &Path, problem: &dyn std::fmt::Display) -> Error {
    Error::Refused(format!("{}: {problem}", path.display()))
}
