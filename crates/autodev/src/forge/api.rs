//! What autodev needs of a forge.

use jiff::Timestamp;
use url::Url;

use crate::error::Result;

/// It is about one project, and the one that branches are pushed to, which may be a fork of it.
pub(super) trait Forge {
    fn default_branch(&self) -> Result<String>;

    fn issue(&self, number: u64) -> Result<Issue>;

    /// The file at `address`, which stands on `page`. `None` unless it was uploaded to this forge.
    fn upload(&self, page: &Url, address: &Url) -> Result<Option<Vec<u8>>>;

    /// The numbers of the open issues that have a label, the oldest first.
    fn labelled(&self, label: &str) -> Result<Vec<u64>>;

    fn history(&self, issue: u64, label: &str) -> Result<History>;

    /// The requests that mention an issue.
    fn requests_about(&self, issue: u64) -> Result<Vec<Request>>;

    /// The requests that were ever made from a branch.
    fn requests_from(&self, branch: &str) -> Result<Vec<Request>>;

    fn open_draft(&self, draft: &Draft<'_>) -> Result<Request>;

    fn set_body(&self, request: &Request, body: &str) -> Result<()>;

    /// The branch that the request is against, if the forge has found that the two conflict.
    fn conflicting_base(&self, request: &Request) -> Result<Option<String>>;

    /// The last run of each.
    fn jobs(&self, commit: &str) -> Result<Vec<Job>>;

    /// `None` if the job ran somewhere else than in the forge's own CI, or its log has expired.
    fn log(&self, job: &Job) -> Result<Option<String>>;

    /// Those on lines of the change, and those on the request as a whole.
    fn comments(&self, request: &Request) -> Result<Vec<Comment>>;

    /// It is false too if the user may not know. GitHub tells only those who may write themselves.
    fn may_write(&self, author: &Author) -> Result<bool>;

    fn reply(&self, request: &Request, comment: &Comment, body: &str) -> Result<()>;
}

pub(super) struct Job {
    pub(super) id: u64,
    pub(super) name: String,
    pub(super) state: JobState,
    /// What it says of itself.
    pub(super) summary: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JobState {
    Running,
    Passed,
    Failed,
    /// It was skipped, or is allowed to fail.
    Ignored,
    /// It was cancelled, or waits for a person.
    Stopped,
}

pub(super) struct Comment {
    /// No other comment of the request has it.
    pub(super) key: String,
    pub(super) author: Author,
    pub(super) body: String,
    /// The file and the line that it is about.
    pub(super) place: Option<String>,
    /// Where a reply goes, if the comment is in a thread.
    pub(super) thread: Option<String>,
}

pub(super) struct Author {
    pub(super) id: u64,
    pub(super) name: String,
}

pub(super) struct Issue {
    pub(super) url: String,
    pub(super) title: String,
    pub(super) body: String,
    pub(super) is_open: bool,
}

/// What tells whether somebody has vouched for an issue's text as it is now.
pub(super) struct History {
    /// Who has last given it the label, and when.
    pub(super) labelling: Option<(Author, Timestamp)>,
    /// Of its title or its body.
    pub(super) last_edit: Option<Timestamp>,
}

/// A pull request, or in GitLab's words a merge request.
pub(super) struct Request {
    pub(super) number: u64,
    /// The id of whoever opened it.
    pub(super) author: Option<u64>,
    pub(super) url: String,
    pub(super) body: String,
    pub(super) is_open: bool,
}

pub(super) struct Draft<'a> {
    pub(super) branch: &'a str,
    pub(super) base: &'a str,
    pub(super) title: &'a str,
    pub(super) body: &'a str,
}
