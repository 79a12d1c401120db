//! Learning from mistakes.
//!
//! A [`journal`] notes what happens in a turn. After trouble, a [`reflection`] draws a lesson, and
//! the [`curator`] works it into the [`playbook`], whose bullets later conversations are shown.

mod citations;
mod curator;
mod journal;
mod playbook;
mod reflection;

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

pub(crate) use self::citations::{CitationFilter, without_marks};
pub(crate) use self::curator::Delta;
pub(crate) use self::journal::Journal;
use self::journal::Trouble;
pub(crate) use self::playbook::Playbook;
use self::reflection::{Reflected, Reflector};
use crate::base::Ending;
use crate::env::Env;
use crate::model::Models;
use crate::session::{Record, Session};

#[derive(Default)]
pub(crate) struct Learning {
    pub(crate) journal: Journal,
    /// The errors that this agent has reflected on. A second time would teach nothing new.
    known_errors: BTreeSet<String>,
    reflecting: JoinSet<Vec<Reflected>>,
}

impl Learning {
    /// Scores the bullets that the turn cited, or starts a reflection if it ran into trouble.
    pub(crate) fn after_turn(
        &mut self,
        env: &Env,
        models: &Models,
        session: &Session,
        prompt: &str,
        ending: &Ending,
    ) {
        let mut journal = std::mem::take(&mut self.journal);
        let follows_a_turn = session.conversation.requests.len() > 1;
        let trouble = journal.trouble(prompt, ending, follows_a_turn, &mut self.known_errors);
        let reflector = Reflector::new(env, models);
        match (trouble, &reflector) {
            (Some(trouble), Some(reflector)) => reflector.queue(trouble, journal),
            (Some(trouble), None) if trouble.verdict() == Some(false) => {
                score(env, &mut journal, false)
            }
            (None, _) if *ending == Ending::Answered => score(env, &mut journal, true),
            _ => {}
        }
        // This also takes up what an earlier process left for later.
        if let Some(reflector) = reflector.filter(Reflector::has_work) {
            self.reflecting.spawn(reflector.run_queued());
        }
    }

    /// Reports the reflections that have finished.
    pub(crate) fn collect(&mut self, env: &Env, session: &mut Session) {
        while let Some(done) = self.reflecting.try_join_next() {
            report(env, session, done.unwrap_or_default());
        }
    }

    /// Reports the reflections that finish within `timeout`.
    pub(crate) async fn wait(&mut self, env: &Env, session: &mut Session, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        while let Ok(Some(done)) = timeout_at(deadline, self.reflecting.join_next()).await {
            report(env, session, done.unwrap_or_default());
        }
    }

    /// Scores the bullets that were cited since the last check. `failure` is the check's output.
    pub(crate) fn after_check(&mut self, env: &Env, failure: Option<&str>) {
        score(env, &mut self.journal, failure.is_none());
        self.journal.note_check(failure);
    }

    /// Reflects at once if a check has failed. By then the journal may hold the fix too.
    pub(crate) async fn reflect_on_checks(
        &mut self,
        env: &Env,
        models: &Models,
        session: &mut Session,
    ) {
        let journal = std::mem::take(&mut self.journal);
        if journal.has_failed_check
            && let Some(reflector) = Reflector::new(env, models)
        {
            reflector.queue(Trouble::FailedCheck, journal);
            report(env, session, reflector.run_queued().await);
        }
    }
}

fn score(env: &Env, journal: &mut Journal, helpful: bool) {
    let tags = journal.take_citations().map(|id| Delta::Tag { id, helpful });
    if let Err(error) = Playbook::of(env).apply(tags.collect()) {
        env.events.warn_once(format!("The playbook cannot be updated: {error}"));
    }
}

/// Charges the session for the reflections, and passes their lessons on to the user and the model.
fn report(env: &Env, session: &mut Session, reflections: Vec<Reflected>) {
    for Reflected { spend, lesson } in reflections {
        session.record(Record::aside(spend));
        match lesson {
            Ok(Some(line)) => {
                env.events.notify(format!("[reflection] {} ({spend})", without_marks(&line)));
                session.record(Record::note(format!("{}\n- {line}", playbook::INTRODUCTION)));
            }
            Ok(None) => env.events.notify(format!("[reflection] No lesson ({spend})")),
            Err(problem) => env.events.warn(format!("The reflection failed: {problem}")),
        }
    }
}
