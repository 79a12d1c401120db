//! What test runners say of their tests. The code under test can print the same lines, so this never
//! turns a failing command into a passing one, unless the user has asked for [`KnownFailures`].

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

const MAX_NAMES: usize = 200_000;
const MAX_MESSAGES: usize = 20;
const HALF_MESSAGE_BYTES: usize = 1_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TestOutcome {
    Passed,
    Skipped,
    Failed,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct TestResults {
    /// `None` if no runner that we know gave a count.
    pub(crate) passed: Option<u64>,
    /// With the failures that are no one test's, such as a file that does not compile.
    pub(crate) failed: u64,
    pub(crate) skipped: u64,
    /// `::` stands between the parts of a name. Of tests that share one, it has the worst outcome.
    pub(crate) by_name: BTreeMap<String, TestOutcome>,
    /// What the first failing tests said.
    pub(crate) messages: BTreeMap<String, String>,
    /// How many of the tests that were counted have no name. If any, a missing name shows nothing.
    pub(crate) unnamed: u64,
}

/// The failures that verify had before the run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct KnownFailures {
    pub(crate) names: BTreeSet<String>,
    unnamed: u64,
}

impl TestResults {
    /// Counts a test, and names it.
    pub(crate) fn record(&mut self, name: String, outcome: TestOutcome, message: &str) {
        *self.passed.get_or_insert(0) += u64::from(outcome == TestOutcome::Passed);
        self.failed += u64::from(outcome == TestOutcome::Failed);
        self.skipped += u64::from(outcome == TestOutcome::Skipped);
        self.name(name, outcome, message);
    }

    /// Names a test that is counted elsewhere.
    pub(crate) fn name(&mut self, name: String, outcome: TestOutcome, message: &str) {
        if self.by_name.len() >= MAX_NAMES {
            self.unnamed += 1;
            return;
        }
        if outcome == TestOutcome::Failed
            && !message.trim().is_empty()
            && self.messages.len() < MAX_MESSAGES
        {
            self.messages.insert(name.clone(), abridged(message.trim()));
        }
        let worst = self.by_name.entry(name).or_insert(outcome);
        *worst = outcome.max(*worst);
    }

    /// Adds what files report to what was printed, which may have counted the same tests.
    pub(crate) fn add_reported(&mut self, reported: Self) {
        let Some(passed) = reported.passed else {
            self.failed = self.failed.max(reported.failed);
            return;
        };
        // Some runners print a count of all that ran, whatever the outcome.
        let not_passed = reported.by_name.values().filter(|it| **it != TestOutcome::Passed).count();
        let ran = passed + reported.failed.max(not_passed as u64);
        let counted_twice = self.unnamed.min(ran);
        self.unnamed = self.unnamed - counted_twice + reported.unnamed;
        self.passed = Some(self.passed.unwrap_or(0).saturating_sub(counted_twice) + passed);
        self.failed = self.failed.max(reported.failed);
        self.skipped = self.skipped.max(reported.skipped);
        self.by_name.extend(reported.by_name);
        self.messages.extend(reported.messages);
    }

    pub(crate) fn names(&self, wanted: TestOutcome) -> impl Iterator<Item = &str> {
        self.by_name
            .iter()
            .filter(move |(_, outcome)| **outcome == wanted)
            .map(|(name, _)| name.as_str())
    }

    pub(crate) fn has_passed(&self, name: &str) -> bool {
        self.by_name.get(name) == Some(&TestOutcome::Passed)
    }

    pub(crate) fn are_known(&self) -> bool {
        self.passed.is_some() || self.failed > 0
    }

    pub(crate) fn are_named(&self) -> bool {
        !self.by_name.is_empty() && self.unnamed == 0
    }

    pub(crate) fn has_run_none(&self) -> bool {
        self.passed == Some(0)
    }

    /// The tests that pass here and fail in `later`.
    pub(crate) fn broken_in<'a>(&self, later: &'a Self) -> Vec<&'a str> {
        later.names(TestOutcome::Failed).filter(|name| self.has_passed(name)).collect()
    }

    /// The tests that pass here and not in `later`. One that has only moved, or has other parameters, is not lost.
    pub(crate) fn lost_in<'a>(&'a self, later: &Self, has_run_all: bool) -> Vec<&'a str> {
        let mut heirs = BTreeMap::<&str, usize>::new();
        for name in later.names(TestOutcome::Passed).filter(|name| !self.has_passed(name)) {
            *heirs.entry(lasting_part(name)).or_default() += 1;
        }
        let mut lost = Vec::new();
        for name in self.names(TestOutcome::Passed) {
            match (later.by_name.get(name), heirs.get_mut(lasting_part(name))) {
                (Some(TestOutcome::Passed), _) => {}
                (Some(_), _) => lost.push(name),
                (None, Some(count)) if *count > 0 => *count -= 1,
                (None, _) if has_run_all && later.unnamed == 0 => lost.push(name),
                (None, _) => {}
            }
        }
        lost
    }

    #[cfg(test)]
    pub(crate) fn listed(&self) -> String {
        let names = self.by_name.iter().map(|(name, outcome)| format!("{name} {outcome:?}"));
        Vec::from_iter(names).join(", ")
    }
}

impl KnownFailures {
    pub(crate) fn of(results: &TestResults) -> Self {
        let names: BTreeSet<_> = results.names(TestOutcome::Failed).map(str::to_owned).collect();
        Self { unnamed: results.failed.saturating_sub(names.len() as u64), names }
    }

    /// Whether the results have failures, and none but these.
    pub(crate) fn explain(&self, results: &TestResults) -> bool {
        let found = Self::of(results);
        results.failed > 0 && found.names.is_subset(&self.names) && found.unnamed <= self.unnamed
    }
}

/// A test's name without its parameters.
pub(crate) fn without_parameters(name: &str) -> &str {
    name.split('[').next().unwrap_or(name)
}

/// A test's name without its file, module, class and parameters.
pub(crate) fn function_of(name: &str) -> &str {
    let last = without_parameters(name).rsplit("::").next().unwrap_or(name);
    last.split('(').next().unwrap_or(last)
}

/// A title in words may end in a value that differs each time, such as a port or a path.
fn lasting_part(name: &str) -> &str {
    let function = function_of(name);
    let is_value = |c: char| function.contains(' ') && (c.is_ascii_digit() || c == '/');
    function.split(is_value).next().unwrap_or(function)
}

/// Some runners begin a message with the error, and others end it so.
fn abridged(message: &str) -> String {
    if message.len() <= 2 * HALF_MESSAGE_BYTES {
        return message.to_owned();
    }
    let head = &message[..message.floor_char_boundary(HALF_MESSAGE_BYTES)];
    format!(
        "{head}\n…\n{}",
        &message[message.ceil_char_boundary(message.len() - HALF_MESSAGE_BYTES)..]
    )
}
