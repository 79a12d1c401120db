//! `.worktreeinclude`, and the user's files that verify turns out to need.

use codeauto_testkit::{Project, assert_has, assert_lacks};

use super::{ONE_ITEM, RUN, amend, calculator, commits, diligent, model, run};
use crate::shell;

/// Its verify needs `.env`. Another ignored file has nothing to do with that.
fn needs_env() -> Project {
    let project = calculator(ONE_ITEM);
    project.write("tests/env.sh", "grep -qx SECRET=1 .env").write("out/unrelated", "mine");
    amend(&project, "tests");
    project
}

#[test]
fn a_missing_file_is_named_before_any_request() {
    let mut project = needs_env();
    let server = project.serve([]);
    let refusal = run(&project, &[]).exited(2).stderr;
    assert_has(&refusal, &["verify needs .env", ".worktreeinclude"]);
    assert_lacks(&refusal, &["out/", "SECRET"]);
    assert_eq!(server.request_count(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn the_user_may_agree_to_have_it_listed() {
    let mut project = needs_env();
    let _server = project.use_server(model(diligent));
    let arguments = ["autodev", "run", "--verify=sh check.sh"];
    let terminal = codeauto_testkit::Terminal::start(&project.command(&arguments), 60, 200);
    terminal.wait_for("Add it to .worktreeinclude");
    // What is typed before the prompt is no answer.
    terminal.wait_for_prompt("?");
    terminal.press("y\r");
    terminal.wait_for("autodev completed");
    assert_eq!(project.read(".worktreeinclude"), "/.env\n");
}

#[test]
fn a_list_counts_only_in_a_trusted_project_however_it_is_saved() {
    for list in [".env\n", "\u{feff}.env\r\n\r\n# More\r\n", "\n/.env  "] {
        let mut project = needs_env();
        project.write(".worktreeinclude", list);
        let _server = project.use_server(model(diligent));
        assert_has(&run(&project, &[]).exited(2).stderr, &["codeauto trust"]);
        project.run(&["trust"]).succeeded();
        project.run(RUN).succeeded();
    }
}

#[test]
fn listed_files_are_fresh_for_each_check_and_are_never_committed() {
    let mut project = needs_env();
    project.write(".worktreeinclude", ".env\n").sh("echo 'echo used > .env' >> check.sh");
    amend(&project, ".worktreeinclude");
    project.run(&["trust"]).succeeded();
    let _server = project.use_server(model(|_, _| {
        shell("cp .env src/env; echo out/ > .gitignore; echo theirs >> .env; touch src/one")
    }));
    run(&project, &["--no-docs", "--permission-mode=bypass"]).succeeded();
    assert_eq!(project.sh("git diff --name-only main"), ".gitignore\nPRD.md\nsrc/one");
    assert_eq!(project.read(".env"), "SECRET=1\n");
}

#[test]
fn a_coder_cannot_list_more() {
    let mut project = calculator(ONE_ITEM);
    project.run(&["trust"]).succeeded();
    let _server = project.use_server(model(|_, _| shell("echo .env > .worktreeinclude")));
    assert_has(&run(&project, &[]).exited(3).stdout, &["held    one", ".worktreeinclude"]);
    assert_eq!(commits(&project), [""; 0]);
}
