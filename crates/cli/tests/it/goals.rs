//! From a conversation to a run, and back.

use codeauto_testkit::{Project, Server, Terminal, assert_has, assert_lacks, call, json, say};
use insta::assert_snapshot;

use crate::{project, shell, steady};

const DESIGN: &str = "用一个缓存，键叫 login-cache。";

/// The model designs, drafts two items, does the first, and asks about the second until it has an answer.
fn designing() -> (Project, Server) {
    let mut project = project();
    project
        .write("PRD.md", "- [ ] 无关的工作\n")
        .write("Makefile", "test:\n\t@true\n")
        .write("a", "a\n")
        .write("b", "b\n");
    project.commit_all();
    let server = project.use_server(Server::answering(|request| {
        let text = request.text();
        match text.split_once("# Your item\n") {
            None if text.contains("write a plan for the goal") => {
                say("- [ ] 添加缓存\n- [ ] 设定期限")
            }
            None => say(DESIGN),
            Some(_) if !request.results().is_empty() => say("done"),
            Some((_, item)) if item.starts_with("设定") && !item.contains("A: 一小时") => {
                call("ask_user", json!({"question": "多久？"}))
            }
            Some(_) => shell("echo work >> a"),
        }
    }));
    (project, server)
}

#[test]
fn an_approved_plan_becomes_a_goal_whose_items_are_decided_in_the_chat() {
    let (project, server) = designing();
    project
        .write("a", "mine\n")
        .write("新的", "mine\n")
        .write(".env", "TOKEN=dummy-secret-value\n")
        .sh("git rm -q b");
    let terminal =
        Terminal::start(&project.command(&["--permission-mode=auto", "/plan 让登录更快"]), 200, 80);
    terminal
        .wait_for("4. Make it a goal")
        .wait_for_prompt("?")
        .press("4\r")
        .wait_for("Start from them?")
        .wait_for_prompt("?");
    assert_snapshot!("plan_to_goal", steady(&project, &terminal.text()));
    terminal
        .press("y\r")
        .wait_for("and start?")
        .wait_for_prompt("?")
        .press("y\r")
        .wait_for("In this chat")
        .wait_for_prompt(">");
    let screen = terminal.text();
    assert_snapshot!(
        "goal_needs_you",
        steady(&project, &screen[screen.find("Needs you:").unwrap()..])
    );
    for role in ["write a plan for the goal", "# Your item"] {
        assert!(
            server
                .requests()
                .iter()
                .any(|it| it.text().contains(role) && it.text().contains(DESIGN)),
            "{role}"
        );
    }

    terminal.press("报告说了什么？\r").wait_for("说了什么？\n用一个缓存").wait_for_prompt(">");
    assert_has(&server.last_request().text(), &["多久？", "became the branch's first commit"]);
    terminal.press("/goal answer 2 一小时\r").wait_for("autodev completed").wait_for_prompt(">");
    assert_eq!(project.read("a"), "mine\nwork\nwork\n");
    assert_eq!(project.sh("git status --porcelain; cat PRD.md"), "?? .env\n- [ ] 无关的工作");
    let first =
        project.sh("git show --name-status --format=%s $(git rev-list main..HEAD | tail -1)");
    assert_has(&first, &["Start from uncommitted changes", "M\ta", "D\tb"]);
    assert_lacks(&project.sh("git log -p main..HEAD"), &["dummy-secret", "login-cache"]);
    project.run(&["autodev", "audit", "HEAD"]).exited(0);
}

#[test]
fn a_goal_does_not_start_on_a_plan_that_merely_lies_there() {
    let (project, server) = designing();
    let output = project.pipe(&[], "/goal 让登录更快\n/exit\n");
    assert_snapshot!("unrelated_plan", output.stdout + &output.stderr);
    assert_eq!(server.request_count(), 0);
    project.pipe(&[], "/goal 让登录更快\nn\ny\n").exited(0);
    assert_eq!(
        project.read("PRD.md") + &project.read("tasks/todo.md"),
        "- [ ] 无关的工作\n- [x] 添加缓存\n- [ ] 设定期限\n"
    );
}

#[test]
fn uncommitted_changes_with_a_secret_start_nothing() {
    let (project, server) = designing();
    project.write("a", format!("-----BEGIN PRIVATE KEY-----\n{}\n", "A".repeat(64)));
    let output = project.pipe(&[], "/goal do prd.md\ny\n");
    assert_has(&output.stderr, &["nothing was started", "a holds a private key"]);
    assert_eq!(project.sh("git branch --list 'autodev*'; git status --porcelain"), " M a");
    assert_eq!(server.request_count(), 0);
}

#[test]
fn shift_tab_changes_the_mode_and_a_plan_goes_back_to_it() {
    let mut project = project();
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "true 检查"}]}]}});
    project.write("~/.codeauto/settings.json", hooks.to_string());
    project.write(
        ".claude/agents/reviewer.md",
        "---\nname: reviewer\ndescription: 审查代码\ntools: Read, Grep\n---\nReview.\n",
    );
    let _server = project.serve([say("先建文件。"), shell("touch made"), say("建好了。")]);
    let terminal = Terminal::start(&project.command(&[]), 40, 80);
    terminal
        .wait_for_prompt(">")
        .press("\x1b[Z\x1b[Z\x1b[Z")
        .wait_for("mode auto")
        .press("/hooks\r")
        .wait_for("检查");
    terminal.wait_for_prompt(">").press("/agents\r").wait_for("审查代码").wait_for_prompt(">");
    terminal
        .press("/plan 建一个文件\r")
        .wait_for_prompt("?")
        .press("y\r")
        .wait_for("建好了。")
        .wait_for_prompt(">");
    assert_snapshot!("habits", steady(&project, &terminal.text()));
    assert!(project.has("made"));
}
