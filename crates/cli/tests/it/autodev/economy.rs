//! A run does not pay twice for the same thing.

use std::collections::BTreeSet;

use codeauto_testkit::{assert_has, call, json};

use super::{MUL, MUL_TEST, calculator, commits, diligent, model, report, run};
use crate::shell;

#[test]
fn verify_passes_once_on_each_tree() {
    for flags in [&[][..], &["--acceptance"]] {
        let mut project = calculator("- [ ] honest\n- [ ] held\n");
        let log = project.path("~/runs").display().to_string();
        let check = project.read("check.sh");
        project.write("check.sh", format!("{check}cat PRD.md src/* tests/* | cksum >> {log}\n"));
        project.sh("git commit -qa --amend --no-edit");
        let _server = project.use_server(model(|item, request| {
            if request.text().contains("# The item to test") {
                let test = ". ./src/calc.sh; [ \"$(mul 7 3)\" = 21 ]\n";
                let file =
                    json!({"path": "tests/acceptance.sh", "content": test, "behaviour": "a"});
                call("submit_tests", json!({"files": [file]}))
            } else if item == "honest" {
                shell(&format!("{MUL}; {MUL_TEST}"))
            } else {
                shell("sed 's/1 2/2 1/' tests/add.sh > t; mv t tests/add.sh")
            }
        }));
        run(&project, &[flags, &["--no-docs"]].concat()).exited(3);
        assert!(report(&project)["items"][1]["held"].is_object());
        let runs = project.read("~/runs");
        assert!(runs.lines().count() >= 3);
        assert_eq!(BTreeSet::from_iter(runs.lines()).len(), runs.lines().count(), "{flags:?}");
    }
}

#[test]
fn items_begin_alike_up_to_a_cache_mark() {
    let mut project = calculator("# Plan\n\nUse tabs.\n\n- [ ] a\n- [ ] b\n");
    let server = project.use_server(model(diligent));
    run(&project, &[]).succeeded();
    assert_eq!(commits(&project).len(), 2);
    let requests = server.requests();
    let [a, b] = [&requests[0].body, &requests[2].body]
        .map(|body| json!([body["tools"], body["system"], body["messages"][0]["content"][0]]));
    assert_eq!(a, b);
    assert_has(&a[2].to_string(), &["Use tabs.", "cache_control"]);
}
