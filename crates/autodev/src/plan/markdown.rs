//! From the outline of a Markdown plan to its items.

use std::ops::Range;

use super::attributes::{self, Line};
use super::contents::{Contents, Parent, Section};
use super::fences::{front_matter_length, lines_of};
use super::item::{Item, Mark, Reference, Step};
use super::label::{Label, begins_with, split_box, without_label};
use super::outline::{Checkbox, Outline};
use super::reading::{Grouping, Reading};
use super::remark::Remark;
use super::task_headings::{self, MAX_STEPS};
use super::topic::Topic;

/// Kiro ends a task with a line such as `_Requirements: 1.2_`.
const REQUIREMENT_KEYS: &[&str] = &["requirement", "需求", "要求", "요구"];

pub(super) fn read(outline: &Outline<'_>, reading: &mut Reading) -> Contents {
    let mut contents = Contents::default();
    let tasks = task_headings::find(outline, reading.grouping, &mut contents.warnings);
    let has_tasks = !tasks.is_empty();
    let mut reader = Reader { outline, reading, contents, has_tasks, taken: Vec::new() };
    let has_phases = tasks.iter().any(|index| outline.headings[*index].is_step());
    for (index, heading) in outline.headings.iter().enumerate() {
        if tasks.contains(&index) {
            // Beside phases, a heading such as "Desired end state" says what they all lead to.
            let is_goal =
                has_phases && !heading.is_step() && reader.reading.grouping == Grouping::Auto;
            reader.add_task(index, is_goal.then_some(Reference::AllWork));
        } else if !outline.ancestors(index).any(|above| tasks.contains(&above)) {
            for index in outline.boxes_in(&heading.body) {
                if outline.boxes[index].parent.is_none() {
                    reader.add_box(index, "");
                }
            }
            reader.add_plain_criteria(index);
        }
    }
    reader.finish()
}

/// For a file whose front matter has the `title` of its only item.
pub(super) fn read_as_one_item(
    outline: &Outline<'_>,
    title: Step,
    reading: &mut Reading,
) -> Contents {
    let body = front_matter_length(outline.text)..outline.text.len();
    let taken = std::iter::once(body.clone()).collect();
    let mut reader =
        Reader { outline, reading, contents: Contents::default(), has_tasks: true, taken };
    let item = reader.item(title, 0..outline.boxes.len(), body, 0);
    reader.contents.items.push(item);
    reader.finish()
}

struct Reader<'a> {
    outline: &'a Outline<'a>,
    reading: &'a mut Reading,
    contents: Contents,
    /// Some headings are items.
    has_tasks: bool,
    /// The parts of the text that belong to items, in order. The rest is the plan's prose.
    taken: Vec<Range<usize>>,
}

impl Reader<'_> {
    fn is_flat(&self) -> bool {
        self.reading.grouping == Grouping::Flat
    }

    fn add_task(&mut self, index: usize, awaited: Option<Reference>) {
        let heading = &self.outline.headings[index];
        let line = self.outline.line_of(heading.range.start);
        let own_box = split_box(heading.title);
        let text = own_box.map_or(heading.title, |(_, _, title)| title.trim_start());
        if is_struck_out(text) {
            self.contents.passed_over.push(Remark::about(line, text, "it is struck out"));
            return;
        }
        let body = heading.body.start..heading.range.end;
        let boxes = self.outline.boxes_in(&body);
        let range = heading.title_start..heading.title_start + heading.title.len() - text.len();
        let is_marked_done = boxes.is_empty() && text.contains('✅');
        let title = Step {
            is_ticked: own_box.is_some_and(|(_, is_ticked, _)| is_ticked) || is_marked_done,
            is_heading: own_box.is_none(),
            mark: Some(Mark::new(range, "[x] ", "")),
            ..Step::new(text, line)
        };
        let mut item = self.item(title, boxes, body, heading.parent.unwrap_or(0));
        item.references.extend(awaited);
        self.taken.push(heading.range.clone());
        self.contents.items.push(item);
    }

    /// `parent` is the title of the box that this one is a subtask of, if any.
    fn add_box(&mut self, index: usize, parent: &str) {
        let checkbox = &self.outline.boxes[index];
        if self.pass_over(checkbox) {
            return;
        }
        let nested = self.outline.boxes_in(&(checkbox.body_start..checkbox.range.end));
        let body = checkbox.body_start..self.end_of_step(index, nested.end);
        let title = self.step(index);
        let topics = self.outline.topics_above(checkbox);
        let is_definition = topics.contains(&Topic::DefinitionOfDone);
        if is_definition && !self.has_own_check(body.clone()) {
            for index in index..nested.end {
                self.contents.criteria.push(self.step(index));
            }
            return;
        }
        self.taken.push(checkbox.range.start..body.end);
        let first_item = self.contents.items.len();
        if self.is_only_parent(index, nested.clone()) {
            self.add_subtasks(index, nested);
            self.contents
                .parents
                .push(Parent { step: title, items: first_item..self.contents.items.len() });
            return;
        }
        let is_flat = self.is_flat();
        let has_open_subtask = nested.clone().any(|index| {
            let subtask = &self.outline.boxes[index];
            let is_left = self.reading.for_person.values().any(|it| it.contains_key(subtask.title));
            self.step(index).is_open() && !is_left && reason_to_pass_over(subtask).is_none()
        });
        if checkbox.is_ticked && has_open_subtask && !is_flat {
            self.reading.split.insert(checkbox.title.to_owned());
        }
        let is_split = checkbox.is_ticked && self.reading.split.contains(checkbox.title);
        let mut item = match nested.clone().next().filter(|_| is_split) {
            Some(first) => self.item(
                title,
                0..0,
                body.start..self.outline.boxes[first].range.start,
                checkbox.heading,
            ),
            None => self.item(
                title,
                if is_flat { 0..0 } else { nested.clone() },
                body,
                checkbox.heading,
            ),
        };
        if !parent.is_empty() {
            item.details = format!("{}\nIt is a part of: {parent}", item.details)
                .trim_start_matches('\n')
                .to_owned();
        }
        if is_definition || (self.has_tasks && !topics.is_empty()) {
            item.references.push(Reference::AllWork);
        }
        self.contents.items.push(item);
        if is_split {
            self.add_subtasks(index, nested);
        }
    }

    fn has_own_check(&self, body: Range<usize>) -> bool {
        let mut item = Item::default();
        for (_, line) in lines_of(self.outline.text, body) {
            attributes::read(line, &mut item, self.reading);
        }
        item.verify.is_some()
    }

    fn add_subtasks(&mut self, parent: usize, nested: Range<usize>) {
        for index in nested {
            if self.outline.boxes[index].parent == Some(parent) {
                self.add_box(index, self.outline.boxes[parent].title);
            }
        }
    }

    /// Whether a box only names the boxes under it: as "2. Models" does "2.1", or because they are many.
    fn is_only_parent(&self, index: usize, nested: Range<usize>) -> bool {
        let parent = &self.outline.boxes[index];
        let nested = &self.outline.boxes[nested];
        let Some(first) = nested.first().filter(|_| !self.is_flat()) else { return false };
        let label = Label::of(parent.title);
        let is_subtask = |checkbox: &Checkbox<'_>| {
            let own = Label::of(checkbox.title);
            own.zip(label.as_ref()).is_some_and(|(own, label)| own.is_part_of(label))
                && reason_to_pass_over(checkbox).is_none()
        };
        let mut own_lines =
            self.outline.text.get(parent.body_start..first.range.start).unwrap_or_default().lines();
        (nested.len() > MAX_STEPS || nested.iter().any(is_subtask))
            && own_lines.all(|line| line.trim().is_empty() || begins_with(line, REQUIREMENT_KEYS))
    }

    /// Notes a box that is not work, with those nested in it. Returns false for any other.
    fn pass_over(&mut self, checkbox: &Checkbox<'_>) -> bool {
        let is_out_of_scope = self.outline.topics_above(checkbox).contains(&Topic::OutOfScope);
        let reason =
            reason_to_pass_over(checkbox).or(is_out_of_scope.then_some("it is out of scope"));
        let Some(reason) = reason.filter(|_| !self.is_flat()) else { return false };
        for checkbox in &self.outline.boxes[self.outline.boxes_in(&checkbox.range)] {
            if !checkbox.is_ticked {
                let line = self.outline.line_of(checkbox.range.start);
                self.contents.passed_over.push(Remark::about(line, checkbox.title, reason));
            }
        }
        true
    }

    /// A step such as "**Step 2: Run it**" owns the text up to the next box, though that is not indented.
    fn end_of_step(&self, index: usize, next: usize) -> usize {
        let checkbox = &self.outline.boxes[index];
        let heading = &self.outline.headings[checkbox.heading];
        let is_step = checkbox.title.starts_with("**") || heading.label.is_some();
        if !is_step || checkbox.parent.is_some() || self.is_flat() {
            return checkbox.range.end;
        }
        self.outline
            .boxes
            .get(next)
            .map_or(heading.body.end, |next| next.range.start.min(heading.body.end))
    }

    fn step(&self, index: usize) -> Step {
        let checkbox = &self.outline.boxes[index];
        let mut step = Step::new(checkbox.title, self.outline.line_of(checkbox.range.start));
        step.is_ticked = checkbox.is_ticked;
        step.mark = Some(Mark::new(checkbox.mark.clone(), "x", " "));
        if self.outline.topics_above(checkbox).first() == Some(&Topic::Manual) {
            step.for_person = Some("the plan lists it as a manual check".to_owned());
        }
        step.for_person.take_if(|_| self.is_flat());
        step
    }

    /// An item with `boxes` as its steps, and the attributes and details that `body` has.
    fn item(
        &mut self,
        title: Step,
        boxes: Range<usize>,
        body: Range<usize>,
        section: usize,
    ) -> Item {
        let mut item =
            Item { text: title.text.clone(), steps: vec![title], section, ..Item::default() };
        let mut left_out: Vec<Range<usize>> = Vec::new();
        for index in boxes {
            let checkbox = &self.outline.boxes[index];
            if left_out.last().is_some_and(|range| range.contains(&checkbox.range.start)) {
                continue;
            }
            if self.pass_over(checkbox) {
                left_out.push(checkbox.range.clone());
            } else {
                item.steps.push(self.step(index));
            }
        }
        for (start, line) in lines_of(self.outline.text, body) {
            if left_out.iter().any(|range| range.contains(&start)) {
                continue;
            }
            if !self.outline.is_literal(&(start..start + line.len())) {
                match attributes::read(line, &mut item, self.reading) {
                    Line::Attribute => continue,
                    Line::Doubtful(warning) => {
                        self.contents
                            .warnings
                            .push(Remark::new(self.outline.line_of(start), warning));
                    }
                    Line::Text => {}
                }
            }
            item.details.push_str(line);
        }
        // The user has given a command that settles it.
        item.steps[0].for_person.take_if(|_| item.verify.is_some());
        item.details = item.details.trim_start_matches('\n').trim_end().to_owned();
        item
    }

    /// A definition of done may be plain bullets.
    fn add_plain_criteria(&mut self, heading: usize) {
        let definition = Some(Topic::DefinitionOfDone);
        let is_definition =
            self.outline.ancestors(heading).any(|it| self.outline.headings[it].topic == definition);
        let first = self.outline.bullets.partition_point(|bullet| bullet.heading < heading);
        for bullet in
            self.outline.bullets[first..].iter().take_while(|bullet| bullet.heading == heading)
        {
            let is_taken = self.taken.last().is_some_and(|range| range.contains(&bullet.start));
            let is_criterion = is_definition || Topic::of(bullet.caption) == definition;
            if is_criterion && !is_taken && !self.is_flat() {
                let text = bullet.text.split_whitespace().collect::<Vec<_>>().join(" ");
                let line = self.outline.line_of(bullet.start);
                self.contents.criteria.push(Step::new(&text, line));
            }
        }
    }

    /// The outermost headings that have text and no item. Only the user can tell whether they describe
    /// the items, or ask for work that has got no box.
    fn background(&self) -> Vec<Remark> {
        let outline = self.outline;
        let mut remarks = Vec::new();
        let mut end_of_last = 0;
        for heading in outline.headings.iter().skip(1) {
            let next_item = self.taken.partition_point(|item| item.end <= heading.range.start);
            let has_item = self.taken.get(next_item).is_some_and(|it| it.start < heading.range.end);
            let has_box = !outline.boxes_in(&heading.range).is_empty();
            if heading.range.start < end_of_last || has_item || has_box {
                continue;
            }
            end_of_last = heading.range.end;
            let has_text = !outline.text[heading.body.start..heading.range.end].trim().is_empty();
            if has_text && heading.topic.is_none() {
                remarks.push(Remark::new(outline.line_of(heading.range.start), heading.title));
            }
        }
        remarks
    }

    fn finish(mut self) -> Contents {
        let outline = self.outline;
        self.contents.background = self.background();
        let mut taken = self.taken.iter().peekable();
        for heading in &outline.headings {
            let mut is_prose = |start: usize| {
                while taken.next_if(|range| range.end <= start).is_some() {}
                taken.peek().is_none_or(|range| start < range.start)
            };
            let title = if is_prose(heading.range.start) { heading.title } else { "" };
            let lines = lines_of(outline.text, heading.body.clone());
            let lines = lines.filter(|(start, line)| is_prose(*start) && line.trim() != "---");
            let text: String = lines.map(|(_, line)| line).collect();
            let title = title.to_owned();
            let text = text.trim().to_owned();
            self.contents.sections.push(Section { title, text, parent: heading.parent });
        }
        self.contents.warnings.extend(outline.warnings.iter().cloned());
        self.contents.passed_over.extend(outline.passed_over.iter().cloned());
        self.contents
    }
}

fn reason_to_pass_over(checkbox: &Checkbox<'_>) -> Option<&'static str> {
    if checkbox.is_optional {
        Some("it is optional")
    } else if is_struck_out(checkbox.title) {
        Some("it is struck out")
    } else {
        None
    }
}

/// A reason may follow the strike after a dash or in brackets, but "~~Redis~~ SQLite store" is work that was reworded.
fn is_struck_out(title: &str) -> bool {
    let struck = without_label(title).trim_start_matches('*');
    let Some((_, rest)) = struck.strip_prefix("~~").and_then(|rest| rest.split_once("~~")) else {
        return false;
    };
    !rest.trim_start_matches(['*', ' ']).starts_with(char::is_alphanumeric)
}
