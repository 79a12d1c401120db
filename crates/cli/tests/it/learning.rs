//! Reflection and the playbook.

use codeauto_testkit::{
    Project, Reply, Request, Server, Terminal, assert_has, assert_lacks, call, json, say,
    wait_until,
};

use crate::{BYPASS, project, shell};

pub const REFLECTION: &str = "### What Went Wrong\nA miss.\n### Root Cause\nA guess.\n### What Should Have Been Done Differently\nLook.\n\
    ### Reusable Lesson\n先列出目录再读文件\n### Bullet Tags\nNone.";

/// As the Java CodeAuto wrote it, before the project moved.
const BULLET: &str = "---\nid: check-9f8e7d6c\ntype: project\ntitle: Check the path first\nproject: /home/a/app\ntags: reflection,auto\n\
    createdAt: 2026-05-07T09:00:00.123456Z\nupdatedAt: 2026-05-07T09:00:00.123456Z\nbulletId: ref-a1b2c3\nhelpfulCount: 2\nharmfulCount: 1\n\
    section: common_mistakes\n---\n\nCheck the path first\n";

/// A model that opens a turn with `act`, then says `words`, and reflects with `reflection`.
fn learner(project: &mut Project, act: Reply, words: &'static str, reflection: Reply) -> Server {
    project.set("CODEAUTO_REFLECTION", "").use_server(Server::answering(
        move |request| match request.history().last().unwrap().to_string() {
            _ if request.is_aside() => reflection.clone(),
            last if last.contains("tool_result") => say(words),
            _ => act.clone(),
        },
    ))
}

fn reflections(server: &Server) -> Vec<Request> {
    server.requests().into_iter().filter(Request::is_aside).collect()
}

fn miss() -> Reply {
    call("read_file", json!({"path": "missing"}))
}

#[test]
fn an_error_becomes_a_lesson_that_worktrees_share_and_git_does_not_see() {
    let mut project = project();
    project.commit_all().sh("git worktree add -q ../tree");
    let server = learner(&mut project, miss(), "Sorry.", say(REFLECTION));
    let output = project.run(&["-p", "go", "--cwd=../tree", "--output-format=json"]).exited(0);
    assert_eq!(output.json_lines()[0]["usage"]["output_tokens"], 3 * 20);
    assert_has(&output.stderr, &["[reflection] 先列出", "tokens, $"]);
    assert_has(
        &project.sh("cat .codeauto/reflections/*.md"),
        &["type: feedback", "title: Reflection on tool errors", "### Root Cause"],
    );
    assert_eq!(project.sh("git status --porcelain; git -C ../tree status --porcelain"), "");

    project.run(&["-p", "next"]).succeeded();
    assert_has(
        &server.requests()[3].text(),
        &["grant no permission", "[common_mistakes] +0/-0 先列出目录再读文件"],
    );
    assert_has(&project.pipe(&[], "/playbook\n").succeeded(), &["+1/-0 先列出"]);
}

#[test]
fn only_real_trouble_is_reflected_on_and_only_its_own_turn() {
    for (act, flag, lines, expected) in [
        (miss(), "--max-steps=9", "first\nsecond\n", 1),
        (shell("sh -c 'exit 1' # the test"), "--allow=Bash(*)", "first\n", 0),
        (shell("touch denied"), "--deny=Bash(*)", "first\n", 0),
        (shell("true"), "--max-steps=1", "first\n", 1),
        (shell("true"), "--max-steps=9", "unrelated\n不对，first 要用异步\n", 1),
    ] {
        let mut project = project();
        let server = learner(&mut project, act, "ok", say(REFLECTION));
        project.pipe(&[flag], lines).succeeded();
        assert_eq!(reflections(&server).len(), expected, "{flag} {lines}");
        reflections(&server).iter().for_each(|request| {
            assert_has(&request.text(), &["first"]);
            assert_lacks(&request.text(), &["unrelated", "second"]);
        });
    }
}

#[test]
fn reflection_can_be_turned_off() {
    let mut project = project();
    let server = learner(&mut project, miss(), "ok", say(REFLECTION));
    project.write("~/.codeauto/settings.json", r#"{"reflection": false}"#).run(BYPASS).succeeded();
    assert_eq!((server.request_count(), project.has(".codeauto")), (2, false));
}

#[test]
fn a_slow_reflection_never_holds_the_prompt_and_is_saved_for_later() {
    let mut project = project();
    let slow = learner(&mut project, miss(), "Sorry.", say("###").stalled(false));
    let mut terminal = Terminal::start(&project.command(&[]), 40, 100);
    terminal.wait_for_prompt(">").press("go\r").wait_for("Sorry.").wait_for_prompt(">");
    wait_until("the reflection has begun", || reflections(&slow).len() == 1);
    terminal.press("/todo\r").wait_for("(no todos)").wait_for_prompt(">").press("\x04");
    assert_eq!(terminal.exit_code(), 0);

    let _server = learner(&mut project, say("Hello."), "", say(REFLECTION));
    assert_has(&project.run(&["-p", "hi"]).exited(0).stderr, &["先列出目录再读文件"]);
}

#[test]
fn citations_move_the_counters_and_a_harmful_bullet_retires() {
    let mut project = project();
    project.write(".codeauto/bullets/check-9f8e7d6c.md", BULLET);
    let server = learner(
        &mut project,
        shell("true"),
        "As [bullet:ref-a1b2c3] and [bullet:unknown] say.",
        say(REFLECTION),
    );
    assert_has(&project.pipe(&[], "go\n/playbook\n").succeeded(), &["+3/-1 Check the path first"]);
    assert_has(
        &server.last_request().text(),
        &["[bullet:ref-a1b2c3] [common_mistakes] +2/-1 Check the path first [stale]"],
    );

    let server = learner(
        &mut project,
        miss(),
        "By [bullet:ref-a1b2c3].",
        say("**Reusable Lesson:** Nothing.\n**Bullet Tags**\n[bullet:ref-a1b2c3]: harmful"),
    );
    (0..6).for_each(|_| drop(project.run(&["-p", "go"]).succeeded()));
    assert_lacks(&server.requests()[15].text(), &["Check the path first"]);
    let output = project.pipe(&[], "/playbook\n/playbook edit ref-a1b2c3::Look first\n/playbook remove ref-a1b2c3\n/playbook\n").succeeded();
    assert_eq!(
        output,
        "[bullet:ref-a1b2c3] [common_mistakes] +3/-7 Check the path first [retired]\nDone.\nDone.\n(no lessons)\n"
    );
}

#[test]
fn ten_bullets_are_shown_by_relevance_and_record() {
    let mut project = project();
    for number in 0..14 {
        let (lesson, harm) = if number == 13 {
            ("Migrate the database first", 1)
        } else {
            ("Something else", 1 + 2 * usize::from(number == 0))
        };
        project.write(
            &format!(".codeauto/bullets/b{number}.md"),
            format!("---\nhelpfulCount: 1\nharmfulCount: {harm}\n---\n{lesson}\nand more"),
        );
    }
    let server = project.serve([say("ok")]);
    project.run(&["-p", "change the database"]).succeeded();
    let text = server.last_request().text();
    let shown: Vec<_> = text.lines().filter(|line| line.starts_with("- [bullet:")).collect();
    assert!(
        shown.len() == 10
            && shown[0].ends_with("Migrate the database first and more")
            && !text.contains("[bullet:b0]"),
        "{shown:#?}"
    );
}

#[test]
fn a_memory_and_a_waiting_reflection_of_format_1_are_taken_up() {
    let mut project = project();
    crate::install_home(&project, "home-v1");
    let server = learner(&mut project, say("Hello."), "", say(REFLECTION));
    project.run(&["-p", "hi"]).succeeded();
    assert_has(&server.last_request().text(), &["Use pnpm: Not npm."]);
    let data = project.sh("ls -d ~/.codeauto/projects/work-*");
    project.write(
        &format!("{data}/reflections-to-do/1.json"),
        include_str!("../fixtures/reflection-v1.json"),
    );
    project.run(&["-p", "hi"]).succeeded();
    assert_has(&reflections(&server)[0].text(), &["The stored turn."]);
}

#[test]
fn a_tools_error_does_not_count_against_a_lesson_and_no_citation_is_shown() {
    let mut project = project();
    project.write(".codeauto/bullets/check-9f8e7d6c.md", BULLET);
    let _server = learner(
        &mut project,
        miss(),
        "Done [bullet:ref-a1b2c3] +2/-1.",
        say("**Reusable Lesson:** Nothing."),
    );
    for reflection in ["true", "false"] {
        assert_eq!(
            project.set("CODEAUTO_REFLECTION", reflection).run(&["-p", "go"]).stdout,
            "Done.\n"
        );
    }
    assert_has(&project.pipe(&[], "/playbook\n").succeeded(), &["+2/-1 Check"]);
}
