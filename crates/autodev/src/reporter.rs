//! What a run tells its front end.

use std::sync::Arc;

use codeauto_core::{Spend, ToolCall};
use tokio::sync::oneshot;

use crate::report::RunView;
use crate::state::{ItemRecord, ItemState, NeedsUser};

/// All text may come from a model or a file, and hold control sequences.
#[derive(Debug)]
pub enum Progress {
    /// Something to keep on the screen.
    Note(String, Tone),
    Warning(String),
    /// The run has entered another phase.
    View(Box<RunView>),
    Spend(Spend),
    /// What the model is doing.
    Calling(ToolCall),
    /// The end of what the check that is running has printed.
    Output(String),
    Ask(Ask),
}

#[derive(Debug, Clone, Copy)]
pub enum Tone {
    Plain,
    Good,
    Held,
    Bad,
}

/// A question before the work starts. Dropping it means that nobody can answer.
#[derive(Debug)]
pub struct Ask {
    pub question: String,
    /// The run cannot do what was asked without an answer.
    pub is_needed: bool,
    responder: oneshot::Sender<String>,
}

impl Ask {
    pub fn answer(self, answer: String) {
        // Nobody listens if the run was interrupted meanwhile.
        let _ = self.responder.send(answer);
    }
}

#[derive(Clone)]
pub struct Reporter(Arc<dyn Fn(Progress) + Send + Sync>);

impl Reporter {
    pub fn new(on_progress: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Arc::new(on_progress))
    }

    pub(crate) fn send(&self, progress: Progress) {
        (self.0)(progress);
    }

    pub(crate) fn note(&self, note: impl Into<String>) {
        self.tell(Tone::Plain, note);
    }

    pub(crate) fn tell(&self, tone: Tone, note: impl Into<String>) {
        self.send(Progress::Note(note.into(), tone));
    }

    /// Tells what has become of an item.
    pub(crate) fn conclude(&self, record: &ItemRecord) {
        let title = &record.title;
        match &record.state {
            ItemState::Landed(landed) => {
                let evidence = landed.evidence();
                self.tell(Tone::Good, format!("✓ {:.7} {title} ({evidence})", landed.commit));
            }
            ItemState::NeedsUser { why, .. }
                if why.is_held() || matches!(why, NeedsUser::Unreviewed(_)) =>
            {
                self.tell(Tone::Held, format!("? needs you: {title}"));
            }
            ItemState::NeedsUser { why, .. } => {
                let asks = why.question().map(|question| format!("\n  asks: {question}"));
                self.tell(Tone::Bad, format!("✗ needs you: {title}{}", asks.unwrap_or_default()));
            }
            _ => {}
        }
    }

    pub(crate) fn warn(&self, warning: impl Into<String>) {
        self.send(Progress::Warning(warning.into()));
    }

    /// A reporter whose notes say which worker they come from.
    pub(crate) fn for_worker(&self, number: usize) -> Self {
        let front_end = self.clone();
        Self::new(move |progress| match progress {
            Progress::Note(note, tone) => {
                front_end.tell(tone, format!("  worker {number}: {}", note.trim_start()))
            }
            progress => front_end.send(progress),
        })
    }

    /// The trimmed answer, or `None` if nobody is there.
    pub(crate) async fn ask(&self, question: impl Into<String>, is_needed: bool) -> Option<String> {
        let (responder, answer) = oneshot::channel();
        self.send(Progress::Ask(Ask { question: question.into(), is_needed, responder }));
        Some(answer.await.ok()?.trim().to_owned())
    }
}
