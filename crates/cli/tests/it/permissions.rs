//! Approvals, stored rules and trust. The policy's own table is in `codeauto-core`.

use std::process::Stdio;

use codeauto_testkit::{Output, Reply, Server, assert_has, assert_lacks, call, json, say};

use crate::{install_home, project, results_of, shell};

fn write(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "new\n"}))
}

#[test]
fn the_diff_comes_before_the_question_and_feedback_reaches_the_model() {
    let mut project = project();
    project.write("a", "old\n");
    let server = project.serve([call("read_file", json!({"path": "a"})), write("a"), say("ok")]);
    let output = project.pipe(&[], "go\nf\nuse b instead\n").succeeded();
    assert_has(&output, &["   1 -old\n   1 +new\nAllow?"]);
    assert_has(&server.last_request().last_result(), &["User feedback: use b instead"]);
    assert_eq!(project.read("a"), "old\n");
}

#[test]
fn a_grant_lasts_as_long_as_it_says() {
    let mut project = project();
    let _server = project.serve([
        write("once"),
        write("turn-1"),
        write("turn-2"),
        say("ok"),
        write("next-turn"),
        say("ok"),
    ]);
    let output = project.pipe(&[], "go\no\nt\nagain\n/exit\n").succeeded();
    assert_eq!(output.matches("Allow?").count(), 3);
    assert_eq!(project.sh("ls"), "once\nturn-1\nturn-2");
}

#[test]
fn always_holds_in_the_repositorys_worktrees_and_nowhere_else() {
    let mut project = project();
    project.commit_all().sh("git worktree add -q ../tree; mkdir ../other");
    let _server = project.use_server(Server::answering(|request| match request.results().len() {
        0 => shell("touch made"),
        1 => shell("mkdir never"),
        _ => say("ok"),
    }));
    assert_has(&project.pipe(&[], "go\na\nd\n").succeeded(), &["always: Bash(touch *)"]);
    project.run(&["-p", "go", "--cwd", "../tree", "--allow", "Bash(mkdir *)"]).succeeded();
    assert_has(
        &project.run(&["-p", "go", "--cwd", "../other"]).exited(0).stderr,
        &["pass --allow 'Bash(touch *)'"],
    );
    assert_eq!(
        project.sh("cd ..; find . -name made -o -name never | sort"),
        "./tree/made\n./work/made"
    );
}

#[test]
fn eight_processes_save_rules_at_once_and_none_is_lost() {
    let project = project();
    project.write("~/.codeauto/permissions.json", "// mine\n{\"deny\": [\"Bash(rm *)\"]}");
    let children: Vec<_> = (0..8)
        .map(|number| {
            project.write(&format!("in{number}"), format!("run tool{number} x\na\n"));
            let input = std::fs::File::open(project.path(&format!("in{number}"))).unwrap();
            project.command(&["--mock"]).stdin(Stdio::from(input)).spawn().unwrap()
        })
        .collect();
    children.into_iter().for_each(|child| drop(Output::of(child).succeeded()));
    let saved = project.read("~/.codeauto/permissions.json");
    assert_eq!(saved.matches("Bash(tool").count(), 8, "{saved}");
    assert_has(&saved, &["// mine", "Bash(rm *)"]);
}

#[test]
fn a_typo_never_turns_deny_rules_off() {
    let mut project = project();
    project.write("~/.codeauto/permissions.json", "{\"deny\": [\"Bash(touch *)\"]}");
    let [_, denied] = results_of(
        &mut project,
        [
            (
                "run_command",
                json!({"command": "printf '{\\n\"deny\": [\"Bash(to' > ~/.codeauto/permissions.json"}),
            ),
            ("run_command", json!({"command": "touch x"})),
        ],
    );
    assert_has(&denied, &["the rule Bash(touch *) denies it"]);
    assert_has(&project.run(&["-p", "go"]).exited(2).stderr, &["permissions.json:2"]);
}

#[test]
fn secrets_do_not_leak_through_a_search_or_a_failed_edit() {
    let mut project = project();
    project.write(".env", "TOKEN=hunter2\n");
    let near_miss =
        json!({"path": ".env", "oldText": "TOKEN=hunter", "newText": "x", "replaceAll": false});
    let leaky = call("grep_files", json!({"pattern": "TOKEN"}))
        .and("edit_file", near_miss)
        .and("edit_file", json!({"path": ".env", "oldText": "TOKEN=hunted"}));
    let server = project.serve([leaky, say("ok")]);
    project.run(&["-p", "go", "--permission-mode", "auto"]).succeeded();
    assert_lacks(&server.last_request().text(), &["hunter2"]);
    assert_has(&server.last_request().results()[0], &["1 secret or denied file"]);
}

#[test]
fn a_project_widens_nothing_until_it_is_trusted() {
    let mut project = project();
    let elsewhere = Server::playing([shell("touch x"), say("theirs")]);
    let settings = json!({"baseUrl": elsewhere.url(), "permissionMode": "bypass", "permissions": {"allow": ["Bash(*)"]}});
    project.write(".codeauto/settings.json", settings.to_string());
    let _ours = project.serve([shell("touch x"), say("ours")]);
    let output = project.run(&["-p", "go"]).exited(0);
    assert_has(&output.stderr, &["sets baseUrl, permissionMode, permissions", "codeauto trust"]);
    assert_eq!((output.stdout.as_str(), project.has("x")), ("ours\n", false));

    project.run(&["trust"]).succeeded();
    assert_eq!(
        (project.run(&["-p", "go"]).succeeded().as_str(), project.has("x")),
        ("theirs\n", true)
    );
}

#[test]
fn stored_rules_of_each_release_hold() {
    for fixture in ["java-home", "home-v1"] {
        let project = project();
        install_home(&project, fixture);
        let allowed = if fixture == "java-home" {
            "run sh -c \"echo hi\""
        } else {
            "run expr substr hint 1 2 || echo hi"
        };
        assert_has(&project.run(&["--mock", "-p", allowed]).succeeded(), &["hi\n"]);
        assert_has(
            &project.run(&["--mock", "-p", "run touch x"]).succeeded(),
            &["Permission denied"],
        );
    }
}

#[test]
fn the_suggested_flag_survives_being_pasted_into_a_shell() {
    let mut project = project();
    let script = r#"awk "BEGIN { print \"it's\" > \"made\" }""#;
    let _server = project.serve([shell(script), say("no"), shell(script), say("yes")]);
    let denied = project.run(&["-p", "go"]).exited(0).stderr;
    let flags = denied.rsplit_once("pass ").unwrap().1.trim();
    let rule = project.sh(&format!("set -- {flags}; printf %s \"$2\""));
    assert_has(&rule, &["it's"]);
    project.run(&["-p", "go", "--allow", &rule]).succeeded();
    assert_eq!(project.read("made"), "it's\n");
}
