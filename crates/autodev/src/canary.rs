//! Makes sure that verify tests the copy that it runs in. With an editable install or an absolute
//! path it may test the user's checkout, and would then pass whatever an item does.
//!
//! The experiment is to break the copy's sources: verify must notice.

use std::collections::{BTreeMap, BTreeSet};

use crate::check::Checked;
use crate::error::Result;
use crate::git::Git;
use crate::guard::{Language, is_test_file};
use crate::scope::file_name;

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

pub(crate) enum Sight {
    /// Verify noticed, or there was nothing to break.
    Sees,
    /// Verify does not look at the sources at all. With a warning.
    Blind(String),
    /// Verify runs the tests on other sources. With the cause and the cure.
    Elsewhere(String),
}

/// `verify` passes on `tree`. `run` runs it on another tree, in the copy.
pub(crate) async fn try_verify(
    origin: &Git,
    tree: &str,
    verify: &str,
    mut run: impl AsyncFnMut(&str) -> Result<Checked>,
) -> Result<Sight> {
    let (sources, tests) = sources_and_tests(origin, tree, verify)?;
    if sources.is_empty() {
        return Ok(Sight::Sees);
    }
    let checked = run(&origin.overwrite(tree, &sources, BROKEN)?).await?;
    if checked.failure.is_some() {
        return Ok(Sight::Sees);
    }
    let place = origin.root.to_string_lossy();
    let names_origin = verify.contains(&*place) || origin.mentions(tree, &[&place], &[])?;
    let is_elsewhere = names_origin
        || (do_tests_use(origin, tree, &sources, &tests)?
            && (checked.tests_passed > Some(0)
                || run(&origin.overwrite(tree, &tests, BROKEN)?).await?.failure.is_some()));
    let finding = format!(
        "`{verify}` still passes with the sources of a separate checkout broken, such as {}",
        sources[0]
    );
    Ok(if is_elsewhere {
        Sight::Elsewhere(format!(
            "{finding}, so it tests another copy of them, perhaps {place} or an installed one. \
             Give a --setup that links the project from the folder that it runs in, such as pip install -e ., \
             or a --verify without paths to other folders."
        ))
    } else {
        Sight::Blind(format!("{finding}. A pass says little about them."))
    })
}

/// The files in the language that most tests are written in, or without tests most sources.
fn sources_and_tests(git: &Git, tree: &str, verify: &str) -> Result<(Vec<String>, Vec<String>)> {
    let mut by_language = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for file in git.files(tree)?.into_iter().filter(|file| file.is_regular()) {
        let language = Language::of(&file.path);
        let is_settings = ["toml", "yaml", "yml", "ini", "cfg", "mk"]
            .iter()
            .any(|ending| file.path.ends_with(ending));
        if language == Language::Data || is_settings {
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
fn do_tests_use(git: &Git, tree: &str, sources: &[String], tests: &[String]) -> Result<bool> {
    let parts = sources
        .iter()
        .flat_map(|path| path.rsplit_once('.').map_or("", |(stem, _)| stem).split('/'));
    let names: BTreeSet<_> = parts.filter(|name| !COMMON_NAMES.contains(name)).collect();
    let tests = &tests[..tests.len().min(MAX_TESTS_SEARCHED)];
    Ok(!tests.is_empty()
        && !names.is_empty()
        && git.mentions(tree, &Vec::from_iter(names), tests)?)
}
