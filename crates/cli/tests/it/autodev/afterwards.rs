//! Work on a branch whose run has ended. `.ci/interop.d/forges.py` tries pull requests with the real gh and glab.

use codeauto_testkit::{assert_has, assert_lacks, json};

use super::{MUL, amend, branch, calculator, model, report, run};
use crate::shell;

#[test]
fn a_hint_for_an_item_that_has_landed_makes_a_follow_up_on_the_same_branch() {
    let stories =
        json!({"userStories": [{"id": "one", "title": "mul", "passes": false}]}).to_string();
    for (file, plan) in [("PRD.md", "- [ ] mul\n"), ("prd.json", &stories)] {
        let mut project = calculator("");
        project.write(file, plan);
        amend(&project, file);
        let server = project.use_server(model(|item, _| {
            shell(if item.starts_with("Follow up") { "echo more > src/more.txt" } else { MUL })
        }));
        run(&project, &["--prd", file]).exited(0);
        let first = branch(&project);
        project.run(&["autodev", "retry", "1", "--hint", "Also write:\n    more"]).exited(0);

        assert!(
            server
                .requests()
                .iter()
                .any(|request| request.text().contains("Also write:\n    more"))
        );
        let report = report(&project);
        assert_eq!(
            json!([report["branch"], report["status"], report["done"]]),
            json!([first, "completed", 2])
        );
        assert_eq!(report["items"][1]["text"], "Follow up on \"mul\": Also write: more");
        assert_eq!(project.read("src/more.txt"), "more\n");
        assert_has(&project.run(&["autodev", "audit", &first]).succeeded(), &["2 true"]);
    }
}

#[test]
fn the_report_advises_no_merge_that_would_conflict() {
    let mut project = calculator("- [ ] mul\n");
    let _server = project.use_server(model(|_, _| shell(MUL)));
    run(&project, &[]).exited(0);
    project
        .sh("git switch -q main; echo 'neg() { echo -$1; }' >> src/calc.sh; git commit -qam Mine");
    let text = project.run(&["autodev", "report"]).succeeded();
    assert_has(&text, &["It conflicts with main in src/calc.sh."]);
    assert_lacks(&text, &["git merge"]);

    let (_, command) = text.trim().rsplit_once("&& codeauto ").unwrap();
    let words = shlex::split(command).unwrap();
    project.run(&Vec::from_iter(words.iter().map(String::as_str))).exited(0);
    assert_has(&project.read("src/calc.sh"), &["neg()", "mul()"]);
}

#[test]
fn a_run_that_could_not_be_published_does_not_begin() {
    let mut project = calculator("- [ ] mul\n");
    let server = project.use_server(model(|_, _| shell(MUL)));
    assert_has(&run(&project, &["--pr"]).exited(2).stderr, &["no remote origin"]);
    project.sh("git remote add origin ../elsewhere");
    assert_has(
        &run(&project, &["--issue=1"]).exited(2).stderr,
        &["no project on GitHub or GitLab"],
    );
    assert!(server.requests().is_empty());
}
