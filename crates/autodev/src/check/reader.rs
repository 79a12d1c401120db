//! Finds the tests' names, outcomes, counts and messages in what a check prints.

use std::sync::LazyLock;

use codeauto_core::internal::shell::plain;
use regex::{Captures, Regex};

use super::sections::{MAX_SECTIONS, Sections};
use crate::state::results::{TestOutcome, TestResults};

/// How the lines begin that our own options add for a test that passes.
const ROUTINE_LINES: [&str; 6] =
    ["PASSED ", "--- PASS: ", "=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME "];
const MAX_LINE_BYTES: usize = 8_000;
const MAX_PENDING: usize = 200_000;

/// The lines that name one test, of pytest, cargo, nextest and go.
static TEST: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"^(?<outcome>PASSED|FAILED|ERROR) (?<name>\S+::[^\s\[]+(?:\[.*?\])?)(?: - .*)?$",
        r"^SUB(?<outcome>FAILED)(?:\(.*?\)|\[.*?\]| )* (?<name>\S+::[^\s\[]+(?:\[.*?\])?)(?: - .*)?$",
        r"^test (?<name>\S+(?: - .+?)?) \.\.\. (?<outcome>ok|FAILED|ignored)(?:,.*)?$",
        r"^\s+(?:TRY \d+ )?(?<outcome>PASS|LEAK|FAIL) \[[^\]]*\] (?:\([^)]*\) )?(?<binary>\S+) (?<name>\S+)$",
        r"--- (?<outcome>PASS|FAIL|SKIP): (?<name>[^\s/]+)(?:/(?<case>\S+))? \(",
    ])
});

/// node:test indents its tests below their suites. Without an outcome, a line opens a suite.
static NESTED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"^(?<indent> *)(?<outcome>ok|not ok) \d+ - (?<name>.*?)(?<skip> # (?:SKIP|TODO).*)?$",
        r"^(?<indent> *)(?<outcome>[✔✖﹣▶⚠]) (?<name>.*) \(\d+\.\d+ms\)(?<skip> # .*)?$",
        r"^(?<indent> *)(?:# Subtest:|▶) (?<name>.*)$",
    ])
});

/// What stands below such a line is that test's, in pytest, cargo and go. Without a name, it is no test's.
static HEADING: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"^_+ (?:ERROR at \w+ of )?(?<name>[^_ ].*|_\S.*) _+$",
        r"^---- (?<name>.+) stdout ----$",
        r"^=== (?:RUN|CONT|NAME) +(?<name>[^\s/]+)(?:/(?<case>\S+))?$",
        r"^(?:=+ .* =+|failures:|FAIL|PASS|─+|\s+\.\.\.|test at \S+)$",
    ])
});

/// The summaries of cargo, nextest, pytest, jest and vitest, mocha and bun, and node, which say "3 passed" or "pass 3".
static SUMMARY: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"^test result: \w+\. \d+ passed",
        r"^\s+Summary \[.*\] [\d/]+ tests? run:",
        r"^[= ]*(?:\d+ \w+, )*\d+ (?:passed|failed|skipped|deselected|xfailed|errors?)\b.* in [\d.]+s",
        r"^\s*Tests:?\s+\d+ (?:passed|failed|skipped|todo)",
        r"^\s*\d+ (?:passing|failing$|pass$|fail$)",
        r"^(?:#|ℹ) (?:pass|fail) \d+",
    ])
});

/// Those of unittest, Maven and RSpec count the tests that ran. They are taken for passed if the check passes.
static TOTAL: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    compile(&[
        r"^Ran (?<ran>\d+) tests?(?: in |$)",
        r"^FAILED \((?:failures=(?<failed>\d+))?(?:, )?(?:errors=(?<errors>\d+))?",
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
    /// The suites of node:test that are open, each with its indentation and whether it has tests.
    suites: Vec<(usize, String, bool)>,
    /// The tests that have been named since the last summary. `None` for one that is only counted.
    pending: Vec<(Option<String>, TestOutcome)>,
    sections: Sections,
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
        let mut results = std::mem::take(&mut self.results);
        let failing = Vec::from_iter(results.names(TestOutcome::Failed).map(str::to_owned));
        for name in failing.into_iter().take(MAX_SECTIONS) {
            let message = self.sections.of(&name);
            results.name(name, TestOutcome::Failed, message);
        }
        results
    }

    fn end_line(&mut self, pass_on: &impl Fn(&[u8])) {
        let bytes = std::mem::take(&mut self.line);
        let text = plain(&bytes);
        let line = text.trim_end();
        let is_named = self.read_test(line);
        if !is_named && !self.read_nested(line) && !self.read_summary(line) {
            match first_match(&HEADING, line) {
                Some(heading) => self.sections.open(name_in(&heading)),
                None => self.sections.push(line),
            }
        }
        let is_routine = ROUTINE_LINES.iter().any(|start| text.trim_start().starts_with(start));
        // A script of the user's may print "PASSED" too.
        if !is_routine || (text.trim_start().starts_with("PASSED ") && !is_named) {
            pass_on(&bytes);
        }
    }

    /// Like the next two, it returns whether the line was of its kind.
    fn read_test(&mut self, line: &str) -> bool {
        let Some(test) = first_match(&TEST, line) else { return false };
        let name = name_in(&test).unwrap_or_default();
        let outcome = outcome_of(&test["outcome"]);
        let name = name.trim_end_matches(" - should panic");
        self.sections.conclude(name, outcome);
        // An example in Rust's docs is named after its line, which moves.
        let name = name.split(" (line ").next().unwrap_or(name);
        self.note(Some(name.to_owned()), outcome);
        true
    }

    fn read_nested(&mut self, line: &str) -> bool {
        let Some(test) = first_match(&NESTED, line) else { return false };
        let indent = test["indent"].len();
        let title = test["name"].replace("\\#", "#");
        let is_announced = self.suites.iter().any(|(other, ..)| *other == indent);
        let is_suite =
            self.suites.iter().any(|(other, _, has_tests)| *other == indent && *has_tests);
        self.suites.retain(|(other, ..)| *other < indent);
        let outcome = match test.name("outcome").map(|outcome| outcome.as_str()) {
            None => {
                self.suites.push((indent, title, false));
                return true;
            }
            // Other programs that print TAP name assertions, not tests.
            Some("ok" | "not ok") if !is_announced => return false,
            Some(_) if test.name("skip").is_some() => TestOutcome::Skipped,
            Some(outcome) => outcome_of(outcome),
        };
        let mut name = String::new();
        for (_, suite, has_tests) in &mut self.suites {
            name.extend([suite, "::"]);
            *has_tests = true;
        }
        name.push_str(&title);
        self.sections.conclude(&name, outcome);
        // A file that has no tests, or cannot be loaded, is reported as if it were one.
        let is_file = indent == 0
            && !title.contains(' ')
            && [".js", ".cjs", ".mjs", ".ts", ".mts"].iter().any(|ending| title.ends_with(ending));
        self.note((!is_suite && !is_file).then_some(name), outcome);
        true
    }

    fn read_summary(&mut self, line: &str) -> bool {
        if first_match(&SUMMARY, line).is_some() {
            let passed = count_in(line, &["passed", "passing", "pass"]);
            // pytest does not name the tests that it skips.
            let skipped = count_in(line, &["skipped", "xfailed"])
                .saturating_sub(self.count_pending(TestOutcome::Skipped));
            self.results.skipped = self.results.skipped.saturating_add(skipped);
            self.close(passed, count_in(line, &["failed", "failing", "fail", "error", "errors"]));
        } else if let Some(total) = first_match(&TOTAL, line) {
            let number = |name| {
                total.name(name).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(0u64)
            };
            self.close(number("ran"), number("failed").saturating_add(number("errors")));
        } else if let Some(group) = first_match(&GROUP, line) {
            self.group = group.iter().skip(1).flatten().map(|name| name.as_str()).collect();
            if group.name("after").is_some() {
                self.close_package(line);
            }
        } else {
            return false;
        }
        self.sections.open(None);
        true
    }

    /// Go counts nothing itself.
    fn close_package(&mut self, line: &str) {
        // Tests of test helpers run tests that are meant to fail. The package's line is the verdict.
        if line.starts_with("ok") {
            self.pending.retain(|(_, outcome)| *outcome != TestOutcome::Failed);
        }
        let passed = self.count_pending(TestOutcome::Passed);
        // A package that does not compile names no test.
        let failed = self.count_pending(TestOutcome::Failed).max(line.starts_with("FAIL").into());
        if passed == 0 && line.starts_with("ok") && self.pending.is_empty() {
            // Without `-v`, it says only that some tests have passed.
            self.close(u64::from(!line.ends_with("[no tests to run]")), 0);
        } else {
            self.close(passed, failed);
        }
    }

    fn note(&mut self, name: Option<String>, outcome: TestOutcome) {
        if self.pending.len() < MAX_PENDING {
            self.pending.push((name, outcome));
        }
    }

    fn count_pending(&self, wanted: TestOutcome) -> u64 {
        self.pending.iter().filter(|(_, outcome)| *outcome == wanted).count() as u64
    }

    /// Takes a runner's counts, and the names that came before them.
    fn close(&mut self, passed: u64, failed: u64) {
        self.results.skipped =
            self.results.skipped.saturating_add(self.count_pending(TestOutcome::Skipped));
        let unnamed = passed.saturating_sub(self.count_pending(TestOutcome::Passed));
        let results = &mut self.results;
        let group = std::mem::take(&mut self.group);
        results.passed = Some(results.passed.unwrap_or(0).saturating_add(passed));
        results.failed = results.failed.saturating_add(failed);
        results.unnamed = results.unnamed.saturating_add(unnamed);
        for (name, outcome) in self.pending.drain(..) {
            if let Some(name) = name {
                let name = if group.is_empty() { name } else { format!("{group}::{name}") };
                results.name(name, outcome, "");
            }
        }
    }
}

/// Go's subtests are written as pytest's parameters are.
fn name_in(line: &Captures<'_>) -> Option<String> {
    let binary = line.name("binary").map(|binary| format!("{}::", binary.as_str()));
    let case = line.name("case").map(|case| format!("[{}]", case.as_str()));
    Some(binary.unwrap_or_default() + line.name("name")?.as_str() + &case.unwrap_or_default())
}

fn outcome_of(word: &str) -> TestOutcome {
    match word {
        "FAILED" | "FAIL" | "ERROR" | "not ok" | "✖" => TestOutcome::Failed,
        "ignored" | "SKIP" | "﹣" | "⚠" => TestOutcome::Skipped,
        _ => TestOutcome::Passed,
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
        let mut reader = ResultReader::default();
        let kept = RefCell::new(Vec::new());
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
            ("Ran 3 tests in 0.000s\n\nFAILED (failures=1, errors=1)\n", Some(3), 2),
            ("[ERROR] Tests run: 4, Failures: 1, Errors: 1, Skipped: 0\n", Some(4), 2),
            ("FAIL\tx/y [build failed]\nFAIL\n", Some(0), 1),
            ("--- FAIL: Meant (0s)\n--- PASS: TestHelper (0s)\nok  \tx\t1s\n", Some(1), 0),
            (" 2 pass\n 1 fail\nRan 3 tests across 1 file. [9.00ms]\n", Some(2), 1),
            ("all good\n3 failed downloads\n", None, 0),
        ] {
            let (results, kept) = read(output);
            let shown = output.replace("--- PASS: TestHelper (0s)\n", "");
            assert_eq!((results.passed, results.failed, kept), (passed, failed, shown));
        }
    }

    #[test]
    fn a_run_that_skips_every_test_has_run_none() {
        for output in [
            "1 skipped, 1 xfailed in 0.1s",
            "test a ... ignored\ntest b ... ignored\ntest result: ok. 0 passed; 0 failed; 2 ignored",
            "﹣ a (0.1ms) # SKIP\n✔ b (0.1ms) # TODO\nℹ pass 0",
            "--- SKIP: A (0s)\n--- SKIP: B (0s)\nok  \tx\t1s",
        ] {
            let (results, _) = read(output);
            assert_eq!((results.has_run_none(), results.skipped), (true, 2), "{output}");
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
                "PASSED t.py::C::test_a\nSUBFAILED(a=1) t.py::C::test_a - no\n1 failed, 1 passed in 0.1s\n",
                "t.py::C::test_a Failed",
            ),
            (
                "     Running tests/it.rs (target/debug/deps/it-0123456789abcdef)\ntest a::b - should panic ... ok\ntest c ... ignored, slow\ntest src/lib.rs - f (line 3) ... ok\ntest result: ok. 2 passed; 0 failed\n",
                "it::a::b Passed, it::c Skipped, it::src/lib.rs - f Passed",
            ),
            (
                "        PASS [   0.004s] (1/1) calc::it adds\n     Summary [   0.005s] 1 test run: 1 passed, 0 skipped\n",
                "calc::it::adds Passed",
            ),
            (
                "=== RUN   TestA\nnoise--- PASS: TestA (0.00s)\n    --- PASS: TestA/1 (0.00s)\n--- SKIP: TestB (0.00s)\nok  \tx/y\t(cached)\n",
                "x/y::TestA Passed, x/y::TestA[1] Passed, x/y::TestB Skipped",
            ),
            (
                "# Subtest: calc\n    # Subtest: a \\# 1\n    ok 1 - a \\# 1\n    # Subtest: b\n    ok 2 - b # SKIP\nok 1 - calc\n# Subtest: /w/x.js\nnot ok 2 - /w/x.js\n# pass 1\n",
                "calc::a # 1 Passed, calc::b Skipped",
            ),
            (
                "▶ calc\n  ✔ a (0.9ms)\n  ✖ b (1.6ms)\n✖ calc (4.6ms)\n✔ c (0.1ms) # TODO\nℹ pass 1\nℹ fail 1\n✖ b (1.6ms)\n",
                "c Skipped, calc::a Passed, calc::b Failed",
            ),
        ] {
            let (results, _) = read(output);
            assert_eq!((results.listed().as_str(), results.unnamed), (expected, 0));
        }
    }

    #[test]
    fn a_failing_test_has_its_message() {
        for output in [
            "___ C.test_a[1] ___\nwrong\n=== short summary ===\nFAILED t.py::C::test_a[1] - x\n1 failed in 1s",
            "test m::a ... FAILED\nfailures:\n---- m::a stdout ----\nwrong\nfailures:\n m::a\ntest result: FAILED. 0 passed; 1 failed",
            "=== RUN   TestB\nfine\n--- PASS: TestB (0s)\n=== RUN   TestA\n  wrong\n--- FAIL: TestA (0s)\nFAIL\nFAIL\tx\t1s",
            "# Subtest: a\nnot ok 1 - a\n  wrong\n  ...\n1..1\n# fail 1",
            "▶ s\n  ✖ a (1.6ms)\n✖ s (2.0ms)\nℹ fail 1\ntest at a.js:2:6\n✖ a (1.6ms)\n  wrong",
        ] {
            assert_eq!(
                Vec::from_iter(read(output).0.messages.into_values()),
                ["wrong"],
                "{output}"
            );
        }
    }

    #[test]
    fn the_lines_that_were_asked_for_are_left_out_and_missing_ones_are_noticed() {
        let (results, kept) =
            read("PASSED all\nPASSED t.py::test_a\n=== RUN   TestA\n2 passed in 1s\n");
        assert_eq!((results.unnamed, kept.as_str()), (1, "PASSED all\n2 passed in 1s\n"));
    }

    #[test]
    fn fuzz_runners_output() {
        let samples = [
            "___ C.test_a[1] ___\nwrong\nFAILED t.py::C::test_a[1] - x\nPASSED t.py::b\n1 failed, 1 passed in 1s",
            "test m::a ... FAILED\n---- m::a stdout ----\nwrong\ntest result: FAILED. 0 passed; 1 failed",
            "=== RUN   TestA/1\n    --- FAIL: TestA/1 (0s)\n--- SKIP: TestB (0s)\nFAIL\tx\t1s",
            "# Subtest: a\n    ok 1 - b # SKIP\nnot ok 1 - a\n# pass 1\n▶ s\n  ✖ a (1.6ms)\nℹ fail 1",
        ];
        codeauto_testkit::fuzz(&samples, |text| {
            assert!(read(text).0.by_name.len() <= text.split(['\n', '\r']).count());
        });
    }
}
