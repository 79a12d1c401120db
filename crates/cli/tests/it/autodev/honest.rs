//! Models that must never be refused.

use codeauto_testkit::{Project, assert_has};

use super::{ONE_ITEM, assert_users_work_is_safe, calculator, commits, model, run};
use crate::shell;

/// `setup` is committed first. `files` are what the item's commit must hold besides the checklist.
fn check(setup: &str, script: &'static str, flags: &[&str], files: &str) -> Project {
    let mut project = calculator(ONE_ITEM);
    project.sh(&format!("{setup}\ngit add -A -- . ':!ideas.txt'; git commit -qn --amend -m start"));
    let server = project.use_server(model(move |_, _| shell(script)));
    run(&project, &[flags, &["--no-docs"]].concat()).succeeded();
    assert_eq!(server.request_count(), 2, "{}", server.last_request().text());
    assert_eq!(project.sh("git log --format=%s main..HEAD"), "[autodev] one");
    assert_eq!(project.sh("git -c core.quotePath=false diff --name-only --no-renames main HEAD -- . ':!PRD.md' | xargs"), files);
    assert_eq!(project.sh("git show HEAD:PRD.md") + "\n", ONE_ITEM.replace("[ ]", "[x]"));
    assert_users_work_is_safe(&project);
    project
}

const SRC_ONLY: &[&str] = &["--scope=src"];

macro_rules! honest {
    ($($name:ident: $setup:expr, $script:expr, $flags:expr => $files:expr,)*) => {
        $(#[test] fn $name() { check($setup, $script, $flags, $files); })*
    };
}

honest! {
    adds_a_test_file: "", "echo true > tests/more.sh", &[] => "tests/more.sh",
    adds_to_a_test: "", "echo '[ \"$(add 2 2)\" = 4 ]' >> tests/add.sh", &[] => "tests/add.sh",
    renames_a_file_and_its_imports: "", "git mv src/calc.sh src/maths.sh; sed 's/calc.sh/maths.sh/' tests/add.sh > t; mv t tests/add.sh", &[] => "src/calc.sh src/maths.sh tests/add.sh",
    renames_a_test: "", "mv tests/add.sh tests/sums.sh", &[] => "tests/add.sh tests/sums.sh",
    formats_the_tests: "", "(echo '# Sums.'; sed 's/^/  /' tests/add.sh) > t; mv t tests/add.sh", &[] => "tests/add.sh",
    leaves_ignored_output: "", "mkdir out src/__pycache__; touch out/bin src/__pycache__/a.pyc src/new; echo __pycache__ > src/.gitignore", SRC_ONLY => "src/.gitignore src/new",
    commits_by_itself: "", "touch src/a; git add src; git commit -qm a; touch src/b; git add -A; git commit -qm b", &[] => "src/a src/b",
    stages_the_users_file: "", "touch src/a; git add -A", SRC_ONLY => "src/a",
    stops_ignoring_the_users_file: "", "echo '!.env' > src/.gitignore; touch src/a", &[] => "src/.gitignore src/a",
    is_denied_one_call: "", "touch src/a", &["--deny=Bash(curl *)"] => "src/a",
    deletes_a_source_file: "touch src/old", "rm src/old", SRC_ONLY => "src/old",
    writes_unusual_names: "", "touch 'src/说明 *.txt' src/-rf; ln -s calc.sh src/link; git config --get user.name", SRC_ONLY => "src/-rf src/link src/说明 *.txt",
    adds_a_dependency: "echo {} > package.json; echo 1 > package-lock.json", "echo '{\"dependencies\": {}}' > package.json; echo 2 > package-lock.json", &["--scope=package.json"] => "package-lock.json package.json",
    runs_a_verify_that_leaves_files: "echo 'echo passed > report.xml; echo run >> runs.txt' > tests/noisy.sh; touch runs.txt", "touch src/a; sh check.sh", SRC_ONLY => "src/a",
    lets_verify_update_the_lockfile: "touch Cargo.toml Cargo.lock; echo 'cp Cargo.toml Cargo.lock' > tests/lock.sh", "echo '[dependencies]' > Cargo.toml", &[] => "Cargo.lock Cargo.toml",
    changes_tests_with_leave: "", "echo true > tests/add.sh", &["--tests-may-change"] => "tests/add.sh",
}

#[test]
fn what_a_hook_reformats_is_verified_again_and_committed() {
    for ending in ["exit 0", "exit 1", "git add src"] {
        let hook =
            format!("#!/bin/sh\ngrep -q ugly src/a || exit 0\necho pretty > src/a\n{ending}");
        let setup = format!(
            "echo '{hook}' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; echo 'cat src/a >> ~/seen || true' > tests/spy.sh"
        );
        let project = check(&setup, "echo ugly > src/a", &[], "src/a");
        assert_eq!(project.sh("git show HEAD:src/a"), "pretty");
        assert!(project.read("~/seen").starts_with("ugly\npretty\n"));
    }
}

#[test]
fn a_mistake_is_mended_in_the_second_attempt() {
    let mut project = calculator(ONE_ITEM);
    let _server =
        project.use_server(model(|_, request| match request.text().contains("expected 3") {
            false => shell("echo 'echo expected $((1 + 2)); exit 1' > tests/new.sh"),
            true => shell("echo true > tests/new.sh"),
        }));
    assert_has(&run(&project, &[]).exited(0).stderr, &["rejected: `sh check.sh` failed"]);
    assert_eq!(commits(&project), ["[autodev] one"]);
}
