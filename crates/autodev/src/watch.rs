//! Follows a run from another terminal, by its files.

use std::time::Duration;

use codeauto_core::ToolCall;
use codeauto_core::internal::host::Host;

use crate::disk;
use crate::error::Result;
use crate::git::Origin;
use crate::report::{Report, RunView};
use crate::reporter::{Progress, Reporter};
use crate::state::log::Follower;
use crate::state::{Run, Runs, State, Status};

const INTERVAL: Duration = Duration::from_millis(250);

/// Tells `reporter` what the run's own front end is told, until the run ends.
pub async fn watch(host: &Host, branch: Option<&str>, reporter: &Reporter) -> Result<Report> {
    let runs = Runs::open(Origin::open(host)?)?;
    let Run { store, mut state, .. } = runs.get(branch)?;
    let mut log = Follower::at_end(store.log_file())?;
    let mut last_call = None;
    while state.progress.status == Status::Running {
        reporter.send(Progress::View(Box::new(RunView::new(&state))));
        tokio::time::sleep(INTERVAL).await;
        // The file may be half written, and is then read again.
        if let Ok(Some(call)) = disk::read_json::<ToolCall>(&store.call_file())
            && last_call.replace(call.id.clone()).as_ref() != Some(&call.id)
        {
            reporter.send(Progress::Calling(call));
        }
        // A run that is refused at its start leaves no state.
        let Some(run) = Run::look_at(store.clone())? else { break };
        for line in log.headlines()? {
            reporter.note(format!("  {line}"));
        }
        tell_what_has_ended(&state, &run.state, reporter);
        state = run.state;
    }
    Report::new(&state, &runs)
}

fn tell_what_has_ended(before: &State, now: &State, reporter: &Reporter) {
    let known = before.items.values().map(|record| record.order).max().unwrap_or(0);
    let mut records = Vec::from_iter(now.items.values().filter(|record| record.order > known));
    records.sort_by_key(|record| record.order);
    for record in records {
        reporter.conclude(record);
    }
}
