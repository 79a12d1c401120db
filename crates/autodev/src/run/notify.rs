//! `--notify`: tells a command of the user's what needs their attention. The JSON is a released interface.

use std::time::Duration;

use codeauto_core::shell::describe;
use codeauto_core::text::one_line;
use codeauto_sys::process::exchange;
use serde_json::{Value, json};

use super::Run;
use crate::error::Result;
use crate::report::Report;
use crate::state::{Outcome, Parked};

const PATIENCE: Duration = Duration::from_secs(30);

impl Run {
    pub(super) async fn notify_of_parking(&self, outcome: &Outcome, parked: &Parked) {
        let item = json!({
            "id": outcome.id, "text": outcome.text, "cause": parked.cause,
            "question": parked.question, "kept_at": parked.kept_at,
        });
        self.notify(json!({"event": "parked", "branch": self.state.branch, "item": item})).await;
    }

    pub(super) async fn notify_of_end(&self) -> Result<()> {
        if self.state.notify.is_some() {
            let report = Report::of(&self.state, &self.git)?;
            self.notify(json!({"event": "ended", "branch": self.state.branch, "report": report}))
                .await;
        }
        Ok(())
    }

    /// A message that cannot be sent takes nothing from the work, so it is only a warning.
    async fn notify(&self, event: Value) {
        let Some(script) = &self.state.notify else { return };
        let sending = async {
            let command =
                self.checker.shell.without_sandbox().command(script, &self.origin.workspace())?;
            exchange(command, format!("{event}\n").as_bytes(), PATIENCE).await
        };
        let failure = match sending.await {
            Ok(output) if output.status.success() => return,
            Ok(output) => {
                format!("{}. {}", describe(output.status), String::from_utf8_lossy(&output.stderr))
            }
            Err(error) => error.to_string(),
        };
        self.reporter.warn(format!("--notify failed: {}", one_line(&failure, 300)));
    }
}
