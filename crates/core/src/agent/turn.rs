//! The loop: ask the model, run its calls, and ask again until it answers.

use codeauto_llm::{ErrorKind, ProviderError, StopReason, ToolResult};
use tokio_util::sync::CancellationToken;

use super::reply::Step;
use super::{Agent, Spend};
use crate::session::Record;

/// How many replies in a row may be empty, or cut off, before the turn gives up.
const MOST_BAD_REPLIES: u32 = 3;

const CALL_CUT_OFF: &str = "Not run: your reply hit the output limit, so its calls may be incomplete. \
    Send less at a time: write a long file in parts, with write_file and then edit_file.";

/// What came of a prompt.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Turn {
    pub ending: Ending,
    /// The model's last words. They are its answer if the turn ended with [`Ending::Answered`].
    pub answer: String,
    /// How many replies the model gave.
    pub steps: u32,
    pub spend: Spend,
}

/// Why a turn ended. The conversation can go on after any of these.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Ending {
    Answered,
    /// The model was still working after `maxSteps` replies.
    StepLimit,
    /// Reply after reply ran into `maxOutputTokens`.
    OutputLimit,
    #[default]
    Interrupted,
    Failed(ProviderError),
    /// By one of the user's hooks, for this reason.
    Blocked(String),
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Answered => f.write_str("Answered."),
            Self::StepLimit => {
                f.write_str("Stopped at the step limit. Ask it to go on, or raise --max-steps.")
            }
            Self::OutputLimit => f.write_str(
                "Stopped: the model's replies keep hitting the output limit. Raise --max-tokens.",
            ),
            Self::Interrupted => f.write_str("Interrupted."),
            Self::Blocked(reason) => write!(f, "Stopped by a hook: {reason}"),
            Self::Failed(error) => write!(
                f,
                "{error}{}",
                error.kind.hint().map(|hint| format!("\n{hint}")).unwrap_or_default()
            ),
        }
    }
}

impl Agent {
    /// Works on `prompt` until the model answers. Cancelling ends the turn, and the commands that
    /// it is waiting for, at once.
    pub async fn run(&mut self, prompt: &str, cancel: &CancellationToken) -> Turn {
        let mut turn = Turn::default();
        if prompt.trim().is_empty() {
            return Turn { ending: failure("the prompt is empty"), ..turn };
        }
        let note_from_hooks = match cancel.run_until_cancelled(self.hook_prompt(prompt)).await {
            Some(Ok(note)) => note,
            Some(Err(ending)) => return Turn { ending, ..turn },
            None => return turn,
        };
        self.collect_reflections();
        self.recent_spend = Spend::default();
        self.close_checkpoint();
        self.start_session();
        self.session.record(Record::Turn {
            id: codeauto_sys::short_id(),
            label: crate::text::one_line(prompt, 70),
        });
        self.brief_model(prompt);
        note_from_hooks.into_iter().for_each(|note| self.session.record(note));
        self.session.record(Record::user(prompt));
        self.learning.journal.note_request(prompt);
        match cancel.run_until_cancelled(self.work(&mut turn)).await {
            Some(ending) => turn.ending = ending,
            None => self.session.record(Record::note("The user interrupted you here.")),
        }
        self.empty_outbox();
        self.return_to_main_model();
        self.caller.gate.end_turn();
        self.close_checkpoint();
        self.learn_from_turn(prompt, &turn.ending);
        Turn { spend: self.recent_spend, ..turn }
    }

    pub(super) async fn work(&mut self, turn: &mut Turn) -> Ending {
        let mut bad_replies = 0;
        let mut continues_text = false;
        while turn.steps < self.settings.max_steps {
            self.take_in_users_additions().await;
            let Step { text, calls, stop, is_progress } = match self.ask_model().await {
                Ok(step) => step,
                Err(error) => return Ending::Failed(error),
            };
            turn.steps += 1;
            let is_cut_off = stop == StopReason::CutOff;
            let is_empty = calls.is_empty() && text.trim().is_empty();
            bad_replies = if is_cut_off || is_empty { bad_replies + 1 } else { 0 };
            if !std::mem::replace(&mut continues_text, is_cut_off && calls.is_empty()) {
                turn.answer.clear();
            }
            turn.answer.push_str(&text);

            match stop {
                StopReason::Refused => return failure("the model refused to go on"),
                StopReason::CutOff if calls.is_empty() => {
                    self.nudge("Your reply hit the output limit. Go on exactly where it stopped.")
                }
                StopReason::CutOff => calls.iter().for_each(|call| {
                    self.finish_call(call, ToolResult::failure(&call.id, CALL_CUT_OFF), false)
                }),
                _ if !calls.is_empty() => self.run_calls(&calls).await,
                _ if is_empty => {
                    self.nudge("Your last response was empty. Call a tool, or give your answer.")
                }
                _ if is_progress || stop == StopReason::Paused => {
                    self.nudge("Continue from your progress update.")
                }
                _ if !self.steering.is_empty() => {}
                _ if self.is_subagent => return Ending::Answered,
                _ => {
                    if let Some(ending) = self.hook_stop(&turn.answer).await {
                        return ending;
                    }
                }
            }
            if let Some(ending) = self.hooks.take_halt() {
                return ending;
            }
            if bad_replies == MOST_BAD_REPLIES {
                return if is_cut_off {
                    Ending::OutputLimit
                } else {
                    failure("the model's replies are empty")
                };
            }
        }
        Ending::StepLimit
    }

    fn nudge(&mut self, text: &str) {
        self.session.record(Record::note(text));
    }
}

fn failure(message: &str) -> Ending {
    Ending::Failed(ProviderError::new(ErrorKind::Rejected, message))
}
