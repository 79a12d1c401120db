//! The errors that a server has found, and which of them are new.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use codeauto_sys::lock;
use serde_json::Value;

use super::documents::path_of;
use crate::base::text::one_line;

const ERROR_SEVERITY: u64 = 1;
const MAX_MARKED_UNITS: usize = 40;
const MAX_MESSAGE_CHARS: usize = 300;

#[derive(Clone)]
pub(super) struct Found {
    pub(super) path: PathBuf,
    pub(super) line: u64,
    pub(super) message: String,
}

#[derive(Clone, Default)]
pub(super) struct Errors(Arc<Mutex<BTreeMap<PathBuf, InFile>>>);

#[derive(Default)]
struct InFile {
    /// As the server has it, if it is open.
    text: String,
    now: Vec<Found>,
    /// The messages that were there before the edits, or that the model has heard. Lines move, so they do not count.
    known: Vec<String>,
}

impl Errors {
    pub(super) fn set(&self, uri: &Value, diagnostics: &Value) {
        let Some(path) = path_of(uri) else { return };
        let mut all = lock(&self.0);
        let file = all.entry(path.clone()).or_default();
        file.now.clear();
        for diagnostic in diagnostics.as_array().into_iter().flatten() {
            if diagnostic["severity"].as_u64().is_some_and(|severity| severity != ERROR_SEVERITY) {
                continue;
            }
            let mut message =
                one_line(diagnostic["message"].as_str().unwrap_or_default(), MAX_MESSAGE_CHARS);
            // Some messages are the same for any name.
            if let Some(code) =
                marked(&file.text, &diagnostic["range"]).filter(|code| !message.contains(code))
            {
                message.push_str(&format!(" (at `{code}`)"));
            }
            let line = diagnostic["range"]["start"]["line"].as_u64().unwrap_or(0).saturating_add(1);
            file.now.push(Found { path: path.clone(), line, message });
        }
    }

    pub(super) fn set_text(&self, path: &Path, text: &str) {
        text.clone_into(&mut lock(&self.0).entry(path.to_owned()).or_default().text);
    }

    /// Those of one file, or of all, are not the model's doing.
    pub(super) fn accept(&self, only: Option<&Path>) {
        for (path, file) in lock(&self.0).iter_mut() {
            if only.is_none_or(|only| only == path) {
                file.take_new();
            }
        }
    }

    pub(super) fn take_new(&self) -> Vec<Found> {
        lock(&self.0).values_mut().flat_map(InFile::take_new).collect()
    }
}

/// `None` unless the range is short. Its columns count UTF-16 units.
fn marked(text: &str, range: &Value) -> Option<String> {
    let number = |end: &str, key: &str| usize::try_from(range[end][key].as_u64()?).ok();
    let line = number("start", "line").filter(|line| Some(*line) == number("end", "line"))?;
    let units = Vec::from_iter(text.lines().nth(line)?.encode_utf16());
    let code = units.get(number("start", "character")?..number("end", "character")?)?;
    (code.len() <= MAX_MARKED_UNITS).then(|| String::from_utf16_lossy(code))
}

impl InFile {
    fn take_new(&mut self) -> Vec<Found> {
        let messages = self.now.iter().map(|error| error.message.clone()).collect();
        let mut known = std::mem::replace(&mut self.known, messages);
        let mut new = Vec::new();
        for error in &self.now {
            match known.iter().position(|message| *message == error.message) {
                Some(index) => drop(known.swap_remove(index)),
                None => new.push(error.clone()),
            }
        }
        new
    }
}
