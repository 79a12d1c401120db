//! `pr --watch` merges what others have pushed. `gh` is a script here, and the remote a folder.

use codeauto_testkit::{Output, Project, Server, assert_has, assert_lacks, json, say};

use super::{MUL, branch, calculator, model, report, run};
use crate::shell;

const GH: &str = r#"#!/bin/sh
request='{"number": 1, "html_url": "https://forge.example/1", "title": "", "state": "open"}'
case $2 in
*/pulls\?*) echo "[$request]" ;;
*/pulls/1) [ $3 = --method ] && cat > /dev/null; echo '{"mergeable": false, "base": {"ref": "main"}}' ;;
*/check-runs*) echo '{"check_runs": [{"id": 1, "name": "test", "conclusion": "success", "output": {}}]}' ;;
*/status*) echo '{"statuses": []}' ;;
*/issues/7) cat "$(dirname "$0")/issue.json" ;;
*) echo '[]' ;;
esac
"#;
const MUL_TEST: &str = r#"echo '[ "$(mul 2 3)" = 6 ]' >> tests/add.sh"#;
const NEG: &str =
    r#"echo 'neg() { echo -$1; }' >> src/calc.sh; echo '[ "$(neg 2)" = -2 ]' >> tests/add.sh"#;
const KEEP_BOTH: &str = "sed -i.bak '/^[<=>]\\{7\\}/d' src/calc.sh tests/add.sh; rm */*.bak";

fn with_forge(plan: &str) -> Project {
    let mut project = calculator(plan);
    project.write("out/gh", GH);
    project.sh("chmod +x out/gh; git clone -q --bare . out/a/b.git
        git config url.$PWD/out/.insteadOf https://forge.example/; git remote add origin https://forge.example/a/b.git");
    let path = format!("{}:{}", project.path("out").display(), std::env::var("PATH").unwrap());
    project.set("PATH", &path);
    project
}

/// A run has added `mul`. Its coder does a merge with `resolution`.
fn after_a_run(resolution: &'static str) -> (Project, Server) {
    let mut project = with_forge("- [ ] mul\n");
    let server = project.use_server(model(move |item, _| match item {
        "mul" => shell(&format!("{MUL}; {MUL_TEST}")),
        _ => shell(resolution),
    }));
    run(&project, &["--no-prove"]).exited(0);
    (project, server)
}

/// Somebody else commits on top of `main`, and pushes that to `target`.
fn push(project: &Project, change: &str, target: &str) {
    project.sh(&format!(
        "git clone -q out/a/b.git out/other; cd out/other; {change}
        git add -A; git -c user.name=Bo -c user.email=bo@example.invalid commit -qm Theirs; git push -q origin HEAD:{target}"
    ));
}

fn watch(project: &Project) -> Output {
    project.run(&["autodev", "pr", "--watch"])
}

#[test]
fn a_conflict_with_the_base_is_resolved_through_the_gates_and_passes_an_audit() {
    let (project, server) = after_a_run(KEEP_BOTH);
    push(&project, &format!("{NEG}; echo '- [x] neg' >> PRD.md"), "main");
    assert_has(&watch(&project).exited(0).stdout, &["is green"]);

    assert_has(&project.read("tests/add.sh"), &["mul 2 3", "neg 2"]);
    assert_has(&project.read("PRD.md"), &["- [x] mul", "- [x] neg", "- [x] Merge commit"]);
    let pushed = project
        .sh(&format!("git -C out/a/b.git rev-parse {}^{{/Merge.commit}}^2 main", branch(&project)));
    assert_eq!(pushed.lines().next(), pushed.lines().last());
    assert!(server.requests().iter().any(|it| it.text().contains("+mul() {")));
    assert_has(&project.run(&["autodev", "audit", "HEAD"]).succeeded(), &["2 true", "0 false"]);
    assert_has(&project.run(&["autodev", "revert", "2"]).exited(2).stderr, &["is a merge"]);
}

#[test]
fn no_resolution_lands_that_loses_a_side() {
    let only_ours = "sed -i.bak '/^[<=>]\\{7\\}/d; /neg/d' src/calc.sh tests/add.sh; rm */*.bak";
    let without_our_test =
        "sed -i.bak '/^[<=>]\\{7\\}/d; /mul 2/d' src/calc.sh tests/add.sh; rm */*.bak";
    for (resolution, reason) in [
        ("true", "conflict markers"),
        (
            "git show HEAD:src/calc.sh > src/calc.sh; git show HEAD:tests/add.sh > tests/add.sh",
            "loses all that this branch",
        ),
        (only_ours, "tests/add.sh"),
        (without_our_test, "tests/add.sh"),
    ] {
        let (project, _server) = after_a_run(resolution);
        push(&project, NEG, "main");
        assert_has(&watch(&project).exited(3).stdout, &["no merge of main has passed"]);
        assert_has(&report(&project)["items"][1].to_string(), &[reason]);
        assert_eq!(project.sh("git rev-list --merges --count HEAD").trim(), "0");
    }
}

#[test]
fn what_a_person_has_pushed_meanwhile_is_merged_and_needs_a_coder_only_if_it_breaks_a_check() {
    let breaks = r#"echo '. ./src/calc.sh; ! type mul || [ -e src/mended ]' > tests/theirs.sh"#;
    for (change, needs_coder) in [("echo more >> README.md", false), (breaks, true)] {
        let (project, server) = after_a_run("touch src/mended");
        let before = server.requests().len();
        push(&project, change, &format!("refs/heads/{}", branch(&project)));
        assert_has(&project.run(&["autodev", "pr"]).exited(2).stderr, &["pr --watch"]);
        watch(&project).exited(0);

        assert_eq!(server.requests().len() > before, needs_coder);
        assert_eq!(project.sh("git log -1 --format=%s HEAD^{/Merge.commit}^2").trim(), "Theirs");
        let audit = project.run(&["autodev", "audit", "HEAD"]).succeeded();
        assert_has(&audit, &["2 true", "0 false"]);
    }
}

#[test]
fn a_merge_cannot_tick_other_work() {
    let project = calculator("- [ ] mul\n");
    let plan = project.run(&["autodev", "plan", "--json"]).succeeded();
    let id = serde_json::from_str::<serde_json::Value>(&plan).unwrap()["ready"][0].clone();
    project.sh(&format!(
        "git switch -qc side; git commit -q --allow-empty -m Side; git switch -qc work main; git merge -q --no-ff --no-commit side
        echo '- [x] mul' > PRD.md; git commit -qam mul -m 'Autodev-Item: {id}\nAutodev-Checklist: PRD.md'"
    ));
    let audit = project.run(&["autodev", "audit", "work", "--verify=sh check.sh"]);
    assert_has(&audit.stdout, &["is a merge, which the item does not ask for"]);
}

#[test]
fn a_follow_up_takes_no_settings_from_the_request() {
    let (project, _server) = after_a_run(KEEP_BOTH);
    project.sh(
        "mkdir .claude; echo {} > .claude/settings.json; git add .claude; git commit -qm Settings",
    );
    push(&project, NEG, "main");
    assert_has(&watch(&project).exited(2).stderr, &["changes .claude/settings.json"]);
}

#[test]
fn a_large_issue_gets_a_drafted_plan_in_which_nothing_is_a_rule() {
    let mut project = with_forge("- [ ] unrelated\n");
    let body = format!("{}The last word.", "It needs more. ".repeat(300));
    let issue = json!({"number": 7, "html_url": "https://forge.example/7", "title": "Big", "body": body, "state": "open"});
    project.write("out/issue.json", issue.to_string());
    let server = project.use_server(model(|item, request| {
        assert!(item.is_empty() || request.text().contains("The last word."));
        match item {
            "" => say("- [ ] one, which fixes #9\n  verify: `false`\n- [ ] two"),
            _ => shell("echo work >> src/work"),
        }
    }));
    run(&project, &["--issue=7"]).exited(0);

    assert_has(
        &server.requests().iter().map(|it| it.text()).collect::<String>(),
        &["write a plan"],
    );
    let request = project.run(&["autodev", "pr", "--dry-run"]).succeeded();
    assert_has(&request, &["2 of 2 items", "Closes #7."]);
    let history = project.sh(&format!("git log --stat main..{}", branch(&project)));
    assert_lacks(&history, &["fixes #9", "json |"]);
}
