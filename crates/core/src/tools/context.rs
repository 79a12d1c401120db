//! What a running tool can reach.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use codeauto_sys::lock;
use tokio_util::sync::CancellationToken;

use super::ToolError;
use super::background_tasks::Tasks;
use crate::event::Events;
use crate::host::Host;
use crate::permissions::Policy;
use crate::shell::Shell;

/// The surroundings of a tool call.
#[derive(Clone)]
pub struct ToolContext {
    pub(crate) host: Arc<Host>,
    pub(crate) policy: Arc<Policy>,
    pub(crate) events: Events,
    pub(crate) seen: Seen,
    pub(crate) tasks: Tasks,
    pub(crate) shell: Shell,
    pub(crate) sees_images: bool,
}

impl ToolContext {
    /// The folder that the agent works in.
    pub fn workspace(&self) -> &Path {
        &self.host.workspace
    }

    /// The absolute path that `path` leads to, with links resolved as the permission rules saw them.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, ToolError> {
        Ok(codeauto_sys::fs::resolve(&self.host.absolute(path))
            .map_err(|error| format!("{path}: {error}"))?)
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

/// The hash of each file as the model last saw it.
#[derive(Clone, Default)]
pub(crate) struct Seen(Arc<Mutex<SeenFiles>>);

#[derive(Default)]
struct SeenFiles {
    hashes: HashMap<PathBuf, String>,
    /// What the session has yet to record.
    news: Vec<(PathBuf, Option<String>)>,
}

impl Seen {
    pub(crate) fn new(hashes: HashMap<PathBuf, String>) -> Self {
        Self(Arc::new(Mutex::new(SeenFiles { hashes, news: Vec::new() })))
    }

    /// An unread file counts as seen from now on, so that a change made while the user looks at
    /// the diff is noticed too.
    pub(crate) fn is_current(&self, path: &Path, hash: String) -> bool {
        *lock(&self.0).hashes.entry(path.to_owned()).or_insert_with(|| hash.clone()) == hash
    }

    pub(crate) fn set(&self, path: &Path, hash: Option<String>) {
        let mut files = lock(&self.0);
        let before = match &hash {
            Some(hash) => files.hashes.insert(path.to_owned(), hash.clone()),
            None => files.hashes.remove(path),
        };
        if before != hash {
            files.news.push((path.to_owned(), hash));
        }
    }

    pub(crate) fn take_news(&self) -> Vec<(PathBuf, Option<String>)> {
        std::mem::take(&mut lock(&self.0).news)
    }
}
