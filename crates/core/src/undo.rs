//! Taking back what turns did to the files and to the conversation, and taking that back in turn.
//!
//! A turn that changes something has a [`snapshots`] tree from before and one from after. Undoing
//! it applies their difference backwards, so whatever the user has changed since then stays.

mod snapshots;

use std::path::PathBuf;

use codeauto_sys::short_id;
use jiff::Timestamp;

use self::snapshots::Snapshots;
use crate::agent::Agent;
use crate::base::Error;
use crate::base::text::count;
use crate::permissions::Effect;
use crate::session::{Checkpoint, Record};

/// What a rewind restores.
#[derive(Debug, Clone, Copy, PartialEq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Restores {
    Both,
    Files,
    Conversation,
}

impl Agent {
    /// Comes before a call that may change something.
    pub(crate) fn checkpoint(&mut self, effects: &[Effect]) {
        if !self.settings.checkpoints || self.model.supervisor.is_some() {
            return;
        }
        let written = effects.iter().filter_map(|effect| {
            if let Effect::Write(path) = effect {
                codeauto_sys::fs::resolve(&self.host.absolute(path)).ok()
            } else {
                None
            }
        });
        let written: Vec<PathBuf> = written
            .filter(|path| path.starts_with(&self.host.workspace) && !self.written.contains(path))
            .collect();
        let open = self
            .session
            .conversation
            .history
            .open_checkpoint()
            .map(|checkpoint| checkpoint.before.clone());
        if open.is_some() && written.is_empty() {
            return;
        }
        let taken = Snapshots::of(&self.host).and_then(|snapshots| match &open {
            Some(before) => snapshots.add_ignored(before, &written),
            None => snapshots.take(&written),
        });
        self.written.extend(written);
        match taken {
            Ok(before) if open.as_ref() == Some(&before) => {}
            Ok(before) => {
                self.session.record(Record::Before { tree: before, time: Timestamp::now() })
            }
            Err(error) => {
                self.events.warn(format!("There will be no undo: {error}"));
                std::sync::Arc::make_mut(&mut self.settings).checkpoints = false;
            }
        }
    }

    /// Comes after a turn. If the process died in one, it comes before the next.
    pub(crate) fn close_checkpoint(&mut self) {
        let written = std::mem::take(&mut self.written);
        if self.session.conversation.history.open_checkpoint().is_some() {
            match Snapshots::of(&self.host).and_then(|snapshots| snapshots.take(&written)) {
                Ok(tree) => self.session.record(Record::After { tree }),
                Err(error) => self.events.warn_once(format!("This turn cannot be undone: {error}")),
            }
        }
    }

    /// The first words of each turn that the conversation has, the oldest first.
    #[doc(hidden)]
    pub fn turns(&self) -> Vec<String> {
        self.session.conversation.turns.iter().map(|(_, label)| label.clone()).collect()
    }

    /// What the agent has changed and is not undone, turn by turn.
    pub(crate) fn diff(&mut self) -> Result<String, Error> {
        self.close_checkpoint();
        let mut text = String::new();
        for (label, checkpoint) in self.session.conversation.history.in_force_since(None) {
            text.push_str(&format!(
                "# {label}\n{}\n",
                Snapshots::of(&self.host)?.diff(checkpoint)?
            ));
        }
        Ok(if text.is_empty() { "The agent has changed no files.".to_owned() } else { text })
    }

    pub(crate) fn undo(&mut self) -> Result<String, Error> {
        self.close_checkpoint();
        let last = self.session.conversation.history.last_in_force();
        self.restore(
            &last.ok_or_else(|| Error::Session("there are no file changes to undo".to_owned()))?,
            Restores::Files,
        )
    }

    /// Goes back to just before the turn with this number, counted from 1.
    pub(crate) fn rewind(&mut self, number: usize, restores: Restores) -> Result<String, Error> {
        self.close_checkpoint();
        let turn = number
            .checked_sub(1)
            .and_then(|index| self.session.conversation.turns.get(index))
            .map(|(id, _)| id.clone());
        self.restore(
            &turn.ok_or_else(|| {
                Error::Session(format!("there is no turn {number}. /rewind lists them."))
            })?,
            restores,
        )
    }

    fn restore(&mut self, turn: &str, restores: Restores) -> Result<String, Error> {
        if restores != Restores::Files && !self.session.is_saved() {
            return Err(Error::Session(
                "the conversation cannot be rewound while it cannot be saved".to_owned(),
            ));
        }
        let history = &self.session.conversation.history;
        let checkpoints: Vec<_> = history
            .in_force_since(Some(turn))
            .filter(|_| restores != Restores::Conversation)
            .map(|(_, checkpoint)| checkpoint.clone())
            .collect();
        let (files, report) = self.revert(&checkpoints)?;
        let (id, rewinds) = (short_id(), restores != Restores::Files);
        self.session.record(Record::Restore { id, turn: turn.to_owned(), files, rewinds });
        self.settle(rewinds.then_some(turn), &report)?;
        Ok(format!(
            "{report}{}/redo takes this back.",
            if rewinds { "The conversation is back before that turn. " } else { "" }
        ))
    }

    /// Takes back the last undo or rewind.
    pub(crate) fn redo(&mut self) -> Result<String, Error> {
        self.close_checkpoint();
        let restore =
            self.session.conversation.history.last_restore().ok_or_else(|| {
                Error::Session("there is no undo or rewind to take back".to_owned())
            })?;
        let (_, report) = self.revert(restore.files.as_slice())?;
        self.session.record(Record::Redo);
        self.settle(restore.rewinds.then_some(&restore.id), &report)?;
        Ok(format!(
            "{report}{}",
            if restore.rewinds { "The conversation is as it was." } else { "" }
        ))
    }

    /// Reverts the checkpoints, the last first. Returns the checkpoint of that, and a report.
    fn revert(&self, checkpoints: &[Checkpoint]) -> Result<(Option<Checkpoint>, String), Error> {
        if checkpoints.is_empty() {
            return Ok((None, String::new()));
        }
        let reverted = Snapshots::of(&self.host)?.revert(checkpoints)?;
        let list =
            |paths: &[String]| paths.iter().map(|path| format!("  {path}\n")).collect::<String>();
        let mut report = format!(
            "Restored {}.\n{}",
            count(reverted.restored.len(), "file"),
            list(&reverted.restored)
        );
        if !reverted.kept.is_empty() {
            report.push_str(&format!(
                "Left alone, because they could not be merged with what was changed again since:\n{}",
                list(&reverted.kept)
            ));
        }
        Ok((Some(reverted.checkpoint), report))
    }

    fn settle(&mut self, rewind_to: Option<&str>, report: &str) -> Result<(), Error> {
        if let Some(mark) = rewind_to {
            self.session.rewind(mark)?;
            self.caller.take_up(&self.session);
        } else if !report.is_empty() {
            self.session
                .record(Record::note(format!("The user took back changes to files. {report}")));
        }
        Ok(())
    }
}
