//! Finds the tests' names, outcomes and counts in what a check prints.

use std::sync::LazyLock;

use codeauto_core::internal::shell::plain;
use regex::{Captures, Regex};

use crate::state::results::{TestOutcome, TestResults};

/// These make pytest and go name each test. Each is added to what the variable holds.
pub(super) const NAMING_OPTIONS: [(&str, &str); 2] =
    [("PYTEST_ADDOPTS", "-rpsxXEf"), ("GOFLAGS", "-test.v")];
/// How the lines begin that those options add for a test that passes.
const ROUTINE_LINES: [&str; 6] =
    ["PASSED ", "--- PASS: ", "=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME "];
const MAX_LINE_BYTES: usize = 8_000;
const MAX_NAMES: usize = 200_000;

/// The lines that name one test, of pytest, cargo, nextest and go.
static TEST: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"^(?<outcome>PASSED|FAILED|ERROR) (?<name>\S+::[^\s\[]+(?:\[.*?\])?)(?: - .*)?$",
        r"^test (?<name>\S+(?: - .+?)?) \.\.\. (?<outcome>ok|FAILED|ignored)(?:,.*)?$",
        r"^\s+(?:TRY \d+ )?(?<outcome>PASS|LEAK|FAIL) \[[^\]]*\] (?:\([^)]*\) )?(?<name>\S+ \S+)$",
        r"--- (?<outcome>PASS|FAIL|SKIP): (?<name>[^\s/]+)(?:/(?<case>\S+))? \(",
    ])
});

/// The summaries of cargo, nextest, pytest, jest and vitest, mocha, and node, which say "3 passed" or "pass 3".
static SUMMARY: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"^test result: \w+\. \d+ passed",
        r"^\s+Summary \[.*\] [\d/]+ tests? run:",
        r"^[= ]*(?:\d+ \w+, )*\d+ (?:passed|failed|skipped|xfailed|errors?)\b.* in [\d.]+s",
        r"^\s*Tests:?\s+\d+ (?:passed|failed|skipped|todo)",
        r"^\s*\d+ (?:passing|failing$|pending$)",
        r"^(?:#|ℹ) (?:pass|fail|skipped|todo) \d+",
    ])
});

/// Those of unittest, Maven and RSpec count the tests that ran. They are taken for passed if the check passes.
static TOTAL: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"^Ran (?<ran>\d+) tests?",
        r"^FAILED \((?:failures|errors)=(?<failed>\d+)",
        r"Tests run: (?<ran>\d+), Failures: (?<failed>\d+), Errors: (?<errors>\d+), Skipped: \d+\s*$",
        r"^(?<ran>\d+) examples?, (?<failed>\d+) failures?",
    ])
});

/// Cargo names a test binary before its tests, and go a package after them.
static GROUP: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"^\s+Running .*[/\\](?<before>[^/\\]+)-[0-9a-f]{16}(?:\.exe)?\)$",
        r"^(?:ok  |FAIL)\t(?<after>\S+)(?:\t| \[)",
    ])
});

/// Reads a check's output as it comes.
#[derive(Default)]
pub(super) struct ResultReader {
    line: Vec<u8>,
    group: String,
    /// The tests that have been named since the last summary.
    pending: Vec<(String, TestOutcome)>,
    results: TestResults,
}

impl ResultReader {
    /// Passes on whole lines, without those about passing tests, which would crowd the failures out.
    pub(super) fn push(&mut self, bytes: &[u8], pass_on: impl Fn(&[u8])) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") || self.line.len() > MAX_LINE_BYTES {
                self.end_line(&pass_on);
            }
        }
    }

    pub(super) fn finish(&mut self, pass_on: impl Fn(&[u8])) -> TestResults {
        self.end_line(&pass_on);
        std::mem::take(&mut self.results)
    }

    fn end_line(&mut self, pass_on: &impl Fn(&[u8])) {
        let bytes = std::mem::take(&mut self.line);
        let text = plain(&bytes);
        let is_named = self.read(text.trim_end());
        let is_routine = ROUTINE_LINES.iter().any(|start| text.trim_start().starts_with(start));
        // A script of the user's may print "PASSED" too.
        if !is_routine || (text.trim_start().starts_with("PASSED ") && !is_named) {
            pass_on(&bytes);
        }
    }

    /// Returns whether the line names a test.
    fn read(&mut self, line: &str) -> bool {
        if let Some(test) = first_match(&TEST, line) {
            let outcome = match &test["outcome"] {
                "FAILED" | "FAIL" | "ERROR" => TestOutcome::Failed,
                "ignored" | "SKIP" => TestOutcome::Skipped,
                _ => TestOutcome::Passed,
            };
            self.results.skipped =
                self.results.skipped.saturating_add((&test["outcome"] == "SKIP").into());
            if self.pending.len() + self.results.by_name.len() < MAX_NAMES {
                // Go's subtests are written as pytest's parameters are.
                let case = test.name("case").map(|case| format!("[{}]", case.as_str()));
                self.pending.push((test["name"].to_owned() + &case.unwrap_or_default(), outcome));
            }
            return true;
        }
        if first_match(&SUMMARY, line).is_some() {
            let passed = count_in(line, &["passed", "passing", "pass"]);
            let named =
                self.pending.iter().filter(|(_, outcome)| *outcome == TestOutcome::Passed).count();
            self.results.is_partial |= (named as u64) < passed;
            let skipped = count_in(line, &["skipped", "ignored", "xfailed", "pending", "todo"]);
            self.results.skipped = self.results.skipped.saturating_add(skipped);
            self.add(passed, count_in(line, &["failed", "failing", "fail", "error", "errors"]));
            self.close_group();
        } else if let Some(total) = first_match(&TOTAL, line) {
            let number = |name| {
                total.name(name).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(0u64)
            };
            self.add(number("ran"), number("failed").saturating_add(number("errors")));
        } else if let Some(group) = first_match(&GROUP, line) {
            self.group = group.iter().skip(1).flatten().map(|name| name.as_str()).collect();
            if group.name("after").is_some() {
                let failing =
                    self.pending.iter().filter(|(_, outcome)| *outcome == TestOutcome::Failed);
                // A package that does not compile names no test.
                let failed = failing.count().max(line.starts_with("FAIL").into());
                self.results.failed = self.results.failed.saturating_add(failed as u64);
                // Go counts nothing, so only a package that names no test shows that names are missing.
                self.results.is_partial |=
                    self.pending.is_empty() && !line.ends_with("[no tests to run]");
                self.close_group();
            }
        }
        false
    }

    fn add(&mut self, passed: u64, failed: u64) {
        let results = &mut self.results;
        results.passed = Some(results.passed.unwrap_or(0).saturating_add(passed));
        results.failed = results.failed.saturating_add(failed);
    }

    fn close_group(&mut self) {
        let group = std::mem::take(&mut self.group);
        // An example in Rust's docs is named after its line, so it is only counted.
        for (name, outcome) in self.pending.drain(..).filter(|(name, _)| !name.contains("(line ")) {
            let name = name.trim_end_matches(" - should panic");
            let name = if group.is_empty() { name.to_owned() } else { format!("{group} {name}") };
            let worst = self.results.by_name.entry(name).or_insert(outcome);
            *worst = outcome.max(*worst);
        }
    }
}

/// Adds up the numbers that stand before these words. Node alone puts its number last.
fn count_in(summary: &str, wanted: &[&str]) -> u64 {
    let mut words: Vec<_> =
        summary.split([' ', ',', ';']).filter(|word| !word.is_empty()).collect();
    if summary.starts_with(['#', 'ℹ']) {
        words.reverse();
    }
    let counts = words.windows(2).filter(|pair| wanted.contains(&pair[1]));
    counts.filter_map(|pair| pair[0].parse::<u64>().ok()).fold(0, u64::saturating_add)
}

fn compile(patterns: &[&str]) -> Vec<Regex> {
    patterns.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect()
}

fn first_match<'a>(patterns: &[Regex], line: &'a str) -> Option<Captures<'a>> {
    patterns.iter().find_map(|pattern| pattern.captures(line))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// Also returns the output that is kept.
    fn read(output: &str) -> (TestResults, String) {
        let (mut reader, kept) = (ResultReader::default(), RefCell::new(Vec::new()));
        let keep = |bytes: &[u8]| kept.borrow_mut().extend_from_slice(bytes);
        output.as_bytes().chunks(5).for_each(|chunk| reader.push(chunk, keep));
        (reader.finish(keep), String::from_utf8(kept.take()).unwrap())
    }

    #[test]
    fn the_summaries_of_common_runners_are_counted() {
        for (output, passed, failed) in [
            (
                "test result: ok. 3 passed; 0 failed\ntest result: \x1b[32mok\x1b[m. 4 passed; 0 failed\n",
                Some(7),
                0,
            ),
            ("=== 1 skipped, 350 passed, 52 warnings in 0.82s ===\n", Some(350), 0),
            ("1 failed, 2 passed, 1 xfailed, 1 error in 0.1s", Some(2), 2),
            ("     Summary [   0.005s] 3 tests run: 2 passed, 1 failed, 1 skipped\n", Some(2), 1),
            (
                "Test Suites: 2 passed, 2 total\nTests:       1 skipped, 5 passed, 6 total\n",
                Some(5),
                0,
            ),
            (" Test Files  1 failed (1)\n      Tests  1 failed | 2 passed (3)\n", Some(2), 1),
            ("  4 passing (3ms)\n  1 failing\n", Some(4), 1),
            ("ℹ tests 3\nℹ pass 2\nℹ fail 1\n", Some(2), 1),
            ("Ran 3 tests in 0.000s\n\nFAILED (failures=2)\n", Some(3), 2),
            ("[ERROR] Tests run: 4, Failures: 1, Errors: 1, Skipped: 0\n", Some(4), 2),
            ("FAIL\tx/y [build failed]\nFAIL\n", None, 1),
            ("all good\n3 failed downloads\n", None, 0),
        ] {
            let (results, kept) = read(output);
            assert_eq!((results.passed, results.failed, kept.as_str()), (passed, failed, output));
        }
    }

    #[test]
    fn skipped_tests_are_counted() {
        for output in [
            "1 skipped, 1 xfailed in 0.1s",
            "test result: ok. 0 passed; 0 failed; 2 ignored",
            "  0 passing\n  2 pending",
            "# skipped 1\n# todo 1",
            "--- SKIP: A (0s)\n--- SKIP: B (0s)\nok  \tx\t1s",
        ] {
            let (results, _) = read(output);
            assert_eq!((results.skipped, results.has_run_none()), (2, true), "{output}");
        }
    }

    #[test]
    fn tests_are_named() {
        for (output, expected) in [
            (
                "PASSED t.py::C::test_a[x - y]\nFAILED t.py::test_b - assert [1] == [2]\n1 failed, 1 passed in 0.1s\n",
                "t.py::C::test_a[x - y] Passed, t.py::test_b Failed",
            ),
            (
                "     Running tests/it.rs (target/debug/deps/it-0123456789abcdef)\ntest a::b - should panic ... ok\ntest c ... ignored, slow\ntest src/lib.rs - f (line 3) ... ok\ntest result: ok. 2 passed; 0 failed\n",
                "it a::b Passed, it c Skipped",
            ),
            (
                "        PASS [   0.004s] (1/1) calc::it adds\n     Summary [   0.005s] 1 test run: 1 passed, 0 skipped\n",
                "calc::it adds Passed",
            ),
            (
                "=== RUN   TestA\nnoise--- PASS: TestA (0.00s)\n    --- PASS: TestA/1 (0.00s)\n--- SKIP: TestB (0.00s)\nok  \tx/y\t(cached)\n",
                "x/y TestA Passed, x/y TestA[1] Passed, x/y TestB Skipped",
            ),
        ] {
            let (results, _) = read(output);
            let names = results.by_name.iter().map(|(name, outcome)| format!("{name} {outcome:?}"));
            assert_eq!(
                (Vec::from_iter(names).join(", ").as_str(), results.is_partial),
                (expected, false)
            );
        }
    }

    #[test]
    fn the_lines_that_were_asked_for_are_left_out_and_missing_ones_are_noticed() {
        let (results, kept) =
            read("PASSED all\nPASSED t.py::test_a\n=== RUN   TestA\n2 passed in 1s\n");
        assert_eq!((results.is_partial, kept.as_str()), (true, "PASSED all\n2 passed in 1s\n"));
    }
}
