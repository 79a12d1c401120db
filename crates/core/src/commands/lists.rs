//! `/todo`, `/tasks`, `/memory` and `/playbook`.

use crate::agent::Agent;
use crate::base::Error;
use crate::base::text::count;
use crate::knowledge::memory::{Kind, Memories};
use crate::knowledge::todos::{Status, Todos, listing};
use crate::learning::{Delta, Playbook};

pub(super) const TODO: &str = "[list | add TEXT | done ID | undo ID | delete ID | clear]";
pub(super) const TASKS: &str = "[list | show ID | stop ID]";
pub(super) const MEMORY: &str = "[list [QUERY] | add TYPE::TITLE::CONTENT | delete ID]";
pub(super) const PLAYBOOK: &str = "[list | add LESSON | edit ID::LESSON | remove ID]";

const MAX_LISTED_MEMORIES: usize = 100;

fn verb_and_rest(arguments: &str) -> (String, &str) {
    let (verb, rest) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
    (verb.to_lowercase(), rest.trim())
}

fn usage(command: &str, arguments: &str) -> Error {
    Error::Command(format!("Usage: {command} {arguments}"))
}

pub(super) fn todo(agent: &mut Agent, arguments: &str) -> Result<String, Error> {
    let (todos, (verb, rest)) =
        (Todos::of(&agent.env.host, &agent.session.id), verb_and_rest(arguments));
    match verb.as_str() {
        "" | "list" => Ok(listing(&todos.all()?)),
        "add" => {
            let todo = todos.add(rest, None)?.to_string();
            agent.inbox.add_note(format!("The user has added a todo: {todo}"));
            Ok(todo)
        }
        "done" => Ok(todos.update(rest, Some(Status::Completed), None)?.to_string()),
        "undo" => Ok(todos.update(rest, Some(Status::Pending), None)?.to_string()),
        "delete" => Ok(format!("Deleted {}", todos.delete(rest)?)),
        "clear" => Ok(format!("Cleared {}.", count(todos.clear_completed()?, "completed todo"))),
        _ => Err(usage("/todo", TODO)),
    }
}

pub(super) fn tasks(agent: &mut Agent, arguments: &str) -> Result<String, Error> {
    let tasks = &agent.tools.tasks;
    let (verb, id) = verb_and_rest(arguments);
    let shown = match verb.as_str() {
        "show" => tasks.with(id, |task| format!("{}\n{}", task.summary(), task.output.text())),
        _ => tasks.answer(&format!("/tasks {arguments}")).ok_or_else(|| usage("/tasks", TASKS))?,
    };
    let shown = shown.map_err(|problem| Error::Command(format!("{problem} /tasks lists them.")))?;
    Ok(agent.env.shell.redact(shown))
}

pub(super) fn memory(agent: &mut Agent, arguments: &str) -> Result<String, Error> {
    let (memories, (verb, rest)) = (Memories::of(&agent.env), verb_and_rest(arguments));
    match (verb.as_str(), &rest.splitn(3, "::").map(str::trim).collect::<Vec<_>>()[..]) {
        ("" | "list", _) => Ok(memories.listing(rest, MAX_LISTED_MEMORIES)),
        ("add", [kind, title, content]) => {
            let types = "the type is one of user, feedback, project and reference";
            let kind: Kind = kind.parse().map_err(|_| Error::Command(types.to_owned()))?;
            Ok(format!("Saved memory {}", memories.save(kind, title, content, &[])?.id()))
        }
        ("delete", _) => memories.delete(rest),
        _ => Err(usage("/memory", MEMORY)),
    }
}

pub(super) fn playbook(agent: &mut Agent, arguments: &str) -> Result<String, Error> {
    let (playbook, (verb, rest)) = (Playbook::of(&agent.env), verb_and_rest(arguments));
    let known = |id: &str| {
        let id = id.trim().trim_start_matches("[bullet:").trim_end_matches(']');
        let found = playbook.bullets().iter().map(|bullet| bullet.id()).find(|known| known == id);
        found.ok_or_else(|| Error::Command(format!("there is no bullet with the id {id}")))
    };
    let delta = match (verb.as_str(), rest.split_once("::")) {
        ("" | "list", _) => {
            let mut lines = String::new();
            for bullet in playbook.bullets() {
                lines +=
                    &format!("{bullet}{}\n", if bullet.is_retired() { " [retired]" } else { "" });
            }
            return Ok(if lines.is_empty() { "(no lessons)".to_owned() } else { lines });
        }
        ("add", _) if !rest.is_empty() => {
            Delta::Add { section: "strategies".to_owned(), lesson: rest.to_owned() }
        }
        ("edit", Some((id, lesson))) if !lesson.trim().is_empty() => {
            Delta::Update { id: known(id)?, lesson: lesson.trim().to_owned() }
        }
        ("remove" | "delete", _) => Delta::Remove { id: known(rest)? },
        _ => return Err(usage("/playbook", PLAYBOOK)),
    };
    let line = playbook
        .apply(vec![delta])
        .map_err(|error| Error::Command(format!("the playbook cannot be changed: {error}")))?;
    Ok(line.unwrap_or_else(|| "Done.".to_owned()))
}
