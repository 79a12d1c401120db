//! Runs the checks for one piece of work. It logs each, runs none twice on the same files, and tells the
//! files that a check generates from its reports and logs.

use std::collections::{BTreeSet, HashMap};

use super::context::RunContext;
use crate::app::Walk;
use crate::check::{CheckRun, CheckRunner, CommandResult, Experiment, Played};
use crate::error::Result;
use crate::git::{TreeId, trees};
use crate::state::{Phase, RunEvent};
use crate::workspace::Workspace;

pub(super) struct Checks<'a> {
    cx: &'a RunContext,
    pub(super) workspace: &'a mut Workspace,
    /// What the run shows while a check runs.
    pub(super) phase: Phase,
    /// The files that are known to differ after each run.
    by_products: BTreeSet<String>,
    /// `None` marks a trial that has failed once. A later pass shows that it is flaky, and is not kept.
    passes: HashMap<Trial, Option<CheckRun>>,
    /// Only those that have passed.
    walks: HashMap<(TreeId, Walk), Played>,
}

#[derive(PartialEq, Eq, Hash)]
struct Trial {
    tree: TreeId,
    command: String,
    /// For an experiment, the test files that it chose. It cannot stand for a check.
    only: Option<Vec<String>>,
}

impl<'a> Checks<'a> {
    pub(super) fn new(cx: &'a RunContext, workspace: &'a mut Workspace) -> Self {
        let by_products = cx.state().baseline().writes.by_products.clone();
        Self {
            cx,
            workspace,
            phase: Phase::Verify,
            by_products,
            passes: HashMap::new(),
            walks: HashMap::new(),
        }
    }

    /// Counts a run that was made elsewhere, so that it need not be made again.
    pub(super) fn remember(&mut self, tree: &TreeId, run: CheckRun) {
        let trial = Trial { tree: tree.clone(), command: run.result.command.clone(), only: None };
        self.note(trial, &run);
    }

    fn note(&mut self, trial: Trial, run: &CheckRun) {
        self.passes.entry(trial).or_insert(run.result.has_passed().then(|| run.clone()));
    }

    fn log(&self, text: String) -> Result<()> {
        self.cx.journal.record(RunEvent::Checked { text })
    }

    async fn run_once(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun> {
        self.cx.journal.enter(self.phase)?;
        let run = self.workspace.run(tree, command).await?;
        self.log(run.result.to_string())?;
        Ok(run)
    }

    /// Takes into `run.tree_after` only the tracked files that a second run leaves as the first wrote them.
    async fn keep_what_is_generated(&mut self, tree: &TreeId, run: &mut CheckRun) -> Result<()> {
        let git = &self.cx.repo().git;
        let written = std::mem::replace(&mut run.tree_after, tree.clone());
        let mut generated = Vec::new();
        for change in git.changes(tree, &written)? {
            // A file that a test deletes is still the project's.
            let path = change.new.filter(|path| !self.by_products.contains(path));
            match path {
                Some(path) if path == self.cx.plan_file.path => {
                    run.writes.by_products.insert(path);
                }
                Some(path) if run.result.has_passed() => generated.push(path),
                _ => {}
            }
        }
        if !generated.is_empty() {
            let regenerated = trees::take(git, tree, &written, &generated)?;
            let again = self.run_once(&regenerated, &run.result.command).await?;
            let unsteady = git.changed_paths(&regenerated, &again.tree_after)?;
            self.by_products.extend(generated.extract_if(.., |path| unsteady.contains(path)));
            run.tree_after = trees::take(git, tree, &written, &generated)?;
            if unsteady.is_empty() {
                self.remember(&regenerated, again);
            }
        }
        let known = run.writes.generated.intersection(&self.by_products);
        run.writes.by_products.extend(known.cloned());
        Ok(())
    }
}

impl CheckRunner for Checks<'_> {
    async fn run(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun> {
        let trial = Trial { tree: tree.clone(), command: command.to_owned(), only: None };
        if let Some(Some(run)) = self.passes.get(&trial) {
            self.log(format!("Earlier, on the same files, {}", run.result))?;
            return Ok(run.clone());
        }
        let mut run = self.run_once(tree, command).await?;
        self.keep_what_is_generated(tree, &mut run).await?;
        // It may have failed on what an earlier step has built, so those have to run again before it does.
        if !run.result.has_passed() {
            let is_step = |other: &Trial| {
                other.tree == *tree
                    && Some(&other.command) != self.workspace.commands.verify.as_ref()
            };
            self.passes.retain(|other, pass| pass.is_none() || !is_step(other));
        }
        self.note(trial, &run);
        Ok(run)
    }

    async fn play(&mut self, tree: &TreeId, walk: &Walk, is_judged: bool) -> Result<Played> {
        let trial = (tree.clone(), walk.clone());
        if let Some(played) = self.walks.get(&trial) {
            return Ok(played.clone());
        }
        self.cx.journal.enter(Phase::Walk)?;
        let played = self.workspace.play(tree, walk, is_judged).await?;
        let steps = Vec::from_iter(walk.steps.iter().map(ToString::to_string)).join("; ");
        let code = if is_judged { "With" } else { "Without" };
        let outcome = played.failure.as_deref().unwrap_or("It passes.");
        self.log(format!("{code} the change, a walk: {steps}\n{outcome}"))?;
        if played.failure.is_none() {
            self.walks.insert(trial, played.clone());
        }
        Ok(played)
    }

    async fn experiment(
        &mut self,
        tree: &TreeId,
        command: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult> {
        let only = Some(experiment.only.to_vec());
        let trial = Trial { tree: tree.clone(), command: command.to_owned(), only };
        if let Some(Some(run)) = self.passes.get(&trial) {
            return Ok(run.result.clone());
        }
        self.cx.journal.enter(if self.phase == Phase::Verify {
            Phase::Prove
        } else {
            self.phase
        })?;
        let result = self.workspace.experiment(tree, command, experiment).await?;
        self.log(format!("{}, {result}", experiment.purpose))?;
        self.note(trial, &CheckRun::without_effects(result.clone(), tree));
        Ok(result)
    }
}
