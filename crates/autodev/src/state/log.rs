//! `events.jsonl`, which tells a run to people. This is a released format, in which readers skip what
//! they do not know. No run is taken up from it, so a log that is torn or missing does no harm.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use codeauto_sys::fs::{append_private, if_exists};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::event::RunEvent;
use super::item::ItemState;
use super::migrate;
use super::progress::Phase;
use super::run::State;
use crate::disk;
use crate::error::Result;
use crate::plan::ItemId;

const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Line<E> {
    version: u32,
    sequence: usize,
    time: Timestamp,
    worker: Option<usize>,
    /// The title of the item in hand.
    item: Option<String>,
    item_id: Option<ItemId>,
    during: Option<Phase>,
    #[serde(flatten)]
    event: E,
}

/// The events that make up an item's log.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Logged {
    Checked { text: String },
    Reviewed { text: String },
    Rejected { text: String },
}

pub(super) struct Writer {
    path: PathBuf,
    /// That of the last line.
    sequence: usize,
}

/// Reads what is added to the log of a run that is going on.
pub(crate) struct Follower {
    path: PathBuf,
    offset: u64,
}

impl Writer {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let log = read(&path)?;
        let writer = Self { path, sequence: log.lines().count() };
        if !log.is_empty() && !log.ends_with('\n') {
            // A crash has torn the last line, which must not swallow the next.
            writer.write("\n")?;
        }
        Ok(writer)
    }

    /// `before` is the state that the event meets.
    pub(super) fn append(
        &mut self,
        event: &RunEvent,
        before: &State,
        worker: Option<usize>,
    ) -> Result<()> {
        let id = before.item_of(worker);
        let during = match id.map(|id| before.state_of(id)) {
            Some(ItemState::Working { phase, .. }) => Some(*phase),
            _ => before.progress.phase,
        };
        self.sequence += 1;
        let line = Line {
            version: VERSION,
            sequence: self.sequence,
            time: Timestamp::now(),
            worker,
            item: id.map(|id| before.title_of(id).to_owned()),
            item_id: id.cloned(),
            during,
            event,
        };
        self.write(&(serde_json::to_string(&line)? + "\n"))
    }

    fn write(&self, text: &str) -> Result<()> {
        let written = append_private(&self.path).and_then(|mut log| log.write_all(text.as_bytes()));
        disk::naming(&self.path, written)
    }
}

impl Follower {
    pub(crate) fn at_end(path: PathBuf) -> Result<Self> {
        let offset = if_exists(fs_err::metadata(&path))?.map_or(0, |file| file.len());
        Ok(Self { path, offset })
    }

    /// The first line of each check, review and rejection since the last call.
    pub(crate) fn headlines(&mut self) -> Result<Vec<String>> {
        let mut bytes = Vec::new();
        if let Some(mut file) = if_exists(fs_err::File::open(&self.path))? {
            file.seek(SeekFrom::Start(self.offset))?;
            file.read_to_end(&mut bytes)?;
        }
        let mut headlines = Vec::new();
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            if !line.ends_with(b"\n") {
                break;
            }
            self.offset += line.len() as u64;
            if let Ok(Line::<Logged> { event, .. }) = serde_json::from_slice(line) {
                headlines.extend(event.into_text().lines().next().map(str::to_owned));
            }
        }
        Ok(headlines)
    }
}

impl Logged {
    fn into_text(self) -> String {
        match self {
            Self::Checked { text } | Self::Reviewed { text } => text,
            Self::Rejected { text } => format!("Rejected: {text}"),
        }
    }
}

/// What checks and reviewers said of each item.
pub(crate) fn by_item(path: &Path, state: &State) -> Result<HashMap<ItemId, String>> {
    let mut logs = migrate::logs_before_events(path, state)?;
    for line in read(path)?.lines() {
        let Ok(line) = serde_json::from_str::<Line<Logged>>(line) else { continue };
        let named = line.item.and_then(|title| migrate::item_titled(state, &title));
        let Some(id) = line.item_id.or(named) else { continue };
        let time = line.time.to_zoned(TimeZone::system()).strftime("%T");
        let phase = line.during.map(|phase| phase.to_string()).unwrap_or_default();
        let entry = format!("[{time} {phase}] {}\n\n", line.event.into_text().trim_end());
        logs.entry(id).or_default().push_str(&entry);
    }
    Ok(logs)
}

fn read(path: &Path) -> Result<String> {
    let bytes = if_exists(fs_err::read(path))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
