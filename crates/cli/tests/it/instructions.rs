//! Instruction files and skills.

use codeauto_testkit::{Server, assert_has, assert_lacks, call, json, say};

use crate::project;

#[test]
fn instruction_files_come_weakest_first_with_their_imports() {
    let mut project = project();
    project
        .write("~/.claude/CLAUDE.md", "rule-1")
        .write("~/.codeauto/CLAUDE.md", "rule-2")
        .write("AGENTS.md", "rule-3");
    project
        .write("docs/style_guide.md", "rule-4 @../CLAUDE.md")
        .write("docs/code.md", "not-imported")
        .write("../CLAUDE.md", "above-the-repository");
    project.write(
        "CLAUDE.md",
        "\u{feff}rule-5\r\nSee @docs/style_guide.md, not `@docs/code.md`. Ask @nobody.\r\n",
    );
    project.write("app/claude.md", "rule-6").write("app/CLAUDE.local.md", "rule-7").commit_all();
    let server = project.serve([say("ok")]);
    assert_eq!(project.run(&["-p", "hi", "--cwd=app"]).exited(0).stderr, "");
    let text = server.last_request().text();
    assert_eq!(text.split("rule-").skip(1).map(|rest| &rest[..1]).collect::<String>(), "1234567");
    assert_lacks(&text, &["not-imported", "above-the-repository", "\r"]);
}

#[test]
fn a_project_cannot_import_secrets_or_untrusted_files_from_outside() {
    let mut project = project();
    project
        .write("CLAUDE.md", "@.env @~/diary.md")
        .write(".env", "hunter2")
        .write("~/diary.md", "dear diary");
    let server = project.serve([say("ok"), say("ok")]);
    assert_has(&project.run(&["-p", "hi"]).exited(0).stderr, &[".env is secret", "codeauto trust"]);
    assert_lacks(&server.last_request().text(), &["hunter2", "dear diary"]);
    project.run(&["trust"]).succeeded();
    project.run(&["-p", "hi"]).succeeded();
    assert_has(&server.last_request().text(), &["dear diary"]);
    assert_lacks(&server.last_request().text(), &["hunter2"]);
}

#[test]
fn changed_instructions_are_appended_once_and_the_system_prompt_stays() {
    let mut project = project();
    let server = project.use_server(Server::answering(|_| say("ok").thinking("signed")));
    project.write("CLAUDE.md", "Use tabs.").run(&["-p", "one"]).succeeded();
    project.write("CLAUDE.md", "Use spaces.").pipe(&["--resume"], "two\n/init\n").succeeded();
    assert_eq!(server.last_request().body["system"], server.requests()[0].body["system"]);
    assert_eq!(server.last_request().text().matches("Use spaces.").count(), 1);
    assert_has(&server.last_request().text(), &["write a CLAUDE.md"]);
}

#[test]
fn real_world_front_matter_loads_and_a_bad_skill_only_warns() {
    let mut project = project();
    for (folder, text) in [
        (
            ".codeauto/skills/folded",
            "---\nname: folded\ndescription: >-\n  Over two\n  lines\nmetadata:\n  a: [1]\n---\nbody-1",
        ),
        (".claude/skills/folded", "---\ndescription: shadowed\n---\n"),
        (
            ".agents/skills/colon",
            "\u{feff}---\r\nDescription: Use when: it rains\r\nargument-hint: [a] [b]\r\n---\r\nbody-2",
        ),
        ("~/.claude/skills/bare", "# 没有头部\nbody-3"),
        (
            "~/.agents/skills/manual",
            "---\ndescription: \"hidden\"\ndisable-model-invocation: true\n---\nDeploy $ARGUMENTS.",
        ),
        ("~/.codeauto/skills/empty", ""),
    ] {
        project.write(&format!("{folder}/SKILL.md"), text);
    }
    let server = project.serve([say("ok"), say("ok")]);
    let output = project.pipe(&[], "hi\n/manual to staging\n/skills\n").exited(0);
    assert_has(
        &server.requests()[0].text(),
        &["- folded: Over two lines\n", "- colon: Use when: it rains\n", "- bare: 没有头部\n"],
    );
    assert_lacks(&server.requests()[0].text(), &["shadowed", "hidden", "body-"]);
    assert_has(&server.last_request().text(), &["Deploy to staging."]);
    assert_has(&output.stdout, &["manual [loaded]"]);
    assert_eq!(output.stderr.matches("The skill empty is left out").count(), 1);
}

#[test]
fn an_added_skill_stays_loaded_and_its_files_are_readable() {
    let mut project = project();
    project
        .write("../review/SKILL.md", "---\ndescription: Reviews\n---\nCheck the seams.")
        .write("../review/list.txt", "bundled");
    project.run(&["skills", "add", "review", "../nowhere"]).exited(2);
    project.run(&["skills", "add", "review", "../review"]).succeeded();
    assert_has(&project.run(&["skills", "list"]).succeeded(), &["review: /", "Reviews"]);
    let server = project.serve([
        call("load_skill", json!({"name": "review"}))
            .and("read_file", json!({"path": "../review/list.txt"})),
        say("ok"),
    ]);
    project.run(&["-p", "go"]).succeeded();
    assert_has(
        &server.last_request().results().concat(),
        &["[loaded]", "Check the seams.", "1|bundled"],
    );
    assert_has(&project.pipe(&["--resume"], "/skills\n").succeeded(), &["review [loaded]"]);
    project.run(&["skills", "remove", "review"]).succeeded();
    assert_eq!(project.run(&["skills", "list"]).succeeded(), "(none)\n");
}

#[test]
fn the_model_can_tell_staged_changes_from_others() {
    let mut project = project();
    project.write("a", "1").write("b", "1").commit_all();
    project.sh("echo 2 > a; echo 2 > b; git add b");
    let server = project.serve([say("done")]);
    project.run(&["-p", "go"]).succeeded();
    assert_has(&server.last_request().body["system"].to_string(), &["\\n M a\\nM  b"]);
}
