//! What the work on an item yields: a commit with its evidence, or a change that waits.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use codeauto_core::Spend;
use codeauto_core::internal::text::one_line;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checks::ProjectCheck;
use crate::git::{CommitId, Revision, TreeId};
use crate::plan::Evidence;

const MAX_REQUIREMENT_CHARS: usize = 300;
const COLUMN_WIDTH: usize = 44;
const MAX_COLUMN_LINES: usize = 24;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Landed {
    pub(crate) commit: CommitId,
    pub(crate) files: Vec<String>,
    pub(crate) stat: String,
    /// The commands that exited 0 on what was committed.
    pub(crate) passed: Vec<String>,
    /// The one of them that fails without the change.
    pub(crate) proven_by: Option<String>,
    /// The test that does, and that fails when the change is broken on purpose, if the runner names it.
    pub(crate) proving_test: Option<String>,
    /// Why none of them proves it, if that was looked into.
    pub(crate) unproven: Option<String>,
    pub(crate) survivors: Vec<Survivor>,
    /// The files of the acceptance tests that it has passed.
    pub(crate) acceptance: Vec<String>,
    /// Why none confirm it, though some were asked for.
    pub(crate) unconfirmed: Option<String>,
    /// Where the acceptance tests are that it went on without.
    pub(crate) unused_tests: Option<Revision>,
    /// The files in which it changes existing tests. Unless it had leave for that, the old ones pass too.
    pub(crate) rewritten_tests: Vec<String>,
    /// `None` if no reviewer has seen it.
    pub(crate) review: Option<Review>,
    /// It is a merge that needed no coder, and so no reviewer.
    pub(crate) is_merged_by_git: bool,
    /// Its box asks for no change, only that the checks pass.
    pub(crate) only_checks: bool,
    pub(crate) is_flaky: bool,
    /// The run has these from this commit on.
    pub(crate) brought_verify: Option<String>,
    pub(crate) brought_checks: Vec<ProjectCheck>,
    /// The project's checks and walks that fail on it, and without it too.
    pub(crate) already_failing: Vec<String>,
    /// Its own.
    pub(crate) walks: Vec<Walked>,
    /// It changes the source of a page, and has no walk.
    pub(crate) is_unseen: bool,
    /// Verify was red before, and still is.
    pub(crate) leaves_verify_red: bool,
    /// What the guard would have refused, had the tests not been allowed to change.
    pub(crate) changed_tests: Vec<String>,
    /// A person has accepted it, or has let it change tests.
    pub(crate) is_accepted: bool,
    /// The new files that its coder made, and that no commit could hold.
    pub(crate) left_out: Vec<String>,
    /// What an earlier release found that has no field of its own, a sentence each.
    pub(crate) inherited_remarks: Vec<String>,
    /// What the model said that it did.
    pub(crate) note: String,
    /// The rung of the ladder, or the outside coder, that made it.
    pub(crate) rung: Option<String>,
}

/// A walk that has passed with a change.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Walked {
    pub(crate) path: String,
    pub(crate) fails_before: bool,
    /// The names of the pictures at a phone's width and at a desktop's.
    pub(crate) before: Option<[String; 2]>,
    pub(crate) after: Option<[String; 2]>,
}

/// Why a reviewer has passed a change.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Review {
    pub(crate) reason: String,
    pub(crate) requirements: Vec<Requirement>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(inline)]
pub(crate) struct Requirement {
    pub(crate) requirement: String,
    /// File and function that meet it.
    pub(crate) code: Option<String>,
    /// The test that shows it, if any.
    pub(crate) test: Option<String>,
}

/// A fault that was put into a changed line, and that no test noticed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Survivor {
    pub(crate) path: String,
    pub(crate) line: usize,
    pub(crate) fault: String,
}

/// A place in a test, before and after.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TestEdit {
    pub(crate) path: String,
    /// In the old file.
    pub(crate) line: usize,
    pub(crate) old: String,
    pub(crate) new: String,
}

/// An item's change that waits to land: a worker's, another machine's, or tests before their code.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct QueuedChange {
    /// `None` if the item needed no change.
    pub(crate) commit: Option<Revision>,
    /// What the model said that it did.
    pub(crate) note: String,
    pub(crate) rung: Option<String>,
    pub(crate) review: Option<Review>,
    /// Why a reviewer has last rejected the item, and the tree that this was about.
    pub(crate) objection: Option<(String, TreeId)>,
    pub(crate) only_checks: bool,
    /// The titles of the steps that stay open, each with the reason.
    pub(crate) for_person: BTreeMap<String, String>,
    /// The acceptance tests that it has passed, each with its text.
    pub(crate) acceptance: Vec<(String, String)>,
    pub(crate) unconfirmed: Option<String>,
    pub(crate) unused_tests: Option<Revision>,
    /// Why it could not land, so that the item is to be redone.
    #[serde(rename = "setback")]
    pub(crate) rejection: Option<String>,
}

/// What a budget is measured against. Time counts only while the run is running.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Used {
    #[serde(flatten)]
    pub(crate) spend: Spend,
    pub(crate) seconds: f64,
}

impl Landed {
    pub(crate) fn evidence(&self) -> Evidence {
        match self.proven_by {
            Some(_) if !self.acceptance.is_empty() && self.unconfirmed.is_none() => {
                Evidence::Confirmed
            }
            Some(_) => Evidence::Proven,
            None if self.passed.is_empty() => Evidence::Unverified,
            None => Evidence::Checked,
        }
    }
}

impl Display for Survivor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "No test of the change guards {}:{}. They pass with {}.",
            self.path, self.line, self.fault
        )
    }
}

impl Review {
    /// Takes in the review of the next part of a change.
    pub(crate) fn add(&mut self, later: Self) {
        let is_repeated = |own: &Requirement| {
            later.requirements.iter().any(|it| it.requirement == own.requirement)
        };
        self.requirements.retain(|own| !is_repeated(own));
        self.requirements.extend(later.requirements);
        self.reason = later.reason;
    }
}

impl Display for Requirement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let named = |place: &Option<String>| match place.as_deref().map(str::trim) {
            None | Some("") => "none".to_owned(),
            Some(place) => one_line(place, MAX_REQUIREMENT_CHARS),
        };
        let requirement = one_line(&self.requirement, MAX_REQUIREMENT_CHARS);
        write!(f, "{requirement} · code: {} · test: {}", named(&self.code), named(&self.test))
    }
}

/// The two versions stand side by side.
impl Display for TestEdit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let column = |text: &str| -> Vec<String> {
            let text = text.replace('\t', "  ");
            textwrap::wrap(&text, COLUMN_WIDTH)
                .into_iter()
                .take(MAX_COLUMN_LINES)
                .map(String::from)
                .collect()
        };
        let old = column(&self.old);
        let new = column(&self.new);
        let title = format!("{}:{}", self.path, self.line);
        write!(f, "{title}\n  {:COLUMN_WIDTH$} │ now", "was")?;
        for index in 0..old.len().max(new.len()) {
            let [old, new] = [&old, &new].map(|lines| lines.get(index).map_or("", String::as_str));
            let padding = COLUMN_WIDTH.saturating_sub(textwrap::core::display_width(old));
            write!(f, "\n  {old}{:padding$} │ {new}", "")?;
        }
        Ok(())
    }
}

impl Used {
    pub(crate) fn add(&mut self, more: Self) {
        self.spend.add(more.spend.usage, more.spend.cost);
        self.seconds += more.seconds;
    }
}
