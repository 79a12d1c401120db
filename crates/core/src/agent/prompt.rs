//! What the model is told besides the user's words.
//!
//! The system prompt is written once for a conversation. Whatever changes later is appended as a
//! note, which keeps the provider's cache and the model's signed thinking valid.

use super::tool_runner::ToolRunner;
use crate::base::Host;
use crate::env::Env;
use crate::knowledge::instructions;
use crate::knowledge::memory::Memories;
use crate::knowledge::todos::Todos;
use crate::learning::Playbook;
use crate::permissions::Mode;
use crate::session::{Record, Session};

const PLAN_MODE: &str = "Plan mode is on: edits and commands that change anything are denied. If the task needs changes, investigate and answer with a plan.";
const PLAN_MODE_OVER: &str = "Plan mode is off: you may make changes.";

/// Records whatever the model has to know before the user's next words.
pub(super) fn brief(env: &Env, session: &mut Session, tools: &mut ToolRunner, request: &str) {
    let skills = tools.discover_skills(env);
    let policy = tools.gate.policy(env.settings.mode);
    let sections =
        [("instructions", instructions::gather(&policy, &env.events)), ("skills", skills.index())];
    if session.conversation.system.is_none() {
        session.record(Record::System { text: system_prompt(&env.host, &sections) });
    }
    for (name, text) in &sections {
        update_section(session, name, text);
    }
    if session.conversation.requests.is_empty() {
        recall(env, session, request);
    }
    update_mode(session, env.settings.mode);
}

/// Tells the model if plan mode has been turned on or off.
pub(super) fn update_mode(session: &mut Session, mode: Mode) {
    let note = session.conversation.standing_notes.get("mode");
    match (note.is_some_and(|note| note == PLAN_MODE), mode == Mode::Plan) {
        (false, true) => session.record(Record::standing_note("mode", PLAN_MODE)),
        (true, false) => session.record(Record::standing_note("mode", PLAN_MODE_OVER)),
        _ => {}
    }
}

fn system_prompt(host: &Host, sections: &[(&str, String)]) -> String {
    let mut prompt = format!(
        "{}\nWorkspace: {} (relative paths start here)\nSystem: {}\nDate: {}",
        include_str!("system_prompt.md"),
        host.workspace.display(),
        std::env::consts::OS,
        jiff::Timestamp::now().strftime("%F"),
    );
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

/// Tells a new conversation the memories, lessons and todos that earlier ones have left.
fn recall(env: &Env, session: &mut Session, request: &str) {
    let memories = Memories::of(env).recall(request);
    let lessons = Playbook::of(env).recall(request);
    for (topic, text) in [("memories", memories), ("playbook", lessons)] {
        if !text.is_empty() {
            session.record(Record::standing_note(topic, text));
        }
    }
    match Todos::of(&env.host).reminder() {
        Ok(todos) if todos.is_empty() => {}
        Ok(todos) => session.record(Record::note(todos)),
        Err(error) => env.events.warn_once(format!("The todos are left out: {error}")),
    }
}

fn tagged(name: &str, text: &str) -> String {
    format!("<{name}>\n{text}\n</{name}>")
}
