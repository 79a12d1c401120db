//! GitLab's REST API.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use url::Url;

use super::api::{Author, Comment, Draft, Forge, History, Issue, Job, JobState, Request};
use super::client::{Client, encoded};
use crate::error::Result;

/// The lowest role that may push.
const DEVELOPER: u32 = 30;

pub(super) struct GitLab {
    pub(super) client: Client,
    pub(super) project: String,
    pub(super) source: String,
}

/// An issue or a merge request.
#[derive(Deserialize)]
struct Entry {
    iid: u64,
    author: Option<User>,
    web_url: String,
    title: String,
    description: Option<String>,
    state: String,
    source_project_id: Option<u64>,
    #[serde(default)]
    has_conflicts: bool,
    target_branch: Option<String>,
}

#[derive(Deserialize)]
struct LabelEvent {
    action: String,
    label: Option<Label>,
    user: Option<User>,
    created_at: Timestamp,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Project {
    id: u64,
    default_branch: String,
}

#[derive(Deserialize)]
struct Status {
    id: u64,
    name: String,
    status: String,
    allow_failure: bool,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Discussion {
    id: String,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    author: User,
    body: String,
    /// GitLab has written it, as of a push.
    system: bool,
    /// GitLab makes one note of edits that follow each other closely.
    updated_at: Timestamp,
    resolved: Option<bool>,
    position: Option<Position>,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    username: String,
}

#[derive(Deserialize)]
struct Position {
    new_path: Option<String>,
    new_line: Option<u64>,
}

#[derive(Deserialize)]
struct Member {
    access_level: u32,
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

    /// The address itself takes a browser's login.
    fn upload(&self, page: &Url, address: &Url) -> Result<Option<Vec<u8>>> {
        match Vec::from_iter(address.path().split('/'))[..] {
            [.., "uploads", secret, name] if address.origin() == page.origin() => {
                self.client.find_bytes(&self.path(&format!("uploads/{secret}/{name}")))
            }
            _ => Ok(None),
        }
    }

    fn labelled(&self, label: &str) -> Result<Vec<u64>> {
        let path = self.path(&format!("issues?state=opened&sort=asc&labels={}", encoded(label)));
        Ok(self.client.list::<Entry>(&path)?.into_iter().map(|entry| entry.iid).collect())
    }

    fn history(&self, issue: u64, label: &str) -> Result<History> {
        let mut events: Vec<LabelEvent> =
            self.client.list(&self.path(&format!("issues/{issue}/resource_label_events")))?;
        events.retain(|it| {
            it.action == "add" && it.label.as_ref().is_some_and(|it| it.name == label)
        });
        let last = events.into_iter().max_by_key(|event| event.created_at);
        let notes: Vec<Note> = self.client.list(&self.path(&format!("issues/{issue}/notes")))?;
        let is_edit = |note: &&Note| {
            note.system
                && ["changed title", "changed the description"]
                    .iter()
                    .any(|words| note.body.contains(words))
        };
        Ok(History {
            labelling: last.and_then(|event| Some((event.user?.into(), event.created_at))),
            last_edit: notes.iter().filter(is_edit).map(|note| note.updated_at).max(),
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

    fn conflicting_base(&self, request: &Request) -> Result<Option<String>> {
        let entry: Entry =
            self.client.get(&self.path(&format!("merge_requests/{}", request.number)))?;
        Ok(entry.target_branch.filter(|_| entry.has_conflicts))
    }

    /// A fork's pipeline runs in the fork.
    fn jobs(&self, commit: &str) -> Result<Vec<Job>> {
        let path =
            format!("projects/{}/repository/commits/{commit}/statuses", encoded(&self.source));
        let mut jobs = Vec::new();
        for status in self.client.list::<Status>(&path)? {
            let state = match status.status.as_str() {
                "success" => JobState::Passed,
                "skipped" => JobState::Ignored,
                "failed" | "manual" if status.allow_failure => JobState::Ignored,
                "failed" => JobState::Failed,
                "canceled" | "manual" => JobState::Stopped,
                _ => JobState::Running,
            };
            jobs.push(Job {
                id: status.id,
                name: status.name,
                state,
                summary: status.description.unwrap_or_default(),
            });
        }
        Ok(jobs)
    }

    fn log(&self, job: &Job) -> Result<Option<String>> {
        self.client.find_text(&format!("projects/{}/jobs/{}/trace", encoded(&self.source), job.id))
    }

    fn comments(&self, request: &Request) -> Result<Vec<Comment>> {
        let path = self.path(&format!("merge_requests/{}/discussions", request.number));
        let mut comments = Vec::new();
        for discussion in self.client.list::<Discussion>(&path)? {
            for note in
                discussion.notes.into_iter().filter(|it| !it.system && it.resolved != Some(true))
            {
                comments.push(Comment {
                    key: format!("note {}", note.id),
                    author: note.author.into(),
                    body: note.body,
                    place: note.position.and_then(Position::into_place),
                    thread: Some(discussion.id.clone()),
                });
            }
        }
        Ok(comments)
    }

    fn may_write(&self, author: &Author) -> Result<bool> {
        let Some(reply) =
            self.client.find_text(&self.path(&format!("members/all/{}", author.id)))?
        else {
            return Ok(false);
        };
        Ok(serde_json::from_str::<Member>(&reply)?.access_level >= DEVELOPER)
    }

    fn reply(&self, request: &Request, comment: &Comment, body: &str) -> Result<()> {
        let thread = encoded(comment.thread.as_deref().unwrap_or_default());
        let path =
            self.path(&format!("merge_requests/{}/discussions/{thread}/notes", request.number));
        self.client.send::<IgnoredAny>("POST", &path, &json!({"body": body})).map(drop)
    }
}

impl Position {
    fn into_place(self) -> Option<String> {
        let line = self.new_line.map(|line| format!(":{line}")).unwrap_or_default();
        Some(self.new_path? + &line)
    }
}

impl From<Entry> for Request {
    fn from(entry: Entry) -> Self {
        Self {
            number: entry.iid,
            author: entry.author.map(|user| user.id),
            url: entry.web_url,
            body: entry.description.unwrap_or_default(),
            is_open: entry.state == "opened",
        }
    }
}

impl From<User> for Author {
    fn from(user: User) -> Self {
        Self { id: user.id, name: user.username }
    }
}
