//! A loopback and a table of processes that several commands share, and that nothing else is in.
//!
//! One idle `bwrap` keeps them alive, and each command enters them with `nsenter`. The command's own
//! `bwrap` then puts it in a user namespace below, from where `/proc` opens no other process's files.

use std::io::{self, BufRead, BufReader, Read};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// As the first process, the shell reaps orphans while it waits. It ends, and all others with it, when
/// our end of its input closes. A command that kills the subshell only has it started again.
const KEEPER: &str = "echo ready; until (read line; true); do :; done";

/// Shows the files of `lower` at `place`. What is written there goes to a folder in `changes`.
#[derive(Debug, Clone)]
pub struct Overlay {
    pub lower: PathBuf,
    pub changes: PathBuf,
    pub place: PathBuf,
}

/// Dropping it ends every process in it.
#[derive(Debug)]
pub struct Namespaces {
    keeper: Child,
    /// That of the first process in them.
    process_id: u32,
    nsenter: PathBuf,
}

impl Namespaces {
    /// Overlays take bubblewrap 0.11 and Linux 5.11. The error is what `bwrap` has said.
    pub fn open(bwrap: &Path, nsenter: &Path, overlays: &[Overlay]) -> io::Result<Self> {
        let mut command = Command::new(bwrap);
        command.args(["--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc"]);
        command.args(["--dev-bind", "/", "/", "--proc", "/proc", "--as-pid-1", "--info-fd", "2"]);
        for Overlay { lower, changes, place } in overlays {
            let folders = [changes.join("upper"), changes.join("work")];
            folders.iter().try_for_each(std::fs::create_dir_all)?;
            command.arg("--overlay-src").arg(lower).arg("--overlay").args(folders).arg(place);
        }
        command.args(["--", "/bin/sh", "-c", KEEPER]).env_clear().current_dir("/");
        crate::process::shield_from_interrupts(&mut command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut namespaces =
            Self { keeper: command.spawn()?, process_id: 0, nsenter: nsenter.to_owned() };
        let (Some(output), Some(mut info)) =
            (namespaces.keeper.stdout.take(), namespaces.keeper.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        if BufReader::new(output).read_line(&mut String::new())? == 0 {
            let mut message = String::new();
            info.read_to_string(&mut message)?;
            let cause = message.lines().rfind(|line| line.starts_with("bwrap"));
            return Err(io::Error::other(cause.unwrap_or("bwrap could not make namespaces")));
        }
        for line in BufReader::new(info).lines() {
            if let Some((_, number)) = line?.split_once("\"child-pid\":") {
                namespaces.process_id =
                    number.trim_matches([' ', ',']).parse().map_err(io::Error::other)?;
                return Ok(namespaces);
            }
        }
        Err(io::Error::other("bwrap did not name its process"))
    }

    /// Only the program and the arguments of `inner` count.
    pub(super) fn enter(&self, inner: &Command) -> Command {
        let mut command = Command::new(&self.nsenter);
        command.args(["-t", &self.process_id.to_string(), "-U", "-n", "-p", "-i", "-m"]);
        command.args(["--preserve-credentials", "--"]);
        command.arg(inner.get_program()).args(inner.get_args());
        command
    }

    /// Listens on the loopback in there, for us to answer from out here. Port 0 is any that is free.
    pub fn listen(&self, port: u16) -> io::Result<TcpListener> {
        #[cfg(target_os = "linux")]
        return super::listener::listen_in(self.process_id, port);
        #[cfg(not(target_os = "linux"))]
        return Err(io::Error::other(format!("only Linux has a port {port} in a namespace")));
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        // This closes its input first, and fails only if it has ended already.
        let _ = self.keeper.wait();
    }
}
