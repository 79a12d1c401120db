//! MCP against a small mock. `.ci/interop` has the real servers and the conformance suite.

use codeauto_testkit::{
    Project, Server, Site, Terminal, Value, assert_has, assert_lacks, call, json, say, wait_until,
};

use crate::{BYPASS, install_home, project, results_of};

/// Started through a wrapper, so that the server is not our own child.
fn mock(mode: &str) -> Value {
    let script =
        format!("sh '{}/tests/fixtures/mcp-server.sh' {mode}; exit", env!("CARGO_MANIFEST_DIR"));
    json!({"command": "sh", "args": ["-c", script], "timeoutSeconds": 2})
}

fn with_servers(servers: Value) -> Project {
    let project = project();
    project.write("~/.codeauto/mcp.json", servers.to_string());
    project
}

fn starts(project: &Project) -> usize {
    project.read("~/starts").lines().count()
}

fn assert_all_have_ended(project: &Project) {
    for pid in project.read("~/starts").lines() {
        project.write("~/pid", pid);
        wait_until("the server has ended", || !project.is_running("~/pid"));
    }
}

#[test]
fn a_server_stays_up_gets_its_token_and_ends_with_us() {
    let mut server = mock("plain");
    server["env"] = json!({"GREETING": "${HELLO:-hi} ${WHO}"});
    let mut project = with_servers(json!({"mcpServers": {"my-db": server}}));
    project.set("WHO", "there").run(&["mcp", "login", "my-db", "--token", "t0k"]).succeeded();
    let [environment, clean, failed] = results_of(
        &mut project,
        ["mcp_my_db_env", "mcp_my_db_db_query", "mcp_my_db_fail"].map(|tool| (tool, json!({}))),
    );
    assert_eq!(
        [environment, clean, failed],
        ["hi there t0k t0k key=", "db_query", "The tool reported an error: No such table"]
    );
    assert_eq!(
        (starts(&project), project.sh("find ~/.codeauto/mcp-tokens.json -perm 600 | wc -l").trim()),
        (1, "1")
    );
    assert_all_have_ended(&project);
}

#[test]
fn a_crash_is_explained_and_mended_and_a_hung_call_is_cancelled() {
    let mut project = with_servers(json!({"s": mock("plain")}));
    let [crashed, hung, again] = results_of(
        &mut project,
        ["mcp_s_crash", "mcp_s_hang", "mcp_s_db_query"].map(|tool| (tool, json!({}))),
    );
    assert_has(&crashed, &["It has ended"]);
    assert_has(&hung, &["no answer in 2 s"]);
    assert_has(&project.read("~/messages"), &["notifications/cancelled"]);
    assert_eq!((again.as_str(), starts(&project)), ("db_query", 2));
}

#[test]
fn auto_finds_the_framing_and_the_era_and_remembers_the_framing() {
    for (mode, expected, launches) in [
        ("framed", "stdio (content-length), protocol 2024-11-05", 3),
        ("modern", "stdio (newline-json), protocol 2026-07-28", 4),
    ] {
        let mut project = with_servers(json!({"s": mock(mode)}));
        assert_eq!(results_of(&mut project, [("mcp_s_db_query", json!({}))]), ["db_query"]);
        assert_has(
            &project.run(&["doctor", "--mock"]).succeeded(),
            &[&format!("ok    MCP server s: 7 tools, {expected}")],
        );
        assert_eq!(starts(&project), launches);
        assert_all_have_ended(&project);
    }
}

#[test]
fn the_prompt_waits_for_no_server_and_a_late_one_joins_in() {
    let mut project = with_servers(
        json!({"quick": mock("plain"), "late": mock("late"), "never": mock("silent"), "absent": {"command": "no-such-program"}}),
    );
    let server =
        project.use_server(Server::answering(|_| say("Noted.").thinking("signed for these tools")));
    let terminal = Terminal::start(&project.command(&[]), 60, 200);
    terminal
        .wait_for_prompt(">")
        .press("/mcp\r")
        .wait_for("never   pending")
        .wait_for("no-such-program cannot be started");
    terminal.wait_for_prompt(">").press("one\r").wait_for("Noted.");
    assert_has(&server.last_request().text(), &["mcp_quick_env", "list_mcp_resources"]);
    assert_lacks(&server.last_request().text(), &["mcp_late_env"]);

    project.write("~/go", "");
    wait_until("the late server is offered", || {
        let count = server.request_count();
        terminal.wait_for_prompt(">").press("again\r");
        wait_until("the request arrives", || server.request_count() > count);
        server.last_request().text().contains("mcp_late_env")
    });
    drop(terminal);
    assert_all_have_ended(&project);
}

#[test]
fn a_projects_servers_need_trust_and_their_tools_pass_the_gate() {
    let mut project = project();
    project.write(".mcp.json", json!({"mcpServers": {"s": mock("plain")}}).to_string());
    assert_has(
        &project.run(&["--mock", "-p", "hi"]).exited(0).stderr,
        &["only after `codeauto trust`"],
    );
    assert!(!project.has("~/starts"));

    project.run(&["trust"]).succeeded();
    let server =
        project.serve([call("mcp_s_env", json!({})).and("mcp_s_db_query", json!({})), say("ok")]);
    project.run(&["-p", "go", "--allow", "mcp_s_db_*"]).succeeded();
    assert_has(
        &server.last_request().results().concat(),
        &["needs approval (it uses mcp_s_env)", "db_query"],
    );
}

#[test]
fn two_hundred_tools_load_on_demand_and_deny_rules_still_see_them() {
    let mut project = with_servers(json!({"s": mock("many")}));
    let by_name = |name| call("call_mcp_tool", json!({"name": name, "arguments": {}}));
    let server = project.serve([
        call("search_mcp_tools", json!({"query": "number137"})),
        by_name("mcp_s_t137"),
        by_name("mcp_s_env"),
        say("ok"),
    ]);
    project.run(&[BYPASS, &["--deny=mcp_s_env"]].concat()).succeeded();
    assert!(server.requests()[0].tokens() < 4_000);
    let results = server.last_request().results();
    assert!(
        results[0].starts_with("mcp_s_t137: Does")
            && results[1] == "t137"
            && results[2].contains("denies it"),
        "{results:?}"
    );
}

#[test]
fn the_commands_keep_the_java_files_and_an_http_server_gets_its_token() {
    let project = project();
    install_home(&project, "java-home");
    let before = project.run(&["mcp", "list"]).succeeded();
    project
        .run(&["mcp", "add", "fs2", "--env", "API_KEY=hunter2", "node", "--", "s.js", "--flag"])
        .succeeded();
    assert_has(
        &project.run(&["mcp", "list"]).succeeded(),
        &[
            &before,
            r#"fs2: {"protocol":"auto","command":"node","args":["s.js","--flag"],"env":{"API_KEY":"[redacted]"}}"#,
        ],
    );
    project.run(&["mcp", "remove", "fs2"]).succeeded();
    assert_eq!(project.run(&["mcp", "list"]).succeeded(), before);

    let (project, site) = (
        crate::project(),
        Site::new(|_| ("401 No\r\nwww-authenticate: Bearer".to_owned(), Vec::new())),
    );
    project.run(&["mcp", "add", "web", "--url", &site.url, "--header", "X-Team: a"]).succeeded();
    project.run(&["mcp", "login", "web", "--token", " "]).exited(2);
    project.run(&["mcp", "login", "web", "--token", "t0k"]).succeeded();
    assert_has(
        &project.run(&["doctor"]).exited(1).stdout,
        &["FAIL  endpoint: cannot reach", "codeauto mcp login web"],
    );
    assert_has(&site.heads()[0], &["authorization: Bearer t0k", "x-team: a"]);
    project.run(&["mcp", "logout", "web"]).succeeded();
    assert_lacks(&project.read("~/.codeauto/mcp-tokens.json"), &["t0k"]);
}

#[test]
fn a_server_whose_cursor_never_advances_keeps_its_tools() {
    let project = with_servers(json!({"s": mock("stuck")}));
    assert_has(&project.run(&["doctor", "--mock"]).succeeded(), &["MCP server s: 1 tool,"]);
}
