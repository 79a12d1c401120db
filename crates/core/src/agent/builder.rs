use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use codeauto_llm::Provider;
use serde_json::Value;

use super::{Agent, Caller, Model, Steering, Supervisor};
use crate::event::Events;
use crate::host::Host;
use crate::learning::Learning;
use crate::mcp::Servers;
use crate::permissions::{Gate, PermissionFile};
use crate::session::{Session, SessionChoice};
use crate::settings::{Settings, Ui};
use crate::shell::Shell;
use crate::tools::{self, Toolbox};
use crate::{Error, Event, Spend, Tool};

/// Sets up an [`Agent`]. A clone builds another one like it.
#[must_use]
#[derive(Clone)]
pub struct AgentBuilder {
    workspace: PathBuf,
    variables: Vec<(OsString, OsString)>,
    settings: Vec<(String, Value)>,
    provider: Option<Arc<dyn Provider>>,
    supervisor: Option<Arc<dyn Supervisor>>,
    tools: Toolbox,
    events: Events,
    session: SessionChoice,
}

impl Agent {
    /// An agent for `workspace`, with the built-in tools and the user's settings.
    ///
    /// `variables` is the whole environment, for the agent and for its commands. Pass
    /// [`std::env::vars_os`], or at least `PATH` and one of `HOME` and `CODEAUTO_HOME`.
    pub fn builder(
        workspace: impl Into<PathBuf>,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> AgentBuilder {
        AgentBuilder {
            workspace: workspace.into(),
            variables: variables.into_iter().collect(),
            settings: Vec::new(),
            provider: None,
            supervisor: None,
            tools: Toolbox::default(),
            events: Events::new(drop),
            session: SessionChoice::New,
        }
    }
}

impl AgentBuilder {
    /// Sets a key of `settings.json`, with the strength of a command-line flag.
    pub fn setting(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings.push((key.to_owned(), value.into()));
        self
    }

    /// Uses this model, whatever the settings say.
    pub fn provider(mut self, provider: impl Provider + 'static) -> Self {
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
        let events = self.events;
        let host = Arc::new(Host::new(&self.workspace, self.variables)?);
        let permissions = PermissionFile::load(&host)?;
        let settings = Settings::load(&host, &self.settings, permissions.trusted)?;
        if !settings.held_back().is_empty() {
            let (keys, file) =
                (settings.held_back().join(", "), host.show(&host.project_settings()));
            events.warn(format!(
                "{file} sets {keys}, which takes effect only after `codeauto trust`."
            ));
        }
        let model = Model::connect(&settings, self.provider, self.supervisor.clone(), &events)?;
        let mut tools = tools::built_in(&host);
        tools.extend(self.tools);
        let (servers, shell) =
            (Servers::load(&host, permissions.trusted, &events)?, Shell::new(&host, &settings));
        let session = Session::open(&host, &self.session, &events)?;
        let gate = Gate::new(host.clone(), settings.rules.clone(), permissions, events.clone());
        let mut caller = Caller::new(gate, events.clone(), self.supervisor);
        caller.take_up(&session);
        Ok(Agent {
            host,
            settings,
            session,
            own_tools: tools.clone(),
            tools,
            servers,
            shell,
            caller,
            events,
            model,
            learning: Learning::default(),
            reported_window: None,
            steering: Steering::default(),
            mentions: Vec::new(),
            written: Vec::new(),
            recent_spend: Spend::default(),
        })
    }
}

#[doc(hidden)]
impl AgentBuilder {
    pub fn session(mut self, session: SessionChoice) -> Self {
        self.session = session;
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

    pub fn variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Adds settings that those given so far beat.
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
        Host::new(&self.workspace, self.variables.clone())
    }
}
