//! What an agent tells its front end, and the two things that it may ask.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use codeauto_llm::{Message, ProviderError, ToolCall, ToolResult, Usage};
use codeauto_sys::lock;
use tokio::sync::oneshot;

/// Something that happened in a turn.
///
/// All text comes from a model or a tool, and may hold terminal control sequences.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// More of what the model is saying.
    Text(String),
    /// More of what the model is thinking.
    Thinking(String),
    /// The reply that was streaming is void, and will be asked for again after `delay`.
    #[non_exhaustive]
    Retry {
        error: ProviderError,
        attempt: u32,
        delay: Duration,
    },
    /// A reply is complete.
    #[non_exhaustive]
    Reply {
        message: Message,
        /// The one that wrote it, which may be the fallback.
        model: String,
        usage: Usage,
    },
    /// A call is about to be judged and run. Calls that only read may overlap.
    #[non_exhaustive]
    ToolStarted {
        call: ToolCall,
    },
    /// The latest of what a command that is still running has printed.
    #[non_exhaustive]
    ToolOutput {
        call: ToolCall,
        tail: String,
    },
    /// `denied` means that the permission gate stopped the call.
    #[non_exhaustive]
    ToolFinished {
        call: ToolCall,
        result: ToolResult,
        denied: bool,
    },
    /// What a call is about to ask permission for, or has written.
    #[doc(hidden)]
    Edit {
        call_id: String,
        files: Vec<FileChange>,
    },
    Approval(Approval),
    Question(Question),
    /// Something that the agent did on the side, such as compacting the conversation.
    Notice(String),
    /// Says that a file which the prompt mentions was attached. An editor shows its attachments itself.
    #[doc(hidden)]
    Attached(String),
    /// Something went wrong that does not stop the turn.
    Warning(String),
}

/// A file's whole text before and after an edit. `None` where there is no file.
#[derive(Debug)]
pub struct FileChange {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A tool call that waits for the user's approval. Dropping it denies the call.
#[derive(Debug)]
#[non_exhaustive]
pub struct Approval {
    pub call: ToolCall,
    /// Why the call cannot simply run.
    pub reasons: Vec<String>,
    /// The unified diff of an edit, or the text of a command.
    pub preview: Option<String>,
    /// The rules that [`Choice::AllowAlways`] and [`Choice::DenyAlways`] would store. Empty where
    /// no rule can stand in for the user, as with secret files.
    pub rules: Vec<String>,
    /// The rules that [`Choice::AllowTurn`] would put in force.
    #[doc(hidden)]
    pub turn_rules: Vec<String>,
    /// Mode `accept-edits` would not have asked.
    #[doc(hidden)]
    pub is_routine_edit: bool,
    pub(crate) responder: oneshot::Sender<Choice>,
}

impl Approval {
    pub fn answer(self, choice: Choice) {
        // Nobody listens if the turn was cancelled meanwhile.
        let _ = self.responder.send(choice);
    }
}

/// An answer to an [`Approval`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Choice {
    AllowOnce,
    AllowTurn,
    AllowAlways,
    DenyOnce,
    DenyAlways,
    /// Denies, and tells the model what to do instead.
    DenyWithFeedback(String),
    /// Allows, and switches to mode `accept-edits`.
    #[doc(hidden)]
    AcceptEdits,
}

/// The model's question to the user. Dropping it tells the model that nobody can answer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Question {
    pub text: String,
    /// The answers that `text` lists. Any other may be given too.
    #[doc(hidden)]
    pub options: Vec<String>,
    pub(crate) responder: oneshot::Sender<String>,
}

impl Question {
    pub fn answer(self, answer: String) {
        // Nobody listens if the turn was cancelled meanwhile.
        let _ = self.responder.send(answer);
    }
}

/// Where events go.
#[derive(Clone)]
pub(crate) struct Events {
    on_event: Arc<dyn Fn(Event) + Send + Sync>,
    warned_of: Arc<Mutex<HashSet<String>>>,
}

impl Events {
    pub(crate) fn new(on_event: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { on_event: Arc::new(on_event), warned_of: Arc::default() }
    }

    pub(crate) fn emit(&self, event: Event) {
        (self.on_event)(event);
    }

    pub(crate) fn warn(&self, warning: impl Into<String>) {
        self.emit(Event::Warning(warning.into()));
    }

    pub(crate) fn notify(&self, notice: String) {
        self.emit(Event::Notice(notice));
    }

    /// `None` if nobody is there to answer.
    pub(crate) async fn ask(&self, text: String) -> Option<String> {
        self.offer(text, Vec::new()).await
    }

    /// Asks, and lists the `options` below the text. An answer that is a number stands for that option.
    pub(crate) async fn offer(&self, mut text: String, options: Vec<String>) -> Option<String> {
        for (index, option) in options.iter().enumerate() {
            text.push_str(&format!("\n  {}. {option}", index + 1));
        }
        let (responder, answer) = oneshot::channel();
        self.emit(Event::Question(Question { text, options: options.clone(), responder }));
        let answer = answer.await.ok()?;
        let chosen = |number: usize| options.get(number.checked_sub(1)?).cloned();
        answer.trim().parse().ok().and_then(chosen).or(Some(answer))
    }

    /// For trouble with files that are read again in every turn.
    pub(crate) fn warn_once(&self, warning: impl Into<String>) {
        let warning = warning.into();
        let is_new = lock(&self.warned_of).insert(warning.clone());
        if is_new {
            self.warn(warning);
        }
    }
}
