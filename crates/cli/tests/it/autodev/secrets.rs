//! The secrets that the user lists reach the checks, and nothing that leaves the run.

use codeauto_testkit::{Project, assert_has, assert_lacks, call, json, say, seal_works};

use super::{MUL, ONE_ITEM, PASSES_REVIEWS, calculator, model, report, run};
use crate::shell;

const IN_FILE: &str = "dummy-in-file-42";
const IN_VARIABLE: &str = "dummy-in-variable-42";

fn with_secrets() -> Project {
    let mut project = calculator(ONE_ITEM);
    project
        .write(".env", format!("API_TOKEN={IN_FILE}\nDB_PASSWORD=postgres\nOLD_KEY=calculator.\n"));
    project.write(".worktreeinclude", ".env\n").sh("git add .worktreeinclude; git commit -qm list");
    project.set("MY_TOKEN", IN_VARIABLE).set("CODEAUTO_SANDBOX_VARIABLES", "MY_*");
    project.run(&["trust"]).succeeded();
    project
}

#[test]
fn what_a_failing_check_prints_is_masked_everywhere() {
    let mut project = with_secrets();
    let test = "echo 'cat .env README.md; echo $MY_TOKEN; printf %s $MY_TOKEN | base64; false' > tests/leak.sh";
    let server = project.use_server(model(move |_, _| shell(&format!("{MUL}; {test}"))));
    let output = run(&project, &["--notify=cat >> ~/notified"]).exited(3);
    let told = server.last_request().text();
    assert_has(
        &told,
        &["API_TOKEN=[secret: API_TOKEN]", "[secret: MY_TOKEN]", "=postgres", "A calculator."],
    );
    let stored =
        project.sh("git log -p --all; cat ~/notified; grep -rh '' .git/codeauto .codeauto docs");
    let pull_request = project.run(&["autodev", "report", "--markdown"]).succeeded();
    assert_has(&stored, &["[secret: API_TOKEN]"]);
    for text in [told, stored, pull_request, output.stdout, output.stderr] {
        assert_lacks(&text, &[IN_FILE, IN_VARIABLE, "ZHVtbXktaW4tdmFyaWFibGUtND"]);
    }
}

#[test]
fn a_change_with_a_secret_a_key_or_a_huge_file_goes_back() {
    let key = format!(
        "printf -- '-----BEGIN %s KEY-----\\n{}\\n' PRIVATE > src/leak",
        "dummy".repeat(10)
    );
    for (command, cause) in [
        ("echo \"token=$MY_TOKEN\" > src/leak", "src/leak holds the secret value of MY_TOKEN"),
        ("echo 'token=[secret: API_TOKEN]' > src/leak", "only stands for a secret"),
        (&key, "src/leak holds a private key"),
        ("truncate -s 51M src/leak", "src/leak has 53 MB"),
    ] {
        let mut project = with_secrets();
        let replies =
            [shell(&format!("{MUL}; {command}")), say("Done."), shell("rm src/leak"), say("Done.")];
        let server = project.serve(replies);
        run(&project, &[]).exited(0);
        assert_has(&server.last_request().text(), &[cause]);
        assert!(!project.has("src/leak"));
    }
}

#[test]
fn a_parked_attempt_is_kept_without_its_secret_and_a_mask_is_not_written() {
    let mut project = with_secrets();
    let server = project.serve([
        call("write_file", json!({"path": "src/copy", "content": "[secret: API_TOKEN]"})),
        shell(&format!("{MUL}; echo $MY_TOKEN > src/leak")),
        say("Done."),
        say("It is fine."),
    ]);
    run(&project, &[]).exited(3);
    assert_has(&server.last_request().text(), &["cannot be written to src/copy"]);
    assert_eq!(report(&project)["items"][0]["status"], "parked");
    let kept = project.sh("git log -p --all; grep -rh '' .codeauto");
    assert_has(&kept, &["+mul()"]);
    assert_lacks(&kept, &[IN_VARIABLE, "src/copy"]);
}

#[test]
fn an_outside_coder_gets_no_secret_and_the_checks_get_them_all() {
    let mut project = with_secrets();
    project.write("~/keys/service.json", "{\"token\": \"dummy-in-listed-42\"}\n");
    project.set("CODEAUTO_SANDBOX_READABLE", "~/keys/service.json");
    let listed = project.path("~/keys/service.json").display().to_string();
    let look = format!("cat .env made.log {listed}; echo $MY_TOKEN");
    project.write(
        "~/coder",
        format!(
            "#!/bin/bash\n({look}) >> {} 2>&1\n{PASSES_REVIEWS}\n{MUL}",
            project.path("~/seen").display()
        ),
    );
    project.sh("chmod +x ~/coder; echo made.log >> .git/info/exclude");
    let verify = format!("--verify=test $( ({look}) | grep -c dummy-in) = 4 && sh check.sh");
    run(&project, &["--coder=cmd:~/coder", "--setup=cp .env made.log", &verify]).exited(0);
    let seen = project.read("~/seen");
    assert_has(&seen, &["API_TOKEN=withheld-secret\nDB_PASSWORD=postgres"]);
    assert_lacks(&seen, &[IN_FILE, IN_VARIABLE]);
    assert!(!seal_works() || !seen.contains("dummy-in-listed"), "{seen}");
    assert_has(&project.read(".env"), &[IN_FILE]);
}

#[test]
fn a_secret_is_masked_however_its_file_is_saved_and_wherever_it_is_listed() {
    let mut project = with_secrets();
    let text = format!("\u{feff}\r\nexport api_token = '{IN_FILE}'\r\n");
    project.write(".env", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    project.write("~/keys/.aws/credentials", "secret_access_key = dummy-in-listed-42\n");
    project.set("CODEAUTO_SANDBOX_READABLE", "~/keys");
    let listed = project.path("~/keys/.aws/credentials");
    project.write("step.sh", format!("tr -d '\\0' < .env; cat {}; {MUL}", listed.display()));
    project.sh("git add step.sh; git commit -qm step");
    let server = project.serve([shell("sh step.sh"), say("Done.")]);
    run(&project, &[]).exited(0);
    let result = server.last_request().last_result();
    assert_has(&result, &["[secret: api_token]", "[secret: secret_access_key]"]);
}
