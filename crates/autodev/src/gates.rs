//! The one judge of whether a change deserves its tick. A run, the merge queue and an audit all call
//! [`evaluate`], and differ only in the [`Rules`] that they pass and in where the checks run.
//!
//! A gate is a plain function that returns what it objects to. None of them changes a file.

pub(crate) mod canary;
mod losses;
mod proof;
mod rejection;
mod rules;
#[cfg(test)]
mod tests;

pub(crate) use self::losses::fewer_tests;
use self::losses::lost_tests;
pub(crate) use self::proof::is_only_tests;
use self::proof::{Claim, Proof};
pub(crate) use self::rejection::Rejection;
pub(crate) use self::rules::Rules;
use crate::check::{CheckRunner, baseline_of};
use crate::error::Result;
use crate::git::{Change, Git, TreeId};
use crate::plan::lockfiles::is_lockfile_of;
use crate::plan::{Evidence, is_known_check};
use crate::state::{Baseline, Landed};
use crate::syntax::{self, Checks, Weakening, is_document};

pub(crate) struct Candidate {
    /// The tree of the commit that it would follow.
    pub(crate) base: TreeId,
    /// What the item's own change started from: `base`, with any tests that waited for this code.
    pub(crate) start: TreeId,
    pub(crate) tree: TreeId,
    /// What its maker did that no tree shows, such as moving a branch, a sentence each.
    pub(crate) violations: Vec<String>,
}

pub(crate) enum Verdict {
    Accepted(Box<Accepted>),
    Rejected(Vec<Rejection>),
}

pub(crate) struct Accepted {
    /// What the checks ran on, and what has to be committed.
    pub(crate) tree: TreeId,
    /// The item itself changes nothing.
    pub(crate) is_empty: bool,
    /// How the checks fare on `tree`.
    pub(crate) baseline: Baseline,
    /// The evidence. What only a commit can tell is still blank.
    pub(crate) landed: Landed,
    /// The checks that passed without running any test, or any of the new ones.
    idle_checks: Vec<String>,
}

/// Takes a candidate through the gates, the cheapest first. `baseline` is that of its base.
pub(crate) async fn evaluate(
    git: &Git,
    candidate: &Candidate,
    rules: &Rules,
    baseline: &Baseline,
    runner: &mut impl CheckRunner,
) -> Result<Verdict> {
    let changes = rules.changes(git, &candidate.start, &candidate.tree)?;
    let weakenings = weakenings(git, [&candidate.start, &candidate.tree], rules)?;

    // The gates that only read trees all speak, so that one more attempt can mend everything.
    let mut rejections =
        Vec::from_iter(candidate.violations.iter().cloned().map(Rejection::Violation));
    rejections.extend(outside_scope(&changes, rules));
    let (mut allowed, mut refused) = (Vec::new(), Vec::new());
    for weakening in weakenings {
        if rules.allows(&weakening)? {
            allowed.push(weakening.to_string());
        } else {
            refused.push(weakening);
        }
    }
    if !refused.is_empty() {
        rejections.push(Rejection::WeakenedTests(refused));
    }
    if rejections.is_empty() {
        rejections.extend(empty_change(&changes, rules, baseline));
    }
    if !rejections.is_empty() {
        return Ok(Verdict::Rejected(rejections));
    }

    // The gates that run commands stop at the first objection, and gather the evidence.
    let mut accepted = Accepted {
        tree: candidate.tree.clone(),
        is_empty: changes.is_empty(),
        baseline: baseline.clone(),
        landed: Landed { changed_tests: allowed, ..Landed::default() },
        idle_checks: Vec::new(),
    };
    let mut rejection = failing_check(&mut accepted, rules, baseline, runner).await?;
    if rejection.is_none() {
        rejection = lost_tests(
            git,
            &changes,
            [&candidate.start, &candidate.tree],
            &mut accepted,
            rules,
            baseline,
        )?;
    }
    if rejection.is_none() {
        rejection =
            weak_evidence(git, &candidate.base, &mut accepted, rules, baseline, runner).await?;
    }
    Ok(match rejection {
        Some(rejection) => Verdict::Rejected(vec![rejection]),
        None => Verdict::Accepted(Box::new(accepted)),
    })
}

/// The test guard: each way in which the second tree weakens the checks of the first.
pub(crate) fn weakenings(
    git: &Git,
    [old, new]: [&TreeId; 2],
    rules: &Rules,
) -> Result<Vec<Weakening>> {
    let own: Vec<_> = rules.guarded.iter().map(String::as_str).collect();
    let checks = Checks { prefix: &rules.folder, verify: rules.verify.as_deref(), own: &own };
    syntax::compare(git, [old, new], &rules.changes(git, old, new)?, checks)
}

/// A lockfile may follow a manifest that is in the scope, also from a workspace's root.
pub(crate) fn outside_scope(changes: &[Change], rules: &Rules) -> Option<Rejection> {
    let changed: Vec<_> = changes.iter().flat_map(Change::paths).collect();
    for scope in &rules.scopes {
        let follows_manifest = |path: &str| {
            changed.iter().any(|other| is_lockfile_of(path, other) && scope.holds(other))
        };
        let mut paths = Vec::new();
        for path in &changed {
            if !scope.allows(path) && !follows_manifest(path) && !rules.held_paths.contains(path) {
                paths.push(String::clone(path));
            }
        }
        if !paths.is_empty() {
            return Some(Rejection::OutsideScope { paths, scope: scope.to_string() });
        }
    }
    None
}

fn empty_change(changes: &[Change], rules: &Rules, baseline: &Baseline) -> Option<Rejection> {
    // Verify passed before the item, so to name it as the item's own check shows nothing.
    let has_own_check =
        rules.own_check.is_some() && (rules.own_check != rules.verify || baseline.is_red);
    let may_be_empty = has_own_check || rules.only_checks || rules.may_be_empty;
    (changes.is_empty() && !may_be_empty).then_some(Rejection::NoChange)
}

/// Runs the item's checks, and verify last.
async fn failing_check(
    accepted: &mut Accepted,
    rules: &Rules,
    baseline: &Baseline,
    runner: &mut impl CheckRunner,
) -> Result<Option<Rejection>> {
    let verify = rules.verify.as_deref();
    // An item may leave verify as red as it found it, if its own check goes from red to green.
    let may_stay_red = baseline.is_red
        && baseline.red_checks.contains(&rules.item)
        && !rules.item_checks().any(|check| Some(check) == verify);
    for command in rules.commands() {
        let is_verify = Some(command) == verify;
        let run = runner.run_with_retry(&accepted.tree, command).await?;
        accepted.tree = run.tree_after;
        // "Run `./regenerate.sh`" asks for the files that it writes, and the runner has removed those.
        let is_whole_item =
            accepted.is_empty && !is_verify && rules.step_checks.iter().any(|step| step == command);
        if is_whole_item && !run.new_artifacts.is_empty() && !is_known_check(command) {
            let command = command.to_owned();
            return Ok(Some(Rejection::MoreThanCheck { command, paths: run.new_artifacts }));
        }
        if !run.violations.is_empty() {
            let command = command.to_owned();
            return Ok(Some(Rejection::SideEffects { command, violations: run.violations }));
        }
        // Such as `pytest | tee log`. A command that begins with `!` asks for a failure.
        let known_failures = if is_verify && !baseline.is_red { baseline.tests.failed } else { 0 };
        if run.result.has_passed()
            && run.result.tests.failed > known_failures
            && !command.starts_with('!')
        {
            return Ok(Some(Rejection::HiddenFailures(run.result)));
        }
        if run.result.has_passed() {
            accepted.landed.passed.push(command.to_owned());
        } else if is_verify && may_stay_red {
            accepted.landed.leaves_verify_red = true;
        } else {
            return Ok(Some(Rejection::FailedCheck(run.result)));
        }
        let tests = &run.result.tests;
        if tests.has_run_none() || (is_verify && tests.has_only_more_skips(&baseline.tests)) {
            // An item that changes nothing is ticked on its own check alone.
            let is_only_evidence = accepted.is_empty
                && !rules.only_checks
                && !rules.may_be_empty
                && rules.own_check.as_deref() == Some(command);
            if is_only_evidence {
                return Ok(Some(Rejection::NoChange));
            }
            accepted.idle_checks.push(command.to_owned());
        }
        accepted.landed.is_flaky |= run.is_flaky;
        if is_verify {
            let red_checks = baseline.red_checks.clone();
            accepted.baseline = Baseline { red_checks, ..baseline_of(Some(&run.result)) };
        }
    }
    Ok(None)
}

/// Tries to prove the change, and holds it to the evidence that the rules require.
async fn weak_evidence(
    git: &Git,
    base: &TreeId,
    accepted: &mut Accepted,
    rules: &Rules,
    baseline: &Baseline,
    runner: &mut impl CheckRunner,
) -> Result<Option<Rejection>> {
    if rules.only_checks && accepted.is_empty {
        return Ok(None);
    }
    let (landed, changes) = (&mut accepted.landed, rules.changes(git, base, &accepted.tree)?);
    if rules.proves && !landed.passed.is_empty() {
        let claim = Claim {
            base,
            tree: &accepted.tree,
            changes: &changes,
            own_check: rules.own_check.as_deref(),
            verify: rules.verify.as_deref().filter(|_| !landed.leaves_verify_red),
            idle_checks: &accepted.idle_checks,
            known_failures: accepted.baseline.tests.failed,
            was_red: baseline.is_red,
            is_flaky: landed.is_flaky,
        };
        match proof::prove(git, &claim, runner).await? {
            Proof::By(command) => landed.proven_by = Some(command.to_owned()),
            Proof::None(reason) => landed.unproven = Some(reason.to_owned()),
        }
    }
    // No test can be expected to fail for want of prose.
    let is_prose =
        !changes.is_empty() && changes.iter().flat_map(Change::paths).all(|path| is_document(path));
    let required = if is_prose { rules.require.min(Evidence::Checked) } else { rules.require };
    let (found, required) = (landed.evidence(), required.max(rules.minimum));
    if found >= required || rules.only_checks {
        return Ok(None);
    }
    let reason = landed.unproven.clone().unwrap_or("no command checks it".to_owned());
    Ok(Some(Rejection::WeakEvidence { required, found, reason }))
}
