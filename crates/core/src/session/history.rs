//! Which turns changed files, and which of those are undone. A rewind never rewinds this.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Record;

/// Two snapshots of the workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) before: String,
    /// Empty while the turn is under way.
    pub(crate) after: String,
    /// When `before` was taken.
    pub(crate) time: Timestamp,
    /// The files that the turn has changed or removed, and that `before` lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unsaved: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Restore {
    pub(crate) id: String,
    pub(crate) files: Option<Checkpoint>,
    pub(crate) rewinds: bool,
}

#[derive(Debug, PartialEq)]
struct Turn {
    id: String,
    label: String,
    checkpoint: Option<Checkpoint>,
    /// The id of the restore that undid its changes.
    undone_by: Option<String>,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct History {
    turns: Vec<Turn>,
    restores: Vec<Restore>,
}

impl History {
    pub(crate) fn apply(&mut self, record: &Record) {
        match (record, self.turns.last_mut()) {
            (Record::Turn { id, label }, _) => self.turns.push(Turn {
                id: id.clone(),
                label: label.clone(),
                checkpoint: None,
                undone_by: None,
            }),
            (Record::Before { tree, time }, Some(turn)) => {
                let time = turn.checkpoint.as_ref().map_or(*time, |first| first.time);
                turn.checkpoint = Some(Checkpoint {
                    before: tree.clone(),
                    after: String::new(),
                    time,
                    unsaved: Vec::new(),
                });
            }
            (Record::After { tree, unsaved }, Some(turn)) => {
                // A turn that changed nothing has nothing to undo.
                turn.checkpoint
                    .take_if(|checkpoint| checkpoint.before == *tree && unsaved.is_empty());
                if let Some(checkpoint) = &mut turn.checkpoint {
                    checkpoint.after = tree.clone();
                    checkpoint.unsaved.clone_from(unsaved);
                }
            }
            (Record::Restore { id, turn, files, rewinds }, _) => {
                if files.is_some() {
                    for turn in self.turns.iter_mut().skip_while(|other| other.id != *turn) {
                        turn.undone_by.get_or_insert_with(|| id.clone());
                    }
                }
                let (id, files) = (id.clone(), files.clone());
                self.restores.push(Restore { id, files, rewinds: *rewinds });
            }
            (Record::Redo, _) => {
                let id = self.restores.pop().map(|restore| restore.id);
                for turn in self.turns.iter_mut().filter(|turn| turn.undone_by == id) {
                    turn.undone_by = None;
                }
            }
            _ => {}
        }
    }

    pub(crate) fn open_checkpoint(&self) -> Option<&Checkpoint> {
        self.turns.last()?.checkpoint.as_ref().filter(|checkpoint| checkpoint.after.is_empty())
    }

    /// The changes that are not undone, with their turns' labels, from the turn with this id on.
    pub(crate) fn in_force_since(
        &self,
        id: Option<&str>,
    ) -> impl Iterator<Item = (&str, &Checkpoint)> {
        let turns = self.turns.iter().skip_while(move |turn| id.is_some_and(|id| turn.id != id));
        turns.filter_map(|turn| Some((turn.label.as_str(), turn.in_force()?)))
    }

    /// The id of the last turn whose changes are not undone.
    pub(crate) fn last_in_force(&self) -> Option<String> {
        self.turns.iter().rfind(|turn| turn.in_force().is_some()).map(|turn| turn.id.clone())
    }

    pub(crate) fn last_restore(&self) -> Option<Restore> {
        self.restores.last().cloned()
    }
}

impl Turn {
    fn in_force(&self) -> Option<&Checkpoint> {
        self.checkpoint
            .as_ref()
            .filter(|checkpoint| self.undone_by.is_none() && !checkpoint.after.is_empty())
    }
}
