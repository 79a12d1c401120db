//! The signals that a full-screen program or a long run has to handle itself.

/// Resolves when the process is told to end, or its terminal has gone.
pub async fn termination() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        if let (Ok(mut terminate), Ok(mut hang_up), Ok(mut quit)) = (
            signal(SignalKind::terminate()),
            signal(SignalKind::hangup()),
            signal(SignalKind::quit()),
        ) {
            return tokio::select! {
                _ = terminate.recv() => {}
                _ = hang_up.recv() => {}
                _ = quit.recv() => {}
                _ = tokio::signal::ctrl_c() => {}
            };
        }
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

/// From now on, the process outlasts its terminal. This resolves when that has gone.
#[allow(clippy::manual_async_fn, reason = "it has to listen before it is first polled")]
pub fn hang_up() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let listener = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup());
    async {
        #[cfg(unix)]
        if let Ok(mut listener) = listener {
            listener.recv().await;
            return;
        }
        std::future::pending().await
    }
}

/// What Ctrl+Z does. Returns when the shell continues the process, and at once where there is no job control.
pub fn suspend() -> std::io::Result<()> {
    #[cfg(unix)]
    rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
    Ok(())
}
