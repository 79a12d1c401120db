use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use codeauto_llm::Provider;
use codeauto_sys::process::Mark;
use serde_json::Value;

use super::Agent;
use super::Steering;
use super::subagent::AskSubagent;
use super::tool_runner::ToolRunner;
use crate::base::host::GIT_PLACES;
use crate::base::mask::Mask;
use crate::base::{Error, Event, Events, Host};
use crate::browser::APP_VARIABLE;
use crate::env::Env;
use crate::mcp::Servers;
use crate::model::{Model, Supervisor};
use crate::permissions::{Bounds, Gate, PermissionFile};
use crate::seal::Seal;
use crate::session::{Session, SessionChoice};
use crate::settings::{Settings, Ui, warn_of_unused};
use crate::shell::{RunGuards, Shell, Tasks};
use crate::tools::{self, Origin, Tool, Toolbox};

/// Sets up an [`Agent`]. A clone builds another one like it.
#[must_use]
#[derive(Clone)]
pub struct AgentBuilder {
    workspace: PathBuf,
    /// A copy of the workspace to work in. The settings still come from the original.
    worktree: Option<PathBuf>,
    variables: Vec<(OsString, OsString)>,
    settings: Vec<(String, Value)>,
    provider: Option<Arc<dyn Provider>>,
    supervisor: Option<Arc<dyn Supervisor>>,
    guards: RunGuards,
    tools: Toolbox,
    /// Besides those in the user's and the project's files.
    servers: Vec<(String, Value)>,
    events: Events,
    session: SessionChoice,
    steering: Option<Steering>,
    is_unattended: bool,
    fixed_prompt: Option<&'static str>,
}

impl AgentBuilder {
    pub(super) fn new(workspace: PathBuf, variables: Vec<(OsString, OsString)>) -> Self {
        Self {
            workspace,
            worktree: None,
            variables,
            settings: Vec::new(),
            provider: None,
            supervisor: None,
            guards: RunGuards::default(),
            tools: Toolbox::default(),
            servers: Vec::new(),
            events: Events::new(drop),
            session: SessionChoice::New,
            steering: None,
            is_unattended: false,
            fixed_prompt: None,
        }
    }

    /// Sets a key of `settings.json`, with the strength of a command-line flag.
    pub fn setting(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings.push((key.to_owned(), value.into()));
        self
    }

    /// Uses this model, whatever the settings say. For its price and its window, its name is its
    /// [`origin`](Provider::origin), unless [`setting`](Self::setting) gives a `model`.
    pub fn provider(mut self, provider: impl Provider + 'static) -> Self {
        self.settings.insert(0, ("model".to_owned(), provider.origin().into()));
        self.provider = Some(Arc::new(provider));
        self
    }

    /// Adds a tool, or replaces the one with its name.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.tools.add(tool);
        self
    }

    /// Receives every [`Event`], and should return quickly. Without it, whatever would ask is denied.
    pub fn on_event(mut self, on_event: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.events = Events::new(on_event);
        self
    }

    /// Goes on with a stored conversation.
    pub fn resume(self, session_id: &str) -> Self {
        self.session(SessionChoice::Resume(session_id.to_owned()))
    }

    /// Reads the settings and opens the session. It makes no request.
    pub fn build(self) -> Result<Agent, Error> {
        let (host, events) = (Arc::new(self.host()?), self.events);
        let permissions = PermissionFile::load(&host)?;
        let settings = Settings::load(&host, &self.settings, permissions.trusted)?;
        let model = Model::connect(&settings, self.provider, self.supervisor, &events)?;
        warn_of_unused(&settings, &host, &events);
        if let Some(spec) =
            self.tools.listing().specs.iter().find(|spec| !tools::is_name(&spec.name))
        {
            return Err(Error::Settings(format!(
                "\"{}\" cannot name a tool. Use up to {} letters, digits, _ and -.",
                spec.name,
                tools::MAX_NAME_BYTES
            )));
        }
        let env = Env::new(host, settings, Arc::new(self.guards), events);
        let tasks = Tasks::default();
        let mut toolbox = tools::built_in(&env, &tasks, AskSubagent);
        let mut servers = Servers::default();
        if self.fixed_prompt.is_some() {
            let has_pages = env.host.variable(APP_VARIABLE).is_some();
            toolbox.retain(|name| match name {
                "browser" => has_pages,
                _ => ["grep_files", "list_files", "read_file"].contains(&name),
            });
        } else {
            servers = Servers::load(&env, permissions.trusted, &self.servers)?;
        }
        toolbox.extend(self.tools.marked(Origin::Added));
        let session = Session::open(&env.host, &self.session, &env.events)?;
        let rules = env.settings.rules.clone();
        let bounds = env.guards.seal.clone().map(|seal| seal as Arc<dyn Bounds>);
        let gate = Gate::new(env.host.clone(), rules, permissions, env.events.clone(), bounds);
        let mut agent = Agent::new(
            env,
            session,
            model,
            ToolRunner::new(toolbox, servers, Arc::new(gate), tasks),
        );
        agent.tools.is_unattended = self.is_unattended;
        agent.tools.fixed_prompt = self.fixed_prompt;
        agent.inbox.steering = self.steering.unwrap_or_default();
        Ok(agent)
    }
}

/// For codeauto's own front ends.
#[doc(hidden)]
impl AgentBuilder {
    pub fn session(mut self, session: SessionChoice) -> Self {
        self.session = session;
        self
    }

    /// Each agent that is built takes its words from this, in place of one of its own.
    pub fn steering(mut self, steering: Steering) -> Self {
        self.steering = Some(steering);
        self
    }

    /// What the user has typed for an agent of this builder's, and none has heard yet.
    pub fn take_steering(&self) -> Vec<String> {
        self.steering.as_ref().map(Steering::take).unwrap_or_default()
    }

    /// Nobody will answer a question, so the model is not offered `ask_user`.
    pub fn unattended(mut self) -> Self {
        self.is_unattended = true;
        self
    }

    /// The agent has this system prompt, and of the built-in tools only those that read files or pages. It hears no
    /// instructions, skills, memories or lessons, which another agent could have written.
    pub fn only_reading(mut self, system_prompt: &'static str) -> Self {
        self.fixed_prompt = Some(system_prompt);
        self
    }

    pub fn supervisor(mut self, supervisor: impl Supervisor + 'static) -> Self {
        self.supervisor = Some(Arc::new(supervisor));
        self
    }

    pub fn workspace(mut self, workspace: impl Into<PathBuf>) -> Self {
        self.workspace = workspace.into();
        self
    }

    /// Files and folders that the sandbox, if it can, keeps commands from writing.
    pub fn protecting(mut self, files: Vec<PathBuf>) -> Self {
        self.guards.protected = files;
        self
    }

    /// Secret files that the sandbox does not hide from builds and tests, unless a rule denies them.
    pub fn sharing(mut self, files: Vec<PathBuf>) -> Self {
        self.guards.shared = files;
        self
    }

    /// Variables that commands get also in a seal.
    pub fn giving(mut self, variables: Vec<(String, String)>) -> Self {
        self.guards.variables = variables;
        self
    }

    /// Marks each command, so that what it leaves running can be ended.
    pub fn marking(mut self, mark: Mark) -> Self {
        self.guards.mark = Some(mark);
        self
    }

    /// Holds commands and tools to what the seal allows.
    pub fn sealed(mut self, seal: Option<Arc<Seal>>) -> Self {
        self.guards.seal = seal;
        self
    }

    /// Keeps these secrets out of all that a model is sent.
    pub fn masking(mut self, mask: Mask) -> Self {
        self.guards.mask = mask;
        self
    }

    /// Works in a copy of the workspace, with the settings, the trust and the lessons of the original.
    pub fn worktree(mut self, worktree: impl Into<PathBuf>) -> Self {
        self.worktree = Some(worktree.into());
        self
    }

    /// Adds an MCP server, given as in `mcp.json`.
    pub fn server(mut self, name: &str, config: Value) -> Self {
        self.servers.push((name.to_owned(), config));
        self
    }

    pub fn variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Adds settings that are weaker than those given so far.
    pub fn weaker_settings(mut self, settings: Vec<(String, Value)>) -> Self {
        self.settings.splice(..0, settings);
        self
    }

    pub fn given_settings(&self) -> &[(String, Value)] {
        &self.settings
    }

    /// Whether the `ui` setting asks for the full screen.
    pub fn wants_tui(&self) -> Result<bool, Error> {
        Ok(Settings::load(&self.host()?, &self.settings, false)?.ui == Ui::Tui)
    }

    pub fn host(&self) -> Result<Host, Error> {
        let host = Host::new(&self.workspace, self.variables.clone())?;
        let Some(worktree) = &self.worktree else { return Ok(host) };
        // These would lead git from the copy back to the original.
        let mut variables = self.variables.clone();
        variables.retain(|(name, _)| !GIT_PLACES.iter().any(|place| name == place));
        let copy = Host::new(worktree, variables)?;
        Ok(Host { project: host.project, repository: host.repository, ..copy })
    }

    /// The settings and the shell that an agent would have. It needs no model.
    pub fn survey(&self) -> Result<(Settings, Shell), Error> {
        let host = Arc::new(self.host()?);
        let settings = Settings::load(&host, &self.settings, PermissionFile::load(&host)?.trusted)?;
        let shell = Shell::new(&host, &settings, &self.guards);
        Ok((settings, shell))
    }
}
