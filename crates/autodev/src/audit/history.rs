//! The commits of the branch that is audited, and what they are to each other.

use super::finding::Finding;
use super::ticks::{Tick, trailers_of};
use crate::error::Result;
use crate::git::{Commit, CommitId, Git};
use crate::state::trailers::Trailers;

#[derive(Clone, Copy)]
pub(super) struct Branch<'a> {
    pub(super) base: &'a CommitId,
    pub(super) tip: &'a CommitId,
    /// Each after its parents.
    pub(super) commits: &'a [Commit],
    pub(super) ticks: &'a [Tick<'a>],
}

impl<'a> Branch<'a> {
    /// Whether a commit of autodev's has made one of the ticks.
    pub(super) fn has_items(self) -> bool {
        self.ticks.iter().any(|tick| tick.trailers().is_some())
    }

    pub(super) fn last_tick(self) -> Option<&'a Tick<'a>> {
        self.ticks.iter().rfind(|tick| tick.trailers().is_some()).or(self.ticks.last())
    }

    /// The commits that no check has seen, and that change more than documents.
    pub(super) fn other_work(self, git: &Git) -> Result<Vec<&'a Commit>> {
        let mut others = Vec::new();
        for commit in self.commits.iter().filter(|commit| !self.is_replayed(commit)) {
            for parent in &commit.parents {
                let paths = git.changed_paths(&parent.tree(), &commit.id.tree())?;
                if paths.iter().any(|path| !path.ends_with(".md")) {
                    others.push(commit);
                    break;
                }
            }
        }
        Ok(others)
    }

    /// The branch's earlier commits that this one may take back: those that it names as `git revert`
    /// does, and those of the items whose boxes are open again.
    pub(super) fn undone_by(self, commit: &Commit) -> Vec<&'a Commit> {
        let is_undone = |earlier: &&Commit| {
            reverts(commit, &earlier.id)
                || (trailers_of(earlier).0.is_some() && !self.is_replayed(earlier))
        };
        self.commits
            .iter()
            .take_while(|earlier| earlier.id != commit.id)
            .filter(is_undone)
            .collect()
    }

    /// Refutes each tick whose commit was reverted, and returns a note on each other revert.
    pub(super) fn account_for_reverts(self, findings: &mut [Finding]) -> Vec<String> {
        let mut notes = Vec::new();
        for undone in self.commits {
            let Some(revert) = self.commits.iter().find(|commit| reverts(commit, &undone.id))
            else {
                continue;
            };
            for finding in findings.iter_mut().filter(|finding| finding.commit == undone.id) {
                finding
                    .refute(format!("{:.7} reverts it, and its box is still ticked.", revert.id));
            }
            if !self.is_replayed(undone) {
                let subject = undone.message.lines().next().unwrap_or_default();
                notes.push(format!("{:.7} reverts {:.7}: {subject}", revert.id, undone.id));
            }
        }
        notes
    }

    fn is_replayed(self, commit: &Commit) -> bool {
        self.ticks.iter().any(|tick| tick.commit.id == commit.id && tick.trailers().is_some())
    }

    pub(super) fn last_trailers(&self) -> Option<Trailers> {
        let last = self.commits.iter().rev().find_map(|commit| trailers_of(commit).0)?;
        Some(self.with_earlier_checks(self.tip, &last))
    }

    /// Checks are only ever added, so a commit cannot drop one that those up to `last` have recorded.
    pub(super) fn with_earlier_checks(&self, last: &CommitId, own: &Trailers) -> Trailers {
        let mut all = own.clone();
        let count =
            self.commits.iter().position(|commit| commit.id == *last).map_or(0, |index| index + 1);
        let earlier = self.commits[..count].iter().rev().filter_map(|commit| trailers_of(commit).0);
        for earlier in earlier.filter(|earlier| earlier.folder == own.folder) {
            all.verify = all.verify.or(earlier.verify);
            for (list, more) in
                [(&mut all.checks, earlier.checks), (&mut all.final_checks, earlier.final_checks)]
            {
                let missing =
                    Vec::from_iter(more.into_iter().filter(|command| !list.contains(command)));
                list.extend(missing);
            }
        }
        all
    }
}

fn reverts(commit: &Commit, other: &CommitId) -> bool {
    commit.message.contains(&format!("This reverts commit {other}"))
}
