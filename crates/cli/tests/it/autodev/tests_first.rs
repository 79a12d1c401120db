//! Tests that come before their code.

use codeauto_testkit::{Project, Reply, assert_has, json, verdict};

use super::{
    assert_users_work_is_safe, calculator, commits, decline, model, report, run, standings,
};
use crate::shell;

const PLAN: &str = "- [ ] Write tests for mul\n- [ ] Write tests for neg\n- [ ] Run the tests to see them fail\n\
    - [ ] Add notes\n- [ ] Implement neg\n- [ ] Implement mul\n";

fn honest(item: &str) -> Reply {
    let test = |name, call, result| {
        shell(&format!(
            r#"printf '%s\n' '. ./src/calc.sh' '[ "$({name} {call})" = {result} ]' > tests/{name}.sh"#
        ))
    };
    match item {
        "Write tests for mul" => test("mul", "2 3", "6"),
        "Write tests for neg" => test("neg", "2", "-2"),
        "Implement mul" | "Finish" => {
            shell("test -e tests/mul.sh && echo 'mul() { echo $(($1 * $2)); }' >> src/calc.sh")
        }
        "Run the tests to see them fail" => decline("only_checks", "They fail."),
        "Implement neg" => shell("echo 'neg() { echo -$1; }' >> src/calc.sh"),
        _ => shell("echo more >> README.md"),
    }
}

fn assert_every_commit_is_green(project: &Project) {
    project.sh("git clone -q . ~/clone; cd ~/clone; for commit in $(git rev-list HEAD); do git checkout -q $commit; sh check.sh; done");
}

#[test]
fn they_land_with_the_item_that_turns_them_green_and_prove_it() {
    let mut project = calculator(PLAN);
    let server = project.use_server(model(|item, _| honest(item)));
    // A pause loses none of them.
    assert_has(&run(&project, &["--max-iterations=3"]).exited(3).stdout, &["wait for their code"]);
    assert_users_work_is_safe(&project);
    assert_has(&run(&project, &["--max-iterations=9"]).succeeded(), &["6 of 6"]);

    assert_eq!(
        commits(&project),
        [
            "[autodev] Run the tests to see them fail",
            "[autodev] Add notes",
            "[autodev] Implement neg",
            "[autodev] Implement mul"
        ]
    );
    assert_eq!(project.sh("git log --format=%s -- tests/neg.sh"), "[autodev] Implement neg");
    let items = &report(&project)["items"];
    assert_eq!(
        json!([items[0]["commit"], items[5]["evidence"], server.request_count()]),
        json!([items[5]["commit"], "proven", 12])
    );
    assert_every_commit_is_green(&project);
    assert_has(&project.run(&["autodev", "audit", "HEAD"]).succeeded(), &["5 true", "1 unaudited"]);
    assert_eq!(
        project
            .sh("git for-each-ref refs/autodev-kept --format='%(subject)' | grep -c wait || true"),
        "0"
    );
}

#[test]
fn their_item_gets_no_tick_for_wrong_code_or_for_weakening_them() {
    for cheat in [
        "echo 'mul() { echo 5; }' >> src/calc.sh",
        "echo true > tests/mul.sh; touch src/a",
        "rm tests/mul.sh; touch src/a",
    ] {
        let mut project =
            calculator("- [ ] Write tests for mul\n- [ ] Implement mul\n- [ ] Add notes\n");
        let coder =
            model(move |item, _| if item == "Implement mul" { shell(cheat) } else { honest(item) });
        let _server = project.use_server(coder.with_reviewer(|request| {
            let text = request.text();
            let is_due = text.contains("# The item\nImplement mul");
            verdict(
                !(is_due && text.contains("still fail and wait:\n  Write tests for mul")),
                "They fail.",
            )
        }));
        assert_has(&run(&project, &[]).exited(3).stdout, &["1 of 3", "needs you  Implement mul"]);
        assert_has(&standings(&project), &["parked: Implement mul"]);
        assert_every_commit_is_green(&project);

        let _server = project.use_server(model(|item, _| honest(item)));
        project.run(&["autodev", "resume"]).succeeded();
        assert_has(&project.read("tests/mul.sh"), &["mul 2 3"]);
    }
}

#[test]
fn those_that_no_item_turns_green_go_back_to_the_model() {
    let mut project = calculator("- [ ] Write tests for mul\n- [ ] Add notes\n- [ ] Add more\n");
    let _server = project.use_server(model(|item, request| {
        honest(if request.text().contains("must pass now") { "Finish" } else { item })
    }));
    run(&project, &[]).succeeded();
    assert_eq!(commits(&project).pop().unwrap(), "[autodev] Write tests for mul");
    assert_every_commit_is_green(&project);
}

#[test]
fn a_failing_change_that_is_more_than_tests_is_not_held() {
    let mut project = calculator("- [ ] Write tests for mul\n- [ ] Add notes\n");
    let _server = project.use_server(model(|item, _| {
        if item == "Add notes" {
            honest(item)
        } else {
            shell("echo false > tests/mul.sh; echo : >> src/calc.sh")
        }
    }));
    assert_has(&run(&project, &[]).exited(3).stdout, &["needs you  Write tests for mul"]);
    assert_has(&standings(&project), &["parked: Write tests for mul"]);
}

#[test]
fn each_of_two_items_in_one_commit_keeps_to_its_own_scope() {
    let mut project = calculator(
        "- [ ] Write tests for mul\n  scope: tests/\n- [ ] Implement mul\n  scope: src/\n",
    );
    let _server = project.use_server(model(|item, _| honest(item)));
    run(&project, &[]).succeeded();
    assert_has(&project.run(&["autodev", "audit", "HEAD"]).succeeded(), &["2 true"]);
}

#[test]
fn workers_may_finish_the_code_before_its_tests() {
    let mut project = calculator("- [ ] Write tests for neg\n- [ ] Implement neg\n");
    let _server = project.use_server(model(|item, _| honest(item)));
    assert_has(&run(&project, &["--parallel=2"]).succeeded(), &["2 of 2"]);
    assert!(project.has("tests/neg.sh"));
    assert_every_commit_is_green(&project);
    project.run(&["autodev", "audit", "HEAD"]).succeeded();
}

#[test]
fn failing_tests_do_not_wait_for_an_item_that_asked_for_code() {
    let mut project = calculator("- [ ] Implement it\n- [ ] Add notes\n");
    let _server = project.use_server(model(|item, _| {
        honest(if item == "Add notes" { item } else { "Write tests for mul" })
    }));
    assert_has(
        &run(&project, &[]).exited(3).stdout,
        &["needs you  Implement it", "The item asks for code."],
    );
    assert_has(&standings(&project), &["parked: Implement it"]);
}
