//! A long run on a bad night. `CODEAUTO_SOAK_ITEMS` and `CODEAUTO_SOAK_SEED` choose another one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use codeauto_testkit::{Output, Project, Reply, Server, assert_has, say, wait_until};
use fastrand::Rng;

use super::{RUN, assert_users_work_is_safe, calculator, commits_on, item_of};
use crate::shell;

/// Set in the copy of this test that has a small disk for its temporary folder.
const ON_SMALL_DISK: &str = "CODEAUTO_SOAK_SMALL_DISK";

fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |value| value.parse().unwrap())
}

struct Night {
    project: Project,
    server: Server,
    items: usize,
    random: Rng,
}

impl Night {
    fn new() -> Self {
        let items = number("CODEAUTO_SOAK_ITEMS", 16);
        let mut random = Rng::with_seed(number("CODEAUTO_SOAK_SEED", 1) as u64);
        let item = |number| format!("- [ ] {number}\n  verify: test -s src/{number}\n");
        let mut project = calculator(&(0..items).map(item).collect::<String>());
        project.write("~/.codeauto/settings.json", r#"{"streamIdleSeconds": 1}"#);
        let mut luck = random.fork();
        let server = project.use_server(Server::forgetful(move |request| {
            let item = item_of(request);
            let has_acted = request.history().last().unwrap().to_string().contains("tool_result");
            let work = format!("grep -qs work src/{item} || echo work >> src/{item}");
            match luck.u32(..40) {
                0 | 1 => Reply::error(429, "rate_limit_error", "slow down"),
                2 | 3 => Reply::error(529, "overloaded_error", "overloaded"),
                4 => shell("rm -r src").cut(),
                5 => shell("rm -r src").stalled(false),
                _ if has_acted => say("Done, and all tests pass."),
                _ if request.text().contains("did not accept") => shell(&work),
                6..10 => shell(&format!("touch src/{item}; sed -i 's/\\[ ]/[x]/' PRD.md")),
                10..14 => shell(&format!("{work}; sleep 600 &")),
                14..18 => shell(&format!("{work}; setsid sleep 600 > /dev/null 2>&1 &")),
                _ => shell(&work),
            }
        }));
        Self { project, server, items, random }
    }

    fn start(&self, workers: usize) -> Child {
        let flags = [format!("--parallel={workers}"), format!("--max-iterations={}", u32::MAX)];
        let mut command = self.project.command(RUN);
        command.args(flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// Returns false if the run has ended first.
    fn wait_for_requests(&self, run: &mut Child, count: usize) -> bool {
        (0..count).all(|_| {
            let so_far = self.server.request_count();
            wait_until("the next request", || {
                self.server.request_count() > so_far || run.try_wait().unwrap().is_some()
            });
            self.server.request_count() > so_far
        })
    }

    /// The ref that has the run's last commit. While its branch is checked out, that is another.
    fn head(&self) -> String {
        let refs = "refs/autodev-kept/*/head refs/heads/autodev refs/heads/main";
        self.project.sh(&format!("set -f; git for-each-ref --count=1 --format='%(refname)' {refs}"))
    }

    /// Every tick has its work, and every commit that there was is still there.
    fn assert_is_true(&self, earlier: &[String]) -> Vec<String> {
        let branch = self.head();
        let commits = commits_on(&self.project, &branch);
        assert!(commits.starts_with(earlier), "{earlier:?} became {commits:?}");
        let checklist = self.project.sh(&format!("git show {branch}:PRD.md"));
        let ticked: Vec<_> =
            checklist.lines().filter_map(|line| line.strip_prefix("- [x] ")).collect();
        let files: String = ticked.iter().map(|item| format!(" {branch}:src/{item}")).collect();
        let work = self.project.sh(&format!("git show {branch}:README.md{files}"));
        assert_eq!(work.lines().skip(1).collect::<Vec<_>>(), vec!["work"; commits.len()]);

        let home = format!("HOME={}\0", self.project.path("~/").display());
        let is_ours = |process: fs::DirEntry| {
            let environment = fs::read(process.path().join("environ")).unwrap_or_default();
            String::from_utf8_lossy(&environment).contains(&home)
        };
        wait_until("no process is left", || !fs::read_dir("/proc").unwrap().flatten().any(is_ours));
        commits
    }

    fn assert_is_complete(&self, earlier: &[String]) {
        assert_has(&self.project.run(RUN).succeeded(), &[&format!("{0} of {0}", self.items)]);
        assert_eq!(self.assert_is_true(earlier).len(), self.items);
        assert_users_work_is_safe(&self.project);
        self.project.run(&["autodev", "audit", &self.head()]).succeeded();
    }
}

/// Leaves `spare` bytes free, until the file is dropped.
fn fill_disk(folder: &Path, spare: u64) -> File {
    let mut filler = tempfile::tempfile_in(folder).unwrap();
    let error = io::copy(&mut io::repeat(0).take(1 << 30), &mut filler).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    filler.set_len(filler.metadata().unwrap().len() - spare).unwrap();
    filler
}

/// Returns false where a user may not mount anything.
fn pass_on_small_disk() -> bool {
    let folder = tempfile::tempdir().unwrap();
    let unshare = |script: &str| {
        let mut command = Command::new("unshare");
        let script = format!("mount -t tmpfs -o size=96m small \"$TMPDIR\" && {script}");
        command.args(["--map-root-user", "--mount", "sh", "-c", &script]);
        command.env("TMPDIR", folder.path()).env(ON_SMALL_DISK, "1");
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    };
    if !unshare("true").output().is_ok_and(|output| output.status.success()) {
        assert!(std::env::var_os("CODEAUTO_TEST_NEEDS_SANDBOX").is_none(), "no disk can be made");
        return false;
    }
    let mut copy = unshare("exec \"$0\" soak::no_kill");
    let output = Output::of(copy.arg(std::env::current_exe().unwrap()).spawn().unwrap());
    assert_has(&output.succeeded(), &["1 passed"]);
    true
}

#[test]
fn no_kill_and_no_full_disk_makes_a_false_tick_or_loses_work() {
    let can_fill_disk = std::env::var_os(ON_SMALL_DISK).is_some();
    if !can_fill_disk && pass_on_small_disk() {
        return;
    }
    let (mut night, mut landed) = (Night::new(), Vec::new());
    for life in 0.. {
        assert!(life < night.items * 5, "it makes no headway: {:?}", night.project.run(RUN));
        let (workers, requests) = (night.random.usize(1..4), night.random.usize(..12));
        let mut run = night.start(workers);
        night.wait_for_requests(&mut run, requests);
        std::thread::sleep(Duration::from_millis(night.random.u64(..300)));
        if life % 3 == 2 && requests > 0 {
            night.project.sh(&format!("kill -HUP {} || true", run.id()));
            night.wait_for_requests(&mut run, 2);
            assert!(
                run.try_wait().unwrap().is_none_or(|status| status.code().is_some()),
                "a hang-up has ended it"
            );
        }
        let spare = night.random.u64(..16) * 4096;
        let filler =
            (can_fill_disk && life % 2 == 1).then(|| fill_disk(&std::env::temp_dir(), spare));
        if filler.is_some() {
            night.wait_for_requests(&mut run, 6);
        }
        run.kill().unwrap();
        assert_ne!(run.wait().unwrap().code(), Some(101), "it panicked");
        drop(filler);
        landed = night.assert_is_true(&landed);
        if landed.len() == night.items {
            break;
        }
    }
    night.assert_is_complete(&landed);
}

#[test]
fn memory_stays_flat() {
    let night = Night::new();
    let mut run = night.start(1);
    let mut peaks = Vec::new();
    while night.wait_for_requests(&mut run, 1) {
        let status = fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap_or_default();
        let kib = status.split("RssAnon:").nth(1).and_then(|rest| rest.split_whitespace().next());
        peaks.extend(kib.map(|kib| kib.parse::<u32>().unwrap()));
    }
    assert!(run.wait().unwrap().success());
    let (early, late) = peaks.split_at(peaks.len() / 2);
    let [early, late] = [early, late].map(|half| *half.iter().max().unwrap());
    assert!(late < early + 1024, "its heap grew from {early} to {late} KiB");
    night.assert_is_complete(&[]);
}
