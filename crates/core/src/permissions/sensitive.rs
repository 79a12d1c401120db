//! Files that only the user can open up, one call at a time.

use std::path::Path;

use crate::base::Host;

const SECRET_NAMES: &[&str] = &[
    ".credentials.json",
    ".env",
    ".envrc",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    "credentials.json",
    "credentials.toml",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
const SECRET_ENDINGS: &[&str] = &[".env", ".jks", ".key", ".p12", ".pem", ".pfx"];
const SECRET_FOLDERS: &[&str] = &[".aws", ".gnupg", ".kube", ".ssh"];
const SAMPLE_ENDINGS: &[&str] = &[".dist", ".example", ".sample", ".template"];
/// Those of our own files that may hold keys.
pub(crate) const OUR_SECRETS: &[&str] =
    &["mcp-oauth.json", "mcp-tokens.json", "mcp.json", "settings.json"];
/// Whoever writes these decides what runs later.
const CONTROLLING_NAMES: &[&str] = &[".codeauto", ".git", ".gitconfig", ".mcp.json"];
/// What does so in a folder `.claude`.
pub(crate) const CLAUDE_CONTROLS: &[&str] = &["hooks", "settings.json", "settings.local.json"];

/// Whether the file probably holds keys or passwords.
pub fn is_secret(path: &Path, host: &Host) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let is_ours =
        || path.parent().is_some_and(|folder| folder == host.home || folder.ends_with(".codeauto"));
    SECRET_NAMES.contains(&name.as_str())
        || ends_with(SECRET_ENDINGS)
        || (name.starts_with(".env.") && !ends_with(SAMPLE_ENDINGS))
        || (name == "environ" && path.starts_with("/proc"))
        || (OUR_SECRETS.contains(&name.as_str()) && is_ours())
        || passes_through(path, SECRET_FOLDERS, host)
}

/// Whether the file belongs to git's machinery or to our own settings.
pub(super) fn is_controlling(path: &Path, host: &Host) -> bool {
    let in_workspace_below_home = host.workspace.starts_with(&host.home)
        && host.workspace != host.home
        && path.starts_with(&host.workspace);
    (path.starts_with(&host.home) && !in_workspace_below_home)
        || passes_through(path, CONTROLLING_NAMES, host)
        || path.ancestors().any(|part| is_claude_control(part, host))
}

fn is_claude_control(path: &Path, host: &Host) -> bool {
    let is_named = |path: &Path, name: &str| {
        path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    let is_claudes = |folder: &Path| {
        is_named(folder, ".claude") || Some(folder) == host.claude_home().as_deref()
    };
    CLAUDE_CONTROLS.iter().any(|name| is_named(path, name)) && path.parent().is_some_and(is_claudes)
}

/// Folders above the workspace do not count for files in it.
fn passes_through(path: &Path, names: &[&str], host: &Host) -> bool {
    let mut parts = path.strip_prefix(&host.workspace).unwrap_or(path).iter();
    parts.any(|part| names.iter().any(|name| part.eq_ignore_ascii_case(name)))
}
