//! Commands that show and change settings.

use std::path::Path;

use codeauto_llm::{ModelFacts, Usage};

use crate::agent::Agent;
use crate::base::Error;
use crate::base::text::{nearest_word, one_line, table};
use crate::env::Env;
use crate::mcp::ServerStatus;
use crate::settings::Settings;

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
                let error = one_line(&error.to_string(), 200);
                text.push_str(&format!("\nThe endpoint does not list its models: {error}"))
            }
        }
    }
    text
}

/// The choice holds for every project, so a name that may be wrong is saved only once it has answered.
/// A known one is saved even if it cannot be used yet, since its key may be the next thing to set.
pub(super) async fn model(agent: &mut Agent, name: &str) -> Result<String, Error> {
    let earlier = agent.env.settings.model_as_named.clone();
    let switched = agent.set("model", name);
    let is_in = |names: &[String]| names.iter().any(|other| other.eq_ignore_ascii_case(name));
    let is_known =
        ModelFacts::of(name).price.is_some() || is_in(&agent.env.settings.models.names());
    let offered = if is_known { Vec::new() } else { agent.list_models().await.unwrap_or_default() };
    if !is_known && !is_in(&offered) {
        switched?;
        agent.models.is_choice_unsaved = true;
        let nearest = nearest_word(name, offered.iter().map(String::as_str));
        let hint = nearest.map(|nearest| format!(" Did you mean {nearest}?")).unwrap_or_default();
        return Ok(format!(
            "The model is now {name}. That name is unknown, so it is saved only once it has answered.{hint}\n/model {earlier} goes back."
        ));
    }
    Settings::save(&agent.env.host, "model", name)?;
    let saved = format!("saved in {}", agent.env.host.user_settings().display());
    Ok(match switched {
        Ok(()) => format!("The model is now {name}, {saved}."),
        Err(error) => format!(
            "{name} is {saved}, but this session stays with {}: {error}",
            agent.env.settings.model
        ),
    })
}

pub(super) fn save_proven_model(agent: &mut Agent) {
    let Env { host, settings, events, .. } = &agent.env;
    if std::mem::take(&mut agent.models.is_choice_unsaved)
        && let Err(error) = Settings::save(host, "model", &settings.model_as_named)
    {
        events.warn(format!("The choice of the model cannot be saved: {error}"));
    }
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

pub(super) fn mcp(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let servers = agent.server_statuses();
    if servers.is_empty() {
        return Ok("(no MCP servers; add one with codeauto mcp add)".to_owned());
    }
    let row = |ServerStatus { name, state, detail }| (name, format!("{state}: {detail}"));
    Ok(table(servers.into_iter().map(row)))
}
