//! Which headings of a Markdown plan are items. Under any other, each box is one.

use std::collections::BTreeSet;

use super::fences::lines_of;
use super::label::{Label, names_phase};
use super::outline::{Checkbox, Outline};
use super::reading::Grouping;
use super::remark::Remark;
use super::topic::Topic;

/// More boxes than this are too many for one context and one commit.
pub(super) const MAX_STEPS: usize = 20;

pub(super) fn find(
    outline: &Outline<'_>,
    grouping: Grouping,
    warnings: &mut Vec<Remark>,
) -> BTreeSet<usize> {
    let mut search = Search { outline, grouping, tasks: BTreeSet::new(), eligible: Vec::new() };
    if matches!(grouping, Grouping::Boxes | Grouping::Flat) {
        return search.tasks;
    }
    let is_no_work = |index: usize| {
        matches!(outline.headings[index].topic, Some(Topic::OutOfScope | Topic::DefinitionOfDone))
    };
    for index in 1..outline.headings.len() {
        if !outline.ancestors(index).any(is_no_work) {
            search.eligible.push(index);
        }
    }
    search.add_those_with_boxes();
    search.add_those_without_boxes(warnings);
    search.add_document();
    if grouping == Grouping::Headings {
        search.add_all_others();
    }
    search.tasks
}

struct Search<'a> {
    outline: &'a Outline<'a>,
    grouping: Grouping,
    eligible: Vec<usize>,
    tasks: BTreeSet<usize>,
}

impl Search<'_> {
    fn title(&self, index: usize) -> &str {
        self.outline.headings[index].title
    }

    fn label(&self, index: usize) -> Option<&Label> {
        self.outline.headings[index].label.as_ref()
    }

    fn boxes(&self, index: usize) -> &[Checkbox<'_>] {
        &self.outline.boxes[self.outline.boxes_in(&self.outline.headings[index].range)]
    }

    fn is_in_task(&self, index: usize) -> bool {
        self.outline.ancestors(index).any(|above| self.tasks.contains(&above))
    }

    fn holds_task(&self, index: usize) -> bool {
        let next = self.tasks.range(index..).next();
        next.is_some_and(|next| self.outline.ancestors(*next).any(|above| above == index))
    }

    /// Of a story and its tasks, the tasks are the items. So the deeper headings come first.
    fn add_those_with_boxes(&mut self) {
        for index in self.eligible.clone().into_iter().rev() {
            let is_task = !self.boxes(index).is_empty()
                && !self.holds_task(index)
                && (self.names_its_steps(index) || self.is_prose_with_criteria(index));
            if is_task {
                self.tasks.insert(index);
            }
        }
    }

    /// As in "### Task 2: …", over boxes that have no names of their own.
    fn names_its_steps(&self, index: usize) -> bool {
        let Some(label) = self.label(index) else { return false };
        if self.grouping == Grouping::Headings {
            return true;
        }
        let is_alike = |other: &usize| {
            *other != index && self.label(*other).is_some_and(|it| it.family == label.family)
        };
        // By itself, "# SHOP-12: Checkout" is the title of the plan.
        let is_one_of_several = (label.is_named() && self.outline.headings[index].level > 1)
            || self.eligible.iter().any(is_alike);
        let boxes = self.boxes(index);
        is_one_of_several
            && boxes.len() <= MAX_STEPS
            && !boxes.iter().any(|checkbox| self.has_own_id(checkbox))
    }

    fn has_own_id(&self, checkbox: &Checkbox<'_>) -> bool {
        let mut body = lines_of(self.outline.text, checkbox.body_start..checkbox.range.end);
        let is_id = |(start, line): (usize, &str)| {
            line.trim_start().starts_with("id:")
                && !self.outline.is_literal(&(start..start + line.len()))
        };
        Label::is_task_id(checkbox.title) || body.any(is_id)
    }

    /// The work is its text, and its boxes only say when that is done.
    fn is_prose_with_criteria(&self, index: usize) -> bool {
        let heading = &self.outline.headings[index];
        let is_document = heading.level == 1 || self.document() == Some(index);
        if heading.topic.is_some() || (is_document && !names_phase(heading.title)) {
            return false;
        }
        let Some(topics) = self.criteria_topics(index) else { return false };
        heading.is_step()
            || topics.iter().any(|it| matches!(it, Topic::Acceptance | Topic::Verification))
    }

    /// What stands above the heading's boxes. `None` if any of them is no criterion.
    fn criteria_topics(&self, index: usize) -> Option<Vec<Topic>> {
        let mut all = Vec::new();
        for checkbox in self.boxes(index) {
            let topics = self.outline.topics_above(checkbox);
            if topics.is_empty() {
                return None;
            }
            all.extend(topics);
        }
        Some(all)
    }

    /// The heading that all others are under.
    fn document(&self) -> Option<usize> {
        let first = self.outline.headings.get(1)?;
        (first.range.end == self.outline.text.len()).then_some(1)
    }

    /// Such a heading is work among its like, but beside a list of boxes it may only describe them.
    fn add_those_without_boxes(&mut self, warnings: &mut Vec<Remark>) {
        let is_work = |checkbox: &Checkbox<'_>| {
            !self.is_in_task(checkbox.heading) && self.outline.topics_above(checkbox).is_empty()
        };
        let has_boxes_of_work = self.outline.boxes.iter().any(is_work);
        let with_boxes = Vec::from_iter(self.tasks.iter().copied());
        let labels = Vec::from_iter(with_boxes.iter().filter_map(|it| self.label(*it).cloned()));
        for index in self.eligible.clone().into_iter().rev() {
            if !self.boxes(index).is_empty() || self.is_in_task(index) || self.holds_task(index) {
                continue;
            }
            let heading = &self.outline.headings[index];
            let is_sibling = |other: &usize| {
                self.outline.headings[*other].parent == heading.parent
                    && names_phase(self.title(*other))
            };
            let (has_siblings, is_work) = match &heading.label {
                Some(label) if labels.contains(label) => continue,
                Some(label) => (labels.iter().any(|it| it.family == label.family), label.is_task()),
                None if names_phase(heading.title) && heading.title.contains(char::is_numeric) => {
                    // Without any box, phases are prose from which a checklist is drafted.
                    let has_only_criteria = with_boxes.is_empty() && !self.outline.boxes.is_empty();
                    (with_boxes.iter().any(is_sibling), has_only_criteria)
                }
                None => continue,
            };
            if has_siblings
                || (is_work && (!has_boxes_of_work || self.grouping == Grouping::Headings))
            {
                self.tasks.insert(index);
            } else if is_work {
                let warning = format!(
                    "\"{}\" has no boxes, so it is no item. Give it one, or pass --items headings.",
                    heading.title
                );
                warnings.push(Remark::new(self.outline.line_of(heading.range.start), warning));
            }
        }
    }

    /// A document whose boxes only verify it is one piece of work. Each acceptance criterion of a whole
    /// document asks for work of its own.
    fn add_document(&mut self) {
        let Some(index) = self.document().filter(|_| self.tasks.is_empty()) else { return };
        let topics = self.criteria_topics(index).unwrap_or_default();
        if self.outline.headings[index].topic.is_none()
            && topics.contains(&Topic::Verification)
            && !topics.contains(&Topic::Acceptance)
        {
            self.tasks.insert(index);
        }
    }

    /// A heading that has both boxes and other items under it leaves its boxes as items.
    fn add_all_others(&mut self) {
        for index in self.eligible.clone().into_iter().rev() {
            let has_boxes = !self.outline.boxes_in(&self.outline.headings[index].body).is_empty();
            if has_boxes && !self.is_in_task(index) && !self.holds_task(index) {
                self.tasks.insert(index);
            }
        }
    }
}
