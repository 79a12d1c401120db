//! `/skills`, `/agents`, and `/NAME` for a skill or for one of the user's own commands.

use codeauto_llm::ToolCall;
use serde_json::json;

use crate::agent::Agent;
use crate::base::Error;
use crate::base::text::{clip, one_line, table};
use crate::knowledge::skills::{Kind, Skill};

pub(super) fn list(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let skills = agent.tools.discover_skills(&agent.env);
    let rows = Vec::from_iter(skills.for_user().map(|skill| {
        let is_loaded = agent.session.conversation.standing_notes.contains_key(&skill.topic());
        let mark = if is_loaded { " [loaded]" } else { "" };
        (format!("{}{mark}", skill.name), clip(&skill.description, 100))
    }));
    Ok(if rows.is_empty() { "(no skills)".to_owned() } else { table(rows) })
}

pub(super) fn agents(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let skills = agent.tools.discover_skills(&agent.env);
    let mut lines = Vec::new();
    for role in skills.0.iter().filter(|skill| skill.kind == Kind::Agent) {
        lines.push(format!("{}  ({})", role.name, agent.env.host.show(&role.file)));
        lines.push(format!("  {}", one_line(&role.description, 200)));
        for (label, tools) in [("only", &role.tools), ("never", &role.disallowed_tools)] {
            lines.extend((!tools.is_empty()).then(|| format!("  {label}: {}", tools.join(", "))));
        }
    }
    Ok(if lines.is_empty() {
        "(no agents; each is a file in .claude/agents)".to_owned()
    } else {
        lines.join("\n")
    })
}

/// Returns the prompt for `line`. A command is its own prompt, and a skill stays in force.
pub(super) async fn run(agent: &mut Agent, skill: &Skill, line: &str, arguments: &str) -> String {
    skill.warn_of_hooks(&agent.env.events);
    let body = with_outputs(agent, &skill.expanded(Some(arguments))).await;
    if skill.kind == Kind::Command {
        return body;
    }
    agent.inform(&skill.topic(), &skill.loaded(&body));
    line.to_owned()
}

/// Puts each command's output in the place of its `` !`COMMAND` ``.
async fn with_outputs(agent: &Agent, mut body: &str) -> String {
    let mut text = String::new();
    while let Some((before, rest)) = body.split_once("!`")
        && let Some((command, after)) = rest.split_once('`')
    {
        text.push_str(before);
        // Otherwise it is the end of some code, such as `vec!`.
        if !text.is_empty() && !text.ends_with(char::is_whitespace) {
            text.push_str("!`");
            body = rest;
            continue;
        }
        let call = ToolCall::new("", "run_command", json!({"command": command}));
        let output = agent.tools.run_for_file(&agent.env, &agent.models, call).await;
        let output = output.map_or_else(|error| error.to_string(), |output| output.text);
        text.push_str(agent.env.shell.redact(output).trim_end());
        body = after;
    }
    text + body
}
