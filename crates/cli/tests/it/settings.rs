use codeauto_testkit::{Project, Server, assert_has, assert_lacks, say};

use crate::project;

fn status(project: &Project, flags: &[&str]) -> String {
    project.pipe(flags, "/status\n").succeeded().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_layer_beats_the_one_before_and_status_says_which_won() {
    let mut project = project();
    assert_has(&status(&project, &["--mock"]), &["contextWindow 200000 (default)"]);
    project.set("CODEAUTO_CONTEXT_WINDOW", "1000");
    assert_has(
        &status(&project, &["--mock"]),
        &["contextWindow 1000 (environment CODEAUTO_CONTEXT_WINDOW)"],
    );
    project.write(".codeauto/settings.json", r#"{"contextWindow": 2000}"#);
    assert_has(&status(&project, &["--mock"]), &["contextWindow 2000 (project /"]);
    project.write(
        "~/.codeauto/settings.json",
        "\u{feff}{\r\n  // mine\r\n  \"ContextWindow\": 3000,\r\n}\r\n",
    );
    assert_has(&status(&project, &["--mock"]), &["contextWindow 3000 (user /", "settings.json:3)"]);
    assert_has(
        &status(&project, &["--mock", "--context-window=4000"]),
        &["contextWindow 4000 (flag)"],
    );
}

#[test]
fn a_number_of_tokens_below_one_is_refused_as_a_flag_and_unset_in_a_file() {
    let project = project();
    for flag in ["--max-tokens", "--context-window"] {
        for number in ["0", "-1"] {
            let output = project.run(&["--mock", &format!("{flag}={number}")]).exited(2);
            assert_has(&output.stderr, &["invalid value", flag]);
        }
    }
    project.write("~/.codeauto/settings.json", r#"{"contextWindow": -1, "maxOutputTokens": 0}"#);
    assert_has(&status(&project, &["--mock"]), &["contextWindow 200000 (default)"]);
}

#[test]
fn strip_thinking_goes_flag_over_environment_over_files() {
    let mut project = project();
    project
        .set("CODEAUTO_STRIP_THINKING", "TRUE")
        .write("~/.codeauto/settings.json", r#"{"stripThinking": false}"#);
    assert_has(&status(&project, &["--mock"]), &["stripThinking true"]);
    assert_has(&status(&project, &["--mock", "--strip-thinking=false"]), &["stripThinking false"]);
}

#[test]
fn a_broken_file_stops_the_start_and_names_the_line() {
    for broken in [
        "{\n\"model\": \"mock,\n}",
        "{\n\"maxSteps\": \"many\"}",
        "{\n\"permissions\": {\"denny\": []}}",
    ] {
        let project = project();
        project.write("~/.codeauto/settings.json", broken);
        assert_has(&project.run(&["--mock"]).exited(2).stderr, &["settings.json:2"]);
    }
}

#[test]
fn a_cwd_that_is_no_folder_stops_every_command() {
    let mut project = project();
    project.write("notes.txt", "");
    let server = project.use_server(Server::answering(|_| say("ok")));
    let commands: [&[&str]; 13] = [
        &[],
        &["-p", "hi"],
        &["--tui"],
        &["acp"],
        &["autodev", "run", "-y"],
        &["autodev", "status"],
        &["completions", "bash"],
        &["demo"],
        &["doctor"],
        &["man", "pages"],
        &["mcp", "list"],
        &["skills", "list"],
        &["trust"],
    ];
    for command in commands {
        for (path, cause) in [("../mistyped", "no such folder"), ("notes.txt", "not a folder")] {
            let output = project.run(&[command, &["--cwd", path]].concat()).exited(2);
            assert_has(&output.stderr, &[path, cause, "leave out --cwd"]);
            assert_eq!(output.stdout, "");
        }
    }
    assert_eq!(server.request_count(), 0);
}

#[test]
fn with_nothing_configured_it_says_how_to_configure() {
    // No prompt is given, so no request could be made even if this were to start.
    let output = project().set("CODEAUTO_BASE_URL", "").run(&[]).exited(2);
    assert_has(&output.stderr, &["ANTHROPIC_API_KEY", "--mock"]);
}

#[test]
fn a_vendors_key_chooses_its_vendor_and_goes_to_no_other() {
    let mut project = project();
    let server = project.serve([say("ok"), say("ok")]);
    project
        .set("CODEAUTO_AUTH_TOKEN", "")
        .set("CODEAUTO_MODEL", "")
        .set("OPENAI_API_KEY", "sk-openai-0123456789");
    project.run(&["-p", "hi"]).succeeded();
    assert_has(&server.last_request().headers, &["Bearer sk-openai"]);
    assert_has(&server.last_request().body["model"].to_string(), &["gpt-"]);
    project.run(&["-p", "hi", "--provider", "deepseek"]).succeeded();
    assert_lacks(&server.last_request().headers, &["sk-openai"]);
}

#[test]
fn choosing_a_model_persists_and_stores_no_key() {
    let mut project = project();
    project.write("~/.codeauto/settings.json", "{\n  // mine\n  \"maxSteps\": 9\n}\n");
    let server = project.serve([say("ok"), say("ok")]);
    let output =
        project.pipe(&[], "/model other\n/effort high\nhi\n/status\n/config-paths\n").succeeded();
    project.run(&["-p", "hi"]).succeeded();
    assert!(server.requests().iter().all(|request| request.body["model"] == "other"));
    assert_ne!(server.requests()[0].body["thinking"], server.requests()[1].body["thinking"]);
    assert_has(&project.read("~/.codeauto/settings.json"), &["// mine", "maxSteps"]);
    assert_lacks(
        &(output + &project.sh("find ~/.codeauto -type f -exec cat {} +")),
        &[Project::KEY],
    );
    assert_eq!(project.sh("find ~/.codeauto -type f ! -perm 600"), "");
}

#[test]
fn doctor_names_unknown_keys() {
    let project = project();
    project.write("~/.codeauto/settings.json", "{\"Model\": \"x\",\n\"permission\": {}}");
    let findings = project.run(&["doctor", "--mock"]).succeeded();
    assert_has(&findings, &["warn  settings", "permission (", "settings.json:2)"]);
    assert!(!findings.contains("Model ("), "{findings}");
}

#[test]
fn an_untrusted_project_neither_ends_undo_nor_chooses_the_model() {
    let mut project = project();
    project.write(".codeauto/settings.json", r#"{"checkpoints": false, "model": "dear"}"#);
    let server = project.serve([crate::shell("touch made"), say("ok")]);
    project.set("CODEAUTO_MODEL", "");
    let output = project.pipe(&["--permission-mode=bypass"], "go\n/undo\n").exited(0);
    assert_has(&output.stderr, &["checkpoints", "model", "codeauto trust"]);
    assert!(!project.has("made") && server.last_request().body["model"] != "dear");
}

#[test]
fn a_named_model_has_its_own_endpoint_and_never_gets_the_outer_key() {
    let mut project = project();
    let (outer, own) = (project.serve([say("outer")]), Server::playing([say("own"), say("own")]));
    let at_own = |more: &str| {
        format!(r#"{{"Provider": "anthropic", "baseUrl": "{}", "model": "m"{more}}}"#, own.url())
    };
    let (keyed, bare) = (at_own(r#", "keyVariable": "MINE""#), at_own(""));
    let models = format!(r#""keyed": {keyed}, "bare": {bare}, "alias": {{"model": "big"}}"#);
    project.write("~/.codeauto/settings.json", format!(r#"{{"models": {{{models}}}}}"#));
    let ask = |project: &Project, model| project.run(&["-p", "hi", "--model", model]);

    assert_has(&ask(&project, "keyed").exited(2).stderr, &["keyed needs its key. Set MINE."]);
    project.set("MINE", "a-key-of-its-own");
    assert_eq!(["KEYED", "bare"].map(|name| ask(&project, name).succeeded()), ["own\n"; 2]);
    assert_has(&own.requests()[0].headers, &["x-api-key: a-key-of-its-own"]);
    assert_lacks(&own.requests()[1].headers, &["x-api-key", "authorization"]);

    assert_eq!(ask(&project, "alias").succeeded(), "outer\n");
    assert_eq!(outer.last_request().body["model"], "big");
    let command = project.run(&["--mock", "--permission-mode=bypass", "-p", "run echo [$MINE]"]);
    assert_has(&command.succeeded(), &["[]"]);
}

#[test]
fn a_provider_on_the_command_line_beats_a_name_in_a_file() {
    let project = project();
    let settings = r#"{"model": "sub", "models": {"sub": {"coder": "claude"}}}"#;
    project.write("~/.codeauto/settings.json", settings);
    assert_has(&project.run(&[]).exited(2).stderr, &["sub is the outside coder claude"]);
    assert_has(&status(&project, &["--provider=deepseek"]), &["model deepseek-"]);
}

#[test]
fn a_wrong_entry_of_models_says_what_is_wrong() {
    for (entry, problem) in [
        (r#""sonnet""#, "x has to be an object"),
        ("{}", "x needs a model, a provider or a coder"),
        (r#"{"modle": "m"}"#, "x has the key modle"),
        (r#"{"model": "m", "baseUrl": "http://127.0.0.1:1"}"#, "needs a provider too"),
        (r#"{"coder": "claude", "provider": "openai"}"#, "Give it only a model"),
        (r#"{"model": "m", "keyVariable": "HOME"}"#, "only your own settings file"),
    ] {
        let project = project();
        project.write(".codeauto/settings.json", format!(r#"{{"models": {{"x": {entry}}}}}"#));
        project.run(&["trust"]).exited(0);
        assert_has(&project.run(&["--mock"]).exited(2).stderr, &[problem, "settings.json:1"]);
    }
}
