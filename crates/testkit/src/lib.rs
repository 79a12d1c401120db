//! What codeauto's tests stand on: a strict model server, scratch projects, a terminal and a fuzzer.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "in a test, a failure is a panic"
)]

mod fuzz;
mod layers;
mod project;
mod server;
mod site;
mod terminal;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use fuzz::{fuzz, seeded};
pub use layers::{assert_layers, assert_no_cycles};
pub use project::{Output, Project, seal_works};
pub use serde_json::{Value, json};
pub use server::{Reply, Request, Server, Wire, call, say, verdict};
pub use site::Site;
pub use terminal::Terminal;

/// Only a hung test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// The README and the pages under `docs/`, each with its path.
pub fn manual() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs
        .chain(
            ["README", "README.ko", "README.zh", "CHANGELOG", "CONTRIBUTING", "benches/README"]
                .map(|name| root.join(format!("{name}.md"))),
        )
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Asserts that `text` holds each of `parts`.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

/// Asserts that `written` has every key of `stored` with the same value. It may have more keys.
#[track_caller]
pub fn assert_keeps(stored: &Value, written: &Value) {
    match (stored, written) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                assert_keeps(value, new.get(key).unwrap_or_else(|| panic!("{key} is lost")));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (old, new) in old.iter().zip(new) {
                assert_keeps(old, new);
            }
        }
        _ => assert_eq!(stored, written),
    }
}
