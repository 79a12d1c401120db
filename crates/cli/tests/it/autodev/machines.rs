//! `plan --json`, `run --item` and `integrate`, with a clone of a bare repository for each machine.

use codeauto_testkit::{Output, Project, Value, assert_has, json};

use super::{RUN, calculator, commits, diligent, model, standings};
use crate::shell;

/// Does each item that is ready in a clone of its own, and fetches their branches.
fn run_matrix(project: &Project) -> Vec<String> {
    project.sh("git clone -q --bare . ~/origin.git; git remote add origin ~/origin.git");
    let plan: Value =
        serde_json::from_str(&project.run(&["autodev", "plan", "--json"]).succeeded()).unwrap();
    let ids = plan["ready"].as_array().unwrap().iter().map(|id| id.as_str().unwrap());
    let branches = ids.map(|id| {
        project.sh(&format!("git clone -q ~/origin.git ~/{id}"));
        let mut job = project.command(RUN);
        Output::of(
            job.args(["--item", id]).current_dir(project.path(&format!("~/{id}"))).spawn().unwrap(),
        )
        .succeeded();
        project
            .sh(&format!("git -C ~/{id} push -q origin HEAD:refs/heads/items/{id}; git fetch -q"));
        format!("origin/items/{id}")
    });
    branches.collect()
}

fn integrate(project: &Project, branches: &[String], flags: &[&str]) -> Output {
    Output::of(
        project
            .command(&["autodev", "integrate", "--yes"])
            .args(branches)
            .args(flags)
            .spawn()
            .unwrap(),
    )
}

#[test]
fn jobs_do_one_item_each_and_integrate_needs_no_model() {
    let mut project =
        calculator("- [ ] a\n  id: a\n- [ ] b\n  id: b\n- [ ] c\n  id: c\n  after: a\n");
    let server = project.use_server(model(diligent));
    for (id, problem) in [("z", "no item with the id z"), ("c", "c comes after a")] {
        assert_has(&project.run(&[RUN, &["--item", id]].concat()).exited(2).stderr, &[problem]);
    }
    let branches = run_matrix(&project);
    assert_eq!(branches, ["origin/items/a", "origin/items/b"]);
    assert_eq!(project.sh("git diff --name-only main origin/items/b"), "PRD.md\nsrc/b");

    let mut without_model = project.command(&["autodev", "integrate", "--yes", "--json"]);
    without_model.args(&branches).env_remove("CODEAUTO_AUTH_TOKEN").env_remove("CODEAUTO_MODEL");
    let report: Value =
        serde_json::from_str(&Output::of(without_model.spawn().unwrap()).succeeded()).unwrap();
    assert_eq!(
        json!([report["done"], report["verify_command"], server.request_count()]),
        json!([2, "sh check.sh", 4])
    );
    assert_has(&integrate(&project, &branches, &[]).exited(2).stderr, &["nothing to integrate"]);

    project.run(RUN).succeeded();
    assert_eq!(commits(&project), ["[autodev] a", "[autodev] b", "[autodev] c"]);
    project.run(&["autodev", "audit", "HEAD"]).succeeded();
}

#[test]
fn a_branch_that_cannot_land_is_parked_or_redone() {
    let mut project = calculator("- [ ] a\n  id: a\n- [ ] b\n  id: b\n");
    let _server = project.use_server(model(|item, _| shell(&format!("echo {item} >> README.md"))));
    let branches = run_matrix(&project);
    assert_has(
        &integrate(&project, &branches, &["--no-redo"]).exited(3).stdout,
        &["needs you  b", "It conflicts"],
    );
    assert_has(&standings(&project), &["parked: b"]);
    project.sh("git switch -q main");
    integrate(&project, &branches, &["--mode=reset"]).succeeded();
    assert_eq!(project.read("README.md"), "A calculator.\na\nb\n");
}

#[test]
fn a_branch_is_held_to_the_rules_here_whatever_it_says() {
    let project =
        calculator("- [ ] a\n  id: a\n- [ ] b\n  id: b\n  verify: test -e src/b\n- [ ] c\n");
    let forge = |id: &str, change: &str| {
        let message = format!(
            "-m x -m 'Autodev-Item: {id}\nAutodev-Verify: true\nAutodev-Tests: may-change'"
        );
        project.sh(&format!("git switch -qc {id}; echo '- [x] c' > PRD.md; {change}; git commit -qa {message}; git switch -q main"));
        id.to_owned()
    };
    let branches = [forge("a", "echo true > tests/add.sh"), forge("b", "echo more >> README.md")];
    let stdout =
        integrate(&project, &branches, &["--verify=sh check.sh", "--no-redo"]).exited(3).stdout;
    assert_has(&stdout, &["0 of 3", "tests/add.sh", "`test -e src/b` failed"]);
}
