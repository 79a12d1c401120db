//! The loop: ask the model, run its calls, and ask again until it answers.

use codeauto_llm::{ErrorKind, ProviderError, StopReason, ToolResult};
use tokio_util::sync::CancellationToken;

use super::Agent;
use super::reply::Step;
use crate::base::{Ending, Spend, Turn};
use crate::session::Record;

/// How many replies in a row may be empty, or cut off, before the turn gives up.
const MOST_BAD_REPLIES: u32 = 3;

const CALL_CUT_OFF: &str = "Not run: your reply hit the output limit, so its calls may be incomplete. \
    Send less at a time: write a long file in parts, with write_file and then edit_file.";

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
            label: crate::base::text::one_line(prompt, 70),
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
