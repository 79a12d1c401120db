//! The one way in which a run's state changes: an event is applied, saved, logged and announced.
//!
//! A run is taken up from `state.json` alone, so a log that is torn or missing does no harm.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use codeauto_sys::fs::{append_private, if_exists};
use codeauto_sys::lock;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::meter::Meter;
use super::store::Store;
use super::{Phase, RunEvent, State, VERSION};
use crate::error::{At, Error, Result};

/// Is told each event, with the state after it. It must not record any itself.
type Listener = Box<dyn FnMut(&RunEvent, &State) + Send>;

/// Clones record to the same run, from any thread.
#[derive(Clone)]
pub(crate) struct Journal {
    shared: Arc<Mutex<Shared>>,
    worker: Option<usize>,
}

struct Shared {
    state: Arc<State>,
    store: Store,
    /// That of the last line of the log.
    sequence: usize,
    /// `None` while no work is done, as in the recovery from a crash.
    live: Option<(Meter, Listener)>,
}

/// A line of `events.jsonl`. This is a released format, in which readers skip what they do not know.
#[derive(Serialize, Deserialize)]
struct Line<E> {
    version: u32,
    sequence: usize,
    time: Timestamp,
    worker: Option<usize>,
    item: Option<String>,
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

impl Journal {
    pub(crate) fn open(state: State, store: &Store) -> Result<Self> {
        let log = read_log(store, &state)?;
        if !log.is_empty() && !log.ends_with('\n') {
            // A crash has torn the last line, which must not swallow the next.
            append(store, &state, "\n")?;
        }
        let (state, sequence) = (Arc::new(state), log.lines().count());
        let shared = Shared { state, store: store.clone(), sequence, live: None };
        Ok(Self { shared: Arc::new(Mutex::new(shared)), worker: None })
    }

    /// From now on, each event also saves what `meter` has counted, and is told to `listener`.
    pub(crate) fn attach(
        &self,
        meter: Meter,
        listener: impl FnMut(&RunEvent, &State) + Send + 'static,
    ) {
        lock(&self.shared).live = Some((meter, Box::new(listener)));
    }

    pub(crate) fn for_worker(&self, number: usize) -> Self {
        Self { shared: Arc::clone(&self.shared), worker: Some(number) }
    }

    /// The state as it is now. Later events do not change the value that this returns.
    pub(crate) fn state(&self) -> Arc<State> {
        Arc::clone(&lock(&self.shared).state)
    }

    pub(crate) fn enter(&self, phase: Phase) -> Result<()> {
        self.record(RunEvent::Entered { phase })
    }

    /// The event takes effect, and is announced, even if it cannot be saved.
    pub(crate) fn record(&self, event: RunEvent) -> Result<()> {
        let Shared { state, store, sequence, live } = &mut *lock(&self.shared);
        let state = Arc::make_mut(state);
        let (item, during) = state.progress.activity_of(self.worker);
        *sequence += 1;
        let line = Line {
            version: VERSION,
            sequence: *sequence,
            time: Timestamp::now(),
            worker: self.worker,
            item: item.map(str::to_owned),
            during,
            event: &event,
        };
        let line =
            serde_json::to_string(&line).map_err(|error| Error::Failed(error.to_string()))?;

        let mut saved = Ok(());
        if event.changes_state() {
            state.progress.apply(&event, self.worker)?;
            if let Some((meter, _)) = live {
                state.progress.used = meter.used();
                state.progress.spend_by_model = meter.spend_by_model();
            }
            saved = store.save(state);
        }
        if let Some((_, listener)) = live {
            listener(&event, state);
        }
        saved.and_then(|()| append(store, state, &(line + "\n")))
    }

    /// Writes the state again if its files say anything else, and returns whether they did.
    pub(crate) fn restore_files(&self) -> Result<bool> {
        let Shared { state, store, .. } = &*lock(&self.shared);
        if store.holds(state) {
            return Ok(false);
        }
        store.save(state).map(|()| true)
    }
}

/// What checks and reviewers said of each item, under its title.
pub(crate) fn logs_by_item(store: &Store, state: &State) -> Result<HashMap<String, String>> {
    let mut logs = HashMap::<_, String>::new();
    for line in read_log(store, state)?.lines() {
        let Ok(Line { time, item: Some(item), during, event, .. }) = serde_json::from_str(line)
        else {
            continue;
        };
        let text = Logged::into_text(event);
        let time = time.to_zoned(TimeZone::system());
        let phase = during.map(|phase| phase.to_string()).unwrap_or_default();
        let entry = format!("[{} {phase}] {}\n\n", time.strftime("%T"), text.trim_end());
        logs.entry(item).or_default().push_str(&entry);
    }
    Ok(logs)
}

/// Reads what is added to the log of a run that is going on.
pub(crate) struct LogReader {
    path: PathBuf,
    offset: u64,
}

impl LogReader {
    pub(crate) fn at_end(store: &Store, state: &State) -> Result<Self> {
        let path = store.events_of(state);
        let offset = if_exists(fs::metadata(&path)).at(&path)?.map_or(0, |file| file.len());
        Ok(Self { path, offset })
    }

    /// The first line of each check, review and rejection since the last call.
    pub(crate) fn headlines(&mut self) -> Result<Vec<String>> {
        let mut bytes = Vec::new();
        if let Some(mut file) = if_exists(fs::File::open(&self.path)).at(&self.path)? {
            file.seek(SeekFrom::Start(self.offset)).at(&self.path)?;
            file.read_to_end(&mut bytes).at(&self.path)?;
        }
        let mut headlines = Vec::new();
        for line in
            bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"))
        {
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

fn read_log(store: &Store, state: &State) -> Result<String> {
    let path = store.events_of(state);
    let bytes = if_exists(fs::read(&path)).at(&path)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn append(store: &Store, state: &State, text: &str) -> Result<()> {
    let path = store.events_of(state);
    append_private(&path).and_then(|mut log| log.write_all(text.as_bytes())).at(&path)
}
