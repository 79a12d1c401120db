//! Each tree is a process group of its own, without a terminal.
//!
//! A descendant can leave the group with `setsid`. On Linux it is still found, by a variable in
//! its environment.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::{LazyLock, OnceLock};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};

const MARK_VARIABLE: &str = "CODEAUTO_JOB";

/// Begins the mark of every tree that this process starts. Unset until there is one.
static OUR_MARK: OnceLock<String> = OnceLock::new();

/// A command that runs `script` in a shell that reads no profile.
pub fn shell(script: &str) -> Command {
    let bash = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"]
        .into_iter()
        .find(|path| Path::new(path).exists());
    let mut command = Command::new(bash.unwrap_or("/bin/sh"));
    command.arg("-c").arg("--").arg(script);
    command
}

pub(super) fn shield_from_interrupts(command: &mut Command) {
    command.process_group(0);
}

pub(super) struct Family {
    group: Pid,
    mark: String,
}

pub(super) fn spawn(mut command: Command) -> io::Result<(tokio::process::Child, Family)> {
    let mark = format!("{}-{}", OUR_MARK.get_or_init(crate::short_id), crate::short_id());
    command.env(MARK_VARIABLE, &mark);
    detach(&mut command);
    LazyLock::force(&WATCHDOG);
    let child = tokio::process::Command::from(command).spawn()?;
    let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let group = group.ok_or_else(|| io::Error::other("the new process has no id"))?;
    tell_watchdog("watch", group);
    Ok((child, Family { group, mark }))
}

/// Only a new session sheds our terminal. That takes a `fork`, which is slow, so we avoid it if we can.
fn detach(command: &mut Command) {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| {
        !File::open("/dev/tty")
            .is_err_and(|error| error.raw_os_error() == Some(Errno::NXIO.raw_os_error()))
    });
    if *HAS_TERMINAL {
        // SAFETY: `setsid` is async-signal-safe, and the closure allocates nothing.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?));
        }
    } else {
        command.process_group(0);
    }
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
        kill_marked(&self.mark);
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        tell_watchdog("forget", self.group);
    }
}

pub(super) fn end_strays() {
    if let Some(mark) = OUR_MARK.get() {
        kill_marked(mark);
    }
}

pub(super) fn end_all_with(name: &str, value: &str) {
    let wanted = format!("{name}={value}");
    kill_by_variable(|pair| pair == wanted.as_bytes());
}

/// Kills every process whose mark begins with `mark`.
fn kill_marked(mark: &str) {
    let wanted = format!("{MARK_VARIABLE}={mark}");
    kill_by_variable(|pair| pair.starts_with(wanted.as_bytes()));
}

/// Kills every process that has a wanted `NAME=VALUE`. Without `/proc` it finds none.
fn kill_by_variable(is_wanted: impl Fn(&[u8]) -> bool) {
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
        if let Some(pid) = pid
            && let Ok(environment) = std::fs::read(entry.path().join("environ"))
            && environment.split(|byte| *byte == 0).any(&is_wanted)
        {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

/// A killed process cannot clean up, so a small shell does it: when our end of its input closes,
/// it kills the groups that it was told to watch, and then whatever has our mark. Commands still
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
    let mark = format!("{MARK_VARIABLE}={}", OUR_MARK.get()?);
    command.args(["-c", SCRIPT, &mark]).env_clear().current_dir("/").process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?.stdin
});

fn tell_watchdog(verb: &str, group: Pid) {
    if let Some(mut input) = WATCHDOG.as_ref() {
        let _ = input.write_all(format!("{verb} {}\n", group.as_raw_nonzero()).as_bytes());
    }
}
