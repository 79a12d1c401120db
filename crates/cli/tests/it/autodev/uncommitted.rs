//! What lies in the checkout but in no commit: it proves nothing, and it is never lost.

use codeauto_testkit::{Output, assert_has, wait_until};

use super::{ONE_ITEM, RUN, calculator, commits, diligent, model, run};
use crate::shell;

#[test]
fn no_check_passes_on_a_file_that_the_commit_lacks() {
    let submodule = "git init -q lib; touch lib/a; git -C lib add a; git -C lib commit -qm a; git add lib 2>&1; git commit -qm lib";
    for (setup, file) in
        [(submodule, "lib/a"), ("echo 'gen.*' >> .git/info/exclude; touch gen.sh.bak", "gen.sh")]
    {
        let mut project = calculator(&format!("- [ ] one\n  verify: grep -q new {file}\n"));
        project.sh(setup);
        let server = project.use_server(model(move |_, _| shell(&format!("echo new >> {file}"))));
        run(&project, &[]).exited(3);
        assert_has(&server.last_request().text(), &["only what is committed", &file[..3]]);
        assert_eq!(
            (commits(&project).len(), project.sh("git status --porcelain")),
            (0, "?? ideas.txt".into())
        );
    }
}

#[test]
fn a_folder_that_only_looks_like_cargos_output_is_committed() {
    let mut project = calculator(ONE_ITEM);
    let file = "src/target/release/notes";
    let _server = project.use_server(model(move |_, _| {
        shell(&format!("mkdir -p src/target/release; echo a > {file}"))
    }));
    run(&project, &[]).succeeded();
    assert_eq!(project.sh(&format!("git show HEAD:{file}")), "a");
}

#[test]
fn whatever_the_user_does_after_a_crash_no_tick_stands_and_no_file_is_lost() {
    for meanwhile in ["git switch -q main; git switch -q -", "echo 'A note.' >> PRD.md"] {
        let mut project = calculator("- [ ] one\n  verify: false\n\n");
        let _server = project.use_server(model(|_, _| {
            shell("test -e ~/stuck && exit; rm -f ideas.txt; sed 's/\\[ ]/[x]/' PRD.md > t; mv t PRD.md; touch ~/stuck; sleep 600")
        }));
        let mut child = project.command(RUN).arg("--permission-mode=bypass").spawn().unwrap();
        wait_until("it is stuck", || project.has("~/stuck"));
        child.kill().unwrap();
        Output::of(child);
        project.sh(&format!("{meanwhile}; touch -t 209901010000 PRD.md"));
        if meanwhile.starts_with("git") {
            project.sh("touch -t 209901010000 .git/logs/HEAD");
        }
        assert_has(&run(&project, &[]).exited(3).stdout, &["0 of 1"]);
        assert_eq!(project.read("ideas.txt"), "mine\n");
    }
}

#[test]
fn what_the_user_does_to_mend_the_setup_stays() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(diligent));
    run(&project, &["--setup=test -e mended"]).exited(3);
    project.sh("touch mended; git add mended; git commit -qm Mend; echo '- [ ] two' >> PRD.md");
    run(&project, &[]).succeeded();
    assert_eq!(commits(&project), ["[autodev] one", "[autodev] two"]);
    assert!(project.has("mended"));
}

#[test]
fn a_new_file_never_lands_on_an_ignored_one_of_the_users() {
    let mut project = calculator(ONE_ITEM);
    project.write("out/db", "mine");
    let _server = project.use_server(model(|_, _| {
        shell("mkdir -p out; echo ours > out/db; echo .env > .gitignore")
    }));
    assert_has(&run(&project, &[]).exited(0).stderr, &["your uncommitted out/db is in the way"]);
    assert_eq!(project.sh("cat out/db; git branch --show-current"), "minemain");
}
