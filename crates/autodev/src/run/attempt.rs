//! One iteration: attempts at an item, and then a commit or none. An attempt is a fresh coder's turn, and
//! one more if that is rejected. Without a ladder there is one attempt.

use codeauto_core::internal::text::{both_ends, one_line};

use super::checks::Checks;
use super::claims::{self, Outcome};
use super::climb::Climb;
use super::context::RunContext;
use super::judge::without_overreach;
use super::land::{Landing, land, on_hold, unreviewed};
use super::offer::Offer;
use super::prompts::{BEFORE_HOLD, UNFINISHED, feedback, fix_prompt, item_prompt, shared_prompt};
use super::review::{Subject, review};
use super::task::Task;
use super::workspaces::{self, Workspaces};
use super::{acceptance, application, merge, queue, waiting};
use crate::coder::{Coder, CoderReply, LiveServices, Model, WritePolicy};
use crate::error::Result;
use crate::gates::Rejection;
use crate::git::TreeId;
use crate::plan::Item;
use crate::state::{ItemState, NeedsUser, Phase, RunEvent};
use crate::workspace::{Unfinished, Workspace};

const MAX_GIST_CHARS: usize = 300;
const MAX_NOTE_CHARS: usize = 2_000;

enum TurnResult {
    /// The change has landed or waits to, or the item needs none for now.
    Accepted,
    Rejected {
        cause: String,
        /// The cause with its cure, for the coder.
        feedback: String,
        /// What the coder goes on from.
        tree: TreeId,
    },
    /// The change could be held or land as it is, but its coder is asked to do better first.
    Queried { feedback: String, tree: TreeId, offer: Offer },
    /// Another turn would not help.
    Parked(NeedsUser),
    /// The coder is at its usage limit, and another rung can work.
    AtLimit,
}

/// A coder at work on an item.
struct Attempt<'a, 'run> {
    task: &'a mut Task<'run>,
    coder: &'a mut dyn Coder,
    workspace: &'a mut Workspace,
    services: &'a LiveServices,
    checks: &'a mut Checks<'run>,
}

/// Works on the item until it has landed, waits to, or is parked.
pub(super) async fn attempt(
    cx: &RunContext,
    workspaces: &mut Workspaces,
    item: Item,
) -> Result<()> {
    cx.meter.check()?;
    let Workspaces { coder: workspace, checks } = workspaces;
    let mut task = Task::begin(cx, checks, item)?;
    let mut checks = Checks::new(cx, checks);
    // A worker's item was counted when it was assigned, also if it is redone here.
    if !cx.journal.is_workers() && task.earlier.rejection.is_none() {
        cx.journal.record(RunEvent::Attempted { id: task.item.id.clone() })?;
    }

    let mut climb = Climb::new(&cx.models.ladder);
    let mut next = climb.next(&cx.meter);
    let mut is_first = true;
    while let Some(model) = next {
        waiting::bring_in(&mut task)?;
        acceptance::prepare(&mut task, checks.workspace).await?;
        prepare_workspace(&mut task, workspace).await?;
        let mut prompt = item_prompt(&task)?;
        if std::mem::take(&mut is_first) && take_up_unfinished(&task, workspace)? {
            prompt.push_str(UNFINISHED);
        } else if let Some(tree) = merge::tree_with_markers(&task)? {
            workspace.switch_to(&tree)?;
        }
        let services = LiveServices::new(workspace.checker()?.service_starter());
        let mut coder = fresh_coder(&mut task, workspace, &services, &model, &climb)?;
        let mut attempt = Attempt {
            task: &mut task,
            coder: &mut *coder,
            workspace,
            services: &services,
            checks: &mut checks,
        };
        let why = match attempt.take_turns(&prompt).await? {
            TurnResult::Accepted => {
                workspace.end_attempt()?;
                return coder.close().await;
            }
            TurnResult::Rejected { cause, .. } | TurnResult::Queried { feedback: cause, .. } => {
                climb.fail(&model);
                NeedsUser::Failed(cause)
            }
            TurnResult::Parked(why) => {
                climb.fail(&model);
                why
            }
            TurnResult::AtLimit => {
                NeedsUser::Failed(format!("{} is at its usage limit.", model.name))
            }
        };
        // A question, a dispute or a changed test is for the user, whoever is on the next rung.
        next = climb.next(&cx.meter).filter(|_| matches!(why, NeedsUser::Failed(_)));
        match &next {
            Some(successor) => {
                let gist = one_line(why.cause().lines().next().unwrap_or_default(), MAX_GIST_CHARS);
                cx.reporter.note(format!("  {} starts afresh. {gist}", successor.name));
                task.start_over(why.cause().to_owned())?;
            }
            None => task.park(why)?,
        }
        workspace.end_attempt()?;
        coder.close().await?;
    }
    Ok(())
}

/// A setup that fails here is the coder's to mend: the checks have a workspace of their own.
async fn prepare_workspace(task: &mut Task<'_>, workspace: &mut Workspace) -> Result<()> {
    let Task { cx, state, .. } = &*task;
    let start = task.waiting.tree_with_all().clone();
    workspace.head.clone_from(&state.progress.head);
    workspaces::prepare(cx, workspace, state.progress.preparation);
    if cx.plan_file.is_ignored {
        workspace.brief_with_text(&cx.plan_file.path, &state.plan.text)?;
    }
    if let Some(failure) = workspace.check_out(&start).await? {
        cx.reporter.warn(format!("The setup has failed in the coder's workspace. {failure}"));
        workspace.check_out_files(&start)?;
    }
    workspace.begin_attempt(&Unfinished {
        branch: cx.location.branch.clone(),
        item: Some(task.item.id.clone()),
        head: state.progress.head.clone(),
        start: start.clone(),
    })?;
    task.attempt = start;
    Ok(())
}

/// Puts back what the coder had done for the item before a pause. Returns whether there is any.
fn take_up_unfinished(task: &Task<'_>, workspace: &mut Workspace) -> Result<bool> {
    let ItemState::Open { resume_from: Some(change) } =
        task.state.state_of(&task.item.id).at_rest()
    else {
        return Ok(false);
    };
    let Ok(tree) = queue::apply(task.cx, &task.attempt, change)? else { return Ok(false) };
    workspace.switch_to(&tree).map(|()| true)
}

fn fresh_coder(
    task: &mut Task<'_>,
    workspace: &mut Workspace,
    services: &LiveServices,
    model: &Model,
    climb: &Climb,
) -> Result<Box<dyn Coder>> {
    let cx = task.cx;
    task.rung = cx.config.names_rungs().then(|| model.name.clone());
    let origin = cx.origin();
    let policy = WritePolicy {
        root: workspace.root().to_owned(),
        scope: task.scope.clone(),
        checklist: cx.plan_file.path.clone(),
        closed: vec![
            origin.root().to_owned(),
            origin.common_folder.clone(),
            cx.slot.folder.clone(),
        ],
    };
    let mut agents = cx.agents(workspace, model)?;
    agents.meter = agents.meter.with_others(climb.others(model));
    let about_application = application::instructions(cx, &workspace.services());
    if !about_application.is_empty() {
        agents.builder = agents.builder.tool(services.clone());
    }
    let mut coder = agents.coder(policy)?;
    coder.brief(shared_prompt(task, &about_application));
    Ok(coder)
}

impl Attempt<'_, '_> {
    async fn take_turns(&mut self, prompt: &str) -> Result<TurnResult> {
        self.task.has_turn_left = true;
        let first = self.take_turn(Phase::Implement, prompt).await?;
        self.task.has_turn_left = false;
        let for_person = self.task.for_person.clone();
        let had_heard_of_acceptance = self.task.hidden_tests.have_failed();
        let Some(mut last) = self.try_again(&first).await? else { return Ok(first) };
        // Tests that it cannot see give the coder no chance to mend or dispute anything until they fail.
        if matches!(last, TurnResult::Rejected { .. })
            && self.task.hidden_tests.have_failed()
            && !had_heard_of_acceptance
        {
            last = self.try_again(&last).await?.unwrap_or(last);
        }
        let has_failed = matches!(
            last,
            TurnResult::Rejected { .. }
                | TurnResult::AtLimit
                | TurnResult::Parked(NeedsUser::Failed(_))
        );
        // A second turn that is worse than the first does not count.
        if let TurnResult::Queried { tree, offer, .. } = first
            && has_failed
        {
            self.task.attempt = tree;
            self.task.forget_claims();
            self.task.for_person = for_person;
            self.task.note.clone_from(&offer.note);
            return self.submit(offer, false).await;
        }
        Ok(last)
    }

    /// `None` if `earlier` calls for no other turn.
    async fn try_again(&mut self, earlier: &TurnResult) -> Result<Option<TurnResult>> {
        let (TurnResult::Rejected { feedback, tree, .. }
        | TurnResult::Queried { feedback, tree, .. }) = earlier
        else {
            return Ok(None);
        };
        self.workspace.switch_to(tree)?;
        self.take_turn(Phase::Fix, &fix_prompt(feedback)).await.map(Some)
    }

    async fn take_turn(&mut self, phase: Phase, prompt: &str) -> Result<TurnResult> {
        self.task.cx.journal.enter(phase)?;
        self.task.forget_claims();
        let mut prompt = prompt.to_owned();
        if let Some(news) = self.task.cx.meter.unless_halted(self.services.restart()).await? {
            prompt.push_str(&format!("\n\n# Services\n{news}"));
        }
        let reply = self.coder.prompt(&prompt).await;
        self.services.stop().await;
        let reply = reply?;
        let snapshot = self.workspace.snapshot()?;
        self.task.attempt = snapshot.tree;
        let mut written = self.coder.files_written();
        written.retain(|path| self.workspace.has(path));
        self.task.note = both_ends(reply.words(), MAX_NOTE_CHARS);
        let offer = Offer {
            note: self.task.note.clone(),
            left_out: snapshot.left_out,
            written,
            commands: self.coder.commands_run(),
        };
        let turn = match reply {
            CoderReply::Done(_) => self.submit(offer, false).await?,
            CoderReply::AlreadyDone(_) => self.submit(offer, true).await?,
            CoderReply::OnlyChecks(_) => {
                let outcome = claims::only_checks(self.task, &offer)?;
                self.follow(outcome, offer).await?
            }
            CoderReply::NeedsPerson { boxes, .. } => {
                let outcome =
                    claims::needs_person(self.task, self.checks.workspace, &offer, &boxes).await?;
                self.follow(outcome, offer).await?
            }
            CoderReply::KeepsFailing(cause) => TurnResult::Parked(NeedsUser::Failed(cause)),
            CoderReply::CannotDo(reason) => {
                TurnResult::Parked(NeedsUser::Failed(format!("The model cannot do it: {reason}")))
            }
            CoderReply::Disputed(reason) if self.task.hidden_tests.have_failed() => {
                acceptance::give_up(self.task, "the model disputes the acceptance tests")?;
                let kept_at = self.task.hidden_tests.kept_at().unwrap_or_default();
                self.task.dispute = Some(format!(
                    "{}\nThe tests are kept: git show {kept_at}",
                    both_ends(&reason, MAX_NOTE_CHARS)
                ));
                self.submit(offer, false).await?
            }
            CoderReply::Disputed(reason) => TurnResult::Parked(NeedsUser::DisputedTest(format!(
                "The model disputes a test: {reason}"
            ))),
            CoderReply::Question(question) => TurnResult::Parked(NeedsUser::Question(question)),
            CoderReply::Aborted(reason) => {
                let cause = format!("The turn broke off: {reason}");
                TurnResult::Rejected {
                    feedback: cause.clone(),
                    cause,
                    tree: self.task.attempt.clone(),
                }
            }
            CoderReply::Exited(failure) => {
                let mut turn = self.submit(offer, false).await?;
                if let TurnResult::Rejected { cause, .. } = &mut turn {
                    cause.push_str(&format!("\n{failure}"));
                }
                turn
            }
            CoderReply::AtLimit => TurnResult::AtLimit,
            // A coder is offered no way to give these answers.
            CoderReply::Verdict(_) | CoderReply::Tests(_) => self.submit(offer, false).await?,
        };
        if let TurnResult::Rejected { feedback, .. } | TurnResult::Queried { feedback, .. } = &turn
        {
            self.task.note_rejection(feedback)?;
        }
        Ok(turn)
    }

    async fn follow(&mut self, outcome: Outcome, offer: Offer) -> Result<TurnResult> {
        match outcome {
            Outcome::Submit => self.submit(offer, false).await,
            Outcome::Settled => Ok(TurnResult::Accepted),
            Outcome::Rejected(rejection) => Ok(self.rejected(rejection)),
            Outcome::Parked(why) => Ok(TurnResult::Parked(why)),
        }
    }

    fn rejected(&self, rejection: Rejection) -> TurnResult {
        let cause = rejection.to_string();
        TurnResult::Rejected {
            cause,
            feedback: feedback(&[rejection]),
            tree: self.task.attempt.clone(),
        }
    }

    /// The attempt is only tests, and they fail.
    async fn wait_for_code(&mut self, offer: &Offer, failure: &str) -> Result<TurnResult> {
        match review(self.task, self.checks.workspace, offer, Subject::TestsFirst).await? {
            None => waiting::keep_for_later(self.task).map(|()| TurnResult::Accepted),
            Some(missing @ Rejection::NoReview(_)) => {
                Ok(TurnResult::Parked(NeedsUser::Unreviewed(unreviewed(&missing.to_string()))))
            }
            Some(rejection) => {
                self.coder.hear_checks(Some(failure));
                let cause = format!("{failure}\n{rejection}");
                Ok(TurnResult::Rejected {
                    feedback: cause.clone(),
                    cause,
                    tree: self.task.attempt.clone(),
                })
            }
        }
    }

    /// Hands in the attempt. The coder's word that the item is done already earns nothing, so that is
    /// judged like any change.
    async fn submit(&mut self, offer: Offer, says_already_done: bool) -> Result<TurnResult> {
        let task = &mut *self.task;
        let landing = match task.cx.journal.is_workers() {
            true => queue::enqueue(task, self.checks, &offer).await?,
            false => land(task, self.checks, &offer).await?,
        };
        let tree = task.attempt.clone();
        let rejections = match landing {
            Landing::Accepted => {
                if task.item.verify.is_some() || task.cx.verify().is_some() {
                    self.coder.hear_checks(None);
                }
                return Ok(TurnResult::Accepted);
            }
            Landing::Held(held) if task.has_turn_left && held.could_be_avoided() => {
                let advice = if task.merging.is_some() { merge::BEFORE_HOLD } else { BEFORE_HOLD };
                let feedback = format!("{}\n{advice}", feedback(&held.reasons));
                return Ok(TurnResult::Queried { feedback, tree, offer });
            }
            Landing::Held(held) => {
                // This is what has passed, so it is what `accept` is to land.
                task.attempt = held.accepted.tree.clone();
                return Ok(TurnResult::Parked(on_hold(*held)));
            }
            Landing::Rejected(rejections) => rejections,
        };
        let mut cause = Rejection::all(&rejections);
        let feedback = feedback(&rejections);
        let note = &offer.note;
        match rejections.first() {
            Some(Rejection::NoChange) if says_already_done => {
                let finding = "The model found it done already, which no check shows.";
                return Ok(TurnResult::Parked(NeedsUser::already_done(finding, note)));
            }
            Some(Rejection::Survivors(_)) => {
                return Ok(TurnResult::Queried { feedback, tree, offer });
            }
            Some(Rejection::FailedCheck(_)) if waiting::may_wait(task)? => {
                return self.wait_for_code(&offer, &cause).await;
            }
            Some(Rejection::FailedCheck(_)) => self.coder.hear_checks(Some(&cause)),
            _ => {}
        }
        if says_already_done {
            cause.push_str(&format!("\nThe model found it done already: {note}"));
        } else if matches!(rejections[..], [Rejection::NoChange]) && !note.is_empty() {
            cause.push_str(&format!("\nThe model says: {note}"));
        }
        Ok(TurnResult::Rejected { cause, feedback, tree: without_overreach(task, &rejections)? })
    }
}
