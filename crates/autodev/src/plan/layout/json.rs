//! ralph's `prd.json` and Taskmaster's `tasks.json`. A tick replaces one value, so the file keeps its layout.

use jsonc_parser::ast::{Array, Object, Value};
use jsonc_parser::common::Ranged;

use super::json_text::{describe, text_at, text_of, value_at};
use crate::error::{Result, refuse};
use crate::plan::contents::{Contents, Parent, Section};
use crate::plan::item::{Item, ItemId, Mark, Reference, Step};
use crate::plan::reading::Reading;
use crate::plan::remark::Remark;

const PRIORITY_NAMES: [&str; 4] = ["critical", "high", "medium", "low"];

/// Markdown begins with `[` too, in a link or a box.
pub(super) fn is_one(text: &str) -> bool {
    let text = text.trim_start();
    text.strip_prefix('[').unwrap_or(text).trim_start().starts_with('{') && !text.starts_with("{{")
}

pub(super) fn read(text: &str, reading: &mut Reading) -> Result<Contents> {
    let root = match jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()) {
        Ok(parsed) => parsed.value,
        Err(error) => return refuse(format!("it is not valid JSON: {error}")),
    };
    let line_ends = text.match_indices('\n').map(|(end, _)| end).collect();
    let mut reader = Reader { line_ends, contents: Contents::default() };
    let mut prose = String::new();
    match &root {
        Some(Value::Array(stories)) => reader.add_stories(stories)?,
        Some(Value::Object(root)) => {
            let lists = ["userStories", "stories", "tasks"];
            if let Some(list) = lists.iter().find_map(|key| root.get_array(key)) {
                prose = describe(root, &lists);
                let mut entries = list.elements.iter().filter_map(Value::as_object);
                if root.get("tasks").is_none() || entries.any(|entry| entry.get("passes").is_some())
                {
                    reader.add_stories(list)?;
                } else {
                    reader.add_tasks(list)?;
                }
            } else {
                reader.add_tagged_tasks(root, reading)?;
            }
        }
        _ => {}
    }
    reader.contents.sections.push(Section::of_file(&prose));
    Ok(reader.contents)
}

/// `text`, with one more story at the end of ralph's list. `None` if it has no such list.
pub(in crate::plan) fn with_story(text: &str, title: &str) -> Option<String> {
    let root =
        jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()).ok()?.value?;
    let stories = root.as_array().or_else(|| root.as_object()?.get_array("userStories"))?;
    let end = stories.elements.last()?.end();
    let id = ItemId::of_title(title);
    let story = serde_json::json!({"id": id, "title": title, "passes": false});
    Some(format!("{},\n{story}{}", &text[..end], &text[end..]))
}

struct Reader {
    line_ends: Vec<usize>,
    contents: Contents,
}

impl Reader {
    /// ralph takes the story with the lowest priority first.
    fn add_stories(&mut self, stories: &Array<'_>) -> Result<()> {
        let mut ranked = Vec::new();
        for story in self.objects(stories)? {
            ranked.push((self.priority_of(story), story));
        }
        ranked.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        for (_, story) in ranked {
            let passes = text_at(story, "passes") == "true";
            let mark = mark_at(story, "passes", ["true", "\"passes\": true, ", "false"]);
            let mut item = self.item(story, text_at(story, "id"), passes, mark)?;
            for criterion in
                story.get_array("acceptanceCriteria").into_iter().flat_map(|list| &list.elements)
            {
                let step = Step::new(&text_of(criterion), self.line_of(criterion));
                item.steps.push(Step { is_ticked: passes, ..step });
            }
            self.contents.items.push(item);
        }
        Ok(())
    }

    /// A story without one comes last.
    fn priority_of(&mut self, story: &Object<'_>) -> f64 {
        let text = text_at(story, "priority");
        let name = text.trim().to_lowercase();
        let rank = PRIORITY_NAMES.iter().position(|known| *known == name).map(|rank| rank as f64);
        let number = name.trim_start_matches('p').parse().ok().filter(|it: &f64| it.is_finite());
        if rank.or(number).is_none() && !name.is_empty() {
            let warning =
                format!("The priority \"{text}\" is no number, so this story comes last.");
            self.contents.warnings.push(Remark::new(self.line_of(story), warning));
        }
        rank.or(number).unwrap_or(f64::INFINITY)
    }

    /// Taskmaster keeps a list for each tag, and works on one of them.
    fn add_tagged_tasks(&mut self, root: &Object<'_>, reading: &mut Reading) -> Result<()> {
        let mut lists = Vec::new();
        for property in &root.properties {
            let tagged = property.value.as_object().and_then(|tag| tag.get_array("tasks"));
            lists.extend(
                tagged.or(property.value.as_array()).map(|list| (property.name.as_str(), list)),
            );
        }
        let has = |wanted: &str| lists.iter().any(|(tag, _)| *tag == wanted);
        let only = if let [(tag, _)] = lists[..] { Some(tag) } else { None };
        let Some(tag) = [reading.tag.as_deref(), Some("master"), only]
            .into_iter()
            .flatten()
            .find(|tag| has(tag))
        else {
            let warning = "It has neither ralph's \"userStories\" nor Taskmaster's \"tasks\", under \"master\" or the current tag.";
            self.contents.warnings.push(Remark::new(1, warning));
            return Ok(());
        };
        let tag = tag.to_owned();
        for (other, list) in lists {
            if other == tag {
                self.add_tasks(list)?;
            } else if list.elements.iter().filter_map(Value::as_object).any(|task| !is_done(task)) {
                let reason = format!("the current tag is {tag}");
                self.contents.passed_over.push(Remark::about(
                    self.line_of(list),
                    &format!("The tag {other}"),
                    reason,
                ));
            }
        }
        reading.tag = Some(tag);
        Ok(())
    }

    fn add_tasks(&mut self, tasks: &Array<'_>) -> Result<()> {
        for task in self.objects(tasks)? {
            let Some(parent) = self.task(task, text_at(task, "id"))? else { continue };
            let first_item = self.contents.items.len();
            let subtasks = task.get_array("subtasks").map(|list| self.objects(list)).transpose()?;
            for subtask in subtasks.unwrap_or_default() {
                // Beside a subtask, "2" means its sibling and "4.2" another task's.
                let whole = |id: &str| {
                    if id.contains('.') { id.to_owned() } else { format!("{}.{id}", parent.id) }
                };
                let Some(mut item) = self.task(subtask, whole(&text_at(subtask, "id")))? else {
                    continue;
                };
                for reference in &mut item.references {
                    if let Reference::Id(id) = reference {
                        *id = whole(id);
                    }
                }
                item.references.extend(parent.references.iter().cloned());
                item.details = format!(
                    "{}\n\nIt is a part of: {}\n{}",
                    item.details, parent.text, parent.details
                );
                self.contents.items.push(item);
            }
            let items = first_item..self.contents.items.len();
            if items.is_empty() {
                self.contents.items.push(parent);
            } else {
                self.contents.parents.push(Parent { step: parent.steps[0].clone(), items });
            }
        }
        Ok(())
    }

    /// `None` if it is not to be done.
    fn task(&mut self, task: &Object<'_>, id: String) -> Result<Option<Item>> {
        let mark = mark_at(task, "status", ["\"done\"", "\"status\": \"done\", ", "\"pending\""]);
        let item = self.item(task, id, is_done(task), mark)?;
        let status = text_at(task, "status").to_lowercase();
        if ["cancelled", "canceled", "deferred"].contains(&status.as_str()) {
            self.contents.passed_over.push(Remark::about(
                item.line(),
                &item.text,
                format!("it is {status}"),
            ));
            return Ok(None);
        }
        Ok(Some(item))
    }

    fn item(&self, entry: &Object<'_>, id: String, is_ticked: bool, mark: Mark) -> Result<Item> {
        let titles = ["title", "name", "description"].map(|key| text_at(entry, key));
        let Some(title) = titles.iter().find(|title| !title.trim().is_empty()) else {
            return refuse(format!(
                "the entry on line {} has no \"title\". Give it one.",
                self.line_of(entry)
            ));
        };
        let text = title.split_whitespace().collect::<Vec<_>>().join(" ");
        let title = Step { is_ticked, mark: Some(mark), ..Step::new(&text, self.line_of(entry)) };
        let lists =
            ["dependencies", "dependsOn"].into_iter().filter_map(|key| entry.get_array(key));
        Ok(Item {
            id: ItemId::new(id.replace(char::is_whitespace, "-")),
            text,
            details: describe(entry, &[]),
            steps: vec![title],
            references: lists
                .flat_map(|list| &list.elements)
                .map(|id| Reference::Id(text_of(id)))
                .collect(),
            ..Item::default()
        })
    }

    fn objects<'a>(&self, list: &'a Array<'a>) -> Result<Vec<&'a Object<'a>>> {
        let mut objects = Vec::new();
        for element in &list.elements {
            match element.as_object() {
                Some(object) => objects.push(object),
                None => {
                    return refuse(format!(
                        "the entry on line {} is not an object with a \"title\"",
                        self.line_of(element)
                    ));
                }
            }
        }
        Ok(objects)
    }

    fn line_of(&self, node: &impl Ranged) -> usize {
        self.line_ends.partition_point(|end| *end < node.start()) + 1
    }
}

fn is_done(task: &Object<'_>) -> bool {
    ["done", "completed"].contains(&text_at(task, "status").to_lowercase().as_str())
}

/// If the key is missing, the tick adds it.
fn mark_at(entry: &Object<'_>, key: &str, [ticked, added, open]: [&str; 3]) -> Mark {
    match value_at(entry, key) {
        Some(value) => Mark::new(value.start()..value.end(), ticked, open),
        None => Mark::new(entry.start() + 1..entry.start() + 1, added, ""),
    }
}
