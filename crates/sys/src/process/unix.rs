//! Each tree is a process group of its own, without our terminal.
//!
//! A descendant can leave the group with `setsid`. On Linux it is still found, by what it has inherited.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::{LazyLock, OnceLock};

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::process::Child;

/// It is large, so that programs neither wrap their lines nor page them.
const TERMINAL_SIZE: Winsize = Winsize { ws_row: 1_000, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
const JOB_VARIABLE: &str = "CODEAUTO_JOB";
const MARK_VARIABLE: &str = "CODEAUTO_MARK";

/// Begins the job id of every tree that this process starts. Unset until there is one.
static OUR_ID: OnceLock<String> = OnceLock::new();

/// Whether [`shell`] reads a script as `sh` does.
pub fn is_posix_shell() -> bool {
    true
}

/// A command that runs `script` in a shell that reads no profile.
pub fn shell(script: &str) -> Command {
    let bash = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"]
        .into_iter()
        .find(|path| Path::new(path).exists());
    let mut command = Command::new(bash.unwrap_or("/bin/sh"));
    command.arg("-c").arg("--").arg(script);
    command
}

pub(crate) fn shield_from_interrupts(command: &mut Command) {
    command.process_group(0);
}

pub(super) struct Family {
    group: Pid,
    job: String,
}

pub(super) fn spawn(mut command: Command) -> io::Result<(Child, Family)> {
    detach(&mut command);
    start(command)
}

/// Also returns our side of the terminal.
pub(super) fn spawn_in_terminal(mut command: Command) -> io::Result<((Child, Family), File)> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    tcsetwinsize(&ours, TERMINAL_SIZE)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs.try_clone()?);
    let take_terminal = move || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(&theirs)?)
    };
    // SAFETY: the closure only makes system calls, and allocates nothing.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(take_terminal);
    }
    Ok((start(command)?, File::from(ours)))
}

/// `command` makes itself the leader of a group.
fn start(mut command: Command) -> io::Result<(Child, Family)> {
    let job = format!("{}-{}", OUR_ID.get_or_init(crate::short_id), crate::short_id());
    command.env(JOB_VARIABLE, &job);
    LazyLock::force(&WATCHDOG);
    let child = tokio::process::Command::from(command).spawn()?;
    let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let group = group.ok_or_else(|| io::Error::other("the new process has no id"))?;
    tell_watchdog("watch", group);
    Ok((child, Family { group, job }))
}

/// Only a new session sheds our terminal. That takes a `fork`, which is slow, so we avoid it if we can.
fn detach(command: &mut Command) {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(has_terminal);
    if *HAS_TERMINAL {
        // A command that joins namespaces has a new session by now, and has to stay in it.
        let leave_session =
            || if has_terminal() { Ok(rustix::process::setsid().map(drop)?) } else { Ok(()) };
        // SAFETY: the closure only makes system calls, and allocates nothing.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(leave_session);
        }
    } else {
        command.process_group(0);
    }
}

fn has_terminal() -> bool {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC;
    rustix::fs::open(c"/dev/tty", flags, Mode::empty()).err() != Some(Errno::NXIO)
}

impl Family {
    pub(super) fn is_alive(&self) -> bool {
        test_kill_process_group(self.group).is_ok()
    }

    pub(super) fn terminate(&self) {
        // This fails only when the group has ended already.
        let _ = kill_process_group(self.group, Signal::TERM);
    }

    pub(super) fn kill(&self) {
        // This fails only when the group has ended already.
        let _ = kill_process_group(self.group, Signal::KILL);
        kill_jobs(&self.job);
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        tell_watchdog("forget", self.group);
    }
}

pub(super) fn end_strays() {
    if let Some(id) = OUR_ID.get() {
        kill_jobs(id);
    }
}

/// Many servers clear or overwrite their environment. So the mark is also the limit on file locks, which
/// Linux passes on to every child and has not enforced since version 2.4.
pub(super) fn put_mark(command: &mut Command, number: u64) {
    command.env(MARK_VARIABLE, number.to_string());
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        let limit = Rlimit { current: Some(number), ..getrlimit(Resource::Locks) };
        let set_limit = move || {
            // Where the system refuses, the variable has to do.
            let _ = setrlimit(Resource::Locks, limit);
            Ok(())
        };
        // SAFETY: the closure makes one system call, and allocates nothing.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(set_limit);
        }
    }
}

pub(super) fn end_marked(number: u64) {
    let number = number.to_string();
    let variable = format!("{MARK_VARIABLE}={number}");
    let has_limit = |process: &Path| {
        std::fs::read_to_string(process.join("limits")).is_ok_and(|text| text.contains(&number))
    };
    kill_all(|process| has_limit(process) || has_variable(process, &variable));
}

/// Kills every process whose job id begins with `start`.
fn kill_jobs(start: &str) {
    let variable = format!("{JOB_VARIABLE}={start}");
    kill_all(|process| has_variable(process, &variable));
}

fn has_variable(process: &Path, start: &str) -> bool {
    let environment = std::fs::read(process.join("environ")).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|pair| pair.starts_with(start.as_bytes()))
}

/// `is_wanted` gets each process's folder in `/proc`. Without `/proc` this finds none.
fn kill_all(is_wanted: impl Fn(&Path) -> bool) {
    let mut killed = HashSet::new();
    // A process may start another between the search and the kill.
    loop {
        let earlier = killed.len();
        for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
            let pid = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
            if let Some(pid) = pid
                && is_wanted(&entry.path())
                && kill_process(pid, Signal::KILL).is_ok()
            {
                killed.insert(pid);
            }
        }
        if killed.len() == earlier {
            return;
        }
    }
}

/// A killed process cannot clean up, so a small shell does it: when our end of its input closes,
/// it kills the groups that it was told to watch, and then whatever has our id. Commands still
/// run if it cannot be started.
static WATCHDOG: LazyLock<Option<ChildStdin>> = LazyLock::new(|| {
    const SCRIPT: &str = r#"
        groups=' '
        while read -r verb id; do
            case $verb in
                watch) groups="$groups$id " ;;
                forget) groups="${groups%% $id *} ${groups#* $id }" ;;
            esac
        done
        for id in $groups; do kill -s KILL -- "-$id"; done
        # A process may start another between the search and the kill.
        for round in 1 2 3 4 5; do
            files=$(grep -ls "$0" /proc/[0-9]*/environ)
            [ "$files" ] || break
            for file in $files; do
                id=${file#/proc/}
                kill -s KILL "${id%/environ}"
            done
        done"#;
    let mut command = Command::new("/bin/sh");
    let variable = format!("{JOB_VARIABLE}={}", OUR_ID.get()?);
    command.args(["-c", SCRIPT, &variable]).env_clear().current_dir("/").process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?.stdin
});

fn tell_watchdog(verb: &str, group: Pid) {
    if let Some(mut input) = WATCHDOG.as_ref() {
        let _ = input.write_all(format!("{verb} {}\n", group.as_raw_nonzero()).as_bytes());
    }
}
