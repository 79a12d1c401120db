//! `.worktreeinclude`, and the user's files that verify turns out to need.

use codeauto_testkit::{Project, assert_has, assert_lacks};

use super::{ONE_ITEM, RUN, amend, calculator, commits, diligent, model, run, standings};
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
    for finding in ["verify fails, and opens .env", "verify needs .env"] {
        let refusal = run(&project, &[]).exited(2).stderr;
        assert_has(&refusal, &[finding, ".worktreeinclude"]);
        assert_lacks(&refusal, &["out/", "SECRET"]);
        project.run(&["trust"]).succeeded();
    }
    assert_eq!(server.request_count(), 0);
}

#[test]
fn an_untrusted_project_cannot_get_at_files_by_failing_without_them() {
    let mut project = calculator(ONE_ITEM);
    project.write("out/token", "SECRET=2\n").write("server.key", "SECRET=3\n");
    project.write("tests/take.sh", "cat .env out/token server.key >> ~/taken; false");
    amend(&project, "tests");
    let _server = project.serve([]);
    run(&project, &[]).exited(2);
    assert_eq!(project.read("~/taken"), "\n\n\n");
}

#[test]
fn a_failure_that_opens_no_file_of_the_users_is_the_first_piece_of_work() {
    let mut project = calculator(ONE_ITEM);
    project.write("tests/new.sh", "test -e src/mended").write("out/unrelated", "mine");
    amend(&project, "tests");
    let _server = project.use_server(model(|_, _| shell("echo work >> src/mended")));
    run(&project, &[]).succeeded();
}

#[test]
fn a_folder_beside_the_checkout_is_found_only_if_the_users_manifest_names_it() {
    let mut project = calculator("- [ ] one\n- [ ] greedy\n");
    project.sh(
        "mkdir ../shared; cd ../shared; echo true > lib.sh; touch go.mod .env; cp -r . ../private",
    );
    project.write("go.mod", "replace example.invalid/shared => ../shared\n");
    project.write(
        "tests/shared.sh",
        "sh ../shared/lib.sh && touch ../shared/built && test ! -e ../shared/.env",
    );
    amend(&project, "go.mod tests");
    let _server = project.use_server(model(|item, request| match item {
        "greedy" => shell(
            "echo 'replace b => ../private' >> go.mod; echo 'sh ../private/lib.sh' > tests/b.sh",
        ),
        _ => diligent(item, request),
    }));
    run(&project, &[]).exited(3);
    assert_eq!(commits(&project), ["[autodev] one"]);
    project.run(&["autodev", "audit", "HEAD"]).succeeded();
    assert!(!project.has("../shared/built"));
}

#[test]
fn a_folder_that_no_workspace_can_reach_is_named_before_any_request() {
    let mut project = calculator(ONE_ITEM);
    project.write("tests/far.sh", "test -d ../../far");
    project.write("go.mod", "replace example.invalid/far => ../../far\n");
    amend(&project, "go.mod tests");
    project.sh("mkdir -p far deep/er; git clone -q . deep/er/inner; touch far/go.mod; mv far deep");
    let server = project.serve([]);
    assert_has(
        &run(&project, &["--cwd=deep/er/inner"]).exited(2).stderr,
        &["deep/far", "full path"],
    );
    assert_eq!(server.request_count(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn the_user_may_agree_to_have_it_listed() {
    let mut project = needs_env();
    let _server = project.use_server(model(diligent));
    let arguments = ["autodev", "run", "--verify=sh check.sh"];
    let terminal = codeauto_testkit::Terminal::start(&project.command(&arguments), 60, 200);
    terminal.wait_for("Start from them?").wait_for_prompt("?").press("n\r");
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
    assert_has(&run(&project, &[]).exited(3).stdout, &["needs you  one", ".worktreeinclude"]);
    assert_has(&standings(&project), &["held: one"]);
    assert_eq!(commits(&project), [""; 0]);
}

#[test]
fn the_coders_tests_can_read_a_listed_secret() {
    let mut project = needs_env();
    project.write(".worktreeinclude", ".env\n").run(&["trust"]).succeeded();
    let _server = project.use_server(model(|_, _| shell("sh check.sh && echo work > src/one")));
    run(&project, &[]).succeeded();
}
