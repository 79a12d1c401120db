use codeauto_testkit::{Reply, Server, assert_has, call, json, say};

use super::{ONE_ITEM, calculator, commits, diligent, model, run, state};

#[test]
fn a_budget_is_checked_before_every_request_and_holds_across_a_resume() {
    let mut project = calculator(ONE_ITEM);
    // The server reports 20 output tokens, so each request costs 25 cents.
    project.write(
        "~/.codeauto/settings.json",
        r#"{"prices": {"mine": {"input": 0, "output": 12500}}}"#,
    );
    let endless = project.use_server(Server::answering(|_| call("list_files", json!({}))));
    assert_has(
        &run(&project, &["--budget-usd=1", "--model=mine"]).exited(3).stdout,
        &["higher --budget-usd"],
    );
    project.run(&["autodev", "resume"]).exited(3);
    assert_eq!(endless.request_count(), 4);

    let server = project.use_server(model(diligent));
    assert_has(&project.run(&["autodev", "resume", "--budget-usd=2"]).succeeded(), &["$1.5000"]);
    assert_eq!(server.last_request().body["model"], "mine");
    assert_eq!(state(&project)["iteration"], 1);
}

#[test]
fn each_other_limit_stops_the_run() {
    for (flag, most_requests) in
        [("--budget-tokens=1", 1), ("--max-iterations=1", 2), ("--budget-time=1ms", 0)]
    {
        let mut project = calculator("- [ ] one\n- [ ] two\n");
        let server = project.use_server(model(diligent));
        assert_has(&run(&project, &[flag]).exited(3).stdout, &[flag.split('=').next().unwrap()]);
        assert_eq!(server.request_count(), most_requests);
    }
}

#[test]
fn an_outage_is_waited_out_at_no_cost_in_attempts() {
    let mut project = calculator(ONE_ITEM);
    let mut faults = vec![Reply::error(429, "rate_limit_error", "slow down"); 6];
    faults.extend([
        Reply::error(503, "api_error", "down"),
        say("You have exceeded your quota: 429").cut(),
    ]);
    let _server = project.use_server(model(move |item, request| {
        faults.pop().unwrap_or_else(|| diligent(item, request))
    }));
    assert_has(&run(&project, &[]).exited(0).stderr, &["slow down. Waiting 0 s, until"]);
    assert_eq!((commits(&project).len(), &state(&project)["iteration"]), (1, &json!(1)));
}

#[test]
fn a_wait_ends_with_the_time_budget() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(Server::answering(|_| {
        Reply::error(429, "rate_limit_error", "slow down").retry_after("9000")
    }));
    assert_has(&run(&project, &["--budget-time=2s"]).exited(3).stdout, &["--budget-time"]);
}

#[test]
fn an_auth_or_billing_error_stops_without_parking() {
    for error in [
        Reply::error(401, "authentication_error", "bad key"),
        Reply::error(429, "insufficient_quota", "no credit"),
    ] {
        let mut project = calculator("- [ ] one\n- [ ] two\n");
        let server = project.use_server(Server::answering(move |_| error.clone()));
        assert_has(&run(&project, &[]).exited(3).stdout, &["Check the", "open    one"]);
        assert_eq!(server.request_count(), 1);
    }
}
