use std::io::Write;
use std::process::Stdio;

use codeauto_testkit::{
    Output, Project, Server, Terminal, assert_has, assert_lacks, json, say, wait_until,
};

use crate::{BYPASS, install_home, project, shell};

fn echoing() -> (Project, Server) {
    let mut project = project();
    let server = project.use_server(Server::answering(|_| say("noted")));
    (project, server)
}

fn start(project: &Project, prompt: &str) -> String {
    let result = &project.run(&["-p", prompt, "--output-format=json"]).exited(0).json_lines()[0];
    result["session_id"].as_str().unwrap().to_owned()
}

#[test]
fn a_kill_between_calls_loses_nothing_that_had_completed() {
    let mut project = project();
    let command = |command| json!({"command": command});
    let three = shell("echo first")
        .and("run_command", command("touch begun; sleep 600"))
        .and("run_command", command("touch third"));
    let server = project.serve([three, say("ok")]);
    let mut child = project.command(BYPASS).spawn().unwrap();
    wait_until("the second call runs", || project.has("begun"));
    child.kill().and(child.wait()).unwrap();

    project.run(&["--resume", "-p", "go on"]).succeeded();
    let results = server.last_request().results();
    assert_eq!(
        results.iter().map(|result| &result[..5]).collect::<Vec<_>>(),
        ["first", "Inter", "Inter"]
    );
}

#[test]
fn a_damaged_log_loads_and_goes_on() {
    let (project, server) = echoing();
    let id = start(&project, "one");
    let path = project.sh(&format!("find ~/.codeauto -name {id}.jsonl"));
    let log = project.read(&path).replace("\n{\"type\":\"user\"", "\n\0\0\0{\"type\":\"user\"");
    project.write(&path, &log[..log.len() - 20]);

    assert_has(&project.run(&["--resume", "-p", "two"]).exited(0).stderr, &["2 damaged lines"]);
    project.run(&["--resume", "-p", "three"]).succeeded();
    assert_has(&server.last_request().text(), &["one\n", "two\n", "three\n"]);
}

#[test]
fn a_second_writer_is_offered_a_fork() {
    let (project, server) = echoing();
    let id = start(&project, "one");
    let mut first = project.command(&["--resume", &id]).stdin(Stdio::piped()).spawn().unwrap();
    first.stdin.as_ref().unwrap().write_all(b"two\n").unwrap();
    wait_until("the first has resumed", || server.request_count() == 2);

    assert_has(
        &project.run(&["--resume", &id, "-p", "x"]).exited(2).stderr,
        &[&format!("--fork {id}")],
    );
    project.run(&["--fork", &id, "-p", "aside"]).succeeded();
    drop(first.stdin.take());
    Output::of(first).succeeded();
    assert_has(
        &project.pipe(&["--resume", &id], "/sessions\nthree\n").succeeded(),
        &[&format!("{id}_fork")],
    );
    assert_lacks(&server.last_request().text(), &["aside"]);
}

#[test]
fn commands_rename_fork_and_switch_sessions() {
    let (project, server) = echoing();
    let id = start(&project, "apples");
    let output = project.pipe(&[], format!("/resume {id}\n/rename 水果\n/fork\n/resume {id}\n/fork\npears\n/new\nplums\n/sessions\n/projects\n")).succeeded();
    assert_has(&output, &["水果\n", "水果_fork\n", "水果_fork2\n", "plums\n", "work  4 sessions"]);
    assert_has(&server.requests()[1].text(), &["apples", "pears"]);
    assert_lacks(&server.requests()[2].text(), &["apples"]);
}

#[test]
fn workspaces_with_like_names_keep_their_own_sessions() {
    let (project, _server) = echoing();
    project.sh("mkdir -p a/b/c a-b/c");
    project.run(&["--cwd", "a/b/c", "-p", "hi"]).succeeded();
    assert_has(
        &project.run(&["--cwd", "a-b/c", "--resume"]).exited(2).stderr,
        &["no session to resume"],
    );
}

#[test]
fn a_failed_save_warns_once_and_catches_up_later() {
    let mut project = project();
    project.write("~/.codeauto/projects", "a file in the way");
    let server = project.serve([shell("rm ~/.codeauto/projects"), say("answer"), say("ok")]);
    let output = project.run(BYPASS).exited(0);
    assert_eq!(
        (output.stdout.as_str(), output.stderr.matches("cannot be saved").count()),
        ("answer\n", 1)
    );
    project.run(&["--resume", "-p", "more"]).succeeded();
    assert_has(&server.last_request().text(), &["go\n", "answer"]);
}

#[test]
fn the_java_sessions_resume_and_stay_untouched() {
    let (project, server) = echoing();
    install_home(&project, "java-home");
    let originals = || project.sh("cat ~/.codeauto/projects/*/*.jsonl");
    let before = originals();
    for (id, expected) in [
        (
            "493c1a3a",
            &["Earlier messages summary", "演示项目 데모", "fifth message", "after compact"][..],
        ),
        ("5c705e40", &["rm victim.txt", "Command requires approval"]),
        ("5db929f7", &["I will run the command."]),
        ("dbaab42c", &["plain chat 안녕하세요", "one more line"]),
    ] {
        for prompt in ["go on", "and on"] {
            project.run(&["--resume", id, "-p", prompt]).succeeded();
            assert_has(&server.last_request().text(), &[expected, &["go on"]].concat());
        }
    }
    let list = project.pipe(&[], "/sessions\n").succeeded();
    assert_eq!(list.lines().count(), 4, "{list}");
    assert_has(&list, &["演示 session one"]);
    assert_eq!(originals(), before);
}

#[test]
fn the_tags_in_a_java_session_reach_neither_the_user_nor_the_model() {
    let (project, server) = echoing();
    install_home(&project, "java-home");
    let messages = [
        json!({"role": "user", "content": "count the pears"}),
        json!({"role": "assistant_raw", "content": [{"type": "text", "text": "<progress>Counting."}]}),
        json!({"role": "user", "content": "go on"}),
        json!({"role": "assistant", "content": "<final>Seven pears.</final>"}),
    ];
    let log = messages.map(|message| format!("{}\n", json!({"message": message}))).concat();
    let folder = project.sh("echo ~/.codeauto/projects/*");
    project.write(&format!("{}/7a9b0c1d.jsonl", folder.trim()), log);

    let terminal = Terminal::start(&project.command(&["--resume", "7a9b0c1d"]), 40, 80);
    terminal.wait_for("Seven pears.").wait_for_prompt(">").press("thanks\r").wait_for("noted");
    for text in [terminal.text(), server.last_request().text()] {
        assert_has(&text, &["Counting.", "Seven pears."]);
        assert_lacks(&text, &["progress>", "final>"]);
    }
}

#[test]
fn a_session_of_format_1_resumes() {
    let (project, server) = echoing();
    install_home(&project, "home-v1");
    assert_eq!(project.run(&["--resume", "f1f1f1f1", "-p", "go on"]).exited(0).stderr, "");
    assert_has(
        &server.last_request().text(),
        &[
            "The stored prompt.",
            "Earlier: a greeting.",
            "1|# 演示",
            "It is a demo.",
            "The attached file.",
        ],
    );
    assert_lacks(&server.last_request().text(), &["hello", "Taken back."]);
}
