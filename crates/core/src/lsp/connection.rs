//! JSON-RPC with a language server, over its standard streams.

use std::collections::BTreeSet;
use std::io;
use std::process::Command;
use std::time::Duration;

use codeauto_sys::process::ServerProcess;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::errors::Errors;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// A server that has said nothing for this long, and reports no work, is taken to be done.
const QUIET_TIME: Duration = Duration::from_millis(250);

pub(super) struct Connection {
    _process: ServerProcess,
    input: ChildStdin,
    messages: UnboundedReceiver<Value>,
    last_id: u64,
    /// The tokens of the work that it has begun and not ended.
    work: BTreeSet<String>,
    pub(super) errors: Errors,
    /// It has published errors, or their absence, since this was last cleared.
    pub(super) has_published: bool,
}

impl Connection {
    pub(super) fn open(command: Command, errors: Errors) -> io::Result<Self> {
        let (_process, input, output, mut log) = ServerProcess::spawn(command)?;
        let (sender, messages) = unbounded_channel();
        tokio::spawn(read_messages(BufReader::new(output), sender));
        tokio::spawn(async move { tokio::io::copy(&mut log, &mut tokio::io::sink()).await });
        Ok(Self {
            _process,
            input,
            messages,
            last_id: 0,
            work: BTreeSet::new(),
            errors,
            has_published: false,
        })
    }

    pub(super) async fn notify(&mut self, method: &str, params: Value) -> io::Result<()> {
        self.send(json!({"method": method, "params": params})).await
    }

    /// The inner error is the server's refusal.
    pub(super) async fn request(
        &mut self,
        method: &str,
        params: Value,
    ) -> io::Result<Result<Value, String>> {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params})).await?;
        loop {
            let mut message = self.receive().await?;
            if message["id"] == self.last_id && message["method"].is_null() {
                let refusal = message["error"]["message"].as_str().map(str::to_owned);
                return Ok(refusal.map_or(Ok(message["result"].take()), Err));
            }
            self.handle(&message).await?;
        }
    }

    /// Waits until it is done. If it `is_to_publish`, that is not before it has, or before `limit`.
    pub(super) async fn settle(&mut self, is_to_publish: bool, limit: Duration) -> io::Result<()> {
        loop {
            let is_busy = !self.work.is_empty() || (is_to_publish && !self.has_published);
            match tokio::time::timeout(if is_busy { limit } else { QUIET_TIME }, self.receive())
                .await
            {
                Ok(message) => self.handle(&message?).await?,
                Err(_) => return Ok(()),
            }
        }
    }

    /// Nothing is lost if this is cancelled.
    pub(super) async fn receive(&mut self) -> io::Result<Value> {
        self.messages.recv().await.ok_or_else(|| io::Error::other("it has ended"))
    }

    pub(super) async fn handle(&mut self, message: &Value) -> io::Result<()> {
        let params = &message["params"];
        match message["method"].as_str() {
            Some("textDocument/publishDiagnostics") => {
                self.has_published = true;
                self.errors.set(&params["uri"], &params["diagnostics"]);
            }
            Some("$/progress") if params["value"]["kind"] != "report" => {
                self.note_work(params["token"].to_string(), params["value"]["kind"] == "begin");
            }
            // rust-analyzer pauses between the parts of its start.
            Some("experimental/serverStatus") => {
                self.note_work(String::new(), params["quiescent"] == false)
            }
            Some(_) if !message["id"].is_null() => {
                // It may ask for settings, of which we have none.
                let result = params["items"].as_array().map(|items| vec![Value::Null; items.len()]);
                self.send(json!({"id": message["id"], "result": result})).await?;
            }
            _ => {}
        }
        Ok(())
    }

    fn note_work(&mut self, token: String, goes_on: bool) {
        if goes_on {
            self.work.insert(token);
        } else {
            self.work.remove(&token);
        }
    }

    async fn send(&mut self, mut message: Value) -> io::Result<()> {
        message["jsonrpc"] = "2.0".into();
        let text = message.to_string();
        self.input
            .write_all(format!("Content-Length: {}\r\n\r\n{text}", text.len()).as_bytes())
            .await
    }
}

/// It ends at the first thing that is no message.
async fn read_messages(
    mut output: BufReader<ChildStdout>,
    messages: UnboundedSender<Value>,
) -> Option<()> {
    loop {
        let mut length = None;
        loop {
            let mut line = String::new();
            (&mut output).take(1_000).read_line(&mut line).await.ok()?;
            let Some((name, value)) = line.split_once(':') else { break };
            if name.eq_ignore_ascii_case("Content-Length") {
                length = value.trim().parse().ok().filter(|length| *length <= MAX_MESSAGE_BYTES);
            }
        }
        let mut body = vec![0; length?];
        output.read_exact(&mut body).await.ok()?;
        messages.send(serde_json::from_slice(&body).ok()?).ok()?;
    }
}
