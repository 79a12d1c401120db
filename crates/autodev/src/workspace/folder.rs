//! One workspace. A coder's, a worker's, the checks' and an audit's are all this type.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use codeauto_core::AgentBuilder;
use codeauto_core::internal::browser::{APP_VARIABLE, HOW_TO_GET};
use codeauto_core::internal::mask::Mask;

use super::files::Files;
use super::installation::{Fit, Recipe};
use super::installer::Installer;
use super::launcher::Launcher;
use super::neighbours;
use super::python::Environment;
use super::site::{Commands, Site};
use super::snapshot::{self, Snapshot};
use super::supplies::Supplies;
use super::tree_commit::TreeCommit;
use super::unfinished::Unfinished;
use crate::app::{Services, Walk};
use crate::check::{CheckRun, CheckRunner, Checker, CommandResult, Experiment, Played};
use crate::disk;
use crate::error::{Error, Result};
use crate::git::{CommitId, Git, TreeId, both, names};
use crate::plan::detect;
use crate::state::Writes;
use crate::state::results::KnownFailures;

pub(crate) struct Workspace {
    pub(crate) commands: Commands,
    /// The commit that the trees which are checked out build on.
    pub(crate) head: CommitId,
    pub(crate) borrowed: Option<Environment>,
    /// What verify may fail.
    pub(crate) known_failures: Option<KnownFailures>,
    site: Site,
    /// Holds the files, and beside them all that no command may write.
    folder: PathBuf,
    files: Files,
    supplies: Supplies,
    last_commit: TreeCommit,
    installer: Installer,
    launcher: Launcher,
    /// The tree on which the last steps have run, if nothing has been checked out since.
    passed_on: Option<TreeId>,
    /// Until the first checkout, the files are as the last run left them, and the user may edit them.
    is_as_left: bool,
}

impl Workspace {
    /// Opens the one of this name as the last run left it, or makes it. Any work there has been rescued.
    pub(crate) fn open(site: Site, name: &str, commands: Commands, head: CommitId) -> Result<Self> {
        let folder = site.folder.join(name);
        let launcher = Launcher::new(&site, &folder);
        // A run that was killed may have left some.
        launcher.end_processes();
        launcher.end_services();
        let files = Files::open(&site.repo, &folder)?;
        neighbours::copy(&site.repo.origin, &site.neighbours, files.root())?;
        Ok(Self {
            commands,
            head,
            borrowed: None,
            known_failures: None,
            supplies: Supplies::of(&folder),
            installer: Installer::open(&folder),
            last_commit: TreeCommit::default(),
            passed_on: None,
            is_as_left: true,
            launcher,
            site,
            folder,
            files,
        })
    }

    pub(crate) fn root(&self) -> &Path {
        self.files.root()
    }

    /// Where the commands run.
    pub(crate) fn working_folder(&self) -> PathBuf {
        self.root().join(&self.commands.folder)
    }

    /// Git for these files. It knows their `.gitignore` and `.gitattributes`.
    pub(crate) fn git(&self) -> &Git {
        &self.files.work_tree().git
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        disk::is_taken(&names::below(self.root(), path))
    }

    /// Whether commands have made `path` here too. What they do in a submodule never counts.
    pub(crate) fn has_built(&self, path: &str) -> bool {
        self.has(path) && !self.files.is_in_submodule(path)
    }

    /// The setup for the files that are checked out.
    pub(crate) fn setup(&self) -> Option<String> {
        let command = self.commands.setup.clone().or_else(|| {
            let users = self.site.repo.origin.root().join(&self.commands.folder);
            let verify = self.commands.verify.as_deref();
            let host = self.site.repo.git.host();
            detect::setup(&self.working_folder(), &users, &self.site.installed_in, verify, host)
        });
        command.filter(|command| !command.trim().is_empty())
    }

    /// What another machine has to run to get what is installed here.
    pub(crate) fn setup_that_ran(&self) -> Option<String> {
        let is_skipped = self.commands.setup.as_ref().is_some_and(String::is_empty);
        let command = self.installer.recipe()?.command.clone();
        command.or(is_skipped.then(|| "true".to_owned()))
    }

    /// Makes the files `tree`, and runs the setup if what it reads has changed. Returns its failure.
    pub(crate) async fn check_out(&mut self, tree: &TreeId) -> Result<Option<CommandResult>> {
        self.check_out_files(tree)?;
        let recipe = Recipe { command: self.setup(), borrowed: self.borrowed.clone() };
        match self.installer.fit(&recipe, &self.files)? {
            Fit::Good => Ok(None),
            fit => self.install(recipe, &fit).await,
        }
    }

    /// Makes the files `tree`, with whatever is installed.
    pub(crate) fn check_out_files(&mut self, tree: &TreeId) -> Result<()> {
        if std::mem::take(&mut self.is_as_left) {
            Unfinished::clear(&self.folder)?;
        }
        let commit = || self.last_commit.of(&self.site.repo, tree, &self.head);
        both(commit, || self.files.check_out(tree, &self.supplies, self.installer.dependencies()))?;
        self.passed_on = None;
        Ok(fs_err::create_dir_all(self.working_folder())?)
    }

    /// Has the next [`check_out`](Self::check_out) run the setup, unless it has just run. Returns whether
    /// it will. What it does outside the workspace, such as starting a server, does not last.
    pub(crate) fn doubt_setup(&mut self) -> bool {
        self.setup().is_some() && self.installer.forget_earlier()
    }

    /// To be called when the slot includes other files.
    pub(crate) fn expect_other_supplies(&mut self) {
        self.installer.expect_other_inputs();
        self.files.expect_changes();
    }

    /// To be called when the settings allow more. It ends all that runs here.
    pub(crate) fn reseal(&mut self) {
        self.launcher.reseal();
    }

    /// Sets up the files that are checked out. Returns the setup's failure.
    async fn install(&mut self, recipe: Recipe, fit: &Fit) -> Result<Option<CommandResult>> {
        let tree = self.files.tree().clone();
        let mut inputs = self.installer.begin(fit, &mut self.files, &self.supplies)?;
        let sources = self.launcher.find_python_sources(&self.files)?;
        if let Some(environment) = &recipe.borrowed {
            self.files.expect_changes();
            environment.lend(self.site.repo.origin.root(), self.root(), &sources)?;
        }
        if let Some(mut command) = recipe.command.clone() {
            let mut why = String::new();
            if let Fit::Stale(reason) | Fit::Wrong(Some(reason)) = fit {
                why = format!(" again, because {reason}");
            }
            if matches!(fit, Fit::Stale(_)) && self.commands.setup.is_none() {
                command = detect::repeated_setup(&command);
            }
            let name = self.folder.file_name().unwrap_or_default().display();
            self.site
                .reporter
                .note(format!("  Setting up the workspace \"{name}\"{why}: {command}"));
            self.commit_files()?;
            let checker = self.checker()?;
            let watch = self.files.watch_reads()?;
            let result = checker.run_setup(&command).await?;
            if !result.has_passed() {
                return Ok(Some(result));
            }
            inputs.extend(watch.files_read().unwrap_or_default());
        }
        self.installer.finish(recipe, &tree, inputs, &mut self.files, &self.supplies)?;
        // The setup may have changed tracked files.
        self.check_out_files(&tree).map(|()| None)
    }

    /// Gives the files a new `.git`, in which they are the last commit, as they would be in a fresh clone.
    fn commit_files(&mut self) -> Result<()> {
        let commit = self.last_commit.of(&self.site.repo, self.files.tree(), &self.head)?;
        self.reset_git(&commit, &self.root().join(".git/hooks"))
    }

    /// Gives the files a new `.git`, in which they are staged on top of `head`.
    pub(super) fn reset_git(&self, head: &CommitId, hooks: &Path) -> Result<()> {
        self.site.repo.template.write_disposable(self.root(), &self.site.branch, head, hooks)?;
        self.files.copy_index()
    }

    /// The agents that work here. They can write to this workspace, but not to the user's files.
    pub(crate) fn builder(&mut self) -> Result<AgentBuilder> {
        let services = self.services();
        let mut builder =
            self.launcher.builder(&self.files, &self.commands)?.giving(services.variables());
        if let Some(program) = &self.site.browser {
            builder = builder.variable("CHROME_PATH", program);
            if let Some(address) = services.application() {
                builder = builder.variable(APP_VARIABLE, address.as_str());
            }
        }
        Ok(builder)
    }

    /// Those that the files name. What is wrong with them is found when they are started.
    pub(crate) fn services(&self) -> Services {
        Services::in_folder(&self.working_folder()).unwrap_or_default()
    }

    /// For a program whose own tools would send them to its model. It lasts until the next checkout.
    pub(crate) fn withhold_secrets(&mut self, mask: &Mask) -> Result<()> {
        if mask.is_empty() {
            return Ok(());
        }
        self.files.expect_changes();
        self.passed_on = None;
        self.supplies.withhold_secrets(self.files.root(), mask)
    }

    /// Runs commands here. Whatever they write is found when the files are next looked at.
    pub(crate) fn checker(&mut self) -> Result<Checker> {
        self.files.expect_changes();
        self.launcher.checker(&self.files, &self.commands)
    }

    /// Runs a command where git runs hooks.
    pub(super) async fn run_at_root(
        &mut self,
        name: &str,
        script: &str,
        variables: &[(&'static str, OsString)],
    ) -> Result<CommandResult> {
        let checker = Checker { workspace: self.root().to_owned(), ..self.checker()? };
        checker.run_hook(name, script, variables).await
    }

    /// The tracked files as they are now, with the new ones that a hook has staged.
    pub(super) fn tree_with_staged_files(&mut self) -> Result<TreeId> {
        let mut staged = self.files.staged_by_commands()?;
        staged.retain(|path| !self.supplies.has(path));
        self.files.add(&staged)?;
        Ok(self.files.tree().clone())
    }

    /// Gives a coder these files of the user's, which are in no commit.
    pub(crate) fn brief_with(&self, paths: &[String]) -> Result<()> {
        disk::remove(&self.supplies.briefing)?;
        for path in paths {
            let copy = names::below(&self.supplies.briefing, path);
            disk::copy_all(&self.site.repo.origin.file(path), &copy)?;
        }
        Ok(())
    }

    /// Gives a coder one more such file.
    pub(crate) fn brief_with_text(&mut self, path: &str, text: &str) -> Result<()> {
        self.files.expect_changes();
        disk::write(&names::below(&self.supplies.briefing, path), text.as_bytes())
    }

    /// Makes the files `tree`, for an agent that only reads.
    pub(crate) fn show(&mut self, tree: &TreeId) -> Result<()> {
        self.check_out_files(tree)?;
        self.files.expect_changes();
        self.commit_files()
    }

    /// The same for our own reviewer. It runs no command, so unless the user has hooks, the files stay as
    /// they are and need not be looked at again.
    pub(crate) fn show_to_reviewer(&mut self, tree: &TreeId) -> Result<()> {
        if self.site.builder.survey()?.0.has_hooks() {
            return self.show(tree);
        }
        self.check_out_files(tree)?;
        self.commit_files()
    }

    /// Hands the files to a coder. Until [`end_attempt`](Self::end_attempt), a crash loses none of its work.
    pub(crate) fn begin_attempt(&mut self, attempt: &Unfinished) -> Result<()> {
        self.files.expect_changes();
        self.commit_files()?;
        attempt.note(&self.folder)
    }

    /// Makes the files `tree`, for the user to look at. What they change is kept as a coder's work would be.
    pub(crate) fn leave_for_user(&mut self, tree: &TreeId) -> Result<()> {
        self.check_out_files(tree)?;
        let branch = self.site.branch.clone();
        let head = self.head.clone();
        self.begin_attempt(&Unfinished { branch, item: None, head, start: tree.clone() })
    }

    pub(crate) fn end_attempt(&self) -> Result<()> {
        Unfinished::clear(&self.folder)
    }

    /// The files as a tree, after a coder's turn.
    pub(crate) fn snapshot(&mut self) -> Result<Snapshot> {
        self.launcher.end_processes();
        self.files.expect_changes();
        snapshot::take(&mut self.files, &self.supplies)
    }

    /// Makes the tracked files `tree` under a coder, and leaves its other files and its `.git` alone.
    pub(crate) fn switch_to(&mut self, tree: &TreeId) -> Result<()> {
        self.files.switch_to(tree)
    }

    /// Runs a check with these new files beside `tree`, and leaves no trace of them or of its output.
    pub(crate) async fn run_in_secret(
        &mut self,
        tree: &TreeId,
        texts: &[(String, String)],
        command: &str,
    ) -> Result<CommandResult> {
        if let Some(failure) = self.check_out(tree).await? {
            return Ok(failure);
        }
        self.commit_files()?;
        let checker = self.checker()?;
        for (path, text) in texts {
            disk::write(&names::below(self.root(), path), text.as_bytes())?;
        }
        let result = checker.run_in_secret(command).await;
        self.check_out_files(tree)?;
        Ok(self.excused(result?))
    }

    /// Whether a new file could be written at `path`, and committed.
    pub(crate) fn is_free(&self, path: &str) -> bool {
        let file = names::below(self.root(), path);
        names::is_within(path)
            && !disk::is_taken(&file)
            && !disk::is_blocked(self.root(), &file)
            && !self.git().is_ignored(path)
    }

    fn excused(&self, mut result: CommandResult) -> CommandResult {
        if let Some(known) = &self.known_failures
            && self.commands.verify.as_ref() == Some(&result.command)
        {
            result.excuse(known);
        }
        result
    }

    async fn run_here(
        &mut self,
        command: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult> {
        self.commit_files()?;
        let result = self.checker()?.experiment(command, experiment).await?;
        Ok(self.excused(result))
    }

    /// The tracked files that the last check has written, also with the bytes that they had. This looks at
    /// every file, so it is not for each check.
    pub(crate) fn rewritten_files(&self) -> Result<Vec<String>> {
        self.files.rewritten()
    }

    /// What the last command has written.
    fn writes(&mut self) -> Result<Writes> {
        let scan = self.files.scan()?;
        let mut by_products = BTreeSet::from_iter(self.files.unignored()?);
        by_products.retain(|path| !self.supplies.has(path));
        Ok(Writes {
            generated: scan.touched.into_iter().collect(),
            by_products,
            ..Writes::default()
        })
    }
}

impl CheckRunner for Workspace {
    async fn run(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun> {
        // One step of an item may build what the next looks at. Verify has to pass by itself.
        let is_next_step = self.passed_on.as_ref() == Some(tree)
            && self.commands.verify.as_deref() != Some(command);
        if !is_next_step && let Some(failure) = self.check_out(tree).await? {
            return Ok(CheckRun::without_effects(failure, tree));
        }
        let mut result = self.run_here(command, &Experiment::default()).await?;
        // The setup may have to generate something from a file that is new.
        let may_be_stale =
            self.supplies.generated.exists() && !self.installer.has_last_run_on(tree);
        if result.has_failed_by_itself()
            && may_be_stale
            && let Some(recipe) = self.installer.recipe().cloned()
        {
            self.check_out_files(tree)?;
            let fit = Fit::Stale("a check may lack a file that it makes".to_owned());
            if let Some(failure) = self.install(recipe, &fit).await? {
                return Ok(CheckRun::without_effects(failure, tree));
            }
            result = self.run_here(command, &Experiment::default()).await?;
        }
        let writes = self.writes()?;
        let tree_after = self.files.tree().clone();
        let is_step = self.commands.verify.as_deref() != Some(command);
        // A step that fails on what the earlier ones have built must find that again when it is retried.
        let is_kept = is_step && (result.has_passed() || is_next_step);
        self.passed_on = (is_kept && tree_after == *tree).then(|| tree.clone());
        Ok(CheckRun { result, tree_after, is_flaky: false, writes })
    }

    async fn play(&mut self, tree: &TreeId, walk: &Walk, is_judged: bool) -> Result<Played> {
        let missing = || {
            Error::Failed(format!(
                "no browser is installed, so no walk can be played. {HOW_TO_GET}"
            ))
        };
        let browser = self.site.browser.clone().ok_or_else(missing)?;
        if !is_judged {
            self.check_out_files(tree)?;
        } else if let Some(failure) = self.check_out(tree).await? {
            return Ok(Played { failure: Some(failure.to_string()), ..Played::default() });
        }
        self.commit_files()?;
        self.checker()?.play(walk, &browser).await
    }

    /// What is installed stays as it is for the last tree that was checked.
    async fn experiment(
        &mut self,
        tree: &TreeId,
        command: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult> {
        self.check_out_files(tree)?;
        self.run_here(command, experiment).await
    }
}
