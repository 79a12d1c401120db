//! What differs between operating systems: process trees, the sandbox, safe writes and locks.
//!
//! This crate is internal to codeauto, and the only one with `unsafe` or platform conditions.

pub mod fs;
pub mod process;
pub mod sandbox;
pub mod signals;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose data stays usable even if another thread panicked while holding it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
