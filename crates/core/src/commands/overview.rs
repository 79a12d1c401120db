//! The facts that a front end keeps on the screen.

use std::sync::Arc;

use codeauto_llm::ModelFacts;

use crate::agent::Agent;
use crate::base::host::git_folders;
use crate::base::{Event, Host, Spend};
use crate::knowledge::todos::{Todo, Todos};
use crate::permissions::Mode;
use crate::shell::Tasks;

#[derive(Debug, Clone, Default)]
pub struct Overview {
    /// With `~` for the user's home.
    pub workspace: String,
    pub branch: Option<String>,
    pub model: String,
    pub mode: Mode,
    pub context_tokens: u64,
    pub window: u64,
    pub spend: Spend,
    pub todos: Vec<Todo>,
    pub tasks: Tasks,
    /// The turn waits for a command, which the user can send to the background.
    pub runs_command: bool,
    session: String,
    facts: Option<ModelFacts>,
    host: Option<Arc<Host>>,
}

impl Overview {
    pub fn of(agent: &Agent) -> Self {
        let host = &agent.env.host;
        let below_home =
            host.user_home.as_ref().and_then(|home| host.workspace.strip_prefix(home).ok());
        let mut overview = Self {
            workspace: below_home.map_or_else(
                || host.workspace.display().to_string(),
                |rest| format!("~/{}", rest.display()),
            ),
            model: agent.env.settings.model.clone(),
            mode: agent.env.settings.mode,
            context_tokens: agent.context_usage().used,
            window: agent.models.window(),
            spend: agent.spend(),
            tasks: agent.tasks(),
            facts: Some(agent.env.settings.facts),
            host: Some(host.clone()),
            session: agent.session.id.clone(),
            ..Self::default()
        };
        overview.look_again();
        overview
    }

    /// Keeps up during a turn, while the agent cannot be asked.
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::Reply { usage, .. } => {
                self.context_tokens = usage.total();
                self.spend.add(*usage, self.facts.and_then(|facts| facts.cost(*usage)));
            }
            Event::ToolStarted { call, .. } => self.runs_command = call.name == "run_command",
            Event::ToolFinished { .. } => {
                self.runs_command = false;
                self.look_again();
            }
            _ => {}
        }
    }

    /// Reads again what a tool may have changed.
    pub fn look_again(&mut self) {
        let Some(host) = &self.host else { return };
        self.branch = branch(host);
        self.todos = Todos::of(host, &self.session).own().unwrap_or_default();
    }
}

/// The branch's name, or the start of the commit's id if none is checked out.
fn branch(host: &Host) -> Option<String> {
    let head = std::fs::read_to_string(git_folders(host.checkout()).first()?.join("HEAD")).ok()?;
    Some(head.trim().strip_prefix("ref: refs/heads/").map_or(format!("{head:.7}"), str::to_owned))
}
