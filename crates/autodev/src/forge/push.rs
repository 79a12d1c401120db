//! Pushes one commit, and never over anybody's work.

use crate::error::{Error, Result, refuse};
use crate::git::{CommitId, Git, Origin};

/// What the user's `pre-push` hook does.
#[derive(PartialEq)]
pub(super) enum Hook {
    Nothing,
    UploadsLargeFiles,
    /// It would run the model's code outside the sandbox, and it may be a guard. So only the user can push.
    RunsCommands,
}

impl Hook {
    pub(super) fn find(origin: &Origin) -> Result<Self> {
        let mut folder = origin.hooks_folder()?;
        // husky has a stub for every hook, which runs the file of that name in the folder above.
        if folder.ends_with(".husky/_") {
            folder.pop();
        }
        let file = folder.join("pre-push");
        if !file.exists() {
            return Ok(Self::Nothing);
        }
        let bytes = fs_err::read(file)?;
        let script = String::from_utf8_lossy(&bytes);
        let mut commands =
            script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let is_of_lfs = |line: &str| {
            line.starts_with("command -v git-lfs ") || line == "git lfs pre-push \"$@\""
        };
        Ok(if script.contains("git lfs") && commands.all(is_of_lfs) {
            Self::UploadsLargeFiles
        } else {
            Self::RunsCommands
        })
    }
}

pub(super) fn remote_tip(git: &Git, remote: &str, branch: &str) -> Result<Option<CommitId>> {
    let name = format!("refs/heads/{branch}");
    let listing = git.run(&["ls-remote", "--", remote, &name])?;
    let mut refs = listing.lines().filter_map(|line| line.split_once('\t'));
    Ok(refs.find(|(_, other)| *other == name).map(|(id, _)| CommitId::new(id)))
}

/// Gets the commits of the remote's branch, and returns the last.
pub(super) fn fetch(git: &Git, remote: &str, branch: &str) -> Result<Option<CommitId>> {
    let Some(tip) = remote_tip(git, remote, branch)? else { return Ok(None) };
    let name = format!("refs/heads/{branch}");
    git.run(&["fetch", "--no-tags", "--no-write-fetch-head", "--", remote, &name])?;
    Ok(Some(tip))
}

/// Returns what the remote's branch is at afterwards. That is later than `commit` if a person has built on it.
pub(super) fn push(
    origin: &Origin,
    remote: &str,
    branch: &str,
    commit: &CommitId,
) -> Result<CommitId> {
    let git = &origin.git;
    let target = format!("refs/heads/{branch}");
    if let Some(theirs) = fetch(git, remote, branch)? {
        if git.is_ancestor(commit, &theirs) {
            return Ok(theirs);
        }
        if !git.is_ancestor(&theirs, commit) {
            return refuse(format!(
                "{branch} on {remote} has commits that the run lacks, so nothing was pushed. \
                 To have the two merged and verified, run codeauto autodev pr --watch."
            ));
        }
    }
    let refspec = format!("{commit}:{target}");
    match Hook::find(origin)? {
        Hook::Nothing => {}
        Hook::UploadsLargeFiles => drop(git.run(&["lfs", "push", remote, commit])?),
        Hook::RunsCommands => {
            return refuse(format!(
                "your pre-push hook could run the model's code outside the sandbox, so nothing was pushed. \
                 Read the change, run git push {remote} {refspec}, and then codeauto autodev pr again."
            ));
        }
    }
    git.run(&["push", "--no-follow-tags", "--recurse-submodules=no", "--", remote, &refspec]).map_err(|error| {
        Error::Failed(format!("{remote} has not taken the branch, which is still here. {error}\nMend that, and run codeauto autodev pr again."))
    })?;
    Ok(commit.clone())
}
