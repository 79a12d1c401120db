//! The agent: a model, some tools, a permission gate and a session.
//!
//! [`turn`] is the loop. It has [`reply`] ask the model, and [`calls`] run what the model calls.

mod builder;
mod calls;
mod fallback;
mod prompt;
mod reply;
mod steering;
mod subagent;
mod tags;
mod turn;

use std::path::PathBuf;
use std::sync::Arc;

use codeauto_llm::{Message, ProviderError, ToolSpec};

use serde_json::Value;

pub use self::builder::AgentBuilder;
pub(crate) use self::calls::Caller;
pub use self::steering::Steering;
use crate::base::{Error, Events, Host, Spend};
use crate::hooks::HookState;
use crate::learning::Learning;
use crate::mcp::Servers;
use crate::model::Model;
use crate::permissions::Gate;
use crate::session::{self, Listing, Record, Session, SessionChoice};
use crate::settings::Settings;
use crate::shell::Shell;
use crate::tools::Toolbox;

/// One conversation with a model that can act in a workspace.
///
/// It needs a Tokio runtime with I/O and time enabled. Dropping it ends the commands that it started.
pub struct Agent {
    pub(crate) host: Arc<Host>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) session: Session,
    /// `own_tools`, and those of the servers.
    pub(crate) tools: Toolbox,
    pub(crate) own_tools: Toolbox,
    pub(crate) servers: Servers,
    shell: Shell,
    pub(crate) caller: Caller,
    pub(crate) events: Events,
    pub(crate) model: Model,
    /// The main model, while the fallback stands in for it.
    resting: Option<(Arc<Settings>, Model)>,
    pub(crate) learning: Learning,
    pub(crate) hooks: HookState,
    pub(crate) is_subagent: bool,
    /// The window that the provider named when it refused a request, if that is the smaller one.
    pub(crate) reported_window: Option<u64>,
    steering: Steering,
    /// The files to attach to the next prompt.
    mentions: Vec<String>,
    /// The files that tools have written in this turn. Its checkpoint has them even if git ignores them.
    pub(crate) written: Vec<PathBuf>,
    /// Since the turn began.
    pub(crate) recent_spend: Spend,
}

/// What an agent stands on, and can share with its subagents.
struct Basis {
    host: Arc<Host>,
    settings: Arc<Settings>,
    model: Model,
    shell: Shell,
    gate: Arc<Gate>,
    events: Events,
}

impl Agent {
    fn new(basis: Basis, tools: Toolbox, session: Session) -> Self {
        let Basis { host, settings, model, shell, gate, events } = basis;
        let mut caller = Caller::new(gate, events.clone(), model.supervisor.clone());
        caller.take_up(&session);
        Self {
            host,
            settings,
            session,
            own_tools: tools.clone(),
            tools,
            servers: Servers::default(),
            shell,
            caller,
            events,
            model,
            resting: None,
            learning: Learning::default(),
            hooks: HookState::default(),
            is_subagent: false,
            reported_window: None,
            steering: Steering::default(),
            mentions: Vec::new(),
            written: Vec::new(),
            recent_spend: Spend::default(),
        }
    }

    /// Runs the `SessionEnd` hooks, and ends the MCP servers politely. Dropping the agent does neither.
    pub async fn close(&mut self) {
        self.hook_session_end("other").await;
        self.stop_servers().await;
    }

    /// What [`AgentBuilder::resume`] takes to go on with this conversation later.
    pub fn session_id(&self) -> &str {
        &self.session.id
    }

    /// What the whole conversation has used.
    pub fn spend(&self) -> Spend {
        self.session.conversation.spend
    }

    /// Counts a request that was made outside the conversation.
    pub(crate) fn count_aside(&mut self, Spend { usage, cost }: Spend) {
        self.recent_spend.add(usage, cost);
        self.start_session();
        self.session.record(Record::Aside { usage, cost });
    }
}

#[doc(hidden)]
impl Agent {
    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn tool_specs(&self) -> &[ToolSpec] {
        self.tools.specs()
    }

    pub fn sessions(&self) -> Vec<Listing> {
        session::list(&self.host)
    }

    pub fn sessions_of_all_workspaces(&self) -> Vec<Listing> {
        session::list_all(&self.host)
    }

    pub fn messages(&self) -> &[Message] {
        &self.session.conversation.messages
    }

    /// Finds out whether the model answers, for a few tokens.
    pub async fn ping(&self) -> Result<(), ProviderError> {
        self.model.ask_aside("Answer in one word.", "Are you there?".to_owned(), 16).await.map(drop)
    }

    /// Ends the commands that run in the background.
    pub fn end_tasks(&mut self) {
        self.caller.end_tasks();
    }

    /// A command as the agent's own are started: without the model's key, and with nobody to wait for.
    pub fn shell(&self) -> Shell {
        self.shell.clone()
    }

    /// Changes a setting for the rest of the run. If that fails, nothing has changed.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> Result<(), Error> {
        let settings = self.settings.with(&self.host, key, value.into())?;
        if key == "model" {
            self.model =
                Model::connect(&settings, None, self.model.supervisor.clone(), &self.events)?;
            self.reported_window = None;
        }
        self.shell = Shell::new(&self.host, &settings);
        self.settings = Arc::new(settings);
        Ok(())
    }

    /// Leaves this conversation for another. If that fails, nothing has changed.
    pub(crate) fn open_session(&mut self, choice: &SessionChoice) -> Result<(), Error> {
        self.session = Session::open(&self.host, choice, &self.events)?;
        self.caller.take_up(&self.session);
        Ok(())
    }
}
