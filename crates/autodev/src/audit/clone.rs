//! The temporary clone in which an audit runs checks. What a commit records is a stranger's command,
//! so all that happens in the clone happens in the sandbox, even git.

use std::path::PathBuf;
use std::time::Duration;

use codeauto_core::{AgentBuilder, CancellationToken};
use tempfile::TempDir;

use crate::check::{CheckRun, CheckRunner, Checker, CommandResult, Experiment};
use crate::checkout::copy;
use crate::error::{At, Error, Result, refuse};
use crate::git::{CommitId, Git, TreeId};
use crate::plan::detect;
use crate::state::reporter::Reporter;
use crate::state::results::KnownFailures;

/// How a commit is checked.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Commands {
    pub(super) folder: String,
    pub(super) setup: Option<String>,
    pub(super) verify: Option<String>,
    pub(super) test_report: Option<String>,
}

pub(super) struct SandboxedClone {
    root: PathBuf,
    /// Its workspace is the folder that was asked for last.
    checker: Checker,
    /// What `verify` may fail.
    pub(super) known_failures: Option<KnownFailures>,
    verify: Option<String>,
    /// What the files are.
    tree: TreeId,
    _folder: TempDir,
}

impl SandboxedClone {
    /// `git` is the user's repository, which is only read.
    pub(super) fn new(
        git: &Git,
        tip: &CommitId,
        agents: AgentBuilder,
        timeout: Duration,
        reporter: Reporter,
        halted: CancellationToken,
    ) -> Result<Self> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let root = codeauto_sys::fs::resolve(folder.path()).at(folder.path())?.join("clone");
        git.run(&["clone", "--quiet", "--shared", "--no-checkout", ".", &root.to_string_lossy()])?;
        // Before the checkout, so that no link of the branch's can lead these writes elsewhere.
        copy::equip(git, &root, &tip.tree())?;
        let shell = agents.setting("permissionMode", "auto").survey()?.1.in_workspace(&root);
        if !shell.is_sandboxed() && !shell.is_sandbox_turned_off() {
            return refuse(
                "an audit runs the branch's commands, and no sandbox works here. Install bubblewrap, or set CODEAUTO_SANDBOX=off if this machine is disposable.",
            );
        }
        let checker = Checker {
            variables: copy::variables(git, &root, &tip.tree())?,
            workspace: root.clone(),
            home: git.host().home.clone(),
            test_report: None,
            spill_folder: folder.path().to_owned(),
            shell,
            timeout,
            reporter,
            halted,
        };
        Ok(Self {
            root,
            checker,
            known_failures: None,
            verify: None,
            tree: TreeId::default(),
            _folder: folder,
        })
    }

    /// Checks a commit out, and runs its setup, or else the detected one. Later commands run in its
    /// folder. Returns the setup's failure.
    pub(super) async fn check_out(
        &mut self,
        commit: &CommitId,
        commands: &Commands,
    ) -> Result<Option<CommandResult>> {
        self.run_git(&format!("git checkout --quiet --force --detach {commit} && git clean -ffdq"))
            .await?;
        (self.tree, self.checker.workspace) = (commit.tree(), self.root.join(&commands.folder));
        (self.verify, self.checker.test_report) =
            (commands.verify.clone(), commands.test_report.clone());
        let Some(setup) = commands.setup.clone().or_else(|| detect::setup(&self.checker.workspace))
        else {
            return Ok(None);
        };
        let result = self.checker.run_setup(&setup).await?;
        Ok((!result.has_passed()).then_some(result))
    }

    async fn run_git(&self, script: &str) -> Result<()> {
        let result = Checker { workspace: self.root.clone(), ..self.checker.clone() }
            .run_setup(script)
            .await?;
        if result.has_passed() { Ok(()) } else { Err(Error::Failed(result.to_string())) }
    }
}

impl CheckRunner for SandboxedClone {
    async fn run(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun> {
        Ok(CheckRun::clean(self.experiment(tree, command, &Experiment::default()).await?, tree))
    }

    /// What the setup has installed stays.
    async fn experiment(
        &mut self,
        tree: &TreeId,
        command: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult> {
        if *tree != self.tree {
            self.run_git(&format!("git read-tree --reset -u {tree}")).await?;
            self.tree = tree.clone();
        }
        let mut result = self.checker.experiment(command, experiment).await?;
        if let Some(known) =
            self.known_failures.as_ref().filter(|_| self.verify.as_deref() == Some(command))
        {
            result.excuse(known);
        }
        Ok(result)
    }
}
