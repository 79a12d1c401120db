//! Makes a commit, with hooks on, and accepts it only if it is exactly what was verified.

use codeauto_sys::fs::{write_preserving, write_private};
use serde_json::json;

use super::Run;
use crate::bench::Bench;
use crate::check::{Checked, Checker};
use crate::error::{At, Error, Result};
use crate::git::Git;
use crate::message::Message;
use crate::proof::Evidence;
use crate::start::hook_in;
use crate::state::{Pending, Phase, State, VERSION};
use crate::store::{Store, to_json};

/// How often hooks may change the files of one commit.
pub(super) const MOST_REFORMATS: usize = 3;

pub(super) enum Committed {
    Yes,
    /// A hook changed files. There is no commit, and they need checking again.
    Reformatted,
    /// With git's output.
    Refused(String),
}

impl Run {
    /// `pending.tree` is staged already.
    pub(super) async fn commit(
        &mut self,
        bench: &mut Bench,
        message: &Message,
        pending: Pending,
    ) -> Result<Committed> {
        let tree = pending.tree.clone();
        self.state.pending = Some(pending);
        self.enter(Phase::Commit)?;
        let (message, _) = self.choose_message(bench, message).await?;
        let script = self.commit_script(bench, &message)?;
        let checked = self.run_at_root("git commit", &script).await?;

        let status = bench.look()?;
        let after = bench.stage_seen(&status)?;
        let is_altered = self.git.changes(&tree, &after)?.iter().any(|change| change.old.is_some());
        if let Some(commit) = landed_commit(&self.state, &self.git).filter(|_| !is_altered) {
            self.tidy(bench, &tree, after, &status)?;
            self.state.land(&commit);
            self.checklist = self.state.parsed_checklist()?;
            write_last_record(&self.state, &self.store)?;
            return self.save().map(|()| Committed::Yes);
        }
        let has_committed = self.git.resolve("HEAD").as_ref() != Some(&self.state.head);
        self.state.pending = None;
        bench.put_back()?;
        self.save()?;
        Ok(if is_altered || has_committed {
            Committed::Reformatted
        } else {
            Committed::Refused(checked.to_string())
        })
    }

    /// The message in the first format that the `commit-msg` hook takes. If it takes none, this is
    /// the preferred one, with the hook's answer to that.
    pub(crate) async fn choose_message(
        &self,
        bench: &Bench,
        message: &Message,
    ) -> Result<(String, Option<String>)> {
        let texts: Vec<_> = self.formats.iter().map(|format| message.text(format)).collect();
        let Some(hook) = hook_in(bench.hooks(), "commit-msg") else {
            return Ok((texts[0].clone(), None));
        };
        // A hook may write to the file, which the sandbox would not allow in our own folder.
        let file = self.git.path_of("COMMIT_EDITMSG")?;
        let mut refusal = None;
        for text in &texts {
            write_preserving(&file, text.as_bytes()).at(&file)?;
            let script = join([&*hook.to_string_lossy(), &file.to_string_lossy()])?;
            let checked = self.run_at_root("commit-msg", &script).await?;
            if checked.failure.is_none() {
                return Ok((text.clone(), None));
            }
            refusal.get_or_insert(checked.to_string());
        }
        Ok((texts[0].clone(), refusal))
    }

    /// Runs the `pre-commit` hook on a tick alone, and returns how it failed.
    pub(crate) async fn try_pre_commit(&mut self, bench: &mut Bench) -> Result<Option<String>> {
        let Some(hook) = hook_in(bench.hooks(), "pre-commit") else { return Ok(None) };
        let (file, script) = (self.checklist_file(), join([&*hook.to_string_lossy()])?);
        let first: Vec<_> =
            self.checklist.open_items().take(1).map(|item| item.id.as_str()).collect();
        let base = bench.base_tree().to_owned();
        let ticked = self.checklist.with_ticks(&first)?;
        if !first.is_empty() {
            ticked.write(&file)?;
        }
        // A formatter fails once, having mended the files.
        let mut failure = None;
        for _ in 0..2 {
            bench.stage()?;
            let checked = self.run_at_root("pre-commit", &script).await?;
            failure = checked.failure.is_some().then(|| checked.to_string());
            if failure.is_none() {
                break;
            }
        }
        let status = bench.look()?;
        bench.accept_ignored_files(&status)?;
        self.git.turn(&bench.stage_seen(&status)?, &base)?;
        if !ticked.text.is_empty() {
            self.checklist.write(&file)?;
        }
        Ok(failure)
    }

    /// Hooks may run the model's code, but signing needs keys that the sandbox hides.
    async fn run_at_root(&self, name: &str, script: &str) -> Result<Checked> {
        let shell = match name == "git commit" && self.git.signs_commits() {
            true => self.checker.shell.without_sandbox(),
            false => self.checker.shell.in_workspace(&self.git.root),
        };
        let checker = Checker { shell, workspace: self.git.root.clone(), ..self.checker.clone() };
        self.meter.unless_halted(checker.run_as_user(name, script)).await
    }

    fn commit_script(&self, bench: &Bench, message: &str) -> Result<String> {
        let message_file = self.store.path("message.txt");
        write_private(&message_file, message.as_bytes()).at(&message_file)?;
        // Configuration outside the repository is not put back, but it cannot turn the hooks off.
        let hooks = format!("core.hooksPath={}", bench.hooks().display());
        let pinned =
            if self.git.path_of("hooks")? == bench.hooks() { &[][..] } else { &["-c", &hooks] };
        let commit = [
            "commit",
            "--quiet",
            "--allow-empty",
            "--cleanup=whitespace",
            "--file",
            &message_file.to_string_lossy(),
        ];
        join([&["git"], pinned, &commit].concat())
    }
}

fn join<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    shlex::try_join(words).map_err(|error| Error::Failed(error.to_string()))
}

/// The branch's last commit, if it is the pending one and nothing else.
pub(super) fn landed_commit(state: &State, git: &Git) -> Option<String> {
    let facts = git.ask(&[
        "log",
        "-1",
        "--no-show-signature",
        "--format=%H %T %P",
        &format!("refs/heads/{}", state.branch),
        "--",
    ])?;
    let (commit, rest) = facts.split_once(' ')?;
    (rest == format!("{} {}", state.pending.as_ref()?.tree, state.head)).then(|| commit.to_owned())
}

/// Writes the record of the commit at the head, if that is an item's.
pub(super) fn write_last_record(state: &State, store: &Store) -> Result<()> {
    let Some((outcome, landed)) =
        state.landed().next_back().filter(|(_, landed)| landed.commit == state.head)
    else {
        return Ok(());
    };
    let result = landed.evidence().min(Evidence::Checked);
    let record = json!({
        "version": VERSION, "commit": landed.commit, "item": outcome.text, "item_id": outcome.id, "files": landed.files,
        "stat": landed.stat, "verify_command": state.verify_command, "result": result, "evidence": landed.evidence(),
        "proven_by": landed.proven_by, "flaky": landed.is_flaky,
        "changed_tests": landed.changed_tests, "time": jiff::Timestamp::now(), "seconds": outcome.used.seconds,
        "tokens": outcome.used.spend.usage.total(), "cost_usd": outcome.used.spend.cost,
    });
    store.publish(state, &format!("commits/{}.json", landed.commit), &to_json(&record)?)
}
