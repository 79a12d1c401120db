//! A short-lived program that gets some input and gives an answer.

use std::io;
use std::pin::pin;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::{DRAIN, ProcessTree, platform};

/// Of each stream. The rest is dropped.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// Runs `command` on `input`. It is ended with all its descendants if it takes longer than
/// `timeout`, or if the future is dropped. What it leaves in the background on purpose stays.
pub async fn exchange(mut command: Command, input: &[u8], timeout: Duration) -> io::Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, family) = platform::spawn(command)?;
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(mut to_stdin), Some(from_stdout), Some(from_stderr)) = pipes else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let mut tree = ProcessTree {
        child,
        family,
        output_end: None,
        is_busy: std::sync::Arc::default(),
        spares_survivors: true,
    };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let talk = async {
        let mut streams = pin!(async {
            // A program need not read its input.
            let feed = async move { to_stdin.write_all(input).await.ok() };
            let (_, out, err) =
                tokio::join!(feed, read(from_stdout, &mut stdout), read(from_stderr, &mut stderr));
            out.and(err)
        });
        tokio::select! {
            read = &mut streams => read.and(tree.child.wait().await),
            status = tree.child.wait() => {
                tokio::time::timeout(DRAIN, streams).await.unwrap_or(Ok(())).and(status)
            }
        }
    };
    let timed_out = |_| io::Error::other(format!("it timed out after {timeout:?}"));
    let status = tokio::time::timeout(timeout, talk).await.map_err(timed_out)??;
    Ok(Output { status, stdout, stderr })
}

async fn read(mut stream: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> io::Result<()> {
    (&mut stream).take(MAX_OUTPUT_BYTES).read_to_end(bytes).await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
}
