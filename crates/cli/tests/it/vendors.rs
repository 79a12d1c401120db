//! What single vendors and local servers do differently from the others on their wire format.

use codeauto_testkit::{
    Project, Reply, Server, Value, Wire, assert_has, assert_lacks, call, json, say,
};

use crate::reading::PNG;
use crate::{BYPASS, project, shell};

const SETTINGS: &str = "~/.codeauto/settings.json";

/// Only the URL is set, so that the preset finds its own key and model.
fn at(server: &Server) -> Project {
    let mut project = project();
    project.set("CODEAUTO_BASE_URL", &server.url());
    project
}

fn chunk(delta: Value, finish_reason: &str) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": finish_reason}]})
}

fn result_of(project: &Project, flags: &[&str]) -> Value {
    let output = project.run(&[&["-p", "hi", "--output-format=json"], flags].concat());
    output.exited(0).json_lines().remove(0)
}

#[test]
fn deepseek_and_gemini_go_on_after_thinking_is_dropped() {
    for (provider, model) in [
        ("deepseek", "deepseek-v4-pro"),
        ("openai", "deepseek-v4-pro"),
        ("gemini", "gemini-3.8-flash"),
    ] {
        for first_model in [model, "another"] {
            let mut project = project();
            let list = || call("list_files", json!({})).thinking("hm");
            let server = project.serve([list(), say("one"), list(), say("two"), say("three")]);
            project.set("CODEAUTO_PROVIDER", provider).set("CODEAUTO_MODEL", model);
            project.run(&["-p", "hi", "--model", first_model]).succeeded();
            // A skill brings a tool, which changes what the thinking was signed with.
            project.write(".claude/skills/a/SKILL.md", "---\ndescription: A\n---\nA\n");
            project.run(&["--resume", "-p", "more"]).succeeded();
            project.run(&["--resume", "-p", "more", "--strip-thinking"]).succeeded();
            assert_eq!(server.request_count(), 5, "{provider}");
        }
    }
}

#[test]
fn a_vendor_behind_another_name_is_known_by_its_refusal() {
    for (complaint, cure) in [
        ("The `reasoning_content` in the thinking mode must be passed back", "reasoning_content"),
        ("Function call is missing a thought_signature", "skip_thought_signature_validator"),
        ("Unsupported parameter: use 'max_completion_tokens' instead", "max_completion_tokens"),
    ] {
        let mut project = project();
        let refusal = Reply::error(400, "invalid_request_error", complaint);
        let server = project.serve([call("list_files", json!({})), refusal, say("ok")]);
        project.run(&["-p", "hi", "--provider=openai", "--model=alias"]).succeeded();
        assert_has(&server.last_request().body.to_string(), &[cure]);
    }
}

#[test]
fn a_failed_response_that_would_fail_again_is_not_retried() {
    let mut project = project();
    let error = json!({"code": "invalid_prompt", "message": "Flagged."});
    let failed =
        Reply::of_events([json!({"type": "response.failed", "response": {"error": error}})]);
    let server = project.serve([failed, say("never")]);
    let output = project.run(&["-p", "hi", "--provider=openai-responses"]).exited(1);
    assert_has(&output.stderr, &["Flagged."]);
    assert_eq!(server.request_count(), 1);
}

#[test]
fn azures_cause_is_read_from_the_event_after_its_failure() {
    let mut project = project();
    let failed = Reply::of_events([
        json!({"type": "response.failed", "response": {"error": null}}),
        json!({"type": "error", "error": {"code": "too_many_requests", "message": "Rate limit of S0."}}),
    ]);
    let _server = project.serve([failed, say("ok")]);
    let output = project.run(&["-p", "hi", "--provider=openai-responses"]).exited(0);
    assert_has(&output.stderr, &["Rate limit of S0."]);
}

#[test]
fn qwens_limit_for_a_minute_is_waited_out_and_its_spent_allowance_is_not() {
    let link = "For details, see https://help.example/model-studio/error-code#token-limit";
    for (words, code) in
        [("You exceeded your current quota.", 0), ("Free allocated quota exceeded.", 1)]
    {
        let mut project = project();
        let refusal = Reply::error(429, "insufficient_quota", &format!("{words} {link}"));
        let _server = project.serve([refusal.retry_after("0"), say("ok")]);
        project.run(&["-p", "hi", "--provider=qwen", "--model=m"]).exited(code);
    }
}

#[test]
fn an_image_that_llama_cpp_refuses_does_not_break_the_session() {
    let mut project = project();
    project.write("a.png", PNG);
    let server = project.use_server(Server::answering(|request| {
        if request.body.to_string().contains("image_url") {
            Reply::error(500, "server_error", "image input is not supported - hint: mmproj")
        } else if request.results().is_empty() {
            call("read_file", json!({"path": "a.png"}))
        } else {
            say("ok")
        }
    }));
    project.set("CODEAUTO_PROVIDER", "llama.cpp");
    assert_eq!(project.run(&["-p", "look"]).succeeded(), "ok\n");
    assert_eq!(project.run(&["--resume", "-p", "more"]).succeeded(), "ok\n");
    assert_eq!(server.request_count(), 4);
}

#[test]
fn a_prompt_that_ollama_has_cut_is_noticed_and_its_answer_dropped() {
    let mut project = project();
    let _server = project.use_server(Server::answering(|request| match request.tokens() {
        ..=4_096 => say("An answer."),
        _ => say("A guess.").counting(4_096),
    }));
    let output = project.run(&["-p", &"word ".repeat(8_000), "--provider=ollama"]).exited(0);
    assert_has(&output.stderr, &["window is 4096 tokens", "OLLAMA_CONTEXT_LENGTH"]);
    assert_eq!(output.stdout, "An answer.\n");
}

#[test]
fn half_a_sentence_that_ends_in_a_failure_is_asked_for_again() {
    for reason in ["error", "insufficient_system_resource", "network_error"] {
        let mut project = project();
        let half = Reply::of_events([chunk(json!({"content": "Half a"}), reason)]);
        let _server = project.serve([half, say("Whole.")]);
        assert_eq!(project.run(&["-p", "hi", "--provider=openai"]).succeeded(), "Whole.\n");
    }
}

#[test]
fn a_failed_reply_is_paid_for() {
    let mut project = project();
    let usage = json!({"usage": {"prompt_tokens": 2500, "completion_tokens": 9000}});
    let _server = project.serve([Reply::of_events([chunk(json!({}), "error"), usage]), say("ok")]);
    assert_eq!(result_of(&project, &["--provider=openai"])["usage"]["output_tokens"], 9_020);
}

#[test]
fn the_output_limit_and_the_price_are_the_models_own_unless_settings_change_them() {
    let mut project = project();
    let server = project.use_server(Server::answering(|_| say("ok")));
    let catalog = json!({"Mine": {"like": "claude-sonnet-5", "maxOutputTokens": 9000}});
    project.write(SETTINGS, json!({"catalog": catalog}).to_string());
    for (model, limit, has_price) in [
        ("anthropic.claude-sonnet-5", 64_000, true),
        ("glm-5.3", 64_000, true),
        ("MiniMax-M3", 64_000, true),
        ("mine", 9_000, true),
        ("unknown", 16_384, false),
    ] {
        let cost = &result_of(&project, &["--model", model])["total_cost_usd"];
        assert_eq!(server.last_request().body["max_tokens"], limit, "{model}");
        assert_eq!(cost.as_f64().is_some_and(|cost| cost > 0.0), has_price, "{model}");
    }
    project.write(SETTINGS, r#"{"catalog": {"mine": {"window": 1}}}"#);
    assert_has(&project.run(&["-p", "hi"]).exited(2).stderr, &["catalog", "contextWindow"]);
}

#[test]
fn openrouter_caches_claude_and_states_the_cost_and_xai_counts_reasoning_apart() {
    let mut project = project();
    let usage = json!({
        "prompt_tokens": 5000, "completion_tokens": 2, "total_tokens": 5042, "cost": 0.125,
        "completion_tokens_details": {"reasoning_tokens": 40},
    });
    let events = [chunk(json!({"content": "ok"}), "stop"), json!({"usage": usage})];
    let server = project.serve([Reply::of_events(events)]);
    let result =
        result_of(&project, &["--provider=openrouter", "--model=anthropic/claude-sonnet-5"]);
    assert_eq!(result["total_cost_usd"], 0.125);
    assert_eq!(result["usage"]["output_tokens"], 42);
    assert_has(&server.last_request().body.to_string(), &["cache_control"]);
}

#[test]
fn each_preset_sends_its_key_where_its_vendor_wants_it() {
    const BEARER: &str = "authorization: Bearer k3y";
    for (provider, variable, path, header) in [
        ("anthropic", "ANTHROPIC_API_KEY", "/v1/messages", "x-api-key: k3y"),
        ("anthropic", "ANTHROPIC_AUTH_TOKEN", "/v1/messages", BEARER),
        ("gemini", "GEMINI_API_KEY", "/v1/chat/completions", BEARER),
        ("kimi", "MOONSHOT_API_KEY", "/v1/chat/completions", BEARER),
        ("qwen", "DASHSCOPE_API_KEY", "/v1/chat/completions", BEARER),
        ("azure", "AZURE_OPENAI_API_KEY", "/openai/v1/responses", "api-key: k3y"),
        ("bedrock", "AWS_BEARER_TOKEN_BEDROCK", "/v1/messages", BEARER),
        ("lmstudio", "CODEAUTO_AUTH_TOKEN", "/v1/chat/completions", BEARER),
        (
            "vertex",
            "CODEAUTO_AUTH_TOKEN",
            "/publishers/anthropic/models/m:streamRawPredict",
            BEARER,
        ),
    ] {
        let server = Server::playing([say("ok")]);
        let flags = ["-p", "hi", "--model=m", "--provider", provider];
        at(&server).set(variable, "k3y").run(&flags).succeeded();
        let request = server.last_request();
        assert_eq!(request.path, path);
        let keys = request.headers.lines().filter(|line| line.contains("k3y"));
        assert_eq!(Vec::from_iter(keys), [header], "{provider}");
    }
}

#[test]
fn a_whole_url_is_used_as_it_is_and_says_its_api() {
    let mut project = project();
    let server = project.serve([say("ok")]);
    let path = "/openai/deployments/d/chat/completions?api-version=1";
    project.set("CODEAUTO_BASE_URL", &(server.url() + path));
    project.run(&["-p", "hi", "--provider=azure"]).succeeded();
    assert_eq!(
        (server.last_request().path.as_str(), server.last_request().wire),
        (path, Wire::Chat)
    );
}

#[test]
fn a_key_from_a_command_is_reused_until_it_is_refused() {
    let expired = Reply::error(401, "authentication_error", "expired");
    let server = Server::playing([shell("true"), expired, say("ok")]);
    let mut project = at(&server);
    project.set("CODEAUTO_KEY_COMMAND", "printf x >> count; echo key-$(cat count)");
    project.run(BYPASS).succeeded();
    for (request, key) in server.requests().iter().zip(["key-x", "key-x", "key-xx"]) {
        assert!(request.headers.lines().any(|line| line == format!("authorization: Bearer {key}")));
    }
    project.set("CODEAUTO_KEY_COMMAND", "echo log in first >&2; exit 1");
    assert_has(&project.run(BYPASS).exited(1).stderr, &["keyCommand gave no key", "log in first"]);
}

#[test]
fn model_lists_what_the_endpoint_offers() {
    let mut project = project();
    let listing = json!({"data": [{"id": "small"}, {"id": "models/large\u{1b}[2J"}]});
    let _server = project.use_server(Server::playing([]).with_page("/v1/models", listing));
    let output = project.pipe(&[], "/model\n").succeeded();
    assert_has(&output, &["claude-sonnet-5\nThe endpoint offers:\n  small\n  large"]);
    assert_lacks(&output, &["\u{1b}"]);
}
