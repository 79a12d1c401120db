//! One workspace. A coder's, a worker's, the checks' and an audit's are all this type.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use codeauto_core::{AgentBuilder, CancellationToken};

use super::files::Files;
use super::installation::{Fit, Installation, ReadWatch, Recipe, fingerprint};
use super::python::{self, Environment};
use super::snapshot::{self, Snapshot};
use super::supplies::Supplies;
use super::tree_commit::TreeCommit;
use super::unfinished::Unfinished;
use super::{kinds, variables};
use crate::check::{CheckRun, CheckRunner, Checker, CommandResult, Experiment};
use crate::disk;
use crate::error::Result;
use crate::git::{CommitId, Git, RunRepo, TreeId, both, names, trees};
use crate::plan::detect;
use crate::reporter::Reporter;
use crate::state::Writes;
use crate::state::results::KnownFailures;

const INSTALLATION_FILE: &str = "installation.json";

/// What all workspaces of a run or an audit share.
#[derive(Clone)]
pub(crate) struct Site {
    /// The slot.
    pub(crate) folder: PathBuf,
    pub(crate) repo: RunRepo,
    pub(crate) builder: AgentBuilder,
    /// What a workspace's own git calls its branch.
    pub(crate) branch: String,
    /// The folders, from where the commands run, in which the user has installed dependencies.
    pub(crate) installed_in: Vec<String>,
    pub(crate) timeout: Duration,
    pub(crate) reporter: Reporter,
    pub(crate) halted: CancellationToken,
}

/// How a tree is prepared and checked.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Commands {
    /// Where they run: empty, or ending in `/`.
    pub(crate) folder: String,
    /// Without one, it is detected from each tree. An empty one does nothing.
    pub(crate) setup: Option<String>,
    pub(crate) verify: Option<String>,
    pub(crate) test_report: Option<String>,
}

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
    installation: Option<Installation>,
    /// The tree on which the setup has run, if it has since this was opened.
    set_up_on: Option<TreeId>,
    /// The tree on which the last check has passed, if nothing has been checked out since.
    passed_on: Option<TreeId>,
    /// `None` until a tree has been searched for them.
    python_sources: Option<Vec<PathBuf>>,
    go_flags: Option<OsString>,
    /// `None` until the first command, and again when the folder of the commands has changed.
    checker: Option<Checker>,
}

impl Workspace {
    /// Opens the one of this name as the last run left it, or makes it. Any work there has been rescued.
    pub(crate) fn open(site: Site, name: &str, commands: Commands, head: CommitId) -> Result<Self> {
        let folder = site.folder.join(name);
        let files = Files::open(&site.repo, &folder)?;
        Unfinished::clear(&folder)?;
        Ok(Self {
            commands,
            head,
            borrowed: None,
            known_failures: None,
            supplies: Supplies::of(&folder),
            installation: disk::read_json(&folder.join(INSTALLATION_FILE)).unwrap_or_default(),
            last_commit: TreeCommit::default(),
            set_up_on: None,
            passed_on: None,
            python_sources: None,
            go_flags: variables::stored_go_flags(site.repo.git.host()),
            checker: None,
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
        let command = self.installation.as_ref()?.recipe.command.clone();
        command.or(is_skipped.then(|| "true".to_owned()))
    }

    /// Makes the files `tree`, and runs the setup if what it reads has changed. Returns its failure.
    pub(crate) async fn check_out(&mut self, tree: &TreeId) -> Result<Option<CommandResult>> {
        self.check_out_files(tree)?;
        let recipe = Recipe { command: self.setup(), borrowed: self.borrowed.clone() };
        let fit = match &self.installation {
            Some(installed) => installed.fit(&recipe, &self.site.repo.git, tree, self.root())?,
            None => Fit::Wrong,
        };
        if let Some(installed) = self.installation.as_mut().filter(|_| fit == Fit::Good) {
            installed.tree = tree.clone();
            return Ok(None);
        }
        self.install(tree, recipe, fit).await
    }

    /// Makes the files `tree`, with whatever is installed.
    pub(crate) fn check_out_files(&mut self, tree: &TreeId) -> Result<()> {
        let dependencies = self.installation.as_ref().map_or(&[][..], |it| &it.dependencies);
        let commit = || self.last_commit.of(&self.site.repo, tree, &self.head);
        both(commit, || self.files.check_out(tree, &self.supplies, dependencies))?;
        self.passed_on = None;
        Ok(fs_err::create_dir_all(self.working_folder())?)
    }

    /// Has the next [`check_out`](Self::check_out) run the setup, unless it has just run. Returns whether
    /// it will. What it does outside the workspace, such as starting a server, does not last.
    pub(crate) fn doubt_setup(&mut self) -> bool {
        let has_run_earlier = self.set_up_on.is_none() && self.setup().is_some();
        has_run_earlier && self.installation.take().is_some()
    }

    /// To be called when the slot includes other files.
    pub(crate) fn expect_other_supplies(&mut self) {
        self.files.expect_changes();
    }

    async fn install(
        &mut self,
        tree: &TreeId,
        recipe: Recipe,
        fit: Fit,
    ) -> Result<Option<CommandResult>> {
        let record = self.folder.join(INSTALLATION_FILE);
        let (earlier, mut inputs) =
            self.installation.take().map(|it| (it.dependencies, it.inputs)).unwrap_or_default();
        // A setup that builds on what is there may read less, and still depends on the rest.
        inputs.retain(|_| fit != Fit::Wrong);
        disk::remove(&record)?;
        if !earlier.is_empty() || self.supplies.generated.exists() {
            disk::remove(&self.supplies.generated)?;
            if fit == Fit::Wrong {
                for path in &earlier {
                    disk::remove(&names::below(self.root(), path))?;
                }
            }
            self.files.expect_changes();
            self.files.check_out(tree, &self.supplies, &earlier)?;
        }
        self.python_sources = None;
        self.set_up_on = Some(tree.clone());
        if let Some(environment) = &recipe.borrowed {
            let sources = self.python_sources()?;
            self.files.expect_changes();
            environment.lend(self.site.repo.origin.root(), self.root(), &sources)?;
        }
        if let Some(command) = &recipe.command {
            let command = self.announce_setup(command, &fit);
            let (result, files_read) = self.run_setup(tree, &command).await?;
            if !result.has_passed() {
                return Ok(Some(result));
            }
            inputs.extend(files_read);
        }
        let dependencies = self.sort_what_setup_made()?;
        let fingerprint = fingerprint(self.root(), &dependencies)?;
        let installation =
            Installation { recipe, tree: tree.clone(), inputs, dependencies, fingerprint };
        disk::write_json(&record, &installation)?;
        self.installation = Some(installation);
        // The setup may have changed tracked files.
        self.check_out_files(tree).map(|()| None)
    }

    /// Tells the user, and returns the command to run.
    fn announce_setup(&self, setup: &str, fit: &Fit) -> String {
        let name = self.folder.file_name().unwrap_or_default().display();
        let mut command = setup.to_owned();
        let mut why = String::new();
        if let Fit::Stale(reason) = fit {
            why = format!(" again, because {reason}");
            if self.commands.setup.is_none() {
                command = detect::repeated_setup(setup);
            }
        }
        self.site.reporter.note(format!("  Setting up the workspace \"{name}\"{why}: {command}"));
        command
    }

    /// Also returns the tracked files that it has read.
    async fn run_setup(
        &mut self,
        tree: &TreeId,
        command: &str,
    ) -> Result<(CommandResult, BTreeSet<String>)> {
        self.commit_files()?;
        self.files.copy_index(true)?;
        let checker = self.checker()?;
        let files = trees::files(&self.site.repo.git, tree)?;
        let paths = files.into_iter().filter(trees::Entry::is_regular).map(|file| file.path);
        let watch = ReadWatch::start(self.root(), paths.collect());
        let result = checker.run_setup(command).await?;
        Ok((result, watch.files_read()))
    }

    /// Returns the dependencies, which stay in place. Of the rest a copy is kept, because checks may change it.
    fn sort_what_setup_made(&mut self) -> Result<Vec<String>> {
        let mut dependencies = Vec::new();
        for path in self.files.scan()?.others {
            let root = self.root();
            if kinds::is_dependencies(root, &path) && !self.supplies.has(&path) {
                dependencies.push(path);
            } else if !kinds::is_cache(root, &path) && !kinds::is_bytecode(&path) {
                self.supplies.add_generated(root, &path)?;
            }
        }
        Ok(dependencies)
    }

    /// Gives the files a new `.git`, in which they are the last commit, as they would be in a fresh clone.
    fn commit_files(&mut self) -> Result<()> {
        let commit = self.last_commit.of(&self.site.repo, self.files.tree(), &self.head)?;
        self.reset_git(&commit, &self.root().join(".git/hooks"))
    }

    /// Gives the files a new `.git`, in which they are staged on top of `head`.
    pub(super) fn reset_git(&self, head: &CommitId, hooks: &Path) -> Result<()> {
        self.site.repo.template.write_disposable(self.root(), &self.site.branch, head, hooks)?;
        self.files.copy_index(false)
    }

    fn python_sources(&mut self) -> Result<Vec<PathBuf>> {
        if self.python_sources.is_none() {
            let folders = python::sources(&self.site.repo.git, self.files.tree())?;
            self.python_sources = Some(folders.iter().map(|it| self.root().join(it)).collect());
        }
        Ok(self.python_sources.clone().unwrap_or_default())
    }

    /// The agents that work here. They can write to this workspace, but not to the user's files.
    pub(crate) fn builder(&mut self) -> Result<AgentBuilder> {
        let origin = &self.site.repo.origin;
        let users = vec![origin.root().to_owned(), origin.common_folder.clone()];
        // In a monorepo, installs and builds write to its root.
        let root = self.root().to_string_lossy().into_owned();
        let around = Vec::from_iter(Some(root).filter(|_| !self.commands.folder.is_empty()));
        let builder = self.site.builder.clone().worktree(self.working_folder());
        let mut builder = builder.setting("sandboxWritable", around).protecting(users);
        for (name, value) in self.variables()? {
            builder = builder.variable(name, value);
        }
        Ok(builder)
    }

    fn variables(&mut self) -> Result<variables::Variables> {
        let sources = self.python_sources()?;
        let origin = &self.site.repo.origin;
        let mut all =
            variables::of_workspace(origin, self.root(), &self.commands.folder, &sources)?;
        all.extend(self.go_flags.clone().map(|flags| ("GOFLAGS", flags)));
        Ok(all)
    }

    /// Runs commands here. Whatever they write is found when the files are next looked at.
    pub(crate) fn checker(&mut self) -> Result<Checker> {
        self.files.expect_changes();
        let workspace = self.working_folder();
        let shell = match self.checker.take().filter(|checker| checker.workspace == workspace) {
            Some(checker) => checker.shell,
            None => self.builder()?.survey()?.1,
        };
        let checker = Checker {
            shell,
            workspace,
            variables: self.variables()?,
            mark: self.mark(),
            home: self.site.repo.git.host().home.clone(),
            test_report: self.commands.test_report.clone(),
            spill_folder: self.folder.join("output"),
            timeout: self.site.timeout,
            reporter: self.site.reporter.clone(),
            halted: self.site.halted.clone(),
        };
        Ok(self.checker.insert(checker).clone())
    }

    /// Tells the processes that belong to this workspace from all others.
    pub(crate) fn mark(&self) -> String {
        self.folder.to_string_lossy().into_owned()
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
        let others = self.files.scan()?.others;
        let index = self.root().join(".git/index");
        if !others.is_empty() && index.symlink_metadata().is_ok_and(|file| file.is_file()) {
            let git = self.git().clone().with("GIT_INDEX_FILE", index);
            let listing = ["diff-index", "--cached", "-z", "--name-only", "--diff-filter=A"];
            let mut staged = git.list(&[&listing[..], &[self.files.tree()]].concat())?;
            staged.retain(|path| names::is_within(path) && !self.supplies.has(path));
            self.files.add(&staged)?;
        }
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
        Checker::end_what_is_left(&self.mark());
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

    /// The tracked files that the last check has written, also with the bytes that they had. Git misses
    /// those within the second of their checkout. This looks at every file, so it is not for each check.
    pub(crate) fn rewritten_files(&self) -> Result<Vec<String>> {
        let modified = |path: &str| names::below(self.root(), path).symlink_metadata()?.modified();
        let Ok(started) = modified(".git/packed-refs") else { return Ok(Vec::new()) };
        let files = trees::files(&self.site.repo.git, self.files.tree())?;
        let paths = files.into_iter().filter(trees::Entry::is_regular).map(|file| file.path);
        Ok(paths.filter(|path| modified(path).is_ok_and(|time| time > started)).collect())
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
            self.supplies.generated.exists() && self.set_up_on.as_ref() != Some(tree);
        if result.has_failed_by_itself()
            && may_be_stale
            && let Some(recipe) = self.installation.as_ref().map(|it| it.recipe.clone())
        {
            self.check_out_files(tree)?;
            let fit = Fit::Stale("a check may lack a file that it makes".to_owned());
            if let Some(failure) = self.install(tree, recipe, fit).await? {
                return Ok(CheckRun::without_effects(failure, tree));
            }
            result = self.run_here(command, &Experiment::default()).await?;
        }
        let writes = self.writes()?;
        let tree_after = self.files.tree().clone();
        let is_step = self.commands.verify.as_deref() != Some(command);
        self.passed_on =
            (is_step && result.has_passed() && tree_after == *tree).then(|| tree.clone());
        Ok(CheckRun { result, tree_after, is_flaky: false, writes })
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
