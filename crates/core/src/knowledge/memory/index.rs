//! What it takes to rank each memory, in one file, so that a start need not read them all. It is
//! only a cache: a card counts while its memory has the same size and time.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, DirEntry};
use std::path::Path;
use std::thread;
use std::time::SystemTime;

use codeauto_sys::fs::write_private;
use codeauto_sys::map_in_parallel;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::files_in;
use super::words::Terms;
use super::{Entry, Kind};
use crate::base::Events;

/// Within codeauto's home. The number is the version of [`Card`].
pub(super) const FILE: &str = "cache/memory-index-1";

#[derive(Serialize, Deserialize)]
pub(super) struct Card {
    pub(super) file: OsString,
    stamp: Stamp,
    pub(super) kind: Kind,
    pub(super) project: String,
    pub(super) updated: Timestamp,
    pub(super) terms: Terms,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamp {
    size: u64,
    modified: SystemTime,
}

impl Stamp {
    fn of(file: &DirEntry) -> Option<Self> {
        let metadata = file.metadata().ok()?;
        // Serde refuses a time before 1970.
        let modified = metadata.modified().ok()?.max(SystemTime::UNIX_EPOCH);
        Some(Self { size: metadata.len(), modified })
    }
}

/// A card for each memory in `folder`, in no order. The file `index` is brought up to date.
pub(super) fn cards(folder: &Path, index: &Path, events: &Events) -> Vec<Card> {
    if !folder.exists() && !index.exists() {
        return Vec::new();
    }
    let (mut unindexed, mut cards) = thread::scope(|scope| {
        let stored = scope.spawn(|| load(index));
        (stamps_in(folder), stored.join().unwrap_or_default())
    });
    let stored = cards.len();
    cards.retain(|card| unindexed.get(&card.file) == Some(&card.stamp));
    let has_lost_some = cards.len() < stored;
    for card in &cards {
        unindexed.remove(&card.file);
    }

    let new = map_in_parallel(&Vec::from_iter(unindexed), |(file, stamp)| {
        let entry = Entry::read(folder.join(file), events)?;
        Some(Card {
            file: file.clone(),
            stamp: *stamp,
            kind: entry.kind(),
            project: entry.get("project").to_owned(),
            updated: entry.updated,
            terms: entry.terms(),
        })
    });
    let has_changed = has_lost_some || new.iter().any(Option::is_some);
    cards.extend(new.into_iter().flatten());
    if has_changed && let Err(error) = store(&cards, index) {
        let path = index.display();
        events.warn_once(format!("The index of memories was not saved: {path}: {error}"));
    }
    cards
}

fn stamps_in(folder: &Path) -> HashMap<OsString, Stamp> {
    let files: Vec<_> = files_in(folder).collect();
    let stamps = map_in_parallel(&files, |file| Some((file.file_name(), Stamp::of(file)?)));
    let mut by_name = HashMap::with_capacity(stamps.len());
    by_name.extend(stamps.into_iter().flatten());
    by_name
}

/// A missing or damaged index counts as empty, and so is made anew.
fn load(index: &Path) -> Vec<Card> {
    postcard::from_bytes(&fs::read(index).unwrap_or_default()).unwrap_or_default()
}

fn store(cards: &[Card], index: &Path) -> std::io::Result<()> {
    write_private(index, &postcard::to_allocvec(cards).map_err(std::io::Error::other)?)
}
