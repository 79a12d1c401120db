//! What the model is told besides the user's words.
//!
//! The system prompt is written once for a conversation. Whatever changes later is appended as a
//! note, which keeps the provider's cache and the model's signed thinking valid.

use super::surroundings;
use super::tool_runner::ToolRunner;
use crate::env::Env;
use crate::knowledge::instructions::Instructions;
use crate::knowledge::memory::Memories;
use crate::learning::Playbook;
use crate::permissions::Mode;
use crate::session::{Record, Session};

const ON_MEMORY: &str = "- When the user states a lasting preference or decision, keep it with save_memory. First look for contradictions with list_memory, and ask where to save it unless they said.\n";
const PLAN_MODE: &str = "Plan mode is on: edits and commands that change anything are denied. If the task needs changes, investigate and answer with a plan, which the user can then approve.";
const PLAN_MODE_OVER: &str = "Plan mode is off: you may make changes.";

/// What the model has to know before the user's next words.
pub(super) enum Briefing {
    /// The whole system prompt of an agent that hears nothing else.
    Fixed(&'static str),
    Gathered {
        /// The parts of the system prompt that can change, by their names.
        sections: Vec<(&'static str, String)>,
        /// What earlier conversations have left for a new one, by topic.
        recalled: Vec<(&'static str, String)>,
    },
}

impl Briefing {
    /// Reads the files, and records nothing.
    pub(super) fn gather(
        env: &Env,
        session: &Session,
        tools: &mut ToolRunner,
        request: &str,
    ) -> Self {
        if let Some(text) = tools.fixed_prompt {
            tools.choose_offer(env, session);
            return Self::Fixed(text);
        }
        let skills = tools.discover_skills(env);
        let policy = tools.gate.policy(env.settings.mode);
        tools.choose_offer(env, session);
        tools.instructions = Instructions::gather(&policy, &env.events);
        let sections = vec![
            ("permissions", surroundings::permissions(env)),
            ("instructions", tools.instructions.text.clone()),
            ("skills", if tools.offers("load_skill") { skills.index() } else { String::new() }),
            ("agents", if tools.offers("task") { skills.index_of_agents() } else { String::new() }),
            ("addendum", env.settings.appended_prompt.clone()),
        ];
        let mut recalled = Vec::new();
        if session.conversation.requests.is_empty() {
            recalled.push(("memories", Memories::of(env).recall(request)));
            recalled.push(("playbook", Playbook::of(env).recall(request)));
        }
        Self::Gathered { sections, recalled }
    }

    /// `place` is for a conversation that has no system prompt yet.
    pub(super) fn record(self, env: &Env, session: &mut Session, tools: &ToolRunner, place: &str) {
        let is_new = session.conversation.system.is_none();
        match self {
            Self::Fixed(text) if is_new => session.record(Record::System { text: text.to_owned() }),
            Self::Fixed(_) => {}
            Self::Gathered { sections, recalled } => {
                if is_new {
                    session.record(Record::System { text: system_prompt(tools, place, &sections) });
                }
                for (name, text) in &sections {
                    update_section(session, name, text);
                }
                for (topic, text) in recalled.into_iter().filter(|(_, text)| !text.is_empty()) {
                    session.record(Record::standing_note(topic, text));
                }
                update_mode(env, session);
            }
        }
    }
}

/// Tells the model if the mode has changed.
pub(super) fn update_mode(env: &Env, session: &mut Session) {
    let mode = env.settings.mode;
    update_section(session, "permissions", &surroundings::permissions(env));
    let note = session.conversation.standing_notes.get("mode");
    match (note.is_some_and(|note| note == PLAN_MODE), mode == Mode::Plan) {
        (false, true) => session.record(Record::standing_note("mode", PLAN_MODE)),
        (true, false) => session.record(Record::standing_note("mode", PLAN_MODE_OVER)),
        _ => {}
    }
}

fn system_prompt(tools: &ToolRunner, place: &str, sections: &[(&str, String)]) -> String {
    let mut prompt = include_str!("system_prompt.md").to_owned();
    if tools.offers("save_memory") {
        prompt.push_str(ON_MEMORY);
    }
    prompt.push_str(&format!("\n{place}"));
    for (name, text) in sections.iter().filter(|(_, text)| !text.is_empty()) {
        prompt.push_str(&format!("\n\n{}", tagged(name, text)));
    }
    prompt
}

/// Appends a section of the system prompt if it is no longer what the model last saw. A stored
/// session has only the text that was sent, so that is what the section is compared with.
fn update_section(session: &mut Session, name: &str, text: &str) {
    let conversation = &session.conversation;
    let last_seen = conversation.standing_notes.get(name).or(conversation.system.as_ref());
    let last_seen = last_seen.map_or("", String::as_str);
    let section = tagged(name, text);
    let was_never_there = text.is_empty() && !last_seen.contains(&format!("<{name}>\n"));
    if !was_never_there && !last_seen.contains(&section) {
        let note = format!("This replaces the earlier {name}.\n{section}");
        session.record(Record::standing_note(name, note));
    }
}

fn tagged(name: &str, text: &str) -> String {
    format!("<{name}>\n{text}\n</{name}>")
}
