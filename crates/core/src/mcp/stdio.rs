//! A server that is a program. Unlike `rmcp`'s own transport, this one also has the `Content-Length`
//! framing, and passes over whatever else the program prints.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use codeauto_sys::lock;
use codeauto_sys::process::ServerProcess;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use strum::{Display, EnumString};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::config::ServerConfig;
use crate::shell::{Shell, plain};

const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const KEPT_STDERR: usize = 1_000;

#[derive(Debug, Clone, Copy, Display, EnumString)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub(super) enum Framing {
    NewlineJson,
    ContentLength,
}

pub(super) struct Program {
    pub(super) process: ServerProcess,
    stderr: Arc<Mutex<Vec<u8>>>,
    draining: JoinHandle<()>,
}

/// Tasks do the reading and writing, so that a dropped future never leaves half a message.
pub(super) struct Pipes {
    framing: Framing,
    outgoing: Option<mpsc::UnboundedSender<Vec<u8>>>,
    incoming: mpsc::Receiver<ServerJsonRpcMessage>,
}

pub(super) fn start(
    config: &ServerConfig,
    shell: &Shell,
    framing: Framing,
) -> io::Result<(Pipes, Program)> {
    let mut command = shell.program(&config.command);
    if let Some(token) = &config.token {
        command.env("MCP_BEARER_TOKEN", token).env("MCP_AUTH_TOKEN", token);
    }
    command.args(&config.args).envs(&config.variables);
    let (process, stdin, stdout, errors) = ServerProcess::spawn(command)?;
    let ((outgoing, to_write), (received, incoming)) =
        (mpsc::unbounded_channel(), mpsc::channel(16));
    let stderr = Arc::default();
    tokio::spawn(write_all(stdin, to_write));
    tokio::spawn(read_all(stdout, received, Arc::clone(&stderr)));
    let draining = tokio::spawn(drain(errors, Arc::clone(&stderr)));
    let pipes = Pipes { framing, outgoing: Some(outgoing), incoming };
    Ok((pipes, Program { process, stderr, draining }))
}

impl Program {
    /// The end of its stderr, as a sentence that follows another.
    pub(super) fn stderr_tail(&self) -> String {
        let words = plain(&lock(&self.stderr));
        if words.trim().is_empty() { String::new() } else { format!(" It said: {}", words.trim()) }
    }

    pub(super) async fn final_stderr_tail(mut self) -> String {
        let _still_running =
            tokio::time::timeout(Duration::from_millis(200), &mut self.draining).await;
        self.stderr_tail()
    }
}

async fn write_all(mut stdin: ChildStdin, mut frames: mpsc::UnboundedReceiver<Vec<u8>>) {
    while let Some(frame) = frames.recv().await
        && stdin.write_all(&frame).await.is_ok()
    {}
}

/// Takes both framings, whichever we send.
async fn read_all(
    stdout: ChildStdout,
    received: mpsc::Sender<ServerJsonRpcMessage>,
    complaints: Arc<Mutex<Vec<u8>>>,
) -> io::Result<()> {
    let mut stdout = BufReader::new(stdout);
    let mut announced: Option<u64> = None;
    loop {
        let mut bytes = Vec::new();
        let read = (&mut stdout).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut bytes).await?;
        if read == 0 || read as u64 == MAX_MESSAGE_BYTES {
            return Ok(());
        }
        announced = content_length(&bytes).or(announced);
        // A blank line ends the headers, and the body follows.
        if let Some(length) = announced.take_if(|_| bytes.trim_ascii().is_empty()) {
            (&mut stdout).take(length.min(MAX_MESSAGE_BYTES)).read_to_end(&mut bytes).await?;
        }
        match serde_json::from_slice(&bytes) {
            Ok(message) => {
                if received.send(message).await.is_err() {
                    return Ok(());
                }
            }
            Err(error) if bytes.trim_ascii_start().starts_with(b"{") => {
                let complaint = format!("\n[a message that is not valid MCP: {error}]");
                keep(&complaints, complaint.as_bytes());
            }
            // Servers print banners and logs here too.
            Err(_) => {}
        }
    }
}

fn content_length(line: &[u8]) -> Option<u64> {
    let (name, value) = str::from_utf8(line).ok()?.split_once(':')?;
    if name.eq_ignore_ascii_case("content-length") { value.trim().parse().ok() } else { None }
}

async fn drain(mut stderr: ChildStderr, kept: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        keep(&kept, &buffer[..length]);
    }
}

fn keep(kept: &Mutex<Vec<u8>>, more: &[u8]) {
    let mut kept = lock(kept);
    kept.extend(more);
    let excess = kept.len().saturating_sub(KEPT_STDERR);
    kept.drain(..excess);
}

impl Pipes {
    fn queue(&self, message: &ClientJsonRpcMessage) -> io::Result<()> {
        let json = serde_json::to_string(message)?;
        let frame = match self.framing {
            Framing::NewlineJson => format!("{json}\n"),
            Framing::ContentLength => format!("Content-Length: {}\r\n\r\n{json}", json.len()),
        };
        let outgoing = self.outgoing.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        outgoing.send(frame.into_bytes()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.queue(&message))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outgoing = None;
        Ok(())
    }
}
