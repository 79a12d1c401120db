//! What becomes of the user's checkout when a run ends.

use codeauto_testkit::{Project, Server, assert_has};

use super::{ONE_ITEM, branch, calculator, commits, commits_on, diligent, model, report, run};

/// A diligent model. While it thinks about an item, the user runs the script that has its name.
fn beside_user(project: &mut Project, scripts: &[(&'static str, &str)]) -> Server {
    let mut commands = Vec::new();
    for (item, script) in scripts {
        let mut command = project.command_of("sh");
        command.args(["-ec", script]);
        commands.push((*item, command));
    }
    project.use_server(model(move |item, request| {
        for (_, command) in commands.iter_mut().filter(|(own, _)| *own == item) {
            // A failure shows in what the test asserts. A panic here would leave the run waiting.
            drop(command.output());
        }
        diligent(item, request)
    }))
}

#[track_caller]
fn merge_as_printed(project: &Project, stdout: &str) {
    let (_, command) = stdout.lines().last().unwrap().split_once(": ").unwrap();
    project.sh(command);
}

#[test]
fn a_commit_on_main_meanwhile_stays_and_the_checkout_with_it() {
    let mut project = calculator(ONE_ITEM);
    let hotfix = "git switch -q main; echo fix >> README.md; git commit -qam hotfix";
    let _server = beside_user(&mut project, &[("one", hotfix)]);
    let stdout = run(&project, &[]).succeeded();
    assert_eq!(project.sh("git branch --show-current; git log --format=%s"), "main\nhotfix\nstart");
    merge_as_printed(&project, &stdout);
    assert_eq!(
        project.sh("git branch --show-current; cat src/one; tail -1 README.md"),
        "main\nwork\nfix"
    );
}

#[test]
fn the_printed_command_works_whatever_is_in_the_way() {
    for before in [
        "echo '- [ ] two' >> PRD.md",
        "git rm -q --cached PRD.md; git commit -qm out",
        "echo mine > src/one",
        "echo src/one >> .git/info/exclude; echo mine > src/one",
    ] {
        let mut project = calculator(ONE_ITEM);
        project.sh(before);
        let flags = ["--worktree", "--no-docs"];
        let _server = project.use_server(model(|item, _| {
            crate::shell(&format!("echo work > src/{item}; touch src/{item}.more"))
        }));
        let stdout = run(&project, &flags).succeeded();
        assert_eq!(project.sh("git branch --show-current"), "main");
        merge_as_printed(&project, &stdout);
        assert_has(&project.read("PRD.md"), &["[x] one"]);
        if before.contains("mine") {
            project.sh(
                "grep -qx mine src/one || git stash show -p --include-untracked | grep -qx +mine",
            );
        }
    }
}

#[test]
fn uncommitted_changes_are_left_out_and_stay_where_they_are() {
    let mut project = calculator(ONE_ITEM);
    project
        .sh("echo mine >> README.md; echo staged > new; git add new; echo '- [ ] two' >> PRD.md");
    let _server = project.use_server(model(diligent));
    let stderr = run(&project, &["--no-docs"]).exited(0).stderr;
    assert_has(
        &stderr,
        &["README.md, ideas.txt, new", "A copy of yours is at", "is now on autodev/"],
    );
    assert_eq!(commits(&project), ["[autodev] one", "[autodev] two"]);
    assert_eq!(project.sh("git status --porcelain"), " M README.md\nA  new\n?? ideas.txt");
    assert_eq!(project.sh("cat .git/codeauto/set-aside/*/PRD.md | tail -1"), "- [ ] two");
}

#[test]
fn a_branch_never_moves_under_a_checkout_that_is_on_it() {
    let mut project = calculator("- [ ] one\n- [ ] two\n");
    let look = "git switch -q $(git branch --list --format='%(refname:short)' 'autodev/*')";
    let _server = beside_user(&mut project, &[("two", look)]);
    let stdout = run(&project, &["--no-docs"]).succeeded();
    assert_eq!(commits(&project), ["[autodev] one"]);
    assert_eq!(project.sh("git status --porcelain"), "?? ideas.txt");
    project.run(&["autodev", "gc", "--remove"]).succeeded();
    merge_as_printed(&project, &stdout);
    assert_eq!(commits(&project), ["[autodev] one", "[autodev] two"]);
}

#[test]
fn another_branch_with_another_plan_changes_nothing_for_the_run() {
    let mut project = calculator("- [ ] one\n- [ ] two\n");
    project.sh(
        "git switch -qc old; echo '- [ ] other' > PRD.md; git commit -qam old; git switch -q main",
    );
    let _server = beside_user(&mut project, &[("one", "git switch -q old")]);
    run(&project, &[]).succeeded();
    assert_eq!(commits_on(&project, &branch(&project)), ["[autodev] one", "[autodev] two"]);
    assert_eq!(project.sh("git branch --show-current; cat PRD.md"), "old\n- [ ] other");
}

#[test]
fn what_the_user_does_in_the_workspace_that_the_report_names_is_kept() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(diligent));
    run(&project, &["--worktree"]).succeeded();
    let workspace = report(&project)["worktree"].to_string();
    for command in ["check", "gc"] {
        project.run(&["autodev", command]).succeeded();
    }
    project.sh(&format!("cd {workspace}; test -e src/one; echo precious > mine.txt"));
    project.run(&["autodev", "add", "two"]).succeeded();
    assert_has(&run(&project, &[]).exited(0).stderr, &["is kept at refs/", "mine.txt"]);
    assert_has(&project.sh("git log --all --format= -p -- mine.txt"), &["+precious"]);
}
