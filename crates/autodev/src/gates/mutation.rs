//! Breaks a change on purpose, one line at a time, to see whether a test notices.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::pages::OwnWalk;
use crate::check::{CheckRunner, CommandResult, Experiment};
use crate::error::Result;
use crate::git::{Git, TreeId, file_name, trees};
use crate::state::Survivor;
use crate::syntax::Mutant;

const MAX_MUTANTS: usize = 6;
/// The proof may take this many runs of its check, or [`MIN_BUDGET`] if that is more.
const BUDGET_RUNS: u32 = 3;
const MIN_BUDGET: Duration = Duration::from_secs(4);
/// Until a mutant is killed, the proof may go on for this many times its limits.
const PATIENCE: u32 = 2;
/// A mutant may loop for ever.
const MIN_TIMEOUT: Duration = Duration::from_secs(10);

/// A changed file, and the ways to break it.
pub(super) struct Target {
    pub(super) path: String,
    pub(super) source: String,
    pub(super) mutants: Vec<Mutant>,
}

/// A check that fails without the change.
pub(super) struct Witness<'a> {
    /// Its run with the change.
    pub(super) run: &'a CommandResult,
    /// How long that takes with all tests.
    pub(super) whole_elapsed: Duration,
    /// How long it took without.
    pub(super) elapsed: Duration,
    /// The tests that need the change to pass. There are none if the runner names none.
    pub(super) tests: Vec<&'a str>,
    /// Those of them that are acceptance tests.
    pub(super) unseen: Vec<&'a str>,
    /// Without the change, they could not even be built or loaded.
    pub(super) only_need_names: bool,
    /// The test files to run, or none for all.
    pub(super) only: &'a [String],
    /// They may guard a line that the check does not.
    pub(super) walks: &'a [OwnWalk],
}

#[derive(Default)]
pub(super) struct Mutation {
    pub(super) is_killed: bool,
    /// By an acceptance test, or by one without a name.
    pub(super) is_killed_unseen: bool,
    /// The witness's test that killed a mutant.
    pub(super) killer: Option<String>,
    pub(super) survivors: Vec<Survivor>,
}

enum Fate<'a> {
    /// By these of the witness's tests, if it has any.
    Killed(Vec<&'a str>),
    /// A test fails, so the line is guarded, but that shows nothing of what the item has done.
    Noticed,
    Survived,
    /// It did not build, say, or timed out.
    Unknown,
}

pub(super) async fn mutate(
    git: &Git,
    tree: &TreeId,
    targets: &[Target],
    witness: &Witness<'_>,
    runner: &mut impl CheckRunner,
) -> Result<Mutation> {
    let budget = (witness.whole_elapsed * BUDGET_RUNS).max(MIN_BUDGET);
    let timeout = (witness.whole_elapsed.max(witness.elapsed) * BUDGET_RUNS).max(MIN_TIMEOUT);
    let mut spent = witness.elapsed;
    let mut last = witness.elapsed;
    let mut tried = 0;
    let mut mutation = Mutation::default();
    let mut settled = BTreeSet::new();
    for (target, mutant) in in_order(targets) {
        let is_shown =
            if witness.unseen.is_empty() { mutation.is_killed } else { mutation.is_killed_unseen };
        let patience = if is_shown { 1 } else { PATIENCE };
        let is_over = tried >= MAX_MUTANTS * patience as usize || spent + last > budget * patience;
        if tried > 0 && is_over {
            break;
        }
        // A line gets a second mutant only if the first said nothing, or if none has been killed.
        if is_shown && settled.contains(&(&target.path, mutant.line)) {
            continue;
        }
        let path = target.path.clone();
        let line = mutant.line;
        let fault = mutant.describe(&target.source);
        let purpose = format!("With {fault} in {path}:{line}");
        let experiment =
            Experiment { purpose: &purpose, only: witness.only, timeout: Some(timeout) };
        let text = mutant.apply(&path, &target.source);
        let moved_line =
            (line + text.lines().count()).saturating_sub(target.source.lines().count());
        let broken = trees::with_texts(git, tree, &[(path.clone(), text)])?;
        let result = runner.experiment(&broken, &witness.run.command, &experiment).await?;
        spent += result.elapsed;
        last = result.elapsed;
        tried += 1;
        match witness.fate(&result, &format!("{}:{moved_line}:", file_name(&path))) {
            Fate::Unknown => continue,
            Fate::Noticed => {}
            Fate::Survived if settled.contains(&(&target.path, line)) => {}
            Fate::Survived if breaks_a_walk(&broken, witness.walks, runner).await? => {}
            Fate::Survived => mutation.survivors.push(Survivor { path, line, fault }),
            Fate::Killed(tests) => {
                mutation.is_killed = true;
                mutation.killer = mutation.killer.or(tests.first().map(|test| (*test).to_owned()));
                mutation.is_killed_unseen |=
                    tests.is_empty() || tests.iter().any(|test| witness.unseen.contains(test));
            }
        }
        settled.insert((&target.path, mutant.line));
    }
    Ok(mutation)
}

async fn breaks_a_walk(
    broken: &TreeId,
    walks: &[OwnWalk],
    runner: &mut impl CheckRunner,
) -> Result<bool> {
    for own in walks {
        if runner.play(broken, &own.walk, false).await?.failure.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The best mutant of each line comes before the second best of any, and the files take turns.
fn in_order(targets: &[Target]) -> Vec<(&Target, &Mutant)> {
    let mut all = Vec::new();
    for target in targets {
        let mut mutants = Vec::from_iter(&target.mutants);
        mutants.sort_by_key(|mutant| mutant.rank);
        let mut on_line = BTreeMap::<usize, usize>::new();
        for (index, mutant) in mutants.into_iter().enumerate() {
            let earlier = on_line.entry(mutant.line).or_default();
            all.push(((*earlier, mutant.rank, index), target, mutant));
            *earlier += 1;
        }
    }
    all.sort_by_key(|(order, ..)| *order);
    all.into_iter().map(|(_, target, mutant)| (target, mutant)).collect()
}

impl Witness<'_> {
    /// `place` is how a message would name the broken line.
    fn fate<'a>(&self, result: &'a CommandResult, place: &str) -> Fate<'a> {
        // A test that only calls new code fails when that crashes, though it looks at no result.
        let is_crash = |test: &str| {
            let message = result.tests.messages.get(test).map_or("", String::as_str);
            self.only_need_names
                && message
                    .split([' ', '\t', '\n', '(', '/', '\\'])
                    .any(|word| word.starts_with(place))
        };
        let broken = self.run.tests.broken_in(&result.tests);
        let killers = Vec::from_iter(
            broken.iter().copied().filter(|test| self.tests.contains(test) && !is_crash(test)),
        );
        if !killers.is_empty() {
            Fate::Killed(killers)
        } else if !broken.is_empty() {
            Fate::Noticed
        } else if result.has_passed() {
            Fate::Survived
        } else if !self.tests.is_empty() {
            // A run of a few tests can fail for want of coverage.
            let have_passed = self.tests.iter().all(|test| result.tests.has_passed(test));
            if have_passed && result.tests.failed == 0 { Fate::Survived } else { Fate::Unknown }
        } else if result.has_failed_by_itself()
            && (result.tests.failed > 0 || !self.run.tests.are_known())
        {
            Fate::Killed(Vec::new())
        } else {
            Fate::Unknown
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::Exit;
    use crate::state::results::{TestOutcome, TestResults};

    #[test]
    fn a_test_that_needs_only_a_name_does_not_kill_by_crashing() {
        let run_of = |outcome, message| {
            let mut tests = TestResults::default();
            tests.record("new".to_owned(), outcome, message);
            CommandResult { tests: tests.into(), ..CommandResult::new("verify", Exit::Code(0)) }
        };
        let run = run_of(TestOutcome::Passed, "");
        let tests = vec!["new"];
        let unseen = Vec::new();
        let witness = Witness {
            run: &run,
            whole_elapsed: Duration::ZERO,
            elapsed: Duration::ZERO,
            tests,
            unseen,
            only_need_names: true,
            only: &[],
            walks: &[],
        };
        for (message, kills) in
            [("src/calc.py:3: TypeError", false), ("test_calc.py:3: AssertionError", true)]
        {
            let result = run_of(TestOutcome::Failed, message);
            assert_eq!(
                matches!(witness.fate(&result, "calc.py:3:"), Fate::Killed(_)),
                kills,
                "{message}"
            );
        }
    }
}
