//! A night outlasts its terminal and its coder's troubles, and ends on time.

use codeauto_testkit::{Output, Reply, Terminal, assert_has, assert_lacks, wait_until};

use super::coders::{CODEX, install};
use super::{MUL, ONE_ITEM, RUN, calculator, diligent, model, report, run, thorough};
use crate::shell;

#[test]
fn a_run_goes_on_without_its_terminal_and_keeps_the_machine_awake() {
    for front_end in [&[][..], &["--tui"]] {
        let mut project = calculator(ONE_ITEM);
        project
            .write("~/bin/systemd-inhibit", "#!/bin/sh\necho $$ > ~/awake; shift 3; exec \"$@\"");
        project.sh("chmod +x ~/bin/*");
        project.set(
            "PATH",
            &format!("{}:{}", project.path("~/bin").display(), std::env::var("PATH").unwrap()),
        );
        let work = format!("touch ~/begun; until [ -e ~/closed ]; do sleep 0.05; done; {MUL}");
        project.write("~/work.sh", work);
        let _server = project.use_server(model(|_, _| shell("sh ~/work.sh")));
        let terminal = Terminal::start(
            &project.command(&[RUN, front_end, &["--notify=cat > ~/notified"]].concat()),
            24,
            80,
        );
        wait_until("the work has begun", || project.has("~/begun") && project.has("~/awake"));
        assert!(project.is_running("~/awake"));
        terminal.hang_up();
        project.write("~/closed", "");
        assert_has(&project.run(&["autodev", "watch"]).succeeded(), &["completed: 1 of 1"]);
        wait_until("it has notified", || {
            project.has("~/notified") && project.read("~/notified").contains("ended")
        });
        wait_until("the machine may sleep", || !project.is_running("~/awake"));
    }
}

#[test]
fn a_night_without_a_budget_gets_one_in_money_or_else_in_tokens() {
    for (name, flag, limit) in [
        ("claude-sonnet-5", "--budget-time=1h", "$50 (--budget-usd"),
        ("unknown", "--budget-time=1h", "100000000 tokens (--budget-tokens"),
        ("claude-sonnet-5", "--budget-tokens=900000", "iterations, 900000 tokens, 30m"),
    ] {
        let mut project = calculator(ONE_ITEM);
        let _server = project.use_server(model(thorough));
        assert_has(&run(project.set("CODEAUTO_MODEL", name), &[flag]).exited(0).stderr, &[limit]);
    }
}

#[test]
fn the_usual_budget_stops_a_run_and_resume_raises_it() {
    let mut project = calculator(ONE_ITEM);
    project.write(
        "~/.codeauto/settings.json",
        r#"{"prices": {"claude-sonnet-5": {"input": 100000, "output": 1}}}"#,
    );
    let _server = project.use_server(model(thorough));
    assert_has(&run(&project, &[]).exited(3).stdout, &["Resume with a higher --budget-usd"]);
    project.run(&["autodev", "resume", "--yes", "--budget-usd=100000"]).succeeded();
}

#[test]
fn the_time_budget_ends_a_check_that_hangs() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(|_, _| shell("echo 'sleep 600' > tests/hang.sh")));
    let output = run(&project, &["--budget-time=3s"]).exited(3);
    assert_has(&output.stdout, &["--budget-time", "open       one"]);
}

#[test]
fn status_says_what_the_run_waits_for() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(|_, _| {
        Reply::error(429, "rate_limit_error", "slow down").retry_after("600")
    }));
    let child = project.command(RUN).spawn().unwrap();
    let status = || project.run(&["autodev", "status"]).stdout;
    wait_until("it waits", || status().contains("Waiting until"));
    assert_has(&status(), &["slow down"]);
    project.run(&["autodev", "pause"]).succeeded();
    Output::of(child).exited(3);
    assert_lacks(&status(), &["Waiting"]);
}

#[test]
fn a_turn_that_the_program_reports_as_failed_is_no_attempt_whatever_its_words() {
    let fail =
        r#"say '{"type":"turn.failed","error":{"message":"The gremlins are back."}}'; exit 1"#;
    let mut project = calculator(ONE_ITEM);
    install(&mut project, &CODEX, &format!("[ $TURN -le 2 ] && {{ {fail}; }}; {MUL}"));
    assert_lacks(&run(&project, &["--coder=codex"]).exited(0).stderr, &["rejected"]);

    let mut project = calculator("- [ ] one\n- [ ] two\n");
    install(
        &mut project,
        &CODEX,
        &format!("[[ $PROMPT = *$'# Your item\\none'* ]] && {{ {fail}; }}; {MUL}"),
    );
    let _server = project.use_server(model(diligent));
    assert_has(
        &run(&project, &["--coder=codex"]).exited(3).stdout,
        &["failed 3 times", "gremlins"],
    );
    assert_eq!(report(&project)["items"][1]["status"], "done");
}
