//! Turns the agent's text into styled spans, for whichever front end shows them.

mod inline;
mod markdown;
mod table;

use std::time::Duration;

use anstyle::Style;
use codeauto_core::text::{count, one_line};
use codeauto_core::{ProviderError, ToolCall, ToolResult};

pub use self::markdown::Markdown;

/// Only the terminal's own sixteen colours, which suit its theme, light or dark.
pub mod style {
    use anstyle::{AnsiColor, Style};

    pub const STRONG: Style = Style::new().bold();
    pub const FAINT: Style = Style::new().dimmed();
    pub const ACCENT: Style = AnsiColor::Cyan.on_default();
    pub const GOOD: Style = AnsiColor::Green.on_default();
    pub const BAD: Style = AnsiColor::Red.on_default();
    pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
    pub const ERROR: Style = BAD.bold();
}

#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    pub text: String,
    pub style: Style,
}

impl Span {
    pub fn new(text: impl Into<String>, style: Style) -> Self {
        Self { text: text.into(), style }
    }

    /// `text` with exactly one line end.
    pub fn line(text: &str, style: Style) -> Self {
        Self::new(format!("{}\n", text.trim_end_matches('\n')), style)
    }
}

/// The argument that says most about a call.
pub fn describe_call(call: &ToolCall) -> String {
    let named = [
        "command",
        "pattern",
        "glob",
        "path",
        "file_path",
        "url",
        "query",
        "name",
        "operation",
        "title",
        "content",
    ];
    one_line(named.iter().find_map(|name| call.input[name].as_str()).unwrap_or_default(), 100)
}

pub fn describe_retry(error: &ProviderError, delay: Duration) -> String {
    format!("{error}. Trying again in {:.1} s.", delay.as_secs_f32())
}

/// Colours a unified diff. Other text stays plain.
pub fn diff(text: &str) -> Vec<Span> {
    let is_diff = text.lines().take(3).any(|line| line.starts_with("+++ "));
    let style_of = |line: &str| match line.as_bytes() {
        _ if !is_diff => Style::new(),
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => style::STRONG,
        [b'@', b'@', ..] => style::ACCENT,
        [b'+', ..] => style::GOOD,
        [b'-', ..] => style::BAD,
        _ => Style::new(),
    };
    text.lines().map(|line| Span::line(line, style_of(line))).collect()
}

/// A few indented lines that stand for a tool's result.
pub fn result_digest(call: &ToolCall, result: &ToolResult) -> Vec<Span> {
    const MOST_LINES: usize = 4;
    const MOST_DIFF_LINES: usize = 24;
    let lines: Vec<_> = result.text.lines().collect();
    let brief = |line: &&str| {
        Span::line(
            &codeauto_core::text::clip(line, 200),
            if result.is_error { style::BAD } else { style::FAINT },
        )
    };
    let more = |shown| {
        (lines.len() > shown).then(|| {
            Span::line(&format!("… {} more", count(lines.len() - shown, "line")), style::FAINT)
        })
    };
    let spans: Vec<_> = match call.name.as_str() {
        "run_command" => more(MOST_LINES)
            .into_iter()
            .chain(lines[lines.len().saturating_sub(MOST_LINES)..].iter().map(brief))
            .collect(),
        "read_file" | "list_files" | "grep_files" if !result.is_error && lines.len() > 1 => {
            vec![Span::line(&count(lines.len(), "line"), style::FAINT)]
        }
        _ if lines.get(2).is_some_and(|line| line.starts_with("+++ ")) => diff(&result.text)
            .into_iter()
            .take(MOST_DIFF_LINES)
            .skip(1)
            .chain(more(MOST_DIFF_LINES))
            .collect(),
        _ => lines.iter().take(MOST_LINES).map(brief).chain(more(MOST_LINES)).collect(),
    };
    spans.into_iter().map(|span| Span::new(format!("  {}", span.text), span.style)).collect()
}
