//! A Markdown file of boxes, as people write them.

mod boxes;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use codeauto_core::TextFile;
use codeauto_core::text::digest;
use serde::Serialize;

use self::boxes::Checkbox;
use crate::error::{At, Error, Result, refuse};
use crate::scope::split_globs;

const LARGEST_FILE: u64 = 4 << 20;
const MOST_ITEMS: usize = 5_000;

#[derive(Debug, Clone, Default)]
pub(crate) struct Checklist {
    /// With LF line ends and no BOM.
    pub(crate) text: String,
    pub(crate) items: Vec<Item>,
    /// The boxes under "Definition of done". Each has its text for an id.
    criteria: Vec<Item>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub(crate) struct Item {
    pub(crate) id: String,
    pub(crate) text: String,
    pub(crate) done: bool,
    pub(crate) after: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) verify: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) scope: Vec<String>,
    #[serde(skip)]
    pub(crate) tests_may_change: bool,
    /// The lines below the first, with nested boxes.
    #[serde(skip)]
    pub(crate) details: String,
    /// What is between the brackets, in the text.
    #[serde(skip)]
    mark: std::ops::Range<usize>,
}

impl Checklist {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let problem = |problem: &dyn std::fmt::Display| {
            Error::Refused(format!("{}: {problem}", path.display()))
        };
        let file = fs::metadata(path).map_err(|error| problem(&error))?;
        if !file.is_file() {
            return Err(problem(&"not a regular file"));
        }
        Self::check_size(file.len()).map_err(|error| problem(&error))?;
        Self::decode(&fs::read(path).map_err(|error| problem(&error))?)
            .map_err(|error| problem(&error))
    }

    pub(crate) fn check_size(bytes: u64) -> Result<()> {
        if bytes > LARGEST_FILE {
            return refuse(format!(
                "larger than the limit of {} MiB. Split it.",
                LARGEST_FILE >> 20
            ));
        }
        Ok(())
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let file = TextFile::decode(bytes).or_else(|error| refuse(error.to_string()))?;
        let text = str::from_utf8(file.text())
            .or_else(|_| refuse("not UTF-8 text. Save the file as UTF-8."))?;
        if text.contains('\r') && !text.contains('\n') {
            return refuse("its lines end in CR alone. Save it with LF or CRLF.");
        }
        Self::parse(text)
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let mut checklist = Self { text: text.to_owned(), ..Self::default() };
        let (mut ids, mut last_numbers) = (HashSet::new(), HashMap::new());
        let checkboxes = boxes::find(text);
        if checkboxes.len() > MOST_ITEMS {
            return refuse(format!("it has more than {MOST_ITEMS} items. Split it."));
        }
        for checkbox in checkboxes {
            let is_criterion = checkbox.is_under_definition_of_done;
            let mut item = Item::new(checkbox, text)?;
            if is_criterion {
                checklist.criteria.push(Item { id: item.text.clone(), ..item });
                continue;
            }
            if item.id.is_empty() {
                // From the title alone, so that ticking, adding and moving items changes no id.
                let hash =
                    &digest(item.text.split_whitespace().collect::<Vec<_>>().join(" ").as_bytes())
                        [..7];
                let number = last_numbers.entry(hash.to_owned()).or_insert(1);
                hash.clone_into(&mut item.id);
                while ids.contains(&item.id) {
                    *number += 1;
                    item.id = format!("{hash}-{number}");
                }
            }
            if !ids.insert(item.id.clone()) {
                return refuse(format!("two items have the id {}", item.id));
            }
            checklist.items.push(item);
        }
        checklist.check_order(&ids)?;
        Ok(checklist)
    }

    fn check_order(&self, ids: &HashSet<String>) -> Result<()> {
        let mut placed = HashSet::new();
        let mut waiting: Vec<_> = self.items.iter().collect();
        while let Some(first) = waiting.first().copied() {
            let before = waiting.len();
            waiting.retain(|item| {
                !(item.after.iter().all(|id| placed.contains(id)) && placed.insert(&item.id))
            });
            if waiting.len() == before {
                return refuse(
                    match waiting.iter().flat_map(|item| &item.after).find(|id| !ids.contains(*id))
                    {
                        Some(unknown) => format!(
                            "an item comes after {unknown}, but none has that id. Give one the line \"id: {unknown}\"."
                        ),
                        None => format!(
                            "\"{}\" can never start: the after: lines form a circle",
                            first.text
                        ),
                    },
                );
            }
        }
        Ok(())
    }

    pub(crate) fn item(&self, id: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.id == id)
    }

    pub(crate) fn open_items(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| !item.done)
    }

    /// The open items that wait for no other.
    pub(crate) fn ready_items(&self) -> impl Iterator<Item = &Item> {
        let is_done = |id: &String| self.item(id).is_some_and(|item| item.done);
        self.open_items().filter(move |item| item.after.iter().all(is_done))
    }

    /// This checklist with one box ticked or cleared.
    pub(crate) fn with_box(&self, id: &str, done: bool) -> Result<Self> {
        let mut text = self.text.clone();
        if let Some(item) = self.item(id) {
            text.replace_range(item.mark.clone(), if done { "x" } else { " " });
        }
        Self::parse(&text)
    }

    /// This checklist with each box cleared that is open in `known`, also in the definition of done.
    pub(crate) fn without_ticks_beyond(&self, known: &Self) -> Result<Self> {
        let open: HashSet<_> =
            known.boxes().filter(|item| !item.done).map(|item| &item.id).collect();
        let mut unearned: Vec<_> =
            self.boxes().filter(|item| item.done && open.contains(&item.id)).collect();
        unearned.sort_by_key(|item| item.mark.start);
        let mut text = self.text.clone();
        unearned.iter().rev().for_each(|item| text.replace_range(item.mark.clone(), " "));
        Self::parse(&text)
    }

    fn boxes(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().chain(&self.criteria)
    }

    pub(crate) fn done_when(&self) -> impl Iterator<Item = &String> {
        self.criteria.iter().map(|criterion| &criterion.text)
    }

    /// Whether `later` says all that this does, and adds nothing but open items.
    pub(crate) fn is_kept_by(&self, later: &Self) -> bool {
        let meaning = |item: &Item| Item {
            details: item.details.split_whitespace().collect(),
            mark: 0..0,
            ..item.clone()
        };
        let kept = later.items.iter().filter(|item| item.done || self.item(&item.id).is_some());
        self.items.iter().map(meaning).eq(kept.map(meaning))
            && self.done_when().eq(later.done_when())
    }

    /// Gives the file this text, and keeps its BOM and line ends.
    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let old = fs::read(path).unwrap_or_default();
        let new = TextFile::decode(&old)
            .and_then(|file| file.encode(self.text.as_bytes()))
            .unwrap_or_else(|_| self.text.clone().into_bytes());
        if new == old { Ok(()) } else { codeauto_sys::fs::write_preserving(path, &new).at(path) }
    }
}

impl std::fmt::Display for Item {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "[{}] {}  {}", if self.done { 'x' } else { ' ' }, self.id, self.text)?;
        let attributes = [
            ("after", self.after.join(", ")),
            ("scope", self.scope.join(", ")),
            ("verify", self.verify.clone().unwrap_or_default()),
            ("tests", if self.tests_may_change { "may-change" } else { "" }.to_owned()),
        ];
        attributes
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .try_for_each(|(key, value)| write!(f, "\n    {key}: {value}"))
    }
}

impl Item {
    /// Work that has no box.
    pub(crate) fn unlisted(id: &str, text: &str, done: bool) -> Self {
        Self { id: id.to_owned(), text: text.to_owned(), done, ..Self::default() }
    }

    fn new(checkbox: Checkbox, source: &str) -> Result<Self> {
        let text = source[checkbox.mark.end + 1..checkbox.end]
            .lines()
            .next()
            .unwrap_or_default()
            .trim()
            .to_owned();
        let mut item =
            Self { text, done: checkbox.is_ticked, mark: checkbox.mark, ..Self::default() };
        for (line, is_code) in checkbox.lines_below {
            if is_code || !item.take_attribute(&source[line.clone()])? {
                item.details.push_str(&source[line]);
            }
        }
        item.details.truncate(item.details.trim_end().len());
        Ok(item)
    }

    /// Returns false if the line is no `key: value` that we know.
    fn take_attribute(&mut self, line: &str) -> Result<bool> {
        let Some((key, value)) = line.split_once([':', '：']) else { return Ok(false) };
        let value = value.trim_start_matches("** ").trim();
        let code = value
            .strip_prefix('`')
            .and_then(|code| code.strip_suffix('`'))
            .filter(|code| !code.contains('`'));
        let value = code.unwrap_or(value);
        match key
            .trim_matches(|c: char| c.is_whitespace() || "-*+".contains(c))
            .to_lowercase()
            .as_str()
        {
            _ if value.is_empty() => return Ok(false),
            "verify" => {
                self.verify = Some(
                    self.verify
                        .take()
                        .map_or(value.to_owned(), |first| format!("({first}) && ({value})")),
                )
            }
            "scope" => self.scope.extend(split_globs(value)),
            "after" => self.after.extend(split_globs(value)),
            "id" if value.contains(char::is_whitespace) => {
                return refuse(format!("the id \"{value}\" must be one word"));
            }
            "id" => value.clone_into(&mut self.id),
            "tests" if value.replace([' ', '_'], "-").eq_ignore_ascii_case("may-change") => {
                self.tests_may_change = true
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
