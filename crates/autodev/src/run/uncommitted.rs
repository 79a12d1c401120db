//! The user's uncommitted changes, which a new run either leaves out or makes its first commit.

use codeauto_core::internal::is_secret;
use codeauto_core::internal::text::{count, one_line};

use super::checks::Checks;
use super::commit::commit_own;
use super::context::RunContext;
use super::message::Message;
use super::workspaces::uncommitted_instructions;
use crate::error::{Result, refuse};
use crate::gates::{self, Rejection};
use crate::git::names::is_at_or_below;
use crate::options::Options;
use crate::plan::Checklist;
use crate::state::{Effect, is_ours};
use crate::workspace::{INCLUDE_FILE, Workspace};

const MAX_NAMES_CHARS: usize = 600;
const MAX_LISTED: usize = 20;

/// Returns the files that the run is to start from, and names those that it leaves out.
pub(super) async fn choose(cx: &RunContext, options: &Options) -> Result<Vec<String>> {
    let origin = cx.origin();
    let mut chosen = changed_files(cx);
    // A name that ends so is that of a repository within this one.
    let is_unfit =
        |path: &mut String| path.ends_with('/') || is_secret(&origin.file(path), origin.git.host());
    let mut left_out = Vec::from_iter(chosen.extract_if(.., is_unfit));
    let starts_at_checkout = origin.head().as_ref() == Some(&cx.state().progress.head);
    let may_ask =
        !options.yes && options.issue.is_none() && options.sources.is_empty() && starts_at_checkout;
    if chosen.is_empty() || !may_ask || !is_wanted(cx, &chosen, options).await? {
        left_out.append(&mut chosen);
    }
    name_left_out(cx, &mut left_out, !chosen.is_empty());
    Ok(chosen)
}

/// For a command that only looks.
pub(super) fn name_all(cx: &RunContext) {
    name_left_out(cx, &mut changed_files(cx), false);
}

fn name_left_out(cx: &RunContext, paths: &mut [String], takes_others: bool) {
    paths.sort();
    if !paths.is_empty() {
        cx.reporter.note(format!(
            "The run begins{} without your uncommitted changes to {}: {}",
            if takes_others { "" } else { " from the last commit," },
            count(paths.len(), "file"),
            one_line(&paths.join(", "), MAX_NAMES_CHARS)
        ));
    }
}

/// Without those that the run uses as they are.
fn changed_files(cx: &RunContext) -> Vec<String> {
    let files = &cx.users_files;
    let instructions = uncommitted_instructions(cx);
    let mut paths =
        Vec::from_iter(files.staged.iter().chain(&files.unstaged).chain(&files.untracked).cloned());
    paths.sort();
    paths.dedup();
    paths.retain(|path| {
        let is_used = *path == cx.plan_file.path || path == INCLUDE_FILE;
        !is_used && !is_ours(path) && !instructions.iter().any(|place| is_at_or_below(path, place))
    });
    paths
}

async fn is_wanted(cx: &RunContext, paths: &[String], options: &Options) -> Result<bool> {
    let mut question = format!("You have uncommitted changes to {}:\n", count(paths.len(), "file"));
    for path in paths.iter().take(MAX_LISTED) {
        question.push_str(&format!("  {}\n", one_line(path, MAX_NAMES_CHARS)));
    }
    if paths.len() > MAX_LISTED {
        question.push_str("  and the others that git status lists\n");
    }
    question.push_str("Start from them? They become the first commit of the run's branch. [y/N]");
    let answer = cx.meter.unless_halted(cx.reporter.ask(question, options.is_casual())).await?;
    Ok(matches!(answer.unwrap_or_default().to_lowercase().as_str(), "y" | "yes"))
}

/// The user's files and their index stay as they are.
pub(super) async fn commit(
    cx: &RunContext,
    workspace: &mut Workspace,
    paths: &[String],
) -> Result<()> {
    let state = cx.state();
    let repo = cx.repo();
    let old = repo.tree_of_commit(&state.progress.head)?;
    let new = repo.with_users_files(&old, paths)?;
    let changes = repo.git.changes(&old, &new)?;
    if changes.is_empty() {
        return Ok(());
    }
    let leaks = gates::leaks(&repo.git, [&old, &new], &changes, &cx.mask)?;
    let mut rejection = (!leaks.is_empty()).then_some(Rejection::Leaks(leaks));
    if rejection.is_none() {
        let message = Message {
            title: "Start from uncommitted changes".to_owned(),
            files: paths.to_vec(),
            body: vec!["These are the user's own. No item has made them.".to_owned()],
            ..Message::default()
        };
        let work = cx.plan_file.put_in(workspace, &new, &state.plan)?;
        let plan = Checklist::clone(&state.plan);
        let checks = &mut Checks::new(cx, workspace);
        rejection =
            commit_own(cx, checks, work, plan, &message, Effect::UsersChanges, None).await?;
    }
    match rejection {
        None => Ok(()),
        Some(why) => refuse(format!(
            "your uncommitted changes cannot be committed, so nothing was started. {why}"
        )),
    }
}
