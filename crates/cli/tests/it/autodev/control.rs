//! A second terminal.

use std::process::Child;

use codeauto_testkit::{Output, Project, Server, Value, assert_has, json, say, wait_until};

use super::{
    ONE_ITEM, RUN, assert_users_work_is_safe, calculator, commits, diligent, model, run, state,
};
use crate::shell;

/// A run that has done the first item, and is stuck in the second until `~/go` exists.
fn stuck() -> (Project, Server, Child) {
    let mut project = calculator("- [ ] one\n- [ ] two\n");
    let server = project.use_server(model(|item, request| match item {
        "two" if request.text().contains("# Where you were") => say("It was done."),
        "two" => shell("echo work >> src/two; test -e ~/go || { touch ~/stuck; sleep 600; }"),
        _ => diligent(item, request),
    }));
    let child = project.command(RUN).arg("--permission-mode=bypass").spawn().unwrap();
    wait_until("it is stuck", || project.has("~/stuck"));
    project.write("~/go", "");
    (project, server, child)
}

#[test]
fn a_run_can_be_watched_paused_and_resumed_but_not_started_twice() {
    let (project, _server, child) = stuck();
    assert_eq!(
        json!([state(&project)["current_item"], state(&project)["active"]]),
        json!(["two", true])
    );
    assert_has(
        &project.run(&["autodev", "status"]).succeeded(),
        &["autodev running: 1 of 2", "Now: implement two"],
    );
    assert_has(&run(&project, &["--mode=reset"]).exited(2).stderr, &["already running"]);
    assert_eq!(project.run(&["--mock", "-p", "hi"]).succeeded(), "Mock response: hi\n");

    project.run(&["autodev", "pause"]).succeeded();
    assert_has(&Output::of(child).exited(3).stdout, &["autodev paused"]);
    assert_users_work_is_safe(&project);
    project.sh("git switch -q main");
    project.run(&["autodev", "resume"]).succeeded();
    assert_eq!((commits(&project).len(), project.read("src/two").as_str()), (2, "work\n"));
}

#[test]
fn clear_ends_the_goal_and_keeps_the_branch() {
    let (project, _server, child) = stuck();
    project.run(&["autodev", "clear"]).succeeded();
    Output::of(child).exited(3);
    assert_eq!(
        json!([state(&project)["status"], state(&project)["active"]]),
        json!(["cleared", false])
    );
    project.run(&["autodev", "resume"]).exited(2);
    assert_eq!(commits(&project), ["[autodev] one"]);
}

#[test]
fn after_ctrl_c_reset_starts_a_new_branch_and_keeps_the_old() {
    let (project, _server, child) = stuck();
    project.sh(&format!("kill -INT {}", child.id()));
    Output::of(child).exited(130);
    let old = project.sh("git branch --show-current");
    assert_has(&run(&project, &["--goal=another"]).exited(2).stderr, &["--mode reset"]);
    assert_has(
        &run(&project, &["--mode=reset", "--permission-mode=bypass"]).succeeded(),
        &["git switch main &&"],
    );
    assert_ne!(project.sh("git branch --show-current"), old);
    assert_eq!(project.sh(&format!("git log -1 --format=%s {old}")), "[autodev] one");
}

#[test]
fn after_a_kill_what_the_user_added_meanwhile_counts() {
    let (project, _server, mut child) = stuck();
    child.kill().and(child.wait()).unwrap();
    assert_has(&project.run(&["autodev", "status"]).succeeded(), &["its process has died"]);
    project.sh(
        "echo '- [ ] three' >> PRD.md; echo later > notes.txt; touch -t 203001010000 notes.txt",
    );
    run(&project, &[]).succeeded();
    let branch = super::branch(&project);
    let all = ["[autodev] one", "[autodev] two", "[autodev] three"];
    assert_eq!(super::commits_on(&project, &branch), all);
    assert_eq!(
        project.sh(&format!("git show {branch}:src/two; git status --porcelain")),
        "work\n M PRD.md\n?? ideas.txt\n?? notes.txt"
    );
}

#[test]
fn a_run_of_format_1_resumes() {
    let mut project = calculator("- [x] one\n  id: one\n- [ ] two\n  id: two\n");
    let stored = include_str!("../../fixtures/autodev-v1/state.json")
        .replace("HEAD", &project.sh("git switch -qc autodev/20261225-1000; git rev-parse HEAD"));
    project.write(".git/codeauto/state.json", stored);
    let server = project.use_server(model(diligent));
    assert_has(
        &project.run(&["autodev", "report"]).succeeded(),
        &["checked by `sh check.sh` · 110 tokens", "It asks: Which?"],
    );
    project.run(&["autodev", "resume", "--answer=This."]).succeeded();
    assert_has(&server.last_request().text(), &["The stored goal", "one: It adds.", "A: This."]);
}

#[cfg(unix)]
#[test]
fn an_interrupt_is_acknowledged_while_git_is_busy() {
    let mut project = calculator(ONE_ITEM);
    // The filter holds git up until the acknowledgement has been seen.
    let filter = "touch ~/busy; while test -e ~/hold; do sleep 0.05; done; cat";
    project.write("~/hold", "").write(".git/info/attributes", "src/one filter=slow\n");
    project.sh(&format!("git config filter.slow.clean '{filter}'"));
    let _server = project.use_server(model(diligent));
    let log = std::fs::File::create(project.path("~/log")).unwrap();
    let child = project.command(RUN).stderr(log).spawn().unwrap();
    wait_until("git is busy", || project.has("~/busy"));
    project.sh(&format!("kill -INT {}", child.id()));
    wait_until("it answers", || project.read("~/log").contains("Interrupted."));
    project.sh("rm ~/hold");
    Output::of(child).exited(130);
    assert_eq!(commits(&project), [""; 0]);
    run(&project, &[]).succeeded();
}

#[test]
fn the_events_tell_the_run_and_a_torn_log_does_no_harm() {
    let mut project = calculator("- [ ] one\n- [ ] two\n");
    let _server = project.use_server(model(diligent));
    run(&project, &["--max-iterations=1", "--no-docs"]).exited(3);
    project.sh(r#"for log in .git/codeauto/logs/*/events.jsonl; do printf '{"torn' >> $log; done"#);
    run(&project, &["--max-iterations=2"]).succeeded();
    let log = project.sh("grep -v torn .git/codeauto/logs/*/events.jsonl");
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events.is_sorted_by(|a, b| a["sequence"].as_u64() < b["sequence"].as_u64()));
    let told = ["started", "landed", "ended"];
    let story = events.iter().filter(|line| told.iter().any(|name| line["event"] == *name));
    let story: Vec<_> = story.map(|line| json!([line["event"], line["item"]])).collect();
    let night = |item| [json!(["started", null]), json!(["landed", item]), json!(["ended", null])];
    assert_eq!(story, [night("one"), night("two")].concat());
}

#[test]
fn a_change_that_a_worker_of_format_1_had_finished_lands() {
    let mut project = calculator("- [x] one\n  id: one\n- [ ] two\n  id: two\n");
    let head = project.sh("git switch -qc autodev/20261225-1000; git rev-parse HEAD");
    let kept = "refs/autodev-kept/20261229-0318.worker-3/0164f9a670";
    project.sh(&format!("touch src/two; git add src; git commit -qm two; git update-ref {kept} HEAD; git reset -q --hard {head}"));
    let stored = include_str!("../../fixtures/autodev-v1/state.json").replace("HEAD", &head);
    let mut lead: Value = serde_json::from_str(&stored).unwrap();
    (lead["status"], lead["in_hand"], lead["outcomes"]) =
        (json!("running"), json!(["two"]), json!([]));
    let worker = include_str!("../../fixtures/autodev-v1-crashed/worker-state.json");
    project.write(".git/codeauto/state.json", lead.to_string());
    project.write(
        ".git/codeauto/workers/3/state.json",
        worker.replace(r#""id": "3e23e81""#, r#""id": "two""#),
    );
    let server = project.serve([]);
    run(&project, &[]).succeeded();
    assert_eq!((commits(&project), server.request_count()), (vec!["[autodev] two".to_owned()], 0));
}

#[test]
fn git_is_traced_by_its_subcommands_alone() {
    let mut project = calculator("- [ ] private\n");
    let _server = project.set("CODEAUTO_LOG", "../spans.log").use_server(model(diligent));
    run(&project, &[]).succeeded();
    let log = project.read("../spans.log");
    assert_has(&log, &[r#"git{command="status"}: close"#, r#"git{command="write-tree"}: new"#]);
    assert!(!log.contains("private"));
}
