//! What the model is told besides the user's words.
//!
//! The system prompt is written once for a conversation. Whatever changes later is appended as a
//! note, which keeps the provider's cache and the model's signed thinking valid.

use std::sync::Arc;

use super::Agent;
use crate::knowledge::instructions;
use crate::knowledge::memory::Memories;
use crate::knowledge::skills::Skills;
use crate::knowledge::todos::Todos;
use crate::permissions::Mode;
use crate::session::Record;

const PLAN_MODE: &str = "Plan mode is on: edits and commands that change anything are denied. If the task needs changes, investigate and answer with a plan.";
const PLAN_MODE_OVER: &str = "Plan mode is off: you may make changes.";

impl Agent {
    /// Records whatever the model has to know before the user's next words.
    pub(super) fn brief_model(&mut self, request: &str) {
        self.start_session();
        self.discover_skills();
        let policy = self.caller.gate.policy(self.settings.mode);
        let sections = [
            ("instructions", instructions::gather(&policy, &self.events)),
            ("skills", self.caller.skills.index()),
        ];
        if self.session.conversation.system.is_none() {
            self.session.record(Record::System { text: self.system_prompt(&sections) });
        }
        sections.iter().for_each(|(name, text)| self.keep_current(name, text));
        if self.session.conversation.requests.is_empty() {
            self.recall(request);
        }
        self.tell_mode();
    }

    pub(super) fn tell_mode(&mut self) {
        let knows_plan_mode = self
            .session
            .conversation
            .standing_notes
            .get("mode")
            .is_some_and(|note| note == PLAN_MODE);
        if knows_plan_mode != (self.settings.mode == Mode::Plan) {
            self.inform("mode", if knows_plan_mode { PLAN_MODE_OVER } else { PLAN_MODE });
        }
    }

    /// Tells the model something that holds, through compaction, until the next note on the topic.
    #[doc(hidden)]
    pub fn inform(&mut self, topic: &str, text: &str) {
        self.start_session();
        self.session.record(Record::Note { text: text.to_owned(), topic: Some(topic.to_owned()) });
    }

    pub(crate) fn start_session(&mut self) {
        if !self.session.is_started() {
            self.session.record(Record::header(&self.host));
        }
    }

    pub(crate) fn discover_skills(&mut self) -> Arc<Skills> {
        let skills = Skills::discover(&self.caller.gate.policy(self.settings.mode), &self.events);
        // A skill that is a lone file does not open up the folder around it.
        let with_folders = skills.0.iter().filter(|skill| {
            skill.file.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
        });
        self.caller.gate.allow_reading(with_folders.map(|skill| skill.folder()));
        self.caller.skills = Arc::new(skills);
        self.caller.skills.clone()
    }

    pub(crate) fn memories(&self) -> Memories<'_> {
        Memories { host: &self.host, events: &self.events }
    }

    fn system_prompt(&self, sections: &[(&str, String)]) -> String {
        let sections: String = sections
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| format!("\n\n{}", tagged(name, text)))
            .collect();
        format!(
            "{}\nWorkspace: {} (relative paths start here)\nSystem: {}\nDate: {}{sections}",
            include_str!("system_prompt.md"),
            self.host.workspace.display(),
            std::env::consts::OS,
            jiff::Timestamp::now().strftime("%F"),
        )
    }

    /// Appends a section of the system prompt if it is no longer what the model last saw.
    fn keep_current(&mut self, name: &str, text: &str) {
        let conversation = &self.session.conversation;
        let last_seen = conversation
            .standing_notes
            .get(name)
            .or(conversation.system.as_ref())
            .map_or("", String::as_str);
        let was_never_there = text.is_empty() && !last_seen.contains(&format!("<{name}>\n"));
        if !was_never_there && !last_seen.contains(&tagged(name, text)) {
            self.inform(
                name,
                &format!("This replaces the earlier {name}.\n{}", tagged(name, text)),
            );
        }
    }

    /// What earlier conversations have left for this one.
    fn recall(&mut self, request: &str) {
        for (topic, text) in [
            ("memories", self.memories().recall(request)),
            ("playbook", self.playbook().recall(request)),
        ] {
            if !text.is_empty() {
                self.inform(topic, &text);
            }
        }
        match Todos::of(&self.host).reminder() {
            Ok(todos) if todos.is_empty() => {}
            Ok(todos) => self.session.record(Record::note(todos)),
            Err(error) => self.events.warn_once(format!("The todos are left out: {error}")),
        }
    }
}

fn tagged(name: &str, text: &str) -> String {
    format!("<{name}>\n{text}\n</{name}>")
}
