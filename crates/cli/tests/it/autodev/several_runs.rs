//! Runs that follow one another, or go on side by side.

use codeauto_testkit::{Output, assert_lacks, call, json};

use super::{ONE_ITEM, RUN, amend, branch, calculator, commits_on, diligent, model, run};
use crate::shell;

/// Changes an existing test, so that the item is held.
const HELD: &str =
    "echo 'add() { echo 4; }' > src/calc.sh; sed 's/= 3/= 4/' tests/add.sh > t; mv t tests/add.sh";

#[test]
fn after_an_add_a_bare_run_does_only_the_new_item() {
    let mut project = calculator(ONE_ITEM);
    let server = project.use_server(model(diligent));
    run(&project, &["--worktree"]).succeeded();
    project.run(&["autodev", "add", "two"]).succeeded();
    project.run(&["autodev", "run"]).succeeded();
    assert_eq!(super::report(&project)["verify_command"], "sh check.sh");
    assert_eq!(commits_on(&project, &branch(&project)), ["[autodev] one", "[autodev] two"]);
    assert_eq!(server.request_count(), 4);
}

#[test]
fn two_plans_run_at_once() {
    let mut project = calculator(ONE_ITEM);
    project.write("other.md", "- [ ] two\n");
    amend(&project, "other.md");
    // Neither can finish unless both have begun.
    let meet = "touch ~/met-$$; until [ $(ls ~/met-* | wc -l) -ge 2 ]; do sleep 0.02; done";
    let _server =
        project.use_server(model(move |item, _| shell(&format!("{meet}; touch src/{item}"))));
    let children = ["--prd=PRD.md", "--prd=other.md"]
        .map(|plan| project.command(RUN).args([plan, "--permission-mode=bypass"]).spawn().unwrap());
    for child in children {
        Output::of(child).succeeded();
    }
    let branches = project.sh("git branch --list --format='%(refname:short)' 'autodev/*'");
    let mut all = Vec::from_iter(branches.lines().map(|branch| commits_on(&project, branch)));
    all.sort();
    assert_eq!(all, [["[autodev] one"], ["[autodev] two"]]);
}

#[test]
fn an_earlier_branch_can_be_decided_on_after_gc_elsewhere_and_without_its_workspaces() {
    let mut project = calculator(ONE_ITEM);
    project.write("other.md", "- [ ] two\n");
    amend(&project, "other.md");
    let _server = project.use_server(model(|item, request| match item {
        "one" => shell(HELD),
        _ => diligent(item, request),
    }));
    run(&project, &["--worktree"]).exited(3);
    let first = branch(&project);
    run(&project, &["--worktree", "--prd=other.md"]).succeeded();
    project.sh("git worktree add -q --detach ../elsewhere");
    project.run(&["--cwd=../elsewhere", "autodev", "gc", "--remove"]).succeeded();
    project.sh("rm -rf ~/.codeauto/worktrees");

    project.run(&["autodev", "accept", "1", "--branch", &first]).succeeded();
    assert_eq!(commits_on(&project, &first), ["[autodev] one"]);
}

#[test]
fn two_items_with_one_title_have_their_own_logs() {
    let mut project = calculator("- [ ] same\n- [ ] same\n");
    project.sh("echo 'echo files: $(ls src | wc -l)' >> check.sh");
    amend(&project, "");
    let mut files = 0;
    let _server = project.use_server(model(move |_, _| {
        files += 1;
        call("write_file", json!({"path": format!("src/{files}"), "content": ""}))
    }));
    run(&project, &[]).succeeded();
    project.run(&["autodev", "report", "--html", "../report.html"]).succeeded();
    let page = project.read("../report.html");
    let (first, second) = page.split_once("files: 3").unwrap();
    assert_eq!(first.matches("files: 2").count(), 1);
    assert_lacks(second, &["files: 2"]);
}
