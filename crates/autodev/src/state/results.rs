//! What test runners say of their tests. The code under test can print the same lines, so this only
//! ever counts against a pass.

use std::collections::{BTreeMap, BTreeSet};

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
    pub(crate) failed: u64,
    pub(crate) skipped: u64,
    /// Of tests that share a name, it has the worst outcome.
    pub(crate) by_name: BTreeMap<String, TestOutcome>,
    /// A runner counted passing tests that it did not name, so a missing name shows nothing.
    pub(crate) is_partial: bool,
}

impl TestResults {
    pub(crate) fn names(&self, wanted: TestOutcome) -> impl Iterator<Item = &str> {
        self.by_name
            .iter()
            .filter(move |(_, outcome)| **outcome == wanted)
            .map(|(name, _)| name.as_str())
    }

    pub(crate) fn are_known(&self) -> bool {
        self.passed.is_some() || self.failed > 0 || !self.by_name.is_empty()
    }

    pub(crate) fn has_run_none(&self) -> bool {
        self.are_known() && self.passing() == 0
    }

    /// Whether more tests are skipped than in `earlier`, and no more pass.
    pub(crate) fn has_only_more_skips(&self, earlier: &Self) -> bool {
        self.skipped > earlier.skipped && self.passing() <= earlier.passing()
    }

    /// Go gives names and no count.
    fn passing(&self) -> u64 {
        self.passed.unwrap_or(0).max(self.names(TestOutcome::Passed).count() as u64)
    }

    /// The tests that pass here and not in `later`. One that has only moved, or has other parameters, is not lost.
    pub(crate) fn lost_in<'a>(&'a self, later: &Self, has_run_all: bool) -> Vec<&'a str> {
        let mut heirs = BTreeMap::<&str, usize>::new();
        let earlier: BTreeSet<_> = self.names(TestOutcome::Passed).collect();
        for name in later.names(TestOutcome::Passed).filter(|name| !earlier.contains(name)) {
            *heirs.entry(function_of(name)).or_default() += 1;
        }
        let mut lost = Vec::new();
        for name in earlier {
            match (later.by_name.get(name), heirs.get_mut(function_of(name))) {
                (Some(TestOutcome::Passed), _) => {}
                (Some(_), _) => lost.push(name),
                (None, Some(count)) if *count > 0 => *count -= 1,
                (None, _) if has_run_all && !later.is_partial => lost.push(name),
                (None, _) => {}
            }
        }
        lost
    }
}

/// A test's name without its file, module, class and parameters.
pub(crate) fn function_of(name: &str) -> &str {
    let path = name.split('[').next().unwrap_or(name);
    path.rsplit([':', ' ']).next().unwrap_or(path)
}
