//! A run's items for the morning: what needs the user first, then what is proven, then the rest.

use super::row::{ItemRow, Standing};
use super::view::RunView;
use crate::plan::Evidence;

const INDENT: &str = "                ";

/// The rows under each heading that has any.
pub(super) fn groups(view: &RunView) -> Vec<(&'static str, Vec<&ItemRow>)> {
    let heading = |row: &ItemRow| match row.evidence {
        _ if row.needs_person() => "Needs you",
        Some(Evidence::Confirmed | Evidence::Proven) => "Proven",
        Some(Evidence::Checked) => "Only checked",
        _ if row.status == Standing::Done => "Not checked",
        _ => "Open",
    };
    let mut groups = Vec::new();
    for title in ["Needs you", "Proven", "Only checked", "Not checked", "Open"] {
        let rows = Vec::from_iter(view.items.iter().filter(|row| heading(row) == title));
        groups.extend((!rows.is_empty()).then_some((title, rows)));
    }
    groups
}

pub(super) fn items(view: &RunView) -> String {
    let mut text = String::new();
    for (title, rows) in groups(view) {
        text.push_str(&format!("\n{title}:\n"));
        text.extend(rows.into_iter().map(|row| item(view, row)));
    }
    text
}

/// All that the report says of one item, with the commands that decide on it.
pub(crate) fn item(view: &RunView, row: &ItemRow) -> String {
    let mut lines = Vec::from_iter(Some(row.facts().join(" · ")).filter(|facts| !facts.is_empty()));
    lines.extend(row.comments().iter().map(ToString::to_string));
    lines.extend(row.held.iter().flat_map(|held| &held.edits).map(ToString::to_string));
    lines.extend(row.commands(&view.selector));
    let details: String = lines.iter().map(|line| textwrap::indent(line, INDENT) + "\n").collect();
    format!("{:>3}  {:9}  {}\n{details}", row.number, row.status.to_string(), row.text)
}
