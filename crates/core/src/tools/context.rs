//! What a running tool can reach.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use codeauto_llm::ToolCall;
use codeauto_sys::lock;
use tokio_util::sync::CancellationToken;

use super::ToolError;
use crate::base::text::clip;
use crate::editing::notebook::is_notebook;
use crate::env::Env;
use crate::knowledge::memory::Memories;
use crate::knowledge::skills::Skills;
use crate::lsp::LanguageServers;
use crate::model::Model;
use crate::permissions::{Effect, Gate, Mode, Policy, Verdict};
use crate::session::{Record, SeenFile};
use crate::shell::Tasks;

/// The surroundings of a tool call.
#[derive(Clone)]
pub struct ToolContext {
    pub(crate) env: Env,
    pub(crate) session_id: String,
    pub(crate) model: Model,
    pub(crate) call: ToolCall,
    pub(crate) gate: Arc<Gate>,
    /// As it was when the call was judged.
    pub(crate) policy: Arc<Policy>,
    /// The policy found that the call changes nothing.
    pub(crate) only_reads: bool,
    /// The user has approved this very call, or typed it.
    pub(crate) is_approved: bool,
    pub(crate) seen: Seen,
    pub(crate) tasks: Tasks,
    /// The caller could come back to a command that goes on in the background.
    pub(crate) can_follow_tasks: bool,
    pub(crate) language_servers: LanguageServers,
    pub(crate) skills: Arc<Skills>,
    pub(crate) outbox: Outbox,
    /// How many bytes to show at once, of something that a narrower call can show more of.
    pub(crate) page_size: usize,
}

impl ToolContext {
    /// The folder that the agent works in.
    pub fn workspace(&self) -> &Path {
        &self.env.host.workspace
    }

    /// The absolute path that `path` leads to, with links resolved as the permission rules saw them.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, ToolError> {
        Ok(codeauto_sys::fs::resolve(&self.env.host.absolute(path))
            .map_err(|error| format!("{}: {error}", clip(path, 500)))?)
    }

    pub(crate) fn memories(&self) -> Memories<'_> {
        Memories::of(&self.env)
    }

    /// Gets permission for an effect that only turns up while the tool runs.
    pub(crate) async fn require(&self, effect: Effect) -> Result<(), String> {
        match self.gate.policy(self.policy.mode).judge(&self.call.name, &[effect]).verdict {
            Verdict::Allow => Ok(()),
            Verdict::Deny(reason) => Err(format!("Permission denied: {reason}.")),
            Verdict::Ask(doubts) => {
                self.gate.ask(&self.call, doubts, None).await.map_err(|denial| denial.0)
            }
        }
    }

    /// For changes to our own stores, which need no permission otherwise.
    pub(crate) fn refuse_in_plan_mode(&self) -> Result<(), ToolError> {
        if self.policy.mode == Mode::Plan {
            Err("Plan mode changes nothing.".into())
        } else {
            Ok(())
        }
    }

    /// Runs slow work on another thread. Its token is cancelled when the call is.
    pub(crate) async fn in_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &CancellationToken) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let (context, cancel) = (self.clone(), CancellationToken::new());
        let _cancel_on_drop = cancel.clone().drop_guard();
        tokio::task::spawn_blocking(move || work(&context, &cancel))
            .await
            .map_err(|error| error.to_string())?
    }
}

/// Records that running tools leave for the session's log, which only the agent can write.
#[derive(Clone, Default)]
pub(crate) struct Outbox(Arc<Mutex<Vec<Record>>>);

impl Outbox {
    pub(crate) fn post(&self, record: Record) {
        lock(&self.0).push(record);
    }

    pub(crate) fn take(&self) -> Vec<Record> {
        std::mem::take(&mut lock(&self.0))
    }
}

/// What the model knows of each file, so that it changes none blindly.
#[derive(Clone, Default)]
pub(crate) struct Seen {
    files: Arc<Mutex<HashMap<PathBuf, SeenFile>>>,
    outbox: Outbox,
    /// The call is the user's, who needs no such care.
    pub(super) is_users: bool,
}

impl Seen {
    pub(crate) fn new(files: HashMap<PathBuf, SeenFile>, outbox: Outbox) -> Self {
        Self { files: Arc::new(Mutex::new(files)), outbox, is_users: false }
    }

    pub(crate) fn by_user() -> Self {
        Self { is_users: true, ..Self::default() }
    }

    /// An unread file counts as seen in part from now on, so that a change made while the user looks
    /// at the diff is noticed too.
    pub(crate) fn is_current(&self, path: &Path, hash: String) -> bool {
        let unread = || SeenFile { hash: hash.clone(), lines_read: Some(0) };
        lock(&self.files).entry(path.to_owned()).or_insert_with(unread).hash == hash
    }

    pub(crate) fn has_notebook(&self) -> bool {
        lock(&self.files).keys().any(is_notebook)
    }

    pub(crate) fn is_whole(&self, path: &Path) -> bool {
        self.is_users || lock(&self.files).get(path).is_some_and(|file| file.lines_read.is_none())
    }

    /// Notes that the model was shown `lines`, counted from 0, of a file that has `total`.
    pub(crate) fn add_lines(&self, path: &Path, hash: String, lines: Range<usize>, total: usize) {
        let earlier = lock(&self.files)
            .get(path)
            .filter(|file| file.hash == hash)
            .map(|file| file.lines_read);
        let lines_read = earlier
            .unwrap_or(Some(0))
            .map(|read| if lines.start <= read { read.max(lines.end) } else { read });
        self.set(
            path,
            Some(SeenFile { hash, lines_read: lines_read.filter(|read| *read < total) }),
        );
    }

    /// `None` for a file that the model has deleted.
    pub(crate) fn set(&self, path: &Path, file: Option<SeenFile>) {
        let lines_read = file.as_ref().and_then(|file| file.lines_read);
        let hash = file.as_ref().map(|file| file.hash.clone());
        self.outbox.post(Record::Seen { path: path.to_owned(), hash, lines_read });
        match file {
            Some(file) => lock(&self.files).insert(path.to_owned(), file),
            None => lock(&self.files).remove(path),
        };
    }
}
