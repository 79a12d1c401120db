//! The line editor. It keeps its draft while the agent works, and draws it below the scrollback.

use std::collections::VecDeque;
use std::io::{self, stdout};
use std::time::{Duration, Instant};

use anstyle::Style;
use codeauto_core::internal::host::Host;
use crossterm::cursor::MoveTo;
use crossterm::event::{
    DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyEvent, KeyModifiers,
};
use crossterm::terminal::{Clear, ClearType};
use crossterm::{execute, terminal};

use super::Entry;
use super::complete::{Completion, choose_option};
use super::draft::Draft;
use super::history::History;
use super::keyboard::{Keyboard, Pastes};
use crate::console::{self, live};
use crate::render::{self, Line, Span, style};

const MAX_MENU_ROWS: usize = 6;
/// A question waits for this long a pause in a sentence, whose last letters would otherwise answer it.
const TYPING_PAUSE: Duration = Duration::from_millis(1_000);
/// Long enough to get the keys that are waiting to be read.
const KEY_DELAY: Duration = Duration::from_millis(10);

pub struct Editor {
    keyboard: Keyboard,
    pastes: Pastes,
    events: VecDeque<Event>,
    pub draft: Draft,
    completion: Completion,
    history: History,
    /// After Ctrl+R: what is searched for, and how many matches have been passed over.
    search: Option<(Draft, usize)>,
    /// The draft is the answer to a question, so it has no menu and no history.
    is_answering: bool,
    /// What the next question offers.
    pub options: Vec<String>,
    is_raw: bool,
    last_typed: Instant,
}

/// What a key has come to, beyond a change of the draft.
pub enum Action {
    Send(String),
    Escape,
    /// Ctrl+C.
    Interrupt,
    End,
    /// Shift+Tab.
    NextMode,
    /// Ctrl+B, while the draft is empty.
    Background,
    /// Ctrl+V.
    PastePicture,
}

impl Editor {
    pub(super) fn new(host: &Host) -> Self {
        let mut completion = Completion::new(host.workspace.clone());
        completion.host = Some(host.clone());
        Self {
            keyboard: Keyboard::default(),
            pastes: Pastes::default(),
            events: VecDeque::new(),
            draft: Draft::default(),
            completion,
            history: History::open(host),
            search: None,
            is_answering: false,
            options: Vec::new(),
            is_raw: false,
            last_typed: Instant::now(),
        }
    }

    /// In raw mode nothing is echoed, and Ctrl+C is a key like any other.
    pub fn set_raw(&mut self, is_raw: bool) -> io::Result<()> {
        match (std::mem::replace(&mut self.is_raw, is_raw), is_raw) {
            (false, true) => {
                terminal::enable_raw_mode().and_then(|()| execute!(stdout(), EnableBracketedPaste))
            }
            (true, false) => {
                self.keyboard.release();
                live::erase()?;
                terminal::disable_raw_mode()
                    .and_then(|()| execute!(stdout(), DisableBracketedPaste))
            }
            _ => Ok(()),
        }
    }

    /// Comes before a new request is typed.
    pub fn begin_prompt(&mut self) -> io::Result<()> {
        self.completion.forget_files();
        self.set_raw(true)
    }

    /// What was typed before a question cannot answer it. Returns what the keys have come to meanwhile.
    pub async fn wait_for_pause(&mut self) -> io::Result<Vec<Action>> {
        let mut actions = Vec::new();
        loop {
            let is_typing = !self.draft.text().is_empty();
            let pause = if is_typing {
                TYPING_PAUSE.saturating_sub(self.last_typed.elapsed())
            } else {
                Duration::ZERO
            };
            match tokio::time::timeout(pause.max(KEY_DELAY), self.next_action()).await {
                Ok(action) => actions.extend(action?),
                Err(_) => return Ok(actions),
            }
            self.draw(Vec::new())?;
        }
    }

    /// The draft waits at the next prompt.
    pub(super) async fn answer(&mut self) -> io::Result<Entry> {
        let was_raw = self.is_raw;
        if !was_raw {
            self.set_raw(true)?;
            self.wait_for_pause().await?;
        }
        let draft = std::mem::take(&mut self.draft);
        self.is_answering = true;
        let action = self.read().await;
        (self.draft, self.is_answering, self.options) = (draft, false, Vec::new());
        self.set_raw(was_raw)?;
        Ok(match action? {
            Action::Send(line) => Entry::Line(line),
            Action::Escape | Action::Interrupt => Entry::Interrupt,
            _ => Entry::End,
        })
    }

    /// Nothing is drawn, and the history does not get it.
    pub(super) async fn secret(&mut self) -> io::Result<Entry> {
        self.set_raw(true)?;
        let mut secret = Draft::default();
        let entry = loop {
            match self.next_event().await? {
                None => break Entry::End,
                Some(Event::Paste(text)) => secret.insert(&text),
                Some(Event::Key(key)) => {
                    match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
                        (KeyCode::Enter, _) => break Entry::Line(secret.take()),
                        (KeyCode::Char('c' | 'd'), true) | (KeyCode::Esc, _) => {
                            break Entry::Interrupt;
                        }
                        _ => _ = secret.edit(key),
                    }
                }
                Some(_) => {}
            }
        };
        self.set_raw(false).map(|()| entry)
    }

    pub(super) async fn key(&mut self) -> io::Result<Entry> {
        self.set_raw(true)?;
        let entry = loop {
            let Some(event) = self.next_event().await? else { break Entry::End };
            let Some(key) = event.as_key_press_event() else { continue };
            break match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
                (KeyCode::Char('c'), true) => Entry::Interrupt,
                (KeyCode::Char('d'), true) | (KeyCode::Esc, _) => Entry::End,
                (code, _) => Entry::Line(String::from_iter(code.as_char())),
            };
        };
        self.set_raw(false).map(|()| entry)
    }

    /// Nothing is lost if this is cancelled.
    pub async fn read(&mut self) -> io::Result<Action> {
        loop {
            if self.events.is_empty() {
                self.draw(Vec::new())?;
            }
            if let Some(action) = self.next_action().await? {
                return Ok(action);
            }
        }
    }

    /// Handles one key or paste. Nothing is lost if this is cancelled.
    pub async fn next_action(&mut self) -> io::Result<Option<Action>> {
        let Some(event) = self.next_event().await? else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        self.last_typed = Instant::now();
        let action = match event {
            Event::Key(key) => self.press(key)?,
            Event::Paste(text) => {
                self.draft.paste(&text);
                None
            }
            _ => None,
        };
        if !self.is_answering {
            self.completion.follow(&self.draft);
        }
        Ok(action)
    }

    async fn next_event(&mut self) -> io::Result<Option<Event>> {
        while self.events.is_empty() {
            let Some(burst) = self.keyboard.next_burst().await? else { return Ok(None) };
            self.events.extend(self.pastes.recognise(burst, Instant::now()));
        }
        Ok(self.events.pop_front())
    }

    fn press(&mut self, key: KeyEvent) -> io::Result<Option<Action>> {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let is_request = !self.is_answering;
        match (key.code, control) {
            (KeyCode::Char('z'), true) => {
                self.set_raw(false)?;
                codeauto_sys::signals::suspend()?;
                self.set_raw(true)?;
            }
            _ if self.search.is_some() => self.press_in_search(key),
            (KeyCode::Char('c'), true) => return Ok(Some(Action::Interrupt)),
            (KeyCode::Char('d'), true) if self.draft.text().is_empty() => {
                return Ok(Some(Action::End));
            }
            (KeyCode::Char('b'), true) if is_request && self.draft.text().is_empty() => {
                return Ok(Some(Action::Background));
            }
            (KeyCode::Char('v'), true) if is_request => return Ok(Some(Action::PastePicture)),
            (KeyCode::BackTab, _) if is_request => return Ok(Some(Action::NextMode)),
            _ if is_request && self.completion.press(key.code, &mut self.draft) => {}
            _ if choose_option(key.code, &self.options, &mut self.draft) => {}
            (KeyCode::Esc, _) => return Ok(Some(Action::Escape)),
            (KeyCode::Char('l'), true) => {
                live::erase()?;
                execute!(stdout(), Clear(ClearType::All), MoveTo(0, 0))?;
            }
            (KeyCode::Char('j'), true) => self.draft.insert("\n"),
            (KeyCode::Enter, _) if !key.modifiers.is_empty() => self.draft.insert("\n"),
            (KeyCode::Enter, _)
                if !is_request || self.completion.is_sent_by_enter(&mut self.draft) =>
            {
                return self.send().map(Some);
            }
            (KeyCode::Char('r'), true) if is_request => self.search = Some(Default::default()),
            _ if self.draft.edit(key) || !is_request => {}
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => self.recall(true),
            (KeyCode::Down, _) | (KeyCode::Char('n'), true) => self.recall(false),
            _ => {}
        }
        Ok(None)
    }

    fn send(&mut self) -> io::Result<Action> {
        console::print(&render::joined(render::request(self.draft.text(), self.label())))?;
        let line = self.draft.take().trim().to_owned();
        if !self.is_answering
            && let Err(error) = self.history.add(&line)
        {
            console::warn(&format!("the input history cannot be saved: {error}"));
        }
        Ok(Action::Send(line))
    }

    fn recall(&mut self, older: bool) {
        if let Some(line) = self.history.step(older, &self.draft.unfolded()) {
            self.draft.set(&line);
            // A menu would take the arrows that go on through the history.
            self.completion.follow(&self.draft);
            self.completion.suggestions.clear();
        }
    }

    /// The match is the draft, and any key that does not change the search ends it.
    fn press_in_search(&mut self, key: KeyEvent) {
        let Some((mut query, mut passed)) = self.search.take() else { return };
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('r'), true) => passed += 1,
            (KeyCode::Char(_) | KeyCode::Backspace, false) if query.edit(key) => passed = 0,
            _ => return,
        }
        let mut matches =
            self.history.newest_first().into_iter().filter(|line| line.contains(query.text()));
        if let Some(line) = matches.nth(passed) {
            self.draft.set(&line);
        }
        self.search = Some((query, passed));
    }

    fn label(&self) -> &'static str {
        if self.is_answering { "? " } else { "> " }
    }

    /// Draws the draft below the `status` of some work. With a status, an empty draft takes no row.
    pub fn draw(&self, status: Vec<Line>) -> io::Result<()> {
        let (width, mut rows) = (live::size().0, status);
        if !rows.is_empty() && self.draft.text().is_empty() && self.search.is_none() {
            let last = rows.len() - 1;
            return live::draw(rows, (last, 0));
        }
        let (text, (row, column)) = self.draft.lay_out(width - 2);
        let caret = (rows.len() + row, column + 2);
        for (index, text) in text.into_iter().enumerate() {
            let label = if index == 0 { self.label() } else { "  " };
            rows.push(vec![Span::new(label, style::ACCENT.bold()), Span::new(text, Style::new())]);
        }
        if let Some((query, _)) = &self.search {
            rows.push(render::row(&format!("(search: {})", query.text()), style::FAINT, width));
        } else if !self.is_answering {
            rows.extend(self.completion.menu(MAX_MENU_ROWS, width));
        }
        live::draw(rows, caret)
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        // If this fails, the terminal is gone.
        let _ = self.set_raw(false);
    }
}
