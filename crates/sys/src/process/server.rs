//! A long-lived program that we talk to over its standard streams.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};

use super::platform;

/// How long it has to exit after each of the two requests to do so.
const GRACE: Duration = Duration::from_millis(300);

/// Dropping it ends the program and all its descendants.
pub struct ServerProcess {
    child: Child,
    family: platform::Family,
}

impl ServerProcess {
    pub fn spawn(mut command: Command) -> io::Result<(Self, ChildStdin, ChildStdout, ChildStderr)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, family) = platform::spawn(command)?;
        match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => {
                Ok((Self { child, family }, stdin, stdout, stderr))
            }
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    /// Waits for the program itself. What it has started may go on.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Ends it politely. Close its input first.
    pub async fn stop(mut self) {
        if tokio::time::timeout(GRACE, self.child.wait()).await.is_err() {
            self.family.terminate();
            let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
        }
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.family.kill();
    }
}

/// Looks `program` up in the absolute folders of `path`. A relative one would let a project bring
/// its own `git` or `bwrap`.
///
/// Windows by itself finds only `.exe` files, not `npx.cmd`. Given the full name, the standard
/// library runs a batch file with its arguments quoted for `cmd.exe`. The endings to try come from
/// this process's `PATHEXT`, which `which` reads itself.
pub fn find_program(program: &str, path: &OsStr) -> Option<PathBuf> {
    let mut found = which::which_in_global(program, Some(path)).ok()?;
    found.find(|file| file.is_absolute())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(unix)]
    #[test]
    fn the_first_executable_file_in_an_absolute_folder_is_found() {
        use std::os::unix::fs::PermissionsExt;

        let root = tempfile::tempdir().unwrap();
        let mut folders = Vec::new();
        for (name, mode) in
            [("relative", 0o755), ("text", 0o644), ("first", 0o755), ("second", 0o755)]
        {
            let folder = root.path().join(name);
            std::fs::create_dir(&folder).unwrap();
            std::fs::write(folder.join("tool"), "").unwrap();
            std::fs::set_permissions(folder.join("tool"), PermissionsExt::from_mode(mode)).unwrap();
            folders.push(folder);
        }
        let way_to_root = "../".repeat(std::env::current_dir().unwrap().components().count());
        folders[0] = format!("{way_to_root}{}", folders[0].display()).into();
        assert!(folders[0].join("tool").is_file());

        let path = std::env::join_paths(&folders).unwrap();
        assert_eq!(find_program("tool", &path), Some(root.path().join("first/tool")));
        assert_eq!(find_program("missing", &path), None);
    }

    #[cfg(windows)]
    #[test]
    fn on_windows_the_batch_file_wins_over_the_shell_script() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["npx", "npx.cmd"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        for program in ["npx", "npx.cmd"] {
            assert_eq!(
                find_program(program, folder.path().as_os_str()),
                Some(folder.path().join("npx.cmd"))
            );
        }
    }
}
