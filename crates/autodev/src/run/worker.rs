//! A worker is a run of its own, in a checkout of its own, that offers its change and never ticks.

use std::path::Path;
use std::time::SystemTime;

use tokio::sync::mpsc::UnboundedReceiver;

use super::Run;
use super::recover::recover_checkout;
use crate::detect;
use crate::error::{Error, Result, refuse};
use crate::git::Git;
use crate::lockfiles::is_lockfile;
use crate::options::MOST_WORKERS;
use crate::plan::{Checklist, Item};
use crate::progress::{Position, Progress, Reporter};
use crate::start::checker_for;
use crate::state::{Offer, Outcome, Phase, State, WORKER_MARK};
use crate::store::{Store, remove_file, remove_folder};

pub(super) struct Assignment {
    pub(super) item: Item,
    /// The run as it stands, which is the base for the item.
    pub(super) lead: State,
}

pub(super) enum Handover {
    Offer(Offer),
    Parked(Outcome),
}

/// A worker's branch, checkout and store.
fn place(number: usize, lead: &State, git: &Git, store: &Store) -> (String, Git, Store) {
    let name = format!("{}{WORKER_MARK}{number}", lead.name());
    let root = match &lead.worktree {
        Some(worktree) => worktree.with_file_name(&name),
        None => git.place_for_worktree(&name),
    };
    (format!("{}{WORKER_MARK}{number}", lead.branch), git.at(&root), store.of_worker(number, &root))
}

impl Run {
    /// The checkout is made when the first item comes.
    pub(super) fn hire(&self, number: usize, reporter: Reporter) -> Result<Self> {
        let (branch, git, store) = place(number, &self.state, &self.git, &self.store);
        let (worktree, setup_command) = (Some(git.root.clone()), self.setup_for_copies());
        let timeout = self.checker.timeout;
        Ok(Self {
            state: State { branch, worktree, setup_command, ..State::default() },
            checklist: Checklist::default(),
            agents: self.agents.clone(),
            checker: checker_for(
                &git,
                &self.origin,
                &self.state.head,
                &self.agents,
                &self.store,
                timeout,
                &reporter,
            )?,
            meter: self.meter.for_worker(),
            origin: self.origin.clone(),
            formats: self.formats.clone(),
            warden: self.warden.clone(),
            store,
            git,
            reporter,
        })
    }

    /// Makes a worker's checkout, to see that verify passes there and tests its sources.
    pub(crate) async fn try_worker(&mut self) -> Result<()> {
        let mut worker = self.hire(1, self.reporter.clone())?;
        let tried = async {
            worker.take_over(self.state.clone(), None).await?;
            let mut bench = worker.set_up_bench()?;
            let verified = worker.verify_head(Phase::Baseline, &mut bench).await?;
            bench.unstage().and_then(|()| bench.put_away())?;
            if let Some(checked) = verified.filter(|checked| checked.failure.is_some()) {
                return refuse(format!(
                    "verify passes here, but not in a worker's checkout, which has none of your untracked files. Give a --setup that provides them, or leave out --parallel.\n{checked}"
                ));
            }
            worker.try_canary().await
        };
        let tried = tried.await;
        dismiss_workers(&mut self.state, &self.store, &self.git, &self.reporter, None).and(tried)
    }

    /// What installs the dependencies, also where the run needed nothing for its own checkout.
    pub(super) fn setup_for_copies(&self) -> Option<String> {
        self.state.setup_command.clone().or_else(|| detect::setup(&self.checker.workspace))
    }

    pub(super) async fn serve(
        mut self,
        mut assignments: UnboundedReceiver<Assignment>,
        hand_over: impl Fn(Result<Handover>),
    ) {
        while let Some(assignment) = assignments.recv().await {
            let handover = self.carry_out(assignment).await;
            self.reporter.send(Progress::Position(Position::default()));
            hand_over(handover);
        }
    }

    async fn carry_out(&mut self, Assignment { item, lead }: Assignment) -> Result<Handover> {
        self.take_over(lead, Some(item.text.clone())).await?;
        self.work_on(&item).await?;
        let parked = || self.state.outcomes.last().cloned().map(Handover::Parked);
        self.state.queue.last().cloned().map(Handover::Offer).or_else(parked).ok_or(Error::Halted)
    }

    /// Brings the worker's state and checkout to where the lead is.
    async fn take_over(&mut self, lead: State, current_item: Option<String>) -> Result<()> {
        let State { branch, worktree, setup_command, is_prepared, head, leavings, .. } =
            std::mem::take(&mut self.state);
        self.checklist = lead.parsed_checklist()?;
        self.state = State {
            branch,
            worktree,
            setup_command,
            is_prepared,
            leavings: &leavings | &lead.leavings,
            current_item,
            queue: Vec::new(),
            ..lead
        };
        if is_prepared {
            self.catch_up(&head).await?;
        }
        self.prepare().await
    }

    async fn catch_up(&mut self, old_head: &str) -> Result<()> {
        let State { branch, head, .. } = &self.state;
        self.git.run(&["checkout", "--quiet", "--force", "-B", branch, head])?;
        self.checklist.write(&self.checklist_file())?;
        if self.git.changed_paths(old_head, head)?.iter().any(|path| is_lockfile(path)) {
            self.run_setup().await?;
        }
        Ok(())
    }
}

/// Keeps what the workers had finished or begun, and removes their checkouts and branches.
pub(super) fn dismiss_workers(
    lead: &mut State,
    store: &Store,
    git: &Git,
    reporter: &Reporter,
    users_since: Option<SystemTime>,
) -> Result<()> {
    let workers = store.path("workers");
    if !workers.exists() {
        return Ok(());
    }
    let numbers = (1..=MOST_WORKERS).filter(|number| workers.join(number.to_string()).exists());
    for number in numbers {
        let (branch, checkout, own_store) = place(number, lead, git, store);
        if let Some(mut state) = own_store.load()?.filter(|state| state.branch == branch) {
            if checkout.root.join(".git").exists() {
                recover_checkout(&mut state, &own_store, &checkout, reporter, users_since)?;
            }
            lead.queue
                .extend(state.queue.into_iter().filter(|offer| lead.in_hand.remove(&offer.id)));
            store.save(lead)?;
        }
        remove_checkout(git, &checkout.root)?;
        remove_file(&git.path_of(&format!("refs/heads/{branch}.lock"))?)?;
        git.run(&["update-ref", "-d", &format!("refs/heads/{branch}")])?;
    }
    let unfinished = std::mem::take(&mut lead.in_hand).len() as u32;
    lead.iteration = lead.iteration.saturating_sub(unfinished);
    store.save(lead)?;
    remove_folder(&workers)
}

pub(super) fn remove_checkout(git: &Git, root: &Path) -> Result<()> {
    remove_folder(root)?;
    // This fails while the project has other checkouts there.
    root.parent().map(std::fs::remove_dir);
    // This fails only for a checkout that git has not heard of yet.
    git.ask(&["worktree", "remove", "--force", "--force", &root.to_string_lossy()]);
    Ok(())
}
