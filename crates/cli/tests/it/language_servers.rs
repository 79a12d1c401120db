//! With a language server that is a script. `.ci/interop.d/language_servers.py` tries the real ones.

use codeauto_testkit::{Project, Reply, assert_has, assert_lacks, call, json, say};

use crate::{BYPASS, project, shell};

/// Each line with `BAD` is an error.
const SERVER: &str = r#"touch started; exec python3 -c '
import json, sys
def send(message):
    body = json.dumps(message).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.flush()
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    document = message["params"].get("textDocument", {})
    text = document.get("text") or message["params"].get("contentChanges", [{}])[0].get("text")
    if "id" in message:
        place = {"uri": document.get("uri"), "range": {"start": {"line": 0}}}
        send({"id": message["id"], "result": place})
    elif text:
        found = [{"message": line, "range": {"start": {"line": number}}} for number, line in enumerate(text.split("\n")) if "BAD" in line]
        send({"method": "textDocument/publishDiagnostics", "params": {"uri": document["uri"], "diagnostics": found}})
'"#;

/// Makes it a trusted Go project, whose `gopls` runs `script`.
pub fn install_server(project: &mut Project, script: &str) {
    project
        .write("go.mod", "")
        .write("a.go", "func one\nold BAD\n")
        .write("~/bin/gopls", format!("#!/bin/sh\n{script}\n"));
    project.sh("chmod +x ~/bin/gopls");
    let path = format!("{}:{}", project.path("~/bin").display(), std::env::var("PATH").unwrap());
    project.set("PATH", &path).run(&["trust"]).exited(0);
}

fn edit() -> Reply {
    call(
        "edit_file",
        json!({"path": "a.go", "oldText": "func one\n", "newText": "func one\nnew BAD\n"}),
    )
}

fn ask() -> Reply {
    call("lsp", json!({"operation": "definition", "path": "a.go", "name": "one"}))
}

#[test]
fn only_new_errors_are_told_once_and_nothing_starts_before_it_is_needed() {
    let mut project = project();
    install_server(&mut project, SERVER);
    let server = project.serve([shell("ls"), edit(), ask(), shell("true"), say("done")]);
    project.run(BYPASS).exited(0);
    let request = server.last_request();
    assert_lacks(&request.results()[0], &["started"]);
    assert_eq!(request.results()[2], "a.go:1: func one");
    assert_has(&request.text(), &["new errors:\na.go:2: new BAD\n</"]);
    assert_eq!(request.text().matches("new errors").count(), 1);
}

#[test]
fn none_runs_without_trust_or_against_a_rule() {
    for is_trusted in [false, true] {
        let mut project = project();
        install_server(&mut project, SERVER);
        if !is_trusted {
            project.run(&["trust", "--revoke"]).exited(0);
        }
        let server = project.serve([edit(), ask(), say("done")]);
        project.run(&[BYPASS, if is_trusted { &["--deny=LSP"] } else { &[] }].concat()).exited(0);
        assert!(!project.has("started") && !server.last_request().tool_names().contains(&"lsp"));
    }
}

#[test]
fn one_that_hangs_or_dies_holds_up_no_turn() {
    for (script, warnings) in
        [("echo $$ > pid; exec sleep 600", 0), ("exit 1", 1), ("echo nonsense; exec sleep 600", 1)]
    {
        let mut project = project();
        install_server(&mut project, script);
        let _server = project.serve([edit(), edit(), say("done")]);
        let output = project.run(BYPASS).exited(0);
        assert_eq!(output.stderr.matches("language server for Go").count(), warnings, "{script}");
        codeauto_testkit::wait_until("it has ended", || {
            !project.has("pid") || !project.is_running("pid")
        });
    }
}
