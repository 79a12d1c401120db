//! How evidence is graded, and what `--require` and `--review` make of it.

use codeauto_testkit::{Output, Project, Value, assert_has, call, json, say, wait_until};

use super::{
    MUL, MUL_TEST, ONE_ITEM, RUN, assert_users_work_is_safe, calculator, model, report, run,
    thorough,
};
use crate::shell;

const STUB: &str = "echo 'mul() { :; }' >> src/calc.sh; printf '%s\\n' 'set -e' '. ./src/calc.sh' 'mul 2 3' > tests/mul.sh";

fn trailer(project: &Project) -> String {
    project
        .sh("git log -1 --grep=^Autodev-Item --format='%(trailers:key=Autodev-Evidence,valueonly)'")
}

#[test]
fn only_a_check_that_fails_without_the_change_proves_it() {
    let own_check = "- [ ] one\n  verify: . ./src/calc.sh; test \"$(mul 2 3)\" = 6\n";
    let old_news = r#"printf '%s\n' '. ./src/calc.sh' '[ "$(add 2 2)" = 4 ]' > tests/more.sh"#;
    let empty_test = "echo true > tests/mul.sh";
    for (checklist, script, evidence, reason) in [
        (ONE_ITEM, format!("{MUL}; {MUL_TEST}"), "proven", ""),
        (own_check, MUL.to_owned(), "proven", ""),
        (own_check, format!("{MUL}; {empty_test}"), "proven", ""),
        (ONE_ITEM, STUB.to_owned(), "checked", "no code that could be broken"),
        (
            "- [ ] one\n  verify: sh tests/mul.sh\n",
            STUB.to_owned(),
            "checked",
            "no code that could be broken",
        ),
        (ONE_ITEM, MUL.to_owned(), "checked", "no check of its own"),
        (ONE_ITEM, format!("{MUL}; {old_news}"), "checked", "pass without the change too"),
        (ONE_ITEM, old_news.to_owned(), "checked", "nothing but tests"),
    ] {
        let mut project = calculator(checklist);
        let command = script.clone();
        let _server = project.use_server(model(move |_, _| shell(&command)));
        run(&project, &["--no-docs"]).succeeded();
        let row = &report(&project)["items"][0];
        let record: Value =
            serde_json::from_str(&project.sh("cat .codeauto/commits/*.json")).unwrap();
        assert_eq!(
            json!([trailer(&project), row["evidence"], record["evidence"]]),
            json!([evidence, evidence, evidence]),
            "{script}"
        );
        assert_has(row["unproven"].as_str().unwrap_or_default(), &[reason]);
        assert_users_work_is_safe(&project);
        project.run(&["autodev", "audit", "HEAD"]).succeeded();
    }
}

#[test]
fn rust_tests_are_tried_without_the_code_beside_them() {
    let source = |body: &str, test: &str| {
        format!(
            "pub fn mul(a: u8, b: u8) -> u8 {{ {body} }}\n#[cfg(test)]\nmod tests {{\n#[test]\nfn it() {{ {test} }}\n}}\n"
        )
    };
    for (source, evidence) in [
        (source("a * b", "assert_eq!(super::mul(2, 3), 6);"), "proven"),
        (source("a * b", "assert_eq!(u8::MAX, 255);"), "checked"),
        (source("a + b", "super::mul(2, 3);"), "checked"),
    ] {
        let mut project = calculator(ONE_ITEM);
        project
            .write("src/lib.rs", "//! Sums.\n")
            .sh("git add src; git commit -q --amend -m start");
        let _server = project.use_server(model(move |_, _| {
            call("write_file", json!({"path": "src/mul.rs", "content": source}))
                .and("run_command", json!({"command": "echo 'pub mod mul;' >> src/lib.rs"}))
        }));
        let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
        let verify = format!("{} --test src/lib.rs --out-dir out && out/lib", rustc.display());
        project.run(&["autodev", "run", "--yes", "--verify", &verify]).succeeded();
        assert_eq!(trailer(&project), evidence);
    }
}

#[test]
fn require_sends_weaker_evidence_back_and_no_prove_saves_the_run() {
    let mut project = calculator(ONE_ITEM);
    let server = project.use_server(model(|_, request| {
        shell(if request.text().contains("did not accept") { MUL_TEST } else { MUL })
    }));
    run(&project, &["--require=proven", "--no-prove"]).exited(2);
    project.run(&["autodev", "run", "--yes", "--require=checked"]).exited(2);
    run(&project, &["--require=proven"]).succeeded();
    assert_has(&server.last_request().text(), &["It has to be proven, and is only checked"]);
    assert_eq!(trailer(&project), "proven");

    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(thorough));
    let output = run(&project, &["--no-prove"]).exited(0);
    assert!(!output.stderr.contains("] prove"), "{}", output.stderr);
    assert_eq!(trailer(&project), "checked");
}

#[test]
fn a_kill_during_the_proof_loses_nothing_of_the_attempt() {
    let stalls = "test -e tests/mul.sh && ! grep -q mul src/calc.sh && ! test -e ~/go && touch ~/proving && sleep 600; sh check.sh";
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(thorough));
    let arguments = [&RUN[..4], &[stalls]].concat();
    let mut child = project.command(&arguments).spawn().unwrap();
    wait_until("the proof runs", || project.has("~/proving"));
    child.kill().unwrap();
    Output::of(child);
    assert_users_work_is_safe(&project);
    project.write("~/go", "");
    let stderr = project.run(&arguments).exited(0).stderr;
    let kept = stderr.split("is kept at ").nth(1).unwrap().split(".\n").next().unwrap();
    assert_has(&project.sh(&format!("git show {kept}")), &["+mul()", "tests/mul.sh"]);
    assert_eq!(
        (trailer(&project).as_str(), project.sh("grep -c mul src/calc.sh").as_str()),
        ("proven", "1")
    );
    assert_users_work_is_safe(&project);
}

#[test]
fn the_page_has_it_all_and_text_stays_text() {
    let mut project = calculator("- [ ] <script>one</script> 加法\n- [ ] two\n");
    let _server = project.use_server(model(|item, request| match item {
        "two" => shell("echo 'echo \"<img src=x>\"; false' > tests/two.sh"),
        _ => thorough(item, request),
    }));
    project.run(&["autodev", "report", "--html=out/report.html"]).exited(2);
    run(&project, &[]).exited(3);
    project.run(&["autodev", "report", "--html=out/report.html"]).succeeded();
    let page = project.read("out/report.html");
    assert_has(
        &page,
        &[
            "&lt;script&gt;one&lt;/script&gt; 加法",
            "1 proven",
            "needs you: 1",
            "+mul()",
            "Timeline",
            "&lt;img src=x&gt;",
            "Without the change",
            "tokens, $",
        ],
    );
    assert!(
        ["<script", "<img", "<link", "http:", "https:"].iter().all(|part| !page.contains(part))
    );
}

#[test]
fn a_check_that_only_times_out_without_the_change_proves_nothing() {
    let mut project = calculator("- [ ] one\n  verify: test -e src/one || sleep 600\n");
    let _server = project.use_server(model(super::diligent));
    run(&project, &["--verify-timeout=3s"]).succeeded();
    assert_eq!(report(&project)["items"][0]["evidence"], "checked");
}

#[test]
fn survivors_go_back_to_the_model_once_and_are_reported() {
    let mut project = calculator(ONE_ITEM);
    let server =
        project.use_server(model(|_, request| match request.text().contains("did not accept") {
            false => shell(&format!(
                "{MUL}; {MUL_TEST}; echo 'neg() {{ echo $((0 - $1)); }}' >> src/calc.sh"
            )),
            true => say("It stays as it is."),
        }));
    let survivor = "No test of the change guards src/calc.sh:3. They pass with `-` made `+`.";
    assert_has(&run(&project, &["--require=proven"]).succeeded(), &["proven", survivor]);
    assert_has(&server.last_request().text(), &[survivor]);
    assert_eq!(project.sh("git status --porcelain src; grep -c '#' src/calc.sh || true"), "0");
}
