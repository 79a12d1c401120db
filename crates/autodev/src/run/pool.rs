//! `--parallel`: hands items to workers, and lands what they queue, one change at a time.
//!
//! A worker is a pair of workspaces with a thread, which calls [`attempt`] as the run itself does. It
//! never ticks, and it shares no file with another.

use tokio::task::JoinSet;

use super::attempt::attempt;
use super::context::RunContext;
use super::workspaces::Workspaces;
use super::{commit, queue, replan};
use crate::error::{Error, Result};
use crate::plan::Item;
use crate::state::schedule::{self, Next};
use crate::state::{Phase, RunEvent, Status};
use crate::thread::blocking;

struct Worker {
    number: usize,
    cx: RunContext,
    /// `None` until the first item comes.
    workspaces: Option<Workspaces>,
}

struct WorkerPool {
    idle: Vec<Worker>,
    busy: JoinSet<Result<Worker>>,
}

/// Works until no item is ready. Returns the reason, if it gave up before that.
pub(super) async fn delegate(cx: &RunContext, own: &mut Workspaces) -> Result<Option<String>> {
    cx.journal.enter(Phase::Implement)?;
    let mut pool = WorkerPool::new(cx);
    let ended = lead_workers(cx, own, &mut pool).await;
    if let Err(error @ (Error::Failed(_) | Error::Refused(_))) = &ended {
        cx.meter.halt(Status::Stopped, error.to_string());
    }
    // Only after an error is any worker still busy, and that error is the one to report.
    while pool.busy.join_next().await.is_some() {}
    ended
}

async fn lead_workers(
    cx: &RunContext,
    own: &mut Workspaces,
    pool: &mut WorkerPool,
) -> Result<Option<String>> {
    let mut giving_up = None;
    loop {
        commit::publish(cx)?;
        pool.collect_finished()?;
        replan::take_up_edits(cx)?;
        let state = cx.state();
        giving_up = giving_up.or_else(|| schedule::reason_to_give_up(&state));
        if giving_up.is_none() && !cx.store.is_to_pause_after_item() {
            pool.assign(cx)?;
        }
        match schedule::from_queue(&state) {
            Some(Next::Land(item)) => queue::land_queued(cx, &mut own.checks, item).await?,
            // The run redoes an item itself, so that the base cannot move under it again.
            Some(Next::Work(item)) if giving_up.is_none() => attempt(cx, own, item).await?,
            _ if pool.busy.is_empty() => return Ok(giving_up),
            _ => {
                cx.journal.enter(Phase::Implement)?;
                pool.wait_for_one().await?;
            }
        }
    }
}

impl WorkerPool {
    fn new(cx: &RunContext) -> Self {
        let worker = |number| Worker { number, cx: cx.for_worker(number), workspaces: None };
        Self { idle: (1..=cx.config.parallel).rev().map(worker).collect(), busy: JoinSet::new() }
    }

    /// Gives each idle worker an item, for as long as any is ready.
    fn assign(&mut self, cx: &RunContext) -> Result<()> {
        while let state = cx.state()
            && schedule::reason_to_give_up(&state).is_none()
            && let Next::Work(item) = schedule::new_work(&state)
            && schedule::has_workers(&state)
            && let Some(worker) = self.idle.pop()
        {
            cx.meter.check()?;
            let journal = &worker.cx.journal;
            journal.record(RunEvent::ItemTaken { id: item.id.clone(), text: item.text.clone() })?;
            journal.record(RunEvent::Attempted { id: item.id.clone() })?;
            self.busy.spawn_blocking(blocking(async move || worker.work(item).await));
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
    async fn work(mut self, item: Item) -> Result<Self> {
        let mut workspaces = match self.workspaces.take() {
            Some(workspaces) => workspaces,
            None => Workspaces::of_worker(&self.cx, self.number)?,
        };
        attempt(&self.cx, &mut workspaces, item).await?;
        self.workspaces = Some(workspaces);
        Ok(self)
    }
}
