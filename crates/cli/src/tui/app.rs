//! All that the screen shows.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Instant;

use anstyle::Style;
use codeauto_autodev::RunView;
use codeauto_core::CancellationToken;
use codeauto_core::internal::Steering;
use codeauto_core::internal::overview::Overview;

use super::dialog::Dialog;
use super::transcript::{Cell, Transcript};
use crate::console::{LONG_WORK, News};
use crate::input::complete::Completion;
use crate::input::draft::Draft;
use crate::input::history::History;
use crate::input::keyboard::Pastes;
use crate::render::{self, Markdown, Span};

pub(super) struct App {
    pub(super) overview: Overview,
    pub(super) transcript: Transcript,
    pub(super) draft: Draft,
    pub(super) history: History,
    pub(super) completion: Completion,
    /// The first is on the screen.
    pub(super) dialogs: VecDeque<Dialog>,
    pub(super) busy: Option<Busy>,
    pub(super) reply: Reply,
    pub(super) goal: Option<Goal>,
    /// Lines that were sent, and wait for the agent to be free.
    pub(super) queue: VecDeque<String>,
    pub(super) steering: Steering,
    /// A turn is running, which can be steered.
    pub(super) takes_steering: bool,
    pub(super) wishes: VecDeque<Wish>,
    /// Stands in the footer until the next key.
    pub(super) hint: Option<&'static str>,
    pub(super) last_typed: Option<Instant>,
    pub(super) pastes: Pastes,
    pub(super) has_colour: bool,
    pub(super) has_mouse: bool,
}

pub(super) struct Busy {
    pub(super) activity: String,
    pub(super) since: Instant,
    pub(super) cancel: CancellationToken,
}

/// The reply that is streaming.
#[derive(Default)]
pub(super) struct Reply {
    pub(super) markdown: Markdown,
    /// Its place in the transcript, once it has words.
    pub(super) cell: Option<usize>,
    pub(super) thinking: String,
    /// The text of the last whole reply that had any.
    pub(super) last_answer: String,
}

#[derive(Default)]
pub(super) struct Goal {
    pub(super) run: RunView,
    pub(super) spend: String,
    /// The end of what the check that is running has printed, or what the model is doing.
    pub(super) output: String,
}

/// What only the terminal can do.
#[derive(Debug, PartialEq)]
pub(super) enum Wish {
    Leave,
    Notify(News),
    PastePicture,
    Copy(String),
    Mouse(bool),
    Suspend,
    Editor,
}

impl App {
    pub(super) fn new(workspace: PathBuf, history: History) -> Self {
        Self {
            overview: Overview::default(),
            transcript: Transcript::default(),
            draft: Draft::default(),
            history,
            completion: Completion::new(workspace),
            dialogs: VecDeque::new(),
            busy: None,
            reply: Reply::default(),
            goal: None,
            queue: VecDeque::new(),
            steering: Steering::default(),
            takes_steering: false,
            wishes: VecDeque::new(),
            hint: None,
            last_typed: None,
            pastes: Pastes::default(),
            has_colour: true,
            has_mouse: true,
        }
    }

    pub(super) fn show_request(&mut self, text: &str) {
        self.transcript.add(Cell::new(render::request(text, "› ")));
    }

    pub(super) fn show_output(&mut self, text: &str) {
        self.transcript.add(Cell::new(render::indented(render::diff(text))));
    }

    pub(super) fn show_remark(&mut self, text: &str, style: Style) {
        self.transcript.add(Cell::new(render::indented(
            text.lines().map(|line| vec![Span::new(line, style)]).collect(),
        )));
    }

    pub(super) fn set_activity(&mut self, activity: impl Into<String>) {
        if let Some(busy) = &mut self.busy {
            busy.activity = activity.into();
        }
    }

    pub(super) fn open(&mut self, dialog: Dialog) {
        self.dialogs.push_back(dialog);
        self.wishes.push_back(Wish::Notify(News::Question));
    }

    /// Nobody waits for the answers to open dialogs any more.
    pub(super) fn end_work(&mut self) {
        self.dialogs.clear();
        let took_long = self
            .busy
            .take()
            .is_some_and(|busy| busy.since.elapsed() > LONG_WORK && !busy.cancel.is_cancelled());
        self.wishes.extend(took_long.then_some(Wish::Notify(News::Ended)));
        self.completion.forget_files();
    }

    /// Words that came too late to steer go back into the draft.
    pub(super) fn end_turn(&mut self) {
        self.end_reply();
        self.transcript.abandon_running_calls();
        self.takes_steering = false;
        self.draft.put_back(self.steering.take());
    }
}
