//! What a chat does with a line, in whichever front end.

use codeauto_testkit::{
    Reply, Server, Terminal, assert_has, assert_lacks, call, json, say, wait_until,
};

use crate::reading::PNG;
use crate::{project, shell};

#[test]
fn a_mention_is_attached_and_says_so_or_says_why_not() {
    let mut project = project();
    project
        .write("a.md", "one\ntwo\nthree\n")
        .write("dir/inner.txt", "")
        .write("~/my shot.png", PNG);
    let server = project.use_server(Server::answering(|_| say("ok")));
    let image = project.path("~/my shot.png").display().to_string().replace(' ', "\\ ");
    let output =
        project.pipe(&[], format!("@a.md:2-3를 봐\n@dir/，然后 @b.md\n{image} why?\n")).exited(0);
    assert_has(&output.stdout, &["Attached a.md, lines 2 to 3", "Attached dir/", "my shot.png"]);
    assert_has(&output.stderr, &["b.md is not attached: there is no such file"]);
    assert_has(
        &server.last_request().body.to_string(),
        &["attached a.md:\\n2|two", "inner.txt", "image/png"],
    );
}

#[test]
fn the_usual_commands_work_and_a_misspelt_one_costs_no_request() {
    let mut project = project();
    let server = project.use_server(Server::answering(|_| say("ok")));
    let lines = "/hlep\n/compat now\n/nothing\n!echo $((6 * 7))\nwhy?\n/cost\n/clear\n/review the parser\n/api is slow\n/quit\nnever\n";
    let output = project.pipe(&[], lines).exited(0);
    assert_has(
        &output.stderr,
        &["Did you mean /help?", "Did you mean /compact?", "no command /nothing"],
    );
    assert_has(&output.stdout, &["20 out", "Started session"]);
    let requests = server.requests();
    assert_eq!(requests.len(), 3);
    assert_has(&requests[0].text(), &["The user ran `echo $((6 * 7))`", "42"]);
    assert_has(&requests[2].text(), &["Review a change", "the parser", "/api is slow"]);
    assert_lacks(&requests[2].text(), &["why?"]);
}

#[test]
fn a_model_is_saved_only_if_it_is_known_or_has_answered() {
    let mut project = project();
    let _server = project.serve([Reply::error(404, "not_found_error", "no such model")]);
    assert_has(
        &project.pipe(&[], "/model sonet\nhi\n").stdout,
        &["saved only once it has answered"],
    );
    assert!(!project.has("~/.codeauto/settings.json"));
    project.pipe(&[], "/model claude-opus-5\n").succeeded();
    assert_has(&project.read("~/.codeauto/settings.json"), &["claude-opus-5"]);
}

#[test]
fn an_old_sessions_todos_stay_with_it() {
    let mut project = project();
    let list = || call("todo_list", json!({}));
    let server = project.serve([
        call("todo_create", json!({"content": "OLD"})),
        say("ok"),
        list(),
        say("ok"),
        list(),
        say("ok"),
    ]);
    project.run(&["-p", "one"]).succeeded();
    project.run(&["-c", "-p", "two"]).succeeded();
    assert_has(&server.last_request().last_result(), &["OLD"]);
    project.run(&["-p", "three"]).succeeded();
    assert_lacks(&server.last_request().text(), &["OLD"]);
    assert_has(&project.pipe(&[], "/todo\n").succeeded(), &["OLD"]);
}

#[test]
fn help_and_tables_fit_80_columns() {
    let project = project();
    let mut text = project.pipe(&["--mock"], "/help\n/tools\n/context\n").succeeded();
    for command in
        ["", "autodev", "autodev run", "autodev audit", "mcp", "mcp add", "skills", "completions"]
    {
        text +=
            &project.run(&Vec::from_iter(command.split_whitespace().chain(["--help"]))).succeeded();
    }
    assert_eq!(Vec::from_iter(text.lines().filter(|line| line.chars().count() > 80)), [""; 0]);
}

#[test]
fn a_plan_is_approved_and_a_question_has_options_in_both_front_ends() {
    for flags in [&["/plan add a"][..], &["/plan add a", "--tui"]] {
        let mut project = project();
        let server = project.serve([
            call("ask_user", json!({"question": "Which?", "options": ["red", "蓝"]})),
            say("First a."),
            call("todo_create", json!({"content": "Write the file"})),
            call("write_file", json!({"path": "a", "content": "a"})),
            say("Almost").stalled(false),
        ]);
        let terminal = Terminal::start(&project.command(flags), 24, 80);
        terminal.wait_for("2. 蓝").press("\r\x1b[B\x1b[B\r").wait_for("1. Approve and go");
        assert_eq!(server.last_request().last_result(), "蓝");
        terminal.press("2\r").wait_for("Almost").wait_for("○ Write the file");
        assert!(project.has("a"));
    }
}

#[test]
fn an_approval_says_its_command_once_and_can_accept_edits_for_the_session() {
    for (flags, enter) in [(&["go"][..], "\r"), (&["go", "--tui"], "")] {
        let mut project = project();
        project.sh("seq 100 > a");
        let edit = |old: &str| {
            call("edit_file", json!({"path": "a", "oldText": old, "newText": "x\ny\nz\n"}))
        };
        let server =
            project.serve([edit("50\n51\n52\n"), edit("70\n"), shell("make all-of-it"), say("ok")]);
        let terminal = Terminal::start(&project.command(flags), 24, 80);
        terminal.wait_for("Allow").wait_for("this session");
        assert_has(&terminal.text(), &["47  47", "50 -50", "52 +z", "55  55"]);
        std::thread::sleep(std::time::Duration::from_millis(600));
        terminal.press("s").press(enter);
        wait_until("both edits are made", || server.request_count() == 3);
        terminal.wait_for("it runs this command");
        let screen = terminal.text();
        assert_eq!(
            screen
                .lines()
                .filter(|line| line.contains("all-of-it") && !line.contains("always"))
                .count(),
            1,
            "{screen}"
        );
    }
}
