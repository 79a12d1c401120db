//! What the user adds to a turn: words or another mode while it runs, and files that the prompt mentions.

use std::sync::{Arc, Mutex};

use codeauto_sys::lock;

use super::mentions::{self, Mention};
use crate::base::text::one_line;
use crate::env::Env;
use crate::permissions::Mode;

const MAX_MENTIONS: usize = 10;

#[derive(Default)]
pub(crate) struct Inbox {
    pub(super) steering: Steering,
    /// The files to attach to the next prompt.
    mentions: Vec<Mention>,
    /// What the user has done since the last turn.
    notes: Vec<String>,
}

impl Inbox {
    pub(super) fn set_mentions(&mut self, message: &str, env: &Env) {
        self.mentions = mentions::find(message, &env.host);
        let missing =
            self.mentions.extract_if(.., |mention| !env.host.absolute(&mention.path).exists());
        let missing = Vec::from_iter(missing.map(|mention| mention.path));
        let extra = self.mentions.split_off(self.mentions.len().min(MAX_MENTIONS));
        let extra = Vec::from_iter(extra.into_iter().map(|mention| mention.path));
        for (paths, reason) in [
            (missing, "there is no such file".to_owned()),
            (extra, format!("a message can have {MAX_MENTIONS} files")),
        ] {
            if !paths.is_empty() {
                env.events.warn(format!(
                    "{} {} not attached: {reason}.",
                    one_line(&paths.join(", "), 200),
                    if paths.len() == 1 { "is" } else { "are" }
                ));
            }
        }
    }

    pub(super) fn take_mentions(&mut self) -> Vec<Mention> {
        std::mem::take(&mut self.mentions)
    }

    pub(crate) fn add_note(&mut self, note: String) {
        self.notes.push(note);
    }

    pub(super) fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }
}

/// Reaches the running turn at its next step.
#[derive(Clone, Default)]
pub struct Steering {
    words: Arc<Mutex<Vec<String>>>,
    mode: Arc<Mutex<Option<Mode>>>,
}

impl Steering {
    pub fn send(&self, words: String) {
        lock(&self.words).push(words);
    }

    pub fn switch_mode(&self, mode: Mode) {
        *lock(&self.mode) = Some(mode);
    }

    /// What the model has not got yet.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.words))
    }

    pub(super) fn has_words(&self) -> bool {
        !lock(&self.words).is_empty()
    }

    pub(super) fn take_mode(&self) -> Option<Mode> {
        lock(&self.mode).take()
    }
}
