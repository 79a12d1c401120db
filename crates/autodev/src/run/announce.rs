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

use super::RunContext;
use crate::checkout::Checkout;
use crate::state::reporter::{Progress, Reporter};
use crate::state::{RunEvent, RunView, State};

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);

/// The task that this returns ends when the run has, and the last notification is sent.
pub(super) fn listen(cx: &RunContext, checkout: &Checkout) -> JoinHandle<()> {
    let (sender, notifications) = unbounded_channel();
    let (reporter, mut sender) = (cx.reporter.clone(), Some(sender));
    cx.journal.attach(cx.meter.clone(), move |event, state| {
        show(event, state, &reporter);
        if let (Some(sender), Some(notification)) = (&sender, notification(event, state)) {
            // Without `--notify` nobody listens.
            drop(sender.send(notification));
        }
        if let RunEvent::Ended { .. } = event {
            sender = None;
        }
    });
    let (shell, folder) = (checkout.checker.shell.without_sandbox(), cx.origin.workspace());
    tokio::spawn(notify(
        cx.config.notify.clone(),
        notifications,
        shell,
        folder,
        cx.reporter.clone(),
    ))
}

fn show(event: &RunEvent, state: &State, reporter: &Reporter) {
    match event {
        RunEvent::Entered { .. } => reporter.send(Progress::View(Box::new(RunView::new(state)))),
        RunEvent::Waiting { tests } => {
            reporter.note(format!(
                "… {} (its tests wait until a later item turns them green)",
                tests.text
            ));
        }
        RunEvent::Landed { commit } => {
            for (outcome, landed) in state.progress.landed() {
                if landed.commit == *commit {
                    reporter.conclude(outcome);
                }
            }
        }
        RunEvent::Parked { outcome } => reporter.conclude(outcome),
        _ => {}
    }
}

fn notification(event: &RunEvent, state: &State) -> Option<Value> {
    let branch = &state.location.branch;
    match event {
        RunEvent::Parked { outcome } => {
            let parked = outcome.parked()?;
            let item = json!({
                "id": outcome.id, "text": outcome.text, "cause": parked.cause,
                "question": parked.question, "kept_at": parked.kept_at, "held": parked.held,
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
