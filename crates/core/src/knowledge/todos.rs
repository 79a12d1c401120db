//! A workspace's todo list, in the Java CodeAuto's file and format. Each todo belongs to the session
//! that has last changed it, and only the user sees those of other sessions.

use std::path::PathBuf;

use codeauto_sys::fs::{Lock, write_private};
use codeauto_sys::short_id;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::base::text::one_line;
use crate::base::{Error, Host, config_file, java};

const MAX_REMINDED_TODOS: usize = 50;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    InProgress,
    Completed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Todo {
    id: String,
    pub content: String,
    #[serde(default)]
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    /// Times, `activeForm`, and whatever another release has added.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl std::fmt::Display for Todo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mark = match self.status {
            Status::Pending => ' ',
            Status::InProgress => '>',
            Status::Completed => 'x',
        };
        write!(f, "[{mark}] {}: {}", self.id, one_line(&self.content, 500))
    }
}

pub struct Todos {
    file: PathBuf,
    session: String,
}

impl Todos {
    pub fn of(host: &Host, session: &str) -> Self {
        let file =
            host.home.join("todos").join(format!("{}.json", java::slug(&host.workspace_as_given)));
        Self { file, session: session.to_owned() }
    }

    /// Of all sessions.
    pub(crate) fn all(&self) -> Result<Vec<Todo>, Error> {
        if self.file.exists() {
            Ok(config_file::parse::<Option<_>>(&self.file)?.unwrap_or_default())
        } else {
            Ok(Vec::new())
        }
    }

    pub fn own(&self) -> Result<Vec<Todo>, Error> {
        let mut todos = self.all()?;
        todos.retain(|todo| todo.session.as_ref() == Some(&self.session));
        Ok(todos)
    }

    /// The open todos, for the model; empty if there are none.
    pub(crate) fn reminder(&self) -> Result<String, Error> {
        let open = self.own()?.into_iter().filter(|todo| todo.status != Status::Completed);
        let lines: String = open.take(MAX_REMINDED_TODOS).map(|todo| format!("\n{todo}")).collect();
        Ok(if lines.is_empty() { lines } else { format!("Open todos:{lines}") })
    }

    pub(crate) fn add(&self, content: &str, active_form: Option<&str>) -> Result<Todo, Error> {
        if content.trim().is_empty() {
            return Err(Error::Command("a todo needs some text".to_owned()));
        }
        let rest = [
            ("activeForm", json!(active_form.unwrap_or(content))),
            ("createdAt", now()),
            ("updatedAt", now()),
        ];
        let todo = Todo {
            id: short_id(),
            content: content.trim().to_owned(),
            status: Status::Pending,
            session: Some(self.session.clone()),
            rest: rest.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        };
        self.change(|todos| {
            todos.push(todo.clone());
            Ok(todo)
        })
    }

    pub(crate) fn update(
        &self,
        id: &str,
        status: Option<Status>,
        content: Option<&str>,
    ) -> Result<Todo, Error> {
        self.change(|todos| {
            let index = position(todos, id)?;
            let todo = &mut todos[index];
            todo.status = status.unwrap_or(todo.status);
            todo.session = Some(self.session.clone());
            if let Some(content) = content.filter(|content| !content.trim().is_empty()) {
                todo.content = content.to_owned();
            }
            todo.rest.insert("updatedAt".to_owned(), now());
            Ok(todo.clone())
        })
    }

    pub(crate) fn delete(&self, id: &str) -> Result<Todo, Error> {
        self.change(|todos| Ok(todos.remove(position(todos, id)?)))
    }

    /// Returns how many there were.
    pub(crate) fn clear_completed(&self) -> Result<usize, Error> {
        self.change(|todos| {
            Ok(todos.extract_if(.., |todo| todo.status == Status::Completed).count())
        })
    }

    /// A file that cannot be read is never overwritten.
    fn change<T>(
        &self,
        change: impl FnOnce(&mut Vec<Todo>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let _lock = Lock::acquire(&self.file).map_err(|error| Error::in_file(&self.file, error))?;
        let mut todos = self.all()?;
        let result = change(&mut todos)?;
        write_private(&self.file, format!("{:#}\n", json!(todos)).as_bytes())
            .map_err(|error| Error::in_file(&self.file, error))?;
        Ok(result)
    }
}

pub(crate) fn listing(todos: &[Todo]) -> String {
    let lines: Vec<_> = todos.iter().map(Todo::to_string).collect();
    if lines.is_empty() { "(no todos)".to_owned() } else { lines.join("\n") }
}

fn position(todos: &[Todo], id: &str) -> Result<usize, Error> {
    let position = todos.iter().position(|todo| todo.id == id.trim());
    position.ok_or_else(|| Error::Command(format!("there is no todo with the id {id}")))
}

/// Seconds, as Java wrote them.
fn now() -> Value {
    json!(jiff::Timestamp::now().as_duration().as_secs_f64())
}
