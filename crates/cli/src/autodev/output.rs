//! What the commands print.

use codeauto_autodev::Reporter;
use serde_json::Value;

use super::view::View;
use crate::console;
use crate::failure::{Exit, Failure};

pub(super) fn printing() -> Reporter {
    Reporter::new(|progress| View::default().show(progress))
}

pub(super) fn print(as_json: bool, value: &Value, text: &str) -> Result<Exit, Failure> {
    match if as_json { console::print_json(value) } else { console::say(text) } {
        // A reader that has gone must not turn a failure into a success.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Done),
    }
}
