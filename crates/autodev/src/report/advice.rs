//! The command that brings a run's work into the user's checkout. It has to work as it is printed.

use codeauto_core::internal::text::{one_line, shell_word};

use crate::error::Result;
use crate::git::trees::{self, Merge};
use crate::git::{CommitId, Origin, waiting_head};
use crate::state::State;

const MAX_PATHS_CHARS: usize = 300;

/// Says what to run, and why. `None` if the user has merged the work, or has deleted it.
pub(super) fn how_to_merge(state: &State, origin: &Origin) -> Result<Option<String>> {
    let git = &origin.git;
    let branch = &state.location.branch;
    let waiting = waiting_head(branch);
    let work = if git.resolve(&waiting).is_some() { &waiting } else { branch };
    let (Some(tip), Some(head)) = (git.resolve(work), origin.head()) else { return Ok(None) };
    let current = origin.branch();
    let is_behind = current.as_ref() == Some(branch) && !git.is_ancestor(&tip, &head);
    let start = state.location.start_branch.as_ref().filter(|_| !is_behind);
    let start = start.and_then(|name| Some((name, origin.tip_of(name)?)));
    let onto = start.as_ref().map_or(&head, |(_, commit)| commit);
    if git.is_ancestor(&tip, onto) {
        return Ok(None);
    }

    if let Some((name, _)) = start
        && git.merge_base(onto, &tip).is_some_and(|fork| fork != *onto)
        && let Merge::Conflict(paths) = trees::merge_commits(git, onto, &tip)?
    {
        return Ok(Some(how_to_resolve(state, name, work, &paths)));
    }

    let mut text = String::new();
    let mut steps = Vec::new();
    let obstacles = in_the_way(origin, &head, onto, &tip)?;
    if !obstacles.is_empty() {
        let names = obstacles.join(", ");
        text.push_str(&format!(
            "Your uncommitted {names} would block the merge, so this stashes that first.\n"
        ));
        let label = shell_word(&format!("Before {branch}"));
        let paths = Vec::from_iter(
            obstacles.iter().map(|path| shell_word(&format!(":(top,literal){path}"))),
        );
        steps.push(format!("git stash push --all -m {label} -- {}", paths.join(" ")));
    }
    steps.extend(start.map(|(name, _)| format!("git switch {}", shell_word(name))));
    steps.push(format!("git merge {}", shell_word(work)));
    let purpose = if is_behind { "To bring your checkout up to date" } else { "To merge" };
    Ok(Some(format!("{text}{purpose}: {}", steps.join(" && "))))
}

fn how_to_resolve(state: &State, start: &str, work: &str, paths: &[String]) -> String {
    let cause =
        format!("It conflicts with {start} in {}.", one_line(&paths.join(", "), MAX_PATHS_CHARS));
    let switch = format!("git switch {}", shell_word(start));
    // `integrate` finds a branch's items in its plan.
    if state.config.is_checklist_ignored {
        return format!(
            "{cause} To resolve that yourself: {switch} && git merge {}",
            shell_word(work)
        );
    }
    let mut command = format!(
        "codeauto autodev integrate --mode reset --prd {}",
        shell_word(&state.config.prd_path)
    );
    if let Some(verify) =
        state.config.verify_command.as_ref().filter(|_| !state.config.adopts_checks)
    {
        command.push_str(&format!(" --verify {}", shell_word(verify)));
    }
    format!(
        "{cause} To have its items redone there and checked again: {switch} && {command} {}",
        shell_word(work)
    )
}

/// The user's files that stand in the way of a switch from `head` to `onto`, and a merge of `tip` there.
fn in_the_way(
    origin: &Origin,
    head: &CommitId,
    onto: &CommitId,
    tip: &CommitId,
) -> Result<Vec<String>> {
    let git = &origin.git;
    let fork = git.merge_base(onto, tip).unwrap_or(onto.clone());
    let mut paths = git.changed_paths(&head.tree(), &onto.tree())?;
    paths.extend(git.changed_paths(&fork.tree(), &tip.tree())?);
    let status = origin.status()?;
    // A merge that makes a commit refuses anything that is staged.
    if fork != *onto {
        paths.extend(status.staged.iter().cloned());
    }
    Ok(origin.in_the_way(&status, &paths))
}
