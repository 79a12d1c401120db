//! A loopback and a table of processes that several commands share, and that nothing else is in.
//!
//! One idle `bwrap` keeps them alive. A command joins them, and then the [`View`] for its limits. That is in
//! a user namespace below, from where `/proc` opens the files of no process with another view.

use std::fmt::{self, Debug, Formatter};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::enter::{Privileges, enter};
use super::view::{HOLDER, Key, View};
use super::{Limits, Overlay, bubblewrap, socket};
use crate::lock;

/// The user namespace comes first, because it gives the right to join the others.
const SHARED: [&str; 5] = ["user", "net", "ipc", "pid", "mnt"];
const MAX_VIEWS: usize = 4;
const ENDING_TIMEOUT: Duration = Duration::from_millis(300);
/// As the first process, the shell reaps orphans while it waits. It ends, and all others with it, when
/// our end of its input closes. A command that kills the subshell only has it started again.
const KEEPER: &str = "echo ready; until (read line; true); do :; done";

/// Dropping it ends every process in it.
pub struct Namespaces {
    keeper: Child,
    /// That of the first process in them.
    process_id: u32,
    /// One for each of [`SHARED`].
    shared: Vec<Arc<File>>,
    bwrap: PathBuf,
    /// The one that was used last comes last.
    views: Mutex<Vec<View>>,
}

impl Namespaces {
    /// Overlays take bubblewrap 0.11 and Linux 5.11. The error is what `bwrap` has said.
    pub fn open(bwrap: &Path, overlays: &[Overlay]) -> io::Result<Self> {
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
        let mut namespaces = Self {
            keeper: command.spawn()?,
            process_id: 0,
            shared: Vec::new(),
            bwrap: bwrap.to_owned(),
            views: Mutex::default(),
        };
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
                for name in SHARED {
                    let file = File::open(format!("/proc/{}/ns/{name}", namespaces.process_id))?;
                    namespaces.shared.push(Arc::new(file));
                }
                return Ok(namespaces);
            }
        }
        Err(io::Error::other("bwrap did not name its process"))
    }

    /// Has `command` start in `directory`, within `limits`.
    pub(super) fn confine(
        &self,
        mut command: Command,
        limits: &Limits,
        directory: &Path,
    ) -> io::Result<Command> {
        let mut namespaces = self.shared.clone();
        namespaces.extend(self.view_for(limits)?);
        enter(&mut command, namespaces, directory, Privileges::Dropped)?;
        Ok(command)
    }

    fn view_for(&self, limits: &Limits) -> io::Result<[Arc<File>; 2]> {
        let mut bwrap = bubblewrap::command(&self.bwrap, limits);
        bwrap.arg("--").args(HOLDER);
        let key = Key::of(&bwrap, limits);
        let mut views = lock(&self.views);
        let view = match views.iter().position(|view| view.key == key) {
            Some(index) => views.remove(index),
            None => {
                enter(&mut bwrap, self.shared.clone(), Path::new("/"), Privileges::Kept)?;
                View::open(bwrap, key, format!("/proc/{}/root/proc", self.process_id).as_ref())?
            }
        };
        if views.len() == MAX_VIEWS {
            views.remove(0);
        }
        let namespaces = view.namespaces.clone();
        views.push(view);
        Ok(namespaces)
    }

    /// Listens on the loopback in there, for us to answer from out here. Port 0 is any that is free.
    pub fn listen(&self, port: u16) -> io::Result<TcpListener> {
        socket::listen_in(self.process_id, port)
    }

    /// Connects to an address of the loopback in there.
    pub fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        socket::connect_in(self.process_id, address)
    }
}

impl Debug for Namespaces {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the namespaces of process {}", self.process_id)
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        drop(self.keeper.stdin.take());
        // The kernel now kills every process, but the keeper ends only once they are reaped. For one whose
        // parent we have killed, that is up to the machine's first process, which in a container may never do it.
        let deadline = Instant::now() + ENDING_TIMEOUT;
        while matches!(self.keeper.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
