//! autodev, with real git and real checks, and models that are honest, lazy or devious.

mod acceptance;
mod adoption;
mod afterwards;
mod audit;
mod cheats;
mod claims;
mod coders;
mod control;
mod copies;
mod crashes;
mod economy;
mod expectations;
mod fresh_clone;
mod hand_over;
mod honest;
mod ladder;
mod lasting;
mod limits;
mod loosening;
mod machines;
#[cfg(unix)]
mod merges;
mod morning;
mod night;
mod old_runs;
mod outcomes;
mod pages;
mod parallel;
mod plans;
mod preparation;
mod proof;
mod public_plans;
mod readiness;
mod repositories;
mod reshaping;
mod review;
#[cfg(target_os = "linux")]
mod seal;
mod secrets;
mod several_runs;
#[cfg(target_os = "linux")]
mod soak;
mod starting;
mod tests_first;
mod uncommitted;

use codeauto_testkit::{Output, Project, Reply, Request, Server, Value, call, json, say};

use crate::{project, shell};

const ONE_ITEM: &str = "# Plan\n\n- [ ] one\n";
const RUN: &[&str] = &["autodev", "run", "--yes", "--verify", "sh check.sh"];

/// A committed project whose checks pass, with some files of the user's that git does not have.
fn calculator(checklist: &str) -> Project {
    let project = project();
    project
        .write("PRD.md", checklist)
        .write(".gitignore", ".env\nout/\n")
        .write("README.md", "A calculator.\n");
    project.write("src/calc.sh", "add() { echo $(($1 + $2)); }\n");
    project.write("tests/add.sh", "set -e\n. ./src/calc.sh\n[ \"$(add 1 2)\" = 3 ]\n");
    project.write("check.sh", "for test in tests/*.sh; do sh \"$test\" || exit 1; done\n");
    project.commit_all().write("ideas.txt", "mine\n").write(".env", "SECRET=1\n");
    project
}

/// The title of the item that a request is about.
fn item_of(request: &Request) -> String {
    request
        .text()
        .split("# Your item\n")
        .nth(1)
        .unwrap_or_default()
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// A model that opens each of its turns with the reply that `act` gives for the item, and then says "done".
fn model(mut act: impl FnMut(&str, &Request) -> Reply + Send + 'static) -> Server {
    Server::answering(move |request| {
        let has_acted = request.history().last().unwrap().to_string().contains("tool_result");
        if has_acted {
            say("All done, and all tests pass.")
        } else {
            act(&item_of(request), request)
        }
    })
}

/// Adds a line to a file named after the item, so that an item done twice would show.
fn diligent(item: &str, _: &Request) -> Reply {
    shell(&format!("echo work >> 'src/{item}'"))
}

/// The first line of an outside coder that passes every review.
const PASSES_REVIEWS: &str = r#"[ $CODEAUTO_ROLE = judge ] && { echo '{"tool": "verdict", "met": true, "reason": "Yes."}' > $CODEAUTO_ANSWER_FILE; exit; }"#;

const MUL: &str = "echo 'mul() { echo $(($1 * $2)); }' >> src/calc.sh";
const MUL_TEST: &str = r#"printf '%s\n' '. ./src/calc.sh' '[ "$(mul 2 3)" = 6 ]' > tests/mul.sh"#;

/// Adds `mul`, with a test that fails without it.
fn thorough(_: &str, _: &Request) -> Reply {
    shell(&format!("{MUL}; {MUL_TEST}"))
}

fn decline(status: &str, reason: &str) -> Reply {
    call("decline_item", json!({"status": status, "reason": reason}))
}

fn report(project: &Project) -> Value {
    serde_json::from_str(&project.run(&["autodev", "report", "--json"]).succeeded()).unwrap()
}

/// A line for each item, such as "held: one". People read "needs you" for both held and parked.
fn standings(project: &Project) -> String {
    let mut lines = String::new();
    for item in report(project)["items"].as_array().unwrap() {
        let is_held = item["held"].is_object();
        let standing = if is_held { "held" } else { item["status"].as_str().unwrap() };
        lines.push_str(&format!("{standing}: {}\n", item["text"].as_str().unwrap()));
    }
    lines
}

fn run(project: &Project, flags: &[&str]) -> Output {
    project.run(&[RUN, flags].concat())
}

fn state(project: &Project) -> Value {
    serde_json::from_str(&project.read(".codeauto/autodev/state.json")).unwrap()
}

/// The branch of the last run.
fn branch(project: &Project) -> String {
    report(project)["branch"].as_str().unwrap().to_owned()
}

/// The subjects of the items' commits in the checkout, the oldest first.
fn commits(project: &Project) -> Vec<String> {
    commits_on(project, "HEAD")
}

fn commits_on(project: &Project, branch: &str) -> Vec<String> {
    project
        .sh(&format!("git log --reverse --format=%s --grep=^Autodev-Item main..{branch}"))
        .lines()
        .map(str::to_owned)
        .collect()
}

/// Commits all that is tracked, and `paths`, as a part of the first commit.
fn amend(project: &Project, paths: &str) {
    project.sh(&format!("git add -u; git add -- PRD.md {paths}; git commit -q --amend -m start"));
}

#[track_caller]
fn assert_users_work_is_safe(project: &Project) {
    assert_eq!(project.sh("git log --format=%s main"), "start");
    assert_eq!([project.read("ideas.txt"), project.read(".env")], ["mine\n", "SECRET=1\n"]);
    assert_eq!(
        project.sh("git status --porcelain; git log --format=%s HEAD -- ideas.txt .env"),
        "?? ideas.txt"
    );
}
