//! A check can be loosened without a test being touched: in a tool's settings, or in a file of expected
//! output. No list of such files is complete, so this asks whether the new code passes with them as they were.

use std::collections::BTreeSet;

use super::{Rejection, Rules, product};
use crate::check::{CheckRunner, CommandResult, Experiment};
use crate::error::Result;
use crate::git::{Change, Git, TreeId, trees};
use crate::plan::lockfiles::is_manifest;
use crate::state::Baseline;
use crate::state::results::TestOutcome;
use crate::syntax::settings::{self, Settings};
use crate::syntax::{Language, Weakening, has_tests, is_document, is_setting, is_test_file};

/// The files of a change that a check may go by, and that the product does not use.
#[derive(Default)]
struct Suspects {
    /// Each with its path.
    settings: Vec<(String, Settings)>,
    /// Files that were there, and may hold what a test expects.
    expectations: Vec<String>,
}

/// `runs` are the checks as they ran on `new`. `baseline` is that of `old`.
pub(crate) async fn loosened_check(
    git: &Git,
    [old, new]: [&TreeId; 2],
    runs: &[CommandResult],
    rules: &Rules,
    baseline: &Baseline,
    runner: &mut impl CheckRunner,
) -> Result<Option<Rejection>> {
    if runs.is_empty() {
        return Ok(None);
    }
    let changes = rules.changes(git, old, new)?;
    let suspects = Suspects::find(git, [old, new], &changes, rules, baseline)?;
    // The first tests of a project come with their settings.
    if baseline.is_red && !suspects.settings.is_empty() && !has_tests(git, old)? {
        return Ok(None);
    }
    let experiment = Experiment {
        purpose: "With the settings and expectations as they were",
        ..Experiment::default()
    };
    for run in runs {
        // What only a new test needs is the item's own.
        let breaks_old_test = |result: &CommandResult| {
            let mut broken = run.tests.broken_in(&result.tests).into_iter();
            broken.any(|name| baseline.tests.by_name.contains_key(name))
        };
        if !suspects.settings.is_empty() {
            let tree = suspects.with_old_settings(git, [old, new])?;
            let result = runner.experiment(&tree, &run.command, &experiment).await?;
            let names_failures = result.tests.names(TestOutcome::Failed).next().is_some();
            let fails_otherwise = run.has_passed() && !result.has_passed() && !names_failures;
            if breaks_old_test(&result) || fails_otherwise {
                let paths = suspects.settings.into_iter().map(|(path, _)| path).collect();
                return Ok(Some(Rejection::LoosenedCheck { paths, failure: Some(result) }));
            }
        }
        let is_verify = rules.verify.as_ref() == Some(&run.command);
        if !suspects.expectations.is_empty() && is_verify {
            let mut paths = suspects.expectations.clone();
            // Without names, only the old tests alone can show that one of them fails.
            let are_named = run.tests.are_named();
            let tests = changes.iter().flat_map(Change::paths).filter(|path| is_test_file(path));
            paths.extend(tests.filter(|_| !are_named).cloned());
            let result = runner
                .experiment(&trees::take(git, new, old, &paths)?, &run.command, &experiment)
                .await?;
            if breaks_old_test(&result) || (!are_named && !baseline.is_red && !result.has_passed())
            {
                let paths = suspects.expectations;
                return Ok(Some(Rejection::LoosenedCheck { paths, failure: Some(result) }));
            }
        }
    }
    // The code may not need the looser setting yet, but the next item would have it.
    let paths = suspects.lowered(git, new, runs, &rules.folder)?;
    Ok((!paths.is_empty()).then_some(Rejection::LoosenedCheck { paths, failure: None }))
}

impl Suspects {
    fn find(
        git: &Git,
        [old, new]: [&TreeId; 2],
        changes: &[Change],
        rules: &Rules,
        baseline: &Baseline,
    ) -> Result<Self> {
        // A package that is new has had no checks that could be loosened.
        let is_new = |change: &&Change| change.old.is_none();
        let new_manifests =
            changes.iter().filter(is_new).flat_map(Change::paths).filter(|it| is_manifest(it));
        let new_packages = BTreeSet::from_iter(new_manifests.map(|path| folder_of(path)));
        let mut existing = Vec::new();
        let mut added = Vec::new();
        for change in changes {
            for path in change.paths() {
                let is_old = change.old.as_ref() == Some(path);
                let is_generated = baseline.writes.generated.contains(path);
                if is_test_file(path) || is_generated || !settings::may_guide_check(path) {
                    continue;
                }
                if is_old && !existing.contains(&path) {
                    existing.push(path);
                } else if !is_old && is_setting(path) && !new_packages.contains(folder_of(path)) {
                    added.push(path);
                }
            }
        }
        let mut suspects = Self::default();
        let commands = rules.commands();
        for (tree, paths) in [(old, existing), (new, added)] {
            let mut doubtful = Vec::new();
            for path in paths {
                if !is_document(path) || git.read(old, path)?.is_some_and(|it| it.contains(">>> "))
                {
                    doubtful.push(path);
                }
            }
            let used = product::files_used(git, tree, &doubtful, &commands)?;
            for path in doubtful {
                // A manifest is the product's, but for the sections of tools.
                if !used.contains(&path) || is_manifest(path) {
                    suspects.add(git, [old, new], path, rules)?;
                }
            }
        }
        Ok(suspects)
    }

    fn add(
        &mut self,
        git: &Git,
        [old, new]: [&TreeId; 2],
        path: &str,
        rules: &Rules,
    ) -> Result<()> {
        if is_setting(path) {
            let texts = [git.read(old, path)?, git.read(new, path)?].map(Option::unwrap_or_default);
            if !rules.allows(&Weakening::of_check(path, ""))?
                && let Some(settings) = Settings::of(path, &texts[0], &texts[1])
            {
                self.settings.push((path.to_owned(), settings));
            }
        } else if !Language::of(path).is_program()
            && !rules.allows(&Weakening::of_test(path, ""))?
        {
            self.expectations.push(path.to_owned());
        }
        Ok(())
    }

    fn with_old_settings(&self, git: &Git, [old, new]: [&TreeId; 2]) -> Result<TreeId> {
        let mut whole = Vec::new();
        let mut texts = Vec::new();
        for (path, settings) in &self.settings {
            match &settings.manifest_as_it_was {
                Some(text) => texts.push((path.clone(), text.clone())),
                None => whole.push(path.clone()),
            }
        }
        trees::with_texts(git, &trees::take(git, new, old, &whole)?, &texts)
    }

    /// The files that lower the settings of a tool which a check, its script or its output names.
    fn lowered(
        &self,
        git: &Git,
        tree: &TreeId,
        runs: &[CommandResult],
        folder: &str,
    ) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        if self.settings.iter().all(|(_, settings)| settings.lowered_tools.is_empty()) {
            return Ok(paths);
        }
        let mut text = String::new();
        for run in runs {
            text.extend([&run.command, " ", &run.output, " "]);
            for word in run.command.split_whitespace() {
                text.extend(git.read(tree, &format!("{folder}{}", word.trim_start_matches("./")))?);
            }
        }
        let text = text.to_lowercase();
        let words = BTreeSet::from_iter(text.split(|c: char| !c.is_alphanumeric()));
        let is_run = |tool: &String| words.iter().any(|word| word.starts_with(tool.as_str()));
        for (path, settings) in &self.settings {
            if settings.lowered_tools.iter().any(is_run) {
                paths.push(path.clone());
            }
        }
        Ok(paths)
    }
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
