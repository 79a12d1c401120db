//! Makes sure that verify tests the workspace that it runs in. With an editable install or an absolute
//! path it may test the user's checkout, and would then pass whatever an item does.
//!
//! The experiment is to break the workspace's sources: verify must notice.

use std::collections::{BTreeMap, BTreeSet};

use crate::check::{CheckRunner, Experiment};
use crate::error::Result;
use crate::git::{Git, TreeId, file_name, trees};
use crate::syntax::{Language, is_test_file};

/// This is a syntax error in every language.
const BROKEN: &str = ")]} autodev broke this file for a moment, to see whether verify notices\n";
/// These files run the tests. If they broke, verify would fail wherever the sources come from.
const TOOLING: [&str; 10] = [
    "scripts/",
    "tools/",
    "/.",
    "config.",
    "setup.",
    "build.",
    "settings.",
    "noxfile",
    "test",
    "check",
];
const COMMON_NAMES: [&str; 6] = ["", "src", "lib", "index", "main", "__init__"];
const MAX_TESTS_SEARCHED: usize = 200;

pub(crate) enum Coverage {
    /// Verify noticed, or there was nothing to break.
    Covered,
    /// Verify does not look at the sources at all. With a warning.
    Uncovered(String),
    /// Verify runs the tests on other sources. With the cause and the cure.
    Elsewhere(String),
}

/// `verify` passes on `tree`.
pub(crate) async fn try_verify(
    origin: &Git,
    tree: &TreeId,
    verify: &str,
    runner: &mut impl CheckRunner,
) -> Result<Coverage> {
    let (sources, tests) = sources_and_tests(origin, tree, verify)?;
    if sources.is_empty() {
        return Ok(Coverage::Covered);
    }
    let experiment = Experiment { purpose: "With broken sources", ..Experiment::default() };
    let broken = trees::overwrite(origin, tree, &sources, BROKEN)?;
    let result = runner.experiment(&broken, verify, &experiment).await?;
    if !result.has_passed() {
        return Ok(Coverage::Covered);
    }
    let place = origin.root.to_string_lossy();
    let mut is_elsewhere =
        verify.contains(&*place) || trees::mentions(origin, tree, &[&place], &[])?;
    if !is_elsewhere && do_tests_use(origin, tree, &sources, &tests)? {
        // If verify runs tests that use these sources, it has found the sources somewhere else.
        let broken = trees::overwrite(origin, tree, &tests, BROKEN)?;
        is_elsewhere = result.tests.passed > Some(0)
            || !runner.experiment(&broken, verify, &experiment).await?.has_passed();
    }
    let finding = format!(
        "`{verify}` still passes with the sources in its workspace broken, such as {}",
        sources[0]
    );
    Ok(if is_elsewhere {
        Coverage::Elsewhere(format!(
            "{finding}, so it tests another copy of them, perhaps {place} or an installed one. \
             Give a --setup that links the project from the folder that it runs in, such as pip install -e ., \
             or a --verify without paths to other folders."
        ))
    } else {
        Coverage::Uncovered(format!("{finding}. A pass says little about them."))
    })
}

/// The files in the language that most tests are written in, or without tests most sources.
fn sources_and_tests(git: &Git, tree: &TreeId, verify: &str) -> Result<(Vec<String>, Vec<String>)> {
    let mut by_language = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for file in trees::files(git, tree)?.into_iter().filter(|file| file.is_regular()) {
        let language = Language::of(&file.path);
        if !language.is_program() {
            continue;
        }
        let (sources, tests) = by_language.entry(language).or_default();
        let is_tooling = TOOLING.iter().any(|part| match part.contains('/') {
            true => format!("/{}", file.path).contains(part),
            false => file_name(&file.path).contains(part),
        });
        if is_test_file(&file.path) {
            tests.push(file.path);
        } else if !is_tooling && !verify.contains(file_name(&file.path)) {
            sources.push(file.path);
        }
    }
    let with_sources = by_language.into_values().filter(|(sources, _)| !sources.is_empty());
    Ok(with_sources.max_by_key(|(sources, tests)| (tests.len(), sources.len())).unwrap_or_default())
}

/// A new project's placeholder test names no source, and rightly passes without them.
fn do_tests_use(git: &Git, tree: &TreeId, sources: &[String], tests: &[String]) -> Result<bool> {
    let parts = sources
        .iter()
        .flat_map(|path| path.rsplit_once('.').map_or("", |(stem, _)| stem).split('/'));
    let names: BTreeSet<_> = parts.filter(|name| !COMMON_NAMES.contains(name)).collect();
    let tests = &tests[..tests.len().min(MAX_TESTS_SEARCHED)];
    Ok(!tests.is_empty()
        && !names.is_empty()
        && trees::mentions(git, tree, &Vec::from_iter(names), tests)?)
}
