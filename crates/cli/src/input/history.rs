//! The input history, which the line editor and the TUI share.

use std::io::{self, Write};
use std::path::PathBuf;

use codeauto_core::internal::host::Host;
use codeauto_sys::fs::{append_private, if_exists};

use crate::console;

const MAX_LINES: usize = 10_000;
/// Stands for a line break within an entry.
const LINE_BREAK: &str = "<\\n>";

#[derive(Default)]
pub struct History {
    /// The Java CodeAuto's file, which holds plain lines despite its name.
    file: Option<PathBuf>,
    lines: Vec<String>,
    /// How far back the user has stepped, and the draft that they left for it.
    steps: usize,
    left_draft: String,
}

impl History {
    pub fn open(host: &Host) -> Self {
        let file = host.home.join("history.jsonl");
        let bytes = match if_exists(std::fs::read(&file)) {
            Ok(bytes) => bytes.unwrap_or_default(),
            Err(error) => {
                console::warn(&format!(
                    "the input history in {} cannot be used: {error}",
                    file.display()
                ));
                return Self::default();
            }
        };
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = Vec::from_iter(
            text.lines().rev().take(MAX_LINES).map(|line| line.replace(LINE_BREAK, "\n")),
        );
        lines.reverse();
        Self { file: Some(file), lines, ..Self::default() }
    }

    pub fn add(&mut self, line: &str) -> io::Result<()> {
        self.steps = 0;
        if line.is_empty() || self.lines.last().is_some_and(|last| last == line) {
            return Ok(());
        }
        self.lines.push(line.to_owned());
        let Some(file) = &self.file else { return Ok(()) };
        append_private(file)?.write_all(format!("{}\n", line.replace('\n', LINE_BREAK)).as_bytes())
    }

    pub fn newest_first(&self) -> Vec<String> {
        self.lines.iter().rev().cloned().collect()
    }

    /// The next older or newer line. After the newest comes the draft again.
    pub fn step(&mut self, older: bool, draft: &str) -> Option<String> {
        if self.steps == 0 {
            draft.clone_into(&mut self.left_draft);
        }
        let steps = self.steps.checked_add_signed(if older { 1 } else { -1 })?;
        let line =
            [&self.left_draft].into_iter().chain(self.lines.iter().rev()).nth(steps)?.clone();
        self.steps = steps;
        Some(line)
    }
}
