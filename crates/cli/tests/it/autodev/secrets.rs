//! The secrets that the user lists reach the checks, and nothing that leaves the run.

use codeauto_testkit::{Project, assert_has, assert_lacks, call, json, say};

use super::{MUL, ONE_ITEM, calculator, model, report, run};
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
