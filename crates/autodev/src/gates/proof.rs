//! Grades an item's evidence. A suite that was green before says little about a new item. It is proven
//! if a test fails without its change, and fails again when the change is broken on purpose.

use super::mutation::{Target, Witness, mutate};
use super::pages::OwnWalk;
use super::{Rules, product};
use crate::app::is_walk;
use crate::check::{CheckRunner, CommandResult, Experiment};
use crate::error::Result;
use crate::git::{Change, Git, TreeId, trees};
use crate::state::results::{TestOutcome, function_of};
use crate::state::{Baseline, Landed};
use crate::syntax::{CodeChange, RustFile, has_test_name, is_code, is_document, is_test_file};

/// A change whose checks have passed.
pub(super) struct Claim<'a> {
    pub(super) base: &'a TreeId,
    pub(super) tree: &'a TreeId,
    /// From `base` to `tree`, without the checklist.
    pub(super) changes: &'a [Change],
    /// How the checks ran on `tree`.
    pub(super) runs: &'a [CommandResult],
    pub(super) baseline: &'a Baseline,
    /// The files in which it has changed existing tests.
    pub(super) rewritten: &'a [String],
    pub(super) walks: &'a [OwnWalk],
    pub(super) rules: &'a Rules,
}

/// Writes what it finds into `landed`. If a check fails without the change, returns the tests that do.
pub(super) async fn prove(
    git: &Git,
    claim: &Claim<'_>,
    landed: &mut Landed,
    runner: &mut impl CheckRunner,
) -> Result<Option<Vec<String>>> {
    let rules = claim.rules;
    let parts = Parts::of(git, [claim.base, claim.tree], claim.changes)?;
    let may_prove = |run: &&CommandResult| {
        let is = |command: &Option<String>| command.as_ref() == Some(&run.command);
        let has_news = parts.has_tests() || claim.baseline.is_red;
        run.has_passed() && (is(&rules.own_check) || (is(&rules.verify) && has_news))
    };
    let mut runs = Vec::from_iter(claim.runs.iter().filter(may_prove));
    let mut reason = match &runs[..] {
        _ if landed.is_flaky => "a check is flaky, so its failure would show nothing",
        _ if parts.others.is_empty() => "nothing but tests changed",
        [] if !claim.walks.is_empty() => "its walks pass without the change too",
        [] => "it has no check of its own, and adds no test that a check runs",
        _ => "its checks pass without the change too",
    };
    runs.retain(|_| !landed.is_flaky && !parts.others.is_empty());
    // Only verify is sure to run the acceptance tests, and it comes last.
    if !rules.acceptance.is_empty() {
        runs.reverse();
    }
    let mut needing = None;
    for run in runs {
        let is_own = rules.own_check.as_ref() == Some(&run.command);
        let mut only =
            if is_own || claim.baseline.is_red { Vec::new() } else { parts.selection(claim) };
        let control = control(claim, run, &only, runner).await?;
        if control.is_none() {
            only.clear();
        }
        let whole_elapsed = run.elapsed;
        let run = control.as_ref().unwrap_or(run);
        let tests_alone = trees::take(git, claim.base, claim.tree, &parts.test_files)?;
        let tests_alone = trees::with_texts(git, &tests_alone, &parts.rust_tests)?;
        let experiment = Experiment { purpose: "Without the change", only: &only, timeout: None };
        let without = runner.experiment(&tests_alone, &run.command, &experiment).await?;
        if without.has_passed() {
            continue;
        }
        if !without.has_failed_by_itself() {
            reason = "without the change, a check timed out or could not be started";
            break;
        }
        needing.get_or_insert_default();
        let Some(tests) = tests_that_need_it(git, claim, run, &without)? else {
            reason = "no test that really ran fails without the change";
            continue;
        };
        needing = Some(tests.iter().map(|test| (*test).to_owned()).collect());
        let code = Code::of(git, claim, &parts.others)?;
        let mut test = tests.first().map(|test| (*test).to_owned());
        let has_failed = !run.tests.broken_in(&without.tests).is_empty() || tests.is_empty();
        if code.targets.is_empty() {
            // With no line to break, the change as a whole has to be what the check is about.
            let is_users_check = !parts.has_tests();
            let is_shown = match code.is_touched {
                true => code.is_removed && has_failed,
                false => is_users_check || (has_failed && changes_data(git, claim, &parts.others)?),
            };
            if !is_shown {
                reason = "it changes no code that could be broken on purpose";
                break;
            }
        } else {
            let unseen = acceptance_tests(git, claim, &tests)?;
            let witness = Witness {
                run,
                whole_elapsed,
                elapsed: without.elapsed,
                tests,
                unseen,
                only_need_names: !has_failed,
                only: &only,
                walks: claim.walks,
            };
            let mutation = mutate(git, claim.tree, &code.targets, &witness, runner).await?;
            test = mutation.killer;
            landed.survivors = mutation.survivors;
            if !mutation.is_killed {
                reason = "no test that needs the change fails when it is broken on purpose";
                continue;
            }
            if !rules.acceptance.is_empty() && !mutation.is_killed_unseen {
                landed.unconfirmed = Some(
                    "no acceptance test fails when the change is broken on purpose. None can if verify stops at its first failure, as with -x".to_owned(),
                );
            }
        }
        landed.proven_by = Some(run.command.clone());
        landed.proving_test = test;
        return Ok(needing);
    }
    landed.unproven = Some(reason.to_owned());
    Ok(needing)
}

/// Runs the selected test files on the change as it is. A test may fail whenever it runs alone, and a runner
/// may find none of the files. Then this is `None`, and the proof has to run all tests.
async fn control(
    claim: &Claim<'_>,
    whole: &CommandResult,
    only: &[String],
    runner: &mut impl CheckRunner,
) -> Result<Option<CommandResult>> {
    // Only a runner that names its tests can choose among them.
    if only.is_empty() || !whole.tests.are_named() {
        return Ok(None);
    }
    let experiment = Experiment { purpose: "With only the item's tests", only, timeout: None };
    let result = runner.experiment(claim.tree, &whole.command, &experiment).await?;
    let mut new =
        whole.tests.names(TestOutcome::Passed).filter(|it| !claim.baseline.tests.has_passed(it));
    let has_run_them = result.tests.names(TestOutcome::Passed).next().is_some()
        && new.all(|name| result.tests.has_passed(name));
    Ok((result.has_passed() && has_run_them).then_some(result))
}

/// Whether it changes a template or another file that the product uses.
fn changes_data(git: &Git, claim: &Claim<'_>, changes: &[&Change]) -> Result<bool> {
    let paths = changes.iter().flat_map(|change| change.paths());
    let paths = Vec::from_iter(paths.filter(|path| !is_document(path)));
    Ok(!product::files_used(git, claim.tree, &paths, &claim.rules.commands())?.is_empty())
}

/// The tests that pass with the change and not without it. The list is empty if the runner names no
/// tests, and there is none if the failure is no test's.
fn tests_that_need_it<'a>(
    git: &Git,
    claim: &Claim<'_>,
    with: &'a CommandResult,
    without: &CommandResult,
) -> Result<Option<Vec<&'a str>>> {
    let before = &claim.baseline.tests;
    let passing = || with.tests.names(TestOutcome::Passed);
    let failing = Vec::from_iter(
        passing().filter(|name| without.tests.by_name.get(*name) == Some(&TestOutcome::Failed)),
    );
    if !failing.is_empty() {
        return Ok(Some(failing));
    }
    if !with.tests.are_named() {
        let is_verify = claim.rules.verify.as_ref() == Some(&with.command);
        let has_no_more = is_verify
            && claim.rewritten.is_empty()
            && with.tests.passed <= claim.baseline.tests_passed;
        return Ok(
            (!with.tests.are_known() || !(with.tests.has_run_none() || has_no_more)).then(Vec::new)
        );
    }
    // Without the change the tests could not be built or loaded. Of those, the item's own count.
    let mut rewritten = String::new();
    for path in claim.rewritten {
        rewritten.extend(git.read(claim.tree, path)?);
    }
    let is_items = |name: &&str| !before.has_passed(name) || rewritten.contains(function_of(name));
    let unloaded =
        Vec::from_iter(passing().filter(|name| !without.tests.has_passed(name)).filter(is_items));
    Ok((!unloaded.is_empty()).then_some(unloaded))
}

fn acceptance_tests<'a>(git: &Git, claim: &Claim<'_>, tests: &[&'a str]) -> Result<Vec<&'a str>> {
    let mut found = Vec::new();
    for path in &claim.rules.acceptance {
        let text = git.read(claim.tree, path)?.unwrap_or_default();
        for test in tests {
            // A name may begin with its file.
            let file =
                test.split("::").next().filter(|first| is_test_file(first) && is_code(first));
            if file.map_or(text.contains(function_of(test)), |file| path.ends_with(file)) {
                found.push(*test);
            }
        }
    }
    Ok(found)
}

pub(crate) fn is_only_tests(git: &Git, ends: [&TreeId; 2], changes: &[Change]) -> Result<bool> {
    let parts = Parts::of(git, ends, changes)?;
    Ok(parts.has_tests() && parts.others.is_empty())
}

/// A change, taken apart into its tests and the rest.
#[derive(Default)]
struct Parts<'a> {
    /// The files that hold nothing but tests.
    test_files: Vec<String>,
    /// Rust files with their old code and their new tests.
    rust_tests: Vec<(String, String)>,
    others: Vec<&'a Change>,
}

impl<'a> Parts<'a> {
    fn of(git: &Git, [base, tree]: [&TreeId; 2], changes: &'a [Change]) -> Result<Self> {
        let mut parts = Self::default();
        let mut rust = Vec::new();
        for change in changes {
            let mut is_other = false;
            for path in change.paths() {
                if is_test_file(path) {
                    parts.test_files.push(path.clone());
                } else if path.ends_with(".rs") {
                    let texts = [git.read(base, path)?, git.read(tree, path)?];
                    let [old, new] = texts.map(|text| RustFile::of(&text.unwrap_or_default()));
                    is_other |= old.code.trim() != new.code.trim();
                    rust.push((path, [old, new]));
                } else {
                    is_other = true;
                }
            }
            parts.others.extend(is_other.then_some(change));
        }
        parts.take_rust(&rust);
        Ok(parts)
    }

    fn take_rust(&mut self, files: &[(&String, [RustFile; 2])]) {
        let has_new_tests =
            |[old, new]: &[RustFile; 2]| !new.tests.is_empty() && old.tests != new.tests;
        let tested =
            files.iter().filter(|(_, versions)| has_new_tests(versions)).map(|(path, _)| *path);
        let tested: Vec<_> =
            tested.chain(&self.test_files).flat_map(|path| path.split(['/', '.'])).collect();
        for (path, versions @ [old, new]) in files {
            // The tests of a new file are compiled only if its module is declared.
            let declarations: String = new
                .modules
                .iter()
                .filter(|name| !old.modules.contains(name) && tested.contains(&name.as_str()))
                .map(|name| format!("mod {name};\n"))
                .collect();
            if has_new_tests(versions) || !declarations.is_empty() {
                let text = format!("{}\n{declarations}{}", old.code, new.tests);
                self.rust_tests.push(((*path).clone(), text));
            }
        }
    }

    fn has_tests(&self) -> bool {
        self.test_files.iter().any(|path| !is_walk(path)) || !self.rust_tests.is_empty()
    }

    /// The test files, from the workspace. None if one is a helper or data, which any test may use.
    fn selection(&self, claim: &Claim<'_>) -> Vec<String> {
        let mut files = Vec::new();
        for change in claim.changes {
            let Some(path) = change.new.as_ref().filter(|path| self.test_files.contains(path))
            else {
                continue;
            };
            match path.strip_prefix(&claim.rules.folder) {
                Some(path) if is_walk(path) => {}
                Some(path) if has_test_name(path) && is_code(path) => files.push(path.to_owned()),
                // Only the tests that have changed can know of a new helper.
                Some(_)
                    if change.old.is_none() && is_code(path) && !claim.rewritten.contains(path) => {
                }
                _ => return Vec::new(),
            }
        }
        files
    }
}

/// What a change does to the project's programs.
#[derive(Default)]
struct Code {
    targets: Vec<Target>,
    /// It changes a program's file, if only a comment there.
    is_touched: bool,
    is_removed: bool,
}

impl Code {
    fn of(git: &Git, claim: &Claim<'_>, changes: &[&Change]) -> Result<Self> {
        let mut code = Self::default();
        for change in changes {
            let Some(path) = change.paths().next().filter(|path| !is_document(path)) else {
                continue;
            };
            let read = |tree, path: &Option<String>| match path {
                Some(path) => git.read(tree, path).map(Option::unwrap_or_default),
                None => Ok(String::new()),
            };
            let old = read(claim.base, &change.old)?;
            let source = read(claim.tree, &change.new)?;
            let Some(CodeChange { mutants, removes_code }) = CodeChange::of(path, &old, &source)
            else {
                continue;
            };
            code.is_touched = true;
            code.is_removed |= removes_code;
            // Bytes that are not UTF-8 have been replaced in `source`, which could not be written back.
            let is_whole = git
                .find_blob(claim.tree, path)?
                .is_some_and(|(_, size)| size == source.len() as u64);
            if is_whole && !mutants.is_empty() {
                code.targets.push(Target { path: path.clone(), source, mutants });
            }
        }
        Ok(code)
    }
}
