//! The command line.

use std::io::ErrorKind;
use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{CommandFactory, Parser, ValueEnum};
use codeauto_core::internal::host::Host;
use codeauto_core::internal::text::{nearest_word, split_list};
use codeauto_core::internal::{SessionChoice, config_file};
use codeauto_core::{Agent, AgentBuilder};
use codeauto_llm::Scripted;
use serde_json::{Value, json};

use crate::failure::Failure;

const EXAMPLES: &str = "\
Examples:
  codeauto 'fix the bug'                     chat about this folder's project
  codeauto autodev run --prd PRD.md          work through a checklist
  codeauto --continue                        go on with the last session
  git diff | codeauto -p 'Review this'       one answer, on stdout
  codeauto --provider ollama --model qwen3   use a local model

Exit codes: 0 done, 1 failed, 2 usage or settings, 3 stopped by a limit,
130 interrupted.";

const FIRST_STEPS: &str = "\
Examples:
  codeauto 'fix the bug'   chat about this folder's project
  codeauto autodev run     work through the checklist in PRD.md";

const COMPLETION_EXAMPLES: &str = "\
Add the line for your shell to its start-up file:
  ~/.bashrc
    source <(codeauto completions bash)
  ~/.zshrc
    autoload -U compinit && compinit && source <(codeauto completions zsh)
  ~/.config/fish/config.fish
    codeauto completions fish | source";

const MCP_EXAMPLES: &str = "\
Examples:
  codeauto mcp add fs npx -- -y @modelcontextprotocol/server-filesystem .
  codeauto mcp add docs --url https://mcp.example.com/mcp
  codeauto mcp login docs";

/// A terminal coding agent that you can leave alone overnight.
#[derive(Parser)]
#[command(name = "codeauto", version, after_help = FIRST_STEPS, after_long_help = EXAMPLES, args_override_self = true, max_term_width = 80)]
pub struct Args {
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,

    /// The first message of the chat, or the prompt for --print
    pub prompt: Option<String>,

    /// Answer one prompt and exit. Piped input is appended, and whatever would ask is denied
    #[arg(short, long, value_name = "PROMPT", num_args = 0..=1, default_missing_value = "", conflicts_with = "tui")]
    pub print: Option<String>,

    /// What --print writes: text, json or stream-json
    #[arg(
        long,
        value_enum,
        value_name = "FORMAT",
        default_value_t,
        requires = "print",
        hide_short_help = true
    )]
    pub output_format: OutputFormat,

    /// With --print, name each tool call on stderr
    #[arg(long, hide_short_help = true)]
    pub verbose: bool,

    /// Use the full screen
    #[arg(long, global = true)]
    pub tui: bool,

    /// Go on with a session; without an id, the newest
    #[arg(short, long, value_name = "ID", num_args = 0..=1, default_missing_value = "", hide_short_help = true)]
    resume: Option<String>,

    /// Go on with the newest session
    #[arg(short, long, conflicts_with_all = ["resume", "fork"])]
    r#continue: bool,

    /// Go on in a copy of a session
    #[arg(long, value_name = "ID", hide_short_help = true)]
    fork: Option<String>,

    #[command(flatten)]
    pub agent: AgentFlags,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Serve an editor, such as Zed, with the Agent Client Protocol
    Acp,
    /// Work through a checklist: one item, verify, commit, tick
    #[command(subcommand, after_long_help = crate::autodev::EXAMPLES)]
    Autodev(Box<crate::autodev::Command>),
    /// Print the script that completes commands in a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
    /// Watch autodev catch a cheat in a temporary project, offline
    Demo,
    /// Check the settings, the model, git, the sandbox and MCP servers
    Doctor,
    /// Make this workspace's snapshots for /undo smaller
    Gc {
        /// Also remove those of sessions that have not been used for this long
        #[arg(long, value_name = "DAYS")]
        older_than: Option<u16>,
    },
    /// Try a provider's key, which you type or pipe in, and save it
    Login {
        #[arg(value_name = "PROVIDER")]
        name: Option<String>,
    },
    /// Remove a provider's saved key
    Logout {
        #[arg(value_name = "PROVIDER")]
        name: Option<String>,
    },
    /// Write the man pages
    #[command(after_help = "Example:\n  codeauto man ~/.local/share/man/man1")]
    Man { folder: PathBuf },
    /// Add, remove and log in to MCP servers
    #[command(subcommand, after_help = MCP_EXAMPLES)]
    Mcp(crate::mcp::Command),
    /// List, add and remove skills
    #[command(subcommand, after_help = "Example:\n  codeauto skills add review ~/skills/review")]
    Skills(crate::skills::Command),
    /// Let this project's files widen rights and start programs
    Trust {
        /// Take the trust back
        #[arg(long)]
        revoke: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Default, ValueEnum)]
pub enum OutputFormat {
    #[default]
    Text,
    Json,
    StreamJson,
}

/// The flags of everything that runs an agent.
#[derive(clap::Args)]
pub struct AgentFlags {
    /// The workspace [default: the current folder]
    #[arg(long, global = true, value_name = "DIR", value_parser = PathBufValueParser::new().try_map(workspace_folder), hide_short_help = true)]
    cwd: Option<PathBuf>,

    /// anthropic, openai, openai-responses, deepseek, glm, minimax, openrouter, gemini, kimi, qwen, azure, bedrock, vertex, ollama, lmstudio or llama.cpp
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        help_heading = "Model",
        hide_short_help = true
    )]
    provider: Option<String>,

    /// The model's name at the provider, or in the setting models
    #[arg(long, global = true, value_name = "NAME", help_heading = "Model")]
    pub model: Option<String>,

    /// The model that takes over when the main one stays overloaded
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        help_heading = "Model",
        hide_short_help = true
    )]
    fallback_model: Option<String>,

    /// How much the model thinks: auto, off, low, medium, high, xhigh or max
    #[arg(
        long,
        global = true,
        value_name = "LEVEL",
        help_heading = "Model",
        hide_short_help = true
    )]
    thinking: Option<String>,

    /// How the model gets its tools: auto, native, or text for one that has none
    #[arg(long, global = true, value_name = "HOW", help_heading = "Model", hide_short_help = true)]
    tool_calls: Option<String>,

    /// Do not send the model's earlier thinking back to it
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Model", hide_short_help = true)]
    strip_thinking: Option<bool>,

    /// The longest reply, in tokens [default: the model's limit, up to 64000]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Model", hide_short_help = true)]
    max_tokens: Option<u32>,

    /// The model's context window, in tokens
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Model", hide_short_help = true)]
    context_window: Option<u64>,

    /// The most model replies in one turn [default: 128]
    #[arg(long, global = true, visible_alias = "max-turns", value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Model", hide_short_help = true)]
    max_steps: Option<u32>,

    /// Add this to the system prompt
    #[arg(
        long,
        global = true,
        value_name = "TEXT",
        allow_hyphen_values = true,
        help_heading = "Model",
        hide_short_help = true
    )]
    append_system_prompt: Option<String>,

    /// Use an offline stand-in that knows `list`, `read FILE`, `grep TEXT` and `run COMMAND`
    #[arg(long, global = true, help_heading = "Model", hide_short_help = true)]
    mock: bool,

    /// Play the replies in a JSON file: [{"text": TEXT, "calls": [{"name": TOOL, "input": ARGUMENTS}]}]
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        help_heading = "Model",
        hide_short_help = true
    )]
    mock_script: Option<PathBuf>,

    /// default, accept-edits, plan, auto or bypass
    #[arg(
        long,
        global = true,
        value_name = "MODE",
        help_heading = "Permissions",
        hide_short_help = true
    )]
    permission_mode: Option<String>,

    /// Run without asking what matches, such as 'Bash(cargo test *)'. Repeatable
    #[arg(
        long,
        global = true,
        value_name = "RULE",
        help_heading = "Permissions",
        hide_short_help = true
    )]
    allow: Vec<String>,

    /// Never run what matches, such as 'Edit(vendor/*)'. Repeatable
    #[arg(
        long,
        global = true,
        value_name = "RULE",
        help_heading = "Permissions",
        hide_short_help = true
    )]
    deny: Vec<String>,

    /// As --allow, for rules with commas or spaces between them
    #[arg(long = "allowedTools", alias = "allowed-tools", global = true, value_name = "RULES", num_args = 1.., help_heading = "Permissions", hide_short_help = true)]
    allowed_tools: Vec<String>,

    /// As --deny, for such a list
    #[arg(long = "disallowedTools", alias = "disallowed-tools", global = true, value_name = "RULES", num_args = 1.., help_heading = "Permissions", hide_short_help = true)]
    disallowed_tools: Vec<String>,

    /// Treat another folder as a part of the workspace. Repeatable
    #[arg(long, global = true, value_name = "DIR", value_parser = existing_folder, help_heading = "Permissions", hide_short_help = true)]
    add_dir: Vec<String>,

    /// Keep commands and the web tools off the network
    #[arg(long, global = true, help_heading = "Permissions", hide_short_help = true)]
    no_network: bool,
}

impl Args {
    pub fn builder(&self) -> Result<AgentBuilder, Failure> {
        let session = match (&self.fork, &self.resume) {
            (Some(id), _) => SessionChoice::Fork(id.clone()),
            (None, Some(id)) if id.is_empty() => SessionChoice::Latest,
            (None, Some(id)) => SessionChoice::Resume(id.clone()),
            (None, None) if self.r#continue => SessionChoice::Latest,
            (None, None) => SessionChoice::New,
        };
        Ok(self.agent.builder()?.session(session))
    }

    /// A misspelt subcommand must not start a chat, and be sent to the model.
    pub fn first_line(&self) -> Result<Option<String>, Failure> {
        let (command, word) = (Self::command(), self.prompt.as_deref().unwrap_or_default());
        // Too many words are one letter from a name of two.
        let names =
            command.get_subcommands().map(clap::Command::get_name).filter(|name| name.len() > 2);
        match nearest_word(word, names) {
            Some(name) => {
                Err(Failure::Usage(format!("there is no command {word}. Did you mean {name}?")))
            }
            None => Ok(self.prompt.clone()),
        }
    }
}

impl AgentFlags {
    pub fn host(&self) -> Result<Host, Failure> {
        Ok(Host::new(&self.workspace()?, std::env::vars_os())?)
    }

    pub fn builder(&self) -> Result<AgentBuilder, Failure> {
        let is_mock = self.mock || self.mock_script.is_some();
        let rules = |single: &[String], lists: &[String]| {
            let listed = lists.iter().flat_map(|list| split_list(list, &[',', ' ']));
            Vec::from_iter(single.iter().cloned().chain(listed))
        };
        let (allow, deny) =
            (rules(&self.allow, &self.allowed_tools), rules(&self.deny, &self.disallowed_tools));
        let settings: [(&str, Value); 14] = [
            ("additionalDirectories", json!((!self.add_dir.is_empty()).then_some(&self.add_dir))),
            ("appendSystemPrompt", json!(self.append_system_prompt)),
            ("fallbackModel", json!(self.fallback_model)),
            ("network", json!(self.no_network.then_some(false))),
            ("provider", json!(self.provider)),
            ("model", if is_mock { json!("mock") } else { json!(self.model) }),
            ("toolCalls", json!(self.tool_calls)),
            ("thinking", json!(self.thinking)),
            ("stripThinking", json!(self.strip_thinking)),
            ("maxOutputTokens", json!(self.max_tokens)),
            ("contextWindow", json!(self.context_window)),
            ("maxSteps", json!(self.max_steps)),
            ("permissionMode", json!(self.permission_mode)),
            ("permissions", json!({"allow": allow, "deny": deny})),
        ];
        let builder = Agent::builder(self.workspace()?, std::env::vars_os());
        let builder =
            settings.into_iter().fold(builder, |builder, (key, value)| builder.setting(key, value));
        Ok(match &self.mock_script {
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
