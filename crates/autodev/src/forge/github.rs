//! GitHub's REST API.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::{Draft, Forge, Issue, Request};
use super::client::{Client, encoded};
use crate::error::{Result, refuse};

pub(super) struct GitHub {
    pub(super) client: Client,
    pub(super) project: String,
    pub(super) source: String,
}

/// An issue or a pull request. GitHub counts each request as an issue too.
#[derive(Deserialize)]
struct Entry {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    state: String,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Event {
    source: Option<Source>,
}

#[derive(Deserialize)]
struct Source {
    issue: Option<Entry>,
}

#[derive(Deserialize)]
struct Repository {
    default_branch: String,
}

impl GitHub {
    fn head(&self, branch: &str) -> String {
        let owner = self.source.split('/').next().unwrap_or_default();
        format!("{owner}:{branch}")
    }
}

impl Forge for GitHub {
    fn default_branch(&self) -> Result<String> {
        let repository: Repository = self.client.get(&format!("repos/{}", self.project))?;
        Ok(repository.default_branch)
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        let entry: Entry = self.client.get(&format!("repos/{}/issues/{number}", self.project))?;
        if entry.pull_request.is_some() {
            return refuse(format!("{} is a pull request. Name an issue.", entry.html_url));
        }
        Ok(Issue {
            url: entry.html_url,
            title: entry.title,
            body: entry.body.unwrap_or_default(),
            is_open: entry.state == "open",
        })
    }

    fn requests_about(&self, issue: u64) -> Result<Vec<Request>> {
        let events: Vec<Event> =
            self.client.list(&format!("repos/{}/issues/{issue}/timeline", self.project))?;
        let entries = events.into_iter().filter_map(|event| event.source?.issue);
        Ok(entries.filter(|entry| entry.pull_request.is_some()).map(Request::from).collect())
    }

    fn requests_from(&self, branch: &str) -> Result<Vec<Request>> {
        let head = encoded(&self.head(branch));
        let entries: Vec<Entry> =
            self.client.list(&format!("repos/{}/pulls?state=all&head={head}", self.project))?;
        Ok(entries.into_iter().map(Request::from).collect())
    }

    fn open_draft(&self, draft: &Draft<'_>) -> Result<Request> {
        let fields = json!({
            "head": self.head(draft.branch),
            "base": draft.base,
            "title": draft.title,
            "body": draft.body,
            "draft": true,
        });
        let entry: Entry =
            self.client.send("POST", &format!("repos/{}/pulls", self.project), &fields)?;
        Ok(entry.into())
    }

    fn set_body(&self, request: &Request, body: &str) -> Result<()> {
        let path = format!("repos/{}/pulls/{}", self.project, request.number);
        self.client.send::<IgnoredAny>("PATCH", &path, &json!({"body": body})).map(drop)
    }
}

impl From<Entry> for Request {
    fn from(entry: Entry) -> Self {
        Self {
            number: entry.number,
            url: entry.html_url,
            body: entry.body.unwrap_or_default(),
            is_open: entry.state == "open",
        }
    }
}
