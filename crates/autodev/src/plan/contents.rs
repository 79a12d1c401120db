//! What the readers of Markdown and JSON hand to a checklist.

use std::ops::Range;

use super::item::{Item, Step};
use super::remark::Remark;

/// What a reader finds in a file.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) items: Vec<Item>,
    pub(super) criteria: Vec<Step>,
    pub(super) warnings: Vec<Remark>,
    pub(super) passed_over: Vec<Remark>,
    pub(super) background: Vec<Remark>,
    pub(super) parents: Vec<Parent>,
    pub(super) sections: Vec<Section>,
}

/// A box that only names its subtasks. It is ticked with the last of them.
#[derive(Debug, Clone)]
pub(super) struct Parent {
    pub(super) step: Step,
    pub(super) items: Range<usize>,
}

/// A heading, with the text under it that is no item's.
#[derive(Debug, Clone)]
pub(super) struct Section {
    pub(super) title: String,
    pub(super) text: String,
    pub(super) parent: Option<usize>,
}

impl Section {
    /// The only one of a plan that has no headings of its own.
    pub(super) fn of_file(text: &str) -> Self {
        Self { title: String::new(), text: text.trim().to_owned(), parent: None }
    }
}
