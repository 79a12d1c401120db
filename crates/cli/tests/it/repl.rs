//! The REPL on a terminal.

use codeauto_testkit::{Terminal, assert_has, assert_lacks, call, json, say, wait_until};

use crate::{project, shell};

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
fn a_sentence_is_feedback_a_half_typed_one_waits_and_a_rule_is_announced() {
    let mut project = project();
    let touch = || call("run_command", json!({"command": "touch a"}));
    let late = touch().after(std::time::Duration::from_millis(700));
    let server = project.serve([late, touch(), say("Made.")]);
    let terminal = Terminal::start(&project.command(&[]), 60, 160);
    terminal.wait_for_prompt(">").press("go\r");
    wait_until("it asks the model", || server.request_count() == 1);
    terminal.press("then test it").wait_for_prompt("?").press("yes but not there\r");
    wait_until("the model hears it", || server.request_count() == 2);
    assert_has(&server.last_request().last_result(), &["User feedback: yes but not there"]);
    terminal
        .wait_for_prompt("?")
        .press("a\r")
        .wait_for("always allow Bash(touch *)")
        .wait_for("> then test it");
}

#[test]
fn output_is_live_words_steer_and_esc_interrupts() {
    let mut project = project();
    let wait = "echo so-$((1 + 1))-far; until [ -e go ]; do sleep 0.05; done";
    let server = project.serve([shell(wait), say("Thinking it ov").stalled(false)]);
    let terminal =
        Terminal::start(&project.command(&["--permission-mode=bypass", "start"]), 24, 80);
    terminal.wait_for("so-2-far").press("用 tabs").wait_for("> 用 tabs").press("\r");
    wait_until("it is sent", || terminal.text().trim_end().ends_with("type to steer"));
    terminal.press("half a").wait_for("> half a");
    project.write("go", "");
    terminal.wait_for("Thinking it ov");
    assert_has(&server.last_request().text(), &["用 tabs"]);
    terminal.press("\x1b").wait_for("Interrupted.").wait_for_prompt("> half a");
}

#[test]
fn a_commands_file_shows_what_it_would_run_and_esc_ends_the_turn_at_a_question() {
    let mut project = project();
    project.write(".claude/commands/fix.md", "Fix !`touch by-file`").write("src/deep/a.txt", "");
    let server = project.serve([shell("touch by-model")]);
    let terminal = Terminal::start(&project.command(&["/fix"]), 24, 80);
    terminal.wait_for("touch by-file").wait_for_prompt("?").press("y\r");
    terminal.wait_for("touch by-model").wait_for_prompt("?").press("\x1b").wait_for("Interrupted.");
    assert!(project.has("by-file") && !project.has("by-model") && server.request_count() == 1);
    terminal.wait_for_prompt(">").press("@src/de\t").press("a\t").wait_for("> @src/deep/a.txt");
}

#[test]
fn text_wraps_at_words_a_paste_is_one_folded_draft_and_a_resume_shows_the_end() {
    let mut project = project();
    project.write("docs/guide.md", "GUIDE");
    let server = project.serve([say(&"wrapped ".repeat(12))]);
    let mut terminal = Terminal::start(&project.command(&[]), 40, 44);
    terminal.wait_for_prompt(">").press(&"a line\r".repeat(30)).wait_for("[paste 1: 30 lines]");
    std::thread::sleep(std::time::Duration::from_millis(200));
    terminal.press(" 看@gui\t").wait_for("@docs/guide.md").press("\r").wait_for("1 step");
    assert_has(&server.last_request().text(), &[&"a line\n".repeat(30), "GUIDE"]);
    assert_eq!(terminal.text().matches("wrapped").count(), 12);
    terminal.wait_for_prompt(">").press("\x04");
    assert!(terminal.exit_code() == 0 && terminal.is_restored());

    let terminal = Terminal::start(&project.command(&["--resume"]), 40, 44);
    terminal.wait_for("> a line").wait_for("wrapped wrapped").wait_for_prompt(">");
    terminal.press("\x12guide").wait_for("(search: guide)").wait_for("看@docs/guide.md");
}
