//! Runs a command whose exit status decides something.

use std::ffi::OsString;
use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use codeauto_core::CancellationToken;
use codeauto_core::internal::shell::{Capture, Shell, describe};
use codeauto_sys::process::ProcessTree;
use codeauto_sys::{lock, short_id};

use super::reader::{NAMING_OPTIONS, ResultReader};
use crate::error::{Error, Result};
use crate::state::Baseline;
use crate::state::reporter::{Progress, Reporter};
use crate::state::results::{TestOutcome, TestResults};

/// The model's commands run under this committer name, which git writes into the reflog.
pub(crate) const MODELS_GIT_NAME: &str = "codeauto model";

/// For all that runs the model's code. Python would take a stale `.pyc` for a source file that
/// changed within the same second.
pub(crate) const MODELS_VARIABLES: [(&str, &str); 2] =
    [("GIT_COMMITTER_NAME", MODELS_GIT_NAME), ("PYTHONDONTWRITEBYTECODE", "1")];

/// These keep an install from setting up hooks, which means changing git's configuration.
const SETUP_VARIABLES: [(&str, &str); 2] = [("HUSKY", "0"), ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1")];

const MAX_NAMED_FAILURES: usize = 20;

pub(crate) const USUAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub(crate) struct Checker {
    pub(crate) shell: Shell,
    pub(crate) workspace: PathBuf,
    /// What a separate checkout needs to use its own files.
    pub(crate) variables: Vec<(&'static str, OsString)>,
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
        let mut variables = vec![("CI", "1".to_owned())];
        variables.extend(MODELS_VARIABLES.map(|(name, value)| (name, value.into())));
        // A command that reads or stores its runner's output must find there what it always does.
        if !script.replace("||", "").replace("2>&1", "").contains(['|', '>', '`'])
            && !script.contains("$(")
        {
            for (name, option) in NAMING_OPTIONS {
                let own = self.shell.variable(name).map(str::to_owned);
                let own = own.or_else(|| self.go_setting(name)).unwrap_or_default();
                variables.push((name, format!("{own} {option}")));
            }
        }
        self.run_with(script, script, &variables).await
    }

    /// What `go env -w` has stored. Go would drop that for a variable of the same name.
    fn go_setting(&self, name: &str) -> Option<String> {
        let path = |variable| self.shell.variable(variable).map(PathBuf::from);
        let folder = if cfg!(target_os = "macos") {
            path("HOME").map(|home| home.join("Library/Application Support"))
        } else {
            path("XDG_CONFIG_HOME").or(path("HOME").map(|home| home.join(".config")))
        };
        let file = path("GOENV").or(folder.map(|folder| folder.join("go/env")))?;
        // Go too takes a file that it cannot read for an empty one.
        let settings = std::fs::read_to_string(file).ok()?;
        settings
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
            .map(str::to_owned)
    }

    /// For commits and their hooks, which are made under the user's name.
    pub(crate) async fn run_as_user(&self, name: &str, script: &str) -> Result<CommandResult> {
        self.run_with(name, script, &[]).await
    }

    /// This checker, for commands that install dependencies.
    pub(crate) fn for_setup(&self) -> Self {
        let mut checker = self.clone();
        checker.variables.extend(SETUP_VARIABLES.map(|(name, value)| (name, value.into())));
        checker
    }

    pub(crate) async fn has_program(&self, program: &str) -> Result<bool> {
        let script = format!("command -v {}", shlex::try_quote(program).unwrap_or_default());
        Ok(!self.run(&script).await?.has_failed_by_itself())
    }

    async fn run_with(
        &self,
        name: &str,
        script: &str,
        variables: &[(&str, String)],
    ) -> Result<CommandResult> {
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
        let mut tests = lock(&reader).finish(|line| capture.push(line));
        // A test's parameters are a part of its name.
        tests.by_name = tests
            .by_name
            .into_iter()
            .map(|(name, outcome)| (self.shell.redact(name), outcome))
            .collect();
        let mut output = self.shell.redact(capture.text());
        if exit != Exit::Code(0) {
            output.extend(self.shell.explain_blocking(&output));
        }
        Ok(CommandResult { command: name.to_owned(), exit, output, tests: Arc::new(tests) })
    }
}

impl CommandResult {
    pub(crate) fn has_passed(&self) -> bool {
        self.exit == Exit::Code(0)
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
        tests: verify.tests.clone(),
        ..Baseline::default()
    }
}

impl Display for CommandResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ", self.command)?;
        match &self.exit {
            Exit::Code(0) => write!(f, "passed"),
            Exit::Code(code) => write!(f, "failed (exit code {code})"),
            Exit::Killed(status) => write!(f, "failed ({})", describe(*status)),
            Exit::TimedOut(limit) => write!(f, "failed (timed out after {limit:?})"),
            Exit::NotStarted(error) => write!(f, "failed (could not be started: {error})"),
        }?;
        writeln!(f, ".")?;
        let failing: Vec<_> =
            self.tests.names(TestOutcome::Failed).take(MAX_NAMED_FAILURES).collect();
        if !failing.is_empty() {
            writeln!(f, "Failing tests: {}", failing.join(", "))?;
        }
        write!(f, "{}", self.output.trim_end())
    }
}
