//! The one way to a tick, whoever made the change: judge, tick, commit.

use std::sync::Arc;

use super::commit::{Committed, MAX_REFORMATS, commit};
use super::judge::judge;
use super::message::Message;
use super::task::Task;
use super::waiting;
use crate::error::Result;
use crate::gates::{Accepted, Held, Rejection, Verdict};
use crate::plan::{Checklist, Kind, MayChange};
use crate::state::trailers::Trailers;
use crate::state::{Hold, ItemResult, Landed, Outcome, Parked, Pending, QueuedChange, RunEvent};

pub(super) enum Landing {
    /// It is committed or, in a worker's checkout, queued.
    Accepted,
    Held(Box<Held>),
    Rejected(Vec<Rejection>),
}

/// Commits the change that is in the checkout, or says why not. `note` is what its coder said of it.
pub(super) async fn land(task: &mut Task<'_>, note: &str) -> Result<Landing> {
    let mut rejection = Rejection::KeepsChanging;
    // A hook that reformats the files makes another change of it, which is judged again.
    for _ in 0..MAX_REFORMATS {
        let accepted = match judge(task).await? {
            Verdict::Accepted(accepted) => accepted,
            Verdict::Held(held) => return Ok(Landing::Held(held)),
            Verdict::Rejected(rejections) => return Ok(Landing::Rejected(rejections)),
        };
        let message = commit_message(task, &accepted, note)?;
        let committed = match tick(task, *accepted, note)? {
            Some(pending) => commit(task.cx, &mut task.transaction, &message, pending).await?,
            None => Committed::FilesChanged,
        };
        match committed {
            Committed::Yes => {
                for kept_at in task.waiting.present().filter_map(|tests| tests.commit.as_ref()) {
                    task.checkout.git.delete_ref(kept_at)?;
                }
                return Ok(Landing::Accepted);
            }
            Committed::FilesChanged => untick(task)?,
            Committed::Refused(result) => {
                untick(task)?;
                rejection = Rejection::FailedCommand(result);
                break;
            }
        }
    }
    waiting::bring_back(task)?;
    Ok(Landing::Rejected(vec![rejection]))
}

pub(super) fn on_hold(held: Held) -> Parked {
    let reasons = Rejection::all(&held.reasons);
    let cause = format!("Its checks pass, but only you can accept this. {reasons}");
    Parked { held: Some(Hold { is_disputed: false, edits: held.edits }), ..Parked::because(cause) }
}

/// Ticks the boxes and stages them. Returns `None` if the change itself has altered since the checks.
fn tick(task: &Task<'_>, accepted: Accepted, note: &str) -> Result<Option<Pending>> {
    let (git, state, companions) = (&task.checkout.git, task.checkout.state(), companions(task));
    let ids: Vec<_> = companions.iter().map(|tests| &tests.id).chain([&task.item.id]).collect();
    let ticked = state.progress.checklist.with_ticks(&ids)?;
    ticked.write(&task.checkout.checklist_file())?;
    let tree = task.transaction.snapshot.stage_again(&accepted.tree)?;
    if git.changed_paths(&accepted.tree, &tree)?.iter().any(|path| *path != state.checklist_path())
    {
        return Ok(None);
    }
    let head = state.progress.head.tree();
    let landed = Landed {
        files: git.changed_paths(&head, &tree)?,
        stat: git.run(&["diff-tree", "-M", "--shortstat", &head, &tree])?.trim().to_owned(),
        note: note.to_owned(),
        rung: task.rung.clone(),
        is_accepted: task.rests_on_decision(&accepted.landed),
        ..accepted.landed
    };
    let with = companions.into_iter().map(|tests| Outcome {
        ended_at: Some(jiff::Timestamp::now()),
        result: ItemResult::Done(Box::new(Landed {
            note: tests.note,
            rung: tests.rung,
            ..landed.clone()
        })),
        id: tests.id,
        text: tests.text,
        started_at: tests.started_at,
        used: tests.used,
    });
    Ok(Some(Pending {
        with: with.collect(),
        tree,
        checklist: ticked.text,
        baseline: Some(accepted.baseline),
        outcome: Some(task.outcome(ItemResult::Done(Box::new(landed)))),
        settles: None,
    }))
}

/// Keeps what a hook made of the checklist's layout, as long as it says the same.
fn untick(task: &Task<'_>) -> Result<()> {
    let known = &task.checkout.state().progress.checklist;
    let on_disk = Checklist::read(&task.checkout.checklist_file(), &known.reading);
    if let Ok(reformatted) = on_disk.and_then(|on_disk| on_disk.without_ticks_beyond(known))
        && known.is_kept_by(&reformatted)
        && reformatted.is_kept_by(known)
    {
        task.cx.journal.record(RunEvent::PlanChanged { checklist: Arc::new(reformatted) })?;
    }
    task.checkout.write_checklist()
}

/// The other items that the commit ticks: waiting tests, and the boxes that asked to see them fail.
fn companions(task: &Task<'_>) -> Vec<QueuedChange> {
    let checklist = &task.checkout.state().progress.checklist;
    let mut companions = Vec::new();
    for tests in task.waiting.present() {
        if tests.id != task.item.id {
            companions.push(tests.clone());
        }
        let mut before_code =
            checklist.following(&tests.id).iter().take_while(|item| item.kind != Kind::Work);
        if let Some(item) = before_code.find(|item| item.expects_failure())
            && !companions.iter().any(|other| other.id == item.id)
        {
            companions.push(QueuedChange {
                id: item.id.clone(),
                text: item.text.clone(),
                ..QueuedChange::default()
            });
        }
    }
    companions
}

fn commit_message(task: &Task<'_>, accepted: &Accepted, note: &str) -> Result<Message> {
    let (item, rules, companions) = (&task.item, task.rules(), companions(task));
    let mut body = Vec::new();
    if !note.is_empty() {
        body.push(format!("The model says: {note}"));
    }
    for tests in &companions {
        body.push(format!("This also ticks: {}", tests.text));
    }
    body.push(match &accepted.landed.passed[..] {
        [] => "No command has checked this.".to_owned(),
        checks => format!("Checked by `{}`.", checks.join("` and `")),
    });
    let mut steps = item.checks.clone();
    steps.retain(|check| rules.verify.as_ref() != Some(check));
    let trailers = Trailers {
        with: companions.into_iter().map(|tests| tests.id).collect(),
        evidence: Some(accepted.landed.evidence()),
        acceptance: accepted.landed.acceptance.clone(),
        check: item.verify.clone(),
        steps: match &steps[..] {
            [] => None,
            [only] => Some(only.clone()),
            several => Some(format!("({})", several.join(") && ("))),
        },
        is_accepted: task.rests_on_decision(&accepted.landed),
        tests_may_change: rules.may_change != MayChange::Nothing,
        ..Trailers::of_run(&task.checkout.state(), item.id.clone())
    };
    let mut files =
        task.checkout.git.changed_paths(task.transaction.base_tree(), &accepted.tree)?;
    files.retain(|path| *path != rules.checklist_path);
    Ok(Message {
        id: item.id.to_string(),
        title: item.text.clone(),
        files,
        body,
        trailers: Some(trailers),
    })
}
