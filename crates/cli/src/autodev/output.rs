//! What the commands print.

use codeauto_autodev::{self as autodev, Report, Reporter};
use codeauto_core::internal::host::Host;
use serde_json::Value;

use super::view::View;
use crate::console;
use crate::failure::{Exit, Failure};

pub(super) const NO_RUN: &str = "There is no goal, and there has been no run in this checkout.";

pub(super) fn status(host: &Host, branch: Option<&str>) -> Result<String, Failure> {
    let summaries = Vec::from_iter(autodev::status(host, branch)?.iter().map(Report::summary));
    Ok(if summaries.is_empty() { NO_RUN.to_owned() } else { summaries.join("\n\n") })
}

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
