//! Turns the agent's text into styled spans, for whichever front end shows them.

mod approval;
mod diff;
mod highlight;
mod inline;
mod markdown;
mod table;
mod wrap;

use std::time::Duration;

use anstyle::Style;
use codeauto_autodev::Tone;
use codeauto_core::internal::browser::Step;
use codeauto_core::internal::overview::Overview;
use codeauto_core::internal::text::{clip, count, one_line};
use codeauto_core::internal::todos::{Status, Todo};
use codeauto_core::{ProviderError, ToolCall, ToolResult};
use serde::Deserialize;

pub use self::approval::{approval_options, approval_preview, approval_reasons};
pub use self::diff::{diff, numbered_diff};
pub use self::markdown::Markdown;
pub use self::wrap::{menu, paragraphs, row, wrap};

pub const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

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
    if let Ok(steps) = Vec::<Step>::deserialize(&call.input["steps"]) {
        return one_line(&Vec::from_iter(steps.iter().map(Step::to_string)).join(", "), 100);
    }
    let named = [
        "command",
        "pattern",
        "glob",
        "path",
        "file_path",
        "filePath",
        "url",
        "query",
        "name",
        "operation",
        "title",
        "prompt",
        "content",
    ];
    one_line(named.iter().find_map(|name| call.input[name].as_str()).unwrap_or_default(), 100)
}

pub fn running_tasks(overview: &Overview) -> Option<String> {
    let running = overview.tasks.count_running();
    (running > 0).then(|| format!("{running} running: /tasks"))
}

pub fn describe_retry(error: &ProviderError, delay: Duration) -> String {
    format!("{error}. Trying again in {:.1} s.", delay.as_secs_f32())
}

/// Spans without a line end.
pub type Line = Vec<Span>;

/// The lines as one run of spans, for a scrollback.
pub fn joined(lines: Vec<Line>) -> Vec<Span> {
    let with_end = |line: Line| line.into_iter().chain([Span::new("\n", Style::new())]);
    lines.into_iter().flat_map(with_end).collect()
}

pub fn indented(mut lines: Vec<Line>) -> Vec<Line> {
    for line in &mut lines {
        line.insert(0, Span::new("  ", Style::new()));
    }
    lines
}

/// A few indented lines that stand for a tool's result.
pub fn result_digest(call: &ToolCall, result: &ToolResult) -> Vec<Line> {
    const MAX_LINES: usize = 4;
    const MAX_DIFF_LINES: usize = 24;
    let lines: Vec<_> = result.text.lines().collect();
    let brief = |line: &&str| {
        vec![Span::new(clip(line, 200), if result.is_error { style::BAD } else { style::FAINT })]
    };
    let more = |shown| {
        (lines.len() > shown).then(|| {
            vec![Span::new(format!("… {} more", count(lines.len() - shown, "line")), style::FAINT)]
        })
    };
    indented(match call.name.as_str() {
        "run_command" => more(MAX_LINES)
            .into_iter()
            .chain(lines[lines.len().saturating_sub(MAX_LINES)..].iter().map(brief))
            .collect(),
        "read_file" | "list_files" | "grep_files" if !result.is_error && lines.len() > 1 => {
            vec![brief(&count(lines.len(), "line").as_str())]
        }
        // The call's own line names the file, unless it is a patch.
        name if lines.get(2).is_some_and(|line| line.starts_with("+++ ")) => {
            let mut diff =
                numbered_diff(&result.text).split_off(if name == "patch_file" { 1 } else { 2 });
            if diff.len() > MAX_DIFF_LINES {
                let more = format!("… {} more", count(diff.len() - MAX_DIFF_LINES, "line"));
                diff.splice(MAX_DIFF_LINES.., [vec![Span::new(more, style::FAINT)]]);
            }
            diff
        }
        _ => lines.iter().take(MAX_LINES).map(brief).chain(more(MAX_LINES)).collect(),
    })
}

/// What the user has said. A long paste is folded.
pub fn request(text: &str, label: &str) -> Vec<Line> {
    const MAX_LINES: usize = 12;
    let (mut lines, total) = (Vec::new(), text.trim_end().split('\n').count());
    for (index, line) in text.trim_end().split('\n').take(MAX_LINES).enumerate() {
        let label = if index == 0 { label } else { "  " };
        lines.push(vec![
            Span::new(label, style::ACCENT.bold()),
            Span::new(clip(line, 2_000), style::STRONG),
        ]);
    }
    if total > MAX_LINES {
        lines.push(vec![Span::new(
            format!("  … {} more", count(total - MAX_LINES, "line")),
            style::FAINT,
        )]);
    }
    lines
}

/// The todos around the first that is open, or nothing if none is.
pub fn todo_rows(todos: &[Todo], most_rows: usize, width: usize) -> Vec<Line> {
    let Some(open) = todos.iter().position(|todo| todo.status != Status::Completed) else {
        return Vec::new();
    };
    let todo_row = |todo: &Todo| {
        let (mark, look) = match todo.status {
            Status::Completed => ("✓", style::FAINT),
            Status::InProgress => ("▸", style::ACCENT),
            Status::Pending => ("○", Style::new()),
        };
        row(&format!("  {mark} {}", todo.content), look, width)
    };
    let first = open.saturating_sub(1).min(todos.len().saturating_sub(most_rows));
    todos.iter().skip(first).take(most_rows).map(todo_row).collect()
}

/// For one of autodev's notes.
pub fn note_style(tone: Tone) -> Style {
    match tone {
        Tone::Good => style::GOOD,
        Tone::Held => style::WARNING,
        Tone::Bad => style::BAD,
        Tone::Plain => Style::new(),
    }
}
