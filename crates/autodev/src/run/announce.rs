//! Turns a run's events into what the screen shows and what `--notify` is told. The JSON is a released
//! interface.

use std::path::PathBuf;
use std::time::Duration;

use codeauto_core::internal::shell::{Shell, describe};
use codeauto_core::internal::text::one_line;
use codeauto_sys::process::exchange;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinHandle;

use super::context::RunContext;
use crate::error::Result;
use crate::report::{Hold, RunView};
use crate::reporter::{Progress, Reporter, Tone};
use crate::state::{Effect, RunEvent, State};

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);

/// The task that this returns ends when the run has, and the last notification is sent.
pub(super) fn listen(cx: &RunContext) -> Result<JoinHandle<()>> {
    let (sender, notifications) = unbounded_channel();
    let mut sender = Some(sender);
    let reporter = cx.reporter.clone();
    let meter = cx.meter.clone();
    let counter = move || (meter.used(), meter.spend_by_model());
    cx.journal.attach(counter, move |event, state| {
        show(event, state, &reporter);
        if let (Some(sender), Some(notification)) = (&sender, notification(event, state)) {
            // Without `--notify` nobody listens.
            drop(sender.send(notification));
        }
        if let RunEvent::Ended { .. } = event {
            sender = None;
        }
    });
    let shell = cx.builder.survey()?.1.without_sandbox();
    let folder = cx.origin().git.workspace();
    let script = cx.config.notify.clone();
    Ok(tokio::spawn(notify(script, notifications, shell, folder, cx.reporter.clone())))
}

fn show(event: &RunEvent, state: &State, reporter: &Reporter) {
    let concluded = match event {
        RunEvent::Entered { .. } => {
            return reporter.send(Progress::View(Box::new(RunView::new(state))));
        }
        RunEvent::Waiting { id, .. } => {
            let title = state.title_of(id);
            return reporter
                .note(format!("… {title} (its tests wait until a later item turns them green)"));
        }
        RunEvent::LeftToPerson { id, .. } => {
            return reporter.tell(Tone::Held, format!("? for a person: {}", state.title_of(id)));
        }
        RunEvent::Postponed { id, .. } => {
            let title = state.title_of(id);
            return reporter
                .note(format!("… {title} (it only checks, so it waits for the work before it)"));
        }
        RunEvent::Landed { effect: Effect::Ticks { id, with, .. }, .. } => {
            Vec::from_iter(with.iter().chain([id]))
        }
        RunEvent::Parked { id, .. } => vec![id],
        _ => return,
    };
    for record in concluded.into_iter().filter_map(|id| state.items.get(id)) {
        reporter.conclude(record);
    }
}

fn notification(event: &RunEvent, state: &State) -> Option<Value> {
    let branch = &state.location.branch;
    match event {
        RunEvent::Parked { id, why, attempt, .. } => {
            let item = json!({
                "id": id, "text": state.title_of(id), "cause": why.cause(),
                "question": why.question(), "kept_at": attempt, "held": Hold::of(why),
            });
            Some(json!({"event": "parked", "branch": branch, "item": item}))
        }
        RunEvent::Ended { .. } => {
            Some(json!({"event": "ended", "branch": branch, "report": RunView::new(state)}))
        }
        _ => None,
    }
}

/// A message that cannot be sent takes nothing from the work, so it is only a warning.
async fn notify(
    script: Option<String>,
    mut notifications: UnboundedReceiver<Value>,
    shell: Shell,
    folder: PathBuf,
    reporter: Reporter,
) {
    let Some(script) = script else { return };
    while let Some(notification) = notifications.recv().await {
        let sending = async {
            let line = format!("{notification}\n");
            exchange(shell.command(&script, &folder)?, line.as_bytes(), NOTIFY_TIMEOUT).await
        };
        let failure = match sending.await {
            Ok(output) if output.status.success() => continue,
            Ok(output) => {
                format!("{}. {}", describe(output.status), String::from_utf8_lossy(&output.stderr))
            }
            Err(error) => error.to_string(),
        };
        reporter.warn(format!("--notify failed: {}", one_line(&failure, 300)));
    }
}
