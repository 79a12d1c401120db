//! Trees are ended with `taskkill`, which follows parent links.

use std::io;
use std::os::windows::process::CommandExt;
use std::process::{Command, Stdio};

const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// A command that runs `script` in a shell that reads no profile.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new("cmd");
    command.args(["/d", "/s", "/c"]).raw_arg(format!("\"{script}\""));
    command
}

pub(super) struct Family(u32);

pub(super) fn spawn(mut command: Command) -> io::Result<(tokio::process::Child, Family)> {
    command.creation_flags(CREATE_NO_WINDOW);
    let child = tokio::process::Command::from(command).spawn()?;
    let id = child.id().ok_or_else(|| io::Error::other("the new process has no id"))?;
    Ok((child, Family(id)))
}

pub(super) fn spawn_in_terminal(
    _command: Command,
) -> io::Result<((tokio::process::Child, Family), std::fs::File)> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "on Windows a command cannot have a terminal"))
}

impl Family {
    /// Survivors show only by holding the output open.
    pub(super) fn is_alive(&self) -> bool {
        false
    }

    /// Windows has no polite way.
    pub(super) fn terminate(&self) {
        self.kill();
    }

    pub(super) fn kill(&self) {
        let mut taskkill = Command::new("taskkill");
        taskkill.args(["/f", "/t", "/pid", &self.0.to_string()]);
        // This fails only when the tree has ended already.
        let _ = taskkill.stdout(Stdio::null()).stderr(Stdio::null()).status();
    }
}

/// Nothing links a daemon to us once its parent has exited.
pub(super) fn end_strays() {}

pub(super) fn put_mark(_command: &mut Command, _number: u64) {}

pub(super) fn end_marked(_number: u64) {}

pub(crate) fn shield_from_interrupts(command: &mut Command) {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
}
