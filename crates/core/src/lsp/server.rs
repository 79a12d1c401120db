//! One language server, and the task that talks to it.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::documents::{Documents, read, uri_of};
use super::errors::{Errors, Found};
use super::languages::Language;
use crate::env::Env;

/// How long a step waits for the errors of its edits.
const PATIENCE: Duration = Duration::from_millis(1_500);
/// How long a server may be silent about a file that was opened, and about one that was changed. Some say
/// nothing if there were no errors and still are none.
const SILENCE_AFTER_OPENING: Duration = Duration::from_secs(30);
const SILENCE_AFTER_CHANGE: Duration = Duration::from_secs(1);

/// Dropping it ends the program.
pub(super) struct Server {
    jobs: UnboundedSender<Job>,
    state: watch::Sender<State>,
    errors: Errors,
    /// A step has waited for it in vain, and it has not caught up since.
    is_behind: AtomicBool,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    has_started: bool,
    open_jobs: usize,
    /// It has a file as it was before an edit, so its errors are not the model's.
    shows_the_past: bool,
}

struct Job {
    path: PathBuf,
    /// What the file had before it was edited.
    before: Option<String>,
    question: Option<Question>,
}

struct Question {
    method: &'static str,
    params: Value,
    answer: oneshot::Sender<Result<Value, String>>,
}

impl Server {
    pub(super) fn start(
        language: &'static Language,
        command: io::Result<Command>,
        env: &Env,
    ) -> Self {
        let (jobs, queue) = unbounded_channel();
        let state = watch::Sender::new(State::default());
        let errors = Errors::default();
        let starting = Worker::start(
            language,
            command,
            env.host.workspace.clone(),
            errors.clone(),
            state.clone(),
        );
        let events = env.events.clone();
        let shared = state.clone();
        let task = tokio::spawn(async move {
            let Err(error) = async { starting.await?.work(queue).await }.await else { return };
            shared.send_replace(State::default());
            events.warn(format!(
                "The language server for {} cannot be used: {error}.",
                language.name
            ));
        });
        Self {
            jobs,
            state,
            errors,
            is_behind: AtomicBool::new(false),
            _task: AbortOnDropHandle::new(task),
        }
    }

    pub(super) fn check(&self, path: &Path, before: &str) {
        self.add(Job { path: path.to_owned(), before: Some(before.to_owned()), question: None });
    }

    pub(super) async fn ask(
        &self,
        path: &Path,
        method: &'static str,
        params: Value,
    ) -> Result<Value, String> {
        let (answer, answered) = oneshot::channel();
        self.add(Job {
            path: path.to_owned(),
            before: None,
            question: Some(Question { method, params, answer }),
        });
        answered.await.unwrap_or_else(|_| Err("The language server does not work here.".to_owned()))
    }

    fn add(&self, job: Job) {
        self.is_behind.fetch_and(self.state.borrow().open_jobs > 0, Ordering::Relaxed);
        if self.jobs.send(job).is_ok() {
            self.state.send_modify(|state| state.open_jobs += 1);
        }
    }

    pub(super) async fn new_errors(&self) -> Vec<Found> {
        if !self.is_behind.load(Ordering::Relaxed) {
            let mut state = self.state.subscribe();
            // What is not done by then comes with a later step.
            drop(
                tokio::time::timeout(PATIENCE, state.wait_for(|state| state.open_jobs == 0)).await,
            );
        }
        let state = self.state.borrow();
        self.is_behind.store(state.open_jobs > 0, Ordering::Relaxed);
        if state.shows_the_past || !state.has_started { Vec::new() } else { self.errors.take_new() }
    }
}

struct Worker {
    connection: Connection,
    documents: Documents,
    state: watch::Sender<State>,
    /// It gives a file's errors when asked. Other servers send them when they like.
    answers_for_errors: bool,
}

impl Worker {
    async fn start(
        language: &'static Language,
        command: io::Result<Command>,
        root: PathBuf,
        errors: Errors,
        state: watch::Sender<State>,
    ) -> io::Result<Self> {
        let mut connection = Connection::open(command?, errors)?;
        let params = json!({
            // In a sandbox our own id would mean another process, or none.
            "processId": null,
            "rootUri": uri_of(&root),
            "workspaceFolders": [{"uri": uri_of(&root), "name": "workspace"}],
            "initializationOptions": serde_json::from_str::<Value>(language.options)?,
            "capabilities": {
                "textDocument": {"publishDiagnostics": {}, "diagnostic": {}, "documentSymbol": {"hierarchicalDocumentSymbolSupport": true}},
                "window": {"workDoneProgress": true},
                "experimental": {"serverStatusNotification": true},
            },
        });
        let answer = connection.request("initialize", params).await?.map_err(io::Error::other)?;
        connection.notify("initialized", json!({})).await?;
        let answers_for_errors = answer["capabilities"]["diagnosticProvider"].is_object();
        Ok(Self {
            connection,
            documents: Documents::new(language, root).await?,
            state,
            answers_for_errors,
        })
    }

    async fn work(mut self, mut jobs: UnboundedReceiver<Job>) -> io::Result<()> {
        loop {
            tokio::select! {
                message = self.connection.receive() => self.connection.handle(&message?).await?,
                job = jobs.recv() => {
                    let Some(job) = job else { return Ok(()) };
                    self.carry_out(job).await?;
                    self.state.send_modify(|state| state.open_jobs = state.open_jobs.saturating_sub(1));
                }
            }
        }
    }

    async fn carry_out(&mut self, Job { path, before, question }: Job) -> io::Result<()> {
        if !self.documents.open.contains_key(&path) {
            self.open(&path, before.or_else(|| read(&path)).unwrap_or_default()).await?;
        }
        self.connection.has_published = false;
        if self.documents.catch_up(&mut self.connection).await? {
            self.await_errors(SILENCE_AFTER_CHANGE).await?;
        }
        if let Some(Question { method, params, answer }) = question {
            // The asker may have given up.
            drop(answer.send(self.connection.request(method, params).await?));
        }
        Ok(())
    }

    /// The errors that the file has with this text are old ones.
    async fn open(&mut self, path: &Path, text: String) -> io::Result<()> {
        let is_first = !self.state.borrow().has_started;
        self.state.send_modify(|state| state.shows_the_past = true);
        self.connection.has_published = false;
        self.documents.open(&mut self.connection, path, text).await?;
        if is_first {
            self.connection.settle(false, SILENCE_AFTER_OPENING).await?;
        }
        self.await_errors(SILENCE_AFTER_OPENING).await?;
        self.connection.errors.accept((!is_first).then_some(path));
        self.state.send_modify(|state| {
            state.has_started = true;
            state.shows_the_past = false;
        });
        Ok(())
    }

    async fn await_errors(&mut self, silence: Duration) -> io::Result<()> {
        if !self.answers_for_errors {
            return self.connection.settle(true, silence).await;
        }
        for uri in self.documents.open.keys().map(|path| uri_of(path)) {
            let params = json!({"textDocument": {"uri": uri}});
            let mut report =
                self.connection.request("textDocument/diagnostic", params.clone()).await?;
            // It refuses while it is taking in a change.
            if report.is_err() {
                self.connection.settle(false, silence).await?;
                report = self.connection.request("textDocument/diagnostic", params).await?;
            }
            if let Ok(report) = report {
                self.connection.errors.set(&uri, &report["items"]);
            }
        }
        Ok(())
    }
}
