//! Makes a commit, with hooks on, and accepts it only if it is exactly what was verified.

use codeauto_sys::fs::{write_preserving, write_private};
use serde_json::json;

use super::RunContext;
use super::message::Message;
use crate::check::{Checker, CommandResult};
use crate::checkout::{Checkout, Transaction};
use crate::error::{At, Error, Result};
use crate::git::{CommitId, Git, hook_in};
use crate::plan::Evidence;
use crate::state::store::{Store, to_json};
use crate::state::{Pending, Phase, RunEvent, State, VERSION};

/// How often hooks may change the files of one commit.
pub(super) const MAX_REFORMATS: usize = 3;

pub(super) enum Committed {
    Yes,
    /// A hook, say, has changed the files. There is no commit, and they need checking again.
    FilesChanged,
    Refused(CommandResult),
}

/// `pending.tree` is staged already. It is recorded first, so that after a crash git can tell whether
/// the commit was made.
pub(super) async fn commit(
    cx: &RunContext,
    transaction: &mut Transaction<'_>,
    message: &Message,
    pending: Pending,
) -> Result<Committed> {
    let (checkout, tree) = (transaction.checkout, pending.tree.clone());
    let git = &checkout.git;
    cx.journal.record(RunEvent::Committing { pending: Box::new(pending) })?;
    cx.journal.enter(Phase::Commit)?;
    let (message, _) = choose_message(cx, transaction, message).await?;
    let script = commit_script(transaction, &message)?;
    let has_hooks = git.has_hooks(transaction.snapshot.hooks());
    // Hooks may run the model's code, but signing needs keys that the sandbox hides.
    let result = at_root(checkout, !git.signs_commits()).run_as_user("git commit", &script).await?;

    let is_altered = has_hooks && transaction.clear_up_after_commit(&tree)?;
    if !is_altered && let Some(commit) = landed_commit(&cx.state(), git) {
        cx.journal.record(RunEvent::Landed { commit })?;
        write_last_record(&cx.state(), &cx.store)?;
        return Ok(Committed::Yes);
    }
    let has_committed = git.resolve("HEAD").as_ref() != Some(transaction.snapshot.head());
    checkout.lock.with(|| transaction.snapshot.restore_protected())?;
    cx.journal.record(RunEvent::CommitFailed)?;
    Ok(if is_altered || has_committed {
        Committed::FilesChanged
    } else {
        Committed::Refused(result)
    })
}

/// The message in the first format that the `commit-msg` hook takes. If it takes none, this is the
/// preferred one, with the hook's answer to that.
pub(super) async fn choose_message(
    cx: &RunContext,
    transaction: &Transaction<'_>,
    message: &Message,
) -> Result<(String, Option<CommandResult>)> {
    let texts: Vec<_> = cx.commit_formats.iter().map(|format| message.text(format)).collect();
    let mut refusal = None;
    if let Some(hook) = hook_in(transaction.snapshot.hooks(), "commit-msg") {
        // A hook may write to the file, which the sandbox would not allow in our own folder.
        let file = transaction.checkout.git.path_of("COMMIT_EDITMSG")?;
        let script = shell_words([&*hook.to_string_lossy(), &file.to_string_lossy()])?;
        for text in &texts {
            write_preserving(&file, text.as_bytes()).at(&file)?;
            let result =
                at_root(transaction.checkout, true).run_as_user("commit-msg", &script).await?;
            if result.has_passed() {
                return Ok((text.clone(), None));
            }
            refusal.get_or_insert(result);
        }
    }
    Ok((texts[0].clone(), refusal))
}

/// Runs commands where git runs hooks.
pub(super) fn at_root(checkout: &Checkout, is_sandboxed: bool) -> Checker {
    let (root, shell) = (&checkout.git.root, &checkout.checker.shell);
    let shell = if is_sandboxed { shell.in_workspace(root) } else { shell.without_sandbox() };
    Checker { shell, workspace: root.clone(), ..checkout.checker.clone() }
}

fn commit_script(transaction: &Transaction<'_>, message: &str) -> Result<String> {
    let (checkout, hooks) = (transaction.checkout, transaction.snapshot.hooks());
    let file = checkout.store.path("message.txt");
    write_private(&file, message.as_bytes()).at(&file)?;
    let (file, pin) = (file.to_string_lossy(), format!("core.hooksPath={}", hooks.display()));
    let mut words = vec!["git"];
    // Configuration outside the repository is not restored, but it must not turn the hooks off.
    if checkout.git.path_of("hooks")? != hooks {
        words.extend(["-c", &pin]);
    }
    words.extend(["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file", &file]);
    shell_words(words)
}

pub(super) fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    shlex::try_join(words).map_err(|error| Error::Failed(error.to_string()))
}

/// The branch's last commit, if it is the pending one and nothing else.
pub(super) fn landed_commit(state: &State, git: &Git) -> Option<CommitId> {
    let (pending, branch) =
        (state.progress.pending.as_ref()?, format!("refs/heads/{}", state.location.branch));
    let facts =
        git.try_run(&["log", "-1", "--no-show-signature", "--format=%H %T %P", &branch, "--"])?;
    let (commit, rest) = facts.split_once(' ')?;
    (rest == format!("{} {}", pending.tree, state.progress.head)).then(|| CommitId::new(commit))
}

/// Writes the record of the commit at the head, if that is an item's. This is a released format.
pub(super) fn write_last_record(state: &State, store: &Store) -> Result<()> {
    let last = state.progress.landed().next_back();
    let Some((outcome, landed)) = last.filter(|(_, landed)| landed.commit == state.progress.head)
    else {
        return Ok(());
    };
    let result = landed.evidence().min(Evidence::Checked);
    let record = json!({
        "version": VERSION, "commit": landed.commit, "item": outcome.text, "item_id": outcome.id,
        "files": landed.files, "stat": landed.stat, "verify_command": state.config.verify_command,
        "result": result, "evidence": landed.evidence(), "proven_by": landed.proven_by,
        "flaky": landed.is_flaky, "changed_tests": landed.changed_tests,
        "time": jiff::Timestamp::now(), "seconds": outcome.used.seconds,
        "tokens": outcome.used.spend.usage.total(), "cost_usd": outcome.used.spend.cost,
    });
    store.publish(state, &format!("commits/{}.json", landed.commit), &to_json(&record)?)
}
