//! Git is called synchronously, and may take long. So a run, each of its workers and an audit have a
//! thread of their own, and the front end's runtime stays free for the screen, Ctrl+C and all I/O.

use codeauto_core::CancellationToken;
use tokio::runtime::Handle;
use tokio::task::{JoinError, spawn_blocking};

use crate::error::{Error, Result};
use crate::reporter::Reporter;

/// Turns async work into a job for a blocking thread. The current runtime drives its timers and I/O.
pub(crate) fn blocking<T>(work: impl AsyncFnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    let runtime = Handle::current();
    move || runtime.block_on(work())
}

/// Runs `work` to its end. An interrupt is acknowledged at once, but never cuts a step of git's short.
pub(crate) async fn on_own_thread<T: Send + 'static>(
    reporter: Reporter,
    interrupt: &CancellationToken,
    work: impl AsyncFnOnce(Reporter, CancellationToken) -> Result<T> + Send + 'static,
) -> Result<T> {
    let front_end = reporter.clone();
    let stop = interrupt.child_token();
    // If nobody waits for the work any more, it has to stop too.
    let _stop_on_drop = stop.clone().drop_guard();
    let mut thread = spawn_blocking(blocking(async move || work(reporter, stop).await));
    if let Some(ended) = interrupt.run_until_cancelled(&mut thread).await {
        return ended?;
    }
    front_end.note("Interrupted. Stopping as soon as it is safe to.");
    thread.await?
}

impl From<JoinError> for Error {
    fn from(error: JoinError) -> Self {
        Self::Failed(format!("a thread of autodev has ended unexpectedly: {error}"))
    }
}
