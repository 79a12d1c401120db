use codeauto_testkit::{Output, Reply, assert_has, assert_lacks, call, json, say, wait_until};

use crate::{BYPASS, project, shell};

#[test]
fn piped_input_is_appended_and_only_the_answer_is_printed() {
    let mut project = project();
    let server = project.serve([say("Looking.").and("list_files", json!({})), say("Fine.")]);
    let output = project.pipe(&["-p", "Review"], "the diff\n").exited(0);
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("Fine.\n", ""));
    assert_has(&server.last_request().text(), &["Review\n\nthe diff"]);
}

#[test]
fn stream_json_has_the_documented_lines() {
    let mut project = project();
    project.write(
        "~/.codeauto/settings.json",
        r#"{"prices": {"mine": {"input": 0, "output": 1000000}}}"#,
    );
    let _server =
        project.serve([Reply::error(500, "api_error", "oops"), shell("touch x"), say("No luck.")]);
    let lines = project
        .run(&["-p", "go", "--model", "mine", "--output-format", "stream-json"])
        .exited(0)
        .json_lines();

    let kinds: Vec<_> = lines
        .iter()
        .map(|line| line["subtype"].as_str().or(line["type"].as_str()).unwrap())
        .collect();
    assert_eq!(kinds, ["init", "api_retry", "assistant", "user", "assistant", "success"]);
    assert!(
        lines
            .iter()
            .all(|line| line["session_id"] == lines[0]["session_id"] && line["uuid"].is_string())
    );
    assert_eq!(lines[2]["message"]["content"][0]["input"], json!({"command": "touch x"}));
    assert_eq!(lines[3]["message"]["content"][0]["is_error"], true);
    let result = &lines[5];
    assert_eq!(
        json!([result["result"], result["num_turns"], result["total_cost_usd"]]),
        json!(["No luck.", 2, 40.0])
    );
    assert_eq!(result["permission_denials"][0]["tool_name"], "run_command");
}

#[test]
fn the_step_limit_exits_3_and_an_unknown_price_is_null() {
    let mut project = project();
    let _server = project.serve(vec![call("list_files", json!({})); 5]);
    let lines = project
        .run(&["-p", "go", "--max-steps=2", "--model=mine", "--output-format=json"])
        .exited(3)
        .json_lines();
    let [result] = &lines[..] else { panic!("{lines:?}") };
    assert_eq!(
        json!([result["subtype"], result["num_turns"], result["total_cost_usd"]]),
        json!(["error_max_turns", 2, null])
    );
}

#[test]
fn wrong_usage_exits_2() {
    for arguments in [
        &["--bogus"][..],
        &["--mock", "-p", " "],
        &["--mock", "--permission-mode", "yolo"],
        &["--mock", "--deny", "Bash(rm"],
        &["--mock", "--resume", "nope"],
    ] {
        assert_has(&project().run(arguments).exited(2).stderr, &["error: "]);
    }
}

#[test]
fn an_interrupt_ends_the_commands_and_leaves_a_valid_session() {
    let mut project = project();
    let server = project.serve([
        shell("sleep 600 & echo $! > p; mv p pid; wait").and("list_files", json!({})),
        say("ok"),
    ]);
    let child = project.command(BYPASS).spawn().unwrap();
    wait_until("the command runs", || project.has("pid"));
    project.sh(&format!("kill -INT {}", child.id()));
    Output::of(child).exited(130);
    wait_until("the command has ended", || !project.is_running("pid"));

    project.run(&["--resume", "-p", "go on"]).succeeded();
    assert_has(&server.last_request().last_result(), &["Interrupted"]);
}

#[test]
fn control_sequences_never_reach_the_terminal() {
    let hostile = "a\x1b]0;title\x07\x1b[2J\u{9b}31m\rb";
    for arguments in [&["-p", "go"][..], &["-p", "go", "--output-format=stream-json"], &[]] {
        let mut project = project();
        project.write("f", hostile);
        let _server = project.serve([
            call("read_file", json!({"path": "f"})).and("run_command", json!({"command": hostile})),
            say(hostile),
        ]);
        let output = project.pipe(arguments, "go\n").exited(0);
        assert_has(&output.stdout, &["title"]);
        assert_lacks(&(output.stdout + &output.stderr), &["\x1b", "\x07", "\u{9b}", "\r"]);
    }
}

#[test]
fn the_mocks_need_no_server() {
    let project = project();
    project
        .write("a.txt", "alpha")
        .write("script.json", r#"[{"calls": [{"name": "list_files"}]}, {"text": "Played."}]"#);
    assert_eq!(
        project.run(&["--mock", "-p", "read a.txt"]).succeeded(),
        "Mock complete. Last tool result:\n1|alpha\n"
    );
    assert_eq!(
        project.run(&["--model", "MOCK", "-p", "hello"]).succeeded(),
        "Mock response: hello\n"
    );
    assert_eq!(project.run(&["--mock-script", "script.json", "-p", "go"]).succeeded(), "Played.\n");
}
