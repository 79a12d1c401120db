//! Tells the fixed layouts of the tools that write plans apart, and has the right reader read each.

mod backlog;
mod beads;
mod cursor;
mod front_matter;
mod gsd;
mod json;
mod json_text;

pub(super) use self::json::with_story;
use super::contents::Contents;
use super::markdown;
use super::outline::Outline;
use super::reading::{Grouping, Reading};
use crate::error::{Result, refuse};

const MAX_ITEMS: usize = 5_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Markdown,
    /// ralph's and Taskmaster's.
    Json,
    Backlog,
    Beads,
    Cursor,
    Gsd,
}

impl Layout {
    pub(super) fn of(text: &str, grouping: Grouping) -> Self {
        if beads::is_one(text) {
            Self::Beads
        } else if json::is_one(text) {
            Self::Json
        } else if grouping != Grouping::Auto {
            Self::Markdown
        } else if cursor::is_one(text) {
            Self::Cursor
        } else if backlog::is_one(text) {
            Self::Backlog
        } else if gsd::is_one(text) {
            Self::Gsd
        } else {
            Self::Markdown
        }
    }

    pub(super) fn read(self, text: &str, reading: &mut Reading) -> Result<Contents> {
        let contents = match self {
            Self::Markdown => {
                let outline = Outline::new(text);
                check_count(outline.boxes.iter().filter(|it| it.parent.is_none()).count())?;
                markdown::read(&outline, reading)
            }
            Self::Json => json::read(text, reading)?,
            Self::Backlog => backlog::read(text, reading),
            Self::Beads => beads::read(text)?,
            Self::Cursor => cursor::read(text)?,
            Self::Gsd => gsd::read(text),
        };
        check_count(contents.items.len())?;
        Ok(contents)
    }
}

fn check_count(items: usize) -> Result<()> {
    if items > MAX_ITEMS {
        return refuse(format!("it has more than {MAX_ITEMS} items. Split it."));
    }
    Ok(())
}
