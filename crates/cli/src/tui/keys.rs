//! What the user's keys do.

use std::time::Instant;

use codeauto_core::internal::Mode;
use crossterm::event::MouseEventKind::{ScrollDown, ScrollUp};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseEvent};
use pulldown_cmark::{self as markdown, CodeBlockKind, Tag, TagEnd};

use super::app::{App, Wish};
use super::dialog::{Asker, Dialog, Picker};
use crate::input::complete::choose_option;
use crate::input::draft::Draft;
use crate::render::style;

/// With its two spaces, it tells Shift+Tab's command from one that was typed.
pub(super) const CYCLE_MODE: &str = "/permissions  ";
const LEAVING: &str = "Ctrl+C again leaves";
const WHEEL_ROWS: isize = 3;

const KEYS: &str = "\
Enter          send, or steer a turn        Alt+Enter, Ctrl+J  new line
Esc, Ctrl+C    interrupt                    Ctrl+D             leave
Up, Ctrl+P/N   history                      Ctrl+R             search history
/  @  !        commands, files, the shell   Tab                complete
PageUp/Down    scroll; also the wheel       Ctrl+F             search the text
Ctrl+O         expand the tool calls        Shift+Tab          permission mode
Ctrl+Y, Alt+Y  copy the answer, its code    F2                 mouse selects
Ctrl+B         command to the background    Ctrl+V             paste a picture
Ctrl+G         edit the draft in $EDITOR    Ctrl+Z             suspend";

impl App {
    /// Input that came all at once.
    pub(super) fn take_burst(&mut self, burst: Vec<Event>, now: Instant) {
        self.pass_time(now);
        for event in self.pastes.recognise(burst, now) {
            match event {
                Event::Key(key) => self.press(key, now),
                Event::Paste(text) => {
                    if let Some(Dialog::Approval(review)) = self.dialogs.front_mut() {
                        review.note_text(&mut self.draft);
                    }
                    self.last_typed = Some(now);
                    let field = self.dialogs.front_mut().and_then(Dialog::field);
                    field.unwrap_or(&mut self.draft).paste(&text);
                }
                Event::Mouse(MouseEvent { kind: ScrollUp, .. }) => self.scroll(-WHEEL_ROWS),
                Event::Mouse(MouseEvent { kind: ScrollDown, .. }) => self.scroll(WHEEL_ROWS),
                _ => {}
            }
        }
        self.completion.follow(&self.draft);
    }

    /// Gives an approval the key that no other has followed. Returns when to call this again.
    pub(super) fn pass_time(&mut self, now: Instant) -> Option<Instant> {
        let Some(Dialog::Approval(review)) = self.dialogs.front_mut() else { return None };
        let Some(choice) = review.wait_until(now) else { return review.deadline() };
        if let Some(Dialog::Approval(review)) = self.dialogs.pop_front() {
            review.approval.answer(choice);
        }
        None
    }

    fn scroll(&mut self, rows: isize) {
        match self.dialogs.front_mut() {
            Some(Dialog::Approval(review)) => {
                review.scroll = review.scroll.saturating_add_signed(rows)
            }
            _ => self.transcript.scroll(rows),
        }
    }

    fn press(&mut self, key: KeyEvent, now: Instant) {
        let was_leaving = self.hint.take() == Some(LEAVING);
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let alt = key.modifiers.contains(KeyModifiers::ALT);
        let height = match self.dialogs.front() {
            Some(Dialog::Approval(review)) => review.height,
            _ => self.transcript.height,
        };
        let page = height.saturating_sub(2).max(3).cast_signed();
        match (key.code, control) {
            (KeyCode::PageUp, _) => self.scroll(-page),
            (KeyCode::PageDown, _) => self.scroll(page),
            (KeyCode::Up, _) if control || alt => self.scroll(-1),
            (KeyCode::Down, _) if control || alt => self.scroll(1),
            (KeyCode::Char('o'), true) => self.transcript.is_expanded ^= true,
            (KeyCode::Char('z'), true) => self.wishes.push_back(Wish::Suspend),
            (KeyCode::F(2), _) => {
                self.has_mouse ^= true;
                self.wishes.push_back(Wish::Mouse(self.has_mouse));
                self.hint = Some(if self.has_mouse {
                    "The wheel scrolls"
                } else {
                    "The mouse selects; F2 brings the wheel back"
                });
            }
            (KeyCode::Char('c'), true) => self.interrupt(was_leaving),
            _ => match self.dialogs.pop_front() {
                Some(dialog) => {
                    if let Some(still_open) = self.press_in_dialog(dialog, key, now) {
                        self.dialogs.push_front(still_open);
                    }
                }
                None => self.press_in_draft(key),
            },
        }
        self.last_typed = Some(now);
        self.completion.follow(&self.draft);
    }

    fn interrupt(&mut self, was_leaving: bool) {
        match &self.busy {
            Some(busy) => busy.cancel.cancel(),
            None if self.dialogs.pop_front().is_some() => self.transcript.query.clear(),
            None if was_leaving => self.wishes.push_back(Wish::Leave),
            None => self.hint = self.draft.take().is_empty().then_some(LEAVING),
        }
    }

    /// Returns the dialog if it stays open.
    fn press_in_dialog(
        &mut self,
        mut dialog: Dialog,
        key: KeyEvent,
        now: Instant,
    ) -> Option<Dialog> {
        if let Dialog::Question { answer, asker: Asker::Model(question), .. } = &mut dialog
            && choose_option(key.code, &question.options, answer)
        {
            return Some(dialog);
        }
        match (&mut dialog, key.code) {
            (Dialog::Approval(review), _) => {
                if let Some(choice) = review.press(key, &mut self.draft, self.last_typed, now) {
                    let Dialog::Approval(review) = dialog else { return None };
                    review.approval.answer(choice);
                    if let Some(busy) = self.busy.as_ref().filter(|_| key.code == KeyCode::Esc) {
                        busy.cancel.cancel();
                    }
                    return None;
                }
            }
            (Dialog::Question { .. } | Dialog::Picker(_) | Dialog::Search(_), KeyCode::Esc) => {
                self.transcript.query.clear();
                return None;
            }
            (Dialog::Question { .. }, KeyCode::Enter) => {
                let Dialog::Question { text, mut answer, asker } = dialog else { return None };
                match asker {
                    Asker::Model(question) => question.answer(answer.take()),
                    Asker::Autodev(ask) => {
                        self.show_remark(&format!("{text}\n{}", answer.text()), style::FAINT);
                        ask.answer(answer.take());
                    }
                }
                return None;
            }
            (Dialog::Question { answer, .. }, _) => _ = answer.edit(key),
            (Dialog::Picker(picker), _) => {
                if let Some(choice) = picker.press(key) {
                    match picker.responder.take() {
                        Some(responder) => drop(responder.send(choice)),
                        None => self.draft.set(&choice),
                    }
                    return None;
                }
            }
            (Dialog::Search(query), code) => {
                let is_step = matches!(code, KeyCode::Enter | KeyCode::Up | KeyCode::Down);
                query.edit(key);
                self.transcript.query = query.text().to_lowercase();
                let is_found = self.transcript.find(code != KeyCode::Down, is_step);
                self.hint = (!is_found && !query.text().is_empty()).then_some("No more matches");
            }
        }
        Some(dialog)
    }

    fn press_in_draft(&mut self, key: KeyEvent) {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let alt = key.modifiers.contains(KeyModifiers::ALT);
        let is_empty = self.draft.text().is_empty();
        match (key.code, control) {
            _ if self.completion.press(key.code, &mut self.draft) => {}
            (KeyCode::Esc, _) => match &self.busy {
                Some(busy) => busy.cancel.cancel(),
                None => self.transcript.follow(),
            },
            (KeyCode::Enter, _) if alt || key.modifiers.contains(KeyModifiers::SHIFT) => {
                self.draft.insert("\n")
            }
            (KeyCode::Char('j'), true) => self.draft.insert("\n"),
            (KeyCode::Enter, _) if self.completion.is_sent_by_enter(&mut self.draft) => {
                self.submit()
            }
            (KeyCode::BackTab, _) => self.cycle_mode(),
            (KeyCode::Char('b'), true) if is_empty => self.overview.tasks.send_to_background(),
            (KeyCode::Char('v'), true) => self.wishes.push_back(Wish::PastePicture),
            (KeyCode::F(1), _) => self.show_output(KEYS),
            (KeyCode::Char('d'), true) if is_empty => self.wishes.push_back(Wish::Leave),
            (KeyCode::Char('a'), true) | (KeyCode::Home, _) if is_empty => {
                self.transcript.go_to_start()
            }
            (KeyCode::Char('e'), true) | (KeyCode::End, _) if is_empty => self.transcript.follow(),
            (KeyCode::Char('f'), true) => self.dialogs.push_back(Dialog::Search(Draft::default())),
            (KeyCode::Char('g'), true) => self.wishes.push_back(Wish::Editor),
            (KeyCode::Char('r'), true) => {
                let picker = Picker::new("History", self.history.newest_first(), false);
                self.dialogs.push_back(Dialog::Picker(picker));
            }
            (KeyCode::Char('y'), _) if control != alt => self.copy(alt),
            _ if self.draft.edit(key) => {}
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => self.recall(true),
            (KeyCode::Down, _) | (KeyCode::Char('n'), true) => self.recall(false),
            _ => {}
        }
    }

    fn recall(&mut self, older: bool) {
        if let Some(line) = self.history.step(older, &self.draft.unfolded()) {
            self.draft.set(&line);
            // A menu would take the arrows that go on through the history.
            self.completion.follow(&self.draft);
            self.completion.suggestions.clear();
        }
    }

    fn submit(&mut self) {
        let line = self.draft.take().trim().to_owned();
        if line.is_empty() {
            return;
        }
        if let Err(error) = self.history.add(&line) {
            let warning = format!("The input history cannot be saved: {error}");
            self.show_remark(&warning, style::WARNING);
        }
        self.transcript.follow();
        match &self.busy {
            Some(busy) if super::asks_to_pause(&line) => busy.cancel.cancel(),
            Some(_) if self.takes_steering && !line.starts_with(['/', '!']) => {
                self.show_request(&line);
                self.steering.send(line);
                self.overview.tasks.end_waits();
            }
            Some(_) if let Some(Ok(text) | Err(text)) = self.overview.tasks.answer(&line) => {
                self.show_remark(&text, style::FAINT);
            }
            _ => self.queue.push_back(line),
        }
    }

    fn cycle_mode(&mut self) {
        let queued = self
            .queue
            .pop_back_if(|line| line.starts_with(CYCLE_MODE))
            .and_then(|line| line[CYCLE_MODE.len()..].parse().ok());
        let next = Mode::next(queued.unwrap_or(self.overview.mode));
        self.queue.push_back(format!("{CYCLE_MODE}{next}"));
    }

    fn copy(&mut self, code_only: bool) {
        let answer = &self.reply.last_answer;
        let text = if code_only { last_code_block(answer) } else { Some(answer.clone()) };
        match text.filter(|_| !answer.is_empty()) {
            Some(text) => {
                self.hint = Some("Sent to the terminal's clipboard");
                self.wishes.push_back(Wish::Copy(text));
            }
            None => self.hint = Some("There is nothing to copy"),
        }
    }
}

fn last_code_block(answer: &str) -> Option<String> {
    let mut last = None;
    let mut open = None;
    for event in markdown::Parser::new(answer) {
        match (event, &mut open) {
            (markdown::Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => {
                open = Some(String::new());
            }
            (markdown::Event::Text(text), Some(code)) => code.push_str(&text),
            (markdown::Event::End(TagEnd::CodeBlock), Some(_)) => last = open.take(),
            _ => {}
        }
    }
    last.map(|code| code.trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_fenced_block_is_copied_whole() {
        for (answer, code) in [
            ("```sh\none\n```\nor\n```sh\ntwo\n  three\n```\nDone.", Some("two\n  three")),
            ("````md\n```sh\nls\n```\n````", Some("```sh\nls\n```")),
            ("~~~\nls\n~~~", Some("ls")),
            ("1. Run:\n   ```sh\n   ls\n   ```", Some("ls")),
            ("```sh\ncut off", Some("cut off")),
            ("Only `words`.", None),
        ] {
            assert_eq!(last_code_block(answer).as_deref(), code, "{answer}");
        }
    }
}
