//! What the user asked for, by flags or with `/goal`. `None` leaves a thing to be found, or as the
//! unfinished run has it.

use std::time::Duration;

use crate::git::is_within;
use crate::plan::{Evidence, Grouping};
use crate::state::{Decision, IssueLink, Ladder, OnFailure};

pub(crate) const MAX_WORKERS: usize = 32;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    pub mode: Mode,
    /// The branch of the run that is meant, where that is not the checkout's current one.
    pub branch: Option<String>,
    pub prd: Option<String>,
    pub items: Option<Grouping>,
    pub goal: Option<String>,
    /// Draft a checklist for the goal, whatever plans the project has.
    pub draft: bool,
    /// What was said in the chat that the goal comes from. `None` if it comes from none.
    pub conversation: Option<String>,
    pub issue: Option<IssueLink>,
    pub done_when: Option<String>,
    pub scope: Vec<String>,
    pub verify: Option<String>,
    pub verify_timeout: Option<Duration>,
    pub tests_may_change: bool,
    pub allow_known_failures: bool,
    pub test_report: Option<String>,
    /// The model that writes acceptance tests. Empty for the run's own.
    pub acceptance: Option<String>,
    pub require: Option<Evidence>,
    pub no_prove: bool,
    /// The reviewer's model. Empty for the run's own.
    pub review: Option<String>,
    pub no_review: bool,
    pub coder: Option<String>,
    pub coder_timeout: Option<Duration>,
    /// `--model`, if it is on the command line. With a coder, it is that coder's model.
    pub model: Option<String>,
    pub ladder: Option<Ladder>,
    pub parallel: Option<usize>,
    /// The id of the one item to do.
    pub item: Option<String>,
    /// The branches to integrate, in place of a model's work.
    pub sources: Vec<String>,
    pub no_redo: bool,
    pub notify: Option<String>,
    pub commit_format: Option<String>,
    pub max_iterations: Option<u32>,
    pub on_failure: Option<OnFailure>,
    pub budget_tokens: Option<u64>,
    pub budget_usd: Option<f64>,
    pub budget_time: Option<Duration>,
    pub worktree: bool,
    pub setup: Option<String>,
    pub docs: Option<String>,
    pub no_docs: bool,
    /// Each with its item's number, id, or a part of its title. With any, the run does nothing else.
    pub decisions: Vec<(String, Decision)>,
    /// Ask nothing.
    pub yes: bool,
    /// For the questions that items are parked with, in order.
    pub answers: Vec<String>,
}

impl Options {
    /// Whether a person has said it in passing, in a chat. A flag or a verify command shows a script,
    /// whose next line was not written for any question.
    pub(crate) fn is_casual(&self) -> bool {
        self.conversation.is_some() && self.verify.is_none() && !self.yes
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Mode {
    /// Take up the unfinished run, or else start one.
    #[default]
    Continue,
    /// Start a new run.
    Reset,
    /// Take up the unfinished run, which must exist.
    Resume,
}

/// Reads `90`, which is seconds, `45m` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let with_unit = if text.trim().parse::<f64>().is_ok() {
        format!("{}s", text.trim())
    } else {
        text.trim().to_owned()
    };
    let span = with_unit
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let duration = span
        .ok()
        .and_then(|duration| Duration::try_from(duration).ok())
        .filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| "expected a time such as 90s, 45m or 8h".to_owned())
}

pub fn parse_workers(text: &str) -> Result<usize, String> {
    let workers = text.trim().parse().ok().filter(|workers| (1..=MAX_WORKERS).contains(workers));
    workers.ok_or_else(|| format!("expected a number of workers from 1 to {MAX_WORKERS}"))
}

/// A glob for files below the workspace.
pub fn parse_report_glob(text: &str) -> Result<String, String> {
    let glob = text.trim().trim_start_matches("./");
    match glob::Pattern::new(glob) {
        Ok(_) if !glob.is_empty() && is_within(glob) => Ok(glob.to_owned()),
        _ => Err("expected a glob below the workspace, such as 'reports/*.xml'".to_owned()),
    }
}
