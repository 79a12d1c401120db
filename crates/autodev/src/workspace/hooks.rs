//! Runs the user's commit hooks in a workspace, as `git commit` would.
//!
//! A hook may run the coder's code, so it gets the sandbox and a disposable `.git`. The commit itself
//! is made apart from that, which is why signing needs no hole in the sandbox.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::is_executable;

use super::folder::Workspace;
use super::slot::Slot;
use crate::check::CommandResult;
use crate::disk;
use crate::error::Result;
use crate::git::{CommitId, Origin, TreeId, names};

const NAMES: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
const MESSAGE_FILE: &str = ".git/COMMIT_EDITMSG";
const MAX_MESSAGE_BYTES: u64 = 1 << 20;

/// The hooks as they were when the run started.
#[derive(Clone)]
pub(crate) struct Hooks {
    /// Where they are in a workspace. A whole path leads outside the user's checkout.
    place: PathBuf,
    /// Holds a copy of those files there that no commit has.
    copy: PathBuf,
    /// Those that git would run.
    pub(crate) names: Vec<&'static str>,
    /// Those that are files of the project, from the repository's root. They decide what may be
    /// committed, so an item has to leave them alone.
    pub(crate) in_project: Vec<String>,
    variables: Vec<(&'static str, OsString)>,
}

pub(crate) struct HookRun {
    /// The files as the hooks have left them.
    pub(crate) tree: TreeId,
    /// The message as they have left it, or the result of the one that has refused.
    pub(crate) message: std::result::Result<Vec<u8>, Box<CommandResult>>,
}

impl Hooks {
    /// `None` if a commit would run none.
    pub(crate) fn find(slot: &Slot) -> Result<Option<Self>> {
        let origin = &slot.repo.origin;
        let folder = origin.hooks_folder()?;
        let is_there = |name: &&str| {
            let hook = folder.join(name);
            hook.is_file() && (cfg!(windows) || is_executable(&hook))
        };
        // Since git 2.54, the configuration can name hooks too.
        let configured = origin.git.try_run(&["config", "--get-regexp", r"^hook\..*\.event$"]);
        let is_configured = |name: &&str| configured.iter().any(|lines| lines.contains(name));
        let names =
            Vec::from_iter(NAMES.into_iter().filter(|it| is_there(it) || is_configured(it)));
        if names.is_empty() {
            return Ok(None);
        }
        let mut in_project = Vec::new();
        for name in &names {
            in_project.extend(names::of_path(origin.root(), &disk::resolve(&folder.join(name))?));
        }
        let copy = slot.folder.join("hooks");
        disk::remove(&copy)?;
        // A hook finds the project from its own place, so that has to be the same in a workspace.
        let place = if folder.starts_with(&origin.common_folder) {
            disk::copy_all(&folder, &copy)?;
            PathBuf::from(".git/hooks")
        } else if let Some(inside) = names::of_path(origin.root(), &folder) {
            // husky and its like generate hooks in an ignored folder.
            for path in origin.git.list(&["ls-files", "-z", "--others", "--", &inside])? {
                let file = origin.file(&path);
                disk::copy(&file, &copy.join(file.strip_prefix(&folder).unwrap_or(&file)))?;
            }
            PathBuf::from(names::to_os(&inside))
        } else {
            folder
        };
        Ok(Some(Self { place, copy, names, in_project, variables: commit_variables(origin)? }))
    }

    /// Their folder, if that is not copied into a workspace.
    pub(crate) fn outside_folder(&self) -> Option<PathBuf> {
        self.place.is_absolute().then(|| self.place.clone())
    }

    /// Runs the hooks that come before a commit of `tree` on top of `parent`. The `commit-msg` hook is
    /// offered each of `messages` until it takes one.
    pub(crate) async fn before_commit(
        &self,
        workspace: &mut Workspace,
        tree: &TreeId,
        parent: &CommitId,
        messages: &[String],
    ) -> Result<HookRun> {
        if let Some(failure) = self.put_in_place(workspace, tree, parent).await? {
            return Ok(HookRun { tree: tree.clone(), message: Err(Box::new(failure)) });
        }
        let message = match self.run(workspace, "pre-commit", "").await? {
            Some(failure) => Err(Box::new(failure)),
            None => self.choose_message(workspace, messages).await?,
        };
        Ok(HookRun { tree: workspace.tree_with_staged_files()?, message })
    }

    /// Tries only the hooks that judge a message.
    pub(crate) async fn try_messages(
        &self,
        workspace: &mut Workspace,
        tree: &TreeId,
        parent: &CommitId,
        messages: &[String],
    ) -> Result<std::result::Result<Vec<u8>, Box<CommandResult>>> {
        match self.put_in_place(workspace, tree, parent).await? {
            Some(failure) => Ok(Err(Box::new(failure))),
            None => self.choose_message(workspace, messages).await,
        }
    }

    /// Returns the failure of `post-commit`, which cannot undo the commit.
    pub(crate) async fn after_commit(
        &self,
        workspace: &mut Workspace,
        tree: &TreeId,
        commit: &CommitId,
    ) -> Result<Option<CommandResult>> {
        if !self.names.contains(&"post-commit") {
            return Ok(None);
        }
        match self.put_in_place(workspace, tree, commit).await? {
            Some(failure) => Ok(Some(failure)),
            None => self.run(workspace, "post-commit", "").await,
        }
    }

    async fn put_in_place(
        &self,
        workspace: &mut Workspace,
        tree: &TreeId,
        head: &CommitId,
    ) -> Result<Option<CommandResult>> {
        if let Some(failure) = workspace.check_out(tree).await? {
            return Ok(Some(failure));
        }
        let root = workspace.root().to_owned();
        let place = root.join(&self.place);
        workspace.reset_git(head, &place)?;
        if self.place.is_relative() && !disk::is_blocked(&root, &place.join("hook")) {
            disk::copy_all(&self.copy, &place)?;
        }
        Ok(None)
    }

    async fn choose_message(
        &self,
        workspace: &mut Workspace,
        messages: &[String],
    ) -> Result<std::result::Result<Vec<u8>, Box<CommandResult>>> {
        let root = workspace.root().to_owned();
        let file = root.join(MESSAGE_FILE);
        let mut first_refusal = None;
        for message in messages {
            write_message(&root, &file, message)?;
            let mut refusal = self
                .run(workspace, "prepare-commit-msg", &format!("{MESSAGE_FILE} message"))
                .await?;
            if refusal.is_none() {
                refusal = self.run(workspace, "commit-msg", MESSAGE_FILE).await?;
            }
            match refusal {
                Some(refusal) => drop(first_refusal.get_or_insert(refusal)),
                None => {
                    return Ok(Ok(read_message(&root, &file)?.unwrap_or(message.clone().into())));
                }
            }
        }
        Ok(first_refusal.map(Box::new).map_or(Ok(Vec::new()), Err))
    }

    /// Returns its failure.
    async fn run(
        &self,
        workspace: &mut Workspace,
        name: &str,
        arguments: &str,
    ) -> Result<Option<CommandResult>> {
        if !self.names.contains(&name) {
            return Ok(None);
        }
        let script = format!("git hook run --ignore-missing {name} -- {arguments}");
        let result = workspace.run_at_root("git commit", &script, &self.variables).await?;
        Ok((!result.has_passed()).then_some(result))
    }
}

/// An earlier hook may have put a link in the file's place, and this write is outside the sandbox.
fn write_message(root: &Path, file: &Path, message: &str) -> Result<()> {
    if !disk::is_blocked(root, file) {
        disk::remove(file)?;
        fs_err::write(file, message)?;
    }
    Ok(())
}

fn read_message(root: &Path, file: &Path) -> Result<Option<Vec<u8>>> {
    let is_plain =
        file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_MESSAGE_BYTES);
    if is_plain && !disk::is_blocked(root, file) { Ok(Some(fs_err::read(file)?)) } else { Ok(None) }
}

/// Those that `git commit` gives its hooks.
fn commit_variables(origin: &Origin) -> Result<Vec<(&'static str, OsString)>> {
    let author = origin.git.run(&["var", "GIT_AUTHOR_IDENT"])?;
    let (name, rest) = author.split_once(" <").unwrap_or_default();
    let (address, _) = rest.split_once('>').unwrap_or_default();
    Ok(vec![
        ("GIT_AUTHOR_NAME", name.into()),
        ("GIT_AUTHOR_EMAIL", address.into()),
        ("GIT_EDITOR", ":".into()),
    ])
}
