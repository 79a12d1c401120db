//! GitLab's REST API.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::{Draft, Forge, Issue, Request};
use super::client::{Client, encoded};
use crate::error::Result;

pub(super) struct GitLab {
    pub(super) client: Client,
    pub(super) project: String,
    pub(super) source: String,
}

/// An issue or a merge request.
#[derive(Deserialize)]
struct Entry {
    iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
    state: String,
    source_project_id: Option<u64>,
}

#[derive(Deserialize)]
struct Project {
    id: u64,
    default_branch: String,
}

impl GitLab {
    fn look_up(&self, project: &str) -> Result<Project> {
        self.client.get(&format!("projects/{}", encoded(project)))
    }

    fn path(&self, rest: &str) -> String {
        format!("projects/{}/{rest}", encoded(&self.project))
    }
}

impl Forge for GitLab {
    fn default_branch(&self) -> Result<String> {
        Ok(self.look_up(&self.project)?.default_branch)
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        let entry: Entry = self.client.get(&self.path(&format!("issues/{number}")))?;
        Ok(Issue {
            url: entry.web_url,
            title: entry.title,
            body: entry.description.unwrap_or_default(),
            is_open: entry.state == "opened",
        })
    }

    fn requests_about(&self, issue: u64) -> Result<Vec<Request>> {
        let entries: Vec<Entry> =
            self.client.list(&self.path(&format!("issues/{issue}/related_merge_requests")))?;
        Ok(entries.into_iter().map(Request::from).collect())
    }

    fn requests_from(&self, branch: &str) -> Result<Vec<Request>> {
        let source = self.look_up(&self.source)?.id;
        let mut entries: Vec<Entry> = self
            .client
            .list(&self.path(&format!("merge_requests?source_branch={}", encoded(branch))))?;
        // Anybody's fork may have a branch of that name.
        entries.retain(|entry| entry.source_project_id == Some(source));
        Ok(entries.into_iter().map(Request::from).collect())
    }

    fn open_draft(&self, draft: &Draft<'_>) -> Result<Request> {
        let fields = json!({
            "source_branch": draft.branch,
            "target_branch": draft.base,
            "target_project_id": self.look_up(&self.project)?.id,
            "title": format!("Draft: {}", draft.title),
            "description": draft.body,
        });
        let path = format!("projects/{}/merge_requests", encoded(&self.source));
        Ok(self.client.send::<Entry>("POST", &path, &fields)?.into())
    }

    fn set_body(&self, request: &Request, body: &str) -> Result<()> {
        let path = self.path(&format!("merge_requests/{}", request.number));
        self.client.send::<IgnoredAny>("PUT", &path, &json!({"description": body})).map(drop)
    }
}

impl From<Entry> for Request {
    fn from(entry: Entry) -> Self {
        Self {
            number: entry.iid,
            url: entry.web_url,
            body: entry.description.unwrap_or_default(),
            is_open: entry.state == "opened",
        }
    }
}
