//! Runs a command whose exit status decides something.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use codeauto_core::CancellationToken;
use codeauto_core::internal::shell::{Capture, Shell, describe};
use codeauto_sys::process::ProcessTree;
use codeauto_sys::{lock, short_id};

use super::reader::ResultReader;
use super::reports::Reports;
use super::{Experiment, environment};
use crate::error::{At, Error, Result};
use crate::state::Baseline;
use crate::state::reporter::{Progress, Reporter};
use crate::state::results::{KnownFailures, TestOutcome, TestResults};

/// The model's commands run under this committer name, which git writes into the reflog.
pub(crate) const MODELS_GIT_NAME: &str = "codeauto model";

/// For all that runs the model's code. Python would take a stale `.pyc` for a source file that
/// changed within the same second.
pub(crate) const MODELS_VARIABLES: [(&str, &str); 2] =
    [("GIT_COMMITTER_NAME", MODELS_GIT_NAME), ("PYTHONDONTWRITEBYTECODE", "1")];

/// These keep an install from setting up hooks, which means changing git's configuration.
const SETUP_VARIABLES: [(&str, &str); 2] = [("HUSKY", "0"), ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1")];

const MAX_NAMED_FAILURES: usize = 20;
const MAX_MESSAGES_SHOWN: usize = 8;

pub(crate) const USUAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub(crate) struct Checker {
    pub(crate) shell: Shell,
    pub(crate) workspace: PathBuf,
    /// What a separate checkout needs to use its own files.
    pub(crate) variables: Vec<(&'static str, OsString)>,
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

#[derive(Debug, Clone)]
pub(crate) struct CommandResult {
    pub(crate) command: String,
    pub(crate) exit: Exit,
    pub(crate) output: String,
    pub(crate) tests: Arc<TestResults>,
    pub(crate) elapsed: Duration,
    /// It has failures, and the user has allowed each.
    pub(crate) is_excused: bool,
    /// The failing tests that were failing before the run, if others fail beside them.
    pub(crate) known_failures: BTreeSet<String>,
    /// Why reports of its tests could not be read. Each counts as a failure.
    pub(crate) report_problems: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Exit {
    Code(i32),
    /// A signal ended it.
    Killed(ExitStatus),
    TimedOut(Duration),
    NotStarted(String),
}

impl Checker {
    /// For checks, which run the model's code.
    pub(crate) async fn run(&self, script: &str) -> Result<CommandResult> {
        self.experiment(script, &Experiment::default()).await
    }

    pub(crate) async fn experiment(
        &self,
        script: &str,
        experiment: &Experiment<'_>,
    ) -> Result<CommandResult> {
        let timeout = experiment.timeout.map_or(self.timeout, |limit| limit.min(self.timeout));
        Ok(Self { timeout, ..self.clone() }.run_tests(script, experiment.only).await?.0)
    }

    /// Shows nothing, and leaves neither output nor a report behind.
    pub(crate) async fn run_in_secret(&self, script: &str) -> Result<CommandResult> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let quiet = Self {
            spill_folder: folder.path().to_owned(),
            reporter: Reporter::new(drop),
            ..self.clone()
        };
        let (result, reports) = quiet.run_tests(script, &[]).await?;
        reports.remove_new()?;
        Ok(result)
    }

    async fn run_tests(&self, script: &str, only: &[String]) -> Result<(CommandResult, Reports)> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let reports = Reports::expect(&self.workspace, folder.path(), self.test_report.as_deref())?;
        let mut variables = unattended();
        variables.extend(environment::variables(self, script, folder.path(), only)?);
        let (mut result, mut tests) = self.run_with(script, script, &variables).await?;

        let is_gradle = script.contains("gradle") || result.output.contains("BUILD SUCCESSFUL");
        let (reported, problems) = reports.read(is_gradle && result.exit == Exit::Code(0))?;
        tests.add_reported(reported);
        result.output.extend(problems.iter().map(|problem| format!("\n{problem}")));
        // A test's parameters are a part of its name.
        let redact = |text| self.shell.redact(text);
        tests.by_name = tests.by_name.into_iter().map(|(name, it)| (redact(name), it)).collect();
        tests.messages =
            tests.messages.into_iter().map(|(name, text)| (redact(name), redact(text))).collect();
        Ok((CommandResult { tests: Arc::new(tests), report_problems: problems, ..result }, reports))
    }

    /// For what is no check, such as an install. Its exit status alone decides.
    pub(crate) async fn run_setup(&self, script: &str) -> Result<CommandResult> {
        let mut variables = unattended();
        variables.extend(SETUP_VARIABLES.map(|(name, value)| (name, value.into())));
        Ok(self.run_with(script, script, &variables).await?.0)
    }

    /// For commits and their hooks, which are made under the user's name.
    pub(crate) async fn run_as_user(&self, name: &str, script: &str) -> Result<CommandResult> {
        Ok(self.run_with(name, script, &[]).await?.0)
    }

    pub(crate) async fn has_program(&self, program: &str) -> Result<bool> {
        let script = format!("command -v {}", shlex::try_quote(program).unwrap_or_default());
        Ok(!self.run_setup(&script).await?.has_failed_by_itself())
    }

    /// Also returns what the output says of tests.
    async fn run_with(
        &self,
        name: &str,
        script: &str,
        variables: &[(&str, OsString)],
    ) -> Result<(CommandResult, TestResults)> {
        let started = Instant::now();
        let capture = Capture::new(self.spill_folder.join(format!("{}-check.txt", short_id())));
        let reader = Arc::new(Mutex::new(ResultReader::default()));
        let sinks = (capture.clone(), reader.clone());
        let on_output = move |bytes: &[u8]| lock(&sinks.1).push(bytes, |line| sinks.0.push(line));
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
        let tests = lock(&reader).finish(|line| capture.push(line));
        let mut output = self.shell.redact(capture.text());
        if exit != Exit::Code(0) {
            output.extend(self.shell.explain_blocking(&output));
        }
        let result =
            CommandResult { output, elapsed: started.elapsed(), ..CommandResult::new(name, exit) };
        Ok((result, tests))
    }
}

fn unattended() -> Vec<(&'static str, OsString)> {
    let variables = [("CI", "1")].into_iter().chain(MODELS_VARIABLES);
    variables.map(|(name, value)| (name, value.into())).collect()
}

impl CommandResult {
    pub(crate) fn new(command: &str, exit: Exit) -> Self {
        let (output, tests, elapsed, known_failures, report_problems) = Default::default();
        Self {
            command: command.to_owned(),
            exit,
            output,
            tests,
            elapsed,
            is_excused: false,
            known_failures,
            report_problems,
        }
    }

    /// A command such as `pytest | tee log` exits 0 whatever its tests do. One that begins with `!`
    /// asks for a failure.
    pub(crate) fn has_passed(&self) -> bool {
        let hides_failures = self.tests.failed > 0 && !self.command.starts_with('!');
        self.is_excused || (self.exit == Exit::Code(0) && !hides_failures)
    }

    /// Makes it a pass if it has no failures but the known ones. An exit status is excused only by
    /// failures with names, and only beside tests that pass.
    pub(crate) fn excuse(&mut self, known: &KnownFailures) {
        let is_explained = self.tests.names(TestOutcome::Failed).next().is_some()
            && self.tests.passed > Some(0)
            && matches!(self.exit, Exit::Code(_));
        self.is_excused =
            known.explain(&self.tests) && (is_explained || self.exit == Exit::Code(0));
        if !self.is_excused {
            self.known_failures.clone_from(&known.names);
        }
    }

    /// The failing tests with their messages, or the whole output where those leave something out.
    pub(crate) fn explanation(&self) -> String {
        let failing = self.tests.names(TestOutcome::Failed).count();
        let messages = Vec::from_iter(
            self.tests.messages.iter().filter(|(name, _)| !self.known_failures.contains(*name)),
        );
        if messages.is_empty() || self.tests.failed > failing as u64 {
            return self.to_string();
        }
        let mut text = self.heading();
        for (name, message) in messages.into_iter().take(MAX_MESSAGES_SHOWN) {
            text.push_str(&format!("\n\n{name}\n{message}"));
        }
        text
    }

    fn heading(&self) -> String {
        let ending = match &self.exit {
            _ if self.is_excused => "passed, but for its known failures".to_owned(),
            _ if self.has_passed() => "passed".to_owned(),
            Exit::Code(0) => "failed (it exited 0, but tests failed)".to_owned(),
            Exit::Code(code) => format!("failed (exit code {code})"),
            Exit::Killed(status) => format!("failed ({})", describe(*status)),
            Exit::TimedOut(limit) => format!("failed (timed out after {limit:?})"),
            Exit::NotStarted(error) => format!("failed (could not be started: {error})"),
        };
        let mut heading = format!("`{}` {ending}.", self.command);
        let failing: Vec<_> = self
            .tests
            .names(TestOutcome::Failed)
            .filter(|name| !self.known_failures.contains(*name))
            .take(MAX_NAMED_FAILURES)
            .collect();
        if !failing.is_empty() {
            heading.push_str(&format!("\nFailing tests: {}", failing.join(", ")));
        }
        heading
    }

    /// A command that timed out or could not be started says nothing of the code.
    pub(crate) fn has_failed_by_itself(&self) -> bool {
        matches!(self.exit, Exit::Code(_) | Exit::Killed(_)) && !self.has_passed()
    }
}

/// `verify` is `None` if there is no verify command.
pub(crate) fn baseline_of(verify: Option<&CommandResult>) -> Baseline {
    let Some(verify) = verify else {
        let output = "There is no verify command: the run is unverified.".to_owned();
        return Baseline { output, ..Baseline::default() };
    };
    Baseline {
        is_red: !verify.has_passed(),
        output: verify.to_string(),
        tests_passed: verify.tests.passed.filter(|_| verify.has_passed()),
        has_results: verify.tests.are_known(),
        names_tests: (verify.has_passed() && !verify.tests.has_run_none())
            .then(|| verify.tests.are_named()),
        tests: verify.tests.clone(),
        ..Baseline::default()
    }
}

impl Display for CommandResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.heading(), self.output.trim_end())
    }
}
