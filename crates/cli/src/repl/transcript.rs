//! Prints events into the scrollback, and keeps what is still changing for the rows below it.

use std::io;
use std::time::Instant;

use anstyle::Style;
use codeauto_core::internal::as_shown;
use codeauto_core::internal::overview::Overview;
use codeauto_core::internal::text::{count, is_reminder};
use codeauto_core::{Block, Event, Message, Role, ToolCall};

use crate::console::{self, live};
use crate::render::{self, Line, Markdown, SPINNER, Span, style};

const LIVE_OUTPUT_ROWS: usize = 5;
const MAX_TODO_ROWS: usize = 6;
const REPLAYED_REQUESTS: usize = 2;

#[derive(Default)]
pub(super) struct Transcript {
    /// `None` when the output is not a terminal, and gets the model's text as it is.
    markdown: Option<Markdown>,
    /// The text of the reply that is streaming, and how much of it came in this attempt.
    said: String,
    said_again: usize,
    /// On a terminal, the last row of a line that has not ended. More words may move its last word down.
    open_row: Line,
    is_mid_line: bool,
    /// The user has just seen the running call's diff.
    was_previewed: bool,
    /// The end of what the running command has printed.
    output: String,
    /// The id of the call whose line was printed last.
    shown_call: Option<String>,
    activity: &'static str,
    pub(super) overview: Overview,
}

impl Transcript {
    pub(super) fn new(is_terminal: bool) -> Self {
        Self {
            markdown: is_terminal.then(Markdown::default),
            activity: "Working",
            ..Self::default()
        }
    }

    pub(super) fn show(&mut self, event: &Event) -> io::Result<()> {
        self.overview.follow(event);
        match event {
            Event::Text(text) => {
                self.activity = "Writing";
                self.say(text)?;
            }
            Event::Thinking(_) => self.activity = "Thinking",
            Event::Retry { error, delay, .. } => {
                self.said_again = 0;
                self.warn(&render::describe_retry(error, *delay));
            }
            Event::Reply { .. } => self.settle()?,
            Event::ToolStarted { call, .. } => {
                (self.activity, self.shown_call) = ("Running", Some(call.id.clone()));
                self.show_call(call)?;
            }
            Event::ToolOutput { tail, .. } => tail.clone_into(&mut self.output),
            Event::ToolFinished { call, result, .. } => {
                (self.activity, self.output) = ("Working", String::new());
                let is_known = std::mem::take(&mut self.was_previewed)
                    && !result.is_error
                    && call.name != "run_command";
                if !is_known {
                    self.print(&render::joined(render::result_digest(call, result)))?;
                }
            }
            Event::Approval(approval) => {
                self.was_previewed = true;
                // The call's own line has a short command whole.
                let is_shown = self.shown_call.take().is_some_and(|id| id == approval.call.id)
                    && approval.preview == Some(render::describe_call(&approval.call));
                if !is_shown {
                    self.print(&render::joined(render::approval_preview(approval)))?;
                }
            }
            Event::Question(question) => {
                self.was_previewed = true;
                self.print_prose(vec![Span::line(&question.text, style::STRONG)])?;
            }
            Event::Notice(notice) | Event::Attached(notice) => {
                self.print(&[Span::line(notice, style::FAINT)])?
            }
            Event::Warning(warning) => self.warn(warning),
            _ => {}
        }
        Ok(())
    }

    /// Shows where a conversation stands: its last requests, and what the model said to them.
    pub(super) fn replay(&mut self, messages: &[Message]) -> io::Result<()> {
        let blocks = Vec::from_iter(
            messages
                .iter()
                .flat_map(|message| message.blocks.iter().map(|block| (message.role, block))),
        );
        let is_request = |index: &usize| matches!(blocks[*index], (Role::User, Block::Text { text, .. }) if !is_reminder(text));
        let requests = Vec::from_iter((0..blocks.len()).filter(is_request));
        let earlier = requests.len().saturating_sub(REPLAYED_REQUESTS);
        if earlier > 0 {
            self.print(&[Span::line(
                &format!("… {}", count(earlier, "earlier request")),
                style::FAINT,
            )])?;
        }
        for (role, block) in &blocks[requests.get(earlier).copied().unwrap_or(0)..] {
            match block {
                Block::Text { text, .. } if *role == Role::Assistant => {
                    self.say(&as_shown(text)).and_then(|()| self.settle())?
                }
                Block::Text { text, .. } if !is_reminder(text) => {
                    self.print(&render::joined(render::request(text, "> ")))?
                }
                Block::ToolCall(call) => self.show_call(call)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// What stands below the scrollback while the agent works.
    pub(super) fn status(&self, since: Instant, hint: &str) -> Vec<Line> {
        let (width, elapsed) = (live::size().0, since.elapsed());
        let mut rows = Vec::from_iter(
            (!self.open_row.is_empty()).then(|| render::wrap(&self.open_row, width).swap_remove(0)),
        );
        rows.extend(self.output_rows());
        rows.extend(render::todo_rows(&self.overview.todos, MAX_TODO_ROWS, width));
        let frame = SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()];
        let status = format!("{frame} {} {}s · {hint}", self.activity, elapsed.as_secs());
        rows.push(render::row(&status, style::FAINT, width));
        rows
    }

    fn output_rows(&self) -> Vec<Line> {
        let lines = Vec::from_iter(self.output.lines());
        let last = &lines[lines.len().saturating_sub(LIVE_OUTPUT_ROWS)..];
        let row = |line| render::row(&format!("  {line}"), style::FAINT, live::size().0);
        last.iter().map(row).collect()
    }

    /// Moves what an interrupted command had printed into the scrollback.
    pub(super) fn keep_output(&mut self) -> io::Result<()> {
        self.print(&render::joined(self.output_rows()))
    }

    fn show_call(&mut self, call: &ToolCall) -> io::Result<()> {
        let mark = if self.markdown.is_some() { "● " } else { "[tool] " };
        let subject = format!(" {}", render::describe_call(call));
        self.print(&[
            Span::new(mark, style::ACCENT),
            Span::new(&call.name, style::STRONG),
            Span::line(subject.trim_end(), Style::new()),
        ])
    }

    /// A scrollback cannot be rewritten, so after a retry only what is new is printed.
    fn say(&mut self, text: &str) -> io::Result<()> {
        let unconfirmed = &self.said[self.said_again..];
        let new = match text.strip_prefix(unconfirmed) {
            Some(new) => new.to_owned(),
            None if unconfirmed.starts_with(text) => String::new(),
            None => {
                let from_the_start = format!("{}{text}", &self.said[..self.said_again]);
                self.settle()?;
                let notice = "(The reply above broke off. It starts again.)";
                self.print(&[Span::line(notice, style::FAINT)])?;
                return self.say(&from_the_start);
            }
        };
        self.said.push_str(&new);
        self.said_again += text.len();
        for piece in new.split_inclusive('\n') {
            match &mut self.markdown {
                None => self.print(&[Span::new(piece, Style::new())])?,
                // Code is left for the terminal to wrap, so that it can be copied.
                Some(markdown) if markdown.is_in_code() => console::print(&markdown.push(piece))?,
                Some(markdown) => {
                    let spans = markdown.push(piece);
                    self.print_prose(spans)?;
                }
            }
        }
        Ok(())
    }

    /// Prints what is held back, and ends the line.
    pub(super) fn settle(&mut self) -> io::Result<()> {
        (self.said, self.said_again, self.output) = (String::new(), 0, String::new());
        self.activity = "Working";
        let rest = self.markdown.as_mut().map(Markdown::finish).unwrap_or_default();
        self.print_prose(rest)?;
        if self.is_mid_line { self.print(&[Span::new("\n", Style::new())]) } else { Ok(()) }
    }

    /// On a terminal, lines are wrapped at words.
    pub(super) fn print_prose(&mut self, spans: Vec<Span>) -> io::Result<()> {
        if self.markdown.is_none() {
            return self.print(&spans);
        }
        let (width, mut whole_rows) = (live::size().0, Vec::new());
        for Span { text, style } in spans {
            for piece in text.split_inclusive('\n') {
                self.open_row.push(Span::new(piece.trim_end_matches('\n'), style));
                whole_rows.extend(render::wrap(&std::mem::take(&mut self.open_row), width));
                if !piece.ends_with('\n') {
                    self.open_row = whole_rows.pop().unwrap_or_default();
                }
            }
        }
        self.print(&render::joined(whole_rows))
    }

    fn warn(&mut self, warning: &str) {
        if self.is_mid_line {
            console::remark(&[Span::new("\n", Style::new())]);
        }
        console::warn(warning);
    }

    fn print(&mut self, spans: &[Span]) -> io::Result<()> {
        let Some(last) = spans.iter().rfind(|span| !span.text.is_empty()) else { return Ok(()) };
        self.is_mid_line = !last.text.ends_with('\n');
        console::print(spans)
    }
}
