//! The fields of a plan's front matter, each with its place, so that a tick can replace one value.
//!
//! A YAML parser would not do: Cursor writes lines such as `content: Phase 1: Setup`, which are no YAML.

use std::ops::Range;

use crate::plan::fences::{front_matter_length, lines_of};

pub(super) struct Field<'a> {
    pub(super) key: &'a str,
    /// Where the value is, without the lines that continue it.
    pub(super) range: Range<usize>,
    /// Where its key starts in its line.
    pub(super) column: usize,
    /// A dash before it begins an entry of a list.
    pub(super) begins_entry: bool,
    pub(super) line: usize,
    /// The rest of its line, and then the lines that are indented below it.
    lines: Vec<&'a str>,
}

impl Field<'_> {
    /// On one line, without quotes.
    pub(super) fn text(&self) -> String {
        let joined = self.lines.join(" ");
        let text = joined.trim_start_matches(['>', '|']).trim_start_matches("- ").trim();
        if text.starts_with(['"', '\'']) {
            serde_saphyr::from_str(text).unwrap_or_else(|_| text.to_owned())
        } else {
            text.to_owned()
        }
    }

    /// Whether more lines continue its value.
    pub(super) fn runs_on(&self) -> bool {
        self.lines.len() > 1
    }

    /// The names in `[a, b]`, or in a list below the key.
    pub(super) fn names(&self) -> Vec<String> {
        let words = self.lines.iter().flat_map(|line| line.split([',', '[', ']']));
        let names = words.map(|word| word.trim_matches([' ', '-', '"', '\'']));
        names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }
}

/// Those at the top, and those of the entries of a list there.
pub(super) fn fields(text: &str) -> Vec<Field<'_>> {
    let mut fields: Vec<Field<'_>> = Vec::new();
    for (index, (start, line)) in lines_of(text, 0..front_matter_length(text)).enumerate() {
        let content = line.trim_start_matches([' ', '-']);
        let column = line.len() - content.len();
        let begins_entry = line[..column].contains('-');
        let is_key = |key: &str| {
            !key.is_empty() && key.chars().all(|c| c == '_' || c.is_ascii_alphanumeric())
        };
        let pair = content.split_once(':').filter(|(key, _)| is_key(key));
        let is_below =
            |last: &Field<'_>| column > last.column && !(begins_entry && last.column == 0);
        match pair {
            Some((key, rest)) if !fields.last().is_some_and(is_below) => {
                let value = rest.trim();
                let value_start = start + line.trim_end().len() - value.len();
                let range = value_start..value_start + value.len();
                let lines = vec![value];
                fields.push(Field { key, range, column, begins_entry, line: index + 1, lines });
            }
            _ if content.trim().is_empty() => {}
            _ => fields.last_mut().into_iter().for_each(|last| last.lines.push(line.trim())),
        }
    }
    fields
}

/// The field at the top with this key.
pub(super) fn find<'a, 'b>(fields: &'b [Field<'a>], key: &str) -> Option<&'b Field<'a>> {
    fields.iter().find(|field| field.column == 0 && field.key.eq_ignore_ascii_case(key))
}
