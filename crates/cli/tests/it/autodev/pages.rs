//! Services, and walks in a real browser. Without one those tests pass at once, unless CI says that it has one.

use codeauto_testkit::{Project, assert_has, assert_lacks, call, json, say, seal_works, verdict};

use super::{MUL, MUL_TEST, ONE_ITEM, amend, branch, calculator, model, report, run};
use crate::shell;

const SERVE: &str = "exec python3 -m http.server --bind 127.0.0.1 --directory src $PORT";
const WORKING: &str = r#"<button onclick="out.textContent = 'Hello, ' + who.value">Greet</button>"#;
const DEAD: &str = "<button>Greet</button>";
const USES: &str =
    r#"{"type": "Ada", "into": "Name"}, {"click": "Greet"}, {"expect": "Hello, Ada"}"#;

/// Without the seal the tests share the machine's ports.
fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn with_services(plan: &str, services: serde_json::Value) -> Project {
    let project = calculator(plan);
    project.write("autodev.json", json!({"services": services}).to_string());
    project.write("src/index.html", "<label>Name <input id=who></label><p id=out></p>\n");
    amend(&project, "autodev.json src");
    project
}

fn site(plan: &str) -> Option<Project> {
    let url = format!("http://localhost:{}", free_port());
    let mut project = with_services(plan, json!([{"name": "web", "command": SERVE, "url": url}]));
    project.use_browser().then_some(project)
}

/// A command that adds `html` to the page, with a walk that has these steps after its first.
fn adding(html: &str, name: &str, steps: &str) -> String {
    let page = format!("cat >> src/index.html <<'END'\n{html}\nEND\n");
    let walk = format!(
        "mkdir -p walks; echo '{{\"steps\": [{{\"open\": \"/\"}}, {steps}]}}' > walks/{name}.walk.json"
    );
    if steps.is_empty() { page } else { page + &walk }
}

#[test]
fn a_walk_proves_its_item_guards_its_page_and_is_played_by_the_audit() {
    let Some(mut project) = site("- [ ] greet\n- [ ] break\n- [ ] reword\n") else { return };
    let _server = project.use_server(
        model(|item, _| match item {
            "greet" => shell(&adding(WORKING, "greet", USES)),
            "reword" => {
                shell("sed -i.old s/Hello/Hi/ src/index.html walks/*; rm src/*.old walks/*.old")
            }
            _ => shell(&adding(
                "<script>who.id = 'other'</script>",
                "break",
                r#"{"expect": "Name"}"#,
            )),
        })
        .with_reviewer(|request| match request.results().len() {
            0 => call("browser", json!({"steps": [{"open": "/"}, {"click": "Greet"}]})),
            _ => verdict(request.last_result().contains("Hello,"), "I have tried it."),
        }),
    );
    let text = run(&project, &[]).exited(3).stdout;
    assert_has(
        &text,
        &["walks/greet.walk.json passed before, and now fails", "who is not defined"],
    );
    let items = &report(&project)["items"];
    assert_eq!(
        [&items[0]["evidence"], &items[0]["proven_by"]],
        ["proven", "walks/greet.walk.json"]
    );
    assert!(items[1]["held"].is_null() && items[2]["held"].is_object(), "{items:#}");

    project.run(&["autodev", "report", "--html", "../report.html"]).succeeded();
    assert_eq!(
        project.read("../report.html").matches("src=\"data:image/jpeg;base64,/9j/").count(),
        4
    );
    assert_lacks(&project.sh("git ls-files"), &[".jpg"]);
    assert_has(&project.run(&["autodev", "audit", &branch(&project)]).succeeded(), &["proven"]);
    project.sh("echo gone > src/index.html; git commit -qam later");
    assert_has(
        &project.run(&["autodev", "audit", "HEAD"]).exited(1).stdout,
        &["the walk walks/greet.walk.json fails"],
    );

    project.set("CHROME_PATH", "/missing");
    assert_has(
        &run(&project, &[]).exited(2).stderr,
        &["no browser is installed", "apt install chromium"],
    );
}

#[test]
fn a_line_that_only_a_walk_guards_is_not_called_unguarded() {
    let Some(mut project) = site(ONE_ITEM) else { return };
    let page =
        adding("<p id=sum></p><script src=sum.js></script>", "sum", r#"{"expect": "Sum 5"}"#);
    let script = r#"echo 'sum.textContent = "Sum " + (7 - 2);' > src/sum.js; echo 'var other = 3 * 4;' > src/other.js"#;
    let _server =
        project.serve([shell(&format!("{MUL}; {MUL_TEST}; {script}; {page}")), say("Done.")]);
    run(&project, &[]).exited(0);
    let shown = project.run(&["autodev", "report"]).succeeded();
    assert_has(&shown, &["guards src/other.js:1"]);
    assert_lacks(&shown, &["guards src/sum.js"]);
}

#[test]
fn a_button_that_does_nothing_gets_no_tick_whatever_its_walk() {
    for (steps, cause) in [
        ("", "no walk of its own shows that page"),
        (r#"{"expect": "Greet"}"#, "Nothing happens when the new button \"Greet\" is pressed"),
        (r#"{"click": "Greet"}, {"expect": "Greet"}"#, "Nothing happens when the new button"),
    ] {
        let Some(mut project) = site(ONE_ITEM) else { return };
        let _server =
            project.serve([shell(&adding(DEAD, "a", steps)), say("Done."), say("It works.")]);
        assert_has(&run(&project, &[]).exited(3).stdout, &[cause]);
        assert_eq!(report(&project)["done"], 0);
    }
}

#[test]
fn without_the_seal_a_coder_opens_the_application_and_no_other_port() {
    let Some(mut project) = site(ONE_ITEM) else { return };
    project.set("CODEAUTO_SANDBOX", "off");
    let other = codeauto_testkit::Site::new(|_| ("200 OK".to_owned(), Vec::new()));
    let server = project.serve([
        call("browser", json!({"steps": [{"open": other.url}]})),
        call("browser", json!({"steps": [{"open": "/"}, {"type": "Ada", "into": "Name"}]})),
        shell(MUL),
        say("Done."),
    ]);
    run(&project, &[]).exited(0);
    assert_has(&server.last_request().results()[1], &["textbox \"Name\" = \"Ada\""]);
    assert!(other.heads().is_empty());
}

#[test]
fn buttons_that_leave_no_trace_in_the_page_are_not_taken_for_dead() {
    let Some(mut project) = site(ONE_ITEM) else { return };
    let html = r#"<button onclick="print()">Print</button><button onclick="alert(1)">Warn</button>
        <form><input required><button>Send</button></form><button disabled>Later</button>"#;
    let _server =
        project.serve([shell(&adding(html, "a", r#"{"expect": "Print"}"#)), say("Done.")]);
    run(&project, &[]).exited(0);
}

#[test]
fn the_coder_and_the_checks_get_fresh_services_whose_logs_explain_a_failure() {
    let store = json!({
        "name": "store", "command": "echo store is up; touch $SERVICE_DATA/up; sleep 600",
        "ready": "test -e $SERVICE_DATA/up", "seed": "test ! -e $SERVICE_DATA/rows && touch $SERVICE_DATA/rows",
    });
    let web = json!({"name": "web", "command": SERVE, "url": format!("http://localhost:{}", free_port())});
    let mut project = with_services(ONE_ITEM, json!([store, web]));
    project.write("get.py", "import os, sys, urllib.request as web\nprint(web.urlopen(os.environ['WEB_URL'] + sys.argv[1]).read())\n");
    amend(&project, "get.py");
    let server = project.serve([
        shell("python3 get.py /calc.sh; echo 'python3 get.py /new.txt' > tests/new.sh"),
        say("Done."),
        shell("touch src/new.txt"),
        call("services", json!({"restart": true})),
        say("Done."),
    ]);
    run(&project, &[]).exited(0);
    let told = server.last_request().text();
    assert_has(
        &told,
        &["b'add()", "The log of the service web ends", "GET /new.txt", "store is up"],
    );
    assert_has(&server.last_request().last_result(), &["These are running: store, web at"]);
}

#[test]
fn a_service_that_is_never_ready_costs_an_attempt_only_if_the_change_is_the_cause() {
    let service = |ready: &str| json!([{"name": "db", "command": "echo starting; sleep 600", "ready": ready, "timeout": 2}]);
    let mut project = with_services(ONE_ITEM, service("false"));
    let server = project.serve([]);
    let refusal = run(&project, &[]).exited(2).stderr;
    assert_has(
        &refusal,
        &["the service db is not ready after 2s: `false` does not pass", "starting"],
    );
    assert_eq!(server.request_count(), 0);

    let mut project = with_services(ONE_ITEM, service("test ! -e src/jam"));
    let _server = project.serve([
        shell("touch src/jam"),
        say("Done."),
        shell(&format!("rm src/jam; {MUL}")),
        say("Done."),
    ]);
    assert_has(&run(&project, &[]).exited(0).stderr, &["rejected: `sh check.sh` could not run"]);

    let mut project = with_services(ONE_ITEM, service("test ! -e $JAM"));
    let jam = project.path("~/jam").display().to_string();
    project.set("JAM", &jam).set("CODEAUTO_SANDBOX_VARIABLES", "JAM");
    let _server = project
        .serve([shell(&format!("echo 'touch $JAM' > src/jam; sh src/jam; {MUL}")), say("Done.")]);
    assert_has(&run(&project, &[]).exited(3).stdout, &["also without the item's change"]);
    let report = report(&project);
    assert_eq!((&report["iteration"], &report["items"][0]["status"]), (&json!(0), &json!("open")));
}

#[test]
fn workers_each_have_their_own_service_at_one_port() {
    for sandbox in ["auto", "off"].into_iter().filter(|it| *it == "off" || seal_works()) {
        let web = json!([{"name": "web", "command": SERVE, "url": format!("http://localhost:{}", free_port())}]);
        let mut project = with_services("- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d\n", web);
        project.set("CODEAUTO_SANDBOX", sandbox);
        let _server = project.use_server(model(|item, _| {
            let test = format!(
                r#"python3 -c "import urllib.request as web; web.urlopen('$WEB_URL/{item}')""#
            );
            shell(&format!("touch src/{item}; cat > tests/{item}.sh <<'END'\n{test}\nEND"))
        }));
        assert_lacks(
            &run(&project, &["--parallel=4", "--no-prove"]).exited(0).stderr,
            &["rejected"],
        );
    }
}

#[test]
fn check_suggests_services_and_names_the_choices_for_a_compose_file() {
    let project = calculator(ONE_ITEM);
    project
        .write("Procfile", "web: ./serve --port 8100\n")
        .write("dev/compose.test.yaml", "services: {}\n");
    amend(&project, "Procfile dev");
    let shown = project.run(&["autodev", "check", "--verify=sh check.sh", "--json"]).succeeded();
    assert_has(
        &shown,
        &["Procfile suggests", "http://localhost:8100", "Docker's socket", "three choices"],
    );
}
