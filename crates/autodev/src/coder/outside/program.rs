//! An outside coder as the user names it, and the command that starts it.

use std::fmt::{self, Display, Formatter};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use codeauto_core::internal::host::Host;
use codeauto_core::internal::shell::{AgentNeeds, Shell};
use codeauto_core::internal::text::one_line;
use codeauto_sys::process::{exchange, find_program};
use regex::Regex;

use super::presets::{PRESETS, Preset};
use super::trouble::{Trouble, TroubleKind};
use crate::coder::Role;
use crate::error::{Result, refuse};
use crate::plan::programs_of;
use crate::state::Budget;

const STATUS_TIMEOUT: Duration = Duration::from_secs(30);
/// In codeauto's own folder: what it writes as an ACP agent, and the secret files that it reads.
const OWN_STATE: [&str; 5] = ["cache", "memory", "projects", "todos", "tool-results"];
const OWN_SETTINGS: [&str; 4] = ["mcp-oauth.json", "mcp-tokens.json", "mcp.json", "settings.json"];

/// How the programs' settings name the variable that holds a key.
static KEY_VARIABLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?:env_key *= *["']|\{env:|"keyVariable" *: *")(\w+)"#).ok());

#[derive(Clone, PartialEq)]
pub(crate) enum Program {
    /// With the model to ask it for.
    Preset(&'static Preset, Option<String>),
    /// A shell command that speaks the Agent Client Protocol.
    Acp(String),
    /// A shell command that reads a prompt from stdin.
    Command(String),
}

/// What differs from one start of a program to the next.
pub(super) struct Start<'a> {
    pub(super) session: Option<&'a str>,
    pub(super) answer_file: &'a Path,
    pub(super) role: Role,
    /// The program may store the conversation.
    pub(super) is_kept: bool,
    /// The user wants no sandbox at all.
    pub(super) is_bypass: bool,
}

impl Program {
    /// `None` if it is no program's name.
    pub(in crate::coder) fn named(name: &str) -> Result<Option<Self>> {
        if let Some(preset) = PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name)) {
            return Ok(Some(Self::Preset(preset, None)));
        }
        let Some((kind, command)) = name.split_once(':') else { return Ok(None) };
        let program = match kind.to_lowercase().as_str() {
            "acp" => Self::Acp(command.trim().to_owned()),
            "cmd" => Self::Command(command.trim().to_owned()),
            _ => return Ok(None),
        };
        if command.trim().is_empty() {
            return refuse(format!("{kind}: needs a command after it, as in {kind}:my-agent."));
        }
        Ok(Some(program))
    }

    pub(in crate::coder) fn with_model(&self, model: &str) -> Result<Self> {
        match self {
            Self::Preset(preset, _) => Ok(Self::Preset(preset, Some(model.to_owned()))),
            _ => refuse(format!(
                "{self} cannot be asked for the model {model}. Put that in its command, or describe the model in the setting models."
            )),
        }
    }

    pub(super) fn command(
        &self,
        start: &Start<'_>,
        shell: &Shell,
        host: &Host,
    ) -> io::Result<Command> {
        let command = match self {
            Self::Acp(script) | Self::Command(script) => {
                codeauto_sys::process::shell(&from_users_workspace(script, host))
            }
            Self::Preset(preset, model) => {
                let mut command =
                    Command::new(locate(preset.name, shell).unwrap_or(preset.name.into()));
                let [on, off] = preset.own_sandbox;
                command.args(preset.arguments);
                command.args(if shell.sandbox.is_enforced() || start.is_bypass { off } else { on });
                if let Some(model) = model {
                    command.args(["--model", model]);
                }
                if let Some((flag, folder)) = preset.add_folder.zip(start.answer_file.parent()) {
                    command.arg(flag).arg(folder);
                }
                command.args(preset.forget.filter(|_| !start.is_kept));
                command
                    .args(start.session.iter().flat_map(|id| [preset.resume, id]))
                    .args(preset.last);
                command
            }
        };
        let mut command = shell.agent(command, &self.needs(host))?;
        command.env("CODEAUTO_ANSWER_FILE", start.answer_file);
        command.env("CODEAUTO_ROLE", start.role.to_string());
        // A program that goes by this variable would otherwise work where the user started the run.
        if let Some(folder) = command.get_current_dir().map(Path::to_owned) {
            command.env("PWD", folder);
        }
        Ok(command)
    }

    /// What the sandbox has to let it at. A command gets that for each program in it that we know.
    pub(super) fn needs(&self, host: &Host) -> AgentNeeds {
        let runs = |name: &str| match self {
            Self::Preset(preset, _) => preset.name == name,
            Self::Acp(script) | Self::Command(script) => {
                script.split(|c: char| !c.is_alphanumeric() && c != '.').any(|word| word == name)
            }
        };
        let mut files = AgentNeeds::default();
        for preset in PRESETS.iter().filter(|preset| runs(preset.name)) {
            for (variable, default, below) in preset.state {
                let folder = host.absolute(host.variable(variable).unwrap_or(default)).join(below);
                files.settings.extend(preset.settings.iter().map(|name| folder.join(name)));
                files.state.push(folder);
            }
            files.settings.extend(preset.files.iter().map(|path| host.absolute(path)));
            files.variables.extend(preset.variables.iter().map(|name| (*name).to_owned()));
            files.hosts.extend(preset.hosts);
        }
        if self.programs().iter().any(|program| Path::new(program).ends_with("codeauto")) {
            files.state.extend(OWN_STATE.map(|name| host.home.join(name)));
            files.settings.extend(OWN_SETTINGS.map(|name| host.home.join(name)));
            files.variables.push("CODEAUTO_*".to_owned());
            for provider in codeauto_llm::PRESETS.iter() {
                files
                    .variables
                    .extend(provider.key_variables.iter().map(|name| (*name).to_owned()));
                files.hosts.push(provider.base_url);
            }
            files.hosts.retain(|url| !url.starts_with("http://"));
        }
        // Most of the settings are folders, or do not exist.
        let texts = Vec::from_iter(
            files.settings.iter().filter_map(|file| std::fs::read_to_string(file).ok()),
        );
        for pattern in KEY_VARIABLE.iter() {
            let found = texts.iter().flat_map(|text| pattern.captures_iter(text));
            files.variables.extend(found.map(|found| found[1].to_owned()));
        }
        files
    }

    /// The shell command, with a program of the user's checkout named by its whole path.
    pub(crate) fn script(&self, host: &Host) -> String {
        match self {
            Self::Preset(preset, _) => preset.name.to_owned(),
            Self::Acp(script) | Self::Command(script) => from_users_workspace(script, host),
        }
    }

    pub(crate) fn reports_tokens(&self) -> bool {
        matches!(self, Self::Preset(..))
    }

    /// opencode does so only for the models whose price it knows.
    pub(crate) fn always_reports_cost(&self) -> bool {
        matches!(self, Self::Preset(preset, _) if preset.name == "claude")
    }

    /// Those that it is certain to start.
    fn programs(&self) -> Vec<String> {
        match self {
            Self::Preset(preset, _) => vec![preset.name.to_owned()],
            Self::Acp(script) | Self::Command(script) => programs_of(script),
        }
    }

    pub(super) fn check_is_installed(&self, shell: &Shell, host: &Host) -> Result<()> {
        for program in self.programs() {
            let is_there = match program.contains('/') {
                true => host.absolute(&program).exists(),
                false => locate(&program, shell).is_some(),
            };
            if !is_there {
                return refuse(match self {
                    Self::Preset(preset, _) => format!(
                        "{program} is not installed, or not on the PATH. Install it, as with npm install -g {}, and log in with `{}`.",
                        preset.package, preset.login
                    ),
                    _ => format!(
                        "{program} is not installed, and the coder {self} needs it. Install it, or give its whole path."
                    ),
                });
            }
        }
        Ok(())
    }

    /// A no may be wrong: it can have an endpoint that needs no login.
    pub(super) async fn says_it_is_logged_in(&self, shell: &Shell, host: &Host) -> bool {
        let Self::Preset(Preset { name, status: status @ [_, ..], .. }, _) = self else {
            return false;
        };
        let mut command = Command::new(locate(name, shell).unwrap_or(name.into()));
        command.args(*status);
        let Ok(command) = shell.agent(command, &self.needs(host)) else { return false };
        exchange(command, b"", STATUS_TIMEOUT).await.is_ok_and(|output| output.status.success())
    }

    pub(super) fn reports(&self) -> &'static str {
        match self {
            Self::Preset(Preset { reports_cost: true, .. }, _) => "tokens and cost",
            Self::Preset(..) => "tokens, but no cost",
            Self::Acp(_) => "no tokens, and need not report its cost",
            Self::Command(_) => "neither tokens nor cost",
        }
    }

    pub(super) fn check_budget(&self, budget: Budget) -> Result<()> {
        let (flag, cure) = match self {
            _ if budget.is_usual => return Ok(()),
            Self::Preset(preset, _) if preset.reports_cost || budget.usd.is_none() => return Ok(()),
            Self::Preset(..) => ("--budget-usd", "--budget-tokens or --budget-time"),
            _ if budget.usd.is_some() => ("--budget-usd", "--budget-time or --max-iterations"),
            _ if budget.tokens.is_some() => {
                ("--budget-tokens", "--budget-time or --max-iterations")
            }
            _ => return Ok(()),
        };
        refuse(format!(
            "{flag} cannot be kept, because {self} reports {}. Use {cure}.",
            self.reports()
        ))
    }

    /// The trouble, with what the user can do about it.
    pub(super) fn with_cure(&self, Trouble { kind, text }: &Trouble) -> String {
        match (kind, self) {
            (TroubleKind::Login, Self::Preset(preset, _)) => {
                format!(
                    "{self} is not logged in. Log in with `{}`, or mend its key, and run this again. It says: {text}",
                    preset.login
                )
            }
            (TroubleKind::Login, _) => {
                format!(
                    "{self} is not logged in. Log in to it, and run this again. It says: {text}"
                )
            }
            _ => format!(
                "{self} does not work. Try it by itself, and run this again. It says: {text}"
            ),
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preset(preset, None) => f.write_str(preset.name),
            Self::Preset(preset, Some(model)) => write!(f, "{} ({model})", preset.name),
            Self::Acp(script) => write!(f, "acp:{}", one_line(script, 60)),
            Self::Command(script) => write!(f, "cmd:{}", one_line(script, 60)),
        }
    }
}

fn locate(program: &str, shell: &Shell) -> Option<PathBuf> {
    let variable = |name| shell.variable(name).unwrap_or_default();
    find_program(program, variable("PATH").as_ref())
}

/// A program that is named by a relative path is the user's own file, which a copy may not have.
fn from_users_workspace(script: &str, host: &Host) -> String {
    let program = script.split_whitespace().next().unwrap_or_default();
    let is_relative = program.contains('/')
        && program.starts_with(|c: char| c == '.' || c.is_alphanumeric())
        && !program.contains(['=', ';', '|', '&', '>']);
    match shlex::try_quote(&host.workspace.to_string_lossy()) {
        Ok(workspace) if is_relative => format!("{workspace}/{script}"),
        _ => script.to_owned(),
    }
}
