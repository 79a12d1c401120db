//! What the user can do before and during a night, and on the next one.

use std::path::Path;

use codeauto_testkit::{Output, Project, Server, assert_has, assert_lacks, say, wait_until};

use super::{RUN, assert_users_work_is_safe, calculator, commits, diligent, model, run, state};
use crate::shell;

const TWO_ITEMS: &str = "# Plan\n\n- [ ] one\n- [ ] two\n";
/// It does the item's work, and waits for the file `~/go`.
const STALL: &str = "echo work >> src/one; touch ~/busy; until test -e ~/go; do sleep 0.05; done";

fn stalling(project: &mut Project) -> Server {
    project.use_server(model(|item, request| match item {
        "one" if request.text().contains("# Where you were") => say("It was done."),
        "one" => shell(STALL),
        _ => diligent(item, request),
    }))
}

fn start(project: &Project, flags: &[&str]) -> std::process::Child {
    let child = project
        .command(&[RUN, &["--permission-mode=bypass", "--no-docs"], flags].concat())
        .spawn()
        .unwrap();
    wait_until("the model is at work", || project.has("~/busy"));
    child
}

fn subjects(project: &Project) -> String {
    project.sh(
        "git log --topo-order --reverse --format=%s --branches='autodev/*' --not main | cut -d' ' -f2 | xargs",
    )
}

#[test]
fn an_item_that_is_added_during_the_run_is_taken_up() {
    for flags in [&[][..], &["--worktree"]] {
        let mut project = calculator(TWO_ITEMS);
        let _server = stalling(&mut project);
        let child = start(&project, flags);
        project.run(&["autodev", "add", "last"]).succeeded();
        project.run(&["autodev", "add", "urgent", "--next"]).succeeded();
        project.write("~/go", "");
        assert_has(&Output::of(child).succeeded(), &["4 of 4"]);
        assert_eq!(subjects(&project), "one urgent two last");
    }
}

#[test]
fn an_added_item_outlasts_a_kill_and_is_added_once() {
    let mut project = calculator(TWO_ITEMS);
    let _server = stalling(&mut project);
    let mut child = start(&project, &[]);
    for _ in 0..2 {
        project.run(&["autodev", "add", "last"]).succeeded();
    }
    child.kill().unwrap();
    Output::of(child);
    project.write("~/go", "");
    assert_has(&run(&project, &[]).exited(0).stderr, &["is open in the plan already"]);
    assert_eq!(subjects(&project), "one two last");
}

#[test]
fn a_goal_is_resumed_with_another_verify() {
    let mut project = calculator(TWO_ITEMS);
    let _server = project.use_server(model(diligent));
    run(&project, &["--max-iterations=1"]).exited(3);
    project.pipe(&[], "/goal resume; verify=sh check.sh; true\n").succeeded();
    assert_eq!(state(&project)["verify_command"], "sh check.sh; true");
}

#[test]
fn gc_names_a_file_before_it_removes_it_and_goes_on_after_a_kill() {
    let mut project = calculator(TWO_ITEMS);
    let _server = project.use_server(model(diligent));
    run(&project, &["--worktree"]).succeeded();
    project.sh("git update-ref refs/autodev-kept/old/one main");
    project.write(".git/codeauto/set-aside/notes.txt", "mine");
    let git = "#!/bin/sh\nPATH=${PATH#*:}\ncase $* in *update-ref*) touch ~/stalled; sleep 1; exit 1;; esac\nexec git \"$@\"\n";
    project.write("~/bin/git", git).sh("chmod +x ~/bin/git");
    let script = "PATH=~/bin:$PATH exec \"$0\" autodev gc --remove";
    let mut command = project.command_of("sh");
    let mut child = command.args(["-c", script, env!("CARGO_BIN_EXE_codeauto")]).spawn().unwrap();
    wait_until("it is half done", || project.has("~/stalled"));
    child.kill().unwrap();
    assert_has(&Output::of(child).stdout, &["workspaces ", "old/one", "notes.txt"]);
    project.run(&["autodev", "gc", "--remove"]).succeeded();
    assert_has(&project.run(&["autodev", "gc"]).succeeded(), &["Nothing is left over"]);
}

#[test]
fn the_users_own_edit_is_taken_up_and_earns_no_tick() {
    for flags in [&[][..], &["--worktree"], &["--parallel=2"]] {
        let mut project = calculator(TWO_ITEMS);
        let plan = project.path("PRD.md");
        let _server = project.use_server(model(move |item, request| {
            if item == "one" {
                std::fs::write(
                    &plan,
                    "\u{feff}# Plan\r\n\r\n- [ ] one\r\n- [x] two\r\n- [ ] three\r\n",
                )
                .unwrap();
            }
            diligent(item, request)
        }));
        assert_has(&run(&project, &[flags, &["--no-docs"]].concat()).succeeded(), &["3 of 3"]);
        assert_eq!(subjects(&project).split(' ').count(), 3);
    }
}

#[test]
fn a_pause_keeps_the_attempt_or_waits_for_the_item() {
    for (flags, landed) in [(&[][..], 0), (&["--after-item"], 1)] {
        let mut project = calculator(TWO_ITEMS);
        let _server = stalling(&mut project);
        let child = start(&project, &[]);
        project.run(&[&["autodev", "pause"], flags].concat()).succeeded();
        if landed > 0 {
            project.write("~/go", "");
        }
        assert_has(&Output::of(child).exited(3).stdout, &["paused"]);
        assert_eq!(commits(&project).len(), landed);
        project.run(&["autodev", "resume", "--yes"]).succeeded();
        assert_eq!(project.read("src/one"), "work\n");
        assert_users_work_is_safe(&project);
    }
}

#[test]
fn another_terminal_and_a_page_follow_the_run() {
    let mut project = calculator(TWO_ITEMS);
    let _server = stalling(&mut project);
    let child = start(&project, &[]);
    let mut watch = project.command(&["autodev", "watch"]);
    let watch =
        watch.stderr(std::fs::File::create(project.path("~/watched")).unwrap()).spawn().unwrap();
    let page = project.path("~/page.html");
    let follow = project
        .command(&["autodev", "report", "--follow", "--html", page.to_str().unwrap()])
        .spawn()
        .unwrap();
    wait_until("both follow", || {
        project.read("~/watched").contains("touch ~/busy") && project.has("~/page.html")
    });
    assert_has(&project.read("~/page.html"), &["autodev running", "refresh"]);
    project.write("~/go", "");
    Output::of(child).succeeded();
    assert_has(&Output::of(watch).succeeded(), &["completed"]);
    let landed = format!("✓ {:.7} two (checked)", project.sh("git log -1 --format=%H -- src/two"));
    assert_has(&project.read("~/watched"), &["implement", "`sh check.sh` passed", &landed]);
    Output::of(follow).succeeded();
    assert_has(&project.read("~/page.html"), &["autodev completed", "2 files changed"]);
    assert_lacks(&project.read("~/page.html"), &["refresh"]);
}

#[test]
fn a_second_night_goes_on_from_the_unmerged_first_and_gc_clears_up() {
    let mut project = calculator(TWO_ITEMS);
    let _server = project.use_server(model(diligent));
    let flags = ["--worktree", "--no-docs"];
    run(&project, &flags).succeeded();
    project.run(&["autodev", "add", "three"]).succeeded();
    assert_has(&project.run(&["autodev", "check", "--worktree"]).succeeded(), &["1 item for the"]);
    let second = run(&project, &flags).exited(0);
    assert_has(&second.stderr, &["is not merged"]);
    assert_lacks(&second.stdout, &["outside this run"]);
    assert_eq!(subjects(&project), "one two three");
    assert_has(&run(&project, &flags).succeeded(), &["3 of 3"]);
    assert_eq!(project.sh("git branch --list 'autodev/*' | wc -l").trim(), "2");

    let checkout = super::report(&project)["worktree"].as_str().unwrap().to_owned();
    std::fs::write(Path::new(&checkout).join("mine.txt"), "").unwrap();
    assert_has(
        &project.run(&["autodev", "gc"]).succeeded(),
        &["workspaces", "mine.txt", "--remove"],
    );
    assert!(Path::new(&checkout).exists());
    assert_has(&project.run(&["autodev", "gc", "--remove"]).succeeded(), &["mine.txt"]);
    assert_has(&project.run(&["autodev", "gc"]).succeeded(), &["Nothing is left over"]);
    assert_eq!(
        (Path::new(&checkout).exists(), subjects(&project).as_str()),
        (false, "one two three")
    );
    assert_lacks(&project.run(&["autodev", "report"]).succeeded(), &["The checkout is"]);
}

#[test]
fn an_item_of_the_first_night_can_be_reverted_after_the_second_and_the_merge_advice_works() {
    let mut project = calculator(TWO_ITEMS);
    let _server = project.use_server(model(diligent));
    run(&project, &["--worktree", "--no-docs"]).succeeded();
    project.run(&["autodev", "add", "--next", "three"]).succeeded();
    run(&project, &["--worktree", "--no-docs"]).succeeded();
    let report = project.run(&["autodev", "revert", "1"]).succeeded();
    for start in ["git stash push", "git switch"] {
        let advice = &report[report.find(start).expect(start)..];
        project.sh(advice.lines().next().unwrap());
    }
    assert_eq!(
        ["one", "two", "three"].map(|it| project.has(&format!("src/{it}"))),
        [false, true, true]
    );
    assert_has(&project.read("PRD.md"), &["[ ] one", "[x] two", "[x] three"]);
}

#[test]
fn a_project_keeps_its_flags_and_its_commands_need_trust() {
    let mut project = calculator(TWO_ITEMS);
    let _server = project.use_server(model(diligent));
    let settings = |flags: &str| {
        project.write(".codeauto/settings.json", format!("{{\"autodev\": {{{flags}}}}}"))
    };
    settings(r#""maxIterations": 1, "no-docs": true"#);
    assert_has(&run(&project, &[]).exited(3).stdout, &["1 of 2"]);
    settings(r#""maxIterations": 1, "verify": "sh check.sh && true""#);
    assert_has(&project.run(&["autodev", "run"]).exited(2).stderr, &["codeauto trust"]);
    project.pipe(&["trust"], "y\n").succeeded();
    assert_has(
        &project.run(&["autodev", "run", "--max-iterations=5"]).succeeded(),
        &["sh check.sh && true"],
    );
    settings(r#""verfy": "true""#);
    assert_has(
        &project.run(&["autodev", "run"]).exited(2).stderr,
        &["in the setting autodev", "--verfy"],
    );
}

#[test]
fn a_plan_is_drafted_into_a_new_file_only() {
    let mut project = calculator(TWO_ITEMS);
    let draft = "# Products\n\n- [ ] Add mul\n  verify: `sh tests/mul.sh`\n- [ ] Round sums\n  tests: may-change tests/add.sh";
    let _server =
        project.serve([shell("touch src/early"), say(&format!("```markdown\n{draft}\n```"))]);
    assert_has(
        &project.run(&["autodev", "plan", "--goal=Multiply"]).exited(2).stderr,
        &["PRD.md exists"],
    );
    let listed = project.run(&["autodev", "plan", "--goal=Multiply", "--out=NEXT.md"]).succeeded();
    assert_has(&listed, &["verify: sh tests/mul.sh", "tests: may-change tests/add.sh"]);
    assert_eq!((project.read("NEXT.md").trim(), project.has("src/early")), (draft, false));
}
