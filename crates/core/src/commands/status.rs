//! Commands that show and change settings.

use std::path::Path;

use codeauto_llm::Usage;

use crate::agent::Agent;
use crate::base::Error;
use crate::base::text::table;
use crate::mcp::ServerStatus;
use crate::settings::Settings;

pub(super) fn status(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let usage @ Usage { cache_read, output, .. } = agent.spend().usage;
    let tokens = format!("{} in ({cache_read} of them cached), {output} out", usage.prompt());
    let facts = [
        ("workspace", agent.env.host.workspace.display().to_string()),
        ("session", agent.session.id.clone()),
        ("enforced", agent.shell().describe_sandbox()),
        ("used", format!("{}: {tokens}", agent.spend())),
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
    Ok(format!("{files}\n\ndefaults < environment < project < user < flags\n{settings}"))
}

/// The model in use, and below it what else there is.
pub(super) async fn models(agent: &Agent) -> String {
    let (settings, offered) = (&agent.env.settings, agent.list_models().await);
    let mut text = settings.model.clone();
    for (heading, names) in
        [("In your settings", Ok(settings.models.names())), ("The endpoint offers", offered)]
    {
        match names {
            Ok(names) if names.is_empty() => {}
            Ok(names) => text.push_str(&format!("\n{heading}:\n  {}", names.join("\n  "))),
            Err(error) => {
                text.push_str(&format!("\nThe endpoint does not list its models: {error}"))
            }
        }
    }
    text
}

/// The choice is saved even if it cannot be used yet, since its key may be the next thing to set.
pub(super) fn model(agent: &mut Agent, name: &str) -> Result<String, Error> {
    Settings::save(&agent.env.host, "model", name)?;
    let saved = format!("saved in {}", agent.env.host.user_settings().display());
    Ok(match agent.set("model", name) {
        Ok(()) => format!("The model is now {name}, {saved}."),
        Err(error) => format!(
            "{name} is {saved}, but this session stays with {}: {error}",
            agent.env.settings.model
        ),
    })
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
    let rows = facts.into_iter().chain(denied).chain(allowed);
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

pub(super) fn mcp(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let servers = agent.server_statuses();
    if servers.is_empty() {
        return Ok("(no MCP servers; add one with codeauto mcp add)".to_owned());
    }
    let row = |ServerStatus { name, state, detail }| (name, format!("{state}: {detail}"));
    Ok(table(servers.into_iter().map(row)))
}
