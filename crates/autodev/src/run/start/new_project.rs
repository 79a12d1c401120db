//! Makes the repository for a goal that is given in an empty folder.

use codeauto_core::internal::host::Host;

use super::configure::check_identity;
use crate::disk;
use crate::error::Result;
use crate::git::{Git, file_name};
use crate::reporter::Reporter;

/// A folder with only these counts as empty. None of them is committed.
const NOT_OF_THE_PROJECT: [&str; 6] =
    [".DS_Store", ".claude", ".codeauto", ".git", "Thumbs.db", "desktop.ini"];

/// Does nothing in a folder that has files, or a commit. Only the user can tell which of their files to commit.
pub(in crate::run) fn make_repository(host: &Host, reporter: &Reporter) -> Result<()> {
    let is_ignorable = |entry: &std::path::PathBuf| {
        NOT_OF_THE_PROJECT.contains(&file_name(&entry.to_string_lossy()))
    };
    if !disk::entries(&host.workspace)?.iter().all(is_ignorable) {
        return Ok(());
    }
    let git = Git::new(host);
    let is_repository = disk::is_taken(&host.workspace.join(".git"));
    if git.resolve("HEAD").is_some() && (is_repository || !git.is_ignored(".")) {
        return Ok(());
    }
    check_identity(&git)?;
    if !is_repository {
        let name = git.try_run(&["config", "init.defaultBranch"]).unwrap_or("main".to_owned());
        git.run(&["init", "--quiet", &format!("--initial-branch={name}")])?;
    }
    git.run(&["commit", "--quiet", "--allow-empty", "--only", "--message=Start the project"])?;
    reporter.note("This folder is now a git repository, with an empty first commit.");
    Ok(())
}
