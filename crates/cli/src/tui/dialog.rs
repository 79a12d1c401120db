//! What takes the draft's place until the user has answered.

use std::time::{Duration, Instant};

use codeauto_autodev::Ask;
use codeauto_core::{Approval, Choice, Question};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use tokio::sync::oneshot;

use crate::input::complete::{fuzzy, step};
use crate::input::draft::Draft;
use crate::render::{self, Line};

/// A key answers an approval only with this long of no other key before it and after it. Otherwise
/// it is a part of some text.
pub(super) const QUIET_TIME: Duration = Duration::from_millis(400);

pub(super) enum Dialog {
    Approval(Box<Review>),
    Question { text: String, answer: Draft, asker: Asker },
    Picker(Picker),
    Search(Draft),
}

pub(super) enum Asker {
    Model(Question),
    Autodev(Ask),
}

pub(super) struct Review {
    pub(super) approval: Approval,
    pub(super) preview: Vec<Line>,
    /// Both are in rows.
    pub(super) scroll: usize,
    pub(super) height: usize,
    pub(super) options: Vec<(char, Choice, String)>,
    pub(super) selected: usize,
    /// Once the user has chosen to say why not.
    pub(super) feedback: Option<Draft>,
    /// When it came on the screen. `None` before that.
    pub(super) shown: Option<Instant>,
    /// A key that is the answer unless another follows, with its option and its time.
    pending: Option<(KeyEvent, usize, Instant)>,
    /// What the user did last, which decides what Enter means.
    last_input: Input,
}

#[derive(PartialEq)]
enum Input {
    None,
    Text,
    Selection,
}

pub(super) struct Picker {
    pub(super) title: String,
    rows: Vec<String>,
    /// A title and rows that Tab swaps in.
    pub(super) other_list: Option<(String, Vec<String>)>,
    /// What is typed may be the answer.
    takes_any: bool,
    pub(super) filter: Draft,
    pub(super) selected: usize,
    /// Without one, the choice goes into the draft.
    pub(super) responder: Option<oneshot::Sender<String>>,
}

impl Dialog {
    pub(super) fn approval(approval: Approval) -> Self {
        let preview = render::approval_preview(&approval);
        let options = render::approval_options(&approval);
        Self::Approval(Box::new(Review {
            approval,
            preview,
            scroll: 0,
            height: 0,
            options,
            selected: 0,
            feedback: None,
            shown: None,
            pending: None,
            last_input: Input::None,
        }))
    }

    pub(super) fn question(text: String, asker: Asker) -> Self {
        Self::Question { text, answer: Draft::default(), asker }
    }

    /// Where typed and pasted text goes.
    pub(super) fn field(&mut self) -> Option<&mut Draft> {
        match self {
            Self::Approval(review) => review.feedback.as_mut(),
            Self::Question { answer: field, .. }
            | Self::Picker(Picker { filter: field, .. })
            | Self::Search(field) => Some(field),
        }
    }
}

impl Review {
    /// Returns the answer, once there is one. Text goes to `draft`, and never approves.
    pub(super) fn press(
        &mut self,
        key: KeyEvent,
        draft: &mut Draft,
        last_typed: Option<Instant>,
        now: Instant,
    ) -> Option<Choice> {
        if let Some(feedback) = &mut self.feedback {
            match key.code {
                KeyCode::Enter => return Some(Choice::DenyWithFeedback(feedback.take())),
                KeyCode::Esc => self.feedback = None,
                _ => _ = feedback.edit(key),
            }
            return None;
        }
        if let Some((earlier, option, _)) = self.pending.take() {
            if key.code == KeyCode::Enter && draft.text().is_empty() {
                return self.choose(option);
            }
            self.type_into(draft, earlier);
        }
        let is_quiet = self.shown.is_some_and(|shown| {
            now.saturating_duration_since(shown.max(last_typed.unwrap_or(shown))) >= QUIET_TIME
        });
        let has_text = !draft.text().trim().is_empty();
        match key.code {
            KeyCode::Esc if is_quiet || self.last_input != Input::None => {
                return Some(Choice::DenyOnce);
            }
            KeyCode::Enter if self.last_input == Input::Selection || (is_quiet && !has_text) => {
                return self.choose(self.selected);
            }
            KeyCode::Enter if self.last_input == Input::Text && has_text => {
                return Some(Choice::DenyWithFeedback(draft.take()));
            }
            KeyCode::Up | KeyCode::Down | KeyCode::Tab
                if is_quiet || self.last_input == Input::Selection =>
            {
                self.selected = step(self.selected, key.code, self.options.len());
                self.last_input = Input::Selection;
            }
            _ => match self.option_for(key, has_text).filter(|_| is_quiet) {
                Some(option) => self.pending = Some((key, option, now)),
                None => self.type_into(draft, key),
            },
        }
        None
    }

    /// When the key that is pending will have stood alone for long enough.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.pending.map(|(.., time)| time + QUIET_TIME)
    }

    /// Returns the answer, if the deadline has passed and there is one.
    pub(super) fn wait_until(&mut self, now: Instant) -> Option<Choice> {
        self.deadline().filter(|deadline| *deadline <= now)?;
        let (_, option, _) = self.pending.take()?;
        self.choose(option)
    }

    /// Pasted text ends up in the draft too.
    pub(super) fn note_text(&mut self, draft: &mut Draft) {
        if let Some((key, ..)) = self.pending.take() {
            draft.edit(key);
        }
        self.last_input = Input::Text;
    }

    fn type_into(&mut self, draft: &mut Draft, key: KeyEvent) {
        if draft.edit(key) {
            self.last_input = Input::Text;
        }
    }

    /// Within a draft, "a" or "1" may well be a word. So only `y` and `n` count there.
    fn option_for(&self, key: KeyEvent, has_text: bool) -> Option<usize> {
        let typed =
            key.code.as_char().filter(|_| !key.modifiers.contains(KeyModifiers::CONTROL))?;
        let typed = typed.to_ascii_lowercase();
        let by_number = || (typed.to_digit(10)? as usize).checked_sub(1);
        let option = self.options.iter().position(|(key, ..)| *key == typed).or_else(by_number)?;
        (option < self.options.len() && (!has_text || "yn".contains(typed))).then_some(option)
    }

    fn choose(&mut self, option: usize) -> Option<Choice> {
        let (_, choice, _) = self.options.get(option)?;
        self.feedback = matches!(choice, Choice::DenyWithFeedback(_)).then(Draft::default);
        self.feedback.is_none().then(|| choice.clone())
    }
}

impl Picker {
    pub(super) fn new(title: &str, rows: Vec<String>, takes_any: bool) -> Self {
        Self {
            title: title.to_owned(),
            rows,
            other_list: None,
            takes_any,
            filter: Draft::default(),
            selected: 0,
            responder: None,
        }
    }

    pub(super) fn matches(&self) -> Vec<&str> {
        let (typed, mut rows) = (self.filter.text().trim(), fuzzy(&self.rows, self.filter.text()));
        if self.takes_any && !typed.is_empty() && !rows.contains(&typed) {
            rows.push(typed);
        }
        rows
    }

    /// Returns the choice, once there is one.
    pub(super) fn press(&mut self, key: KeyEvent) -> Option<String> {
        if let (KeyCode::Tab, Some((title, rows))) = (key.code, &mut self.other_list) {
            std::mem::swap(title, &mut self.title);
            std::mem::swap(rows, &mut self.rows);
            self.selected = 0;
            return None;
        }
        match key.code {
            KeyCode::Enter => return self.matches().get(self.selected).map(|row| row.to_string()),
            KeyCode::Up | KeyCode::Down | KeyCode::Tab => {
                self.selected = step(self.selected, key.code, self.matches().len())
            }
            _ if self.filter.edit(key) => self.selected = 0,
            _ => {}
        }
        None
    }
}
