//! Tries all that a night depends on, where the run uses it, before any token is spent.

use std::time::Duration;

use codeauto_core::text::count;

use crate::canary::{self, Sight};
use crate::check::Checker;
use crate::error::{Error, Result, refuse};
use crate::message::Message;
use crate::plan::programs_of;
use crate::run::Run;
use crate::state::Phase;
use crate::trailers::Trailers;

const SIGNING_TIMEOUT: Duration = Duration::from_secs(10);

impl Run {
    /// Returns what was tried, and how it fared. All that the user has to change is refused at once.
    pub(super) async fn get_ready(&mut self) -> Result<Vec<(String, String)>> {
        self.prepare().await?;
        self.warn_of_plan();
        let outcomes = [
            ("Sandbox", self.try_sandbox().await),
            ("Signing", self.try_signing().await),
            ("Programs", self.try_programs().await),
            ("Verify", self.try_verify().await),
            ("Hooks", self.try_hooks().await),
        ];
        let (mut findings, mut problems) = (Vec::new(), Vec::new());
        for (name, outcome) in outcomes {
            match outcome {
                Ok(finding) => findings.push((name.to_owned(), finding)),
                Err(Error::Refused(problem)) => problems.push(problem),
                Err(error) => return Err(error),
            }
        }
        if !problems.is_empty() {
            return refuse(problems.join("\n\n"));
        }
        Ok(findings)
    }

    fn warn_of_plan(&self) {
        let state = &self.state;
        for warning in &self.checklist.warnings {
            self.reporter.warn(format!("{}, {warning}", state.prd_path));
        }
        let work = self
            .checklist
            .open_items()
            .filter(|item| item.kind.needs_model() && state.wants(&item.id));
        let (work, allowed) = (work.count(), state.max_iterations.saturating_sub(state.iteration));
        if work > allowed as usize {
            self.reporter.warn(format!(
                "{} to do, and --max-iterations allows {allowed} more.",
                count(work, "item")
            ));
        }
    }

    async fn try_sandbox(&self) -> Result<String> {
        let shell = &self.checker.shell;
        if let Err(error) = shell.command("true", &self.checker.workspace) {
            return refuse(format!("no command can be started: {error}"));
        }
        if !shell.is_sandboxed() {
            self.reporter.warn(format!("Sandbox: {}", shell.describe_sandbox()));
        }
        Ok(shell.describe_sandbox())
    }

    async fn try_signing(&self) -> Result<String> {
        if !self.git.signs_commits() {
            return Ok("commits are not signed".to_owned());
        }
        let checker = Checker {
            shell: self.checker.shell.without_sandbox(),
            timeout: SIGNING_TIMEOUT,
            ..self.checker.clone()
        };
        // Without `user.signingkey` the committer's name selects the key, so that must be the user's.
        let checked =
            checker.run_as_user("signing", "git commit-tree -S -m probe 'HEAD^{tree}'").await;
        if checked.failure.is_some() {
            return refuse(format!(
                "commit signing does not work unattended. Unlock the key in an agent, or run git config commit.gpgSign false here.\n{}",
                checked.output.trim_end()
            ));
        }
        Ok("works unattended".to_owned())
    }

    /// No change to the project would bring a missing program, so that is not for the model to mend.
    async fn try_programs(&self) -> Result<String> {
        let open = self.checklist.open_items().filter(|item| self.state.wants(&item.id));
        let mut problems = Vec::new();
        let mut tried = Vec::new();
        for (item, check) in open.filter_map(|item| Some((item, item.verify.as_ref()?))) {
            // A script that is named by its path may be what the item is to write.
            for program in programs_of(check).into_iter().filter(|program| !program.contains('/')) {
                if !tried.contains(&program) && !self.checker.has_program(&program).await {
                    problems.push(format!(
                        "{program} is not installed, and the check of \"{}\" needs it. Install it, or change that line of {}.",
                        item.text, self.state.prd_path
                    ));
                }
                tried.push(program);
            }
        }
        if problems.is_empty() {
            Ok("the items' checks have theirs".to_owned())
        } else {
            refuse(problems.join("\n"))
        }
    }

    async fn try_verify(&mut self) -> Result<String> {
        if self.state.baseline.is_none() {
            self.take_baseline().await?;
        }
        let Some(verify) = self.state.verify_command.clone() else {
            self.reporter.warn(
                "There is no verify command, so the run is unverified. Give one with --verify.",
            );
            return Ok("none".to_owned());
        };
        if self.state.is_red() {
            return Ok(format!("`{verify}` fails, so making it pass is the first piece of work"));
        }
        self.make_sure_of_copies().await?;
        Ok(format!("`{verify}` passes"))
    }

    /// Makes sure, once verify is green, that it works in the run's copies and tests their sources.
    pub(crate) async fn make_sure_of_copies(&mut self) -> Result<()> {
        let has_copies = self.state.worktree.is_some() || self.state.parallel > 1;
        if !has_copies
            || self.state.has_tried_copy
            || self.state.baseline.is_none()
            || self.state.is_red()
        {
            return Ok(());
        }
        if self.state.worktree.is_some() {
            self.try_canary().await?;
        } else {
            self.try_worker().await?;
        }
        self.state.has_tried_copy = true;
        self.save()
    }

    pub(crate) async fn try_canary(&mut self) -> Result<()> {
        let Some(verify) = self.state.verify_command.clone() else { return Ok(()) };
        let mut bench = self.set_up_bench()?;
        let (origin, base) = (self.origin.clone(), bench.base_tree().to_owned());
        let sight = canary::try_verify(&origin, &base, &verify, async |broken| {
            self.run_on(broken, &verify, &mut bench, &base).await
        })
        .await?;
        bench.unstage()?;
        bench.put_away()?;
        match sight {
            Sight::Sees => {}
            Sight::Blind(warning) => self.reporter.warn(warning),
            Sight::Elsewhere(problem) => return refuse(problem),
        }
        Ok(())
    }

    /// The hooks are run by themselves: a commit would set off `post-commit`, which may push.
    async fn try_hooks(&mut self) -> Result<String> {
        let hooks = self.git.path_of("hooks")?;
        let found: Vec<_> = ["pre-commit", "commit-msg"]
            .into_iter()
            .filter(|name| hook_in(&hooks, name).is_some())
            .collect();
        if found.is_empty() {
            return Ok("none".to_owned());
        }
        self.enter(Phase::Baseline)?;
        let mut bench = self.set_up_bench()?;
        let trailers = Trailers { item: "example".to_owned(), ..self.trailers() };
        let (title, files) = ("Add an example".to_owned(), vec!["example".to_owned()]);
        let body = vec!["This message only tries the hook.".to_owned()];
        let message =
            Message { id: trailers.item.clone(), title, files, body, trailers: Some(trailers) };
        let (accepted, refusal) = self.choose_message(&bench, &message).await?;
        let mut problems = Vec::new();
        if let Some(refusal) = refusal {
            problems.push(format!(
                "the commit-msg hook refuses \"{}\". Give a format that it takes, such as --commit-format 'ABC-1 {{title}}'.\n{refusal}",
                accepted.lines().next().unwrap_or_default()
            ));
        }
        // A hook that runs the tests fails for as long as verify does.
        if self.state.baseline.is_some()
            && !self.state.is_red()
            && let Some(failure) = self.try_pre_commit(&mut bench).await?
        {
            problems.push(format!("the pre-commit hook fails before any change, so nothing could be committed. Mend that first.\n{failure}"));
        }
        self.put_back(&bench)?;
        bench.put_away()?;
        if !problems.is_empty() {
            return refuse(problems.join("\n\n"));
        }
        Ok(format!(
            "{} passed, with subjects such as \"{}\"",
            found.join(" and "),
            accepted.lines().next().unwrap_or_default()
        ))
    }
}

pub(crate) fn hook_in(folder: &std::path::Path, name: &str) -> Option<std::path::PathBuf> {
    Some(folder.join(name))
        .filter(|hook| hook.is_file() && (cfg!(windows) || codeauto_sys::fs::is_executable(hook)))
}
