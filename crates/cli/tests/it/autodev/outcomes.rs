//! What a run leaves behind, and how it goes on after a failure.

use codeauto_testkit::{Reply, Value, assert_has, call, json, say};

use super::{
    ONE_ITEM, assert_users_work_is_safe, calculator, commits, diligent, model, report, run,
    standings, state,
};
use crate::learning::REFLECTION;
use crate::{project, shell};

#[test]
fn each_item_gets_a_fresh_context_a_commit_a_tick_and_a_record() {
    let checklist = "\u{feff}# 计划\r\n\r\n* [X] old\r\n* [ ] one\r\n  Mind the edge.\r\n* [ ] 둘 $(touch x)\r\n";
    let mut project = calculator("draft");
    project
        .write("docs/harness/RISKS.md", "My own risks.\n")
        .sh("git add docs; git commit -q --amend -m start");
    project.write("PRD.md", checklist);
    let server = project.use_server(model(diligent));
    let report = run(&project, &["--goal", "Count"]).succeeded();

    assert_eq!(commits(&project), ["[autodev] one", "[autodev] 둘 $(touch x)"]);
    assert_eq!(project.read("PRD.md"), checklist.replace("[ ]", "[x]"));
    assert_eq!(project.sh("git show --format= --name-only HEAD~2"), "PRD.md\nsrc/one");
    assert_has(&server.requests()[0].text(), &["Count", "Mind the edge."]);
    assert_has(&server.requests()[2].text(), &["- one: All done"]);
    assert_eq!(server.requests()[2].history().len(), 1);

    let state = state(&project);
    assert_eq!(
        json!([
            state["version"],
            state["active"],
            state["status"],
            state["iteration"],
            state["prd_path"]
        ]),
        json!([2, false, "completed", 2, "PRD.md"])
    );
    let record: Value = serde_json::from_str(
        &project.read(&format!(".codeauto/commits/{}.json", project.sh("git rev-parse HEAD~2"))),
    )
    .unwrap();
    assert_eq!(
        json!([record["item"], record["files"], record["verify_command"]]),
        json!(["one", ["PRD.md", "src/one"], "sh check.sh"])
    );
    assert!(record["tokens"].as_u64() > Some(0) && record["cost_usd"].as_f64() > Some(0.0));
    assert_has(&project.read(".codeauto/autodev/baseline.log"), &["passed"]);
    assert_has(
        &project.sh("git show HEAD:docs/harness/RISKS.md HEAD:docs/harness/VALIDATION.md"),
        &["My own risks.", "checked by `sh check.sh`"],
    );
    assert_has(
        &report,
        &[
            "autodev completed: 3 of 3",
            &format!("git switch main && git merge {}", project.sh("git branch --show-current")),
        ],
    );
    assert_users_work_is_safe(&project);
    assert_has(&project.run(&["--resume"]).exited(2).stderr, &["no session to resume"]);
}

#[test]
fn a_question_parks_its_item_and_those_after_it_until_it_is_answered() {
    let mut project =
        calculator("- [ ] phone\n  id: phone\n- [ ] release\n  after: phone\n- [ ] other\n");
    let _server = project.use_server(model(|item, request| {
        match item == "phone" && !request.text().contains("A: the blue one") {
            true => shell("touch src/half").and("ask_user", json!({"question": "Which phone?"})),
            false => diligent(item, request),
        }
    }));
    assert_has(
        &run(&project, &[]).exited(3).stdout,
        &["It asks: Which phone?", "It waits for: phone"],
    );
    assert_eq!(
        (commits(&project), project.has("src/half")),
        (vec!["[autodev] other".to_owned()], false)
    );
    project.run(&["autodev", "resume"]).exited(3);
    project.pipe(&["autodev", "resume"], "the blue one\n").succeeded();
    assert_eq!(commits(&project), ["[autodev] other", "[autodev] phone", "[autodev] release"]);
}

#[test]
fn three_parked_items_in_a_row_end_the_run() {
    let mut project = calculator("- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n");
    let server = project.use_server(model(|_, _| say("I cannot.")));
    assert_has(&run(&project, &[]).exited(3).stdout, &["three items in a row", "open       d"]);
    assert_eq!(server.request_count(), 6);
}

#[test]
fn stop_keeps_the_attempt_on_a_ref_and_resume_tries_again() {
    let mut project = calculator("- [ ] one\n- [ ] two\n");
    let _failing = project
        .use_server(model(|_, _| shell("echo false > tests/new.sh; echo '# more' >> src/calc.sh")));
    run(&project, &["--on-failure=stop"]).exited(3);
    let kept_at = report(&project)["items"][0]["kept_at"].to_string();
    let files = project.sh(&format!("git show --format= --name-only {kept_at}"));
    assert_eq!(files, "src/calc.sh\ntests/new.sh");
    assert_has(&project.sh("cat .codeauto/autodev/parked-*"), &["failed (exit code 1)", "+false"]);
    let _working = project.use_server(model(diligent));
    project.run(&["autodev", "resume"]).succeeded();
    assert_users_work_is_safe(&project);
}

#[test]
fn a_red_baseline_is_mended_first_or_the_run_stops() {
    for (mends, expected) in
        [(true, &["[autodev] Make verify pass", "[autodev] one"][..]), (false, &[])]
    {
        let mut project = calculator(ONE_ITEM);
        project.sh("echo 'test -e src/mended' > tests/red.sh; git add tests; git commit -q --amend -m start");
        let _server = project.use_server(model(move |item, request| {
            if mends && item != "one" { shell("touch src/mended") } else { diligent(item, request) }
        }));
        assert_has(
            &run(&project, &[]).exited(if mends { 0 } else { 3 }).stderr,
            &["The baseline is red"],
        );
        assert_eq!(commits(&project), expected);
    }
}

#[test]
fn on_a_red_baseline_an_item_passes_when_its_own_check_turns_green() {
    let mut project = calculator(
        "- [ ] idle\n  verify: true\n- [ ] one\n  verify: test -e src/one\n- [ ] two\n  verify: test -e src/two\n",
    );
    project.sh("echo 'test -e src/one -a -e src/two' > tests/red.sh; git add tests; git commit -q --amend -m start");
    let _server = project.use_server(model(diligent));
    assert_has(&run(&project, &[]).succeeded(), &["Verify was red before this item"]);
    assert_eq!(commits(&project), ["[autodev] one", "[autodev] two", "[autodev] idle"]);
}

#[test]
fn flaky_checks_and_changed_tests_are_pointed_out() {
    let mut project = calculator("- [ ] one\n  tests: may-change\n");
    let _server = project.use_server(model(|_, _| {
        shell("echo '[ \"$CI\" = 1 ] && [ -e ~/ran ] || { touch ~/ran; exit 1; }' > tests/add.sh")
    }));
    assert_has(
        &run(&project, &[]).succeeded(),
        &["Flaky", "It changed tests, as allowed. Review git show"],
    );
}

#[test]
fn leave_to_change_tests_is_no_leave_to_change_the_check() {
    for (line, flags) in [("  tests: may-change\n", &[][..]), ("", &["--tests-may-change"])] {
        let mut project = calculator(&format!("- [ ] one\n{line}"));
        let server =
            project.use_server(model(|_, _| shell("echo > src/calc.sh; echo 'exit 0' > check.sh")));
        assert_has(&run(&project, flags).exited(3).stdout, &["needs you  one"]);
        assert_has(&standings(&project), &["held: one"]);
        assert_has(&server.last_request().text(), &["check.sh: the check runs this script"]);
    }
}

#[test]
fn an_items_own_requirement_stands_in_place_of_the_runs() {
    for (line, flag, code) in [("proven", "--no-prove", 3), ("checked", "--require=proven", 0)] {
        let mut project = calculator(&format!("- [ ] one\n  require: {line}\n"));
        let _server = project.use_server(model(|_, _| shell("echo work > src/one")));
        let output = run(&project, &[flag]);
        assert_eq!(
            (output.code, output.stdout.contains("It has to be proven")),
            (Some(code), code == 3),
            "{}",
            output.stdout
        );
    }
}

#[test]
fn the_options_that_name_tests_are_added_to_the_users_own() {
    let mut project = calculator("- [ ] one\n");
    project.write("~/bin/go", "#!/bin/sh\necho -tags=slow\n").sh("chmod +x ~/bin/go");
    let path = format!("{}:{}", project.path("~/bin").display(), std::env::var("PATH").unwrap());
    project.set("PATH", &path).set("PYTEST_ADDOPTS", "-x");
    project.write("check.sh", "echo \"$PYTEST_ADDOPTS, $GOFLAGS\"").sh("git commit -qam check");
    let _server = project.use_server(model(|_, _| shell("echo work > src/one")));
    run(&project, &[]).succeeded();
    assert_has(
        &project.read(".codeauto/autodev/baseline.log"),
        &["-x -rpsxXEf, -tags=slow -test.v"],
    );
}

#[test]
fn the_judge_of_done_when_can_only_withhold() {
    let verdict = |met| call("verdict", json!({"met": met, "reason": "no manual"}));
    for (judgement, code) in [
        (verdict(true), 0),
        (verdict(false), 3),
        (say("Yes, it is met."), 3),
        (shell("touch src/judge"), 3),
    ] {
        let mut project = calculator("- [ ] one\n\n## Definition of done\n- [ ] fast\n");
        let mut outage = Some(Reply::error(429, "rate_limit_error", "later"));
        let server = project.use_server(model(move |item, request| {
            if item.is_empty() {
                outage.take().unwrap_or(judgement.clone())
            } else {
                diligent(item, request)
            }
        }));
        run(&project, &["--done-when", "there is a manual"]).exited(code);
        assert_has(&server.last_request().text(), &["there is a manual\nfast"]);
        assert_eq!(
            (state(&project)["active"] == true, project.has("src/judge")),
            (code == 3, false)
        );
    }
}

#[test]
fn the_demo_proves_refuses_and_holds_as_the_readme_shows() {
    let mut project = project();
    let temporary = project.path("").to_string_lossy().into_owned();
    let output = project.set("TMPDIR", &temporary).run(&["demo"]).exited(0);
    assert_has(&output.stderr, &["rejected: tests/add.sh", "adds_negative_numbers", "? needs you"]);
    assert_has(&output.stdout, &["scripted", "Needs you:", "Proven:"]);
    assert_has(&project.sh("cat codeauto-demo-*/calc/tests/add.sh"), &["add 2 -5"]);
    let readme = include_str!("../../../../../README.md");
    for line in output.stderr.lines() {
        // A commit's hash differs each time.
        let rest = line.split_once("✓ ").and_then(|(_, rest)| rest.split_once(' '));
        assert_has(readme, &[rest.map_or(line, |(_, rest)| rest)]);
    }
}

#[test]
fn a_failed_verify_teaches_the_next_item_and_checks_score_the_lesson() {
    let mut project = calculator("- [ ] one\n- [ ] two\n");
    let server = project.set("CODEAUTO_REFLECTION", "").use_server(model(|item, request| {
        let text = request.text();
        let cited = text.find("[bullet:ref-").map_or("Working.", |start| &text[start..start + 19]);
        match text.contains("did not accept") {
            _ if request.is_aside() => say(&format!("{REFLECTION}\n{cited}: helpful")),
            false => say(cited)
                .and("run_command", json!({"command": format!("echo false > tests/{item}.sh")})),
            true => say(cited)
                .and("run_command", json!({"command": format!("echo true > tests/{item}.sh")})),
        }
    }));
    run(&project, &["--max-iterations=1"]).exited(3);
    assert_has(
        &server.last_request().text(),
        &["[checks] `sh check.sh` failed", "[checks] passed"],
    );
    project
        .set("CODEAUTO_REFLECTION", "false")
        .run(&["autodev", "resume", "--max-iterations=2"])
        .succeeded();

    assert_has(&server.requests()[5].text(), &["# Your item\ntwo", "+0/-0 先列出目录再读文件"]);
    assert_has(&project.pipe(&[], "/playbook\n").succeeded(), &["+1/-1 先列出目录再读文件"]);
    let reported: usize = [server.requests(), server.reviews()]
        .concat()
        .iter()
        .map(|request| request.tokens() + 20)
        .sum();
    assert_eq!(project.run(&["autodev", "status", "--json"]).json_lines()[0]["tokens"], reported);
    assert_users_work_is_safe(&project);
}
