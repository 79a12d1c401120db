//! Tries all that a night depends on, where the run uses it, before any token is spent.

use codeauto_core::internal::text::count;

use super::checks::Checks;
use super::consent::Consent;
use super::context::RunContext;
use super::message::Message;
use super::preparation::prepare;
use super::{adoption, application, baseline, review, secrets, start, uncommitted};
use crate::check::{CheckRun, Checker};
use crate::coder::{Model, ModelKind};
use crate::error::{Error, Result, refuse};
use crate::gates::canary::{self, Coverage};
use crate::git::TreeId;
use crate::plan::{ItemId, programs_of};
use crate::state::trailers::Trailers;
use crate::state::{Phase, RunEvent};
use crate::workspace::{IncludeList, OpenSeal, Workspace};

/// Returns what was tried, and how it fared. All that the user has to change is refused at once.
pub(super) async fn get_ready(
    cx: &RunContext,
    workspace: &mut Workspace,
    consent: &Consent,
    users_changes: &[String],
) -> Result<Vec<(String, String)>> {
    cx.journal.enter(Phase::Setup)?;
    // The workspace may have the files from the last run, and an outside coder is about to be tried in it.
    secrets::mask(cx, &IncludeList::read(cx.origin())?.files)?;
    workspace.check_out_files(&cx.repo().tree_of_commit(&cx.state().progress.head)?)?;
    let mut base = cx.base(workspace)?;
    let sandbox = try_sandbox(cx, &workspace.checker()?, consent).await?;
    if !users_changes.is_empty() {
        uncommitted::commit(cx, workspace, users_changes).await?;
        base = cx.base(workspace)?;
    }
    let mut findings = try_coders(cx, workspace).await?;
    warn_of_plan(cx);
    // What an outside coder was refused in its trial says nothing of the setup.
    cx.record_refusals(cx.refusals.take())?;
    let verified = prepare(cx, workspace, &base, consent).await;
    findings.push(("Setup".to_owned(), workspace.setup().unwrap_or("none".to_owned())));
    findings.push(("Sandbox".to_owned(), sandbox));
    // No verify command could pass without them, and no item could mend that.
    if !matches!(verified, Err(Error::Failed(_) | Error::Halted)) {
        findings
            .push(("Services".to_owned(), application::try_services(cx, workspace, &base).await?));
    }
    let browser = application::try_browser(cx, workspace, &base).await?;
    findings.extend(browser.map(|finding| ("Browser".to_owned(), finding)));
    let outcomes = [
        ("Signing", try_signing(cx, &base).await),
        ("Programs", try_programs(cx, workspace).await),
        ("Verify", try_verify(cx, workspace, &base, verified).await),
        ("Hooks", try_hooks(cx, workspace, &base).await),
    ];
    let mut problems = Vec::new();
    for (name, outcome) in outcomes {
        match outcome {
            Ok(finding) => findings.push((name.to_owned(), finding)),
            Err(Error::Refused(problem)) => problems.push(problem),
            Err(error) => return Err(error),
        }
    }
    cx.record_refusals(cx.refusals.take())?;
    for refusal in &cx.state().progress.refusals {
        findings
            .push(("Refused".to_owned(), format!("{refusal}. To allow it: {}", refusal.line())));
    }
    if !problems.is_empty() {
        return refuse(problems.join("\n\n"));
    }
    adoption::adopt_at_start(cx, workspace, &base).await?;
    findings.extend(
        cx.state().project_checks().iter().map(|check| ("Check".to_owned(), check.to_string())),
    );
    Ok(findings)
}

/// This comes before the setup, so that a missing login is not found after a long install.
async fn try_coders(cx: &RunContext, workspace: &mut Workspace) -> Result<Vec<(String, String)>> {
    let mut findings = Vec::new();
    for model in cx.models.all() {
        if let ModelKind::Outside(program) = &model.kind
            && start::needs_models(&cx.state())
        {
            let base = cx.base(workspace)?;
            workspace.show(&base)?;
            let finding = cx.agents(workspace, model)?.try_program(program).await?;
            findings.push(("Coder".to_owned(), finding));
        }
    }
    let is_outside = |model: &&Model| matches!(model.kind, ModelKind::Outside(_));
    if let Some(model) = cx.models.reviewer.as_ref().filter(is_outside)
        && start::needs_models(&cx.state())
    {
        findings.push(("Reviewer".to_owned(), review::try_out(cx, workspace, model).await?));
    }
    for (model, _) in cx.models.ladder.iter().filter(|_| cx.config.names_rungs()) {
        if let ModelKind::BuiltIn(_) = model.kind {
            findings.push(("Coder".to_owned(), describe_built_in(cx, model)?));
        }
    }
    Ok(findings)
}

/// A name that is mistyped is taken for a model, and would fail only when an item first gets to it.
fn describe_built_in(cx: &RunContext, model: &Model) -> Result<String> {
    let name = &model.name;
    let settings = model.apply(cx.builder.clone()).survey()?.0;
    if settings.model == *name && settings.facts.price.is_none() {
        cx.reporter.warn(format!(
            "{name} is neither in the setting models nor a model that codeauto knows, so the provider is asked for it by that name."
        ));
    }
    Ok(format!("{name} is the built-in agent, with the model {}", settings.model))
}

fn warn_of_plan(cx: &RunContext) {
    let config = &cx.config;
    let state = cx.state();
    for warning in &state.plan.warnings {
        cx.reporter.warn(format!("{}, {warning}", config.prd_path));
    }
    let open = state.plan.open_items();
    let work = open.filter(|item| config.wants(&item.id)).count();
    let allowed = config.max_iterations.saturating_sub(state.progress.iteration);
    if work > allowed as usize {
        let work = count(work, "item");
        cx.reporter.warn(format!("{work} to do, and --max-iterations allows {allowed} more."));
    }
}

async fn try_sandbox(cx: &RunContext, checker: &Checker, consent: &Consent) -> Result<String> {
    let Checker { shell, workspace, reporter, .. } = checker;
    if let Err(error) = shell.command("true", workspace) {
        return refuse(format!("no command can be started: {error}"));
    }
    if let Some(open) = OpenSeal::of(shell, cx.origin().git.host())? {
        if !consent.ask(cx, open.question()).await? {
            return refuse(open.refusal());
        }
        open.accept()?;
    }
    if !shell.sandbox.is_enforced() {
        reporter.warn(format!("Sandbox: {}", shell.sandbox.describe()));
    }
    Ok(shell.sandbox.describe())
}

async fn try_signing(cx: &RunContext, base: &TreeId) -> Result<String> {
    if !cx.repo().signs_commits {
        return Ok("commits are not signed".to_owned());
    }
    cx.repo().commit(base, &[&cx.state().progress.head], b"This only tries the key.").await?;
    Ok("works unattended".to_owned())
}

/// No change to the project would bring a missing program, so that is not for the model to mend.
async fn try_programs(cx: &RunContext, workspace: &mut Workspace) -> Result<String> {
    let mut problems = Vec::new();
    let mut tried = Vec::new();
    for item in cx.state().plan.open_items().filter(|item| cx.config.wants(&item.id)) {
        for program in item.verify.iter().flat_map(|check| programs_of(check)) {
            // A script that is named by its path may be what the item is to write.
            if program.contains('/') || tried.contains(&program) {
                continue;
            }
            if !workspace.checker()?.has_program(&program).await? {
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

async fn try_verify(
    cx: &RunContext,
    workspace: &mut Workspace,
    base: &TreeId,
    verified: Result<Option<CheckRun>>,
) -> Result<String> {
    let mut checks = Checks::new(cx, workspace);
    checks.phase = Phase::Baseline;
    baseline::take(cx, &mut checks, base, verified?).await?;
    let Some(verify) = &cx.verify() else {
        if cx.config.awaits_checks() {
            return Ok("none until an item brings tests".to_owned());
        }
        cx.reporter
            .warn("There is no verify command, so the run is unverified. Give one with --verify.");
        return Ok("none".to_owned());
    };
    if cx.state().is_red() {
        return Ok(format!("`{verify}` fails, so making it pass is the first piece of work"));
    }
    try_canary(cx, workspace).await?;
    Ok(format!("`{verify}` passes"))
}

/// Makes sure, once verify is green, that it tests the workspace's sources.
pub(super) async fn try_canary(cx: &RunContext, workspace: &mut Workspace) -> Result<()> {
    let state = cx.state();
    let is_due = !state.progress.has_passed_canary && !state.is_red();
    let Some(verify) = state.verify().filter(|_| is_due) else { return Ok(()) };
    let base = cx.base(workspace)?;
    let mut checks = Checks::new(cx, workspace);
    checks.phase = Phase::Baseline;
    match canary::try_verify(&cx.repo().git, &base, verify, &mut checks).await? {
        Coverage::Covered => {}
        Coverage::Uncovered(warning) => cx.reporter.warn(warning),
        Coverage::Elsewhere(problem) => return refuse(problem),
    }
    cx.journal.record(RunEvent::CanaryPassed)
}

/// Runs the hooks on a tick alone. No commit is made, so `post-commit` does not run.
async fn try_hooks(cx: &RunContext, workspace: &mut Workspace, base: &TreeId) -> Result<String> {
    let Some(hooks) = &cx.hooks else { return Ok("none".to_owned()) };
    let state = cx.state();
    let head = &state.progress.head;
    let message = Message {
        id: "example".to_owned(),
        title: "Add an example".to_owned(),
        files: vec!["example".to_owned()],
        body: vec!["This message only tries the hook.".to_owned()],
        trailers: Some(Trailers::of_run(&state, ItemId::new("example"))),
    };
    let texts = Vec::from_iter(cx.commit_formats.iter().map(|format| message.text(format)));
    let subject_of = |text: &[u8]| String::from_utf8_lossy(text).lines().next().map(str::to_owned);
    let subject = match hooks.try_messages(workspace, base, head, &texts).await? {
        Ok(text) => subject_of(&text).unwrap_or_default(),
        Err(refusal) => {
            return refuse(format!(
                "the commit-msg hook refuses \"{}\". Give a format that it takes, such as --commit-format 'ABC-1 {{title}}'.\n{refusal}",
                subject_of(texts[0].as_bytes()).unwrap_or_default()
            ));
        }
    };
    // A hook that runs the tests fails for as long as verify does.
    if state.progress.baseline.is_some() && !state.is_red() && hooks.names.contains(&"pre-commit") {
        let first = Vec::from_iter(state.plan.open_items().take(1).map(|item| &item.id));
        let ticked = cx.plan_file.put_in(workspace, base, &state.plan.with_ticks(&first)?)?;
        let mut run = hooks.before_commit(workspace, &ticked, head, &texts).await?;
        // A formatter fails once, having mended the files.
        if run.message.is_err() {
            run = hooks.before_commit(workspace, &run.tree, head, &texts).await?;
        }
        if let Err(failure) = run.message {
            return refuse(format!(
                "the pre-commit hook fails before any change, so nothing could be committed. Mend that first.\n{failure}"
            ));
        }
    }
    let tried = Vec::from_iter(hooks.names.iter().copied().filter(|name| *name != "post-commit"));
    if tried.is_empty() {
        return Ok("only post-commit, which is not tried".to_owned());
    }
    Ok(format!("{} passed, with subjects such as \"{subject}\"", tried.join(" and ")))
}
