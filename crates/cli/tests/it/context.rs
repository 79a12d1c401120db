//! Long conversations in small windows.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use codeauto_testkit::{
    Project, Reply, Request, Server, assert_has, assert_lacks, call, json, say,
};

use crate::{BYPASS, project, results_of, shell};

const SKILL: &str = "---\ndescription: How we review\n---\nAlways check the seams.\n";

fn overflow(tokens: usize, window: usize) -> Reply {
    Reply::error(
        400,
        "invalid_request_error",
        &format!("prompt is too long: {tokens} tokens > {window} maximum"),
    )
}

/// A model whose real window is `window`. It says much, and summarises as `summarise` does.
fn talkative(project: &mut Project, window: usize, summarise: fn(&Request) -> Reply) -> Server {
    project.use_server(Server::answering(move |request| match request.tokens() {
        tokens if tokens > window => overflow(tokens, window),
        _ if request.is_aside() => summarise(request),
        _ => say(&"很长的回答 and so on. ".repeat(100)).thinking("hm"),
    }))
}

#[test]
fn two_thousand_steps_fit_in_32k_and_keep_the_task_the_skill_and_the_todo() {
    let mut project = project();
    project.write(".claude/skills/review/SKILL.md", SKILL).sh("seq 2000 > long; seq 150 > short");
    project.commit_all();
    let (largest, mut step) = (Arc::new(AtomicUsize::new(0)), 0);
    let seen = largest.clone();
    let server = project.use_server(Server::forgetful(move |request| {
        seen.fetch_max(
            request.tokens() + request.body["max_tokens"].as_u64().unwrap() as usize,
            Ordering::Relaxed,
        );
        step += usize::from(!request.is_aside());
        let read = |path| json!({"path": path, "limit": 2_000 + step});
        match step {
            _ if request.is_aside() => say("A summary that forgets everything."),
            1 => call("load_skill", json!({"name": "review"}))
                .and("todo_create", json!({"content": "Mind the gap"})),
            2000 => say("done"),
            _ if step % 40 == 0 => (0..12)
                .fold(say("Everything at once."), |reply, _| reply.and("read_file", read("long"))),
            _ => say(&format!("第 {step} 步。").repeat(10))
                .thinking("Next.")
                .and("read_file", read("short")),
        }
    }));
    let output = project
        .run(&["-p", "Leave the schema alone", "--max-steps=2000", "--context-window=32000"])
        .exited(0);

    assert!(largest.load(Ordering::Relaxed) <= 32_000, "{largest:?}");
    assert_has(
        &server.last_request().text(),
        &["Leave the schema alone", "Always check the seams.", "Mind the gap", "第 1999 步"],
    );
    let breaks = output.stderr.matches("[compact]").count();
    assert!((20..200).contains(&breaks), "{breaks} breaks of the prefix");
    assert_eq!(project.sh("git status --porcelain"), "");
}

#[test]
fn a_big_result_goes_to_disk_where_read_file_opens_it() {
    let mut project = project();
    let server = project.use_server(Server::answering(|request| match &request.results()[..] {
        [] => shell("seq 4000"),
        [preview] => call("read_file", json!({"path": preview.lines().find_map(|line| line.strip_prefix("path: ")), "offset": 2000, "limit": 1})),
        _ => say("ok"),
    }));
    project.run(&["-p", "go", "--context-window=16000"]).succeeded();
    let results = server.last_request().results();
    assert_has(&results[0], &["preview:\n1\n2\n", "3999\n4000\n"]);
    assert!(results[0].len() < 2_500 && results[1].starts_with("2000|2000\n"));
}

#[test]
fn compact_takes_a_focus_saves_the_full_text_and_resumes_the_same() {
    let mut project = project();
    let server = talkative(&mut project, usize::MAX, |_| say("## User Intent\nFruit."));
    let output =
        project.pipe(&[], "apples\npears\nplums\n/compact the pears\n/context\nfigs\n").succeeded();
    let requests = server.requests();
    assert_has(&requests[3].text(), &["[user] apples", "focus on: the pears"]);
    assert_has(
        &requests[4].text(),
        &["<request>\napples", "Fruit.\n\nThe full text is in .codeauto/compacted/compact-"],
    );
    assert_has(
        &project.sh("cat .codeauto/compacted/*.md"),
        &["## Summary", "[user] apples", "很长的回答"],
    );
    assert_has(&output, &["[compact]", "of 1000000 tokens", "tool definitions"]);

    project.run(&["--resume", "-p", "dates"]).succeeded();
    let words = |request: &Request| request.text().replace("ephemeral\n", "");
    assert!(words(&server.last_request()).starts_with(&words(&requests[4])));
}

#[test]
fn an_overflow_compacts_in_pieces_and_retries() {
    let mut project = project();
    let _roomy = talkative(&mut project, usize::MAX, |_| say("unused"));
    project.pipe(&[], "the task\n".to_owned() + &"more\n".repeat(30)).succeeded();
    let server = talkative(&mut project, 6_000, |_| say("A piece."));
    assert_has(
        &project.run(&["--resume", "-p", "and now?"]).exited(0).stderr,
        &["window is 6000 tokens"],
    );
    assert!(server.requests().iter().filter(|request| request.is_aside()).count() > 2);
    assert_has(&server.last_request().text(), &["the task", "and now?", "A piece."]);
}

#[test]
fn without_a_summary_an_excerpt_stands_in() {
    for summarise in
        [(|_| Reply::error(400, "invalid_request_error", "no")) as fn(&Request) -> Reply, |_| {
            call("list_files", json!({}))
        }]
    {
        let mut project = project();
        let server = talkative(&mut project, 8_000, summarise);
        project
            .pipe(&["--context-window=8000"], "the task\n".to_owned() + &"more\n".repeat(12))
            .succeeded();
        assert!(server.requests().iter().all(|request| request.tokens() <= 8_000));
        assert_has(&server.last_request().text(), &["the task", "## Excerpt"]);
    }
}

#[test]
fn what_can_never_fit_fails_after_a_few_tries() {
    let mut project = project();
    let server = talkative(&mut project, 10, |_| say(""));
    assert_has(&project.run(BYPASS).exited(1).stderr, &["Even compacted"]);
    assert!(server.request_count() < 10);
}

#[test]
fn todos_work_as_tools_and_as_commands_and_keep_what_java_stored() {
    let mut project = project();
    let file = format!(
        "~/.codeauto/todos/{}.json",
        project.path("").to_string_lossy()[1..].replace('/', "-")
    );
    project.write(&file, r#"[{"id":"5e6f7a8b","content":"Add tests","status":"pending","activeForm":"Adding tests","createdAt":1778144400.123456000,"groupId":"g"}]"#);
    let [_, updated, open] = results_of(
        &mut project,
        [
            ("todo_create", json!({"content": "写文档"})),
            ("todo_update", json!({"id": "5e6f7a8b", "status": "in_progress"})),
            ("todo_list", json!({"status": "pending"})),
        ],
    );
    assert_eq!(updated, "[>] 5e6f7a8b: Add tests");
    assert_lacks(&open, &["Add tests"]);
    assert_has(&project.read(&file), &["groupId", "Adding tests"]);
    let output = project.pipe(&[], "/todo done 5e6f7a8b\n/todo clear\n/todo\n").succeeded();
    assert_has(&output, &["[x] 5e6f7a8b", "Cleared 1 completed todo.\n[ ] ", "写文档"]);

    project.write(&file, "[{broken");
    assert_has(&project.pipe(&[], "/todo add x\n").stderr, &[".json:1"]);
    assert_eq!(project.read(&file), "[{broken");
}
