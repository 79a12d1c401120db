//! Where the Java CodeAuto kept a workspace's files.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Host, json_lines};

/// The name that Java gave a workspace's files. Two workspaces can share one.
pub(crate) fn slug(workspace: &Path) -> String {
    let path = workspace.to_string_lossy();
    let parts: Vec<_> = path.split(['/', '\\', ':']).filter(|part| !part.is_empty()).collect();
    parts.join("-").trim_start_matches('-').to_owned()
}

/// The workspace's session logs, without those of another workspace that has the same slug.
pub(crate) fn session_logs(host: &Host, workspace: &Path) -> Vec<PathBuf> {
    let own_slug = slug(workspace);
    let is_namesake = |other: &Path| other != workspace && slug(other) == own_slug;
    let entries = fs::read_dir(host.projects().join(&own_slug)).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
        .filter(|log| !workspace_of(log).is_some_and(|other| is_namesake(Path::new(&other))))
        .collect()
}

pub(crate) fn workspace_of(log: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Line {
        cwd: Option<String>,
    }
    json_lines::read::<Line>(log).ok()?.map_while(Result::ok).flatten().find_map(|line| line.cwd)
}
