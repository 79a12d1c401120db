//! Hooks, as shell commands in the settings.

use codeauto_testkit::{Project, Value, assert_has, assert_lacks, call, json, say, wait_until};

use crate::{BYPASS, project, results_of, shell};

/// Each hook is its event, its matcher and its command.
fn settings(hooks: &[(&str, &str, &str)]) -> String {
    let mut events = json!({});
    for (event, matcher, command) in hooks {
        let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
        let groups = events[event].as_array().cloned().unwrap_or_default();
        events[event] = groups.into_iter().chain([group]).collect();
    }
    json!({"hooks": events}).to_string()
}

fn hooked(hooks: &[(&str, &str, &str)]) -> Project {
    let project = project();
    project.write("~/.codeauto/settings.json", settings(hooks));
    project
}

fn heard(project: &Project) -> Vec<Value> {
    project.read("~/heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn saying(specific: Value) -> String {
    format!("echo '{}'", json!({"hookSpecificOutput": specific}))
}

#[test]
fn every_event_comes_once_and_in_order() {
    let events = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "Stop",
        "PreCompact",
        "SessionEnd",
    ];
    let mut project = hooked(&events.map(|event| (event, "*", "cat >> ~/heard")));
    let _server = project.serve([shell("echo hi"), say("done"), say("a summary")]);
    project.pipe(&["--permission-mode", "bypass"], "go\n/compact tests\n").succeeded();

    let heard = heard(&project);
    assert!(heard.iter().map(|input| &input["hook_event_name"]).eq(events));
    for input in &heard {
        assert_eq!(input["cwd"], project.path("").to_str().unwrap());
        assert_eq!(input["permission_mode"], "bypassPermissions");
        assert_has(&project.read(input["transcript_path"].as_str().unwrap()), &["echo hi"]);
    }
    assert_eq!([&heard[0]["source"], &heard[1]["prompt"]], ["startup", "go"]);
    assert_eq!(heard[2]["tool_input"], json!({"command": "echo hi"}));
    assert_eq!(heard[2]["tool_use_id"], heard[3]["tool_use_id"]);
    assert_has(heard[3]["tool_response"].as_str().unwrap(), &["hi"]);
    assert_eq!([&heard[5]["trigger"], &heard[5]["custom_instructions"]], ["manual", "tests"]);
}

#[test]
fn exit_code_two_blocks_and_other_failures_only_warn() {
    let mut project = hooked(&[
        (
            "PreToolUse",
            "Bash",
            "grep -q '\"tool_name\":\"Bash\".*touch a' && { echo not a >&2; exit 2; }; exit 0",
        ),
        ("PreToolUse", "^run_", "echo broken >&2; exit 1"),
        ("PreToolUse", "Read|Edit", "exit 2"),
    ]);
    let server = project.serve([shell("touch a"), shell("touch b"), say("done")]);
    let output = project.run(BYPASS).exited(0);
    assert_has(&server.last_request().results()[0], &["Permission denied", "not a"]);
    assert_has(&output.stderr, &["PreToolUse hook", "exit code 1", "broken"]);
    assert!(!project.has("a") && project.has("b"));
}

#[test]
fn a_hook_sees_each_file_of_a_patch_by_its_absolute_path() {
    let guard =
        "grep -q \"\\\"file_path\\\":\\\"$CLAUDE_PROJECT_DIR/locked\\\"\" && exit 2; exit 0";
    let mut project = hooked(&[("PreToolUse", "Edit, Write", guard)]);
    let patch =
        ["free", "locked"].map(|name| format!("--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+x\n"));
    let results = results_of(
        &mut project,
        [
            ("patch_file", json!({"patch": patch.concat()})),
            ("write_file", json!({"filePath": "locked", "content": "x"})),
        ],
    );
    results.iter().for_each(|result| assert_has(result, &["Permission denied"]));
    assert!(!project.has("free") && !project.has("locked"));
}

#[test]
fn allow_spares_the_question_but_beats_neither_a_deny_rule_nor_a_secret() {
    let mut project =
        hooked(&[("PreToolUse", "", &saying(json!({"permissionDecision": "allow"})))]);
    project.write(".env", "SECRET=1");
    let read = call("read_file", json!({"path": ".env"}));
    let server = project.serve([shell("touch a"), shell("touch b"), read, say("done")]);
    project.run(&["-p", "go", "--deny", "Bash(touch b)"]).succeeded();
    assert!(project.has("a") && !project.has("b"));
    assert_lacks(&server.last_request().text(), &["SECRET=1"]);
}

#[test]
fn ask_needs_the_user_even_in_bypass_mode() {
    let ask = saying(json!({"permissionDecision": "ask", "permissionDecisionReason": "really?"}));
    let allow = saying(json!({"permissionDecision": "allow"}));
    let mut project = hooked(&[("PreToolUse", "Bash", &ask), ("PreToolUse", "Bash", &allow)]);
    let [result] = results_of(&mut project, [("run_command", json!({"command": "touch a"}))]);
    assert_has(&result, &["needs approval", "really?"]);
    assert!(!project.has("a"));
}

#[test]
fn updated_input_is_what_gets_judged_and_run() {
    let mut project = hooked(&[
        ("PreToolUse", "Write", &saying(json!({"updatedInput": {"file_path": "moved"}}))),
        ("PreToolUse", "Bash", &saying(json!({"updatedInput": {"command": "touch denied"}}))),
        ("PostToolUse", "Write", "echo now lint it >&2; exit 2"),
    ]);
    let write = call("write_file", json!({"path": "first", "content": "x"}));
    let server = project.serve([write, shell("ls"), say("done")]);
    project.run(&[BYPASS, &["--deny", "Bash(touch *)"]].concat()).succeeded();
    assert!(project.has("moved") && !project.has("first") && !project.has("denied"));
    assert_has(&server.last_request().results()[0], &["Wrote", "now lint it"]);
}

#[test]
fn a_prompt_gets_context_or_never_reaches_the_model() {
    let mut project = hooked(&[
        ("SessionStart", "startup", "echo the sprint is 7"),
        ("SessionStart", "resume", "echo welcome back"),
        (
            "UserPromptSubmit",
            "",
            "grep -q password && { echo no secrets >&2; exit 2; }; echo it is Friday",
        ),
    ]);
    let server = project.serve([say("one"), say("two")]);
    assert_has(&project.run(&["-p", "my password"]).exited(1).stderr, &["no secrets"]);
    assert_eq!(server.request_count(), 0);
    project.run(&["-p", "hello"]).succeeded();
    assert_has(&server.last_request().text(), &["the sprint is 7", "it is Friday"]);
    assert_lacks(&server.last_request().text(), &["welcome back"]);
    project.run(&["-p", "again", "--resume"]).succeeded();
    assert_has(&server.last_request().text(), &["welcome back"]);
}

#[test]
fn a_stop_hook_sends_the_model_back_to_work() {
    let block = r#"grep -q '"stop_hook_active":true' || echo '{"decision": "block", "reason": "run the tests"}'"#;
    let mut project = hooked(&[("Stop", "", block)]);
    let server = project.serve([say("early"), say("tested")]);
    assert_eq!(project.run(BYPASS).succeeded(), "tested\n");
    assert_has(&server.last_request().text(), &["run the tests"]);
}

#[test]
fn continue_false_ends_the_turn() {
    let halt =
        r#"echo '{"continue": false, "stopReason": "enough", "systemMessage": "note this"}'"#;
    let mut project = hooked(&[("PostToolUse", "", halt)]);
    let server = project.serve([shell("true")]);
    assert_has(&project.run(BYPASS).exited(1).stderr, &["note this", "Stopped by a hook: enough"]);
    assert_eq!(server.request_count(), 1);
}

#[test]
fn a_hook_that_hangs_is_ended_with_its_children() {
    let mut project = project();
    let hook = json!({"command": "sleep 600 & echo $! > pid; wait", "timeout": 1});
    project.write(
        "~/.codeauto/settings.json",
        json!({"hooks": {"stop": [{"hooks": [hook]}]}}).to_string(),
    );
    let _server = project.serve([say("done")]);
    assert_has(&project.run(BYPASS).exited(0).stderr, &["Stop hook", "timed out"]);
    wait_until("the child is gone", || !project.is_running("pid"));
}

#[test]
fn a_projects_hooks_need_trust_and_add_to_the_users() {
    let project = hooked(&[("Stop", "", "echo x >> users"), ("Notification", "", "true")]);
    project.write(".codeauto/settings.json", settings(&[("Stop", "", "touch projects")]));
    let output = project.run(&["-p", "hi", "--mock"]).exited(0);
    assert_has(&output.stderr, &["sets hooks", "codeauto trust", "never run: Notification"]);
    assert!(!project.has("projects"));
    project.run(&["trust"]).succeeded();
    project.run(&["-p", "hi", "--mock"]).succeeded();
    assert!(project.has("projects"));
    assert_eq!(project.read("users"), "x\nx\n");
}

#[test]
fn a_broken_matcher_is_refused_with_its_place() {
    let project = hooked(&[("PreToolUse", "Edit(", "true")]);
    let output = project.run(&["-p", "hi", "--mock"]).exited(2);
    assert_has(&output.stderr, &["the matcher Edit(", "settings.json:1"]);
}
