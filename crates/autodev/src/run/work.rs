//! One iteration: an attempt at an item, one more if that fails, and then a commit or none.

use codeauto_core::text::one_line;
use jiff::Timestamp;

use super::Run;
use super::decline::{Declined, Why};
use super::held::Held;
use super::model::{Model, Said};
use super::prompts::fix_prompt;
use crate::bench::Bench;
use crate::error::Result;
use crate::plan::{Item, Kind};
use crate::schedule;
use crate::scope::Scope;
use crate::state::{Fate, Offer, Outcome, Parked, Phase, Used};

const MAX_NOTE_CHARS: usize = 300;

/// An item in hand.
pub(super) struct Job<'a> {
    pub(super) item: &'a Item,
    pub(super) scope: Scope,
    pub(super) bench: Bench,
    /// What was done for it elsewhere, which may be nothing.
    pub(super) earlier: Offer,
    pub(super) held: Held,
    /// Of the last rejection.
    pub(super) cause: Cause,
    /// The attempt that was examined last changes nothing.
    pub(super) is_unchanged: bool,
    pub(super) is_reviewed: bool,
    pub(super) started_at: Timestamp,
    used_before: Used,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    NoChange,
    FailedCheck,
    Other,
}

impl Run {
    pub(super) async fn work_on(&mut self, item: &Item) -> Result<()> {
        self.meter.check()?;
        let mut job = self.take_up(item)?;
        let mut failure = None;
        if item.kind == Kind::Check {
            self.enter(Phase::Verify)?;
            match self.try_to_land(&mut job, "").await? {
                Ok(()) => return job.bench.put_away(),
                Err(rejection) => failure = Some(rejection),
            }
            self.put_back(&job.bench)?;
        }
        // An item that is redone has been counted.
        self.state.iteration += u32::from(job.earlier.setback.is_none());
        self.bring_in_held(&mut job)?;

        let mut model = self.coder(&job.scope, &job.bench)?;
        let prompt = self.item_prompt(&job, failure.as_deref())?;
        match self.attempt(&mut job, &mut model, prompt).await? {
            Some(parked) => self.park(job, parked).await?,
            None => job.bench.put_away()?,
        }
        model.dismiss().await
    }

    /// Gives the model two turns. Returns why the item is to be parked, if it is.
    async fn attempt(
        &mut self,
        job: &mut Job<'_>,
        model: &mut Model,
        mut prompt: String,
    ) -> Result<Option<Parked>> {
        let mut cause = String::new();
        for phase in [Phase::Implement, Phase::Fix] {
            self.enter(phase)?;
            job.is_reviewed = false;
            cause = match (model.tell(&prompt).await?, model.take_declined()) {
                (Said::Question(question), _) => {
                    let cause = "It needs an answer from you.".to_owned();
                    return Ok(Some(Parked {
                        cause,
                        question: Some(question),
                        ..Parked::default()
                    }));
                }
                (_, Some(Declined { status: Why::CannotDo, reason })) => {
                    return Ok(Some(Parked {
                        cause: format!("The model cannot do it: {reason}"),
                        ..Parked::default()
                    }));
                }
                (Said::Nothing(reason), _) => format!("The turn broke off: {reason}"),
                (Said::Answer(answer), declined) => {
                    let note = one_line(
                        declined.as_ref().map_or(&answer, |declined| &declined.reason),
                        MAX_NOTE_CHARS,
                    );
                    let Err(rejection) = self.try_to_land(job, &note).await? else {
                        if !job.item.commands().is_empty() || self.state.verify_command.is_some() {
                            model.hear_verdict(None);
                        }
                        return Ok(None);
                    };
                    match job.cause {
                        Cause::NoChange if declined.is_some() || job.item.kind == Kind::Review => {
                            let cause = format!(
                                "The model found it done already, which no check shows. If you agree, strike it out, or tick it by hand, which an audit reports. It says: {note}"
                            );
                            return Ok(Some(Parked {
                                cause,
                                needed_no_change: true,
                                ..Parked::default()
                            }));
                        }
                        Cause::FailedCheck
                            if schedule::may_wait_for_code(
                                &self.state,
                                &self.checklist,
                                job.item,
                            ) && self.hold(job, &note)? =>
                        {
                            return Ok(None);
                        }
                        Cause::FailedCheck => model.hear_verdict(Some(&rejection)),
                        Cause::NoChange | Cause::Other => {}
                    }
                    match declined {
                        Some(_) => format!("{rejection}\nThe model found it done already: {note}"),
                        None => rejection,
                    }
                }
            };
            self.put_back(&job.bench)?;
            self.note_rejection(&cause)?;
            prompt = fix_prompt(&cause);
        }
        Ok(Some(Parked { cause, ..Parked::default() }))
    }

    pub(super) fn take_up<'a>(&mut self, item: &'a Item) -> Result<Job<'a>> {
        let globs = if item.scope.is_empty() { &self.state.scope } else { &item.scope };
        let earlier = self.state.queue.iter().find(|offer| offer.id == item.id);
        let earlier = earlier.cloned().unwrap_or_default();
        let (scope, bench) = (Scope::new(globs, &self.git.prefix)?, self.set_up_bench()?);
        let job = Job {
            item,
            scope,
            held: Held::none(bench.base_tree()),
            bench,
            cause: Cause::Other,
            is_unchanged: false,
            is_reviewed: earlier.is_reviewed,
            started_at: earlier.started_at.unwrap_or_else(Timestamp::now),
            used_before: self.meter.used_here(),
            earlier,
        };
        self.state.current_item = Some(item.text.clone());
        Ok(job)
    }

    pub(super) fn note_rejection(&self, rejection: &str) -> Result<()> {
        let gist = one_line(rejection.lines().next().unwrap_or_default(), 200);
        let is_one_of_many = self.state.parallel > 1 || !self.state.sources.is_empty();
        let item = self.state.current_item.as_deref().filter(|_| is_one_of_many);
        let item = item.map(|item| format!(" \"{}\"", one_line(item, 40))).unwrap_or_default();
        self.reporter.note(format!("  rejected{item}: {gist}"));
        self.log(&format!("Rejected: {gist}"))
    }

    pub(super) async fn park(&mut self, job: Job<'_>, mut parked: Parked) -> Result<()> {
        self.put_back(&job.bench)?;
        let message = format!("Parked: {}", job.item.text);
        let kept_at = if self.state.leaves_failure_in_tree() && parked.is_failure() {
            let kept_at = job.bench.shelve(&job.bench.stage()?, &message)?;
            job.bench.unstage().map(|()| kept_at)?
        } else {
            job.bench.take_out(&message)?
        };
        parked.kept_at = kept_at.or(job.earlier.commit.clone());
        self.checklist.write(&self.checklist_file())?;

        let outcome = self.outcome(&job, Fate::Parked(parked));
        self.state.conclude(outcome.clone());
        self.state.current_item = None;
        self.save()?;
        job.bench.put_away()?;
        if self.state.is_worker() { Ok(()) } else { self.announce_parking(&outcome).await }
    }

    pub(super) async fn announce_parking(&self, outcome: &Outcome) -> Result<()> {
        let Fate::Parked(parked) = &outcome.result else { return Ok(()) };
        let diff = parked.kept_at.as_ref().map(|kept| self.git.patch(kept)).transpose()?;
        let record = format!(
            "Parked: {}\n\n{}\n\n{}\n",
            outcome.text,
            parked.cause,
            diff.unwrap_or_default()
        );
        let name =
            format!("autodev/parked-{}-{}.log", self.state.name(), self.state.outcomes.len());
        self.store.publish(&self.state, &name, record.as_bytes())?;
        let question = parked.question.iter().map(|question| format!("\n  asks: {question}"));
        self.reporter.note(format!("✗ parked: {}{}", outcome.text, question.collect::<String>()));
        self.notify_of_parking(outcome, parked).await;
        Ok(())
    }

    pub(super) fn used_for(&self, job: &Job<'_>) -> Used {
        let held = self.state.held.iter().filter(|tests| tests.id == job.item.id);
        let earlier = held.fold(job.earlier.used, |used, tests| used.plus(tests.used));
        self.meter.used_here().since(job.used_before).plus(earlier)
    }

    pub(super) fn outcome(&self, job: &Job<'_>, result: Fate) -> Outcome {
        Outcome {
            id: job.item.id.clone(),
            text: job.item.text.clone(),
            started_at: Some(job.started_at),
            ended_at: Some(Timestamp::now()),
            result,
            used: self.used_for(job),
        }
    }
}
