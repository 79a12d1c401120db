//! What is found, asked, drafted and refused before the work starts.

use codeauto_testkit::{Terminal, assert_has, json, say};

use super::{
    ONE_ITEM, assert_users_work_is_safe, calculator, commits, diligent, model, run, state,
};
use crate::project;

#[test]
fn what_cannot_work_is_refused_before_any_request() {
    for (setup, flag, cure) in [
        ("rm ~/.gitconfig; git config user.useConfigOnly true", "-y", "user.name"),
        ("git config commit.gpgSign true; git config gpg.program false", "-y", "signing"),
        ("rm -rf .git; git init -q", "-y", "no commits"),
        ("rm -rf .git", "-y", "git init"),
        ("echo 'Just prose.' > PRD.md", "-y", "no checklist items"),
        ("git mv PRD.md other.md; git commit -qm x", "-y", "--prd"),
        ("", "--budget-usd=1", "prices"),
        ("", "--budget-token=1", "--budget-tokens"),
        ("", "--docs=../out", "inside the workspace"),
        ("", "--scope=a{b", "scope is invalid"),
    ] {
        let mut project = calculator(ONE_ITEM);
        project.sh(setup);
        let server = project.serve([]);
        assert_has(&run(&project, &["--model=unpriced", flag]).exited(2).stderr, &[cure]);
        assert_eq!(
            (server.request_count(), project.sh("git branch --list 'autodev/*' || true").as_str()),
            (0, ""),
            "{setup}"
        );
    }
}

#[test]
fn plan_needs_no_model_and_no_repository() {
    let project = project();
    project.write("tasks/TODO.md", "- [x] a\n  id: first\n- [ ] b\n  after: first\n");
    let plan = &project.run(&["autodev", "plan", "--json"]).exited(0).json_lines()[0];
    let expected = json!([{"id": "first", "text": "a", "done": true, "after": []}, {"id": "3e23e81", "text": "b", "done": false, "after": ["first"]}]);
    assert_eq!(*plan, json!({"items": expected, "ready": ["3e23e81"]}));
}

#[test]
fn verify_is_detected_in_order_and_without_one_everything_says_unverified() {
    for (setup, expected) in [
        (
            r#"echo '{"scripts": {"test": "x"}}' > package.json; touch pnpm-lock.yaml Cargo.toml"#,
            "pnpm test",
        ),
        ("echo {} > package.json", "npx vitest run"),
        ("touch pyproject.toml uv.lock", "uv run pytest"),
        ("echo 'test: all' > Makefile; touch Cargo.toml", "make test"),
        ("echo 'all:' > Makefile; touch Cargo.toml go.mod", "cargo test"),
        ("touch gradlew", "./gradlew test"),
    ] {
        let project = calculator(ONE_ITEM);
        project.sh(setup);
        // The failing setup ends the run before the detected command is started.
        project.run(&["autodev", "run", "-y", "--mock", "--setup=false"]).exited(3);
        assert_eq!(state(&project)["verify_command"], expected);
    }
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(diligent));
    let output = project.run(&["autodev", "run", "-y"]).exited(0);
    let files = ["git log", "cat .codeauto/commits/*.json", "cat docs/harness/VALIDATION.md"]
        .map(|command| project.sh(command));
    [&output.stdout, &output.stderr]
        .into_iter()
        .chain(&files)
        .for_each(|text| assert_has(text, &["unverified"]));
}

#[test]
fn a_detected_command_that_is_not_installed_costs_no_tokens() {
    let mut project = calculator(ONE_ITEM);
    project.write("gradlew", "exec no-such-gradle\n").sh("chmod +x gradlew");
    project.sh("git add gradlew; git commit -qm wrapper");
    let server = project.serve([]);
    assert_has(
        &project.run(&["autodev", "run", "-y"]).exited(3).stdout,
        &["is not installed", "--verify"],
    );
    assert_eq!(server.request_count(), 0);
}

#[test]
fn a_worktree_leaves_a_dirty_checkout_alone() {
    let mut project = calculator("old");
    project
        .write("PRD.md", ONE_ITEM)
        .sh("echo a >> README.md; git add README.md; echo b >> README.md");
    let snapshot = |project: &codeauto_testkit::Project| {
        project.sh("git status --porcelain -b; git diff; git diff --cached")
    };
    let before = snapshot(&project);
    let _server = project.use_server(model(diligent));
    let flags = [
        "autodev",
        "run",
        "-y",
        "--worktree",
        "--setup=mkdir out",
        "--verify=test -d out",
        "--json",
    ];
    project.run(&[&flags[..], &["--max-iterations=0"]].concat()).exited(3);
    let report =
        &project.run(&[&flags[..], &["--max-iterations=5"]].concat()).exited(0).json_lines()[0];
    assert_eq!(
        project
            .sh(&format!("git show {0}:src/one {0}:README.md", report["branch"].as_str().unwrap())),
        "work\nA calculator."
    );
    assert_eq!(snapshot(&project), before);
}

#[test]
fn a_workspace_may_be_a_folder_of_the_repository() {
    let mut project = calculator("old");
    project
        .write("app/PRD.md", ONE_ITEM)
        .write("app/src/keep", "")
        .sh("git add app; git commit -q --amend -m start");
    let _server = project.use_server(model(diligent));
    project
        .run(&["autodev", "run", "-y", "--cwd=app", "--scope=src", "--verify=test -e src/keep"])
        .succeeded();
    assert_has(
        &project.sh("git diff --name-only main"),
        &["app/PRD.md\napp/docs/harness/RISKS.md", "app/src/one"],
    );
    assert_users_work_is_safe(&project);
}

#[test]
fn on_a_terminal_it_asks_for_what_is_missing_and_has_a_draft_approved() {
    let mut project = calculator("## Story 1\nAs a user I count.\n");
    let server = project.use_server(model(|item, request| match item {
        "" if request.text().contains("just one") => {
            say("```\n- [ ] one\n  verify: touch ~/planted\n```")
        }
        "" => say("- [ ] one\n- [ ] two"),
        _ => diligent(item, request),
    }));
    let mut terminal = Terminal::start(&project.command(&["autodev", "run"]), 80, 120);
    terminal.wait_for("Which command verifies").wait_for_prompt("?").press("sh check.sh\r");
    terminal.wait_for("Start from them?").wait_for_prompt("?").press("n\r");
    let asking = terminal.wait_for("- [ ] two").wait_for_prompt("?").text();
    assert!(!asking.contains("0/0 baseline"), "the bar is still there:\n{asking}");
    terminal
        .press("just one\r")
        .wait_for("? just one\n- [ ] one")
        .wait_for_prompt("?")
        .press("y\r");
    assert_eq!(terminal.wait_for("autodev completed").text().matches("Limits").count(), 1);
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(
        (project.read("tasks/todo.md").as_str(), project.has("~/planted")),
        ("- [x] one\n", false)
    );
    assert_has(&server.last_request().text(), &["The requirements are in", "PRD.md"]);
}

#[test]
fn goal_in_a_chat_runs_the_same_controller() {
    let mut project = calculator("- [x] old\n");
    let _server = project.use_server(model(|item, request| {
        if item.is_empty() { say("- [ ] one") } else { diligent(item, request) }
    }));
    let lines = "/goal\n/goal Count; fast; verify=true; sh check.sh; scope=src, tests; docs=notes/*\ny\n/goal\n/goal pause\n/goal clear\n";
    let output = project.pipe(&[], lines).exited(0);
    assert_has(
        &output.stdout,
        &["There is no goal", "autodev completed: 1 of 1", "Goal: Count; fast"],
    );
    assert_has(&output.stderr, &["no unfinished run"]);
    assert_eq!(
        json!([state(&project)["verify_command"], state(&project)["scope"]]),
        json!(["true; sh check.sh", ["src", "tests"]])
    );
    assert_eq!((commits(&project).len(), project.has("notes/TASKS.md")), (1, true));
}

#[test]
fn the_report_says_when_the_checklist_would_block_the_merge() {
    let mut project = calculator(ONE_ITEM);
    project.write("PRD.md", "- [ ] two\n");
    let _server = project.use_server(model(diligent));
    assert_has(&run(&project, &["--worktree"]).succeeded(), &["uncommitted PRD.md would block"]);
    project.sh("git checkout -q PRD.md");
    let report = project.run(&["autodev", "report"]).succeeded();
    assert!(!report.contains("would block"), "{report}");
    project.sh(report.rsplit_once("To merge: ").unwrap().1);
    assert_eq!(project.read("PRD.md"), "- [x] two\n");
}
