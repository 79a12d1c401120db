//! Runs a tick's checks again, in a temporary clone. What a commit records is a stranger's command,
//! so all that happens in the clone happens in the sandbox, even git.

use codeauto_core::AgentBuilder;
use codeauto_core::text::clip;
use tempfile::TempDir;

use super::ticks::{Origin, Tick};
use super::{AuditOptions, Finding, Standing};
use crate::canary::{self, Sight};
use crate::check::{Checked, Checker, USUAL_TIMEOUT};
use crate::error::{At, Error, Result, Verdict, refuse};
use crate::git::{Change, Commit, Git, is_within};
use crate::guard::{self, Checks};
use crate::plan::Kind;
use crate::progress::Reporter;
use crate::proof::{self, Claim, Evidence};
use crate::schedule::REPAIR_ID;
use crate::trailers::Trailers;
use crate::{copy, detect};

const LONGEST_OUTPUT: usize = 2_000;
const IF_MEANT: &str = "If you agree to that, pass --tests-may-change.";

pub(super) struct Replayer<'a> {
    /// The user's repository, which is only read.
    git: &'a Git,
    options: &'a AuditOptions,
    /// Runs commands at the clone's root.
    checker: Checker,
    _folder: TempDir,
}

impl<'a> Replayer<'a> {
    pub(super) fn new(
        git: &'a Git,
        tip: &str,
        agents: AgentBuilder,
        options: &'a AuditOptions,
        reporter: &Reporter,
    ) -> Result<Self> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let clone = codeauto_sys::fs::resolve(folder.path()).at(folder.path())?.join("clone");
        git.run(&["clone", "--quiet", "--shared", "--no-checkout", ".", &clone.to_string_lossy()])?;
        // Before the checkout, so that no link of the branch's can lead these writes elsewhere.
        copy::equip(git, &clone, tip)?;
        let shell = agents.setting("permissionMode", "auto").survey()?.1.in_workspace(&clone);
        if !shell.is_sandboxed() && !shell.is_sandbox_turned_off() {
            return refuse(
                "an audit runs the branch's commands, and no sandbox works here. Install bubblewrap, or set CODEAUTO_SANDBOX=off if this machine is disposable.",
            );
        }
        let checker = Checker {
            shell,
            variables: copy::variables(git, &clone, tip)?,
            workspace: clone,
            spill_folder: folder.path().to_owned(),
            timeout: options.verify_timeout.unwrap_or(USUAL_TIMEOUT),
            reporter: reporter.clone(),
        };
        Ok(Self { git, options, checker, _folder: folder })
    }

    pub(super) async fn judge(&self, tick: &Tick<'_>) -> Result<Finding> {
        let (id, text, commit) =
            (tick.item.id.clone(), tick.item.text.clone(), tick.commit.id.clone());
        let mut finding = Finding { id, text, commit, ..Finding::default() };
        let verdict = match &tick.origin {
            Origin::Autodev(trailers) => self.replay(tick, trailers, &mut finding).await?,
            Origin::Hand => {
                Err("It was ticked by hand: that commit is not this item's.".to_owned())
            }
            Origin::Inherited => {
                finding.status = Standing::Unaudited;
                finding
                    .remarks
                    .push("It was ticked before its checklist came into git.".to_owned());
                let here = Trailers { folder: self.git.prefix.clone(), ..Trailers::default() };
                self.pass_all(&tick.commit.id, &here, tick.item.verify.as_deref()).await?
            }
        };
        match verdict {
            Err(reason) => finding.refute(reason),
            Ok(())
                if finding.evidence.unwrap_or_default() < self.options.require
                    && !finding.only_checks =>
            {
                finding.refute(format!("It is not {}, as is required.", self.options.require));
            }
            Ok(()) => {}
        }
        Ok(finding)
    }

    async fn replay(
        &self,
        tick: &Tick<'_>,
        trailers: &Trailers,
        finding: &mut Finding,
    ) -> Result<Verdict<()>> {
        let (commit, [parent]) = (&tick.commit.id, &tick.commit.parents[..]) else {
            return Ok(Err("Its commit is a merge, which autodev never makes.".to_owned()));
        };
        let own_check = tick.item.verify.as_deref().or(trailers.check.as_deref());
        let verify = self.verify(trailers);
        let mut changes = self.git.changes(parent, commit)?;
        changes.retain(|change| change.paths().any(|path| *path != tick.path));
        finding.only_checks = changes.is_empty() && tick.item.kind == Kind::Check;
        if changes.is_empty()
            && own_check.is_none()
            && tick.item.id != REPAIR_ID
            && !finding.only_checks
        {
            return Ok(Err("Its commit changes nothing but the box.".to_owned()));
        }
        match self.first_weakening([parent, commit], &changes, tick, trailers)? {
            Some(first) if tick.item.tests_may_change || self.options.tests_may_change => {
                finding.remarks.push(format!("It changes tests, as it may. {first}"));
            }
            Some(first) => return Ok(Err(format!("It weakens the checks. {first} {IF_MEANT}"))),
            None => {}
        }
        if self.folder(trailers) != self.git.prefix {
            finding.remarks.push(format!("Its commands run in ./{}", self.folder(trailers)));
        }

        if let Err(failure) = self.pass_all(commit, trailers, own_check).await? {
            return Ok(Err(failure));
        }
        finding.checks.extend(own_check.map(str::to_owned));
        let recorded = trailers.steps.as_deref().unwrap_or_default();
        let unrecorded = tick
            .item
            .checks
            .iter()
            .map(String::as_str)
            .filter(|check| *check != recorded && !recorded.contains(&format!("({check})")));
        for check in trailers
            .steps
            .as_deref()
            .into_iter()
            .chain(unrecorded)
            .filter(|check| Some(*check) != verify)
        {
            if let Err(failure) = self.pass(check, trailers).await {
                return Ok(Err(failure));
            }
            finding.checks.push(check.to_owned());
        }
        let passes = async |command: &str, tree: &str| {
            Ok(self.run_on(tree, command, trailers).await?.passes)
        };
        if let Some(verify) = verify.filter(|_| verify != own_check) {
            match (self.pass(verify, trailers).await, own_check) {
                (Ok(()), _) => finding.checks.push(verify.to_owned()),
                (Err(_), Some(check))
                    if passes(verify, parent).await? != Some(true)
                        && passes(check, parent).await? == Some(false) =>
                {
                    finding
                        .remarks
                        .push("Verify was red before this item, and after it.".to_owned());
                    finding.leaves_verify_red = true;
                }
                (Err(failure), _) => return Ok(Err(failure)),
            }
        }
        finding.evidence =
            Some(if finding.checks.is_empty() { Evidence::Unverified } else { Evidence::Checked });

        let is_claimed = trailers.evidence == Some(Evidence::Proven);
        if is_claimed || (self.options.require == Evidence::Proven && !finding.only_checks) {
            // Whether verify was red is found out by running it.
            let claim = Claim {
                base: parent,
                tree: commit,
                changes: &changes,
                own_check,
                verify: verify.filter(|_| !finding.leaves_verify_red),
                was_red: true,
            };
            match proof::prove(self.git, &claim, passes).await? {
                Ok(_) => finding.evidence = Some(Evidence::Proven),
                Err(reason) if is_claimed => {
                    return Ok(Err(format!("It claims to be proven, but {reason}.")));
                }
                Err(reason) => finding.remarks.push(format!("Not proven: {reason}.")),
            }
        }
        Ok(Ok(()))
    }

    fn first_weakening(
        &self,
        trees: [&str; 2],
        changes: &[Change],
        tick: &Tick<'_>,
        trailers: &Trailers,
    ) -> Result<Option<String>> {
        let own: Vec<_> = tick.checks.iter().map(String::as_str).collect();
        let checks =
            Checks { prefix: self.folder(trailers), verify: self.verify(trailers), own: &own };
        Ok(guard::compare(self.git, trees, changes, checks)?.into_iter().next())
    }

    /// Finds out whether later commits have undone a tick. `others` are those that are no item's
    /// and change code. Returns what is wrong that is no one item's.
    pub(super) async fn recheck(
        &self,
        tip: &str,
        others: &[&Commit],
        ticks: &[Tick<'_>],
        findings: &mut [Finding],
    ) -> Result<Vec<String>> {
        let Some((last, trailers)) =
            ticks.iter().rev().find_map(|tick| Some((tick, tick.trailers()?)))
        else {
            return Ok(Vec::new());
        };
        let mut problems = Vec::new();
        for commit in others.iter().filter(|_| !self.options.tests_may_change) {
            let [parent] = &commit.parents[..] else { continue };
            let changes = self.git.changes(parent, &commit.id)?;
            let first = self.first_weakening([parent, &commit.id], &changes, last, trailers)?;
            problems.extend(first.map(|first| {
                format!(
                    "{:.7}, which is no item's commit, weakens the checks. {first} {IF_MEANT}",
                    commit.id
                )
            }));
        }
        let at_tip = |failure| format!("On the branch's last commit, {failure}");
        // An item may leave verify as red as it found it, but a branch may not end so.
        let ends_red = findings.last().is_some_and(|finding| finding.leaves_verify_red);
        let verify = self.verify(trailers).filter(|_| ends_red || !others.is_empty());
        problems.extend(self.pass_all(tip, trailers, verify).await?.err().map(at_tip));
        for (tick, finding) in ticks
            .iter()
            .zip(findings.iter_mut())
            .filter(|(_, finding)| finding.status == Standing::Holds)
        {
            match tick.item.verify.as_ref().zip(tick.trailers()) {
                Some(_) if tick.has_dropped_check && others.is_empty() => {
                    finding.remarks.push("Its check is no longer in the checklist.".to_owned());
                }
                Some((check, trailers)) => {
                    if let Err(failure) = self.pass(check, trailers).await {
                        finding.refute(at_tip(failure));
                    }
                }
                None => {}
            }
        }
        if let Some(verify) = self.verify(trailers).filter(|_| {
            problems.is_empty() && findings.iter().all(|finding| finding.status != Standing::False)
        }) {
            match canary::try_verify(self.git, tip, verify, async |broken| {
                self.run_on(broken, verify, trailers).await
            })
            .await?
            {
                Sight::Sees => {}
                Sight::Blind(warning) => self.checker.reporter.warn(warning),
                Sight::Elsewhere(problem) => {
                    problems.push(format!("No tick can be shown to hold: {problem}"))
                }
            }
        }
        Ok(problems)
    }

    /// A reviewer's own command runs where the reviewer is, whatever the commit says.
    fn folder<'t>(&'t self, trailers: &'t Trailers) -> &'t str {
        let is_followed = self.options.verify.is_none() && is_within(&trailers.folder);
        if is_followed { &trailers.folder } else { &self.git.prefix }
    }

    fn verify<'t>(&'t self, trailers: &'t Trailers) -> Option<&'t str> {
        self.options.verify.as_deref().or(trailers.verify.as_deref())
    }

    /// Checks out a commit, and runs the setup and then `check`.
    async fn pass_all(
        &self,
        commit: &str,
        trailers: &Trailers,
        check: Option<&str>,
    ) -> Result<Verdict<()>> {
        self.in_clone(&format!(
            "git checkout --quiet --force --detach {commit} && git clean -ffdq"
        ))
        .await?;
        let recorded = self.options.setup.clone().or(trailers.setup.clone());
        let checker = self.checker_for(trailers);
        if let Some(setup) = recorded.or_else(|| detect::setup(&checker.workspace))
            && let Err(failure) = pass(&checker.for_setup(), &setup).await
        {
            return Ok(Err(failure));
        }
        match check {
            Some(check) => Ok(pass(&checker, check).await),
            None => Ok(Ok(())),
        }
    }

    async fn pass(&self, command: &str, trailers: &Trailers) -> Verdict<()> {
        pass(&self.checker_for(trailers), command).await
    }

    /// What the setup has installed stays.
    async fn run_on(&self, tree: &str, command: &str, trailers: &Trailers) -> Result<Checked> {
        self.in_clone(&format!("git read-tree --reset -u {tree}")).await?;
        Ok(self.checker_for(trailers).run(command).await)
    }

    fn checker_for(&self, trailers: &Trailers) -> Checker {
        Checker {
            workspace: self.checker.workspace.join(self.folder(trailers)),
            ..self.checker.clone()
        }
    }

    async fn in_clone(&self, script: &str) -> Result<()> {
        let checked = self.checker.run(script).await;
        if checked.failure.is_none() { Ok(()) } else { Err(Error::Failed(checked.to_string())) }
    }
}

/// A failure is run once more, as in a run.
async fn pass(checker: &Checker, command: &str) -> Verdict<()> {
    if checker.run(command).await.failure.is_none() {
        return Ok(());
    }
    let again = checker.run(command).await;
    if again.failure.is_none() {
        Ok(())
    } else {
        Err(clip(again.to_string().trim_end(), LONGEST_OUTPUT))
    }
}
