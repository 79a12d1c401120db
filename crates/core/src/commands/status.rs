//! Commands that show and change settings.

use std::path::Path;

use codeauto_llm::Usage;

use crate::agent::Agent;
use crate::base::Error;
use crate::base::text::table;
use crate::env::Env;
use crate::mcp::ServerStatus;

pub(super) fn status(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let facts = [
        ("workspace", agent.env.host.workspace.display().to_string()),
        ("session", agent.session.id.clone()),
        ("enforced", agent.shell().sandbox.describe()),
        ("used", cost(agent, "")?),
    ];
    let facts = facts.map(|(name, value)| (name.to_owned(), value));
    Ok(table([&facts, &agent.env.settings.report[..]].concat()))
}

pub(super) fn config_paths(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let host = &agent.env.host;
    let row = |name: &str, path: &Path| {
        let remark = if path.exists() { "" } else { "  (not there)" };
        (name.to_owned(), format!("{}{remark}", path.display()))
    };
    let files = table([
        row("home", &host.home),
        row("user settings", &host.user_settings()),
        row("project settings", &host.project_settings()),
        row("permissions", &host.permissions()),
        row("MCP servers", &host.home.join("mcp.json")),
        row("session", &agent.session.path()),
    ]);
    let settings = table(agent.env.settings.report.clone());
    Ok(format!(
        "{files}\n\ndefaults < Claude Code < environment < project < user < flags\n{settings}"
    ))
}

pub(super) fn cost(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let usage @ Usage { cache_read, output, .. } = agent.spend().usage;
    Ok(format!(
        "{}: {} in ({cache_read} of them cached), {output} out",
        agent.spend(),
        usage.prompt()
    ))
}

pub(super) fn effort(agent: &mut Agent, level: &str) -> Result<String, Error> {
    agent.set("thinking", level)?;
    Ok(format!("Thinking: {}", agent.env.settings.effort))
}

pub(super) fn permissions(agent: &mut Agent, mode: &str) -> Result<String, Error> {
    agent.set("permissionMode", mode)?;
    let policy = agent.tools.gate.policy(agent.env.settings.mode);
    let facts = [
        ("mode", policy.mode.to_string()),
        ("project", if policy.trusted { "trusted" } else { "not trusted" }.to_owned()),
        ("file", agent.env.host.permissions().display().to_string()),
    ];
    let denied = policy.rules.deny.iter().map(|rule| ("deny", rule.to_string()));
    let allowed = policy.rules.allow.iter().map(|rule| ("allow", rule.to_string()));
    let asking = policy.rules.ask.iter().map(|rule| ("ask", rule.to_string()));
    let rows = facts.into_iter().chain(denied).chain(asking).chain(allowed);
    Ok(table(rows.map(|(name, value)| (name.to_owned(), value))))
}

pub(super) fn tools(agent: &mut Agent, _: &str) -> Result<String, Error> {
    agent.tools.discover_skills(&agent.env);
    agent.tools.choose_offer(&agent.env, &agent.session);
    let first_sentence =
        |text: &str| text.split_inclusive(". ").next().unwrap_or(text).trim_end().to_owned();
    let tools = agent.tool_specs().iter();
    Ok(table(tools.map(|tool| (tool.name.clone(), first_sentence(&tool.description)))))
}

pub(super) fn hooks(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let Env { settings, host, .. } = &agent.env;
    let mut rows = settings.hooks.rows();
    for name in &settings.hooks.unsupported {
        rows.push((name.clone(), "is not supported, and never runs".to_owned()));
    }
    for file in
        settings.files().iter().filter(|file| file.held_back.iter().any(|key| key == "hooks"))
    {
        rows.push((
            host.show(&file.path),
            "has hooks that run only after `codeauto trust`".to_owned(),
        ));
    }
    Ok(if rows.is_empty() { "(no hooks)".to_owned() } else { table(rows) })
}

pub(super) fn mcp(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let servers = agent.server_statuses();
    if servers.is_empty() {
        return Ok("(no MCP servers; add one with codeauto mcp add)".to_owned());
    }
    let row = |ServerStatus { name, state, detail }| (name, format!("{state}: {detail}"));
    Ok(table(servers.into_iter().map(row)))
}
