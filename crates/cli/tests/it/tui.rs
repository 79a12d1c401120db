//! The full screen, on a terminal.

use std::time::Duration;

use codeauto_testkit::{
    Project, Server, Terminal, Wire, assert_has, assert_lacks, call, json, say, wait_until,
};

use crate::reading::PNG;
use crate::{project, shell};

const IDLE: &str = "F1 keys";

fn start(project: &Project, flags: &[&str]) -> Terminal {
    let terminal = Terminal::start(&project.command(&[flags, &["--tui"]].concat()), 30, 100);
    terminal.wait_for("╭");
    terminal
}

/// An approval takes keys only once the keyboard has been quiet.
fn answer(terminal: &Terminal, title: &str, keys: &str) {
    terminal.wait_for(title);
    std::thread::sleep(Duration::from_millis(600));
    terminal.press(keys);
}

#[test]
fn a_user_types_approves_denies_scrolls_resizes_interrupts_and_undoes() {
    let mut project = project();
    let write = |path| call("write_file", json!({"path": path, "content": "新\n"}));
    let long: String = (0..200).map(|number| format!("row <{number}>\n")).collect();
    let server = project.serve([
        write("a.txt"),
        write("b.txt"),
        say(&long),
        say("Half a thou").stalled(false),
    ]);
    let mut terminal = start(&project, &[]);

    terminal.press("你好x\x7f 안녕").wait_for("› 你好 안녕").press("\r");
    answer(&terminal, "it changes a.txt", "y");
    answer(&terminal, "it changes b.txt", "f");
    terminal.wait_for("instead?").press("필요 없어\r").wait_for("<199>").wait_for(IDLE);
    assert_has(&server.last_request().text(), &["你好 안녕\n", "User feedback: 필요 없어"]);
    assert_eq!((project.has("a.txt"), project.has("b.txt")), (true, false));

    terminal
        .press("\x1b[5~")
        .wait_for("<160>")
        .press("\x1b[<64;5;5M")
        .wait_for("<151>")
        .resize(12, 40)
        .wait_for("<151>")
        .wait_for(" F1 keys");
    assert_lacks(&terminal.text(), &["<199>"]);
    terminal
        .resize(30, 100)
        .wait_for("Ctrl+O")
        .press("more\r")
        .wait_for("Half a thou")
        .press("\x1b")
        .wait_for("Interrupted.");
    terminal.press("/und\r").wait_for("Restored 1 file");
    assert!(!project.has("a.txt"));

    terminal.press("\x1b[Z").wait_for("accept-edits").press("\x04");
    assert_eq!(terminal.exit_code(), 0);
    assert!(terminal.wait_for("--resume").is_restored());
    start(&project, &["--resume"]).wait_for("› more");
}

#[test]
fn typing_during_a_turn_steers_it_and_a_command_shows_its_output_live() {
    let mut project = project();
    let server = project.serve([
        shell("echo li''ve; until [ -e go ]; do sleep 0.02; done"),
        call("ask_user", json!({"question": "Which?"})),
        say("Steered."),
    ]);
    let terminal = start(&project, &["--permission-mode=bypass"]);
    terminal.press("begin\r").wait_for("  live").press("use tabs\r").wait_for("› use tabs");
    project.write("go", "");
    terminal.wait_for("Question").press("파랑\r").wait_for("Steered.");
    assert_has(&server.requests()[1].text(), &["use tabs"]);
    assert_eq!(server.last_request().last_result(), "파랑");
}

#[test]
fn the_editor_a_shell_command_and_the_pickers_work_and_a_signal_restores_the_terminal() {
    let mut project = project();
    project
        .set("EDITOR", "sh -c 'echo \"$(cat $0) and more\" > $0'")
        .write("~/.codeauto/settings.json", r#"{"ui": "tui"}"#);
    let _server = project.use_server(Server::answering(|_| say("Noted.")));
    project.run(&["-p", "about plums"]).succeeded();
    let mut terminal = Terminal::start(&project.command(&[]), 30, 100);
    terminal
        .wait_for(IDLE)
        .press("some\x07")
        .wait_for("› some and more")
        .press("\x15!echo $((6 * 7))\r")
        .wait_for("  42");
    terminal.press("/resume\r").wait_for("Resume a session").press("plum\r").wait_for("Noted.");
    terminal
        .press("/rewind\r")
        .wait_for("Go back to before")
        .press("\r")
        .wait_for("Restore files")
        .press("conv\r")
        .wait_for("is back before");
    assert_lacks(&terminal.text(), &["Noted."]);
    terminal.press("\x12").wait_for("History").press("6 7\r").wait_for("│ › !echo");

    project.sh(&format!("kill {}", terminal.process_id()));
    assert_eq!(terminal.exit_code(), 130);
    wait_until("the terminal is restored", || terminal.is_restored());
}

#[test]
fn tab_in_the_session_picker_lists_the_other_projects() {
    let mut project = project();
    let _server = project.serve([]);
    crate::install_home(&project, "home-v1");
    let terminal = start(&project, &[]);
    terminal.press("/resume\r").wait_for("Tab: all projects");
    assert_lacks(&terminal.text(), &["f1f1f1f1"]);
    terminal.press("\t").wait_for("f1f1f1f1").press("\r").wait_for("It is a demo.");
}

#[test]
fn the_goal_view_shows_a_check_and_pauses_and_resumes() {
    let mut project = project();
    project.write("PRD.md", "- [ ] first\n").commit_all();
    let _server = project.use_server(Server::answering(|request| {
        if request.results().is_empty() { shell("touch made") } else { say("done") }
    }));
    let mut terminal = start(
        &project,
        &[
            "autodev",
            "run",
            "-y",
            "--verify=! [ -e made ] || [ -e ~/go ] || { echo che''cking; sleep 600; }",
        ],
    );
    terminal.wait_for("    checking").wait_for("▸ first").press("\x1b").wait_for("autodev paused");
    project.write("~/go", "");
    terminal.press("/goal resume\r").wait_for("autodev completed").wait_for(IDLE).press("\x04");
    assert_eq!(terminal.exit_code(), 0);
}

#[test]
fn what_is_typed_during_a_goal_reaches_the_item() {
    let mut project = project();
    project.write("PRD.md", "- [ ] first\n").commit_all();
    let server =
        project.use_server(Server::answering(|request| match request.results().is_empty() {
            true => shell("touch made; until test -e ~/go; do sleep 0.05; done"),
            false => say("done"),
        }));
    let mut terminal = start(&project, &["autodev", "run", "-y", "--verify=true"]);
    terminal.wait_for("touch made").press("Use tabs\r").wait_for("› Use tabs");
    project.write("~/go", "");
    terminal.wait_for("autodev completed").wait_for(IDLE).press("\x04");
    assert_eq!((terminal.exit_code(), server.request_count()), (0, 2));
    assert_has(&server.last_request().text(), &["Use tabs"]);
}

#[test]
fn a_mention_attaches_its_file_or_image_on_every_wire() {
    for wire in Wire::ALL {
        let mut project = project();
        project
            .set("CODEAUTO_PROVIDER", wire.provider())
            .write("my notes", "inside")
            .write("a.png", PNG)
            .write(".env", "hunter2");
        let server = project.serve([say("ok")]);
        project
            .pipe(&[], "Compare @\"my notes\" with @a.png, and @.env; ask me@a.png\n")
            .succeeded();
        assert_has(&server.last_request().text(), &["1|inside", "iVBORw0KGgo"]);
        assert_lacks(&server.last_request().text(), &["hunter2"]);
    }
}

#[test]
fn text_never_approves_and_a_draft_survives() {
    let mut project = project();
    let remove = || call("run_command", json!({"command": "rm keep.txt"}));
    let late = remove().after(Duration::from_millis(500));
    project.write("keep.txt", "");
    let server = project.serve([remove(), remove(), late, remove()]);
    let terminal = start(&project, &[]);
    terminal.press("go\r");
    for (number, sentence) in [(2, "不要删除这个文件"), (3, "and stop")] {
        answer(&terminal, "Allow run_command", sentence);
        terminal.wait_for(&format!("Your text: {sentence}")).press("\r");
        wait_until("the model hears it", || server.request_count() == number);
        assert_has(&server.last_request().last_result(), &["User feedback: ", sentence]);
    }
    terminal.press("my draft ");
    answer(&terminal, "Your text: my draft", "a");
    answer(&terminal, "Your text: my draft a", "n");
    wait_until("it asks again", || server.request_count() == 4);
    answer(&terminal, "Allow run_command", "\x1b");
    terminal.wait_for("Interrupted.").wait_for("› my draft a");
    assert_eq!(server.request_count(), 4);
    assert!(project.has("keep.txt") && !project.has("~/.codeauto/permissions.json"));
}
