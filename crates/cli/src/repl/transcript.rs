//! Prints events into the scrollback.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anstyle::Style;
use codeauto_core::Event;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::console;
use crate::render::{self, Markdown, Span, style};

#[derive(Default)]
pub(super) struct Transcript {
    /// `None` when the output is not a terminal, and gets the model's text as it is.
    markdown: Option<Markdown>,
    /// The text of the reply that is streaming, and how much of it came in this attempt.
    said: String,
    said_again: usize,
    is_mid_line: bool,
    /// The user has just seen the running call's diff.
    was_previewed: bool,
    spinner: Option<ProgressBar>,
}

impl Transcript {
    pub(super) fn new() -> Self {
        Self { markdown: io::stdout().is_terminal().then(Markdown::default), ..Self::default() }
    }

    pub(super) fn show(&mut self, event: &Event) -> io::Result<()> {
        match event {
            Event::Text(text) => return self.say(text),
            Event::Thinking(_) if !self.is_mid_line => self.spin("Thinking"),
            Event::Retry { error, delay, .. } => {
                self.said_again = 0;
                self.warn(&render::describe_retry(error, *delay));
            }
            Event::Reply { .. } => self.settle()?,
            Event::ToolStarted { call, .. } => {
                let mark = if self.markdown.is_some() { "● " } else { "[tool] " };
                let subject = format!(" {}", render::describe_call(call));
                self.print(&[
                    Span::new(mark, style::ACCENT),
                    Span::new(&call.name, style::STRONG),
                    Span::line(subject.trim_end(), Style::new()),
                ])?;
                self.spin("Running");
            }
            Event::ToolFinished { call, result, .. } => {
                let is_known = std::mem::take(&mut self.was_previewed)
                    && !result.is_error
                    && call.name != "run_command";
                if !is_known {
                    self.print(&render::joined(render::result_digest(call, result)))?;
                }
                self.spin("Working");
            }
            Event::Approval(approval) => {
                self.was_previewed = true;
                self.print(&render::joined(render::diff(
                    approval.preview.as_deref().unwrap_or(&approval.call.input.to_string()),
                )))?;
            }
            Event::Question(question) => {
                self.was_previewed = true;
                self.print(&[Span::line(&question.text, style::STRONG)])?;
            }
            Event::Notice(notice) => self.print(&[Span::line(notice, style::FAINT)])?,
            Event::Warning(warning) => self.warn(warning),
            _ => {}
        }
        Ok(())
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
        let spans = self
            .markdown
            .as_mut()
            .map_or_else(|| vec![Span::new(&new, Style::new())], |markdown| markdown.push(&new));
        self.print(&spans)
    }

    /// Prints what is held back, ends the line and stops the spinner.
    pub(super) fn settle(&mut self) -> io::Result<()> {
        (self.said, self.said_again, self.spinner) = (String::new(), 0, None);
        let rest = self.markdown.as_mut().map(Markdown::finish).unwrap_or_default();
        self.print(&rest)?;
        if self.is_mid_line { self.print(&[Span::new("\n", Style::new())]) } else { Ok(()) }
    }

    pub(super) fn spin(&mut self, activity: &'static str) {
        if self.markdown.is_some() {
            let spinner = self.spinner.get_or_insert_with(|| {
                let look =
                    ProgressStyle::with_template("{spinner:.cyan} {msg:.dim} {elapsed:.dim}")
                        .unwrap_or_else(|_| ProgressStyle::default_spinner());
                let spinner = ProgressBar::new_spinner()
                    .with_style(look)
                    .with_finish(ProgressFinish::AndClear);
                spinner.enable_steady_tick(Duration::from_millis(100));
                spinner
            });
            spinner.set_message(activity);
        }
    }

    fn warn(&mut self, warning: &str) {
        self.spinner = None;
        if self.is_mid_line {
            console::remark(&[Span::new("\n", Style::new())]);
        }
        console::warn(warning);
    }

    fn print(&mut self, spans: &[Span]) -> io::Result<()> {
        let Some(last) = spans.iter().rfind(|span| !span.text.is_empty()) else { return Ok(()) };
        (self.spinner, self.is_mid_line) = (None, !last.text.ends_with('\n'));
        console::print(spans)
    }
}
