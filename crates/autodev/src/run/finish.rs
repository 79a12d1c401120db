//! The end of a run: the definition of done, the docs, and verify on the final commit.

use codeauto_sys::fs::{if_exists, resolve, write_preserving};

use super::attempt::attempt;
use super::commit::{Committed, MAX_REFORMATS, commit};
use super::message::Message;
use super::prompts::judge_prompt;
use super::{RunContext, baseline, clean_copy};
use crate::check::{CommandResult, baseline_of};
use crate::checkout::{Checkout, Transaction};
use crate::coder::Judgement;
use crate::error::{At, Result};
use crate::plan::{Checklist, Item, Role};
use crate::report::docs;
use crate::state::reporter::Tone;
use crate::state::{Pending, Phase, RunEvent, RunView};

/// With every box ticked, returns what still stands in the way of completion.
pub(super) async fn finish(cx: &RunContext, checkout: &Checkout) -> Result<Option<String>> {
    let mut obstacle = find_undone_item(cx, checkout).await?;
    if obstacle.is_none() && cx.config.only.is_empty() {
        obstacle = meet_definition(cx, checkout).await?;
    }
    write_docs(cx, checkout, obstacle.as_deref()).await?;
    if is_tree_left_dirty(cx) {
        return Ok(obstacle);
    }
    let verify = async |transaction: &mut Transaction<'_>| baseline::verify(cx, transaction).await;
    let baseline = baseline_of(clean_copy::check_head(cx, checkout, verify).await?.as_ref());
    if baseline.is_red {
        obstacle = Some(format!("verify is red on the final commit. {}", baseline.output));
    }
    cx.journal.record(RunEvent::BaselineTaken { baseline })?;
    Ok(obstacle)
}

/// A later item may have broken an earlier one in a way that only its own check sees.
async fn find_undone_item(cx: &RunContext, checkout: &Checkout) -> Result<Option<String>> {
    let progress = &cx.state().progress;
    let (mut titles, mut checks) = (Vec::new(), Vec::new());
    for (outcome, landed) in progress.landed() {
        if let Some(Item { text, verify: check @ Some(command), .. }) =
            progress.checklist.item(&outcome.id)
            && landed.commit != progress.head
            && *check != cx.config.verify_command
        {
            titles.push(text);
            checks.push(command.clone());
        }
    }
    Ok(first_failure(cx, checkout, &checks).await?.map(|(index, failure)| {
        format!(
            "later work has undone \"{}\". Clear its box to have it redone, or remove its check if that is out of date.\n{failure}",
            titles[index]
        )
    }))
}

/// The first of `checks` that fails on the head, with its index.
async fn first_failure(
    cx: &RunContext,
    checkout: &Checkout,
    checks: &[String],
) -> Result<Option<(usize, CommandResult)>> {
    if checks.is_empty() {
        return Ok(None);
    }
    let run_all = async |transaction: &mut Transaction<'_>| {
        for (index, check) in checks.iter().enumerate() {
            let result = transaction.check(check).await?.result;
            if !result.has_passed() {
                return Ok(Some((index, result)));
            }
        }
        Ok(None)
    };
    clean_copy::check_head(cx, checkout, run_all).await
}

/// Returns why completion is withheld. If the definition of done is not met, the model gets one round.
async fn meet_definition(cx: &RunContext, checkout: &Checkout) -> Result<Option<String>> {
    let mut judgement = judge_definition(cx, checkout).await?;
    if let Some(Judgement::Unmet(reason)) = &judgement
        && cx.state().progress.iteration < cx.config.max_iterations
    {
        let item = Item {
            details: format!("Every item is done, but this is still wanting: {reason}"),
            checks: commands_of_criteria(&cx.state().progress.checklist),
            ..Item::definition_of_done()
        };
        let id = item.id.clone();
        attempt(cx, checkout, item).await?;
        if !cx.state().progress.is_parked(&id) {
            judgement = judge_definition(cx, checkout).await?;
            if let Some(undone) = find_undone_item(cx, checkout).await? {
                return Ok(Some(undone));
            }
        }
    }
    Ok(match judgement {
        None | Some(Judgement::Met(_)) => None,
        Some(Judgement::Unmet(reason)) => Some(format!("done_when is not met: {reason}")),
        Some(Judgement::Unknown(reason)) => {
            Some(format!("done_when could not be judged: {reason}"))
        }
    })
}

fn commands_of_criteria(checklist: &Checklist) -> Vec<String> {
    let checks = checklist.criteria.iter().filter(|criterion| criterion.role == Role::Check);
    checks.flat_map(|criterion| criterion.commands.clone()).collect()
}

/// Commands settle what they can, and a model the rest. `None` if the commands pass and that is all.
async fn judge_definition(cx: &RunContext, checkout: &Checkout) -> Result<Option<Judgement>> {
    cx.journal.record(RunEvent::Judged { reason: None })?;
    let checklist = &cx.state().progress.checklist;
    if let Some((_, failure)) =
        first_failure(cx, checkout, &commands_of_criteria(checklist)).await?
    {
        return Ok(Some(Judgement::Unmet(failure.to_string())));
    }
    let mut conditions = Vec::from_iter(cx.config.done_when.as_deref());
    for criterion in &checklist.criteria {
        if !matches!(criterion.role, Role::Check | Role::Person(_)) {
            conditions.push(&criterion.text);
        }
    }
    if conditions.is_empty() {
        return Ok(None);
    }
    cx.journal.enter(Phase::Judge)?;
    let prompt = judge_prompt(cx, checkout, &conditions.join("\n"))?;
    let head = cx.state().progress.head.tree();
    let judgement = cx.agents(checkout, &cx.models.main).judge(&prompt, &head).await?;
    if let Judgement::Met(reason) = &judgement {
        cx.journal.record(RunEvent::Judged { reason: Some(reason.clone()) })?;
    }
    Ok(Some(judgement))
}

fn is_tree_left_dirty(cx: &RunContext) -> bool {
    cx.config.leaves_failure_in_tree() && cx.state().progress.parked_in_a_row > 0
}

/// Docs that cannot be committed are a warning: they take nothing from the work.
pub(super) async fn write_docs(
    cx: &RunContext,
    checkout: &Checkout,
    obstacle: Option<&str>,
) -> Result<()> {
    let Some(folder) = cx.config.docs.as_ref().filter(|_| !is_tree_left_dirty(cx)) else {
        return Ok(());
    };
    let mut transaction = checkout.begin()?;
    cx.journal.enter(Phase::Document)?;
    let mut written = Vec::new();
    for (name, section) in docs::sections(&RunView::new(&cx.state()), obstacle) {
        let path = format!("{}{folder}/{name}", cx.location.folder);
        if write_doc(cx, &transaction, &path, &section)? {
            written.push(path);
        }
    }
    if !written.is_empty() && commit_docs(cx, &mut transaction, &written).await? {
        let head = &cx.state().progress.head;
        cx.reporter.tell(
            Tone::Good,
            format!("✓ {head:.7} TASKS.md, VALIDATION.md and RISKS.md in {folder}"),
        );
    } else {
        transaction.snapshot.archive_and_reset("Docs that were not committed")?;
    }
    transaction.snapshot.close()
}

/// Returns whether the file changed.
fn write_doc(
    cx: &RunContext,
    transaction: &Transaction<'_>,
    path: &str,
    section: &str,
) -> Result<bool> {
    let git = &transaction.checkout.git;
    let file = git.root.join(path);
    let is_ours_to_write = resolve(&file).at(&file)? == file
        && !transaction.snapshot.users_files().contains(path)
        && !git.is_ignored(path);
    let old = if_exists(std::fs::read(&file)).at(&file)?.unwrap_or_default();
    let Some(new) = docs::with_section(&old, section).filter(|_| is_ours_to_write) else {
        cx.reporter.warn(format!(
            "{path} is left alone: it is uncommitted, ignored, a link or not UTF-8."
        ));
        return Ok(false);
    };
    if new != old {
        write_preserving(&file, &new).at(&file)?;
    }
    Ok(new != old)
}

/// Returns whether there is a commit. No check has seen it, so it may hold nothing but the docs.
async fn commit_docs(
    cx: &RunContext,
    transaction: &mut Transaction<'_>,
    written: &[String],
) -> Result<bool> {
    let git = &transaction.checkout.git;
    for _ in 0..MAX_REFORMATS {
        let tree = transaction.snapshot.stage()?;
        let files = git.changed_paths(transaction.base_tree(), &tree)?;
        let is_written =
            |path: &String| written.iter().any(|doc| git.root.join(doc) == git.root.join(path));
        if let Some(other) = files.iter().find(|path| !is_written(path)) {
            cx.reporter.warn(format!("The docs are not committed: a hook changed {other} too."));
            break;
        }
        let progress = &cx.state().progress;
        let (checklist, baseline) = (progress.checklist.text.clone(), progress.baseline.clone());
        let pending = Pending { tree, checklist, baseline, ..Pending::default() };
        let message = Message {
            id: "docs".to_owned(),
            title: "Record tasks, validation and risks".to_owned(),
            files,
            body: vec![format!(
                "What became of each item of {}, and what checked it.",
                cx.config.prd_path
            )],
            trailers: None,
        };
        match commit(cx, transaction, &message, pending).await? {
            Committed::Yes => return Ok(true),
            Committed::FilesChanged => {}
            Committed::Refused(result) => {
                cx.reporter.warn(format!("The docs are not committed: {result}"));
                break;
            }
        }
    }
    Ok(false)
}
