//! The checks that have passed during one piece of work, so that none is run twice on the same files.

use std::collections::HashMap;

use crate::check::CommandResult;
use crate::git::TreeId;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Trial {
    pub(super) tree: TreeId,
    pub(super) command: String,
    /// For an experiment, the test files that it chose. Its side effects were not judged, so it cannot
    /// stand for a check.
    pub(super) only: Option<Vec<String>>,
}

/// `None` marks a trial that has failed once. A later pass shows that it is flaky, and is not kept.
#[derive(Default)]
pub(super) struct Passes(HashMap<Trial, Option<CommandResult>>);

impl Passes {
    pub(super) fn get(&self, trial: &Trial) -> Option<CommandResult> {
        self.0.get(trial)?.clone()
    }

    pub(super) fn record(&mut self, trial: Trial, result: &CommandResult, is_clean: bool) {
        self.0.entry(trial).or_insert((is_clean && result.has_passed()).then(|| result.clone()));
    }
}
