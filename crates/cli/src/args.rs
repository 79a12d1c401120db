//! The command line.

mod agent;

use std::path::PathBuf;

use clap::{CommandFactory, Parser, ValueEnum};
use codeauto_core::AgentBuilder;
use codeauto_core::internal::SessionChoice;
use codeauto_core::internal::text::nearest_word;

pub use self::agent::AgentFlags;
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

// To build all of autodev's flags would delay the start of every chat.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Subcommand {
    /// Serve an editor, such as Zed, with the Agent Client Protocol
    Acp,
    /// Work through a checklist: one item, verify, commit, tick
    #[command(after_long_help = crate::autodev::EXAMPLES)]
    Autodev {
        #[command(subcommand)]
        command: Box<crate::autodev::Command>,
    },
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
