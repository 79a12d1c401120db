//! Takes a branch's commits through the same [`gates`] as a run does. The rules come from the plan at
//! the branch's base and from the reviewer's flags. A commit supplies only the commands.

use std::collections::HashMap;

use codeauto_core::internal::text::clip;

use super::clone::SandboxedClone;
use super::ticks::{Origin, Tick};
use super::{AuditOptions, Finding, Standing};
use crate::check::{CheckRunner, CommandResult, baseline_of};
use crate::error::Result;
use crate::gates::canary::{self, Coverage};
use crate::gates::{self, Candidate, Rejection, Rules, Verdict};
use crate::git::{Change, Commit, CommitId, Git, is_within};
use crate::plan::detect;
use crate::plan::lockfiles::is_about_dependencies;
use crate::plan::scope::Scope;
use crate::plan::{Evidence, MayChange};
use crate::state::Baseline;
use crate::state::reporter::Reporter;
use crate::state::trailers::Trailers;
use crate::syntax::is_test_file;

const MAX_OUTPUT_CHARS: usize = 2_000;
const IF_MEANT: &str = "If you agree to that, pass --tests-may-change.";

pub(super) struct Replay<'a> {
    git: &'a Git,
    options: &'a AuditOptions,
    commits: &'a [Commit],
    ticks: &'a [Tick<'a>],
    clone: SandboxedClone,
    /// So that no commit is verified twice.
    baselines: HashMap<(CommitId, Commands), Baseline>,
}

/// How a commit is checked.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Commands {
    folder: String,
    setup: Option<String>,
    verify: Option<String>,
}

impl<'a> Replay<'a> {
    pub(super) fn new(
        git: &'a Git,
        options: &'a AuditOptions,
        commits: &'a [Commit],
        ticks: &'a [Tick<'a>],
        clone: SandboxedClone,
    ) -> Self {
        Self { git, options, commits, ticks, clone, baselines: HashMap::new() }
    }

    pub(super) async fn judge(&mut self, tick: &Tick<'_>) -> Result<Finding> {
        let mut finding = Finding::of(tick);
        match &tick.origin {
            Origin::Autodev(trailers) => self.judge_commit(tick, trailers, &mut finding).await?,
            Origin::Hand => {
                finding.refute("It was ticked by hand: that commit is not this item's.".to_owned())
            }
            Origin::Inherited => {
                finding.status = Standing::Unaudited;
                finding
                    .remarks
                    .push("It was ticked before its checklist came into git.".to_owned());
                let (commands, check) = (self.commands(None), tick.item.verify.as_deref());
                if let Some(failure) = self.failure_on(&tick.commit.id, &commands, check).await? {
                    finding.refute(shown(&failure));
                } else if self.options.require > Evidence::Unverified {
                    finding.refute(format!("It is not {}, as is required.", self.options.require));
                }
            }
        }
        Ok(finding)
    }

    async fn judge_commit(
        &mut self,
        tick: &Tick<'_>,
        trailers: &Trailers,
        finding: &mut Finding,
    ) -> Result<()> {
        let (commit, [parent]) = (&tick.commit.id, &tick.commit.parents[..]) else {
            finding.refute("Its commit is a merge, which autodev never makes.".to_owned());
            return Ok(());
        };
        let commands = self.commands(Some(trailers));
        if commands.folder != self.git.prefix {
            finding.remarks.push(format!("Its commands run in ./{}", commands.folder));
        }
        let candidate = Candidate {
            base: parent.tree(),
            start: parent.tree(),
            tree: commit.tree(),
            violations: Vec::new(),
        };
        let rules = self.rules(tick, trailers, &candidate)?;
        let mut baseline = self.baseline(parent, &commands).await?;
        if baseline.is_red && rules.own_check.is_some() {
            let failure = self.failure_on(parent, &commands, rules.own_check.as_deref()).await?;
            if failure.is_some_and(|failure| failure.has_failed_by_itself()) {
                baseline.red_checks.insert(rules.item.clone());
            }
        }
        if let Some(failure) = self.failure_on(commit, &commands, None).await? {
            finding.refute(shown(&failure));
            return Ok(());
        }
        match gates::evaluate(self.git, &candidate, &rules, &baseline, &mut self.clone).await? {
            Verdict::Accepted(accepted) => {
                finding.confirm(&accepted.landed);
                let baseline = Baseline { red_checks: Default::default(), ..accepted.baseline };
                self.baselines.insert((commit.clone(), commands), baseline);
            }
            Verdict::Rejected(rejections) => {
                for rejection in rejections {
                    finding.refute(explained(&rejection, trailers.evidence));
                }
            }
        }
        Ok(())
    }

    fn rules(&self, tick: &Tick<'_>, trailers: &Trailers, candidate: &Candidate) -> Result<Rules> {
        let mut rules = self.rules_of_any_commit(tick, Some(trailers));
        if self.options.tests_may_change {
            rules.may_change = MayChange::Anything;
        }
        rules.own_check = rules.own_check.or(trailers.check.clone());
        // The trailer has the steps' commands as one, with the project's own that the plan only names.
        if let Some(recorded) = &trailers.steps {
            rules
                .step_checks
                .retain(|check| check != recorded && !recorded.contains(&format!("({check})")));
            rules.step_checks.insert(0, recorded.clone());
        }
        let changes = rules.changes(self.git, &candidate.base, &candidate.tree)?;
        rules.only_checks &= changes.is_empty();
        rules.scopes = scopes_of(tick, &rules.folder)?;
        for held in self.ticks {
            if held.commit.id == tick.commit.id
                && held.item.id != tick.item.id
                && held.trailers().is_some()
            {
                let scopes = scopes_of(held, &rules.folder)?;
                let paths =
                    changes.iter().flat_map(Change::paths).filter(|path| may_hold_tests(path));
                rules.held_paths.extend(
                    paths.filter(|path| scopes.iter().all(|scope| scope.allows(path))).cloned(),
                );
            }
        }
        // A commit has to live up to what it claims.
        let claimed = trailers.evidence.filter(|evidence| *evidence == Evidence::Proven);
        rules.minimum = rules.minimum.max(claimed.unwrap_or_default());
        rules.require = self.options.require;
        rules.proves = rules.require.max(rules.minimum) == Evidence::Proven;
        Ok(rules)
    }

    fn rules_of_any_commit(&self, tick: &Tick<'_>, trailers: Option<&Trailers>) -> Rules {
        let Commands { folder, verify, .. } = self.commands(trailers);
        Rules {
            checklist_path: tick.path.clone(),
            folder,
            verify,
            ..Rules::of_item(&tick.item, &tick.checklist)
        }
    }

    /// A reviewer's own verify command runs where the reviewer is, whatever the commit says.
    fn commands(&self, trailers: Option<&Trailers>) -> Commands {
        let AuditOptions { verify, setup, .. } = self.options;
        let Some(trailers) = trailers else {
            let verify = verify.clone().or_else(|| detect::verify(&self.git.workspace()));
            return Commands { folder: self.git.prefix.clone(), setup: setup.clone(), verify };
        };
        let is_followed = verify.is_none() && is_within(&trailers.folder);
        Commands {
            folder: if is_followed { &trailers.folder } else { &self.git.prefix }.clone(),
            setup: setup.clone().or(trailers.setup.clone()),
            verify: verify.clone().or(trailers.verify.clone()),
        }
    }

    /// Finds out whether other commits have undone a tick. `others` are those that are no item's and
    /// change more than documents. Returns what is wrong that is no one item's.
    pub(super) async fn recheck(
        &mut self,
        tip: &CommitId,
        others: &[&Commit],
        findings: &mut [Finding],
        reporter: &Reporter,
    ) -> Result<Vec<String>> {
        let ticks = self.ticks;
        let Some(last) = ticks.iter().rfind(|tick| tick.trailers().is_some()).or(ticks.last())
        else {
            return Ok(Vec::new());
        };
        let (commands, rules) =
            (self.commands(last.trailers()), self.rules_of_any_commit(last, last.trailers()));
        let mut problems = Vec::new();
        for commit in others.iter().filter(|_| !self.options.tests_may_change) {
            if let Some(weakening) = self.first_weakening(commit, &rules, &commands).await? {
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
        let baseline = self.verify(tip, &commands).await?;
        if baseline.is_red {
            problems.push(at_tip(&baseline.output));
        }
        self.failure_on(tip, &commands, None).await?;
        for (tick, finding) in ticks.iter().zip(findings.iter_mut()) {
            let Some(check) =
                tick.item.verify.as_ref().filter(|_| finding.status == Standing::Holds)
            else {
                continue;
            };
            if tick.has_dropped_check && others.is_empty() {
                finding.remarks.push("Its check is no longer in the checklist.".to_owned());
                continue;
            }
            let result = self.clone.run_with_retry(&tip.tree(), check).await?.result;
            if !result.has_passed() {
                finding.refute(at_tip(&result.to_string()));
            }
        }

        let has_held =
            problems.is_empty() && findings.iter().all(|finding| finding.status != Standing::False);
        if has_held && let Some(verify) = &commands.verify {
            match canary::try_verify(self.git, &tip.tree(), verify, &mut self.clone).await? {
                Coverage::Covered => {}
                Coverage::Uncovered(warning) => reporter.warn(warning),
                Coverage::Elsewhere(problem) => {
                    problems.push(format!("No tick can be shown to hold: {problem}"))
                }
            }
        }
        Ok(problems)
    }

    /// How a commit that is no item's weakens the checks, by the guard or by the count of tests.
    async fn first_weakening(
        &mut self,
        commit: &Commit,
        rules: &Rules,
        commands: &Commands,
    ) -> Result<Option<String>> {
        let guard = |from: &CommitId, to: &CommitId| {
            gates::weakenings(self.git, [&from.tree(), &to.tree()], rules)
        };
        for parent in &commit.parents {
            let mut found = guard(parent, &commit.id)?;
            // What the other side of a merge had changed is judged there, or is the main line's.
            for other in commit.parents.iter().filter(|other| *other != parent) {
                if let Some(fork) = self.git.merge_base(parent, other) {
                    let theirs = guard(&fork, other)?;
                    found.retain(|weakening| !theirs.contains(weakening));
                }
            }
            if !found.is_empty() {
                return Ok(Some(found[0].to_string()));
            }
        }
        let Some(verify) = &commands.verify else { return Ok(None) };
        let mut before = Vec::new();
        for parent in &commit.parents {
            before.push(self.baseline(parent, commands).await?);
        }
        // One side of a merge may rightly have removed tests, so the smaller count has to be kept.
        let before =
            before.into_iter().min_by_key(|baseline| baseline.tests_passed).unwrap_or_default();
        let after = self.baseline(&commit.id, commands).await?;
        Ok(gates::fewer_tests(verify, &before, &after).map(|loss| loss.to_string()))
    }

    /// How verify fares on a commit. A red one has the count of the last green commit before it, so
    /// that tests cannot be lost while verify is red.
    async fn baseline(&mut self, commit: &CommitId, commands: &Commands) -> Result<Baseline> {
        let mut baseline = self.verify(commit, commands).await?;
        let (mut is_red, mut commit) = (baseline.is_red, commit);
        while is_red
            && let Some(parent) = self
                .commits
                .iter()
                .find(|other| other.id == *commit)
                .and_then(|known| known.parents.first())
        {
            let earlier = self.verify(parent, commands).await?;
            (is_red, commit) = (earlier.is_red, parent);
            (baseline.tests_passed, baseline.tests) = (earlier.tests_passed, earlier.tests);
        }
        Ok(baseline)
    }

    async fn verify(&mut self, commit: &CommitId, commands: &Commands) -> Result<Baseline> {
        let key = (commit.clone(), commands.clone());
        if let Some(baseline) = self.baselines.get(&key) {
            return Ok(baseline.clone());
        }
        let mut result = self.failure_on(commit, commands, None).await?;
        if let (None, Some(verify)) = (&result, &commands.verify) {
            result = Some(self.clone.run_with_retry(&commit.tree(), verify).await?.result);
        }
        let baseline = baseline_of(result.as_ref());
        self.baselines.insert(key, baseline.clone());
        Ok(baseline)
    }

    /// Checks a commit out, runs the setup and then `check`, and returns the one that failed.
    async fn failure_on(
        &mut self,
        commit: &CommitId,
        commands: &Commands,
        check: Option<&str>,
    ) -> Result<Option<CommandResult>> {
        let failure =
            self.clone.check_out(commit, &commands.folder, commands.setup.as_deref()).await?;
        let Some(check) = check.filter(|_| failure.is_none()) else { return Ok(failure) };
        let result = self.clone.run_with_retry(&commit.tree(), check).await?.result;
        Ok((!result.has_passed()).then_some(result))
    }
}

fn scopes_of(tick: &Tick<'_>, folder: &str) -> Result<Vec<Scope>> {
    tick.scopes.iter().map(|globs| Scope::new(globs, folder)).collect()
}

/// Whether tests that waited for their code may have changed this file.
fn may_hold_tests(path: &str) -> bool {
    is_test_file(path) || is_about_dependencies(path) || path.ends_with(".rs")
}

/// A rejection in a reviewer's terms. `claimed` is the evidence that the commit names.
fn explained(rejection: &Rejection, claimed: Option<Evidence>) -> String {
    match rejection {
        Rejection::NoChange => "Its commit changes nothing but the box.".to_owned(),
        Rejection::FailedCheck(failure) => shown(failure),
        Rejection::HiddenFailures(result) => {
            format!("Tests failed, though the command exited 0: {}", shown(result))
        }
        Rejection::WeakenedTests(_)
        | Rejection::NoLongerPassing(_)
        | Rejection::LostTests { .. } => {
            format!("It weakens the checks. {rejection} {IF_MEANT}")
        }
        Rejection::WeakEvidence { reason, .. } if claimed == Some(Evidence::Proven) => {
            format!("It claims to be proven, but {reason}.")
        }
        Rejection::WeakEvidence { required, reason, .. } => {
            format!("It is not {required}, as is required: {reason}.")
        }
        _ => rejection.to_string(),
    }
}

fn shown(failure: &CommandResult) -> String {
    clip(failure.to_string().trim_end(), MAX_OUTPUT_CHARS)
}
