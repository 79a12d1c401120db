//! The agent: its parts, and what callers can do with it. [`turn`] has the loop that joins the parts.

mod builder;
mod inbox;
mod mentions;
mod prompt;
mod repeats;
mod subagent;
mod surroundings;
mod tool_runner;
mod trial;
mod turn;
mod written_call;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use codeauto_llm::{Block, Message, ProviderError, Role, ToolSpec};
use tokio_util::sync::CancellationToken;

pub use self::builder::AgentBuilder;
use self::inbox::Inbox;
pub use self::inbox::Steering;
use self::tool_runner::ToolRunner;
pub use self::trial::ToolSupport;
use crate::base::text::is_reminder;
use crate::base::{Error, Host, Spend, Turn};
use crate::context::{self, ContextUsage};
use crate::env::Env;
use crate::hooks::Hooks;
use crate::knowledge::instructions::Instructions;
use crate::knowledge::skills::Skill;
use crate::learning::{Learning, without_marks};
use crate::mcp::ServerStatus;
use crate::model::{Model, Models};
use crate::permissions::Mode;
use crate::session::{Record, Session, SessionChoice, without_tags};
use crate::settings::Settings;
use crate::shell::{Shell, Tasks};
use crate::undo::Undo;

/// What users see of a reply in a stored conversation, which has the model's exact words.
pub fn as_shown(reply: &str) -> String {
    without_marks(without_tags(reply))
}

/// One conversation with a model that can act in a workspace.
///
/// It needs a Tokio runtime with I/O and time enabled. Dropping it ends the commands that it started.
pub struct Agent {
    pub(crate) env: Env,
    pub(crate) session: Session,
    pub(crate) models: Models,
    pub(crate) tools: ToolRunner,
    pub(crate) undo: Undo,
    pub(crate) learning: Learning,
    hooks: Hooks,
    pub(crate) inbox: Inbox,
    /// A subagent changes nothing, and runs no hooks but those around its tool calls.
    is_subagent: bool,
    /// What an approved plan goes back to.
    pub(crate) mode_before_plan: Mode,
    pub(crate) turns_before_plan: usize,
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
        AgentBuilder::new(workspace.into(), variables.into_iter().collect())
    }

    fn new(env: Env, session: Session, model: Model, mut tools: ToolRunner) -> Self {
        tools.load_seen_files(&session);
        Self {
            env,
            session,
            models: Models::new(model),
            tools,
            undo: Undo::default(),
            learning: Learning::default(),
            hooks: Hooks::default(),
            inbox: Inbox::default(),
            is_subagent: false,
            mode_before_plan: Mode::Default,
            turns_before_plan: 0,
        }
    }

    /// Works on `prompt` until the model answers. Cancelling ends the turn, and the commands that
    /// it is waiting for, at once.
    pub async fn run(&mut self, prompt: &str, cancel: &CancellationToken) -> Turn {
        turn::run(self, prompt, cancel).await
    }

    /// Gives reflections in the background some time to finish. Those that do not are saved, and
    /// follow a later turn. Returns what they cost.
    pub async fn finish_reflecting(&mut self, patience: Duration) -> Spend {
        // What was spent up to here belongs to earlier turns.
        self.session.take_recent_spend();
        self.learning.wait(&self.env, &mut self.session, patience).await;
        self.session.take_recent_spend()
    }

    /// Runs the `SessionEnd` hooks, and ends the MCP servers politely. Dropping the agent does neither.
    pub async fn close(&mut self) {
        self.hooks.end_session(&self.env, &self.session, "other").await;
        self.tools.servers.stop().await;
    }

    /// What [`AgentBuilder::resume`] takes to go on with this conversation later.
    pub fn session_id(&self) -> &str {
        &self.session.id
    }

    /// What the whole conversation has used.
    pub fn spend(&self) -> Spend {
        self.session.conversation.spend
    }

    /// Changes a setting for the rest of the run. If that fails, nothing has changed.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.adopt(self.env.settings.with(&self.env.host, key, value.into())?, key == "model")
    }

    pub(crate) fn adopt(&mut self, settings: Settings, has_new_model: bool) -> Result<(), Error> {
        let Env { host, guards, events, .. } = &self.env;
        if has_new_model {
            let supervisor = self.models.supervisor().cloned();
            self.models = Models::new(Model::connect(&settings, None, supervisor, events)?);
        }
        if self.env.settings.mode != Mode::Plan {
            self.mode_before_plan = self.env.settings.mode;
            self.turns_before_plan = self.session.conversation.turns.len();
        }
        self.env = Env::new(host.clone(), settings, guards.clone(), events.clone());
        self.undo.resume();
        Ok(())
    }

    /// Leaves this conversation for another. If that fails, nothing has changed.
    pub(crate) fn open_session(&mut self, choice: &SessionChoice) -> Result<(), Error> {
        self.session = Session::open(&self.env.host, choice, &self.env.events)?;
        self.tools.load_seen_files(&self.session);
        self.inbox.take_notes();
        Ok(())
    }

    pub(crate) fn context_usage(&self) -> ContextUsage {
        let tools = self.tools.toolbox.listing().tokens;
        ContextUsage::new(&self.session.conversation, self.models.window(), tools)
    }

    /// Compacts to well under `target_tokens`, unless a hook objects. `focus` is there, if only
    /// empty, when the user asked for it.
    pub(crate) async fn compact(&mut self, focus: Option<&str>, target_tokens: u64) {
        if self.is_subagent || Hooks::allow_compaction(&self.env, &self.session, focus).await {
            let (model, usage) = (self.models.current(), self.context_usage());
            let focus = focus.unwrap_or_default();
            context::compact(&self.env, &mut self.session, model, usage, focus, target_tokens)
                .await;
        }
    }
}

/// For codeauto's own front ends.
#[doc(hidden)]
impl Agent {
    pub fn host(&self) -> &Host {
        &self.env.host
    }

    pub fn settings(&self) -> &Settings {
        &self.env.settings
    }

    /// Starts commands as the agent does: without the model's key, and with nobody to wait for.
    pub fn shell(&self) -> &Shell {
        &self.env.shell
    }

    pub fn tool_specs(&self) -> &[ToolSpec] {
        &self.tools.toolbox.listing().specs
    }

    pub fn messages(&self) -> &[Message] {
        &self.session.conversation.messages
    }

    /// What the user and the model have said to each other, without the calls but for the model's questions.
    pub fn dialogue(&self) -> String {
        let conversation = &self.session.conversation;
        let mut parts = vec![conversation.summary.clone()];
        let mut questions = Vec::new();
        for message in &conversation.messages {
            for block in &message.blocks {
                match block {
                    Block::Text { text, .. } if message.role == Role::Assistant => {
                        parts.push(format!("Assistant: {}", as_shown(text)));
                    }
                    Block::Text { text, .. } if !is_reminder(text) => {
                        parts.push(format!("User: {text}"))
                    }
                    Block::ToolCall(call) if call.name == "ask_user" => {
                        questions.push(&call.id);
                        parts.push(format!(
                            "Assistant: {}",
                            call.input["question"].as_str().unwrap_or_default()
                        ));
                    }
                    Block::ToolResult(result) if questions.contains(&&result.call_id) => {
                        parts.push(format!("User: {}", result.text));
                    }
                    _ => {}
                }
            }
        }
        self.env.shell.redact(parts.join("\n\n").trim().to_owned())
    }

    /// The first words of each turn that the conversation has, the oldest first.
    pub fn turns(&self) -> Vec<String> {
        self.session.conversation.turns.iter().map(|(_, label)| label.clone()).collect()
    }

    /// The skills, the commands and the agents.
    pub fn skills(&mut self) -> Vec<Skill> {
        self.tools.discover_skills(&self.env).0.clone()
    }

    pub fn instruction_files(&self) -> Vec<PathBuf> {
        Instructions::gather(&self.tools.gate.policy(self.env.settings.mode), &self.env.events)
            .files
    }

    /// A sentence that names the rules and matchers which can match no call, if there are any.
    pub fn idle_rules(&self) -> Option<String> {
        let (policy, tools) =
            (self.tools.gate.policy(self.env.settings.mode), self.tools.toolbox.all_names());
        let names = Vec::from_iter(tools.iter().flat_map(|tool| policy.tool_names.of(tool)));
        let mut idle =
            [self.env.settings.hooks.idle_matchers(&names), policy.idle_rules(&tools)].concat();
        idle.dedup();
        (!idle.is_empty()).then(|| format!("These can match nothing here: {}.", idle.join(", ")))
    }

    /// Finds out whether the model answers and can call a tool, with one small request.
    pub async fn try_model(&self) -> Result<ToolSupport, ProviderError> {
        trial::run(self).await
    }

    /// The models that the endpoint offers.
    pub async fn list_models(&self) -> Result<Vec<String>, ProviderError> {
        match &self.models.current().http {
            Some(http) => http.models().await,
            None => Ok(Vec::new()),
        }
    }

    /// Tells the model something that holds, through compaction, until the next note on the topic.
    pub fn inform(&mut self, topic: &str, text: &str) {
        self.session.record(Record::standing_note(topic, text));
    }

    pub fn steering(&self) -> Steering {
        self.inbox.steering.clone()
    }

    /// Puts in force the mode that [`Steering::switch_mode`] has asked for, and gives the main model
    /// another try.
    pub fn apply_mode_switch(&mut self) {
        let chosen = self.inbox.steering.take_mode();
        let Some(mode) = chosen.or_else(|| self.tools.gate.take_chosen_mode()) else { return };
        self.models.end_fallback();
        if let Err(error) = self.set("permissionMode", &mode.to_string()) {
            self.env.events.warn(error.to_string());
        }
    }

    /// The next turn has the files that `prompt` names as `@path` or `@"a path"`. Only for what a
    /// person typed: in piped text, an `@` is not meant that way.
    pub fn attach_mentions(&mut self, prompt: &str) {
        self.inbox.set_mentions(prompt, &self.env);
    }

    /// Returns at once. The first turn does this if nobody has.
    pub fn start_servers(&mut self) {
        self.tools.servers.start(&self.env.shell);
    }

    /// Waits until each server is up or has failed.
    pub async fn wait_for_servers(&mut self) {
        self.tools.servers.wait(&self.env.shell).await;
    }

    pub fn server_statuses(&self) -> Vec<ServerStatus> {
        self.tools.servers.statuses()
    }

    /// Brings the MCP servers' tools up to date, and the choice of those that the model is offered.
    pub async fn refresh_tools(&mut self) {
        self.tools.refresh(&self.env.shell, self.models.window()).await;
        self.tools.has_few = self.models.current().has_tools_as_text;
        self.tools.choose_offer(&self.env, &self.session);
    }

    /// The commands that run in the background. They live on for as long as this handle does.
    pub fn tasks(&self) -> Tasks {
        self.tools.tasks.clone()
    }

    /// Ends the commands that run in the background, and the language servers.
    pub fn end_tasks(&mut self) {
        self.tools.language_servers.end_all();
        self.tools.tasks.end_all();
    }

    /// Scores the lessons that were cited since the last check. `failure` is the check's output.
    pub fn hear_verdict(&mut self, failure: Option<&str>) {
        self.learning.after_check(&self.env, failure);
    }

    /// Reflects at once if a check has failed.
    pub async fn reflect_on_verdicts(&mut self) {
        self.learning.reflect_on_checks(&self.env, &self.models, &mut self.session).await;
    }
}
