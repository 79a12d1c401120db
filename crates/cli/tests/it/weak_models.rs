//! What keeps a model on its way, and what stops one that has lost it.

use codeauto_testkit::{Project, Reply, Server, assert_has, assert_lacks, call, json, say};

use crate::{BYPASS, project, results_of, shell};

const WRITE: &str = r#"<tool_call>{"name": "write_file", "arguments": {"path": "a.txt", "content": "好"}}</tool_call>"#;

/// llama.cpp with a template that has no tools.
fn without_tools(project: &mut Project, replies: impl IntoIterator<Item = Reply>) -> Server {
    let props = json!({"chat_template_caps": {"supports_tools": false}});
    project.use_server(Server::playing(replies).with_page("/props", props))
}

#[test]
fn the_same_call_with_the_same_result_gets_a_nudge_and_then_ends_the_turn() {
    let mut project = project();
    let server = project.use_server(Server::answering(|_| call("list_files", json!({}))));
    assert_has(&project.run(BYPASS).exited(1).stderr, &["the same calls"]);
    let is_nudged =
        server.requests().into_iter().map(|request| request.text().contains("repeating yourself"));
    assert_eq!(Vec::from_iter(is_nudged), [false, false, false, true, true, true, true]);

    let count = || shell("echo x >> count; wc -l count");
    let server = project.serve(std::iter::repeat_with(count).take(9).chain([say("done")]));
    project.run(BYPASS).succeeded();
    assert_lacks(&server.last_request().text(), &["repeating yourself"]);
}

#[test]
fn a_stop_hook_that_always_blocks_ends_the_turn() {
    let mut project = project();
    let hooks =
        json!({"Stop": [{"hooks": [{"type": "command", "command": "date +%N >&2; exit 2"}]}]});
    project.write("~/.codeauto/settings.json", json!({"hooks": hooks}).to_string());
    let server = project.use_server(Server::answering(|_| say("Done.")));
    assert_has(&project.run(BYPASS).exited(1).stderr, &["keeps blocking"]);
    assert_eq!(server.request_count(), 6);
}

#[test]
fn a_call_written_as_text_is_no_answer() {
    let mut project = project();
    let server = project.serve([say(WRITE), say("Sorry.")]);
    assert_eq!(project.run(BYPASS).succeeded(), "Sorry.\n");
    assert_has(&server.last_request().text(), &["Nothing was run"]);

    let _server = project.use_server(Server::answering(|_| say(WRITE)));
    assert_has(&project.run(BYPASS).exited(1).stderr, &["--tool-calls text"]);
    assert!(!project.has("a.txt"));
}

#[test]
fn a_server_that_drops_tools_gets_a_few_as_text_which_pass_the_same_gate() {
    let mut project = project();
    project.set("CODEAUTO_PROVIDER", "llama.cpp");
    let server = without_tools(&mut project, [say(WRITE), say("No."), say(WRITE), say("Yes.")]);
    assert_has(&project.run(&["-p", "go"]).stderr, &["drops tools"]);
    assert!(!project.has("a.txt"));
    assert_eq!(project.run(BYPASS).stdout, "Yes.\n");
    assert_eq!(project.read("a.txt"), "好");

    let request = server.last_request();
    assert!(request.tool_names().is_empty() && request.tokens() < 1_000);
    assert_has(&request.body.to_string(), &["- write_file(", "<tool_response>"]);
}

#[test]
fn dropped_tools_are_noticed_by_the_count_of_tokens() {
    let mut project = project();
    project.set("CODEAUTO_PROVIDER", "openai");
    let _server =
        without_tools(&mut project, [say("I would.").counting(450), say(WRITE), say("Done.")]);
    assert_eq!(project.run(BYPASS).stdout, "Done.\n");
    assert!(project.has("a.txt"));

    let _server = project.serve([say("I would.").counting(450)]);
    assert_has(&project.run(BYPASS).stderr, &["too few tokens", "--tool-calls text"]);
}

#[test]
fn doctor_says_what_became_of_a_tool() {
    let mut project = project();
    for (reply, finding) in [
        (call("read_file", json!({"path": "notes.txt"})), "can call them"),
        (say(WRITE), "writes its calls as text"),
        (say("Gladly."), "answered in words"),
    ] {
        let server = project.serve([reply]);
        assert_has(&project.run(&["doctor"]).stdout, &[finding]);
        assert_eq!(server.last_request().tool_names(), ["read_file"]);
    }
    let _server = without_tools(&mut project, [say("Gladly.")]);
    assert_has(&project.run(&["doctor"]).stdout, &["the server drops them"]);
}

#[test]
fn a_begin_patch_is_applied_however_it_comes() {
    let patch = "*** Begin Patch\n*** Update File: src/a.py\n*** Move to: src/b.py\n@@ def two():\n-    return 0\n+    return 2\n\
        *** Add File: src/new.txt\n+好\n*** Delete File: src/old.txt\n*** End Patch";
    let in_src = patch.replace("src/", "");
    for call in [
        ("patch_file", json!({"patch": patch})),
        ("apply_patch", json!({"input": patch})),
        ("run_command", json!({"command": format!("apply_patch '{patch}'")})),
        ("run_command", json!({"command": format!("bash -lc 'apply_patch <<EOF\n{patch}\nEOF'")})),
        ("patch_file", json!({"patch": patch.replace("def two():", "def two @@")})),
        ("patch_file", json!({"patch": patch.replace("def two():", "-4,1 +4,1 @@")})),
        (
            "run_command",
            json!({"command": format!("cd src && apply_patch <<'EOF'\n{in_src}\nEOF\n")}),
        ),
    ] {
        let mut project = project();
        project.write("src/a.py", "def one():\r\n    return 0\r\ndef two():\r\n    return 0\r\n");
        project.write("src/old.txt", "old\n");
        let [result] = results_of(&mut project, [call]);
        assert_eq!(project.sh("ls src; cat src/new.txt"), "b.py\nnew.txt\n好", "{result}");
        assert_eq!(
            project.read("src/b.py"),
            "def one():\r\n    return 0\r\ndef two():\r\n    return 2\r\n"
        );
    }
}

#[test]
fn a_patch_through_the_shell_meets_the_rules_for_edits() {
    let mut project = project();
    let patch = "apply_patch <<EOF\n*** Begin Patch\n*** Add File: a.txt\n+a\n*** End Patch\nEOF";
    let server = project.serve([shell(patch), say("ok")]);
    project.run(&[BYPASS, &["--deny", "Edit(a.txt)"]].concat());
    assert_has(&server.last_request().last_result(), &["Edit(a.txt)"]);
    assert!(!project.has("a.txt"));
}

#[test]
fn the_model_hears_of_broken_syntax_and_of_the_nearest_names() {
    let mut project = project();
    project.write("src/parser.py", "a = 1\nb = f(2)\n");
    let edit = |old, new| json!({"path": "src/parser.py", "oldText": old, "newText": new});
    let [sound, broken, misplaced, mistyped] = results_of(
        &mut project,
        [
            ("edit_file", edit("1", "3")),
            ("edit_file", edit("f(2)", "f(2")),
            ("read_file", json!({"path": "parser.py"})),
            ("list_files", json!({"path": "scr"})),
        ],
    );
    assert_lacks(&sound, &["parse:"]);
    assert_has(&broken, &["src/parser.py does not seem to parse: see line 2"]);
    assert_has(&misplaced, &["nearest names are: src/parser.py"]);
    assert_has(&mistyped, &["nearest names are: src"]);
}

#[test]
fn the_prompt_says_where_the_model_is_and_what_it_may_do() {
    let mut project = project();
    project.write("a.txt", "a").commit_all().sh("git switch -qc topic; echo b > a.txt");
    let server = project.serve([say("ok")]);
    project.run(&["-p", "hi", "--permission-mode=acceptEdits"]).succeeded();
    let system = server.last_request().body["system"].to_string();
    assert_has(
        &system,
        &["branch topic", "M a.txt", "bash", "edits in the workspace", "Sandbox: "],
    );
}

#[test]
fn a_tool_that_cannot_be_used_is_not_offered_and_an_old_name_still_works() {
    let mut project = project();
    let server = project.serve([say("ok")]);
    project.run(&["-p", "hi", "--no-network", "--permission-mode=plan", "--deny=task"]).succeeded();
    assert_lacks(
        &server.last_request().tool_names().join(" ").replace("background_tasks", ""),
        &["ask_user", "load_skill", "web_", "write_file", "modify_file", "task"],
    );
    results_of(&mut project, [("modify_file", json!({"path": "a.txt", "content": "a"}))]);
    assert_eq!(project.read("a.txt"), "a");
}
