//! Why a change gets no tick. Callers act on the variant, and only people and models read its text.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use crate::check::CommandResult;
use crate::plan::Evidence;
use crate::state::Survivor;
use crate::syntax::Weakening;

const MAX_LISTED: usize = 20;

#[derive(Debug)]
pub(crate) enum Rejection {
    /// Something that no attempt may do, in a sentence.
    Violation(String),
    OutsideScope {
        paths: Vec<String>,
        scope: String,
    },
    WeakenedTests(Vec<Weakening>),
    NoChange,
    FailedCheck(CommandResult),
    /// A check did what no attempt may do.
    SideEffects {
        command: String,
        violations: Vec<String>,
    },
    /// The command of a box that seemed only to check writes these files.
    MoreThanCheck {
        command: String,
        paths: BTreeSet<String>,
    },
    /// These files had tests that the new code does not pass. Without a failure, no command could run them.
    OldTestsFail {
        paths: Vec<String>,
        failure: Option<CommandResult>,
    },
    /// With the tests' names.
    NoLongerPassing(Vec<String>),
    LostTests {
        command: String,
        before: u64,
        now: u64,
    },
    WeakEvidence {
        required: Evidence,
        found: Evidence,
        reason: String,
    },
    Survivors(Vec<Survivor>),

    // The rest come from a run, before or after the gates.
    /// The change does not apply to what has landed since. Git may name no path.
    Conflict(Vec<String>),
    WouldOverwrite(String),
    /// These were taken out before the checks, which may be why those failed.
    Uncommittable(Vec<String>),
    /// Acceptance tests fail, or could not be built or loaded.
    MissingBehaviour {
        behaviours: Vec<String>,
        have_run: bool,
    },
    Review(String),
    NoReview(String),
    /// Git, a hook or an install said no.
    FailedCommand(CommandResult),
    KeepsChanging,
}

impl Rejection {
    /// The sentences of all of them.
    pub(crate) fn all(rejections: &[Self]) -> String {
        Vec::from_iter(rejections.iter().map(Self::to_string)).join("\n")
    }

    /// The files of tests, or of what defines a check, that it is about.
    pub(super) fn test_files(&self) -> Vec<&String> {
        match self {
            Self::WeakenedTests(weakenings) => weakenings.iter().map(|it| &it.path).collect(),
            Self::OldTestsFail { paths, .. } => paths.iter().collect(),
            _ => Vec::new(),
        }
    }
}

impl Display for Rejection {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let listed = |all: &[String], separator| all[..all.len().min(MAX_LISTED)].join(separator);
        match self {
            Self::Violation(sentence) => write!(f, "{sentence}"),
            Self::OutsideScope { paths, scope } => {
                write!(f, "It changed {}, outside the scope ({scope}).", listed(paths, ", "))
            }
            Self::WeakenedTests(weakenings) => {
                let sentences = Vec::from_iter(weakenings.iter().map(Weakening::to_string));
                write!(f, "{}", listed(&sentences, "\n"))
            }
            Self::NoChange => write!(f, "Nothing changed, so the item is not done."),
            Self::FailedCheck(result) | Self::FailedCommand(result) => {
                write!(f, "{}", result.explanation())
            }
            Self::SideEffects { command, violations } => {
                write!(
                    f,
                    "Running `{command}` had effects that it must not have.\n{}",
                    violations.join("\n")
                )
            }
            Self::MoreThanCheck { command, .. } => {
                write!(f, "`{command}` changes files, so it is more than a check.")
            }
            Self::OldTestsFail { paths, failure: Some(failure) } => {
                write!(
                    f,
                    "With the tests in {} as they were, {}",
                    listed(paths, ", "),
                    failure.explanation()
                )
            }
            Self::OldTestsFail { paths, failure: None } => {
                write!(
                    f,
                    "It rewrites tests in {}, and no command could run the old ones.",
                    listed(paths, ", ")
                )
            }
            Self::Survivors(survivors) => {
                write!(
                    f,
                    "{}",
                    Vec::from_iter(survivors.iter().map(Survivor::to_string)).join("\n")
                )
            }
            Self::MissingBehaviour { behaviours, have_run } => write!(
                f,
                "Acceptance tests, which were written from the item's text, {}: {}",
                if *have_run {
                    "fail or are skipped"
                } else {
                    "cannot be built or loaded with it. They are about"
                },
                listed(behaviours, "; ")
            ),
            Self::NoLongerPassing(names) => write!(
                f,
                "These tests passed before, and now fail, are skipped or are gone: {}.",
                listed(names, ", ")
            ),
            Self::LostTests { command, before, now } => {
                write!(f, "`{command}` reported {before} passing tests before, and {now} now.")
            }
            Self::WeakEvidence { required, found, reason } => {
                write!(f, "It has to be {required}, and is only {found}: {reason}.")
            }
            Self::Conflict(paths) if paths.is_empty() => {
                write!(f, "It conflicts with what has landed since.")
            }
            Self::Conflict(paths) => {
                write!(f, "It conflicts with what has landed since, in {}.", listed(paths, ", "))
            }
            Self::WouldOverwrite(path) => {
                write!(f, "It would overwrite {path}, which is the user's own file.")
            }
            Self::Uncommittable(paths) => write!(
                f,
                "These cannot be committed (git ignores them, they are the user's, or they are in a submodule), so they were taken out first: {}",
                listed(paths, ", ")
            ),
            Self::Review(reason) => write!(f, "A reviewer found it wanting: {reason}"),
            Self::NoReview(reason) => write!(f, "It could not be reviewed: {reason}"),
            Self::KeepsChanging => {
                write!(
                    f,
                    "Something keeps changing the files after they are verified, perhaps a commit hook."
                )
            }
        }
    }
}
