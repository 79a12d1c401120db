//! What is left to audit once each tick is judged: the commits that are no item's, and the tip.

use codeauto_core::internal::text::clip;

use super::finding::{Finding, IF_MEANT, MAX_OUTPUT_CHARS, Standing, shown};
use super::replay::Replay;
use crate::app::Walk;
use crate::check::CheckRunner;
use crate::error::Result;
use crate::gates::canary::{self, Coverage};
use crate::gates::{self, Rejection, Rules};
use crate::git::{Commit, CommitId};
use crate::reporter::Reporter;
use crate::workspace::Commands;

/// Finds out whether later commits have undone a tick. Returns what is wrong that is no one item's.
pub(super) async fn recheck(
    replay: &mut Replay<'_>,
    findings: &mut [Finding],
    reporter: &Reporter,
) -> Result<Vec<String>> {
    let branch = replay.branch;
    let commands = replay.rules.last_commands();
    let rules = replay.rules.of_branch();
    let tip = replay.verifier.workspace.tree_of(branch.tip)?;
    // A branch without items has been judged as one change.
    let guards_tests = branch.has_items() && !replay.options.tests_may_change;
    let others = branch.other_work(replay.git)?;
    let mut problems = Vec::new();
    for commit in others.iter().filter(|_| guards_tests) {
        if let Some(weakening) = first_weakening(replay, commit, &rules, &commands).await? {
            problems.push(format!(
                "{:.7}, which is no item's commit, weakens the checks. {weakening} {IF_MEANT}",
                commit.id
            ));
        }
    }

    // An item may leave verify as red as it found it, but a branch may not end so.
    let at_tip = |failure: &str| {
        format!("On the branch's last commit, {}", clip(failure.trim_end(), MAX_OUTPUT_CHARS))
    };
    let baseline = replay.verifier.verify(branch.tip, &commands).await?;
    if baseline.is_red {
        problems.push(at_tip(&baseline.output));
    }
    replay.verifier.failure_on(branch.tip, &commands, None).await?;
    for (tick, finding) in branch.ticks.iter().zip(findings.iter_mut()) {
        let Some(check) = tick.item.verify.as_ref().filter(|_| finding.status == Standing::Holds)
        else {
            continue;
        };
        if tick.has_dropped_check && others.is_empty() {
            finding.remarks.push("Its check is no longer in the checklist.".to_owned());
            continue;
        }
        let result = replay.verifier.workspace.run_with_retry(&tip, check).await?.result;
        if !result.has_passed() {
            finding.refute(at_tip(&shown(&result)));
        }
    }

    problems.extend(failures_at_tip(replay, !others.is_empty()).await?.iter().map(|it| at_tip(it)));

    let has_held =
        problems.is_empty() && findings.iter().all(|finding| finding.status != Standing::False);
    let Some(verify) = commands.verify.as_ref().filter(|_| has_held) else { return Ok(problems) };
    if guards_tests && let Some(failure) = failing_old_tests(replay, verify, &rules).await? {
        problems.push(format!(
            "The last commit does not pass the tests of {:.7}. {}",
            replay.old_tests,
            clip(&failure.to_string(), MAX_OUTPUT_CHARS)
        ));
    }
    match canary::try_verify(replay.git, &tip, verify, &mut replay.verifier.workspace).await? {
        Coverage::Covered => {}
        Coverage::Uncovered(warning) => reporter.warn(warning),
        Coverage::Elsewhere(problem) => {
            problems.push(format!("No tick can be shown to hold: {problem}"))
        }
    }
    Ok(problems)
}

/// Runs the project's slow checks. If commits that are no item's could have broken them, it also runs the
/// others, and plays the walks.
async fn failures_at_tip(replay: &mut Replay<'_>, has_other_work: bool) -> Result<Vec<String>> {
    let tip = replay.verifier.workspace.tree_of(replay.branch.tip)?;
    let trailers = replay.branch.last_trailers().unwrap_or_default();
    let mut commands = trailers.final_checks;
    commands.extend(trailers.checks.into_iter().filter(|_| has_other_work));
    let mut failures = Vec::new();
    for command in commands.iter().filter(|_| replay.options.verify.is_none()) {
        let result = replay.verifier.workspace.run_with_retry(&tip, command).await?.result;
        failures.extend((!result.has_passed()).then(|| shown(&result)));
    }
    if !has_other_work || !replay.branch.has_items() {
        return Ok(failures);
    }
    for path in gates::walks_in(replay.git, &tip, &trailers.folder)? {
        let failure = match Walk::read(replay.git, &tip, &path)? {
            Ok(walk) => replay.verifier.workspace.play_with_retry(&tip, &walk).await?.failure,
            Err(problem) => Some(problem),
        };
        failures.extend(failure.map(|failure| format!("the walk {path} fails. {failure}")));
    }
    Ok(failures)
}

/// One commit may rewrite a test harmlessly, and a later one break what it guarded. Verify passes on the tip.
async fn failing_old_tests(
    replay: &mut Replay<'_>,
    verify: &str,
    rules: &Rules,
) -> Result<Option<Rejection>> {
    let trees = [&replay.old_tests.tree(), &replay.branch.tip.tree()];
    let (_, old_tests) = gates::guard(replay.git, trees, rules)?;
    if old_tests.rewritten.is_empty() {
        return Ok(None);
    }
    let tip = replay.verifier.workspace.tree_of(replay.branch.tip)?;
    let runs = [replay.verifier.workspace.run_with_retry(&tip, verify).await?.result];
    gates::old_tests_fail(
        replay.git,
        trees,
        &old_tests,
        &runs,
        rules,
        &mut replay.verifier.workspace,
    )
    .await
}

/// How a commit that is no item's weakens the checks, by the guard, by experiment or by the count of tests.
async fn first_weakening(
    replay: &mut Replay<'_>,
    commit: &Commit,
    rules: &Rules,
    commands: &Commands,
) -> Result<Option<String>> {
    let git = replay.git;
    let guard = |from: &CommitId, to: &CommitId| {
        gates::guard(git, [&from.tree(), &to.tree()], rules).map(|found| found.0)
    };
    let undone = replay.branch.undone_by(commit);
    let undone = Vec::from_iter(undone.iter().filter_map(|it| Some((&it.id, it.parents.first()?))));
    for parent in &commit.parents {
        // What the other side of a merge had changed is judged there, or is the main line's.
        let mut excused = Vec::new();
        for other in commit.parents.iter().filter(|other| *other != parent) {
            if let Some(fork) = git.merge_base(parent, other) {
                excused.extend(guard(&fork, other)?);
            }
        }
        // A revert takes away the tests that came with the commit.
        for (with, without) in &undone {
            excused.extend(guard(with, without)?);
        }
        if let Some(found) = guard(parent, &commit.id)?.iter().find(|it| !excused.contains(it)) {
            return Ok(Some(found.to_string()));
        }
    }
    let Some(verify) = &commands.verify else { return Ok(None) };
    let mut before = Vec::new();
    for parent in &commit.parents {
        before.push(replay.verifier.baseline(parent, commands).await?);
    }
    // One side of a merge may rightly have removed tests, so the smaller count has to be kept.
    let mut before =
        before.into_iter().min_by_key(|baseline| baseline.tests_passed).unwrap_or_default();
    let is_own_work = undone.is_empty();
    for (with, without) in undone {
        let with = replay.verifier.baseline(with, commands).await?.tests_passed.unwrap_or(0);
        let added = with.saturating_sub(
            replay.verifier.baseline(without, commands).await?.tests_passed.unwrap_or(0),
        );
        before.tests_passed = before.tests_passed.map(|count| count.saturating_sub(added));
    }
    let after = replay.verifier.baseline(&commit.id, commands).await?;
    if let [parent] = &commit.parents[..]
        && is_own_work
    {
        replay.verifier.failure_on(&commit.id, commands, None).await?;
        let trees = [
            &replay.verifier.workspace.tree_of(parent)?,
            &replay.verifier.workspace.tree_of(&commit.id)?,
        ];
        let runs = [replay.verifier.workspace.run_with_retry(trees[1], verify).await?.result];
        let loosening = gates::loosened_check(
            git,
            trees,
            &runs,
            rules,
            &before,
            &mut replay.verifier.workspace,
        )
        .await?;
        if let Some(loosening) = loosening {
            return Ok(Some(clip(&loosening.to_string(), MAX_OUTPUT_CHARS)));
        }
    }
    Ok(gates::fewer_tests(verify, &before, &after).map(|loss| loss.to_string()))
}
