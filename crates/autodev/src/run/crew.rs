//! `--parallel`: hands items to workers, and lands what they offer, one change at a time.
//!
//! All of them take turns on one thread. They wait for models and checks side by side, and their
//! own steps in the shared repository never overlap.

use std::sync::Arc;

use futures_util::future::{join, join_all};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Run;
use super::board::Board;
use super::worker::{Assignment, Handover, dismiss_workers};
use crate::bench::Warden;
use crate::error::{Error, Result};
use crate::schedule::{self, Next};
use crate::state::{Phase, Status};
use crate::store::remove_folder;

/// The lead's end of its lines to the workers. Dropping it sends them home.
struct Crew {
    inboxes: Vec<UnboundedSender<Assignment>>,
    idle: Vec<usize>,
    handovers: UnboundedReceiver<(usize, Result<Handover>)>,
}

impl Run {
    /// Works until no item is ready. Returns the reason, if it gave up before that.
    pub(super) async fn delegate(&mut self) -> Result<Option<String>> {
        remove_folder(&self.store.path("workers"))?;
        self.warden =
            Some(Arc::new(Warden::post(&self.git, &self.store.of_worker(0, &self.git.root))?));
        let board = Board::new(self.reporter.clone());
        let reporter = std::mem::replace(&mut self.reporter, board.for_lead());
        self.enter(Phase::Implement)?;
        let (outbox, handovers) = unbounded_channel();
        let (mut inboxes, mut shifts) = (Vec::new(), Vec::new());
        for index in 0..self.state.parallel {
            let (inbox, assignments) = unbounded_channel();
            let worker = self.hire(index + 1, board.for_worker(index + 1))?;
            let outbox = outbox.clone();
            inboxes.push(inbox);
            shifts.push(
                worker.serve(assignments, move |handover| drop(outbox.send((index, handover)))),
            );
        }
        let crew = Crew { idle: (0..inboxes.len()).rev().collect(), inboxes, handovers };
        let leading = async {
            let ended = self.lead(crew).await;
            if let Err(error @ (Error::Failed(_) | Error::Refused(_))) = &ended {
                self.meter.halt(Status::Stopped, error.to_string());
            }
            ended
        };
        let (ended, _) = join(leading, join_all(shifts)).await;
        (self.reporter, self.warden) = (reporter, None);
        let reason = ended?;
        dismiss_workers(&mut self.state, &self.store, &self.git, &self.reporter, None)?;
        Ok(reason)
    }

    async fn lead(&mut self, mut crew: Crew) -> Result<Option<String>> {
        let mut giving_up = None;
        loop {
            giving_up = giving_up.or_else(|| schedule::reason_to_give_up(&self.state));
            if let Ok((index, handover)) = crew.handovers.try_recv() {
                self.receive(&mut crew, index, handover?).await?;
                continue;
            }
            if giving_up.is_none() {
                self.assign(&mut crew).await?;
            }
            match schedule::from_queue(&self.state, &self.checklist) {
                Some(Next::Land(item)) => self.land_offer(&item).await?,
                // The lead redoes an item itself, so that the base cannot move under it again.
                Some(Next::Work(item)) if giving_up.is_none() => self.work_on(&item).await?,
                _ if self.state.in_hand.is_empty() => return Ok(giving_up),
                _ => {
                    self.enter(Phase::Implement)?;
                    let (index, handover) = crew.handovers.recv().await.ok_or(Error::Halted)?;
                    self.receive(&mut crew, index, handover?).await?;
                }
            }
        }
    }

    async fn assign(&mut self, crew: &mut Crew) -> Result<()> {
        while let Next::Work(item) = schedule::new_work(&self.state, &self.checklist)
            && schedule::is_for_worker(&self.state, &self.checklist, &item)
            && let Some(index) = crew.idle.pop()
        {
            self.meter.check()?;
            self.state.iteration += 1;
            self.state.in_hand.insert(item.id.clone());
            self.save()?;
            let assignment = Assignment { item, lead: self.state.clone() };
            crew.inboxes[index].send(assignment).map_err(|_| Error::Halted)?;
        }
        // The workers get their requests under way before the lead is busy again.
        tokio::task::yield_now().await;
        Ok(())
    }

    async fn receive(&mut self, crew: &mut Crew, index: usize, handover: Handover) -> Result<()> {
        crew.idle.push(index);
        match handover {
            Handover::Offer(offer) => {
                self.state.in_hand.remove(&offer.id);
                self.state.queue.push(offer);
                self.save()
            }
            Handover::Parked(outcome) => {
                self.state.in_hand.remove(&outcome.id);
                self.state.conclude(outcome.clone());
                self.save()?;
                self.announce_parking(&outcome).await
            }
        }
    }
}
