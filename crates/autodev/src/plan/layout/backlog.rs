//! A task of Backlog.md. The file is one item, and its criteria are the steps.

use super::front_matter::{self, Field};
use crate::plan::contents::{Contents, Parent};
use crate::plan::item::{ItemId, Mark, Step};
use crate::plan::markdown;
use crate::plan::outline::Outline;
use crate::plan::reading::Reading;

pub(super) fn is_one(text: &str) -> bool {
    let fields = front_matter::fields(text);
    let has = |key| front_matter::find(&fields, key).is_some_and(|it| !it.text().is_empty());
    // Other tools' documents have an id, a title and a status too.
    let is_backlogs = has("created_date") || text.contains("<!-- AC:BEGIN -->");
    let has_criteria = || text.to_lowercase().contains("\n## acceptance criteria");
    has("id") && has("title") && has("status") && (is_backlogs || has_criteria())
}

pub(super) fn read(text: &str, reading: &mut Reading) -> Contents {
    let fields = front_matter::fields(text);
    let field = |key| front_matter::find(&fields, key);
    let text_of = |key| field(key).map(Field::text).unwrap_or_default();
    let is_done = text_of("status").eq_ignore_ascii_case("done");
    let title = Step {
        is_ticked: is_done,
        is_heading: true,
        mark: field("status").map(|status| Mark::new(status.range.clone(), "Done", "To Do")),
        ..Step::new(&text_of("title"), field("title").map_or(1, |title| title.line))
    };
    let mut contents = markdown::read_as_one_item(&Outline::new(text), title.clone(), reading);
    for item in &mut contents.items {
        item.id = ItemId::new(text_of("id").replace(char::is_whitespace, "-"));
        for step in item.steps.iter_mut().skip(1).filter(|step| is_done && !step.is_ticked) {
            step.for_person.get_or_insert("its task is done already".to_owned());
        }
    }
    // The status follows the boxes.
    contents.parents.push(Parent { step: title, items: 0..1 });
    contents
}
