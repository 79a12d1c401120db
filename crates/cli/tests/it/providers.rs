//! The three wire formats, and what goes wrong on them.

use codeauto_testkit::{Project, Reply, Wire, assert_has, assert_lacks, call, json, say};

use crate::{BYPASS, project, shell};

fn on(wire: Wire) -> Project {
    let mut project = project();
    project.set("CODEAUTO_PROVIDER", wire.provider()).write("a.txt", "你好\n");
    project
}

fn read_a() -> Reply {
    call("read_file", json!({"path": "a.txt"}))
}

#[test]
fn tools_and_thinking_go_round_on_every_wire_and_the_prefix_never_changes() {
    for wire in Wire::ALL {
        let mut project = on(wire);
        let server = project.serve([
            read_a().and("list_files", json!({})).thinking("pondering"),
            say("안녕"),
            say("again"),
        ]);
        assert_eq!(project.run(&["-p", "hi"]).succeeded(), "안녕\n");
        project.run(&["--resume", "-p", "more"]).succeeded();

        let requests = server.requests();
        assert_eq!(requests[1].results(), ["1|你好\n", "a.txt"], "{wire:?}");
        assert_has(&requests[2].text(), &["pondering", "안녕"]);
        assert_has(&requests[0].headers, &[Project::KEY]);
        let unmarked =
            |value: String| value.replace(r#","cache_control":{"type":"ephemeral"}"#, "");
        for pair in requests.windows(2) {
            let [earlier, later] = [&pair[0], &pair[1]].map(|request| {
                let history = &request.history()[..pair[0].history().len()];
                unmarked(
                    json!([
                        request.body["tools"],
                        request.body["system"],
                        request.body["instructions"],
                        history
                    ])
                    .to_string(),
                )
            });
            assert_eq!(earlier, later, "{wire:?}");
        }
    }
}

#[test]
fn a_base_url_works_with_or_without_v1() {
    for ending in ["", "/", "/v1", "/v1/"] {
        let mut project = project();
        let server = project.serve([say("ok")]);
        project.set("CODEAUTO_BASE_URL", &(server.url() + ending)).run(&["-p", "hi"]).succeeded();
        assert_eq!(server.last_request().path, "/v1/messages");
        assert_has(&server.last_request().body.to_string(), &["cache_control"]);
    }
}

#[test]
fn a_cut_stream_is_retried_with_no_doubled_text_and_no_tool_run_twice() {
    for wire in Wire::ALL {
        let mut project = on(wire);
        let count = || shell("echo x >> count");
        let _server =
            project.serve([count().cut(), count(), say("Hello wor").cut(), say("Hello world")]);
        let output = project.pipe(&["--permission-mode", "bypass"], "go\n").succeeded();
        assert_eq!(output.matches("Hello").count(), 1, "{output}");
        assert_has(&output, &["Hello world\n"]);
        assert_eq!(project.read("count"), "x\n");
    }
}

#[test]
fn a_silent_stream_is_given_up_and_retried() {
    let mut project = project();
    project.write("~/.codeauto/settings.json", r#"{"streamIdleSeconds": 1}"#);
    let _server = project.serve([say("lost").stalled(false), say("found")]);
    assert_eq!(project.run(&["-p", "hi"]).succeeded(), "found\n");
}

#[test]
fn only_passing_errors_are_retried_and_the_key_is_never_shown() {
    let mut project = project();
    let busy = || Reply::error(429, "rate_limit_error", "slow down").retry_after("0.2");
    let refusal = Reply::error(401, "authentication_error", &format!("bad key {}", Project::KEY));
    let server = project.serve([busy(), Reply::error(529, "overloaded_error", "busy"), refusal]);
    let output = project.run(&["-p", "hi"]).exited(1);
    assert_has(
        &output.stderr,
        &["slow down. Trying again in 0.2 s", "bad key [redacted]", "Check the API key"],
    );
    assert_eq!((server.request_count(), output.stdout.as_str()), (3, ""));
}

#[test]
fn thinking_goes_only_to_the_model_that_wrote_it() {
    for (flag, is_replayed) in
        [("--strip-thinking=false", true), ("--strip-thinking", false), ("--model=other", false)]
    {
        let mut project = project();
        let server = project.serve([say("one").thinking("pondering"), say("two")]);
        project.run(&["-p", "hi"]).succeeded();
        project.run(&["--resume", "-p", "more", flag]).succeeded();
        assert_eq!(server.last_request().text().contains("pondering"), is_replayed, "{flag}");
    }
}

#[test]
fn a_refused_signature_is_recovered_from_once() {
    let mut project = on(Wire::Messages);
    let refusal =
        || Reply::error(400, "invalid_request_error", "Invalid `signature` in `thinking` block");
    let server = project.serve([
        read_a().thinking("pondering"),
        refusal(),
        say("ok"),
        refusal(),
        refusal(),
        say("never"),
    ]);
    project.run(&["-p", "hi"]).succeeded();
    assert_lacks(&server.last_request().text(), &["pondering"]);
    project.run(&["--resume", "-p", "more"]).exited(1);
    assert_eq!(server.request_count(), 5);
}

#[test]
fn a_call_that_was_cut_off_is_not_run_and_not_retried_for_ever() {
    for wire in Wire::ALL {
        let mut project = on(wire);
        let half = Reply::default()
            .and_raw("write_file", r#"{"path": "b.txt", "content": "beginn"#)
            .at_output_limit();
        let server = project.serve(vec![half; 9]);
        assert_has(&project.run(BYPASS).exited(3).stderr, &["--max-tokens"]);
        assert_has(&server.last_request().last_result(), &["Not run", "in parts"]);
        assert_eq!((server.request_count(), project.has("b.txt")), (3, false));
    }
}

#[test]
fn empty_replies_and_cut_text_do_not_end_the_turn() {
    for wire in Wire::ALL {
        let mut project = on(wire);
        let replies = [
            say(""),
            say(" ").thinking("hm"),
            // Three bad replies in a row would end the turn.
            call("read_file", json!({"path": "a.txt"})),
            say("first half, ").at_output_limit(),
            say("second half"),
        ];
        let _server = project.serve(replies);
        assert_eq!(project.run(&["-p", "hi"]).succeeded(), "first half, second half\n");
    }
}

#[test]
fn a_reply_that_opens_with_a_tag_is_an_answer_like_any_other() {
    for reply in ["<progress>70%</progress> is the HTML for it", "<final>done</final>"] {
        let mut project = on(Wire::Chat);
        let server = project.serve([say(reply)]);
        assert_eq!(project.run(&["-p", "hi"]).succeeded(), format!("{reply}\n"));
        assert_eq!(server.request_count(), 1);
    }
}

#[test]
fn a_malformed_call_gets_an_error_that_teaches() {
    let mut project = on(Wire::Chat);
    let malformed = call("read", json!({}))
        .and("read_file", json!({"file": "a.txt"}))
        .and_raw("read_file", "{path: a.txt}");
    let server = project.serve([
        malformed.and("read_file", json!({"path": "a.txt", "limit": "1", "lines": 2})),
        say("ok"),
    ]);
    project.run(&["-p", "hi"]).succeeded();
    let results = server.last_request().results();
    assert_has(&results[0], &["no tool called \"read\"", "read_file"]);
    assert_has(&results[1], &["missing field `path`", "path (string, required)"]);
    assert_has(&results[2], &["not a JSON object"]);
    assert_has(&results[3], &["1|你好", "ignored: lines"]);
}

#[test]
fn deeply_nested_arguments_leave_the_session_readable() {
    let mut project = on(Wire::Chat);
    let deep = format!(r#"{{"path": {}{}}}"#, "[".repeat(126), "]".repeat(126));
    let server = project.serve([say("").and_raw("read_file", &deep), say("one"), say("two")]);
    project.run(&["-p", "hi"]).succeeded();
    assert_has(&server.last_request().results()[0], &["nested too deeply"]);
    let resumed = project.run(&["--resume", "-p", "again"]);
    assert_eq!((resumed.stdout.as_str(), resumed.stderr.as_str()), ("two\n", ""));
}
