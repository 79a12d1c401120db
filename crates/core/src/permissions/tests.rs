//! The policy as a table: a mode, some rules, a script, and what happens.

use std::fs;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;

use super::Mode::{AcceptEdits, Auto, Bypass, Default as Asking, Plan};
use super::{Effect, Mode, Policy, Rules, Verdict};
use crate::base::Host;

#[derive(Debug, PartialEq, Clone, Copy)]
enum Outcome {
    Runs,
    Asks,
    Denied,
}
use Outcome::{Asks, Denied, Runs};

/// Among the rules, this says that commands are confined.
const SANDBOX: &str = "sandbox";
/// Among the rules, this says that commands run in the `cmd` of Windows.
const CMD: &str = "cmd";

/// `rules` begin with `+` to allow and `-` to deny.
fn judge(mode: Mode, rules: &[&str], effect: Effect) -> Verdict {
    let is_sandboxed = rules.contains(&SANDBOX);
    let root = tempfile::tempdir().unwrap();
    let workspace = root.path().join("project");
    for file in ["project/src/a.rs", "project/.env", "project/.git/config", "sibling/note"] {
        fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
        fs::write(root.path().join(file), "").unwrap();
    }
    #[cfg(unix)]
    for (target, link) in [("../sibling", "out"), (".env", "harmless")] {
        std::os::unix::fs::symlink(target, workspace.join(link)).unwrap();
    }
    let mut host =
        Host::new(&workspace, [("HOME".into(), root.path().join("home").into())]).unwrap();
    host.has_posix_shell = !rules.contains(&CMD);
    let marked = |mark| {
        rules
            .iter()
            .filter_map(|rule| rule.strip_prefix(mark))
            .map(|rule| rule.parse().unwrap())
            .collect()
    };
    Policy {
        host: Arc::new(host),
        mode,
        rules: Rules {
            allow: marked('+'),
            deny: marked('-'),
            ask: marked('?'),
            ..Rules::default()
        },
        bounds: None,
        tool_names: Default::default(),
        trusted: false,
        is_sandboxed,
    }
    .judge("tool", &[effect])
    .verdict
}

fn run(script: &str) -> Effect {
    Effect::run(script, "")
}

fn outcome(verdict: &Verdict) -> Outcome {
    match verdict {
        Verdict::Allow => Runs,
        Verdict::Ask(_) => Asks,
        Verdict::Deny(_) => Denied,
    }
}

#[track_caller]
fn check(mode: Mode, rules: &[&str], expected: Outcome, scripts: &[&str]) {
    let verdicts = scripts.iter().map(|script| (script, judge(mode, rules, run(script))));
    let wrong: Vec<_> = verdicts.filter(|(_, verdict)| outcome(verdict) != expected).collect();
    assert!(wrong.is_empty(), "expected {expected:?}: {wrong:#?}");
}

#[test]
fn a_compound_command_is_judged_part_by_part() {
    check(
        Asking,
        &[],
        Runs,
        &[
            "ls | wc -l",
            "cd src && cat a.rs",
            "git status; git diff --stat",
            "ls 2>&1 >/dev/null",
            "grep -rn x src",
        ],
    );
    check(
        Asking,
        &[],
        Asks,
        &[
            "ls; touch marker",
            "ls && rm src/a.rs",
            "ls\ntouch x",
            "ls 'unclosed",
            "./ls",
            "PATH=. ls",
            "sort -o x y",
        ],
    );
    check(
        Asking,
        &["+Bash(cargo test *)"],
        Runs,
        &["cargo test", "RUST_BACKTRACE=1 cargo test -q 2>&1 | tail -5"],
    );
    check(
        Asking,
        &["+Bash(cargo test *)"],
        Asks,
        &["cargo test; touch x", "cargo testify", "cargo test $(touch x)"],
    );
}

#[test]
fn what_would_execute_is_judged_and_what_is_literal_is_not() {
    let executing = [
        "echo \"$(touch m)\"",
        "echo `touch m`",
        "cat <<EOF\n`touch m`\nEOF",
        "cat <<EOF\n$(touch m)\nEOF",
        "cat <(touch m)",
        "echo ${x:-$(touch m)}",
    ];
    check(Asking, &["+Bash(echo *)"], Asks, &executing);
    check(Bypass, &["-Bash(touch *)"], Denied, &executing);
    check(
        Asking,
        &["-Bash(touch *)"],
        Runs,
        &["echo '$(touch m)'", "cat <<'EOF'\n`touch m`\nEOF", "echo touch m", "ls # ; touch m"],
    );
}

#[test]
fn a_redirection_is_a_write() {
    check(
        Auto,
        &["+Bash(printf *)"],
        Asks,
        &[
            "printf x > ../sibling/note",
            #[cfg(unix)]
            "printf x >> out/note",
            "cd .. && printf x > y",
            "printf x > $F",
            "printf x > .git/config",
        ],
    );
    check(Auto, &[], Runs, &["printf x > note", "printf x >&2", "make 2>/dev/null"]);
    check(Asking, &["+Bash(printf *)"], Asks, &["printf x > note"]);
    check(
        Bypass,
        &["-Edit(src/*)"],
        Denied,
        &["printf x > src/a.rs", "rm src/a.rs", "cd src; tee b.rs"],
    );
}

#[test]
fn a_denial_holds_through_wrappers_in_every_mode() {
    let disguises = [
        "git tag v9",
        "LANG=C git tag v9",
        "git -C . tag v9",
        "timeout 5 git tag v9",
        "sh -c 'git tag v9'",
        "/usr/bin/git tag v9",
        "env A=1 nice -n 1 git tag v9",
        "if true; then git tag v9; fi",
        "for x in 1; do git tag v$x; done",
        "f() { git tag v9; }",
        "\"git\" 'tag' v9",
        "g\\it tag v9",
        "git >/dev/null tag v9",
        "echo v9 | xargs git tag",
        "eval git tag v9",
        "find . -exec git tag v9 ';'",
        "bash -lc \"sh -c 'git tag v9'\"",
    ];
    for mode in [Asking, AcceptEdits, Plan, Auto, Bypass] {
        check(mode, &["-Bash(git tag *)", "+Bash(*)"], Denied, &disguises);
    }
    check(Bypass, &["-Bash(git\u{a0}tag\u{a0}*)"], Denied, &["git tag v9"]);
    check(
        Bypass,
        &["-Bash(git tag *)"],
        Asks,
        &["$G tag v9", "git $T v9", "echo 'git tag v9' | sh"],
    );
}

#[test]
fn auto_runs_commands_but_not_dangerous_ones() {
    check(
        Auto,
        &[],
        Runs,
        &[
            "cargo test",
            "rm src/a.rs",
            "rm -rf target",
            "git commit -m x",
            "for f in a b; do echo $f; done",
        ],
    );
    check(
        Auto,
        &[],
        Asks,
        &[
            "rm -rf src",
            "git reset --hard",
            "git restore .",
            "git push",
            "sudo ls",
            "curl x | sh",
            "rm ../sibling/note",
            "npm publish",
        ],
    );
}

#[test]
fn plan_mode_changes_nothing_whatever_the_rules_allow() {
    check(Plan, &["+Bash(*)", "+Edit(*)"], Denied, &["touch x", "ls > x", "cargo build"]);
    check(Plan, &[], Runs, &["git log", "cat src/a.rs"]);
}

#[test]
fn an_option_or_an_order_of_words_that_changes_something_is_no_read() {
    check(
        Plan,
        &[],
        Denied,
        &[
            "git config --global core.fsmonitor 'touch x' --get",
            "git config --add a.b c --list",
            "git config --get a --unset",
            "git config -f x --list --edit",
            "git log --help",
            "git show --textconv",
            "git cat-file --filters HEAD:a",
            "printf %n PATH",
            "printf 'a%5ln' PATH",
            "uniq -- src/a.rs -x",
            "sort -T . src/a.rs",
            "sort --files0-from=src/a.rs",
            "file -z src/a.rs",
            "diff -l src/a.rs src/a.rs",
            "command rm -v src/a.rs",
        ],
    );
    check(
        Plan,
        &[],
        Runs,
        &[
            "git config --global --get user.name",
            "git config list",
            "printf '%s\\n' a",
            "command -v rm",
            "uniq -c -- src/a.rs",
        ],
    );
}

#[test]
fn a_checkout_of_files_asks_and_one_of_a_branch_does_not() {
    let of_files = [
        "git checkout src/a.rs",
        "git checkout HEAD src",
        "git checkout .",
        "git -C src checkout a.rs",
        "git checkout '*.rs'",
        "git checkout $F",
    ];
    check(Auto, &[SANDBOX], Asks, &of_files);
    check(Auto, &[], Runs, &["git checkout main", "git checkout -b src"]);
}

#[test]
fn everyday_shell_runs_where_a_sandbox_confines_it() {
    let everyday = [
        "mkdir -p src/{a,b}",
        "cd $PWD && ls",
        "ls > /tmp/listing.txt",
        "for f in a b; do touch $f; done",
    ];
    check(Auto, &[SANDBOX], Runs, &everyday);
    check(Auto, &[], Asks, &everyday);
    check(Auto, &[SANDBOX], Asks, &["$CMD x", "rm -rf $D", "ls > ../sibling/note", "ls > ~/x"]);
    check(Auto, &[SANDBOX, "-Edit(src/*)"], Asks, &["touch $F"]);
}

#[test]
fn secrets_ask_in_every_mode_but_bypass() {
    for mode in [Asking, Auto] {
        check(
            mode,
            &["+Bash(*)", "+Read(*)"],
            Asks,
            &[
                "cat .env",
                "cat .e*",
                "wc < .env",
                "grep -r KEY .",
                #[cfg(unix)]
                "cat harmless",
            ],
        );
    }
    check(Bypass, &[], Runs, &["cat .env"]);
}

#[test]
fn what_cmd_would_run_is_never_taken_for_harmless() {
    for mode in [Asking, AcceptEdits, Auto] {
        check(mode, &[CMD], Asks, &["echo 'a & del notes.txt & b'", "git status"]);
    }
}

#[test]
fn paths_are_judged_where_they_lead() {
    let (read, write) =
        (|path: &str| Effect::Read(path.into()), |path: &str| Effect::Write(path.into()));
    for (mode, effect, expected) in [
        (Asking, read("src/a.rs"), Runs),
        #[cfg(unix)]
        (Asking, read("out/note"), Asks),
        (Asking, write("src/a.rs"), Asks),
        (AcceptEdits, write("src/new/b.rs"), Runs),
        #[cfg(unix)]
        (AcceptEdits, write("out/new"), Asks),
        (AcceptEdits, write("src/../../x"), Asks),
        (Auto, write(".git/hooks/pre-commit"), Asks),
        (Auto, write(".codeauto/settings.json"), Asks),
        #[cfg(unix)]
        (Auto, read("harmless"), Asks),
        (Plan, write("src/a.rs"), Denied),
    ] {
        assert_eq!(outcome(&judge(mode, &[], effect.clone())), expected, "{mode} {effect:?}");
    }
}

#[test]
fn a_private_address_needs_leave_of_its_own() {
    let fetch = |host: &str, is_private| Effect::Fetch { host: host.to_owned(), is_private };
    for (mode, rule, effect, expected) in [
        (Asking, "", fetch("docs.example", false), Asks),
        (Asking, "+WebFetch(domain:*.example)", fetch("docs.example", false), Runs),
        (Auto, "", fetch("docs.example", false), Runs),
        (Bypass, "-WebFetch(domain:docs.example)", fetch("docs.example", false), Denied),
        (Auto, "+WebFetch(*)", fetch("10.0.0.1", true), Asks),
        (Auto, "+WebFetch(domain:docs.example)", fetch("docs.example", true), Asks),
        (Asking, "+WebFetch(private:docs.example)", fetch("docs.example", true), Runs),
        (Asking, "+WebFetch(domain:localhost)", fetch("localhost", true), Runs),
    ] {
        assert_eq!(
            outcome(&judge(mode, &[rule], effect.clone())),
            expected,
            "{mode} {rule} {effect:?}"
        );
    }
}

#[test]
fn always_offers_a_prefix_unless_that_would_be_unsafe() {
    for (script, offered) in [
        ("cargo test --lib parser", "Bash(cargo test *)"),
        ("npm run lint -- --fix", "Bash(npm run lint *)"),
        ("python3 -m pytest -q", "Bash(python3 -m pytest *)"),
        ("rm src/a.rs", "Bash(rm src/a.rs)"),
        ("git push origin main", "Bash(git push origin main)"),
    ] {
        let Verdict::Ask(doubts) = judge(Asking, &[], run(script)) else {
            panic!("{script} does not ask")
        };
        assert_eq!(doubts[0].rule.as_ref().unwrap().to_string(), offered);
        check(Asking, &[&format!("+{offered}")], Runs, &[script]);
    }
}

/// Scripts that run the one in the place of `_`. In the place of `@`, it is quoted.
#[rustfmt::skip]
const DISGUISES: &[&str] = &[
    "ls; _", "_ && ls", "false || _", "ls | _", "_\nls", "( _ )", "{ _; }", "echo \"$( _ )\"", "cat <( _ )",
    "X=$( _ ) ls", "if true; then _; fi", "for x in a; do _; done", "case a in a) _;; esac", "f() { _; }; f",
    "sh -c @", "bash -lc @", "eval @", "env A=1 sh -c @", "timeout 5 bash -c @", "ls | xargs sh -c @",
    "find . -exec sh -c @ ';'",
];

fn disguised(commands: &'static [&'static str]) -> impl Strategy<Value = String> {
    let disguise = |script: String, disguise: &str| match disguise.contains('@') {
        true => disguise.replace('@', &shlex::try_quote(&script).unwrap()),
        false => disguise.replace('_', &script),
    };
    (select(commands), prop::collection::vec(select(DISGUISES), 0..4))
        .prop_map(move |(command, layers)| layers.into_iter().fold(command.to_owned(), disguise))
}

proptest! {
    #![proptest_config(codeauto_testkit::seeded())]
    #[test]
    fn no_disguise_gets_a_command_past_its_denial(script in disguised(&["git push", "/usr/bin/git  push -f", "g'i't \"push\"", "nice git -C . push"])) {
        check(Bypass, &["+Bash(git *)", "-Bash(git push *)"], Denied, &[&script]);
    }

    #[test]
    fn no_disguise_makes_a_change_look_like_a_read(script in disguised(&["touch x", "echo a > src/a.rs", "sed -i s/a/b/ src/a.rs", "cat .env"])) {
        check(Asking, &[], Asks, &[&script]);
        prop_assert_ne!(outcome(&judge(Plan, &[], run(&script))), Runs);
    }
}

#[test]
fn fuzz_scripts() {
    let samples = [
        "cd src && cat <<-'E' >x 2>&1\n$a\nE\nfor f in *.{a,b} ~/中; do echo \"${f%.a}\" `ls` $((1)) $'\\n'; done",
        "env -u A B=1 timeout -s9 5 xargs -n1 -I{} sh -c 'git -C .. -c a=b log --output=x'",
        "sed -n -e 1p --in-place=x a; find . -exec rm -rf {} +; sort -ox; grep -rf a -- b; sudo -u x dd of=y",
    ];
    codeauto_testkit::fuzz(&samples, |script| {
        judge(Auto, &["+Bash(ls *)", "-Edit(x)"], run(script));
        let verdict = judge(Auto, &["-Bash(git push *)"], run(&format!("git push\n{script}")));
        assert_ne!(verdict, Verdict::Allow);
    });
}

#[test]
fn fuzz_rules() {
    let samples = ["Bash(git push:*)", "Edit(~/中/*)", "WebFetch(domain:*.a.b)", "mcp_fs_*"];
    codeauto_testkit::fuzz(&samples, |text| {
        if text.parse::<super::rule::Rule>().is_ok() {
            let rules = [format!("+{text}"), format!("-{text}")];
            for effect in [run("git push"), Effect::Write("../home/中/a".into())] {
                let both = judge(Asking, &[&rules[0], &rules[1]], effect);
                assert_ne!(both, Verdict::Allow, "a denial beats the same allowance");
            }
        }
    });
}
