//! A long-lived program that we talk to over its standard streams.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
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

/// Looks `program` up in `path`, with each of `extensions` (Windows's `PATHEXT`) if there are any.
///
/// Windows by itself finds only `.exe` files, not `npx.cmd`. Given the full name, the standard
/// library runs a batch file with its arguments quoted for `cmd.exe`.
pub fn find_program(program: &str, path: &OsStr, extensions: &str) -> Option<PathBuf> {
    let endings: Vec<_> =
        extensions.split(';').filter(|ending| !ending.is_empty()).map(str::to_lowercase).collect();
    let is_complete =
        endings.is_empty() || endings.iter().any(|ending| program.to_lowercase().ends_with(ending));
    let names = if is_complete {
        vec![program.to_owned()]
    } else {
        endings.iter().map(|ending| format!("{program}{ending}")).collect()
    };
    let folders = std::env::split_paths(path).filter(|folder| folder.is_absolute());
    let can_run =
        |file: &Path| file.is_file() && (!endings.is_empty() || crate::fs::is_executable(file));
    folders
        .flat_map(|folder| names.iter().map(move |name| folder.join(name)))
        .find(|file| can_run(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_windows_extensions_the_batch_file_wins_over_the_shell_script() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["npx", "npx.cmd"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        for program in ["npx", "npx.cmd"] {
            assert_eq!(
                find_program(program, folder.path().as_os_str(), ".EXE;.CMD"),
                Some(folder.path().join("npx.cmd"))
            );
        }
    }
}
