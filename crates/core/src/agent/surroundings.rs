//! What the system prompt says of the place in which the model works.

use std::time::Duration;

use codeauto_sys::process::{exchange, shell};

use crate::base::host::git_folders;
use crate::base::text::clip;
use crate::env::Env;
use crate::permissions::Mode;

const GIT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_STATUS_LINES: usize = 15;

/// As it is when a conversation starts. A supervisor looks after git itself, and its conversations
/// should begin alike.
pub(super) async fn describe(env: &Env, is_supervised: bool) -> String {
    format!(
        "Workspace: {} (relative paths start here)\nSystem: {}, with the shell {}\nDate: {}\n{}",
        env.host.workspace.display(),
        std::env::consts::OS,
        shell("").get_program().display(),
        jiff::Timestamp::now().strftime("%F"),
        if is_supervised { String::new() } else { git_status(env).await },
    )
}

async fn git_status(env: &Env) -> String {
    let folders = git_folders(env.host.checkout());
    if folders.is_empty() {
        return "Git: this is no repository.".to_owned();
    }
    // The user has approved nothing yet, and a repository's configuration can make git run programs.
    let names_programs = |name: &str| {
        let config =
            |folder: &std::path::PathBuf| std::fs::read(folder.join(name)).unwrap_or_default();
        let text = String::from_utf8_lossy(&folders.iter().flat_map(config).collect::<Vec<_>>())
            .to_lowercase();
        text.contains("[filter") || text.contains("[include")
    };
    let mut git = env.shell.program("git");
    git.args(["-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "--no-optional-locks"]);
    if names_programs("config") || names_programs("config.worktree") {
        git.args(["symbolic-ref", "--short", "HEAD"]);
    } else {
        git.args(["status", "--porcelain", "--branch", "--no-ahead-behind", "--ignore-submodules"]);
    }
    let output =
        exchange(git, b"", GIT_TIMEOUT).await.ok().filter(|output| output.status.success());
    let Some(output) = output else {
        return "Git: run git status to see how it stands.".to_owned();
    };
    let status = String::from_utf8_lossy(&output.stdout);
    let mut lines = Vec::from_iter(status.lines().map(|line| clip(line, 200)));
    if lines.len() > MAX_STATUS_LINES {
        let more = format!("and {} more", lines.len() - MAX_STATUS_LINES);
        lines.splice(MAX_STATUS_LINES.., [more]);
    } else if lines.len() == 1 && status.starts_with("## ") {
        lines.push("no uncommitted changes".to_owned());
    }
    format!(
        "Git, when this conversation began: on the branch {}",
        lines.join("\n").trim_start_matches("## ")
    )
}

/// The permission mode, and what the sandbox allows. Both can change during a conversation.
pub(super) fn permissions(env: &Env) -> String {
    let meaning = match env.settings.mode {
        Mode::Default => "edits, and commands that do more than read, need the user's approval",
        Mode::AcceptEdits => {
            "edits in the workspace are allowed, and commands that do more than read need the user's approval"
        }
        Mode::Plan => "you can only read",
        Mode::Auto => "edits and commands are allowed, but for dangerous ones",
        Mode::Bypass => "nothing needs approval",
    };
    let mut text = format!(
        "Mode {}: {meaning}.\nSandbox: {}",
        env.settings.mode,
        env.shell.sandbox.describe()
    );
    for folder in &env.settings.rules.folders {
        text.push_str(&format!("\n{} counts as a part of the workspace.", folder.display()));
    }
    text
}
