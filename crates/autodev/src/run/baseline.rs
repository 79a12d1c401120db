//! Finds out how the checks fare on the branch as it stands.

use std::sync::Arc;

use codeauto_core::internal::text::{clip, count, one_line};

use super::checks::Checks;
use super::context::RunContext;
use crate::check::{CheckRun, CheckRunner, CommandResult, Exit, baseline_of};
use crate::error::{Error, Result, refuse};
use crate::git::TreeId;
use crate::plan::{detect, programs_of};
use crate::report::NAMES_NO_TESTS;
use crate::state::results::KnownFailures;
use crate::state::{Baseline, Phase, RunEvent};
use crate::syntax::is_test_file;

const MAX_KNOWN_FAILURES: usize = 1_000;
/// The exit code of a shell that cannot find a program.
const NOT_FOUND: Exit = Exit::Code(127);

/// Runs verify, and once more if it fails. `None` if there is no verify command.
pub(super) async fn verify(
    cx: &RunContext,
    checks: &mut Checks<'_>,
    tree: &TreeId,
) -> Result<Option<CheckRun>> {
    let Some(verify) = &cx.verify() else { return Ok(None) };
    let mut run = checks.run_with_retry(tree, verify).await?;
    if let Exit::NotStarted(cause) = &run.result.exit {
        return refuse(format!(
            "`{verify}` cannot be started, which no change to the project would mend: {cause}"
        ));
    }
    if checks.phase == Phase::Baseline {
        run.writes.generated.extend(checks.workspace.rewritten_files()?);
    }
    if run.is_flaky {
        cx.reporter.warn(format!("`{verify}` is flaky: it failed, and passed when run again."));
    }
    Ok(Some(run))
}

/// `verified` is how verify ran on `tree`.
pub(super) fn of(cx: &RunContext, tree: &TreeId, verified: Option<&CheckRun>) -> Result<Baseline> {
    let mut baseline = baseline_of(verified.map(|run| &run.result));
    if let Some(run) = verified {
        baseline.writes = run.writes.clone();
        let stale = cx.repo().git.changed_paths(tree, &run.tree_after)?;
        baseline.writes.regenerated_tree = (!stale.is_empty()).then(|| run.tree_after.clone());
        // If the tests' own output went into each commit, each would be held for changing a test.
        baseline.writes.by_products.extend(stale.into_iter().filter(|path| is_test_file(path)));
    }
    Ok(baseline)
}

/// Records how verify ran on `base` at the start, and refuses what no item could mend.
pub(super) async fn take(
    cx: &RunContext,
    checks: &mut Checks<'_>,
    base: &TreeId,
    mut verified: Option<CheckRun>,
) -> Result<()> {
    if let Some(CheckRun { result, .. }) = &mut verified {
        check_reports(cx, result)?;
        allow_known_failures(cx, result)?;
    }
    let state = cx.state();
    let mut baseline = of(cx, base, verified.as_ref())?;
    cx.store.publish(
        &state,
        "autodev/baseline.log",
        format!("{}\n", baseline.output).as_bytes(),
    )?;
    if baseline.names_tests == Some(false) {
        cx.reporter.note(NAMES_NO_TESTS);
    }
    if let Some(failure) = verified.map(|run| run.result).filter(|result| !result.has_passed()) {
        check_is_installed(cx, checks, &failure).await?;
        let first_line = clip(baseline.output.lines().next().unwrap_or_default(), 200);
        cx.reporter.warn(format!(
            "The baseline is red: {first_line} The output is in .codeauto/autodev/baseline.log."
        ));
        if failure.tests.failed > 0 && !cx.config.allows_known_failures {
            cx.reporter.note("To work beside the tests that fail, pass --allow-known-failures.");
        }
        for item in state.plan.open_items() {
            if let Some(check) = &item.verify
                && !checks.run_with_retry(base, check).await?.result.has_passed()
            {
                baseline.red_checks.insert(item.id.clone());
            }
        }
    }
    cx.journal.record(RunEvent::BaselineTaken { baseline: Arc::new(baseline) })
}

fn check_reports(cx: &RunContext, result: &CommandResult) -> Result<()> {
    if result.exit == Exit::Code(0)
        && let Some(problem) = result.report_problems.first()
    {
        return refuse(format!(
            "verify exits 0, but its result is unknown. {problem}. Have it write smaller or valid reports, or mend --test-report."
        ));
    }
    if let Some(glob) = &cx.config.test_report
        && result.has_passed()
        && result.tests.by_name.is_empty()
    {
        return refuse(format!(
            "verify wrote no JUnit XML with tests at {glob}. Mend --test-report, or leave it out."
        ));
    }
    Ok(())
}

/// The first baseline of a run settles which tests may fail.
fn allow_known_failures(cx: &RunContext, verified: &mut CommandResult) -> Result<()> {
    if !cx.config.allows_known_failures || cx.state().progress.known_failures.is_some() {
        return Ok(());
    }
    let failures = KnownFailures::of(&verified.tests);
    if failures.names.len() <= MAX_KNOWN_FAILURES {
        verified.excuse(&failures);
    }
    if !verified.has_passed() {
        cx.reporter.warn(format!(
            "--allow-known-failures has no effect unless verify names its failing tests, {MAX_KNOWN_FAILURES} at most, and passes others."
        ));
        return Ok(());
    }
    if verified.is_excused {
        let names =
            one_line(&Vec::from_iter(failures.names.iter().map(String::as_str)).join(", "), 1_000);
        cx.reporter.warn(format!(
            "{} may go on failing: {names}",
            count(verified.tests.failed as usize, "test")
        ));
    }
    cx.journal.record(RunEvent::FailuresKnown { failures })
}

/// No change to the project would bring a missing program, so that is not for the model to mend.
async fn check_is_installed(
    cx: &RunContext,
    checks: &mut Checks<'_>,
    failure: &CommandResult,
) -> Result<()> {
    let verify = &failure.command;
    let cure = "Install it, or give another command with --verify.";
    for program in programs_of(verify) {
        if !checks.workspace.checker()?.has_program(&program).await? {
            return refuse(format!("{program} is not installed, so `{verify}` cannot run. {cure}"));
        }
    }
    // Python exits 1 for a missing module, as it does for failing tests.
    if let Some(module) = verify.split_once(" -m ").and_then(|(_, rest)| rest.split(' ').next())
        && failure.output.trim_end().ends_with(&format!(": No module named {module}"))
    {
        return refuse(format!("{module} is not installed, so `{verify}` cannot run. {cure}"));
    }
    // The user's own script may call what an item is to write, but a test script calls a runner.
    if failure.exit == NOT_FOUND && cx.verify() == detect::verify(&cx.origin().git.workspace()) {
        return Err(Error::Failed(format!(
            "what the detected verify command runs is not installed. {cure}\n{failure}"
        )));
    }
    Ok(())
}
