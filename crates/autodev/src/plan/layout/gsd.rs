//! GSD's plans, in which each `<task>` is an item. They look like XML and are none, since their text has
//! a bare `<` or `&` anywhere. GSD itself marks no task as done, so a tick is an attribute of ours.

use std::ops::Range;

use crate::plan::contents::{Contents, Section};
use crate::plan::fences::lines_of;
use crate::plan::item::{Item, Mark, Reference, Step};
use crate::plan::label::split_box;

const TICK: &str = " status=\"done\"";
/// Where a task has its title, the best first. A checkpoint has no name of its own.
const TITLE_TAGS: [&str; 4] = ["decision", "name", "what-built", "action"];

pub(super) fn is_one(text: &str) -> bool {
    text.contains("</task>") && !tasks(text).is_empty()
}

/// From each `<task` that begins a line outside of code, to its end.
fn tasks(text: &str) -> Vec<Range<usize>> {
    let mut tasks: Vec<Range<usize>> = Vec::new();
    let mut is_in_code = false;
    for (start, line) in lines_of(text, 0..text.len()) {
        if tasks.last().is_some_and(|last| start < last.end) {
            continue;
        }
        let content = line.trim_start();
        let start = start + line.len() - content.len();
        is_in_code ^= content.starts_with("```");
        if !is_in_code
            && (content.starts_with("<task ") || content.starts_with("<task>"))
            && let Some(length) = text[start..].find("</task>")
        {
            tasks.push(start..start + length + "</task>".len());
        }
    }
    tasks
}

pub(super) fn read(text: &str) -> Contents {
    let mut contents = Contents::default();
    let mut boxes = boxes(text).into_iter().peekable();
    let mut prose = String::new();
    let mut position = 0;
    let mut line = 1;
    for task in tasks(text) {
        let before = &text[position..task.start];
        prose.push_str(before.trim_end());
        line += before.matches('\n').count();
        let mut item = item(text, task.clone(), line);
        while let Some((start, step)) = boxes.next_if(|(start, _)| *start < task.end) {
            if start < task.start { &mut contents.criteria } else { &mut item.steps }.push(step);
        }
        contents.items.push(item);
        line += text[task.clone()].matches('\n').count();
        position = task.end;
    }
    contents.criteria.extend(boxes.map(|(_, step)| step));
    prose.push_str(&text[position..]);
    contents.sections.push(Section::of_file(&prose));
    contents
}

fn item(text: &str, task: Range<usize>, line: usize) -> Item {
    let (opening, body) = text[task.clone()].split_once('>').unwrap_or_default();
    let title = attribute(opening, "name")
        .map(|range| &opening[range])
        .or_else(|| TITLE_TAGS.iter().find_map(|tag| element(body, tag)))
        .unwrap_or(body);
    let title = title.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or("A task");
    let end = task.start + opening.len();
    let status = attribute(opening, "status");
    let mark = match (opening.strip_suffix(TICK), &status) {
        (Some(_), _) => Mark::new(end - TICK.len()..end, TICK, ""),
        (None, Some(value)) => {
            Mark::new(task.start + value.start..task.start + value.end, "done", "pending")
        }
        (None, None) => Mark::new(end..end, TICK, ""),
    };
    let mut step = Step::new(title, line);
    step.is_ticked =
        status.is_some_and(|value| ["done", "complete", "completed"].contains(&&opening[value]));
    step.mark = Some(mark);
    if attribute(opening, "type").is_some_and(|value| opening[value].starts_with("checkpoint")) {
        step.for_person = Some("it is a checkpoint".to_owned());
    }
    Item {
        text: title.to_owned(),
        details: body.trim_end_matches("</task>").trim_matches('\n').to_owned(),
        steps: vec![step],
        references: vec![Reference::Previous],
        ..Item::default()
    }
}

/// Where the value is in the opening tag.
fn attribute(opening: &str, name: &str) -> Option<Range<usize>> {
    let start = opening.find(&format!(" {name}=\""))? + name.len() + " =\"".len();
    Some(start..start + opening[start..].find('"')?)
}

fn element<'a>(body: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = body.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>"))?.0)
}

/// Each with where it starts. To a Markdown parser they are all a part of some HTML.
fn boxes(text: &str) -> Vec<(usize, Step)> {
    let mut boxes = Vec::new();
    let mut is_in_code = false;
    for (index, (start, line)) in lines_of(text, 0..text.len()).enumerate() {
        is_in_code ^= line.trim_start().starts_with("```");
        let Some(content) = line.trim_start().strip_prefix("- ").filter(|_| !is_in_code) else {
            continue;
        };
        if let Some((sign, is_ticked, title)) = split_box(content) {
            let sign_start = start + line.len() - content.len() + 1;
            let mark = Some(Mark::new(sign_start..sign_start + sign.len(), "x", " "));
            boxes.push((start, Step { is_ticked, mark, ..Step::new(title.trim(), index + 1) }));
        }
    }
    boxes
}
