//! Counts the passing tests in a test runner's output.

use std::sync::LazyLock;

use regex::bytes::Regex;

const MAX_LINE_BYTES: usize = 2_000;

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

/// Adds up the tests that summary lines report.
#[derive(Default)]
pub(super) struct Tally {
    line: Vec<u8>,
    pub(super) passed: Option<u64>,
}

impl Tally {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece.iter().take(MAX_LINE_BYTES.saturating_sub(self.line.len())));
            if piece.ends_with(b"\n") {
                let line = codeauto_core::internal::shell::plain(&std::mem::take(&mut self.line));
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
