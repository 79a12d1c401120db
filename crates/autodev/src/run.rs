//! The controller: does what [`schedule`](crate::schedule) says, and saves the state at each step.

mod baseline;
mod board;
mod commit;
mod crew;
mod decline;
mod examine;
mod finish;
mod grade;
mod held;
mod land;
mod model;
mod notify;
mod prompts;
mod queue;
mod recover;
mod trial;
mod verdict;
mod work;
mod worker;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use codeauto_core::AgentBuilder;
use codeauto_sys::fs::append_private;

pub(crate) use self::model::{Said, writable_around};
use self::recover::recover;
pub(crate) use self::recover::recover_from_crash;
use crate::bench::{Bench, Warden};
use crate::check::Checker;
use crate::detect;
use crate::error::{At, Error, Result};
use crate::git::Git;
use crate::meter::Meter;
use crate::plan::Checklist;
use crate::progress::{Position, Progress, Reporter};
use crate::report::item_views;
use crate::schedule::{self, Next};
use crate::state::{Phase, State, Status};
use crate::store::Store;

pub(crate) struct Run {
    pub(crate) state: State,
    /// `state.checklist`, parsed.
    pub(crate) checklist: Checklist,
    pub(crate) store: Store,
    /// The checkout that the work is done in.
    pub(crate) git: Git,
    pub(crate) agents: AgentBuilder,
    pub(crate) checker: Checker,
    pub(crate) meter: Meter,
    pub(crate) reporter: Reporter,
    /// The user's own checkout, which is not the run's if that has a worktree.
    pub(crate) origin: Git,
    /// For commit messages, the preferred first.
    pub(crate) formats: Vec<String>,
    /// Posted while there are workers.
    pub(crate) warden: Option<Arc<Warden>>,
}

impl Run {
    /// Works until there is nothing more that it may do. The state says how that ended.
    /// `start` is how getting ready went.
    pub(crate) async fn go(&mut self, start: Result<()>) -> Result<()> {
        let ended = match start {
            Ok(()) => self.meter.clone().beside(self.steps()).await,
            Err(error) => Err(error),
        };
        let recovered = match &ended {
            Ok(_) => Ok(()),
            Err(_) => recover(&mut self.state, &self.store, &self.git, &self.reporter, None),
        };
        let (status, reason) =
            ended.unwrap_or_else(|error| match (error, self.meter.why_halted()) {
                (Error::Halted, Some((status, reason))) => (status, Some(reason)),
                (Error::Halted, None) => (Status::Paused, Some("interrupted".to_owned())),
                (error, _) => (Status::Stopped, Some(error.to_string())),
            });
        self.state.end(status, reason.clone());
        let saved = recovered.and_then(|()| self.save());
        self.notify_of_end().await?;
        // On a full disk, say. The next start finds what a crash would have left.
        saved.map_err(|error| Error::Failed(format!(
            "the run has ended ({}), and cannot clear up: {error}\nMend that, and run the same command again.",
            reason.unwrap_or_else(|| status.to_string())
        )))
    }

    async fn steps(&mut self) -> Result<(Status, Option<String>)> {
        loop {
            self.make_sure_of_copies().await?;
            self.learn_new_commands()?;
            match schedule::next(&self.state, &self.checklist) {
                Next::Baseline => self.take_baseline().await?,
                Next::Land(item) => self.land_offer(&item).await?,
                Next::Work(item) => self.work_on(&item).await?,
                Next::Delegate => {
                    if let Some(reason) = self.delegate().await? {
                        return self.stop(reason).await;
                    }
                }
                Next::Finish => {
                    let obstacle = self.finish().await?;
                    return Ok((
                        if obstacle.is_some() { Status::Stopped } else { Status::Completed },
                        obstacle,
                    ));
                }
                Next::Stop(reason) => return self.stop(reason).await,
            }
        }
    }

    /// An item may have given the project a command that boxes were waiting for, such as its linter.
    fn learn_new_commands(&mut self) -> Result<()> {
        let known = &mut self.state.reading.commands;
        let before = known.len();
        for (tool, command) in
            detect::commands(&self.checker.workspace, self.state.verify_command.as_deref())
        {
            known.entry(tool).or_insert(command);
        }
        if known.len() > before {
            self.checklist = self.state.parsed_checklist()?;
        }
        Ok(())
    }

    /// Leaves nothing of a run that has done no work. `start` is the branch that the user was on.
    pub(crate) fn dismantle(&mut self, start: Option<&str>) -> Result<()> {
        recover(&mut self.state, &self.store, &self.git, &self.reporter, None)?;
        if self.state.worktree.is_some() {
            worker::remove_checkout(&self.origin, &self.git.root)?;
        } else if self.git.branch().as_ref() == Some(&self.state.branch) {
            match start {
                Some(branch) => self.git.run(&["switch", branch])?,
                None => self.git.run(&["switch", "--detach", &self.state.start_commit])?,
            };
        }
        self.origin
            .run(&["update-ref", "-d", &format!("refs/heads/{}", self.state.branch)])
            .map(drop)
    }

    async fn stop(&mut self, reason: String) -> Result<(Status, Option<String>)> {
        self.write_docs(Some(&reason)).await?;
        Ok((Status::Stopped, Some(reason)))
    }

    pub(crate) fn enter(&mut self, phase: Phase) -> Result<()> {
        self.state.phase = Some(phase);
        self.show_position();
        self.save()
    }

    fn show_position(&self) {
        let total = self.checklist.items.len();
        let item = self.state.current_item.clone().unwrap_or_default();
        let done = self.checklist.items.iter().filter(|item| item.done).count();
        self.reporter.send(Progress::Position(Position {
            done,
            total,
            phase: self.state.phase.map(|phase| phase.to_string()).unwrap_or_default(),
            item,
            items: item_views(&self.state, &self.checklist),
        }));
    }

    /// Adds to the log of the item in hand.
    fn log(&self, text: &str) -> Result<()> {
        let Some(item) = &self.state.current_item else { return Ok(()) };
        let path = self.store.log_of(&self.state, item);
        let phase = self.state.phase.map(|phase| phase.to_string()).unwrap_or_default();
        let entry =
            format!("[{} {phase}] {}\n\n", jiff::Zoned::now().strftime("%T"), text.trim_end());
        append_private(&path).and_then(|mut log| log.write_all(entry.as_bytes())).at(&path)
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        self.state.used = self.meter.used();
        self.store.save(&self.state)
    }

    pub(crate) fn set_up_bench(&self) -> Result<Bench> {
        for offence in
            self.warden.as_ref().map(|warden| warden.put_back()).transpose()?.unwrap_or_default()
        {
            self.reporter.warn(format!("A worker went too far. {offence} That was undone."));
        }
        Bench::set_up(&self.git, &self.store, &self.state)
    }

    pub(crate) fn checklist_file(&self) -> PathBuf {
        self.git.root.join(self.state.checklist_path())
    }

    pub(crate) fn set_checklist(&mut self, checklist: Checklist) {
        self.state.set_checklist(&checklist);
        self.checklist = checklist;
    }
}
