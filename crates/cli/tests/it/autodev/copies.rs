//! A worktree, a worker's checkout and an audit's clone: they have what checks need, and are what is tested.

use codeauto_testkit::{Project, assert_has};

use super::{ONE_ITEM, calculator, diligent, model, report, run};
use crate::shell;

/// A package under `src/`, installed in `.venv` as `pip install -e .` does it. It is outside the
/// temporary folder, which the sandbox leaves writable.
fn editable() -> Project {
    let project =
        Project::below(env!("CARGO_TARGET_TMPDIR").as_ref(), env!("CARGO_BIN_EXE_codeauto"));
    project
        .write("PRD.md", "- [ ] one\n  id: one\n")
        .write(".gitignore", ".venv/\n_version.py\n")
        .write("pyproject.toml", "[project]\nname = 'calc'\n")
        .write("src/calc/__init__.py", "from . import _version\ndef add(a, b):\n    return a + b\n")
        .write("src/calc/_version.py", "")
        // The maintainers use uv, but this user has not.
        .write("uv.lock", "")
        .write("tests/test_add.py", "import calc\nassert calc.add(1, 2) == 3\n")
        .sh("python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; echo \"$OLDPWD/src\" > calc.pth; echo 'import tests.test_add' > pytest.py");
    project.commit_all();
    project
}

const BREAK: &str = "echo 'add = max' >> src/calc/__init__.py";

#[test]
fn an_editable_install_does_not_lead_the_checks_to_the_users_sources() {
    for flag in ["--worktree", "--parallel=2"] {
        for (script, code) in [
            (BREAK, 3),
            (
                "echo 'sub = min' >> src/calc/__init__.py; echo 'import calc; calc.sub' >> tests/test_add.py",
                0,
            ),
        ] {
            let mut project = editable();
            let _server = project.use_server(model(move |_, _| shell(script)));
            project.run(&["autodev", "run", "-y", flag]).exited(code);
            assert_eq!(report(&project)["verify_command"], ".venv/bin/python -m pytest");
        }
    }
}

#[test]
fn audit_tests_the_branch_and_not_the_users_checkout() {
    let project = editable();
    let python = project.path(".venv/bin/python").display().to_string();
    project.sh(&format!(
        "git switch -qc night; {BREAK}; echo '- [x] one\n  id: one' > PRD.md; git commit -qam one -m 'Autodev-Item: one'; git switch -q main"
    ));
    let audit = |verify: &str| {
        project.run(&["autodev", "audit", "night", "--verify", verify]).exited(1).stdout
    };
    assert_has(&audit(&format!("{python} -m pytest")), &["AssertionError"]);
    assert_has(&audit(&format!("{python} -E -m pytest")), &["tests another copy"]);
}

#[test]
fn a_verify_that_tests_another_tree_is_refused() {
    for flag in ["--worktree", "--parallel=2"] {
        let mut project = calculator(ONE_ITEM);
        project
            .write("tests/add.sh", ". \"$INSTALLED/calc.sh\"\n[ \"$(add 1 2)\" = 3 ]\n")
            .sh("git commit -qam installed");
        let installed = project.path("src").display().to_string();
        let server = project
            .set("INSTALLED", &installed)
            .set("CODEAUTO_SANDBOX_VARIABLES", "INSTALLED")
            .serve([]);
        assert_has(&run(&project, &[flag]).exited(2).stderr, &["tests another copy", "--setup"]);
        assert_eq!(server.request_count(), 0);
    }
}

#[test]
fn submodules_and_generated_hooks_are_there() {
    for flag in ["--worktree", "--parallel=2"] {
        let mut project = calculator(ONE_ITEM);
        project.write(".husky/_/.gitignore", "*").write(".husky/_/commit-msg", "#!/bin/sh\ngrep -Eq '^(feat|docs): ' $1\n").sh(
            "git init -q lib; touch lib/a; git -C lib add a; git -C lib commit -qm a; echo 'test -e lib/a' > tests/lib.sh
             git add lib tests 2>&1; git commit -qm lib; chmod +x .husky/_/commit-msg; git config core.hooksPath .husky/_",
        );
        let _server = project.use_server(model(diligent));
        run(&project, &[flag]).succeeded();
        let branch = report(&project)["branch"].as_str().unwrap().to_owned();
        assert_eq!(project.sh(&format!("git log -1 --format=%s {branch}~")), "feat: one");
        project.run(&["autodev", "audit", &branch]).succeeded();
    }
}

#[test]
fn a_package_of_a_monorepo_is_installed_at_its_root() {
    let mut project =
        Project::below(env!("CARGO_TARGET_TMPDIR").as_ref(), env!("CARGO_BIN_EXE_codeauto"));
    let pnpm = "#!/bin/sh\nif [ $1 = install ]; then mkdir -p node_modules; else touch ../../node_modules/.cache; fi\n";
    project
        .write("~/bin/pnpm", pnpm)
        .write("pnpm-lock.yaml", "")
        .write("apps/web/package.json", r#"{"scripts": {"test": "x"}}"#)
        .write("apps/web/PRD.md", ONE_ITEM)
        .commit_all()
        .sh("chmod +x ~/bin/pnpm");
    let path = format!("{}:{}", project.path("~/bin").display(), std::env::var("PATH").unwrap());
    let _server = project.set("PATH", &path).use_server(model(|_, _| shell("touch one")));
    let stderr =
        project.run(&["autodev", "run", "-y", "--worktree", "--cwd=apps/web"]).exited(0).stderr;
    assert_has(&stderr, &["cd ../../ && pnpm install", "pnpm test"]);
}
