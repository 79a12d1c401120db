//! The programs that `--coder` knows by name. Each is a row here, and a reader in `events.rs`.

use serde_json::Value;

use super::events::{self, Signal};
use super::trouble::Trouble;

pub(crate) struct Preset {
    pub(super) name: &'static str,
    /// Its package on npm.
    pub(super) package: &'static str,
    /// What the user runs to log in.
    pub(super) login: &'static str,
    /// Arguments with which it exits 0 if it is logged in. Empty if it has none.
    pub(super) status: &'static [&'static str],
    /// With these it reads a prompt from stdin, asks nothing, and prints events.
    pub(super) arguments: &'static [&'static str],
    /// The arguments that turn its own sandbox on, and those that turn it off. It cannot start inside ours.
    pub(super) own_sandbox: [&'static [&'static str]; 2],
    /// The flag that lets its file tools write to one more folder.
    pub(super) add_folder: Option<&'static str>,
    /// The flag with which it stores no conversation.
    pub(super) forget: Option<&'static str>,
    /// This and the conversation's id come after the flags, and before `last`.
    pub(super) resume: &'static str,
    pub(super) last: &'static [&'static str],
    pub(super) state: &'static [Folder],
    /// The files in its state that decide how it behaves later.
    pub(super) settings: &'static [&'static str],
    /// Its other files, which it only reads.
    pub(super) files: &'static [&'static str],
    /// The names of the variables that it goes by.
    pub(super) variables: &'static [&'static str],
    /// Those of its provider, and of its login.
    pub(super) hosts: &'static [&'static str],
    pub(super) reports_cost: bool,
    pub(super) read: fn(&Value) -> Vec<Signal>,
    pub(super) read_log: Option<fn(&str) -> Option<Trouble>>,
}

/// The variable that moves a folder, the folder without that variable, and a path below either.
pub(super) type Folder = (&'static str, &'static str, &'static str);

pub(super) const PRESETS: &[Preset] = &[
    Preset {
        name: "claude",
        package: "@anthropic-ai/claude-code",
        login: "claude auth login",
        status: &["auth", "status"],
        arguments: &[
            "-p",
            "--output-format",
            "stream-json",
            "--verbose",
            "--permission-mode",
            "acceptEdits",
            "--allowedTools",
            "Bash,Read",
        ],
        own_sandbox: [&[], &[]],
        add_folder: Some("--add-dir"),
        forget: Some("--no-session-persistence"),
        resume: "--resume",
        last: &[],
        state: &[("CLAUDE_CONFIG_DIR", "~/.claude", "")],
        settings: &["settings.json", "CLAUDE.md", "agents", "commands", "hooks", "rules", "skills"],
        files: &["~/.claude.json"],
        variables: &[
            "ANTHROPIC_*",
            "CLAUDE_*",
            "DISABLE_*",
            "API_TIMEOUT_MS",
            "MAX_THINKING_TOKENS",
        ],
        hosts: &["api.anthropic.com", "claude.ai", "console.anthropic.com", "platform.claude.com"],
        reports_cost: true,
        read: events::claude,
        read_log: None,
    },
    Preset {
        name: "codex",
        package: "@openai/codex",
        login: "codex login",
        status: &["login", "status"],
        arguments: &["exec", "--json", "--skip-git-repo-check"],
        own_sandbox: [&["--sandbox", "workspace-write"], &["--sandbox", "danger-full-access"]],
        add_folder: None,
        forget: Some("--ephemeral"),
        resume: "resume",
        last: &["-"],
        state: &[("CODEX_HOME", "~/.codex", "")],
        settings: &["config.toml", "AGENTS.md", "hooks.json", "rules"],
        files: &[],
        variables: &["CODEX_*", "OPENAI_*"],
        hosts: &["api.openai.com", "auth.openai.com", "chatgpt.com"],
        reports_cost: false,
        read: events::codex,
        read_log: None,
    },
    Preset {
        name: "gemini",
        package: "@google/gemini-cli",
        // Google's own login serves no personal account.
        login: "export GEMINI_API_KEY=KEY",
        status: &[],
        arguments: &["--output-format", "stream-json", "--approval-mode", "yolo", "--skip-trust"],
        own_sandbox: [&[], &[]],
        add_folder: Some("--include-directories"),
        forget: None,
        resume: "--resume",
        last: &[],
        state: &[("GEMINI_CLI_HOME", "~", ".gemini")],
        settings: &["settings.json", "GEMINI.md", "commands", "extensions", "policies"],
        files: &[],
        variables: &[
            "GEMINI_*",
            "GOOGLE_API_KEY",
            "GOOGLE_CLOUD_*",
            "GOOGLE_GEMINI_*",
            "GOOGLE_GENAI_*",
        ],
        hosts: &[
            "cloudcode-pa.googleapis.com",
            "generativelanguage.googleapis.com",
            "oauth2.googleapis.com",
        ],
        reports_cost: false,
        read: events::gemini,
        read_log: None,
    },
    Preset {
        name: "opencode",
        package: "opencode-ai",
        login: "opencode auth login",
        status: &[],
        arguments: &[
            "run",
            "--format",
            "json",
            "--auto",
            "--print-logs",
            "--log-level",
            "ERROR",
            "--title",
            "autodev",
        ],
        own_sandbox: [&[], &[]],
        add_folder: None,
        forget: None,
        resume: "--session",
        last: &[],
        state: &[
            ("XDG_DATA_HOME", "~/.local/share", "opencode"),
            ("XDG_STATE_HOME", "~/.local/state", "opencode"),
            ("XDG_CONFIG_HOME", "~/.config", "opencode"),
        ],
        settings: &["opencode.json", "opencode.jsonc", "AGENTS.md", "agents", "plugins", "tools"],
        files: &[],
        variables: &[
            "OPENCODE_*",
            "ANTHROPIC_*",
            "OPENAI_*",
            "OPENROUTER_*",
            "DEEPSEEK_*",
            "GEMINI_*",
        ],
        hosts: &[
            "opencode.ai",
            "models.dev",
            "api.anthropic.com",
            "api.openai.com",
            "api.deepseek.com",
            "openrouter.ai",
        ],
        reports_cost: true,
        read: events::opencode,
        read_log: Some(events::opencode_log),
    },
];

impl PartialEq for Preset {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
