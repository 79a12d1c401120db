//! The `issues.jsonl` of beads, which has one issue a line.

use std::collections::BTreeMap;
use std::ops::Range;

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;

use super::json_text::{text_at, value_at};
use crate::error::{Result, refuse};
use crate::plan::contents::{Contents, Parent, Section};
use crate::plan::fences::lines_of;
use crate::plan::item::{Item, ItemId, Mark, NOW, Reference, Step};
use crate::plan::remark::Remark;

const DETAILS: [&str; 4] = ["description", "design", "acceptance_criteria", "notes"];
/// Beads does not offer such an issue as ready.
const RESTING: [&str; 3] = ["blocked", "deferred", "pinned"];

struct Issue {
    item: Item,
    priority: u64,
    /// The id of its epic.
    parent: Option<String>,
}

pub(super) fn is_one(text: &str) -> bool {
    let first = text.trim_start().lines().next().unwrap_or_default();
    let entry: serde_json::Value = serde_json::from_str(first).unwrap_or_default();
    let has = |key| entry.get(key).is_some();
    has("_type") || (has("id") && has("title") && !has("tasks") && !has("userStories"))
}

pub(super) fn read(text: &str) -> Result<Contents> {
    let mut contents = Contents::default();
    let mut issues = Vec::new();
    for (index, (start, line)) in lines_of(text, 0..text.len()).enumerate() {
        let number = index + 1;
        let line = line.trim_end();
        let entry = match jsonc_parser::parse_to_ast(line, &Default::default(), &Default::default())
        {
            Ok(parsed) => parsed.value,
            Err(error) => return refuse(format!("line {number} is not valid JSON: {error}")),
        };
        let Some(Value::Object(entry)) = entry else { continue };
        let status = text_at(&entry, "status").to_lowercase();
        if status == "tombstone" || !["", "issue"].contains(&text_at(&entry, "_type").as_str()) {
            continue;
        }
        let mut issue = Issue::of(&entry, number)?;
        if RESTING.contains(&status.as_str()) {
            issue.item.steps[0].for_person = Some(format!("it is {status}"));
        }
        issue.item.steps[0].is_ticked = ["closed", "done"].contains(&status.as_str());
        issue.item.steps[0].mark = Some(mark_of(&entry, line, start));
        issues.push(issue);
    }
    issues.sort_by_key(|issue| issue.priority);
    add_in_order(&mut contents, &issues);
    contents.sections.push(Section::of_file(""));
    Ok(contents)
}

impl Issue {
    fn of(entry: &Object<'_>, line: usize) -> Result<Self> {
        let title = Vec::from_iter(text_at(entry, "title").split_whitespace()).join(" ");
        if title.is_empty() {
            return refuse(format!("the issue on line {line} has no \"title\". Give it one."));
        }
        let mut item = Item {
            id: ItemId::new(text_at(entry, "id").replace(char::is_whitespace, "-")),
            steps: vec![Step::new(&title, line)],
            text: title,
            ..Item::default()
        };
        for key in DETAILS {
            let text = text_at(entry, key);
            if !text.is_empty() {
                item.details.push_str(&format!("{key}: {text}\n"));
            }
        }
        let mut parent = None;
        let links = entry.get_array("dependencies").into_iter().flat_map(|list| &list.elements);
        for link in links.filter_map(Value::as_object) {
            let other = text_at(link, "depends_on_id");
            match text_at(link, "type").as_str() {
                "parent-child" => parent = Some(other),
                "blocks" | "waits-for" => item.references.push(Reference::Id(other)),
                _ => {}
            }
        }
        let priority = text_at(entry, "priority").parse().unwrap_or(0);
        Ok(Self { item, priority, parent })
    }
}

/// An epic is no item, and is closed with the last of its children. What waits for it waits for them.
fn add_in_order(contents: &mut Contents, issues: &[Issue]) {
    let mut children = BTreeMap::<&str, Vec<&Issue>>::new();
    let by_id = BTreeMap::from_iter(issues.iter().map(|issue| (&*issue.item.id, issue)));
    let mut roots = Vec::new();
    for issue in issues {
        match issue.parent.as_deref().filter(|id| by_id.contains_key(id)) {
            Some(id) => children.entry(id).or_default().push(issue),
            None => roots.push(issue),
        }
    }
    for issue in roots {
        add(contents, issue, &Item::default(), &mut children);
    }
    for issue in children.into_values().flatten() {
        let reason = "it and its epic are parts of each other";
        contents.passed_over.push(Remark::about(issue.item.line(), &issue.item.text, reason));
    }
    let mut parts = BTreeMap::new();
    for parent in &contents.parents {
        let epic = issues.iter().find(|issue| issue.item.line() == parent.step.line);
        let ids =
            contents.items[parent.items.clone()].iter().map(|it| Reference::Id(it.id.to_string()));
        parts.extend(epic.map(|epic| (epic.item.id.to_string(), Vec::from_iter(ids))));
    }
    for item in &mut contents.items {
        for reference in std::mem::take(&mut item.references) {
            match &reference {
                Reference::Id(id) if parts.contains_key(id) => {
                    item.references.extend(parts[id].clone())
                }
                _ => item.references.push(reference),
            }
        }
    }
}

fn add(
    contents: &mut Contents,
    issue: &Issue,
    epic: &Item,
    children: &mut BTreeMap<&str, Vec<&Issue>>,
) {
    let mut item = issue.item.clone();
    item.references.extend(epic.references.iter().cloned());
    if !epic.text.is_empty() {
        item.details.push_str(&format!("\nIt is a part of: {}\n{}", epic.text, epic.details));
    }
    let Some(own) = children.remove(&*item.id) else { return contents.items.push(item) };
    let first = contents.items.len();
    item.details.clone_from(&issue.item.details);
    for child in own {
        add(contents, child, &item, children);
    }
    let items = first..contents.items.len();
    contents.parents.push(Parent { step: item.steps[0].clone(), items });
}

/// Beads demands `closed_at` of a closed issue and of no other, and imports only what is newer.
fn mark_of(entry: &Object<'_>, line: &str, start: usize) -> Mark {
    let place_of = |key| value_at(entry, key).map(|value| value.start()..value.end());
    let with_status = |status: &str| {
        let mut edits: Vec<(Range<usize>, String)> = Vec::new();
        edits.push(match place_of("status") {
            Some(place) => (place, status.to_owned()),
            None => (entry.start() + 1..entry.start() + 1, format!("\"status\":{status},")),
        });
        edits.extend(place_of("updated_at").map(|place| (place, format!("\"{NOW}\""))));
        for pair in entry.properties.windows(2).filter(|pair| pair[1].name.as_str() == "closed_at")
        {
            edits.push((pair[0].end()..pair[1].end(), String::new()));
        }
        edits.sort_by_key(|(place, _)| place.start);
        let mut text = line.to_owned();
        for (place, new) in edits.into_iter().rev() {
            text.replace_range(place, &new);
        }
        text
    };
    let closed = with_status(&format!("\"closed\",\"closed_at\":\"{NOW}\""));
    Mark::new(start..start + line.len(), &closed, &with_status("\"open\""))
}
