//! `/diff`, `/undo`, `/redo` and `/rewind`.

use crate::agent::Agent;
use crate::base::Error;
use crate::undo::Restores;

pub(super) const REWIND: &str = "[TURN [both | files | conversation]]";

pub(super) fn diff(agent: &mut Agent, _: &str) -> Result<String, Error> {
    agent.diff()
}

pub(super) fn undo(agent: &mut Agent, _: &str) -> Result<String, Error> {
    agent.undo()
}

pub(super) fn redo(agent: &mut Agent, _: &str) -> Result<String, Error> {
    agent.redo()
}

pub(super) fn rewind(agent: &mut Agent, arguments: &str) -> Result<String, Error> {
    if arguments.is_empty() {
        let lines: String = agent
            .turns()
            .iter()
            .enumerate()
            .map(|(index, label)| format!("{:3}  {label}\n", index + 1))
            .collect();
        return Ok(if lines.is_empty() {
            "There are no turns yet.".to_owned()
        } else {
            format!("{lines}Go back to before one with /rewind {REWIND}")
        });
    }
    let (number, restores) = arguments.split_once(' ').unwrap_or((arguments, "both"));
    match (number.parse(), restores.trim().parse::<Restores>()) {
        (Ok(number), Ok(restores)) => agent.rewind(number, restores),
        _ => Err(Error::Command(format!("Usage: /rewind {REWIND}"))),
    }
}
