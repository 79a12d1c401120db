//! `CODEAUTO_LOG`: the start and end of each `tracing` span, appended to a file.
//!
//! The log never goes to the terminal, which belongs to the front ends. Without the variable there is
//! no subscriber, and a span costs one comparison.

use std::io;
use std::path::Path;
use std::sync::Mutex;

use codeauto_sys::fs::append_private;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::failure::Failure;

pub fn start() -> Result<(), Failure> {
    let Some(path) = std::env::var_os("CODEAUTO_LOG").filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let file = append_private(Path::new(&path))
        .map_err(|error| Failure::Usage(format!("CODEAUTO_LOG: {}: {error}", path.display())))?;
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(Mutex::new(file))
        .with_span_events(FmtSpan::NEW | FmtSpan::CLOSE)
        .with_target(false)
        // A failed write would be reported on stderr, over the TUI.
        .log_internal_errors(false);
    // Only our own crates: the HTTP, MCP and ACP libraries log headers and whole messages.
    let ours = Targets::new().with_target("codeauto", Level::TRACE);
    Ok(tracing_subscriber::registry()
        .with(ours)
        .with(lines)
        .try_init()
        .map_err(io::Error::other)?)
}
