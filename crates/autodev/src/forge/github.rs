//! GitHub's REST API.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use url::Url;

use super::api::{Author, Comment, Draft, Forge, History, Issue, Job, JobState, Request};
use super::client::{Client, encoded};
use crate::error::{Error, Result, refuse};

/// Where pictures went until 2023.
const OLD_UPLOADS: &str = "https://user-images.githubusercontent.com/";

pub(super) struct GitHub {
    pub(super) client: Client,
    pub(super) project: String,
    pub(super) source: String,
}

/// An issue or a pull request. GitHub counts each request as an issue too.
#[derive(Deserialize)]
struct Entry {
    number: u64,
    user: Option<User>,
    html_url: String,
    title: String,
    body: Option<String>,
    state: String,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Event {
    event: Option<String>,
    actor: Option<User>,
    created_at: Option<Timestamp>,
    label: Option<Label>,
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

#[derive(Deserialize)]
struct Pull {
    mergeable: Option<bool>,
    base: Base,
}

#[derive(Deserialize)]
struct Base {
    r#ref: String,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    output: CheckOutput,
}

#[derive(Deserialize)]
struct CheckOutput {
    summary: Option<String>,
}

/// The older way in which a CI reports.
#[derive(Deserialize)]
struct Statuses {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    state: String,
    description: Option<String>,
}

/// A comment on a line, a review, or a comment on the request.
#[derive(Deserialize)]
struct Post {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    /// Only a review has one.
    state: Option<String>,
    path: Option<String>,
    original_line: Option<u64>,
    in_reply_to_id: Option<u64>,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    login: String,
}

#[derive(Deserialize)]
struct Access {
    permission: String,
}

impl GitHub {
    fn path(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.project)
    }

    fn timeline(&self, issue: u64) -> Result<Vec<Event>> {
        self.client.list(&self.path(&format!("issues/{issue}/timeline")))
    }

    /// Only the GraphQL API tells.
    fn last_edit_of_body(&self, issue: u64) -> Result<Option<Timestamp>> {
        let query = "query($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }";
        let (owner, name) = self.project.split_once('/').unwrap_or_default();
        let question =
            json!({"query": query, "variables": {"owner": owner, "name": name, "number": issue}});
        let reply: Value = self.client.send("POST", "graphql", &question)?;
        let time = reply.pointer("/data/repository/issue/lastEditedAt");
        let time = time.ok_or_else(|| {
            Error::Failed(format!(
                "GitHub does not say when issue {issue} was edited. Name it with --issue."
            ))
        })?;
        Ok(Deserialize::deserialize(time)?)
    }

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
        let entry: Entry = self.client.get(&self.path(&format!("issues/{number}")))?;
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

    fn upload(&self, page: &Url, address: &Url) -> Result<Option<Vec<u8>>> {
        let folders =
            ["/user-attachments/assets/".to_owned(), format!("/{}/assets/", self.project)];
        let is_here = address.origin() == page.origin()
            && folders.iter().any(|folder| address.path().starts_with(folder));
        if is_here || address.as_str().starts_with(OLD_UPLOADS) {
            self.client.find_bytes(address.as_str())
        } else {
            Ok(None)
        }
    }

    fn labelled(&self, label: &str) -> Result<Vec<u64>> {
        let path = self.path(&format!("issues?state=open&direction=asc&labels={}", encoded(label)));
        let entries = self.client.list::<Entry>(&path)?.into_iter();
        Ok(entries.filter(|entry| entry.pull_request.is_none()).map(|entry| entry.number).collect())
    }

    fn history(&self, issue: u64, label: &str) -> Result<History> {
        let mut history = History { labelling: None, last_edit: self.last_edit_of_body(issue)? };
        for event in self.timeline(issue)? {
            let is_about_it = event.label.is_some_and(|it| it.name.eq_ignore_ascii_case(label));
            match event.event.as_deref() {
                Some("renamed") => history.last_edit = history.last_edit.max(event.created_at),
                Some("labeled") if is_about_it => {
                    history.labelling = event.actor.map(Author::from).zip(event.created_at)
                }
                _ => {}
            }
        }
        Ok(history)
    }

    fn requests_about(&self, issue: u64) -> Result<Vec<Request>> {
        let entries = self.timeline(issue)?.into_iter().filter_map(|event| event.source?.issue);
        Ok(entries.filter(|entry| entry.pull_request.is_some()).map(Request::from).collect())
    }

    fn requests_from(&self, branch: &str) -> Result<Vec<Request>> {
        let head = encoded(&self.head(branch));
        let entries: Vec<Entry> =
            self.client.list(&self.path(&format!("pulls?state=all&head={head}")))?;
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
        let entry: Entry = self.client.send("POST", &self.path("pulls"), &fields)?;
        Ok(entry.into())
    }

    fn set_body(&self, request: &Request, body: &str) -> Result<()> {
        let path = self.path(&format!("pulls/{}", request.number));
        self.client.send::<IgnoredAny>("PATCH", &path, &json!({"body": body})).map(drop)
    }

    fn conflicting_base(&self, request: &Request) -> Result<Option<String>> {
        let pull: Pull = self.client.get(&self.path(&format!("pulls/{}", request.number)))?;
        Ok((pull.mergeable == Some(false)).then_some(pull.base.r#ref))
    }

    fn jobs(&self, commit: &str) -> Result<Vec<Job>> {
        let path = |kind: &str| self.path(&format!("commits/{commit}/{kind}"));
        let mut jobs = Vec::new();
        for run in
            self.client.list_within(&path("check-runs"), |page: CheckRuns| page.check_runs)?
        {
            let state = state_of(run.conclusion.as_deref().unwrap_or("pending"));
            jobs.push(Job {
                id: run.id,
                name: run.name,
                state,
                summary: run.output.summary.unwrap_or_default(),
            });
        }
        for status in self.client.list_within(&path("status"), |page: Statuses| page.statuses)? {
            let state = state_of(&status.state);
            jobs.push(Job {
                id: status.id,
                name: status.context,
                state,
                summary: status.description.unwrap_or_default(),
            });
        }
        Ok(jobs)
    }

    fn log(&self, job: &Job) -> Result<Option<String>> {
        self.client.find_text(&self.path(&format!("actions/jobs/{}/logs", job.id)))
    }

    fn comments(&self, request: &Request) -> Result<Vec<Comment>> {
        let number = request.number;
        let lists = [
            ("review comment", format!("pulls/{number}/comments")),
            ("review", format!("pulls/{number}/reviews")),
            ("comment", format!("issues/{number}/comments")),
        ];
        let mut comments = Vec::new();
        for (kind, list) in lists {
            for post in self.client.list::<Post>(&self.path(&list))? {
                let asks_nothing =
                    matches!(post.state.as_deref(), Some("APPROVED" | "DISMISSED" | "PENDING"));
                let Some(user) = post.user.filter(|_| !asks_nothing) else { continue };
                let line = post.original_line.map(|line| format!(":{line}")).unwrap_or_default();
                comments.push(Comment {
                    key: format!("{kind} {}", post.id),
                    author: user.into(),
                    body: post.body.unwrap_or_default(),
                    thread: post
                        .path
                        .is_some()
                        .then(|| post.in_reply_to_id.unwrap_or(post.id).to_string()),
                    place: post.path.map(|path| path + &line),
                });
            }
        }
        Ok(comments)
    }

    fn may_write(&self, author: &Author) -> Result<bool> {
        let path = self.path(&format!("collaborators/{}/permission", encoded(&author.name)));
        let Some(reply) = self.client.find_text(&path)? else { return Ok(false) };
        let access: Access = serde_json::from_str(&reply)?;
        Ok(matches!(access.permission.as_str(), "admin" | "write"))
    }

    fn reply(&self, request: &Request, comment: &Comment, body: &str) -> Result<()> {
        let rest = match &comment.thread {
            Some(thread) => format!("pulls/{}/comments/{thread}/replies", request.number),
            None => format!("issues/{}/comments", request.number),
        };
        self.client.send::<IgnoredAny>("POST", &self.path(&rest), &json!({"body": body})).map(drop)
    }
}

fn state_of(word: &str) -> JobState {
    match word {
        "pending" => JobState::Running,
        "success" => JobState::Passed,
        "failure" | "error" | "timed_out" => JobState::Failed,
        "skipped" | "neutral" => JobState::Ignored,
        _ => JobState::Stopped,
    }
}

impl From<Entry> for Request {
    fn from(entry: Entry) -> Self {
        Self {
            number: entry.number,
            author: entry.user.map(|user| user.id),
            url: entry.html_url,
            body: entry.body.unwrap_or_default(),
            is_open: entry.state == "open",
        }
    }
}

impl From<User> for Author {
    fn from(user: User) -> Self {
        Self { id: user.id, name: user.login }
    }
}
