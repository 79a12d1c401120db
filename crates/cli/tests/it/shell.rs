//! `run_command` and `background_tasks`.

use codeauto_testkit::{Project, Server, assert_has, assert_lacks, call, json, say, wait_until};

use crate::{BYPASS, project, results_of, shell};

fn run<const N: usize>(project: &mut Project, commands: [&str; N]) -> [String; N] {
    results_of(project, commands.map(|command| ("run_command", json!({"command": command}))))
}

#[test]
fn a_command_has_the_users_path_but_no_key_no_profile_and_no_input() {
    let mut project = project();
    project
        .set("ALIAS", Project::KEY)
        .set("OPENAI_API_KEY", "sk-other")
        .write("~/.bash_profile", "echo profile")
        .write("key", Project::KEY);
    project.commit_all();
    let [environment, input, commit, file] = run(
        &mut project,
        ["env", "read answer || cat /dev/tty", "git commit --allow-empty", "cat key"],
    );
    assert_has(&environment, &[&format!("PATH={}\n", std::env::var("PATH").unwrap())]);
    assert_lacks(&environment, &["ALIAS", "sk-other", "CODEAUTO_AUTH_TOKEN", "profile"]);
    assert_has(&input, &["/dev/tty", "[exit code 1]"]);
    assert_has(&commit, &["empty commit message"]);
    assert_eq!(file, "[redacted]");
}

#[test]
fn a_child_in_the_background_neither_blocks_the_call_nor_outlives_us() {
    let mut project = project();
    let leaving = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let results = run(
        &mut project,
        [
            "sleep 600 & echo $! > one; echo ready",
            &format!("{leaving} sleep 600 & echo $! > two; echo ready"),
        ],
    );
    results.iter().for_each(|result| assert_has(result, &["ready", "background task"]));
    wait_until("both have ended", || !project.is_running("one") && !project.is_running("two"));
}

#[test]
fn a_timeout_gives_the_output_so_far_and_a_cancel_ends_the_whole_tree() {
    let mut project = project();
    let [timed_out, _, state] = results_of(
        &mut project,
        [
            (
                "run_command",
                json!({"command": "echo begun; sh -c 'echo $$ > pid; exec sleep 600'", "timeout": 1}),
            ),
            ("background_tasks", json!({"operation": "cancel"})),
            (
                "run_command",
                json!({"command": "while ps -o stat= -p $(cat pid) | grep -qv Z; do sleep 0.01; done; echo gone", "timeout": 30}),
            ),
        ],
    );
    assert_has(&timed_out, &["begun", "not ended after 1 s"]);
    assert_eq!(state, "gone\n");
}

#[test]
fn long_output_keeps_its_head_and_tail_and_is_capped_on_disk() {
    let mut project = project();
    let [result] =
        run(&mut project, ["echo first; head -c 50000000 /dev/zero | tr '\\0' x; echo last"]);
    assert!(result.len() < 25_000 && result.starts_with("first\n") && result.ends_with("xlast\n"));
    assert_has(&result, &["49976011 bytes left out", "The first 16 MiB are in"]);
    assert_eq!(project.sh("cat ~/.codeauto/tool-results/* | wc -c").trim(), (16 << 20).to_string());
}

#[test]
fn every_command_starts_in_the_workspace_unless_it_says_otherwise() {
    let mut project = project();
    let [_, next, vanished, direct] = results_of(
        &mut project,
        [
            ("run_command", json!({"command": "mkdir out; cd out; mv ../out ../moved"})),
            ("run_command", json!({"command": "pwd"})),
            ("run_command", json!({"command": "touch x", "cwd": "out"})),
            ("run_command", json!({"command": "printf", "args": ["%s", "$HOME; a b"]})),
        ],
    );
    assert_eq!(next.trim_end(), project.path("").to_string_lossy());
    assert_has(&vanished, &["does not exist, so nothing was run"]);
    assert_eq!(direct, "$HOME; a b");
}

#[test]
fn a_background_task_can_be_inspected_and_cancelled() {
    let mut project = project();
    let server = project.use_server(Server::answering(|request| {
        let results = request.results();
        let task = |operation| {
            call(
                "background_tasks",
                json!({"operation": operation, "task_id": &results[0][24..32]}),
            )
        };
        match results.last() {
            None => call(
                "run_command",
                json!({"command": "echo ser''ving; sleep 600", "background": true}),
            ),
            Some(result) if result.contains("cancelled") => say("ok"),
            Some(result) if result.contains("running") && result.contains("serving") => {
                task("cancel")
            }
            Some(_) => task("inspect"),
        }
    }));
    project.run(BYPASS).succeeded();
    assert_has(&server.last_request().results().concat(), &["serving\n", "cancelled: echo"]);
}

#[test]
fn commands_end_even_when_we_are_killed() {
    let mut project = project();
    let _server = project.serve([shell("echo $$ > p; mv p pid; sleep 600")]);
    let mut child = project.command(BYPASS).spawn().unwrap();
    wait_until("the command runs", || project.has("pid"));
    child.kill().and(child.wait()).unwrap();
    wait_until("the command has ended", || !project.is_running("pid"));
}
