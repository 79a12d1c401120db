//! Tries all that a night depends on, where the run uses it, before any token is spent.

use std::time::Duration;

use codeauto_core::internal::text::count;

use super::commit::{at_root, choose_message, shell_words};
use super::message::Message;
use super::pool::Worker;
use super::recover::Recovery;
use super::{RunContext, baseline, start};
use crate::check::{Checker, CommandResult};
use crate::checkout::{Checkout, Transaction};
use crate::coder::{Model, ModelKind};
use crate::error::{Error, Result, refuse};
use crate::gates::canary::{self, Coverage};
use crate::git::hook_in;
use crate::plan::{ItemId, programs_of};
use crate::state::trailers::Trailers;
use crate::state::{Phase, RunEvent};

const SIGNING_TIMEOUT: Duration = Duration::from_secs(10);

/// Returns what was tried, and how it fared. All that the user has to change is refused at once.
pub(super) async fn get_ready(
    cx: &RunContext,
    checkout: &Checkout,
) -> Result<Vec<(String, String)>> {
    let mut findings = try_coders(cx, checkout).await?;
    prepare(cx, checkout).await?;
    warn_of_plan(cx);
    let outcomes = [
        ("Sandbox", try_sandbox(&checkout.checker)),
        ("Signing", try_signing(checkout).await),
        ("Programs", try_programs(cx, checkout).await),
        ("Verify", try_verify(cx, checkout).await),
        ("Hooks", try_hooks(cx, checkout).await),
    ];
    let mut problems = Vec::new();
    for (name, outcome) in outcomes {
        match outcome {
            Ok(finding) => findings.push((name.to_owned(), finding)),
            Err(Error::Refused(problem)) => problems.push(problem),
            Err(error) => return Err(error),
        }
    }
    if !problems.is_empty() {
        return refuse(problems.join("\n\n"));
    }
    Ok(findings)
}

/// The outside coders need no checkout for this, so a missing login is found before a long setup.
async fn try_coders(cx: &RunContext, checkout: &Checkout) -> Result<Vec<(String, String)>> {
    let (mut findings, mut codes_here) = (Vec::new(), false);
    for model in cx.models.all() {
        if let ModelKind::Outside(program) = &model.kind
            && start::needs_models(&cx.state())
        {
            let mut agents = cx.agents(checkout, model);
            agents.builder = agents.builder.worktree(cx.origin.workspace());
            agents.git = cx.origin.clone();
            findings.push(("Coder".to_owned(), agents.try_program(program).await?));
            codes_here |= cx.models.ladder.iter().any(|(rung, _)| rung.kind == model.kind);
        }
    }
    for (model, _) in cx.models.ladder.iter().filter(|_| cx.config.names_rungs()) {
        if let ModelKind::BuiltIn(_) = model.kind {
            findings.push(("Coder".to_owned(), describe_built_in(cx, model)?));
        }
    }
    if codes_here && cx.location.worktree.is_none() {
        cx.reporter.note(
            "What you change here during an outside coder's turn counts as its work. To go on working, use --worktree.",
        );
    }
    Ok(findings)
}

/// A name that is mistyped is taken for a model, and would fail only when an item first gets to it.
fn describe_built_in(cx: &RunContext, model: &Model) -> Result<String> {
    let (settings, name) = (model.apply(cx.builder.clone()).survey()?.0, &model.name);
    if settings.model == *name && settings.facts.price.is_none() {
        cx.reporter.warn(format!(
            "{name} is neither in the setting models nor a model that codeauto knows, so the provider is asked for it by that name."
        ));
    }
    Ok(format!("{name} is the built-in agent, with the model {}", settings.model))
}

/// Each step can be repeated after a crash.
async fn prepare(cx: &RunContext, checkout: &Checkout) -> Result<()> {
    if !cx.state().progress.is_prepared {
        cx.journal.enter(Phase::Setup)?;
        checkout.create(&cx.origin)?;
        cx.journal.record(RunEvent::CheckedOut)?;
    }
    if cx.state().progress.needs_setup {
        cx.journal.enter(Phase::Setup)?;
        if let Some(setup) = &cx.config.setup_command {
            checkout.run_setup(setup).await?;
        }
        cx.journal.record(RunEvent::SetupPassed)?;
    }
    Ok(())
}

fn warn_of_plan(cx: &RunContext) {
    let (config, progress) = (&cx.config, &cx.state().progress);
    for warning in &progress.checklist.warnings {
        cx.reporter.warn(format!("{}, {warning}", config.prd_path));
    }
    let open = progress.checklist.open_items();
    let work = open.filter(|item| item.kind.needs_model() && config.wants(&item.id)).count();
    let allowed = config.max_iterations.saturating_sub(progress.iteration);
    if work > allowed as usize {
        cx.reporter.warn(format!(
            "{} to do, and --max-iterations allows {allowed} more.",
            count(work, "item")
        ));
    }
}

fn try_sandbox(Checker { shell, workspace, reporter, .. }: &Checker) -> Result<String> {
    if let Err(error) = shell.command("true", workspace) {
        return refuse(format!("no command can be started: {error}"));
    }
    if !shell.is_sandboxed() {
        reporter.warn(format!("Sandbox: {}", shell.describe_sandbox()));
    }
    Ok(shell.describe_sandbox())
}

async fn try_signing(checkout: &Checkout) -> Result<String> {
    if !checkout.git.signs_commits() {
        return Ok("commits are not signed".to_owned());
    }
    let checker = Checker { timeout: SIGNING_TIMEOUT, ..at_root(checkout, false) };
    // Without `user.signingkey` the committer's name selects the key, so that must be the user's.
    let result =
        checker.run_as_user("signing", "git commit-tree -S -m probe 'HEAD^{tree}'").await?;
    if !result.has_passed() {
        return refuse(format!(
            "commit signing does not work unattended. Unlock the key in an agent, or run git config commit.gpgSign false here.\n{}",
            result.output.trim_end()
        ));
    }
    Ok("works unattended".to_owned())
}

/// No change to the project would bring a missing program, so that is not for the model to mend.
async fn try_programs(cx: &RunContext, checkout: &Checkout) -> Result<String> {
    let (mut problems, mut tried) = (Vec::new(), Vec::new());
    for item in cx.state().progress.checklist.open_items().filter(|item| cx.config.wants(&item.id))
    {
        for program in item.verify.iter().flat_map(|check| programs_of(check)) {
            // A script that is named by its path may be what the item is to write.
            if program.contains('/') || tried.contains(&program) {
                continue;
            }
            if !checkout.checker.has_program(&program).await? {
                problems.push(format!(
                    "{program} is not installed, and the check of \"{}\" needs it. Install it, or change that line of {}.",
                    item.text, cx.config.prd_path
                ));
            }
            tried.push(program);
        }
    }
    if !problems.is_empty() {
        return refuse(problems.join("\n"));
    }
    Ok("all that the items' checks need are installed".to_owned())
}

async fn try_verify(cx: &RunContext, checkout: &Checkout) -> Result<String> {
    if cx.state().progress.baseline.is_none() {
        baseline::take(cx, checkout).await?;
    }
    let Some(verify) = &cx.config.verify_command else {
        cx.reporter
            .warn("There is no verify command, so the run is unverified. Give one with --verify.");
        return Ok("none".to_owned());
    };
    if cx.state().progress.is_red() {
        return Ok(format!("`{verify}` fails, so making it pass is the first piece of work"));
    }
    make_sure_of_copies(cx, checkout).await?;
    Ok(format!("`{verify}` passes"))
}

/// Makes sure, once verify is green, that it works in the run's copies and tests their sources.
pub(super) async fn make_sure_of_copies(cx: &RunContext, checkout: &Checkout) -> Result<()> {
    let progress = &cx.state().progress;
    if progress.has_tried_copy || progress.baseline.is_none() || progress.is_red() {
        return Ok(());
    }
    if cx.location.worktree.is_some() {
        try_canary(cx, checkout).await?;
    } else if cx.config.parallel > 1 {
        let tried = try_worker(cx, &mut Worker::new(cx, checkout, 1)?).await;
        Recovery::of(cx, checkout).remove_workers()?;
        tried?;
    } else {
        return Ok(());
    }
    cx.journal.record(RunEvent::CopyTried)
}

/// Makes a worker's checkout, and refuses it unless verify passes there and tests its sources.
pub(super) async fn try_worker(cx: &RunContext, worker: &mut Worker) -> Result<()> {
    worker.catch_up(cx.state()).await?;
    let mut transaction = worker.checkout.begin()?;
    let verified = baseline::verify(cx, &mut transaction).await?;
    transaction.close()?;
    if let Some(failure) = verified.filter(|result| !result.has_passed()) {
        return refuse(format!(
            "verify passes here, but not in a worker's checkout, which has none of your untracked files. Give a --setup that provides them, or leave out --parallel.\n{failure}"
        ));
    }
    try_canary(cx, &worker.checkout).await
}

async fn try_canary(cx: &RunContext, checkout: &Checkout) -> Result<()> {
    let Some(verify) = &cx.config.verify_command else { return Ok(()) };
    let mut transaction = checkout.begin()?;
    let tree = transaction.base_tree().clone();
    let coverage = canary::try_verify(&cx.origin, &tree, verify, &mut transaction).await?;
    transaction.close()?;
    match coverage {
        Coverage::Covered => {}
        Coverage::Uncovered(warning) => cx.reporter.warn(warning),
        Coverage::Elsewhere(problem) => return refuse(problem),
    }
    Ok(())
}

/// The hooks are run by themselves: a commit would set off `post-commit`, which may push.
async fn try_hooks(cx: &RunContext, checkout: &Checkout) -> Result<String> {
    let (folder, state) = (checkout.git.path_of("hooks")?, cx.state());
    let mut hooks = vec!["pre-commit", "commit-msg"];
    hooks.retain(|name| hook_in(&folder, name).is_some());
    if hooks.is_empty() {
        return Ok("none".to_owned());
    }
    cx.journal.enter(Phase::Baseline)?;
    let mut transaction = checkout.begin()?;
    let message = Message {
        id: "example".to_owned(),
        title: "Add an example".to_owned(),
        files: vec!["example".to_owned()],
        body: vec!["This message only tries the hook.".to_owned()],
        trailers: Some(Trailers::of_run(&state, ItemId::new("example"))),
    };
    let (text, refusal) = choose_message(cx, &transaction, &message).await?;
    let subject = text.lines().next().unwrap_or_default();
    let mut problems = Vec::new();
    if let Some(refusal) = refusal {
        problems.push(format!(
            "the commit-msg hook refuses \"{subject}\". Give a format that it takes, such as --commit-format 'ABC-1 {{title}}'.\n{refusal}"
        ));
    }
    // A hook that runs the tests fails for as long as verify does.
    if state.progress.baseline.as_ref().is_some_and(|baseline| !baseline.is_red)
        && let Some(failure) = try_pre_commit(&mut transaction).await?
    {
        problems.push(format!(
            "the pre-commit hook fails before any change, so nothing could be committed. Mend that first.\n{failure}"
        ));
    }
    transaction.restore_protected()?;
    transaction.close()?;
    if !problems.is_empty() {
        return refuse(problems.join("\n\n"));
    }
    Ok(format!("{} passed, with subjects such as \"{subject}\"", hooks.join(" and ")))
}

/// Runs the hook on a tick alone, and returns how it failed.
async fn try_pre_commit(transaction: &mut Transaction<'_>) -> Result<Option<CommandResult>> {
    let Some(hook) = hook_in(transaction.snapshot.hooks(), "pre-commit") else { return Ok(None) };
    let (checkout, script) = (transaction.checkout, shell_words([&*hook.to_string_lossy()])?);
    let checklist = &checkout.state().progress.checklist;
    if let Some(first) = checklist.open_items().next() {
        checklist.with_ticks(&[&first.id])?.write(&checkout.checklist_file())?;
    }
    // A formatter fails once, having mended the files.
    let mut failure = None;
    for _ in 0..2 {
        transaction.snapshot.stage()?;
        let result = at_root(checkout, true).run_as_user("pre-commit", &script).await?;
        failure = (!result.has_passed()).then_some(result);
        if failure.is_none() {
            break;
        }
    }
    let (status, base) = (transaction.snapshot.status()?, transaction.base_tree().clone());
    transaction.snapshot.accept_ignored_files(&status)?;
    transaction.switch_to(&base)?;
    checkout.write_checklist()?;
    Ok(failure)
}
