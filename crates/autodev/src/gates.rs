//! The one judge of whether a change deserves its tick. A run, the merge queue and an audit all call
//! [`evaluate`], and differ only in the [`Rules`] that they pass and in where the checks run.
//!
//! A gate is a plain function that returns what it objects to. None of them changes a file.

pub(crate) mod canary;
mod leaks;
mod loosening;
mod losses;
mod merge;
mod mutation;
mod old_tests;
mod pages;
mod product;
mod proof;
mod rejection;
mod rules;
#[cfg(test)]
mod tests;

pub(crate) use self::leaks::leaks;
pub(crate) use self::loosening::loosened_check;
pub(crate) use self::losses::fewer_tests;
use self::losses::lost_tests;
pub(crate) use self::old_tests::old_tests_fail;
pub(crate) use self::pages::{Seen, walks_in};
use self::proof::Claim;
pub(crate) use self::proof::is_only_tests;
pub(crate) use self::rejection::Rejection;
pub(crate) use self::rules::Rules;
use crate::app::is_walk;
use crate::check::{CheckRunner, CommandResult, Exit, Experiment, baseline_of};
use crate::error::Result;
use crate::git::{Change, Git, TreeId};
use crate::plan::Evidence;
use crate::plan::lockfiles::is_lockfile_of;
use crate::state::{Baseline, Landed, TestEdit};
use crate::syntax::{self, Checks, OldTests, Weakening, is_document, is_test_file};

#[derive(Clone)]
pub(crate) struct Candidate {
    /// The tree of the commit that it would follow.
    pub(crate) base: TreeId,
    /// What the item's own change started from: `base`, with any tests that waited for this code.
    pub(crate) start: TreeId,
    pub(crate) tree: TreeId,
}

pub(crate) enum Verdict {
    Accepted(Box<Accepted>),
    Held(Box<Held>),
    Rejected(Vec<Rejection>),
}

/// A change whose checks pass, and that only the user can let land. Mostly it has changed the tests or
/// their settings, and no program can tell an expectation that was right to change from a cheat.
pub(crate) struct Held {
    pub(crate) reasons: Vec<Rejection>,
    pub(crate) edits: Vec<TestEdit>,
    /// What it would land as.
    pub(crate) accepted: Accepted,
}

impl Held {
    /// Whether its coder could do without what it is held for.
    pub(crate) fn could_be_avoided(&self) -> bool {
        !matches!(self.reasons[..], [Rejection::NoReview(_) | Rejection::DisputedAcceptance(_)])
    }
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
    /// A check fails without the change, whether or not that was enough to prove it.
    pub(crate) fails_without: bool,
    /// Those that fail without the change, where the runner names them.
    pub(crate) tests_that_need_it: Vec<String>,
    pub(crate) seen: Seen,
    /// How each check ran on `tree`.
    runs: Vec<CommandResult>,
}

impl Accepted {
    /// Returns the objection to walks that it has changed without leave.
    fn add_seen(&mut self, mut seen: Seen, rules: &Rules) -> Result<Option<Rejection>> {
        let landed = &mut self.landed;
        landed.is_unseen = seen.is_unseen;
        landed.already_failing.extend(seen.broken_walks.iter().cloned());
        landed.passed.extend(seen.walks.iter().map(|walk| walk.path.clone()));
        let outdated = std::mem::take(&mut seen.outdated);
        self.seen = seen;
        refuse_or_note(outdated, landed, rules)
    }
}

/// How far a candidate gets in one pass through the gates.
enum Pass {
    Judged(Verdict),
    /// A check has brought generated files up to date, which makes this another change.
    Regenerated(TreeId),
}

/// Takes a candidate through the gates. `baseline` is that of its base.
pub(crate) async fn evaluate(
    git: &Git,
    candidate: &Candidate,
    rules: &Rules,
    baseline: &Baseline,
    runner: &mut impl CheckRunner,
) -> Result<Verdict> {
    let mut candidate = candidate.clone();
    // Each command may generate files of its own, and then they all have to leave them alone.
    for _ in 0..=rules.commands().len() {
        match pass_gates(git, &candidate, rules, baseline, runner).await? {
            Pass::Judged(verdict) => return Ok(verdict),
            Pass::Regenerated(tree) => candidate.tree = tree,
        }
    }
    Ok(Verdict::Rejected(vec![Rejection::KeepsChanging]))
}

/// The cheapest gates come first.
async fn pass_gates(
    git: &Git,
    candidate: &Candidate,
    rules: &Rules,
    baseline: &Baseline,
    runner: &mut impl CheckRunner,
) -> Result<Pass> {
    let Candidate { start, tree, .. } = candidate;
    let changes = rules.changes(git, start, tree)?;
    let (mut weakenings, rewritten) = guard(git, [start, tree], rules)?;
    weakenings.extend(merge::weakenings(git, tree, rules)?);
    let mut accepted = Accepted {
        tree: tree.clone(),
        is_empty: changes.is_empty(),
        baseline: baseline.clone(),
        landed: Landed {
            rewritten_tests: rewritten.rewritten.clone(),
            acceptance: rules.acceptance.clone(),
            unconfirmed: rules.unconfirmed.clone(),
            ..Landed::default()
        },
        fails_without: false,
        tests_that_need_it: Vec::new(),
        seen: Seen::default(),
        runs: Vec::new(),
    };
    let mut doubts = Vec::from_iter(weakened_tests(weakenings, &mut accepted.landed, rules)?);

    // The gates that only read trees all speak, so that one more attempt can mend everything.
    let mut rejections = Vec::from_iter(changed_plan(git, candidate, rules)?);
    rejections.extend(outside_scope(&changes, rules, baseline));
    rejections.extend(merge::unresolved(git, tree, rules)?);
    if let Some(mask) = &rules.mask {
        let leaks = leaks(git, [start, tree], &changes, mask)?;
        rejections.extend((!leaks.is_empty()).then_some(Rejection::Leaks(leaks)));
    }
    if rejections.is_empty() {
        rejections.extend(empty_change(&changes, rules, baseline));
    }
    if !rejections.is_empty() {
        rejections.append(&mut doubts);
        return Ok(Pass::Judged(Verdict::Rejected(rejections)));
    }

    if let Some(failure) =
        failing_check(git, &candidate.base, &mut accepted, rules, baseline, runner).await?
    {
        doubts.push(failure);
        return Ok(Pass::Judged(Verdict::Rejected(doubts)));
    }
    if accepted.tree != *tree {
        return Ok(Pass::Regenerated(accepted.tree));
    }
    match pages::walk_pages(git, [start, tree], &changes, rules, runner).await? {
        Ok(seen) => doubts.extend(accepted.add_seen(seen, rules)?),
        Err(rejection) => {
            doubts.push(rejection);
            return Ok(Pass::Judged(Verdict::Rejected(doubts)));
        }
    }
    doubts.extend(lost_tests(git, &changes, start, &mut accepted, rules, baseline)?);
    doubts.extend(failing_old_tests(git, start, rewritten, &mut accepted, rules, runner).await?);
    if doubts.is_empty() {
        doubts.extend(
            loosened_check(git, [start, tree], &accepted.runs, rules, baseline, runner).await?,
        );
    }
    let weakness =
        weak_evidence(git, &candidate.base, &mut accepted, rules, baseline, runner).await?;
    if !doubts.is_empty() {
        let mut paths = Vec::from_iter(doubts.iter().flat_map(Rejection::test_files));
        paths.sort_unstable();
        paths.dedup();
        let edits = old_tests::edits(git, [start, tree], &paths)?;
        let held = Held { reasons: doubts, edits, accepted };
        return Ok(Pass::Judged(Verdict::Held(Box::new(held))));
    }
    Ok(Pass::Judged(if weakness.is_empty() {
        Verdict::Accepted(Box::new(accepted))
    } else {
        Verdict::Rejected(weakness)
    }))
}

fn changed_plan(git: &Git, candidate: &Candidate, rules: &Rules) -> Result<Option<Rejection>> {
    let path = &rules.checklist_path;
    let is_changed = git.changed_paths(&candidate.start, &candidate.tree)?.contains(path);
    Ok((is_changed && !rules.has_ticks).then(|| Rejection::ChangedPlan(path.clone())))
}

/// The test guard: each way in which the second tree weakens the checks of the first, and how to run
/// the tests of the first on it.
pub(crate) fn guard(
    git: &Git,
    [old, new]: [&TreeId; 2],
    rules: &Rules,
) -> Result<(Vec<Weakening>, OldTests)> {
    let own: Vec<_> =
        rules.guarded.iter().chain(&rules.project_checks).map(String::as_str).collect();
    let checks = Checks { prefix: &rules.folder, verify: rules.verify.as_deref(), own: &own };
    let changes = rules.changes(git, old, new)?;
    let (mut weakenings, old_tests) = syntax::compare(git, [old, new], &changes, checks)?;
    weakenings.extend(pages::weakenings(git, [old, new], &changes)?);
    for path in changes.iter().flat_map(Change::paths) {
        if rules.guarded_files.contains(path) {
            weakenings
                .push(Weakening::of_check(path, "it is the user's to change, and it was changed."));
        }
    }
    Ok((weakenings, old_tests))
}

/// Notes in `landed` the weakenings that the rules allow, and returns the others.
fn weakened_tests(
    mut weakenings: Vec<Weakening>,
    landed: &mut Landed,
    rules: &Rules,
) -> Result<Option<Rejection>> {
    for path in &landed.rewritten_tests {
        // With leave the old tests are not run, so any rewrite counts as a change.
        let rewrite = Weakening::of_test(path, "existing tests were rewritten.");
        if rules.allows(&rewrite)? && weakenings.iter().all(|other| other.path != *path) {
            weakenings.push(rewrite);
        }
    }
    refuse_or_note(weakenings, landed, rules)
}

fn refuse_or_note(
    weakenings: Vec<Weakening>,
    landed: &mut Landed,
    rules: &Rules,
) -> Result<Option<Rejection>> {
    let mut refused = Vec::new();
    for weakening in weakenings {
        if rules.allows(&weakening)? {
            landed.changed_tests.push(weakening.to_string());
        } else {
            refused.push(weakening);
        }
    }
    Ok((!refused.is_empty()).then_some(Rejection::WeakenedTests(refused)))
}

/// Runs the tests that the change found, and those that earlier items have rewritten, on its code.
async fn failing_old_tests(
    git: &Git,
    start: &TreeId,
    found: OldTests,
    accepted: &mut Accepted,
    rules: &Rules,
    runner: &mut impl CheckRunner,
) -> Result<Option<Rejection>> {
    let Accepted { tree, runs, landed, .. } = &*accepted;
    let mut versions = vec![(start, found)];
    if let Some(earlier) = rules.old_tests.as_ref().filter(|_| !accepted.is_empty) {
        versions.push((earlier, guard(git, [earlier, tree], rules)?.1));
    }
    for (old, mut tests) in versions {
        for path in &landed.rewritten_tests {
            if rules.allows(&Weakening::of_test(path, ""))? {
                tests.leave_out(path);
            }
        }
        // The earlier tests know nothing of what this item's own check may ask for.
        let is_its_own =
            |run: &&CommandResult| old != start && rules.verify.as_ref() != Some(&run.command);
        // A linter would find fault with the old tests, and not with the code.
        let is_linter = |run: &&CommandResult| {
            rules.project_checks.contains(&run.command) && !run.tests.are_named()
        };
        let runs =
            Vec::from_iter(runs.iter().filter(|run| !is_its_own(run) && !is_linter(run)).cloned());
        if old == start || !runs.is_empty() {
            let failure = old_tests_fail(git, [old, tree], &tests, &runs, rules, runner).await?;
            if failure.is_some() {
                return Ok(failure);
            }
        }
    }
    Ok(None)
}

/// A lockfile may follow a manifest that is in the scope, also from a workspace's root. A file that
/// verify generates follows its sources.
fn outside_scope(changes: &[Change], rules: &Rules, baseline: &Baseline) -> Option<Rejection> {
    let changed: Vec<_> = changes.iter().flat_map(Change::paths).collect();
    for scope in &rules.scopes {
        let follows_manifest = |path: &str| {
            changed.iter().any(|other| is_lockfile_of(path, other) && scope.holds(other))
        };
        let mut paths = Vec::new();
        for path in &changed {
            if !scope.allows(path)
                && !follows_manifest(path)
                && !baseline.writes.generated.contains(*path)
                && !rules.exempt_paths.contains(path)
                && !rules.acceptance.contains(path)
                && !is_walk(path)
            {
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

/// Runs the item's checks, and verify last. It stops at one that changes the tree.
async fn failing_check(
    git: &Git,
    base: &TreeId,
    accepted: &mut Accepted,
    rules: &Rules,
    baseline: &Baseline,
    runner: &mut impl CheckRunner,
) -> Result<Option<Rejection>> {
    let verify = rules.verify.as_deref();
    // An item may leave verify as red as it found it, if its own check goes from red to green.
    let may_stay_red = baseline.is_red
        && baseline.red_checks.contains(&rules.item)
        && rules.own_check.as_deref() != verify;
    for command in rules.commands() {
        let is_verify = Some(command) == verify;
        let run = runner.run_with_retry(&accepted.tree, command).await?;
        if run.result.command != command {
            return Ok(Some(Rejection::FailedCommand(run.result)));
        }
        if let Exit::NoService(_) = run.result.exit {
            pages::check_services_start(base, runner).await?;
            return Ok(Some(Rejection::FailedCheck(run.result)));
        }
        let regenerated = git.changed_paths(&accepted.tree, &run.tree_after)?;
        let mut written = Vec::from_iter(regenerated.iter().chain(&run.writes.by_products));
        written.retain(|path| !baseline.writes.by_products.contains(*path));
        if written.contains(&&rules.checklist_path) {
            return Ok(Some(Rejection::CheckChangesPlan(command.to_owned())));
        }
        if !regenerated.is_empty() {
            accepted.tree = run.tree_after;
            return Ok(None);
        }
        let breaks_a_test = !baseline.tests.broken_in(&run.result.tests).is_empty();
        if run.result.has_passed() && !(run.result.is_excused && breaks_a_test) {
            accepted.landed.passed.push(command.to_owned());
        } else if is_verify && may_stay_red && !breaks_a_test {
            accepted.landed.leaves_verify_red = true;
        } else if !is_verify && was_red_already(command, base, rules, runner).await? {
            accepted.landed.already_failing.push(command.to_owned());
            continue;
        } else {
            return Ok(Some(Rejection::FailedCheck(CommandResult {
                is_excused: false,
                ..run.result
            })));
        }
        // An item that changes nothing is ticked on its own check alone.
        let is_only_evidence = accepted.is_empty
            && !rules.only_checks
            && !rules.may_be_empty
            && rules.own_check.as_deref() == Some(command);
        if is_only_evidence && run.result.tests.has_run_none() {
            return Ok(Some(Rejection::NoChange));
        }
        accepted.landed.is_flaky |= run.is_flaky;
        if is_verify {
            let red_checks = baseline.red_checks.clone();
            let mut writes = run.writes;
            writes.generated.extend(baseline.writes.generated.iter().cloned());
            accepted.baseline = Baseline { red_checks, writes, ..baseline_of(Some(&run.result)) };
        }
        accepted.runs.push(run.result);
    }
    Ok(None)
}

/// Whether it is one of the project's checks, and something other than this change has turned it red.
async fn was_red_already(
    command: &str,
    base: &TreeId,
    rules: &Rules,
    runner: &mut impl CheckRunner,
) -> Result<bool> {
    let is_required =
        rules.own_check.iter().chain(&rules.other_checks).any(|other| other == command);
    if is_required {
        return Ok(false);
    }
    let experiment = Experiment { purpose: "Without the change", ..Experiment::default() };
    // An experiment would have this change's packages, which may be the very cause.
    let has_passed = runner.experiment(base, command, &experiment).await?.has_passed();
    Ok(!has_passed && !runner.run(base, command).await?.result.has_passed())
}

/// Tries to prove the change, and holds it to the evidence that the rules require.
async fn weak_evidence(
    git: &Git,
    base: &TreeId,
    accepted: &mut Accepted,
    rules: &Rules,
    baseline: &Baseline,
    runner: &mut impl CheckRunner,
) -> Result<Vec<Rejection>> {
    if rules.only_checks && accepted.is_empty {
        return Ok(Vec::new());
    }
    let landed = &mut accepted.landed;
    let changes = rules.changes(git, base, &accepted.tree)?;
    if rules.proves && !landed.passed.is_empty() {
        let tree = &accepted.tree;
        let runs = &accepted.runs;
        let rewritten = &landed.rewritten_tests.clone();
        let walks = &accepted.seen.walks;
        let claim =
            Claim { base, tree, changes: &changes, runs, baseline, rewritten, walks, rules };
        let needing = proof::prove(git, &claim, landed, runner).await?;
        accepted.fails_without = needing.is_some();
        accepted.tests_that_need_it = needing.unwrap_or_default();
    }
    let has_code = changes.iter().flat_map(Change::paths).any(|path| !is_test_file(path));
    if let Some(walk) = accepted.seen.walks.iter().find(|walk| walk.needs_change() && has_code)
        && rules.proves
        && landed.proven_by.is_none()
    {
        accepted.fails_without = true;
        landed.proven_by = Some(walk.path.clone());
        landed.unproven = None;
    }
    // No test can be expected to fail for want of prose.
    let is_prose =
        !changes.is_empty() && changes.iter().flat_map(Change::paths).all(|path| is_document(path));
    let required = if is_prose { rules.require.min(Evidence::Checked) } else { rules.require };
    let found = landed.evidence();
    let required = required.max(rules.minimum);
    let mut rejections = Vec::new();
    if found < required && !rules.only_checks {
        let reason = match found {
            Evidence::Proven => {
                landed.unconfirmed.clone().unwrap_or("it has no acceptance tests".to_owned())
            }
            _ => landed.unproven.clone().unwrap_or("no command checks it".to_owned()),
        };
        rejections.push(Rejection::WeakEvidence { required, found, reason });
    }
    if !landed.survivors.is_empty() && (rules.rejects_survivors || !rejections.is_empty()) {
        rejections.push(Rejection::Survivors(landed.survivors.clone()));
    }
    Ok(rejections)
}
