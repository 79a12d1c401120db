//! `state.jsonl`, from which a run is taken up. This is a released format.
//!
//! The first line has the whole state, and each later one what has changed since the line before. So an
//! event costs the same at the 500th item as at the first, and a line that a crash has torn loses only
//! its own event.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use codeauto_sys::fs::if_exists;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::config::{RunConfig, RunLocation};
use super::item::ItemRecord;
use super::progress::RunProgress;
use super::run::State;
use crate::disk;
use crate::error::{Result, refuse};
use crate::plan::{Checklist, ItemId, Reading};

const VERSION: u32 = 2;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Line {
    version: u32,
    /// Keys of [`Fields`].
    fields: Map<String, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    items: BTreeMap<ItemId, ItemRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<Splice>,
}

/// The parts of the state that do not grow with the plan.
#[derive(Serialize, Deserialize)]
struct Fields {
    #[serde(flatten)]
    config: RunConfig,
    #[serde(flatten)]
    location: RunLocation,
    #[serde(flatten)]
    progress: RunProgress,
    #[serde(default)]
    reading: Reading,
}

/// `text` takes the place of the bytes from `start` to `end`.
#[derive(Serialize, Deserialize)]
struct Splice {
    start: usize,
    end: usize,
    text: String,
}

pub(super) fn load(path: &Path) -> Result<Option<State>> {
    let Some(bytes) = if_exists(fs_err::read(path))? else { return Ok(None) };
    let mut fields = Map::new();
    let mut items = BTreeMap::new();
    let mut plan = String::new();
    for line in bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")) {
        let line: Value =
            serde_json::from_slice(line).or_else(|error| disk::damaged(path, &error))?;
        if line["version"].as_u64() > Some(VERSION.into()) {
            return written_later(path);
        }
        let line = Line::deserialize(line).or_else(|error| disk::damaged(path, &error))?;
        fields.extend(line.fields);
        items.extend(line.items.into_iter().map(|(id, record)| (id, Arc::new(record))));
        if let Some(Splice { start, end, text }) = line.plan {
            if plan.get(start..end).is_none() {
                return disk::damaged(path, &"a change of the plan does not fit it");
            }
            plan.replace_range(start..end, &text);
        }
    }
    if fields.is_empty() {
        return disk::damaged(path, &"it has no whole line");
    }
    let Fields { config, location, progress, reading } =
        Fields::deserialize(Value::Object(fields)).or_else(|error| disk::damaged(path, &error))?;
    let plan = Checklist::parse(&plan, &reading).or_else(|error| disk::damaged(path, &error))?;
    Ok(Some(State { config, location, progress, plan: Arc::new(plan), items }))
}

pub(super) fn written_later<T>(path: &Path) -> Result<T> {
    refuse(format!("{} was written by a later codeauto. Upgrade to use it.", path.display()))
}

/// Replaces the file with one line.
pub(super) fn save(path: &Path, state: &State) -> Result<()> {
    let line = Line { fields: fields_of(state)?, ..difference(&State::default(), state)? };
    disk::write_durably(path, &to_bytes(&line)?)
}

/// Adds what has changed since the file held `saved`.
pub(super) fn append(path: &Path, saved: &State, state: &State, is_lasting: bool) -> Result<()> {
    let line = difference(saved, state)?;
    if line.fields.is_empty() && line.items.is_empty() && line.plan.is_none() {
        return Ok(());
    }
    let mut file = fs_err::OpenOptions::new().append(true).open(path)?;
    file.write_all(&to_bytes(&line)?)?;
    if is_lasting {
        file.sync_data()?;
    }
    Ok(())
}

fn difference(old: &State, new: &State) -> Result<Line> {
    let old_fields = fields_of(old)?;
    let mut fields = fields_of(new)?;
    fields.retain(|key, value| old_fields.get(key) != Some(value));
    let mut items = BTreeMap::new();
    for (id, record) in &new.items {
        if !old.items.get(id).is_some_and(|old| Arc::ptr_eq(old, record)) {
            items.insert(id.clone(), ItemRecord::clone(record));
        }
    }
    Ok(Line { version: VERSION, fields, items, plan: splice(&old.plan.text, &new.plan.text) })
}

fn fields_of(state: &State) -> Result<Map<String, Value>> {
    let fields = Fields {
        config: state.config.clone(),
        location: state.location.clone(),
        progress: state.progress.clone(),
        reading: state.plan.reading.clone(),
    };
    Ok(Map::deserialize(serde_json::to_value(fields)?)?)
}

fn splice(old: &str, new: &str) -> Option<Splice> {
    if old == new {
        return None;
    }
    let start = common_length(old.chars(), new.chars());
    let rest = common_length(old[start..].chars().rev(), new[start..].chars().rev());
    Some(Splice { start, end: old.len() - rest, text: new[start..new.len() - rest].to_owned() })
}

/// In bytes.
fn common_length(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

fn to_bytes(line: &Line) -> Result<Vec<u8>> {
    Ok((serde_json::to_string(line)? + "\n").into_bytes())
}
