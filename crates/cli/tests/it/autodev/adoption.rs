//! New projects, and the checks that a run takes from the project itself.

use codeauto_testkit::{Project, Request, Server, assert_has, assert_lacks, json, say};

use super::{MUL, ONE_ITEM, amend, branch, calculator, model, report};
use crate::{project, shell};

const SKELETON: &str = r#"mkdir -p tests; echo 'one() { echo 1; }' > app.sh; printf 'test:\n\tsh tests/one.sh\n' > Makefile
    echo '. ./app.sh; [ $(one) = 1 ]' > tests/one.sh"#;

fn audit(project: &Project) -> String {
    project.run(&["autodev", "audit", &branch(project)]).succeeded()
}

/// Its verify command is found, so that CI's are added to it.
fn with_workflow(plan: &str, steps: &[&str]) -> Project {
    let project = calculator(plan);
    let steps = Vec::from_iter(steps.iter().map(|step| json!({"run": step})));
    let workflow = json!({"on": "pull_request", "jobs": {"test": {"steps": steps}}});
    project
        .write(".github/workflows/ci.yml", workflow.to_string())
        .write("Makefile", "test:\n\tsh check.sh\n");
    project.write("lint.sh", "! grep -r UGLY src\n");
    amend(&project, ".github Makefile lint.sh");
    project
}

#[test]
fn a_paragraph_in_an_empty_folder_becomes_a_checked_project() {
    let mut project = project();
    project.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
    let server = project.serve([
        say("Which shell? | POSIX sh\nColours? | none"),
        say("- [ ] notes\n- [ ] skeleton\n- [ ] break it"),
        shell("echo ideas > NOTES.md"),
        say("Done."),
        shell(SKELETON),
        say("Done."),
        shell("echo 'one() { echo 2; }' > app.sh"),
        say("Done."),
        say("It is fine."),
    ]);
    let output = project.pipe(&["autodev", "run", "--goal", "A counter"], "\nblue\ny\n").exited(3);
    assert_has(&server.requests()[1].text(), &["Decided: Which shell? POSIX sh", "is a skeleton"]);
    assert_has(&server.last_request().text(), &["Decided: Colours? blue", "`make test` failed"]);
    assert_eq!(
        output.stdout.lines().nth(1),
        Some("Not checked: item 1 landed before the project had a check.")
    );
    let report = report(&project);
    assert_eq!(report["verify_command"], "make test");
    let evidence = [0, 1, 2].map(|index| report["items"][index]["evidence"].clone());
    assert_eq!(evidence, [json!("unverified"), json!("proven"), json!(null)]);
    assert_eq!(project.sh("git log --format=%s main"), "Start the project");
    audit(&project);

    // Checks are only ever added, whatever a commit says.
    project.sh(
        "echo 'one() { echo 2; }' > app.sh; sed -i.old 's/- .../- [x]/' tasks/todo.md; rm tasks/*.old",
    );
    let id = report["items"][2]["id"].as_str().unwrap();
    project.sh(&format!(
        "git commit -qam 'x\n\nAutodev-Item: {id}\nAutodev-Verify: none (unverified)'"
    ));
    assert_has(
        &project.run(&["autodev", "audit", "HEAD"]).exited(1).stdout,
        &["`make test` failed"],
    );
}

#[test]
fn a_folder_with_files_is_not_made_a_repository() {
    let project = project();
    project.write(".env", "KEY=1");
    assert_has(
        &project.run(&["autodev", "run", "--yes", "--goal", "x"]).exited(2).stderr,
        &["git init"],
    );
    assert!(!project.has(".git"));
}

#[test]
fn a_script_that_can_only_fail_may_be_replaced_but_not_by_one_that_can_only_pass() {
    for (flags, script, code) in [
        (&[][..], "sh tests/one.sh", 0),
        (&["--verify=make test"], "sh tests/one.sh", 0),
        (&["--verify=make test"], "echo fine", 3),
    ] {
        let mut project = project();
        project
            .write("PRD.md", ONE_ITEM)
            .write("Makefile", "test:\n\t@echo 'no test specified' && exit 1\n")
            .commit_all();
        let skeleton = SKELETON.replace("sh tests/one.sh", script);
        let _server = project
            .use_server(model(move |_, _| shell(&format!("{skeleton}; date +%N >> log.md"))));
        project.run(&[&["autodev", "run", "--yes"], flags].concat()).exited(code);
        assert_eq!(report(&project)["verify_command"], "make test");
    }
}

#[test]
fn check_says_which_of_the_projects_checks_run_and_why_the_others_do_not() {
    let steps = [
        "make test",
        "sh lint.sh",
        "test -e missing",
        "no-such-linter",
        "touch ~/shipped; ./deploy.sh",
    ];
    let project = with_workflow(ONE_ITEM, &steps);
    let shown = |flags: &[&str]| {
        project.run(&[&["autodev", "check", "--json"], flags].concat()).succeeded()
    };
    let expected = [
        "`sh lint.sh` (ci.yml, job test) runs with verify",
        "does not run: it fails already",
        "does not run: what it runs is not installed",
        "does not run: it publishes or deploys",
    ];
    assert_has(&shown(&[]), &expected);
    assert!(!project.has("~/shipped"));
    assert_lacks(&shown(&["--verify=make test"]), &["runs with verify"]);
}

#[test]
fn a_linter_of_the_projects_holds_each_item_and_the_audit() {
    let mut project = with_workflow(ONE_ITEM, &["sh lint.sh", "test -e missing"]);
    let server = project.serve([
        shell(&format!("{MUL}; echo UGLY > src/style")),
        say("Done."),
        shell("rm src/style"),
        say("Done."),
    ]);
    project.run(&["autodev", "run", "--yes"]).succeeded();
    assert_has(&server.last_request().text(), &["`sh lint.sh` failed"]);
    assert_eq!(report(&project)["items"][0]["checks"], json!(["sh lint.sh", "make test"]));
    audit(&project);
    project.sh("echo UGLY > src/style; git add src; git commit -qm later");
    assert_has(
        &project.run(&["autodev", "audit", "HEAD"]).exited(1).stdout,
        &["`sh lint.sh` failed"],
    );
}

#[test]
fn a_check_that_an_item_brings_holds_the_next() {
    let mut project = with_workflow("- [ ] lint\n- [ ] ugly\n", &[]);
    let _server = project.use_server(model(|item, _| match item {
        "lint" => shell(r"printf 'lint:\n\tsh lint.sh\n' >> Makefile"),
        _ => shell("echo UGLY > src/style"),
    }));
    assert_has(
        &project.run(&["autodev", "run", "--yes"]).exited(3).stdout,
        &["`make lint` failed"],
    );
    assert_eq!(report(&project)["done"], 1);
    audit(&project);
}

#[test]
fn a_slow_check_runs_on_the_final_commit_and_its_failure_goes_back() {
    let mut project = with_workflow("- [ ] one\n- [ ] two\n", &["sleep 2; sh lint.sh"]);
    let act = |item: &str, _: &Request| match item {
        "one" | "two" => shell(&format!("echo UGLY > src/{item}")),
        _ => shell("echo fine | tee src/one > src/two"),
    };
    let server: Server = project.use_server(model(act));
    project.run(&["autodev", "run", "--yes", "--verify-timeout=50s"]).succeeded();
    assert_has(
        &server.last_request().text(),
        &["This passed before the run, and fails now", "src/one:UGLY"],
    );
    assert_eq!(report(&project)["items"][1]["checks"], json!(["make test"]));
    assert_eq!(project.read("src/one"), "fine\n");
    audit(&project);
}

#[test]
fn a_check_that_needs_what_the_step_before_has_built_still_counts() {
    let steps = ["sh -c 'mkdir -p out; cp src/* out'", "test $(cat out/* | wc -l) -lt 3"];
    let mut project = with_workflow(ONE_ITEM, &steps);
    let _server = project.use_server(model(|_, _| shell("seq 9 > src/long")));
    let text = project.run(&["autodev", "run", "--yes"]).exited(3).stdout;
    assert_has(&text, &["failed (exit code 1)"]);
    assert_eq!(report(&project)["done"], 0);
}
