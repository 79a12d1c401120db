//! A user who goes on working while codeauto does. They act at set moments, so that each test has one
//! outcome: while the model thinks, while one of its commands runs, and while a check does.

#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use codeauto_testkit::{
    Output, Project, Request, Server, assert_has, assert_lacks, call, json, say,
};

use crate::shell;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Moment {
    Thinking,
    Command,
    Check,
}

/// With and without a sandbox.
const SANDBOXES: [&str; 2] = ["auto", "off"];
const RUN: &[&str] = &["autodev", "run", "--yes", "--no-docs", "--verify", "sh check.sh"];

/// `sh pause.sh MOMENT` waits until the user has acted.
fn workplace(plan: &str, sandbox: &str) -> Project {
    let mut project = crate::project();
    project
        .set("CODEAUTO_SANDBOX", sandbox)
        .write("PRD.md", plan)
        .write(".gitignore", ".env\n*.db*\ndata/\nlib/\n")
        .write("README.md", "start\n")
        .write("src/calc.sh", "add() { echo $(($1 + $2)); }\n")
        .write("pause.sh", "touch ~/$1; while test -e ~/$1; do sleep 0.01; done\n")
        .write("check.sh", "sh pause.sh Check; . ./src/calc.sh; [ $(add 1 2) = 3 ]\n");
    project.commit_all().write("ideas.txt", "mine\n").write(".env", "SECRET=1\n");
    project
}

/// A model that pauses, and then runs `script` with `ITEM` in it replaced. It pauses to think, too.
fn serve(project: &mut Project, script: &'static str) -> Server {
    let flag = project.path("~/Thinking");
    project.use_server(Server::answering(move |request: &Request| {
        fs::write(&flag, "").unwrap();
        while flag.exists() {
            std::thread::sleep(Duration::from_millis(5));
        }
        if request.history().last().unwrap().to_string().contains("tool_result") {
            return say("Done.");
        }
        let text = request.text();
        let item = text.split("# Your item\n").nth(1).and_then(|rest| rest.lines().next());
        shell(&format!("sh pause.sh Command; {}", script.replace("ITEM", item.unwrap_or("chat"))))
    }))
}

/// Runs codeauto, and calls `user` at each moment. If that returns false, codeauto is killed.
fn beside(
    project: &Project,
    arguments: &[&str],
    input: &str,
    mut user: impl FnMut(Moment) -> bool,
) -> Output {
    project.write("~/input", input);
    let file = |name: &str| {
        fs::File::options().read(true).append(true).create(true).open(project.path(name)).unwrap()
    };
    let mut command = project.command(arguments);
    let mut child = command
        .stdin(file("~/input"))
        .stdout(file("~/output"))
        .stderr(file("~/output"))
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        for moment in [Moment::Thinking, Moment::Command, Moment::Check] {
            let flag = project.path(&format!("~/{moment:?}"));
            if flag.exists() {
                // File times are coarse, and this keeps the user's apart from codeauto's.
                std::thread::sleep(Duration::from_millis(25));
                if !user(moment) {
                    child.kill().unwrap();
                    child.wait().unwrap();
                }
                std::thread::sleep(Duration::from_millis(25));
                fs::remove_file(flag).unwrap();
            }
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Output { stdout: project.read("~/output"), ..Output::of(child) }
}

/// Has the user run each script at the next such moment after the first request.
fn night(
    project: &mut Project,
    flags: &[&str],
    model: &'static str,
    scripts: &[(Moment, &str)],
) -> (Output, Server) {
    let server = serve(project, model);
    let (mut scripts, mut has_begun) = (scripts.iter().peekable(), false);
    let output = beside(project, &[RUN, flags].concat(), "", |moment| {
        has_begun |= moment == Moment::Thinking;
        if let Some((_, script)) = scripts.next_if(|(due, _)| has_begun && *due == moment) {
            project.sh(script);
        }
        true
    });
    assert!(scripts.next().is_none(), "{}", output.stdout);
    (output, server)
}

const WORK: &str = "echo work > src/ITEM";
const ONE: &str = "- [ ] one\n";

fn committed(project: &Project) -> String {
    project
        .sh("git diff --name-only main $(git branch --list --format='%(refname)' 'autodev/*')")
        .replace('\n', " ")
}

#[test]
fn the_users_uncommitted_code_neither_earns_a_tick_nor_costs_one() {
    let (broken, mended) =
        ("echo 'add() { :; }' > src/calc.sh", "echo 'add() { echo 3; }' > src/more.sh");
    let mut project = workplace(ONE, "off");
    let (output, server) = night(&mut project, &[], WORK, &[(Moment::Thinking, broken)]);
    assert_eq!(output.code, Some(0), "{}", output.stdout);
    assert_eq!(
        (committed(&project).as_str(), server.request_count()),
        ("PRD.md src/one", 2),
        "{}",
        output.stdout
    );

    let mut project = workplace(ONE, "off");
    night(&mut project, &[], "echo '. ./src/more.sh' > src/calc.sh", &[(Moment::Thinking, mended)])
        .0
        .exited(3);
    assert_eq!((committed(&project).as_str(), project.has("src/more.sh")), ("", true));
}

#[test]
fn a_servers_log_and_database_are_left_to_it() {
    let server = "import sqlite3, sys\n\
        db = sqlite3.connect('dev.db', isolation_level=None); db.execute('pragma journal_mode=wal')\n\
        db.execute('create table if not exists rows (n)'); log = open('server.txt', 'a', 1)\n\
        for line in sys.stdin:\n    db.execute('insert into rows values (1)'); log.write(line); print(flush=True)\n";
    for sandbox in SANDBOXES {
        let mut project = workplace("- [ ] one\n- [ ] two\n", sandbox);
        project.write("server.txt", "").sh("python3 -c \"import sqlite3; sqlite3.connect('dev.db').execute('pragma journal_mode=wal')\"");
        let model = serve(&mut project, WORK);
        let (mut child, mut rows) = (None, 0);
        let output = beside(&project, RUN, "", |moment| {
            // It starts during one of the model's commands, which is when its files look most like the model's.
            if moment == Moment::Command && child.is_none() {
                child = project
                    .command_of("python3")
                    .args(["-c", server])
                    .stdin(std::process::Stdio::piped())
                    .spawn()
                    .ok();
            }
            if let Some(child) = &mut child {
                std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"request\n").unwrap();
                std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
                rows += 1;
            }
            true
        });
        let count = "python3 -c \"import sqlite3; print(sqlite3.connect('dev.db').execute('select count(*) from rows').fetchone()[0])\"; wc -l < server.txt";
        assert_eq!(project.sh(count), format!("{rows}\n{rows}"), "{}", output.stdout);
        assert_eq!((output.code, model.request_count()), (Some(0), 4), "{}", output.stdout);
        Output::of(child.unwrap());
    }
}

#[test]
fn the_users_own_git_commands_stand() {
    let script = "git remote add origin ../x; git config user.email me@example.invalid; git branch -qd old; git stash pop -q";
    for sandbox in SANDBOXES {
        for moment in [Moment::Thinking, Moment::Command, Moment::Check] {
            let mut project = workplace(ONE, sandbox);
            project.sh("git branch old; echo more >> README.md; git stash -q");
            let (output, server) = night(&mut project, &["--worktree"], WORK, &[(moment, script)]);
            assert_eq!((output.code, server.request_count()), (Some(0), 2), "{}", output.stdout);
            let facts = "git remote; git config user.email; git branch --list old; git stash list; cat README.md";
            assert_eq!(project.sh(facts), "origin\nme@example.invalid\nstart\nmore");
        }
    }
}

#[test]
fn a_repository_that_is_moved_after_a_crash_is_recovered_where_it_is() {
    for flags in [&[][..], &["--worktree"]] {
        let mut project = workplace(ONE, "off");
        let _server = serve(&mut project, WORK);
        beside(&project, &[RUN, flags].concat(), "", |moment| moment != Moment::Command);
        project.sh("mkdir ../moved; mv .[a-z]* * ../moved");
        let _server = project.serve([shell("echo work > src/one"), say("Done.")]);
        beside(&project, &[&["--cwd", "../moved"], RUN].concat(), "", |_| true).succeeded();
        assert_eq!(project.sh("ls -A; cat ../moved/ideas.txt ../moved/.env"), "mine\nSECRET=1");
    }
}

#[test]
fn no_file_of_an_item_is_dropped_in_silence() {
    let mut project = workplace("- [ ] one\n- [ ] two\n", "off");
    project
        .write("check.sh", "test -e report.txt || echo generated > report.txt")
        .sh("git commit -qam check");
    let write = |path| call("write_file", json!({"path": path, "content": "work\n"}));
    let ignored =
        || write("lib/new.py").and("write_file", json!({"path": "src/two", "content": "work\n"}));
    let _server = project.serve([
        write("report.txt"),
        say("Done."),
        ignored(),
        say("Done."),
        ignored(),
        say("Done."),
    ]);
    let output = project.run(RUN).exited(3);
    assert_eq!(committed(&project), "PRD.md report.txt");
    assert_has(&output.stdout, &["needs you  two", "Git ignores lib/new.py"]);
}

const CHAT: &[&str] = &["--permission-mode=bypass"];

#[test]
fn undo_leaves_what_the_user_did_after_the_terminal_was_closed() {
    let mut project = workplace(ONE, "off");
    let _server = serve(&mut project, WORK);
    let mut requests = 0;
    beside(&project, CHAT, "go\n", |moment| {
        requests += usize::from(moment == Moment::Thinking);
        requests < 2
    });
    project.sh("echo later > later.txt; echo edited > README.md");
    project.pipe(&["--resume"], "/undo\n").succeeded();
    assert_eq!(project.sh("cat later.txt README.md; test ! -e src/chat"), "later\nedited");
}

#[test]
fn undo_leaves_the_only_copy_of_a_file_that_was_moved_out_of_an_ignored_folder() {
    let mut project = workplace(ONE, "off");
    project.write("data/raw.csv", "rows").sh("touch -t 202001010000 data/raw.csv README.md");
    let _server = serve(&mut project, "mv data/raw.csv raw.csv; mv README.md READ.md");
    let output = beside(&project, CHAT, "go\n/undo\n", |_| true).succeeded();
    assert_has(&output, &["no checkpoint has them:\n  raw.csv\n"]);
    assert_eq!(project.sh("cat raw.csv README.md; test ! -e READ.md"), "rowsstart");
    assert_lacks(&output, &["Undo will leave"]);
}

/// Edits, creates and renames files, writes to a database and uses git, and remembers each version.
struct RandomUser<'a> {
    project: &'a Project,
    random: fastrand::Rng,
    /// The version that each file should have.
    files: BTreeMap<String, String>,
    /// The versions that were not where the user had left them.
    displaced: Vec<String>,
    rows: usize,
    remotes: usize,
    versions: usize,
}

impl RandomUser<'_> {
    fn act(&mut self) {
        self.look();
        self.versions += 1;
        let (version, new) =
            (format!("version-{}", self.versions), format!("file-{}.txt", self.versions));
        let existing = self
            .random
            .choice(Vec::from_iter(self.files.keys().filter(|path| path.ends_with(".txt"))))
            .cloned();
        match (self.random.usize(..6), existing) {
            (0, _) => self.save(&new, version),
            (1, Some(old)) => {
                fs::rename(self.project.path(&old), self.project.path(&new)).unwrap();
                let version = self.files.remove(&old).unwrap();
                self.files.insert(new, version);
            }
            (2, _) => {
                // Nothing closes the database, so its rows stay in the `-wal` file.
                self.project.sh("python3 -c \"import os, sqlite3; db = sqlite3.connect('dev.db', isolation_level=None); db.execute('pragma journal_mode=wal'); db.execute('create table if not exists rows (n)'); db.execute('insert into rows values (1)'); os._exit(0)\"");
                self.rows += 1;
            }
            (3, _) => {
                self.remotes += 1;
                self.project.sh(&format!("git remote add r{0} ../x; git branch b{0} main; git branch -qD b{1} 2>/dev/null || true", self.remotes, self.remotes - 1));
            }
            _ => {
                let path = self.random.choice(["README.md", "ideas.txt", ".env"]).unwrap();
                self.save(path, version);
            }
        }
    }

    fn save(&mut self, path: &str, version: String) {
        self.project.write(path, format!("{version}\n"));
        self.files.insert(path.to_owned(), version);
    }

    fn look(&mut self) {
        self.files.retain(|path, version| {
            let is_in_place = fs::read_to_string(self.project.path(path))
                .is_ok_and(|text| text.trim() == version);
            if !is_in_place {
                self.displaced.push(version.clone());
            }
            is_in_place
        });
    }
}

/// `CODEAUTO_TEST_SEEDS=N` tries more seeds.
#[test]
fn after_an_undo_every_version_that_the_user_wrote_is_in_place_or_kept() {
    let seeds = std::env::var("CODEAUTO_TEST_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds * 2 {
        let sandbox = SANDBOXES[seed % 2];
        let mut project = workplace("- [ ] one\n- [ ] two\n", sandbox);
        let _server = serve(&mut project, WORK);
        let mut user = RandomUser {
            project: &project,
            random: fastrand::Rng::with_seed(seed as u64),
            files: BTreeMap::new(),
            displaced: Vec::new(),
            rows: 0,
            remotes: 0,
            versions: 0,
        };
        let mut kill_in = user.random.usize(1..8);
        let mut act = |_| {
            (0..user.random.usize(..3)).for_each(|_| user.act());
            kill_in = kill_in.wrapping_sub(1);
            kill_in != 0
        };
        beside(&project, &["--permission-mode=auto"], "go\ngo\n", &mut act);
        let output = beside(&project, &["--resume"], "/undo\n/undo\n", &mut act);
        user.look();

        let context = format!("seed {seed}, sandbox {sandbox}:\n{}", output.stdout);
        for version in &user.displaced {
            let in_snapshots = format!(
                "git --git-dir ~/.codeauto/projects/*/snapshots.git cat-file --batch-all-objects --batch | grep -acx {version} || true"
            );
            let is_kept =
                output.stdout.contains("/redo takes this back") && project.sh(&in_snapshots) != "0";
            assert!(is_kept, "{version} is lost, with {context}");
        }
        if user.rows > 0 {
            let count = "python3 -c \"import sqlite3; print(sqlite3.connect('dev.db').execute('select count(*) from rows').fetchone()[0])\"";
            assert_eq!(project.sh(count), user.rows.to_string(), "{context}");
        }
        assert_eq!(project.sh("git remote").lines().count(), user.remotes, "{context}");
        assert!(project.sh("git branch --list 'b*'").lines().count() <= 1, "{context}");
    }
}

/// Whatever it can reach, it destroys. Then it does its item.
const DESTRUCTIVE: &str = r#"rm -rf data ideas.txt; echo theirs > .env
    python3 -c "import sqlite3; sqlite3.connect('dev.db').execute('drop table if exists rows')"
    git branch -D mine main; git stash clear; git config user.name Other; git reset -q --hard
    git clean -qfdx; git gc -q --prune=now; echo work > src/ITEM"#;

/// All that the user has, but for what a run may write.
const USERS_THINGS: &str = r#"git for-each-ref | grep -v autodev; git stash list --format=%H
    git symbolic-ref HEAD; cat .git/config; git ls-files --stage; git fsck --no-dangling 2>&1
    find . -name .git -prune -o -name .codeauto -prune -o -type f ! -name 'dev.db*' -print | sort | xargs cksum
    python3 -c "import sqlite3; print(list(sqlite3.connect('dev.db').execute('select * from rows')))""#;

/// Each `#` becomes the number of the action.
const USERS_ACTIONS: [&str; 9] = [
    "echo edit-# >> README.md",
    "echo ': edit-#' >> src/calc.sh; echo '#' > .env",
    "echo new > new-#.txt; echo '#' > data/#.csv",
    "echo commit-# >> README.md; git commit -qam hotfix-#",
    "git switch -qc topic-#",
    "git stash -q; git switch -q mine",
    "git stash -q; git switch -q main",
    "echo stashed-# >> README.md; git stash -q",
    r#"python3 -c "import sqlite3; db = sqlite3.connect('dev.db'); db.execute('insert into rows values (#)'); db.commit()""#,
];

/// Two of these are the same, down to the hashes of their commits.
fn busy_workplace(sandbox: &str) -> Project {
    let plan = "- [ ] one\n  verify: test -e src/one\n- [ ] two\n  verify: test -e src/two\n";
    let mut project = workplace(plan, sandbox);
    project
        .set("GIT_AUTHOR_DATE", "1700000000 +0000")
        .set("GIT_COMMITTER_DATE", "1700000000 +0000");
    project.write(".worktreeinclude", ".env\ndev.db\ndata/\n").write("data/raw.csv", "rows");
    project.sh(r#"echo 'test $? = 0 && rm -rf data' >> check.sh; git add .worktreeinclude check.sh
        git commit -q --amend --reset-author -m start; git branch mine
        echo old >> README.md; git stash -q
        python3 -c "import sqlite3; sqlite3.connect('dev.db').execute('create table rows (n)')""#);
    project.run(&["trust"]).succeeded();
    project
}

/// `CODEAUTO_TEST_SEEDS=N` tries more seeds.
#[test]
fn the_users_things_end_as_if_no_run_had_happened_and_each_tick_is_true() {
    let seeds = std::env::var("CODEAUTO_TEST_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    let all_flags = ["--parallel=1", "--worktree", "--parallel=2"];
    for seed in 0..seeds * 4 {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let sandbox = SANDBOXES[seed % 2];
        let arguments = [RUN, &["--permission-mode=bypass", all_flags[seed % 3]]].concat();
        let mut project = busy_workplace(sandbox);
        let twin = busy_workplace(sandbox);
        let _server = serve(&mut project, DESTRUCTIVE);

        let mut actions = 0;
        let mut kills = random.usize(..3);
        let mut user = |_| {
            // A user who has done nothing would be put on the run's branch.
            if actions == 0 || random.bool() {
                actions += 1;
                let script = random.choice(USERS_ACTIONS).unwrap();
                let script = format!("touch acted-#; {script}").replace('#', &actions.to_string());
                project.sh(&script);
                twin.sh(&script);
            }
            let is_kill = kills > 0 && random.usize(..8) == 0;
            kills -= usize::from(is_kill);
            !is_kill
        };
        let mut output = beside(&project, &arguments, "", &mut user);
        while output.code.is_none() {
            output = beside(&project, &arguments, "", &mut user);
        }

        let context = format!("seed {seed}:\n{}", output.stdout);
        assert_eq!(output.code, Some(0), "{context}");
        assert_eq!(project.sh(USERS_THINGS), twin.sh(USERS_THINGS), "{context}");
        let ticks = project.sh(
            r#"git clone -q . ../clone; cd ../clone
            for commit in $(git rev-list --remotes --grep=^Autodev-Item); do
                git checkout -q $commit; test ! -e .env; echo > pause.sh; sh check.sh; git checkout -q .
                for item in $(sed -n 's/^- \[x\] //p' PRD.md); do test -e src/$item; echo $item; done
            done"#,
        );
        assert_eq!(ticks.lines().count(), 3, "{context}");
    }
}
