//! Learning from mistakes.
//!
//! A [`journal`] notes what happens in a turn. After trouble, a [`reflection`] draws a lesson, and
//! the [`curator`] works it into the [`playbook`], whose bullets later conversations are shown.

mod curator;
mod journal;
mod playbook;
mod reflection;

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::task::JoinSet;

pub(crate) use self::curator::Delta;
pub(crate) use self::journal::Journal;
use self::journal::Trouble;
pub(crate) use self::playbook::Playbook;
use self::reflection::{Reflected, Reflection, Reflector};
use crate::agent::Agent;
use crate::base::{Ending, Event, Spend};
use crate::session::Record;

#[derive(Default)]
pub(crate) struct Learning {
    pub(crate) journal: Journal,
    /// The errors that this agent has reflected on. A second time would teach nothing new.
    known_errors: BTreeSet<String>,
    reflecting: JoinSet<Vec<Reflected>>,
}

impl Agent {
    pub(crate) fn playbook(&self) -> Playbook {
        Playbook::new(self.host.clone(), self.events.clone())
    }

    /// Starts a reflection if the turn calls for one. Under a supervisor, its checks decide instead.
    pub(crate) fn learn_from_turn(&mut self, prompt: &str, ending: &Ending) {
        if self.model.supervisor.is_some() {
            return;
        }
        let mut journal = std::mem::take(&mut self.learning.journal);
        let follows_a_turn = self.session.conversation.requests.len() > 1;
        let trouble =
            journal.trouble(prompt, ending, follows_a_turn, &mut self.learning.known_errors);
        match trouble {
            Some(trouble) if self.reflects() => self.queue(&Reflection::on(trouble, &mut journal)),
            Some(trouble) => {
                self.score(journal.take_citations().filter(|_| trouble.blames_citations()), false)
            }
            None if *ending == Ending::Answered => self.score(journal.take_citations(), true),
            None => {}
        }
        // This also takes up what an earlier process left for later.
        let reflector = self.reflector();
        if self.reflects() && reflector.has_work() {
            self.learning.reflecting.spawn(reflector.work_off());
        }
    }

    fn reflects(&self) -> bool {
        self.settings.reflection && !self.settings.is_mock()
    }

    fn reflector(&self) -> Reflector {
        Reflector {
            folder: self.host.repository.join(".codeauto/reflections"),
            queue: self.host.data_of(&self.host.repository).join("reflections-to-do"),
            model: self.model.muted(),
            playbook: self.playbook(),
            window: self.window(),
        }
    }

    fn queue(&self, reflection: &Reflection) {
        if let Err(error) = self.reflector().queue(reflection) {
            self.events
                .warn_once(format!("There is no reflection, because it cannot be stored: {error}"));
        }
    }

    fn score(&self, ids: impl Iterator<Item = String>, helpful: bool) {
        if let Err(error) =
            self.playbook().apply(ids.map(|id| Delta::Tag { id, helpful }).collect())
        {
            self.events.warn_once(format!("The playbook cannot be updated: {error}"));
        }
    }

    /// Counts and reports the reflections that have finished, and passes their lessons on.
    pub(crate) fn collect_reflections(&mut self) {
        while let Some(done) = self.learning.reflecting.try_join_next() {
            done.into_iter().flatten().for_each(|reflected| self.take_in(reflected));
        }
    }

    fn take_in(&mut self, Reflected { spend, lesson }: Reflected) {
        self.count_aside(spend);
        match lesson {
            Ok(Some(line)) => {
                self.events.emit(Event::Notice(format!("[reflection] {line} ({spend})")));
                if self.session.is_started() {
                    self.session
                        .record(Record::note(format!("{}\n- {line}", playbook::INTRODUCTION)));
                }
            }
            Ok(None) => {
                self.events.emit(Event::Notice(format!("[reflection] No lesson ({spend})")))
            }
            Err(problem) => self.events.warn(format!("The reflection failed: {problem}")),
        }
    }

    /// Gives reflections in the background some time to finish. Those that do not are saved, and
    /// follow a later turn. Returns what they cost.
    pub async fn finish_reflecting(&mut self, patience: Duration) -> Spend {
        self.recent_spend = Spend::default();
        let deadline = tokio::time::Instant::now() + patience;
        while let Ok(Some(done)) =
            tokio::time::timeout_at(deadline, self.learning.reflecting.join_next()).await
        {
            done.into_iter().flatten().for_each(|reflected| self.take_in(reflected));
        }
        self.recent_spend
    }

    /// Scores the bullets that were cited since the last verdict by a real check. `failure` is its output.
    #[doc(hidden)]
    pub fn hear_verdict(&mut self, failure: Option<&str>) {
        let cited: Vec<_> = self.learning.journal.take_citations().collect();
        self.score(cited.into_iter(), failure.is_none());
        self.learning.journal.note_verdict(failure);
    }

    /// Reflects, now, if a check has failed. By then the journal may hold the cure too.
    #[doc(hidden)]
    pub async fn reflect_on_verdicts(&mut self) {
        let mut journal = std::mem::take(&mut self.learning.journal);
        if journal.has_failed_check && self.reflects() {
            self.queue(&Reflection::on(Trouble::FailedCheck, &mut journal));
            self.reflector()
                .work_off()
                .await
                .into_iter()
                .for_each(|reflected| self.take_in(reflected));
        }
    }
}
