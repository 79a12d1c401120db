//! The hooks around a session, a turn and a compaction.

use std::path::PathBuf;

use serde_json::json;

use crate::agent::Agent;
use crate::base::{Ending, Event};
use crate::session::Record;
use crate::settings::HookPoint;

#[derive(Default)]
pub(crate) struct HookState {
    /// The id and the log of the session whose start the hooks have heard of.
    announced: Option<(String, PathBuf)>,
    /// A `Stop` hook has kept this turn going.
    has_overruled_stop: bool,
    /// Why a tool's hook wants the turn to end.
    pub(super) halt: Option<String>,
}

impl HookState {
    pub(crate) fn take_halt(&mut self) -> Option<Ending> {
        self.halt.take().map(Ending::Blocked)
    }
}

impl Agent {
    /// Returns what the model is to be told with the prompt, or else how the turn ends without it.
    pub(crate) async fn hook_prompt(&mut self, prompt: &str) -> Result<Option<Record>, Ending> {
        (self.hooks.has_overruled_stop, self.hooks.halt) = (false, None);
        self.hook_session_start().await;
        let answer =
            self.ask_hooks(HookPoint::UserPromptSubmit, &[], |_| json!({"prompt": prompt})).await;
        match answer.refusal() {
            Some(reason) => Err(Ending::Blocked(reason)),
            None => {
                Ok((!answer.context.is_empty()).then(|| Record::note(answer.context.join("\n"))))
            }
        }
    }

    async fn hook_session_start(&mut self) {
        let source = match &self.hooks.announced {
            Some((id, _)) if *id == self.session.id => return,
            _ if !self.session.conversation.requests.is_empty() => "resume",
            Some(_) => "clear",
            None => "startup",
        };
        self.hook_session_end(source).await;
        self.hooks.announced = Some((self.session.id.clone(), self.session.path()));
        let answer =
            self.ask_hooks(HookPoint::SessionStart, &[source], |_| json!({"source": source})).await;
        answer.refusal().into_iter().for_each(|reason| self.events.warn(reason));
        if !answer.context.is_empty() {
            self.inform("hooks", &answer.context.join("\n"));
        }
    }

    pub(crate) async fn hook_session_end(&mut self, reason: &str) {
        if let Some((id, log)) = self.hooks.announced.take() {
            let log = log.to_string_lossy();
            let fields = json!({"session_id": id, "transcript_path": log, "reason": reason});
            self.ask_hooks(HookPoint::SessionEnd, &[reason], |_| fields.clone()).await;
        }
    }

    /// Returns how the turn ends, or `None` if a hook has given the model more to do.
    pub(crate) async fn hook_stop(&mut self, answer: &str) -> Option<Ending> {
        let fields = json!({
            "stop_hook_active": self.hooks.has_overruled_stop, "last_assistant_message": answer,
        });
        let answer = self.ask_hooks(HookPoint::Stop, &[], |_| fields.clone()).await;
        let Some(reason) = answer.refusal().filter(|_| answer.halt.is_none()) else {
            return Some(Ending::Answered);
        };
        self.hooks.has_overruled_stop = true;
        self.events.emit(Event::Notice(format!("[hook] Not done yet: {reason}")));
        self.session.record(Record::note(format!("The user's Stop hook says: {reason}")));
        None
    }

    /// Whether the conversation may be compacted. `focus` is there if the user asked for it.
    pub(crate) async fn hook_compaction(&self, focus: Option<&str>) -> bool {
        let trigger = if focus.is_some() { "manual" } else { "auto" };
        let fields = json!({"trigger": trigger, "custom_instructions": focus.unwrap_or_default()});
        let refusal =
            self.ask_hooks(HookPoint::PreCompact, &[trigger], |_| fields.clone()).await.refusal();
        let notice = refusal.map(|reason| format!("[hook] Not compacted: {reason}"));
        notice.map(|notice| self.events.emit(Event::Notice(notice))).is_none()
    }
}
