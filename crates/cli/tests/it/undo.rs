use codeauto_testkit::{Project, Server, assert_has, assert_lacks, call, json, say};

use crate::{RESHAPINGS, project, shell};

/// The model runs what the user says, or for `write PATH` writes that file.
fn obedient() -> (Project, Server) {
    let mut project = project();
    let server = project.use_server(Server::answering(|request| {
        let last = request.history().last().unwrap()["content"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .clone();
        match last["text"].as_str().map(|text| (text, text.strip_prefix("write "))) {
            Some((_, Some(path))) => shell("true; :> /dev/null; touch other")
                .and("write_file", json!({"path": path, "content": "agent\n"})),
            Some((script, None)) => call("run_command", json!({"command": script})),
            None => say("done"),
        }
    }));
    (project, server)
}

fn chat(project: &Project, flags: &[&str], lines: &str) -> String {
    let output = project.pipe(&[flags, &["--permission-mode=bypass"]].concat(), lines).exited(0);
    assert_eq!(output.stderr, "");
    output.stdout
}

#[test]
fn undo_covers_commands_outside_git_and_can_be_undone() {
    let (project, _server) = obedient();
    project
        .write("crlf", "a\r\n")
        .write("gone/deep", "x")
        .write("tool", "t")
        .write(".gitattributes", "* text=auto eol=lf");
    let state = || {
        project.sh("find . ! -type d | sort | xargs ls -ld | cut -c1-4; find . -type f | sort | xargs cksum")
    };
    let before = state();
    let output = chat(
        &project,
        &[],
        "echo b >> crlf; rm -r gone; chmod +x tool; mkdir new; ln -s ../tool new/link\nls\n/diff\n",
    );
    assert_has(&output, &["+b\n", "deleted file"]);
    let after = state();
    assert_has(
        &chat(&project, &["--resume"], "/undo\n/diff\n"),
        &["Restored 4 files", "changed no files"],
    );
    assert_eq!(state(), before);
    chat(&project, &["--resume"], "/redo\n");
    assert_eq!(state(), after);
}

#[test]
fn the_users_later_edits_and_their_git_are_left_alone() {
    let (project, _server) = obedient();
    project.sh("seq 20 > far; echo 1 > near; echo 1 > theirs; echo local > .gitignore");
    project.commit_all().write("local", "mine").sh("echo 2 >> theirs; git add theirs");
    let git =
        || project.sh("git for-each-ref; git stash list; git diff --cached; git count-objects");
    let before = git();
    chat(&project, &[], "sed 's/^1$/one/' far > t; mv t far; echo agent > near; : > .gitignore\n");
    project.sh("echo 21 >> far; echo user > near; echo 3 >> theirs");

    assert_has(&chat(&project, &["--resume"], "/undo\n"), &["changed again since:\n  near"]);
    assert_eq!(
        [project.read("far"), project.read("near"), project.read("theirs")],
        [project.sh("seq 21") + "\n", "user\n".into(), "1\n2\n3\n".into()]
    );
    assert_eq!((git(), project.read("local").as_str()), (before, "mine"));
}

#[test]
fn an_ignored_file_that_a_tool_writes_comes_back_too() {
    let (project, _server) = obedient();
    project.write(".gitignore", "*.local").write("old.local", "mine");
    chat(&project, &[], "write old.local\nwrite new.local\n/undo\n/undo\n");
    assert_eq!(project.sh("ls; cat old.local"), "old.local\nmine");
}

#[test]
fn rewind_restores_files_conversation_or_both_and_lasts_through_a_resume() {
    for (what, files, forgets) in
        [("", "one", true), ("files", "one", false), ("conversation", "one three two", true)]
    {
        let (project, server) = obedient();
        assert_has(
            &chat(
                &project,
                &[],
                &format!("touch one\ntouch two\ntouch three\n/rewind\n/rewind 2 {what}\n"),
            ),
            &["  3  touch three"],
        );
        assert_eq!(project.sh("ls | xargs"), files);
        chat(&project, &["--resume"], "true\n");
        assert_eq!(!server.last_request().text().contains("touch two"), forgets, "{what}");
    }
    let (project, server) = obedient();
    chat(&project, &[], "touch one\ntouch two\n/rewind 1\n/redo\ntrue\n");
    assert_eq!(project.sh("ls | xargs"), "one two");
    assert_has(&server.last_request().text(), &["touch one", "touch two"]);
    assert_lacks(&server.last_request().text(), &["took back"]);
}

#[test]
fn undo_turns_files_links_and_folders_back() {
    for (before, change, _) in RESHAPINGS {
        let (project, _server) = obedient();
        let state = || project.sh("find . -type l; find . -type f | sort | xargs -r cksum");
        project.sh(before);
        let before = state();
        chat(&project, &[], &format!("{change}\n"));
        let after = state();
        assert_ne!(after, before);
        chat(&project, &["--resume"], "/undo\n");
        assert_eq!(state(), before, "{change}");
        chat(&project, &["--resume"], "/redo\n");
        assert_eq!(state(), after, "{change}");
    }
}

#[test]
fn a_checkpoint_shares_gits_objects_and_outlasts_them() {
    let (project, _server) = obedient();
    project
        .write("packed", "one\n")
        .write("crlf", "a\r\n")
        .write(".gitattributes", "* text eol=lf");
    project.commit_all().sh("git gc -q; echo two > loose; git add loose");
    chat(&project, &[], "rm packed loose crlf\n");
    let ours = "cd ~/.codeauto/projects/*/snapshots.git/objects";
    assert_eq!(project.sh(&format!("{ours}; find . -name '*.pack' -links 2 | grep -c .")), "1");
    project.sh("rm -rf .git/objects/pack/* .git/objects/??");
    chat(&project, &["--resume"], "/undo\n");
    assert_eq!(
        ["packed", "loose", "crlf"].map(|path| project.read(path)),
        ["one\n", "two\n", "a\r\n"]
    );
}

#[test]
fn undo_removes_nothing_that_it_did_not_see_created_and_names_what_it_cannot_bring_back() {
    let (project, _server) = obedient();
    project
        .write(".gitignore", "密钥\nnotes\ndata/\n")
        .write("密钥", "x")
        .write("notes", "mine\n")
        .write("data/a", "mine\n");
    project.write("大文件", vec![b'x'; 33 << 20]);
    let only_large = chat(&project, &[], "echo small > 大文件\n/undo\n");
    assert_has(&only_large, &["Not brought back", "大文件"]);
    assert_eq!(project.read("大文件"), "small\n");

    let output = chat(
        &project,
        &[],
        ": > .gitignore; echo more | tee -a notes data/a new; rm 密钥\n/undo\n",
    );
    insta::assert_snapshot!("undo_with_losses", output[output.find("Restored").unwrap()..]);
    assert_eq!(project.read("notes") + &project.read("data/a"), "mine\nmore\n".repeat(2));
    assert!(!project.has("new"));
}

#[test]
fn gc_keeps_what_a_session_points_to_unless_it_is_asked() {
    let (project, _server) = obedient();
    project.write("a", "old\n");
    chat(&project, &[], "echo new > a\n");
    let age = || project.sh("find ~/.codeauto/projects -type f -exec touch -t 202001010000 {} +");
    age();
    project.run(&["gc"]).exited(0);
    chat(&project, &["--continue"], "/undo\n");
    assert_eq!(project.read("a"), "old\n");

    age();
    project.run(&["gc", "--older-than=30"]).exited(0);
    assert_has(&project.pipe(&["--continue"], "/redo\n").stderr, &["have been removed"]);
    assert_eq!(project.read("a"), "old\n");

    project.sh("cd ~/.codeauto/projects/*/snapshots.git/objects; dd if=/dev/null of=large bs=1 seek=1073741824 2> /dev/null");
    let output = project.pipe(&["--permission-mode=bypass"], "touch b\ntouch c\n");
    assert_eq!(output.stderr.matches("codeauto gc").count(), 1);
}
