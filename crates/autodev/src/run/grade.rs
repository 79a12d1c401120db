//! What an attempt faces once its checks pass: the proof and the review.

use super::Run;
use super::examine::Passed;
use super::work::Job;
use crate::bench::Bench;
use crate::check::Checked;
use crate::error::{Result, Verdict};
use crate::plan::Kind;
use crate::proof::{self, Claim, Evidence};
use crate::state::Phase;

const HOW_TO_PROVE: &str =
    "Add a test that asserts the new behaviour, so that it fails without the rest of your change.";

impl Run {
    pub(super) async fn grade(
        &mut self,
        job: &mut Job<'_>,
        passed: &mut Passed,
    ) -> Result<Verdict<()>> {
        if job.item.kind == Kind::Check && job.is_unchanged {
            return Ok(Ok(()));
        }
        // A worker's proof would not hold on the combined tree. It is made only to send work back.
        let is_due = self.state.require == Evidence::Proven || !self.state.is_worker();
        if is_due && !self.state.skips_proof && !passed.landed.passed.is_empty() {
            match self.prove(job, passed).await? {
                Ok(command) => passed.landed.proven_by = Some(command),
                Err(reason) => passed.landed.unproven = Some(reason),
            }
        }
        let (evidence, required) = (passed.landed.evidence(), self.state.require);
        if evidence < required && job.item.kind != Kind::Check {
            let reason = passed.landed.unproven.as_deref().unwrap_or("no command checks it");
            return Ok(Err(format!(
                "It has to be {required}, and is only {evidence}: {reason}.\n{HOW_TO_PROVE}"
            )));
        }
        self.review(job, &passed.tree).await
    }

    async fn prove(&mut self, job: &mut Job<'_>, passed: &Passed) -> Result<Verdict<String>> {
        if passed.landed.is_flaky {
            return Ok(Err("a check is flaky, so its failure would show nothing".to_owned()));
        }
        let (git, base) = (self.git.clone(), job.bench.base_tree().to_owned());
        let verify = self.state.verify_command.clone();
        let claim = Claim {
            base: &base,
            tree: &passed.tree,
            changes: &self.changes_between(&base, &passed.tree)?,
            own_check: job.item.verify.as_deref(),
            verify: verify.as_deref().filter(|_| !passed.landed.leaves_verify_red),
            was_red: self.state.is_red(),
        };
        let bench = &mut job.bench;
        proof::prove(&git, &claim, async |command, part| {
            Ok(self.run_on(part, command, bench, &passed.tree).await?.passes)
        })
        .await
    }

    /// Runs a command on a `part` of the attempt, and makes the checkout `whole` again. That happens
    /// in place, because only there are the project's dependencies and build caches.
    pub(crate) async fn run_on(
        &mut self,
        part: &str,
        command: &str,
        bench: &mut Bench,
        whole: &str,
    ) -> Result<Checked> {
        bench.note_whole(Some(whole))?;
        self.enter(Phase::Prove)?;
        self.git.turn(&bench.stage()?, part)?;
        let checked = self.meter.unless_halted(self.checker.run(command)).await?;
        self.log(&format!("With a part of the change left out, {checked}"))?;
        self.put_back(bench)?;
        self.git.turn(&bench.stage()?, whole)?;
        bench.accept_ignored_files(&self.git.status()?)?;
        bench.note_whole(None)?;
        Ok(checked)
    }

    /// A review can only reject.
    async fn review(&mut self, job: &mut Job<'_>, tree: &str) -> Result<Verdict<()>> {
        let Some(model) = self.state.review.clone().filter(|_| !job.is_reviewed) else {
            return Ok(Ok(()));
        };
        self.enter(Phase::Review)?;
        let prompt = self.review_prompt(job.item, job.bench.base_tree(), tree)?;
        let agents = match model.is_empty() {
            true => self.agents.clone(),
            false => self.agents.clone().setting("model", model),
        };
        Ok(match self.ask_for_verdict(agents, &prompt).await? {
            Ok(decision) if decision.met => {
                job.is_reviewed = true;
                Ok(self.log(&format!("The reviewer has no objection: {}", decision.reason))?)
            }
            Ok(decision) => Err(format!("A reviewer found it wanting: {}", decision.reason)),
            Err(reason) => Err(format!("It could not be reviewed: {reason}")),
        })
    }
}
