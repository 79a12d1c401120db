//! A second terminal.

use std::process::Child;

use codeauto_testkit::{Output, Project, Server, assert_has, json, wait_until};

use super::{RUN, assert_users_work_is_safe, calculator, commits, diligent, model, run, state};
use crate::shell;

/// A run that has done the first item, and is stuck in the second until `~/go` exists.
fn stuck() -> (Project, Server, Child) {
    let mut project = calculator("- [ ] one\n- [ ] two\n");
    let server = project.use_server(model(|item, request| match item {
        "two" => shell("echo work >> src/two; touch ~/stuck; test -e ~/go || sleep 600"),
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
    assert_eq!(commits(&project), ["[autodev] one", "[autodev] two", "[autodev] three"]);
    assert_eq!(
        project.sh("cat src/two; git status --porcelain"),
        "work\n?? ideas.txt\n?? notes.txt"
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
