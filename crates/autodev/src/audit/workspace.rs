//! The temporary workspace in which an audit runs checks.
//!
//! What a commit records is a stranger's command. So it runs in the sandbox, gets none of the user's
//! ignored files, and cannot leave anything in the workspaces of their runs.

use std::time::Duration;

use codeauto_core::internal::browser;
use codeauto_core::internal::mask::Mask;
use codeauto_core::internal::seal::Refusals;
use codeauto_core::{AgentBuilder, CancellationToken};
use tempfile::TempDir;

use crate::app::Walk;
use crate::check::{CheckRun, CheckRunner, CommandResult, Experiment, Played};
use crate::error::{Result, refuse};
use crate::git::{CommitId, Origin, RunRepo, TreeId};
use crate::plan::detect;
use crate::reporter::Reporter;
use crate::workspace::python::Environment;
use crate::workspace::{Commands, Neighbours, OpenSeal, Site, Workspace, find_secrets, needs};

pub(super) struct AuditWorkspace {
    pub(super) repo: RunRepo,
    pub(super) inner: Workspace,
    _folder: TempDir,
}

impl AuditWorkspace {
    pub(super) fn new(
        origin: &Origin,
        tip: &CommitId,
        agents: AgentBuilder,
        users_commands: &[&String],
        timeout: Duration,
        reporter: Reporter,
        halted: CancellationToken,
    ) -> Result<Self> {
        // The temporary folders are writable in the sandbox, and the repository must not be.
        let parent = origin.git.host().home.join("audits");
        fs_err::create_dir_all(&parent)?;
        let folder = tempfile::tempdir_in(parent)?;
        let repo = RunRepo::open(origin, &folder.path().join("repository.git"))?;
        let mask = Mask::default();
        mask.set(&find_secrets(origin, &agents, &[])?);
        let builder = agents.setting("permissionMode", "auto").masking(mask);
        // The audited branch has no say in which of the user's folders it finds.
        let neighbours = origin.head().map(|head| Neighbours::find(origin, &head)).transpose()?;
        let neighbours = neighbours.unwrap_or_default().beside;
        let mut borrowed = None;
        if !detect::has_managed_environment(&origin.git.workspace()) {
            borrowed = Environment::find(origin, &origin.status()?);
        }
        let mut needs = needs::of_project(&repo, borrowed.as_ref(), &neighbours);
        needs
            .programs
            .extend(users_commands.iter().flat_map(|it| needs::files_named_in(it, &repo)));
        let site = Site {
            folder: folder.path().to_owned(),
            repo: repo.clone(),
            builder,
            branch: "audited".to_owned(),
            installed_in: Vec::new(),
            neighbours,
            needs,
            browser: browser::find(origin.git.host()),
            refusals: Refusals::default(),
            timeout,
            reporter,
            halted,
        };
        let mut inner = Workspace::open(site, "audit", Commands::default(), tip.clone())?;
        inner.borrowed = borrowed;
        inner.check_out_files(&repo.tree_of_commit(tip)?)?;
        if let Some(open) = OpenSeal::of(&inner.checker()?.shell, origin.git.host())? {
            return refuse(format!("an audit runs the branch's commands, and {}", open.refusal()));
        }
        Ok(Self { repo, inner, _folder: folder })
    }

    pub(super) fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        self.repo.tree_of_commit(commit)
    }

    /// Checks a commit out, and sets it up. Later commands run in its folder. Returns the setup's failure.
    pub(super) async fn check_out(
        &mut self,
        commit: &CommitId,
        commands: &Commands,
    ) -> Result<Option<CommandResult>> {
        self.inner.commands = commands.clone();
        self.inner.head = commit.clone();
        self.inner.check_out(&self.tree_of(commit)?).await
    }
}

impl CheckRunner for AuditWorkspace {
    /// A commit is judged as it is, whatever a check would regenerate.
    async fn run(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun> {
        let run = self.inner.run(tree, command).await?;
        Ok(CheckRun::without_effects(run.result, tree))
    }

    async fn play(&mut self, tree: &TreeId, walk: &Walk, is_judged: bool) -> Result<Played> {
        self.inner.play(tree, walk, is_judged).await
    }

    async fn experiment(
        &mut self,
        tree: &TreeId,
        command: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult> {
        self.inner.experiment(tree, command, experiment).await
    }
}
