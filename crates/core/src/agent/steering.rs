//! What the user adds to a turn: words while it runs, and files that the prompt mentions.

use std::sync::{Arc, Mutex};

use codeauto_llm::ToolCall;
use codeauto_sys::lock;
use serde_json::json;

use super::Agent;
use crate::session::Record;

const MOST_MENTIONS: usize = 10;

/// Words for the running turn, which the model gets at its next step.
#[derive(Clone, Default)]
pub struct Steering(Arc<Mutex<Vec<String>>>);

impl Steering {
    pub fn send(&self, words: String) {
        lock(&self.0).push(words);
    }

    /// What the model has not got yet.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0))
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }
}

impl Agent {
    #[doc(hidden)]
    pub fn steering(&self) -> Steering {
        self.steering.clone()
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
