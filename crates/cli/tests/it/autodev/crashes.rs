//! `kill -9` in every phase, and then the same command.

use std::collections::BTreeMap;

use codeauto_testkit::{Output, Project, Server, call, json};

use super::{RUN, assert_users_work_is_safe, calculator, commits, model};
use crate::shell;

const KILLS_PER_PHASE: usize = 3;

/// Stands in for git. It notes the phase of each call, and kills the run at the chosen one.
const GIT: &str = r#"#!/bin/sh
PATH=${PATH#*:}
echo $(grep -s '"phase"' ~/../work/.codeauto/autodev/state.json) >> ~/calls
# Two calls may run side by side, so a number may be skipped.
[ $(wc -l < ~/calls) -ge $KILL_AT ] && mkdir ~/killed 2>/dev/null || exec git "$@"
[ $KILL_FIRST = true ] || git "$@"
kill -9 $(cat ~/pid)
exit 1
"#;

fn start(kill_at: usize, kill_first: bool) -> (Project, Server, Output) {
    let mut project = calculator(
        "- [ ] one\n  verify: test -e src/one\n- [ ] two\n\n## Definition of done\n- [ ] it counts\n",
    );
    project
        .write("~/bin/git", GIT)
        .write(".git/hooks/pre-commit", "#!/bin/sh\n~/bin/git --version\n")
        .sh("chmod +x ~/bin/git .git/hooks/pre-commit");
    // Every first attempt ticks all boxes.
    let server = project.use_server(model(|item, request| match item {
        "" => call("verdict", json!({"met": true, "reason": ""})),
        _ if request.text().contains("did not accept") => shell("git status"),
        _ => shell(&format!("echo work >> src/{item}; sed 's/\\[ ]/[x]/' PRD.md > t; mv t PRD.md; git commit -qam all")),
    }));
    let mut command = project.command_of("sh");
    command
        .args([
            "-c",
            "echo $$ > ~/pid; PATH=~/bin:$PATH exec \"$0\" \"$@\"",
            env!("CARGO_BIN_EXE_codeauto"),
        ])
        .args(RUN);
    let output = Output::of(
        command
            .env("KILL_AT", kill_at.to_string())
            .env("KILL_FIRST", kill_first.to_string())
            .spawn()
            .unwrap(),
    );
    (project, server, output)
}

/// `CODEAUTO_TEST_ALL_KILLS=1` tries every call to git, not a sample.
#[test]
fn no_item_is_lost_repeated_or_falsely_ticked() {
    let (project, _server, output) = start(1_000_000, false);
    output.succeeded();
    let mut calls_by_phase: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, line) in project.read("~/calls").lines().enumerate() {
        calls_by_phase
            .entry(line.split('"').nth(3).unwrap_or("none").to_owned())
            .or_default()
            .push(index + 1);
    }
    assert!(
        calls_by_phase.keys().eq([
            "baseline",
            "commit",
            "document",
            "fix",
            "implement",
            "judge",
            "none",
            "prove",
            "review",
            "setup",
            "verify"
        ]),
        "{calls_by_phase:?}"
    );

    let mut random = fastrand::Rng::with_seed(7);
    let sample =
        if std::env::var_os("CODEAUTO_TEST_ALL_KILLS").is_some() { 1_000 } else { KILLS_PER_PHASE };
    for (phase, calls) in calls_by_phase {
        for kill_at in random.choose_multiple(calls, sample) {
            let (project, _server, killed) = start(kill_at, random.bool());
            assert_eq!(killed.code, None, "call {kill_at} never came");
            let again = project.run(RUN);
            let context =
                format!("killed at call {kill_at}, in {phase}:\n{}{}", again.stderr, again.stdout);
            assert_eq!(again.code, Some(0), "{context}");
            assert_eq!(commits(&project), ["[autodev] one", "[autodev] two"], "{context}");
            let facts = "git show HEAD:src/one HEAD:src/two; git rev-list --count main..HEAD; git branch | wc -l; ls .codeauto/commits | wc -l; git show HEAD~2:PRD.md | grep -c x]";
            assert_eq!(
                project.sh(facts).split_whitespace().collect::<Vec<_>>(),
                ["work", "work", "3", "2", "2", "1"],
                "{context}"
            );
            assert_users_work_is_safe(&project);
        }
    }
}
