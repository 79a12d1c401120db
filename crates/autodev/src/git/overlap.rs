//! Much of a call to git is the wait for a process, so two that need nothing of each other overlap.

use std::panic::resume_unwind;

use crate::error::Result;

/// Runs the two side by side. Neither is cut short if the other fails.
pub(crate) fn both<A: Send, B>(
    one: impl FnOnce() -> Result<A> + Send,
    other: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let thread = scope.spawn(one);
        let second = other();
        let first = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        Ok((first?, second?))
    })
}
