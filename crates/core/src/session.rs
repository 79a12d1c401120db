//! A conversation and its log.
//!
//! Everything that happens is a [`Record`]. It is appended to the [`log`] and applied to the
//! [`Conversation`], so a resumed session is exactly the one that was left.

mod conversation;
mod history;
mod java;
mod log;
mod record;
mod store;
#[cfg(test)]
mod tests;
pub(crate) mod transcript;

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use codeauto_sys::fs::write_private;
use codeauto_sys::short_id;

pub(crate) use self::conversation::{Conversation, SeenFile};
pub(crate) use self::history::Checkpoint;
pub(crate) use self::java::without_tags;
use self::log::Log;
pub(crate) use self::record::Record;
use self::store::Stored;
pub(crate) use self::store::list_projects;
pub use self::store::{Listing, list, list_all};
use crate::base::{Error, Events, Host, Spend};

/// Which conversation an agent holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum SessionChoice {
    #[default]
    New,
    /// The workspace's newest.
    Latest,
    /// The session whose id is, or begins with, this.
    Resume(String),
    /// A copy of that session, under a new id.
    Fork(String),
    /// A new one in this folder, where no list of sessions shows it.
    Unlisted(PathBuf),
}

pub(crate) struct Session {
    pub(crate) id: String,
    pub(crate) conversation: Conversation,
    /// When the process that had the session before last wrote to it.
    pub(crate) last_written_elsewhere: Option<SystemTime>,
    /// What was spent since the last call of `take_recent_spend`.
    recent_spend: Spend,
    /// The log's first record, which is written together with the second.
    header: Record,
    log: Log,
    events: Events,
}

impl Session {
    pub(crate) fn open(
        host: &Host,
        choice: &SessionChoice,
        events: &Events,
    ) -> Result<Self, Error> {
        match choice {
            SessionChoice::New => Ok(Self::empty(host, short_id(), events)),
            SessionChoice::Unlisted(folder) => {
                let session = Self::empty(host, short_id(), events);
                Ok(Self { log: Log::new(folder.join(format!("{}.jsonl", session.id))), ..session })
            }
            SessionChoice::Latest => Self::resume(host, &store::latest(host)?, events),
            SessionChoice::Resume(id) => Self::resume(host, &store::find(host, id)?, events),
            SessionChoice::Fork(id) => {
                let original = store::find(host, id)?;
                let fork = Self::copy(host, &original, short_id(), events)?;
                fork.rename(&store::fork_title(host, &original))?;
                Ok(fork)
            }
        }
    }

    /// Nothing is written until there is a record.
    fn empty(host: &Host, id: String, events: &Events) -> Self {
        Self {
            log: Log::new(store::path(host, &id)),
            id,
            conversation: Conversation::default(),
            last_written_elsewhere: None,
            recent_spend: Spend::default(),
            header: Record::header(host),
            events: events.clone(),
        }
    }

    fn resume(host: &Host, stored: &Stored, events: &Events) -> Result<Self, Error> {
        if stored.is_java {
            let session = Self::copy(host, stored, stored.id.clone(), events)?;
            if let Some(title) = stored.chosen_title() {
                session.rename(&title)?;
            }
            return Ok(session);
        }
        let (id, last_written_elsewhere) = (stored.id.clone(), last_written(stored));
        let Some(log) = Log::reopen(&stored.path).map_err(|error| unreadable(stored, error))?
        else {
            return Err(Error::Session(format!(
                "session {id} is open in another terminal. To go on in a copy of it, use --fork {id} or /fork {id}."
            )));
        };
        let conversation = Conversation::replay(stored.read(events)?);
        Ok(Self { conversation, last_written_elsewhere, log, ..Self::empty(host, id, events) })
    }

    fn copy(host: &Host, stored: &Stored, id: String, events: &Events) -> Result<Self, Error> {
        let mut session = Self::empty(host, id, events);
        session.last_written_elsewhere = last_written(stored);
        let mut records = stored.read(events)?;
        records.retain(|record| !matches!(record, Record::Session { .. }));
        records.insert(0, Record::header(host));
        for record in &records {
            session.log.queue(record);
        }
        session.conversation = Conversation::replay(records);
        session.save();
        Ok(session)
    }

    /// Makes `record` part of the session. If it cannot be saved, the session warns and goes on.
    pub(crate) fn record(&mut self, record: Record) {
        if !self.conversation.has_header {
            self.log.queue(&self.header);
            self.conversation.apply(self.header.clone());
        }
        if let Record::Assistant { usage, cost, .. } | Record::Aside { usage, cost } = record {
            self.recent_spend.add(usage, cost);
        }
        self.log.queue(&record);
        self.conversation.apply(record);
        self.save();
    }

    pub(crate) fn take_recent_spend(&mut self) -> Spend {
        std::mem::take(&mut self.recent_spend)
    }

    /// Makes the conversation what it was before the turn or restore with this id.
    pub(crate) fn rewind(&mut self, to: &str) -> Result<(), Error> {
        let stored = Stored { id: self.id.clone(), path: self.path(), is_java: false };
        let mut records = stored.read(&self.events)?;
        let rewind = Record::Rewind { to: to.to_owned() };
        records.push(rewind.clone());
        self.record(rewind);
        self.conversation = Conversation::replay(records);
        Ok(())
    }

    fn save(&mut self) {
        let was_failing = self.log.is_failing();
        if let Err(error) = self.log.flush()
            && !was_failing
        {
            let path = self.log.path().display();
            self.events.warn(format!(
                "The session cannot be saved to {path}: {error}. It is saved once that is mended."
            ));
        }
    }

    /// Whether the whole session is on disk.
    pub(crate) fn is_saved(&self) -> bool {
        !self.log.is_failing() && fs::exists(self.log.path()).unwrap_or(false)
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.log.path().to_owned()
    }

    /// The title lies beside the log, so that a list of sessions need not read whole logs.
    pub(crate) fn rename(&self, title: &str) -> Result<(), Error> {
        let path = store::title_path(self.log.path());
        write_private(&path, title.as_bytes())
            .map_err(|error| Error::Session(format!("{}: {error}", path.display())))
    }
}

fn unreadable(stored: &Stored, problem: impl std::fmt::Display) -> Error {
    Error::Session(format!("{}: {problem}", stored.path.display()))
}

fn last_written(stored: &Stored) -> Option<SystemTime> {
    stored.path.metadata().and_then(|file| file.modified()).ok()
}
