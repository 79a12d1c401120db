//! Changes that git's plumbing trips over.

use codeauto_testkit::assert_has;

use super::{ONE_ITEM, assert_users_work_is_safe, calculator, commits, model, run};
use crate::{RESHAPINGS, shell};

#[test]
fn a_name_may_change_between_file_link_and_folder() {
    for (before, change, proof) in RESHAPINGS {
        let mut project =
            calculator(&format!("- [ ] fails\n  verify: false\n- [ ] lands\n  verify: {proof}\n"));
        project.sh(&format!(
            "{before}; git add -A -- . ':!ideas.txt'; git commit -q --amend -m start"
        ));
        let _server =
            project.use_server(model(move |_, _| shell(&format!("{proof} || {{ {change}; }}"))));
        let output = run(&project, &[]).exited(3).stdout;
        assert_eq!(commits(&project), ["[autodev] lands"], "{change}: {output}");
        assert_has(&project.sh("git log --grep=^Autodev-Item"), &["Evidence: proven"]);
        project.sh(&format!("git clone -q . ../copy; cd ../copy; {proof}"));
        assert_users_work_is_safe(&project);
    }
}

#[test]
fn an_item_may_delete_the_rules_for_line_ends() {
    let mut project = calculator(ONE_ITEM);
    project.sh("echo '* text=auto' > .gitattributes; git add .gitattributes; git commit -q --amend -m start");
    let _server = project.use_server(model(|_, _| {
        shell(r"rm .gitattributes; printf 'a\r\n' | tee .editorconfig > z.bat")
    }));
    run(&project, &[]).succeeded();
    assert_eq!(project.sh("git cat-file -s HEAD:.editorconfig"), "3");
}

#[test]
fn a_check_may_prune_the_repository() {
    let mut project = calculator("- [ ] one\n  verify: git reset -q; git gc -q --prune=now\n");
    let _server = project.use_server(model(super::diligent));
    run(&project, &["--no-prove"]).succeeded();
    assert_eq!(project.sh("git show HEAD:src/one"), "work");
}
