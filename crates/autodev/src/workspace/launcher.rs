//! Starts agents and commands so that they use a workspace's files, and are sealed off from the user's.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use codeauto_core::AgentBuilder;
use codeauto_core::internal::is_secret;
use codeauto_core::internal::seal::{Needs, Seal};
use codeauto_sys::process::Mark;

use super::files::Files;
use super::site::{Commands, Site};
use super::supplies::INCLUDED;
use super::variables::{self, Variables};
use super::{neighbours, python};
use crate::check::{Checker, install_reporters};
use crate::disk;
use crate::error::{Error, Result};

pub(super) struct Launcher {
    site: Site,
    spill_folder: PathBuf,
    /// Holds the copies of the files that the user has listed.
    included: PathBuf,
    mark: Mark,
    service_mark: Mark,
    seal_folder: PathBuf,
    /// `None` until the first command, and always if the user wants none.
    seal: Option<Arc<Seal>>,
    go_flags: Option<OsString>,
    /// `None` until a tree has been searched for them.
    python_sources: Option<Vec<PathBuf>>,
    /// `None` until the first command.
    last_checker: Option<Checker>,
}

impl Launcher {
    /// `folder` is the workspace's own.
    pub(super) fn new(site: &Site, folder: &Path) -> Self {
        let mut hasher = DefaultHasher::new();
        folder.hash(&mut hasher);
        Self {
            site: site.clone(),
            spill_folder: folder.join("output"),
            included: site.folder.join(INCLUDED),
            mark: Mark::new(hasher.finish()),
            service_mark: Mark::new(!hasher.finish()),
            seal_folder: folder.join("seal"),
            seal: None,
            go_flags: variables::stored_go_flags(site.repo.git.host()),
            python_sources: None,
            last_checker: None,
        }
    }

    /// Ends what coders, checks and hooks have left running here. What the setup has started stays.
    pub(super) fn end_processes(&self) {
        self.mark.end_all();
    }

    /// For those that a run which was killed has left.
    pub(super) fn end_services(&self) {
        self.service_mark.end_all();
    }

    /// Has the next command go by the settings as they are now.
    pub(super) fn reseal(&mut self) {
        self.last_checker = None;
        self.seal = None;
    }

    fn seal(&mut self, files: &Files) -> Result<Option<Arc<Seal>>> {
        if self.seal.is_none() {
            let Site { builder, needs, refusals, repo, browser, .. } = &self.site;
            let (settings, shell) = builder.survey()?;
            install_reporters(&repo.git.host().home)?;
            let mut needs = Needs { root: files.root().to_owned(), ..needs.clone() };
            if let Some(program) = browser {
                needs.programs.push(program.clone());
                // Its libraries lie beside it.
                needs.readable.extend(disk::resolve(program)?.parent().map(Path::to_owned));
            }
            let seal = shell.sandbox.open_seal(&settings, &self.seal_folder, &needs, refusals);
            self.seal = seal
                .map_err(|error| Error::Failed(format!("the sandbox cannot be set up: {error}")))?;
        }
        Ok(self.seal.clone())
    }

    pub(super) fn builder(&mut self, files: &Files, commands: &Commands) -> Result<AgentBuilder> {
        // An agent would take wherever a link leads for its workspace.
        if disk::is_blocked(files.root(), &files.root().join(&commands.folder).join("file")) {
            return Err(Error::Failed(format!("{} is no longer a folder", commands.folder)));
        }
        let seal = self.seal(files)?;
        let origin = &self.site.repo.origin;
        let users = vec![origin.root().to_owned(), origin.common_folder.clone()];
        let mut writable = Vec::new();
        // In a monorepo, installs and builds write to its root.
        if !commands.folder.is_empty() {
            writable.push(files.root().to_string_lossy().into_owned());
        }
        // An install writes to a package that it builds.
        for path in &self.site.neighbours {
            writable.push(neighbours::copy_of(files.root(), path).to_string_lossy().into_owned());
        }
        let mut listed = Vec::new();
        for copy in disk::files(&self.included)? {
            let file = files.root().join(copy.strip_prefix(&self.included).unwrap_or(&copy));
            listed.extend(Some(file).filter(|file| is_secret(file, origin.git.host())));
        }
        let builder = self.site.builder.clone().worktree(files.root().join(&commands.folder));
        let mut builder = builder
            .setting("sandboxWritable", writable)
            .protecting(users)
            .sharing(listed)
            .sealed(seal)
            .marking(self.mark);
        for (name, value) in self.variables(files, commands)? {
            builder = builder.variable(name, value);
        }
        Ok(builder)
    }

    pub(super) fn checker(&mut self, files: &Files, commands: &Commands) -> Result<Checker> {
        let workspace = files.root().join(&commands.folder);
        let shell = match self.last_checker.take() {
            Some(last) if last.workspace == workspace => last.shell,
            _ => self.builder(files, commands)?.survey()?.1,
        };
        let checker = Checker {
            shell,
            workspace,
            variables: self.variables(files, commands)?,
            mark: self.mark,
            service_mark: self.service_mark,
            home: self.site.repo.git.host().home.clone(),
            test_report: commands.test_report.clone(),
            spill_folder: self.spill_folder.clone(),
            timeout: self.site.timeout,
            reporter: self.site.reporter.clone(),
            halted: self.site.halted.clone(),
        };
        Ok(self.last_checker.insert(checker).clone())
    }

    /// Searches the tree anew for the folders from which Python imports the project's code.
    pub(super) fn find_python_sources(&mut self, files: &Files) -> Result<Vec<PathBuf>> {
        let folders = python::sources(&self.site.repo.git, files.tree())?;
        let sources = folders.iter().map(|folder| files.root().join(folder)).collect();
        Ok(self.python_sources.insert(sources).clone())
    }

    fn variables(&mut self, files: &Files, commands: &Commands) -> Result<Variables> {
        let sources = match self.python_sources.clone() {
            Some(sources) => sources,
            None => self.find_python_sources(files)?,
        };
        let origin = &self.site.repo.origin;
        let mut all = variables::of_workspace(origin, files.root(), &commands.folder, &sources)?;
        all.extend(self.go_flags.clone().map(|flags| ("GOFLAGS", flags)));
        Ok(all)
    }
}
