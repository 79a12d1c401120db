//! Each tree is a job object, which no descendant can leave, and which Windows ends when this process does.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use tokio::process::Child;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED,
};

use super::find_program;

#[allow(unsafe_code)]
#[link(name = "ntdll")]
unsafe extern "system" {
    /// The standard library does not give us the thread that `ResumeThread` would need.
    fn NtResumeProcess(process: *mut c_void) -> i32;
}

/// It is found from `git`, because the `bash` on the path may be that of WSL, which is another machine.
static GIT_BASH: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let git = find_program("git", &std::env::var_os("PATH")?)?;
    let mut candidates = git.ancestors().skip(2).take(2).map(|root| root.join(r"bin\bash.exe"));
    candidates.find(|bash| bash.is_file())
});

/// Whether [`shell`] reads a script as `sh` does.
pub fn is_posix_shell() -> bool {
    GIT_BASH.is_some()
}

/// A command that runs `script` in a shell that reads no profile.
pub fn shell(script: &str) -> Command {
    let Some(bash) = &*GIT_BASH else {
        let mut command = Command::new("cmd");
        command.args(["/d", "/s", "/c"]).raw_arg(format!("\"{script}\""));
        return command;
    };
    // Bash splits its command line by rules of its own. It expands what is not in quotes, and halves backslashes.
    let quoted = format!("\"{}\"", script.replace('\\', r"\\").replace('"', "\\\""));
    let mut command = Command::new(bash);
    command.args(["-c", "--"]).raw_arg(quoted);
    command
}

/// `None` only while it is dropped.
pub(super) struct Family(Option<OwnedHandle>);

pub(super) fn spawn(mut command: Command) -> io::Result<(Child, Family)> {
    let family = Family::new()?;
    // It must not start another process before it is in the job.
    command.creation_flags(CREATE_NO_WINDOW | CREATE_SUSPENDED);
    let mut child = tokio::process::Command::from(command).spawn()?;
    let process =
        child.raw_handle().ok_or_else(|| io::Error::other("the new process has no handle"))?;
    // SAFETY: both handles are open.
    #[allow(unsafe_code)]
    let has_started = unsafe {
        AssignProcessToJobObject(family.job(), process) != 0 && NtResumeProcess(process) >= 0
    };
    if !has_started {
        let error = io::Error::last_os_error();
        child.start_kill()?;
        return Err(error);
    }
    Ok((child, family))
}

pub(super) fn spawn_in_terminal(_command: Command) -> io::Result<((Child, Family), File)> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "on Windows a command cannot have a terminal"))
}

#[allow(unsafe_code)]
impl Family {
    fn new() -> io::Result<Self> {
        // SAFETY: both arguments may be null.
        let job = unsafe { CreateJobObjectW(null(), null()) };
        if job.is_null() {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the handle is open, and nothing else owns it.
        let family = Self(Some(unsafe { OwnedHandle::from_raw_handle(job) }));
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the pointer and the size are those of the structure that this class takes.
        let result = unsafe {
            SetInformationJobObject(
                job,
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size,
            )
        };
        if result == 0 { Err(io::Error::last_os_error()) } else { Ok(family) }
    }

    fn job(&self) -> *mut c_void {
        self.0.as_ref().map_or(null_mut(), AsRawHandle::as_raw_handle)
    }

    pub(super) fn is_alive(&self) -> bool {
        let mut facts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let size = size_of_val(&facts) as u32;
        let class = JobObjectBasicAccountingInformation;
        // SAFETY: the pointer and the size are those of the structure that this class fills.
        unsafe {
            QueryInformationJobObject(self.job(), class, (&raw mut facts).cast(), size, null_mut())
        };
        facts.ActiveProcesses > 0
    }

    /// Windows has no polite way.
    pub(super) fn terminate(&self) {
        self.kill();
    }

    pub(super) fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.job(), 1) };
    }
}

impl Drop for Family {
    /// To close the job would end the processes that are meant to go on. They end with this process.
    fn drop(&mut self) {
        if self.is_alive() {
            std::mem::forget(self.0.take());
        }
    }
}

/// Their jobs end them.
pub(super) fn end_strays() {}

pub(super) fn put_mark(_command: &mut Command, _number: u64) {}

pub(super) fn end_marked(_number: u64) {}

pub(crate) fn shield_from_interrupts(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}
