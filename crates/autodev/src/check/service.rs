//! One service of a workspace, from its start until it is ready.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::Duration;

use codeauto_core::internal::shell::{Capture, Shell, describe};
use codeauto_sys::process::ProcessTree;
use tokio::time::{sleep, timeout};

use crate::app::Service;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// For one that was killed a moment ago to give up its port, and for one that is stopped to end.
const GRACE: Duration = Duration::from_secs(1);
const MAX_LOG_LINES: usize = 40;
const MAX_STARTUP_LINES: usize = 5;

/// Where and how the commands of a service run.
pub(super) struct Surroundings<'a> {
    pub(super) shell: &'a Shell,
    pub(super) workspace: &'a Path,
    pub(super) variables: Vec<(String, OsString)>,
}

pub(super) struct Process {
    name: String,
    /// `None` until it is started.
    tree: Option<ProcessTree>,
    log: Capture,
    /// What it had printed when it was ready. Most of that explains no later failure.
    startup_log: String,
}

impl Surroundings<'_> {
    fn spawn(&self, script: &str, log: &Capture) -> io::Result<ProcessTree> {
        let mut command = self.shell.command(script, self.workspace)?;
        command.envs(self.variables.iter().cloned());
        let log = log.clone();
        let mask = self.shell.mask.clone();
        ProcessTree::spawn(command, move |bytes| log.push(&mask.apply_to_bytes(bytes)))
    }

    fn is_served(&self, port: u16) -> bool {
        self.shell.sandbox.connect(port).is_ok()
    }
}

impl Process {
    /// `spill` takes a log that is too long to keep in memory.
    pub(super) fn new(service: &Service, spill: &Path) -> Self {
        Self {
            name: service.name.clone(),
            tree: None,
            log: Capture::new(spill.to_owned()),
            startup_log: String::new(),
        }
    }

    /// Returns once it is ready and seeded. The error is a sentence.
    pub(super) async fn start(
        &mut self,
        service: &Service,
        place: &Surroundings<'_>,
        limit: Duration,
    ) -> Result<(), String> {
        let mut awaited = String::new();
        let problem = match timeout(limit, self.get_ready(service, place, &mut awaited)).await {
            Ok(Ok(())) => {
                self.startup_log = self.log.text();
                return Ok(());
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("is not ready after {limit:?}: {awaited}"),
        };
        Err(format!("the service {} {problem}", self.name))
    }

    /// It keeps in `awaited` what it is waiting for.
    async fn get_ready(
        &mut self,
        service: &Service,
        place: &Surroundings<'_>,
        awaited: &mut String,
    ) -> io::Result<()> {
        let cannot_start = |error| io::Error::other(format!("cannot be started: {error}"));
        // Whatever has the port would answer in the place of the code that is being judged.
        if let Some(port) = service.port()
            && place.is_served(port)
        {
            sleep(GRACE).await;
            if place.is_served(port) {
                return Err(io::Error::other(format!(
                    "cannot have port {port}, which another program uses"
                )));
            }
        }
        let tree =
            self.tree.insert(place.spawn(&service.command, &self.log).map_err(cannot_start)?);
        loop {
            // One that has exited with 0 may have left a daemon.
            if let Some(status) = tree.exit_status()?.filter(|status| !status.success()) {
                tree.wait().await?;
                return Err(io::Error::other(format!("has ended ({})", describe(status))));
            }
            if let Some(port) = service.port()
                && !place.is_served(port)
            {
                *awaited = format!("nothing listens on port {port}");
            } else if let Some(ready) = &service.ready {
                *awaited = format!("`{ready}` does not pass");
                let mut command = place.shell.command(ready, place.workspace)?;
                command.envs(place.variables.iter().cloned());
                if ProcessTree::spawn(command, |_| {})?.wait().await?.success() {
                    break;
                }
            } else {
                break;
            }
            sleep(POLL_INTERVAL).await;
        }
        let Some(seed) = &service.seed else { return Ok(()) };
        *awaited = format!("`{seed}` has not ended");
        match place.spawn(seed, &self.log).map_err(cannot_start)?.wait().await? {
            status if status.success() => Ok(()),
            status => Err(io::Error::other(format!(
                "could not be seeded: `{seed}` has failed ({})",
                describe(status)
            ))),
        }
    }

    /// The end of what it has printed, with a heading. Empty if it has printed nothing.
    pub(super) fn log(&self) -> String {
        let text = self.log.text();
        let later = text.strip_prefix(&self.startup_log).unwrap_or(&text);
        let shown = MAX_LOG_LINES.min(later.lines().count() + MAX_STARTUP_LINES);
        let lines = Vec::from_iter(text.trim().lines());
        match &lines[lines.len().saturating_sub(shown)..] {
            [] => String::new(),
            last => format!("\nThe log of the service {} ends:\n{}", self.name, last.join("\n")),
        }
    }

    pub(super) async fn stop(self) {
        if let Some(tree) = self.tree {
            tree.stop(GRACE).await;
        }
    }
}
