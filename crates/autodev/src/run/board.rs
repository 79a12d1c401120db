//! Shows a run and its workers as one: each reports where it stands, and the front end gets the sum.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use codeauto_sys::lock;

use crate::Standing;
use crate::progress::{Position, Progress, Reporter};

#[derive(Clone)]
pub(super) struct Board {
    front_end: Reporter,
    standing: Arc<Mutex<Positions>>,
}

#[derive(Default)]
struct Positions {
    lead: Position,
    /// The phase and the item of each worker that has one.
    workers: BTreeMap<usize, (String, String)>,
}

impl Board {
    pub(super) fn new(front_end: Reporter) -> Self {
        Self { front_end, standing: Arc::default() }
    }

    pub(super) fn for_lead(&self) -> Reporter {
        let board = self.clone();
        Reporter::new(move |progress| match progress {
            Progress::Position(position) => {
                let latest = (position.phase.clone(), position.item.clone());
                lock(&board.standing).lead = position;
                board.show(latest);
            }
            progress => board.front_end.send(progress),
        })
    }

    /// A position without an item says that the worker is idle.
    pub(super) fn for_worker(&self, number: usize) -> Reporter {
        let board = self.clone();
        Reporter::new(move |progress| match progress {
            Progress::Position(Position { item, .. }) if item.is_empty() => {
                lock(&board.standing).workers.remove(&number);
            }
            Progress::Position(Position { phase, item, .. }) => {
                lock(&board.standing).workers.insert(number, (phase.clone(), item.clone()));
                board.show((phase, item));
            }
            Progress::Note(note) => {
                board.front_end.note(format!("  worker {number}: {}", note.trim_start()));
            }
            progress => board.front_end.send(progress),
        })
    }

    /// `latest` is the phase and the item of whoever has just moved.
    fn show(&self, latest: (String, String)) {
        let standing = lock(&self.standing);
        let any_worker = standing.workers.values().next_back().filter(|_| latest.1.is_empty());
        let (phase, item) = any_worker.cloned().unwrap_or(latest);
        let mut position = Position { phase, item, ..standing.lead.clone() };
        for (number, (phase, item)) in &standing.workers {
            let mut open = position.items.iter_mut().filter(|view| view.status == Standing::Open);
            if let Some(view) = open.find(|view| view.text == *item && !view.is_current) {
                (view.is_current, view.facts) = (true, format!("worker {number}: {phase}"));
            }
        }
        self.front_end.send(Progress::Position(position));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::progress::ItemView;

    #[test]
    fn each_busy_worker_shows_on_its_item() {
        let shown = Arc::new(Mutex::new(Vec::new()));
        let screen = Arc::clone(&shown);
        let board = Board::new(Reporter::new(move |progress| {
            if let Progress::Position(position) = progress {
                *lock(&screen) = position.items.into_iter().map(|view| view.facts).collect();
            }
        }));
        let open = |text: &str| ItemView {
            text: text.into(),
            status: Standing::Open,
            is_current: false,
            facts: String::new(),
        };
        let lead = || {
            Progress::Position(Position {
                items: ["a", "b", "c"].map(open).into(),
                ..Position::default()
            })
        };
        let at = |phase: &str, item: &str| {
            Progress::Position(Position {
                phase: phase.into(),
                item: item.into(),
                ..Position::default()
            })
        };

        board.for_lead().send(lead());
        board.for_worker(1).send(at("verify", "a"));
        board.for_worker(2).send(at("implement", "c"));
        assert_eq!(*lock(&shown), ["worker 1: verify", "", "worker 2: implement"]);
        board.for_worker(1).send(at("", ""));
        board.for_lead().send(lead());
        assert_eq!(*lock(&shown), ["", "", "worker 2: implement"]);
    }
}
