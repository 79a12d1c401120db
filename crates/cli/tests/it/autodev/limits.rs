use codeauto_testkit::{Reply, Server, assert_has, call, json, say};

use super::{ONE_ITEM, calculator, commits, diligent, model, run, state};

#[test]
fn no_request_can_go_over_a_budget_which_holds_across_a_resume() {
    let mut project = calculator(ONE_ITEM);
    // The server reports 20 output tokens, so each request costs a cent. The shortest reply that is
    // worth asking for may cost 51.2 cents.
    project
        .write("~/.codeauto/settings.json", r#"{"prices": {"mine": {"input": 0, "output": 500}}}"#);
    let endless = project.use_server(Server::answering(|_| call("list_files", json!({}))));
    assert_has(
        &run(&project, &["--budget-usd=0.5501", "--model=mine"]).exited(3).stdout,
        &["higher --budget-usd"],
    );
    project.run(&["autodev", "resume"]).exited(3);
    let limits = endless.requests().into_iter().map(|request| request.body["max_tokens"].clone());
    assert_eq!(Vec::from_iter(limits), [1100, 1080, 1060, 1040]);

    let server = project.use_server(model(diligent));
    assert_has(&project.run(&["autodev", "resume", "--budget-usd=2"]).succeeded(), &["$0.0700"]);
    assert_eq!(server.last_request().body["model"], "mine");
    assert_eq!(state(&project)["iteration"], 1);
}

#[test]
fn each_other_limit_stops_the_run() {
    for (flag, most_requests) in
        [("--budget-tokens=1", 0), ("--max-iterations=1", 2), ("--budget-time=1ms", 0)]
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
fn an_error_that_no_wait_cures_stops_the_run_and_parks_nothing() {
    let refusal = |status, error| Reply::refusal(status, json!({"error": error}));
    let failed = json!({"error": {"code": "insufficient_quota", "message": "No credit."}});
    for reply in [
        refusal(500, json!({"type": "api_error", "message": "insufficient balance (1008)"})),
        refusal(429, json!({"details": {"error_code": "contract_spend_limit_reached"}})),
        refusal(400, json!({"message": "You have reached your specified API usage limits."})),
        Reply::of_events([failed]),
    ] {
        let mut project = calculator("- [ ] one\n- [ ] two\n");
        let server = project.use_server(Server::answering(move |_| reply.clone()));
        assert_has(&run(&project, &[]).exited(3).stdout, &["balance and spending limit"]);
        assert_eq!(server.request_count(), 1);
        assert_eq!(project.sh("git for-each-ref refs/autodev-kept"), "");
    }
}

#[test]
fn the_wait_for_an_unknown_error_has_an_end() {
    let mut project = calculator(ONE_ITEM);
    let server = project.use_server(Server::answering(|_| Reply::error(500, "new", "gremlins")));
    assert_has(&run(&project, &[]).exited(3).stdout, &["gremlins"]);
    assert_eq!(server.request_count(), 2 * 11);
}

#[test]
fn the_default_openai_model_can_have_a_budget_in_dollars() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(diligent));
    run(&project, &["--model=gpt-6.2-sol", "--budget-usd=5"]).exited(0);
}

#[test]
fn a_model_that_loops_is_stopped_within_a_few_requests() {
    let mut project = calculator(ONE_ITEM);
    let server = project.use_server(Server::answering(|_| call("list_files", json!({}))));
    run(&project, &[]).exited(3);
    assert_eq!((server.request_count(), commits(&project).len()), (14, 0));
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
        assert_has(&run(&project, &[]).exited(3).stdout, &["Check the", "open       one"]);
        assert_eq!(server.request_count(), 1);
    }
}
