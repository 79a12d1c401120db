//! From the outline of a Markdown plan to its items.

use std::collections::BTreeSet;
use std::ops::Range;

use super::attributes::{self, Line};
use super::contents::{Contents, Parent, Section};
use super::fences::lines_of;
use super::item::{Item, Mark, Reference, Step};
use super::label::{Label, without_label};
use super::outline::{Checkbox, Outline, split_box};
use super::reading::{Grouping, Reading};
use super::remark::Remark;
use super::role::{Role, Title};
use super::vocabulary::begins_with;

const DEFINITION_OF_DONE: &[&str] = &[
    "definition of done",
    "done when",
    "完成标准",
    "完成定义",
    "完成的定义",
    "完成条件",
    "완료 정의",
    "완료의 정의",
    "완료 조건",
    "완료 기준",
];
const OUT_OF_SCOPE: &[&str] = &[
    "out of scope",
    "not in scope",
    "non goals",
    "won't do",
    "will not do",
    "deferred",
    "future work",
    "future enhancements",
    "future improvements",
    "范围外",
    "范围之外",
    "不在范围",
    "不在本次范围",
    "超出范围",
    "非目标",
    "暂不",
    "범위 외",
    "범위 밖",
    "범위에서 제외",
    "제외 범위",
    "제외 사항",
    "비목표",
    "향후 과제",
];
const REQUIREMENT_KEYS: &[&str] = &["requirement", "需求", "要求", "요구"];

pub(super) fn read(outline: &Outline<'_>, reading: &mut Reading) -> Contents {
    let mut reader = Reader { outline, reading, contents: Contents::default(), taken: Vec::new() };
    let tasks = reader.task_headings();
    for (index, heading) in outline.headings.iter().enumerate() {
        if tasks.contains(&index) {
            reader.add_task(index);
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

struct Reader<'a> {
    outline: &'a Outline<'a>,
    reading: &'a mut Reading,
    contents: Contents,
    /// The parts of the text that belong to items, in order. The rest is the plan's prose.
    taken: Vec<Range<usize>>,
}

impl Reader<'_> {
    /// The headings that are items.
    fn task_headings(&mut self) -> BTreeSet<usize> {
        let outline = self.outline;
        let grouping = self.reading.grouping;
        if matches!(grouping, Grouping::Boxes | Grouping::Flat) {
            return BTreeSet::new();
        }
        let headings = outline.headings.iter().enumerate().skip(1);
        let eligible = headings.filter(|(index, _)| !self.is_under(*index, OUT_OF_SCOPE));
        let eligible = eligible.filter(|(index, _)| !self.is_under(*index, DEFINITION_OF_DONE));
        let mut tasks = BTreeSet::new();
        let mut boxless = Vec::new();
        let mut others = Vec::new();
        for (index, heading) in eligible {
            let boxes = outline.boxes_in(&heading.range);
            match Label::of_heading(heading.title) {
                Some(label) if boxes.is_empty() => boxless.push((index, label)),
                Some(_) if grouping == Grouping::Headings || !self.have_own_ids(boxes) => {
                    // Of a story and its tasks, the tasks are the items.
                    for above in outline.ancestors(index) {
                        tasks.remove(&above);
                    }
                    tasks.insert(index);
                }
                _ if outline.boxes_in(&heading.body).is_empty() => {}
                _ => others.push(index),
            }
        }
        others.retain(|index| !outline.ancestors(*index).any(|above| tasks.contains(&above)));

        // A heading without boxes is work among its like, but beside a list of boxes it may only describe them.
        let labels: Vec<_> = tasks
            .iter()
            .filter_map(|index| Label::of_heading(outline.headings[*index].title))
            .collect();
        let is_about_checking = |index: &usize| {
            Title::new(outline.headings[*index].title, self.reading).is_only_verification()
        };
        let has_only_headings = others.iter().all(is_about_checking)
            && outline.boxes_in(&outline.headings[0].body).is_empty();
        for (index, label) in boxless {
            let is_repeated = labels.contains(&label)
                || outline.ancestors(index).any(|above| tasks.contains(&above));
            let has_siblings = labels.iter().any(|other| other.family == label.family);
            if is_repeated || !(has_siblings || label.is_task()) {
                continue;
            }
            if has_siblings || has_only_headings || grouping == Grouping::Headings {
                tasks.insert(index);
            } else {
                let heading = &outline.headings[index];
                let warning = format!(
                    "\"{}\" has no boxes, so it is no item. Give it one, or pass --items headings.",
                    heading.title
                );
                self.contents
                    .warnings
                    .push(Remark::new(outline.line_of(heading.range.start), warning));
            }
        }
        if grouping == Grouping::Headings {
            // A heading that has both boxes and other items under it leaves its boxes as items.
            for index in others.into_iter().rev() {
                let next = tasks.range(index..).next();
                if next.is_none_or(|next| !outline.ancestors(*next).any(|above| above == index)) {
                    tasks.insert(index);
                }
            }
        }
        tasks
    }

    /// Whether the boxes have names of their own, as `T001` or an `id:` line.
    fn have_own_ids(&self, boxes: Range<usize>) -> bool {
        self.outline.boxes[boxes].iter().any(|checkbox| {
            let body = lines_of(self.outline.text, checkbox.body_start..checkbox.range.end);
            let mut lines = body
                .filter(|(start, line)| !self.outline.is_literal(&(*start..start + line.len())));
            Label::is_task_id(checkbox.title)
                || lines.any(|(_, line)| line.trim_start().starts_with("id:"))
        })
    }

    fn is_under(&self, heading: usize, names: &[&str]) -> bool {
        self.outline
            .ancestors(heading)
            .any(|index| begins_with(self.outline.headings[index].title, names))
    }

    fn add_task(&mut self, index: usize) {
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
        let own_text = if boxes.is_empty() { &self.outline.text[body.clone()] } else { "" };
        let mut title = Step::new(text, own_text, line, self.reading);
        let range = heading.title_start..heading.title_start + heading.title.len() - text.len();
        let mark = Mark { range, ticked: "[x] ", open: "" };
        title.is_ticked = own_box.is_some_and(|(_, is_ticked, _)| is_ticked);
        let mut item = self.item(title, boxes.clone(), body, heading.parent.unwrap_or(0));

        // The heading itself takes the tick if it has a box, or if no box under it could.
        let tickable = || item.steps[1..].iter().filter(|step| step.reason_for_person().is_none());
        if own_box.is_some()
            || (tickable().next().is_none() && item.steps[0].reason_for_person().is_none())
        {
            item.steps[0].is_ticked |= boxes.is_empty() && text.contains('✅');
            item.steps[0].mark = Some(mark);
        } else if item.steps.len() > 1 {
            item.steps[0].is_ticked = tickable().any(|step| step.is_ticked);
        }
        item.classify(self.reading);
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
        let mut title = self.step(index);
        let is_criterion = self.is_under(checkbox.heading, DEFINITION_OF_DONE)
            || begins_with(checkbox.caption, DEFINITION_OF_DONE);
        if is_criterion && title.role != Role::Check {
            self.contents.criteria.push(title);
            self.contents.criteria.extend(nested.map(|index| self.step(index)).collect::<Vec<_>>());
            return;
        }
        self.adapt_to_heading(&mut title, checkbox);
        self.taken.push(checkbox.range.start..body.end);
        let first_item = self.contents.items.len();
        if self.is_only_parent(index, nested.clone()) {
            self.add_subtasks(index, nested);
            self.contents
                .parents
                .push(Parent { step: title, items: first_item..self.contents.items.len() });
            return;
        }
        let is_flat = self.reading.grouping == Grouping::Flat;
        let has_open_subtask =
            self.outline.boxes[nested.clone()].iter().enumerate().any(|(offset, subtask)| {
                !subtask.is_ticked
                    && reason_to_pass_over(subtask).is_none()
                    && !matches!(
                        self.step(nested.start + offset).role,
                        Role::Check | Role::Person(_)
                    )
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
        if is_criterion {
            item.references.push(Reference::AllWork);
        }
        item.classify(self.reading);
        self.contents.items.push(item);
        if is_split {
            self.add_subtasks(index, nested);
        }
    }

    fn add_subtasks(&mut self, parent: usize, nested: Range<usize>) {
        for index in nested {
            if self.outline.boxes[index].parent == Some(parent) {
                self.add_box(index, self.outline.boxes[parent].title);
            }
        }
    }

    /// Whether a box such as "2. Models" only names the numbered subtasks under it, such as "2.1".
    fn is_only_parent(&self, index: usize, nested: Range<usize>) -> bool {
        let parent = &self.outline.boxes[index];
        let nested = &self.outline.boxes[nested];
        let (Some(label), Some(first)) = (Label::of(parent.title), nested.first()) else {
            return false;
        };
        let is_subtask = |checkbox: &Checkbox<'_>| {
            Label::of(checkbox.title).is_some_and(|sub| sub.is_part_of(&label))
        };
        let mut own_lines =
            self.outline.text.get(parent.body_start..first.range.start).unwrap_or_default().lines();
        self.reading.grouping != Grouping::Flat
            && nested
                .iter()
                .any(|checkbox| is_subtask(checkbox) && reason_to_pass_over(checkbox).is_none())
            && own_lines.all(|line| line.trim().is_empty() || begins_with(line, REQUIREMENT_KEYS))
    }

    /// Under "Manual testing" a box is a person's, and under "Acceptance criteria" it may hold already.
    fn adapt_to_heading(&self, step: &mut Step, checkbox: &Checkbox<'_>) {
        let asks_for_change = Title::new(&step.text, self.reading).asks_for_change();
        if self.reading.grouping == Grouping::Flat || step.role == Role::Check || asks_for_change {
            return;
        }
        for text in [checkbox.caption, self.outline.headings[checkbox.heading].title] {
            let title = Title::new(text.lines().next().unwrap_or_default(), self.reading);
            if title.subject.is_empty() && title.is_for_person() {
                step.role = Role::Person(format!(
                    "it stands under \"{}\"",
                    text.trim_matches(['*', ':', '\n'])
                ));
            } else if step.role == Role::Work && title.is_only_verification() {
                step.role = Role::Review;
            }
        }
    }

    /// Notes a box that is not work, with those nested in it. Returns false for any other.
    fn pass_over(&mut self, checkbox: &Checkbox<'_>) -> bool {
        let out_of_scope =
            self.is_under(checkbox.heading, OUT_OF_SCOPE).then_some("it is out of scope");
        let reason = reason_to_pass_over(checkbox).or(out_of_scope);
        let Some(reason) = reason.filter(|_| self.reading.grouping != Grouping::Flat) else {
            return false;
        };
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
        let is_step =
            checkbox.title.starts_with("**") || Label::of_heading(heading.title).is_some();
        if !is_step || checkbox.parent.is_some() || self.reading.grouping == Grouping::Flat {
            return checkbox.range.end;
        }
        self.outline
            .boxes
            .get(next)
            .map_or(heading.body.end, |next| next.range.start.min(heading.body.end))
    }

    fn step(&self, index: usize) -> Step {
        let checkbox = &self.outline.boxes[index];
        let next = self.outline.boxes.get(index + 1).map_or(usize::MAX, |next| next.range.start);
        let body = checkbox.body_start..self.end_of_step(index, index + 1).min(next);
        let body = self.outline.text.get(body).unwrap_or_default();
        let line = self.outline.line_of(checkbox.range.start);
        Step {
            is_ticked: checkbox.is_ticked,
            mark: Some(mark_of(checkbox)),
            ..Step::new(checkbox.title, body, line, self.reading)
        }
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
                let mut step = self.step(index);
                self.adapt_to_heading(&mut step, checkbox);
                item.steps.push(step);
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
        item.details = item.details.trim_start_matches('\n').trim_end().to_owned();
        item
    }

    /// A definition of done may be plain bullets.
    fn add_plain_criteria(&mut self, heading: usize) {
        let is_definition = self.is_under(heading, DEFINITION_OF_DONE);
        let first = self.outline.bullets.partition_point(|bullet| bullet.heading < heading);
        for bullet in
            self.outline.bullets[first..].iter().take_while(|bullet| bullet.heading == heading)
        {
            let is_taken = self.taken.last().is_some_and(|range| range.contains(&bullet.start));
            let is_criterion = is_definition || begins_with(bullet.caption, DEFINITION_OF_DONE);
            if is_criterion && !is_taken && self.reading.grouping != Grouping::Flat {
                let text = bullet.text.split_whitespace().collect::<Vec<_>>().join(" ");
                let line = self.outline.line_of(bullet.start);
                self.contents.criteria.push(Step::new(&text, "", line, self.reading));
            }
        }
    }

    fn finish(mut self) -> Contents {
        let outline = self.outline;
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

fn mark_of(checkbox: &Checkbox<'_>) -> Mark {
    Mark { range: checkbox.mark.clone(), ticked: "x", open: " " }
}

fn reason_to_pass_over(checkbox: &Checkbox<'_>) -> Option<&'static str> {
    if checkbox.is_optional {
        Some("it is optional")
    } else if is_struck_out(checkbox.title) {
        Some("it is struck out")
    } else if begins_with(checkbox.caption, OUT_OF_SCOPE) {
        Some("it is out of scope")
    } else {
        None
    }
}

/// A reason may follow the strike, but "~~Redis~~ SQLite store" is work that was reworded.
fn is_struck_out(title: &str) -> bool {
    let struck = without_label(title).trim_start_matches('*');
    let Some((_, rest)) = struck.strip_prefix("~~").and_then(|rest| rest.split_once("~~")) else {
        return false;
    };
    let rest = rest.trim_start_matches(['*', ' ']);
    !rest.starts_with(char::is_alphanumeric)
        || begins_with(
            rest,
            &[
                "no", "drop", "skip", "cancel", "won", "obsolete", "moved", "已", "不", "取消",
                "취소", "제외",
            ],
        )
}
