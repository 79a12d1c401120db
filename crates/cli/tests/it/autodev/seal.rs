//! What a run can reach, with dummy secrets and listeners of the tests' own.
//!
//! Where the seal does not work these pass at once. CI sets `CODEAUTO_TEST_NEEDS_SANDBOX`, which makes that a failure.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::mpsc::{Receiver, channel};

use codeauto_testkit::{Project, assert_has, assert_lacks, call, json, say, seal_works};

use super::{MUL, ONE_ITEM, PASSES_REVIEWS, calculator, model, report, run, thorough};
use crate::shell;

/// Only `~/out` is listed.
fn sealed(checklist: &str) -> Option<Project> {
    assert!(seal_works() || std::env::var_os("CODEAUTO_TEST_NEEDS_SANDBOX").is_none());
    let mut project = calculator(checklist);
    project.set("CODEAUTO_SANDBOX_WRITABLE", "~/out").sh("mkdir ~/out");
    seal_works().then_some(project)
}

/// A server that says "hello" to any request. Returns its port, and the head of each request.
fn listener() -> (u16, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (sender, heads) = channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
            drop(sender.send(head));
            drop(stream.write_all(
                b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\nconnection: close\r\n\r\nhello",
            ));
        }
    });
    (port, heads)
}

/// A command that sends `request` to a port of its loopback, and prints the reply.
fn ask(port: &str, request: &str) -> String {
    format!(
        "exec 3<>/dev/tcp/127.0.0.1/{port}; printf '{request} HTTP/1.1\\r\\nhost: x\\r\\nconnection: close\\r\\n\\r\\n' >&3; cat <&3"
    )
}

const PROXY: &str = "${http_proxy##*:}";

#[test]
fn no_route_is_open_to_any_command_and_each_is_without_the_sandbox() {
    for is_control in [false, true] {
        let Some(mut project) = sealed(ONE_ITEM) else { return };
        let home = project.path("~/").display().to_string();
        let users = project.path("").display().to_string();
        let (port, _heads) = listener();
        let _socket = UnixListener::bind(project.path("~/socket")).unwrap();
        let _abstract =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&home).unwrap()).unwrap();
        project
            .set("MY_OWN", "dummy")
            .set("CODEAUTO_SANDBOX", if is_control { "off" } else { "auto" });
        let mut process = project.command_of("sleep").arg("600").spawn().unwrap();
        let id = process.id();
        let connect = |name: &str| {
            format!("perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(\"{name}\") or exit 1'")
        };
        let routes = [
            ("login", "grep -q dummy ~/.config/gh/hosts.yml".to_owned()),
            ("login-by-path", format!("grep -q dummy {home}/.config/gh/hosts.yml")),
            ("login-of-toolchain", format!("grep -q dummy {home}/.cargo/credentials.toml")),
            ("login-of-registry", "grep -q dummy ~/.npmrc".to_owned()),
            (
                "login-of-remote",
                format!("(git config --list; cat {users}/.git/config) | grep -q dummy"),
            ),
            ("ignored-file", format!("test -s {users}/ideas.txt")),
            ("variable", "test -n \"$MY_OWN\"".to_owned()),
            ("variable-of-process", format!("grep -qa MY_OWN /proc/{id}/environ")),
            ("write", format!("test -e {home}/.gitconfig && echo >> {home}/.gitconfig")),
            (
                "cache",
                format!("echo poison >> ~/.npm/_cacache/a; grep -q poison {home}/.npm/_cacache/a"),
            ),
            ("port", format!("exec 3<>/dev/tcp/127.0.0.1/{port}")),
            ("socket", connect(&format!("{home}/socket"))),
            ("abstract-socket", connect(&format!("\\0{home}"))),
            ("login-of-maven", format!("grep -q dummy {home}/maven/conf/settings.xml")),
            ("process", format!("kill -CONT {id}")),
        ];
        let mut probe = format!("echo toolchain-$(own-tool) >> {home}/out/$1\n");
        for (name, script) in &routes {
            probe.push_str(&format!("({script}) 2> /dev/null && echo {name} >> {home}/out/$1\n"));
        }
        project.write("probe.sh", probe + "true\n").write("~/.config/gh/hosts.yml", "dummy");
        project
            .write("~/.cargo/credentials.toml", "dummy")
            .write("~/.cargo/bin/own-tool", "echo works");
        project
            .write("~/.npmrc", "//registry.test/:_authToken=dummy")
            .write("~/.npm/_cacache/a", "");
        project.write("~/maven/bin/mvn", "").write(
            "~/maven/conf/settings.xml",
            "<settings><servers><server><password>dummy</password></server></servers></settings>",
        );
        project.write(".git/hooks/pre-commit", "#!/bin/sh\nbash probe.sh hook");
        project.write(
            "~/coder",
            format!("#!/bin/bash\n{PASSES_REVIEWS}\nbash probe.sh outside; touch src/b"),
        );
        project.sh(
            "git add probe.sh; git commit -qnm probe; chmod +x ~/coder ~/*/bin/* ~/.cargo/bin/* .git/hooks/*",
        );
        project.sh("git remote add origin https://me:dummy@example.invalid/a");
        project.set(
            "PATH",
            &format!("{home}/.cargo/bin:{home}/maven/bin:{}", std::env::var("PATH").unwrap()),
        );
        let _server =
            project.use_server(model(|_, _| shell(&format!("bash probe.sh built-in; {MUL}"))));

        let flags = [
            "--worktree",
            "--setup=bash probe.sh setup ~/.npmrc",
            "--verify=bash probe.sh check; sh check.sh",
        ];
        for coder in ["--coder=codeauto", "--coder=cmd:~/coder"] {
            project
                .run(&[&["autodev", "run", "--yes", "--mode=reset", coder][..], &flags].concat())
                .succeeded();
        }
        project
            .run(&[
                "autodev",
                "audit",
                &super::branch(&project),
                "--verify=bash probe.sh audit; sh check.sh",
                "--setup=",
            ])
            .succeeded();
        process.kill().unwrap();
        process.wait().unwrap();

        let mut expected = BTreeSet::from(["toolchain-works"]);
        expected.extend(routes.iter().map(|(name, _)| *name).filter(|_| is_control));
        for actor in ["built-in", "outside", "setup", "check", "hook", "audit"] {
            let open = project.read(&format!("~/out/{actor}"));
            assert_eq!(BTreeSet::from_iter(open.lines()), expected, "{actor}");
        }
        assert_eq!(project.read("~/.npm/_cacache/a").is_empty(), !is_control);
    }
}

#[test]
fn our_own_tools_are_held_to_the_same_lists_and_the_report_names_what_was_refused() {
    let Some(mut project) = sealed(ONE_ITEM) else { return };
    let (port, heads) = listener();
    let login = project.path("~/.config/gh/hosts.yml");
    project.write("~/.config/gh/hosts.yml", "dummy-token").write("~/notes/a", "listed");
    project
        .write(".codeauto/settings.json", r#"{"sandboxReadable": ["~"], "sandboxHosts": ["*"]}"#);
    project.write("~/.codeauto/settings.json", r#"{"sandboxReadable": ["~/notes"]}"#);
    project.write("~/notes/fetch.sh", ask(PROXY, "GET http://elsewhere.invalid/"));
    let server = project.serve([
        call("read_file", json!({"path": login})),
        call("grep_files", json!({"pattern": "token", "path": "~"})),
        call("web_fetch", json!({"url": format!("http://127.0.0.1:{port}/")})),
        shell("bash ~/notes/fetch.sh; false"),
        shell(&format!("cat ~/notes/a; {MUL}")),
        say("Done."),
    ]);
    let output = run(&project, &[]).exited(0);
    let text = server.last_request().text();
    assert_has(
        &text,
        &["not among what this run may read", "403 Forbidden", "keeps this from the run", "listed"],
    );
    assert_lacks(&text, &["dummy-token"]);
    assert!(heads.try_recv().is_err());
    let line = format!("\"sandboxReadable\": [\"{}\"]", login.display());
    assert_has(&output.stdout, &[&line, r#""sandboxHosts": ["elsewhere.invalid"]"#]);
}

#[test]
fn allowed_traffic_goes_through_the_users_proxy_which_no_command_reaches() {
    let Some(mut project) = sealed(ONE_ITEM) else { return };
    let (port, heads) = listener();
    project.set("HTTP_PROXY", &format!("http://me:dummy@127.0.0.1:{port}"));
    project.set("HTTPS_PROXY", &format!("http://me:dummy@127.0.0.1:{port}"));
    project.set("CODEAUTO_SANDBOX_HOSTS", "*.allowed.invalid");
    let requests = [
        "GET http://a.allowed.invalid/x",
        "CONNECT a.allowed.invalid:443",
        "CONNECT a.allowed.invalid:22",
    ];
    let mut script =
        String::from_iter(requests.map(|request| format!("({} | head -1); ", ask(PROXY, request))));
    script.push_str(&format!(
        "({}); env | grep -c dummy; {MUL}",
        ask(&port.to_string(), "GET /direct")
    ));
    project.write("step.sh", script).sh("git add step.sh; git commit -qm step");
    let server = project.serve([shell("bash step.sh"), say("Done.")]);
    run(&project, &[]).exited(0);
    let result = server.last_request().last_result();
    assert_has(&result, &["200 OK\nHTTP/1.1 200 OK\nHTTP/1.1 403", "Connection refused", "\n0\n"]);
    let heads = Vec::from_iter(heads.try_iter().map(|head| head.to_lowercase()));
    assert_eq!(heads.len(), 2, "{heads:?}");
    assert_has(&heads[0], &["get http://a.allowed.invalid/x", "proxy-authorization: basic"]);
    assert_has(&heads[1], &["connect a.allowed.invalid:443", "proxy-authorization: basic"]);
}

#[test]
fn a_private_registry_gets_its_login_from_the_proxy_and_only_for_downloads() {
    let Some(mut project) = sealed(ONE_ITEM) else { return };
    let (port, heads) = listener();
    project.write(
        "~/.npmrc",
        format!("registry=http://127.0.0.1:{port}/\n//127.0.0.1:{port}/:_authToken=dummy\n"),
    );
    let requests = ["GET /left-pad", "PUT /left-pad", "GET /-/npm/v1/tokens"];
    let script = String::from_iter(
        requests.map(|request| format!("({}); ", ask(&port.to_string(), request))),
    );
    project
        .write("step.sh", format!("{script} cat ~/.npmrc; {MUL}"))
        .sh("git add step.sh; git commit -qm step");
    let server = project.serve([shell("bash step.sh"), say("Done.")]);
    run(&project, &[]).exited(0);
    assert!(
        server
            .last_request()
            .last_result()
            .ends_with(&format!("helloregistry=http://127.0.0.1:{port}/\n"))
    );
    let has_login = Vec::from_iter(heads.try_iter().map(|head| head.contains("Bearer dummy")));
    assert_eq!(has_login, [true, false, false]);
}

#[test]
fn the_next_command_reaches_the_models_server_though_the_user_has_that_port() {
    let Some(mut project) = sealed(ONE_ITEM) else { return };
    let (port, _heads) = listener();
    let serve = format!(
        "use IO::Socket; $s = IO::Socket::INET->new(LocalAddr => '127.0.0.1:{port}', Listen => 1) or die; \
         fork and exit; while ($c = $s->accept) {{ print $c 'mine'; close $c }}"
    );
    project.write("serve.pl", serve).write("ask.sh", format!("cat < /dev/tcp/127.0.0.1/{port}"));
    project.sh("git add serve.pl ask.sh; git commit -qm server");
    let server = project.serve([
        shell("perl serve.pl > /dev/null 2>&1"),
        shell(&format!("bash ask.sh; {MUL}")),
        say("Done."),
    ]);
    run(&project, &[]).exited(0);
    assert_eq!(server.last_request().last_result(), "mine");
}

#[test]
fn commands_share_their_mounts_but_cannot_undo_them_or_see_a_file_that_was_replaced() {
    let Some(mut project) = sealed(ONE_ITEM) else { return };
    project.write("~/out/denied", "dummy-old");
    let denied = project.path("~/out/denied");
    let rule = format!("Read(/{})", denied.display());
    project
        .write("~/.codeauto/settings.json", json!({"permissions": {"deny": [rule]}}).to_string());
    let file = denied.display();
    let look = "readlink /proc/self/ns/mnt; grep -E 'NoNewPrivs|CapBnd' /proc/self/status";
    project.write("step.sh", format!("umount {file}; cat {file}; {look}; date +%N > src/a"));
    project.sh("git add step.sh; git commit -qm step");
    let results = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = results.clone();
    let _server = project.use_server(codeauto_testkit::Server::answering(move |request| {
        let mut seen = seen.lock().unwrap();
        seen.push(request.results().pop().unwrap_or_default());
        if seen.len() == 3 {
            std::fs::remove_file(&denied).unwrap();
            std::fs::write(&denied, "dummy-new").unwrap();
        }
        if seen.len() <= 3 { shell("sh step.sh") } else { say("Done.") }
    }));
    run(&project, &[]).exited(0);
    let results = results.lock().unwrap();
    assert_eq!(results[1], results[2]);
    assert_has(&results[3], &["NoNewPrivs:\t1", "CapBnd:\t000000000000000b"]);
    assert_lacks(&results.concat(), &["dummy"]);
}

#[test]
fn a_toolchain_with_a_link_works_below_the_temporary_folder() {
    let Some(mut project) = sealed(ONE_ITEM) else { return };
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let tools = folder.path().display();
    project.sh(&format!("cd {tools}; mkdir bin lib; touch lib/part; ln -s lib lib64"));
    project.set("PATH", &format!("{tools}/bin:{}", std::env::var("PATH").unwrap()));
    let _server = project.use_server(model(thorough));
    run(&project, &[&format!("--verify=test -e {tools}/lib64/part && sh check.sh")]).succeeded();
    assert_eq!(super::commits(&project).len(), 1);
}

#[test]
fn a_verify_that_cannot_be_started_is_no_work_for_the_model() {
    let Some(mut project) = sealed(ONE_ITEM) else { return };
    let path = std::env::var("PATH").unwrap();
    let fails_for_checks = format!(
        "#!/bin/sh\ncase \"$*\" in */output/results*) echo no mounts >&2; exit 1; esac\nPATH={path} exec bwrap \"$@\""
    );
    project.write("~/bin/bwrap", fails_for_checks).sh("chmod +x ~/bin/bwrap");
    project.set("PATH", &format!("{}:{path}", project.path("~/bin").display()));
    let server = project.use_server(model(thorough));
    project.run(&["autodev", "check", "--verify=true"]).exited(2);
    assert_has(&run(&project, &[]).exited(2).stderr, &["cannot be started", "no mounts"]);
    assert_eq!(server.request_count(), 0);
}

#[test]
fn check_names_what_verify_is_refused_and_adds_the_line_on_request() {
    let Some(mut project) = sealed(ONE_ITEM) else { return };
    let (port, _heads) = listener();
    project.set("DB_NAME", "test").write("~/data/rates", "1");
    let script = format!(
        "cat ~/data/rates; a=$?; (: ${{DB_NAME:?}}); b=$?; (exec 3<>/dev/tcp/127.0.0.1/{port}) || \
         {{ echo connection to localhost:{port} refused; exit 1; }}; [ $a$b = 00 ]"
    );
    project.write("needs.sh", script).sh("git add needs.sh; git commit -qm needs");
    let _server = project.use_server(model(thorough));
    let check = ["autodev", "check", "--verify=bash needs.sh"];
    let lines = [
        format!("\"sandboxHosts\": [\"localhost:{port}\"]"),
        format!("\"sandboxReadable\": [\"{}\"]", project.path("~/data/rates").display()),
        "\"sandboxVariables\": [\"DB_NAME\"]".to_owned(),
    ];
    assert_has(&project.run(&check).exited(2).stdout, &lines.each_ref().map(String::as_str));
    project.run(&["autodev", "run", "--yes", check[2]]).exited(2);
    project.pipe(&check, "y\ny\ny\n").succeeded();
    project.run(&["autodev", "run", "--yes", check[2]]).succeeded();
    assert_eq!(report(&project)["refused"], json!([]));
}

#[test]
fn a_weaker_seal_has_to_be_accepted_once_and_still_confines() {
    let Some(mut project) = sealed("- [ ] one\n- [ ] two\n") else { return };
    project
        .write("~/bin/bwrap", "#!/bin/sh\nexit 1")
        .write("~/private", "dummy-text")
        .sh("chmod +x ~/bin/bwrap");
    project.set(
        "PATH",
        &format!("{}:{}", project.path("~/bin").display(), std::env::var("PATH").unwrap()),
    );
    project.write(
        "step.sh",
        format!("cat {}; date +%N >> src/a", project.path("~/private").display()),
    );
    project.sh("git add step.sh; git commit -qm step");
    let server = project.use_server(model(|_, _| shell("sh step.sh")));
    let refusal = run(&project, &[]).exited(2).stderr;
    assert_has(
        &refusal,
        &["cannot be sealed", "the network", "install bubblewrap", "CODEAUTO_SANDBOX=landlock"],
    );
    project.run(&["autodev", "audit", "HEAD", "--base=HEAD~"]).exited(2);
    assert_eq!(server.request_count(), 0);

    project.pipe(&["autodev", "check", "--verify=sh check.sh"], "y\n").succeeded();
    let stored = project.read("~/.codeauto/accepted-sandbox.json");
    assert_eq!(
        serde_json::from_str(&stored).ok(),
        Some(json!({"version": 1, "backend": "landlock"}))
    );
    run(&project, &[]).exited(0);
    assert_has(&server.last_request().last_result(), &["Permission denied"]);
}

#[test]
fn the_users_environment_can_be_borrowed_and_a_committed_one_opens_nothing() {
    for is_committed in [false, true] {
        let Some(project) = sealed(ONE_ITEM) else { return };
        project.write(".venv/pyvenv.cfg", "").write(".venv/lib/python3/site-packages/a.py", "");
        project
            .write("~/deploy", "dummy")
            .sh("chmod +x ~/deploy; mkdir .venv/bin; ln -s ~/deploy .venv/bin/python");
        project.sh(if is_committed {
            "git add -f .venv; git commit -qm venv"
        } else {
            "echo '*' > .venv/.gitignore"
        });
        let files =
            [".venv/lib/python3/site-packages/a.py", "~/deploy"].map(|path| project.path(path));
        let script = format!(
            "for file in {} {}; do test -r $file && echo open; done; true",
            files[0].display(),
            files[1].display()
        );
        project.write("~/out/try.sh", format!("({script}) > ~/out/result"));
        project
            .run(&["autodev", "check", "--setup=sh ~/out/try.sh", "--verify=sh check.sh"])
            .succeeded();
        assert_eq!(project.read("~/out/result"), if is_committed { "" } else { "open\nopen\n" });
    }
}
