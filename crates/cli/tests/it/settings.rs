use codeauto_testkit::{Project, assert_has, assert_lacks, say};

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
