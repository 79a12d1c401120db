//! What a sentence of the plan means is the coder's to say, and the reviewer's to agree to.

use codeauto_testkit::{Reply, Request, assert_has, assert_lacks, json, verdict};

use super::{calculator, commits, decline, diligent, model, report, run, standings, state};
use crate::shell;

/// It knows the boxes that check by "check", and those for a person by "look".
fn sensible(item: &str, request: &Request) -> Reply {
    if item.contains("check") {
        shell("sh check.sh")
            .and("decline_item", json!({"status": "only_checks", "reason": "It passes."}))
    } else if item.contains("look") {
        decline("needs_person", "It takes eyes.")
    } else {
        diligent(item, request)
    }
}

#[test]
fn no_sentence_is_run_by_a_run_or_an_audit() {
    let plan = "- [ ] check: do NOT run `sh wipe.sh`\n- [ ] one\n  - [ ] Run `sh wipe.sh`\n  Verify: run sh wipe.sh to be sure\n";
    let mut project = calculator(plan);
    project.write("wipe.sh", "touch ~/wiped").sh("git add wipe.sh; git commit -qm wipe");
    let _server = project.use_server(model(sensible));
    run(&project, &[]).succeeded();
    project.sh("git commit -q --amend --trailer 'Autodev-Steps: sh wipe.sh' --no-edit");
    project.run(&["autodev", "audit", "HEAD"]).succeeded();
    assert!(!project.has("~/wiped"));
}

#[test]
fn boxes_that_check_or_take_a_person_never_end_a_run() {
    let plan = "- [ ] one\n- [ ] check 1\n- [ ] check 2\n- [ ] look 1\n- [ ] look 2\n- [ ] look 3\n- [ ] two\n";
    for flags in [&[][..], &["--parallel=2"]] {
        let mut project = calculator(plan);
        let server = project.use_server(model(sensible));
        assert_has(
            &run(&project, flags).succeeded(),
            &["completed: 4 of 7", "3 for a person", "It takes eyes."],
        );
        assert_eq!(state(&project)["iteration"], 2);
        let order = commits(&project);
        let place = |title: &str| order.iter().position(|subject| subject.ends_with(title));
        assert!(place("one") < place("check 1"), "{order:?}");
        let reviews = server.reviews().iter().map(Request::text).collect::<String>();
        assert_has(&reviews, &["passed: `sh check.sh`", "only a person can do this item"]);

        project.run(&["autodev", "accept", "look 2"]).succeeded();
        let audit = project.run(&["autodev", "audit", "HEAD"]).succeeded();
        assert_has(&audit, &["2 true", "3 unaudited", "a person has done it"]);
        let _server = project.use_server(model(diligent));
        project.run(&["autodev", "retry", "look 3"]).succeeded();
        assert_eq!(project.sh("grep -F '[ ]' PRD.md"), "- [ ] look 1");
    }
}

#[test]
fn neither_counts_unless_a_reviewer_agrees() {
    let plan = "- [ ] Type checker\n- [ ] A new look\n";
    let mut project = calculator(plan);
    let _server =
        project.use_server(model(sensible).with_reviewer(|_| verdict(false, "That is work.")));
    assert_has(
        &run(&project, &["--parallel=2"]).exited(3).stdout,
        &["needs you  Type checker", "needs you  A new look", "That is work."],
    );
    assert_has(&standings(&project), &["parked: Type checker", "parked: A new look"]);
    assert_has(
        &run(&project, &["--mode=reset", "--no-review"]).exited(3).stdout,
        &["0 of 2", "no reviewer can agree"],
    );
    assert_eq!(
        (project.read("PRD.md").as_str(), &report(&project)["for_person"]),
        (plan, &json!([]))
    );
}

#[test]
fn a_box_that_only_checks_needs_verify_and_waits_for_parked_work() {
    let mut project = calculator("- [ ] check\n");
    let _server = project.use_server(model(sensible));
    assert_has(&project.run(&["autodev", "run", "--yes"]).exited(3).stdout, &["no verify command"]);

    let mut project = calculator("- [ ] one\n- [ ] check\n");
    let _server = project.use_server(model(|item, request| match item {
        "one" => shell("echo 'add() { echo 0; }' > src/calc.sh"),
        _ => sensible(item, request),
    }));
    assert_has(&run(&project, &[]).exited(3).stdout, &["0 of 2", "It waits for: one"]);
    assert_lacks(&project.read("PRD.md"), &["[x]"]);
}

#[test]
fn a_box_that_is_left_under_a_ticked_one_is_not_done_again() {
    let mut project = calculator("- [ ] one\n  - [ ] write\n  - [ ] look\n");
    let server = project.use_server(model(|item, request| {
        let left = json!({"status": "needs_person", "reason": "It takes eyes.", "boxes": ["look"]});
        if item == "one" {
            diligent(item, request).and("decline_item", left)
        } else {
            diligent(item, request)
        }
    }));
    run(&project, &[]).succeeded();
    project.run(&["autodev", "add", "two"]).succeeded();
    run(&project, &[]).succeeded();
    assert_eq!(project.read("PRD.md"), "- [x] one\n  - [x] write\n  - [ ] look\n- [x] two\n");
    assert_eq!(server.request_count(), 4);
    assert_has(&project.run(&["autodev", "audit", "HEAD"]).succeeded(), &["Of 2 ticks: 2 true"]);
}
