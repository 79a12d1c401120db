//! `--ladder`: fresh attempts on each rung in turn.

use codeauto_testkit::{Project, Reply, Request, assert_has, assert_lacks, call, json};

use super::coders::{CLAUDE, install};
use super::{MUL, ONE_ITEM, calculator, commits, diligent, model, report, run, standings};
use crate::shell;

const PRICES: &str =
    r#""prices": {"cheap": {"input": 1, "output": 1}, "strong": {"input": 10, "output": 10}}"#;

fn is_cheap(request: &Request) -> bool {
    request.body["model"] == "cheap"
}

fn breaks() -> Reply {
    shell("echo litter > src/litter; echo 'add() { echo 0; }' >> src/calc.sh")
}

fn rungs_of_items(project: &Project) -> Vec<String> {
    let report = report(project);
    report["items"].as_array().unwrap().iter().map(|item| item["rung"].to_string()).collect()
}

#[test]
fn the_strong_model_is_asked_only_where_the_cheap_one_has_failed() {
    let mut project = calculator("- [ ] easy\n- [ ] hard\n");
    project.write("~/.codeauto/settings.json", format!("{{{PRICES}}}"));
    let server = project.use_server(model(|item, request| match (item, is_cheap(request)) {
        ("hard", true) => breaks(),
        _ => diligent(item, request),
    }));
    let output = run(&project, &["--ladder=cheap:2,strong"]).exited(0);

    let requests = server.requests();
    let openings = Vec::from_iter(requests.iter().filter(|request| request.history().len() == 1));
    assert_eq!(Vec::from_iter(openings.iter().map(|it| is_cheap(it))), [true, true, true, false]);
    assert_lacks(&openings[1].text(), &["An earlier try"]);
    assert_has(&openings[3].text(), &["An earlier try", "`sh check.sh` failed", "git show "]);
    // Each attempt starts from the last commit, and none is lost.
    assert_eq!(project.sh("git ls-files src"), "src/calc.sh\nsrc/easy\nsrc/hard");
    assert_has(&project.sh("git log --all --format= -p -- src/litter"), &["+litter"]);

    assert_eq!(rungs_of_items(&project), [r#""cheap""#, r#""strong""#]);
    assert_has(&output.stdout, &["cheap: 1 item landed", "strong: 1 item landed", "· by strong"]);
    let report = report(&project);
    let sum = |key| [0, 1].map(|rung| report["rungs"][rung][key].as_f64().unwrap());
    let ([cheap, strong], costs) = (sum("tokens"), sum("cost_usd"));
    assert_eq!(cheap + strong, report["tokens"].as_f64().unwrap());
    assert!((costs[0] * 1e6 - cheap).abs() < 0.01 && (costs[1] * 1e5 - strong).abs() < 0.01);
    assert_eq!(report["iteration"], 2);
}

#[test]
fn an_item_that_no_rung_can_do_is_parked_once() {
    let mut project = calculator(ONE_ITEM);
    let server = project.use_server(model(|_, _| breaks()));
    assert_has(&run(&project, &["--ladder=cheap,strong"]).exited(3).stdout, &["needs you  one"]);
    assert_has(&standings(&project), &["parked: one"]);
    assert_eq!((server.request_count(), commits(&project).len()), (8, 0));
    assert_eq!(project.sh("git status --porcelain"), "?? ideas.txt");
}

#[test]
fn giving_up_goes_to_the_next_rung_and_a_question_to_the_user() {
    let mut project = calculator("- [ ] hard\n- [ ] unclear\n");
    let _server = project.use_server(model(|item, request| match (item, is_cheap(request)) {
        ("hard", true) => {
            call("decline_item", json!({"status": "cannot_do", "reason": "Too hard"}))
        }
        (_, true) => call("ask_user", json!({"question": "Which?"})),
        _ => diligent(item, request),
    }));
    assert_has(&run(&project, &["--ladder=cheap,strong"]).exited(3).stdout, &["It asks: Which?"]);
    assert_eq!(rungs_of_items(&project), [r#""strong""#, "null"]);
}

#[test]
fn while_one_rung_is_at_its_limit_the_next_works() {
    for workers in ["--parallel=1", "--parallel=2"] {
        let mut project = calculator("- [ ] one [P]\n- [ ] two [P]\n- [ ] three [P]\n");
        let server = project.use_server(model(|item, request| match is_cheap(request) {
            true => Reply::error(429, "rate_limit_error", "Later").retry_after("3600"),
            false => diligent(item, request),
        }));
        run(&project, &["--ladder=cheap,strong", workers]).exited(0);
        assert_eq!(rungs_of_items(&project), [r#""strong""#; 3]);
        assert!(server.requests().iter().filter(|request| is_cheap(request)).count() <= 2);
    }
}

#[test]
fn when_all_are_at_their_limits_the_item_waits_for_the_first_to_come_back() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(|_, request| match is_cheap(request) {
        true => Reply::error(429, "rate_limit_error", "Later").retry_after("62"),
        false => Reply::error(429, "rate_limit_error", "Later").retry_after("3600"),
    }));
    let output = run(&project, &["--ladder=cheap,strong", "--budget-time=4s"]).exited(3);
    assert_has(&output.stderr, &["strong starts afresh", "cheap starts afresh"]);
    assert_has(&output.stdout, &["the budget is used up", "open       one"]);
}

#[test]
fn rungs_can_be_named_outside_coders_and_hold_on_resume() {
    let mut project = calculator("- [ ] one\n- [ ] two\n");
    let models = r#"{"models": {"Sub": {"coder": "claude", "model": "opus"}}}"#;
    project.write("~/.codeauto/settings.json", models);
    let limit = format!("UNTIL=$(($(date +%s) + 3600)); {}", CLAUDE.limit);
    install(&mut project, &CLAUDE, &format!("{MUL}; if [ $TURN = 2 ]; then {limit}; fi"));
    let _server = project.use_server(model(diligent));
    run(&project, &["--ladder=sub,codeauto", "--max-iterations=1"]).exited(3);
    project.run(&["autodev", "resume", "--yes", "--max-iterations=2"]).exited(0);
    assert_has(&project.read("~/arguments.2"), &["--model opus"]);
    assert_eq!(rungs_of_items(&project), [r#""Sub""#, r#""codeauto""#]);
    assert_eq!(project.sh("grep -c mul src/calc.sh"), "1");
    assert_eq!(report(&project)["rungs"][0]["cost_usd"], 0.25);
}

#[test]
fn a_retry_on_another_model_leaves_the_ladder_as_it_was() {
    let mut project = calculator("- [ ] hard\n- [ ] easy\n");
    let _server = project.use_server(model(|item, request| match (item, is_cheap(request)) {
        ("hard", true) => breaks(),
        _ => diligent(item, request),
    }));
    let output = run(&project, &["--ladder=cheap", "--max-iterations=1"]).exited(3);
    assert_has(&output.stderr, &["cheap is neither in the setting models nor"]);
    project.run(&["autodev", "retry", "hard", "--model=strong"]).exited(0);
    project.run(&["autodev", "resume", "--yes", "--max-iterations=9"]).exited(0);
    assert_eq!(rungs_of_items(&project), [r#""strong""#, r#""cheap""#]);
}

#[test]
fn an_item_has_its_cost_though_the_one_before_had_none() {
    let mut project = calculator("- [ ] one\n- [ ] two\n");
    install(
        &mut project,
        &CLAUDE,
        "echo $TURN > src/$TURN; [ $TURN = 1 ] && { say '{\"type\":\"result\"}'; exit; }",
    );
    run(&project, &["--coder=claude"]).exited(0);
    let items = &report(&project)["items"];
    assert_eq!([&items[0]["cost_usd"], &items[1]["cost_usd"]], [&json!(null), &json!(0.25)]);
}
