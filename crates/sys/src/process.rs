//! Running a program so that it and everything it starts can be ended.

mod exchange;
mod mark;
#[cfg_attr(unix, path = "process/unix.rs")]
#[cfg_attr(windows, path = "process/windows.rs")]
mod platform;
mod server;

use std::io::{self, Read, Write};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::oneshot;

pub use exchange::exchange;
pub use mark::Mark;
pub(crate) use platform::shield_from_interrupts;
pub use platform::{is_posix_shell, shell};
pub use server::{ServerProcess, find_program};

/// How long output may still arrive after the program has exited.
const DRAIN: Duration = Duration::from_millis(100);
const MAX_DRAINS: usize = 25;

/// A running program and its descendants. Dropping it ends them all.
///
/// The program never has the user's terminal, so it cannot wait for them.
pub struct ProcessTree {
    child: tokio::process::Child,
    family: platform::Family,
    /// Resolves when the last process has closed the output; `None` once that was seen.
    output_end: Option<oneshot::Receiver<()>>,
    /// The thread that reads the output is handing some over.
    is_busy: Arc<AtomicBool>,
    /// Once the program has exited, dropping this leaves its descendants alone.
    spares_survivors: bool,
}

impl ProcessTree {
    /// Starts `command`. Its stdout and stderr reach `on_output` merged, in the order written.
    pub fn spawn(
        mut command: Command,
        on_output: impl FnMut(&[u8]) + Send + 'static,
    ) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        Self::reading(platform::spawn(command)?, reader, on_output)
    }

    /// The same in a terminal of its own. What is sent to the sender is typed there.
    pub fn spawn_in_terminal(
        command: Command,
        on_output: impl FnMut(&[u8]) + Send + 'static,
    ) -> io::Result<(Self, mpsc::Sender<String>)> {
        let (process, mut terminal) = platform::spawn_in_terminal(command)?;
        let tree = Self::reading(process, terminal.try_clone()?, on_output)?;
        let (keyboard, typed) = mpsc::channel::<String>();
        // A write blocks while the program does not read, and fails only once it has ended.
        let type_all =
            move || typed.iter().try_for_each(|text| terminal.write_all(text.as_bytes()));
        std::thread::Builder::new().spawn(type_all)?;
        Ok((tree, keyboard))
    }

    fn reading(
        (child, family): (tokio::process::Child, platform::Family),
        mut reader: impl Read + Send + 'static,
        mut on_output: impl FnMut(&[u8]) + Send + 'static,
    ) -> io::Result<Self> {
        let (at_end, output_end) = oneshot::channel();
        let is_busy = Arc::new(AtomicBool::new(false));
        let busy = is_busy.clone();
        std::thread::Builder::new().spawn(move || {
            let mut buffer = [0; 16 << 10];
            loop {
                match reader.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Ok(0) | Err(_) => break drop(at_end),
                    Ok(length) => {
                        busy.store(true, Ordering::Relaxed);
                        on_output(&buffer[..length]);
                        busy.store(false, Ordering::Relaxed);
                    }
                }
            }
        })?;
        Ok(Self { child, family, output_end: Some(output_end), is_busy, spares_survivors: false })
    }

    /// Waits for the program, but not for children that it left in the background.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await?;
        // A pipe that stays open is a survivor's, unless the reader is only behind.
        for _ in 0..MAX_DRAINS {
            let Some(end) = &mut self.output_end else { break };
            if tokio::time::timeout(DRAIN, end).await.is_ok() {
                self.output_end = None;
            } else if !self.is_busy.load(Ordering::Relaxed) {
                break;
            }
        }
        Ok(status)
    }

    /// The program's exit status, if it has exited.
    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// Whether anything still runs. Meaningful once the program itself has exited.
    pub fn has_survivors(&mut self) -> bool {
        let still_open = |end: &mut oneshot::Receiver<()>| {
            end.try_recv() == Err(oneshot::error::TryRecvError::Empty)
        };
        self.output_end.take_if(|end| !still_open(end));
        self.output_end.is_some() || self.family.is_alive()
    }

    /// Gives the program this long to end by itself, as a database has to in order to free its shared memory.
    pub async fn stop(mut self, grace: Duration) {
        self.family.terminate();
        // Whatever has not ended by then is killed.
        let _ = tokio::time::timeout(grace, self.wait()).await;
        self.kill();
    }

    /// Ends the program and all its descendants.
    pub fn kill(&mut self) {
        self.family.kill();
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let has_exited = matches!(self.exit_status(), Ok(Some(_)));
        if !has_exited || (!self.spares_survivors && self.has_survivors()) {
            self.kill();
        }
    }
}

/// A list of paths as a program's input, in the one form that any file name survives.
pub fn nul_ended<'a>(paths: impl IntoIterator<Item = &'a String>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.bytes().chain([0])).collect()
}

/// Such a list as a program's output.
pub fn split_nul_ended(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_terminator('\0').map(str::to_owned).collect()
}

/// Runs a short command to its end, which the terminal's Ctrl+C cannot leave half done.
pub fn output_with_input(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    platform::shield_from_interrupts(command);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take().filter(|_| !input.is_empty());
    std::thread::scope(|scope| {
        // If it stops reading, its status says why.
        stdin.map(|mut stdin| scope.spawn(move || stdin.write_all(input)));
        child.wait_with_output()
    })
}

/// The same for `first | second`. Returns the output of each.
pub fn pipe_with_input(
    mut first: Command,
    mut second: Command,
    input: &[u8],
) -> io::Result<[Output; 2]> {
    platform::shield_from_interrupts(&mut first);
    platform::shield_from_interrupts(&mut second);
    let mut source =
        first.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = source.stdin.take();
    second.stdin(source.stdout.take().map_or(Stdio::null(), Stdio::from));
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
        let source = scope.spawn(move || source.wait_with_output());
        let output = second.output();
        // The command holds our end of the pipe, which would keep `first` waiting for a reader.
        drop(second);
        Ok([source.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, output?])
    })
}

/// Ends the daemons that our finished commands left behind. For the end of the program.
pub fn end_strays() {
    platform::end_strays();
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reader_that_is_behind_gets_all_the_output() {
        let (sender, received) = std::sync::mpsc::channel();
        let slowly = move |bytes: &[u8]| {
            std::thread::sleep(DRAIN * 3);
            sender.send(bytes.to_vec()).unwrap();
        };
        ProcessTree::spawn(shell("echo all"), slowly).unwrap().wait().await.unwrap();
        assert_eq!(received.try_recv().unwrap(), b"all\n");
    }
}
