//! The temporary workspace in which an audit runs checks.
//!
//! What a commit records is a stranger's command. So it runs in the sandbox, gets none of the user's
//! ignored files, and cannot leave anything in the workspaces of their runs.

use std::time::Duration;

use codeauto_core::{AgentBuilder, CancellationToken};
use tempfile::TempDir;

use crate::check::{CheckRun, CheckRunner, CommandResult, Experiment};
use crate::error::{Result, refuse};
use crate::git::{CommitId, Origin, RunRepo, TreeId};
use crate::plan::detect;
use crate::reporter::Reporter;
use crate::workspace::python::Environment;
use crate::workspace::{Commands, Neighbours, Site, Workspace};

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
        timeout: Duration,
        reporter: Reporter,
        halted: CancellationToken,
    ) -> Result<Self> {
        // The temporary folders are writable in the sandbox, and the repository must not be.
        let parent = origin.git.host().home.join("audits");
        fs_err::create_dir_all(&parent)?;
        let folder = tempfile::tempdir_in(parent)?;
        let repo = RunRepo::open(origin, &folder.path().join("repository.git"))?;
        let builder = agents.setting("permissionMode", "auto");
        let shell = builder.survey()?.1;
        if !shell.is_sandboxed() && !shell.is_sandbox_turned_off() {
            return refuse(
                "an audit runs the branch's commands, and no sandbox works here. Install bubblewrap, or set CODEAUTO_SANDBOX=off if this machine is disposable.",
            );
        }
        // The audited branch has no say in which of the user's folders it finds.
        let neighbours = origin.head().map(|head| Neighbours::find(origin, &head)).transpose()?;
        let site = Site {
            folder: folder.path().to_owned(),
            repo: repo.clone(),
            builder,
            branch: "audited".to_owned(),
            installed_in: Vec::new(),
            neighbours: neighbours.unwrap_or_default().beside,
            timeout,
            reporter,
            halted,
        };
        let mut inner = Workspace::open(site, "audit", Commands::default(), tip.clone())?;
        if !detect::has_managed_environment(&origin.git.workspace()) {
            inner.borrowed = Environment::find(origin, &origin.status()?);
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

    async fn experiment(
        &mut self,
        tree: &TreeId,
        command: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult> {
        self.inner.experiment(tree, command, experiment).await
    }
}
