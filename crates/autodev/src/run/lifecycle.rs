//! One command that works on a run, from the user's request to the report.

use codeauto_core::{AgentBuilder, CancellationToken};
use codeauto_sys::awake::Awake;

use super::consent::Consent;
use super::context::RunContext;
use super::hand_over::HandOver;
use super::start::{self, Chosen, Request};
use super::workspaces::Workspaces;
use super::{announce, commit, readiness, recover, replan, uncommitted, work};
use crate::error::{Error, Result, refuse};
use crate::git::Origin;
use crate::options::Options;
use crate::plan::{Item, ItemId};
use crate::report::{Report, plan_summary};
use crate::reporter::Reporter;
use crate::state::checks::When;
use crate::state::{Decision, RunEvent, Runs, State, Status};
use crate::thread::on_own_thread;
use crate::workspace::Workspace;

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
    if options.goal.is_some() {
        start::make_repository(&agents.host()?, &reporter)?;
    }
    let runs = Runs::open(Origin::open(&agents.host()?)?)?;
    // The plan is free again before the run is, for which a `resume` may be waiting.
    let Chosen { claim, plan_lock: _plan_lock, mut state, is_new } =
        match start::choose(&runs, options, &reporter).await? {
            Request::Work(chosen) => *chosen,
            Request::Completed(state) => return Report::new(&state, &runs),
        };
    let agents = start::configure(&mut state, options, agents, &runs.origin)?;
    start::check_models(&mut state, &agents, &reporter)?;
    let decisions = Vec::from_iter(state.decisions().map(|(id, it)| (id.clone(), it.clone())));
    let cx = RunContext::new(state, agents, &runs, claim.store.clone(), reporter, interrupt)?;
    let mut own = Workspaces::of_run(&cx)?;

    let _awake = Awake::hold(runs.origin.git.host().variable("PATH").unwrap_or_default().as_ref());
    let notifier = announce::listen(&cx)?;
    let started = cx.meter.with_heartbeat(begin(&cx, &mut own, &runs, options, is_new)).await;
    let has_no_items = cx.state().plan.items.is_empty();
    let mut refusal = None;
    let ended = match started {
        Ok(()) => cx.meter.with_heartbeat(work::work(&cx, &mut own)).await,
        // Nothing has been done, so nothing is left behind.
        Err(error) if has_no_items || (is_new && matches!(error, Error::Refused(_))) => {
            forget(&cx, &runs)?;
            own.give_back(&runs)?;
            let is_halt = matches!(error, Error::Halted);
            return Err(if is_halt { Error::Failed(cx.meter.why_halted().1) } else { error });
        }
        Err(Error::Refused(problem)) => refuse(refusal.insert(problem).clone()),
        Err(error) => Err(error),
    };
    let recorded = end(&cx, &mut own, ended);
    notifier.await?;
    recorded?;
    let state = cx.state();
    let mut report = Report::new(&state, &runs)?;
    if !options.decisions.is_empty() {
        let is_done = |(id, decision): &(ItemId, Decision)| is_carried_out(&state, id, decision);
        report.has_settled = Some(decisions.iter().all(is_done));
    }
    refusal.map_or(Ok(report), refuse)
}

/// A checklist is drafted, and the branch is made, only once it is known that the run can work.
async fn begin(
    cx: &RunContext,
    own: &mut Workspaces,
    runs: &Runs,
    options: &Options,
    is_new: bool,
) -> Result<()> {
    cx.journal.record(RunEvent::Started)?;
    let needs_draft = cx.state().plan.items.is_empty();
    if !needs_draft {
        replan::take_up_edits(cx)?;
        cx.reporter.note(plan_summary(&cx.state()));
    }
    let changes = if is_new { uncommitted::choose(cx, options).await? } else { Vec::new() };
    readiness::get_ready(cx, &mut own.checks, &Consent::new(runs, options), &changes).await?;
    for check in cx.state().project_checks().iter().filter(|it| !matches!(it.when, When::Never(_)))
    {
        cx.reporter.note(format!("{check}."));
    }
    if needs_draft {
        start::draft_checklist(cx, &mut own.checks, options.yes).await?;
        cx.reporter.note(plan_summary(&cx.state()));
    }
    commit::catch_up(cx)
}

/// Makes the checkout's earlier run its current one again.
fn forget(cx: &RunContext, runs: &Runs) -> Result<()> {
    cx.store.forget(&cx.state())?;
    match runs.find(None)? {
        Some(earlier) => earlier.store.publish_summary(&earlier.state),
        None => Ok(()),
    }
}

/// Keeps the work that was cut short, hands the result to the user, and records how the run has ended.
fn end(cx: &RunContext, own: &mut Workspaces, ended: Result<Option<String>>) -> Result<()> {
    let mut recovered = Ok(());
    if ended.is_err() {
        recovered = recover::after_halt(&cx.slot, &cx.journal, &cx.reporter);
    }
    let noted = recovered.and_then(|()| cx.record_refusals(cx.refusals.take()));
    let handed_over = noted.and_then(|()| hand_over(cx, &mut own.checks));
    let (status, reason) = match ended {
        Ok(None) => (Status::Completed, None),
        Ok(obstacle) => (Status::Stopped, obstacle),
        Err(Error::Halted) => {
            let (status, reason) = cx.meter.why_halted();
            (status, Some(reason))
        }
        Err(error) => match cx.meter.full_disk() {
            Some(reason) => (Status::Paused, Some(reason)),
            None => (Status::Stopped, Some(error.to_string())),
        },
    };
    let how = reason.clone().unwrap_or(status.to_string());
    let recorded = cx.journal.record(RunEvent::Ended { status, reason });
    // On a full disk, say. The next start finds what a crash would have left.
    handed_over.and(recorded).map_err(|error| {
        Error::Failed(format!(
            "the run has ended ({how}), and cannot clear up: {error}\nMend that, and run the same command again."
        ))
    })
}

/// Leaves the result where the user looks for it.
fn hand_over(cx: &RunContext, checks: &mut Workspace) -> Result<()> {
    let has_branch = cx.state().progress.published.is_some();
    // The commits come first, because a workspace can fail in more ways.
    if has_branch {
        commit::publish(cx)?;
    }
    let base = cx.base(checks)?;
    checks.leave_for_user(&base)?;
    if !has_branch {
        return Ok(());
    }
    let state = cx.state();
    if cx.plan_file.is_ignored {
        state.plan.write(&cx.store.ticked_plan(&state))?;
    }
    if cx.config.leaves_checkout {
        return Ok(());
    }
    let RunContext { plan_file, store, journal, reporter, .. } = cx;
    HandOver { repo: cx.repo(), plan_file, store, journal, reporter }.switch_if_safe()
}

fn is_carried_out(state: &State, id: &ItemId, decision: &Decision) -> bool {
    let item = state.plan.item(id);
    let own = state.state_of(id);
    match decision {
        Decision::Drop => item.is_none(),
        Decision::Revert => item.is_some_and(|item| !item.done),
        Decision::Accept if item.is_some_and(Item::is_left_to_person) && own.landed().is_none() => {
            false
        }
        _ => item.map_or(own.need().is_none(), |item| item.done),
    }
}
