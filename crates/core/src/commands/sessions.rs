//! Commands that list and switch sessions.

use crate::agent::Agent;
use crate::base::Error;
use crate::base::text::{count, table};
use crate::session::{self, SessionChoice};

pub(super) fn list(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let lines = session::list(&agent.env.host).into_iter().map(|session| {
        let mark = if session.id == agent.session.id { '*' } else { ' ' };
        format!("{mark} {}  {}  {}\n", session.id, session.updated_here(), session.title)
    });
    Ok(or_none(lines.collect()))
}

pub(super) fn projects(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let projects = session::list_projects(&agent.env.host).into_iter();
    let rows = projects.map(|(workspace, sessions)| (workspace, count(sessions, "session")));
    Ok(or_none(table(rows)))
}

fn or_none(list: String) -> String {
    if list.is_empty() { "(no sessions)".to_owned() } else { list }
}

pub(super) fn resume(agent: &mut Agent, id: &str) -> Result<String, Error> {
    if id.is_empty() {
        return Ok(list(agent, "")? + "\nChoose one with /resume ID.");
    }
    if id != agent.session.id {
        agent.open_session(&SessionChoice::Resume(id.to_owned()))?;
    }
    let messages = count(agent.messages().len(), "message");
    Ok(format!("Resumed session {} ({messages}).", agent.session.id))
}

pub(super) fn fork(agent: &mut Agent, id: &str) -> Result<String, Error> {
    if id.is_empty() && !agent.session.is_saved() {
        return Err(Error::Session("there is nothing saved to fork yet".to_owned()));
    }
    let original = if id.is_empty() { agent.session.id.clone() } else { id.to_owned() };
    agent.open_session(&SessionChoice::Fork(original.clone()))?;
    Ok(format!("Forked session {original} into {}.", agent.session.id))
}

pub(super) fn rename(agent: &mut Agent, title: &str) -> Result<String, Error> {
    agent.session.rename(title)?;
    Ok(format!("Renamed session {} to {title}.", agent.session.id))
}

pub(super) fn new(agent: &mut Agent, _: &str) -> Result<String, Error> {
    agent.open_session(&SessionChoice::New)?;
    Ok(format!("Started session {}.", agent.session.id))
}
