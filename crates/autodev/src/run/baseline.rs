//! Runs the checks on the branch as it stands: before the work, and after it.

use codeauto_core::text::clip;

use super::Run;
use super::trial::Tried;
use crate::bench::Bench;
use crate::detect;
use crate::error::{Result, refuse};
use crate::state::{Baseline, Phase};

/// How a shell reports a missing program. No change to the project would mend that.
const NOT_FOUND: &str = "(exit code 127).";

impl Run {
    pub(super) async fn take_baseline(&mut self) -> Result<()> {
        let mut bench = self.set_up_bench()?;
        let mut baseline = self.verify_head(Phase::Baseline, &mut bench).await?;
        self.store.publish(
            &self.state,
            "autodev/baseline.log",
            format!("{}\n", baseline.output).as_bytes(),
        )?;
        let is_detected = self.state.verify_command == detect::verify(&self.checker.workspace);
        if is_detected
            && baseline.output.lines().next().is_some_and(|line| line.ends_with(NOT_FOUND))
        {
            return refuse(format!(
                "the detected verify command is not installed. Install it, or give another with --verify.\n{}",
                baseline.output
            ));
        }
        if baseline.is_red {
            let first_line = baseline.output.lines().next().unwrap_or_default();
            self.reporter.warn(format!(
                "The baseline is red: {} The output is in .codeauto/autodev/baseline.log.",
                clip(first_line, 200)
            ));
            let checks: Vec<_> = self
                .checklist
                .open_items()
                .filter_map(|item| Some((item.id.clone(), item.verify.clone()?)))
                .collect();
            for (id, check) in checks {
                let tried = self.check_head(&check, Phase::Baseline, &mut bench).await?;
                baseline.red_checks.extend(tried.checked.failure.map(|_| id));
            }
        }
        self.state.baseline = Some(baseline);
        self.save()?;
        bench.unstage().and_then(|()| bench.put_away())
    }

    pub(super) async fn verify_head(
        &mut self,
        phase: Phase,
        bench: &mut Bench,
    ) -> Result<Baseline> {
        let Some(verify) = self.state.verify_command.clone() else {
            return Ok(Baseline {
                output: "There is no verify command: the run is unverified.".to_owned(),
                ..Baseline::default()
            });
        };
        let Tried { checked, is_flaky, .. } = self.check_head(&verify, phase, bench).await?;
        if is_flaky {
            self.reporter
                .warn(format!("`{verify}` is flaky: it failed, and passed when run again."));
        }
        Ok(Baseline::of(&checked))
    }

    pub(super) async fn check_head(
        &mut self,
        command: &str,
        phase: Phase,
        bench: &mut Bench,
    ) -> Result<Tried> {
        let mut tree = bench.stage()?;
        self.try_check(command, phase, bench, &mut tree).await
    }
}
