//! Follows a run from another terminal, by its files.

use std::time::Duration;

use codeauto_core::ToolCall;
use codeauto_core::internal::host::Host;

use crate::control::{glance, no_run};
use crate::error::Result;
use crate::git::Git;
use crate::report::Report;
use crate::state::reporter::{Progress, Reporter};
use crate::state::store::{CALL_FILE, Store};
use crate::state::{LogReader, RunView, Status};

const INTERVAL: Duration = Duration::from_millis(250);

/// Tells `reporter` what the run's own front end is told, until the run ends.
pub async fn watch(host: &Host, reporter: &Reporter) -> Result<Report> {
    let git = Git::open(host)?;
    let store = Store::of(&git)?;
    let mut state = glance(&store)?.map_or_else(no_run, Ok)?;
    let mut log = LogReader::at_end(&store, &state)?;
    let (mut known_outcomes, mut last_call) = (state.progress.outcomes.len(), None);
    while state.progress.status == Status::Running {
        reporter.send(Progress::View(Box::new(RunView::new(&state))));
        tokio::time::sleep(INTERVAL).await;
        // The file may be half written, and is then read again.
        if let Ok(Some(call)) = store.read::<ToolCall>(CALL_FILE)
            && last_call.replace(call.id.clone()).as_ref() != Some(&call.id)
        {
            reporter.send(Progress::Calling(call));
        }
        state = glance(&store)?.unwrap_or(state);
        for line in log.headlines()? {
            reporter.note(format!("  {line}"));
        }
        for outcome in state.progress.outcomes.iter().skip(known_outcomes) {
            reporter.conclude(outcome);
        }
        known_outcomes = state.progress.outcomes.len();
    }
    Ok(Report::new(&state, &git))
}
