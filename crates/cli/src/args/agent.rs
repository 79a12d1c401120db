//! The flags of everything that runs an agent. Most stand for a setting.

use std::io::ErrorKind;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use codeauto_core::internal::config_file;
use codeauto_core::internal::host::Host;
use codeauto_core::internal::text::split_list;
use codeauto_core::{Agent, AgentBuilder};
use codeauto_llm::Scripted;
use serde_json::{Value, json};

use crate::failure::Failure;

#[derive(Args)]
pub struct AgentFlags {
    /// The workspace [default: the current folder]
    #[arg(long, global = true, value_name = "DIR", value_parser = PathBufValueParser::new().try_map(workspace_folder), hide_short_help = true)]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    permissions: PermissionFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
struct ModelFlags {
    /// anthropic, openai, openai-responses, deepseek, glm, minimax, openrouter, gemini, kimi, qwen, azure, bedrock, vertex, ollama, lmstudio or llama.cpp
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    provider: Option<String>,
    /// The model's name at the provider, or in the setting models
    #[arg(long, global = true, value_name = "NAME")]
    model: Option<String>,
    /// The model that takes over when the main one stays overloaded
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    fallback_model: Option<String>,
    /// How much the model thinks: auto, off, low, medium, high, xhigh or max
    #[arg(long, global = true, value_name = "LEVEL", hide_short_help = true)]
    thinking: Option<String>,
    /// How the model gets its tools: auto, native, or text for one that has none
    #[arg(long, global = true, value_name = "HOW", hide_short_help = true)]
    tool_calls: Option<String>,
    /// Do not send the model's earlier thinking back to it
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_short_help = true)]
    strip_thinking: Option<bool>,
    /// The longest reply, in tokens [default: the model's limit, up to 64000]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), hide_short_help = true)]
    max_tokens: Option<u32>,
    /// The model's context window, in tokens
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), hide_short_help = true)]
    context_window: Option<u64>,
    /// The most model replies in one turn [default: 128]
    #[arg(long, global = true, visible_alias = "max-turns", value_name = "N", value_parser = clap::value_parser!(u32).range(1..), hide_short_help = true)]
    max_steps: Option<u32>,
    /// Add this to the system prompt
    #[arg(
        long,
        global = true,
        value_name = "TEXT",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    append_system_prompt: Option<String>,
    /// Use an offline stand-in that knows `list`, `read FILE`, `grep TEXT` and `run COMMAND`
    #[arg(long, global = true, hide_short_help = true)]
    mock: bool,
    /// Play the replies in a JSON file: [{"text": TEXT, "calls": [{"name": TOOL, "input": ARGUMENTS}]}]
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    mock_script: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Permissions")]
struct PermissionFlags {
    /// default, accept-edits, plan, auto or bypass
    #[arg(long, global = true, value_name = "MODE", hide_short_help = true)]
    permission_mode: Option<String>,
    /// Run without asking what matches, such as 'Bash(cargo test *)'. Repeatable
    #[arg(long, global = true, value_name = "RULE", hide_short_help = true)]
    allow: Vec<String>,
    /// Never run what matches, such as 'Edit(vendor/*)'. Repeatable
    #[arg(long, global = true, value_name = "RULE", hide_short_help = true)]
    deny: Vec<String>,
    /// As --allow, for rules with commas or spaces between them
    #[arg(long = "allowedTools", alias = "allowed-tools", global = true, value_name = "RULES", num_args = 1.., hide_short_help = true)]
    allowed_tools: Vec<String>,
    /// As --deny, for such a list
    #[arg(long = "disallowedTools", alias = "disallowed-tools", global = true, value_name = "RULES", num_args = 1.., hide_short_help = true)]
    disallowed_tools: Vec<String>,
    /// Treat another folder as a part of the workspace. Repeatable
    #[arg(long, global = true, value_name = "DIR", value_parser = existing_folder, hide_short_help = true)]
    add_dir: Vec<String>,
    /// Keep commands and the web tools off the network
    #[arg(long, global = true, hide_short_help = true)]
    no_network: bool,
}

impl AgentFlags {
    pub fn host(&self) -> Result<Host, Failure> {
        Ok(Host::new(&self.workspace()?, std::env::vars_os())?)
    }

    pub fn model_name(&self) -> Option<String> {
        self.model.model.clone()
    }

    pub fn builder(&self) -> Result<AgentBuilder, Failure> {
        let mut builder = Agent::builder(self.workspace()?, std::env::vars_os());
        for (key, value) in self.model.settings().into_iter().chain(self.permissions.settings()) {
            builder = builder.setting(key, value);
        }
        Ok(match &self.model.mock_script {
            Some(script) => builder.provider(Scripted::new(config_file::parse(script)?)),
            None => builder,
        })
    }

    fn workspace(&self) -> Result<PathBuf, Failure> {
        if let Some(folder) = &self.cwd {
            return Ok(folder.clone());
        }
        std::env::current_dir()
            .map_err(|error| Failure::Usage(format!("the current folder cannot be used: {error}")))
    }
}

impl ModelFlags {
    /// A flag that is not given is null.
    fn settings(&self) -> Vec<(&'static str, Value)> {
        let is_mock = self.mock || self.mock_script.is_some();
        vec![
            ("appendSystemPrompt", json!(self.append_system_prompt)),
            ("fallbackModel", json!(self.fallback_model)),
            ("provider", json!(self.provider)),
            ("model", if is_mock { json!("mock") } else { json!(self.model) }),
            ("toolCalls", json!(self.tool_calls)),
            ("thinking", json!(self.thinking)),
            ("stripThinking", json!(self.strip_thinking)),
            ("maxOutputTokens", json!(self.max_tokens)),
            ("contextWindow", json!(self.context_window)),
            ("maxSteps", json!(self.max_steps)),
        ]
    }
}

impl PermissionFlags {
    fn settings(&self) -> Vec<(&'static str, Value)> {
        let allow = rules(&self.allow, &self.allowed_tools);
        let deny = rules(&self.deny, &self.disallowed_tools);
        vec![
            ("additionalDirectories", json!((!self.add_dir.is_empty()).then_some(&self.add_dir))),
            ("network", json!(self.no_network.then_some(false))),
            ("permissionMode", json!(self.permission_mode)),
            ("permissions", json!({"allow": allow, "deny": deny})),
        ]
    }
}

fn rules(single: &[String], lists: &[String]) -> Vec<String> {
    let mut rules = single.to_vec();
    for list in lists {
        rules.extend(split_list(list, &[',', ' ']));
    }
    rules
}

/// The parser checks `--cwd`, so that no command can start in a folder that the user did not mean.
fn workspace_folder(path: PathBuf) -> Result<PathBuf, String> {
    let cause = match path.metadata() {
        Ok(metadata) if metadata.is_dir() => return Ok(path),
        Ok(_) => "it is not a folder".to_owned(),
        Err(error) if error.kind() == ErrorKind::NotFound => "there is no such folder".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(format!("{cause}. Name an existing folder, or leave out --cwd to work in the current one."))
}

fn existing_folder(path: &str) -> Result<String, String> {
    let folder = std::path::absolute(path).ok().filter(|folder| folder.is_dir());
    folder
        .map(|folder| folder.to_string_lossy().into_owned())
        .ok_or("it is not a folder".to_owned())
}
