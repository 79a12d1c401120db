//! Finds out how the checks fare on the branch as it stands.

use codeauto_core::internal::text::{clip, count, one_line};

use super::RunContext;
use crate::check::{CommandResult, Exit, baseline_of};
use crate::checkout::{Checkout, Transaction};
use crate::error::{Error, Result, refuse};
use crate::plan::{detect, programs_of};
use crate::report::NAMES_NO_TESTS;
use crate::state::results::KnownFailures;
use crate::state::{Phase, RunEvent};

const MAX_KNOWN_FAILURES: usize = 1_000;
/// The exit code of a shell that cannot find a program.
const NOT_FOUND: Exit = Exit::Code(127);

pub(super) async fn take(cx: &RunContext, checkout: &Checkout) -> Result<()> {
    let mut transaction = checkout.begin()?;
    transaction.phase = Phase::Baseline;
    let mut verified = verify(cx, &mut transaction).await?;
    if verified.as_ref().is_some_and(|result| !result.has_passed())
        && cx.config.setup_command.is_none()
        && let Some(install) = detect::install(&checkout.git.workspace())
    {
        cx.reporter.note(format!("Verify fails, so the dependencies are installed: {install}"));
        match transaction.install(&install).await? {
            result if result.has_passed() => verified = verify(cx, &mut transaction).await?,
            failure => cx.reporter.warn(failure.to_string()),
        }
    }
    if let Some(result) = &mut verified {
        if result.exit == Exit::Code(0)
            && let Some(problem) = result.report_problems.first()
        {
            transaction.close()?;
            return refuse(format!(
                "verify exits 0, but its result is unknown. {problem}. Have it write smaller or valid reports, or mend --test-report."
            ));
        }
        allow_known_failures(cx, result)?;
    }
    let (state, mut baseline) = (cx.state(), baseline_of(verified.as_ref()));
    cx.store.publish(
        &state,
        "autodev/baseline.log",
        format!("{}\n", baseline.output).as_bytes(),
    )?;
    if let Some(glob) = &cx.config.test_report
        && verified
            .as_ref()
            .is_some_and(|result| result.has_passed() && result.tests.by_name.is_empty())
    {
        transaction.close()?;
        return refuse(format!(
            "verify wrote no JUnit XML with tests at {glob}. Mend --test-report, or leave it out."
        ));
    }
    if baseline.names_tests == Some(false) {
        cx.reporter.note(NAMES_NO_TESTS);
    }
    if let Some(failure) = verified.filter(|result| !result.has_passed()) {
        if let Err(error) = check_is_installed(cx, checkout, &failure).await {
            transaction.close()?;
            return Err(error);
        }
        let first_line = clip(baseline.output.lines().next().unwrap_or_default(), 200);
        cx.reporter.warn(format!(
            "The baseline is red: {first_line} The output is in .codeauto/autodev/baseline.log."
        ));
        if failure.tests.failed > 0 && !cx.config.allows_known_failures {
            cx.reporter.note("To work beside the tests that fail, pass --allow-known-failures.");
        }
        for item in state.progress.checklist.open_items() {
            if let Some(check) = &item.verify
                && !transaction.check(check).await?.result.has_passed()
            {
                baseline.red_checks.insert(item.id.clone());
            }
        }
    }
    cx.journal.record(RunEvent::BaselineTaken { baseline })?;
    transaction.close()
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

/// Runs verify on the files as they are. `None` if there is no verify command.
pub(super) async fn verify(
    cx: &RunContext,
    transaction: &mut Transaction<'_>,
) -> Result<Option<CommandResult>> {
    let Some(verify) = &cx.config.verify_command else { return Ok(None) };
    let run = transaction.check(verify).await?;
    if run.is_flaky {
        cx.reporter.warn(format!("`{verify}` is flaky: it failed, and passed when run again."));
    }
    Ok(Some(run.result))
}

/// No change to the project would bring a missing program, so that is not for the model to mend.
async fn check_is_installed(
    cx: &RunContext,
    checkout: &Checkout,
    failure: &CommandResult,
) -> Result<()> {
    let (verify, cure) = (&failure.command, "Install it, or give another command with --verify.");
    for program in programs_of(verify) {
        if !checkout.checker.has_program(&program).await? {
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
    if failure.exit == NOT_FOUND
        && cx.config.verify_command == detect::verify(&cx.origin.workspace())
    {
        return Err(Error::Failed(format!(
            "what the detected verify command runs is not installed. {cure}\n{failure}"
        )));
    }
    Ok(())
}
