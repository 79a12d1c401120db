//! Runs the checks on the branch as it stands: before the work, and after it.

use codeauto_core::text::clip;

use super::Run;
use super::trial::Tried;
use crate::bench::Bench;
use crate::check::Checked;
use crate::detect;
use crate::error::{Error, Result, Verdict, refuse};
use crate::plan::programs_of;
use crate::state::{Baseline, Phase};

/// The exit code of a shell that cannot find a program.
const NOT_FOUND: i32 = 127;

impl Run {
    pub(crate) async fn take_baseline(&mut self) -> Result<()> {
        let mut bench = self.set_up_bench()?;
        let mut verified = self.verify_head(Phase::Baseline, &mut bench).await?;
        let is_red = |verified: &Option<Checked>| {
            verified.as_ref().is_some_and(|checked| checked.failure.is_some())
        };
        let install = detect::install(&self.checker.workspace)
            .filter(|_| is_red(&verified) && self.state.setup_command.is_none());
        if let Some(install) = install {
            self.reporter
                .note(format!("Verify fails, so the dependencies are installed: {install}"));
            match self.install(&install, &mut bench).await? {
                Ok(()) => verified = self.verify_head(Phase::Baseline, &mut bench).await?,
                Err(failure) => self.reporter.warn(failure),
            }
        }
        let mut baseline = Baseline::of(verified.as_ref());
        self.store.publish(
            &self.state,
            "autodev/baseline.log",
            format!("{}\n", baseline.output).as_bytes(),
        )?;
        if let Some(checked) = verified.filter(|checked| checked.failure.is_some())
            && let Err(error) = self.check_is_installed(&checked).await
        {
            return bench.unstage().and_then(|()| bench.put_away()).and(Err(error));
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

    /// No change to the project would bring a missing program, so that is not for the model to mend.
    async fn check_is_installed(&self, verify: &Checked) -> Result<()> {
        let cure = "Install it, or give another command with --verify.";
        for program in programs_of(&verify.command) {
            if !self.checker.has_program(&program).await {
                return refuse(format!(
                    "{program} is not installed, so `{}` cannot run. {cure}",
                    verify.command
                ));
            }
        }
        let module = verify.command.split_once(" -m ").and_then(|(_, rest)| rest.split(' ').next());
        if let Some(module) = module.filter(|module| {
            verify.output.trim_end().ends_with(&format!(": No module named {module}"))
        }) {
            return refuse(format!(
                "{module} is not installed, so `{}` cannot run. {cure}",
                verify.command
            ));
        }
        // The user's own script may call what an item is to write, but a test script calls a runner.
        if verify.code == Some(NOT_FOUND)
            && self.state.verify_command == detect::verify(&self.origin.workspace())
        {
            return Err(Error::Failed(format!(
                "what the detected verify command runs is not installed. {cure}\n{verify}"
            )));
        }
        Ok(())
    }

    /// Runs a command that installs dependencies, and keeps whatever else it changes out of the commits.
    pub(super) async fn install(
        &mut self,
        command: &str,
        bench: &mut Bench,
    ) -> Result<Verdict<()>> {
        let for_setup = self.checker.for_setup();
        let checker = std::mem::replace(&mut self.checker, for_setup);
        let tried = self.check_head(command, Phase::Setup, bench).await;
        self.checker = checker;
        let checked = tried?.checked;
        Ok(if checked.failure.is_none() { Ok(()) } else { Err(checked.to_string()) })
    }

    /// `None` if there is no verify command.
    pub(super) async fn verify_head(
        &mut self,
        phase: Phase,
        bench: &mut Bench,
    ) -> Result<Option<Checked>> {
        let Some(verify) = self.state.verify_command.clone() else { return Ok(None) };
        let Tried { checked, is_flaky, .. } = self.check_head(&verify, phase, bench).await?;
        if is_flaky {
            self.reporter
                .warn(format!("`{verify}` is flaky: it failed, and passed when run again."));
        }
        Ok(Some(checked))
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
