//! `/diff`, `/undo`, `/redo` and `/rewind`.

use crate::agent::Agent;
use crate::base::Error;
use crate::undo::Restored;

pub(super) const REWIND: &str = "[TURN [both | files | conversation]]";

pub(super) fn diff(agent: &mut Agent, _: &str) -> Result<String, Error> {
    agent.undo.diff(&agent.env, &mut agent.session)
}

pub(super) fn undo(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let restored = agent.undo.undo(&agent.env, &mut agent.session)?;
    Ok(finish(agent, restored))
}

pub(super) fn redo(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let restored = agent.undo.redo(&agent.env, &mut agent.session)?;
    Ok(finish(agent, restored))
}

pub(super) fn rewind(agent: &mut Agent, arguments: &str) -> Result<String, Error> {
    if arguments.is_empty() {
        return Ok(list_turns(&agent.turns()));
    }
    let (number, restores) = arguments.split_once(' ').unwrap_or((arguments, "both"));
    let (Ok(number), Ok(restores)) = (number.parse(), restores.trim().parse()) else {
        return Err(Error::Command(format!("Usage: /rewind {REWIND}")));
    };
    let restored = agent.undo.rewind(&agent.env, &mut agent.session, number, restores)?;
    Ok(finish(agent, restored))
}

fn list_turns(labels: &[String]) -> String {
    if labels.is_empty() {
        return "There are no turns yet.".to_owned();
    }
    let lines: String =
        (1..).zip(labels).map(|(number, label)| format!("{number:3}  {label}\n")).collect();
    format!("{lines}Go back to before one with /rewind {REWIND}")
}

fn finish(agent: &mut Agent, restored: Restored) -> String {
    if restored.has_rewound {
        agent.tools.load_seen_files(&agent.session);
    }
    restored.report
}
