//! A change that rewrites tests has to pass them as they were.

use similar::{DiffTag, TextDiff};

use super::{Rejection, Rules};
use crate::check::{CheckRunner, CommandResult, Experiment};
use crate::error::Result;
use crate::git::{Git, TreeId, trees};
use crate::state::TestEdit;
use crate::state::results::TestOutcome;
use crate::syntax::{OldTests, RustFile, is_test_file};

const MAX_EDITS: usize = 12;
const MAX_EDIT_LINES: usize = 12;

/// Runs the tests of the tree `old` on the code of `new`. `runs` are the checks as they ran on `new`.
pub(crate) async fn old_tests_fail(
    git: &Git,
    [old, new]: [&TreeId; 2],
    tests: &OldTests,
    runs: &[CommandResult],
    rules: &Rules,
    runner: &mut impl CheckRunner,
) -> Result<Option<Rejection>> {
    if tests.rewritten.is_empty() {
        return Ok(None);
    }
    let paths = tests.rewritten.clone();
    if runs.is_empty() {
        return Ok(Some(Rejection::OldTestsFail { paths, failure: None }));
    }
    let experiment = Experiment { purpose: "With the tests as they were", ..Experiment::default() };
    let with_old_tests = |paths: &[String]| {
        trees::with_texts(git, &trees::take(git, new, old, paths)?, &tests.texts)
    };
    let all = [&tests.restored[..], &tests.added].concat();
    let without_added = with_old_tests(&all)?;
    for run in runs {
        let mut result = runner.experiment(&without_added, &run.command, &experiment).await?;
        // The build may name a new test file.
        if !result.has_passed() && !has_failing_test(&result) && !tests.added.is_empty() {
            let with_added = with_old_tests(&tests.restored)?;
            result = runner.experiment(&with_added, &run.command, &experiment).await?;
        }
        let is_verify = rules.verify.as_ref() == Some(&run.command);
        let has_failed = if !run.has_passed() {
            !run.tests.broken_in(&result.tests).is_empty()
        } else if is_verify || !run.tests.are_known() {
            !result.has_passed()
        } else {
            // An item's own check may ask for a test that is new.
            has_failing_test(&result)
        };
        if has_failed {
            return Ok(Some(Rejection::OldTestsFail { paths, failure: Some(result) }));
        }
    }
    Ok(None)
}

fn has_failing_test(result: &CommandResult) -> bool {
    result.tests.names(TestOutcome::Failed).next().is_some()
}

/// The places in `paths` that a person has to compare. What is only added comes last.
pub(super) fn edits(
    git: &Git,
    [old, new]: [&TreeId; 2],
    paths: &[&String],
) -> Result<Vec<TestEdit>> {
    let mut edits = Vec::new();
    for path in paths {
        let [before, after] =
            [git.read(old, path)?, git.read(new, path)?].map(Option::unwrap_or_default);
        let tests =
            (path.ends_with(".rs") && !is_test_file(path)).then(|| RustFile::of(&before).tests);
        let diff = TextDiff::from_lines(&before, &after);
        let old_lines = Vec::from_iter(before.lines());
        let new_lines = Vec::from_iter(after.lines());
        let text = |lines: &[&str], range| {
            let lines: &[&str] = lines.get(range).unwrap_or_default();
            textwrap::dedent(lines[..lines.len().min(MAX_EDIT_LINES)].join("\n").trim_matches('\n'))
        };
        for step in diff.ops().iter().filter(|step| step.tag() != DiffTag::Equal) {
            let old = text(&old_lines, step.old_range());
            let new = text(&new_lines, step.new_range());
            let is_in_tests = |tests: &String| {
                old.lines()
                    .map(str::trim)
                    .all(|line| tests.contains(line) || line.starts_with("//"))
            };
            if old.trim() != new.trim() && tests.as_ref().is_none_or(is_in_tests) {
                edits.push(TestEdit {
                    path: String::clone(path),
                    line: step.old_range().start + 1,
                    old,
                    new,
                });
            }
        }
    }
    edits.sort_by_key(|edit| edit.old.is_empty());
    edits.truncate(MAX_EDITS);
    Ok(edits)
}
