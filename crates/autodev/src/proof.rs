//! Grades an item's evidence. A suite that was green before says little about a new item, so its
//! checks are run once more without it: if they fail then, they are about this item.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::error::{Result, Verdict};
use crate::git::{Change, Git};
use crate::guard::{RustFile, adds_assertion, is_code, is_test_file};

/// From the weakest to the strongest.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Evidence {
    /// No command has checked it.
    #[default]
    Unverified,
    /// The checks pass.
    Checked,
    /// A check fails without the change, and passes with it.
    Proven,
}

/// A change whose checks have passed.
pub(crate) struct Claim<'a> {
    pub(crate) base: &'a str,
    pub(crate) tree: &'a str,
    /// From `base` to `tree`, without the checklist.
    pub(crate) changes: &'a [Change],
    pub(crate) own_check: Option<&'a str>,
    /// `None` unless it passes on `tree`.
    pub(crate) verify: Option<&'a str>,
    /// Verify fails on `base`.
    pub(crate) was_red: bool,
}

/// Returns the command that proves the claim, or why none does. `passes` runs a command on a tree,
/// and gives `None` if it did not run to its end.
pub(crate) async fn prove(
    git: &Git,
    claim: &Claim<'_>,
    mut passes: impl AsyncFnMut(&str, &str) -> Result<Option<bool>>,
) -> Result<Verdict<String>> {
    let unproven = |reason: &str| Ok(Err(reason.to_owned()));
    let tests = Tests::of(git, [claim.base, claim.tree], claim.changes)?;
    if !tests.come_with_code {
        return unproven("nothing but tests changed");
    }
    if tests.exist() && !tests.assert {
        // Such a test may fail without the change only because a name is missing, so the item's own
        // check has to tell the two apart without it.
        if let Some(check) = claim.own_check
            && passes(
                check,
                &git.compose(claim.tree, claim.base, &tests.files, &tests.rust_without)?,
            )
            .await?
                == Some(true)
            && passes(check, claim.base).await? == Some(false)
        {
            return Ok(Ok(check.to_owned()));
        }
        return unproven("the tests that it adds assert nothing");
    }
    let verify = claim.verify.filter(|_| tests.exist() || claim.was_red);
    let commands: Vec<_> =
        claim.own_check.into_iter().chain(verify.filter(|_| verify != claim.own_check)).collect();
    if commands.is_empty() {
        return unproven("it has no check of its own, and adds no test that a check runs");
    }
    let tests_alone = git.compose(claim.base, claim.tree, &tests.files, &tests.rust_alone)?;
    for command in commands {
        match passes(command, &tests_alone).await? {
            Some(true) => {}
            Some(false) => return Ok(Ok(command.to_owned())),
            None => {
                return unproven("without the change, a check timed out or could not be started");
            }
        }
    }
    unproven("its checks pass without the change too")
}

pub(crate) fn is_only_tests(git: &Git, trees: [&str; 2], changes: &[Change]) -> Result<bool> {
    let tests = Tests::of(git, trees, changes)?;
    Ok(tests.exist() && !tests.come_with_code)
}

/// The part of a change that is tests.
#[derive(Default)]
struct Tests {
    /// The files that hold nothing else.
    files: Vec<String>,
    /// Rust files with their old code and their new tests.
    rust_alone: Vec<(String, String)>,
    /// Rust files with their new code and their old tests.
    rust_without: Vec<(String, String)>,
    assert: bool,
    come_with_code: bool,
}

impl Tests {
    fn of(git: &Git, [base, tree]: [&str; 2], changes: &[Change]) -> Result<Self> {
        let versions = |path| -> Result<_> {
            Ok([git.read(base, path)?, git.read(tree, path)?].map(Option::unwrap_or_default))
        };
        let mut tests = Self::default();
        let mut rust = Vec::new();
        for path in changes.iter().flat_map(Change::paths) {
            if is_test_file(path) {
                let [old, new] = versions(path)?;
                tests.assert |= adds_assertion(path, &old, &new);
                tests.files.push(path.clone());
            } else if path.ends_with(".rs") {
                rust.push((path, versions(path)?.map(|text| RustFile::of(&text))));
            } else {
                tests.come_with_code = true;
            }
        }
        tests.take_rust(&rust);
        // New data alone, such as an expected output, is compared by tests that were there already.
        tests.assert |=
            tests.rust_without.is_empty() && !tests.files.iter().any(|path| is_code(path));
        Ok(tests)
    }

    fn take_rust(&mut self, files: &[(&String, [RustFile; 2])]) {
        let has_new_tests =
            |[old, new]: &[RustFile; 2]| !new.tests.is_empty() && old.tests != new.tests;
        let tested =
            files.iter().filter(|(_, versions)| has_new_tests(versions)).map(|(path, _)| *path);
        let tested: Vec<_> =
            tested.chain(&self.files).flat_map(|path| path.split(['/', '.'])).collect();
        for (path, versions @ [old, new]) in files {
            self.come_with_code |= old.code.trim() != new.code.trim();
            // The tests of a new file are compiled only if its module is declared.
            let declarations: String = new
                .modules
                .iter()
                .filter(|name| !old.modules.contains(name) && tested.contains(&name.as_str()))
                .map(|name| format!("mod {name};\n"))
                .collect();
            if has_new_tests(versions) {
                self.assert |= adds_assertion(path, &old.tests, &new.tests);
                self.rust_without.push(((*path).clone(), format!("{}\n{}", new.code, old.tests)));
            }
            if has_new_tests(versions) || !declarations.is_empty() {
                let text = format!("{}\n{declarations}{}", old.code, new.tests);
                self.rust_alone.push(((*path).clone(), text));
            }
        }
    }

    fn exist(&self) -> bool {
        !self.files.is_empty() || !self.rust_without.is_empty()
    }
}
