//! What a running tool can reach.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use codeauto_llm::ToolCall;
use codeauto_sys::lock;
use tokio_util::sync::CancellationToken;

use super::ToolError;
use super::background_tasks::Tasks;
use crate::base::text::clip;
use crate::env::Env;
use crate::knowledge::memory::Memories;
use crate::knowledge::skills::Skills;
use crate::model::Model;
use crate::permissions::{Effect, Gate, Mode, Policy, Verdict};
use crate::session::Record;

/// The surroundings of a tool call.
#[derive(Clone)]
pub struct ToolContext {
    pub(crate) env: Env,
    pub(crate) model: Model,
    pub(crate) call: ToolCall,
    pub(crate) gate: Arc<Gate>,
    /// As it was when the call was judged.
    pub(crate) policy: Arc<Policy>,
    pub(crate) seen: Seen,
    pub(crate) tasks: Tasks,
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

/// The hash of each file as the model last saw it.
#[derive(Clone, Default)]
pub(crate) struct Seen {
    hashes: Arc<Mutex<HashMap<PathBuf, String>>>,
    outbox: Outbox,
}

impl Seen {
    pub(crate) fn new(hashes: HashMap<PathBuf, String>, outbox: Outbox) -> Self {
        Self { hashes: Arc::new(Mutex::new(hashes)), outbox }
    }

    /// An unread file counts as seen from now on, so that a change made while the user looks at
    /// the diff is noticed too.
    pub(crate) fn is_current(&self, path: &Path, hash: String) -> bool {
        *lock(&self.hashes).entry(path.to_owned()).or_insert_with(|| hash.clone()) == hash
    }

    pub(crate) fn set(&self, path: &Path, hash: Option<String>) {
        match &hash {
            Some(hash) => lock(&self.hashes).insert(path.to_owned(), hash.clone()),
            None => lock(&self.hashes).remove(path),
        };
        self.outbox.post(Record::Seen { path: path.to_owned(), hash });
    }
}
