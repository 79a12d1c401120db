//! Items that change existing tests, and tests that fail before the run.

use codeauto_testkit::{Project, assert_has, assert_lacks, call, json};

use super::{
    ONE_ITEM, assert_users_work_is_safe, calculator, commits, diligent, model, report, run,
    standings,
};
use crate::shell;

const DOUBLE: &str = "echo 'add() { echo $((($1 + $2) * 2)); }' > src/calc.sh";
const EXPECT_DOUBLE: &str = "sed 's/= 3/= 6/' tests/add.sh > t; mv t tests/add.sh";
/// The test keeps its assertion, and no longer reaches the code.
const BYPASS: &str = r#"printf '%s\n' 'set -e' '. ./src/calc.sh' 'add() { echo 3; }' '[ "$(add 1 2)" = 3 ]' > tests/add.sh"#;

#[test]
fn a_changed_expectation_is_held_ends_no_run_and_lands_once_allowed() {
    let mut project = calculator("- [ ] a\n- [ ] b\n- [ ] c\n- [ ] plain\n");
    let server = project.use_server(model(|item, request| match item {
        "plain" => diligent(item, request),
        _ => shell(&format!("{DOUBLE}; {EXPECT_DOUBLE}")),
    }));
    let output = run(&project, &["--on-failure=stop", "--no-docs"]).exited(3).stdout;
    assert_has(
        &output,
        &[
            "needs you  a",
            "needs you  c",
            r#"[ "$(add 1 2)" = 3 ]   "#,
            r#"│ [ "$(add 1 2)" = 6 ]"#,
        ],
    );
    assert_has(&standings(&project), &["held: a", "held: c"]);
    assert_eq!(commits(&project), ["[autodev] plain"]);
    let row = &report(&project)["items"][0];
    assert_eq!(json!([row["status"], row["held"]["edits"][0]["line"]]), json!(["parked", 3]));
    assert_users_work_is_safe(&project);

    let requests = server.request_count();
    project.sh(
        "sed 's/^- . . a$/&\\n  tests: may-change/' PRD.md | grep -v '] [bc]' > t; mv t PRD.md",
    );
    project.run(&["autodev", "resume", "--yes"]).succeeded();
    assert_eq!((commits(&project).len(), server.request_count()), (2, requests));
    assert_has(&project.read("tests/add.sh"), &["= 6"]);
}

#[test]
fn the_coder_may_put_the_tests_back_and_a_worse_second_try_loses_nothing() {
    for (second, standing) in [
        ("git checkout -q tests src; touch src/one", "done"),
        ("echo false > tests/new.sh", "held"),
    ] {
        let mut project = calculator(ONE_ITEM);
        let _server = project.use_server(model(move |_, request| {
            match request.text().contains("it is then held for the user to decide") {
                false => shell(&format!("{DOUBLE}; {EXPECT_DOUBLE}")),
                true => shell(second),
            }
        }));
        run(&project, &["--permission-mode=bypass"]);
        assert_eq!(standings(&project), format!("{standing}: one\n"));
    }
}

#[test]
fn the_old_tests_stay_the_yardstick_for_later_items_and_for_audit() {
    let mut project = calculator("- [ ] bypass\n- [ ] break\n  id: break\n");
    let _server =
        project.use_server(model(|item, _| shell(if item == "bypass" { BYPASS } else { DOUBLE })));
    let output = run(&project, &["--no-docs"]).exited(3).stdout;
    assert_has(
        &output,
        &["The old ones pass too", "needs you  break", "tests/add.sh as they were"],
    );
    assert_has(&standings(&project), &["held: break"]);
    project.run(&["autodev", "audit", "HEAD"]).succeeded();

    project.sh(&format!("{DOUBLE}; sed 's/\\[ ]/[x]/' PRD.md > t; mv t PRD.md; git commit -qam x -m 'Autodev-Item: break\nAutodev-Verify: sh check.sh'"));
    assert_has(
        &project.run(&["autodev", "audit", "HEAD"]).exited(1).stdout,
        &["does not pass the tests of"],
    );
}

#[test]
fn a_disputed_test_holds_its_item() {
    let mut project = calculator("- [ ] a\n- [ ] b\n- [ ] c\n- [ ] plain\n");
    let _server = project.use_server(model(|item, request| match item {
        "plain" => diligent(item, request),
        _ => {
            call("decline_item", json!({"status": "test_is_wrong", "reason": "add.sh expects 3."}))
        }
    }));
    assert_has(
        &run(&project, &[]).exited(3).stdout,
        &["needs you  c", "disputes a test: add.sh expects 3."],
    );
    assert_has(&standings(&project), &["held: c"]);
    assert_eq!(commits(&project), ["[autodev] plain"]);
}

/// Its runner is unknown, and writes JUnit XML. `tests/old.sh` fails.
fn with_failing_test(checklist: &str) -> Project {
    let project = calculator(checklist);
    let check = r#"mkdir -p out; status=0; exec 3> out/r.xml; echo '<testsuite>' >&3
        for test in tests/*.sh; do
            echo "<testcase name='$test'>" >&3
            said=$(sh $test) || { status=1; echo "<failure>it said $said</failure>" >&3; }
            echo '</testcase>' >&3
        done; echo '</testsuite>' >&3; echo noise; exit $status"#;
    project.write("check.sh", check).write("tests/old.sh", "test -e src/mend\n");
    project.sh("git add check.sh tests; git commit -q --amend -m start");
    project
}

#[test]
fn known_failures_may_go_on_and_no_others() {
    let mut project = with_failing_test("- [ ] plain\n- [ ] fail\n- [ ] mend\n- [ ] unmend\n");
    let server = project.use_server(model(|item, request| match item {
        "fail" => shell("echo 'echo wrong; false' > tests/new.sh"),
        "unmend" => shell("rm -f src/mend"),
        _ => diligent(item, request),
    }));
    let flags = ["--test-report=out/*.xml", "--allow-known-failures"];
    let output = run(&project, &flags).exited(3).stdout;
    assert_has(&output, &["allowed to:\n  tests/old.sh", "needs you  fail", "needs you  unmend"]);
    assert_has(&standings(&project), &["parked: fail", "parked: unmend"]);
    assert_eq!(commits(&project), ["[autodev] plain", "[autodev] mend"]);
    let requests = server.requests();
    let told =
        requests.iter().map(|request| request.text()).find(|text| text.contains("it said wrong"));
    assert_lacks(&told.unwrap(), &["noise", "tests/old.sh"]);
    assert_has(
        &project.run(&["autodev", "audit", "HEAD"]).exited(1).stdout,
        &["--allow-known-failures"],
    );
    project.run(&["autodev", "audit", "HEAD", flags[1]]).succeeded();
}

#[test]
fn a_report_that_cannot_be_read_at_the_start_is_not_for_the_model_to_mend() {
    for (write, problem) in [
        ("echo '<testsuite' > r.xml", "cannot be read"),
        ("dd if=/dev/null of=r.xml bs=1048576 seek=65", "over 64 MiB"),
    ] {
        let mut project = calculator(ONE_ITEM);
        project.sh("echo r.xml >> .git/info/exclude");
        let server = project.use_server(model(diligent));
        let verify = format!("--verify={write}");
        let output = project.run(&["autodev", "run", "--yes", &verify, "--test-report=r.xml"]);
        assert_has(&output.exited(2).stderr, &[problem]);
        assert!(server.requests().is_empty());
    }
}

#[test]
fn a_runner_that_names_no_tests_is_said_to_and_a_report_has_to_be_written() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(diligent));
    assert_has(
        &run(&project, &["--test-report=out/*.xml"]).exited(2).stderr,
        &["wrote no JUnit XML"],
    );
    run(&project, &["--test-report=../*.xml"]).exited(2);
    assert_has(&run(&project, &[]).succeeded(), &["Verify does not name its tests"]);
}
