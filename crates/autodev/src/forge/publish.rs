//! `autodev pr`: pushes a run's last verified commit, and opens or updates its pull request.
//!
//! It keeps no state. Each step first looks at what is there, so it can be cut short and run again.

use codeauto_core::AgentBuilder;
use codeauto_core::internal::host::Host;
use codeauto_core::internal::mask::Mask;
use codeauto_core::internal::seal::{listed_secrets, secrets_in};
use codeauto_core::internal::text::one_line;

use super::api::{Draft, Forge};
use super::body;
use super::connect::connect;
use super::push::{Hook, push, remote_tip};
use super::remote::Remotes;
use crate::error::{Result, refuse};
use crate::git::{Git, Origin};
use crate::report::Report;
use crate::reporter::Reporter;
use crate::state::{Run, Runs, State, Status};
use crate::workspace::IncludeList;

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
    let runs = Runs::open(Origin::open(&agents.host()?)?)?;
    let origin = &runs.origin;
    let git = &origin.git;
    let Run { state, is_alive, .. } = runs.get(branch)?;
    let branch = &state.location.branch;
    let commit = &state.progress.head;
    if is_alive {
        return refuse(
            "the run is still going on. Wait for its end, or stop it with codeauto autodev pause.",
        );
    }
    if state.items.values().all(|record| record.state.landed().is_none()) {
        return refuse(format!("no item has landed on {branch}, so there is nothing to push."));
    }
    let remotes = Remotes::find(git)?;
    let forge = connect(git, &remotes)?;
    let requests = forge.requests_from(branch)?;
    let open = requests.iter().find(|request| request.is_open);
    if let (None, Some(closed)) = (open, requests.first()) {
        return refuse(format!(
            "{} was closed or merged, so nothing was pushed. Reopen it to have it updated.",
            closed.url
        ));
    }

    let pushed = push(origin, &remotes.source.name, branch, commit)?;
    if origin.tip_of(branch).is_some_and(|tip| !git.is_ancestor(&tip, &pushed)) {
        reporter.warn(format!(
            "Your commits on {branch} after {commit:.7} are not verified, so they were not pushed."
        ));
    }
    let mut ending = format!("This report is about the commit {commit}.");
    if pushed != *commit {
        ending.push_str(" autodev has not verified the commits after it.");
    }
    if let Some(issue) = &state.config.issue {
        // An item that the user has dropped is not done.
        let done = state.plan.items.iter().filter(|item| item.done).count();
        let is_all_done = state.progress.status == Status::Completed && done >= issue.items;
        ending = format!("{ending}\n\n{}", body::link(issue.number, is_all_done));
    }
    let mask = secrets_of(agents, origin)?;
    let report = mask.apply(Report::new(&state, &runs)?.markdown());

    if let Some(request) = open {
        let body = body::with_report(&request.body, &report, &ending);
        if body.trim() == request.body.trim() {
            return Ok(format!("{} is up to date.", request.url));
        }
        forge.set_body(request, &body)?;
        return Ok(format!("{} is updated.", request.url));
    }
    let blank = body::blank(git, &state.location.start_commit.tree())?;
    let request = forge.open_draft(&Draft {
        branch,
        base: &base_of(&state, git, &remotes, &*forge)?,
        title: &title(&mask.apply(subject(&state).to_owned())),
        body: &body::with_report(&blank, &report, &ending),
    })?;
    Ok(format!("The draft is open: {}", request.url))
}

/// The branch that the run was started from, if the forge has it.
fn base_of(state: &State, git: &Git, remotes: &Remotes, forge: &dyn Forge) -> Result<String> {
    match &state.location.start_branch {
        Some(start) if remote_tip(git, &remotes.target.name, start)?.is_some() => Ok(start.clone()),
        _ => forge.default_branch(),
    }
}

fn subject(state: &State) -> &str {
    match &state.plan.items[..] {
        [only] if state.config.issue.is_none() => &only.text,
        _ => &state.config.goal,
    }
}

fn title(subject: &str) -> String {
    body::without_orders(&body::without_mentions(&one_line(subject, MAX_TITLE_CHARS)))
}

/// The run has masked what its commands printed, but not what the user typed.
fn secrets_of(agents: &AgentBuilder, origin: &Origin) -> Result<Mask> {
    let host = origin.git.host();
    let mut secrets = listed_secrets(host, &agents.survey()?.0);
    for path in IncludeList::read(origin)?.files {
        secrets.extend(secrets_in(&origin.file(&path), host));
    }
    let mask = Mask::default();
    mask.set(&secrets);
    Ok(mask)
}
