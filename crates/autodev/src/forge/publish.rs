//! `autodev pr`: pushes a run's last verified commit, and opens or updates its pull request.
//!
//! It keeps no state. Each step first looks at what is there, so it can be cut short and run again.

use codeauto_core::AgentBuilder;
use codeauto_core::internal::host::Host;
use codeauto_core::internal::mask::Mask;
use serde::Serialize;

use super::api::{Draft, Forge, Request};
use super::body;
use super::connect::connect;
use super::push::{Hook, fetch, push, remote_tip};
use super::remote::Remotes;
use crate::error::{Result, refuse};
use crate::git::{CommitId, Origin};
use crate::plan::forge_text;
use crate::plan::issue::ID_PREFIX;
use crate::report::{RunView, request_body};
use crate::reporter::Reporter;
use crate::run::is_instruction;
use crate::state::{Runs, State};
use crate::workspace::{IncludeList, find_secrets};

const MAX_TITLE_CHARS: usize = 120;

/// Finds out before a run what would keep it from being published in the morning.
pub fn check_publishing(host: &Host) -> Result<()> {
    let origin = Origin::open(host)?;
    let remotes = Remotes::find(&origin.git)?;
    let base = connect(&origin.git, &remotes)?.default_branch()?;
    remote_tip(&origin.git, &remotes.source.name, &base)?;
    if Hook::find(&origin)? == Hook::RunsCommands {
        return refuse(
            "your pre-push hook could run the model's code outside the sandbox, so only you can push. Leave out --pr, and run codeauto autodev pr afterwards.",
        );
    }
    Ok(())
}

/// Returns a sentence with the request's address.
pub fn publish(agents: &AgentBuilder, branch: Option<&str>, reporter: &Reporter) -> Result<String> {
    Ok(Publisher::open(agents, branch)?.publish(reporter)?.sentence)
}

/// A new request, for whoever is to push the commit and open it.
#[derive(Serialize)]
pub struct Proposal {
    commit: CommitId,
    title: String,
    body: String,
}

/// It calls no forge.
pub fn propose(agents: &AgentBuilder, branch: Option<&str>) -> Result<Proposal> {
    let runs = Runs::open(Origin::open(&agents.host()?)?)?;
    let state = state_with_work(&runs, branch)?;
    proposal(&runs.origin, &state, &mask_of(&runs.origin, agents)?, &state.progress.head)
}

fn state_with_work(runs: &Runs, branch: Option<&str>) -> Result<State> {
    let run = runs.get(branch)?;
    if run.is_alive {
        return refuse(
            "the run is still going on. Wait for its end, or stop it with codeauto autodev pause.",
        );
    }
    if run.state.items.values().all(|record| record.state.landed().is_none()) {
        let branch = &run.state.location.branch;
        return refuse(format!("no item has landed on {branch}, so there is nothing to push."));
    }
    Ok(run.state)
}

/// The run has masked what its commands printed, but not what the user typed.
fn mask_of(origin: &Origin, agents: &AgentBuilder) -> Result<Mask> {
    let mask = Mask::default();
    mask.set(&find_secrets(origin, agents, &IncludeList::read(origin)?.files)?);
    Ok(mask)
}

fn proposal(origin: &Origin, state: &State, mask: &Mask, pushed: &CommitId) -> Result<Proposal> {
    let blank = body::blank(&origin.git, &state.location.start_commit.tree())?;
    Ok(Proposal {
        commit: state.progress.head.clone(),
        title: forge_text::title(&mask.apply(subject(state).to_owned()), MAX_TITLE_CHARS),
        body: with_report(&blank, state, mask, pushed),
    })
}

fn with_report(text: &str, state: &State, mask: &Mask, pushed: &CommitId) -> String {
    let report = mask.apply(request_body(&view_for_readers(state)));
    body::with_report(text, &report, &ending(state, pushed))
}

/// One run, and its place on the forge.
pub(super) struct Publisher {
    runs: Runs,
    remotes: Remotes,
    pub(super) branch: String,
    pub(super) forge: Box<dyn Forge>,
    pub(super) mask: Mask,
}

pub(super) struct Published {
    pub(super) request: Request,
    pub(super) sentence: String,
}

impl Publisher {
    pub(super) fn open(agents: &AgentBuilder, branch: Option<&str>) -> Result<Self> {
        let runs = Runs::open(Origin::open(&agents.host()?)?)?;
        let branch = state_with_work(&runs, branch)?.location.branch;
        let remotes = Remotes::find(&runs.origin.git)?;
        let forge = connect(&runs.origin.git, &remotes)?;
        let mask = mask_of(&runs.origin, agents)?;
        Ok(Self { runs, remotes, branch, forge, mask })
    }

    pub(super) fn state(&self) -> Result<State> {
        state_with_work(&self.runs, Some(&self.branch))
    }

    pub(super) fn publish(&self, reporter: &Reporter) -> Result<Published> {
        let Self { branch, forge, .. } = self;
        let origin = &self.runs.origin;
        let state = self.state()?;
        let commit = &state.progress.head;
        let (mut open, closed): (Vec<_>, Vec<_>) =
            forge.requests_from(branch)?.into_iter().partition(|it| it.is_open);
        if let ([], [closed, ..]) = (&open[..], &closed[..]) {
            return refuse(format!(
                "{} was closed or merged, so nothing was pushed. Reopen it to have it updated.",
                closed.url
            ));
        }
        let pushed = push(origin, &self.remotes.source.name, branch, commit)?;
        if origin.tip_of(branch).is_some_and(|tip| !origin.git.is_ancestor(&tip, &pushed)) {
            reporter.warn(format!("Your commits on {branch} after {commit:.7} are not verified, so they were not pushed."));
        }
        let Some(request) = open.pop() else {
            let Proposal { title, body, .. } = &proposal(origin, &state, &self.mask, &pushed)?;
            let base = &self.base_of(&state)?;
            let request = forge.open_draft(&Draft { branch, base, title, body })?;
            return Ok(Published {
                sentence: format!("The draft is open: {}", request.url),
                request,
            });
        };
        let body = with_report(&request.body, &state, &self.mask, &pushed);
        if body.trim() == request.body.trim() {
            return Ok(Published { sentence: format!("{} is up to date.", request.url), request });
        }
        forge.set_body(&request, &body)?;
        Ok(Published { sentence: format!("{} is updated.", request.url), request })
    }

    pub(super) fn remote_tip(&self) -> Result<CommitId> {
        let remote = &self.remotes.source.name;
        let tip = remote_tip(&self.runs.origin.git, remote, &self.branch)?;
        tip.map_or_else(
            || {
                refuse(format!(
                    "{} was deleted on {remote}. Run codeauto autodev pr to push it again.",
                    self.branch
                ))
            },
            Ok,
        )
    }

    /// What people have pushed, if the run has new commits too.
    pub(super) fn diverged_tip(&self) -> Result<Option<CommitId>> {
        let git = &self.runs.origin.git;
        let ours = self.state()?.progress.head;
        let theirs = fetch(git, &self.remotes.source.name, &self.branch)?;
        Ok(theirs
            .filter(|theirs| !git.is_ancestor(theirs, &ours) && !git.is_ancestor(&ours, theirs)))
    }

    /// `None` if `tip` has all of the branch `base`. The forge finds that out only a while after a push.
    pub(super) fn unmerged_tip(&self, base: &str, tip: &CommitId) -> Result<Option<CommitId>> {
        let git = &self.runs.origin.git;
        let theirs = fetch(git, &self.remotes.target.name, base)?;
        Ok(theirs.filter(|theirs| !git.is_ancestor(theirs, tip)))
    }

    /// A run takes its settings from the user's checkout, which must not have them from the request.
    pub(super) fn check_settings(&self) -> Result<()> {
        let origin = &self.runs.origin;
        let Some(head) = origin.head().filter(|_| origin.branch().as_ref() == Some(&self.branch))
        else {
            return Ok(());
        };
        let start = self.state()?.location.start_commit;
        let changed = origin.git.changed_paths(&start.tree(), &head.tree())?;
        match changed.iter().find(|path| is_instruction(path) && path.ends_with(".json")) {
            Some(path) => refuse(format!(
                "the request changes {path}, and your checkout is on its branch. Switch to its base, so that the settings come from there, and watch it again."
            )),
            None => Ok(()),
        }
    }

    /// Moves the user's copy of the branch on to what people have pushed, so that the run builds on that.
    pub(super) fn take_their_commits(&self) -> Result<()> {
        let origin = &self.runs.origin;
        let git = &origin.git;
        let theirs =
            push(origin, &self.remotes.source.name, &self.branch, &self.state()?.progress.head)?;
        if origin.tip_of(&self.branch).is_some_and(|own| git.is_ancestor(&theirs, &own)) {
            return Ok(());
        }
        // Both refuse to lose anything, be it a commit or a changed file.
        if origin.branch().as_ref() == Some(&self.branch) {
            git.run(&["merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", &theirs])?;
        } else {
            git.run(&[
                "fetch",
                "--no-write-fetch-head",
                ".",
                &format!("{theirs}:refs/heads/{}", self.branch),
            ])?;
        }
        Ok(())
    }

    /// The branch that the run was started from, if the forge has it.
    fn base_of(&self, state: &State) -> Result<String> {
        let git = &self.runs.origin.git;
        match &state.location.start_branch {
            Some(start) if remote_tip(git, &self.remotes.target.name, start)?.is_some() => {
                Ok(start.clone())
            }
            _ => self.forge.default_branch(),
        }
    }
}

/// A comment that has had its answer needs nobody, and nor does a job that was mended some other way.
fn view_for_readers(state: &State) -> RunView {
    let mut view = RunView::new(state);
    let before = view.items.len();
    view.items.retain(|row| !row.is_for_request || row.why_already_done.is_none());
    view.total -= before - view.items.len();
    view
}

/// The lines after the report, which are never cut.
fn ending(state: &State, pushed: &CommitId) -> String {
    let commit = &state.progress.head;
    let mut text = format!("This report is about the commit {commit}.");
    if pushed != commit {
        text.push_str(" autodev has not verified the commits after it.");
    }
    if let Some(issue) = &state.config.issue {
        // Follow-ups have other ids. An item that the user has dropped still has its record.
        let mut own = state.items.keys().filter(|id| id.starts_with(ID_PREFIX));
        let is_all_done = own.all(|id| state.plan.item(id).is_some_and(|item| item.done));
        text.push_str(&format!("\n\n{}", body::link(issue.number, is_all_done)));
    }
    text
}

fn subject(state: &State) -> &str {
    match &state.plan.items[..] {
        [only] if state.config.issue.is_none() => &only.text,
        _ => &state.config.goal,
    }
}
