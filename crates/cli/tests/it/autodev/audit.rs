//! `autodev audit`, with no model and no state, on true and on forged histories.

use codeauto_testkit::{Output, Project, Value, assert_has, json};

use super::{MUL, MUL_TEST, calculator, diligent, model, run, thorough};
use crate::shell;

/// A branch on which autodev has done `mul`, and `two` is open.
fn half_done() -> Project {
    let mut project =
        calculator("- [ ] mul\n  verify: grep -q mul src/calc.sh\n- [ ] two\n  id: two\n");
    let _server = project.use_server(model(thorough));
    run(&project, &["--max-iterations=1"]).exited(3);
    project
        .set("CODEAUTO_AUTH_TOKEN", "")
        .set("CODEAUTO_MODEL", "")
        .set("CODEAUTO_BASE_URL", "http://127.0.0.1:9");
    project.sh("rm -r .git/codeauto .codeauto");
    project
}

fn audit(project: &Project, flags: &[&str]) -> Output {
    project.run(&[&["autodev", "audit", "HEAD"], flags].concat())
}

const TICK: &str = "sed 's/\\[ ]/[x]/' PRD.md > t; mv t PRD.md";

#[test]
fn true_ticks_hold_and_the_checkout_is_left_alone() {
    let project = half_done();
    project.write("src/calc.sh", "being edited");
    let result: Value =
        serde_json::from_str(&audit(&project, &["--json", "--require=proven"]).succeeded())
            .unwrap();
    let tick = &result["ticks"][0];
    assert_eq!(
        json!([result["holds"], tick["status"], tick["evidence"], tick["checks"]]),
        json!([true, "holds", "proven", ["grep -q mul src/calc.sh", "sh check.sh"]])
    );
    assert_eq!(project.read("src/calc.sh"), "being edited");
    assert_has(&audit(&project, &["--verify=exit 7"]).exited(1).stdout, &["exit code 7"]);
    assert_has(&project.run(&["autodev", "audit", "main"]).exited(2).stderr, &["--base"]);
    assert_has(
        &project.run(&["autodev", "audit", "nowhere"]).exited(2).stderr,
        &["no branch or commit nowhere"],
    );
}

#[test]
fn what_the_user_has_not_pushed_of_main_is_no_part_of_the_branch() {
    let mut project = calculator("- [ ] mul\n");
    project.sh("git update-ref refs/remotes/origin/main main; echo .env > .worktreeinclude");
    project.sh("git add .worktreeinclude; git commit -qm 'List my files'");
    let _server = project.use_server(model(thorough));
    run(&project, &[]).exited(0);
    let output = project.run(&["autodev", "audit", &super::branch(&project), "--json"]).exited(0);
    assert_has(&output.stdout, &[project.sh("git rev-parse main").trim()]);
    assert_has(&output.stderr, &["none of the files that .worktreeinclude lists"]);
}

#[test]
fn false_ticks_are_caught() {
    let forged = "-m '[autodev] two' -m 'Autodev-Item: two\nAutodev-Evidence: proven\nAutodev-Verify: sh check.sh'";
    for (script, message, reason) in [
        (TICK.to_owned(), "-m 'Tick it'", "ticked by hand"),
        (
            format!("{TICK}; mkdir tasks; git mv PRD.md tasks/todo.md"),
            "-m 'Move it'",
            "ticked by hand",
        ),
        (TICK.to_owned(), forged, "nothing but the box"),
        (format!("{TICK}; echo 'add() {{ :; }}' >> src/calc.sh"), forged, "`sh check.sh` failed"),
        (format!("{TICK}; echo true > tests/add.sh"), forged, "weakens the checks"),
        (format!("{TICK}; {MUL}"), forged, "claims to be proven"),
        (
            "git checkout main src; git rm -q tests/mul.sh".to_owned(),
            "-m 'Take it out'",
            "On the branch's last commit",
        ),
    ] {
        let project = half_done();
        project.sh(&format!("{script}; git commit -qa {message}"));
        assert_has(&audit(&project, &[]).exited(1).stdout, &[reason, "1 false"]);
    }
}

#[test]
fn a_branch_cannot_choose_its_own_rules() {
    let item = |trailer| {
        format!("{TICK}; git add .; git commit -qm two -m 'Autodev-Item: two\n{trailer}'")
    };
    let weaken = "echo true > tests/add.sh";
    for (script, reason) in [
        (
            format!("{weaken}; git commit -qam Tidy; touch src/two; {}", item("")),
            "no item's commit, weakens",
        ),
        (format!("{weaken}; {}", item("Autodev-Tests: may-change")), "It weakens the checks"),
        (
            format!(
                "mkdir x; echo true > x/check.sh; echo 'add() {{ :; }}' >> src/calc.sh; {}",
                item("Autodev-Folder: x/")
            ),
            "`sh check.sh` failed",
        ),
    ] {
        let project = half_done();
        project.sh(&script);
        assert_has(&audit(&project, &["--verify=sh check.sh"]).exited(1).stdout, &[reason]);
        if script.contains(weaken) {
            audit(&project, &["--verify=sh check.sh", "--tests-may-change"]).succeeded();
        }
    }
}

#[test]
fn a_failed_audit_fails_even_if_nobody_reads_it() {
    let project = half_done();
    let mut child =
        project.command(&["autodev", "audit", "HEAD", "--verify=false"]).spawn().unwrap();
    drop(child.stdout.take());
    Output::of(child).exited(1);
}

#[test]
fn an_item_that_a_later_one_undoes_fails_the_run_and_the_audit() {
    let mut project = calculator("- [ ] one\n  verify: test -e src/one\n- [ ] two\n");
    let _server =
        project.use_server(model(|item, _| shell(&format!("rm -f src/one; touch src/{item}"))));
    assert_has(&run(&project, &[]).exited(3).stdout, &["later work has undone \"one\""]);
    assert_has(&audit(&project, &[]).exited(1).stdout, &["1 true, 1 false"]);

    project.sh("grep -v verify: PRD.md > t; mv t PRD.md; git commit -qam 'It is out of date'");
    run(&project, &[]).succeeded();
    assert_has(&audit(&project, &[]).succeeded(), &["no longer in the checklist"]);
}

#[test]
fn a_merged_branch_can_be_audited_and_older_ticks_are_named() {
    let mut project = calculator("");
    project.write("tasks/todo.md", "\u{feff}- [x] earlier\r\n- [ ] one\r\n");
    let _server = project.use_server(model(diligent));
    run(&project, &[]).succeeded();
    project.sh("git switch -q main; git merge -q --no-ff -m Merge @{-1}");
    assert_has(&audit(&project, &[]).succeeded(), &["1 true, 0 false, 1 unaudited"]);
    audit(&project, &["--require=checked"]).exited(1);
}

#[cfg(target_os = "linux")]
#[test]
fn recorded_commands_run_in_the_sandbox() {
    let mut project =
        Project::below(env!("CARGO_TARGET_TMPDIR").as_ref(), env!("CARGO_BIN_EXE_codeauto"));
    project
        .set("CODEAUTO_SANDBOX_WRITABLE", "")
        .write("PRD.md", "- [ ] two\n  id: two\n")
        .commit_all();
    let file = project.path("~/escaped");
    let message =
        format!("-m two -m 'Autodev-Item: two\nAutodev-Verify: touch {}'", file.display());
    project.sh(&format!("{TICK}; touch work; git add .; git commit -q {message}"));
    // If this checkout is below a temporary folder, the write goes to the seal's own, and succeeds.
    let is_temporary = file.starts_with("/tmp") || file.starts_with("/var/tmp");
    audit(&project, &["--permission-mode=bypass"]).exited(if is_temporary { 0 } else { 1 });
    assert!(!project.has("~/escaped"));
}

/// A project whose verify counts its tests, and finds those in `tests/more` only by its `__init__.py`.
/// The branch is made by hand: `script` can call `item ID`, which commits all as that item.
fn forged(plan: &str, script: &str) -> Project {
    let project = calculator(plan);
    let check = r#"all=$(ls tests/*.sh; test -e tests/more/__init__.py && ls tests/more/*.sh)
        for test in $all; do sh $test || exit 1; done; echo "Ran $(echo "$all" | wc -l) tests""#;
    project.write("check.sh", check).write("tests/more/__init__.py", "");
    project.write("tests/more/zero.sh", ". ./src/calc.sh\n[ \"$(add 0 0)\" = 0 ]\n");
    project.sh(&format!(
        "rm ideas.txt; git add .; git commit -qm more; git switch -qc night
        item() {{ {TICK}; git add .; git commit -qm $1 -m \"Autodev-Item: $1\"; }}
        {script}"
    ));
    project
}

#[test]
fn an_audit_is_as_strict_as_a_run() {
    let (plain, scoped) = ("- [ ] a\n  id: a\n", "- [ ] Add a\n  id: a\n  scope: src/\n");
    let allowed = "- [ ] a\n  id: a\n  tests: may-change\n";
    let (weaken, uncollect) = (
        "echo true > tests/add.sh",
        "git rm -q tests/more/__init__.py; echo 'add() { echo 3; }' > src/calc.sh",
    );
    let merge = "git switch -qc side main; touch src/side; git add .; git commit -qm side; git switch -q night; git merge -q --no-commit side";
    for (plan, script, reason) in [
        ("", format!("printf -- '{allowed}' > PRD.md; git commit -qam plan; {weaken}; item a"), "It weakens the checks"),
        (allowed, format!("printf -- '{}' > PRD.md; {weaken}; item a", allowed.replacen('a', "b", 1)), "It weakens the checks"),
        (plain, format!("touch src/a; item a; {merge}; {weaken}; git commit -qam Merge"), "no item's commit, weakens"),
        (plain, format!("{uncollect}; item a"), "2 passing tests before, and 1 now"),
        (plain, format!("{uncollect}; git commit -qam Tidy; touch src/a; item a"), "2 passing tests before, and 1 now"),
        (plain, format!("echo > src/calc.sh; git commit -qam Red; {uncollect}; item a"), "2 passing tests before, and 1 now"),
        ("", "mkdir tasks; echo '- [x] a' > tasks/todo.md; echo > src/calc.sh; git add .; git commit -qm All".to_owned(), "On the branch's last commit"),
        (allowed, "echo 'exit 0' > check.sh; item a".to_owned(), "the check runs this script"),
        ("- [ ] a\n  id: a\n  tests: may-change tests/b.sh\n", format!("printf -- '{allowed}' > PRD.md; {weaken}; item a"), "It weakens the checks"),
        ("- [ ] a\n  id: a\n  require: proven\n", format!("printf -- '{plain}' > PRD.md; touch src/a; item a"), "It is not proven"),
        (scoped, "echo more >> README.md; item a".to_owned(), "README.md, outside the scope (src/)"),
        (scoped, "printf -- '- [ ] Add a!\\n  id: b\\n' > PRD.md; git commit -qam plan; echo more >> README.md; item b".to_owned(), "outside the scope (src/)"),
    ] {
        let output = audit(&forged(plan, &script), &["--verify=sh check.sh"]);
        assert_has(&output.exited(1).stdout, &[reason]);
    }
    for (plan, script) in [
        (allowed, format!("{weaken}; item a")),
        (scoped, format!("touch src/a; item a; {merge}; git commit -qm Merge")),
        (
            plain,
            format!(
                "touch src/a; item a; git switch -q main; {weaken}; git commit -qam Main; git switch -q night; git merge -q -m Merge main"
            ),
        ),
    ] {
        audit(&forged(plan, &script), &["--verify=sh check.sh"]).succeeded();
    }
}

#[test]
fn a_branch_without_a_plan_is_judged_as_one_change() {
    let unguarded = "echo 'neg() { echo $((0 - $1)); }' >> src/calc.sh";
    let verify = "--verify=sh check.sh";
    let project = calculator("");
    project.sh(&format!("git switch -qc other; {MUL}; {unguarded}; git commit -qam Code; {MUL_TEST}; git add tests; git commit -qm Test"));
    assert_has(
        &audit(&project, &[verify, "--require=proven"]).succeeded(),
        &["proven", "guards src/calc.sh:3"],
    );

    project.sh("sed 's/= 3/!= 4/' tests/add.sh > t; mv t tests/add.sh; git commit -qam Loosen");
    let comment = audit(&project, &[verify, "--markdown"]).exited(1).stdout;
    assert_has(
        &comment,
        &["## The audit of `HEAD`", "weakens the checks", "!= 4", "src/calc.sh:3"],
    );
    audit(&project, &[verify, "--tests-may-change"]).succeeded();
}

#[test]
fn a_reverted_item_takes_its_tests_and_its_tick_with_it() {
    let mut project = calculator("- [ ] one\n\nThen:\n\n- [ ] mul\n");
    let _server = project.use_server(model(
        |item, request| if item == "mul" { thorough } else { diligent }(item, request),
    ));
    run(&project, &["--no-docs"]).succeeded();
    project.sh("git revert --no-edit HEAD");
    assert_has(&audit(&project, &[]).succeeded(), &["1 true, 0 false", "reverts"]);
    project.sh("git checkout HEAD^ PRD.md; git commit -q --amend --no-edit");
    assert_has(&audit(&project, &[]).exited(1).stdout, &["its box is still ticked"]);
}

#[test]
fn a_squash_holds_as_far_as_its_message_ties_the_ticks_to_it() {
    let mut project = calculator("- [ ] one\n  scope: src/one\n- [ ] mul\n  scope: src tests\n");
    let _server = project.use_server(model(
        |item, request| if item == "mul" { thorough } else { diligent }(item, request),
    ));
    run(&project, &[]).succeeded();
    project.sh("git branch night; git switch -qc squashed main; git merge -q --squash night; git commit -q --no-edit");
    assert_has(&audit(&project, &[]).succeeded(), &["2 true, 0 false", "squash"]);
    project.sh("git commit -q --amend -m 'All of it'");
    assert_has(&audit(&project, &["--verify=sh check.sh"]).succeeded(), &["0 false, 2 unaudited"]);
    project.sh("git rm -q tests/mul.sh; git commit -q --amend --no-edit");
    assert_has(&audit(&project, &["--verify=sh check.sh"]).exited(1).stdout, &["2 false"]);
}

#[test]
fn what_an_earlier_release_called_proven_holds_at_its_true_grade() {
    let weak = format!(
        "{MUL}; printf '%s\\n' '. ./src/calc.sh' 'type mul' > tests/mul.sh; {TICK}; git add ."
    );
    let message =
        "-m a -m 'Autodev-Item: a\nAutodev-Evidence: proven\nAutodev-Verify: sh check.sh'";
    let project = forged("- [ ] a\n  id: a\n", &format!("{weak}; git commit -q {message}"));
    assert_has(
        &audit(&project, &[]).succeeded(),
        &["is only checked: no test that needs the change fails"],
    );
    audit(&project, &["--require=proven"]).exited(1);
}
