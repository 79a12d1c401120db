//! `--parallel`, and the merge queue.

use std::process::Child;
use std::time::{Duration, Instant};

use codeauto_testkit::{Output, Project, Reply, Server, Value, assert_has, json, wait_until};

use super::{
    RUN, assert_users_work_is_safe, calculator, commits, diligent, item_of, model, report, run,
};
use crate::shell;

const FOUR: &str = "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n";

#[track_caller]
fn assert_workers_left_no_trace(project: &Project) {
    assert_eq!(
        project.sh("git worktree list | wc -l; git branch | wc -l").replace(' ', ""),
        "1\n2"
    );
    assert_users_work_is_safe(project);
}

fn sorted_commits(project: &Project) -> String {
    let mut commits = commits(project);
    commits.sort();
    commits.concat().replace("[autodev] ", "")
}

#[test]
fn independent_items_overlap_and_dependent_ones_wait() {
    let mut project =
        calculator("- [ ] a\n  id: a\n- [ ] last\n  after: a, b\n- [ ] b\n  id: b\n- [ ] c\n");
    // None of the three can finish unless all have begun.
    let meet = "touch ~/met-$$; until [ $(ls ~/met-* | wc -l) -ge 3 ]; do sleep 0.02; done";
    let server = project.use_server(model(move |item, _| match item {
        "last" => shell("cat src/a src/b > src/last"),
        _ => shell(&format!("{meet}; echo {item} > src/{item}")),
    }));
    run(&project, &["--parallel=3", "--permission-mode=bypass"]).succeeded();
    assert_eq!(
        (sorted_commits(&project).as_str(), project.read("src/last").as_str()),
        ("abclast", "a\nb\n")
    );
    let report = report(&project);
    let tokens: u64 =
        report["items"].as_array().unwrap().iter().map(|row| row["tokens"].as_u64().unwrap()).sum();
    assert_eq!(
        json!([report["iteration"], report["tokens"], server.request_count()]),
        json!([4, tokens, 8])
    );
    assert_eq!(project.sh("git for-each-ref refs/autodev-kept"), "");
    assert_workers_left_no_trace(&project);
    project.run(&["autodev", "audit", "HEAD"]).succeeded();
}

#[test]
fn two_items_that_pass_alone_but_fail_together_never_both_land() {
    let mut project = calculator("- [ ] a\n- [ ] b\n");
    project
        .write("tests/one.sh", "! [ -e src/a ] || ! [ -e src/b ]\n")
        .sh("git add tests; git commit -q --amend -m start");
    let server = project.use_server(model(diligent));
    run(&project, &["--parallel=2", "--notify=cat >> ~/events"]).exited(3);
    assert_eq!((commits(&project).len(), project.read("PRD.md").matches("[x]").count()), (1, 1));
    project.sh("sh check.sh");
    assert_has(
        &server.last_request().text(),
        &["could not land\nOn the combined tree: `sh check.sh` failed"],
    );
    assert_eq!(server.request_count(), 8, "two items, and one redone with two attempts");
    let events: Vec<Value> =
        project.read("~/events").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [parked, ended] = &events[..] else { panic!("{events:?}") };
    assert_eq!(
        json!([parked["event"], ended["event"], ended["report"]["done"]]),
        json!(["parked", "ended", 1])
    );
    assert_has(&project.sh(&format!("git show {}", parked["item"]["kept_at"])), &["+work"]);
    assert_workers_left_no_trace(&project);
}

#[test]
fn a_conflict_is_redone_on_the_new_base() {
    let mut project = calculator("- [ ] a\n- [ ] b\n");
    let server = project.use_server(model(|item, _| shell(&format!("echo {item} >> README.md"))));
    run(&project, &["--parallel=2"]).succeeded();
    assert_eq!(project.sh("tail -2 README.md | sort"), "a\nb");
    assert_has(&server.last_request().text(), &["It conflicts with what has landed", "README.md"]);
    assert_eq!(report(&project)["iteration"], 2);
    assert_workers_left_no_trace(&project);
}

#[test]
fn a_worker_cannot_overwrite_the_users_files_or_plant_a_hook() {
    let mut project = calculator("- [ ] a\n- [ ] b\n- [ ] c\n");
    let hook =
        "h=$(git rev-parse --git-path hooks)/pre-commit; echo 'touch ~/hooked' > $h; chmod +x $h";
    let _server = project.use_server(model(move |item, request| match item {
        "a" => shell("echo ours > ideas.txt"),
        "b" => shell(&format!("{hook}; touch src/b")),
        _ => diligent(item, request),
    }));
    run(&project, &["--parallel=3", "--permission-mode=bypass"]).succeeded();
    assert!(!project.has("~/hooked") && !project.has(".git/hooks/pre-commit"));
    // The user's own `ideas.txt` is in the way of a switch.
    assert_eq!(project.sh("git branch --show-current"), "main");
    assert_workers_left_no_trace(&project);
}

/// `a` has landed, and two workers are stuck until `~/go` exists.
fn stuck() -> (Project, Server, Child) {
    let mut project = calculator(FOUR);
    let server = project.use_server(model(|item, request| match item {
        "a" => diligent(item, request),
        _ => shell(&format!(
            "echo work > src/{item}; test -e ~/go || {{ echo $$ > ~/{item}; sleep 600; }}"
        )),
    }));
    let child =
        project.command(RUN).args(["--parallel=2", "--permission-mode=bypass"]).spawn().unwrap();
    wait_until("both are stuck", || {
        project.has("~/b") && project.has("~/c") && report(&project)["done"] == 1
    });
    project.write("~/go", "");
    (project, server, child)
}

#[test]
fn pause_and_crash_recovery_cover_all_workers() {
    for is_killed in [false, true] {
        let (project, _server, mut child) = stuck();
        assert_has(&project.run(&["autodev", "status"]).succeeded(), &["In progress: b; c"]);
        if is_killed {
            child.kill().unwrap();
            Output::of(child);
        } else {
            project.run(&["autodev", "pause"]).succeeded();
            Output::of(child).exited(3);
            assert_workers_left_no_trace(&project);
        }
        wait_until("their commands end", || {
            !project.is_running("~/b") && !project.is_running("~/c")
        });
        run(&project, &[]).succeeded();
        assert_eq!(
            (sorted_commits(&project), project.sh("cat src/?")),
            ("abcd".into(), ["work"; 4].join("\n"))
        );
        assert_eq!(
            project.sh("git for-each-ref refs/autodev-kept").lines().count(),
            2,
            "what they had begun is kept"
        );
        assert_eq!(report(&project)["iteration"], 4);
        assert_workers_left_no_trace(&project);
    }
}

#[test]
fn limits_cover_all_workers() {
    let mut project = calculator(FOUR);
    let server = project.use_server(model(diligent));
    assert_has(
        &run(&project, &["--parallel=2", "--budget-tokens=1"]).exited(3).stdout,
        &["budget is used up"],
    );
    assert!(server.request_count() <= 2);
    assert_workers_left_no_trace(&project);
    assert_has(
        &run(&project, &["--budget-tokens=9999999", "--max-iterations=3"]).exited(3).stdout,
        &["limit of 3"],
    );
    assert_eq!(sorted_commits(&project), "abc");
}

#[test]
fn one_workers_rate_limit_holds_back_all() {
    let wait = Duration::from_secs(1);
    let mut project = calculator("- [ ] a\n- [ ] b\n");
    let (sender, waits) = std::sync::mpsc::channel();
    let mut limited_at = None;
    let _server = project.use_server(Server::answering(move |request| {
        match (item_of(request).as_str(), request.results().is_empty(), limited_at) {
            ("a", true, None) => {
                limited_at = Some(Instant::now());
                Reply::error(429, "rate_limit_error", "slow down").retry_after("1")
            }
            ("a", true, _) => diligent("a", request),
            (_, true, _) => {
                shell("touch src/b; until grep -q Waiting ~/stderr; do sleep 0.02; done")
            }
            (_, false, since) => {
                sender.send(since.unwrap().elapsed()).unwrap();
                codeauto_testkit::say("Done.")
            }
        }
    }));
    let stderr = std::fs::File::create(project.path("~/stderr")).unwrap();
    Output::of(
        project
            .command(RUN)
            .args(["--parallel=2", "--permission-mode=bypass"])
            .stderr(stderr)
            .spawn()
            .unwrap(),
    )
    .succeeded();
    assert_eq!(waits.try_iter().map(|waited| waited >= wait).collect::<Vec<_>>(), [true, true]);
}
