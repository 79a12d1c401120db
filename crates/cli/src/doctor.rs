//! `codeauto doctor`: tries each thing that codeauto depends on, and says how to mend what fails.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use anstyle::Style;
use codeauto_core::internal::ToolSupport;
use codeauto_core::internal::mcp::{ServerState, ServerStatus};
use codeauto_core::internal::settings::{FileReport, unknown_keys};
use codeauto_core::internal::skills::Kind;
use codeauto_core::{Agent, AgentBuilder, Ending, Event};

use crate::console;
use crate::drive::listen;
use crate::failure::{Exit, Failure};
use crate::render::{Span, style};

const PING_TIMEOUT: Duration = Duration::from_secs(60);
const UNREAD_FILES: [(&str, &str); 7] = [
    ("~/.claude.json", "Add its MCP servers with codeauto mcp add."),
    ("~/.claude/plugins", "Add a plugin's skills with codeauto skills add."),
    (".claude/output-styles", "Use appendSystemPrompt."),
    ("~/.codex/config.toml", "Set its model and MCP servers in codeauto."),
    (".codex/config.toml", "Set its model and MCP servers in codeauto."),
    ("~/.codex/rules", "Write its rules under permissions."),
    ("/etc/claude-code/managed-settings.json", "Copy its rules and hooks into your settings."),
];

enum Finding {
    Fine(String),
    /// codeauto works, with less.
    Lacking(String),
    Broken(String),
}

pub async fn run(builder: AgentBuilder) -> Result<Exit, Failure> {
    let mut exit = Exit::Done;
    let mut report = |name: &str, finding| {
        let (mark, style, detail) = match finding {
            Finding::Fine(detail) => ("ok  ", style::GOOD, detail),
            Finding::Lacking(detail) => ("warn", style::WARNING, detail),
            Finding::Broken(detail) => {
                exit = Exit::Failed;
                ("FAIL", style::ERROR, detail)
            }
        };
        console::print(&[
            Span::new(mark, style),
            Span::line(&format!("  {name}: {}", detail.replace('\n', "\n      ")), Style::new()),
        ])
    };
    // With the mock, everything but the model can be tried even where none is configured.
    let builder = builder.setting("maxRetries", 0);
    let offline =
        listen(builder.clone().setting("model", "mock").setting("permissionMode", "auto"));
    match &offline {
        Ok((agent, _)) => report("settings", settings(agent))?,
        Err(error) => report("settings", Finding::Broken(error.to_string()))?,
    }
    report("git", git())?;
    if let Ok((mut agent, mut events)) = offline {
        for (name, finding) in set_up(&mut agent) {
            report(&name, finding)?;
        }
        while let Ok(Event::Warning(warning)) = events.try_recv() {
            report("not read", Finding::Lacking(warning))?;
        }
        agent.start_servers();
        match try_model(builder).await {
            Ok((model, support)) => {
                report("endpoint", Finding::Fine(format!("{model} answers")))?;
                report("tools", tools(support))?;
            }
            Err(problem) => report("endpoint", Finding::Broken(problem))?,
        }
        report("sandbox", sandbox(&agent))?;
        agent.wait_for_servers().await;
        for ServerStatus { name, state, detail } in agent.server_statuses() {
            let finding =
                if state == ServerState::Connected { Finding::Fine } else { Finding::Broken };
            report(&format!("MCP server {name}"), finding(detail))?;
        }
        agent.refresh_tools().await;
        if let Some(idle) = agent.idle_rules() {
            report("rules", Finding::Lacking(idle))?;
        }
        agent.close().await;
    }
    Ok(exit)
}

fn settings(agent: &Agent) -> Finding {
    match unknown_keys(agent.host()) {
        Ok(keys) if keys.is_empty() => Finding::Fine("all files can be read".to_owned()),
        Ok(keys) => Finding::Lacking(format!(
            "these keys are unknown, and passed over:\n{}",
            keys.join("\n")
        )),
        Err(error) => Finding::Broken(error.to_string()),
    }
}

/// What has been read of the files that the user has for codeauto and for other agents, and what has not.
fn set_up(agent: &mut Agent) -> Vec<(String, Finding)> {
    let (skills, host, mut findings) = (agent.skills(), agent.host(), Vec::new());
    for FileReport { path, held_back, unused, .. } in agent.settings().files() {
        let lacks = [("until `codeauto trust`", held_back), ("in any case", unused)]
            .into_iter()
            .filter(|(_, keys)| !keys.is_empty());
        let lacks = String::from_iter(
            lacks.map(|(when, keys)| format!("\nnot used {when}: {}", keys.join(", "))),
        );
        let finding = if lacks.is_empty() { Finding::Fine } else { Finding::Lacking };
        findings.push((host.show(path), finding(format!("read{lacks}"))));
    }
    let mut lists = vec![(
        "instructions".to_owned(),
        Vec::from_iter(agent.instruction_files().iter().map(|file| host.show(file))),
    )];
    lists.push(("hooks".to_owned(), agent.settings().describe_hooks()));
    for kind in [Kind::Skill, Kind::Command, Kind::Agent] {
        let names =
            skills.iter().filter(|skill| skill.kind == kind).map(|skill| skill.name.clone());
        lists.push((format!("{kind}s"), names.collect()));
    }
    for (name, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
        findings.push((name, Finding::Fine(list.join(", "))));
    }
    for key in BTreeSet::from_iter(skills.iter().flat_map(|skill| &skill.unused)) {
        let names = Vec::from_iter(
            skills
                .iter()
                .filter(|skill| skill.unused.contains(key))
                .map(|skill| skill.name.as_str()),
        );
        findings.push((
            format!("front matter {key}"),
            Finding::Lacking(format!("not used in {}", names.join(", "))),
        ));
    }
    for (path, cure) in UNREAD_FILES.iter().filter(|(path, _)| host.absolute(path).exists()) {
        findings.push((path.to_string(), Finding::Lacking(format!("not read. {cure}"))));
    }
    findings
}

/// Makes one small request. Returns the model's name, and what it made of a tool.
async fn try_model(builder: AgentBuilder) -> Result<(String, ToolSupport), String> {
    let agent = builder.build().map_err(|error| error.to_string())?;
    match tokio::time::timeout(PING_TIMEOUT, agent.try_model()).await {
        Ok(Ok(support)) => Ok((agent.settings().model.clone(), support)),
        Ok(Err(error)) => Err(Ending::Failed(error).to_string()),
        Err(_) => Err(format!(
            "no answer in {PING_TIMEOUT:?}. Check the network and the baseUrl setting."
        )),
    }
}

fn tools(support: ToolSupport) -> Finding {
    let problem = match support {
        ToolSupport::Calls => return Finding::Fine("the model can call them".to_owned()),
        ToolSupport::Dropped => {
            "the server drops them, because the model's template has none. Load a model that has tools. Until then a few are described in the prompt, as with --tool-calls text."
        }
        ToolSupport::Unparsed => {
            "the model writes its calls as text that is not read. Turn on the server's parser for them, or try --tool-calls text."
        }
        ToolSupport::NotCalled => {
            "the model was asked to call one, and answered in words. It may not be able to change any file. Try --tool-calls text, or another model."
        }
    };
    Finding::Lacking(problem.to_owned())
}

fn git() -> Finding {
    let ask = |arguments: &[&str]| {
        Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())
    };
    match (ask(&["--version"]), ask(&["var", "GIT_COMMITTER_IDENT"])) {
        (None, _) => Finding::Broken("not found. Install git 2.25 or later: autodev needs it.".to_owned()),
        (Some(_), None) => Finding::Lacking("it has no identity, so autodev cannot commit. Set user.name and user.email with git config --global.".to_owned()),
        (Some(version), Some(_)) => Finding::Fine(String::from_utf8_lossy(&version.stdout).trim().to_owned()),
    }
}

fn sandbox(agent: &Agent) -> Finding {
    let shell = agent.shell();
    if !shell.sandbox.is_enforced() {
        return Finding::Lacking(shell.sandbox.describe());
    }
    match shell.command("true", &agent.host().workspace).and_then(|mut command| command.output()) {
        Ok(output) if output.status.success() => Finding::Fine(shell.sandbox.describe()),
        Ok(output) => Finding::Broken(format!(
            "{}Choose another with the sandbox setting.",
            String::from_utf8_lossy(&output.stderr)
        )),
        Err(error) => Finding::Broken(format!("{error}. Choose another with the sandbox setting.")),
    }
}
