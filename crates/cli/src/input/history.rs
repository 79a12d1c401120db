//! The input history, which the line editor and the TUI share.

use std::io;

use codeauto_core::internal::host::Host;
use codeauto_sys::fs::append_private;
use reedline::{FileBackedHistory, History as _, HistoryItem, SearchDirection, SearchQuery};

use crate::console;

const LENGTH: usize = 10_000;

/// The Java CodeAuto's file, which holds plain lines despite its name.
pub fn file(host: &Host) -> FileBackedHistory {
    let path = host.home.join("history.jsonl");
    let history = append_private(&path)
        .and_then(|_| FileBackedHistory::with_file(LENGTH, path.clone()).map_err(io::Error::other));
    history.unwrap_or_else(|error| {
        console::warn(&format!("the input history in {} cannot be used: {error}", path.display()));
        FileBackedHistory::default()
    })
}

#[derive(Default)]
pub struct History {
    file: FileBackedHistory,
    /// How far back the user has stepped, and the draft that they left for it.
    steps: usize,
    left_draft: String,
}

impl History {
    pub fn open(host: &Host) -> Self {
        Self { file: file(host), ..Self::default() }
    }

    pub fn add(&mut self, line: &str) -> io::Result<()> {
        self.steps = 0;
        self.file.save(HistoryItem::from_command_line(line)).map_err(io::Error::other)?;
        self.file.sync()
    }

    pub fn newest_first(&self) -> Vec<String> {
        let everything = SearchQuery::everything(SearchDirection::Backward, None);
        let items = self.file.search(everything).unwrap_or_default();
        items.into_iter().map(|item| item.command_line).collect()
    }

    /// The next older or newer line. After the newest comes the draft again.
    pub fn step(&mut self, older: bool, draft: &str) -> Option<String> {
        if self.steps == 0 {
            draft.clone_into(&mut self.left_draft);
        }
        let steps = self.steps.checked_add_signed(if older { 1 } else { -1 })?;
        let line = [self.left_draft.clone()].into_iter().chain(self.newest_first()).nth(steps)?;
        self.steps = steps;
        Some(line)
    }
}
