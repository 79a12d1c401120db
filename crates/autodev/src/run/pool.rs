//! `--parallel`: hands items to workers, and lands what they queue, one change at a time.
//!
//! A worker is a checkout with a thread, which calls [`attempt`] as the run itself does. It never
//! ticks. Only the steps that touch what all checkouts share take the repository's lock.

use std::fs;
use std::sync::Arc;

use tokio::task::JoinSet;

use super::attempt::attempt;
use super::recover::Recovery;
use super::{RunContext, queue, replan};
use crate::checkout::Checkout;
use crate::error::{At, Error, Result};
use crate::git::CommitId;
use crate::plan::Item;
use crate::plan::lockfiles::is_lockfile;
use crate::state::schedule::{self, Next};
use crate::state::store::remove_folder;
use crate::state::{Outcome, Phase, RunEvent, State, Status};
use crate::thread::blocking;

pub(super) struct Worker {
    cx: RunContext,
    pub(super) checkout: Checkout,
    /// What is checked out. `None` until the first item comes.
    head: Option<CommitId>,
}

struct WorkerPool {
    idle: Vec<Worker>,
    busy: JoinSet<Result<Worker>>,
}

/// Works until no item is ready. Returns the reason, if it gave up before that.
pub(super) async fn delegate(cx: &RunContext, lead: &Checkout) -> Result<Option<String>> {
    remove_folder(&cx.store.path("workers"))?;
    lead.lock.share_metadata(&lead.git, &cx.store.of_worker(0, &lead.git.root), &cx.reporter)?;
    cx.journal.enter(Phase::Implement)?;
    let mut pool = WorkerPool::new(cx, lead)?;
    let ended = lead_workers(cx, lead, &mut pool).await;
    if let Err(error @ (Error::Failed(_) | Error::Refused(_))) = &ended {
        cx.meter.halt(Status::Stopped, error.to_string());
    }
    // Only after an error is any worker still busy, and that error is the one to report.
    while pool.busy.join_next().await.is_some() {}
    lead.lock.release_metadata();
    let reason = ended?;
    Recovery::of(cx, lead).remove_workers()?;
    Ok(reason)
}

async fn lead_workers(
    cx: &RunContext,
    lead: &Checkout,
    pool: &mut WorkerPool,
) -> Result<Option<String>> {
    let earlier_outcomes = cx.state().progress.outcomes.len();
    let mut giving_up = None;
    loop {
        pool.collect_finished()?;
        replan::take_up_edits(cx, lead)?;
        let state = cx.state();
        // A failure counts even if something has landed since.
        let has_failed =
            state.progress.outcomes[earlier_outcomes..].iter().any(Outcome::is_failure);
        giving_up = giving_up.or_else(|| schedule::reason_to_give_up(&state, has_failed));
        if giving_up.is_none() && !cx.store.is_to_pause_after_item() {
            pool.assign(cx, state.progress.outcomes.len())?;
        }
        match schedule::from_queue(&state.progress) {
            Some(Next::Land(item)) => queue::land_queued(cx, lead, item).await?,
            // The lead redoes an item itself, so that the base cannot move under it again.
            Some(Next::Work(item)) if giving_up.is_none() => attempt(cx, lead, item).await?,
            _ if pool.busy.is_empty() => return Ok(giving_up),
            _ => {
                cx.journal.enter(Phase::Implement)?;
                pool.wait_for_one().await?;
            }
        }
    }
}

impl WorkerPool {
    fn new(cx: &RunContext, lead: &Checkout) -> Result<Self> {
        let workers = (1..=cx.config.parallel).rev().map(|number| Worker::new(cx, lead, number));
        Ok(Self { idle: workers.collect::<Result<_>>()?, busy: JoinSet::new() })
    }

    /// Gives each idle worker an item, for as long as any is ready. It stops at an outcome beyond the
    /// `known` ones, which may be a reason to give up.
    fn assign(&mut self, cx: &RunContext, known: usize) -> Result<()> {
        while let state = cx.state()
            && state.progress.outcomes.len() == known
            && let Next::Work(item) = schedule::new_work(&state)
            && schedule::is_for_worker(&state, &item)
            && let Some(worker) = self.idle.pop()
        {
            cx.meter.check()?;
            cx.journal.record(RunEvent::Assigned { id: item.id.clone() })?;
            self.busy.spawn_blocking(blocking(async move || worker.work(item, state).await));
        }
        Ok(())
    }

    fn collect_finished(&mut self) -> Result<()> {
        while let Some(worker) = self.busy.try_join_next() {
            self.idle.push(worker??);
        }
        Ok(())
    }

    async fn wait_for_one(&mut self) -> Result<()> {
        if let Some(worker) = self.busy.join_next().await {
            self.idle.push(worker??);
        }
        Ok(())
    }
}

impl Worker {
    pub(super) fn new(cx: &RunContext, lead: &Checkout, number: usize) -> Result<Self> {
        let (cx, location) = (cx.for_worker(number), cx.location.of_worker(number, &lead.git));
        let store = cx.store.of_worker(number, &location.git(&lead.git).root);
        Ok(Self { checkout: cx.checkout(&location, store)?, cx, head: None })
    }

    async fn work(mut self, item: Item, state: Arc<State>) -> Result<Self> {
        self.catch_up(state).await?;
        attempt(&self.cx, &self.checkout, item).await?;
        Ok(self)
    }

    /// Brings the checkout and its dependencies to where the run is in `state`.
    pub(super) async fn catch_up(&mut self, state: Arc<State>) -> Result<()> {
        let head = state.progress.head.clone();
        self.checkout.pinned = Some(state);
        let checkout = &self.checkout;
        let needs_setup = if let Some(old) = self.head.replace(head.clone()) {
            checkout.catch_up()?;
            checkout
                .git
                .changed_paths(&old.tree(), &head.tree())?
                .iter()
                .any(|path| is_lockfile(path))
        } else {
            // After a crash, this folder is how the checkout is found.
            let folder = checkout.store.path("");
            fs::create_dir_all(&folder).at(&folder)?;
            checkout.create(&self.cx.origin)?;
            true
        };
        match self.cx.setup_for_copies() {
            Some(setup) if needs_setup => checkout.run_setup(&setup).await,
            _ => Ok(()),
        }
    }
}
