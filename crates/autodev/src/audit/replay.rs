//! Takes a branch's commits through the same [`gates`] as a run does, and says what is found of each.

use codeauto_core::internal::text::count;

use super::AuditOptions;
use super::finding::{Finding, IF_MEANT, Standing, explained, shown};
use super::history::Branch;
use super::rules::AuditRules;
use super::ticks::{Origin, Tick};
use super::verifier::Verifier;
use super::workspace::AuditWorkspace;
use crate::error::Result;
use crate::gates::{self, Accepted, Candidate, Rules, Verdict};
use crate::git::{CommitId, Git, Merging};
use crate::plan::Evidence;
use crate::state::Baseline;
use crate::state::trailers::{Reviewer, Trailers};
use crate::workspace::Commands;

pub(super) struct Replay<'a> {
    pub(super) git: &'a Git,
    pub(super) options: &'a AuditOptions,
    pub(super) branch: Branch<'a>,
    pub(super) rules: AuditRules<'a>,
    pub(super) verifier: Verifier<'a>,
    /// The base, or else the last commit that had leave to change tests.
    pub(super) old_tests: CommitId,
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
            rules: AuditRules { git, options, branch },
            verifier: Verifier::new(branch, workspace),
            old_tests: branch.base.clone(),
        }
    }

    /// Judges the branch as one change.
    pub(super) async fn judge_whole(&mut self) -> Result<Finding> {
        let Branch { base, tip, commits, .. } = self.branch;
        let commands = self.rules.last_commands();
        let text = format!("The branch as a whole, of {}", count(commits.len(), "commit"));
        let mut finding = Finding { text, commit: tip.clone(), ..Finding::default() };
        let rules = Rules { proves: true, may_be_empty: true, ..self.rules.of_branch() };
        let baseline = self.verifier.baseline(base, &commands).await?;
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
        let commands = self.rules.commands(None);
        let check = tick.item.verify.as_deref();
        if let Some(failure) = self.verifier.failure_on(commit, &commands, check).await? {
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
        let commands = self.rules.commands(Some(trailers));
        if commands.folder != self.git.prefix {
            finding.remarks.push(format!("Its commands run in ./{}", commands.folder));
        }
        let mut rules = self.rules.of_commit(tick, trailers, parent)?;
        // A check that the commit brings has to pass, though it could not before.
        let earlier = self.branch.with_earlier_checks(
            parent,
            &Trailers { folder: trailers.folder.clone(), ..Trailers::default() },
        );
        let is_first = self.branch.commits.iter().all(|other| other.id != *parent);
        let is_brought = |command: &mut String| !is_first && !earlier.checks.contains(command);
        rules.other_checks.extend(rules.project_checks.extract_if(.., is_brought));
        let mut baseline = self.verifier.baseline(parent, &commands).await?;
        if baseline.is_red && rules.own_check.is_some() {
            let failure =
                self.verifier.failure_on(parent, &commands, rules.own_check.as_deref()).await?;
            if failure.is_some_and(|failure| failure.has_failed_by_itself()) {
                baseline.red_checks.insert(rules.item.clone());
            }
        }
        if let Some(merging) = merging {
            baseline =
                baseline.shared_with(&self.verifier.verify(&merging.theirs, &commands).await?);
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
        if let Some(failure) = self.verifier.failure_on(to, commands, None).await? {
            finding.refute(format!(
                "Nothing could be checked, because the setup failed. Give another with --setup. {}",
                shown(&failure)
            ));
            return Ok(None);
        }
        let base = match &rules.merging {
            Some(merging) => merging.start.clone(),
            None => self.verifier.workspace.tree_of(from)?,
        };
        let candidate =
            Candidate { start: base.clone(), base, tree: self.verifier.workspace.tree_of(to)? };
        match gates::evaluate(self.git, &candidate, rules, baseline, &mut self.verifier.workspace)
            .await?
        {
            Verdict::Accepted(accepted) => {
                finding.confirm(&accepted.landed);
                self.verifier.remember(to, commands, &accepted.baseline);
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
}
