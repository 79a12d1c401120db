//! Grades an item's evidence. A suite that was green before says little about a new item, so its
//! checks are run once more without it: if they fail then, they are about this item.

use crate::check::CheckRunner;
use crate::error::Result;
use crate::git::{Change, Git, TreeId};
use crate::state::results::TestOutcome;
use crate::syntax::{RustFile, adds_assertion, is_code, is_test_file};

/// A change whose checks have passed.
pub(super) struct Claim<'a> {
    pub(super) base: &'a TreeId,
    pub(super) tree: &'a TreeId,
    /// From `base` to `tree`, without the checklist.
    pub(super) changes: &'a [Change],
    pub(super) own_check: Option<&'a str>,
    /// `None` unless it passes on `tree`.
    pub(super) verify: Option<&'a str>,
    /// Those that ran no test, or none of the new ones.
    pub(super) idle_checks: &'a [String],
    /// How many failures verify reports on `tree`, though it exits 0.
    pub(super) known_failures: u64,
    /// Verify fails on `base`.
    pub(super) was_red: bool,
    pub(super) is_flaky: bool,
}

pub(super) enum Proof<'a> {
    /// The command that fails without the change.
    By(&'a str),
    /// With the reason.
    None(&'static str),
}

pub(super) async fn prove<'a>(
    git: &Git,
    claim: &Claim<'a>,
    runner: &mut impl CheckRunner,
) -> Result<Proof<'a>> {
    if claim.is_flaky {
        return Ok(Proof::None("a check is flaky, so its failure would show nothing"));
    }
    let tests = Tests::of(git, [claim.base, claim.tree], claim.changes)?;
    if !tests.come_with_code {
        return Ok(Proof::None("nothing but tests changed"));
    }
    if tests.exist() && !tests.assert {
        // Such a test may fail without the change only because a name is missing, so the item's own
        // check has to tell the two apart without it.
        if let Some(check) = claim.own_check {
            let code_alone =
                git.compose(claim.tree, claim.base, &tests.files, &tests.rust_without)?;
            if runner.run(&code_alone, check).await?.result.has_passed()
                && runner.run(claim.base, check).await?.result.has_failed_by_itself()
            {
                return Ok(Proof::By(check));
            }
        }
        return Ok(Proof::None("the tests that it adds assert nothing"));
    }
    let mut commands = Vec::from_iter(claim.own_check);
    if (tests.exist() || claim.was_red) && claim.verify != claim.own_check {
        commands.extend(claim.verify);
    }
    if commands.is_empty() {
        return Ok(Proof::None("it has no check of its own, and adds no test that a check runs"));
    }
    let tests_alone = git.compose(claim.base, claim.tree, &tests.files, &tests.rust_alone)?;
    let mut reason = "its checks pass without the change too";
    for command in commands {
        let result = runner.run(&tests_alone, command).await?.result;
        let hides_failure = result.has_passed()
            && result.tests.failed > claim.known_failures
            && !command.starts_with('!');
        if result.has_failed_by_itself() || hides_failure {
            // A test that never runs can still fail to compile, or to import a name.
            let is_idle = claim.idle_checks.iter().any(|idle| idle == command);
            if !is_idle || result.tests.names(TestOutcome::Failed).next().is_some() {
                return Ok(Proof::By(command));
            }
            reason = "no test that it adds is run";
        } else if !result.has_passed() {
            return Ok(Proof::None(
                "without the change, a check timed out or could not be started",
            ));
        }
    }
    Ok(Proof::None(reason))
}

pub(crate) fn is_only_tests(git: &Git, trees: [&TreeId; 2], changes: &[Change]) -> Result<bool> {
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
    fn of(git: &Git, [base, tree]: [&TreeId; 2], changes: &[Change]) -> Result<Self> {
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
