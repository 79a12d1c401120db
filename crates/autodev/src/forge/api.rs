//! What autodev needs of a forge.

use crate::error::Result;

/// It is about one project, and the one that branches are pushed to, which may be a fork of it.
pub(super) trait Forge {
    fn default_branch(&self) -> Result<String>;

    fn issue(&self, number: u64) -> Result<Issue>;

    /// The requests that mention an issue.
    fn requests_about(&self, issue: u64) -> Result<Vec<Request>>;

    /// The requests that were ever made from a branch.
    fn requests_from(&self, branch: &str) -> Result<Vec<Request>>;

    fn open_draft(&self, draft: &Draft<'_>) -> Result<Request>;

    fn set_body(&self, request: &Request, body: &str) -> Result<()>;
}

pub(super) struct Issue {
    pub(super) url: String,
    pub(super) title: String,
    pub(super) body: String,
    pub(super) is_open: bool,
}

/// A pull request, or in GitLab's words a merge request.
pub(super) struct Request {
    pub(super) number: u64,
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
