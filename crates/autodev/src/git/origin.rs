//! The user's checkout and repository. Nothing here changes either.

use std::path::{Path, PathBuf};

use codeauto_core::internal::host::Host;
use codeauto_core::internal::text::digest;

use super::ids::CommitId;
use super::names::{self, is_at_or_below};
use super::repository::Git;
use crate::disk;
use crate::error::{Result, refuse};

/// The first with `git merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];
/// Git has one of these in its folder while an operation waits for the user.
const OPERATIONS: [&str; 6] =
    ["BISECT_LOG", "CHERRY_PICK_HEAD", "MERGE_HEAD", "REVERT_HEAD", "rebase-apply", "rebase-merge"];

#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) git: Git,
    /// Git's folder for this checkout.
    pub(crate) git_folder: PathBuf,
    /// The one that all checkouts of the repository share.
    pub(crate) common_folder: PathBuf,
}

/// The paths that differ from the last commit, by what git makes of them.
#[derive(Default)]
pub(crate) struct Status {
    pub(crate) staged: Vec<String>,
    pub(crate) unstaged: Vec<String>,
    pub(crate) untracked: Vec<String>,
    /// A folder that is ignored as a whole ends in `/`.
    pub(crate) ignored: Vec<String>,
}

impl Origin {
    pub(crate) fn open(host: &Host) -> Result<Self> {
        let mut git = Git::new(host);
        check_version(&git)?;
        let question = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix"];
        let answer = git.bytes(&[&["rev-parse"][..], &question].concat(), b"").or_else(|error| {
            refuse(format!(
                "autodev works in a git repository. Run git init and make a first commit. In an empty folder, autodev run --goal does both. ({error})"
            ))
        })?;
        let answer = names::from_bytes(&answer);
        let mut lines = answer.lines();
        let mut next_path =
            || disk::resolve(&names::below(&host.workspace, lines.next().unwrap_or_default()));
        git.root = next_path()?;
        let git_folder = next_path()?;
        let common_folder = next_path()?;
        git.prefix = lines.next().unwrap_or_default().to_owned();
        Ok(Self { git, git_folder, common_folder })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.git.root
    }

    pub(crate) fn file(&self, path: &str) -> PathBuf {
        names::below(self.root(), path)
    }

    /// Tells the repository's checkouts apart, also after it has moved. The main one has an empty name.
    pub(crate) fn checkout_name(&self) -> String {
        names::of_path(&self.common_folder, &self.git_folder).unwrap_or_default()
    }

    /// Holds the repositories and workspaces of this project's runs.
    pub(crate) fn workspaces_folder(&self) -> PathBuf {
        let mut project = self.common_folder.as_path();
        if project.ends_with(".git") {
            project = project.parent().unwrap_or(project);
        }
        let name = project.file_name().unwrap_or_default().display();
        let hash = digest(project.as_os_str().as_encoded_bytes());
        self.git.host().home.join("worktrees").join(format!("{name}-{hash:.8}"))
    }

    pub(crate) fn head(&self) -> Option<CommitId> {
        self.git.resolve("HEAD")
    }

    /// `None` if `HEAD` is detached.
    pub(crate) fn branch(&self) -> Option<String> {
        let name = self.git.try_run(&["symbolic-ref", "--quiet", "HEAD"])?;
        name.strip_prefix("refs/heads/").map(str::to_owned)
    }

    pub(crate) fn tip_of(&self, branch: &str) -> Option<CommitId> {
        self.git.resolve(&format!("refs/heads/{branch}"))
    }

    /// Where git looks for the user's hooks.
    pub(crate) fn hooks_folder(&self) -> Result<PathBuf> {
        // `rev-parse --git-path` would answer with the folder that keeps hooks out of our own calls.
        let mut folder = self.common_folder.join("hooks");
        let listing =
            ["config", "-z", "--show-scope", "--type=path", "--get-all", "core.hooksPath"];
        let mut settings = self.git.list(&listing)?;
        settings.truncate(settings.len().saturating_sub(2));
        if let Some(setting) = settings.last() {
            folder = self.file(setting);
        }
        disk::resolve(&folder)
    }

    /// Whether a merge, a rebase or the like waits for the user.
    pub(crate) fn is_in_operation(&self) -> bool {
        OPERATIONS.iter().any(|name| self.git_folder.join(name).exists())
    }

    pub(crate) fn status(&self) -> Result<Status> {
        let format = ["status", "--porcelain", "-z", "--no-renames"];
        let scope =
            ["--untracked-files=all", "--ignored=matching", "--ignore-submodules=untracked"];
        let mut status = Status::default();
        for entry in self.git.list(&[&format[..], &scope].concat())? {
            let Some((code, path)) = entry.split_at_checked(3) else { continue };
            match code {
                "?? " => status.untracked.push(path.to_owned()),
                "!! " => status.ignored.push(path.to_owned()),
                _ => {
                    if !code.starts_with(' ') {
                        status.staged.push(path.to_owned());
                    }
                    if !code.ends_with("  ") {
                        status.unstaged.push(path.to_owned());
                    }
                }
            }
        }
        Ok(status)
    }

    /// The uncommitted files that git would refuse to replace, or would overwrite, in order to write `paths`.
    pub(crate) fn in_the_way(&self, status: &Status, paths: &[String]) -> Vec<String> {
        let mut found = Vec::new();
        for own in status.paths() {
            for path in paths {
                if own.ends_with('/') && is_at_or_below(path, own) {
                    // Git can add a file to an ignored folder, and leave the others there.
                    let file = self.file(path);
                    if disk::is_taken(&file) || disk::is_blocked(self.root(), &file) {
                        found.push(path.clone());
                    }
                } else if is_at_or_below(own, path) || is_at_or_below(path, own) {
                    found.push(own.clone());
                }
            }
        }
        found.sort();
        found.dedup();
        found
    }
}

impl Status {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &String> {
        self.staged.iter().chain(&self.unstaged).chain(self.outside_git())
    }

    pub(crate) fn outside_git(&self) -> impl Iterator<Item = &String> {
        self.untracked.iter().chain(&self.ignored)
    }
}

fn check_version(git: &Git) -> Result<()> {
    let answer = git.run(&["version"])?;
    let version = answer.split(' ').nth(2).unwrap_or_default();
    let numbers = Vec::from_iter(version.split('.').map_while(|part| part.parse::<u32>().ok()));
    if numbers.len() >= 2 && numbers[..2] < OLDEST_GIT[..] {
        let [major, minor] = OLDEST_GIT;
        return refuse(format!(
            "git {version} is too old: autodev needs {major}.{minor} or later. Upgrade git."
        ));
    }
    Ok(())
}
