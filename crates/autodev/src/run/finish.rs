//! The end of a run: the definition of done, the docs, and verify on the final commit.

use std::sync::Arc;

use super::attempt::attempt;
use super::baseline;
use super::checks::Checks;
use super::commit::commit_own;
use super::context::RunContext;
use super::message::Message;
use super::prompts::judge_prompt;
use super::workspaces::Workspaces;
use crate::check::{CheckRunner, CommandResult};
use crate::coder::Judgement;
use crate::disk;
use crate::error::Result;
use crate::git::{TreeId, names, trees};
use crate::plan::{Checklist, Item};
use crate::report::{RunView, docs};
use crate::reporter::Tone;
use crate::state::checks::{self, When};
use crate::state::{Effect, Phase, RunEvent};
use crate::workspace::Workspace;

/// With every box ticked, returns what still stands in the way of completion.
pub(super) async fn finish(cx: &RunContext, own: &mut Workspaces) -> Result<Option<String>> {
    let mut obstacle = find_undone_item(cx, &mut own.checks).await?;
    if obstacle.is_none() && cx.config.only.is_empty() {
        obstacle = meet_definition(cx, own).await?;
    }
    if obstacle.is_none() {
        obstacle = pass_slow_checks(cx, own).await?;
    }
    write_docs(cx, &mut own.checks, obstacle.as_deref()).await?;
    let base = cx.base(&mut own.checks)?;
    let verified = baseline::verify(cx, &mut Checks::new(cx, &mut own.checks), &base).await?;
    let baseline = baseline::of(cx, &base, verified.as_ref())?;
    if baseline.is_red {
        obstacle = Some(format!("verify is red on the final commit. {}", baseline.output));
    }
    cx.journal.record(RunEvent::BaselineTaken { baseline: Arc::new(baseline) })?;
    Ok(obstacle)
}

/// A later item may have broken an earlier one in a way that only its own check sees.
async fn find_undone_item(cx: &RunContext, workspace: &mut Workspace) -> Result<Option<String>> {
    let state = cx.state();
    for (id, landed) in state.landed() {
        if let Some(Item { text, verify: check @ Some(command), .. }) = state.plan.item(id)
            && landed.commit != state.progress.head
            && *check != cx.verify()
            && let Some(failure) = failure_of(cx, workspace, command).await?
        {
            return Ok(Some(format!(
                "later work has undone \"{text}\". Clear its box to have it redone, or remove its check if that is out of date.\n{failure}"
            )));
        }
    }
    Ok(None)
}

/// Returns why completion is withheld. If a check fails that runs only now, the model gets one round.
async fn pass_slow_checks(cx: &RunContext, own: &mut Workspaces) -> Result<Option<String>> {
    let mut failures = String::new();
    for command in checks::commands(cx.state().project_checks(), &When::AtEnd) {
        failures.extend(
            failure_of(cx, &mut own.checks, &command).await?.map(|it| it.explanation() + "\n"),
        );
    }
    if failures.is_empty() {
        return Ok(None);
    }
    if cx.state().progress.iteration < cx.config.max_iterations && !cx.config.no_redo {
        let details =
            format!("Every item is done. This passed before the run, and fails now:\n{failures}");
        let item = Item { details, ..Item::slow_checks() };
        let id = item.id.clone();
        attempt(cx, own, item).await?;
        let state = cx.state();
        if state.state_of(&id).landed().is_some_and(|landed| landed.commit == state.progress.head) {
            return find_undone_item(cx, &mut own.checks).await;
        }
    }
    Ok(Some(format!("a check of the project's fails on the final commit. {}", failures.trim_end())))
}

/// How `command` fails on the head, if it does.
async fn failure_of(
    cx: &RunContext,
    workspace: &mut Workspace,
    command: &str,
) -> Result<Option<CommandResult>> {
    let base = cx.base(workspace)?;
    // An earlier check must not leave anything for this one.
    workspace.check_out_files(&base)?;
    let result = Checks::new(cx, workspace).run_with_retry(&base, command).await?.result;
    Ok((!result.has_passed()).then_some(result))
}

/// Returns why completion is withheld. If the definition of done is not met, the model gets one round.
async fn meet_definition(cx: &RunContext, own: &mut Workspaces) -> Result<Option<String>> {
    let mut judgement = judge_definition(cx, &mut own.checks).await?;
    if let Some(Judgement::Unmet(reason)) = &judgement
        && cx.state().progress.iteration < cx.config.max_iterations
    {
        let item = Item {
            details: format!("Every item is done, but this is still wanting: {reason}"),
            ..Item::definition_of_done()
        };
        let id = item.id.clone();
        attempt(cx, own, item).await?;
        if cx.state().state_of(&id).need().is_none() {
            judgement = judge_definition(cx, &mut own.checks).await?;
            if let Some(undone) = find_undone_item(cx, &mut own.checks).await? {
                return Ok(Some(undone));
            }
        }
    }
    Ok(match judgement {
        None | Some(Judgement::Met { .. }) => None,
        Some(Judgement::Unmet(reason)) => Some(format!("done_when is not met: {reason}")),
        Some(Judgement::Unknown(reason)) => {
            Some(format!("done_when could not be judged: {reason}"))
        }
    })
}

/// `None` if there is no definition of done.
async fn judge_definition(cx: &RunContext, workspace: &mut Workspace) -> Result<Option<Judgement>> {
    cx.journal.record(RunEvent::Judged { reason: None })?;
    let plan = &cx.state().plan;
    let mut conditions = Vec::from_iter(cx.config.done_when.as_deref());
    for criterion in &plan.criteria {
        if criterion.for_person.is_none() {
            conditions.push(&criterion.text);
        }
    }
    if conditions.is_empty() {
        return Ok(None);
    }
    cx.journal.enter(Phase::Judge)?;
    let prompt = judge_prompt(cx, &conditions.join("\n"))?;
    let base = cx.base(workspace)?;
    workspace.show(&base)?;
    let judgement = cx.agents(workspace, &cx.models.main)?.judge(&prompt, &base).await?;
    if let Judgement::Met { review, .. } = &judgement {
        cx.journal.record(RunEvent::Judged { reason: Some(review.reason.clone()) })?;
    }
    Ok(Some(judgement))
}

/// Docs that cannot be committed are a warning: they take nothing from the work.
pub(super) async fn write_docs(
    cx: &RunContext,
    workspace: &mut Workspace,
    obstacle: Option<&str>,
) -> Result<()> {
    let Some(folder) = &cx.config.docs else { return Ok(()) };
    cx.journal.enter(Phase::Document)?;
    let state = cx.state();
    let base = cx.base(workspace)?;
    workspace.check_out_files(&base)?;
    let mut work = base.clone();
    for (name, section) in docs::sections(&RunView::new(&state), obstacle) {
        let path = format!("{}{folder}/{name}", cx.location.folder);
        match with_doc(workspace, &work, &path, &section)? {
            Some(tree) => work = tree,
            None => cx
                .reporter
                .warn(format!("{path} is left alone: it is ignored, a link or not UTF-8.")),
        }
    }
    if work == base {
        return Ok(());
    }
    let message = Message {
        id: "docs".to_owned(),
        title: "Record tasks, validation and risks".to_owned(),
        files: cx.repo().git.changed_paths(&base, &work)?,
        body: vec![format!(
            "What became of each item of {}, and what checked it.",
            cx.config.prd_path
        )],
        trailers: None,
    };
    let plan = Checklist::clone(&state.plan);
    let mut checks = Checks::new(cx, workspace);
    match commit_own(cx, &mut checks, work, plan, &message, Effect::Documents, None).await? {
        Some(rejection) => cx.reporter.warn(format!("The docs are not committed: {rejection}")),
        None => {
            let head = &cx.state().progress.head;
            let note = format!("✓ {head:.7} TASKS.md, VALIDATION.md and RISKS.md in {folder}");
            cx.reporter.tell(Tone::Good, note);
        }
    }
    Ok(())
}

/// `tree`, with our section in the file at `path`. `None` if that file is not ours to write.
fn with_doc(
    workspace: &Workspace,
    tree: &TreeId,
    path: &str,
    section: &str,
) -> Result<Option<TreeId>> {
    let git = workspace.git();
    let file = names::below(workspace.root(), path);
    if file.is_symlink() || disk::is_blocked(workspace.root(), &file) || git.is_ignored(path) {
        return Ok(None);
    }
    let old = git.read_filtered(tree, path)?.unwrap_or_default();
    docs::with_section(&old, section).map(|new| trees::with_file(git, tree, path, &new)).transpose()
}
