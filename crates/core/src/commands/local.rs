//! Commands that run a tool without the model. `::` separates their arguments.

use codeauto_llm::ToolCall;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::tools::{Prepared, ReplacePairs, ToolError, Toolbox};

/// `None` if the arguments have the wrong shape.
pub(super) type LocalCall = Option<Result<(ToolCall, Box<dyn Prepared>), ToolError>>;

pub(super) fn ls(agent: &Agent, path: &str) -> LocalCall {
    call(&agent.tools.toolbox, "list_files", json!({"path": path}))
}

pub(super) fn grep(agent: &Agent, arguments: &str) -> LocalCall {
    // `Vec::new` is more likely a pattern than a search for `Vec` in a folder `new`.
    let with_path = arguments
        .rsplit_once("::")
        .filter(|(_, path)| agent.env.host.absolute(path.trim()).exists());
    let (pattern, path) = with_path.unwrap_or((arguments, ""));
    call(
        &agent.tools.toolbox,
        "grep_files",
        json!({"pattern": pattern.trim(), "path": path.trim()}),
    )
}

pub(super) fn read(agent: &Agent, path: &str) -> LocalCall {
    call(&agent.tools.toolbox, "read_file", json!({"path": path}))
}

pub(super) fn write(agent: &Agent, arguments: &str) -> LocalCall {
    call(&agent.tools.toolbox, "write_file", path_and_content(arguments)?)
}

pub(super) fn modify(agent: &Agent, arguments: &str) -> LocalCall {
    call(&agent.tools.toolbox, "modify_file", path_and_content(arguments)?)
}

pub(super) fn edit(_: &Agent, arguments: &str) -> LocalCall {
    replace(&arguments.splitn(3, "::").map(str::trim).collect::<Vec<_>>(), "First")
}

pub(super) fn patch(_: &Agent, arguments: &str) -> LocalCall {
    replace(&arguments.split("::").map(str::trim).collect::<Vec<_>>(), "All")
}

pub(super) fn cmd(agent: &Agent, arguments: &str) -> LocalCall {
    // In `cargo test parser::tests`, what comes before `::` is no folder.
    let with_folder = arguments.split_once("::").filter(|(folder, _)| {
        !folder.trim().contains(' ') || agent.env.host.absolute(folder.trim()).is_dir()
    });
    let (folder, command) = with_folder.unwrap_or(("", arguments));
    let command = Some(command.trim()).filter(|command| !command.is_empty())?;
    call(&agent.tools.toolbox, "run_command", json!({"command": command, "cwd": folder.trim()}))
}

fn path_and_content(arguments: &str) -> Option<Value> {
    arguments
        .split_once("::")
        .map(|(path, content)| json!({"path": path.trim(), "content": content.trim()}))
}

fn replace(arguments: &[&str], hits: &str) -> LocalCall {
    let (path, texts) = arguments.split_first()?;
    let (pairs @ [_, ..], []) = texts.as_chunks::<2>() else { return None };
    let mut tools = Toolbox::default();
    tools.add(ReplacePairs);
    call(&tools, "edit_file", json!({"path": path, "pairs": pairs, "hits": hits}))
}

fn call(tools: &Toolbox, name: &str, input: Value) -> LocalCall {
    let call = ToolCall::new("", name, input);
    Some(tools.prepare(&call).map(|prepared| (call, prepared)))
}
