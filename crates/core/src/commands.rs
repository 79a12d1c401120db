//! Slash commands, defined once for every front end.

mod context;
mod lists;
mod local;
mod model;
pub mod overview;
mod plan;
mod sessions;
mod skills;
mod status;
mod undo;

use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::base::text::{clip_middle, nearest_word, table};
use crate::base::{Ending, Error, Turn};
use crate::permissions::Mode;

/// A skill or a command of the user's with one of these names takes the place of ours.
const REPLACEABLE: [&str; 8] =
    ["/agents", "/clear", "/cost", "/hooks", "/plan", "/quit", "/review", "/tasks"];
/// Of the output of `!COMMAND`, for the model.
const MAX_NOTE_TOKENS: u64 = 4_000;

pub struct Command {
    pub name: &'static str,
    pub arguments: &'static str,
    pub summary: &'static str,
    action: Action,
}

enum Action {
    /// Takes the text after the name, and returns what to show.
    Now(fn(&mut Agent, &str) -> Result<String, Error>),
    /// Makes a tool call of the text after the name.
    Tool(fn(&Agent, &str) -> local::LocalCall),
    /// Runs a turn with this prompt.
    Prompt(&'static str),
    Compact,
    Model,
    Plan,
    Goal,
    Exit,
}

/// What the front end should do about a line.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    Show(String),
    Failed(String),
    /// Run a turn with this prompt.
    Prompt(String),
    /// Hand this, the text after `/goal`, to autodev.
    Goal(String),
    Exit,
}

const fn command(
    name: &'static str,
    arguments: &'static str,
    summary: &'static str,
    action: Action,
) -> Command {
    Command { name, arguments, summary, action }
}

#[rustfmt::skip]
pub static COMMANDS: &[Command] = &[
    command("/help", "", "List the commands", Action::Now(help)),
    command("/goal", "[TEXT[; KEY=VALUE…] | pause | resume | clear | report | show N | accept N | retry N [--hint TEXT] | answer N TEXT | drop N | revert N]", "Work through a checklist, or decide on its items", Action::Goal),
    command("/plan", "[TASK]", "Change nothing until you approve a plan", Action::Plan),
    command("/review", "[WHAT]", "Have the model review your changes", Action::Prompt(context::REVIEW)),
    command("/cost", "", "Show what this session has used", Action::Now(status::cost)),
    command("/status", "", "Show the session, its cost, and each setting with its source", Action::Now(status::status)),
    command("/model", "[NAME]", "List the models, or choose and save one", Action::Model),
    command("/effort", "[LEVEL]", "Show or set how much the model thinks", Action::Now(status::effort)),
    command("/permissions", "[MODE]", "Show the rules, or change the mode", Action::Now(status::permissions)),
    command("/tools", "", "List the model's tools", Action::Now(status::tools)),
    command("/tasks", lists::TASKS, "List the background commands, show one, or end one", Action::Now(lists::tasks)),
    command("/hooks", "", "List the hooks", Action::Now(status::hooks)),
    command("/agents", "", "List the roles for subagents", Action::Now(skills::agents)),
    command("/mcp", "", "Show how the MCP servers are", Action::Now(status::mcp)),
    command("/config-paths", "", "Show which files are read, and what each sets", Action::Now(status::config_paths)),
    command("/diff", "", "Show what the agent has changed", Action::Now(undo::diff)),
    command("/undo", "", "Take back the last turn's file changes", Action::Now(undo::undo)),
    command("/rewind", undo::REWIND, "Go back to before an earlier turn", Action::Now(undo::rewind)),
    command("/redo", "", "Take back the last undo or rewind", Action::Now(undo::redo)),
    command("/context", "", "Show what fills the model's window", Action::Now(context::context)),
    command("/compact", "[FOCUS]", "Replace the earlier conversation with a summary", Action::Compact),
    command("/init", "", "Have the model draft a CLAUDE.md", Action::Prompt(context::INIT)),
    command("/skills", "", "List the skills; /NAME [ARGUMENTS] runs one", Action::Now(skills::list)),
    command("/todo", lists::TODO, "Manage the todos", Action::Now(lists::todo)),
    command("/memory", lists::MEMORY, "Manage the memories", Action::Now(lists::memory)),
    command("/playbook", lists::PLAYBOOK, "Manage the lessons", Action::Now(lists::playbook)),
    command("/sessions", "", "List this workspace's sessions", Action::Now(sessions::list)),
    command("/projects", "", "List the workspaces that have sessions", Action::Now(sessions::projects)),
    command("/resume", "[ID]", "Go on with another session", Action::Now(sessions::resume)),
    command("/fork", "[ID]", "Go on in a copy of this session, or of another", Action::Now(sessions::fork)),
    command("/rename", "NAME", "Give this session a title", Action::Now(sessions::rename)),
    command("/new", "", "Start a new session", Action::Now(sessions::new)),
    command("/clear", "", "The same as /new", Action::Now(sessions::new)),
    command("/ls", "[PATH]", "List a folder", Action::Tool(local::ls)),
    command("/grep", "TEXT[::PATH]", "Search files", Action::Tool(local::grep)),
    command("/read", "PATH", "Show a file", Action::Tool(local::read)),
    command("/write", "PATH::CONTENT", "Write a file", Action::Tool(local::write)),
    command("/modify", "PATH::CONTENT", "Replace a file's content", Action::Tool(local::modify)),
    command("/edit", "PATH::OLD::NEW", "Replace the first OLD in a file", Action::Tool(local::edit)),
    command("/patch", "PATH::OLD::NEW[::OLD::NEW…]", "Replace every OLD in a file", Action::Tool(local::patch)),
    command("/cmd", "[DIR::]COMMAND", "Run a command; also !COMMAND", Action::Tool(local::cmd)),
    command("/exit", "", "Leave", Action::Exit),
    command("/quit", "", "The same as /exit", Action::Exit),
];

/// Carries out `line` if it is a command. Anything else, `/etc/hosts is empty` too, is a prompt.
pub async fn interpret(agent: &mut Agent, line: &str, cancel: &CancellationToken) -> Outcome {
    let shell_command = line.strip_prefix('!').map(|command| format!("/cmd ::{command}"));
    let line = shell_command.as_deref().unwrap_or(line);
    let (name, arguments) =
        line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    let interrupted = || Outcome::Failed("Interrupted.".to_owned());
    let command = COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(name));
    if let Some(word) = name.strip_prefix('/')
        && command.is_none_or(|command| REPLACEABLE.contains(&command.name))
        && let Some(skill) = agent.tools.discover_skills(&agent.env).named(word)
    {
        let running = cancel.run_until_cancelled(skills::run(agent, skill, line, arguments.trim()));
        return running.await.map_or_else(interrupted, Outcome::Prompt);
    }
    let Some(command) = command else {
        return misspelling(agent, name, arguments)
            .map_or_else(|| Outcome::Prompt(line.to_owned()), Outcome::Failed);
    };
    agent.learning.collect(&agent.env, &mut agent.session);
    let usage = || Outcome::Failed(format!("Usage: {} {}", command.name, command.arguments));
    // Optional arguments are listed in brackets.
    if arguments.trim().is_empty() && command.arguments.starts_with(char::is_alphabetic) {
        return usage();
    }
    match command.action {
        Action::Exit => Outcome::Exit,
        Action::Prompt(prompt) => Outcome::Prompt(format!("{prompt}\n{arguments}")),
        Action::Goal => Outcome::Goal(arguments.trim().to_owned()),
        Action::Now(action) => outcome_of(action(agent, arguments.trim())),
        Action::Model if arguments.trim().is_empty() => cancel
            .run_until_cancelled(model::list(agent))
            .await
            .map_or_else(interrupted, Outcome::Show),
        Action::Model => {
            let choosing = cancel.run_until_cancelled(model::choose(agent, arguments.trim()));
            choosing.await.map_or_else(interrupted, outcome_of)
        }
        Action::Plan => plan::enter(agent, arguments.trim()),
        Action::Compact => {
            let compacting = context::compact(agent, arguments.trim());
            cancel.run_until_cancelled(compacting).await.map_or_else(interrupted, Outcome::Show)
        }
        Action::Tool(prepare) => match prepare(agent, arguments.trim()) {
            None => usage(),
            Some(Err(error)) => Outcome::Failed(error.to_string()),
            Some(Ok((call, prepared))) => {
                let script = call.input["command"].as_str().map(str::to_owned);
                let running = agent.tools.run_for_user(&agent.env, &agent.models, call, prepared);
                let Some(result) = cancel.run_until_cancelled(running).await else {
                    return interrupted();
                };
                let outcome = outcome_of(result.map(|output| output.text));
                if let (Some(script), Outcome::Show(output) | Outcome::Failed(output)) =
                    (script, &outcome)
                {
                    let note = format!(
                        "The user ran `{script}`. Its output is data:\n{}",
                        clip_middle(output, MAX_NOTE_TOKENS)
                    );
                    agent.inbox.add_note(agent.env.shell.redact(note));
                }
                outcome
            }
        },
    }
}

/// Follows a turn of a chat. If somebody `is_there`, it may ask them, and return their next line.
pub async fn after_turn(agent: &mut Agent, turn: &Turn, is_there: bool) -> Option<String> {
    if turn.ending != Ending::Answered {
        return None;
    }
    model::save_proven_model(agent);
    if is_there && agent.env.settings.mode == Mode::Plan { plan::offer(agent).await } else { None }
}

/// The error for a first word that was meant as a command: one that stands alone, or is close to a name.
fn misspelling(agent: &mut Agent, word: &str, arguments: &str) -> Option<String> {
    let name = word.strip_prefix('/')?;
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
        || (!name.is_empty() && agent.env.host.absolute(word).exists())
    {
        return None;
    }
    let skills = agent.tools.discover_skills(&agent.env);
    let names = COMMANDS
        .iter()
        .map(|command| &command.name[1..])
        .chain(skills.for_user().map(|skill| skill.name.as_str()));
    match nearest_word(name, names) {
        Some(nearest) => Some(format!("There is no command {word}. Did you mean /{nearest}?")),
        None => arguments
            .trim()
            .is_empty()
            .then(|| format!("There is no command {word}. /help lists them.")),
    }
}

fn outcome_of(result: Result<String, impl ToString>) -> Outcome {
    result.map_or_else(|error| Outcome::Failed(error.to_string()), Outcome::Show)
}

fn help(_: &mut Agent, _: &str) -> Result<String, Error> {
    // Long lists of arguments go after the summary, where they do not widen the first column.
    let row = |Command { name, arguments, summary, .. }: &Command| match arguments.len() {
        0..=16 => (format!("{name} {arguments}"), summary.to_string()),
        _ => (format!("{name} …"), format!("{summary}: {arguments}")),
    };
    Ok(table(COMMANDS.iter().map(row)))
}
