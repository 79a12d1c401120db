//! Takes a branch's commits through the same [`gates`] as a run does. The rules come from the plan at
//! the branch's base and from the reviewer's flags. A commit supplies only the commands.

use std::collections::HashMap;

use codeauto_core::internal::text::{clip, count};

use super::history::Branch;
use super::ticks::{Origin, Tick};
use super::workspace::AuditWorkspace;
use super::{AuditOptions, Finding, Standing};
use crate::check::{CheckRunner, CommandResult, baseline_of};
use crate::error::Result;
use crate::gates::{self, Accepted, Candidate, Rejection, Rules, Verdict};
use crate::git::{Change, CommitId, Git, Merging, is_within};
use crate::options::parse_report_glob;
use crate::plan::detect;
use crate::plan::lockfiles::is_about_dependencies;
use crate::plan::scope::Scope;
use crate::plan::{Evidence, MayChange};
use crate::report::NAMES_NO_TESTS;
use crate::state::Baseline;
use crate::state::results::KnownFailures;
use crate::state::trailers::{Reviewer, Trailers};
use crate::syntax::{is_document, is_test_file, may_hold_tests};
use crate::workspace::{Commands, INCLUDE_FILE};

pub(super) const MAX_OUTPUT_CHARS: usize = 2_000;
pub(super) const IF_MEANT: &str = "If you agree to that, pass --tests-may-change.";

pub(super) struct Replay<'a> {
    pub(super) git: &'a Git,
    pub(super) options: &'a AuditOptions,
    pub(super) branch: Branch<'a>,
    pub(super) workspace: AuditWorkspace,
    /// The base, or else the last commit that had leave to change tests.
    pub(super) old_tests: CommitId,
    /// So that no commit is verified twice.
    baselines: HashMap<(CommitId, Commands), Baseline>,
}

impl<'a> Replay<'a> {
    pub(super) fn new(
        git: &'a Git,
        options: &'a AuditOptions,
        branch: Branch<'a>,
        workspace: AuditWorkspace,
    ) -> Self {
        Self {
            git,
            options,
            branch,
            workspace,
            old_tests: branch.base.clone(),
            baselines: HashMap::new(),
        }
    }

    /// Finds the failures that the reviewer allows. Returns what there is to say of verify.
    pub(super) async fn learn_baseline(&mut self) -> Result<Vec<String>> {
        let commands = self.last_commands();
        let base = self.branch.base;
        if commands.verify.is_none() {
            return Ok(vec!["There is no verify command. Give one with --verify.".to_owned()]);
        }
        let mut notes = Vec::new();
        let mut baseline = self.verify(base, &commands).await?;
        let known = KnownFailures::of(&baseline.tests);
        if baseline.is_red && baseline.tests.failed > 0 && self.options.allow_known_failures {
            let names = Vec::from_iter(known.names.iter().map(String::as_str)).join(", ");
            notes.push(format!(
                "These tests fail at the base, and may go on failing: {}",
                clip(&names, MAX_OUTPUT_CHARS)
            ));
            self.workspace.inner.known_failures = Some(known);
            self.baselines.clear();
            baseline = self.verify(base, &commands).await?;
        } else if baseline.is_red && !known.names.is_empty() {
            notes.push(
                "Tests fail at the base. To allow those, pass --allow-known-failures.".to_owned(),
            );
        }
        notes.extend((baseline.names_tests == Some(false)).then(|| NAMES_NO_TESTS.to_owned()));
        Ok(notes)
    }

    /// Judges the branch as one change.
    pub(super) async fn judge_whole(&mut self) -> Result<Finding> {
        let Branch { base, tip, commits, .. } = self.branch;
        let commands = self.last_commands();
        let text = format!("The branch as a whole, of {}", count(commits.len(), "commit"));
        let mut finding = Finding { text, commit: tip.clone(), ..Finding::default() };
        let rules = Rules { proves: true, may_be_empty: true, ..self.rules_of_branch() };
        let baseline = self.baseline(base, &commands).await?;
        let accepted =
            self.evaluate([base, tip], &commands, &rules, &baseline, &mut finding).await?;
        let reason = accepted.and_then(|accepted| accepted.landed.unproven);
        finding.remarks.extend(reason.map(|reason| format!("Not proven: {reason}.")));
        Ok(finding)
    }

    /// `whole` is what was found of a branch that has no items' commits.
    pub(super) async fn judge(
        &mut self,
        tick: &Tick<'_>,
        whole: Option<&Finding>,
    ) -> Result<Finding> {
        let mut finding = Finding::of(tick);
        let (commit, remark) = match &tick.origin {
            Origin::Autodev(trailers) => {
                self.judge_commit(tick, trailers, &mut finding).await?;
                return Ok(finding);
            }
            // Another agent has worked through the plan, or a squash has dropped the messages.
            Origin::Hand if whole.is_some_and(|whole| whole.evidence >= Some(Evidence::Proven)) => {
                (self.branch.tip, "No commit is this item's. The branch as a whole is proven.")
            }
            Origin::Hand => {
                finding.refute("It was ticked by hand: that commit is not this item's.".to_owned());
                let hint = "If this is a squash, keep the commits' messages in it, or audit the branch before it.";
                finding.remarks.extend(whole.map(|_| hint.to_owned()));
                return Ok(finding);
            }
            Origin::Person => {
                finding.status = Standing::Unaudited;
                finding.remarks.push("Its commit says that a person has done it.".to_owned());
                return Ok(finding);
            }
            Origin::Inherited => {
                (&tick.commit.id, "It was ticked before its checklist came into git.")
            }
        };
        finding.status = Standing::Unaudited;
        finding.remarks.push(remark.to_owned());
        let commands = self.commands(None);
        let check = tick.item.verify.as_deref();
        if let Some(failure) = self.failure_on(commit, &commands, check).await? {
            finding.refute(shown(&failure));
        } else if self.options.require > Evidence::Unverified {
            finding.refute(format!("It is not {}, as is required.", self.options.require));
        }
        Ok(finding)
    }

    async fn judge_commit(
        &mut self,
        tick: &Tick<'_>,
        trailers: &Trailers,
        finding: &mut Finding,
    ) -> Result<()> {
        let commit = &tick.commit.id;
        let (parent, merging) = match &tick.commit.parents[..] {
            [parent] => (parent, None),
            // A merge is held to less than other work, so it can tick no item but one that names what it merges.
            [ours, theirs] if tick.item.text.contains(&format!("{theirs:.7}")) => {
                (ours, Some(Merging::of(self.git, [ours, theirs], &tick.path)?))
            }
            _ => {
                finding
                    .refute("Its commit is a merge, which the item does not ask for.".to_owned());
                return Ok(());
            }
        };
        let trailers = &self.branch.with_earlier_checks(commit, trailers);
        let commands = self.commands(Some(trailers));
        if commands.folder != self.git.prefix {
            finding.remarks.push(format!("Its commands run in ./{}", commands.folder));
        }
        let mut rules = self.rules(tick, trailers, parent)?;
        // A check that the commit brings has to pass, though it could not before.
        let earlier = self.branch.with_earlier_checks(
            parent,
            &Trailers { folder: trailers.folder.clone(), ..Trailers::default() },
        );
        let is_first = self.branch.commits.iter().all(|other| other.id != *parent);
        let is_brought = |command: &mut String| !is_first && !earlier.checks.contains(command);
        rules.other_checks.extend(rules.project_checks.extract_if(.., is_brought));
        let mut baseline = self.baseline(parent, &commands).await?;
        if baseline.is_red && rules.own_check.is_some() {
            let failure = self.failure_on(parent, &commands, rules.own_check.as_deref()).await?;
            if failure.is_some_and(|failure| failure.has_failed_by_itself()) {
                baseline.red_checks.insert(rules.item.clone());
            }
        }
        if let Some(merging) = merging {
            baseline = baseline.shared_with(&self.verify(&merging.theirs, &commands).await?);
            rules.adapt_to_merge(merging);
        }
        let accepted =
            self.evaluate([parent, commit], &commands, &rules, &baseline, finding).await?;
        if !trailers.generated.is_empty() {
            let names = trailers.generated.join(", ");
            let remark = format!(
                "Its commit says that checks or hooks wrote these, outside its scope: {names}"
            );
            finding.remarks.push(remark);
        }
        if trailers.is_accepted {
            let cure = if accepted.is_some() || self.options.trust_accepted {
                ""
            } else {
                " If that is so, pass --trust-accepted."
            };
            finding.remarks.push(format!("Its commit says that a person has accepted it.{cure}"));
        }
        if trailers.review == Some(Reviewer::Nobody) {
            finding.remarks.push("Its commit says that it was not reviewed.".to_owned());
        }
        let Some(Accepted { landed, fails_without, .. }) = accepted else { return Ok(()) };
        if !landed.already_failing.is_empty() {
            finding.remarks.push(format!(
                "These fail with it and without it: {}",
                landed.already_failing.join(", ")
            ));
        }
        if rules.only_checks && rules.own_check.is_none() {
            finding.status = Standing::Unaudited;
            let remark = "Its commit changes nothing, and says that the box asks for no change. The checks pass.";
            finding.remarks.push(remark.to_owned());
        }
        // The other side of a merge may have changed tests since then, unless that is the base itself.
        let merges_tests = rules.merging.is_some() && self.old_tests != *self.branch.base;
        let is_trusted = trailers.is_accepted && self.options.trust_accepted;
        if !landed.changed_tests.is_empty() || is_trusted || merges_tests {
            self.old_tests = commit.clone();
        }
        if tick.is_squashed {
            finding.remarks.push(
                "Its commit is a squash, so the grade is that of all its items together."
                    .to_owned(),
            );
        }
        match (trailers.evidence, landed.unproven) {
            // Earlier releases asked no more of `proven` than that, and mutants are tried against the clock.
            (Some(Evidence::Proven | Evidence::Confirmed), Some(reason))
                if fails_without || tick.is_squashed =>
            {
                finding
                    .remarks
                    .push(format!("It claims to be proven, and is only checked: {reason}."));
            }
            (Some(Evidence::Proven | Evidence::Confirmed), Some(reason)) => {
                finding.refute(format!("It claims to be proven, but {reason}."));
            }
            (Some(Evidence::Confirmed), None) => {
                finding.remarks.push(
                    "It claims to be confirmed. Git cannot show what its coder saw.".to_owned(),
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes the change from one commit to another through the gates, and writes the verdict into `finding`.
    async fn evaluate(
        &mut self,
        [from, to]: [&CommitId; 2],
        commands: &Commands,
        rules: &Rules,
        baseline: &Baseline,
        finding: &mut Finding,
    ) -> Result<Option<Accepted>> {
        if let Some(failure) = self.failure_on(to, commands, None).await? {
            finding.refute(format!(
                "Nothing could be checked, because the setup failed. Give another with --setup. {}",
                shown(&failure)
            ));
            return Ok(None);
        }
        let base = match &rules.merging {
            Some(merging) => merging.start.clone(),
            None => self.workspace.tree_of(from)?,
        };
        let candidate = Candidate { start: base.clone(), base, tree: self.workspace.tree_of(to)? };
        match gates::evaluate(self.git, &candidate, rules, baseline, &mut self.workspace).await? {
            Verdict::Accepted(accepted) => {
                finding.confirm(&accepted.landed);
                let baseline =
                    Baseline { red_checks: Default::default(), ..accepted.baseline.clone() };
                self.baselines.insert((to.clone(), commands.clone()), baseline);
                return Ok(Some(*accepted));
            }
            Verdict::Held(held) => {
                finding.confirm(&held.accepted.landed);
                held.reasons.iter().for_each(|reason| finding.refute(explained(reason)));
                finding.remarks.extend(held.edits.iter().map(ToString::to_string));
                let evidence = held.accepted.landed.evidence();
                finding.remarks.push(format!("With its own tests, it is {evidence}. {IF_MEANT}"));
            }
            Verdict::Rejected(rejections) => {
                rejections.iter().for_each(|rejection| finding.refute(explained(rejection)));
            }
        }
        Ok(None)
    }

    fn rules(&self, tick: &Tick<'_>, trailers: &Trailers, parent: &CommitId) -> Result<Rules> {
        let mut rules = self.rules_of(Some(tick), self.commands(Some(trailers)));
        rules.own_check = rules.own_check.or(trailers.check.clone());
        let changes = rules.changes(self.git, &parent.tree(), &tick.commit.id.tree())?;
        let paths = || changes.iter().flat_map(Change::paths);
        rules.only_checks = trailers.only_checks && changes.is_empty();
        if self.options.verify.is_none() {
            rules.project_checks.clone_from(&trailers.checks);
        }
        rules.scopes = scopes_of(tick, &rules.folder)?;
        let is_new_test = |path: &&String| {
            is_test_file(path)
                && changes.iter().any(|it| it.old.is_none() && it.new.as_ref() == Some(path))
        };
        rules.exempt_paths.extend(trailers.acceptance.iter().filter(is_new_test).cloned());
        rules.exempt_paths.extend(trailers.generated.iter().cloned());
        // A squash has the run's documents in it too.
        rules
            .exempt_paths
            .extend(paths().filter(|path| tick.is_squashed && is_document(path)).cloned());
        for other in self.branch.ticks {
            if other.commit.id != tick.commit.id
                || other.item.id == tick.item.id
                || other.trailers().is_none()
            {
                continue;
            }
            // Unless it is a squash, the other item is tests that waited for this code.
            let may_be_its = |path: &&String| {
                tick.is_squashed || may_hold_tests(path) || is_about_dependencies(path)
            };
            let scopes = scopes_of(other, &rules.folder)?;
            let its_own = paths()
                .filter(may_be_its)
                .filter(|path| scopes.iter().all(|scope| scope.allows(path)));
            rules.exempt_paths.extend(its_own.cloned());
            if tick.is_squashed {
                rules.other_checks.extend(other.item.verify.clone());
                rules.may_change.widen(&other.item.may_change);
            }
        }
        rules.minimum = rules.minimum.min(Evidence::Proven);
        rules.proves = rules.require.max(rules.minimum).max(trailers.evidence.unwrap_or_default())
            >= Evidence::Proven;
        if trailers.is_accepted && self.options.trust_accepted {
            rules.waive_all_but_checks();
        }
        Ok(rules)
    }

    /// Those for what is no one item's.
    pub(super) fn rules_of_branch(&self) -> Rules {
        let rules = self.rules_of(self.branch.last_tick(), self.last_commands());
        let may_change =
            if self.options.tests_may_change { MayChange::Anything } else { MayChange::Nothing };
        let Rules { checklist_path, folder, verify, guarded, guarded_files, require, .. } = rules;
        let has_ticks = true;
        Rules {
            checklist_path,
            has_ticks,
            folder,
            verify,
            guarded,
            guarded_files,
            require,
            may_change,
            ..Rules::default()
        }
    }

    fn rules_of(
        &self,
        tick: Option<&Tick<'_>>,
        Commands { folder, verify, .. }: Commands,
    ) -> Rules {
        let mut rules =
            tick.map(|tick| Rules::of_item(&tick.item, &tick.checklist)).unwrap_or_default();
        if self.options.tests_may_change {
            rules.may_change = MayChange::Anything;
        }
        let checklist_path =
            tick.filter(|tick| tick.has_real_plan).map(|it| it.path.clone()).unwrap_or_default();
        Rules {
            checklist_path,
            has_ticks: true,
            folder,
            verify,
            require: self.options.require,
            guarded_files: vec![INCLUDE_FILE.to_owned()],
            ..rules
        }
    }

    pub(super) fn last_commands(&self) -> Commands {
        self.commands(self.branch.last_trailers().as_ref())
    }

    /// A reviewer's own verify command runs where the reviewer is, whatever the commit says.
    fn commands(&self, trailers: Option<&Trailers>) -> Commands {
        let AuditOptions { verify, setup, test_report, .. } = self.options.clone();
        let Some(trailers) = trailers else {
            let verify = verify.or_else(|| detect::verify(&self.git.workspace()));
            return Commands { folder: self.git.prefix.clone(), setup, verify, test_report };
        };
        let is_followed = verify.is_none() && is_within(&trailers.folder);
        let recorded_report =
            trailers.test_report.as_deref().and_then(|glob| parse_report_glob(glob).ok());
        Commands {
            folder: if is_followed { &trailers.folder } else { &self.git.prefix }.clone(),
            setup: setup.or(trailers.setup.clone()),
            verify: verify.or(trailers.verify.clone()),
            test_report: test_report.or(recorded_report),
        }
    }

    /// How verify fares on a commit. A red one has the count of the last green commit before it, so
    /// that tests cannot be lost while verify is red.
    pub(super) async fn baseline(
        &mut self,
        commit: &CommitId,
        commands: &Commands,
    ) -> Result<Baseline> {
        let mut baseline = self.verify(commit, commands).await?;
        let mut is_red = baseline.is_red;
        let mut commit = commit;
        while is_red
            && let Some(parent) = self
                .branch
                .commits
                .iter()
                .find(|other| other.id == *commit)
                .and_then(|known| known.parents.first())
        {
            let earlier = self.verify(parent, commands).await?;
            is_red = earlier.is_red;
            commit = parent;
            baseline.tests_passed = earlier.tests_passed;
            baseline.tests = earlier.tests;
        }
        Ok(baseline)
    }

    pub(super) async fn verify(
        &mut self,
        commit: &CommitId,
        commands: &Commands,
    ) -> Result<Baseline> {
        let key = (commit.clone(), commands.clone());
        if let Some(baseline) = self.baselines.get(&key) {
            return Ok(baseline.clone());
        }
        let mut result = self.failure_on(commit, commands, None).await?;
        if let (None, Some(verify)) = (&result, &commands.verify) {
            result = Some(
                self.workspace
                    .run_with_retry(&self.workspace.tree_of(commit)?, verify)
                    .await?
                    .result,
            );
        }
        let baseline = baseline_of(result.as_ref());
        self.baselines.insert(key, baseline.clone());
        Ok(baseline)
    }

    /// Checks a commit out, runs the setup and then `check`, and returns the one that failed.
    pub(super) async fn failure_on(
        &mut self,
        commit: &CommitId,
        commands: &Commands,
        check: Option<&str>,
    ) -> Result<Option<CommandResult>> {
        let failure = self.workspace.check_out(commit, commands).await?;
        let Some(check) = check.filter(|_| failure.is_none()) else { return Ok(failure) };
        let result =
            self.workspace.run_with_retry(&self.workspace.tree_of(commit)?, check).await?.result;
        Ok((!result.has_passed()).then_some(result))
    }
}

fn scopes_of(tick: &Tick<'_>, folder: &str) -> Result<Vec<Scope>> {
    tick.scopes.iter().map(|globs| Scope::new(globs, folder)).collect()
}

/// A rejection in a reviewer's terms.
fn explained(rejection: &Rejection) -> String {
    let text = match rejection {
        Rejection::NoChange => "Its commit changes nothing but the box.".to_owned(),
        Rejection::WeakenedTests(_)
        | Rejection::NoLongerPassing(_)
        | Rejection::LostTests { .. } => {
            format!("It weakens the checks. {rejection}")
        }
        Rejection::WeakEvidence { required, reason, .. } => {
            format!("It is not {required}, as is required: {reason}.")
        }
        _ => rejection.to_string(),
    };
    clip(text.trim_end(), MAX_OUTPUT_CHARS)
}

pub(super) fn shown(failure: &CommandResult) -> String {
    clip(failure.explanation().trim_end(), MAX_OUTPUT_CHARS)
}
