//! What differs between operating systems: process trees, the sandbox, safe writes and locks.
//!
//! This crate is internal to codeauto, and the only one with `unsafe` or platform conditions.

pub mod awake;
pub mod fs;
pub mod names;
pub mod process;
pub mod sandbox;
pub mod signals;
pub mod worktree;

use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

/// Locks a mutex whose data stays usable even if another thread panicked while holding it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Like `map`, on all cores. A short list starts no thread, and no pool stays behind.
pub fn map_in_parallel<T: Sync, U: Send>(items: &[T], map: impl Fn(&T) -> U + Sync) -> Vec<U> {
    const MIN_ITEMS_PER_THREAD: usize = 256;
    let map_all = |items: &[T]| items.iter().map(&map).collect::<Vec<_>>();
    if items.len() <= MIN_ITEMS_PER_THREAD {
        return map_all(items);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(cores).max(MIN_ITEMS_PER_THREAD));
        let workers: Vec<_> = shares.map(|share| scope.spawn(move || map_all(share))).collect();
        let results = workers.into_iter().map(|worker| worker.join());
        results.flat_map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

pub fn is_root() -> bool {
    #[cfg(unix)]
    return rustix::process::geteuid().is_root();
    #[cfg(not(unix))]
    return false;
}

/// Eight random hexadecimal digits.
pub fn short_id() -> String {
    format!("{:08x}", fastrand::u32(..))
}

/// The program that opens a web address in the user's browser.
pub const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else if cfg!(windows) {
    "explorer"
} else {
    "xdg-open"
};

#[cfg(test)]
mod tests {
    #[test]
    fn a_parallel_map_keeps_the_order() {
        for length in [0, 256, 257, 5_001] {
            let numbers: Vec<_> = (0..length).collect();
            assert!(super::map_in_parallel(&numbers, |n| n + 1).into_iter().eq(1..=length));
        }
    }
}
