//! `CODEAUTO_LOG`.

use codeauto_testkit::{Project, Reply, Terminal, assert_has, assert_lacks, call, json, say};

use crate::{BYPASS, project, shell};

#[test]
fn requests_and_calls_are_logged_without_any_of_their_content() {
    let mut project = project();
    let server = project.serve([
        Reply::error(529, "overloaded_error", "private complaint").retry_after("0"),
        shell("echo private output").and("private_name", json!({})),
        call("read_file", json!({"path": "private.txt"})).thinking("private thought"),
        call("mcp_db_env", json!({"private": 1})),
        say("private answer"),
    ]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mcp-server.sh");
    let servers =
        json!({"db": {"command": "sh", "args": [script], "env": {"GREETING": "private"}}});
    project.write("~/.codeauto/mcp.json", servers.to_string());
    let url = server.url().replace("://", "://user:private@") + "?private=1";
    project.set("CODEAUTO_BASE_URL", &url).set("CODEAUTO_MODEL", "small");
    project.set("CODEAUTO_REFLECTION", "false").set("CODEAUTO_LOG", "../spans.log");

    let output = project.run(&["-p", "private prompt", "--permission-mode", "bypass"]);
    assert_lacks(&output.stderr, &["request{", "tool{"]);
    assert_eq!(output.succeeded(), "private answer\n");

    let log = project.read("../spans.log");
    assert_has(
        &log,
        &[
            r#"request{model="small" messages=1}: new"#,
            r#"request{model="small" messages=1 error=Unavailable}: close time.busy="#,
            "output_tokens=",
            r#"tool{name="run_command"}: close"#,
            r#"tool{name="read_file" error=Other}: close"#,
            r#"tool{name="mcp_db_env"}: close"#,
        ],
    );
    assert_lacks(&log, &["private", Project::KEY, "127.0.0.1", "\x1b"]);
    // Five requests and four calls, each with a start and an end, and nothing from any library.
    assert_eq!(log.lines().count(), 18, "{log}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_log_that_cannot_be_written_leaves_the_screen_alone() {
    let mut project = project();
    let _server = project.serve([shell("true"), say("All done.")]);
    project.set("CODEAUTO_LOG", "/dev/full");
    let terminal = Terminal::start(&project.command(&["--tui"]), 30, 100);
    terminal.wait_for("╭").press("go\r").wait_for("All done.");
    assert_lacks(&terminal.text(), &["request{", "tracing", "No space"]);
}

#[test]
fn a_log_that_cannot_be_opened_is_a_usage_error() {
    let mut project = project();
    let output = project.set("CODEAUTO_LOG", ".").run(BYPASS).exited(2);
    assert_has(&output.stderr, &["CODEAUTO_LOG: .: "]);
}
