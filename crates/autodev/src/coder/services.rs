//! The services in a workspace while a model works there, and the tool with which it restarts them.

use std::sync::Arc;

use codeauto_core::internal::text::fenced;
use codeauto_core::{Effect, Tool, ToolContext, ToolError, ToolOutput};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::app::SERVICES_FILE;
use crate::check::{Running, ServiceStarter};

/// Clones share the services.
#[derive(Clone)]
pub(crate) struct LiveServices {
    starter: ServiceStarter,
    running: Arc<Mutex<Running>>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// Start them anew from the files as they are now, with empty data.
    #[serde(default)]
    restart: bool,
}

impl LiveServices {
    /// None runs yet.
    pub(crate) fn new(starter: ServiceStarter) -> Self {
        Self { starter, running: Arc::default() }
    }

    /// Returns what a model should know of them, unless the project has none.
    pub(crate) async fn restart(&self) -> Option<String> {
        self.stop().await;
        let mut running = self.running.lock().await;
        *running = self.starter.start().await;
        match &running.problem {
            Some(problem) => {
                Some(format!("They are not ready: {problem}.\n{}", fenced(running.logs().trim())))
            }
            None => addresses(&running),
        }
    }

    pub(crate) async fn stop(&self) {
        let running = std::mem::take(&mut *self.running.lock().await);
        running.stop().await;
    }
}

fn addresses(running: &Running) -> Option<String> {
    let described = running.services.all.iter().map(|service| match &service.url {
        Some(url) => format!("{} at {url}", service.name),
        None => service.name.clone(),
    });
    let all = Vec::from_iter(described);
    (!all.is_empty()).then(|| format!("These are running: {}.", all.join(", ")))
}

impl Tool for LiveServices {
    type Args = Args;

    fn name(&self) -> &str {
        "services"
    }

    fn description(&self) -> &str {
        "Read the logs of the project's services, or restart them after a change."
    }

    /// They are what the checks run anyway. The effect keeps the call from overlapping with others.
    fn effects(&self, _: &Args) -> Vec<Effect> {
        vec![Effect::Other]
    }

    async fn run(&self, args: Args, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        if args.restart {
            return Ok(self
                .restart()
                .await
                .ok_or(format!("{SERVICES_FILE} names no service."))?
                .into());
        }
        let running = self.running.lock().await;
        let state = running.problem.clone().or(addresses(&running));
        let state = state.ok_or("None is running. Pass restart to start them.")?;
        Ok(format!("{state}\n{}", fenced(running.logs().trim())).into())
    }
}
