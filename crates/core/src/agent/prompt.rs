//! What the model is told besides the user's words.
//!
//! The system prompt is written once for a conversation. Whatever changes later is appended as a
//! note, which keeps the provider's cache and the model's signed thinking valid.

use super::Agent;
use crate::Mode;
use crate::session::Record;

const PLAN_MODE: &str = "Plan mode is on: edits and commands that change anything are denied. Investigate, then answer with a plan.";
const PLAN_MODE_OVER: &str = "Plan mode is off: you may make changes.";

impl Agent {
    /// Records whatever the model has to know before the user's next words.
    pub(super) fn brief_model(&mut self) {
        if !self.session.is_started() {
            self.session.record(Record::header(&self.host));
        }
        if self.session.conversation.system.is_none() {
            self.session.record(Record::System { text: self.system_prompt() });
        }
        let knows_plan_mode = self
            .session
            .conversation
            .standing_notes
            .get("mode")
            .is_some_and(|note| note == PLAN_MODE);
        if knows_plan_mode != (self.settings.mode == Mode::Plan) {
            self.session.record(Record::standing_note(
                "mode",
                if knows_plan_mode { PLAN_MODE_OVER } else { PLAN_MODE },
            ));
        }
    }

    fn system_prompt(&self) -> String {
        format!(
            "{}\nWorkspace: {} (relative paths start here)\nSystem: {}\nDate: {}",
            include_str!("system_prompt.md"),
            self.host.workspace.display(),
            std::env::consts::OS,
            jiff::Timestamp::now().strftime("%F"),
        )
    }
}
