//! Starts a command in namespaces that exist. No program runs before it is inside, so no variable such as
//! `LD_LIBRARY_PATH` can have the workspace's code loaded outside.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::process::{self, DumpableBehavior, Pid, WaitOptions};
use rustix::thread::{self, CapabilitySet};

/// Root in a container often works in a folder of another user's.
const KEPT_BY_ROOT: CapabilitySet =
    CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);
/// A shell adds this to the number of the signal that has ended a program.
const SIGNALLED: i32 = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Privileges {
    /// For `bwrap`, which needs them to mount.
    Kept,
    Dropped,
}

/// Has `command` join `namespaces` in their order, and start in `directory`.
pub(super) fn enter(
    command: &mut Command,
    namespaces: Vec<Arc<File>>,
    directory: &Path,
    privileges: Privileges,
) -> io::Result<()> {
    let directory = CString::new(directory.as_os_str().as_bytes())?;
    // SAFETY: the closure only makes system calls, and allocates nothing.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(move || join(&namespaces, &directory, privileges));
    }
    Ok(())
}

fn join(namespaces: &[Arc<File>], directory: &CStr, privileges: Privileges) -> io::Result<()> {
    // This fails only if it leads a group already. Either way, both processes are then in that group.
    let _ = process::setsid();
    // Until `exec` this is a copy of our memory, with the keys to models, which nobody inside may read.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    for namespace in namespaces {
        thread::move_into_link_name_space(namespace.as_fd(), None)?;
    }
    process::chdir(directory)?;
    if privileges == Privileges::Dropped {
        drop_privileges()?;
    }
    // Only a child gets a number in the table of processes that was joined.
    // SAFETY: this process has one thread, and both sides only make system calls.
    #[allow(unsafe_code)]
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(()),
        child => exit_with(Pid::from_raw(child)),
    }
}

/// To join a user namespace gives every capability in it, with which root could undo the mounts.
fn drop_privileges() -> io::Result<()> {
    for bit in 0..u64::BITS {
        let capability = CapabilitySet::from_bits_retain(1 << bit);
        if KEPT_BY_ROOT.contains(capability) {
            continue;
        }
        match thread::remove_capability_from_bounding_set(capability) {
            // The kernel has no more of them.
            Err(Errno::INVAL) => break,
            result => result?,
        }
    }
    Ok(thread::set_no_new_privs(true)?)
}

/// Waits for the child, and ends with its status.
#[allow(unsafe_code)]
fn exit_with(child: Option<Pid>) -> ! {
    // Whoever has started us waits for a pipe to close, and other commands' pipes are open here too.
    // SAFETY: no file is used after this.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) != 0 {
            // Linux has had that call since 5.9.
            let limit = process::getrlimit(process::Resource::Nofile).current.unwrap_or(1 << 20);
            for descriptor in 0..i32::try_from(limit).unwrap_or(i32::MAX) {
                libc::close(descriptor);
            }
        }
    }
    let code = loop {
        match process::waitpid(child, WaitOptions::empty()) {
            Err(Errno::INTR) => {}
            Ok(Some((_, status))) => {
                break status
                    .exit_status()
                    .or(status.terminating_signal().map(|it| SIGNALLED + it));
            }
            _ => break None,
        }
    };
    // SAFETY: it ends the process at once, and runs none of the handlers that were copied.
    unsafe { libc::_exit(code.unwrap_or(1)) }
}
