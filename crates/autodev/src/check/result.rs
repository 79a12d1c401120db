//! How a command has fared.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use codeauto_core::internal::shell::describe;

use crate::state::Baseline;
use crate::state::results::{KnownFailures, TestOutcome, TestResults};

const MAX_NAMED_FAILURES: usize = 20;
const MAX_MESSAGES_SHOWN: usize = 8;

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
    /// If it has failed: what the services have printed meanwhile, beginning with a line break.
    pub(crate) service_logs: String,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Exit {
    Code(i32),
    /// A signal ended it.
    Killed(ExitStatus),
    TimedOut(Duration),
    NotStarted(String),
    /// It was not run, because of this problem with a service.
    NoService(String),
}

impl CommandResult {
    pub(crate) fn new(command: &str, exit: Exit) -> Self {
        Self {
            command: command.to_owned(),
            exit,
            output: String::new(),
            tests: Arc::default(),
            elapsed: Duration::ZERO,
            is_excused: false,
            known_failures: BTreeSet::new(),
            report_problems: Vec::new(),
            service_logs: String::new(),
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
        text + &self.service_logs
    }

    fn heading(&self) -> String {
        let ending = match &self.exit {
            _ if self.is_excused => "passed, but for its known failures".to_owned(),
            _ if self.has_passed() => "passed".to_owned(),
            Exit::Code(0) => "failed (it exited 0, but tests failed)".to_owned(),
            Exit::Code(code) => format!("failed (exit code {code})"),
            Exit::Killed(status) => format!("failed ({})", describe(*status)),
            Exit::TimedOut(limit) => format!("failed (timed out after {limit:?})"),
            Exit::NoService(problem) => {
                format!("could not run, because {}", problem.trim_end_matches('.'))
            }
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
        names_tests: (verify.has_passed() && !verify.tests.has_run_none())
            .then(|| verify.tests.are_named()),
        tests: verify.tests.clone(),
        ..Baseline::default()
    }
}

impl Display for CommandResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}{}", self.heading(), self.output.trim_end(), self.service_logs)
    }
}
