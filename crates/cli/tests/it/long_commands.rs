//! Commands that outlast their wait, and those that take input.

use codeauto_testkit::{
    Project, Server, Terminal, Value, assert_has, assert_lacks, call, json, say, wait_until,
};
use insta::assert_snapshot;

use crate::{BYPASS, project, results_of, shell, steady};

const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.02; done";

/// The model starts `program` in a terminal, and then types each line. Returns the results of the lines.
fn typed(
    project: &mut Project,
    flags: &[&str],
    program: &'static str,
    lines: &'static [&str],
) -> Vec<String> {
    let server = project.use_server(Server::answering(move |request| {
        let results = request.results();
        let Some(first) = results.first() else {
            return call("run_command", json!({"command": program, "terminal": true}));
        };
        match lines.get(results.len() - 1) {
            Some(line) => {
                call("run_command", json!({"command": line, "task_id": first.split(' ').nth(1)}))
            }
            None => say("done"),
        }
    }));
    project.run(&[&["-p", "go"], flags].concat()).exited(0);
    server.last_request().results().split_off(1)
}

#[test]
fn the_model_waits_for_a_line_and_for_the_end() {
    let script = format!("echo begun; sleep 1.5; echo 听''好了; {UNTIL_GO}; echo la''st; exit 3");
    let wait = |more: Value| ("background_tasks", more);
    let [first, line, _, end] = results_of(
        &mut project(),
        [
            ("run_command", json!({"command": script, "timeout": 1})),
            wait(json!({"operation": "wait", "until": "听好了"})),
            ("run_command", json!({"command": "touch go"})),
            wait(json!({"operation": "wait"})),
        ],
    );
    assert_has(&first, &["begun\n", "goes on as background task"]);
    assert!(line.contains(" running: ") && line.ends_with("\n听好了\n"), "{line}");
    assert!(end.contains("failed (exit code 3)") && end.ends_with("\nlast\n"), "{end}");
}

#[test]
fn a_task_shows_no_part_of_a_key_where_its_command_is_cut() {
    let script = format!("{UNTIL_GO} # {} {}", "x".repeat(38), Project::KEY);
    let [_, listing] = results_of(
        &mut project(),
        [
            ("run_command", json!({"command": script, "background": true})),
            ("background_tasks", json!({"operation": "list"})),
        ],
    );
    assert_has(&listing, &[" running: until"]);
    assert_lacks(&listing, &[&Project::KEY[..10]]);
}

#[test]
fn the_model_hears_of_an_end_once_without_asking() {
    let mut project = project();
    let server = project.serve([
        call("run_command", json!({"command": format!("echo $$ > pid; {UNTIL_GO}; echo bui''lt"), "background": true})),
        shell("until [ -s pid ]; do sleep 0.02; done; touch go; while ps -o stat= -p $(cat pid) | grep -qv Z; do sleep 0.02; done; sleep 0.2"),
        shell("true"),
        say("done"),
    ]);
    project.run(BYPASS).exited(0);
    let heard = server.last_request().text();
    assert_has(&heard, &["completed (exit code 0)", "built\n"]);
    assert_eq!(heard.matches("Background task ").count(), 1);
}

#[test]
fn a_model_that_only_sleeps_is_stopped() {
    let mut project = project();
    let _server = project.use_server(Server::answering(|_| shell("sleep 0; echo waiting")));
    assert_has(&project.run(BYPASS).exited(1).stderr, &["keeps making the same calls"]);
}

#[test]
fn a_program_in_a_terminal_takes_lines_and_keys() {
    let program =
        "test -t 0 && printf 'Name? ' > /dev/tty && read name && echo \"Hi $name\" && cat";
    let results = typed(
        &mut project(),
        &["--permission-mode=bypass"],
        program,
        &["민수", "a\x1b[A", "^C", "late"],
    );
    assert_has(&results[0], &["running", "Hi 민수"]);
    assert_has(&results[1], &["Only lines of text"]);
    assert_has(&results[2], &["failed ("]);
    assert_has(&results[3], &["Nothing was typed"]);
}

#[test]
fn what_is_typed_passes_the_permissions() {
    let mut project = project();
    let flags = ["--permission-mode=auto", "--deny=Bash(touch:*)"];
    let results =
        typed(&mut project, &flags, "cat", &["print(f(x), $rax)", "touch a", "git reset --hard"]);
    assert_has(&results[0], &["running"]);
    assert_has(&results[1], &["denies it"]);
    assert_has(&results[2], &["needs approval"]);
    // To be allowed to start a program is not to be allowed to tell it anything.
    assert_has(&typed(&mut project, &[], "cat", &["ls"])[0], &["needs approval"]);
    let flags = ["--permission-mode=auto", "--deny=Bash(touch:*)", "--allow=Bash(sh)"];
    assert_has(
        &typed(&mut project, &flags, "sh", &["tou\"", "$(echo touch) a"]).concat(),
        &["needs approval"],
    );
    assert!(!project.has("a"));
}

#[test]
fn the_user_sends_a_command_to_the_background_sees_it_and_ends_it() {
    let mut project = project();
    project.write("构建.sh", format!("echo 正在编译; {UNTIL_GO}")).write("服务.sh", "sleep 600");
    let server = project.serve([
        shell("sh 构建.sh"),
        call("run_command", json!({"command": "sh 服务.sh", "background": true})),
        say("两个都在后台运行。"),
        say("好的。"),
    ]);
    let terminal = Terminal::start(&project.command(&["--permission-mode=bypass", "构建"]), 40, 80);
    terminal
        .wait_for("  正在编译")
        .wait_for("Ctrl+B")
        .press("\x02")
        .wait_for("2 running")
        .wait_for_prompt(">");
    project.write("go", "");
    terminal
        .wait_for("Background task")
        .press("/tasks list\r")
        .wait_for("running: sh 服务")
        .wait_for_prompt(">");
    terminal.press("/tasks stop\r").wait_for("cancelled").wait_for_prompt(">");
    assert_snapshot!("background_in_repl", steady(&project, &terminal.text()));
    terminal.press("继续\r").wait_for("好的。");
    assert_has(
        &server.last_request().text(),
        &["completed (exit code 0): sh 构建.sh", "cancelled: sh 服务.sh"],
    );
}

#[test]
fn in_the_full_screen_words_end_a_wait_and_the_footer_counts_what_runs() {
    let mut project = project();
    let wait = call("background_tasks", json!({"operation": "wait"}));
    let server = project.serve([shell("echo 正在''编译; sleep 600"), wait, say("好的。")]);
    let terminal =
        Terminal::start(&project.command(&["--permission-mode=bypass", "--tui", "构建"]), 24, 80);
    terminal
        .wait_for("正在编译")
        .wait_for("Ctrl+B")
        .press("\x02")
        .wait_for("Running background_tasks");
    terminal.press("别等了\r").wait_for("好的。");
    wait_until("the turn ends", || terminal.text().contains("F1 keys"));
    let screen = terminal.text();
    assert_snapshot!("background_in_tui", steady(&project, screen.split_once('\n').unwrap().1));
    assert_lacks(&server.last_request().last_result(), &["completed"]);
}

#[test]
fn a_task_can_be_listed_and_ended_during_a_turn() {
    let mut project = project();
    let server = project.serve([
        call("run_command", json!({"command": "sleep 600", "background": true})),
        shell(&format!("echo waiting; {UNTIL_GO}")),
        say("It was ended."),
    ]);
    let terminal = Terminal::start(&project.command(&["--permission-mode=bypass", "go"]), 40, 80);
    terminal.wait_for("  waiting").press("/tasks list\r").wait_for("running: sleep 600");
    terminal.press("/tasks stop\r").wait_for("cancelled");
    assert_eq!(server.request_count(), 2);
    project.write("go", "");
    terminal.wait_for("It was ended.");
}
