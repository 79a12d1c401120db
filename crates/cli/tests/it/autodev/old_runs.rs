//! Runs that a release left paused or crashed. Each fixture is the home folder of a user `dev`, with the
//! project in `demo`. Its plan has the items `one`, `ask`, `fails` and `two`.

use codeauto_testkit::{Project, assert_has};

use super::{branch, commits_on, diligent, model, report};

fn unpack(name: &str) -> Project {
    let project = crate::project();
    let archive =
        format!("{}/tests/fixtures/autodev-runs/{name}.tar.gz", env!("CARGO_MANIFEST_DIR"));
    project.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
    project.sh(&format!(
        r#"tar -xzf '{archive}' --no-same-owner -C ~; mv ~/demo/.[a-z]* ~/demo/* .
        for file in $(find . ~/.codeauto -type f \( -name 'state.json*' -o -name gitdir -o -name .git \)); do
            sed "s|/home/dev/demo|$PWD|g; s|/home/dev|$HOME|g" $file > ~/moved
            touch -r $file ~/moved; mv ~/moved $file
        done"#
    ));
    project
}

fn opens_and_finishes(name: &str) {
    let mut project = unpack(name);
    let set_aside = "find .git/codeauto/set-aside -type f 2>/dev/null | xargs -r cksum";
    let kept = "git for-each-ref --format='%(objectname)' refs/autodev-kept";
    let files_before = project.sh(set_aside);
    let attempts_before = project.sh(kept);
    let before = report(&project);
    assert_eq!(before["items"][0]["status"], "done", "{before}");

    let _server = project.use_server(model(diligent));
    let output = project.run(&["autodev", "resume", "--yes", "--answer=This one."]).exited(0);

    let mut subjects = commits_on(&project, &branch(&project));
    subjects.sort();
    assert_eq!(subjects.concat().replace("[autodev]", ""), " ask fails one two");
    assert_has(&project.sh(set_aside), &Vec::from_iter(files_before.lines()));
    // An attempt that has landed needs its ref no more.
    let attempts = project.sh(kept);
    let landed = Vec::from_iter(attempts_before.lines().filter(|it| !attempts.contains(it)));
    assert!(landed.len() <= usize::from(name.ends_with("parallel")), "{landed:?}");
    assert_eq!(project.read("ideas.txt"), "mine\n", "{}", output.stderr);
    project.sh("grep -rqx SECRET=1 .env .git/codeauto/set-aside");
    project.run(&["autodev", "audit", &branch(&project)]).succeeded();
}

macro_rules! old_runs {
    ($($test:ident: $name:literal,)*) => {
        $(#[test] fn $test() { opens_and_finishes($name) })*
    };
}

old_runs! {
    paused_by_0_1_0: "0.1.0-paused",
    crashed_in_0_1_0: "0.1.0-crashed",
    crashed_in_a_worktree_in_0_1_0: "0.1.0-crashed-worktree",
    crashed_with_workers_in_0_1_0: "0.1.0-crashed-parallel",
    paused_by_0_2_0: "0.2.0-paused",
    crashed_in_0_2_0: "0.2.0-crashed",
    crashed_in_a_worktree_in_0_2_0: "0.2.0-crashed-worktree",
    crashed_with_workers_in_0_2_0: "0.2.0-crashed-parallel",
    paused_by_0_3_0: "0.3.0-paused",
}

#[test]
fn the_commits_of_earlier_releases_pass_their_audit_though_boxes_are_now_read_otherwise() {
    let check = "Checked by `make test`.\n\nAutodev-Item: 9604141\nAutodev-Steps: make test\nAutodev-Grouping: auto";
    for (open, work, message) in [
        ("- [ ] All tests pass with `make test`\n", "true", check),
        ("- [ ]* Write a property test\n", "touch src/a", "Autodev-Item: 9e8e5d5"),
    ] {
        let project = super::calculator(open);
        project.write("PRD.md", open.replace("[ ]", "[x]"));
        project.write(
            "~/message",
            format!("[autodev] An item\n\n{message}\nAutodev-Checklist: PRD.md\n"),
        );
        project.sh(&format!(
            "git switch -qc old; {work}; git add PRD.md src; git commit -qF ~/message"
        ));
        project
            .run(&["autodev", "audit", "old", "--base=main", "--verify=sh check.sh"])
            .succeeded();
    }
}
