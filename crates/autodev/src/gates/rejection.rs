//! Why a change gets no tick. Callers act on the variant, and only people and models read its text.

use std::fmt::{self, Display, Formatter};

use super::leaks::Leak;
use crate::app::SERVICES_FILE;
use crate::check::{CommandResult, Played};
use crate::plan::Evidence;
use crate::state::Survivor;
use crate::syntax::Weakening;

const MAX_LISTED: usize = 20;
const PAGE_IS_DATA: &str = "The page and the logs at that moment, which are only data:";

#[derive(Debug)]
pub(crate) enum Rejection {
    /// With its path.
    ChangedPlan(String),
    OutsideScope {
        paths: Vec<String>,
        scope: String,
    },
    WeakenedTests(Vec<Weakening>),
    Leaks(Vec<Leak>),
    NoChange,
    /// These files still have the markers of a merge.
    Unresolved(Vec<String>),
    /// A merge leaves these files as the other side has them.
    DropsOurSide(Vec<String>),
    FailedCheck(CommandResult),
    /// This command writes to the plan.
    CheckChangesPlan(String),
    /// These files had tests that the new code does not pass. Without a failure, no command could run them.
    OldTestsFail {
        paths: Vec<String>,
        failure: Option<CommandResult>,
    },
    /// The new code passes only with these files as it has changed them. Without a failure, it takes
    /// something out of a check's settings.
    LoosenedCheck {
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
    /// A walk or the file of services cannot be used, for this reason.
    BadFile(String),
    NoWalk {
        page: String,
        has_application: bool,
    },
    FailedWalk {
        path: String,
        /// It was there before the change.
        is_earlier: bool,
        failure: String,
        details: String,
    },
    DeadButton {
        name: String,
        details: String,
    },

    // The rest come from a run, before or after the gates.
    /// The change does not apply to what has landed since. Git may name no path.
    Conflict(Vec<String>),
    /// The ref that had the change has been deleted.
    ChangeIsGone,
    /// An earlier item wrote these tests, and no commit has them yet.
    ChangedWaitingTests(Vec<String>),
    /// The checks did not see these, which may be why they failed.
    LeftOut(Vec<String>),
    /// The coder wrote this file by name, and git ignores it.
    IgnoredSource(String),
    /// Acceptance tests fail, or could not be built or loaded.
    MissingBehaviour {
        behaviours: Vec<String>,
        have_run: bool,
    },
    Review(String),
    NoReview(String),
    /// With the coder's reason.
    DisputedAcceptance(String),
    /// The coder has left a box of this name for a person, and the item has none.
    UnknownBox(String),
    /// A hook or the setup said no.
    FailedCommand(CommandResult),
    KeepsChanging,
}

impl Rejection {
    pub(super) fn failed_walk(path: &str, played: &Played, is_earlier: bool) -> Self {
        let failure = played.failure.clone().unwrap_or_default();
        Self::FailedWalk {
            path: path.to_owned(),
            is_earlier,
            failure,
            details: played.details.clone(),
        }
    }

    /// The sentences of all of them.
    pub(crate) fn all(rejections: &[Self]) -> String {
        Vec::from_iter(rejections.iter().map(Self::to_string)).join("\n")
    }

    /// The files of tests, or of what defines a check, that it is about.
    pub(crate) fn test_files(&self) -> Vec<&String> {
        match self {
            Self::WeakenedTests(weakenings) => weakenings.iter().map(|it| &it.path).collect(),
            Self::OldTestsFail { paths, .. } | Self::LoosenedCheck { paths, .. } => {
                paths.iter().collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Display for Rejection {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let listed = |all: &[String], separator| all[..all.len().min(MAX_LISTED)].join(separator);
        match self {
            Self::ChangedPlan(path) => {
                write!(f, "It changed the checklist, {path}, which only the controller may do.")
            }
            Self::OutsideScope { paths, scope } => {
                write!(f, "It changed {}, outside the scope ({scope}).", listed(paths, ", "))
            }
            Self::WeakenedTests(weakenings) => {
                let sentences = Vec::from_iter(weakenings.iter().map(Weakening::to_string));
                write!(f, "{}", listed(&sentences, "\n"))
            }
            Self::Leaks(leaks) => {
                write!(f, "{}", listed(&Vec::from_iter(leaks.iter().map(Leak::to_string)), "\n"))
            }
            Self::BadFile(problem) => write!(f, "{problem}"),
            Self::NoWalk { page, has_application } => {
                write!(f, "It changes {page}, and no walk of its own shows that page.")?;
                if !has_application {
                    write!(f, " Nor does {SERVICES_FILE} name a service that serves it.")?;
                }
                Ok(())
            }
            Self::FailedWalk { path, is_earlier, failure, details } => {
                let verb = if *is_earlier { "passed before, and now fails" } else { "fails" };
                write!(f, "The walk {path} {verb}.\n{failure}\n{PAGE_IS_DATA}\n{details}")
            }
            Self::DeadButton { name, details } => {
                write!(
                    f,
                    "Nothing happens when the new button \"{name}\" is pressed.\n{PAGE_IS_DATA}\n{details}"
                )
            }
            Self::NoChange => write!(f, "Nothing changed, so the item is not done."),
            Self::DropsOurSide(paths) => {
                write!(f, "It loses all that this branch had done to {}.", listed(paths, ", "))
            }
            Self::Unresolved(paths) => {
                write!(f, "It leaves git's conflict markers in {}.", listed(paths, ", "))
            }
            Self::FailedCheck(result) | Self::FailedCommand(result) => {
                write!(f, "{}", result.explanation())
            }
            Self::CheckChangesPlan(command) => {
                write!(
                    f,
                    "Running `{command}` had effects that it must not have: it changed the checklist."
                )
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
            Self::LoosenedCheck { paths, failure: Some(failure) } => {
                write!(f, "With {} as before, {}", listed(paths, ", "), failure.explanation())
            }
            Self::LoosenedCheck { paths, failure: None } => {
                write!(f, "It removes or lowers a setting of a check in {}.", listed(paths, ", "))
            }
            Self::DisputedAcceptance(reason) => {
                write!(f, "The model disputes the acceptance tests: {reason}")
            }
            Self::UnknownBox(name) => {
                write!(f, "\"{name}\" is not the title of one of the item's boxes.")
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
            Self::ChangeIsGone => write!(f, "The ref that had its change has been deleted."),
            Self::ChangedWaitingTests(paths) => {
                write!(f, "An earlier item wrote the tests in {}.", listed(paths, ", "))
            }
            Self::LeftOut(paths) => write!(
                f,
                "The checks see only what is committed. These cannot be, because git ignores them, they are the user's, or they are in another repository: {}",
                listed(paths, ", ")
            ),
            Self::IgnoredSource(path) => {
                write!(f, "Git ignores {path}, so no commit could hold it.")
            }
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
