//! The controller: does what [`schedule`](crate::schedule) says, and saves the state at each step.

mod baseline;
mod commit;
mod examine;
mod finish;
mod model;
mod prompts;
mod recover;
mod work;

use std::path::PathBuf;

use codeauto_core::AgentBuilder;

pub(crate) use self::model::Said;
use self::recover::recover;
pub(crate) use self::recover::recover_from_crash;
use crate::bench::Bench;
use crate::check::Checker;
use crate::checklist::Checklist;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::meter::Meter;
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
    /// The user's own workspace, which is not the run's if that has a worktree.
    pub(crate) origin: PathBuf,
}

impl Run {
    /// Works until there is nothing more that it may do. The state says how that ended.
    pub(crate) async fn go(&mut self) -> Result<()> {
        let ended = self.meter.clone().beside(self.steps()).await;
        let (status, reason) = match ended {
            Ok(ending) => ending,
            Err(error) => {
                recover(&mut self.state, &self.store, &self.git, &self.reporter, None)?;
                match error {
                    Error::Halted => {
                        self.meter.why_halted().map(|(status, reason)| (status, Some(reason)))
                    }
                    error => Some((Status::Stopped, Some(error.to_string()))),
                }
                .unwrap_or((Status::Paused, Some("interrupted".to_owned())))
            }
        };
        self.state.end(status, reason);
        self.save()
    }

    async fn steps(&mut self) -> Result<(Status, Option<String>)> {
        self.prepare().await?;
        loop {
            match schedule::next(&self.state, &self.checklist) {
                Next::Baseline => self.take_baseline().await?,
                Next::Work(item) => self.work_on(&item).await?,
                Next::Finish => {
                    let obstacle = self.finish().await?;
                    return Ok((
                        if obstacle.is_some() { Status::Stopped } else { Status::Completed },
                        obstacle,
                    ));
                }
                Next::Stop(reason) => {
                    self.write_docs(Some(&reason)).await?;
                    return Ok((Status::Stopped, Some(reason)));
                }
            }
        }
    }

    pub(crate) fn enter(&mut self, phase: Phase) -> Result<()> {
        self.state.phase = Some(phase);
        let total = self.checklist.items.len();
        let item = self.state.current_item.clone().unwrap_or_default();
        let done = total - self.checklist.open_items().count();
        self.reporter.send(Progress::Position(Position {
            done,
            total,
            phase: phase.to_string(),
            item,
            items: item_views(&self.state, &self.checklist),
        }));
        self.save()
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        self.state.used = self.meter.used();
        self.store.save(&self.state)
    }

    fn set_up_bench(&self) -> Result<Bench> {
        Bench::set_up(
            &self.git,
            &self.store,
            &self.state.branch,
            &self.state.head,
            &self.state.checklist_path(),
        )
    }

    pub(crate) fn checklist_file(&self) -> PathBuf {
        self.git.root.join(self.state.checklist_path())
    }

    pub(crate) fn set_checklist(&mut self, checklist: Checklist) {
        self.state.checklist.clone_from(&checklist.text);
        self.checklist = checklist;
    }
}
