//! Runs a tick's checks again, in a temporary clone. What a commit records is a stranger's command,
//! so all that happens in the clone happens in the sandbox, even git.

use codeauto_core::AgentBuilder;
use codeauto_core::text::clip;
use tempfile::TempDir;

use super::ticks::{Origin, Tick};
use super::{AuditOptions, Finding, Standing};
use crate::check::{Checked, Checker, USUAL_TIMEOUT};
use crate::detect;
use crate::error::{At, Error, Result, Verdict, refuse};
use crate::git::{Change, Commit, Git, is_within};
use crate::guard::{self, Checks};
use crate::progress::Reporter;
use crate::proof::{self, Claim, Evidence};
use crate::schedule::REPAIR_ID;
use crate::trailers::Trailers;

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
        agents: AgentBuilder,
        options: &'a AuditOptions,
        reporter: &Reporter,
    ) -> Result<Self> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let clone = codeauto_sys::fs::resolve(folder.path()).at(folder.path())?.join("clone");
        git.run(&["clone", "--quiet", "--shared", "--no-checkout", ".", &clone.to_string_lossy()])?;
        let shell = agents.setting("permissionMode", "auto").survey()?.1.in_workspace(&clone);
        if !shell.is_sandboxed() && !shell.is_sandbox_turned_off() {
            return refuse(
                "an audit runs the branch's commands, and no sandbox works here. Install bubblewrap, or set CODEAUTO_SANDBOX=off if this machine is disposable.",
            );
        }
        let checker = Checker {
            shell,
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
            Ok(()) if finding.evidence.unwrap_or_default() < self.options.require => {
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
        if changes.is_empty() && own_check.is_none() && tick.item.id != REPAIR_ID {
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
        let passes =
            async |command: &str, tree: &str| self.passes_on(tree, command, trailers).await;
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
        if is_claimed || self.options.require == Evidence::Proven {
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
        for (tick, finding) in
            ticks.iter().zip(findings).filter(|(_, finding)| finding.status == Standing::Holds)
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
        let setup =
            recorded.or_else(|| detect::setup(&self.checker.workspace.join(self.folder(trailers))));
        for command in setup.as_deref().into_iter().chain(check) {
            if let Err(failure) = self.pass(command, trailers).await {
                return Ok(Err(failure));
            }
        }
        Ok(Ok(()))
    }

    /// A failure is run once more, as in a run.
    async fn pass(&self, command: &str, trailers: &Trailers) -> Verdict<()> {
        if self.run(command, trailers).await.failure.is_none() {
            return Ok(());
        }
        let again = self.run(command, trailers).await;
        if again.failure.is_none() {
            Ok(())
        } else {
            Err(clip(again.to_string().trim_end(), LONGEST_OUTPUT))
        }
    }

    /// What the setup has installed stays.
    async fn passes_on(
        &self,
        tree: &str,
        command: &str,
        trailers: &Trailers,
    ) -> Result<Option<bool>> {
        self.in_clone(&format!("git read-tree --reset -u {tree}")).await?;
        Ok(self.run(command, trailers).await.passes)
    }

    async fn run(&self, command: &str, trailers: &Trailers) -> Checked {
        let workspace = self.checker.workspace.join(self.folder(trailers));
        Checker { workspace, ..self.checker.clone() }.run(command).await
    }

    async fn in_clone(&self, script: &str) -> Result<()> {
        let checked = self.checker.run(script).await;
        if checked.failure.is_none() { Ok(()) } else { Err(Error::Failed(checked.to_string())) }
    }
}
