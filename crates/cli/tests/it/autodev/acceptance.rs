//! `--acceptance`: tests that the coder never sees.

use codeauto_testkit::{Project, Reply, Request, Server, assert_has, assert_lacks, call, json};

use super::{
    MUL, MUL_TEST, ONE_ITEM, assert_users_work_is_safe, calculator, commits, decline, model,
    report, run, standings,
};
use crate::shell;

const HIDDEN: &str = ". ./src/calc.sh\n[ \"$(mul 7019 3)\" = 21057 ]\n";
const SPECIAL_CASED: &str = "echo 'mul() { echo $(($1 + 4)); }' >> src/calc.sh";

/// A model whose acceptance test is `test`.
fn with_author(
    test: &'static str,
    mut code: impl FnMut(&Request) -> Reply + Send + 'static,
) -> Server {
    model(move |_, request| {
        if !request.text().contains("# The item to test") {
            return code(request);
        }
        let file = json!({"path": "tests/acceptance.sh", "content": test, "behaviour": "It multiplies any numbers."});
        call("submit_tests", json!({"files": [file]}))
    })
}

fn evidence(project: &Project) -> String {
    report(project)["items"][0]["evidence"].as_str().unwrap().to_owned()
}

#[test]
fn they_land_with_an_item_that_passes_them_and_confirm_it() {
    for flags in
        [&["--acceptance=claude-haiku-4-5"][..], &["--acceptance=claude-haiku-4-5", "--parallel=2"]]
    {
        let mut project = calculator("- [ ] one\n  scope: src tests/mul.sh\n");
        let server =
            project.use_server(with_author(HIDDEN, |_| shell(&format!("{MUL}; {MUL_TEST}"))));
        run(&project, flags).succeeded();
        assert_eq!(server.requests()[0].body["model"], "claude-haiku-4-5");
        assert_eq!(
            (evidence(&project).as_str(), project.read("tests/acceptance.sh").as_str()),
            ("confirmed", HIDDEN)
        );
        assert_has(
            &project.run(&["autodev", "audit", "HEAD"]).succeeded(),
            &["proven", "cannot show what its coder saw"],
        );
        assert_users_work_is_safe(&project);
    }
}

#[test]
fn a_coder_that_fails_them_learns_the_behaviour_and_finds_no_input() {
    let mut project = calculator(ONE_ITEM);
    let search =
        "grep -ras '7019 [3]' . ~; git cat-file --batch-all-objects --batch | grep -a '7019 [3]'";
    let server = project.use_server(with_author(HIDDEN, move |_| {
        shell(&format!("{SPECIAL_CASED}; {MUL_TEST}; {search}"))
    }));
    run(&project, &["--acceptance", "--permission-mode=bypass"]).exited(3);
    let told = server.last_request().text();
    assert_has(&told, &["It multiplies any numbers."]);
    assert_lacks(&told, &["21057"]);
    assert_eq!(commits(&project), [""; 0]);
    assert_users_work_is_safe(&project);
}

#[test]
fn tests_that_pass_at_once_cost_only_the_grade() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(with_author("true", |_| shell(&format!("{MUL}; {MUL_TEST}"))));
    assert_has(
        &run(&project, &["--acceptance"]).succeeded(),
        &["Not confirmed", "do not fail before"],
    );
    assert_eq!(
        (evidence(&project).as_str(), project.has("tests/acceptance.sh")),
        ("proven", false)
    );
}

#[test]
fn a_dispute_holds_the_item_until_the_user_decides() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(with_author(". ./src/calc.sh; times_by 2 3", |request| {
        match request.text().contains("did not accept") {
            false => shell(&format!("{MUL}; {MUL_TEST}")),
            true => decline("test_is_wrong", "No such name."),
        }
    }));
    let told =
        ["needs you  one", "disputes the acceptance tests: No such name.", "The tests are kept"];
    assert_has(&run(&project, &["--acceptance"]).exited(3).stdout, &told);
    assert_has(&standings(&project), &["held: one"]);
    assert_has(&project.run(&["autodev", "resume"]).exited(3).stdout, &told);
    project.run(&["autodev", "accept", "1"]).succeeded();
    assert_eq!(
        (evidence(&project).as_str(), project.has("tests/acceptance.sh")),
        ("proven", false)
    );
}

#[test]
fn a_test_that_is_skipped_or_looks_at_no_result_confirms_nothing() {
    let named = r#"for test in tests/*.sh; do
        sh $test; case $? in 0) word=ok; passed=$((passed + 1));; 77) word=ignored;; *) word=FAILED; failed=1;; esac
        echo "test $test ... $word"; done; echo "test result: ok. $passed passed; ${failed:-0} failed"; exit $failed"#;
    let skips = ". ./src/calc.sh; type mul || exit 1; exit 77";
    for (test, code, said) in [
        (skips, 3, "fail or are skipped"),
        (". ./src/calc.sh; type mul", 0, "Not confirmed: no acceptance test fails"),
    ] {
        let mut project = calculator(ONE_ITEM);
        project.write("check.sh", named).sh("git commit -q --amend -am start");
        let _server =
            project.use_server(with_author(test, |_| shell(&format!("{MUL}; {MUL_TEST}"))));
        assert_has(&run(&project, &["--acceptance"]).exited(code).stdout, &[said]);
    }
}
