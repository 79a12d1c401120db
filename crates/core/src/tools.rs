//! What the model can do. Each tool is a file in `tools/`; `read_file.rs` is a good first one.

mod arguments;
mod ask_user;
mod background_tasks;
mod browser;
mod cells;
mod context;
mod download;
mod edit;
mod edit_file;
mod edit_notebook;
mod grep_files;
mod list_files;
mod load_skill;
mod lsp;
mod memories;
mod missing;
mod patch_file;
mod pdf;
mod picture;
mod read_file;
mod run_command;
mod save_memory;
mod todos;
mod toolbox;
mod typing;
mod walk;
mod web_fetch;
mod web_search;
mod write_file;

use codeauto_llm::Image;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::context::ToolContext;
pub(crate) use self::context::{Outbox, Seen};
pub(crate) use self::edit_file::ReplacePairs;
pub(crate) use self::patch_file::as_patch_call;
pub(crate) use self::picture::as_image;
pub(crate) use self::toolbox::{Listing, Origin, Prepared, Toolbox};
use crate::base::Error;
use crate::env::Env;
use crate::permissions::Effect;
use crate::shell::Tasks;

pub(crate) const MAX_NAME_BYTES: usize = 64;

/// Something that the model can call.
///
/// The agent checks the arguments, has the [`effects`](Self::effects) judged by the permission
/// rules, and then calls [`run`](Self::run).
pub trait Tool: Send + Sync + 'static {
    /// The doc comments of its fields are what the model reads about them.
    type Args: DeserializeOwned + JsonSchema + Send + Sync + 'static;

    /// Up to 64 letters, digits, `_` and `-`.
    fn name(&self) -> &str;

    fn description(&self) -> &str;

    /// The JSON Schema of the arguments.
    fn schema(&self) -> Value {
        arguments::schema_of::<Self::Args>()
    }

    /// What the call would do. With no effects it needs no permission; if they all only read, it may
    /// run beside other such calls.
    fn effects(&self, _args: &Self::Args) -> Vec<Effect> {
        vec![Effect::Other]
    }

    /// What the user should see before approving the call. An error spares them the question.
    fn preview(
        &self,
        _args: &Self::Args,
        _context: &ToolContext,
    ) -> Result<Option<String>, ToolError> {
        Ok(None)
    }

    /// Does the work. When the turn is cancelled, the future is dropped.
    fn run(
        &self,
        args: Self::Args,
        context: &ToolContext,
    ) -> impl Future<Output = Result<ToolOutput, ToolError>> + Send;
}

/// What the model gets from a call that worked. Make one from a string.
#[derive(Debug, Clone, Default)]
pub struct ToolOutput {
    pub(crate) text: String,
    pub(crate) images: Vec<Image>,
}

/// What the model gets from a call that failed; the turn goes on. Say what it should do instead.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ToolError {
    message: String,
    pub(crate) cause: Cause,
}

/// Why a call failed, where that matters to the agent itself.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    /// The call was not allowed to start.
    Denied,
    /// The shell did not find the program.
    CommandNotFound,
    Other,
}

impl ToolError {
    pub(crate) fn new(cause: Cause, message: String) -> Self {
        Self { message, cause }
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self { text, images: Vec::new() }
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for ToolError {
    fn from(message: String) -> Self {
        Self::new(Cause::Other, message)
    }
}

impl From<&str> for ToolError {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<std::io::Error> for ToolError {
    fn from(error: std::io::Error) -> Self {
        error.to_string().into()
    }
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}

/// Whether every provider takes it for a tool's name.
pub(crate) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// `task` starts a subagent, so it comes from the layer above.
pub(crate) fn built_in(env: &Env, tasks: &Tasks, task: impl Tool) -> Toolbox {
    let mut tools = Toolbox::default();
    // Older conversations and scripts call `write_file` by this name.
    tools.add(write_file::MODIFY_FILE);
    tools.unlist_all();
    tools.add(list_files::ListFiles);
    tools.add(grep_files::GrepFiles);
    tools.add(read_file::ReadFile);
    tools.add(write_file::WRITE_FILE);
    tools.add(edit_file::EditFile);
    tools.add(patch_file::PatchFile);
    tools.add(edit_notebook::EditNotebook);
    tools.add(lsp::Lsp);
    tools.add(run_command::RunCommand(tasks.clone()));
    tools.add(background_tasks::BackgroundTasks);
    tools.add(ask_user::AskUser);
    tools.add(web_fetch::WebFetch);
    tools.add(web_search::WebSearch);
    tools.add(browser::BrowserTool::new(env));
    tools.add(task);
    tools.add(load_skill::LoadSkill);
    tools.add(todos::TodoCreate);
    tools.add(todos::TodoUpdate);
    tools.add(todos::TodoList);
    tools.add(save_memory::SaveMemory {
        own_instructions: env.host.home.join("CLAUDE.md").to_string_lossy().into_owned(),
    });
    tools.add(memories::ListMemory);
    tools.add(memories::DeleteMemory);
    tools
}

/// A subagent's. Of commands, it may run those that are known to change nothing.
pub(crate) fn for_reading(tasks: &Tasks) -> Toolbox {
    let mut tools = Toolbox::default();
    tools.add(list_files::ListFiles);
    tools.add(grep_files::GrepFiles);
    tools.add(read_file::ReadFile);
    tools.add(run_command::RunCommand(tasks.clone()));
    tools.add(web_fetch::WebFetch);
    tools.add(web_search::WebSearch);
    tools
}
