//! The only way to stdout and stderr. Text that passes here cannot control the terminal.

pub mod live;

use std::fmt::Write as _;
use std::io::{self, Write};
use std::time::Duration;

use anstream::AutoStream;
use anstyle::Style;
use serde_json::Value;

use crate::render::{Span, style};

/// After this long, the user has probably looked away.
pub const LONG_WORK: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum News {
    Ended,
    Question,
}

pub fn print(spans: &[Span]) -> io::Result<()> {
    live::erase()?;
    write(AutoStream::auto(io::stdout().lock()), spans)
}

/// Prints plain text, and ends its last line.
pub fn say(text: &str) -> io::Result<()> {
    print(&[Span::line(text, Style::new())])
}

pub fn print_json(value: &Value) -> io::Result<()> {
    // JSON escapes the C0 controls, but leaves DEL and the C1 controls as they are.
    let line = value.to_string().chars().fold(String::new(), |mut line, c| {
        let _ = if c.is_control() {
            write!(line, "\\u{:04x}", u32::from(c))
        } else {
            line.write_char(c)
        };
        line
    });
    writeln!(io::stdout(), "{line}")
}

/// A desktop notification where the terminal has those, and its bell.
pub fn notify(news: News) -> io::Result<()> {
    let text = match news {
        News::Ended => "codeauto has finished",
        News::Question => "codeauto needs an answer",
    };
    write!(io::stdout(), "\x1b]9;{text}\x07\x07").and_then(|()| io::stdout().flush())
}

pub fn warn(warning: &str) {
    remark(&[Span::new("warning: ", style::WARNING), Span::line(warning, Style::new())]);
}

pub fn error(error: &str) {
    remark(&[Span::new("error: ", style::ERROR), Span::line(error, Style::new())]);
}

/// Prints to stderr. If that fails, there is nowhere left to say so.
pub fn remark(spans: &[Span]) {
    let _ = live::erase().and_then(|()| write(AutoStream::auto(io::stderr().lock()), spans));
}

fn write(mut stream: impl Write, spans: &[Span]) -> io::Result<()> {
    let mut text: String = spans
        .iter()
        .map(|Span { text, style }| format!("{style}{}{style:#}", harmless(text)))
        .collect();
    // On Windows this fails if there is no console, as in a scheduled task.
    if crossterm::terminal::is_raw_mode_enabled().unwrap_or(false) {
        text = text.replace('\n', "\r\n");
    }
    stream.write_all(text.as_bytes())?;
    stream.flush()
}

/// Shows control characters as symbols. Dropping a sequence instead could hide part of a command
/// from the user who approves it.
pub fn harmless(text: &str) -> String {
    let visible = |c: char| match c {
        '\n' | '\t' => c,
        '\0'..='\x1f' => {
            char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        // The others reorder text on the screen.
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            char::REPLACEMENT_CHARACTER
        }
        _ => c,
    };
    text.replace("\r\n", "\n").chars().map(visible).collect()
}
