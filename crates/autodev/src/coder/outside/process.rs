//! A running program, as a stream of lines.

use std::io;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use codeauto_sys::process::ServerProcess;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedSender};
use tokio::time::{Instant, timeout_at};

/// A longer line arrives in pieces, which no reader of events understands.
const MAX_LINE_BYTES: u64 = 16 << 20;
/// How long output may still arrive after the program has exited.
const DRAIN: Duration = Duration::from_secs(2);

pub(super) enum Output {
    /// Of stdout.
    Line(Vec<u8>),
    /// Of stderr.
    Log(Vec<u8>),
    Exit(io::Result<ExitStatus>),
}

/// Dropping it ends the program and all its descendants.
pub(super) struct Process {
    life: Life,
    input: Option<UnboundedSender<String>>,
    output: Receiver<Output>,
}

enum Life {
    Running(Box<ServerProcess>),
    Exited(ExitStatus, Instant),
}

impl Process {
    pub(super) fn spawn(command: Command) -> io::Result<Self> {
        let (running, mut stdin, stdout, stderr) = ServerProcess::spawn(command)?;
        let (input, mut texts) = mpsc::unbounded_channel::<String>();
        tokio::spawn(async move {
            // A program need not read its input.
            while let Some(text) = texts.recv().await
                && stdin.write_all(text.as_bytes()).await.is_ok()
            {}
        });
        let (sender, output) = mpsc::channel(8);
        tokio::spawn(read_lines(stdout, Output::Line, sender.clone()));
        tokio::spawn(read_lines(stderr, Output::Log, sender));
        Ok(Self { life: Life::Running(Box::new(running)), input: Some(input), output })
    }

    pub(super) fn send(&self, text: String) {
        if let Some(input) = &self.input {
            // If it no longer reads, its exit will say why.
            drop(input.send(text));
        }
    }

    /// What was sent before still arrives.
    pub(super) fn close_input(&mut self) {
        self.input = None;
    }

    /// Nothing is lost if this is cancelled. [`Output::Exit`] is the last.
    pub(super) async fn next(&mut self) -> Output {
        loop {
            match &mut self.life {
                Life::Running(running) => tokio::select! {
                    Some(output) = self.output.recv() => return output,
                    status = running.wait() => match status {
                        // This ends what it has left behind, which would hold its output open.
                        Ok(status) => self.life = Life::Exited(status, Instant::now()),
                        Err(error) => return Output::Exit(Err(error)),
                    },
                },
                Life::Exited(status, at) => {
                    let output = timeout_at(*at + DRAIN, self.output.recv()).await;
                    return output.ok().flatten().unwrap_or(Output::Exit(Ok(*status)));
                }
            }
        }
    }

    pub(super) async fn stop(mut self) {
        self.close_input();
        if let Life::Running(running) = self.life {
            running.stop().await;
        }
    }
}

async fn read_lines(
    stream: impl AsyncRead + Unpin,
    as_output: fn(Vec<u8>) -> Output,
    sender: Sender<Output>,
) {
    let mut stream = BufReader::new(stream);
    loop {
        let mut line = Vec::new();
        let Ok(1..) = (&mut stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await else {
            return;
        };
        if sender.send(as_output(line)).await.is_err() {
            return;
        }
    }
}
