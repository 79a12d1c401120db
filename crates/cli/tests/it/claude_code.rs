//! A set-up that was made for Claude Code works where it lies.

use codeauto_testkit::{Project, Server, Value, assert_has, call, json, say};

use crate::{BYPASS, project, results_of, shell};

const PROJECT: &str = ".claude/settings.json";
const USER: &str = "~/.claude/settings.json";

fn with_settings(file: &str, settings: Value) -> Project {
    let project = project();
    project.write(file, settings.to_string());
    project
}

fn before_calls(matcher: &str, handler: Value) -> Value {
    json!({"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [handler]}]}})
}

fn run(command: &str) -> (&'static str, Value) {
    ("run_command", json!({"command": command}))
}

fn write(path: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": "a"}))
}

/// What the model gets for one call, in the mode that the settings give.
fn result_of(project: &mut Project, (name, input): (&str, Value)) -> String {
    let server = project.serve([call(name, input), say("done")]);
    project.run(&["-p", "go"]).exited(0);
    server.last_request().last_result()
}

#[test]
fn what_their_rules_forbid_is_refused_from_each_file_and_without_trust() {
    let forbidden = [
        ("Edit(/gen/**)", write("gen/a/b.txt")),
        ("MultiEdit(*.lock)", write("sub/x.lock")),
        ("Read(notes.txt)", ("read_file", json!({"path": "sub/notes.txt"}))),
        ("Grep", ("grep_files", json!({"pattern": "a"}))),
        ("Task", ("task", json!({"prompt": "a"}))),
        ("Agent(Explore)", ("task", json!({"prompt": "a"}))),
        ("Skill(deploy *)", ("load_skill", json!({"name": "deploy"}))),
        ("WebSearch(*)", ("web_search", json!({"query": "a"}))),
        ("Bash(echo * | sh)", run("cd . && echo true|sh")),
        ("Bash(echo *|sh*)", run("bash -c 'echo true | sh'")),
        ("Bash(.venv/bin/*)", run(".venv/bin/pip list")),
    ];
    let files = [PROJECT, ".claude/settings.local.json", USER];
    for ((rule, call), file) in forbidden.into_iter().zip(files.into_iter().cycle()) {
        let mut project = with_settings(file, json!({"permissions": {"deny": [rule]}}));
        let [refused, other] = results_of(&mut project, [call, run("echo fine | cat")]);
        assert!(
            refused.starts_with("Permission denied: the rule") && other.trim() == "fine",
            "{rule}: {refused} {other}"
        );
    }
}

#[test]
fn an_mcp_tool_has_their_name_and_a_rule_for_no_tool_is_named() {
    let script = format!("{}/tests/fixtures/mcp-server.sh", env!("CARGO_MANIFEST_DIR"));
    let mut settings = before_calls("mcp__my-db__e.*", json!({"command": "cat >&2; exit 2"}));
    settings["permissions"] = json!({"deny": ["mcp__my-db__db.query", "mcp__my-db__dorp", "Read(*.{a,b})"], "allow": ["mcp__my-db"]});
    let mut project = with_settings(USER, settings);
    project.write(
        "~/.codeauto/mcp.json",
        json!({"my-db": {"command": "sh", "args": [script, "plain"]}}).to_string(),
    );
    assert_has(
        &project.run(&["doctor", "--mock"]).stdout,
        &["can match nothing here: mcp__my-db__dorp, Read(*.{a,b})."],
    );

    let tools = ["mcp_my_db_env", "mcp_my_db_fail"].map(|tool| call(tool, json!({})));
    let server = project.serve(tools.into_iter().chain([say("done")]));
    assert_has(&project.run(&["-p", "go"]).stderr, &["can match nothing here: mcp__my-db__dorp"]);
    let results = server.last_request().results();
    assert_has(&results[0], &[r#""tool_name":"mcp__my-db__env""#]);
    assert_has(&results[1], &["No such table"]);
    let offered = server.last_request().tool_names().join(" ");
    assert_eq!(offered.matches("mcp_my_db_db_query").count(), 1, "{offered}");
}

#[test]
fn a_projects_rights_need_trust_and_keys_that_we_lack_are_named() {
    let permissions = json!({
        "defaultMode": "acceptEdits", "allow": ["Bash(touch:*)", "PowerShell(ls)"], "ask": ["Bash(touch b)"],
        "disableBypassPermissionsMode": "disable",
    });
    let sandbox = json!({"enabled": true, "filesystem": {"denyWrite": ["./kept"]}});
    let mut project = with_settings(
        PROJECT,
        json!({"permissions": permissions, "sandbox": sandbox, "statusLine": {}}),
    );
    let unused = "allow PowerShell(ls), permissions.disableBypassPermissionsMode, sandbox.enabled, statusLine";
    assert_has(
        &project.run(&["-p", "hi", "--mock"]).exited(0).stderr,
        &["only after `codeauto trust`", unused],
    );
    // What would forbid something is named at every start, and the rest once.
    assert_has(
        &project.run(&["-p", "hi", "--mock"]).exited(0).stderr,
        &["not used: permissions.disableBypassPermissionsMode, sandbox.enabled.\n"],
    );
    assert_has(&result_of(&mut project, write("a")), &["needs approval"]);
    assert_has(
        &project.run(&["doctor", "--mock"]).stdout,
        &[".claude/settings.json: read", unused],
    );

    project.run(&["trust"]).succeeded();
    for (call, result) in [
        (write("a"), "Wrote"),
        (run("touch c"), "no output"),
        (run("true && touch b"), "the rule Bash(touch b) asks"),
        (write("kept/a"), "denies it"),
        (write(".claude/settings.local.json"), "needs approval"),
    ] {
        assert_has(&result_of(&mut project, call), &[result]);
    }
    let mut project =
        with_settings(USER, json!({"permissions": {"defaultMode": "bypassPermissions"}}));
    assert_has(&result_of(&mut project, write("a")), &["needs approval"]);
}

#[test]
fn a_hook_with_a_condition_allows_no_more_than_that() {
    let allow = r#"{"hookSpecificOutput": {"permissionDecision": "allow"}}"#;
    let handler = json!({"if": "Bash(touch *)", "command": "printf", "args": ["%s", allow]});
    for file in [USER, "~/.codeauto/settings.json"] {
        let mut project = with_settings(file, before_calls("Bash", handler.clone()));
        project.write("kept", "");
        for command in ["rm kept", "touch a && rm kept", "touch b"] {
            result_of(&mut project, run(command));
        }
        assert_eq!(project.sh("ls"), "b\nkept");
    }
    let mut project = with_settings(
        USER,
        before_calls("", json!({"if": "Bash(git push*)|Edit(*.ts)", "command": "exit 2"})),
    );
    let results =
        results_of(&mut project, [run("cd . && git -C . push"), write("src/a.ts"), write("a.js")]);
    assert_eq!(results.map(|result| result.contains("hook says")), [true, true, false]);
}

#[test]
fn a_hook_gets_the_fields_that_it_reads_and_runs_in_its_project() {
    let handler = json!({"command": "sh", "args": ["${CLAUDE_PROJECT_DIR}/.claude/log.sh"]});
    let mut project = with_settings(PROJECT, before_calls("", handler));
    project.write(".claude/log.sh", "cat >> ~/seen").write("sub/a.txt", "one\n").commit_all();
    project.run(&["trust"]).succeeded();
    assert_has(&project.run(&["doctor", "--mock"]).stdout, &["hooks: PreToolUse `sh`"]);
    let patch = "*** Begin Patch\n*** Update File: a.txt\n-two\n+three\n*** End Patch";
    let edit = call("edit_file", json!({"path": "a.txt", "oldText": "one", "newText": "two"}));
    let _server = project.serve([
        edit,
        call("patch_file", json!({"patch": patch})),
        shell("true"),
        say("ok"),
    ]);
    project.run(&[BYPASS, &["--cwd", "sub"]].concat()).succeeded();
    let seen = project.read("~/seen");
    let seen = seen.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let seen = seen.map(|it| {
        json!([it["tool_name"], it["tool_input"]["old_string"], it["tool_input"]["new_string"]])
    });
    assert_eq!(
        Value::from_iter(seen),
        json!([["Edit", "one", "two"], ["Edit", "two\n", "three\n"], ["Bash", null, null]])
    );
}

#[test]
fn a_guard_that_cannot_run_does_not_let_the_call_through() {
    let mut project = with_settings(USER, before_calls("Bash", json!({"command": "./missing.sh"})));
    let server = project.serve([shell("touch a"), say("ok")]);
    project.run(BYPASS).exited(0);
    assert_has(&server.last_request().last_result(), &["could not check this call"]);
    assert!(!project.has("a"));
}

#[test]
fn a_file_that_is_hidden_from_the_model_does_not_look_changed_to_the_user() {
    let project = with_settings(USER, json!({"permissions": {"deny": ["Read(notes.txt)"]}}));
    project.write("notes.txt", "mine").commit_all();
    assert_has(&project.pipe(&["--mock"], "!git status\n").succeeded(), &["nothing to commit"]);
}

#[test]
fn commands_and_skills_take_their_arguments() {
    let mut project = project();
    project.write(
        ".claude/commands/git/fix.md",
        "Fix $0 for $ARGUMENTS[1], at $5. vec!`x` !`echo here` !`touch a`",
    );
    project.write("~/.claude/commands/review.md", "My own review.");
    project.write(
        ".claude/skills/s/SKILL.md",
        "---\ndescription: S\n---\nRun ${CLAUDE_SKILL_DIR}/go.sh $0",
    );
    let server = project.use_server(Server::answering(|_| say("ok")));
    project.pipe(&[], "/fix #12 'the $0 team'\n/review now\n/s fast\n").exited(0);
    let text = server.last_request().text();
    assert_has(
        &text,
        &[
            "Fix #12 for the $0 team, at $5. vec!`x` here Permission denied",
            "My own review.\n\nARGUMENTS: now",
            "/skills/s/go.sh fast",
        ],
    );
    assert!(!project.has("a"));
}

#[test]
fn a_folders_instructions_and_a_paths_rules_come_once_the_model_works_there() {
    let mut project = project();
    project
        .write(".claude/rules/all.md", "EVERYWHERE")
        .write("api/AGENTS.md", "IN-API")
        .write("web/CLAUDE.md", "IN-WEB");
    project
        .write(".claude/rules/ts/a.md", "---\r\npaths: **/*.{ts,tsx}, docs\r\n---\r\nFOR-TS")
        .write("api/v1/a.ts", "")
        .write("api/b.py", "");
    let read = |path| call("read_file", json!({"path": path}));
    let server = project.serve([read("api/b.py"), read("api/v1/a.ts"), say("ok")]);
    project.run(&["-p", "go"]).succeeded();
    let counts = |text: String| {
        ["EVERYWHERE", "IN-API", "FOR-TS", "IN-WEB"].map(|word| text.matches(word).count())
    };
    let counts = server.requests().into_iter().map(|request| counts(request.body.to_string()));
    assert_eq!(Vec::from_iter(counts), [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]);
}

#[test]
fn a_subagent_has_its_role_its_tools_and_the_projects_instructions() {
    let mut project = project();
    project.write("CLAUDE.md", "HOUSE-RULE");
    project.write(
        ".claude/agents/a.md",
        "---\nname: critic\ndescription: Finds faults\ntools: Read, Grep, Edit\n---\nBe harsh.",
    );
    let task = call("task", json!({"prompt": "Look.", "subagent_type": "critic"}));
    let server = project.serve([task, say("Bad."), say("ok")]);
    project.run(&["-p", "go"]).succeeded();
    let requests = server.requests();
    assert_has(&requests[0].body["system"].to_string(), &["critic: Finds faults"]);
    assert_has(&requests[1].body["system"].to_string(), &["Be harsh.", "HOUSE-RULE"]);
    assert_eq!(requests[1].tool_names(), ["grep_files", "read_file"]);
}

#[test]
fn their_flags_work() {
    let mut project = project();
    project.write("~/other/a", "");
    let other = project.path("~/other").display().to_string();
    let (name, input) = write(&format!("{other}/b"));
    let server = project.serve([
        say("One.").thinking("hm"),
        call(name, input),
        shell("touch c"),
        shell("mkdir d"),
    ]);
    let first = project
        .run(&["-p", "--output-format", "stream-json", "--verbose", "fix the bug"])
        .exited(0)
        .json_lines();
    assert!(first[1]["message"]["content"][0]["signature"].is_string());

    let flags = [
        "--continue",
        "-p",
        "more",
        "--max-turns=3",
        "--verbose",
        "--add-dir",
        &other,
        "--permission-mode=acceptEdits",
    ];
    let more =
        ["--append-system-prompt", "BE-BRIEF", "--allowedTools", "Bash(touch *),Read", "Grep Glob"];
    assert_has(
        &project.run(&[&flags[..], &more].concat()).exited(3).stderr,
        &["[tool] run_command touch c"],
    );
    assert_has(&server.last_request().text(), &["fix the bug", "BE-BRIEF"]);
    assert_eq!([project.has("~/other/b"), project.has("c"), project.has("d")], [true, true, false]);

    assert_has(&project.pipe(&["--mock", "read ~/other/b"], "").stdout, &["[tool] read_file"]);
    assert_has(&project.run(&["doctr"]).exited(2).stderr, &["Did you mean doctor?"]);
    assert_has(
        &project.run(&["--add-dir", "none", "-p", "hi"]).exited(2).stderr,
        &["not a folder"],
    );
}
