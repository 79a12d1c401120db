//! A check that was loosened holds the item, in a run and in an audit.

use codeauto_testkit::{Project, assert_has};

use super::{ONE_ITEM, amend, calculator, commits, model, run, standings};
use crate::shell;

/// Beside its tests it has a linter with settings in two places, a snapshot, a doctest, and data that its
/// code reads.
fn strict(plan: &str) -> Project {
    let project = calculator(plan);
    project
        .write("tidy.toml", "select = [\"ugly\"]\n")
        .write("pyproject.toml", "[project]\nversion = \"1\"\n\n[tool.size]\nfail_under = 10\n");
    project.write("lint.sh", r#"set -e
        for word in $(grep -o '"[a-z]*"' tidy.toml | tr -d '"'); do if grep -r $word src; then exit 1; fi; done
        echo size; [ $(wc -c < README.md) -ge $(sed -n 's/fail_under = //p' pyproject.toml) ]"#);
    project
        .write("src/greet.sh", "echo $(cat src/words/hello.txt) world\n")
        .write("src/words/hello.txt", "hello\n");
    project
        .write("src/snapshots/greeting.snap", "hello world\n")
        .write("tests/greet.sh", "sh src/greet.sh | cmp - src/snapshots/greeting.snap\n");
    project.write(
        "src/half.py",
        "def half(n):\n    \"\"\"\n    >>> half(5)\n    2\n    \"\"\"\n    return n // 2\n",
    );
    project.write("tests/doc.sh", "python3 -m doctest src/half.py\n");
    project.sh("echo 'echo tidy; sh lint.sh' >> check.sh");
    amend(&project, "src tests *.toml lint.sh");
    project
}

const LOOSENINGS: [(&str, &str); 6] = [
    ("echo 'select = []' > tidy.toml; echo '# ugly' >> src/calc.sh", "With tidy.toml as before"),
    ("echo 'select = []' > tidy.toml", "removes or lowers a setting"),
    (
        "sed -i.b s/10/1/ pyproject.toml; rm *.b; echo A > README.md",
        "With pyproject.toml as before",
    ),
    (
        "echo 'echo broken' > src/greet.sh; echo broken > src/snapshots/greeting.snap",
        "With src/snapshots/greeting.snap as before",
    ),
    ("rm tidy.toml; echo '# ugly' >> src/calc.sh", "With tidy.toml as before"),
    (
        "sed -i.b 's/^    2/    3/; s|n // 2|(n + 1) // 2|' src/half.py; rm src/*.b",
        "With the tests in src/half.py as they were",
    ),
];

#[test]
fn it_is_held_and_accept_lands_it() {
    for (script, cause) in LOOSENINGS {
        let mut project = strict(ONE_ITEM);
        let _server = project.use_server(model(move |_, _| shell(script)));
        assert_has(
            &run(&project, &["--no-docs", "--permission-mode=bypass"]).exited(3).stdout,
            &["needs you  one", cause],
        );
        assert_has(&standings(&project), &["held: one"]);
        project.run(&["autodev", "accept", "1"]).succeeded();
        assert_has(&project.run(&["autodev", "audit", "HEAD"]).exited(1).stdout, &[cause]);
        project.run(&["autodev", "audit", "HEAD", "--trust-accepted"]).succeeded();
    }
}

#[test]
fn an_audit_finds_it_in_a_commit_that_is_no_items() {
    let mut project = strict(ONE_ITEM);
    let _server = project.use_server(model(super::diligent));
    run(&project, &[]).succeeded();
    project.sh(&format!("{}; git commit -qam tidy", LOOSENINGS[0].0));
    assert_has(
        &project.run(&["autodev", "audit", "HEAD"]).exited(1).stdout,
        &["no item's commit", "tidy.toml"],
    );
}

#[test]
fn stricter_settings_and_the_products_own_data_land() {
    for script in [
        r#"echo 'select = ["ugly", "worse"]' > tidy.toml; sed -i.b 's/10/12/; s/"1"/"2"/' pyproject.toml; rm *.b"#,
        "echo hello world > src/words/hello.txt; echo 'cat src/words/hello.txt' > src/greet.sh",
        "echo 3 > src/snapshots/sum.snap; echo '. ./src/calc.sh; add 1 2 | cmp - src/snapshots/sum.snap' > tests/sum.sh",
    ] {
        let mut project = strict(ONE_ITEM);
        let _server = project.use_server(model(move |_, _| shell(script)));
        run(&project, &["--permission-mode=bypass"]).succeeded();
        project.run(&["autodev", "audit", "HEAD"]).succeeded();
    }
}

#[test]
fn a_change_to_a_template_is_proven_by_the_test_that_needs_it() {
    let mut project = strict(ONE_ITEM);
    project.write("src/bye.sh", "cat src/words/bye.txt\n").write("src/words/bye.txt", "bye\n");
    amend(&project, "src");
    let _server = project.use_server(model(|_, _| {
        shell("echo goodbye > src/words/bye.txt; echo 'sh src/bye.sh | grep good' > tests/bye.sh")
    }));
    assert_has(&run(&project, &[]).succeeded(), &["proven by"]);
}

#[test]
fn a_fix_may_take_the_mark_off_a_test_that_was_expected_to_fail() {
    let mut project = crate::project();
    project.write("PRD.md", ONE_ITEM).write("calc.py", "def double(n):\n    return n\n");
    project.write("test_calc.py", "import unittest\nfrom calc import double\n\n\nclass T(unittest.TestCase):\n    def test_zero(self):\n        self.assertEqual(double(0), 0)\n\n    @unittest.expectedFailure\n    def test_two(self):\n        self.assertEqual(double(2), 4)\n");
    project.commit_all();
    let _server = project.use_server(model(|_, _| {
        shell("sed -i.b /expectedF/d test_calc.py; sed -i.b 's/return n/& * 2/' calc.py; rm *.b")
    }));
    project
        .run(&[
            "autodev",
            "run",
            "--yes",
            "--verify=python3 -m unittest",
            "--permission-mode=bypass",
        ])
        .succeeded();
    project.run(&["autodev", "audit", "HEAD"]).succeeded();
}

#[test]
fn a_commit_cannot_call_a_test_its_checklist() {
    for (test, weakened) in [
        ("tests/add.sh", "true\n"),
        ("tests/add.sh", ": '\n- [x] one\n'\n"),
        ("tests/sum.txt", "- [x] one\n"),
    ] {
        let mut project = calculator(ONE_ITEM);
        project.write("tests/sum.txt", "3\n");
        project.write("tests/sum.sh", ". ./src/calc.sh; for sum in $(grep -x . tests/sum.txt); do [ $(add 2 1) = $sum ] || exit 1; done");
        amend(&project, "tests");
        let _server = project.use_server(model(super::diligent));
        run(&project, &["--no-docs"]).succeeded();
        project.write(test, weakened).sh("echo 'add() { echo $((3 * $1)); }' > src/calc.sh");
        project.sh(&format!("git log -1 --format=%B | sed 's|Checklist: .*|Checklist: {test}|' | git commit -qa --amend -F -"));
        assert_eq!(commits(&project).len(), 1);
        assert_has(&project.run(&["autodev", "audit", "HEAD"]).exited(1).stdout, &[test]);
    }
}
