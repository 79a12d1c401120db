//! The text being typed. It is edited by what looks like one character, and laid out by cell width.

use codeauto_core::internal::text::count;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::console::harmless;

/// A longer paste is folded.
const MAX_PASTED_LINES: usize = 10;
const MAX_PASTED_BYTES: usize = 2_000;

#[derive(Default)]
pub struct Draft {
    /// Each long paste, and the label that stands for it in `text`.
    pastes: Vec<(String, String)>,
    text: String,
    /// In bytes.
    caret: usize,
}

impl Draft {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before_caret(&self) -> &str {
        &self.text[..self.caret]
    }

    pub fn set(&mut self, text: &str) {
        self.take();
        self.insert(text);
    }

    /// Puts lines that the agent never heard back in front of the draft.
    pub fn put_back(&mut self, lines: Vec<String>) {
        if !lines.is_empty() {
            self.set([lines, vec![self.unfolded()]].concat().join("\n").trim_end());
        }
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).unfolded()
    }

    /// The text with each paste in the place of its label.
    pub fn unfolded(&self) -> String {
        self.pastes
            .iter()
            .rev()
            .fold(self.text.clone(), |text, (label, paste)| text.replace(label, paste))
    }

    pub fn paste(&mut self, text: &str) {
        // A long paste without markers comes in pieces.
        let continued = self.pastes.pop_if(|(label, _)| self.text[..self.caret].ends_with(&*label));
        let (label, earlier) = continued.unwrap_or_default();
        let text = earlier + &text.replace("\r\n", "\n").replace('\r', "\n");
        let lines = text.lines().count();
        if lines <= MAX_PASTED_LINES && text.len() <= MAX_PASTED_BYTES {
            return self.insert(&text);
        }
        let new_label = format!("[paste {}: {}]", self.pastes.len() + 1, count(lines, "line"));
        self.replace_back(label.len(), &new_label);
        self.pastes.push((new_label, text));
    }

    /// The draft shows only a label for the `mention`.
    pub fn attach_picture(&mut self, mention: String) {
        let label = format!("[picture {}]", self.pastes.len() + 1);
        self.insert(&format!("{label} "));
        self.pastes.push((label, mention));
    }

    pub fn insert(&mut self, text: &str) {
        self.replace_back(0, &text.replace("\r\n", "\n").replace('\r', "\n"));
    }

    /// Replaces the `length` bytes before the caret.
    pub fn replace_back(&mut self, length: usize, text: &str) {
        self.text.replace_range(self.caret - length..self.caret, text);
        self.caret = self.caret - length + text.len();
    }

    /// Returns false if the key means nothing here.
    pub fn edit(&mut self, key: KeyEvent) -> bool {
        let (before, after) = self.text.split_at(self.caret);
        let label = self
            .pastes
            .iter()
            .map(|(label, _)| label.as_str())
            .find(|label| before.ends_with(label));
        let left = self.caret - label.or(before.graphemes(true).next_back()).map_or(0, str::len);
        let right = self.caret + after.graphemes(true).next().map_or(0, str::len);
        let word_left = before
            .split_word_bound_indices()
            .rfind(|(_, word)| !word.trim().is_empty())
            .map_or(0, |(start, _)| start);
        let word_right = self.caret
            + after
                .split_word_bound_indices()
                .find(|(_, word)| !word.trim().is_empty())
                .map_or(after.len(), |(start, word)| start + word.len());
        let (line_start, line_end) = (
            before.rfind('\n').map_or(0, |end| end + 1),
            self.caret + after.find('\n').unwrap_or(after.len()),
        );
        let (control, alt) = (
            key.modifiers.contains(KeyModifiers::CONTROL),
            key.modifiers.contains(KeyModifiers::ALT),
        );
        let (target, deletes) = match (key.code, control, alt) {
            // On Windows, AltGr comes as both.
            (KeyCode::Char(c), false, false) | (KeyCode::Char(c), true, true) => {
                self.insert(c.encode_utf8(&mut [0; 4]));
                return true;
            }
            (KeyCode::Left, false, false) | (KeyCode::Char('b'), true, _) => (left, false),
            (KeyCode::Right, false, false) => (right, false),
            (KeyCode::Left | KeyCode::Char('b'), ..) => (word_left, false),
            (KeyCode::Right, ..) | (KeyCode::Char('f'), _, true) => (word_right, false),
            (KeyCode::Home | KeyCode::Char('a'), ..) => (line_start, false),
            (KeyCode::End | KeyCode::Char('e'), ..) => (line_end, false),
            (KeyCode::Up, ..) if line_start > 0 => (
                self.in_line(
                    before[..line_start - 1].rfind('\n').map_or(0, |end| end + 1),
                    before[line_start..].width(),
                ),
                false,
            ),
            (KeyCode::Down, ..) if line_end < self.text.len() => {
                (self.in_line(line_end + 1, before[line_start..].width()), false)
            }
            (KeyCode::Backspace, false, false) | (KeyCode::Char('h'), true, _) => (left, true),
            (KeyCode::Backspace | KeyCode::Char('w'), ..) => (word_left, true),
            (KeyCode::Delete, ..) | (KeyCode::Char('d'), true, _) => (right, true),
            (KeyCode::Char('k'), true, _) => (line_end, true),
            (KeyCode::Char('u'), true, _) => {
                self.take();
                return true;
            }
            _ => return false,
        };
        if deletes {
            self.text.replace_range(target.min(self.caret)..target.max(self.caret), "");
        }
        self.caret = if deletes { target.min(self.caret) } else { target };
        true
    }

    /// The place at `column` in the line that begins at `start`.
    fn in_line(&self, start: usize, column: usize) -> usize {
        let mut used = 0;
        let within = self.text[start..].graphemes(true).take_while(|grapheme| {
            used += grapheme.width();
            *grapheme != "\n" && used <= column
        });
        start + within.map(str::len).sum::<usize>()
    }

    /// The rows, and the caret's row and column.
    pub fn lay_out(&self, width: usize) -> (Vec<String>, (usize, usize)) {
        let (mut rows, mut row, mut used, mut caret) = (Vec::new(), String::new(), 0, (0, 0));
        for (index, grapheme) in self.text.grapheme_indices(true).chain([(self.text.len(), "\n")]) {
            let shown = if grapheme == "\n" {
                " ".to_owned()
            } else {
                harmless(grapheme).replace('\t', "    ")
            };
            if used + shown.width() > width && used > 0 {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            if index <= self.caret {
                caret = (rows.len(), used);
            }
            row.push_str(&shown);
            used += shown.width();
            if grapheme == "\n" {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
        }
        (rows, caret)
    }
}
