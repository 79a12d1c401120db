//! Cursor's plans. Each of the `todos` in the front matter is an item, and the text below describes them.

use super::front_matter::{self, Field};
use crate::error::{Result, refuse};
use crate::plan::contents::{Contents, Section};
use crate::plan::fences::front_matter_length;
use crate::plan::item::{Item, ItemId, Mark, Reference, Step};
use crate::plan::outline::Outline;
use crate::plan::remark::Remark;

pub(super) fn is_one(text: &str) -> bool {
    todos(&front_matter::fields(text)).iter().any(|field| field.key == "content")
}

/// The fields of all the entries.
fn todos<'a, 'b>(fields: &'b [Field<'a>]) -> &'b [Field<'a>] {
    let key = fields.iter().position(|field| field.column == 0 && field.key == "todos");
    let rest = key.map_or(&[][..], |key| &fields[key + 1..]);
    &rest[..rest.iter().take_while(|field| field.column > 0).count()]
}

pub(super) fn read(text: &str) -> Result<Contents> {
    let fields = front_matter::fields(text);
    let mut contents = Contents::default();
    for entry in todos(&fields).chunk_by(|_, next| !next.begins_entry) {
        let field = |key: &str| entry.iter().find(|field| field.key == key);
        let line = entry[0].line;
        let Some(title) = field("content").map(Field::text).filter(|it| !it.is_empty()) else {
            return refuse(format!("the todo on line {line} has no \"content\". Give it one."));
        };
        if entry.iter().any(|field| field.column != entry[0].column)
            || field("status").is_some_and(Field::runs_on)
        {
            return refuse(format!(
                "the fields of the todo on line {line} do not line up. Indent them alike."
            ));
        }
        let status = field("status").map(Field::text).unwrap_or_default().to_lowercase();
        if status == "cancelled" {
            contents.passed_over.push(Remark::about(line, &title, "it is cancelled"));
            continue;
        }
        let mark = match field("status").filter(|field| !field.range.is_empty()) {
            Some(field) => Mark::new(field.range.clone(), "completed", "pending"),
            None => {
                let first = &entry[0];
                let key_start = text[..first.range.start].rfind(first.key).unwrap_or_default();
                let added = format!("status: completed\n{}", " ".repeat(first.column));
                Mark::new(key_start..key_start, &added, "")
            }
        };
        let is_ticked = ["completed", "done"].contains(&status.as_str());
        let id = field("id").map(Field::text).unwrap_or_default();
        let awaited = field("dependencies").map(Field::names).unwrap_or_default();
        contents.items.push(Item {
            id: ItemId::new(id.replace(char::is_whitespace, "-")),
            steps: vec![Step { is_ticked, mark: Some(mark), ..Step::new(&title, line) }],
            references: awaited.into_iter().map(Reference::Id).collect(),
            text: title,
            ..Item::default()
        });
    }
    let outline = Outline::new(text);
    for checkbox in outline.boxes.iter().filter(|checkbox| !checkbox.is_ticked) {
        let line = outline.line_of(checkbox.range.start);
        let reason = "the todos are the items. To make the boxes items, pass --items boxes";
        contents.passed_over.push(Remark::about(line, checkbox.title, reason));
    }
    let overview = front_matter::find(&fields, "overview").map(Field::text).unwrap_or_default();
    let prose = format!("{overview}\n{}", &text[front_matter_length(text)..]);
    contents.sections.push(Section::of_file(&prose));
    Ok(contents)
}
