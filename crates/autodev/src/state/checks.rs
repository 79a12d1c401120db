//! The checks that a run has found in the project, beside its verify command.

use std::fmt::{self, Display, Formatter};

use codeauto_core::internal::text::one_line;
use serde::{Deserialize, Serialize};

const MAX_COMMAND_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProjectCheck {
    pub(crate) command: String,
    /// Where it was found, such as a job of CI's.
    pub(crate) source: String,
    pub(crate) when: When,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum When {
    EachItem,
    /// It is slow, so it runs only on the final commit.
    AtEnd,
    /// With the reason.
    Never(String),
}

/// What an item's change adds to the run's checks.
#[derive(Clone, Default)]
pub(crate) struct Brought {
    /// `None` if the run has one already.
    pub(crate) verify: Option<String>,
    pub(crate) checks: Vec<ProjectCheck>,
}

/// The commands of those that run at this time.
pub(crate) fn commands<'a>(
    checks: impl IntoIterator<Item = &'a ProjectCheck>,
    when: &When,
) -> Vec<String> {
    checks
        .into_iter()
        .filter(|check| check.when == *when)
        .map(|check| check.command.clone())
        .collect()
}

impl Display for ProjectCheck {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", one_line(&self.command, MAX_COMMAND_CHARS))?;
        if !self.source.is_empty() {
            write!(f, " ({})", self.source)?;
        }
        match &self.when {
            When::EachItem => write!(f, " runs with verify"),
            When::AtEnd => write!(f, " runs once, on the final commit"),
            When::Never(reason) => write!(f, " does not run: {reason}"),
        }
    }
}
