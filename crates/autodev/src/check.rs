//! Runs a command whose exit status decides something.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use codeauto_core::shell::{Capture, Shell, describe};
use codeauto_sys::process::ProcessTree;
use codeauto_sys::{lock, short_id};
use regex::bytes::Regex;

use crate::bench::MODELS_GIT_NAME;
use crate::progress::{Progress, Reporter};

/// For all that runs the model's code. Python would take a stale `.pyc` for a source file that
/// changed within the same second.
pub(crate) const MODELS_VARIABLES: [(&str, &str); 2] =
    [("GIT_COMMITTER_NAME", MODELS_GIT_NAME), ("PYTHONDONTWRITEBYTECODE", "1")];

/// These keep an install from setting up hooks, which means changing git's configuration.
const SETUP_VARIABLES: [(&str, &str); 2] = [("HUSKY", "0"), ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1")];

pub(crate) const USUAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const LONGEST_LINE: usize = 2_000;

/// The summary lines of cargo, pytest, jest, vitest, mocha, node, unittest, Maven and RSpec.
static SUMMARY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let forms = [
        r"^test result: \w+\. (\d+) passed",
        r"^[= ]*(?:\d+ \w+, )*(\d+) passed.* in [\d.]+s",
        r"^\s*Tests:?\s+(?:\d+ \w+(?:,| \|) )*(\d+) passed",
        r"^\s*(\d+) passing",
        r"^(?:#|ℹ) pass (\d+)",
        r"^Ran (\d+) tests?",
        r"Tests run: (\d+), Failures: \d+, Errors: \d+, Skipped: \d+\s*$",
        r"^(\d+) examples?, \d+ failures?",
    ];
    Regex::new(&forms.join("|")).ok()
});

#[derive(Clone)]
pub(crate) struct Checker {
    pub(crate) shell: Shell,
    pub(crate) workspace: PathBuf,
    /// What a [`copy`](crate::copy) needs.
    pub(crate) variables: Vec<(&'static str, OsString)>,
    /// For output that is too long to keep in memory.
    pub(crate) spill_folder: PathBuf,
    pub(crate) timeout: Duration,
    pub(crate) reporter: Reporter,
}

pub(crate) struct Checked {
    pub(crate) command: String,
    /// How it failed, or `None` if it exited 0.
    pub(crate) failure: Option<String>,
    /// `None` if it timed out or could not be started, which says nothing of the code.
    pub(crate) passes: Option<bool>,
    pub(crate) code: Option<i32>,
    pub(crate) output: String,
    /// What the test runner reported, if it is one that we can read. It can only count against a pass.
    pub(crate) tests_passed: Option<u64>,
}

impl Checker {
    pub(crate) async fn run(&self, script: &str) -> Checked {
        self.watch(script, self.command(script, &[&[("CI", "1")], &MODELS_VARIABLES[..]].concat()))
            .await
    }

    /// This checker, for commands that install dependencies.
    pub(crate) fn for_setup(&self) -> Self {
        let mut checker = self.clone();
        checker.variables.extend(SETUP_VARIABLES.map(|(name, value)| (name, value.into())));
        checker
    }

    /// For commits and their hooks, which are made under the user's name.
    pub(crate) async fn run_as_user(&self, name: &str, script: &str) -> Checked {
        self.watch(name, self.command(script, &[])).await
    }

    pub(crate) async fn has_program(&self, program: &str) -> bool {
        let script = format!("command -v {}", shlex::try_quote(program).unwrap_or_default());
        self.run(&script).await.passes != Some(false)
    }

    fn command(&self, script: &str, variables: &[(&str, &str)]) -> io::Result<Command> {
        let mut command = self.shell.command(script, &self.workspace)?;
        command.envs(self.variables.iter().cloned()).envs(variables.iter().copied());
        Ok(command)
    }

    async fn watch(&self, name: &str, command: io::Result<Command>) -> Checked {
        let output = Capture::new(self.spill_folder.join(format!("{}-check.txt", short_id())));
        let tally = Arc::new(Mutex::new(Tally::default()));
        let sinks = (output.clone(), tally.clone());
        let on_output = move |bytes: &[u8]| {
            sinks.0.push(bytes);
            lock(&sinks.1).push(bytes);
        };
        let running = async { ProcessTree::spawn(command?, on_output)?.wait().await };
        let show = |tail| self.reporter.send(Progress::Output(self.shell.redact(tail)));
        let ended = tokio::time::timeout(self.timeout, output.follow(running, show)).await;
        let passes = if let Ok(Ok(status)) = &ended { Some(status.success()) } else { None };
        let code = if let Ok(Ok(status)) = &ended { status.code() } else { None };
        let failure = match ended {
            Ok(Ok(status)) => (!status.success()).then(|| describe(status)),
            Ok(Err(error)) => Some(format!("could not be started: {error}")),
            Err(_) => Some(format!("timed out after {:?}", self.timeout)),
        };
        let tests_passed = lock(&tally).passed;
        let mut output = self.shell.redact(output.text());
        output.extend(failure.as_ref().and_then(|_| self.shell.explain_blocking(&output)));
        Checked { command: name.to_owned(), failure, passes, code, output, tests_passed }
    }
}

impl std::fmt::Display for Checked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.failure {
            Some(failure) => {
                write!(f, "`{}` failed ({failure}).\n{}", self.command, self.output.trim_end())
            }
            None => write!(f, "`{}` passed.\n{}", self.command, self.output.trim_end()),
        }
    }
}

/// Adds up the tests that summary lines report.
#[derive(Default)]
struct Tally {
    line: Vec<u8>,
    passed: Option<u64>,
}

impl Tally {
    fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece.iter().take(LONGEST_LINE.saturating_sub(self.line.len())));
            if piece.ends_with(b"\n") {
                let line = codeauto_core::shell::plain(&std::mem::take(&mut self.line));
                if let Some(number) = Self::count_in(line.as_bytes()) {
                    self.passed = Some(self.passed.unwrap_or(0).saturating_add(number));
                }
            }
        }
    }

    fn count_in(line: &[u8]) -> Option<u64> {
        let number = SUMMARY.as_ref()?.captures(line)?.iter().skip(1).flatten().next()?;
        str::from_utf8(number.as_bytes()).ok()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_summaries_of_common_runners_are_counted() {
        for (output, expected) in [
            (
                "test result: ok. 3 passed; 0 failed\ntest result: \x1b[32mok\x1b[m. 4 passed; 0 failed\n",
                Some(7),
            ),
            ("=== 1 skipped, 350 passed, 52 warnings in 0.82s ===\n", Some(350)),
            (
                "Test Suites: 2 passed, 2 total\nTests:       1 skipped, 5 passed, 6 total\n",
                Some(5),
            ),
            (" Test Files  1 passed (1)\n      Tests  2 passed (2)\n", Some(2)),
            ("ℹ tests 2\nℹ pass 2\n", Some(2)),
            ("Ran 1 test in 0.000s\n", Some(1)),
            ("all good\n", None),
        ] {
            let mut tally = Tally::default();
            output.as_bytes().chunks(5).for_each(|chunk| tally.push(chunk));
            assert_eq!(tally.passed, expected, "{output}");
        }
    }
}
