//! A check's result depends only on the commit, on the setup, and on the files that the user has listed.

use codeauto_testkit::{Project, assert_has, assert_lacks};

use super::{ONE_ITEM, amend, calculator, commits, diligent, model, run};
use crate::shell;

const TWO_ITEMS: &str = "- [ ] one\n- [ ] two\n";

fn with_hook(project: &Project, script: &str) {
    project.write(".git/hooks/pre-commit", format!("#!/bin/sh\n{script}\n"));
    project.sh("chmod +x .git/hooks/pre-commit");
}

#[test]
fn the_users_untracked_module_earns_no_tick() {
    let mut project = calculator(ONE_ITEM);
    project.sh("cp src/calc.sh src/mine.sh");
    let _server = project.use_server(model(|_, _| shell("echo '. ./src/mine.sh' > src/calc.sh")));
    assert_has(&run(&project, &[]).exited(3).stderr, &["uncommitted changes", "src/mine.sh"]);
    assert_eq!(commits(&project), [""; 0]);
}

#[test]
fn the_setup_runs_again_for_a_manifest_that_has_changed() {
    let mut project = calculator("- [ ] one\n- [ ] pin\n");
    project.write("requirements.txt", "good==1\n");
    project.write("~/install", "cat *.txt; ! grep -q bad *.txt\n");
    amend(&project, "requirements.txt");
    let _server = project.use_server(model(|item, request| match item {
        "pin" => shell("echo bad==0 > requirements.txt"),
        _ => diligent(item, request),
    }));
    assert_has(&run(&project, &["--setup=sh ~/install"]).exited(3).stdout, &["bad==0"]);
    assert_eq!(commits(&project), ["[autodev] one"]);
}

#[test]
fn a_second_night_installs_nothing() {
    let mut project = calculator(TWO_ITEMS);
    let _server = project.use_server(model(diligent));
    let setup = "--setup=echo >> ~/installs; mkdir node_modules";
    project.write("tests/needs.sh", "test -d node_modules");
    amend(&project, "tests");
    run(&project, &[setup]).succeeded();
    assert_eq!(project.read("~/installs"), "\n\n", "once for the checks, and once for the coder");
    project.run(&["autodev", "add", "three"]).succeeded();
    run(&project, &[setup]).succeeded();
    assert_eq!((commits(&project).len(), project.read("~/installs").len()), (3, 2));
}

#[cfg(target_os = "linux")]
#[test]
fn no_check_is_answered_by_a_server_that_an_earlier_one_has_started() {
    let mut project = calculator(ONE_ITEM);
    project.write(
        "serve.sh",
        ". ./src/calc.sh; while sleep 0.02; do add 1 2 > ~/next; mv ~/next ~/answer; done",
    );
    project.write(
        "check.sh",
        "rm -f ~/answer; sleep 0.1; test -e ~/answer || env -i HOME=$HOME setsid -f sh serve.sh > /dev/null 2>&1
        for try in $(seq 100); do test -s ~/answer || sleep 0.02; done; [ $(cat ~/answer) = 3 ]",
    );
    amend(&project, "serve.sh");
    project.set("CODEAUTO_SANDBOX", "off");
    let _server = project.use_server(model(|_, _| shell("echo 'add() { echo 0; }' > src/calc.sh")));
    run(&project, &[]).exited(3);
    assert_eq!(commits(&project), [""; 0]);
}

#[test]
fn what_a_parked_item_has_built_costs_the_next_nothing() {
    let mut project = calculator("- [ ] fails\n- [ ] two\n");
    let check = "mkdir -p out; cp tests/* out; for test in out/*.sh; do sh $test || exit 1; done";
    project.write("check.sh", check);
    amend(&project, "");
    let _server = project.use_server(model(|item, request| match item {
        "fails" => shell("echo false > tests/new.sh; sh check.sh"),
        _ => diligent(item, request),
    }));
    run(&project, &[]).exited(3);
    assert_eq!(commits(&project), ["[autodev] two"]);
}

#[test]
fn verify_and_the_coder_may_generate_files_that_git_ignores() {
    let mut project = calculator(ONE_ITEM);
    project.write(".gitignore", ".env\n*_pb2.sh\n").write("src/api.proto", "one=1\n");
    project.write("tests/api.sh", "cp src/api.proto src/api_pb2.sh; . ./src/api_pb2.sh");
    project.write("src/api_pb2.sh", "the user's own\n");
    amend(&project, "src/api.proto tests");
    let _server =
        project.use_server(model(|_, _| shell("echo two=2 >> src/api.proto; sh check.sh")));
    let stdout = run(&project, &[]).succeeded();
    assert_eq!(project.read("src/api_pb2.sh"), "the user's own\n");
    assert_lacks(&stdout, &["pb2"]);
}

#[test]
fn a_hook_that_stamps_a_build_number_is_borne() {
    let mut project = calculator(TWO_ITEMS);
    project.write("BUILD", "0\n");
    amend(&project, "BUILD");
    with_hook(&project, "echo $(($(cat BUILD) + 1)) > BUILD; git add BUILD");
    let server = project.use_server(model(diligent));
    run(&project, &["--no-docs"]).succeeded();
    assert_eq!((project.read("BUILD").as_str(), server.request_count()), ("2\n", 4));
}

#[test]
fn a_tracked_file_that_verify_regenerates_is_committed_as_it_comes_out() {
    let mut project = calculator(TWO_ITEMS);
    project.sh("echo 'ls src > INDEX' >> check.sh; sh check.sh");
    amend(&project, "INDEX");
    let _server = project.use_server(model(diligent));
    run(&project, &["--no-docs"]).succeeded();
    assert_eq!(project.sh("git show HEAD~:INDEX"), "calc.sh\none");
    assert_eq!(project.sh("git show HEAD:INDEX"), "calc.sh\none\ntwo");
    project.run(&["autodev", "audit", "HEAD"]).succeeded();
}

#[test]
fn audit_agrees_with_the_run_on_files_that_hooks_and_verify_write_outside_the_scope() {
    let mut project = calculator("- [ ] one\n  scope: src/**\n");
    project.sh("echo 'ls src > INDEX' >> check.sh; sh check.sh");
    amend(&project, "INDEX");
    with_hook(&project, "date > BUILD; git add BUILD");
    let _server = project.use_server(model(diligent));
    run(&project, &["--no-docs"]).succeeded();
    assert_eq!(project.sh("git diff --name-only main"), "BUILD\nINDEX\nPRD.md\nsrc/one");
    project.run(&["autodev", "audit", "HEAD"]).succeeded();
}
