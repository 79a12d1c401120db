//! Taking back what turns did to the files and to the conversation, and taking that back in turn.
//!
//! A turn that changes something has a [`snapshots`] tree from before and one from after. Undoing
//! it applies their difference backwards, so whatever the user has changed since then stays. So does
//! what changed during the turn but outside its calls: that is left out of the second tree.

mod files;
mod gc;
mod snapshots;
mod unsaved;

use std::ops::Range;
use std::path::PathBuf;
use std::time::SystemTime;

use codeauto_sys::short_id;
use jiff::Timestamp;

pub use self::gc::collect_garbage;
use self::snapshots::{Closed, Reverted, Snapshots};
use crate::base::text::{count, one_line};
use crate::base::{Error, Host};
use crate::env::Env;
use crate::permissions::Effect;
use crate::session::{Checkpoint, Record, Session};

const MAX_UNSAVED_LISTED: usize = 50;

/// What a rewind restores.
#[derive(Debug, Clone, Copy, PartialEq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Restores {
    Both,
    Files,
    Conversation,
}

#[derive(Default)]
pub(crate) struct Undo {
    /// The files that tools have written in this turn. Its snapshots have them even if git ignores them.
    written: Vec<PathBuf>,
    /// When calls that may change something were running in this turn. The last may not have ended.
    calls: Vec<(SystemTime, Option<SystemTime>)>,
    /// A snapshot has failed, so no more are tried.
    is_suspended: bool,
    has_checked_size: bool,
}

/// The outcome of an undo, a rewind or a redo.
pub(crate) struct Restored {
    /// For the user.
    pub(crate) report: String,
    pub(crate) has_rewound: bool,
}

impl Undo {
    /// Comes before a call that may change something. The first one in a turn takes the snapshot,
    /// and later ones add the ignored files that they are about to write.
    pub(crate) fn checkpoint(&mut self, env: &Env, session: &mut Session, effects: &[Effect]) {
        if !env.settings.checkpoints || self.is_suspended {
            return;
        }
        self.calls.push((SystemTime::now(), None));
        let mut written = Vec::new();
        for effect in effects {
            if let Effect::Write(path) = effect
                && let Ok(path) = codeauto_sys::fs::resolve(&env.host.absolute(path))
                && path.starts_with(&env.host.workspace)
                && !self.written.contains(&path)
            {
                written.push(path);
            }
        }
        let open = session.conversation.history.open_checkpoint().map(|open| &open.before);
        if open.is_some() && written.is_empty() {
            return;
        }
        let taken = Snapshots::of(&env.host).and_then(|snapshots| match open {
            Some(before) => snapshots.add_ignored(before, &written),
            None => snapshots.take_first(&written, &session.id),
        });
        self.written.extend(written);
        match taken {
            Ok(tree) if open == Some(&tree) => {}
            Ok(tree) => session.record(Record::Before { tree, time: Timestamp::now() }),
            Err(error) => {
                env.events.warn(format!("There will be no undo: {error}"));
                self.is_suspended = true;
            }
        }
    }

    /// Comes after a batch of calls, and their hooks.
    pub(crate) fn end_calls(&mut self) {
        for (_, end) in &mut self.calls {
            end.get_or_insert_with(SystemTime::now);
        }
    }

    /// Tries snapshots again after a failure.
    pub(crate) fn resume(&mut self) {
        self.is_suspended = false;
    }

    /// Comes after a turn, and also before anything that reads the history, because the process
    /// may have died in the last turn.
    pub(crate) fn close_checkpoint(&mut self, env: &Env, session: &mut Session) {
        let (written, calls) = (std::mem::take(&mut self.written), std::mem::take(&mut self.calls));
        let Some(open) = session.conversation.history.open_checkpoint() else { return };
        let now = SystemTime::now();
        let mut calls: Vec<Range<_>> =
            calls.into_iter().map(|(start, end)| start..end.unwrap_or(now)).collect();
        if calls.is_empty() {
            // The turn was another process's. It has made no change since it last wrote to the log.
            calls.push(open.time.into()..session.last_written_elsewhere.unwrap_or(now));
        }
        let taken = Snapshots::of(&env.host)
            .and_then(|snapshots| snapshots.take_last(open, &written, &calls, &session.id));
        if !std::mem::replace(&mut self.has_checked_size, true)
            && let Some(advice) = gc::advice(&env.host)
        {
            env.events.warn(advice);
        }
        match taken {
            Ok(Closed { tree, others, unsaved }) => {
                session.record(Record::After { tree, unsaved });
                if !others.is_empty() {
                    let files = one_line(&others.join(", "), 300);
                    env.events.notify(format!("Undo will leave these alone, because they changed outside the turn's calls: {files}"));
                }
            }
            Err(error) => env.events.warn_once(format!("This turn cannot be undone: {error}")),
        }
    }

    /// What the agent has changed and is not undone, turn by turn.
    pub(crate) fn diff(&mut self, env: &Env, session: &mut Session) -> Result<String, Error> {
        self.close_checkpoint(env, session);
        let mut text = String::new();
        for (label, checkpoint) in session.conversation.history.in_force_since(None) {
            let diff = Snapshots::of(&env.host)?.diff(checkpoint)?;
            text.push_str(&format!("# {label}\n{diff}\n"));
        }
        Ok(if text.is_empty() { "The agent has changed no files.".to_owned() } else { text })
    }

    pub(crate) fn undo(&mut self, env: &Env, session: &mut Session) -> Result<Restored, Error> {
        self.close_checkpoint(env, session);
        let Some(turn) = session.conversation.history.last_in_force() else {
            return Err(Error::Session("there are no file changes to undo".to_owned()));
        };
        restore(&env.host, session, &turn, Restores::Files)
    }

    /// Goes back to just before the turn with this number, counted from 1.
    pub(crate) fn rewind(
        &mut self,
        env: &Env,
        session: &mut Session,
        number: usize,
        restores: Restores,
    ) -> Result<Restored, Error> {
        self.close_checkpoint(env, session);
        let turn = number.checked_sub(1).and_then(|index| session.conversation.turns.get(index));
        let Some((id, _)) = turn.cloned() else {
            return Err(Error::Session(format!("there is no turn {number}. /rewind lists them.")));
        };
        restore(&env.host, session, &id, restores)
    }

    /// Takes back the last undo or rewind.
    pub(crate) fn redo(&mut self, env: &Env, session: &mut Session) -> Result<Restored, Error> {
        self.close_checkpoint(env, session);
        let Some(restore) = session.conversation.history.last_restore() else {
            return Err(Error::Session("there is no undo or rewind to take back".to_owned()));
        };
        let (_, mut report) = revert(&env.host, restore.files.as_slice())?;
        session.record(Record::Redo);
        if restore.rewinds {
            session.rewind(&restore.id)?;
            report.push_str("The conversation is as it was.");
        } else {
            tell_model(session, &report);
        }
        Ok(Restored { report, has_rewound: restore.rewinds })
    }
}

fn restore(
    host: &Host,
    session: &mut Session,
    turn: &str,
    restores: Restores,
) -> Result<Restored, Error> {
    let rewinds = restores != Restores::Files;
    // A rewind replays the log from disk.
    if rewinds && !session.is_saved() {
        let problem = "the conversation cannot be rewound while it cannot be saved";
        return Err(Error::Session(problem.to_owned()));
    }
    let mut checkpoints = Vec::new();
    if restores != Restores::Conversation {
        let in_force = session.conversation.history.in_force_since(Some(turn));
        checkpoints.extend(in_force.map(|(_, checkpoint)| checkpoint.clone()));
    }
    let (files, mut report) = revert(host, &checkpoints)?;
    session.record(Record::Restore { id: short_id(), turn: turn.to_owned(), files, rewinds });
    if rewinds {
        session.rewind(turn)?;
        report.push_str("The conversation is back before that turn. ");
    } else {
        tell_model(session, &report);
    }
    Ok(Restored { report: report + "/redo takes this back.", has_rewound: rewinds })
}

/// Reverts the checkpoints, the last first. Returns the checkpoint of that, and a report.
fn revert(host: &Host, checkpoints: &[Checkpoint]) -> Result<(Option<Checkpoint>, String), Error> {
    if checkpoints.is_empty() {
        return Ok((None, String::new()));
    }
    let Reverted { restored, kept, older, checkpoint } =
        Snapshots::of(host)?.revert(checkpoints)?;
    let list =
        |paths: &[String]| paths.iter().map(|path| format!("  {path}\n")).collect::<String>();
    let mut report = format!("Restored {}.\n{}", count(restored.len(), "file"), list(&restored));
    if !kept.is_empty() {
        report +=
            "Left alone, because they could not be merged with what was changed again since:\n";
        report += &list(&kept);
    }
    if !older.is_empty() {
        report += "Left alone, because they are older than the turn and no checkpoint has them:\n";
        report += &list(&older);
    }
    let mut unsaved = Vec::from_iter(checkpoints.iter().flat_map(|it| it.unsaved.clone()));
    if !unsaved.is_empty() {
        let more = unsaved.split_off(unsaved.len().min(MAX_UNSAVED_LISTED)).len();
        unsaved.extend((more > 0).then(|| format!("and {more} more")));
        report += "Not brought back, because git ignored them or they were over 32 MiB:\n";
        report += &list(&unsaved);
    }
    Ok((Some(checkpoint), report))
}

fn tell_model(session: &mut Session, report: &str) {
    if !report.is_empty() {
        session.record(Record::note(format!("The user took back changes to files. {report}")));
    }
}
