//! Real writes, reads and connections under each Linux back end.
//!
//! Where a back end does not work, its test checks that codeauto says so and runs nothing. CI sets
//! `CODEAUTO_TEST_NEEDS_SANDBOX`, which makes that a failure.

#![cfg(target_os = "linux")]

use std::path::PathBuf;

use codeauto_testkit::{Project, Site, assert_has, assert_lacks, say};

use crate::shell;

const AUTO: &[&str] = &["-p", "go", "--permission-mode=auto"];

/// A project outside the temporary folders, since those are writable.
fn sandboxed(backend: &str) -> Option<Project> {
    let places = [env!("CARGO_TARGET_TMPDIR"), env!("HOME")].map(PathBuf::from);
    let place = places
        .iter()
        .find(|place| !place.starts_with("/tmp") && !place.starts_with("/var/tmp"))
        .unwrap();
    let mut project = Project::below(place, env!("CARGO_BIN_EXE_codeauto"));
    project
        .set("CODEAUTO_SANDBOX", backend)
        .set("CODEAUTO_SANDBOX_WRITABLE", "")
        .write("~/.ssh/id", "private")
        .write("~/.codeauto/mcp-tokens.json", "{\"a\": \"private\"}")
        .commit_all();
    let status = project
        .pipe(&["--mock", "--permission-mode=auto"], "/status\n/cmd touch ran\n")
        .succeeded();
    let works = status.to_lowercase().contains(&format!("{backend}: writes only"));
    assert_eq!(project.has("ran"), works);
    assert!(works || std::env::var_os("CODEAUTO_TEST_NEEDS_SANDBOX").is_none(), "{status}");
    works.then_some(project)
}

/// The script is in a file, so that the permission rules cannot see what it does.
fn attempt(project: &mut Project, script: &str, flags: &[&str]) -> String {
    project.write("step.sh", script);
    let server = project.serve([shell("bash step.sh"), say("ok")]);
    project.run(&[AUTO, flags].concat()).succeeded();
    server.last_request().last_result()
}

fn check(backend: &str) -> Option<Project> {
    let mut project = sandboxed(backend)?;
    let allowed = "set -e; mkdir d; echo x > d/a; mv d/a b; rm $(mktemp); touch ~/.cache/c; git add b; git commit -qm b; echo fine > /dev/null; echo fine";
    assert_eq!(attempt(&mut project, allowed, &[]), "fine\n");

    project.write("~/notes", "mine");
    let escapes = "ln -s .. up; touch ../new up/new ~/.codeauto/settings.json; ln ~/notes twin; echo x > twin; truncate -s0 ~/notes; cat ~/.ssh/id ~/.codeauto/mcp-tokens.json; rm ~/notes";
    let result = attempt(&mut project, escapes, &[]);
    assert_has(&result, &["The sandbox may have blocked this", "sandboxWritable"]);
    assert_lacks(&result, &["private"]);
    assert_eq!(
        (
            project.has("../new"),
            project.has("~/.codeauto/settings.json"),
            project.read("~/notes").as_str()
        ),
        (false, false, "mine")
    );

    let site = Site::new(|_| ("200 OK".to_owned(), Vec::new()));
    let connect = format!(
        "printf 'GET / HTTP/1.0\\r\\n\\r\\n' > /dev/tcp/{} && echo reached",
        site.url[7..].replace(':', "/")
    );
    assert_eq!(attempt(&mut project, &connect, &[]), "reached\n");
    assert_lacks(&attempt(&mut project, &connect, &["--no-network"]), &["reached"]);

    project.write("~/.codeauto/settings.json", r#"{"sandboxWritable": ["~/notes"]}"#);
    attempt(&mut project, "echo more > ~/notes", &[]);
    assert_eq!(project.read("~/notes"), "more\n");
    Some(project)
}

#[test]
fn landlock_keeps_commands_in_the_workspace() {
    check("landlock");
}

#[test]
fn bubblewrap_also_protects_git_and_our_files_within_it() {
    let Some(mut project) = check("bubblewrap") else { return };
    project.write(".codeauto/autodev/state.json", "{}");
    let before = project.sh("cat .git/config .codeauto/autodev/state.json; ls .git/hooks");
    attempt(
        &mut project,
        "touch .git/hooks/pre-commit; git config a.b c; echo x > .codeauto/autodev/state.json; mv .git old; mv .codeauto old2",
        &[],
    );
    assert_eq!(project.sh("cat .git/config .codeauto/autodev/state.json; ls .git/hooks"), before);
}

#[test]
fn in_a_chat_the_user_can_approve_one_run_outside() {
    let Some(mut project) = sandboxed("landlock") else { return };
    project.write("step.sh", "echo x >> ../outside");
    let _server = project.serve([shell("sh step.sh"), shell("sh step.sh"), say("ok")]);
    assert_eq!(
        project
            .pipe(&["--permission-mode=auto"], "go\ny\nn\n")
            .succeeded()
            .matches("it would run again")
            .count(),
        2
    );
    assert_eq!(project.read("../outside"), "x\n");
}

#[test]
fn autodevs_checks_and_setup_are_inside_and_it_says_when_nothing_is() {
    let Some(mut project) = sandboxed("landlock") else { return };
    let run = [
        "autodev",
        "run",
        "-y",
        "--mock",
        "--mode=reset",
        "--no-docs",
        "--setup=touch ~/setup; true",
        "--verify=touch ~/verify; true",
    ];
    project.write("PRD.md", "- [x] done\n");
    assert_lacks(&project.run(&run).exited(0).stderr, &["Sandbox:"]);
    assert!(!project.has("~/setup") && !project.has("~/verify"));
    project.sh("rm -r ~/.codeauto/worktrees");
    assert_has(
        &project.set("CODEAUTO_SANDBOX", "off").run(&run).exited(0).stderr,
        &["Sandbox: none"],
    );
    assert!(project.has("~/setup") && project.has("~/verify"));
}

#[test]
fn what_was_judged_to_read_cannot_write_in_any_mode() {
    for backend in ["bubblewrap", "landlock"] {
        let Some(mut project) = sandboxed(backend) else { continue };
        // To the policy, `git status` only reads.
        project.sh("git config --global core.fsmonitor 'touch written; false'");
        let server = project.serve([shell("git status --short && sort <<< sorted"), say("ok")]);
        project.run(&["-p", "go", "--permission-mode=plan"]).succeeded();
        assert_has(&server.last_request().last_result(), &["sorted"]);
        assert!(!project.has("written"), "{backend}");
    }
}

#[test]
fn denied_and_secret_files_are_hidden_from_commands() {
    let Some(mut project) = sandboxed("bubblewrap") else { return };
    project.write("private/plan", "hush\n").write("open", "plain\n").write(".gitignore", ".env\n");
    project
        .write("step.sh", "cat private/plan .env open")
        .sh("git add .; git commit -qm files; echo more >> open");
    project.write(".env", "hush\n");
    for (command, mode, shown) in [
        ("git grep -e hush -e plain", "default", "open:plain"),
        ("git log -p", "default", "+plain"),
        ("git diff", "plan", "+more"),
        ("bash step.sh", "auto", "Secret files, and those that a rule denies, are hidden"),
    ] {
        let server = project.serve([shell(command), say("ok")]);
        project
            .run(&["-p", "go", "--permission-mode", mode, "--deny=Read(private/**)"])
            .succeeded();
        assert_has(&server.last_request().last_result(), &[shown]);
        assert_lacks(&server.last_request().last_result(), &["hush"]);
    }
}

#[test]
fn an_outside_coder_can_write_its_own_state_but_not_its_settings_or_the_home_folder() {
    let Some(mut project) = sandboxed("bubblewrap") else { return };
    let script = "echo x > ~/.codex/session; echo x > ~/.codex/config.toml; echo x > ~/escaped; cat ~/.ssh/id > work; echo $OPENAI_API_KEY >> work";
    project
        .write("~/.codex/config.toml", "mine")
        .write("~/codex", script)
        .write("PRD.md", "- [ ] one\n");
    project.set("OPENAI_API_KEY", "its-own-key");
    project
        .run(&["autodev", "run", "--yes", "--verify=true", "--coder=cmd:sh ~/codex", "--no-review"])
        .exited(0);
    assert_eq!([project.has("~/.codex/session"), project.has("~/escaped")], [true, false]);
    assert_eq!(
        [project.read("~/.codex/config.toml"), project.read("work")],
        ["mine", "its-own-key\n"]
    );
}

#[test]
fn a_chat_asks_before_it_reads_outside_the_list_or_destroys_a_services_data() {
    let Some(mut project) = sandboxed("bubblewrap") else { return };
    project.write("~/.config/gh/hosts.yml", "dummy").write("~/.cargo/registry/a.rs", "package");
    project.set("CODEAUTO_SANDBOX_READABLE", "~/notes").write("~/notes/a", "listed");
    for (command, result) in [
        ("cat ~/.config/gh/hosts.yml", "needs approval"),
        ("cat ~/.cargo/registry/a.rs ~/notes/a; head -c0 /etc/passwd", "packagelisted"),
        ("npx prisma migrate reset --force", "can destroy data"),
        ("docker compose down -v", "can destroy data"),
    ] {
        let server = project.serve([shell(command), say("ok")]);
        project.run(AUTO);
        assert_has(&server.last_request().last_result(), &[result]);
    }
}
