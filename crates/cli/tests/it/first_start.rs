//! The first start, `login`, `logout`, and `/model` with another vendor's model.

use codeauto_testkit::{Project, Reply, Terminal, Value, assert_has, assert_lacks, say};

use crate::{project, steady};

fn settings(project: &Project) -> Value {
    serde_json::from_str(&project.read("~/.codeauto/settings.json")).unwrap()
}

fn refusal() -> Reply {
    Reply::error(401, "authentication_error", "invalid key")
}

#[test]
fn a_first_start_asks_tries_and_goes_on_into_the_chat() {
    for flags in [&["你好"][..], &["你好", "--tui"]] {
        let mut project = project();
        let server = project.serve([refusal(), say("Here."), say("你好！")]);
        // This provider has no usual model, so the server's address and the key are not enough.
        project
            .set("CODEAUTO_PROVIDER", "openrouter")
            .set("CODEAUTO_MODEL", "")
            .set("CODEAUTO_AUTH_TOKEN", "");
        let terminal = Terminal::start(&project.command(flags), 30, 80);
        terminal
            .wait_for("It is not shown.")
            .press("sk-wrong\r")
            .wait_for_prompt("?")
            .press("my-model\r");
        terminal.wait_for("Nothing was saved.\nPaste your key");
        assert!(!project.has("~/.codeauto/settings.json"));
        terminal
            .press(Project::KEY)
            .press("\r")
            .wait_for_prompt("?")
            .press("my-model\r")
            .wait_for("你好！");
        assert_lacks(&terminal.text(), &[Project::KEY, "sk-wrong"]);
        if flags.len() == 1 {
            terminal.wait_for_prompt(">");
            insta::assert_snapshot!("first_start", steady(&project, &terminal.text()));
        }
        assert_eq!(server.last_request().model(), Some("my-model"));
        assert_eq!(settings(&project)["keys"]["openrouter"], Project::KEY);
        assert_eq!(
            project.sh(&format!("cd ~; grep -rl {} .", Project::KEY)),
            "./.codeauto/settings.json"
        );
    }
}

#[test]
fn login_saves_only_a_key_that_works_and_sends_none_to_another_provider() {
    let mut project = project();
    let server = project.serve([refusal(), say("Here."), say("Hi.")]);
    project.set("CODEAUTO_AUTH_TOKEN", "");
    project.pipe(&["login"], "sk-wrong\n").exited(2);
    assert!(!project.has("~/.codeauto/settings.json"));
    assert_has(
        &project.pipe(&["login", "Anthropic"], format!(" {}\r\n", Project::KEY)).succeeded(),
        &["works"],
    );
    project.run(&["-p", "hi"]).exited(0);
    assert_has(&project.pipe(&["login", "deepseek"], "sk-of-deepseek\n").succeeded(), &["untried"]);
    assert_eq!(server.request_count(), 3);

    assert_lacks(&project.run(&["login", "sk-misplaced"]).exited(2).stderr, &["sk-misplaced"]);
    assert_has(&project.run(&["logout"]).succeeded(), &["anthropic is removed"]);
    assert_eq!(settings(&project)["keys"].to_string(), r#"{"deepseek":"sk-of-deepseek"}"#);
}

#[test]
fn another_vendors_model_switches_the_provider_too_or_is_refused() {
    let mut project = project();
    // With a URL of the user's, any name might be right. Whatever is sent here goes to the dead proxy.
    project.set("CODEAUTO_BASE_URL", "").set("HTTPS_PROXY", "http://127.0.0.1:9");
    project.write("~/.codeauto/settings.json", r#"{"authToken": "sk-of-anthropic"}"#);
    let refused = project.pipe(&[], "/model deepseek-v4-pro\n").stderr;
    assert_has(&refused, &["is a model of deepseek", "codeauto login deepseek"]);
    assert_eq!(settings(&project)["model"], Value::Null);

    project.set("DEEPSEEK_API_KEY", "sk-of-deepseek");
    let switched = project.pipe(&[], "/model deepseek-v4-pro\n/status\n").succeeded();
    for status in [switched, project.pipe(&[], "/status\n").succeeded()] {
        assert_has(&status, &["api.deepseek.com", "(environment DEEPSEEK_API_KEY)"]);
    }
    let back = project.pipe(&[], "/model claude-sonnet-5\n/status\n").succeeded();
    assert_has(&back, &["The provider is now anthropic", "api.anthropic.com"]);
    assert_eq!(settings(&project)["keys"]["anthropic"], "sk-of-anthropic");
}
