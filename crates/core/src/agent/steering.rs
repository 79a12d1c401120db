//! What the user adds to a turn: words or another mode while it runs, and files that the prompt mentions.

use std::sync::{Arc, Mutex};

use codeauto_llm::ToolCall;
use codeauto_sys::lock;
use serde_json::json;

use super::Agent;
use crate::permissions::Mode;
use crate::session::Record;

const MOST_MENTIONS: usize = 10;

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

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.words).is_empty()
    }
}

impl Agent {
    #[doc(hidden)]
    pub fn steering(&self) -> Steering {
        self.steering.clone()
    }

    /// Puts in force the mode that [`Steering::switch_mode`] has asked for.
    #[doc(hidden)]
    pub fn heed_mode(&mut self) {
        let Some(mode) = lock(&self.steering.mode).take() else { return };
        self.return_to_main_model();
        if let Err(error) = self.set("permissionMode", mode.to_string()) {
            self.events.warn(error.to_string());
        }
    }

    /// The next turn has the files that `prompt` names as `@path` or `@"a path"`. Only for what a
    /// person typed: in piped text, an `@` is not a wish.
    #[doc(hidden)]
    pub fn attach_mentions(&mut self, prompt: &str) {
        let starts = prompt
            .match_indices('@')
            .filter(|(at, _)| !prompt[..*at].ends_with(|c: char| c.is_ascii_alphanumeric()));
        let paths = starts.filter_map(|(at, _)| {
            let rest = &prompt[at + 1..];
            let word = rest.strip_prefix('"').map_or_else(
                || rest.split_whitespace().next(),
                |quoted| quoted.split('"').next(),
            )?;
            [word, word.trim_end_matches(|c| ".,;:!?)。，".contains(c))]
                .into_iter()
                .find(|path| self.host.absolute(path).is_file())
        });
        self.mentions = paths.take(MOST_MENTIONS).map(str::to_owned).collect();
    }

    /// A mention is read as the model would read it, so the gate and the limits hold.
    pub(super) async fn take_in_users_additions(&mut self) {
        self.heed_mode();
        self.tell_mode();
        for path in std::mem::take(&mut self.mentions) {
            let call = ToolCall::new("", "read_file", json!({"path": path}));
            match self.run_as_user(&call).await {
                Ok(output) => {
                    let text =
                        format!("The user attached {path}:\n{}", self.shell().redact(output.text));
                    self.session.record(Record::Attachment { text, images: output.images });
                }
                Err(error) => self.events.warn(format!("{path} is not attached: {error}")),
            }
        }
        self.steering.take().into_iter().for_each(|words| self.session.record(Record::user(words)));
    }
}
