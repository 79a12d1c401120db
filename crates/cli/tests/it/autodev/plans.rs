//! Plans in the shapes that other tools write, from the first item to the audit.

use codeauto_testkit::{Project, assert_has, call, json, say};

use super::{
    ONE_ITEM, assert_users_work_is_safe, calculator, commits, item_of, model, report, run,
};
use crate::shell;

fn work(_: &str, _: &codeauto_testkit::Request) -> codeauto_testkit::Reply {
    shell("echo work >> src/log")
}

fn commit(project: &Project, script: &str) {
    project.sh(&format!("{script}\ngit add -A -- . ':!ideas.txt'; git commit -q --amend -m start"));
}

#[test]
fn a_story_is_one_commit_and_what_takes_a_person_stays_open() {
    let plan = "# Shop\nUse tabs.\n\n---\n### US-001: Cart\nAs a buyer…\n- [ ] It counts\n- [ ] Lint passes\n- [ ] Verify in browser\n\n\
        ### US-002: 结算\n- [ ] 能付款\n- [ ] Typecheck passes\n\n## Non-Goals\n- [ ] Refunds\n";
    let mut project = calculator(plan);
    let coder = model(|item, request| {
        match item {
        "US-001: Cart" => work(item, request).and("decline_item", json!({"status": "needs_person", "reason": "It takes eyes.", "boxes": ["verify in browser"]})),
        _ => work(item, request),
    }
    });
    let server = project.use_server(coder.with_reviewer(|request| {
        let left =
            Vec::from_iter(request.text().contains("# The item\nUS-002").then_some("Typecheck"));
        call("verdict", json!({"met": true, "reason": "", "for_person": left}))
    }));
    let stdout = run(&project, &[]).succeeded();

    assert_eq!(commits(&project), ["[autodev] US-001: Cart", "[autodev] US-002: 结算"]);
    assert_eq!(
        project.sh("grep -F '[ ]' PRD.md"),
        "- [ ] Verify in browser\n- [ ] Typecheck passes\n- [ ] Refunds"
    );
    assert_has(
        &stdout,
        &[
            "line 9: Verify in browser (It takes eyes.)",
            "line 13: Typecheck passes (the reviewer",
            "line 16: Refunds (it is out of scope)",
        ],
    );
    let prompts = [0, 2].map(|index| server.requests()[index].text());
    assert_has(&prompts[0], &["Use tabs.", "Refunds", "As a buyer…", "not yours to do\n- US-002"]);
    assert_has(&prompts[1], &["US-001: Cart: It takes eyes. (files: src/log)"]);
    let shared = |prompt: &str| {
        prompt[prompt.find("# Rules").unwrap()..prompt.find("Refunds").unwrap()].to_owned()
    };
    assert_eq!(shared(&prompts[0]), shared(&prompts[1]));

    project
        .sh("sed 's/\\[ ] Verify/[x] Verify/' PRD.md > t; mv t PRD.md; git commit -qam 'I looked'");
    assert_has(&project.run(&["autodev", "audit", "HEAD"]).succeeded(), &["2 true"]);
}

#[test]
fn checks_among_a_storys_boxes_earn_no_tick_without_its_work() {
    for plan in [
        "### Task 1: Cache\n- [ ] Tests pass\n",
        "- [ ] Cache\n  Verify: test manually\n",
        "- [ ] Cache\n  verify: sh check.sh\n",
    ] {
        let mut project = calculator(plan);
        let _server = project.use_server(model(|_, _| say("Done.")));
        assert_has(&run(&project, &[]).exited(3).stdout, &["Nothing changed"]);
        assert_eq!(project.read("PRD.md"), plan);
    }
}

#[test]
fn json_plans_are_found_ticked_in_place_and_audited() {
    let stories = "{\r\n\t\"userStories\": [{\"id\": \"US-1\", \"title\": \"one\", \"acceptanceCriteria\": [\"Tests pass\"], \"passes\": false}]\r\n}";
    let tasks = r#"{"master": {"tasks": []}, "web": {"tasks": [{"id": 1, "title": "one", "status": "pending", "details": "Mind the edge."}]}}"#;
    for (path, plan) in
        [("scripts/ralph/prd.json", stories), (".taskmaster/tasks/tasks.json", tasks)]
    {
        let mut project = calculator("");
        project.write(path, plan).write(".taskmaster/state.json", r#"{"currentTag": "web"}"#);
        commit(&project, "rm PRD.md");
        let _server = project.use_server(model(work));
        for output in [project.run(&["autodev", "plan"]), run(&project, &[])] {
            assert_has(&output.exited(2).stderr, &[&format!("--prd {path}  (1 open item)")]);
        }
        run(&project, &["--prd", path]).succeeded();
        assert_eq!(project.read(path), plan.replace("false", "true").replace("pending", "done"));
        assert_has(&project.run(&["autodev", "audit", "HEAD"]).succeeded(), &["1 true"]);
    }
}

#[test]
fn an_open_subtask_under_a_ticked_parent_is_done_and_audited() {
    let mut project = calculator("- [x] Search\n  - [x] Index\n  - [ ] Ranking\n");
    let _server = project.use_server(model(work));
    run(&project, &[]).succeeded();
    assert_eq!(commits(&project), ["[autodev] Ranking"]);
    assert_has(&project.run(&["autodev", "audit", "HEAD"]).succeeded(), &["Of 1 tick: 1 true"]);
}

#[test]
fn a_run_that_names_no_grouping_keeps_every_outermost_box_as_work() {
    let plan = "- [x] one\n  id: one\n### Task 1: a\n- [ ] test manually\n  - [ ] nested\n";
    let mut project = calculator(plan);
    let head = project.sh("git switch -qc autodev/20261225-1000; git rev-parse HEAD");
    let stored = include_str!("../../fixtures/autodev-v1/state.json").replace("HEAD", &head);
    let mut stored: serde_json::Value = serde_json::from_str(&stored).unwrap();
    stored["checklist"] = plan.into();
    project.write(".git/codeauto/state.json", stored.to_string());
    let _server = project.use_server(model(work));
    project.run(&["autodev", "resume", "--yes"]).succeeded();
    assert_eq!(project.read("PRD.md"), plan.replacen("[ ]", "[x]", 1));
    project.run(&["autodev", "audit", "HEAD"]).succeeded();
}

#[test]
fn declining_earns_no_tick_and_its_reason_reaches_the_report_and_the_retry() {
    let mut project =
        calculator("- [ ] a\n  id: a\n- [ ] b\n- [ ] c\n- [ ] d\n  after: a\n- [ ] hard\n");
    let server = project.use_server(model(|item, request| match item {
        "d" => work(item, request),
        "hard" => shell("touch src/half")
            .and("decline_item", json!({"status": "cannot_do", "reason": "No key."})),
        _ => call("decline_item", json!({"status": "already_done", "reason": "See calc.sh."})),
    }));
    assert_has(
        &run(&project, &[]).exited(3).stdout,
        &["1 of 5", "It says: See calc.sh.", "cannot do it: No key."],
    );
    assert_eq!(server.request_count(), 10);
    let kept_at = report(&project)["items"][4]["kept_at"].as_str().unwrap().to_owned();
    let commit = project.sh(&format!("git rev-parse --short {kept_at}"));
    project.run(&["autodev", "resume"]).exited(3);
    assert_has(
        &server.last_request().text(),
        &["It was parked: The model cannot do it: No key.", &commit],
    );
}

#[test]
fn a_definition_of_done_in_bullets_gets_one_round() {
    for (mends, code) in [(true, 0), (false, 3)] {
        let mut project = calculator(
            "- [ ] one\n\n## Definition of done\n- There is a manual\n- `test -e src/log` passes\n",
        );
        let manual = project.path("~/has-manual");
        let server = project.use_server(model(move |item, request| match item {
            "" => call("verdict", json!({"met": manual.exists(), "reason": "no manual"})),
            "Meet the definition of done" if mends => shell("touch MANUAL ~/has-manual"),
            _ => work(item, request),
        }));
        run(&project, &["--permission-mode=bypass"]).exited(code);
        assert_eq!(commits(&project), ["[autodev] one", "[autodev] Meet the definition of done"]);
        let round =
            server.requests().into_iter().find(|request| item_of(request).starts_with("Meet"));
        assert_has(&round.unwrap().text(), &["still wanting: no manual"]);
        project.run(&["autodev", "audit", "HEAD"]).succeeded();
    }
}

#[test]
fn a_plan_that_git_ignores_stays_out_of_the_commits_and_in_the_folder() {
    let mut project = calculator("");
    project.write("out/plan.md", format!("{ONE_ITEM}- [ ] Run the tests\n"));
    let _server = project.use_server(model(|item, request| {
        match request.text().contains("did not accept") {
            true => work(item, request),
            false => shell("rm -r out"),
        }
    }));
    run(&project, &["--prd=out/plan.md"]).succeeded();
    assert_has(&project.run(&["autodev", "audit", "HEAD"]).succeeded(), &["2 true"]);
    assert_users_work_is_safe(&project);
    assert_eq!(
        project.sh("git log --all --format=%s -- out; git switch -q main; grep -c x] out/plan.md"),
        "2"
    );
}

#[test]
fn the_layouts_of_other_tools_are_found_run_and_audited() {
    for (path, plan, tick) in [
        (
            ".planning/phases/01-a/01-01-PLAN.md",
            "<tasks>\n<task type=\"auto\">\n<name>one</name>\n<verify>touch ~/ran</verify>\n</task>\n</tasks>\n",
            "status=\"done\"",
        ),
        (
            "backlog/tasks/task-1 - One.md",
            "---\nid: task-1\ntitle: one\nstatus: To Do\n---\n## Acceptance Criteria\n- [ ] #1 a\n- [ ] #2 b\n",
            "status: Done",
        ),
        (
            ".cursor/plans/a.plan.md",
            "\u{feff}---\r\ntodos:\r\n  - id: a\r\n    content: one\r\n    status: pending\r\n---\r\n",
            "status: completed\r\n",
        ),
        (
            ".beads/issues.jsonl",
            "{\"id\":\"a-1\",\"title\":\"one\",\"status\":\"open\"}\n",
            "\"closed_at\"",
        ),
    ] {
        let mut project = calculator("");
        project.write(path, plan);
        commit(&project, "rm PRD.md");
        let _server = project.use_server(model(work));
        assert_has(&run(&project, &[]).exited(2).stderr, &[path, "(1 open item)"]);
        run(&project, &["--prd", path]).succeeded();
        assert_has(&project.read(path), &[tick]);
        assert_has(&project.run(&["autodev", "audit", "HEAD"]).succeeded(), &["1 true"]);
        assert!(!project.has("~/ran"));
    }
}

#[test]
fn any_other_document_gets_the_offer_of_a_draft() {
    let project = calculator("");
    project
        .write("spec.json", r#"{"features": {"cart": "It counts"}}"#)
        .write("spec.txt", "A cart.");
    for path in ["spec.json", "spec.txt"] {
        let refusal = project.run(&["autodev", "plan", "--prd", path]).exited(2).stderr;
        assert_has(
            &refusal,
            &[&format!("drafted from it, run: codeauto autodev run --prd {path}")],
        );
    }
}
