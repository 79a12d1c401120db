//! Makes a commit, with hooks on, and accepts it only if it is exactly what was verified.

use codeauto_sys::fs::write_private;
use serde_json::json;

use super::Run;
use crate::bench::Bench;
use crate::checklist::Checklist;
use crate::error::{At, Error, Result};
use crate::git::Git;
use crate::proof::Evidence;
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
        message: &str,
        pending: Pending,
    ) -> Result<Committed> {
        let tree = pending.tree.clone();
        self.state.pending = Some(pending);
        self.enter(Phase::Commit)?;
        // Hooks may run the model's code, but signing needs keys that the sandbox hides.
        let shell = if self.git.signs_commits() {
            self.checker.shell.without_sandbox()
        } else {
            self.checker.shell.in_workspace(&self.git.root)
        };
        let command = shell.command(&self.commit_script(bench, message)?, &self.git.root);
        let checked = self.meter.unless_halted(self.checker.watch("git commit", command)).await?;

        let status = bench.look()?;
        let after = bench.stage_seen(&status)?;
        let is_altered = self.git.changes(&tree, &after)?.iter().any(|change| change.old.is_some());
        if let Some(commit) = landed_commit(&self.state, &self.git).filter(|_| !is_altered) {
            self.tidy(bench, &tree, after, &status)?;
            self.state.land(&commit);
            self.checklist = Checklist::parse(&self.state.checklist)?;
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
        shlex::try_join([&["git"], pinned, &commit].concat())
            .map_err(|error| Error::Failed(error.to_string()))
    }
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
