//! Keeps the record of what is installed in a workspace, before and after the setup runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::files::Files;
use super::installation::{Fit, Installation, Recipe, fingerprint};
use super::kinds;
use super::supplies::Supplies;
use crate::disk;
use crate::error::Result;
use crate::git::{TreeId, names};

pub(super) struct Installer {
    record: PathBuf,
    /// `None` until a setup has passed, and while one runs.
    installed: Option<Installation>,
    /// The tree on which the setup has last run, if it has in this run and with the present supplies.
    last_tree: Option<TreeId>,
}

impl Installer {
    /// `folder` is the workspace's own.
    pub(super) fn open(folder: &Path) -> Self {
        let record = folder.join("installation.json");
        // The record is a cache. Without it the setup runs again.
        let installed = disk::read_json(&record).unwrap_or_default();
        Self { record, installed, last_tree: None }
    }

    pub(super) fn recipe(&self) -> Option<&Recipe> {
        self.installed.as_ref().map(|installed| &installed.recipe)
    }

    pub(super) fn dependencies(&self) -> &[String] {
        self.installed.as_ref().map_or(&[], |installed| &installed.dependencies)
    }

    pub(super) fn has_last_run_on(&self, tree: &TreeId) -> bool {
        self.last_tree.as_ref() == Some(tree)
    }

    /// To be called when something that the setup may read has changed, and is in no tree.
    pub(super) fn expect_other_inputs(&mut self) {
        self.last_tree = None;
    }

    /// Forgets an installation that was made by an earlier run or with other inputs. Returns whether there was one.
    pub(super) fn forget_earlier(&mut self) -> bool {
        self.last_tree.is_none() && self.installed.take().is_some()
    }

    /// Whether what is installed will do for `files`.
    pub(super) fn fit(&mut self, recipe: &Recipe, files: &Files) -> Result<Fit> {
        let Some(installed) = &mut self.installed else { return Ok(Fit::Wrong(None)) };
        let fit = installed.fit(recipe, &files.work_tree().git, files.tree(), files.root())?;
        if fit == Fit::Good {
            installed.tree = files.tree().clone();
        }
        Ok(fit)
    }

    /// Removes what the last setup has made, but for the dependencies that the next may build on. Returns
    /// the files from which those were made, which the next setup need not read and still depends on.
    pub(super) fn begin(
        &mut self,
        fit: &Fit,
        files: &mut Files,
        supplies: &Supplies,
    ) -> Result<BTreeSet<String>> {
        let tree = files.tree().clone();
        self.last_tree = Some(tree.clone());
        let mut dependencies = Vec::new();
        let mut inputs = BTreeSet::new();
        if let Some(installed) = self.installed.take() {
            dependencies = installed.dependencies;
            inputs = installed.inputs;
        }
        disk::remove(&self.record)?;
        if matches!(fit, Fit::Wrong(_)) {
            inputs.clear();
            for path in &dependencies {
                disk::remove(&names::below(files.root(), path))?;
            }
        }
        if !dependencies.is_empty() || supplies.generated.exists() {
            disk::remove(&supplies.generated)?;
            files.expect_changes();
            files.check_out(&tree, supplies, &dependencies)?;
        }
        Ok(inputs)
    }

    /// Records a setup that has passed on `tree`. The dependencies stay in place. Of all else that it has
    /// made a copy is kept, because checks may change it.
    pub(super) fn finish(
        &mut self,
        recipe: Recipe,
        tree: &TreeId,
        inputs: BTreeSet<String>,
        files: &mut Files,
        supplies: &Supplies,
    ) -> Result<()> {
        let mut dependencies = Vec::new();
        for path in files.scan()?.others {
            let root = files.root();
            if kinds::is_dependencies(root, &path) && !supplies.has(&path) {
                dependencies.push(path);
            } else if !kinds::is_cache(root, &path) && !kinds::is_bytecode(&path) {
                supplies.add_generated(root, &path)?;
            }
        }
        let fingerprint = fingerprint(files.root(), &dependencies)?;
        let installed =
            Installation { recipe, tree: tree.clone(), inputs, dependencies, fingerprint };
        disk::write_json(&self.record, &installed)?;
        self.installed = Some(installed);
        Ok(())
    }
}
