//! `autodev pr`: pushes a run's last verified commit, and opens or updates its pull request.
//!
//! It keeps no state. Each step first looks at what is there, so it can be cut short and run again.

use codeauto_core::AgentBuilder;
use codeauto_core::internal::host::Host;
use codeauto_core::internal::mask::Mask;

use super::api::{Draft, Forge, Request};
use super::body;
use super::connect::connect;
use super::feedback::is_follow_up;
use super::issue::ID_PREFIX;
use super::push::{Hook, push, remote_tip};
use super::remote::Remotes;
use crate::error::{Result, refuse};
use crate::git::{CommitId, Origin};
use crate::report::{RunView, request_body};
use crate::reporter::Reporter;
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
        let state = runs.get(branch)?.state;
        let branch = state.location.branch.clone();
        if state.items.values().all(|record| record.state.landed().is_none()) {
            return refuse(format!("no item has landed on {branch}, so there is nothing to push."));
        }
        let remotes = Remotes::find(&runs.origin.git)?;
        let forge = connect(&runs.origin.git, &remotes)?;
        // The run has masked what its commands printed, but not what the user typed.
        let mask = Mask::default();
        mask.set(&find_secrets(&runs.origin, agents, &IncludeList::read(&runs.origin)?.files)?);
        Ok(Self { runs, remotes, branch, forge, mask })
    }

    pub(super) fn state(&self) -> Result<State> {
        let run = self.runs.get(Some(&self.branch))?;
        if run.is_alive {
            return refuse(
                "the run is still going on. Wait for its end, or stop it with codeauto autodev pause.",
            );
        }
        Ok(run.state)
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
        let report = self.mask.apply(request_body(&view_for_readers(&state)));
        let ending = ending(&state, &pushed);
        let Some(request) = open.pop() else {
            let blank = body::blank(&origin.git, &state.location.start_commit.tree())?;
            let request = forge.open_draft(&Draft {
                branch,
                base: &self.base_of(&state)?,
                title: &body::title(&self.mask.apply(subject(&state).to_owned()), MAX_TITLE_CHARS),
                body: &body::with_report(&blank, &report, &ending),
            })?;
            return Ok(Published {
                sentence: format!("The draft is open: {}", request.url),
                request,
            });
        };
        let body = body::with_report(&request.body, &report, &ending);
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
    view.items.retain(|row| !is_follow_up(&row.text) || row.why_already_done.is_none());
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
        // Follow-ups have other ids, and an item that the user has dropped is no longer there to count.
        let done =
            state.plan.items.iter().filter(|item| item.done && item.id.starts_with(ID_PREFIX));
        text.push_str(&format!("\n\n{}", body::link(issue.number, done.count() == issue.items)));
    }
    text
}

fn subject(state: &State) -> &str {
    match &state.plan.items[..] {
        [only] if state.config.issue.is_none() => &only.text,
        _ => &state.config.goal,
    }
}
