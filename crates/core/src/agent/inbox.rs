//! What the user adds to a turn: words or another mode while it runs, and files that the prompt mentions.

use std::sync::{Arc, Mutex};

use codeauto_sys::lock;

use crate::base::Host;
use crate::permissions::Mode;

const MAX_MENTIONS: usize = 10;

#[derive(Default)]
pub(super) struct Inbox {
    pub(super) steering: Steering,
    /// The files to attach to the next prompt.
    mentions: Vec<String>,
}

impl Inbox {
    pub(super) fn set_mentions(&mut self, prompt: &str, host: &Host) {
        let signs = prompt.match_indices('@');
        let paths =
            signs.filter_map(|(at, _)| mentioned_file(&prompt[..at], &prompt[at + 1..], host));
        self.mentions = paths.take(MAX_MENTIONS).map(str::to_owned).collect();
    }

    pub(super) fn take_mentions(&mut self) -> Vec<String> {
        std::mem::take(&mut self.mentions)
    }
}

/// The file that an `@` between `before` and `after` names, if it exists.
fn mentioned_file<'a>(before: &str, after: &'a str, host: &Host) -> Option<&'a str> {
    let is_email_address = before.ends_with(|c: char| c.is_ascii_alphanumeric());
    if is_email_address {
        return None;
    }
    let word = match after.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next()?,
        None => after.split_whitespace().next()?,
    };
    let without_punctuation = word.trim_end_matches(|c| ".,;:!?)。，".contains(c));
    [word, without_punctuation].into_iter().find(|path| host.absolute(path).is_file())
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
