//! Runs a command whose exit status decides something.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use codeauto_core::CancellationToken;
use codeauto_core::internal::shell::{Capture, Shell};
use codeauto_core::internal::text::shell_word;
use codeauto_sys::process::{Mark, ProcessTree, is_posix_shell};
use codeauto_sys::{lock, short_id};

use super::environment::{Reporting, refuses_our_options};
use super::play::{Played, play};
use super::reader::ResultReader;
use super::reports::Reports;
use super::result::{CommandResult, Exit};
use super::runner::Experiment;
use super::services::ServiceStarter;
use crate::app::Walk;
use crate::error::{Error, Result};
use crate::reporter::{Progress, Reporter};
use crate::state::results::TestResults;

/// Python would take a stale `.pyc` for a source file that changed within the same second.
pub(crate) const NO_BYTECODE: (&str, &str) = ("PYTHONDONTWRITEBYTECODE", "1");
/// These keep an install from setting up hooks, which would be lost with the workspace's `.git`.
const SETUP_VARIABLES: [(&str, &str); 2] = [("HUSKY", "0"), ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1")];

pub(crate) const USUAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

type Variables = Vec<(&'static str, OsString)>;

#[derive(Clone)]
pub(crate) struct Checker {
    pub(crate) shell: Shell,
    pub(crate) workspace: PathBuf,
    /// What the workspace needs to use its own files.
    pub(crate) variables: Variables,
    /// The shell puts this on each command, so that no process outlasts its check. A server that is left
    /// running could answer for the code that it was started from.
    pub(crate) mark: Mark,
    /// The same for services, which outlast the commands that use them.
    pub(crate) service_mark: Mark,
    /// codeauto's own folder.
    pub(crate) home: PathBuf,
    /// A glob for the JUnit XML files that checks write.
    pub(crate) test_report: Option<String>,
    /// For output that is too long to keep in memory.
    pub(crate) spill_folder: PathBuf,
    pub(crate) timeout: Duration,
    pub(crate) reporter: Reporter,
    /// Ends the command that is running, which then gives [`Error::Halted`].
    pub(crate) halted: CancellationToken,
}

impl Checker {
    /// For checks, which run the model's code.
    pub(crate) async fn experiment(
        &self,
        script: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult> {
        let timeout = experiment.timeout.map_or(self.timeout, |limit| limit.min(self.timeout));
        Self { timeout, ..self.clone() }.run_tests(script, experiment.only).await
    }

    /// Shows nothing, and keeps no output.
    pub(crate) async fn run_in_secret(&self, script: &str) -> Result<CommandResult> {
        let folder = tempfile::tempdir()?;
        let spill_folder = folder.path().to_owned();
        let quiet = Self { spill_folder, reporter: Reporter::new(drop), ..self.clone() };
        quiet.run_tests(script, &[]).await
    }

    async fn run_tests(&self, script: &str, only: &[String]) -> Result<CommandResult> {
        // The sandbox is made anew whenever another folder is writable, so all checks share this one.
        let results = self.spill_folder.join("results");
        fs_err::create_dir_all(&results)?;
        let folder = tempfile::tempdir_in(&results)?;
        let reports = Reports::expect(&self.workspace, folder.path(), self.test_report.as_deref())?;
        let reporting = Reporting {
            workspace: &self.workspace,
            home: &self.home,
            results: self.test_report.is_none().then_some(folder.path()),
            users_value: &|name| self.value_of(name),
        };
        let mut variables = unattended();
        variables.extend(reporting.variables(script, only)?);
        let checker = Self { shell: self.shell.writing(&results), ..self.clone() };
        let (mut result, mut tests) = checker.run_with_services(script, script, variables).await?;
        if result.exit != Exit::Code(0) && !tests.are_known() && refuses_our_options(&result.output)
        {
            (result, tests) = self.run_with_services(script, script, unattended()).await?;
        }

        let (reported, problems) = reports.read(result.exit == Exit::Code(0))?;
        tests.add_reported(reported);
        result.output.extend(problems.iter().map(|problem| format!("\n{problem}")));
        // A test's parameters are a part of its name.
        let redact = |text| self.shell.redact(text);
        tests.by_name = tests.by_name.into_iter().map(|(name, it)| (redact(name), it)).collect();
        tests.messages =
            tests.messages.into_iter().map(|(name, text)| (redact(name), redact(text))).collect();
        Ok(CommandResult { tests: Arc::new(tests), report_problems: problems, ..result })
    }

    /// What a command would find in the variable.
    fn value_of(&self, name: &str) -> OsString {
        match self.variables.iter().find(|(other, _)| *other == name) {
            Some((_, value)) => value.clone(),
            None => self.shell.variable(name).unwrap_or_default().into(),
        }
    }

    /// For what is no check, such as an install. Its exit status alone decides, and a service that it
    /// starts in a session of its own stays.
    pub(crate) async fn run_setup(&self, script: &str) -> Result<CommandResult> {
        let mut variables = unattended();
        variables.extend(SETUP_VARIABLES.map(|(name, value)| (name, value.into())));
        let unmarked = Self { shell: self.shell.marking(None), ..self.clone() };
        Ok(unmarked.run(script, script, &named(variables)).await?.0)
    }

    pub(crate) async fn run_hook(
        &self,
        name: &str,
        script: &str,
        variables: &[(&'static str, OsString)],
    ) -> Result<CommandResult> {
        // Of the hooks, only this one is in the habit of running tests.
        if name.contains("pre-commit") {
            return Ok(self.run_with_services(name, script, variables.to_vec()).await?.0);
        }
        Ok(self.run_to_its_end(name, script, named(variables.to_vec())).await?.0)
    }

    pub(crate) async fn has_program(&self, program: &str) -> Result<bool> {
        // `cmd` cannot be asked about its own commands. What is missing then fails when it runs.
        if !is_posix_shell() {
            return Ok(true);
        }
        let script = format!("command -v {}", shell_word(program));
        Ok(!self.run_setup(&script).await?.has_failed_by_itself())
    }

    pub(crate) fn service_starter(&self) -> ServiceStarter {
        let mut variables = unattended();
        variables.extend(self.variables.iter().cloned());
        ServiceStarter {
            shell: self.shell.clone(),
            workspace: self.workspace.clone(),
            variables,
            mark: self.service_mark,
            timeout: self.timeout,
        }
    }

    pub(crate) async fn play(&self, walk: &Walk, browser: &Path) -> Result<Played> {
        let starter = self.service_starter();
        let playing = play(walk, browser, &starter, &self.shell);
        self.halted.run_until_cancelled(playing).await.ok_or(Error::Halted)?
    }

    async fn run_with_services(
        &self,
        name: &str,
        script: &str,
        variables: Variables,
    ) -> Result<(CommandResult, TestResults)> {
        let started = Instant::now();
        let starter = self.service_starter();
        let running =
            self.halted.run_until_cancelled(starter.start()).await.ok_or(Error::Halted)?;
        let mut variables = named(variables);
        variables
            .extend(running.services.variables().into_iter().map(|(name, it)| (name, it.into())));
        let (mut result, tests) = match &running.problem {
            Some(problem) => {
                (CommandResult::new(name, Exit::NoService(problem.clone())), TestResults::default())
            }
            None => self.run_to_its_end(name, script, variables).await?,
        };
        if result.exit != Exit::Code(0) {
            result.service_logs = self.shell.redact(running.logs());
        }
        running.stop().await;
        Ok((CommandResult { elapsed: started.elapsed(), ..result }, tests))
    }

    async fn run_to_its_end(
        &self,
        name: &str,
        script: &str,
        variables: Vec<(String, OsString)>,
    ) -> Result<(CommandResult, TestResults)> {
        let ran = self.run(name, script, &variables).await;
        self.mark.end_all();
        ran
    }

    /// Also returns what the output says of tests.
    async fn run(
        &self,
        name: &str,
        script: &str,
        variables: &[(String, OsString)],
    ) -> Result<(CommandResult, TestResults)> {
        let started = Instant::now();
        let capture = Capture::new(self.spill_folder.join(format!("{}-check.txt", short_id())));
        let reader = Arc::new(Mutex::new(ResultReader::default()));
        let sinks = (capture.clone(), reader.clone());
        let mask = self.shell.mask.clone();
        let on_output = move |bytes: &[u8]| {
            lock(&sinks.1).push(bytes, |line| sinks.0.push(&mask.apply_to_bytes(line)));
        };
        let running = async {
            let mut command = self.shell.command(script, &self.workspace)?;
            command.envs(self.variables.iter().cloned()).envs(variables.iter().cloned());
            ProcessTree::spawn(command, on_output)?.wait().await
        };
        let show = |tail| self.reporter.send(Progress::Output(self.shell.redact(tail)));
        let timed = tokio::time::timeout(self.timeout, capture.follow(running, show));
        let exit = match self.halted.run_until_cancelled(timed).await.ok_or(Error::Halted)? {
            Ok(Ok(status)) => status.code().map_or(Exit::Killed(status), Exit::Code),
            Ok(Err(error)) => Exit::NotStarted(error.to_string()),
            Err(_) => Exit::TimedOut(self.timeout),
        };
        let tests =
            lock(&reader).finish(|line| capture.push(&self.shell.mask.apply_to_bytes(line)));
        let mut output = self.shell.redact(capture.text());
        if exit != Exit::Code(0) {
            output.extend(self.shell.sandbox.explain_blocking(&output));
        }
        let result =
            CommandResult { output, elapsed: started.elapsed(), ..CommandResult::new(name, exit) };
        Ok((result, tests))
    }
}

fn named(variables: Variables) -> Vec<(String, OsString)> {
    variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn unattended() -> Variables {
    [("CI", "1"), NO_BYTECODE].map(|(name, value)| (name, value.into())).into()
}
