//! One iteration: an attempt at an item, one more if that fails, and then a commit or none.

use codeauto_core::text::one_line;
use jiff::Timestamp;

use super::Run;
use super::model::Said;
use super::prompts::fix_prompt;
use crate::bench::Bench;
use crate::checklist::Item;
use crate::error::Result;
use crate::scope::Scope;
use crate::state::{Fate, Offer, Outcome, Parked, Phase, Used};

/// An item in hand.
pub(super) struct Job<'a> {
    pub(super) item: &'a Item,
    pub(super) scope: Scope,
    pub(super) bench: Bench,
    /// What was done for it elsewhere, which may be nothing.
    pub(super) earlier: Offer,
    /// The last rejection was a check's, not a rule's.
    pub(super) has_failed_check: bool,
    pub(super) is_reviewed: bool,
    pub(super) started_at: Timestamp,
    used_before: Used,
}

impl Run {
    pub(super) async fn work_on(&mut self, item: &Item) -> Result<()> {
        self.meter.check()?;
        let mut job = self.take_up(item)?;
        // An item that is redone has been counted.
        self.state.iteration += u32::from(job.earlier.setback.is_none());

        let mut model = self.coder(&job.scope, &job.bench)?;
        let mut prompt = self.item_prompt(item, &job.scope, &job.earlier);
        let mut parked = Parked::default();
        for phase in [Phase::Implement, Phase::Fix] {
            self.enter(phase)?;
            job.is_reviewed = false;
            parked.cause = match model.tell(&prompt).await? {
                Said::Answer(answer) => match self.try_to_land(&mut job, &answer).await? {
                    Ok(()) => {
                        if job.item.verify.is_some() || self.state.verify_command.is_some() {
                            model.hear_verdict(None);
                        }
                        job.bench.put_away()?;
                        return model.dismiss().await;
                    }
                    Err(rejection) => {
                        if std::mem::take(&mut job.has_failed_check) {
                            model.hear_verdict(Some(&rejection));
                        }
                        rejection
                    }
                },
                Said::Nothing(reason) => format!("The turn broke off: {reason}"),
                Said::Question(question) => {
                    parked = Parked {
                        cause: "It needs an answer from you.".to_owned(),
                        question: Some(question),
                        kept_at: None,
                    };
                    break;
                }
            };
            self.put_back(&job.bench)?;
            self.note_rejection(&parked.cause)?;
            prompt = fix_prompt(&parked.cause);
        }
        self.park(job, parked).await?;
        model.dismiss().await
    }

    pub(super) fn take_up<'a>(&mut self, item: &'a Item) -> Result<Job<'a>> {
        let globs = if item.scope.is_empty() { &self.state.scope } else { &item.scope };
        let earlier = self.state.queue.iter().find(|offer| offer.id == item.id);
        let earlier = earlier.cloned().unwrap_or_default();
        let job = Job {
            item,
            scope: Scope::new(globs, &self.git.prefix)?,
            bench: self.set_up_bench()?,
            has_failed_check: false,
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
        let kept_at = if self.state.leaves_failure_in_tree() && parked.question.is_none() {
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
        self.meter.used_here().since(job.used_before).plus(job.earlier.used)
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
