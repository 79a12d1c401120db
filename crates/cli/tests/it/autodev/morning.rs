//! The user's decisions on a night's result.

use codeauto_testkit::{Output, Project, Server, assert_has, assert_lacks, call, json, wait_until};

use super::{
    MUL, MUL_TEST, assert_users_work_is_safe, calculator, commits, decline, diligent, model,
    report, run,
};
use crate::shell;

const PLAN: &str = "- [ ] Add mul\n- [ ] Double sums\n- [ ] Ask first\n- [ ] Stumble\n- [ ] Give up\n- [ ] Open the page in a browser and look\n";
const DOUBLE: &str = "sed 's/$1 + $2/($1 + $2) * 2/' src/calc.sh > t; mv t src/calc.sh; sed 's/= 3/= 6/' tests/add.sh > t; mv t tests/add.sh";

/// One item has landed, one is held, one asks, two are parked and one is for a person.
fn after_a_night() -> (Project, Server) {
    let mut project = calculator(PLAN);
    project
        .write("src/calc.sh", "add() { echo $(($1 + $2)); }\n\n# More.\n\n\n")
        .sh("git commit -q --amend -am start");
    let server = project.use_server(model(|item, request| {
        let is_told = |words| request.text().contains(words);
        match item {
            "Add mul" => shell(&format!("{MUL}; {MUL_TEST}")),
            "Double sums" => shell(&format!("grep -q '= 6' tests/add.sh || {{ {DOUBLE}; }}")),
            "Ask first" if is_told("A: Yes, do") => shell("echo true > tests/mul.sh"),
            "Ask first" => call("ask_user", json!({"question": "May I update this test?"})),
            "Open the page in a browser and look" => decline("needs_person", "It takes eyes."),
            "Stumble" if is_told("Mind the step") => diligent(item, request),
            _ => shell("printf 'echo first line\\necho last line; false' > tests/new.sh"),
        }
    }));
    run(&project, &[]).exited(3);
    (project, server)
}

fn autodev(project: &Project, arguments: &[&str]) -> Output {
    project.run(&[&["autodev"], arguments].concat())
}

#[test]
fn the_report_begins_with_what_needs_the_user_and_the_command_for_it() {
    let (project, _server) = after_a_night();
    let text = autodev(&project, &["report"]).succeeded();
    let places = [
        "Needs you:",
        "  2  needs you  Double sums",
        "autodev accept 2",
        "autodev answer 3",
        "first line\n",
        "autodev retry 4",
        "autodev accept 6",
        "Proven:",
        "  1  done",
    ];
    assert!(places.map(|part| text.find(part).expect(part)).is_sorted(), "{text}");
    assert_has(
        &autodev(&project, &["show", "double"]).succeeded(),
        &["needs you", "autodev accept 2", "+[ \"$(add 1 2)\" = 6 ]"],
    );
    let landed = autodev(&project, &["show", "1"]).succeeded();
    assert_has(&landed, &["+++ b/src/calc.sh"]);
    assert_lacks(&landed, &["PRD.md"]);
    autodev(&project, &["report", "--html", "page.html"]).succeeded();
    let page = project.read("page.html");
    let places = ["<h2>Needs you", "2. Double sums</h3>", "<h2>Proven", "1. Add mul</h3>"];
    assert!(places.map(|part| page.find(part).expect(part)).is_sorted(), "{page}");
    project.sh("rm page.html");
    let body = autodev(&project, &["report", "--markdown"]).succeeded();
    assert_has(&body, &["## Needs you", "- **proven** Add mul"]);
    assert_lacks(&(body + &project.read("docs/harness/RISKS.md")), &["refs/"]);

    for (arguments, reason) in [
        (&["accept", "9"][..], "no item is called"),
        (&["accept", "u"], "titles of the items"),
        (&["answer", "4", "Yes"], "has asked nothing"),
        (&["retry", "1"], "is done"),
        (&["revert", "2"], "no commit"),
    ] {
        assert_has(&autodev(&project, arguments).exited(2).stderr, &[reason]);
    }
    assert_has(&autodev(&project, &["accept", "Stumble"]).exited(3).stdout, &["last line"]);
}

#[test]
fn each_verb_settles_its_own_item_and_the_audit_is_right() {
    let (project, server) = after_a_night();
    let (requests, tokens) =
        (server.request_count(), report(&project)["items"][3]["tokens"].as_u64());
    autodev(&project, &["accept", "2"]).succeeded();
    autodev(&project, &["drop", "5"]).succeeded();
    autodev(&project, &["accept", "6"]).succeeded();
    assert_eq!(server.request_count(), requests);
    autodev(&project, &["retry", "4", "--hint", "Mind the step"]).succeeded();
    assert!(report(&project)["items"][3]["tokens"].as_u64() > tokens);
    assert_eq!(
        project.sh("git log --format=%s main..HEAD -- docs"),
        "[autodev] Record tasks, validation and risks"
    );
    assert_has(
        &autodev(&project, &["answer", "3", "Yes, do", "--allow-test-changes"]).succeeded(),
        &["completed", "You said: Yes, do"],
    );
    assert_eq!(
        project.read("PRD.md"),
        PLAN.replace("[ ]", "[x]").replace("[x] Give up", "[ ] ~~Give up~~")
    );
    assert_has(
        &autodev(&project, &["audit", "HEAD"]).exited(1).stdout,
        &["2 false", "--trust-accepted"],
    );
    assert_has(
        &autodev(&project, &["audit", "HEAD", "--trust-accepted"]).succeeded(),
        &["4 true", "a person has accepted it"],
    );

    autodev(&project, &["revert", "Stumble"]).succeeded();
    assert!(!project.has("src/Stumble") && project.read("PRD.md").contains("[ ] Stumble"));
    assert_has(&project.read("docs/harness/TASKS.md"), &["Stumble: needs you"]);
    assert!(!project.read("docs/harness/VALIDATION.md").contains("Stumble"));
    autodev(&project, &["resume", "--yes"]).exited(3);
    assert!(!project.has("src/Stumble"));
    assert_has(
        &autodev(&project, &["audit", "HEAD", "--trust-accepted"]).succeeded(),
        &["3 true", "reverts"],
    );
    autodev(&project, &["drop", "Stumble"]).succeeded();
    let body = autodev(&project, &["report", "--markdown"]).succeeded();
    assert_has(&body, &["## Passed over", "Give up"]);
    assert_has(&autodev(&project, &["audit", "HEAD", "--trust-accepted"]).succeeded(), &["3 true"]);
    assert_users_work_is_safe(&project);
}

#[test]
fn review_takes_a_key_for_each_item() {
    let (project, _server) = after_a_night();
    let asked =
        project.pipe(&["autodev", "review"], "a\ns\n?\nr\nMind the step\nn\nd\nq\n").succeeded();
    assert_has(&asked, &["2. Double sums\n[a] accept"]);
    assert_eq!(
        commits(&project),
        ["[autodev] Add mul", "[autodev] Double sums", "[autodev] Stumble"]
    );
    assert_has(&project.read("PRD.md"), &["[ ] Ask first", "~~Give up~~", "[ ] Open the page"]);
}

#[test]
fn a_revert_that_would_break_later_work_changes_nothing() {
    let mut project = calculator("- [ ] one\n- [ ] two\n");
    let _server = project.use_server(model(|item, request| match item {
        "one" => diligent(item, request),
        _ => shell("echo 'test -e src/one' > tests/one.sh"),
    }));
    run(&project, &["--no-docs"]).succeeded();
    assert_has(
        &autodev(&project, &["revert", "1"]).exited(3).stderr,
        &["stays as it is. Without it"],
    );
    assert_eq!((commits(&project).len(), project.has("src/one")), (2, true));
    assert_users_work_is_safe(&project);
}

#[test]
fn a_revert_that_conflicts_names_the_items_in_its_way() {
    let mut project = calculator("- [ ] one\n- [ ] aside\n- [ ] two\n");
    let _server = project.use_server(model(|item, request| match item {
        "aside" => diligent(item, request),
        _ => shell(&format!("echo {item} > src/shared")),
    }));
    run(&project, &["--no-docs"]).succeeded();
    let refused = autodev(&project, &["revert", "1"]).exited(3);
    assert_has(&refused.stderr, &["changed its files: 3 (two)."]);
    assert_has(&refused.stdout, &["Not all of your decisions"]);
}

#[test]
fn each_verb_survives_a_kill_before_its_commit() {
    let (project, _server) = after_a_night();
    project.write(".git/hooks/commit-msg", "#!/bin/sh\ngrep -q example \"$1\" || test -e ~/stalled || { touch ~/stalled; sleep 600; }\n");
    project.sh("chmod +x .git/hooks/commit-msg");
    for (arguments, line) in [
        (&["accept", "2"][..], "[x] Double"),
        (&["retry", "4", "--hint=Mind the step"], "[x] Stumble"),
        (&["answer", "3", "Yes, do", "--allow-test-changes"], "[x] Ask"),
        (&["drop", "5"], "~~Give up~~"),
        (&["revert", "4"], "[ ] Stumble"),
    ] {
        let before = project.sh("rm -f ~/stalled; git rev-parse HEAD");
        let mut child = project.command(&[&["autodev"], arguments].concat()).spawn().unwrap();
        wait_until("the hook stalls", || project.has("~/stalled"));
        child.kill().unwrap();
        Output::of(child);
        autodev(&project, arguments).succeeded();
        assert_has(&project.sh("git show HEAD:PRD.md"), &[line]);
        assert_eq!(project.sh(&format!("git rev-list --count {before}..HEAD -- PRD.md")), "1");
        assert_users_work_is_safe(&project);
    }
}

#[test]
fn questions_end_no_run_and_an_earlier_night_keeps_its_report() {
    let mut project = calculator("- [ ] a\n- [ ] b\n- [ ] c\n- [ ] plain\n");
    let _server = project.use_server(model(|item, request| match item {
        "plain" => diligent(item, request),
        _ => call("ask_user", json!({"question": "Which?"})),
    }));
    run(&project, &[]).exited(3);
    assert_eq!(commits(&project), ["[autodev] plain"]);
    let first = project.sh("git branch --show-current");
    run(&project, &["--mode=reset"]).exited(3);
    assert_has(
        &autodev(&project, &["report", &first]).succeeded(),
        &[&format!("on {first}\n"), "checked by"],
    );
    autodev(&project, &["report", "../other"]).exited(2);
}
