//! What the agent and autodev do to the screen.

use anstyle::Style;
use codeauto_autodev::Progress;
use codeauto_core::internal::as_shown;
use codeauto_core::internal::text::is_reminder;
use codeauto_core::{Block, Event, Message, Role, ToolCall, ToolResult};

use super::app::{App, Reply};
use super::dialog::{Asker, Dialog};
use super::screen::Update;
use super::transcript::Cell;
use crate::render::{self, Line, Span, style};

const LIVE_LINES: usize = 4;
/// Enough for the three lines that are shown.
const KEPT_THINKING: usize = 2_000;

impl App {
    pub(super) fn apply(&mut self, update: Update) {
        match update {
            Update::Agent(event) => self.apply_event(*event),
            Update::Goal(progress) => self.apply_progress(progress),
        }
    }

    pub(super) fn apply_event(&mut self, event: Event) {
        self.overview.follow(&event);
        match event {
            Event::Text(text) => {
                self.set_activity("Writing");
                let spans = self.reply.markdown.push(&text);
                self.stream(spans);
            }
            Event::Thinking(text) => {
                self.set_activity("Thinking");
                let thinking = &mut self.reply.thinking;
                thinking.push_str(&text);
                thinking.drain(
                    ..thinking.floor_char_boundary(thinking.len().saturating_sub(KEPT_THINKING)),
                );
            }
            Event::Retry { error, delay, .. } => {
                if let Some(cell) = self.reply.cell {
                    self.transcript.empty(cell);
                }
                self.reply = Reply {
                    last_answer: std::mem::take(&mut self.reply.last_answer),
                    ..Reply::default()
                };
                self.set_activity("Waiting");
                self.show_remark(&render::describe_retry(&error, delay), style::WARNING);
            }
            Event::Reply { message, .. } => {
                self.end_reply();
                self.remember_answer(&message);
            }
            Event::ToolStarted { call, .. } => {
                self.set_activity(format!("Running {}", call.name));
                self.transcript.add(Cell::call(
                    &call.id,
                    vec![title(&call, style::WARNING)],
                    Vec::new(),
                ));
            }
            Event::ToolOutput { call, tail, .. } => {
                let lines: Vec<_> = tail
                    .lines()
                    .rev()
                    .take(LIVE_LINES)
                    .map(|line| vec![Span::new(line, style::FAINT)])
                    .collect();
                let output = render::indented(lines.into_iter().rev().collect());
                self.transcript.update(Cell::call(
                    &call.id,
                    [vec![title(&call, style::WARNING)], output].concat(),
                    Vec::new(),
                ));
            }
            Event::ToolFinished { call, result, .. } => {
                self.set_activity("Working");
                self.transcript.update(card(&call, &result));
            }
            Event::Approval(approval) => self.open(Dialog::approval(approval)),
            Event::Question(question) => {
                self.open(Dialog::question(question.text.clone(), Asker::Model(question)))
            }
            Event::Notice(notice) | Event::Attached(notice) => {
                self.show_remark(&notice, style::FAINT)
            }
            Event::Warning(warning) => self.show_remark(&warning, style::WARNING),
            _ => {}
        }
    }

    fn stream(&mut self, spans: Vec<Span>) {
        if spans.iter().any(|span| !span.text.trim().is_empty()) || self.reply.cell.is_some() {
            self.reply.thinking.clear();
            let cell =
                *self.reply.cell.get_or_insert_with(|| self.transcript.add(Cell::new(Vec::new())));
            self.transcript.append(cell, spans);
        }
    }

    pub(super) fn end_reply(&mut self) {
        let rest = self.reply.markdown.finish();
        self.stream(rest);
        (self.reply.cell, self.reply.thinking) = (None, String::new());
    }

    fn remember_answer(&mut self, message: &Message) {
        let text = message.text();
        if !text.is_empty() {
            self.reply.last_answer = text;
        }
    }

    /// Shows a conversation in place of what is there.
    pub(super) fn replay(&mut self, messages: &[Message]) {
        self.transcript.clear();
        for (index, message) in messages.iter().enumerate() {
            for block in &message.blocks {
                match block {
                    Block::Text { text, .. } if message.role == Role::Assistant => {
                        self.transcript.add(Cell::markdown(&as_shown(text)));
                        self.remember_answer(message);
                    }
                    Block::Text { text, .. } if !is_reminder(text) => self.show_request(text),
                    Block::ToolCall(call) => {
                        let next = messages.get(index + 1).into_iter();
                        let mut results = next.flat_map(Message::tool_results);
                        if let Some(result) = results.find(|result| result.call_id == call.id) {
                            self.transcript.add(card(call, result));
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    fn apply_progress(&mut self, progress: Progress) {
        match (progress, &mut self.goal) {
            (Progress::Note(note, tone), _) => {
                self.show_remark(note.trim_end(), render::note_style(tone))
            }
            (Progress::Warning(warning), _) => self.show_remark(&warning, style::WARNING),
            (Progress::Ask(ask), _) => {
                self.open(Dialog::question(ask.question.clone(), Asker::Autodev(ask)))
            }
            (Progress::View(run), _) => {
                self.set_activity(format!("{} {}", run.live_phase, run.live_item));
                self.overview.look_again();
                let goal = self.goal.get_or_insert_default();
                (goal.run, goal.output) = (*run, String::new());
            }
            (Progress::Spend(spend), goal) => {
                goal.get_or_insert_default().spend = spend.to_string()
            }
            (Progress::Calling(call), Some(goal)) => {
                goal.output = format!("{} {}", call.name, render::describe_call(&call))
            }
            (Progress::Output(tail), Some(goal)) => goal.output = tail,
            (Progress::Calling(_) | Progress::Output(_), None) => {}
        }
    }
}

fn title(call: &ToolCall, mark: Style) -> Line {
    vec![
        Span::new("● ", mark),
        Span::new(&call.name, style::STRONG),
        Span::new(format!(" {}", render::describe_call(call)), Style::new()),
    ]
}

fn card(call: &ToolCall, result: &ToolResult) -> Cell {
    let with_title = |lines| {
        [vec![title(call, if result.is_error { style::BAD } else { style::GOOD })], lines].concat()
    };
    Cell::call(
        &call.id,
        with_title(render::result_digest(call, result)),
        with_title(render::indented(render::diff(&result.text))),
    )
}
