//! Runs all the services that a workspace's files name, for as long as one check, walk or turn takes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use codeauto_core::internal::shell::Shell;
use codeauto_sys::process::Mark;
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard};

use super::service::{Process, Surroundings};
use crate::app::Services;

/// An empty folder for a service, such as a database, which is removed when that ends.
const DATA_VARIABLE: &str = "SERVICE_DATA";

/// Workspaces without a loopback of their own share the machine's ports, so they take turns.
static MACHINES_PORTS: Mutex<()> = Mutex::const_new(());

/// Starts the services of one workspace.
#[derive(Clone)]
pub(crate) struct ServiceStarter {
    pub(super) shell: Shell,
    pub(super) workspace: PathBuf,
    pub(super) variables: Vec<(&'static str, OsString)>,
    pub(super) mark: Mark,
    /// No service gets longer than this.
    pub(super) timeout: Duration,
}

/// Dropping it kills them.
#[derive(Default)]
pub(crate) struct Running {
    pub(crate) services: Services,
    /// Why they are not all ready, as a sentence without its capital and its full stop.
    pub(crate) problem: Option<String>,
    processes: Vec<Process>,
    data: Option<TempDir>,
    /// Finds the daemons that have left their process tree.
    mark: Option<Mark>,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl ServiceStarter {
    /// It goes by the files as they are now.
    pub(crate) async fn start(&self) -> Running {
        let mut running = Running::default();
        running.problem = self.try_start(&mut running).await.err();
        running
    }

    async fn try_start(&self, running: &mut Running) -> Result<(), String> {
        running.services = Services::in_folder(&self.workspace)?;
        if running.services.all.is_empty() {
            return Ok(());
        }
        if !self.shell.sandbox.seal().is_some_and(|seal| seal.is_whole()) {
            running._turn = Some(MACHINES_PORTS.lock().await);
        }
        running.mark = Some(self.mark);
        let data = running
            .data
            .insert(tempfile::tempdir().map_err(|error| error.to_string())?)
            .path()
            .to_owned();
        let shell = self.shell.writing(&data).marking(Some(self.mark));
        for (index, service) in running.services.all.iter().enumerate() {
            let folder = data.join(index.to_string());
            fs_err::create_dir(&folder).map_err(|error| error.to_string())?;
            let mut variables = Vec::from_iter(
                self.variables.iter().map(|(name, it)| (name.to_string(), it.clone())),
            );
            variables.extend(
                running.services.variables().into_iter().map(|(name, it)| (name, it.into())),
            );
            variables
                .extend(service.port().map(|port| ("PORT".to_owned(), port.to_string().into())));
            variables.push((DATA_VARIABLE.to_owned(), folder.into()));
            // Python would keep its log in a buffer.
            variables.push(("PYTHONUNBUFFERED".to_owned(), "1".into()));
            let place = Surroundings { shell: &shell, workspace: &self.workspace, variables };
            let process = running
                .processes
                .push_mut(Process::new(service, &data.join(format!("{index}.log"))));
            process.start(service, &place, service.timeout().min(self.timeout)).await?;
        }
        Ok(())
    }
}

impl Running {
    /// Each begins with a line break.
    pub(crate) fn logs(&self) -> String {
        self.processes.iter().map(Process::log).collect()
    }

    /// The last goes first, because it may use the others.
    pub(crate) async fn stop(mut self) {
        while let Some(process) = self.processes.pop() {
            process.stop().await;
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mark) = self.mark {
            mark.end_all();
        }
    }
}
