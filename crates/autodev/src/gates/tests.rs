//! Each gate as a table, against real trees and a runner that runs nothing.

use codeauto_core::internal::host::Host;

use super::*;
use crate::check::{CheckRun, Exit, Experiment};
use crate::plan::scope::Scope;
use crate::plan::{ItemId, MayChange};
use crate::state::results::{TestOutcome, TestResults};

const TEST: (&str, &str) = ("tests/test_a.py", "def test_a():\n    assert a()\n");
const NEW_TEST: (&str, &str) = ("tests/test_b.py", "def test_b():\n    assert b()\n");
const CODE: (&str, &str) = ("src/b.py", "def b(): return True\n");
const TICK: (&str, &str) = ("PRD.md", "- [x] b\n");

/// What a command does follows from its name and the tree. `verify` passes one test for each of the
/// test files, unless the tree has a file `red`, `fewer`, or [`NEW_TEST`] without [`CODE`]. With a file
/// `changes-a`, [`TEST`] fails as it was.
struct FakeRunner {
    git: Git,
    commands: Vec<String>,
}

impl CheckRunner for FakeRunner {
    async fn play(
        &mut self,
        _: &TreeId,
        _: &crate::app::Walk,
        _: bool,
    ) -> Result<crate::check::Played> {
        unreachable!("no table here has a walk")
    }

    async fn run(&mut self, tree: &TreeId, command: &str) -> Result<CheckRun> {
        let has = |path| self.git.find_blob(tree, path).unwrap().is_some();
        let text = |path| self.git.read(tree, path).unwrap().unwrap_or_default();
        let is_right = text(CODE.0).lines().any(|line| line.starts_with(CODE.1.trim()));
        let is_asserted = text(NEW_TEST.0).contains("assert");
        let passes = match command {
            "verify" if has("red") || (has("changes-a") && text(TEST.0) == TEST.1) => false,
            "verify" => !has(NEW_TEST.0) || if is_asserted { is_right } else { has(CODE.0) },
            "has-code" => is_right,
            "has-file" => has(CODE.0),
            "runs-none" => has(CODE.0) || !has(NEW_TEST.0),
            "flaky" => self.commands.iter().any(|earlier| earlier == "flaky"),
            other => other != "false",
        };
        let exit = match command {
            "slow" if !has(CODE.0) => Exit::TimedOut(std::time::Duration::ZERO),
            _ => Exit::Code(i32::from(!passes)),
        };
        let results = self.git.read(tree, "results").unwrap().filter(|_| command == "verify");
        let mut tests = named(&results.unwrap_or_default());
        tests.failed += u64::from(command == "hides" && !is_right);
        tests.passed = match command {
            "runs-none" => Some(0),
            "verify" => {
                Some(u64::from(!has("fewer")) + u64::from(has(NEW_TEST.0) && !has("skips")))
            }
            _ => None,
        };
        tests.failed += u64::from(command == "verify" && !passes && !has("red"));
        let result = CommandResult { tests: tests.into(), ..CommandResult::new(command, exit) };
        self.commands.push(command.to_owned());
        let mut run = CheckRun::without_effects(result, tree);
        run.writes.by_products.extend(command.starts_with("./").then(|| "out".to_owned()));
        Ok(run)
    }

    async fn experiment(
        &mut self,
        tree: &TreeId,
        command: &str,
        _: &Experiment<'_>,
    ) -> Result<CommandResult> {
        Ok(self.run(tree, command).await?.result)
    }
}

/// Each word is a test: `-name` has failed, and `~name` was skipped. The runner reads them from a file `results`.
fn named(words: &str) -> TestResults {
    let mut results = TestResults::default();
    for word in words.split_whitespace() {
        let outcome = match &word[..1] {
            "-" => TestOutcome::Failed,
            "~" => TestOutcome::Skipped,
            _ => TestOutcome::Passed,
        };
        results.failed += u64::from(outcome == TestOutcome::Failed);
        results.by_name.insert(word.trim_start_matches(['-', '~']).to_owned(), outcome);
    }
    results
}

/// A change to a project that has [`TEST`], and whose `verify` passes that.
struct Case {
    rules: Rules,
    baseline: Baseline,
}

/// Returns the evidence and the checks that ran, or the rejections.
fn verdict(files: &[(&str, &str)], adjust: fn(&mut Case)) -> String {
    let folder = tempfile::tempdir().unwrap();
    let init = std::process::Command::new("git").args(["init", "-q"]).current_dir(&folder).status();
    assert!(init.unwrap().success());
    let variables =
        [("PATH".into(), std::env::var_os("PATH").unwrap()), ("HOME".into(), folder.path().into())];
    let git = Git::new(&Host::new(folder.path(), variables).unwrap());
    let with = |base: &TreeId, files: &[(&str, &str)]| {
        let texts: Vec<_> =
            files.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect();
        crate::git::trees::with_texts(&git, base, &texts).unwrap()
    };
    let base = with(&TreeId::new(git.run(&["write-tree"]).unwrap()), &[TEST]);
    let mut case = Case {
        rules: Rules {
            checklist_path: TICK.0.into(),
            verify: Some("verify".into()),
            proves: true,
            ..Rules::default()
        },
        baseline: Baseline {
            tests_passed: Some(1),
            tests: TestResults { passed: Some(1), ..TestResults::default() }.into(),
            ..Baseline::default()
        },
    };
    adjust(&mut case);
    let candidate = Candidate { tree: with(&base, files), start: base.clone(), base };
    let mut runner = FakeRunner { git: git.clone(), commands: Vec::new() };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    match runtime
        .block_on(evaluate(&git, &candidate, &case.rules, &case.baseline, &mut runner))
        .unwrap()
    {
        Verdict::Accepted(accepted) => {
            format!("{} after {}", accepted.landed.evidence(), runner.commands.join(", "))
        }
        Verdict::Held(held) => {
            held.reasons.iter().map(|reason| format!("Held: {reason}\n")).collect()
        }
        Verdict::Rejected(rejections) => {
            rejections.iter().map(|rejection| format!("{rejection}\n")).collect()
        }
    }
}

type Row<'a> = (&'a [(&'a str, &'a str)], fn(&mut Case), &'a str);

/// The verdict is exactly what is expected, or a rejection that begins so.
#[track_caller]
fn check(rows: &[Row<'_>]) {
    for (index, (files, adjust, expected)) in rows.iter().enumerate() {
        let found = verdict(files, *adjust);
        let is_rejection = found.ends_with('\n');
        assert!(
            found == *expected || (is_rejection && found.starts_with(expected)),
            "row {index}: {found}"
        );
    }
}

fn scope(glob: &str) -> Scope {
    Scope::new(&[glob.to_owned()], "").unwrap()
}

fn may_change(case: &mut Case, globs: &[&str]) {
    case.rules.may_change = MayChange::Tests(globs.iter().map(|glob| glob.to_string()).collect());
}

fn own_check(case: &mut Case, command: &str) {
    case.rules.own_check = Some(command.to_owned());
}

fn red_baseline(case: &mut Case, command: &str) {
    own_check(case, command);
    case.baseline =
        Baseline { is_red: true, red_checks: [ItemId::default()].into(), ..Baseline::default() };
}

#[test]
fn an_empty_change_needs_a_check_that_shows_something() {
    check(&[
        (&[TICK], |case| case.rules.has_ticks = true, "Nothing changed"),
        (&[], |case| own_check(case, "verify"), "Nothing changed"),
        (&[], |case| own_check(case, "true"), "checked after true, verify"),
        (&[], |case| own_check(case, "runs-none"), "Nothing changed"),
        (&[], |case| red_baseline(case, "verify"), "checked after verify"),
        (&[], |case| case.rules.only_checks = true, "checked after verify"),
        (&[], |case| case.rules.may_be_empty = true, "checked after verify"),
    ]);
}

#[test]
fn a_change_keeps_to_every_scope() {
    let lockfile = [("app/Cargo.toml", ""), ("Cargo.lock", "")];
    check(&[
        (&[CODE], |case| case.rules.scopes = vec![scope("src")], "checked after verify"),
        (&[CODE, TICK], |_| {}, "It changed the checklist"),
        (
            &[CODE],
            |case| case.rules.scopes = vec![scope("src"), scope("docs")],
            "It changed src/b.py, outside the scope (docs)",
        ),
        (&lockfile, |case| case.rules.scopes = vec![scope("app")], "checked after verify"),
        (&lockfile[1..], |case| case.rules.scopes = vec![scope("app")], "It changed Cargo.lock"),
    ]);
}

#[test]
fn tests_are_neither_weakened_nor_lost() {
    let weakened = [(TEST.0, "def test_a():\n    pass\n")];
    check(&[
        (&weakened, |_| {}, "Held: tests/test_a.py"),
        (&[weakened[0], ("red", "")], |_| {}, "tests/test_a.py"),
        (&weakened, |case| may_change(case, &[]), "checked after verify"),
        (&[("fewer", "")], |_| {}, "Held: `verify` reported 1 passing tests before, and 0 now"),
        (&[("fewer", "")], |case| may_change(case, &[]), "checked after verify"),
    ]);
}

#[test]
fn each_test_that_passed_has_to_pass_again() {
    let before = |case: &mut Case| case.baseline.tests = named("a::test_a b::test_b[1]").into();
    let leave = |case: &mut Case| {
        may_change(case, &[TEST.0]);
        case.baseline.tests =
            named("a::test_a b::test_b[1] tests/test_a.py::C::test_inherited").into();
        case.rules.proves = false;
    };
    let red = |case: &mut Case| {
        red_baseline(case, "has-code");
        case.baseline.tests = named("a::test_a b::test_b -c").into();
    };
    let lost = "Held: These tests passed before, and now fail, are skipped or are gone: a::test_a.";
    let hidden = "`verify` failed (it exited 0, but tests failed).\nFailing tests: a::test_a";
    let renamed = (TEST.0, "def test_first():\n    assert a()\n");
    check(&[
        (&[("results", "a::test_a b::test_b[1]")], before, "checked after verify"),
        (&[("results", "moved::test_a b::test_b[2]")], before, "checked after verify"),
        (
            &[("results", "a::test_first b::test_b[1]"), renamed],
            before,
            "checked after verify, verify, verify, verify",
        ),
        (&[("results", "a::test_first b::test_b[1]")], before, lost),
        (&[("results", "~a::test_a new::test_a b::test_b[1]")], before, lost),
        (&[("results", "-a::test_a b::test_b[1] c")], before, hidden),
        (
            &[("results", "b::test_b[1]"), (TEST.0, "def test_a(): pass")],
            leave,
            "checked after verify",
        ),
        (
            &[("results", "a::test_a"), (TEST.0, "def test_a(): pass")],
            leave,
            "Held: These tests passed before, and now fail, are skipped or are gone: b::test_b[1].",
        ),
        (
            &[("results", "a::test_a b::test_b -c"), CODE, ("red", "")],
            red,
            "proven after has-code, verify, verify, has-code, has-code",
        ),
        (
            &[("results", "-a::test_a -c"), CODE, ("red", "")],
            red,
            "`verify` failed (exit code 1).\nFailing tests: a::test_a",
        ),
    ]);
}

#[test]
fn leave_to_change_tests_covers_those_that_it_names_and_never_the_check() {
    let weakened = (TEST.0, "def test_a():\n    pass\n");
    let fewer = ("fewer", "");
    let settings = ("pytest.ini", "[pytest]\naddopts = -k b\n");
    check(&[
        (
            &[weakened, fewer],
            |case| may_change(case, &["tests/*_a.py"]),
            "checked after verify, verify",
        ),
        (&[weakened], |case| may_change(case, &["tests/*_b.py"]), "Held: tests/test_a.py"),
        (&[fewer], |case| may_change(case, &["tests"]), "Held: `verify` reported 1 passing"),
        (&[weakened, settings], |case| may_change(case, &[]), "Held: pytest.ini: `addopts`"),
        (&[settings], |case| may_change(case, &["pytest.ini"]), "Held: pytest.ini: `addopts`"),
        (&[settings], |case| case.rules.may_change = MayChange::Anything, "checked after verify"),
        (
            &[(".claude/settings.json", "{}")],
            |case| may_change(case, &[]),
            "Held: .claude/settings",
        ),
    ]);
}

#[test]
fn rewritten_tests_have_to_pass_as_they_were() {
    let rewritten = (TEST.0, "def test_a():\n    prepare()\n    assert a()\n");
    let changed = [rewritten, ("changes-a", "")];
    let held = "Held: With the tests in tests/test_a.py as they were, `verify` failed";
    check(&[
        (&[rewritten], |_| {}, "checked after verify, verify"),
        (&changed, |_| {}, held),
        (&changed, |case| may_change(case, &["tests/*_b.py"]), held),
        (&changed, |case| may_change(case, &[TEST.0]), "checked after verify, verify"),
        (&[rewritten], |case| case.rules.verify = None, "Held: It rewrites tests"),
    ]);
}

#[test]
fn the_gates_that_only_read_all_speak() {
    let adjust = |case: &mut Case| case.rules.scopes = vec![scope("src")];
    let lines = verdict(&[(TEST.0, "")], adjust);
    let starts: Vec<_> = lines.lines().map(|line| &line[..10]).collect();
    assert_eq!(starts, ["It changed", "tests/test"]);
}

#[test]
fn every_check_passes_and_only_checks() {
    check(&[
        (&[("red", "")], |_| {}, "`verify` failed (exit code 1)"),
        (&[CODE], |case| case.rules.other_checks = vec!["false".into()], "`false` failed"),
        (
            &[CODE],
            |case| case.rules.other_checks = ["verify", "true", "true"].map(String::from).into(),
            "checked after true, verify",
        ),
        (&[CODE], |case| own_check(case, "flaky"), "checked after flaky, flaky, verify"),
    ]);
}

#[test]
fn verify_stays_red_only_while_an_own_check_turns_green() {
    let files = [("red", ""), CODE];
    check(&[
        (
            &files,
            |case| red_baseline(case, "has-code"),
            "proven after has-code, verify, verify, has-code, has-code",
        ),
        (&files, |case| red_baseline(case, "verify"), "`verify` failed"),
        (
            &files,
            |case| {
                red_baseline(case, "true");
                case.baseline.red_checks.clear();
            },
            "`verify` failed",
        ),
    ]);
}

#[test]
fn evidence_is_earned_and_required() {
    let unasserted = (NEW_TEST.0, "def test_b():\n    b()\n");
    let proven = |case: &mut Case| case.rules.require = Evidence::Proven;
    check(&[
        (&[CODE, NEW_TEST], proven, "proven after verify, verify, verify"),
        (
            &[CODE, NEW_TEST, ("skips", "")],
            proven,
            "It has to be proven, and is only checked: no test",
        ),
        (
            &[CODE, NEW_TEST],
            |case| {
                own_check(case, "runs-none");
                case.rules.verify = None;
            },
            "checked after runs-none, runs-none",
        ),
        (&[CODE, NEW_TEST], |case| case.rules.proves = false, "checked after verify"),
        (
            &[CODE],
            |case| own_check(case, "has-code"),
            "proven after has-code, verify, has-code, has-code",
        ),
        (
            &[CODE],
            |case| own_check(case, "has-file"),
            "checked after has-file, verify, has-file, has-file",
        ),
        (&[CODE], |case| own_check(case, "hides"), "proven after hides, verify, hides, hides"),
        (&[CODE], |case| own_check(case, "slow"), "checked after slow, verify, slow"),
        (&[CODE], proven, "It has to be proven, and is only checked: it has no check of its own"),
        (
            &[CODE, unasserted],
            proven,
            "It has to be proven, and is only checked: no test that needs the change fails when it is broken on purpose.\nNo test of the change guards src/b.py:1. They pass with `True` made `False`.",
        ),
        (&[("docs/Guide.MD", "b"), ("NEWS", "b")], proven, "checked after verify"),
        (&[("README.md", "b"), ("requirements.txt", "b")], proven, "It has to be proven"),
        (
            &[("README.md", "b")],
            |case| case.rules.minimum = Evidence::Proven,
            "It has to be proven",
        ),
        (&[CODE], |case| case.rules.verify = None, "unverified after "),
        (
            &[CODE],
            |case| (case.rules.verify, case.rules.require) = (None, Evidence::Checked),
            "It has to be checked",
        ),
    ]);
}
