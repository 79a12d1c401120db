//! Keeps a server's idea of the files the same as the disk's.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use reqwest::Url;
use serde_json::{Value, json};

use super::connection::Connection;
use super::languages::Language;
use crate::editing::{TextFile, read_regular_file};

const MAX_FILES: usize = 50_000;
/// The protocol's numbers for what has happened to a file.
const CREATED: u8 = 1;
const CHANGED: u8 = 2;
const DELETED: u8 = 3;

pub(super) struct Documents {
    language: &'static Language,
    root: PathBuf,
    /// Each with the text that the server has.
    pub(super) open: BTreeMap<PathBuf, String>,
    version: u64,
    /// When each file of the language had last changed. A command may change any.
    times: BTreeMap<PathBuf, SystemTime>,
}

impl Documents {
    pub(super) async fn new(language: &'static Language, root: PathBuf) -> io::Result<Self> {
        let times = times_of(language, root.clone()).await?;
        Ok(Self { language, root, open: BTreeMap::new(), version: 0, times })
    }

    pub(super) async fn open(
        &mut self,
        connection: &mut Connection,
        path: &Path,
        text: String,
    ) -> io::Result<()> {
        let id = self.language.id_of(path);
        let document =
            json!({"uri": uri_of(path), "languageId": id, "version": self.version, "text": text});
        connection.errors.set_text(path, &text);
        self.open.insert(path.to_owned(), text);
        connection.notify("textDocument/didOpen", json!({"textDocument": document})).await
    }

    /// Returns whether an open one has changed.
    pub(super) async fn catch_up(&mut self, connection: &mut Connection) -> io::Result<bool> {
        let mut has_changed = false;
        for path in Vec::from_iter(self.open.keys().cloned()) {
            self.version += 1;
            let document = json!({"uri": uri_of(&path), "version": self.version});
            let Some(text) = read(&path) else {
                self.open.remove(&path);
                connection
                    .notify("textDocument/didClose", json!({"textDocument": document}))
                    .await?;
                continue;
            };
            connection.errors.set_text(&path, &text);
            if self.open.insert(path, text.clone()).as_ref() != Some(&text) {
                has_changed = true;
                let change = json!({"textDocument": document, "contentChanges": [{"text": text}]});
                connection.notify("textDocument/didChange", change).await?;
            }
        }
        let now = times_of(self.language, self.root.clone()).await?;
        let mut changes = Vec::new();
        for (path, time) in &now {
            match self.times.remove(path) {
                None => changes.push(json!({"uri": uri_of(path), "type": CREATED})),
                Some(earlier) if earlier != *time => {
                    changes.push(json!({"uri": uri_of(path), "type": CHANGED}))
                }
                Some(_) => {}
            }
        }
        let gone = std::mem::replace(&mut self.times, now);
        changes.extend(gone.keys().map(|path| json!({"uri": uri_of(path), "type": DELETED})));
        if !changes.is_empty() {
            connection
                .notify("workspace/didChangeWatchedFiles", json!({"changes": changes}))
                .await?;
        }
        Ok(has_changed)
    }
}

async fn times_of(
    language: &'static Language,
    root: PathBuf,
) -> io::Result<BTreeMap<PathBuf, SystemTime>> {
    let look = move || {
        let mut times = BTreeMap::new();
        for entry in ignore::Walk::new(root).flatten().take(MAX_FILES) {
            if language.id_of(entry.path()).is_some()
                && let Ok(time) = entry.path().metadata().and_then(|file| file.modified())
            {
                times.insert(entry.into_path(), time);
            }
        }
        times
    };
    Ok(tokio::task::spawn_blocking(look).await?)
}

/// `None` if it is gone, or is no text.
pub(crate) fn read(path: &Path) -> Option<String> {
    Some(TextFile::decode(&read_regular_file(path).ok()??).ok()?.shown())
}

pub(crate) fn uri_of(path: &Path) -> Value {
    Url::from_file_path(path).map_or(Value::Null, |url| url.as_str().into())
}

pub(crate) fn path_of(uri: &Value) -> Option<PathBuf> {
    Url::parse(uri.as_str()?).ok()?.to_file_path().ok()
}
