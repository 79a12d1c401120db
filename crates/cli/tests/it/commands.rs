//! Slash commands and questions, over piped lines.

use codeauto_testkit::{assert_has, call, json, say};

use crate::project;

#[test]
fn local_commands_work_without_the_model() {
    let mut project = project();
    let server = project.serve([]);
    let lines = "/write d/a.txt:: x\r\n/modify d/a.txt::a a b b::c\n\n/edit d/a.txt::a::A\n/patch d/a.txt::b::B::c::C\n\
        /ls d\n/read d/a.txt\n/grep B::C\n/grep A::d\n/cmd d::echo mod::test; pwd\n/edit d/a.txt\n/help\n/tools\n/permissions\n/exit\nnever sent\n";
    let output = project.pipe(&[], lines).exited(0);
    assert_has(
        &output.stdout,
        &[
            "a.txt\n1|A a B B::C\nd/a.txt:1: A a B B::C\nd/a.txt:1:",
            "mod::test\n",
            "work/d\n",
            "/resume",
            "run_command",
        ],
    );
    assert_eq!(output.stderr, "error: Usage: /edit PATH::OLD::NEW\n");
    assert_eq!(server.request_count(), 0);
}

#[test]
fn local_commands_keep_to_deny_rules_and_plan_mode() {
    let project = project();
    let output = project
        .pipe(
            &["--mock", "--deny", "Bash(touch *)"],
            "/cmd touch a\n/permissions plan\n/write b::x\n",
        )
        .exited(0);
    assert_eq!(
        (output.stderr.matches("Permission denied").count(), project.sh("ls").as_str()),
        (2, "")
    );
}

#[test]
fn an_unknown_command_goes_to_the_model() {
    assert_eq!(
        project().pipe(&["--mock"], "/etc/hosts is empty\n").succeeded(),
        "Mock response: /etc/hosts is empty\n"
    );
}

#[test]
fn ask_user_waits_for_the_next_line() {
    let mut project = project();
    let ask = || call("ask_user", json!({"message": "Which one?"}));
    let server = project.serve([ask(), ask(), say("ok")]);
    assert_has(&project.pipe(&[], "go\nthe blue one\n").succeeded(), &["Which one?"]);
    let results = server.last_request().results();
    assert_eq!(results[0], "the blue one");
    assert_has(&results[1], &["Nobody is there"]);
}

#[test]
fn piped_lines_may_be_in_the_users_charset() {
    for (charset, bytes, text) in [
        ("GBK", &b"\xc4\xe3\xba\xc3\n"[..], "你好"),
        ("EUC-KR", b"\xbe\xc8\xb3\xe7\n", "안녕"),
        ("GBK", "\u{feff}你好\n".as_bytes(), "你好"),
    ] {
        assert_eq!(
            project().set("CODEAUTO_CLI_CHARSET", charset).pipe(&["--mock"], bytes).succeeded(),
            format!("Mock response: {text}\n")
        );
    }
}

#[test]
fn an_unknown_charset_is_refused_with_names_to_try() {
    let output = project().set("CODEAUTO_CLI_CHARSET", "MS949").run(&["--mock"]).exited(2);
    assert_has(&output.stderr, &["MS949 is not a known charset", "EUC-KR"]);
}
