//! The controller: starts a run, and does what [`schedule`] says until nothing more may be done.

mod acceptance;
mod announce;
mod attempt;
mod baseline;
mod clean_copy;
mod climb;
mod commit;
mod context;
mod dry_run;
mod finish;
mod judge;
mod land;
mod message;
mod pool;
mod prompts;
mod queue;
mod readiness;
mod recover;
mod replan;
mod settle;
mod start;
mod task;
mod waiting;

use std::sync::Arc;

use codeauto_core::{AgentBuilder, CancellationToken};

use self::context::RunContext;
pub use self::dry_run::{Readiness, check};
pub(crate) use self::recover::recover_from_crash;
use self::recover::{Recovery, dismantle};
use self::start::Request;
use crate::checkout::Checkout;
use crate::error::{Error, Result, refuse};
use crate::git::Git;
use crate::options::Options;
use crate::plan::{Checklist, Item, ItemId, detect};
use crate::report::{Report, plan_summary};
use crate::state::reporter::Reporter;
use crate::state::schedule::{self, Next};
use crate::state::store::Store;
use crate::state::{Decision, RunEvent, RunProgress, Status};
use crate::thread::on_own_thread;

/// Starts or takes up a run, and works until it ends. `interrupt` pauses it.
pub async fn run(
    agents: AgentBuilder,
    options: Options,
    reporter: Reporter,
    interrupt: &CancellationToken,
) -> Result<Report> {
    let work =
        async move |reporter, interrupt| run_here(agents, &options, reporter, &interrupt).await;
    on_own_thread(reporter, interrupt, work).await
}

async fn run_here(
    agents: AgentBuilder,
    options: &Options,
    reporter: Reporter,
    interrupt: &CancellationToken,
) -> Result<Report> {
    let origin = Git::open(&agents.host()?)?;
    let store = Store::of(&origin)?;
    let _lock = store.lock()?;
    let earlier = match store.load()? {
        Some(state) => Some(recover_from_crash(state, &store, &origin, &reporter)?),
        None => None,
    };
    let users_branch = origin.branch();
    let (mut state, is_new) =
        match start::choose(earlier.clone(), options, &origin, &reporter).await? {
            Request::New(state) => {
                earlier.iter().try_for_each(|earlier| store.archive(earlier))?;
                (state, true)
            }
            Request::Resumed(state) => (state, false),
            Request::Completed(state) => return Ok(Report::new(&state, &origin)),
        };
    let agents = start::configure(&mut state, options, agents, &origin)?;
    let decisions = state.progress.decisions.clone();
    start::check_models(&mut state, &agents, &reporter)?;
    let has_worktree = state.location.worktree.is_some() && state.progress.is_prepared;
    let cx = RunContext::new(state, agents, &origin, store, reporter, interrupt)?;
    let checkout = cx.own_checkout()?;
    // A run in a worktree has that checkout to itself too.
    let _worktree_lock = if has_worktree { Some(Store::of(&checkout.git)?.lock()?) } else { None };

    let notifier = announce::listen(&cx, &checkout);
    let started = cx.meter.with_heartbeat(begin(&cx, &checkout, options.yes)).await;
    let has_no_items = cx.state().progress.checklist.items.is_empty();
    let (ended, refusal) = match started {
        Ok(()) => (cx.meter.with_heartbeat(work(&cx, &checkout)).await, None),
        // Nothing has been done, so nothing is left behind.
        Err(error) if has_no_items || (is_new && matches!(error, Error::Refused(_))) => {
            dismantle(&cx, &checkout, users_branch.as_deref())?;
            cx.store.forget(&cx.state(), earlier.as_ref().filter(|_| is_new))?;
            return Err(if let Error::Halted = error {
                Error::Failed(cx.meter.why_halted().1)
            } else {
                error
            });
        }
        Err(Error::Refused(problem)) => (refuse(&problem), Some(problem)),
        Err(error) => (Err(error), None),
    };
    let recorded = end(&cx, &checkout, ended);
    notifier.await?;
    recorded?;
    let (state, mut report) = (cx.state(), Report::new(&cx.state(), &origin));
    if !options.decisions.is_empty() {
        report.has_settled = Some(
            decisions.iter().all(|(id, decision)| is_carried_out(&state.progress, id, decision)),
        );
    }
    refusal.map_or(Ok(report), refuse)
}

fn is_carried_out(progress: &RunProgress, id: &ItemId, decision: &Decision) -> bool {
    let item = progress.checklist.item(id);
    match decision {
        Decision::Drop => item.is_none(),
        Decision::Revert => item.is_some_and(|item| !item.done),
        Decision::Accept
            if item.is_some_and(Item::is_left_to_person) && progress.outcome(id).is_none() =>
        {
            false
        }
        _ => item.map_or(!progress.is_parked(id), |item| item.done),
    }
}

/// A checklist is drafted only once it is known that the run can work.
async fn begin(cx: &RunContext, checkout: &Checkout, is_draft_approved: bool) -> Result<()> {
    cx.journal.record(RunEvent::Started)?;
    let needs_draft = cx.state().progress.checklist.items.is_empty();
    if !needs_draft {
        cx.reporter.note(plan_summary(&cx.state()));
    }
    readiness::get_ready(cx, checkout).await?;
    if needs_draft {
        start::draft_checklist(cx, checkout, is_draft_approved).await?;
        cx.reporter.note(plan_summary(&cx.state()));
    }
    Ok(())
}

/// Returns what stands in the way of completion, if anything does.
async fn work(cx: &RunContext, checkout: &Checkout) -> Result<Option<String>> {
    let obstacle = loop {
        readiness::make_sure_of_copies(cx, checkout).await?;
        replan::take_up_edits(cx, checkout)?;
        learn_new_commands(cx, checkout)?;
        let next = schedule::next(&cx.state());
        if cx.store.is_to_pause_after_item() && matches!(next, Next::Work(_) | Next::Delegate) {
            cx.meter.halt(Status::Paused, "as you asked");
            return Err(Error::Halted);
        }
        match next {
            Next::Settle(item, decision) => settle::settle(cx, checkout, item, decision).await?,
            Next::Baseline => baseline::take(cx, checkout).await?,
            Next::Work(item) => attempt::attempt(cx, checkout, item).await?,
            Next::Land(item) => queue::land_queued(cx, checkout, item).await?,
            Next::Delegate => {
                if let Some(reason) = pool::delegate(cx, checkout).await? {
                    break reason;
                }
            }
            Next::Finish => return finish::finish(cx, checkout).await,
            Next::Stop(reason) => break reason,
        }
    };
    // The docs are written once a night, and not after each decision of the morning.
    if cx.state().progress.focus.is_empty() {
        finish::write_docs(cx, checkout, Some(&obstacle)).await?;
    }
    Ok(Some(obstacle))
}

/// An item may have given the project a command that boxes were waiting for, such as its linter.
fn learn_new_commands(cx: &RunContext, checkout: &Checkout) -> Result<()> {
    let known = &cx.state().progress.checklist;
    let mut reading = known.reading.clone();
    for (tool, command) in
        detect::commands(&checkout.git.workspace(), cx.config.verify_command.as_deref())
    {
        reading.commands.entry(tool).or_insert(command);
    }
    if reading == known.reading {
        return Ok(());
    }
    let checklist = Arc::new(Checklist::parse(&known.text, &reading)?);
    cx.journal.record(RunEvent::PlanChanged { checklist })
}

/// Clears up after work that was cut short, and records how the run has ended.
fn end(cx: &RunContext, checkout: &Checkout, ended: Result<Option<String>>) -> Result<()> {
    let recovered = match ended {
        Ok(_) => Ok(()),
        Err(_) => Recovery::of(cx, checkout).recover(),
    };
    let (status, reason) = match ended {
        Ok(None) => (Status::Completed, None),
        Ok(obstacle) => (Status::Stopped, obstacle),
        Err(Error::Halted) => {
            let (status, reason) = cx.meter.why_halted();
            (status, Some(reason))
        }
        Err(error) => (Status::Stopped, Some(error.to_string())),
    };
    let how = reason.clone().unwrap_or(status.to_string());
    let recorded = cx.journal.record(RunEvent::Ended { status, reason });
    // On a full disk, say. The next start finds what a crash would have left.
    recovered.and(recorded).map_err(|error| {
        Error::Failed(format!(
            "the run has ended ({how}), and cannot clear up: {error}\nMend that, and run the same command again."
        ))
    })
}
