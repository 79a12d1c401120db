//! Running a piece of the agent's work while listening to its events and for Ctrl+C.

use std::pin::pin;

use codeauto_core::{Agent, AgentBuilder, CancellationToken, Event};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::console;
use crate::failure::Failure;

/// Builds the agent, and prints what it has to warn of.
pub fn listen(builder: AgentBuilder) -> Result<(Agent, UnboundedReceiver<Event>), Failure> {
    let (sender, mut events) = unbounded_channel();
    let agent = builder.on_event(move |event| drop(sender.send(event))).build();
    while let Ok(Event::Warning(warning)) = events.try_recv() {
        console::warn(&warning);
    }
    Ok((agent?, events))
}

/// Runs `work`, which waits while `on_event` handles an event. Ctrl+C cancels `cancel`.
pub async fn drive<T, E>(
    work: impl Future<Output = T>,
    cancel: &CancellationToken,
    events: &mut UnboundedReceiver<E>,
    mut on_event: impl AsyncFnMut(E) -> Result<(), Failure>,
) -> Result<T, Failure> {
    let mut driven = pin!(async {
        let mut work = pin!(work);
        let done = loop {
            tokio::select! {
                biased;
                // After Ctrl+C an event is still shown, but no answer to it is waited for.
                Some(event) = events.recv() => tokio::select! {
                    biased;
                    handled = on_event(event) => handled?,
                    () = cancel.cancelled() => {}
                },
                done = &mut work => break done,
            }
        };
        while let Ok(event) = events.try_recv() {
            on_event(event).await?;
        }
        Ok(done)
    });
    tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c() => cancel.cancel(),
        done = &mut driven => return done,
    }
    driven.await
}
