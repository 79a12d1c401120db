//! What there is to say of an item, beside its standing.

use std::fmt::{self, Display, Formatter};

use codeauto_core::internal::text::{both_ends, one_line};
use serde::{Serialize, Serializer};

use crate::git::{CommitId, Revision};
use crate::state::{Review, Survivor, Walked};

const MAX_LINE_CHARS: usize = 600;
/// A reviewer may give its whole reason on one line.
const MAX_CAUSE_CHARS: usize = 1_500;
/// Of a long cause, the lines that are shown from its start and from its end.
const FIRST_LINES: usize = 8;
const LAST_LINES: usize = 14;

/// In JSON it is its sentence.
#[derive(Debug, Clone)]
pub(crate) enum ItemRemark {
    TickedOutside,
    /// `step` is `None` if it is the item as a whole.
    ForPerson {
        step: Option<String>,
        reason: String,
    },
    WaitsFor(String),
    TestsWait(Revision),

    Cause(String),
    Asks(String),
    AttemptKept(Revision),
    Answered {
        question: String,
        answer: String,
    },

    Reviewed(Review),
    NotReviewed,
    OnlyChecks,
    Unproven(String),
    Survivor(Survivor),
    Unconfirmed(String),
    AcceptanceTestsKept(Revision),
    RewroteTests(Vec<String>),
    ChangedTests {
        commit: CommitId,
        first: String,
    },
    Accepted,
    Walked(Walked),
    Unseen,
    AlreadyFailing(Vec<String>),
    Brought(Vec<String>),
    Flaky,
    LeavesVerifyRed,
    LeftOut(Vec<String>),
    Inherited(String),
    ModelSays(String),
}

impl ItemRemark {
    /// Whether it names a ref that is never pushed, and so means nothing on another machine.
    pub(super) fn is_local(&self) -> bool {
        matches!(self, Self::TestsWait(_) | Self::AttemptKept(_) | Self::AcceptanceTestsKept(_))
    }
}

impl Display for ItemRemark {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let listed = |paths: &[String]| one_line(&paths.join(", "), MAX_LINE_CHARS);
        match self {
            Self::TickedOutside => write!(f, "A person or an earlier run has ticked it."),
            Self::ForPerson { step, reason } => {
                let step = step.as_ref().map(|step| format!("{step}: ")).unwrap_or_default();
                write!(f, "For a person: {step}{}.", reason.trim_end_matches(['.', '。']))
            }
            Self::WaitsFor(title) => write!(f, "It waits for: {title}"),
            Self::TestsWait(kept_at) => {
                write!(f, "Its tests wait for their code: git show {kept_at}")
            }
            Self::Cause(cause) => write!(f, "{}", abridged(cause)),
            Self::Asks(question) => write!(f, "It asks: {question}"),
            Self::AttemptKept(kept_at) => write!(f, "The attempt is kept: git show {kept_at}"),
            Self::Answered { question, answer } => {
                write!(f, "It asked: {question}\nYou said: {answer}")
            }
            Self::Reviewed(review) => {
                write!(f, "Reviewed: {}", both_ends(&review.reason, MAX_LINE_CHARS))?;
                review.requirements.iter().try_for_each(|it| write!(f, "\n  ✓ {it}"))
            }
            Self::NotReviewed => {
                write!(f, "Not reviewed: nothing has judged whether it does what the item asks.")
            }
            Self::OnlyChecks => write!(f, "Its box asks for no change, and the checks pass."),
            Self::Unproven(reason) => write!(f, "Not proven: {reason}."),
            Self::Survivor(survivor) => write!(f, "{survivor}"),
            Self::Unconfirmed(reason) => write!(f, "Not confirmed: {reason}."),
            Self::AcceptanceTestsKept(kept_at) => {
                write!(f, "The tests are kept: git show {kept_at}")
            }
            Self::RewroteTests(paths) => {
                write!(f, "It rewrote tests in {}. The old ones pass too.", listed(paths))
            }
            Self::ChangedTests { commit, first } => {
                write!(f, "It changed tests, as allowed. Review git show {commit:.7}. {first}")
            }
            Self::Accepted => write!(f, "A person has accepted it."),
            Self::Walked(Walked { path, fails_before: true, .. }) => {
                write!(f, "The walk {path} fails before it, and passes after.")
            }
            Self::Walked(Walked { path, .. }) => {
                write!(f, "The walk {path} passes before it and after.")
            }
            Self::Unseen => {
                write!(f, "It changes the source of a page, and no walk shows that page.")
            }
            Self::AlreadyFailing(checks) => {
                write!(f, "These fail with it and without it: {}", listed(checks))
            }
            Self::Brought(checks) => {
                write!(f, "From here on the run is checked by: {}", listed(checks))
            }
            Self::Flaky => write!(f, "Flaky: a check failed, and passed when run again."),
            Self::LeavesVerifyRed => write!(f, "Verify was red before this item, and after it."),
            Self::LeftOut(paths) => write!(f, "Left out of the commit: {}", listed(paths)),
            Self::Inherited(sentence) => write!(f, "{sentence}"),
            Self::ModelSays(note) => write!(f, "The model says: {note}"),
        }
    }
}

impl Serialize for ItemRemark {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A check names what failed at its start, and says why at its end.
fn abridged(cause: &str) -> String {
    let filled = cause.lines().filter(|line| !line.trim().is_empty());
    let shortened = |line: &str| match line.chars().count() > MAX_CAUSE_CHARS {
        true => both_ends(line, MAX_CAUSE_CHARS),
        false => line.to_owned(),
    };
    let mut lines = Vec::from_iter(filled.map(shortened));
    if lines.len() > FIRST_LINES + LAST_LINES {
        lines.splice(FIRST_LINES..lines.len() - LAST_LINES, ["…".to_owned()]);
    }
    lines.join("\n")
}
