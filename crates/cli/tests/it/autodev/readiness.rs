//! `autodev check`, and the same trial at the start of a run.

use codeauto_testkit::{Output, Project, assert_has};

use super::{
    ONE_ITEM, assert_users_work_is_safe, calculator, commits, diligent, model, report, run,
};
use crate::shell;

fn check(project: &Project, flags: &[&str]) -> Output {
    project.run(&[&["autodev", "check"], flags].concat())
}

fn hook(name: &str, script: &str) -> String {
    format!("cat > .git/hooks/{name} <<'END'\n#!/bin/sh\n{script}\nEND\nchmod +x .git/hooks/{name}")
}

const PLACE: &str = "git branch; git worktree list | wc -l; git status --porcelain; cat PRD.md";

#[test]
fn check_needs_no_model_and_leaves_everything_as_it_was() {
    let mut project = calculator(ONE_ITEM);
    let _server = project.use_server(model(diligent));
    run(&project, &[]).succeeded();
    project.sh(&format!(
        "git switch -q main; git branch -qD @{{-1}}\n{}\n{}",
        hook("pre-commit", "echo >> PRD.md"),
        hook("post-commit", "touch ~/pushed")
    ));
    project.set("CODEAUTO_AUTH_TOKEN", "").set("CODEAUTO_BASE_URL", "http://127.0.0.1:9");
    let before = (project.sh(PLACE), report(&project));
    for flag in ["--yes", "--worktree", "--parallel=2"] {
        let stdout = check(&project, &["--verify=sh check.sh", flag]).succeeded();
        assert_has(
            &stdout,
            &["1 item for the model", "`sh check.sh` passes", "pre-commit passed", "Ready."],
        );
        assert_eq!((project.sh(PLACE), report(&project)), before, "{flag}");
    }
    assert!(!project.has("~/pushed"));
    assert_users_work_is_safe(&project);
}

#[test]
fn a_night_that_cannot_work_is_refused_by_check_and_by_run() {
    let verify = "--verify=sh check.sh";
    for (setup, flags, cure) in [
        (String::new(), &["--verify=cd src && pytset -q"][..], "pytset is not installed"),
        (String::new(), &["--verify=./absent.sh", "--worktree"], "./absent.sh is not installed"),
        (String::new(), &["--verify=python3 -m absent"], "absent is not installed"),
        (
            "echo '  verify: `absent --all`' >> PRD.md".to_owned(),
            &[verify],
            "check of \"one\" needs it",
        ),
        (hook("pre-commit", "echo no linter; exit 1"), &[verify], "no linter"),
        (hook("commit-msg", "grep -q ^ABC- $1"), &[verify], "--commit-format"),
        (String::new(), &[verify, "--commit-format={titel}"], "{title}"),
        (String::new(), &["--verify=test -e .env"], "verify needs .env, which git ignores"),
        (
            "echo '- [x] old' > PRD.md".to_owned(),
            &["--verify=absent", "--goal=More"],
            "absent is not installed",
        ),
    ] {
        let mut project = calculator(ONE_ITEM);
        project.sh(&format!("{setup}\ngit commit -qna --amend -m start"));
        let server = project.serve([]);
        let before = project.sh(PLACE);
        assert_has(&check(&project, flags).exited(2).stdout, &["Not ready", cure]);
        assert_has(
            &project.run(&[&["autodev", "run", "-y"], flags].concat()).exited(2).stderr,
            &[cure],
        );
        assert_eq!((server.request_count(), project.sh(PLACE)), (0, before), "{cure}");
        assert_eq!(report(&project)["status"], "none");
    }
}

#[test]
fn a_manifest_without_tests_does_not_beat_a_makefile() {
    for manifest in [
        r#"echo '{"devDependencies": {"prettier": "3"}}' > package.json"#,
        "echo '[tool.ruff]' > pyproject.toml",
    ] {
        let project = calculator(ONE_ITEM);
        project.sh(&format!("{manifest}; printf 'test:\\n\\tsh check.sh\\n' > Makefile"));
        project.sh("git add -A; git commit -qm manifest");
        assert_has(&check(&project, &["--setup=true"]).succeeded(), &["`make test` passes"]);
    }
}

#[test]
fn a_red_baseline_that_an_install_mends_costs_no_request() {
    let mut project = calculator(ONE_ITEM);
    project
        .write("~/bin/npm", "#!/bin/sh\n[ $1 = ci ] && mkdir node_modules\n")
        .write("package-lock.json", "{}");
    project
        .write("tests/needs.sh", "test -d node_modules")
        .sh("chmod +x ~/bin/npm; git add tests *.json; git commit -qm needs");
    let path = format!("{}:{}", project.path("~/bin").display(), std::env::var("PATH").unwrap());
    let _server = project.set("PATH", &path).use_server(model(diligent));
    run(&project, &[]).succeeded();
    assert_eq!(commits(&project), ["[autodev] one"]);
}

#[test]
fn commits_follow_the_hook_the_flag_or_the_setting() {
    let conventional = hook(
        "commit-msg",
        "head -1 $1 | grep -Eq '^(feat|fix|docs): [a-z]' && ! grep -Eq '.{101}' $1",
    );
    let setting = r#"mkdir -p ~/.codeauto; echo '{"commitFormat": "conventional"}' > ~/.codeauto/settings.json"#;
    let verify = format!("--verify=sh check.sh # {}", "long ".repeat(30));
    for (setup, flag, subject) in [
        (conventional.as_str(), "-y", "feat: add one"),
        (setting, "-y", "feat: add one"),
        (setting, "--commit-format=ABC-1 {title}", "ABC-1 T001 Add one."),
    ] {
        let mut project = calculator("- [ ] T001 Add one.\n");
        project.sh(setup);
        let _server = project.use_server(model(|_, _| shell("touch src/one")));
        assert_has(
            &project.run(&["autodev", "run", flag, &verify]).exited(0).stderr,
            &["TASKS.md"],
        );
        assert_eq!(commits(&project), [subject]);
        assert_has(&project.sh("git log -1 --format=%b HEAD~"), &["The model says: All done"]);
        assert_has(&project.run(&["autodev", "audit", "HEAD"]).succeeded(), &[&verify[9..]]);
    }
}

#[test]
fn common_settings_of_git_stop_no_run() {
    // It signs only for the user's own name, as gpg does without `user.signingkey`.
    let gpg = "cat > ~/gpg <<'END'\n#!/bin/sh\ncase \"$*\" in *'Test <'*) ;; *) exit 2 ;; esac\ncat > /dev/null\n\
        printf '\\n[GNUPG:] SIG_CREATED D\\n' >&2\nprintf -- '-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n'\nEND\n\
        chmod +x ~/gpg; git config gpg.program ~/gpg; git config commit.gpgSign true";
    for setup in
        ["git branch autodev", gpg, "git config core.autocrlf input; git config core.safecrlf true"]
    {
        for flag in ["--no-prove", "--parallel=2"] {
            let mut project = calculator(ONE_ITEM);
            project.sh(setup);
            let _server = project.use_server(model(|_, _| shell("printf 'a\\r\\n' > src/one")));
            run(&project, &[flag]).succeeded();
            assert_eq!(commits(&project), ["[autodev] one"], "{setup}");
        }
    }
}
