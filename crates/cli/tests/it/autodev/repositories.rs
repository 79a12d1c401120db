//! Repositories of every shape. `.ci/interop.d/filters.py` has the real Git LFS and git-crypt.

use codeauto_testkit::{Project, assert_has};

use super::{ONE_ITEM, amend, calculator, commits, diligent, model, run};
use crate::shell;

/// Replaces the project with a clone of it that has these options.
fn clone_with(project: &Project, options: &str) {
    project.sh(&format!(
        "git commit -qm second --allow-empty; git config uploadpack.allowFilter true
        mkdir ../server; mv .[a-z]* * ../server; git clone -q {options} \"file://$PWD/../server\" ."
    ));
}

#[test]
fn shallow_partial_and_sparse_clones_work() {
    for options in ["--depth=1", "--filter=blob:none", "--filter=blob:none --sparse"] {
        let mut project = calculator(ONE_ITEM);
        clone_with(&project, options);
        let _server = project.use_server(model(diligent));
        run(&project, &[]).succeeded();
        assert_eq!(commits(&project), ["[autodev] one"], "{options}");
        project.sh("git fsck --no-dangling; git push -q origin HEAD");
    }
}

#[test]
fn files_go_through_the_users_filters() {
    let mut project = calculator(ONE_ITEM);
    project
        .write(".gitattributes", "src/* filter=turn\n")
        .sh("for way in clean smudge; do git config filter.turn.$way 'tr a-z n-za-m'; done
        git add --renormalize .");
    amend(&project, ".gitattributes");
    let _server = project.use_server(model(diligent));
    run(&project, &[]).succeeded();
    assert_eq!(project.sh("cat src/one; git cat-file blob HEAD:src/one"), "work\njbex");
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf_8_is_committed_as_it_is() {
    let mut project = calculator(ONE_ITEM);
    project.sh(r"touch src/$(printf 'old\377') $(printf 'mine\375')");
    amend(&project, "src");
    let _server =
        project.use_server(model(|_, _| shell(r"rm src/old*; touch src/$(printf 'new\376')")));
    run(&project, &[]).succeeded();
    assert_eq!(project.sh("git ls-files src"), "src/calc.sh\n\"src/new\\376\"");
}

#[test]
fn commits_are_signed_as_the_users_are() {
    let mut project = calculator(ONE_ITEM);
    let signer = r"cat > /dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo signature";
    project.write("~/sign", format!("#!/bin/sh\n{signer}\n"));
    project.sh("chmod +x ~/sign; git config gpg.program ~/sign; git config commit.gpgSign true");
    let _server = project.use_server(model(diligent));
    run(&project, &["--no-docs"]).succeeded();
    assert_has(&project.sh("git cat-file commit HEAD"), &["gpgsig signature", "[autodev] one"]);
}

#[test]
fn a_git_that_is_too_old_is_named() {
    let mut project = calculator(ONE_ITEM);
    project.write("~/bin/git", "#!/bin/sh\necho git version 2.30.1\n").sh("chmod +x ~/bin/git");
    let path = format!("{}:{}", project.path("~/bin").display(), std::env::var("PATH").unwrap());
    let stderr = run(project.set("PATH", &path), &[]).exited(2).stderr;
    assert_has(&stderr, &["git 2.30.1 is too old", "2.38"]);
}
