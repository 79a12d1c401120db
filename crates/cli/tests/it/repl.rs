//! The REPL on a terminal.

use codeauto_testkit::{Terminal, assert_has, assert_lacks, call, json, say};

use crate::project;

#[test]
fn a_user_edits_completes_approves_interrupts_and_leaves() {
    let mut project = project();
    let write = call("write_file", json!({"path": "a.txt", "content": "新\n"}));
    let server = project.serve([
        write,
        say("All **done**."),
        say("Half a thou").stalled(false),
        say("Back again."),
    ]);
    let mut terminal = Terminal::start(&project.command(&[]), 60, 100);

    terminal
        .wait_for_prompt(">")
        .press("你好x\x7f 안녕\r")
        .wait_for("+新")
        .wait_for_prompt("?")
        .press("y\r")
        .wait_for("All done.");
    assert_eq!(project.read("a.txt"), "新\n");
    terminal
        .wait_for_prompt(">")
        .press("/too\t")
        .wait_for("/tools")
        .press("\r")
        .wait_for("background_tasks");
    terminal
        .wait_for_prompt(">")
        .press("\x1b[A\x1b[A\r")
        .wait_for("Half a thou")
        .press("\x03")
        .wait_for("Interrupted.");
    terminal
        .wait_for_prompt(">")
        .press("\x1b[200~one\r\ntwo\x1b[201~")
        .wait_for("two")
        .press("\r")
        .wait_for("Back again.");
    terminal.wait_for_prompt(">").press("\x04");

    assert_eq!(terminal.exit_code(), 0);
    let sent = server.last_request().text();
    assert_eq!(sent.matches("你好 안녕\n").count(), 2);
    assert_has(&sent, &["one\ntwo"]);
    assert_lacks(&sent, &["Half a thou"]);
}

#[test]
fn a_sentence_is_feedback_a_message_typed_ahead_waits_and_a_rule_is_announced() {
    let mut project = project();
    let touch = || call("run_command", json!({"command": "touch a"}));
    let late = touch().after(std::time::Duration::from_millis(700));
    let server = project.serve([late, touch(), say("Made.")]);
    let terminal = Terminal::start(&project.command(&[]), 60, 160);
    terminal.wait_for_prompt(">").press("go\r");
    codeauto_testkit::wait_until("it asks the model", || server.request_count() == 1);
    terminal.press("then test it\r").wait_for_prompt("?").press("yes but not there\r");
    codeauto_testkit::wait_until("the model hears it", || server.request_count() == 2);
    assert_has(&server.last_request().last_result(), &["User feedback: yes but not there"]);
    terminal
        .wait_for_prompt("?")
        .press("a\r")
        .wait_for("always allow Bash(touch *)")
        .wait_for("> then test it");
}
