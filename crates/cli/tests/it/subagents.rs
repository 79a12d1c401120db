//! The `task` tool, and the model that stands in for an overloaded one.

use codeauto_testkit::{
    Output, Reply, Request, Server, assert_has, assert_lacks, call, json, say, wait_until,
};

use crate::{BYPASS, project, shell};

fn is_subagents(request: &Request) -> bool {
    request.text().contains("for another agent")
}

fn tasks(prompts: &[&str]) -> Reply {
    prompts
        .iter()
        .fold(Reply::default(), |reply, prompt| reply.and("task", json!({"prompt": prompt})))
}

#[test]
fn a_subagent_has_its_own_context_and_model_and_its_parent_pays() {
    let mut project = project();
    project.set("CODEAUTO_TASK_MODEL", "claude-haiku-4-5").write("notes.txt", "long notes");
    let read = call("read_file", json!({"path": "notes.txt"}));
    let server = project.serve([tasks(&["what is noted?"]), read, say("not much"), say("done")]);
    let output = project.run(&["-p", "a private wish", "--output-format=json"]).exited(0);

    let requests = server.requests();
    let models: Vec<_> = requests.iter().map(|request| &request.body["model"]).collect();
    assert_eq!(
        models,
        ["claude-sonnet-5", "claude-haiku-4-5", "claude-haiku-4-5", "claude-sonnet-5"]
    );
    assert_has(&requests[2].text(), &["what is noted?", "long notes"]);
    assert_lacks(
        &requests[2].text(),
        &["a private wish", "write_file", "Have a read-only subagent"],
    );
    assert_eq!(requests[3].results(), ["not much"]);
    let usage = &output.json_lines()[0]["usage"];
    let counted =
        ["input_tokens", "cache_read_input_tokens"].map(|key| usage[key].as_u64().unwrap());
    assert_eq!(
        counted.iter().sum::<u64>(),
        requests.iter().map(Request::tokens).sum::<usize>() as u64
    );
    assert_eq!(project.pipe(&[], "/sessions\n").succeeded().lines().count(), 1);
}

#[test]
fn a_subagent_changes_nothing_and_obeys_its_parents_rules() {
    let mut project = project();
    project.write("private.txt", "hidden words");
    let tries = shell("touch a")
        .and("write_file", json!({"path": "b", "content": "x"}))
        .and("read_file", json!({"path": "private.txt"}))
        .and("run_command", json!({"command": "ls"}));
    let server = project.serve([tasks(&["try"]), tries, say("no luck"), say("done")]);
    project.run(&[BYPASS, &["--deny", "Read(private.txt)"]].concat()).succeeded();
    let results = server.requests()[2].results();
    for (result, part) in
        results.iter().zip(["changes nothing", "no tool called", "denies it", "private.txt"])
    {
        assert_has(result, &[part]);
    }
    assert!(results.len() == 4 && !project.has("a") && !project.has("b"));
}

#[test]
fn subagents_run_together_and_end_with_their_parents_turn() {
    let mut project = project();
    let server = project.use_server(Server::answering(|request| match is_subagents(request) {
        true => say("thinking").stalled(true),
        false => tasks(&["one", "two", "three"]),
    }));
    let child = project.command(BYPASS).spawn().unwrap();
    wait_until("all three wait for their replies", || server.request_count() == 4);
    project.sh(&format!("kill -INT {}", child.id()));
    Output::of(child).exited(130);
}

#[test]
fn the_fallback_takes_over_for_one_turn_once_the_retries_are_spent() {
    let mut project = project();
    project.write("~/.codeauto/settings.json", r#"{"maxRetries": 1, "fallbackModel": "spare"}"#);
    let overloaded = Reply::error(529, "overloaded_error", "Overloaded");
    let first = shell("ls").thinking("hm");
    let server =
        project.serve([first, overloaded.clone(), overloaded, shell("ls"), say("one"), say("two")]);
    let output = project.pipe(&[], "first\nsecond\n").exited(0);
    let models: Vec<_> =
        server.requests().iter().map(|request| request.body["model"] == "spare").collect();
    assert_eq!(models, [false, false, false, true, true, false]);
    assert_has(&output.stderr, &["stays overloaded, so spare takes over"]);
}

#[test]
fn the_fallback_is_not_for_a_refused_key() {
    let mut project = project();
    let server = project.serve([Reply::error(401, "authentication_error", "bad key")]);
    project.run(&["-p", "hi", "--fallback-model", "spare"]).exited(1);
    assert_eq!(server.request_count(), 1);
}
