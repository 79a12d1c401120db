//! The terminal's input, and telling a paste from typing where the terminal does not mark it.

use std::io;
use std::time::{Duration, Instant};

use crossterm::event::{Event, EventStream, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use futures_util::StreamExt;
use futures_util::future::{Either, select};

/// If more input follows an Enter this soon, nobody typed it.
const PASTE_GAP: Duration = Duration::from_millis(8);
/// A long paste comes in several bursts.
const PASTE_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Keyboard {
    /// `None` while another program has the terminal.
    stream: Option<EventStream>,
    burst: Vec<Event>,
}

impl Keyboard {
    /// All input that has arrived together, or `None` if the terminal has gone. Nothing is lost if this is cancelled.
    pub async fn next_burst(&mut self) -> io::Result<Option<Vec<Event>>> {
        let stream = self.stream.get_or_insert_with(EventStream::new);
        loop {
            let next = match self.burst.last() {
                None => stream.next().await,
                Some(last) if is_line_break(last) => {
                    tokio::time::timeout(PASTE_GAP, stream.next()).await.ok().flatten()
                }
                Some(_) => match select(stream.next(), std::future::ready(())).await {
                    Either::Left((event, _)) => event,
                    Either::Right(_) => None,
                },
            };
            match next {
                Some(event) => self.burst.push(event?),
                None => {
                    return Ok(
                        Some(std::mem::take(&mut self.burst)).filter(|burst| !burst.is_empty())
                    );
                }
            }
        }
    }

    /// Stops reading until the next burst is asked for.
    pub fn release(&mut self) {
        self.stream = None;
    }
}

#[derive(Default)]
pub struct Pastes {
    last_pasted: Option<Instant>,
}

impl Pastes {
    /// A burst with a line break before its end was pasted, and becomes one event.
    pub fn recognise(&mut self, mut burst: Vec<Event>, now: Instant) -> Vec<Event> {
        burst
            .retain(|event| !matches!(event, Event::Key(key) if key.kind == KeyEventKind::Release));
        let is_paste = burst.iter().rev().skip(1).any(is_line_break)
            || self.last_pasted.is_some_and(|last| now - last < PASTE_PAUSE);
        if is_paste
            && let Some(text) = burst.iter().map(pasted_character).collect::<Option<String>>()
        {
            self.last_pasted = Some(now);
            return vec![Event::Paste(text)];
        }
        burst
    }
}

/// In raw mode, LF comes as Ctrl+J.
fn is_line_break(event: &Event) -> bool {
    matches!(event, Event::Key(key) if key.code == KeyCode::Enter || *key == KeyEvent::new(KeyCode::Char('j'), KeyModifiers::CONTROL))
}

fn pasted_character(event: &Event) -> Option<char> {
    match event.as_key_event()? {
        KeyEvent { code: KeyCode::Enter, .. } => Some('\r'),
        KeyEvent { code: KeyCode::Tab, .. } => Some('\t'),
        _ if is_line_break(event) => Some('\n'),
        KeyEvent { code: KeyCode::Char(c), modifiers, .. }
            if (modifiers - KeyModifiers::SHIFT).is_empty() =>
        {
            Some(c)
        }
        _ => None,
    }
}
